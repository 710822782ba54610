//! Remote append, scatter and flush. An [`Initiator`] sends requests to a worker, which updates the
//! memory of a [`Target`]. On a BlueField the worker runs on the card; otherwise it is a process that
//! the target starts.
//!
//! ```no_run
//! # fn main() -> rdmo::Result<()> {
//! use rdmo::{Endpoint, Options, Target};
//!
//! let options = Options::default();
//! let service = doca::urom::Service::open(&doca::Device::first()?)?;
//! let target = Target::new(&service, &options)?;
//! let queue = target.queue(1 << 20)?;
//!
//! // The two addresses and `queue.remote()` travel by any means, such as a socket.
//! let endpoint = Endpoint::new(&options)?;
//! let _admission = target.admit(endpoint.address())?;
//! let mut initiator = endpoint.connect(target.worker_address())?;
//!
//! initiator.append(&queue.remote(), b"hello")?;
//! initiator.flush()?;
//! assert_eq!(queue.read_from(0)?, b"hello");
//! # Ok(())
//! # }
//! ```
//!
//! # Trust boundary
//!
//! [`Endpoint::connect`] and [`Target::admit`] are safe functions that hand an address to UCX, and UCX
//! trusts it. They refuse bytes that are truncated, are not an address, or are marked with another
//! release of UCX. They cannot detect a forged address, which can abort the process that connects
//! or make it write to shared memory that the address names. So take addresses only from parties
//! that you trust, over a channel that you trust.
//!
//! The worker checks the key and range of every RDMO request. UCX's own reads and writes are not checked
//! at their target, so every party also trusts whoever can reach its UCX worker. By default that is only
//! this machine: see [`Network`].

#[cfg(feature = "built-in")]
mod built_in;
mod error;
mod initiator;
mod options;
mod pump;
mod queue;
mod region;
mod target;

pub use error::{Error, Result};
pub use initiator::{Endpoint, Flush, Initiator};
pub use options::{Network, Options};
pub use queue::{Queue, RemoteQueue};
pub use rdmo_wire::{MAX_DATA, Piece, Reason};
pub use region::{Region, RemoteRegion};
pub use target::{Admission, Target};
