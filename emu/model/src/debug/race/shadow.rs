//! Shadow memory: the latest accesses to each word, as in ThreadSanitizer.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::clock::{Slot, VectorClock};
use crate::base::observe::Extent;

const WORD: u64 = 8;
const WORDS_PER_PAGE: usize = 64;
const PAGE: u64 = WORD * WORDS_PER_PAGE as u64;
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

    /// Keeps `new` in place of the records that it makes redundant. With no room, a load gives way.
    #[inline]
    pub fn keep(&mut self, new: Record, clock: &VectorClock) {
        for old in &mut self.records {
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

#[derive(Default)]
pub struct Shadow {
    /// By the heap, and the address of the page.
    pages: BTreeMap<(u64, u64), Box<[Word]>>,
}

impl Shadow {
    #[inline]
    pub fn word(&mut self, heap: u64, address: u64) -> &mut Word {
        if self.pages.len() > MOST_PAGES {
            self.pages.clear();
        }
        let page = self.pages.entry((heap, address / PAGE * PAGE));
        let words = page.or_insert_with(|| vec![Word::default(); WORDS_PER_PAGE].into());
        &mut words[(address % PAGE / WORD) as usize]
    }

    /// Gives each word of `extent` a shadow.
    pub fn populate(&mut self, Extent { heap, range }: &Extent) {
        for page in (range.start / PAGE * PAGE..range.end).step_by(PAGE as usize) {
            self.word(*heap, page);
        }
    }

    /// The words of `extent` that have a shadow, each with the bits of the bytes that lie inside.
    pub fn words(
        &mut self,
        Extent { heap, range }: &Extent,
    ) -> impl Iterator<Item = (&mut Word, u8)> {
        let (start, end) = (range.start, range.end);
        let pages = self.pages.range_mut((*heap, start / PAGE * PAGE)..(*heap, end));
        let words =
            pages.flat_map(|(&(_, page), words)| (page..).step_by(WORD as usize).zip(words));
        words.filter_map(move |(address, word)| {
            let (from, to) = (address.max(start), (address + WORD).min(end));
            (from < to).then(|| (word, byte_mask(from, to - from)))
        })
    }

    /// Forgets an allocation. No page holds parts of two.
    pub fn forget(&mut self, Extent { heap, range }: &Extent) {
        let pages = (*heap, range.start / PAGE * PAGE)..(*heap, range.end);
        self.pages.extract_if(pages, |_, _| true).for_each(drop);
    }

    pub fn retain_heaps(&mut self, is_live: impl Fn(u64) -> bool) {
        self.pages.retain(|&(heap, _), _| is_live(heap));
    }
}
