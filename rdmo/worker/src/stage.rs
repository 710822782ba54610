//! Writes that wait for their turn, merged so that none overlaps another and neighbours are one.

use std::collections::BTreeMap;

/// What a run costs beyond its bytes.
const OVERHEAD: usize = 256;

/// Later writes win, so the runs may land in any order.
pub(crate) struct Stage<Key> {
    runs: BTreeMap<u64, (Key, Vec<u8>)>,
    weight: usize,
}

impl<Key: Copy + PartialEq> Stage<Key> {
    pub fn new() -> Self {
        Self { runs: BTreeMap::new(), weight: 0 }
    }

    /// About the memory that it takes. It is 0 only without runs.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// The range must not wrap.
    pub fn write(&mut self, key: Key, mut address: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let next = self.runs.range(address + 1..).next().map_or(u64::MAX, |run| *run.0);
            let mut part = &bytes[..(next - address).min(bytes.len() as u64) as usize];
            let before = self.runs.range_mut(..=address).next_back();
            match before.map(|(start, run)| ((address - start) as usize, run)) {
                Some((offset, (_, run))) if offset < run.len() => {
                    part = &part[..part.len().min(run.len() - offset)];
                    run[offset..][..part.len()].copy_from_slice(part);
                }
                Some((offset, (its_key, run))) if offset == run.len() && *its_key == key => {
                    run.extend_from_slice(part);
                    self.weight += part.len();
                }
                _ => {
                    self.runs.insert(address, (key, part.to_vec()));
                    self.weight += part.len() + OVERHEAD;
                }
            }
            (address, bytes) = (address + part.len() as u64, &bytes[part.len()..]);
        }
    }

    /// Empties it.
    pub fn take(&mut self) -> impl Iterator<Item = (Key, u64, Vec<u8>)> + use<Key> {
        let Self { runs, .. } = std::mem::replace(self, Self::new());
        runs.into_iter().map(|(address, (key, bytes))| (key, address, bytes))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]
        #[test]
        fn runs_never_overlap_and_hold_the_last_write_of_each_byte(
            writes in prop::collection::vec((0..2, 0..100usize, 0..30usize, any::<u8>()), 0..30),
        ) {
            let (mut stage, mut expected, mut landed) = (Stage::new(), [None; 130], [None; 130]);
            for (key, address, len, byte) in writes {
                stage.write(key, address as u64, &vec![byte; len]);
                expected[address..][..len].fill(Some(byte));
            }
            for (_, address, bytes) in stage.take() {
                for (place, byte) in landed[address as usize..].iter_mut().zip(bytes) {
                    prop_assert_eq!(place.replace(byte), None);
                }
            }
            prop_assert_eq!(landed, expected);
        }
    }
}
