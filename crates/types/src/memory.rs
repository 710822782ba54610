//! Typed addresses of memory that a kernel can reach.
#![allow(unsafe_code, reason = "each address is plain data")]

use core::fmt::Debug;
use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};

use crate::{CType, DeviceCopy, MmapHandle};

/// Where registered memory lies: [`Heap`], [`Host`] or [`Remote`].
pub trait Place: Copy + Debug + Send + Sync + 'static + sealed::Sealed {}

/// A [`Place`] on this side of a connection.
pub trait Local: Place {}

/// The DPA's own memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heap {}

/// The memory of the host program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {}

/// Memory that a peer exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remote {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Heap {}
    impl Sealed for super::Host {}
    impl Sealed for super::Remote {}
}
impl Place for Heap {}
impl Place for Host {}
impl Place for Remote {}
impl Local for Heap {}
impl Local for Host {}

/// The address of one `T` in the DPA's heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[doc(alias = "doca_dpa_dev_uintptr_t")]
pub struct DevPtr<T> {
    address: u64,
    element: PhantomData<T>,
}

impl<T> DevPtr<T> {
    /// Wraps an address.
    ///
    /// # Safety
    /// Whenever a kernel uses the result, the address must be that of a `T` in the DPA's heap.
    pub const unsafe fn from_raw(address: u64) -> Self {
        Self { address, element: PhantomData }
    }

    /// The address on the device.
    pub const fn address(self) -> u64 {
        self.address
    }
}

/// The address and length of an array of `T` in the DPA's heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DevSlice<T> {
    start: DevPtr<T>,
    len: u64,
}

impl<T: DeviceCopy> DevSlice<T> {
    /// Wraps an address and a number of elements.
    ///
    /// # Safety
    /// As for [`DevPtr::from_raw`], for each element.
    pub const unsafe fn from_raw(address: u64, len: usize) -> Self {
        Self { start: DevPtr { address, element: PhantomData }, len: len as u64 }
    }

    /// The address of the first element.
    pub const fn address(self) -> u64 {
        self.start.address
    }

    /// The number of elements.
    pub const fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there is no element.
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The address of one element. Panics if there is no such element.
    #[inline]
    #[track_caller]
    pub fn at(self, index: usize) -> DevPtr<T> {
        crate::raw::check_index(index, self.len());
        DevPtr { address: self.address() + (index * size_of::<T>()) as u64, element: PhantomData }
    }

    /// Some of the elements. Panics if the range is not inside.
    #[inline]
    #[track_caller]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        let (address, len) = subrange::<T>(self.address(), self.len, range);
        Self { start: DevPtr { address, element: PhantomData }, len }
    }
}

#[inline]
#[track_caller]
fn subrange<T>(address: u64, len: u64, range: impl RangeBounds<usize>) -> (u64, u64) {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len as usize,
    };
    if start > end || end > len as usize {
        range_out_of_bounds(start, end, len);
    }
    (address + (start * size_of::<T>()) as u64, (end - start) as u64)
}

#[cold]
#[inline(never)]
#[track_caller]
fn range_out_of_bounds(start: usize, end: usize, len: u64) -> ! {
    panic!("range out of bounds: the len is {len} but the range is {start}..{end}")
}

/// A range of a memory region, as a scatter-gather element is in verbs: an array of `T` for RDMA
/// and copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
#[doc(alias = "ibv_sge")]
pub struct Region<T, P = Heap> {
    address: u64,
    len: u64,
    mmap: MmapHandle,
    reserved: u32,
    element: PhantomData<(T, P)>,
}

impl<T: DeviceCopy, P: Place> Region<T, P> {
    /// Wraps `len` elements at `address` in `mmap`.
    ///
    /// # Safety
    /// Whenever a kernel uses the result, the range must be aligned for `T` and lie in `P`.
    pub const unsafe fn from_raw(mmap: MmapHandle, address: u64, len: usize) -> Self {
        Self { address, len: len as u64, mmap, reserved: 0, element: PhantomData }
    }

    /// The handle of the memory region.
    pub const fn mmap(self) -> MmapHandle {
        self.mmap
    }

    /// The address of the first element, in the address space of `P`.
    pub const fn address(self) -> u64 {
        self.address
    }

    /// The number of elements.
    pub const fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there is no element.
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Some of the elements. Panics if the range is not inside.
    #[inline]
    #[track_caller]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        let (address, len) = subrange::<T>(self.address, self.len, range);
        Self { address, len, ..self }
    }

    /// The region's memory as bytes.
    pub const fn bytes(self) -> Region<u8, P> {
        // SAFETY: it is the same range, and bytes need no alignment.
        unsafe { Region::from_raw(self.mmap, self.address, self.len() * size_of::<T>()) }
    }
}

impl<T: DeviceCopy> Region<T, Heap> {
    /// The region's memory as a slice that a kernel can read and write.
    pub const fn as_slice(self) -> DevSlice<T> {
        // SAFETY: the range lies in the heap.
        unsafe { DevSlice::from_raw(self.address, self.len()) }
    }
}

/// An array of buffers of `T`, each a part of one memory region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
#[doc(alias = "doca_dpa_dev_buf_arr_t")]
pub struct BufArrayHandle<T, P = Heap> {
    raw: u64,
    len: u64,
    element: PhantomData<(T, P)>,
}

impl<T: DeviceCopy, P: Place> BufArrayHandle<T, P> {
    /// Wraps DOCA's handle of an array of `len` buffers.
    ///
    /// # Safety
    /// Whenever a kernel uses the result, each buffer must be fit for [`Region::from_raw`].
    pub const unsafe fn from_raw(raw: u64, len: usize) -> Self {
        Self { raw, len: len as u64, element: PhantomData }
    }

    /// The number that DOCA's C calls use.
    pub const fn raw(self) -> u64 {
        self.raw
    }

    /// The number of buffers.
    pub const fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there is no buffer.
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }
}

// SAFETY: it is one integer.
unsafe impl<T: DeviceCopy> DeviceCopy for DevPtr<T> {
    const C_TYPE: CType = CType::named("doca_dpa_dev_uintptr_t");
}

// SAFETY: it is two `u64`.
unsafe impl<T: DeviceCopy> DeviceCopy for DevSlice<T> {
    const C_TYPE: CType = CType::named("struct dpa_slice");
}

// SAFETY: it is two `u64` and two `u32`.
unsafe impl<T: DeviceCopy, P: Place> DeviceCopy for Region<T, P> {
    const C_TYPE: CType = CType::named("struct dpa_region");
}

// SAFETY: it is two `u64`.
unsafe impl<T: DeviceCopy, P: Place> DeviceCopy for BufArrayHandle<T, P> {
    const C_TYPE: CType = CType::named("struct dpa_buf_array");
}
