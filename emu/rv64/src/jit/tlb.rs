//! A translation look-aside buffer, by which compiled code reaches the lines that an `Env` has cached.
//!
//! Its entries point into memory that is borrowed from the `Env`. That loan ends with any other use of
//! the `Env`, so the buffer is flushed before each.

use crate::CachedLine;

const ENTRIES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// The guest's address of a line.
    pub line: u64,
    /// What to add to an address in that line, to get the host's.
    pub addend: u64,
}

impl Entry {
    /// No line has this address, even with the low bits of a misaligned access.
    const VACANT: Self = Self { line: u64::MAX, addend: 0 };
}

#[derive(Debug)]
pub(crate) struct Tlb {
    pub(super) entries: [Entry; ENTRIES],
    /// The address and the number of the lines that the entries point into. It is 0 while all are vacant.
    lent: (usize, usize),
}

impl Default for Tlb {
    fn default() -> Self {
        Self { entries: [Entry::VACANT; ENTRIES], lent: (0, 0) }
    }
}

impl Tlb {
    /// The entry that an instruction uses. Accesses by one base register tend to be to one line.
    pub(super) fn entry_for(base: u8, is_store: bool) -> u8 {
        (2 * base + u8::from(is_store)) % ENTRIES as u8
    }

    #[inline(always)]
    pub(super) fn flush(&mut self) {
        if self.lent.0 != 0 {
            *self = Self::default();
        }
    }

    /// Points an entry at `cached`, which is the line of `address`.
    #[inline(always)]
    pub(super) fn insert(&mut self, entry: u8, address: u64, cached: CachedLine<'_>) {
        let CachedLine { lines, index, has_evicted, .. } = cached;
        assert!(index < lines.len(), "the line is one of those that are lent");
        let start = lines.as_mut_ptr().expose_provenance();
        if has_evicted || start != self.lent.0 || lines.len() < self.lent.1 {
            self.flush();
        }
        self.lent = (start, lines.len());
        let line = address & !(CachedLine::LEN as u64 - 1);
        let addend = ((start + index * CachedLine::LEN) as u64).wrapping_sub(line);
        self.entries[usize::from(entry) % ENTRIES] = Entry { line, addend };
    }
}
