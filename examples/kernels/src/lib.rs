//! The kernels of the examples.
#![no_std]
#![forbid(unsafe_code)]

pub mod all_reduce;
pub mod checksum;
pub mod kv;
pub mod pci_ring;
pub mod ring;

dpa_device::app!(comch);
