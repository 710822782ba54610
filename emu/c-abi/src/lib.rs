//! DOCA's C functions, served by the software device.
//!
//! Each is a thin shell over `dpa-emu`. A pointer to a DOCA object is really a checked handle, so a
//! null, stale or wrong one gives an error code, and no Rust panic reaches the caller.
#![allow(unsafe_code, reason = "this crate is the boundary with C")]

#[macro_use]
mod export;
#[macro_use]
mod task;

mod argp;
mod argument;
mod buf;
mod buf_pool;
mod comch;
mod comch_consumer;
mod comch_msgq;
mod comch_producer;
mod completion;
mod ctx;
mod dev;
mod dma;
mod dpa;
mod emu;
mod entry;
mod error;
mod flexio;
mod graph;
mod log;
mod mmap;
mod mmap_advise;
mod not_modelled;
mod pe;
mod rdma;
mod rdma_manager;
mod rdma_task;
mod representor;
mod sync_event;
mod sync_event_task;
mod thread;
mod urom;
mod urom_domain;
