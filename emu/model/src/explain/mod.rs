//! Puts what has gone wrong into words.

mod causes;
mod cycle;
mod source;
mod stall;
mod verdict;
mod waits;

pub(crate) use causes::{Cause, Picture};
pub(crate) use source::{Frame, Source};
pub(crate) use stall::Stall;
pub(crate) use verdict::{blame, caution, finding, is_strict};
pub(crate) use waits::Awaited;
