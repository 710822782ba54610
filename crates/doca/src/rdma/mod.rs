//! RDMA, with its data path on the DPA ([`DpaRdma`]) or on the host ([`Rdma`]).
//!
//! | In verbs | On the host | On the DPA |
//! |---|---|---|
//! | Queue pair | [`Connection`] | A [`ConnectionId`](crate::ConnectionId) of a [`DpaRdma`] |
//! | Queue pair before it is connected | [`HostEndpoint`] | [`Endpoint`] |
//! | Shared receive queue | [`Rdma::receive`] | `RdmaExt::receive` in `dpa-device` |
//! | Memory region | [`Buf`], or an [`Mmap`](crate::Mmap) that peers access | [`Mmap`](crate::Mmap) |
//! | Completions | A [`Pending`] for each operation | A [`Completion`](crate::Completion) queue |
//!
//! [`Meeting`], [`Offer`] and [`Channel`] are an optional out-of-band bootstrap over TCP.
//! The crate's root re-exports everything in this module.

mod batch;
mod bootstrap;
mod callbacks;
mod channel;
mod completion;
mod connection;
mod context;
mod descriptor;
mod engine;
mod exchange;
mod on_dpa;
mod on_host;
mod options;
mod task;
mod work;

pub use bootstrap::Meeting;
pub use channel::Channel;
pub use connection::{Connection, HostEndpoint};
pub use exchange::{Offer, Peer};
pub use on_dpa::{DpaRdma, Endpoint};
pub use on_host::{Address, ListMessage, Listener, Message, Rdma};
pub use options::{RdmaOptions, Transport};
pub use work::WorkRequest;

pub use crate::buf::{Buf, BufPool, MmapRange, SgList};
pub use crate::progress::{Failed, Pending};
