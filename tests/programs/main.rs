//! The built programs on the software device, as a user runs them.

mod doctor;
mod ping_pong;
#[path = "../support/mod.rs"]
mod support;
