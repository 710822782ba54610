//! The lines of a window's cache: a hash table with chaining, whose data is one slice.
//!
//! Compiled code borrows that slice. Clearing takes time for the lines that there are, and not for
//! the most that there have been, since a kernel that polls does it in each round.

use dpa_rv64::CachedLine;

pub const LINE: usize = CachedLine::LEN;
/// The most lines of a table.
pub const CAPACITY: usize = 4096;
/// Ends a chain.
const NONE: u16 = u16::MAX;

#[derive(Clone, Copy)]
pub struct Line {
    /// Its address in the window.
    pub address: u64,
    /// For strict mode: a bit for each byte whose next load should see the host's current value.
    ///
    /// Two loads that race with the host may fairly see one snapshot. A kernel that reads a byte
    /// again, or after a call to the device, expects to see changes.
    pub expects_fresh: u64,
    /// The address of the first store since its last write-back.
    pub stored_at: Option<u32>,
    /// Less than a whole line at the end of an mmap.
    pub len: u8,
    next: u16,
}

#[derive(Default)]
pub struct LineTable {
    /// In the order of their insertion.
    pub lines: Vec<Line>,
    /// The bytes of each line, and then those of lines that have gone. Its length seldom changes, since
    /// lending it right after a change would stall the processor.
    pub data: Vec<[u8; LINE]>,
    /// The first line of each chain.
    buckets: Option<Box<[u16; CAPACITY]>>,
}

/// Neighbouring lines get neighbouring buckets.
#[inline]
fn bucket(address: u64) -> usize {
    let number = address / LINE as u64;
    let spread = (number / CAPACITY as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    (number + spread) as usize % CAPACITY
}

#[cold]
fn empty_buckets() -> Box<[u16; CAPACITY]> {
    Box::new([NONE; _])
}

impl LineTable {
    /// The place of the line that begins at `address`.
    #[inline(always)]
    pub fn find(&self, address: u64) -> Option<usize> {
        let mut place = usize::from(self.buckets.as_ref()?[bucket(address)]);
        while self.lines.get(place)?.address != address {
            place = self.lines[place].next.into();
        }
        Some(place)
    }

    pub fn is_full(&self) -> bool {
        self.lines.len() == CAPACITY
    }

    /// Adds a clean line, which must be absent, to a table that is not full. Returns its place, for the caller to fill.
    #[inline(always)]
    pub fn insert(&mut self, address: u64, len: u8) -> usize {
        let place = self.lines.len();
        let buckets = self.buckets.get_or_insert_with(empty_buckets);
        let next = std::mem::replace(&mut buckets[bucket(address)], place as u16);
        self.lines.push(Line { address, expects_fresh: 0, stored_at: None, len, next });
        if place == self.data.len() {
            self.data.push([0; _]);
        }
        place
    }

    pub fn clear(&mut self) {
        self.unlink();
        self.lines.clear();
    }

    fn unlink(&mut self) {
        match &mut self.buckets {
            Some(buckets) if self.lines.len() > CAPACITY / 16 => buckets.fill(NONE),
            Some(buckets) => {
                self.lines.iter().for_each(|line| buckets[bucket(line.address)] = NONE)
            }
            None => {}
        }
    }

    /// Keeps only the lines that `is_kept`.
    pub fn retain(&mut self, is_kept: impl Fn(&Line) -> bool) {
        self.unlink();
        let Some(buckets) = &mut self.buckets else { return };
        let mut kept = 0;
        for place in 0..self.lines.len() {
            let line = self.lines[place];
            if is_kept(&line) {
                let next = std::mem::replace(&mut buckets[bucket(line.address)], kept as u16);
                (self.lines[kept], self.data[kept]) = (Line { next, ..line }, self.data[place]);
                kept += 1;
            }
        }
        self.lines.truncate(kept);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_a_map_would() {
        let (mut table, mut map) = (LineTable::default(), std::collections::BTreeMap::new());
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..50_000u32 {
            let address = (rng.u64(..4) << 36) + rng.u64(..3000) * LINE as u64;
            let found = table.find(address).map(|place| table.data[place][0]);
            assert_eq!(found, map.get(&address).copied());
            if round % 9000 == 0 {
                table.clear();
                map.clear();
            } else if table.is_full() {
                table.retain(|line| line.address % 3 == 0);
                map.retain(|address, _| address % 3 == 0);
            } else if found.is_none() {
                let place = table.insert(address, 64);
                table.data[place][0] = round as u8;
                map.insert(address, round as u8);
            }
        }
    }
}
