//! The kernels. This crate is built for the DPA, and for the host, where each entry is a constant.
#![no_std]

mod shared;

use dpa_device::prelude::*;
pub use shared::*;

dpa_device::app!();

/// Multiplies each word, with the threads taking turns. The host knows it as `SCALE`.
#[kernel]
pub fn scale(job: Job) {
    for index in (rank() as usize..job.words.len()).step_by(num_threads() as usize) {
        let word = job.words.get(index);
        job.words.set(index, word.wrapping_mul(job.factor));
    }
}
