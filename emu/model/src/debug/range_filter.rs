//! A counting filter of address ranges. It may report an address that no range holds, and never misses one.

use std::ops::Range;

/// The bytes that share a counter. Addresses that are `BLOCK * COUNTERS` apart share one too.
const BLOCK: u64 = 64;
const COUNTERS: usize = 2048;

pub(super) struct RangeFilter(Box<[u32; COUNTERS]>);

impl Default for RangeFilter {
    fn default() -> Self {
        Self(Box::new([0; _]))
    }
}

fn places(range: Range<u64>) -> impl Iterator<Item = usize> {
    (range.start / BLOCK..range.end.div_ceil(BLOCK))
        .take(COUNTERS)
        .map(|block| block as usize % COUNTERS)
}

impl RangeFilter {
    pub fn add(&mut self, range: Range<u64>) {
        places(range).for_each(|place| self.0[place] += 1);
    }

    /// `range` must have been added.
    pub fn remove(&mut self, range: Range<u64>) {
        places(range).for_each(|place| self.0[place] -= 1);
    }

    /// Whether a range may hold any byte of the aligned word at `address`.
    #[inline(always)]
    pub fn may_contain(&self, address: u64) -> bool {
        self.0[(address / BLOCK) as usize % COUNTERS] != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_misses_no_address_and_forgets_what_is_removed() {
        let (mut filter, mut rng) = (RangeFilter::default(), fastrand::Rng::with_seed(1));
        let mut range = |bits: u32| {
            let start = rng.u64(..1 << 32);
            start..start + rng.u64(1..=1 << bits)
        };
        let mut ranges = Vec::from_iter((0..20).rev().map(&mut range));
        ranges.reverse();
        ranges.iter().for_each(|range| filter.add(range.clone()));
        while let Some(range) = ranges.pop() {
            assert!(range.clone().all(|address| filter.may_contain(address)));
            filter.remove(range);
        }
        assert_eq!(*filter.0, [0; COUNTERS]);
    }
}
