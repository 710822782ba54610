//! Where a context's log messages and traces go.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::prelude::*;

/// A kernel's traces reach the host when this many have gathered, or when it flushes them.
const TRACES_HELD: usize = 128;

/// DOCA's level of a kernel's message. A higher one matters less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogLevel(pub u32);

impl LogLevel {
    pub(crate) const ERROR: Self = Self(30);
    pub(crate) const INFO: Self = Self(50);
    const TRACE: Self = Self(70);

    fn name(self) -> Option<&'static str> {
        let names = [(10, "OFF"), (30, "ERROR"), (40, "WARNING"), (50, "INFO"), (60, "DEBUG")];
        names.into_iter().find(|&(level, _)| level == self.0).map(|(_, name)| name)
    }
}

/// Takes each message in place of standard output. It is called on the device's threads.
pub type LogSink = Arc<dyn Fn(LogLevel, &str) + Send + Sync>;

#[derive(Default)]
struct Channels {
    level: Option<LogLevel>,
    sink: Option<LogSink>,
    /// For messages, then for traces.
    files: [Option<(PathBuf, Arc<File>)>; 2],
    /// For each of those, whether a failed write has been reported.
    has_warned: [bool; 2],
    traces: Vec<[u64; 5]>,
}

/// The settings and buffers of a context's output.
#[derive(Default)]
pub struct Output(Mutex<Channels>);

impl Output {
    /// The least important level that is shown.
    pub fn level(&self) -> LogLevel {
        self.0.lock().level.unwrap_or(LogLevel::INFO)
    }

    /// Sets the least important level that is shown.
    pub fn set_level(&self, level: LogLevel) -> Result<()> {
        require!(InvalidValue, level.name().is_some(), "{} is no log level", level.0)?;
        self.0.lock().level = Some(level);
        Ok(())
    }

    /// Sends whatever has no file to `sink`.
    pub fn set_sink(&self, sink: LogSink) {
        self.0.lock().sink = Some(sink);
    }

    /// Sends messages, or traces, to a file.
    pub fn set_file(&self, traces: bool, path: &Path) -> Result<()> {
        let file = File::options().create(true).append(true).open(path);
        let file = file.map_err(|error| error!(OperatingSystem, "{}: {error}", path.display()))?;
        self.0.lock().files[usize::from(traces)] = Some((path.into(), Arc::new(file)));
        Ok(())
    }

    /// The path of the file for messages, or for traces.
    pub fn file(&self, traces: bool) -> Option<PathBuf> {
        self.0.lock().files[usize::from(traces)].as_ref().map(|(path, _)| path.clone())
    }

    pub(crate) fn write(&self, level: LogLevel, text: &str) {
        let channels = self.0.lock();
        let file = channels.files[usize::from(level == LogLevel::TRACE)].clone();
        let sink = channels.sink.clone();
        drop(channels);
        let text = text.strip_suffix('\n').unwrap_or(text);
        let line = || format!("[DPA][{}] {text}\n", level.name().unwrap_or("TRACE"));
        let (written, place) = match (&file, sink) {
            (Some((path, file)), _) => ((&**file).write_all(line().as_bytes()), path.as_path()),
            (None, Some(sink)) => return sink(level, text),
            (None, None) => {
                (std::io::stdout().write_all(line().as_bytes()), "standard output".as_ref())
            }
        };
        // As on a card, a message that cannot be delivered is lost. Whoever has closed a pipe wants no more.
        if let Err(error) = written
            && error.kind() != std::io::ErrorKind::BrokenPipe
            && !std::mem::replace(
                &mut self.0.lock().has_warned[usize::from(level == LogLevel::TRACE)],
                true,
            )
        {
            report::warn_once(format_args!(
                "the kernels' output is lost: cannot write to {}: {error}",
                place.display()
            ));
        }
    }

    pub(crate) fn trace(&self, values: [u64; 5]) {
        let mut channels = self.0.lock();
        channels.traces.push(values);
        if channels.traces.len() >= TRACES_HELD {
            drop(channels);
            self.flush_traces();
        }
    }

    pub(crate) fn flush_traces(&self) {
        let traces = std::mem::take(&mut self.0.lock().traces);
        for values in traces {
            self.write(LogLevel::TRACE, &values.map(|value| format!("{value:#x}")).join(" "));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_cannot_be_written_is_noted_apart_from_the_traces() {
        let output = Output::default();
        output.set_file(false, "/dev/full".as_ref()).unwrap();
        output.write(LogLevel::INFO, "lost");
        assert_eq!(output.0.lock().has_warned, [true, false]);
    }
}
