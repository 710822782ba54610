//! The names that nearly every file of the model needs.

pub use super::ErrorKind::*;
pub use super::lock::CHANGED;
pub(crate) use super::objects;
pub use super::{Cause, Error, Id, Result, StallReport, Table, Use, Users};
pub use super::{clock, name_of_handle, observe, os, queue_size, report, settings};
