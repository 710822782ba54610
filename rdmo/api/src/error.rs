//! What can go wrong.

use std::time::Duration;

use crate::Reason;

/// The result of a call.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The requests before this one have landed. It changed nothing, and all after it were skipped.
    #[error("the worker refused request {request}: {reason}")]
    #[non_exhaustive]
    Refused {
        /// Its number, as in [`Initiator::requests`](crate::Initiator::requests).
        request: u64,
        /// Why.
        reason: Reason,
    },
    /// The worker or the target is gone. What no flush has covered may or may not have landed.
    #[error("the connection is lost: {0}")]
    Lost(String),
    /// Nothing has happened for too long. The call may be repeated.
    #[error("{what} after {limit:?}")]
    #[non_exhaustive]
    Timeout {
        /// What is still so.
        what: &'static str,
        /// How long it waited.
        limit: Duration,
    },
    /// The call makes no sense, and did nothing.
    #[error("{0}")]
    Invalid(String),
    /// The worker did not do what a target asked.
    #[error("cannot {doing}: {cause}")]
    #[non_exhaustive]
    Command {
        /// What was asked.
        doing: &'static str,
        /// Why not.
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

pub(crate) fn ensure(fine: bool, why: impl std::fmt::Display) -> Result<()> {
    if fine { Ok(()) } else { Err(Error::Invalid(why.to_string())) }
}

/// For a drop, which has nobody to tell.
pub(crate) fn log(outcome: Result<()>) {
    outcome.unwrap_or_else(|error| log::warn!("{error}"));
}
