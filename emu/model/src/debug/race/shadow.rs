//! Shadow memory: the latest accesses to each word, as in ThreadSanitizer.

use std::ops::Range;
use std::sync::Arc;

use dpa_rv64::Access;

use super::clock::{Release, Slot, VectorClock};
use crate::base::observe::Extent;

const WORD: u64 = 8;
const WORDS_PER_PAGE: usize = 64;
const PAGE: u64 = WORD * WORDS_PER_PAGE as u64;
const PAGES_PER_DIRECTORY: usize = 1024;
/// The shadow of 16 MiB takes 128 MiB or more. Past that, all history is dropped, which can hide a race.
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

    /// Whether the two differ only in their bytes, as in a loop that goes through a word.
    #[inline(always)]
    fn is_continued_by(&self, new: &Self) -> bool {
        let identity = |it: &Self| (it.site, it.time, it.caller, it.slot, it.kind);
        self.bytes != 0 && identity(self) == identity(new)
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

/// Up to four records. Most words need two, which share a cache line with all the rest.
#[derive(Clone, Default)]
#[repr(align(64))]
pub struct Word {
    first: [Record; 2],
    more: Option<Box<[Record; 2]>>,
    /// What its last store has released.
    pub released: Option<Arc<Release>>,
    /// A store has changed it while another job was testing it.
    pub is_flag: bool,
    next_victim: u8,
}

impl Word {
    #[inline(always)]
    pub fn records(&self) -> impl Iterator<Item = &Record> + Clone {
        self.first.iter().chain(self.more.as_deref().map_or(&[][..], |more| more))
    }

    #[inline(always)]
    pub fn records_mut(&mut self) -> impl Iterator<Item = &mut Record> {
        self.first.iter_mut().chain(self.more.as_deref_mut().map_or(&mut [][..], |more| more))
    }

    /// The stores to any of these bytes.
    pub fn stores(&self, bytes: u8) -> impl Iterator<Item = &Record> {
        self.records().filter(move |record| record.bytes & bytes != 0 && record.writes())
    }

    /// Notes what a store has released, in place of what earlier ones did unless it `extends` that.
    #[inline(always)]
    pub fn add_release(&mut self, new: Option<&Arc<Release>>, extends: bool) {
        if self.released.as_ref().map(Arc::as_ptr) != new.map(Arc::as_ptr) {
            self.change_release(new, extends);
        }
    }

    #[inline(never)]
    fn change_release(&mut self, new: Option<&Arc<Release>>, extends: bool) {
        match (&mut self.released, new) {
            (Some(old), Some(new)) if extends => Arc::make_mut(old).join(new),
            (Some(_), None) if extends => {}
            (old, new) => *old = new.cloned(),
        }
    }

    /// The common case of [`keep`](Self::keep): the earlier accesses are a store and then a load, or one
    /// of the two, and leave `new` a place. They are in its slot, and `is_own` holds for them.
    /// Returns `false`, with nothing changed, in any other case. The kind of `new` is set here.
    #[inline(always)]
    pub fn replace_own(
        &mut self,
        access: Access,
        mut new: Record,
        is_own: impl Fn(&Record) -> bool,
    ) -> bool {
        let [first, second] = &mut self.first;
        let is_own = |old: &Record| old.bytes != 0 && old.slot == new.slot && is_own(old);
        let is_common =
            self.more.as_deref().is_none_or(|[third, fourth]| third.bytes | fourth.bytes == 0)
                && is_own(first)
                && (second.bytes == 0 || is_own(second) && first.writes() && !second.writes());
        if !is_common {
            return false;
        }
        let stored = first.bytes;
        let load = if first.writes() { &mut *second } else { &mut *first };
        if access == Access::Load && load.bytes & !new.bytes == 0 {
            *load = new;
        } else if access == Access::Load && load.is_continued_by(&new) {
            load.bytes |= new.bytes;
        } else if access != Access::Load && (stored | load.bytes) & !new.bytes == 0 {
            new.kind =
                if load.bytes != 0 && load.time == new.time { Kind::Update } else { Kind::Store };
            (*first, second.bytes) = (new, 0);
        } else {
            return false;
        }
        true
    }

    /// Keeps `new` in place of the records that it makes redundant. With no room, a load gives way.
    #[inline(always)]
    pub fn keep(&mut self, new: Record, clock: &VectorClock) {
        for old in self.records_mut().filter(|old| old.bytes & new.bytes != 0) {
            if new.writes() && old.writes()
                || (new.writes() || !old.writes()) && old.is_before(clock)
            {
                old.bytes &= !new.bytes;
            }
        }
        if let Some(old) = self.records_mut().find(|old| old.is_continued_by(&new)) {
            old.bytes |= new.bytes;
            return;
        }
        match self.first.iter_mut().find(|old| old.bytes == 0) {
            Some(vacant) => *vacant = new,
            None => self.keep_beyond_two(new),
        }
    }

    #[inline(never)]
    fn keep_beyond_two(&mut self, new: Record) {
        let ([a, b], [c, d]) = (&mut self.first, &mut **self.more.get_or_insert_default());
        let all = [a, b, c, d];
        let place = all.iter().position(|old| old.bytes == 0).unwrap_or_else(|| {
            self.next_victim = (self.next_victim + 1) % 4;
            let mut in_turn = (0..4).map(|step| usize::from(self.next_victim + step) % 4);
            in_turn.find(|&place| !all[place].writes()).unwrap_or(self.next_victim.into())
        });
        *all[place] = new;
    }
}

/// The bits of the `size` bytes at `address`, which lie in one word.
#[inline]
pub fn byte_mask(address: u64, size: u64) -> u8 {
    (((1u32 << size) - 1) << (address % WORD)) as u8
}

type Page = [Word; WORDS_PER_PAGE];
type Directory = [Option<Box<Page>>; PAGES_PER_DIRECTORY];

pub type PageTable = [Option<Box<Directory>>];

/// `None` if the word has no shadow yet.
#[inline(always)]
pub fn find(table: &mut PageTable, address: u64) -> Option<&mut Word> {
    let number = (address / PAGE) as usize;
    let pages = table.get_mut(number / PAGES_PER_DIRECTORY)?.as_mut()?;
    Some(&mut pages[number % PAGES_PER_DIRECTORY].as_mut()?[(address % PAGE / WORD) as usize])
}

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
        if find(self.of(heap), address).is_none() {
            self.add_page(heap, address);
        }
        find(self.of(heap), address).expect("its page has been added")
    }

    #[inline(always)]
    pub fn of(&mut self, heap: u64) -> &mut PageTable {
        let found = self.heaps.iter_mut().find(|(known, _)| *known == heap);
        found.map_or(&mut [], |(_, directories)| directories)
    }

    #[cold]
    fn add_page(&mut self, heap: u64, address: u64) {
        if self.len >= MOST_PAGES {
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
        pages[number % PAGES_PER_DIRECTORY] = Some(boxed_defaults());
        self.len += 1;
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
        let numbered = self.of(*heap).iter_mut().enumerate();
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
    use crate::base::Id;
    use crate::debug::race::actor::Actor;
    use crate::dpa::JobKind;

    #[test]
    fn the_common_case_records_what_the_general_one_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut actors = [1, 2].map(|slot| Actor {
            slot,
            began: 1,
            kind: JobKind::Thread(Id::NULL),
            ..Actor::default()
        });
        actors.iter_mut().for_each(|actor| actor.clock.tick(actor.slot));
        let (mut word, mut common) = (Word::default(), 0);
        for _ in 0..20_000 {
            if rng.u8(..20) == 0 {
                word = Word::default();
            }
            let actor = &mut actors[usize::from(rng.u8(..30) == 0)];
            if rng.u8(..4) == 0 {
                actor.clock.tick(actor.slot);
            }
            if rng.u8(..10) == 0 {
                // Another job has the slot: a wake-up of the same thread, or any other.
                actor.clock.tick(actor.slot);
                (actor.began, actor.name) = (actor.time(), 2 * actor.slot as u32 + rng.u32(..2));
            }
            let access = if rng.bool() { Access::Load } else { Access::Store };
            let bytes = if rng.u8(..4) == 0 { 15 << (4 * rng.u8(..2)) } else { u8::MAX };
            let mut shortcut = word.clone();
            let new = actor.record(rng.u64(..2), None, actor.kind_of(access, &word, bytes), bytes);
            let may_race = word.records().any(|old| actor.may_race(old, &new));
            word.keep(new, &actor.clock);
            if shortcut
                .replace_own(access, Record { kind: Kind::Load, ..new }, |old| actor.owns(old))
            {
                let kept = |word: &Word| {
                    Vec::from_iter(
                        word.records().map(|it| (it.bytes != 0).then(|| format!("{it:?}"))),
                    )
                };
                assert_eq!((kept(&shortcut), false), (kept(&word), may_race));
                common += 1;
            }
        }
        assert!(common > 2000, "{common}");
    }
}
