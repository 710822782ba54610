//! Runs kernels.

mod arguments;
mod calls;
mod careful;
mod debugger;
mod env;
mod fault;
mod inside;
mod job;
mod posts;
mod printf;
mod scheduler;
mod shuffle;
mod strict;
mod window;
mod worker;

pub(crate) use debugger::{Debugger, Halt};
pub(crate) use job::{Job, Origin, Stacks, Start};
pub(crate) use scheduler::Scheduler;
pub(crate) use shuffle::{Shuffle, await_burst};
pub(crate) use window::Window;
pub use worker::WATCHDOG_WARNING;
