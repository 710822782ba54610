//! A model of a card's data caches, for a profile. It only counts, and holds no data.
//!
//! The sizes are the published ones. No source gives their associativity, so a thread's L1 replaces
//! its oldest line, and the shared L2 and L3 are direct-mapped.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use dpa_rv64::Memory;

pub const LINE: u64 = 64;
/// 1 KB (arXiv 2402.03041).
const L1_LINES: u32 = 16;
/// 1.5 MiB and 3 MiB (DPA-Store, OSDI 2026).
const L2_LINES: usize = 24_576;
const L3_LINES: usize = 49_152;
const L1_SLOTS: usize = 256;

/// Where a line is found that L1 lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    L2,
    L3,
    Ddr,
    /// No kernel has used the line, so the host or the NIC has put it where it is.
    FirstUse,
}

/// A line is present while fewer than [`L1_LINES`] have been filled after it, so a look-up needs no search.
pub struct L1 {
    /// A line in the upper half and the count of fills before it in the lower, by a hash of the line.
    slots: [u64; L1_SLOTS],
    fills: u32,
}

impl Default for L1 {
    fn default() -> Self {
        Self { slots: [0; _], fills: 0 }
    }
}

impl L1 {
    /// Whether `line` was present. It is afterwards. This has no branch, since none could be predicted.
    #[inline(always)]
    pub fn access(&mut self, line: u32) -> bool {
        let slot = &mut self.slots[(line.wrapping_mul(0x9e37_79b9) >> 24) as usize];
        let fill = u64::from(line) << 32 | u64::from(self.fills);
        // A slot that holds another line gives a far greater difference.
        let is_hit = fill.wrapping_sub(*slot) <= L1_LINES.into();
        *slot = std::hint::select_unpredictable(is_hit, *slot, fill);
        self.fills = self.fills.wrapping_add((!is_hit).into());
        is_hit
    }

    pub fn clear(&mut self) {
        self.fills = self.fills.wrapping_add(L1_LINES);
    }
}

/// The caches that a context's threads share. An update that is lost to a race only changes a count.
pub struct SharedCaches {
    l2: Box<[AtomicU32; L2_LINES]>,
    l3: Box<[AtomicU32; L3_LINES]>,
    /// A bit for each line that has been used, while there is room in L3 for more.
    used: Vec<std::sync::OnceLock<Box<[AtomicU64; 512]>>>,
    used_count: AtomicU32,
}

fn zeros<T: Default, const N: usize>() -> Box<[T; N]> {
    let all: Box<[T]> = std::iter::repeat_with(T::default).take(N).collect();
    all.try_into().ok().expect("it has that length")
}

impl Default for SharedCaches {
    fn default() -> Self {
        let used = (0..=Memory::END / LINE / (512 * 64)).map(|_| Default::default()).collect();
        Self { l2: zeros(), l3: zeros(), used, used_count: AtomicU32::new(0) }
    }
}

#[inline(always)]
fn access<const LINES: usize>(tags: &[AtomicU32; LINES], line: u32) -> bool {
    let tag = &tags[(line % LINES as u32) as usize];
    let is_hit = tag.load(Relaxed) == line;
    if !is_hit {
        tag.store(line, Relaxed);
    }
    is_hit
}

impl SharedCaches {
    /// Where `line` was. It is in L2 afterwards.
    #[inline(always)]
    pub fn access(&self, line: u32) -> Level {
        match () {
            () if access(&self.l2, line) => Level::L2,
            () if access(&self.l3, line) => Level::L3,
            () if self.used_count.load(Relaxed) < L3_LINES as u32 && self.is_new(line) => {
                Level::FirstUse
            }
            () => Level::Ddr,
        }
    }

    fn is_new(&self, line: u32) -> bool {
        let (word, bit) = (line as usize / 64, 1 << (line % 64));
        let is_new =
            self.used[word / 512].get_or_init(zeros)[word % 512].fetch_or(bit, Relaxed) & bit == 0;
        self.used_count.fetch_add(is_new.into(), Relaxed);
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_working_set_is_served_by_the_smallest_cache_that_holds_it() {
        let second_pass = |lines: u32| {
            let (mut l1, shared) = (L1::default(), SharedCaches::default());
            let mut pass = || {
                let levels = (1000..1000 + lines)
                    .map(|line| (!l1.access(line)).then(|| shared.access(line)));
                let mut levels = Vec::from_iter(levels);
                levels.dedup();
                levels
            };
            assert_eq!(pass()[0], Some(Level::FirstUse));
            pass()
        };
        assert_eq!(second_pass(16), [None]);
        for (lines, level) in
            [(17, Level::L2), (24_576, Level::L2), (49_152, Level::L3), (98_304, Level::Ddr)]
        {
            assert_eq!(second_pass(lines), [Some(level)], "{lines}");
        }
    }
}
