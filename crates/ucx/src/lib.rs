//! The small part of UCX that dpa-rs uses: active messages and remote memory access.
//!
//! The library is loaded when it is first needed, so a program that never leaves its process runs
//! without it. `DPA_UCX_LIBRARY` names another file than `libucp.so.0`.
#![allow(unsafe_code, reason = "this crate is the boundary with UCX")]

mod library;
mod message;
mod request;
mod setup;
mod sys;
mod worker;

pub use library::{Version, version};
pub use message::Message;
pub use setup::Config;
pub use worker::{Peer, Worker};

/// Why UCX could not do something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The result of a call.
pub type Result<T> = std::result::Result<T, Error>;
