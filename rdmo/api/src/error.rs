//! The crate's error type.

use std::time::Duration;

use crate::Reason;

/// The result of this crate's fallible calls.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The worker has refused a request. That request changed nothing, all earlier ones have
    /// completed, and all later ones were skipped.
    #[error("the worker refused request {request}: {reason}")]
    #[non_exhaustive]
    Refused {
        /// The request's sequence number, as [`Initiator::requests`](crate::Initiator::requests)
        /// counts.
        request: u64,
        /// Why the worker refused it.
        reason: Reason,
    },
    /// The worker or the target has failed. Requests since the last successful flush may or may not
    /// have taken effect.
    #[error("the connection is lost: {0}")]
    Lost(String),
    /// A wait has timed out. The call may be repeated.
    #[error("{what} after {limit:?}")]
    #[non_exhaustive]
    Timeout {
        /// The condition that did not change.
        what: &'static str,
        /// How long the call waited.
        limit: Duration,
    },
    /// An argument or the object's state is invalid. The call did nothing.
    #[error("{0}")]
    Invalid(String),
    /// A target's command to its worker has failed.
    #[error("cannot {doing}: {cause}")]
    #[non_exhaustive]
    Command {
        /// What the command was to do.
        doing: &'static str,
        /// Why it failed.
        cause: String,
        /// DOCA's code, if there is one.
        code: Option<doca::Code>,
    },
    /// UROM failed.
    #[error(transparent)]
    Doca(#[from] doca::Error),
    /// UCX failed.
    #[error(transparent)]
    Ucx(#[from] dpa_ucx::Error),
}

pub(crate) fn ensure(condition: bool, why: impl std::fmt::Display) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Invalid(why.to_string())) }
}

/// Logs the error of a teardown in `Drop`, which cannot return it.
pub(crate) fn log(outcome: Result<()>) {
    outcome.unwrap_or_else(|error| log::warn!("{error}"));
}
