//! The software device: a model of a BlueField's DPA, its memory, its queues and its RDMA.
//!
//! All objects of a process live in one [`State`] behind one lock, and refer to each other by
//! [`Id`], so a stale or foreign handle is an error and never a dangling pointer. Kernels run on a few
//! worker threads. A short turn keeps the lock, and a long one takes it for each device call. Large
//! copies run outside it.
//!
//! The modules are layers, declared here from the lowest up. Each uses only those before it.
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
mod base;

mod memory;

mod fabric;

mod host;

mod dpa;

mod device;

// The libraries are one layer, and none uses another.
mod comch;
mod dma;
mod graph;
mod mmap_advise;
mod rdma;
mod sync_event;
mod urom;

mod exec;

mod debug;

mod api;

#[allow(deprecated, reason = "programs written for 0.1.0 may name it")]
pub use api::Owner;
pub use api::{
    HeapAccess, access_heap, allocate_heap, connect, fuzz_parsers, progress, rpc, start_context,
    stop_context, wait_for_event, with,
};
pub use base::clock::time_stopped;
pub use base::os::mark_service_thread;
pub use base::report::{explain_refusal, warn_once};
pub use base::{
    Error, ErrorKind, Id, MAX_QUEUE, Object, Result, Settings, Side, WATCHDOG_WARNING, inject,
    settings,
};
pub use comch::{
    ComchConnection, ComchEndpoint, ComchHandlers, ComchRole, ComchSettings, CompletionSettings,
    Consumer, ConsumerCompletion, Counters, MessageQueue, Producer, QueueSettings,
    limits as comch_limits,
};
pub use device::State;
pub use dma::{Dma, LONGEST_COPY, LONGEST_LIST};
pub use dpa::{
    Affinity, App, AsyncOps, BufArray, Completion, Condition, Dpa, Event, Group, HashTable, Launch,
    Location, LogLevel, LogSink, MAX_LAUNCH_THREADS, Notification, Output, Thread, UNITS, Units,
    Update,
};
pub use dpa_linker::Image;
pub use dpa_rv64::Shared;
pub use dpa_urom::{CPUS as UROM_CPUS, DomainBuffer};
pub use fabric::{open_to, own_addresses};
pub use graph::{Graph, GraphCallback, GraphInstance, GraphNode, NodeKind, UserFunction};
pub use host::{
    Arrival, Callback, Connection, ConnectionNews, Context, ContextState, Engine, Operands, PoolId,
    Task, TaskData, TaskKind,
};
pub use memory::{
    Buf, BufPool, Function, FunctionKind, HostMemory, Inventory, Mmap, Permissions, RemoteEvent,
    Representor,
};
pub use mmap_advise::{LONGEST_INVALIDATION, MmapAdvise};
#[cfg(any(test, feature = "fuzzing"))]
pub use rdma::fuzz_queue_pair;
pub use rdma::{Address, AddressKind, LONGEST_MESSAGE, Rdma, RdmaSettings, gid};
pub use sync_event::{WAIT_EQUAL, WAIT_NOT_EQUAL};
pub use urom::{
    Allgather, Gathering, UromCommand, UromDomain, UromSearch, UromService, UromWorker,
};

#[cfg(test)]
mod tests;
