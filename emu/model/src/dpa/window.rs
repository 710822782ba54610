//! A job's view of host memory, through a cache as on a card.
//!
//! A store reaches the host only at a write-back, a whole line at a time, and a load sees the
//! host's later stores only after an invalidation.

use std::iter::zip;
use std::sync::atomic::Ordering::Relaxed;

use dpa_rv64::{Access, CachedLine, EnvEvents, Shared};

use super::line_table::{self, Line, LineTable};
use crate::base::prelude::*;
use crate::memory::{HANDLE_BITS, MemoryAccess, Permissions, Region, Segment, View};

const LINE: u64 = line_table::LINE as u64;
const WORDS: usize = line_table::LINE / 8;
/// A job that ends keeps room for so many lines, for the next one.
const LINES_WORTH_KEEPING: usize = 256;

/// A window address is this bit, an mmap's handle, and an offset in the mmap.
const TAG: u64 = 1 << 63;
const OFFSET_BITS: u32 = 63 - HANDLE_BITS;

/// An mmap that lines can be fetched from without the device's lock.
struct Pinned {
    handle: u32,
    is_writable: bool,
    region: Region,
}

/// What a profile counts, since it last asked.
#[derive(Default)]
struct Traffic {
    fetches: u32,
    /// Fetches of one of the `recent` lines, which is how polling looks.
    refetches: u32,
    write_backs: u32,
    /// The last lines that were fetched, the oldest at `oldest`.
    recent: [u64; 32],
    oldest: usize,
}

impl Traffic {
    #[inline(never)]
    fn count_fetch(&mut self, line: u64) {
        self.fetches += 1;
        if self.recent.contains(&line) {
            self.refetches += 1;
        } else {
            self.recent[self.oldest] = line;
            self.oldest = (self.oldest + 1) % self.recent.len();
        }
    }
}

#[derive(Default)]
pub struct Window {
    /// When it is full, [`prepare`](Self::prepare) writes all lines back and drops them.
    table: LineTable,
    /// The places of the lines that have had a store since their last write-back.
    dirty: Vec<u16>,
    /// The address of the line that last became dirty, and whether those have not only risen.
    last_dirtied: u64,
    is_unsorted: bool,
    /// The mmaps that the job has used in this turn.
    pinned: Vec<Pinned>,
    traffic: Option<Box<Traffic>>,
}

pub fn contains(address: u64) -> bool {
    // Negative numbers and the fill of fresh memory have the tag too.
    address & TAG != 0 && address >> 48 != 0xffff && address >> 32 != 0xa5a5_a5a5
}

/// The handle of the mmap that a window address lies in.
pub fn handle_of(address: u64) -> u32 {
    ((address ^ TAG) >> OFFSET_BITS) as u32
}

fn offset_of(address: u64) -> u64 {
    address % (1 << OFFSET_BITS)
}

/// The host's address behind a window address.
pub fn host_address(memory: MemoryAccess<'_>, at: u64) -> Result<u64> {
    let (start, _) = memory.mmaps.get(memory.mmaps.by_handle(handle_of(at))?)?.range()?;
    Ok(start.wrapping_add(offset_of(at)))
}

/// The window address of `address` in an mmap. Only a base context's own function has a window.
pub fn open(memory: MemoryAccess<'_>, handle: u32, address: u64) -> Result<u64> {
    let id = memory.mmaps.by_handle(handle)?;
    let mmap = memory.mmap_of(Segment { mmap: id, address, len: 0 })?;
    let (start, len) = mmap.range()?;
    require!(
        NotPermitted,
        mmap.is_host_memory() || mmap.peer().is_some(),
        "{id} is not the host's memory"
    )?;
    let why = format_args!("{id} begins at {start:#x}, and a window needs a multiple of {LINE}");
    InvalidValue.unless(start.is_multiple_of(LINE), why)?;
    require!(InvalidValue, len < 1 << OFFSET_BITS, "{id} is too large for a window")?;
    Ok(TAG | u64::from(handle) << OFFSET_BITS | (address - start))
}

/// The host's bytes behind the window address `at`: at least `least` of them, and all up to the mmap's end.
fn host_bytes(memory: MemoryAccess<'_>, at: u64, least: u64, is_store: bool) -> Result<View<'_>> {
    let mmap = memory.mmaps.by_handle(handle_of(at))?;
    let (start, len) = memory.mmaps.get(mmap)?.range()?;
    let len = len.saturating_sub(offset_of(at)).max(least);
    let needed = if is_store { Permissions::LOCAL_READ_WRITE } else { Permissions::LOCAL_READ };
    memory.view(Segment { mmap, address: start + offset_of(at), len }, needed)
}

/// Says why an access through a window has trapped.
pub fn explain(memory: MemoryAccess<'_>, access: Access, address: u64, size: u64) -> String {
    match host_bytes(memory, address, size, access != Access::Load) {
        Err(error) => format!("is through an external pointer, and {error}"),
        Ok(_) => "is through an external pointer, which takes only plain loads and stores".into(),
    }
}

/// `host` is a line or the start of one.
#[inline(always)]
fn read_line(host: Shared<'_>, line: &mut [u8; line_table::LINE]) {
    match host.words::<WORDS>() {
        Some(words) => zip(line.as_chunks_mut().0, words)
            .for_each(|(to, from)| *to = from.load(Relaxed).to_ne_bytes()),
        None => host.read(&mut line[..host.len()]),
    }
}

#[inline(always)]
fn write_line(host: Shared<'_>, line: &[u8; line_table::LINE]) {
    match host.words::<WORDS>() {
        Some(words) => zip(words, line.as_chunks().0)
            .for_each(|(to, from)| to.store(u64::from_ne_bytes(*from), Relaxed)),
        None => host.write(&line[..host.len()]),
    }
}

#[inline(never)]
fn write_line_through(host: View<'_>, line: &[u8; line_table::LINE]) {
    if host.is_local() {
        write_line(host.bytes_to_write(), line);
    } else if let Err(error) = host.write(&line[..host.len() as usize]) {
        warn!("a kernel's write through its window is lost, since {error}");
    }
}

/// Brings in the line at `start` of an mmap that was imported over PCI, and returns its place.
///
/// An owner reports that a card raises no fault when the exporter has died. The line then reads as zeros.
#[cold]
fn fetch_over_pci(table: &mut LineTable, whole: View<'_>, start: u64) -> Option<usize> {
    let host = Some(whole.part(offset_of(start), LINE)).filter(|host| host.len() > 0)?;
    let bytes = host.to_vec().unwrap_or_else(|error| {
        warn!("a kernel reads zeros through its window, since {error}");
        vec![0; host.len() as usize]
    });
    let place = table.insert(start, bytes.len() as u8);
    table.data[place][..bytes.len()].copy_from_slice(&bytes);
    Some(place)
}

impl Window {
    /// Brings in the line of `address` if need be, and returns its place. A store gives the address of
    /// its instruction, and makes the line dirty. `None` means that [`prepare`](Self::prepare) must come first.
    #[inline(always)]
    pub fn fetch(&mut self, address: u64, store_site: Option<u32>) -> Option<usize> {
        let start = address / LINE * LINE;
        let found = self.table.find(start);
        if found.is_some_and(|place| {
            store_site.is_none() || self.table.lines[place].stored_at.is_some()
        }) {
            return found;
        }
        let permits = |pinned: &&Pinned| {
            pinned.handle == handle_of(address) && (pinned.is_writable || store_site.is_none())
        };
        let region = &self.pinned.iter().find(permits)?.region;
        let place = match (found, region.bytes()) {
            (Some(place), _) => place,
            (None, _) if self.table.is_full() => return None,
            (None, None) => fetch_over_pci(&mut self.table, region.view()?, start)?,
            (None, Some(whole)) => {
                let offset = offset_of(start) as usize;
                let host = whole
                    .part(offset, whole.len().saturating_sub(offset).clamp(1, line_table::LINE))?;
                let place = self.table.insert(start, host.len() as u8);
                read_line(host, &mut self.table.data[place]);
                place
            }
        };
        if let (Some(traffic), None) = (&mut self.traffic, found) {
            traffic.count_fetch(start);
        }
        if store_site.is_some() {
            self.table.lines[place].stored_at = store_site;
            self.is_unsorted |= start < self.last_dirtied && self.is_dirty();
            self.last_dirtied = start;
            self.dirty.push(place as u16);
        }
        Some(place)
    }

    /// Makes room for the line of `address`, and pins its mmap until [`unpin`](Self::unpin).
    pub fn prepare(&mut self, memory: MemoryAccess, address: u64, is_store: bool) -> Result<()> {
        if self.table.is_full() {
            self.write_back(memory)?;
            self.discard();
        }
        let handle = handle_of(address);
        let region = host_bytes(memory, address - offset_of(address), 1, is_store)?.pin();
        self.unpin_if(|other| other.handle == handle);
        self.pinned.push(Pinned { handle, is_writable: is_store, region });
        Ok(())
    }

    #[inline]
    pub fn has_pins(&self) -> bool {
        !self.pinned.is_empty()
    }

    /// Lets its mmaps be stopped. The caller must hold the device's lock.
    #[inline]
    pub fn unpin(&mut self) {
        if self.has_pins() {
            self.unpin_if(|_| true);
        }
    }

    #[cold]
    fn unpin_if(&mut self, is_dropped: impl Fn(&Pinned) -> bool) {
        for Pinned { region, .. } in self.pinned.extract_if(.., |pinned| is_dropped(pinned)) {
            if region.is_awaited() {
                CHANGED.notify_all();
            }
        }
    }

    /// The `size` bytes at `address`, in the line at `place`.
    #[inline]
    pub fn bytes(&mut self, place: usize, address: u64, size: usize) -> Option<&mut [u8]> {
        let (offset, len) = ((address % LINE) as usize, self.table.lines[place].len.into());
        self.table.data[place][..len].get_mut(offset..offset + size)
    }

    /// Lends the line at `place` to compiled code, unless its mmap ends inside it.
    #[inline]
    pub fn lend(&mut self, place: usize, has_evicted: bool) -> Option<CachedLine<'_>> {
        let is_whole = u64::from(self.table.lines[place].len) == LINE;
        let events = is_whole.then(|| self.take_events())?;
        Some(CachedLine { lines: &mut self.table.data, index: place, has_evicted, events })
    }

    pub fn start_counting(&mut self) {
        **self.traffic.get_or_insert_default() = Traffic::default();
    }

    /// The fetches, refetches and write-backs since the last call, if they are counted.
    #[inline]
    pub fn take_events(&mut self) -> EnvEvents {
        let Some(Traffic { fetches, refetches, write_backs, .. }) = self.traffic.as_deref_mut()
        else {
            return EnvEvents::default();
        };
        [fetches, refetches, write_backs].map(std::mem::take)
    }

    /// Writes the dirty lines to the host, in the order of their addresses.
    pub fn write_back(&mut self, memory: MemoryAccess<'_>) -> Result<()> {
        let LineTable { lines, data, .. } = &mut self.table;
        if std::mem::take(&mut self.is_unsorted) {
            self.dirty.sort_unstable_by_key(|&place| lines[usize::from(place)].address);
        }
        let mut written = 0;
        while let rest @ [first, ..] = &self.dirty[written..] {
            let first = lines[usize::from(*first)].address;
            let is_same_mmap =
                |&place: &u16| handle_of(lines[usize::from(place)].address) == handle_of(first);
            let of_one_mmap = &rest[..rest.partition_point(is_same_mmap)];
            let last = lines[usize::from(of_one_mmap[of_one_mmap.len() - 1])];
            let host =
                match host_bytes(memory, first, last.address - first + u64::from(last.len), true) {
                    Ok(host) => host,
                    Err(error) => {
                        self.dirty.drain(..written);
                        self.is_unsorted = true;
                        return Err(error);
                    }
                };
            // Whole lines of this process need no view each, unless a tool is told of each write.
            let whole = Some(host.bytes()).filter(|_| host.is_local() && !observe::is_on());
            for place in of_one_mmap.iter().copied().map(usize::from) {
                let line = &mut lines[place];
                line.stored_at = None;
                let offset = line.address - first;
                match whole.and_then(|whole| whole.part(offset as usize, line_table::LINE)) {
                    Some(to) => write_line(to, &data[place]),
                    None => write_line_through(host.part(offset, line.len.into()), &data[place]),
                }
            }
            written += of_one_mmap.len();
            if let Some(traffic) = &mut self.traffic {
                traffic.write_backs += of_one_mmap.len() as u32;
            }
        }
        self.dirty.clear();
        Ok(())
    }

    pub fn invalidate(&mut self) {
        if !self.is_dirty() {
            return self.table.clear();
        }
        self.table.retain(|line| line.stored_at.is_some());
        self.dirty.clear();
        self.dirty.extend(0..self.table.lines.len() as u16);
        self.is_unsorted = true;
    }

    #[inline]
    pub fn is_dirty(&self) -> bool {
        !self.dirty.is_empty()
    }

    /// The address of a store instruction that has had no write-back: that of the lowest line.
    #[inline]
    pub fn dirty_store(&self) -> Option<u32> {
        let lines = self.dirty.iter().map(|&place| &self.table.lines[usize::from(place)]);
        lines.min_by_key(|line| line.address)?.stored_at
    }

    /// Notes that time has passed since the lines were fetched.
    pub fn age(&mut self) {
        self.table.lines.iter_mut().for_each(|line| line.expects_fresh = u64::MAX);
    }

    pub fn discard(&mut self) {
        self.table.clear();
        self.dirty.clear();
    }

    /// Empties the window of a job that has ended.
    #[inline]
    pub fn reset(&mut self) {
        match self.table.lines.capacity() {
            0 => {}
            1..=LINES_WORTH_KEEPING => self.discard(),
            _ => *self = Self::default(),
        }
    }

    /// Copies the clean lines of a job that has ended, since a card's cache would still hold them.
    pub fn keep_lines_of(&mut self, ended: &Self) {
        let LineTable { lines, data, .. } = &ended.table;
        let new = lines.iter().filter(|line| self.table.find(line.address).is_none()).count();
        if self.table.lines.len() + new > line_table::CAPACITY {
            self.discard();
        }
        for (line, bytes) in lines.iter().zip(data).filter(|(line, _)| line.stored_at.is_none()) {
            let place =
                self.table.find(line.address).unwrap_or_else(|| self.table.insert(line.address, 0));
            let kept = &mut self.table.lines[place];
            (kept.len, kept.expects_fresh, self.table.data[place]) = (line.len, u64::MAX, *bytes);
        }
    }

    fn line(&self, address: u64) -> Option<(&Line, &[u8])> {
        let place = self.table.find(address / LINE * LINE)?;
        Some((&self.table.lines[place], &self.table.data[place]))
    }

    /// Whether a card could give a load other bytes than the host has now. `kept` has earlier jobs' lines.
    pub fn is_stale(&mut self, memory: MemoryAccess, kept: &Self, at: u64, size: usize) -> bool {
        let offset = (at % LINE) as usize;
        let bits = ((1 << size) - 1) << offset;
        let differs = |(line, bytes): (&Line, &[u8])| {
            let host = || host_bytes(memory, at, size as u64, false);
            let cached = bytes.get(offset..offset + size);
            line.expects_fresh & bits != 0
                && line.stored_at.is_none()
                && host()
                    .and_then(|host| host.part(0, size as u64).to_vec())
                    .is_ok_and(|now| Some(&now[..]) != cached)
        };
        let is_stale = self.line(at).or(kept.line(at)).is_some_and(differs);
        let place = self.fetch(at, None).or_else(|| {
            self.prepare(memory, at, false).ok()?;
            self.fetch(at, None)
        });
        if let Some(place) = place {
            self.table.lines[place].expects_fresh |= bits;
        }
        is_stale
    }
}
