//! Carries a panic to the host: its text as a log message, then a fatal error.

use core::panic::PanicInfo;

/// The first of the fatal error codes that FlexIO leaves for programs to use.
const PANICKED: u8 = 0x80;

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    match info.location() {
        Some(location) => crate::error!("panicked at {location}: {}", info.message()),
        None => crate::error!("panicked: {}", info.message()),
    }
    crate::sys::flexio_dev_error(PANICKED)
}
