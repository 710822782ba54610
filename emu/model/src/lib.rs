//! The software device: a model of a BlueField's DPA, its memory, its queues and its RDMA.
//!
//! All objects of a process live in one [`State`] behind one lock, and refer to each other by
//! [`Id`], so a stale or foreign handle is an error and never a dangling pointer. Kernels run
//! outside that lock, on a few worker threads, and take it for each call that they make.
//!
//! This crate is the inside of `dpa-emu-abi`, and not for programs: use `doca`, or the C functions.
//! It trusts its caller. Fields such as [`Context::on_state`] and [`App::token`] hold addresses that
//! `dpa-emu-abi` calls or reads, so a wrong value there is undefined behaviour.
//!
//! ```
//! let event = dpa_emu::with(|state| state.event_create())?;
//! dpa_emu::with(|state| state.event_destroy(event))?;
//! let refusal = dpa_emu::with(|state| state.event_start(event)).unwrap_err();
//! assert!(refusal.to_string().contains("the handle is stale"));
//! # Ok::<(), dpa_emu::Error>(())
//! ```

#[macro_use]
mod error;

mod bytes;
mod clock;
mod descriptor;
mod dpa;

mod event;
mod exec;
mod explain;
mod function;
mod gdb;
mod host;
mod host_memory;
mod identity;
pub mod inject;
mod mmap;
mod os;
mod rdma;
mod settings;
mod state;
mod table;
mod trace;
mod urom;
mod wire;

pub use clock::time_stopped;
pub use dpa::{
    Affinity, App, AsyncOps, BufArray, Completion, Dpa, Group, HashTable, Launch, LogLevel,
    LogSink, MAX_LAUNCH_THREADS, MAX_QUEUE, Notification, Output, Thread, UNITS, Units,
    WATCHDOG_WARNING, rpc,
};
pub use dpa_linker::Image;
pub use dpa_rv64::Shared;
pub use error::{Error, ErrorKind, Result};
pub use event::{Condition, Event, Location, RemoteEvent, Update, wait_for_event};
pub use function::{Function, FunctionKind};
pub use host::{
    Buf, Callback, ConnectionNews, Context, ContextState, Engine, Inventory, Owner, Task, TaskKind,
    progress, start_context, stop_context,
};
pub use host_memory::HostMemory;
pub use mmap::{Mmap, Permissions};
pub use rdma::{
    Address, AddressKind, Arrival, Connection, LONGEST_MESSAGE, Operands, Rdma, RdmaSettings,
    connect, gid,
};
pub use settings::{Settings, Side, settings};
pub use state::{State, with};
pub use table::{Id, Object};
pub use urom::{UromCommand, UromService, UromWorker};
pub use wire::fuzz_parsers;
pub use wire::open_to;

/// Property tests try the same cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases: 4000, rng_seed, ..Default::default() }
}
