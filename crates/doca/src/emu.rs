//! What only the software device can tell or do. On a card, each of these answers `None`.
//!
//! No other module of this crate knows which device it runs on.

use std::ffi::{CStr, CString, c_char};
use std::sync::LazyLock;
use std::time::Duration;

use doca_sys::optional;

use crate::resource::{Label, Resource};
use crate::{Code, Dpa, Error, Result};

/// Whether the program runs on the software device.
pub fn is_emulated() -> bool {
    optional::dpa_emu_last_error().is_some()
}

/// The instructions that the kernels of `dpa` have executed, up to their last time slice.
pub fn instructions(dpa: &Dpa) -> Option<u64> {
    let function = optional::dpa_emu_instructions()?;
    let mut count = 0;
    // SAFETY: the context is alive, and the pointer is good for one write.
    (unsafe { function(dpa.resource.raw(), &mut count) } == doca_sys::DOCA_SUCCESS).then_some(count)
}

/// The device objects of the whole process that have been made and not destroyed.
pub fn live_objects() -> Option<usize> {
    let function = optional::dpa_emu_live_objects()?;
    let mut count = 0;
    // SAFETY: the pointer is good for one write.
    (unsafe { function(&mut count) } == doca_sys::DOCA_SUCCESS).then_some(count)
}

/// Replaces the fault injection plan of `DPA_EMU_FAULT` for the whole process, and resets its
/// counters.
pub fn inject(plan: &str) -> Option<Result<()>> {
    let function = optional::dpa_emu_inject()?;
    let plan = CString::new(plan).map_err(|error| Error::Invalid(error.to_string()));
    Some(plan.and_then(|plan| {
        // SAFETY: the string outlives the call.
        let inject = || unsafe { function(plan.as_ptr()) };
        Label::standalone("the software device").call("dpa_emu_inject", inject)
    }))
}

/// For how long GDB has stopped the device.
pub(crate) fn time_stopped() -> Duration {
    static FUNCTION: LazyLock<Option<unsafe extern "C" fn() -> u64>> =
        LazyLock::new(optional::dpa_emu_time_stopped);
    // SAFETY: it takes nothing.
    Duration::from_nanos(FUNCTION.map_or(0, |function| unsafe { function() }))
}

/// The software device's stall report, which says who waits for what, if it has detected a stall.
pub fn stall() -> Option<String> {
    let function = optional::dpa_emu_stall_report()?;
    let mut text = vec![0u8; 1 << 15];
    // SAFETY: the buffer has that many bytes.
    unsafe { function(text.as_mut_ptr().cast(), text.len() as u32) };
    let text = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
    (!text.is_empty()).then(|| text.into())
}

/// Why this thread's last call failed.
pub(crate) fn last_error() -> Option<String> {
    // SAFETY: the text lasts until this thread's next failed call.
    Some(unsafe { CStr::from_ptr(optional::dpa_emu_last_error()?()) }.to_string_lossy().into())
}

/// The level at which to log a message of the library's own.
///
/// The software device's messages only repeat the cause that each [`Error`] carries.
pub(crate) fn sdk_log_level(severity: log::Level) -> log::Level {
    if is_emulated() { log::Level::Debug } else { severity }
}

/// Why a connection could not be made or has ended, if the device knows.
///
/// # Safety
/// The connection must be alive.
pub(crate) unsafe fn connection_status(
    connection: *const doca_sys::doca_rdma_connection,
) -> Option<Code> {
    // SAFETY: the caller vouches for the connection.
    let code = unsafe { optional::dpa_emu_connection_status()?(connection) };
    (code != doca_sys::DOCA_SUCCESS).then_some(Code(code))
}

/// Why a Comch connection has ended, if it has.
///
/// # Safety
/// The connection must be alive.
pub(crate) unsafe fn comch_status(
    connection: *const doca_sys::doca_comch_connection,
) -> Option<Code> {
    // SAFETY: the caller vouches for the connection.
    let code = unsafe { optional::dpa_emu_comch_connection_status()?(connection) };
    (code != doca_sys::DOCA_SUCCESS).then_some(Code(code))
}

/// Whether an mmap was imported over PCI, and not for RDMA.
pub(crate) fn is_from_pci(mmap: &Resource<doca_sys::doca_mmap>) -> Option<bool> {
    let mut is_from_pci = 0;
    // SAFETY: the mmap is alive.
    let code = unsafe { optional::dpa_emu_mmap_get_from_pci()?(mmap.raw(), &mut is_from_pci) };
    (code == doca_sys::DOCA_SUCCESS).then_some(is_from_pci != 0)
}

/// The transport that carries a connection: `process`, or UCX's name for it.
///
/// # Safety
/// The connection must be alive.
pub(crate) unsafe fn connection_route(
    connection: *const doca_sys::doca_rdma_connection,
) -> Option<String> {
    let function = optional::dpa_emu_connection_route()?;
    let mut name = [0u8; 64];
    // SAFETY: the caller vouches for the connection, and the size is the array's.
    let code = unsafe { function(connection, name.as_mut_ptr().cast(), name.len() as u32) };
    let name = CStr::from_bytes_until_nul(&name).ok()?;
    (code == doca_sys::DOCA_SUCCESS).then(|| name.to_string_lossy().into())
}

/// Points a UROM service that is not yet started at `host:port`. Fails on a card.
pub(crate) fn set_service_address(
    service: &Resource<doca_sys::doca_urom_service>,
    address: &str,
) -> Result<()> {
    let refuse = |why| Error::Invalid(format!("cannot use the service at {address}: {why}"));
    let function =
        optional::dpa_emu_urom_service_set_address().ok_or_else(|| refuse("a card has its own"))?;
    let text = CString::new(address).map_err(|_| refuse("that is no address"))?;
    // SAFETY: the service is alive, and the text is terminated.
    let set = || unsafe { function(service.raw(), text.as_ptr()) };
    service.label().call("dpa_emu_urom_service_set_address", set)
}

/// The text of [`Error::NoDevice`], which tells how to build for a card. `names` lists the devices.
pub(crate) fn no_device_message(problem: &str, names: &str) -> Option<String> {
    is_emulated().then(|| {
        format!(
            "{problem}: this program was built without NVIDIA's DOCA, so it has only the software device's \
             {names}. To use a card, install DOCA and build again (`cargo xtask build-dpa`, or \
             `DPA_BACKEND=doca cargo build`)"
        )
    })
}

/// Tells the stall detector that the calling thread only serves other threads, and starts nothing.
pub(crate) fn mark_service_thread() {
    if let Some(function) = optional::dpa_emu_mark_service_thread() {
        // SAFETY: it takes nothing.
        unsafe { function() };
    }
}

/// Tells the stall detector that the calling thread is about to block until `progress_engine`
/// reports an event, or with `None` that it has stopped waiting.
pub(crate) fn set_waiting(progress_engine: Option<&Resource<doca_sys::doca_pe>>) {
    static FUNCTION: LazyLock<Option<unsafe extern "C" fn(*mut doca_sys::doca_pe) -> u32>> =
        LazyLock::new(optional::dpa_emu_set_waiting);
    if let Some(function) = *FUNCTION {
        // SAFETY: the engine is alive, and null is allowed.
        unsafe { function(progress_engine.map_or(std::ptr::null_mut(), Resource::raw)) };
    }
}

/// The `log` target of kernels' messages.
pub(crate) const LOG_TARGET: &str = "dpa";

/// `log` cannot be asked this. Until a logger is set, it has one of no size and the level `Off`.
fn has_logger() -> bool {
    log::max_level() != log::LevelFilter::Off || size_of_val(log::logger()) > 0
}

/// Sends the messages of a context that is not yet started to `log`. A card prints them itself.
pub(crate) fn forward_log(dpa: &Resource<doca_sys::doca_dpa>) -> Result<()> {
    unsafe extern "C" fn forward(level: u32, text: *const c_char) {
        let level = match level {
            ..=doca_sys::DOCA_DPA_DEV_LOG_LEVEL_ERROR => log::Level::Error,
            doca_sys::DOCA_DPA_DEV_LOG_LEVEL_WARNING => log::Level::Warn,
            doca_sys::DOCA_DPA_DEV_LOG_LEVEL_INFO => log::Level::Info,
            doca_sys::DOCA_DPA_DEV_LOG_LEVEL_DEBUG => log::Level::Debug,
            _ => log::Level::Trace,
        };
        // SAFETY: the device passes a string that outlives the call.
        let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
        if !has_logger() {
            let line = format!("[DPA][{level}] {text}\n");
            return drop(std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()));
        }
        // A logger that panics must not abort the program from a thread of the device.
        let _ = std::panic::catch_unwind(|| log::log!(target: LOG_TARGET, level, "{text}"));
    }
    let Some(function) = optional::dpa_emu_set_log_callback() else { return Ok(()) };
    // SAFETY: the context is alive, and `forward` may be called on any thread.
    dpa.label().call("dpa_emu_set_log_callback", || unsafe { function(dpa.raw(), Some(forward)) })
}

/// Lets other machines reach the software device by the interface that has `address`, unless
/// `DPA_EMU_NET` is set. It must come before anything is exported. On a card it does nothing.
pub fn open_to(address: std::net::IpAddr) -> Result<()> {
    let Some(function) = optional::dpa_emu_open_to() else { return Ok(()) };
    let text = CString::new(address.to_string()).expect("an address has no NUL");
    // SAFETY: the text is terminated.
    Label::standalone("the software device")
        .call("dpa_emu_open_to", || unsafe { function(text.as_ptr()) })
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    /// The files at or under `path` that call the software device, or ask whether it is in use.
    fn users_of_the_software_device(path: PathBuf) -> Vec<PathBuf> {
        if path.is_dir() {
            let entries = path.read_dir().unwrap().map(|entry| entry.unwrap().path());
            return entries.flat_map(users_of_the_software_device).collect();
        }
        let text = std::fs::read_to_string(&path).unwrap();
        if text.contains("dpa_emu_") || text.contains("is_emulated") { vec![path] } else { vec![] }
    }

    #[test]
    fn only_this_module_knows_of_the_software_device() {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        assert_eq!(users_of_the_software_device(sources.clone()), [sources.join("emu.rs")]);
    }
}
