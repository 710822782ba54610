//! The result.

use std::fmt;
use std::time::Instant;

use super::job::{CHUNK, CHUNKS, Job};
use super::options::{Mode, Options};
use crate::program::device_name;

#[derive(serde::Serialize)]
pub struct Report {
    pub mode: Option<Mode>,
    /// The server's device. A client opens none.
    pub device: Option<String>,
    emulated: bool,
    /// The UCX transport between a client and the worker.
    pub transport: Option<String>,
    clients: u8,
    /// How many records the server has checked, or the clients have flushed.
    pub records: u64,
    size: usize,
    scattered: usize,
    seconds: f64,
    pub error: Option<String>,
}

impl Report {
    pub fn new(options: &Options) -> Self {
        Self {
            mode: options.mode,
            device: None,
            emulated: doca::emu::is_emulated(),
            transport: None,
            clients: options.clients(),
            records: 0,
            size: 0,
            scattered: 0,
            seconds: 0.0,
            error: None,
        }
    }

    pub fn count(&mut self, job: Job, records: u64, start: Instant) {
        self.records += records;
        self.size = job.size();
        self.seconds = start.elapsed().as_secs_f64();
        self.scattered = if job == Job::Reference { CHUNKS * CHUNK.len() } else { 0 };
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { clients, records, size, scattered, seconds, .. } = self;
        match (scattered, clients) {
            (0, 1) => write!(f, "1 client appended {records} records of {size} B")?,
            (0, _) => write!(f, "{clients} clients appended {records} records of {size} B")?,
            _ => write!(f, "appended {size} B and scattered {scattered} B")?,
        }
        if let Some(transport) = &self.transport {
            write!(f, " over {transport}")?;
        }
        if *scattered == 0 {
            write!(f, " in {seconds:.3} s, {:.0} a second", *records as f64 / seconds)?;
        }
        match &self.device {
            Some(device) => write!(f, "; every byte checked on {}", device_name(device)),
            None => write!(f, "; all flushed"),
        }
    }
}
