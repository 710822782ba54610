//! The built programs on the software device, as a user runs them.

mod doctor;
mod limits;
mod ping_pong;
mod rdma;
mod rdma_failures;
#[path = "../support/mod.rs"]
mod support;
mod two_machines;
