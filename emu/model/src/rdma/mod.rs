//! RDMA: contexts, their connections, and the work that flows over them.

mod connection;
mod context;
mod initiator;
mod target;
mod work;

pub use connection::Connection;
pub use context::{Rdma, RdmaSettings};
pub(crate) use work::{Local, Op, Report, Verb, Work};
