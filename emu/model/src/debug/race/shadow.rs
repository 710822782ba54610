//! Shadow memory: the latest accesses to each word, as in ThreadSanitizer.

use std::ops::Range;
use std::sync::Arc;

use dpa_rv64::Access;

use super::clock::{Slot, VectorClock};
use crate::base::observe::Extent;

const WORD: u64 = 8;
const WORDS_PER_PAGE: usize = 64;
const PAGE: u64 = WORD * WORDS_PER_PAGE as u64;
const PAGES_PER_DIRECTORY: usize = 1024;
/// The shadow of 16 MiB takes about 200 MiB. Past that, all history is dropped, which can hide a race.
const MOST_PAGES: usize = (16 << 20) / PAGE as usize;

/// One access. It is vacant if it has no bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record {
    pub time: u32,
    /// The instruction, and the call that its function runs in.
    pub site: u32,
    pub caller: u32,
    /// The number of its job's name.
    pub name: u32,
    pub slot: u16,
    /// A bit for each byte of the word.
    pub bytes: u8,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Load,
    Store,
    /// A store to a word that the job has just loaded, as in `counter += 1`.
    Update,
    Atomic,
}

impl Record {
    #[inline]
    pub fn slot(&self) -> Slot {
        self.slot.into()
    }

    #[inline]
    pub fn writes(&self) -> bool {
        self.kind != Kind::Load
    }

    /// Whether `clock` knows that it has happened.
    #[inline]
    pub fn is_before(&self, clock: &VectorClock) -> bool {
        self.time <= clock.get(self.slot()).ordered
    }

    #[inline]
    pub fn is_published_in(&self, clock: &VectorClock) -> bool {
        self.time <= clock.get(self.slot()).published
    }
}

#[derive(Clone, Default)]
pub struct Word {
    pub records: [Record; 4],
    /// What its last store has released.
    pub released: Option<Arc<VectorClock>>,
    /// A store has changed it while another job was testing it.
    pub is_flag: bool,
    next_victim: u8,
}

impl Word {
    /// The stores to any of these bytes.
    pub fn stores(&self, bytes: u8) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(move |record| record.bytes & bytes != 0 && record.writes())
    }

    /// Notes what a store has released, in place of what earlier ones did unless it `extends` that.
    #[inline]
    pub fn add_release(&mut self, new: Option<&Arc<VectorClock>>, extends: bool) {
        match (&mut self.released, new) {
            (Some(old), Some(new)) if Arc::ptr_eq(old, new) => {}
            (Some(old), Some(new)) if extends => Arc::make_mut(old).join(new),
            (Some(_), None) if extends => {}
            (old, new) => *old = new.cloned(),
        }
    }

    /// The common case of [`keep`](Self::keep): all earlier accesses are a store and a load of the
    /// whole word, or less than that, by the job of `new`, which began at the time `began`.
    /// Returns `false`, with nothing changed, in any other case. The kind of `new` is set here.
    #[inline(always)]
    pub fn replace_own(&mut self, access: Access, mut new: Record, began: u32) -> bool {
        let [store, load, third, fourth] = &mut self.records;
        let is_own =
            |old: &Record| old.slot == new.slot && old.time >= began && old.bytes == u8::MAX;
        let has_load = load.bytes != 0;
        let is_common = new.bytes == u8::MAX
            && third.bytes | fourth.bytes == 0
            && is_own(store)
            && store.writes()
            && (!has_load || is_own(load) && !load.writes());
        if is_common && access == Access::Load {
            *load = new;
        } else if is_common {
            new.kind = if has_load && load.time == new.time { Kind::Update } else { Kind::Store };
            (*store, load.bytes) = (new, 0);
        }
        is_common
    }

    /// Keeps `new` in place of the records that it makes redundant. With no room, a load gives way.
    #[inline(always)]
    pub fn keep(&mut self, new: Record, clock: &VectorClock) {
        for old in self.records.iter_mut().filter(|old| old.bytes & new.bytes != 0) {
            if new.writes() && old.writes()
                || (new.writes() || !old.writes()) && old.is_before(clock)
            {
                old.bytes &= !new.bytes;
            }
        }
        let vacant = self.records.iter().position(|old| old.bytes == 0);
        let place = vacant.unwrap_or_else(|| {
            self.next_victim = (self.next_victim + 1) % 4;
            let mut in_turn = (0..4).map(|step| usize::from(self.next_victim + step) % 4);
            in_turn.find(|&place| !self.records[place].writes()).unwrap_or(self.next_victim.into())
        });
        self.records[place] = new;
    }
}

/// The bits of the `size` bytes at `address`, which lie in one word.
#[inline]
pub fn byte_mask(address: u64, size: u64) -> u8 {
    (((1u32 << size) - 1) << (address % WORD)) as u8
}

type Page = [Word; WORDS_PER_PAGE];
type Directory = [Option<Box<Page>>; PAGES_PER_DIRECTORY];

/// A page table of two levels for each heap.
#[derive(Default)]
pub struct Shadow {
    heaps: Vec<(u64, Vec<Option<Box<Directory>>>)>,
    /// How many pages there are in all.
    len: usize,
}

/// The numbers of the pages that hold any of `range`.
fn page_numbers(range: &Range<u64>) -> Range<usize> {
    (range.start / PAGE) as usize..range.end.div_ceil(PAGE) as usize
}

impl Shadow {
    #[inline(always)]
    pub fn word(&mut self, heap: u64, address: u64) -> &mut Word {
        if self.len > MOST_PAGES {
            *self = Self::default();
        }
        let number = (address / PAGE) as usize;
        let place = self.heaps.iter().position(|(known, _)| *known == heap).unwrap_or_else(|| {
            self.heaps.push((heap, Vec::new()));
            self.heaps.len() - 1
        });
        let (directories, directory) = (&mut self.heaps[place].1, number / PAGES_PER_DIRECTORY);
        if directories.len() <= directory {
            directories.resize_with(directory + 1, || None);
        }
        let pages = directories[directory].get_or_insert_with(boxed_defaults);
        let page = pages[number % PAGES_PER_DIRECTORY].get_or_insert_with(|| {
            self.len += 1;
            boxed_defaults()
        });
        &mut page[(address % PAGE / WORD) as usize]
    }

    /// Gives each word of `extent` a shadow.
    pub fn populate(&mut self, Extent { heap, range }: &Extent) {
        for number in page_numbers(range) {
            self.word(*heap, number as u64 * PAGE);
        }
    }

    /// The entries of the page table for `extent`, each with its page's address.
    fn entries(
        &mut self,
        Extent { heap, range }: &Extent,
    ) -> impl Iterator<Item = (u64, &mut Option<Box<Page>>)> {
        let Range { start, end } = page_numbers(range);
        let directories =
            self.heaps.iter_mut().find(|(known, _)| known == heap).map(|(_, all)| &mut all[..]);
        let numbered = directories.unwrap_or_default().iter_mut().enumerate();
        let wanted =
            numbered.take(end.div_ceil(PAGES_PER_DIRECTORY)).skip(start / PAGES_PER_DIRECTORY);
        let present = wanted
            .filter_map(|(number, pages)| Some((number * PAGES_PER_DIRECTORY, pages.as_mut()?)));
        present.flat_map(move |(first, pages)| {
            let (from, to) = (start.max(first), end.min(first + PAGES_PER_DIRECTORY));
            (from as u64 * PAGE..).step_by(PAGE as usize).zip(&mut pages[from - first..to - first])
        })
    }

    /// The words of `extent` that have a shadow, each with the bits of the bytes that lie inside.
    pub fn words(&mut self, extent: &Extent) -> impl Iterator<Item = (&mut Word, u8)> {
        let Range { start, end } = extent.range;
        let pages =
            self.entries(extent).filter_map(|(address, page)| Some((address, page.as_mut()?)));
        pages.flat_map(move |(page, words)| {
            let (from, to) = (start.max(page) - page, end.min(page + PAGE) - page);
            let inside = &mut words[(from / WORD) as usize..to.div_ceil(WORD) as usize];
            (page + from / WORD * WORD..).step_by(WORD as usize).zip(inside).filter_map(
                move |(address, word)| {
                    let (from, to) = (address.max(start), (address + WORD).min(end));
                    (from < to).then(|| (word, byte_mask(from, to - from)))
                },
            )
        })
    }

    /// Forgets an allocation. No page holds parts of two.
    pub fn forget(&mut self, extent: &Extent) {
        self.len -= self.entries(extent).filter_map(|(_, page)| page.take()).count();
        // Addresses are not reused soon, so a directory that stayed would be a leak.
        let Range { start, end } = page_numbers(&extent.range);
        for (_, directories) in self.heaps.iter_mut().filter(|(heap, _)| *heap == extent.heap) {
            let touched = directories.iter_mut().take(end.div_ceil(PAGES_PER_DIRECTORY));
            for directory in touched.skip(start / PAGES_PER_DIRECTORY) {
                directory.take_if(|pages| pages.iter().all(Option::is_none));
            }
        }
    }

    pub fn retain_heaps(&mut self, is_live: impl Fn(u64) -> bool) {
        for (_, directories) in self.heaps.extract_if(.., |(heap, _)| !is_live(*heap)) {
            self.len -=
                directories.iter().flatten().flat_map(|pages| pages.iter().flatten()).count();
        }
    }
}

#[cold]
fn boxed_defaults<T: Default, const N: usize>() -> Box<[T; N]> {
    Box::new(std::array::from_fn(|_| T::default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::debug::race::actor::Actor;

    #[test]
    fn the_common_case_records_what_the_general_one_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut actors = [1, 2].map(|slot| Actor { slot, began: 1, ..Actor::default() });
        actors.iter_mut().for_each(|actor| actor.clock.tick(actor.slot));
        let (mut word, mut common) = (Word::default(), 0);
        for site in 0..20_000 {
            if rng.u8(..20) == 0 {
                word = Word::default();
            }
            let actor = &mut actors[usize::from(rng.u8(..30) == 0)];
            if rng.u8(..4) == 0 {
                actor.clock.tick(actor.slot);
            }
            let access = if rng.bool() { Access::Load } else { Access::Store };
            let bytes = if rng.u8(..30) == 0 { 15 } else { u8::MAX };
            let mut shortcut = word.clone();
            let new = actor.record(site, None, actor.kind_of(access, &word, bytes), bytes);
            let may_race = word.records.iter().any(|old| actor.may_race(old, &new));
            word.keep(new, &actor.clock);
            if shortcut.replace_own(access, Record { kind: Kind::Load, ..new }, actor.began) {
                let kept =
                    |word: &Word| word.records.map(|it| (it.bytes != 0).then(|| format!("{it:?}")));
                assert_eq!((kept(&shortcut), false), (kept(&word), may_race));
                common += 1;
            }
        }
        assert!(common > 2000, "{common}");
    }
}
