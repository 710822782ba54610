//! The software device names each mistake and its line, and leaves a correct program alone.

mod cases;
mod gdb;
mod in_c;
mod in_rust;
mod inspect;
mod on_host;
#[path = "../support/peers.rs"]
mod peers;
mod random_races;
#[path = "../support/rig.rs"]
mod rig;
#[path = "../support/sdk.rs"]
mod sdk;
mod seeds;
#[path = "../support/mod.rs"]
mod support;
mod trace;
