//! Guest memory: one flat reservation of address space, with bounds tables in front of it.
#![allow(unsafe_code, reason = "guest memory is a raw mapping")]

use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::Shared;

/// Mappings begin at multiples of this. They may end at any byte.
pub const GRANULE: u64 = 128;

const SPACE: u64 = 1 << 32;
/// The last bytes are never mapped, so that a range which wraps around begins in no mapping.
pub(crate) const NEVER_MAPPED: u64 = 4096;
const GRANULES: usize = (SPACE / GRANULE) as usize;
/// The size of one table. The reservation holds the read table, the write table, then the memory.
pub(crate) const TABLE_SIZE: usize = GRANULES * size_of::<u32>();
/// From this size, a mapping is worth the system calls that release its pages.
const LARGE_MAPPING: u64 = 64 << 10;

/// The accesses that a mapping permits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// Loads.
    Read,
    /// Loads, stores and atomics.
    ReadWrite,
}

/// A 4 GiB address space that many host threads may use at once.
///
/// Two tables say, for each granule, where its mapping ends for reading and for writing. The host's pages stay
/// mapped whatever the tables say, so an access that races with [`unmap`](Self::unmap) is harmless.
#[derive(Debug)]
pub struct Memory {
    reservation: *mut u8,
}

// SAFETY: the reservation is owned, and is only reached through atomics and `Shared`.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

/// An atomic integer of a width that one instruction can load or store.
pub(crate) trait Cell {
    fn get(&self) -> u64;
    fn set(&self, value: u64);
}

macro_rules! cells {
    ($($atomic:ty),*) => {$(
        impl Cell for $atomic {
            #[inline(always)]
            fn get(&self) -> u64 {
                self.load(Relaxed).into()
            }

            #[inline(always)]
            fn set(&self, value: u64) {
                self.store(value as _, Relaxed);
            }
        }
    )*};
}
cells!(AtomicU8, AtomicU16, AtomicU32, AtomicU64);

impl Memory {
    /// The bytes of address space that each `Memory` takes. Only touched pages take real memory.
    pub const RESERVATION: usize = 2 * TABLE_SIZE + SPACE as usize;

    /// No mapping reaches past this address.
    pub const END: u64 = SPACE - NEVER_MAPPED;

    /// Reserves an address space in which nothing is mapped.
    pub fn new() -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new anonymous mapping aliases nothing.
        let start = unsafe {
            libc::mmap(std::ptr::null_mut(), Self::RESERVATION, protection, flags, -1, 0)
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // Huge pages would make the sparse tables dense, and a core dump would be gigabytes.
        for advice in [libc::MADV_NOHUGEPAGE, libc::MADV_DONTDUMP] {
            // SAFETY: the range is ours, and this advice leaves its contents alone.
            unsafe { libc::madvise(start, Self::RESERVATION, advice) };
        }
        Ok(Self { reservation: start.cast() })
    }

    fn set_limits(&self, protection: Protection, address: u64, len: u64, is_accessible: bool) {
        let end = address.checked_add(len).filter(|&end| end <= Self::END);
        let end = end.filter(|_| address.is_multiple_of(GRANULE)).expect("the range can be mapped");
        let granules = (address / GRANULE) as usize..end.div_ceil(GRANULE) as usize;
        let limit = if is_accessible { end as u32 } else { 0 };
        self.view().table(protection)[granules]
            .iter()
            .for_each(|entry| entry.store(limit, Relaxed));
    }

    /// Maps a range for the guest, and returns its bytes for the caller to fill.
    ///
    /// # Panics
    /// If the range passes [`END`](Self::END) or does not begin at a multiple of [`GRANULE`].
    pub fn map(&self, address: u64, len: u64, protection: Protection) -> Shared<'_> {
        self.set_limits(Protection::Read, address, len, true);
        self.set_limits(Protection::ReadWrite, address, len, protection == Protection::ReadWrite);
        // SAFETY: `set_limits` has checked that the range is inside the reservation.
        unsafe { Shared::from_raw(self.view().host(address), len as usize) }
    }

    /// Unmaps a whole mapping. A large one is also [released](Self::release). Panics as `map` does.
    pub fn unmap(&self, address: u64, len: u64) {
        self.set_limits(Protection::Read, address, len, false);
        self.set_limits(Protection::ReadWrite, address, len, false);
        if len >= LARGE_MAPPING {
            self.release(address..address + len);
        }
    }

    /// Returns to the system the whole pages of a range that holds no mapping, and those of its bounds.
    ///
    /// # Panics
    /// If the range passes [`END`](Self::END).
    pub fn release(&self, range: Range<u64>) {
        assert!(range.end <= Self::END, "the range is inside the address space");
        let (start, end) = (range.start as usize, range.end as usize);
        let entries = [start.div_ceil(GRANULE as usize), end / GRANULE as usize]
            .map(|index| index * size_of::<u32>());
        // SAFETY: this only reads a constant.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        for (base, [start, end]) in
            [(0, entries), (TABLE_SIZE, entries), (2 * TABLE_SIZE, [start, end])]
        {
            let (start, end) = (start.next_multiple_of(page), end / page * page);
            if start < end {
                // SAFETY: the pages are inside the reservation, and stay mapped: they read as zero.
                unsafe {
                    libc::madvise(
                        self.reservation.add(base + start).cast(),
                        end - start,
                        libc::MADV_DONTNEED,
                    )
                };
            }
        }
    }

    /// The bytes of a range, if it lies in one mapping that permits `protection`.
    #[inline(always)]
    pub fn bytes(&self, address: u64, len: u64, protection: Protection) -> Option<Shared<'_>> {
        let end = address.checked_add(len).filter(|&end| end <= SPACE)?;
        let is_accessible = len == 0 || end <= self.view().limit(address, protection);
        // SAFETY: the range is inside the reservation.
        is_accessible.then(|| unsafe { Shared::from_raw(self.view().host(address), len as usize) })
    }

    #[inline(always)]
    pub(crate) fn view(&self) -> View<'_> {
        View(self.reservation, PhantomData)
    }
}

/// A `&Memory` that holds the reservation's address directly, which saves a load on each access.
#[derive(Clone, Copy)]
pub(crate) struct View<'a>(*mut u8, PhantomData<&'a Memory>);

impl<'a> View<'a> {
    #[inline(always)]
    fn table(self, protection: Protection) -> &'a [AtomicU32; GRANULES] {
        let offset = if protection == Protection::Read { 0 } else { TABLE_SIZE };
        // SAFETY: both tables lie at the start of the reservation, which lives for `'a`.
        unsafe { &*self.0.add(offset).cast() }
    }

    /// The end of the mapping that covers the granule of the low 32 bits of `address`, or 0.
    #[inline(always)]
    fn limit(self, address: u64, protection: Protection) -> u64 {
        self.table(protection)[(address as u32 / GRANULE as u32) as usize].load(Relaxed).into()
    }

    /// The start of the reservation.
    #[cfg(feature = "jit")]
    pub(crate) fn start(self) -> *mut u8 {
        self.0
    }

    #[inline(always)]
    fn host(self, address: u64) -> *mut u8 {
        self.0.wrapping_add(2 * TABLE_SIZE).wrapping_add(address as usize)
    }

    /// The cell at `address`, if it is aligned and its mapping permits `protection`.
    #[inline(always)]
    pub(crate) fn cell<C: Cell>(self, address: u64, protection: Protection) -> Option<&'a C> {
        let size = size_of::<C>() as u64;
        // An aligned cell cannot wrap around, and one beyond the space is past every limit.
        let is_accessible =
            address.is_multiple_of(size) && address | (size - 1) < self.limit(address, protection);
        // SAFETY: the address is aligned and inside the reservation, and every `Cell` is an atomic.
        is_accessible.then(|| unsafe { &*self.host(address).cast() })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing borrows from it any more.
        unsafe { libc::munmap(self.reservation.cast(), Self::RESERVATION) };
    }
}
