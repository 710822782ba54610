//! DOCA's C functions, served by the software device.
//!
//! Each is a thin shell over `dpa-emu`. A pointer to a DOCA object is really a checked handle, so a
//! null, stale or wrong one gives an error code, and no Rust panic reaches the caller.
#![allow(unsafe_code, reason = "this crate is the boundary with C")]

#[macro_use]
mod export;

mod argp;
mod argument;
mod buf;
mod completion;
mod ctx;
mod dev;
mod dpa;
mod emu;
mod entry;
mod error;
mod flexio;
mod log;
mod mmap;
mod not_modelled;
mod pe;
mod rdma;
mod rdma_manager;
mod rdma_task;
mod sync_event;
mod thread;
mod urom;
mod urom_domain;
