//! The software device: a model of a BlueField's DPA, its memory, its queues and its RDMA.
//!
//! All objects of a process live in one [`State`] behind one lock, and refer to each other by
//! [`Id`], so a stale or foreign handle is an error and never a dangling pointer. Kernels run
//! outside that lock, on a few worker threads, and take it for each call that they make.

mod descriptor;
mod dpa;
mod error;
mod event;
mod exec;
mod function;
mod host_memory;
pub mod inject;
mod mmap;
mod os;
mod rdma;
mod settings;
mod state;
mod table;

pub use dpa::{
    Affinity, App, AsyncOps, BufArray, Completion, Dpa, Group, HashTable, Launch, LogLevel,
    LogSink, MAX_LAUNCH_THREADS, Notification, Output, Thread, UNITS, Units, WATCHDOG_WARNING, rpc,
};
pub use dpa_linker::Image;
pub use dpa_rv64::Shared;
pub use error::{Error, ErrorKind, Result};
pub use event::{Condition, Event, Location, RemoteEvent, Update, wait_for_event};
pub use function::{Function, FunctionKind};
pub use host_memory::HostMemory;
pub use mmap::{Mmap, Permissions};
pub use rdma::{Connection, Rdma, RdmaSettings};
pub use settings::{Settings, Side, settings};
pub use state::{State, with};
pub use table::{Id, Object};
