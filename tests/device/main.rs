//! What must hold on any device. `cargo xtask test --device NAME` runs these on a card.

mod compute;
mod entries;
mod host_rdma;
mod memory;
#[path = "../support/peers.rs"]
mod peers;
mod ping_pong;
mod rdma;
#[path = "../support/rig.rs"]
mod rig;
#[path = "../support/mod.rs"]
mod support;
mod threads;
