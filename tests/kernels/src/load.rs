//! Kernels whose threads wait for each other by spinning on memory.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire};

use dpa_device::prelude::*;

static ARRIVALS: AtomicU64 = AtomicU64::new(0);
static SERVING: AtomicU64 = AtomicU64::new(0);

/// All threads meet at a barrier, so many times.
#[kernel]
pub fn meet_at_barrier(threads: u64, rounds: u64) {
    for round in 0..rounds {
        if ARRIVALS.fetch_add(1, AcqRel) + 1 == (round + 1) * threads {
            SERVING.fetch_add(1, AcqRel);
        }
        while SERVING.load(Acquire) == round {}
    }
}

/// Each thread takes a ticket lock so many times.
#[kernel]
pub fn take_ticket_lock(rounds: u64) {
    for round in 0..rounds {
        let ticket = ARRIVALS.fetch_add(1, AcqRel);
        while SERVING.load(Acquire) != ticket {}
        if round == 0 {
            // All the others queue up meanwhile. Otherwise one thread could finish before the next began.
            dpa_device::yield_now();
        }
        SERVING.fetch_add(1, AcqRel);
    }
}
