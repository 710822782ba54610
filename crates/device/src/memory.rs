//! Reading and writing the DPA's heap.
#![allow(unsafe_code, reason = "the heap is reached by address")]

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicU64, compiler_fence};

use crate::{BufArrayHandle, DevPtr, DevSlice, DeviceCopy, MmapHandle, Place, Region};

/// The pointer for an address. On the host it must not be a device address.
#[inline(always)]
#[cfg_attr(not(target_os = "none"), track_caller)]
pub(crate) fn pointer<T>(address: u64) -> *mut T {
    #[cfg(not(target_os = "none"))]
    {
        /// Where a DPA has its code, statics, stacks and heap. A Linux process of today has nothing there.
        const DEVICE: core::ops::Range<u64> = 0x4000_0000..1 << 32;
        /// What a zeroed handle points to.
        const NULL: core::ops::Range<u64> = 0..0x1_0000;
        assert!(
            size_of::<T>() == 0 || !(DEVICE.contains(&address) || NULL.contains(&address)),
            "{address:#x} is a device address, which only a kernel on the DPA can use: \
             on the host, copy with `Buffer::read` and `Buffer::write`, or run the entry through its handle"
        );
    }
    address as *mut T
}

/// What a kernel can do with one value in the heap.
pub trait DevPtrExt<T> {
    /// A copy of the value.
    fn read(self) -> T;
    /// Replaces the value.
    fn write(self, value: T);
}

impl<T: DeviceCopy> DevPtrExt<T> for DevPtr<T> {
    #[inline(always)]
    #[cfg_attr(not(target_os = "none"), track_caller)]
    fn read(self) -> T {
        // SAFETY: a `DevPtr` is the address of a `T`, and any bits are one.
        unsafe { pointer::<T>(self.address()).read_volatile() }
    }

    #[inline(always)]
    #[cfg_attr(not(target_os = "none"), track_caller)]
    fn write(self, value: T) {
        crate::assert_device_copy::<T>();
        // SAFETY: a `DevPtr` is the address of a `T` that is never lent out as a reference.
        unsafe { pointer::<T>(self.address()).write_volatile(value) }
    }
}

/// Atomic updates of a word in the heap. Each returns the previous value.
pub trait DevAtomicExt {
    /// Adds `value` to the word, wrapping on overflow.
    fn fetch_add(self, value: u64) -> u64;
    /// Stores `value` in the word.
    fn swap(self, value: u64) -> u64;
    /// Stores `new` if the word is `current`, and says whether it did.
    ///
    /// This compiles to LR/SC, which one user reports that a BlueField-3 lacks. The other two and
    /// [`SpinLock`](crate::SpinLock) use AMOs.
    fn compare_exchange(self, current: u64, new: u64) -> Result<u64, u64>;
}

#[inline(always)]
#[track_caller]
pub(crate) fn atomic<'a>(word: DevPtr<u64>) -> &'a AtomicU64 {
    // SAFETY: a `DevPtr<u64>` is the address of an aligned word.
    unsafe { AtomicU64::from_ptr(pointer(word.address())) }
}

impl DevAtomicExt for DevPtr<u64> {
    #[inline]
    fn fetch_add(self, value: u64) -> u64 {
        atomic(self).fetch_add(value, SeqCst)
    }

    #[inline]
    fn swap(self, value: u64) -> u64 {
        atomic(self).swap(value, SeqCst)
    }

    #[inline]
    fn compare_exchange(self, current: u64, new: u64) -> Result<u64, u64> {
        atomic(self).compare_exchange(current, new, SeqCst, SeqCst)
    }
}

/// What a kernel can do with an array in the heap. An index out of bounds panics.
pub trait DevSliceExt<T: DeviceCopy>: Copy {
    /// A copy of one element.
    fn get(self, index: usize) -> T;
    /// Replaces one element.
    fn set(self, index: usize, value: T);
    /// A copy of each element in turn.
    fn iter(self) -> impl ExactSizeIterator<Item = T>;
}

impl<T: DeviceCopy> DevSliceExt<T> for DevSlice<T> {
    #[inline(always)]
    #[track_caller]
    fn get(self, index: usize) -> T {
        self.at(index).read()
    }

    #[inline(always)]
    #[track_caller]
    fn set(self, index: usize, value: T) {
        self.at(index).write(value);
    }

    #[inline(always)]
    fn iter(self) -> impl ExactSizeIterator<Item = T> {
        (0..self.len()).map(move |index| self.get(index))
    }
}

/// Bulk copies to and from an array in the heap, which move whole words where they can.
///
/// Each panics if the two lengths differ, so [`slice`](DevSlice::slice) the longer side.
pub trait DevSliceCopyExt<T: DeviceCopy> {
    /// Copies all the elements into `to`.
    fn copy_to_slice(self, to: &mut [T]);
    /// Replaces all the elements with those of `from`.
    fn copy_from_slice(self, from: &[T]);
    /// Replaces all the elements with those of `from`, which may overlap them.
    #[doc(alias("memcpy", "memmove"))]
    fn copy_from(self, from: DevSlice<T>);
    /// Sets each element to `value`.
    #[doc(alias = "memset")]
    fn fill(self, value: T);
}

/// # Safety
/// Each pointer must be valid for as many elements as come with it.
#[inline]
#[track_caller]
unsafe fn copy<T: DeviceCopy>((to, len): (*mut T, usize), (from, from_len): (*const T, usize)) {
    crate::assert_device_copy::<T>();
    assert!(len == from_len, "the source's length is {from_len} but the destination's is {len}");
    // Between these fences, the copy is neither merged with another access nor moved past one.
    compiler_fence(SeqCst);
    // SAFETY: the caller vouches for both ranges.
    unsafe { core::ptr::copy(from, to, len) };
    compiler_fence(SeqCst);
}

#[inline(always)]
#[cfg_attr(not(target_os = "none"), track_caller)]
fn start_of<T: DeviceCopy>(slice: DevSlice<T>) -> *mut T {
    if slice.is_empty() { core::ptr::dangling_mut() } else { pointer(slice.address()) }
}

impl<T: DeviceCopy> DevSliceCopyExt<T> for DevSlice<T> {
    #[inline]
    #[track_caller]
    fn copy_to_slice(self, to: &mut [T]) {
        // SAFETY: a `DevSlice` is the address of that many `T`, and any bits are one.
        unsafe { copy((to.as_mut_ptr(), to.len()), (start_of(self), self.len())) }
    }

    #[inline]
    #[track_caller]
    fn copy_from_slice(self, from: &[T]) {
        // SAFETY: a `DevSlice` is the address of that many `T`, never lent out as a reference.
        unsafe { copy((start_of(self), self.len()), (from.as_ptr(), from.len())) }
    }

    #[inline]
    #[track_caller]
    fn copy_from(self, from: DevSlice<T>) {
        // SAFETY: as in the two methods above.
        unsafe { copy((start_of(self), self.len()), (start_of(from), from.len())) }
    }

    #[inline]
    fn fill(self, value: T) {
        crate::assert_device_copy::<T>();
        let start = start_of(self);
        compiler_fence(SeqCst);
        // SAFETY: as above.
        (0..self.len()).for_each(|index| unsafe { start.add(index).write(value) });
        compiler_fence(SeqCst);
    }
}

/// DOCA's `struct doca_dpa_dev_buf`, which is packed.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Buf {
    address: u64,
    len: u64,
    mmap: u32,
    reserved: [u8; 12],
}

/// What a kernel can do with an array of buffers.
pub trait BufArrayExt<T, P> {
    /// One of the buffers. Panics if there is no such buffer.
    fn get(self, index: usize) -> Region<T, P>;
}

impl<T: DeviceCopy, P: Place> BufArrayExt<T, P> for BufArrayHandle<T, P> {
    #[inline]
    #[track_caller]
    fn get(self, index: usize) -> Region<T, P> {
        crate::raw::check_index(index, self.len());
        // SAFETY: the handle is the address of a pointer to `len` buffers, each a run of `T` in `P`.
        unsafe {
            let buf = pointer::<*const Buf>(self.raw()).read().add(index).read();
            let len = buf.len as usize / size_of::<T>();
            Region::from_raw(MmapHandle::from_raw(buf.mmap), buf.address, len)
        }
    }
}
