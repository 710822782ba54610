//! Messages from a kernel to the host.
//!
//! A message is formatted on the DPA even if the host then drops it, so keep it out of hot loops.

use core::fmt::{Arguments, Write};

use crate::sys;

/// Longer messages are cut, to spare the 8 KiB stack.
const CAPACITY: usize = 256;

/// The severity of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Something failed.
    Error = 30,
    /// Something may be wrong.
    Warn = 40,
    /// Normal operation.
    Info = 50,
    /// Detail for debugging.
    Debug = 60,
}

/// A C string: the last byte always stays zero.
struct Line {
    bytes: [u8; CAPACITY],
    len: usize,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        for (slot, byte) in self.bytes[self.len..CAPACITY - 1].iter_mut().zip(text.bytes()) {
            *slot = byte;
            self.len += 1;
        }
        Ok(())
    }
}

/// Sends one line to the host. The macros [`error!`](crate::error) and so on call this.
#[inline(never)]
#[allow(unsafe_code, reason = "a variadic C call")]
pub fn log(level: Level, message: Arguments<'_>) {
    let mut line = Line { bytes: [0; CAPACITY], len: 0 };
    // If some `Display` fails, what came before it is still worth sending.
    let _ = line.write_fmt(message);
    // SAFETY: the format takes one string, and both are terminated.
    unsafe { sys::doca_dpa_dev_log(level as u32, c"%s\n".as_ptr(), line.bytes.as_ptr()) }
}

/// Records five numbers, which costs far less than a message.
#[inline]
#[doc(alias = "doca_dpa_dev_trace")]
pub fn trace([a, b, c, d, e]: [u64; 5]) {
    sys::doca_dpa_dev_trace(a, b, c, d, e);
}

/// Sends the recorded traces to the host.
#[inline]
#[doc(alias = "doca_dpa_dev_trace_flush")]
pub fn flush_traces() {
    sys::doca_dpa_dev_trace_flush();
}

/// Logs an error, with the arguments of `format!`.
#[macro_export]
macro_rules! error {
    ($($format:tt)*) => { $crate::log::log($crate::log::Level::Error, format_args!($($format)*)) };
}

/// Logs a warning, with the arguments of `format!`.
#[macro_export]
macro_rules! warn {
    ($($format:tt)*) => { $crate::log::log($crate::log::Level::Warn, format_args!($($format)*)) };
}

/// Logs information, with the arguments of `format!`.
#[macro_export]
macro_rules! info {
    ($($format:tt)*) => { $crate::log::log($crate::log::Level::Info, format_args!($($format)*)) };
}

/// Logs detail, with the arguments of `format!`.
#[macro_export]
macro_rules! debug {
    ($($format:tt)*) => { $crate::log::log($crate::log::Level::Debug, format_args!($($format)*)) };
}
