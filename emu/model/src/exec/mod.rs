//! Runs kernels on worker threads, and hands each device call to the layer or the library that serves it.

mod arguments;
mod calls;
mod comch;
mod env;
mod fault;
mod posts;
mod printf;
mod spin;
mod worker;

pub use comch::as_ordinary;
pub use env::{CYCLES_PER_10_NS, KernelEnv};
pub use fault::explain_failure;
pub use worker::{SHORT_TURN, SLICE, Worker};
