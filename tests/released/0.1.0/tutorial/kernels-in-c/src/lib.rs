//! The kernels. This crate is built for the DPA, and for the host, where each entry is a constant.
#![no_std]

mod shared;

use dpa_device::prelude::*;
pub use shared::*;

dpa_device::app!();

c_entries! {
    /// In `c/scale.c`. The host knows it as `SCALE`.
    #[kernel]
    pub fn scale(job: Job);
}
