//! What must hold on any device. `cargo xtask test --device NAME` runs these on a card.

mod entries;
mod memory;
mod ping_pong;
mod rdma;
#[path = "../support/rig.rs"]
mod rig;
#[path = "../support/mod.rs"]
mod support;
mod threads;
