//! Kernels for the benchmarks of windows, atomics and code with a flat profile.

use core::hint::black_box;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Relaxed};

use dpa_device::prelude::*;
use dpa_device::{Host, Region};

/// Copies within the heap, so many times.
#[rpc]
pub fn copy_in_heap(to: DevSlice<u64>, from: DevSlice<u64>, rounds: u64) -> u64 {
    (0..rounds).for_each(|_| to.copy_from(black_box(from)));
    to.get(to.len() - 1)
}

/// Copies between the heap and host memory, so many times. A copy to the host is written back.
#[rpc]
pub fn copy_through_window(
    heap: DevSlice<u64>,
    host: Region<u64, Host>,
    is_to_host: u64,
    rounds: u64,
) -> u64 {
    let mut window = host.window();
    for _ in 0..rounds {
        match is_to_host {
            0 => window.read_to_heap(0, heap),
            _ => window.write_from_heap(0, heap),
        }
        window.sync();
    }
    heap.get(heap.len() - 1)
}

/// An add, a swap, a maximum and a compare-and-swap in each round. The host can run it too.
pub fn update_atomically(words: &[AtomicU64; 4], rounds: u64) -> u64 {
    (0..rounds).fold(0, |digest: u64, round| {
        let sum = words[0].fetch_add(round, AcqRel);
        let last = words[1].swap(sum, AcqRel);
        let most = words[2].fetch_max(last & 0xffff, AcqRel);
        let (Ok(seen) | Err(seen)) = words[3].compare_exchange(round, round + 1, AcqRel, Relaxed);
        digest.rotate_left(1) ^ most ^ seen
    })
}

#[rpc]
pub fn atomics(rounds: u64) -> u64 {
    static WORDS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];
    update_atomically(&WORDS, rounds)
}
