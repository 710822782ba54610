//! The small part of UCX that dpa-rs uses: active messages and remote memory access (RMA).
//!
//! The library is loaded when it is first needed, so a program that talks to no other process runs
//! without it. `DPA_UCX_LIBRARY` names a file to load in place of `libucp.so.0`.
//!
//! # Trust boundary
//!
//! UCX trusts its peers, so a program must connect only to workers that it trusts with its memory.
//!
//! - **Addresses.** [`check_address`] and [`Worker::create_endpoint`] refuse bytes that are
//!   truncated, are not an address, or lack a part that UCX would dereference. They cannot tell a
//!   forged address from a real one. UCX maps and writes the shared memory that an address names,
//!   and may abort on a false value.
//! - **Remote memory.** A key from [`Worker::unpack_bounded_key`] keeps this worker's operations inside
//!   its range. The target checks nothing: any peer of a worker with [`Config::remote_memory`] can
//!   read and write that worker's whole process.
#![allow(unsafe_code, reason = "this crate is the boundary with UCX")]

mod address;
mod deprecated;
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
#[allow(deprecated, reason = "programs written for 0.1.0 use these names")]
#[doc(hidden)]
pub use deprecated::{Manner, Offer};
pub use library::{Version, version};
pub use memory::Memory;
pub use message::{Message, Rendezvous};
pub use remote::{RemoteKey, Transfer};
pub use setup::Config;
pub use sleep::{Bell, Sleeper};
pub use worker::{EndpointOptions, Peer, Worker};

/// An error from UCX, or from this crate's checks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The result of this crate's fallible calls.
pub type Result<T> = std::result::Result<T, Error>;
