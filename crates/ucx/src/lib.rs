//! The small part of UCX that dpa-rs uses: active messages and remote memory access.
//!
//! The library is loaded when it is first needed, so a program that never leaves its process runs
//! without it. `DPA_UCX_LIBRARY` names another file than `libucp.so.0`.
//!
//! # Trust boundary
//!
//! UCX trusts its peers, so a program must connect only to workers that it trusts with its memory.
//!
//! - **Addresses.** [`check_address`] and [`Worker::connect`] refuse what is cut short, is not an
//!   address, or lacks a part that UCX would dereference. They cannot tell a forged address from a real
//!   one. UCX maps and writes the shared memory that an address names, and may abort on a false value.
//! - **Remote memory.** A key from [`Worker::unpack_bounded_key`] keeps this worker's operations inside
//!   its range. The target checks nothing: any peer of a worker with [`Config::remote_memory`] can
//!   read and write that worker's whole process.
#![allow(unsafe_code, reason = "this crate is the boundary with UCX")]

mod address;
mod environment;
mod library;
mod memory;
mod message;
mod remote;
mod request;
mod setup;
mod sleep;
mod sys;
#[cfg(test)]
mod testing;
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
