//! A job's view of host memory, through a cache as on a card.
//!
//! A store reaches the host only at a write-back, a whole line at a time, and a load sees the
//! host's later stores only after an invalidation.

use std::collections::BTreeMap;

use dpa_rv64::Access;

use crate::base::prelude::*;
use crate::memory::{HANDLE_BITS, MemoryAccess, Permissions, Segment, View};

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
    /// The address of the first store since its last write-back.
    stored_at: Option<u32>,
    /// For strict mode: a bit for each byte whose next load should see the host's current value.
    ///
    /// Two loads that race with the host may fairly see one snapshot. A kernel that reads a byte
    /// again, or after a call to the device, expects to see changes.
    expects_fresh: u64,
}

#[derive(Default)]
pub struct Window {
    lines: BTreeMap<u64, Line>,
}

pub fn contains(address: u64) -> bool {
    // Negative numbers and the fill of fresh memory have the tag too.
    address & TAG != 0 && address >> 48 != 0xffff && address >> 32 != 0xa5a5_a5a5
}

/// The handle of the mmap that a window address lies in.
pub fn handle_of(address: u64) -> u32 {
    ((address ^ TAG) >> OFFSET_BITS) as u32
}

/// The host's address behind a window address.
pub fn host_address(memory: MemoryAccess<'_>, at: u64) -> Result<u64> {
    let (start, _) = memory.mmaps.get(memory.mmaps.by_handle(handle_of(at))?)?.range()?;
    Ok(start.wrapping_add(at % (1 << OFFSET_BITS)))
}

/// The window address of `address` in an mmap. Only a base context's own function has a window.
pub fn open(memory: MemoryAccess<'_>, handle: u32, address: u64) -> Result<u64> {
    let id = memory.mmaps.by_handle(handle)?;
    let mmap = memory.mmap_of(Segment { mmap: id, address, len: 0 })?;
    let (start, len) = mmap.range()?;
    require!(NotPermitted, mmap.is_host_memory(), "{id} is not the host's memory")?;
    let why = format_args!("{id} begins at {start:#x}, and a window needs a multiple of {LINE}");
    InvalidValue.unless(start.is_multiple_of(LINE), why)?;
    require!(InvalidValue, len < 1 << OFFSET_BITS, "{id} is too large for a window")?;
    Ok(TAG | u64::from(handle) << OFFSET_BITS | (address - start))
}

/// The host's bytes behind the window address `at`: at least `least` of them, and at most a line.
fn host_bytes(memory: MemoryAccess<'_>, at: u64, least: u64, is_store: bool) -> Result<View<'_>> {
    let mmap = memory.mmaps.by_handle(handle_of(at))?;
    let (start, len) = memory.mmaps.get(mmap)?.range()?;
    let offset = at % (1 << OFFSET_BITS);
    let len = len.saturating_sub(offset).clamp(least, LINE);
    let needed = if is_store { Permissions::LOCAL_READ_WRITE } else { Permissions::LOCAL_READ };
    memory.view(Segment { mmap, address: start + offset, len }, needed)
}

/// Says why an access through a window has trapped.
pub fn explain(memory: MemoryAccess<'_>, access: Access, address: u64, size: u64) -> String {
    match host_bytes(memory, address, size, access != Access::Load) {
        Err(error) => format!("is through an external pointer, and {error}"),
        Ok(_) => "is through an external pointer, which takes only plain loads and stores".into(),
    }
}

impl Window {
    /// The cached bytes at `address`. A store finds them only in a line that is dirty already.
    #[inline]
    pub fn cached(&mut self, address: u64, size: usize, stores: bool) -> Option<&mut [u8]> {
        let line = self.lines.get_mut(&(address / LINE * LINE));
        let line = line.filter(|line| line.stored_at.is_some() || !stores)?;
        let offset = (address % LINE) as usize;
        line.bytes[..line.len].get_mut(offset..offset + size)
    }

    /// Brings in the line of `address`, and makes it dirty for a `store`, which gives its own address.
    pub fn fetch(&mut self, memory: MemoryAccess, address: u64, store: Option<u32>) -> Result<()> {
        if self.lines.len() >= MOST_LINES {
            self.write_back(memory)?;
            self.discard();
        }
        let start = address / LINE * LINE;
        let host = host_bytes(memory, start, 1, store.is_some())?.bytes();
        let line = self.lines.entry(start).or_insert_with(|| {
            let mut bytes = [0; LINE as usize];
            host.read(&mut bytes[..host.len()]);
            Line { bytes, len: host.len(), stored_at: None, expects_fresh: 0 }
        });
        line.stored_at = line.stored_at.or(store);
        Ok(())
    }

    pub fn write_back(&mut self, memory: MemoryAccess<'_>) -> Result<()> {
        for (&address, line) in self.lines.iter_mut().filter(|(_, line)| line.stored_at.is_some()) {
            let host = host_bytes(memory, address, line.len as u64, true)?;
            host.bytes_to_write().write(&line.bytes[..line.len]);
            line.stored_at = None;
        }
        Ok(())
    }

    pub fn invalidate(&mut self) {
        self.lines.retain(|_, line| line.stored_at.is_some());
    }

    /// The address of a store instruction that has had no write-back.
    #[inline]
    pub fn dirty_store(&self) -> Option<u32> {
        if self.lines.is_empty() {
            None
        } else {
            self.lines.values().find_map(|line| line.stored_at)
        }
    }

    /// Notes that time has passed since the lines were fetched.
    pub fn age(&mut self) {
        self.lines.values_mut().for_each(|line| line.expects_fresh = u64::MAX);
    }

    #[inline]
    pub fn discard(&mut self) {
        if !self.lines.is_empty() {
            self.lines.clear();
        }
    }

    /// Takes the clean lines of a job that has ended, since a card's cache would still hold them.
    pub fn keep_lines_of(&mut self, ended: &mut Self) {
        if self.lines.len() >= MOST_LINES {
            self.discard();
        }
        ended.age();
        self.lines.extend(ended.lines.extract_if(.., |_, line| line.stored_at.is_none()));
    }

    /// Whether a card could give a load other bytes than the host has now. `kept` has earlier jobs' lines.
    pub fn is_stale(&mut self, memory: MemoryAccess, kept: &Self, at: u64, size: usize) -> bool {
        let (start, offset) = (at / LINE * LINE, (at % LINE) as usize);
        let bits = ((1 << size) - 1) << offset;
        let differs = |line: &Line| {
            let host = host_bytes(memory, at, size as u64, false);
            let cached = line.bytes.get(offset..offset + size);
            line.expects_fresh & bits != 0
                && line.stored_at.is_none()
                && host.is_ok_and(|host| Some(&host.bytes().to_vec()[..size]) != cached)
        };
        let is_stale = self.lines.get(&start).or(kept.lines.get(&start)).is_some_and(differs);
        let is_cached =
            self.cached(at, size, false).is_some() || self.fetch(memory, at, None).is_ok();
        if let Some(line) = self.lines.get_mut(&start).filter(|_| is_cached) {
            line.expects_fresh |= bits;
        }
        is_stale
    }
}
