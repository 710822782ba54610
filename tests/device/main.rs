//! What must hold on any device. `cargo xtask test --device NAME` runs these on a card.

mod compute;
mod connections;
mod entries;
mod host_rdma;
mod layouts;
mod lists;
mod memory;
mod message_queues;
#[path = "../support/peers.rs"]
mod peers;
mod ping_pong;
mod raw;
mod rdma;
#[path = "../support/rig.rs"]
mod rig;
mod services;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod waits;
