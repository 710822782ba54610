//! The profiler and the probe.

mod counts;
mod estimates;
mod files;
mod kernels;
mod probe;
mod report;
#[path = "../support/sdk.rs"]
mod sdk;
#[path = "../support/mod.rs"]
mod support;
