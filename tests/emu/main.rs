//! What only the software device does, through the safe API and the C functions.

mod access;
mod card_rules;
mod connecting;
mod faults;
mod guest;
mod misuse;
#[path = "../support/peers.rs"]
mod peers;
#[path = "../support/rig.rs"]
mod rig;
mod services;
mod soundness;
mod stopped_peer;
mod strictness;
#[path = "../support/mod.rs"]
mod support;
mod teardown;
