//! The code cache: the regions that have been compiled in one mode, and their entry points.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::sync::{LazyLock, Mutex};

use super::emit::{self, Output, Target};
use super::executable::ExecutableCode;
use super::listing::Marks;
use super::region::{Location, Search};
use super::{Mode, Trampoline};
use crate::Code;

/// Past so much machine code, what has not been compiled is interpreted.
const MAX_CODE_SIZE: usize = 128 << 20;
const PAGE: usize = 4096;
/// The count of misses of an instruction that cannot be compiled.
const NEVER: u8 = u8::MAX;

/// `None` if the system forbids executable memory.
static TRAMPOLINE: LazyLock<Option<Trampoline>> = LazyLock::new(|| {
    let code = std::mem::ManuallyDrop::new(ExecutableCode::new(&emit::trampoline()?)?);
    let start = std::ptr::with_exposed_provenance::<()>(code.address());
    // SAFETY: the code has just been made with that signature, and is never unmapped.
    Some(unsafe { std::mem::transmute::<*const (), Trampoline>(start) })
});

struct Compiled {
    /// It stays mapped after its entry points are withdrawn, since a hart may be running it.
    _code: ExecutableCode,
    /// The indices of its instructions, block by block.
    blocks: Vec<Range<usize>>,
    /// The half-words whose entry points lead into it.
    entries: Vec<usize>,
}

pub(super) struct CodeCache {
    mode: Mode,
    pub trampoline: Trampoline,
    marks: Box<[Marks]>,
    /// For each half-word, the machine code that begins there, or 0.
    entries: Box<[AtomicUsize]>,
    /// For each instruction, how often a run has come to it and found no entry point.
    misses: Box<[AtomicU8]>,
    regions: Mutex<Vec<Compiled>>,
    /// The memory that their code takes.
    size: AtomicUsize,
}

impl CodeCache {
    /// Returns `None` if the system forbids executable memory.
    pub fn new(code: &Code, mode: Mode) -> Option<Self> {
        Some(Self {
            mode,
            trampoline: (*TRAMPOLINE)?,
            marks: Marks::of_all(code),
            entries: (0..code.len_in_halves()).map(|_| AtomicUsize::new(0)).collect(),
            misses: code.slots.iter().map(|_| AtomicU8::new(0)).collect(),
            regions: Mutex::default(),
            size: AtomicUsize::new(0),
        })
    }

    pub fn len(&self) -> usize {
        self.regions.lock().map_or(0, |regions| regions.len())
    }

    /// The address of the entry point of the instruction at `index`, if it has one.
    #[inline(always)]
    pub fn entry(&self, code: &Code, index: usize) -> Option<usize> {
        Some(self.entries[code.half_of(index)?].load(Acquire)).filter(|&address| address != 0)
    }

    /// Counts a run that has found no entry point at `index`, and compiles one after `patience` of those.
    #[inline]
    pub fn miss(
        &self,
        code: &Code,
        index: usize,
        patience: u8,
        is_external: &dyn Fn(usize) -> bool,
    ) -> Option<usize> {
        // Counts that are lost to a race only delay the compiler.
        match self.misses[index].load(Relaxed) {
            NEVER => return None,
            misses if misses < patience => self.misses[index].store(misses + 1, Relaxed),
            _ => {
                let is_compiled = self.compile(code, index, is_external).is_some();
                self.misses[index].store(if is_compiled { 0 } else { NEVER }, Relaxed);
            }
        }
        self.entry(code, index)
    }

    #[cold]
    fn compile(
        &self,
        code: &Code,
        start: usize,
        is_external: &dyn Fn(usize) -> bool,
    ) -> Option<()> {
        let mut regions =
            self.regions.lock().ok().filter(|_| self.size.load(Relaxed) < MAX_CODE_SIZE)?;
        let (mode, is_compiled) = (self.mode, &|index| self.entry(code, index).is_some());
        let search = Search { code, marks: &self.marks, mode, is_compiled };
        if is_compiled(start) {
            return Some(());
        }
        if !search.block(Location::at(start)).can_be_entry() {
            return None;
        }
        let region = search.region(start);
        let entry_table = self.entries.as_ptr().expose_provenance();
        let Output { code: bytes, entries } =
            emit::region(&Target { code, mode, entry_table, is_external }, &region)?;
        let executable = ExecutableCode::new(&bytes)?;
        self.size.fetch_add(bytes.len().next_multiple_of(PAGE), Relaxed);
        let publish = |(index, offset)| {
            let half = code.half_of(index)?;
            self.entries[half].store(executable.address() + offset, Release);
            Some(half)
        };
        let entries = entries.into_iter().filter_map(publish).collect();
        let blocks = region.blocks.iter().map(|block| block.start.index..block.last).collect();
        regions.push(Compiled { _code: executable, blocks, entries });
        Some(())
    }

    /// Withdraws all code for the instruction at `index`, so that it is compiled again.
    pub fn invalidate(&self, index: usize) {
        for region in self.regions.lock().iter_mut().flat_map(|regions| regions.iter_mut()) {
            if region.blocks.iter().any(|block| block.contains(&index)) {
                region.entries.drain(..).for_each(|half| self.entries[half].store(0, Release));
            }
        }
    }
}
