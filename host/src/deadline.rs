//! Waits that end at a timeout, at a signal, or when another thread of the process has failed.

use std::sync::OnceLock;
use std::time::Duration;

use doca::{Error, Pending, clock};

use crate::program::{Failure, interrupted};

/// The longest that a wait blocks before it checks for a signal or another thread's failure.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The result of one try in [`Deadline::poll`].
pub enum Attempt<T> {
    Ready(T),
    /// Holds the reason to report if the time is up.
    NotYet(String),
}

/// The limits of a wait. Each wait gets the whole timeout, counted from its own start.
#[derive(Clone, Copy)]
pub struct Deadline<'a> {
    pub timeout: Duration,
    /// The first failure of any thread that takes part in the run. It cancels the others' waits.
    pub first_failure: Option<&'a OnceLock<String>>,
}

impl Deadline<'_> {
    /// Fails if a signal has arrived or another thread has failed.
    pub fn check_cancelled(self) -> Result<(), Failure> {
        if interrupted() {
            return Err(Failure::Run("interrupted".into()));
        }
        match self.first_failure.and_then(OnceLock::get) {
            Some(why) => Err(Failure::Run(why.clone())),
            None => Ok(()),
        }
    }

    /// Calls `attempt` until it is ready. This does not sleep, so `attempt` must block briefly.
    pub fn poll<T>(
        self,
        mut attempt: impl FnMut() -> Result<Attempt<T>, Failure>,
    ) -> Result<T, Failure> {
        let start = clock::now();
        loop {
            self.check_cancelled()?;
            match attempt()? {
                Attempt::Ready(value) => return Ok(value),
                Attempt::NotYet(why) if clock::since(start) >= self.timeout => {
                    return Err(Failure::Run(format!("timed out after {:?}: {why}", self.timeout)));
                }
                Attempt::NotYet(_) => {}
            }
        }
    }

    /// Retries a blocking call of `doca` with short timeouts, so that it can be cancelled.
    ///
    /// `timeout_message` replaces the library's description of a timeout.
    pub fn retry<T>(
        self,
        timeout_message: Option<&str>,
        mut wait: impl FnMut(Duration) -> doca::Result<T>,
    ) -> Result<T, Failure> {
        self.poll(|| match wait(POLL_INTERVAL.min(self.timeout)) {
            Err(Error::Timeout { what, .. }) => {
                Ok(Attempt::NotYet(timeout_message.map_or(what, String::from)))
            }
            result => Ok(Attempt::Ready(result?)),
        })
    }

    /// Waits for an operation to complete. `timeout_message` gives the likely cause of a timeout.
    pub fn wait<T>(self, mut pending: Pending<T>, timeout_message: &str) -> Result<T, Failure> {
        self.retry(Some(timeout_message), |limit| Ok(pending.wait(limit)?))
    }
}
