//! Kernels that the tests run.
#![no_std]
#![allow(missing_docs, reason = "each entry is explained by its test")]

extern crate alloc;

pub mod comch;
pub mod compute;
pub mod features;
pub mod in_c;
pub mod layouts;
pub mod load;
pub mod mistakes;
pub mod rdma;
pub mod services;
pub mod speed;

dpa_device::app!(comch);
dpa_device::arena!();
