//! A thread that consumes a ring in host memory, which the host fills.

use dpa_device::prelude::*;

/// How many items the thread copies through the window at a time.
const CHUNK: usize = 32;

/// The thread's argument.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Ring {
    /// Item number `n` is at the index `n % len`.
    pub items: Region<u64, Host>,
    /// How many items the host has written.
    pub produced: EventHandle,
    /// How many items the thread has read, which the host may overwrite.
    pub consumed: EventHandle,
}

/// The thread's local storage, which the host reads at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, DeviceCopy)]
#[repr(C)]
pub struct Digest {
    /// How many items it covers.
    pub count: u64,
    /// A hash of them, which depends on their order.
    pub hash: u64,
}

impl Digest {
    /// Adds the next item.
    pub fn add(&mut self, item: u64) {
        self.count += 1;
        self.hash = self.hash.rotate_left(5).wrapping_mul(31) ^ item;
    }
}

/// Reads all that the host has produced.
#[thread]
pub fn consume(ring: &Ring, digest: &mut Digest) -> Next {
    // The count comes first. Opening the window then drops every line that was cached before it.
    let produced = ring.produced.get();
    let items = ring.items.window();
    while digest.count < produced {
        let start = digest.count as usize % items.len();
        let len = CHUNK.min(items.len() - start).min((produced - digest.count) as usize);
        let chunk = &mut [0; CHUNK][..len];
        items.read(start, chunk);
        chunk.iter().for_each(|&item| digest.add(item));
    }
    ring.consumed.set(produced);
    Next::on_notification()
}
