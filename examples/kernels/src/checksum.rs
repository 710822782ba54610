//! Sums the host's memory in place, through a window.

use dpa_device::prelude::*;

/// Fletcher's checksum of a run of words. Unlike a plain sum, it depends on their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, DeviceCopy)]
#[repr(C)]
pub struct Checksum {
    /// How many words there were.
    pub len: u64,
    /// The sum of the words.
    pub sum: u64,
    /// The sum of the sums so far.
    pub weighted: u64,
}

impl Checksum {
    /// The checksum of this run of words followed by the run of `next`.
    pub fn then(self, next: Self) -> Self {
        let weighted =
            self.weighted.wrapping_add(self.sum.wrapping_mul(next.len)).wrapping_add(next.weighted);
        Self { len: self.len + next.len, sum: self.sum.wrapping_add(next.sum), weighted }
    }
}

/// Each thread sums its share of `memory` into its own element of `parts`.
#[kernel]
pub fn checksum(memory: Region<u64, Host>, parts: DevSlice<Checksum>) {
    let (rank, threads) = (rank() as usize, num_threads() as usize);
    let share = memory.len() * rank / threads..memory.len() * (rank + 1) / threads;
    let words = memory.slice(share).window();
    let one = |word| Checksum { len: 1, sum: word, weighted: word };
    parts.set(rank, words.iter().map(one).fold(Checksum::default(), Checksum::then));
}
