//! A safe API for DOCA's DPA, RDMA, sync events, [DMA](dma) and [Comch](comch), on a BlueField or on the software device.
//!
//! ```
//! use std::time::Duration;
//!
//! use doca::{Device, Location, SyncEvent};
//!
//! let device = Device::first_with_dpa()?;
//! let event = SyncEvent::new(Location::Cpu(&device), Location::Cpu(&device))?;
//! event.set(7)?;
//! assert_eq!(event.wait_gt(6, Duration::from_secs(1))?, 7);
//! # Ok::<(), doca::Error>(())
//! ```
//!
//! Kernels start from [`Dpa`], with the image and the typed entries of a crate of kernels:
//!
//! ```
//! use doca::{Device, Dpa};
//! use dpa_test_kernels::{APP, features::ADD};
//!
//! let dpa = Dpa::new(&Device::first_with_dpa()?, APP)?;
//! assert_eq!(dpa.rpc(ADD, (40, 2))?, 42);
//! # Ok::<(), doca::Error>(())
//! ```
//!
//! These rules hold throughout:
//!
//! - Each object keeps alive what it was made from, so any drop order is right. Forgetting one
//!   leaks it and no more.
//! - A drop never panics. It logs a failure, which `close` returns instead.
//! - Memory that a device or a peer may write is copied, and never lent as a slice.
//! - Each wait has a time limit, and ends early if a kernel faults. `Duration::MAX` is no limit.
//! - A [`Pending`] is a future, and other waits have a form whose name ends in `_async`. They work
//!   under any executor.
//! - [`Error::kind`] classifies an error.
//! - Each wrapper of a DOCA object has `as_raw` and `with_raw`, for calls through [`sys`]. [`Device`],
//!   [`Dpa`], [`Mmap`] and [`SyncEvent`] can also adopt an object, with `from_raw`.
//! - DOCA's own warnings and errors go to `log`, with the target `doca::sdk`.
//!
//! # What is trusted
//!
//! Kernels and their arguments are trusted, as a device driver is. A handle is plain data, so safe
//! code can give a kernel one that is stale or made up, and a kernel can write to any memory that is
//! registered with its device. The API cannot check that. Give kernels their handles by
//! [`lend`](Lend), and never take one from a peer's message.
#![warn(missing_debug_implementations)]
#![allow(unsafe_code, reason = "this crate is the safe side of DOCA's C functions")]

#[macro_use]
mod resource;
#[macro_use]
mod interop;

mod buf;
mod buffer;
pub mod clock;
pub mod comch;
mod device;
pub mod dma;
mod dpa;
pub mod emu;
mod error;
mod event;
mod host_memory;
mod launch;
mod lend;
mod mmap;
mod pci;
mod progress;
mod queues;
pub mod rdma;
mod rpc;
mod sdk_log;
mod shared_copy;
mod thread;
pub mod urom;
mod waiting;

pub use buf::{Buf, BufPool, MmapRange, SgList};
pub use buffer::Buffer;
pub use device::{Device, DeviceInfo, FunctionKind};
/// DOCA's C functions and types, for the pointers that `as_raw` gives.
pub use doca_sys as sys;
pub use dpa::{Dpa, Limits};
pub use dpa_types::*;
pub use error::{Code, Error, ErrorKind, Result};
pub use event::{Location, RemoteEvent, SyncEvent};
pub use host_memory::{HostMemory, StillRegistered};
pub use launch::{Launch, Launched};
pub use lend::Lend;
pub use mmap::{Access, BufArray, Mmap};
pub use pci::PciMmap;
pub use progress::{Failed, Pending};
pub use queues::{AsyncOps, Completion, HashTable, Notification};
#[doc(inline)]
pub use rdma::{
    Address, Channel, Connection, DpaRdma, Endpoint, HostEndpoint, ListMessage, Listener, Meeting,
    Message, Offer, Peer, Rdma, RdmaOptions, Transport, WorkRequest,
};
pub use rpc::PreparedRpc;
pub use thread::Thread;

/// The release of the DOCA SDK that the program was built against, if it was built against one.
pub const SDK_VERSION: Option<&str> = doca_sys::SDK_VERSION;
