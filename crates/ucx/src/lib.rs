//! The small part of UCX that dpa-rs uses: active messages and remote memory access.
//!
//! The library is loaded when it is first needed, so a program that never leaves its process runs
//! without it. `DPA_UCX_LIBRARY` names another file than `libucp.so.0`.
#![allow(unsafe_code, reason = "this crate is the boundary with UCX")]

mod address;
mod library;
mod memory;
mod message;
mod remote;
mod request;
mod setup;
mod sleep;
mod sys;
mod worker;

pub use address::check_address;
pub use library::{Version, version};
pub use memory::Memory;
pub use message::{Message, Offer};
pub use remote::{RemoteKey, Transfer};
pub use setup::Config;
pub use sleep::{Bell, Sleeper};
pub use worker::{Manner, Peer, Worker};

/// Why UCX could not do something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The result of a call.
pub type Result<T> = std::result::Result<T, Error>;
