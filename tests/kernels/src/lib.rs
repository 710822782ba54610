//! Kernels that the tests run.
#![no_std]
#![allow(missing_docs, reason = "each entry is explained by its test")]

pub mod compute;
pub mod features;
pub mod in_c;
pub mod mistakes;
pub mod rdma;

dpa_device::app!();
