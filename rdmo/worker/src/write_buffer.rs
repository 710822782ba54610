//! A write-combining buffer. Staged writes are merged into runs of bytes that do not overlap.

use std::collections::BTreeMap;

/// The memory that a run is counted as taking beyond its bytes.
const RUN_OVERHEAD: usize = 256;

/// A later write overwrites an earlier one in the buffer, so the runs may be sent in any order.
pub(crate) struct WriteBuffer<Key> {
    /// Each run's remote key and bytes, by its start address.
    runs: BTreeMap<u64, (Key, Vec<u8>)>,
    size: usize,
}

impl<Key: Copy + PartialEq> WriteBuffer<Key> {
    pub fn new() -> Self {
        Self { runs: BTreeMap::new(), size: 0 }
    }

    /// Roughly how much memory the buffer takes. It is 0 only if the buffer is empty.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Stages a write, whose range must not wrap around.
    pub fn write(&mut self, key: Key, mut address: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let next = self.runs.range(address + 1..).next().map_or(u64::MAX, |(&start, _)| start);
            let mut part = &bytes[..(next - address).min(bytes.len() as u64) as usize];
            let before = self.runs.range_mut(..=address).next_back();
            match before.map(|(start, run)| ((address - start) as usize, run)) {
                Some((offset, (_, run))) if offset < run.len() => {
                    part = &part[..part.len().min(run.len() - offset)];
                    run[offset..][..part.len()].copy_from_slice(part);
                }
                Some((offset, (run_key, run))) if offset == run.len() && *run_key == key => {
                    run.extend_from_slice(part);
                    self.size += part.len();
                }
                _ => {
                    self.runs.insert(address, (key, part.to_vec()));
                    self.size += part.len() + RUN_OVERHEAD;
                }
            }
            address += part.len() as u64;
            bytes = &bytes[part.len()..];
        }
    }

    /// Empties the buffer, and returns each run's key, address and bytes.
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
            let (mut buffer, mut expected, mut written) = (WriteBuffer::new(), [None; 130], [None; 130]);
            for (key, address, len, byte) in writes {
                buffer.write(key, address as u64, &vec![byte; len]);
                expected[address..][..len].fill(Some(byte));
            }
            for (_, address, bytes) in buffer.take() {
                for (place, byte) in written[address as usize..].iter_mut().zip(bytes) {
                    prop_assert_eq!(place.replace(byte), None);
                }
            }
            prop_assert_eq!(written, expected);
        }
    }
}
