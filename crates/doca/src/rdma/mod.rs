//! RDMA contexts and their connections.

mod on_dpa;
mod options;

pub use on_dpa::{DpaRdma, Endpoint};
pub use options::RdmaOptions;
