//! The DPA's heap.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use dpa_rv64::{GRANULE, Memory, Protection};

use crate::ErrorKind::{InvalidValue, NoMemory};
use crate::Result;

pub(crate) const HEAP: Range<u64> = 0xc000_0000..Memory::END;
/// What fresh memory holds, so that a program that counts on zeros fails here too.
pub(crate) const DIRT: u8 = 0xa5;
/// Left unmapped after each allocation, so that an overrun does not land in the next.
const GAP: u64 = 1024;
const FREES_KEPT: usize = 1024;

/// Hands out addresses in rotation, so that freed memory stays unmapped for as long as it can.
#[derive(Default)]
pub(crate) struct Heap {
    /// The length of each allocation, by its address.
    live: BTreeMap<u64, u64>,
    cursor: u64,
    /// The latest frees, kept to explain a use after one.
    freed: VecDeque<(u64, u64)>,
}

fn after(address: u64, len: u64) -> u64 {
    (address + len + GAP).next_multiple_of(GRANULE)
}

impl Heap {
    pub fn len(&self) -> usize {
        self.live.len()
    }

    fn first_fit(&self, from: u64, len: u64) -> Option<u64> {
        let before = self.live.range(..from).next_back();
        let mut candidate = before.map_or(from, |(&address, &len)| after(address, len).max(from));
        for (&address, &taken) in self.live.range(from..) {
            if after(candidate, len) <= address {
                break;
            }
            candidate = after(address, taken);
        }
        (candidate + len <= HEAP.end).then_some(candidate)
    }

    pub fn allocate(&mut self, memory: &Memory, len: u64) -> Result<u64> {
        InvalidValue.unless(len > 0, "an allocation needs at least one byte")?;
        let starts =
            [self.cursor.max(HEAP.start), HEAP.start].into_iter().filter(|_| len <= HEAP.end);
        let address =
            starts.filter_map(|from| self.first_fit(from, len)).next().ok_or_else(|| {
                let used: u64 = self.live.values().sum();
                NoMemory.because(format!(
                    "the DPA's 1 GiB heap has no room for {len} bytes: {used} are in use"
                ))
            })?;
        memory.map(address, len, Protection::ReadWrite).fill(DIRT);
        self.live.insert(address, len);
        self.cursor = after(address, len);
        Ok(address)
    }

    /// Returns the length of what it has freed.
    pub fn free(&mut self, memory: &Memory, address: u64) -> Result<u64> {
        let Some(len) = self.live.remove(&address) else {
            return Err(InvalidValue.because(format!(
                "no allocation begins at {address:#x}: it may be freed already"
            )));
        };
        memory.unmap(address, len);
        self.freed.truncate(FREES_KEPT - 1);
        self.freed.push_front((address, len));
        Ok(len)
    }

    /// Says how a range that cannot be used lies to the nearest allocation.
    pub fn explain(&self, address: u64, len: u64) -> String {
        let before = self.live.range(..=address).next_back().map(|(&start, &size)| (start, size));
        let next = self.live.range(address..).next().map(|(&start, &size)| (start, size));
        let holds = |&(start, size): &(u64, u64)| (start..start + size).contains(&address);
        let name = |(start, size): (u64, u64)| format!("the {size}-byte allocation at {start:#x}");
        if let Some(inside) = before.filter(holds) {
            let excess = address.saturating_add(len).saturating_sub(inside.0 + inside.1);
            return format!("runs {excess} bytes past the end of {}", name(inside));
        }
        if let Some(freed) = self.freed.iter().copied().find(holds) {
            return format!("is inside {}, which has been freed", name(freed));
        }
        let near = HEAP.start - (1 << 20)..HEAP.end;
        let past = before.map(|it| (address - (it.0 + it.1), "past the end of", it));
        let ahead = next.map(|it| (it.0 - address, "before the start of", it));
        match past.into_iter().chain(ahead).min().filter(|_| near.contains(&address)) {
            Some((distance, relation, it)) => {
                format!("is {distance} bytes {relation} {}", name(it))
            }
            None => "is in no allocation".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn allocations_keep_their_distance_even_when_the_cursor_wraps(
            steps in prop::collection::vec((1..5000u64, any::<prop::sample::Index>(), any::<bool>()), 1..60),
        ) {
            let memory = Memory::new().unwrap();
            let (mut heap, mut live) = (Heap { cursor: HEAP.end - 160 * GRANULE, ..Heap::default() }, Vec::new());
            for (len, victim, frees) in steps {
                let address = heap.allocate(&memory, len).unwrap();
                for &(other, size) in &live {
                    prop_assert!(address >= other + size + GAP || other >= address + len + GAP);
                }
                prop_assert_eq!(memory.bytes(address, len, Protection::Read).unwrap().to_vec(), vec![DIRT; len as usize]);
                prop_assert!(memory.bytes(address, len + 1, Protection::Read).is_none());
                live.push((address, len));
                if frees {
                    let (address, _) = live.swap_remove(victim.index(live.len()));
                    heap.free(&memory, address).unwrap();
                    prop_assert!(heap.free(&memory, address).is_err());
                    prop_assert!(heap.explain(address, 1).contains("has been freed"));
                }
            }
        }
    }

    #[test]
    fn more_than_the_heap_is_refused() {
        let memory = Memory::new().unwrap();
        for len in [(1 << 30) + 1, u64::MAX] {
            assert_eq!(Heap::default().allocate(&memory, len).unwrap_err().kind(), NoMemory);
        }
    }
}
