//! Vector clocks.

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

#[derive(Clone, Debug, Default)]
pub struct VectorClock(Vec<Times>);

impl VectorClock {
    #[inline]
    pub fn get(&self, slot: Slot) -> Times {
        self.0.get(slot).copied().unwrap_or_default()
    }

    pub fn raise(&mut self, slot: Slot, times: Times) {
        if self.0.len() <= slot {
            self.0.resize(slot + 1, Times::default());
        }
        let own = &mut self.0[slot];
        own.ordered = own.ordered.max(times.ordered);
        own.published = own.published.max(times.published);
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
        other.0.iter().enumerate().rev().for_each(|(slot, &times)| self.raise(slot, times));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
