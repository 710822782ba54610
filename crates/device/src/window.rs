//! Reading and writing the host's memory directly.
//!
//! A DPA thread has one window, and `doca_dpa_dev_mmap_get_external_ptr` points it at one mmap. A
//! pointer into an mmap that was selected earlier is not valid, so each access first checks that its
//! own mmap is still the selected one.
#![allow(unsafe_code, reason = "the window is reached by address")]

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};

use crate::intrinsics::{window_invalidate, window_writeback};
use crate::{DevSlice, DevSliceCopyExt, DevSliceExt, DeviceCopy, Host, MmapHandle, Region, sys};

/// The latest selection of any thread: a serial number in the upper half, and the mmap in the lower.
///
/// Only threads have storage of their own, so this one word serves all entries. No value is stored
/// twice, so a thread that still finds the value that it left here has selected no other mmap since.
/// Another thread's selection costs it a reselection that it did not need, and nothing else.
static SELECTION: AtomicU64 = AtomicU64::new(0);

/// Records that this thread has selected `mmap`, and returns the value of [`SELECTION`] that says so.
fn record_selection(mmap: MmapHandle) -> u64 {
    static SERIAL: AtomicU32 = AtomicU32::new(1);
    let latest = SELECTION.load(Relaxed);
    if latest as u32 == mmap.raw() {
        return latest;
    }
    let selection = u64::from(SERIAL.fetch_add(1, Relaxed)) << 32 | u64::from(mmap.raw());
    SELECTION.store(selection, Relaxed);
    selection
}

/// A memory window: host memory that a kernel loads and stores directly, through the thread's
/// cache.
///
/// Opening it drops what was cached, and dropping it writes back. A write-back covers whole 64-byte
/// lines, so no two threads, nor a thread and the host, may write to one line.
///
/// A kernel may hold windows on several mmaps. Each change from one to another costs a write-back
/// and an invalidation, so copy between them in batches. If C code of the kernel takes an external
/// pointer meanwhile, open the window again.
#[derive(Debug)]
pub struct Window<T: DeviceCopy> {
    region: Region<T, Host>,
    /// Where the region appears while its mmap is selected.
    address: AtomicU64,
    /// The value of [`SELECTION`] when it last selected its mmap.
    selection: AtomicU64,
}

/// Points the thread's window at an mmap. Returns the address in the window, and the selection.
#[inline(never)]
fn select(mmap: MmapHandle, host_address: u64) -> (u64, u64) {
    // Cached lines belong to the mmap that was selected when they were fetched.
    window_writeback();
    let address = sys::doca_dpa_dev_mmap_get_external_ptr(mmap.raw(), host_address);
    window_invalidate();
    (address, record_selection(mmap))
}

impl<T: DeviceCopy> Window<T> {
    /// The elements, valid until this thread selects another mmap.
    #[inline(always)]
    fn elements(&self) -> DevSlice<T> {
        if self.selection.load(Relaxed) != SELECTION.load(Relaxed) {
            let (address, selection) = select(self.region.mmap(), self.region.address());
            self.address.store(address, Relaxed);
            self.selection.store(selection, Relaxed);
        }
        // SAFETY: the region's mmap is selected, so its elements appear at that address.
        unsafe { DevSlice::from_raw(self.address.load(Relaxed), self.len()) }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.region.len()
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.region.is_empty()
    }

    /// A copy of one element. Panics if there is no such element.
    #[inline]
    #[track_caller]
    pub fn get(&self, index: usize) -> T {
        self.elements().get(index)
    }

    /// Replaces one element. Panics if there is no such element.
    #[inline]
    #[track_caller]
    pub fn set(&mut self, index: usize, value: T) {
        self.elements().set(index, value);
    }

    /// A copy of each element in turn.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The `len` elements from `start` on. Panics if they are not all inside.
    #[inline]
    #[track_caller]
    fn part(&self, start: usize, len: usize) -> DevSlice<T> {
        self.elements().slice(start..start.saturating_add(len))
    }

    /// Fills `to` from the elements from `start` on. Panics if there are too few.
    #[inline]
    #[track_caller]
    pub fn read(&self, start: usize, to: &mut [T]) {
        self.part(start, to.len()).copy_to_slice(to);
    }

    /// Copies `from` over the elements from `start` on. Panics if there are too few.
    #[inline]
    #[track_caller]
    pub fn write(&mut self, start: usize, from: &[T]) {
        self.part(start, from.len()).copy_from_slice(from);
    }

    /// As [`read`](Self::read), into the heap.
    #[inline]
    #[track_caller]
    pub fn read_to_heap(&self, start: usize, to: DevSlice<T>) {
        to.copy_from(self.part(start, to.len()));
    }

    /// As [`write`](Self::write), from the heap.
    #[inline]
    #[track_caller]
    pub fn write_from_heap(&mut self, start: usize, from: DevSlice<T>) {
        self.part(start, from.len()).copy_from(from);
    }

    /// Writes this thread's stores back to the host, and invalidates the cache so that later loads
    /// see the host's.
    #[inline]
    pub fn sync(&mut self) {
        window_writeback();
        window_invalidate();
    }
}

impl<T: DeviceCopy> Drop for Window<T> {
    #[inline]
    fn drop(&mut self) {
        window_writeback();
    }
}

/// What a kernel can do with registered host memory.
pub trait WindowExt<T: DeviceCopy> {
    /// Opens a window on the region, which must be registered with a physical function.
    #[doc(alias = "doca_dpa_dev_mmap_get_external_ptr")]
    fn window(self) -> Window<T>;
}

impl<T: DeviceCopy> WindowExt<T> for Region<T, Host> {
    #[inline]
    fn window(self) -> Window<T> {
        let (address, selection) = select(self.mmap(), self.address());
        Window { region: self, address: address.into(), selection: selection.into() }
    }
}
