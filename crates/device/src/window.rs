//! Reading and writing the host's memory directly.
#![allow(unsafe_code, reason = "the window is reached by address")]

use crate::intrinsics::{window_invalidate, window_writeback};
use crate::{DevSlice, DevSliceExt, DeviceCopy, Host, Region, sys};

/// Host memory, seen through the thread's cache.
///
/// Opening it drops what was cached, and dropping it writes back. A write-back covers whole 64-byte
/// lines, so no two threads, nor a thread and the host, may write to one line.
#[derive(Debug)]
pub struct Window<T: DeviceCopy>(DevSlice<T>);

impl<T: DeviceCopy> Window<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A copy of one element. Panics if there is no such element.
    #[inline]
    #[track_caller]
    pub fn get(&self, index: usize) -> T {
        self.0.get(index)
    }

    /// Replaces one element. Panics if there is no such element.
    #[inline]
    #[track_caller]
    pub fn set(&mut self, index: usize, value: T) {
        self.0.set(index, value);
    }

    /// A copy of each element in turn.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> {
        self.0.iter()
    }

    /// Gives the host what was written, and makes later reads see what the host has written.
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
    /// Opens it for loads and stores. It must be registered with a physical function.
    fn window(self) -> Window<T>;
}

impl<T: DeviceCopy> WindowExt<T> for Region<T, Host> {
    #[inline]
    fn window(self) -> Window<T> {
        let address = sys::doca_dpa_dev_mmap_get_external_ptr(self.mmap().raw(), self.address());
        window_invalidate();
        // SAFETY: the region's elements appear at that address.
        Window(unsafe { DevSlice::from_raw(address, self.len()) })
    }
}
