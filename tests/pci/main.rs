//! The host and the DPU, as processes that share an emulated card.

mod closing;
mod comch;
mod deaths;
mod dma;
mod explained;
mod imports;
#[path = "../support/peers.rs"]
mod peers;
mod sides;
#[path = "../support/mod.rs"]
mod support;
