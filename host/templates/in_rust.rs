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

#[cfg(test)]
mod tests {
    use dpa_device::testing::FakeDevice;

    use super::*;

    /// A unit test calls the entry as a function, on the host.
    #[test]
    fn the_second_of_two_threads_takes_every_other_word() {
        let device = FakeDevice::new();
        let words = device.slice(&[1, 1, 1, 1]);
        device.set_rank(1, 2);
        scale(Job { words, factor: 3 });
        assert!(words.iter().eq([1, 3, 1, 3]));
    }
}
