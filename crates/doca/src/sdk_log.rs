//! Passes the messages of DOCA's own libraries to `log`.
//!
//! DOCA is silent until a program gives it a backend. Ours is a pipe, which the thread that meets an
//! error empties, so a firmware syndrome is logged before the error that it explains is returned.

use std::io::{PipeReader, Read};
use std::os::fd::IntoRawFd;
use std::sync::OnceLock;

use doca_sys as sys;
use parking_lot::Mutex;
use rustix::io::ioctl_fionbio;

use crate::resource::Label;
use crate::{Error, Result};

/// The `log` target of DOCA's messages.
const TARGET: &str = "doca::sdk";

static PIPE: OnceLock<Option<Mutex<PipeReader>>> = OnceLock::new();

/// Switches DOCA's log on, once in a process. A program runs on without it.
pub(crate) fn enable() {
    // Miri has no C streams.
    if cfg!(miri) {
        return;
    }
    PIPE.get_or_init(|| {
        let warn = |error: &Error| log::warn!("DOCA's own log stays off: {error}");
        create_backend().inspect_err(warn).ok().map(Mutex::new)
    });
}

fn create_backend() -> Result<PipeReader> {
    // Neither end blocks, so a full pipe loses messages and never holds DOCA up.
    let pipe = std::io::pipe().and_then(|(reader, writer)| {
        ioctl_fionbio(&reader, true)?;
        ioctl_fionbio(&writer, true)?;
        Ok((reader, writer))
    });
    let (reader, writer) = pipe.map_err(|error| Error::from_io("cannot make a pipe", error))?;
    let label = Label::new_group("DOCA's log");
    // DOCA cannot destroy a backend, so its descriptor stays open.
    let writer = writer.into_raw_fd();
    let backend = get!(label, doca_log_backend_create_with_fd_sdk(writer))?;
    if let Err(error) =
        call!(label, doca_log_backend_set_sdk_level(backend, sys::DOCA_LOG_LEVEL_WARNING))
    {
        log::warn!("DOCA's own log keeps its default level: {error}");
    }
    Ok(reader)
}

/// Logs what DOCA has written since the last call, and returns it.
pub(crate) fn forward() -> String {
    let mut bytes = Vec::new();
    if let Some(Some(pipe)) = PIPE.get() {
        // This ends with `WouldBlock`, when the pipe is empty.
        pipe.lock().read_to_end(&mut bytes).ok();
    }
    let text = String::from_utf8_lossy(&bytes).into_owned();
    for line in text.lines() {
        log::log!(target: TARGET, crate::emu::sdk_log_level(level_of(line)), "{line}");
    }
    text
}

/// A line begins like `[12:00:00:000000][4242][DOCA][ERR]`.
fn level_of(line: &str) -> log::Level {
    if line.contains("[ERR]") || line.contains("[CRT]") {
        log::Level::Error
    } else {
        log::Level::Warn
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_keeps_its_severity() {
        let level = |tag| level_of(&format!("[09:30:00:000001][77][DOCA][{tag}][start] text"));
        assert_eq!(
            ["CRT", "ERR", "WRN"].map(level).map(|level| level.as_str()),
            ["ERROR", "ERROR", "WARN"]
        );
    }
}
