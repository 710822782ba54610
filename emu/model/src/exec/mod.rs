//! Runs kernels.

mod arguments;
mod calls;
mod env;
mod fault;
mod job;
mod posts;
mod printf;
mod scheduler;
mod window;
mod worker;

pub(crate) use job::{Job, Origin, Stacks, Start};
pub(crate) use scheduler::Scheduler;
pub use worker::WATCHDOG_WARNING;
