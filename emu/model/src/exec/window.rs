//! A job's view of host memory, through a cache as on a card.
//!
//! A store reaches the host only at a write-back, a whole line at a time, and a load sees the
//! host's later stores only after an invalidation.

use std::collections::BTreeMap;

use dpa_rv64::{Access, Shared};

use super::job::Context;
use crate::ErrorKind::{InvalidValue, NotPermitted};
use crate::mmap::{Backing, HANDLE_BITS, Segment};
use crate::{Dpa, Id, Permissions, Result, State};

const LINE: u64 = 64;
/// When a job has cached this many lines, they are all written back and dropped.
const MOST_LINES: usize = 4096;

/// A window address is this bit, an mmap's handle, and an offset in the mmap.
const TAG: u64 = 1 << 63;
const OFFSET_BITS: u32 = 63 - HANDLE_BITS;

struct Line {
    bytes: [u8; LINE as usize],
    /// Less than a whole line at the end of an mmap.
    len: usize,
    /// The first store since its last write-back.
    stored_at: Option<u32>,
    /// For strict mode: a bit for each byte whose next load should find what the host has then.
    ///
    /// Two loads that race with the host may fairly see one snapshot. Reading a byte again, or
    /// after a call to the device, is asking for news.
    old: u64,
}

#[derive(Default)]
pub(crate) struct Window {
    lines: BTreeMap<u64, Line>,
}

pub(super) fn contains(address: u64) -> bool {
    // Negative numbers and the dirt of fresh memory have the tag too.
    address & TAG != 0 && address >> 48 != 0xffff && address >> 32 != 0xa5a5_a5a5
}

/// The handle of the mmap that a window address lies in.
pub(super) fn handle_of(address: u64) -> u32 {
    ((address ^ TAG) >> OFFSET_BITS) as u32
}

/// The window address of `address` in an mmap.
pub(super) fn open(state: &State, base: Id<Dpa>, handle: u32, address: u64) -> Result<u64> {
    let id = state.mmaps.by_handle(handle)?;
    // Only the base context's own function has a window.
    let mmap = state
        .mmaps
        .holding(Segment { mmap: id, address, len: 0 }, state.dpas.get(base)?.function)?;
    require!(
        NotPermitted,
        matches!(mmap.backing, Backing::Host(_)),
        "{id} is not the host's memory"
    )?;
    require!(
        InvalidValue,
        mmap.address.is_multiple_of(LINE),
        "{id} begins at {:#x}, and a window needs a multiple of {LINE}",
        mmap.address
    )?;
    require!(InvalidValue, mmap.len < 1 << OFFSET_BITS, "{id} is too large for a window")?;
    Ok(TAG | u64::from(handle) << OFFSET_BITS | (address - mmap.address))
}

/// The host's bytes behind a window address: at least `least` of them, and at most a line.
fn host_bytes(
    state: &State,
    base: Id<Dpa>,
    address: u64,
    least: u64,
    needed: Permissions,
) -> Result<Shared<'_>> {
    let id = state.mmaps.by_handle(handle_of(address))?;
    let (mmap, offset) = (state.mmaps.get(id)?, address % (1 << OFFSET_BITS));
    let len = mmap.len.saturating_sub(offset).clamp(least, LINE);
    state.mmaps.bytes(
        Segment { mmap: id, address: mmap.address + offset, len },
        state.dpas.get(base)?.function,
        needed,
    )
}

pub(super) fn explain(
    state: &State,
    base: Id<Dpa>,
    access: Access,
    address: u64,
    size: u64,
) -> String {
    let needed = if access == Access::Load { Permissions::READ } else { Permissions::WRITE };
    match host_bytes(state, base, address, size, needed) {
        Err(error) => format!("is through an external pointer, and {error}"),
        Ok(_) => "is through an external pointer, which takes only plain loads and stores".into(),
    }
}

impl Window {
    /// The cached bytes at `address`. A store finds them only in a line that is dirty already.
    #[inline]
    pub fn cached(&mut self, address: u64, size: usize, stores: bool) -> Option<&mut [u8]> {
        let line = self
            .lines
            .get_mut(&(address / LINE * LINE))
            .filter(|line| line.stored_at.is_some() || !stores)?;
        let offset = (address % LINE) as usize;
        line.bytes[..line.len].get_mut(offset..offset + size)
    }

    /// Brings in the line of `address`, and makes it dirty for a `store`, which gives its own address.
    pub fn fetch(
        &mut self,
        state: &State,
        base: Id<Dpa>,
        address: u64,
        store: Option<u32>,
    ) -> Result<()> {
        if self.lines.len() >= MOST_LINES {
            self.write_back(state, base)?;
            self.discard();
        }
        let start = address / LINE * LINE;
        let host = host_bytes(
            state,
            base,
            start,
            1,
            if store.is_some() { Permissions::WRITE } else { Permissions::READ },
        )?;
        let line = self.lines.entry(start).or_insert_with(|| {
            let mut bytes = [0; LINE as usize];
            host.read(&mut bytes[..host.len()]);
            Line { bytes, len: host.len(), stored_at: None, old: 0 }
        });
        line.stored_at = line.stored_at.or(store);
        Ok(())
    }

    pub fn write_back(&mut self, state: &State, base: Id<Dpa>) -> Result<()> {
        for (&address, line) in self.lines.iter_mut().filter(|(_, line)| line.stored_at.is_some()) {
            host_bytes(state, base, address, line.len as u64, Permissions::WRITE)?
                .write(&line.bytes[..line.len]);
            line.stored_at = None;
        }
        Ok(())
    }

    pub fn invalidate(&mut self) {
        self.lines.retain(|_, line| line.stored_at.is_some());
    }

    /// Where a store was made that has had no write-back.
    #[inline]
    pub fn unsaved_store(&self) -> Option<u32> {
        if self.lines.is_empty() {
            None
        } else {
            self.lines.values().find_map(|line| line.stored_at)
        }
    }

    /// Notes that time has passed since its lines were fetched.
    pub fn age(&mut self) {
        self.lines.values_mut().for_each(|line| line.old = u64::MAX);
    }

    #[inline]
    pub fn discard(&mut self) {
        if !self.lines.is_empty() {
            self.lines.clear();
        }
    }
}

impl State {
    /// Remembers the lines of a job that has ended, since a card's cache would still hold them.
    pub(super) fn keep_cached_lines(&mut self, context: &mut Context) {
        let Ok(process) = self.process_mut(context.base) else { return };
        if process.cached.lines.len() >= MOST_LINES {
            process.cached.discard();
        }
        context.window.age();
        context.window.lines.retain(|_, line| line.stored_at.is_none());
        process.cached.lines.append(&mut context.window.lines);
    }

    /// Whether a card could give a load other bytes than the host has now.
    pub(super) fn is_stale(&self, context: &mut Context, address: u64, size: usize) -> bool {
        let (start, offset) = (address / LINE * LINE, (address % LINE) as usize);
        let bits = ((1 << size) - 1) << offset;
        let differs = |line: &Line| {
            let host = host_bytes(self, context.base, address, size as u64, Permissions::READ);
            let cached = line.bytes.get(offset..offset + size);
            line.old & bits != 0
                && line.stored_at.is_none()
                && host.is_ok_and(|host| Some(&host.to_vec()[..size]) != cached)
        };
        let left = self.process(context.base).ok().and_then(|it| it.cached.lines.get(&start));
        let is_stale = context.window.lines.get(&start).or(left).is_some_and(differs);
        if context.window.cached(address, size, false).is_some()
            || context.window.fetch(self, context.base, address, None).is_ok()
        {
            context.window.lines.get_mut(&start).into_iter().for_each(|line| line.old |= bits);
        }
        is_stale
    }
}
