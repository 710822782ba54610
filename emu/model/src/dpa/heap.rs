//! A context's heap: the allocator, and the host's access to what it has allocated.

use std::collections::BTreeMap;
use std::ops::Range;

use dpa_rv64::{GRANULE, Memory, Protection};

use super::context::Process;
use super::*;
use crate::base::observe::{self, Event, Extent};
use crate::memory::{Backing, Mmap, Mmaps, View};

pub const HEAP: Range<u64> = 0xc000_0000..Memory::END;
/// What fresh memory holds, so that a program that counts on zeros fails here too.
pub const FRESH_BYTE: u8 = 0xa5;
/// Left unmapped after each allocation, so that an overrun does not land in the next.
const GAP: u64 = 1024;
const FREES_KEPT: usize = 1024;
/// Freed pages go back to the system in batches, each after this much address space has been freed.
const RELEASE_BATCH: u64 = 1 << 20;
/// How far from a freed allocation there may be a page, of memory or of bounds, that it shared with others.
const RELEASE_REACH: u64 = 2 << 20;

/// Hands out addresses in rotation, so that freed memory stays unmapped for as long as it can.
#[derive(Default)]
pub(super) struct Heap {
    /// The length of each allocation, by its address.
    live: BTreeMap<u64, u64>,
    cursor: u64,
    /// The latest frees, kept to explain a use after one.
    freed: VecDeque<(u64, u64)>,
    /// The frees since the last release, and the address space that they have given back.
    unreleased: Vec<Range<u64>>,
    unreleased_len: u64,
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

    /// The caller fills the allocation with [`FRESH_BYTE`].
    pub fn allocate(&mut self, memory: &Memory, len: u64) -> Result<u64> {
        InvalidValue.unless(len > 0, "an allocation needs at least one byte")?;
        let fit_from = |from| if len <= HEAP.end { self.first_fit(from, len) } else { None };
        let found = fit_from(self.cursor.max(HEAP.start)).or_else(|| fit_from(HEAP.start));
        let address = found.ok_or_else(|| {
            let used: u64 = self.live.values().sum();
            error!(NoMemory, "the DPA's 1 GiB heap has no room for {len} bytes: {used} are in use")
        })?;
        memory.map(address, len, Protection::ReadWrite);
        self.live.insert(address, len);
        self.cursor = after(address, len);
        Ok(address)
    }

    /// Returns the length of the freed allocation.
    pub fn free(&mut self, memory: &Memory, address: u64) -> Result<u64> {
        let len = self.live.remove(&address).ok_or_else(|| {
            error!(InvalidValue, "no allocation begins at {address:#x}: it may be freed already")
        })?;
        memory.unmap(address, len);
        self.freed.truncate(FREES_KEPT - 1);
        self.freed.push_front((address, len));
        self.unreleased.push(address..address + len);
        self.unreleased_len += len + GAP;
        if self.unreleased_len >= RELEASE_BATCH {
            self.release(memory);
        }
        Ok(len)
    }

    /// Returns to the system the pages around the latest frees that no allocation uses.
    fn release(&mut self, memory: &Memory) {
        self.unreleased.sort_unstable_by_key(|range| range.start);
        let mut released_to = 0;
        for Range { start, end } in self.unreleased.drain(..) {
            if end <= released_to {
                continue;
            }
            let before = self
                .live
                .range(..=start)
                .next_back()
                .map_or(HEAP.start, |(address, len)| address + len);
            let next =
                self.live.range(start + 1..).next().map_or(HEAP.end, |(&address, _)| address);
            let unused = before.max(start - RELEASE_REACH)..next.min(end + RELEASE_REACH);
            released_to = unused.end;
            memory.release(unused);
        }
        self.unreleased_len = 0;
    }

    /// Says where an invalid range lies, relative to the nearest allocation.
    pub fn explain(&self, address: u64, len: u64) -> String {
        let before = self.live.range(..=address).next_back();
        let name = |start: &u64, size: &u64| format!("the {size}-byte allocation at {start:#x}");
        let holds = |start: &u64, size: &u64| (*start..start + size).contains(&address);
        if let Some((start, size)) = before.filter(|(start, size)| holds(start, size)) {
            let excess = address.saturating_add(len).saturating_sub(start + size);
            return format!("runs {excess} bytes past the end of {}", name(start, size));
        }
        if let Some((start, size)) = self.freed.iter().find(|(start, size)| holds(start, size)) {
            return format!("is inside {}, which has been freed", name(start, size));
        }
        let is_near = (HEAP.start - (1 << 20)..HEAP.end).contains(&address);
        let next = self.live.range(address..).next();
        let past = before.map(|(at, size)| (address - (at + size), "past the end", name(at, size)));
        let ahead = next.map(|(at, size)| (at - address, "before the start", name(at, size)));
        match past.into_iter().chain(ahead).min().filter(|_| is_near) {
            Some((distance, side, nearest)) => format!("is {distance} bytes {side} of {nearest}"),
            None => "is in no allocation".into(),
        }
    }
}

impl Accelerator {
    /// Allocates heap memory. The caller must fill it with [`FRESH_BYTE`].
    pub fn heap_reserve(&mut self, id: Id<Dpa>, len: u64) -> Result<u64> {
        let base = self.base_of(id)?;
        let Process { heap, program, .. } = self.live_process(id)?;
        let address = heap.allocate(&program.memory, len)?;
        observe::emit(|| Event::Allocated(Extent::new(base.raw(), address, len)));
        Ok(address)
    }

    /// Allocates heap memory, which is not zeroed.
    pub fn heap_allocate(&mut self, id: Id<Dpa>, len: u64) -> Result<u64> {
        let address = self.heap_reserve(id, len)?;
        // To strict mode the bytes are still unwritten.
        self.heap_view(id, address, len)?.bytes().fill(FRESH_BYTE);
        Ok(address)
    }

    /// Frees an allocation. This works after a fault too.
    pub fn heap_free(&mut self, id: Id<Dpa>, address: u64) -> Result<()> {
        let base = self.base_of(id)?;
        let Process { heap, program, .. } = self.process_mut(id)?;
        let len = heap.free(&program.memory, address)?;
        observe::emit(|| Event::Freed(Extent::new(base.raw(), address, len)));
        Ok(())
    }

    pub fn explain_heap_address(&self, id: Id<Dpa>, address: u64, len: u64) -> String {
        let explained = self.process(id).map(|process| process.heap.explain(address, len));
        explained.unwrap_or_else(|error| error.to_string())
    }

    /// The bytes of a range inside one allocation.
    pub fn heap_view(&self, id: Id<Dpa>, address: u64, len: u64) -> Result<View<'_>> {
        self.check_alive(id)?;
        View::new(&self.process(id)?.backing, address, len).ok_or_else(|| {
            let place = self.explain_heap_address(id, address, len);
            error!(InvalidValue, "the range of {len} bytes at {address:#x} {place}")
        })
    }

    /// A range of the heap that the host copies from.
    pub fn heap_to_read(&self, id: Id<Dpa>, address: u64, len: u64) -> Result<View<'_>> {
        let (view, base) = (self.heap_view(id, address, len)?, self.base_of(id)?);
        observe::emit(|| Event::HostRead(Extent::new(base.raw(), address, len)));
        Ok(view)
    }

    /// A range of the heap that the host copies to.
    pub fn heap_to_write(&mut self, id: Id<Dpa>, address: u64, len: u64) -> Result<View<'_>> {
        self.scheduler.note_progress();
        let (view, base) = (self.heap_view(id, address, len)?, self.base_of(id)?);
        observe::emit(|| Event::HostWrote(Extent::new(base.raw(), address, len)));
        Ok(view)
    }

    pub fn mmap_set_heap_range(
        &self,
        mmaps: &mut Mmaps,
        id: Id<Mmap>,
        dpa: Id<Dpa>,
        address: u64,
        len: u64,
    ) -> Result<()> {
        self.heap_view(dpa, address, len)?;
        let heap = Backing::clone(&self.process(dpa)?.backing);
        mmaps.set_heap_range(id, heap, self.function(dpa)?, self.add_user(dpa, id)?, address, len)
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
                memory.bytes(address, len, Protection::ReadWrite).unwrap().fill(FRESH_BYTE);
                for &(other, size) in &live {
                    prop_assert!(address >= other + size + GAP || other >= address + len + GAP);
                }
                prop_assert_eq!(memory.bytes(address, len, Protection::Read).unwrap().to_vec(), vec![FRESH_BYTE; len as usize]);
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
    fn a_release_spares_the_live_neighbours_and_keeps_freed_memory_invalid() {
        let (memory, mut heap) = (Memory::new().unwrap(), Heap::default());
        let allocate = |_| heap.allocate(&memory, 100).unwrap();
        let all = Vec::from_iter((0..20_000).map(allocate));
        let bytes = |address| memory.bytes(address, 100, Protection::ReadWrite);
        all.iter().for_each(|&address| bytes(address).unwrap().fill(7));
        let (kept, freed): (Vec<_>, Vec<_>) =
            all.iter().enumerate().partition(|(index, _)| index % 997 == 3);
        freed.iter().for_each(|&(_, &address)| assert_eq!(heap.free(&memory, address), Ok(100)));
        assert!(kept.iter().all(|&(_, &address)| bytes(address).unwrap().to_vec() == [7; 100]));
        assert!(freed.iter().all(|&(_, &address)| bytes(address).is_none()));
        // A page that has gone back reads as zeros.
        assert_eq!(memory.map(all[500], 100, Protection::Read).to_vec(), [0; 100]);
    }

    #[test]
    fn more_than_the_heap_is_refused() {
        let memory = Memory::new().unwrap();
        for len in [(1 << 30) + 1, u64::MAX] {
            assert_eq!(Heap::default().allocate(&memory, len).unwrap_err().kind(), NoMemory);
        }
    }
}
