//! What the host and the kernels both know. C kernels get it as `dpa_shared.h`.

use dpa_device::prelude::*;

/// Words in the DPA's heap, and what to multiply them by.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Job {
    pub words: DevSlice<u64>,
    pub factor: u64,
}
