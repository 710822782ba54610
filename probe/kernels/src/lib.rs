//! The kernels of `cargo dpa probe`. Most are in C, because they do what the safe API prevents.
#![no_std]

pub mod memory;
pub mod rdma;
pub mod threads;
pub mod timing;

dpa_device::app!(comch);
