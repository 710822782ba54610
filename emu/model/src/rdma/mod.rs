//! RDMA: contexts, their connections, and the work that flows over them.

mod address;
mod closing;
mod connection;
mod context;
mod data;
mod direct;
mod flight;
mod initiator;
mod manager;
mod picture;
mod remote;
mod target;
mod task;
mod work;

pub use address::{Address, AddressKind, gid};
pub use connection::{Connection, connect};
pub use context::{Rdma, RdmaSettings};
pub(crate) use data::Local;
pub(crate) use flight::Flights;
pub use task::{Arrival, Operands};
pub use work::LONGEST_MESSAGE;
pub(crate) use work::{Op, Report, Verb, Work};
