//! Waits that end at the timeout, at a signal, or when the process's other side has failed.

use std::sync::OnceLock;
use std::time::Duration;

use doca::{Error, Pending};

use crate::program::{Failure, interrupted};
use doca::clock;

/// How long a wait goes without looking up.
pub const LOOK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Patience<'a> {
    pub timeout: Duration,
    /// Where both sides of one process note a failure.
    pub first_failure: Option<&'a OnceLock<String>>,
}

impl Patience<'_> {
    pub fn check(self) -> Result<(), Failure> {
        let why = if interrupted() {
            Some("interrupted")
        } else {
            self.first_failure.and_then(OnceLock::get).map(String::as_str)
        };
        why.map_or(Ok(()), |why| Err(Failure::Run(why.into())))
    }

    /// Repeats `step`, which must block for a moment, until it gives a value or why it has none.
    pub fn until<T>(
        self,
        mut step: impl FnMut() -> Result<Result<T, String>, Failure>,
    ) -> Result<T, Failure> {
        let start = clock::now();
        loop {
            self.check()?;
            match step()? {
                Ok(value) => return Ok(value),
                Err(why) if clock::since(start) >= self.timeout => {
                    return Err(Failure::Run(format!("timed out after {:?}: {why}", self.timeout)));
                }
                Err(_) => {}
            }
        }
    }

    /// Repeats a wait of the library's, a moment at a time. `silence` replaces its word for a timeout.
    pub fn repeat<T>(
        self,
        silence: Option<&str>,
        mut wait: impl FnMut(Duration) -> doca::Result<T>,
    ) -> Result<T, Failure> {
        self.until(|| match wait(LOOK.min(self.timeout)) {
            Err(Error::Timeout { what, .. }) => Ok(Err(silence.map_or(what, String::from))),
            result => Ok(Ok(result?)),
        })
    }

    /// Waits for an operation. `silence` says what a timeout means.
    pub fn wait<T>(self, mut pending: Pending<T>, silence: &str) -> Result<T, Failure> {
        self.repeat(Some(silence), |limit| Ok(pending.wait(limit)?))
    }
}
