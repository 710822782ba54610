//! RDMO and UROM on the software device, with real UCX and real worker processes.

mod commands;
mod model;
mod operations;
mod plain;
mod program;
mod raw;
mod resources;
mod rig;
#[path = "../support/mod.rs"]
mod support;
