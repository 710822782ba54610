//! `doca_log.h`

mod sink;

use std::ffi::c_char;
use std::ptr::NonNull;
use std::time::{SystemTime, UNIX_EPOCH};

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{Id, Result};
use parking_lot::Mutex;
use sink::Sink;

use crate::argument::{Maybe, Out, opaque, plain};

const LEVELS: [(u32, &str); 7] = [
    (c::DOCA_LOG_LEVEL_DISABLE, "OFF"),
    (c::DOCA_LOG_LEVEL_CRIT, "CRT"),
    (c::DOCA_LOG_LEVEL_ERROR, "ERR"),
    (c::DOCA_LOG_LEVEL_WARNING, "WRN"),
    (c::DOCA_LOG_LEVEL_INFO, "INF"),
    (c::DOCA_LOG_LEVEL_DEBUG, "DBG"),
    (c::DOCA_LOG_LEVEL_TRACE, "TRC"),
];

/// A level, and whether the global setters must leave it alone.
#[derive(Clone, Copy)]
struct Limit {
    level: u32,
    strict: bool,
}

/// Takes the levels from `upper`, the most severe, to `lower`.
pub(crate) struct Backend {
    sink: Sink,
    for_sdk: bool,
    upper: Limit,
    lower: Limit,
}

opaque!(Backend = doca_log_backend);
plain!(c::log_flush_callback);

pub(crate) struct Logger {
    backends: Vec<Backend>,
    sources: i32,
    upper: u32,
    pub lower: u32,
    pub sdk: u32,
}

pub(crate) static LOGGER: Mutex<Logger> = Mutex::new(Logger {
    backends: Vec::new(),
    sources: 0,
    upper: c::DOCA_LOG_LEVEL_CRIT,
    lower: c::DOCA_LOG_LEVEL_INFO,
    sdk: c::DOCA_LOG_LEVEL_WARNING,
});

/// Tells a backend's handle from other numbers.
const TAG: u64 = 0x10c << 48;

fn name_of(level: u32) -> Result<&'static str> {
    let found = LEVELS.iter().find(|known| known.0 == level);
    found
        .map(|known| known.1)
        .ok_or_else(|| InvalidValue.because(format!("{level} is no log level")))
}

impl Logger {
    fn add(&mut self, sink: Sink, for_sdk: bool) -> Id<Backend> {
        let limit = |level| Limit { level, strict: false };
        let (upper, lower) =
            if for_sdk { (c::DOCA_LOG_LEVEL_CRIT, self.sdk) } else { (self.upper, self.lower) };
        self.backends.push(Backend { sink, for_sdk, upper: limit(upper), lower: limit(lower) });
        Id::from_raw(TAG + self.backends.len() as u64 - 1)
    }

    fn backend(&mut self, id: Id<Backend>, for_sdk: bool) -> Result<&mut Backend> {
        let found = self
            .backends
            .get_mut(id.raw().wrapping_sub(TAG) as usize)
            .filter(|backend| backend.for_sdk == for_sdk);
        found.ok_or_else(|| InvalidValue.because("this is no log backend of that kind"))
    }

    fn spread(
        &mut self,
        for_sdk: bool,
        level: u32,
        limit: fn(&mut Backend) -> &mut Limit,
    ) -> Result<u32> {
        name_of(level)?;
        let limits =
            self.backends.iter_mut().filter(|backend| backend.for_sdk == for_sdk).map(limit);
        limits.filter(|limit| !limit.strict).for_each(|limit| limit.level = level);
        Ok(level)
    }

    pub fn set_lower(&mut self, level: u32) -> Result<()> {
        self.spread(false, level, |backend| &mut backend.lower).map(|level| self.lower = level)
    }

    pub fn set_sdk(&mut self, level: u32) -> Result<()> {
        self.spread(true, level, |backend| &mut backend.lower).map(|level| self.sdk = level)
    }

    fn write(&self, for_sdk: bool, level: u32, place: &str, text: &str) -> Result<()> {
        let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (hour, minute, second) =
            (time.as_secs() / 3600 % 24, time.as_secs() / 60 % 60, time.as_secs() % 60);
        let stamp = format!(
            "[{hour:02}:{minute:02}:{second:02}:{:06}][{}]",
            time.subsec_micros(),
            std::process::id()
        );
        let line =
            format!("{stamp}[DOCA][{}]{place} {}\n", name_of(level)?, text.trim_end_matches('\n'));
        let takes = |it: &&Backend| {
            it.for_sdk == for_sdk && (it.upper.level..=it.lower.level).contains(&level)
        };
        self.backends.iter().filter(takes).for_each(|backend| backend.sink.write(level, &line));
        Ok(())
    }
}

/// Writes to the program's standard output, or its standard error.
pub(crate) fn print(errors: bool, text: &str) {
    Sink::standard(errors).write(c::DOCA_LOG_LEVEL_INFO, text);
}

/// Tells the SDK's backends why a call failed. If there is none, strict mode tells the user.
pub(crate) fn from_sdk(function: &str, why: &str) {
    // Never wait: the failure may be of a call that holds the lock, or in a forked child.
    if let Some(logger) = LOGGER.try_lock_for(std::time::Duration::from_millis(100)) {
        logger.write(true, c::DOCA_LOG_LEVEL_ERROR, &format!("[{function}]"), why).ok();
        let is_query = function.contains("_cap_") || function.ends_with("_status");
        if !is_query && !logger.backends.iter().any(|backend| backend.for_sdk) {
            dpa_emu::explain_refusal(function, why);
        }
    }
}

fn add_descriptor(descriptor: i32, for_sdk: bool) -> Result<Id<Backend>> {
    InvalidValue.unless(descriptor >= 0, "a file descriptor cannot be negative")?;
    Ok(LOGGER.lock().add(Sink::Descriptor(descriptor), for_sdk))
}

fn add_file(file: NonNull<c::FILE>, for_sdk: bool) -> Id<Backend> {
    LOGGER.lock().add(Sink::File(file.as_ptr().expose_provenance()), for_sdk)
}

fn add_buffer(
    buffer: NonNull<c_char>,
    size: usize,
    flush: c::log_flush_callback,
    for_sdk: bool,
) -> Result<Id<Backend>> {
    InvalidValue.unless(size > 0, "the buffer is empty")?;
    let flush = flush.ok_or_else(|| InvalidValue.because("`flush` is null"))?;
    Ok(LOGGER
        .lock()
        .add(Sink::Buffer { address: buffer.as_ptr().expose_provenance(), size, flush }, for_sdk))
}

export_jump! {
    /// Logs a message of the program's. The DOCA_LOG macros call this.
    doca_log => dpa_emu_c_log;
}

export_unchecked! {
    fn dpa_emu_log(level: u32, file: String, line: i32, function: String, text: String) {
        let file = file.rsplit('/').next().unwrap_or_default();
        LOGGER.lock().write(false, level, &format!("[{file}:{line}][{function}]"), &text)
    }
}

export! {
    /// Names a source of messages. DOCA_LOG_REGISTER calls this.
    fn doca_log_register_source(_name: String, source: Out<i32>) {
        let mut logger = LOGGER.lock();
        logger.sources += 1;
        source.set(logger.sources)
    }

    /// Says that a source will log no more.
    fn doca_log_unregister_source(source: i32) {
        InvalidValue.unless((1..=LOGGER.lock().sources).contains(&source), "this is no log source")
    }

    /// Sends the program's warnings and errors to standard error, and the rest to standard output.
    fn doca_log_backend_create_standard() {
        let mut logger = LOGGER.lock();
        let (errors, rest) = (logger.add(Sink::standard(true), false), logger.add(Sink::standard(false), false));
        logger.backend(errors, false)?.lower = Limit { level: c::DOCA_LOG_LEVEL_WARNING, strict: true };
        logger.backend(rest, false)?.upper = Limit { level: c::DOCA_LOG_LEVEL_INFO, strict: true };
        Ok(())
    }

    /// Sends the program's messages to a stream, which must stay open.
    fn doca_log_backend_create_with_file(file: NonNull<c::FILE>, backend: Out<Id<Backend>>) {
        backend.set(add_file(file, false))
    }

    /// Sends the program's messages to a file descriptor.
    fn doca_log_backend_create_with_fd(fd: i32, backend: Out<Id<Backend>>) {
        backend.set(add_descriptor(fd, false)?)
    }

    /// Sends the library's messages, which give the cause of each failed call, to a stream.
    fn doca_log_backend_create_with_file_sdk(file: NonNull<c::FILE>, backend: Out<Id<Backend>>) {
        backend.set(add_file(file, true))
    }

    /// Sends the library's messages to a file descriptor.
    fn doca_log_backend_create_with_fd_sdk(fd: i32, backend: Out<Id<Backend>>) {
        backend.set(add_descriptor(fd, true)?)
    }

    /// Sets the least severe level that one of the library's backends takes.
    fn doca_log_backend_set_sdk_level(backend: Id<Backend>, level: u32) {
        name_of(level)?;
        LOGGER.lock().backend(backend, true).map(|backend| backend.lower.level = level)
    }

    /// Sets the least severe level that one of the program's backends takes.
    fn doca_log_backend_set_level_lower_limit(backend: Id<Backend>, level: u32) {
        name_of(level)?;
        LOGGER.lock().backend(backend, false).map(|backend| backend.lower.level = level)
    }

    /// Sets the most severe level that it takes.
    fn doca_log_backend_set_level_upper_limit(backend: Id<Backend>, level: u32) {
        name_of(level)?;
        LOGGER.lock().backend(backend, false).map(|backend| backend.upper.level = level)
    }

    /// Keeps the global setter from changing its lower limit.
    fn doca_log_backend_set_level_lower_limit_strict(backend: Id<Backend>) {
        LOGGER.lock().backend(backend, false).map(|backend| backend.lower.strict = true)
    }

    /// Keeps the global setter from changing its upper limit.
    fn doca_log_backend_set_level_upper_limit_strict(backend: Id<Backend>) {
        LOGGER.lock().backend(backend, false).map(|backend| backend.upper.strict = true)
    }

    /// Sets the lower limit of the program's backends, present and future.
    fn doca_log_level_set_global_lower_limit(level: u32) {
        LOGGER.lock().set_lower(level)
    }

    /// Gives what `doca_log_level_set_global_lower_limit` has set, or the default.
    fn doca_log_level_get_global_lower_limit() -> u32 {
        Ok(LOGGER.lock().lower)
    }

    /// Sets the upper limit of the program's backends, present and future.
    fn doca_log_level_set_global_upper_limit(level: u32) {
        let mut logger = LOGGER.lock();
        logger.spread(false, level, |backend| &mut backend.upper).map(|level| logger.upper = level)
    }

    /// Gives what `doca_log_level_set_global_upper_limit` has set, or the default.
    fn doca_log_level_get_global_upper_limit() -> u32 {
        Ok(LOGGER.lock().upper)
    }

    /// Sets the level of the library's backends, present and future.
    fn doca_log_level_set_global_sdk_limit(level: u32) {
        LOGGER.lock().set_sdk(level)
    }

    /// Gives what `doca_log_level_set_global_sdk_limit` has set, or the default.
    fn doca_log_level_get_global_sdk_limit() -> u32 {
        Ok(LOGGER.lock().sdk)
    }

    fn doca_log_backend_create_with_buf(buffer: NonNull<c_char>, size: usize, flush: c::log_flush_callback, backend: Out<Id<Backend>>) {
        backend.set(add_buffer(buffer, size, flush, false)?)
    }

    fn doca_log_backend_create_with_syslog(name: Maybe<String>, backend: Out<Id<Backend>>) {
        backend.set(LOGGER.lock().add(Sink::syslog(name.0), false))
    }

    fn doca_log_backend_create_with_buf_sdk(buffer: NonNull<c_char>, size: usize, flush: c::log_flush_callback, backend: Out<Id<Backend>>) {
        backend.set(add_buffer(buffer, size, flush, true)?)
    }

    fn doca_log_backend_create_with_syslog_sdk(name: Maybe<String>, backend: Out<Id<Backend>>) {
        backend.set(LOGGER.lock().add(Sink::syslog(name.0), true))
    }
}
