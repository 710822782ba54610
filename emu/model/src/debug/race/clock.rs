//! Vector clocks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

/// An index into a [`VectorClock`]. Each job has one while it runs.
pub type Slot = usize;

/// The slot of the NIC, whose time counts the kernels' posts.
pub const NIC: Slot = 0;

/// How much of one slot's past is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    /// Its accesses up to this time happened before.
    pub ordered: u32,
    /// Its stores up to this time have also had a fence. A notification orders a store and does not publish it.
    pub published: u32,
}

#[derive(Debug, Default)]
pub struct VectorClock(SmallVec<[Times; 6]>);

impl Clone for VectorClock {
    #[inline]
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Times {
    #[inline(always)]
    fn raise(&mut self, other: Self) {
        self.ordered = self.ordered.max(other.ordered);
        self.published = self.published.max(other.published);
    }
}

impl VectorClock {
    #[inline]
    pub fn get(&self, slot: Slot) -> Times {
        self.0.get(slot).copied().unwrap_or_default()
    }

    /// The times of the first `len` slots.
    #[inline(always)]
    fn first_mut(&mut self, len: usize) -> &mut [Times] {
        if self.0.len() < len {
            self.grow(len);
        }
        &mut self.0[..len]
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.0.resize(len, Times::default());
    }

    #[inline]
    pub fn raise(&mut self, slot: Slot, times: Times) {
        self.first_mut(slot + 1)[slot].raise(times);
    }

    /// Raises both of a slot's times to `time`.
    pub fn publish(&mut self, slot: Slot, time: u32) {
        self.raise(slot, Times { ordered: time, published: time });
    }

    /// Advances a slot's time. At the end of the range all its accesses count as ordered, which hides races.
    pub fn tick(&mut self, slot: Slot) {
        self.raise(slot, Times { ordered: self.get(slot).ordered.saturating_add(1), published: 0 });
    }

    pub fn join(&mut self, other: &Self) {
        for (own, &times) in self.first_mut(other.0.len()).iter_mut().zip(&other.0) {
            own.raise(times);
        }
    }

    pub fn clear(&mut self) {
        self.0.fill(Times::default());
    }
}

/// What a store passes on to those who load it.
#[derive(Clone)]
pub struct Release {
    pub clock: VectorClock,
    /// Releases with one serial are equal. None has 0.
    pub serial: u64,
}

/// Serials are drawn under the device's lock.
fn next_serial() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.store(LAST.load(Relaxed) + 1, Relaxed);
    LAST.load(Relaxed)
}

impl Release {
    pub fn new(clock: VectorClock) -> Arc<Self> {
        Arc::new(Self { clock, serial: next_serial() })
    }

    pub fn join(&mut self, other: &Self) {
        self.clock.join(&other.clock);
        self.serial = next_serial();
    }
}
