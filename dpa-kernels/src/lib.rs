//! The kernels of the dpa-rs programs, and the types that they share with the host.
#![no_std]
#![forbid(unsafe_code)]

pub mod ping_pong;

dpa_device::app!();
