//! RDMA, driven by kernels ([`DpaRdma`]) or by the host ([`Rdma`]).

mod buf;
mod callbacks;
mod channel;
mod connection;
mod context;
mod descriptor;
mod driver;
mod engine;
mod meet;
mod meeting;
mod on_dpa;
mod on_host;
mod options;
mod pending;
mod task;
mod tickets;

pub use buf::Buf;
pub use channel::Channel;
pub use connection::{Connection, HostEndpoint};
pub use meet::{Offer, Peer};
pub use meeting::Meeting;
pub use on_dpa::{DpaRdma, Endpoint};
pub use on_host::{Address, Listener, Message, Rdma};
pub use options::{RdmaOptions, Transport};
pub use pending::{Failed, Pending};
