//! The local memory of the host's operations: buffers, their pools, ranges of mmaps, and lists.

mod cache;
mod list;
mod pool;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::{fmt, ptr, slice};

pub(crate) use cache::{BufCache, Purpose};
use doca_sys as sys;
pub(crate) use list::{Buffers, Span};
pub use list::{MmapRange, SgList};
pub use pool::BufPool;

use crate::error::ensure;
use crate::resource::Resource;
use crate::{Access, Device, DeviceCopy, Error, Failed, Host, Lend, Mmap, Result};

/// A registered host buffer: the local source or destination of an operation.
/// [`Buffer`](crate::Buffer) is memory in the DPA's heap.
///
/// No peer or kernel can access it by itself. An operation takes the buffer and gives it back, so
/// whoever holds one may use it as a slice.
///
/// Registering is slow on a card, so register once: take buffers from a [`BufPool`], or
/// [split](Self::split_off) a large one. [`HostMemory`](crate::HostMemory) makes a buffer of memory
/// that the program has already.
#[doc(alias("HostBuf", "ibv_sge", "doca_buf"))]
pub struct Buf {
    block: Arc<Block>,
    /// No other `Buf` overlaps the `capacity` bytes from here on.
    address: usize,
    capacity: usize,
    pub(crate) len: usize,
}

/// What the parts of a split buffer share.
struct Block {
    mmap: Resource<sys::doca_mmap>,
    /// For a buffer of a pool, gives it back when the last part is dropped.
    _lease: Option<pool::Lease>,
}

impl Buf {
    /// Allocates `len` zero bytes, and registers them with `device`.
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        Mmap::<u8, _>::for_host_only(device, len, Access::LOCAL).map(Self::from_mmap)
    }

    /// As [`new`](Self::new), for the source of a Comch [producer](crate::comch::Producer), to which
    /// NVIDIA's programs give a PCI permission.
    pub fn for_producer(device: &Device, len: usize) -> Result<Self> {
        Mmap::<u8, _>::for_host_only(device, len, Access::PCI_READ_ONLY).map(Self::from_mmap)
    }

    /// `mmap` must be writable, and unknown to peers and kernels.
    pub(crate) fn from_mmap<T: DeviceCopy>(mmap: Mmap<T, Host>) -> Self {
        let bytes = mmap.handle().bytes();
        let block = Arc::new(Block { mmap: mmap.resource, _lease: None });
        Self { block, address: bytes.address() as usize, capacity: bytes.len(), len: bytes.len() }
    }

    /// Registers a copy of `bytes`.
    pub fn copy_of(device: &Device, bytes: &[u8]) -> Result<Self> {
        let mut buf = Self::new(device, bytes.len())?;
        buf.copy_from_slice(bytes);
        Ok(buf)
    }

    /// Registers a copy of one value, such as a request to send.
    pub fn of<T: DeviceCopy>(device: &Device, value: &T) -> Result<Self> {
        Self::copy_of(device, bytes_of(value))
    }

    /// Replaces the contents with `bytes`, and sets the length to theirs.
    pub fn set_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.set_len(bytes.len()).map(|()| self.copy_from_slice(bytes))
    }

    /// Replaces the contents with one value, and sets the length to its size.
    pub fn set_value<T: DeviceCopy>(&mut self, value: &T) -> Result<()> {
        self.set_bytes(bytes_of(value))
    }

    /// Reads the buffer as one `T`, whose size must be the buffer's length.
    pub fn value<T: DeviceCopy>(&self) -> Result<T> {
        value_of(self)
    }

    /// The most bytes that the buffer can hold, which is the longest message that it can receive.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Sets the length, which is how many bytes a send, write or read transfers.
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        let capacity = self.capacity();
        ensure(len <= capacity, format_args!("{len} bytes do not fit in a buffer of {capacity}"))?;
        self.len = len;
        Ok(())
    }

    /// Cuts the buffer in two at byte `at` of its capacity, and returns the second part. Nothing is
    /// copied or registered, and each part can go into an operation of its own.
    pub fn split_off(&mut self, at: usize) -> Result<Self> {
        let Self { address, capacity, len, .. } = *self;
        ensure(
            at <= capacity,
            format_args!("a buffer of {capacity} bytes cannot be split at {at}"),
        )?;
        (self.capacity, self.len) = (at, len.min(at));
        let block = self.block.clone();
        Ok(Self {
            block,
            address: address + at,
            capacity: capacity - at,
            len: len.saturating_sub(at),
        })
    }

    /// Cuts the buffer into parts of `size` bytes of capacity, of which the last may be smaller.
    ///
    /// # Panics
    /// If `size` is 0.
    pub fn into_chunks(self, size: usize) -> impl Iterator<Item = Self> {
        assert!(size > 0, "a chunk needs at least one byte");
        let mut rest = Some(self).filter(|buf| buf.capacity > 0);
        std::iter::from_fn(move || {
            let mut chunk = rest.take()?;
            rest = chunk.split_off(size).ok().filter(|rest| rest.capacity > 0);
            Some(chunk)
        })
    }

    /// Undoes a split: appends the part that came right after this one. The length then reaches to
    /// the end of the data of `next`, if that has any. A failure gives `next` back.
    #[doc(alias = "unsplit")]
    pub fn join(&mut self, next: Self) -> std::result::Result<(), Failed> {
        if !Arc::ptr_eq(&self.block, &next.block) || self.address + self.capacity != next.address {
            let error =
                Error::Invalid("only neighbouring parts of one buffer can be joined".into());
            return Err(Failed::new(error, Buffers::One(next)));
        }
        if next.len > 0 {
            self.len = self.capacity + next.len;
        }
        self.capacity += next.capacity;
        Ok(())
    }

    /// The `doca_mmap` that holds the buffer, which is valid while this value lives. `as_mut_ptr`
    /// gives the address. Do not export, stop or destroy the mmap.
    pub fn as_raw(&self) -> *mut sys::doca_mmap {
        self.block.mmap.raw()
    }

    /// Calls `call` with the [raw pointer](Self::as_raw), as [`Mmap::with_raw`] does.
    pub fn with_raw<R>(&self, call: impl FnOnce(*mut sys::doca_mmap) -> R) -> R {
        let _locks = self.block.mmap.label().lock_with([]);
        call(self.as_raw())
    }

    /// Drops the buffer, and returns the error that the drop would log.
    pub fn close(self) -> Result<()> {
        let keep_alive = self.block.mmap.keep();
        drop(self);
        keep_alive.close()
    }

    /// The bytes that an operation uses. A receive may fill the whole capacity.
    #[inline]
    pub(crate) fn span_for(&self, is_for_receive: bool) -> Span<'_> {
        let len = if is_for_receive { self.capacity } else { self.len };
        Span { mmap: &self.block.mmap, address: self.address as u64, len }
    }

    fn start(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address)
    }
}

/// Reads bytes as one `T`, whose size must be their number.
pub(crate) fn value_of<T: DeviceCopy>(bytes: &[u8]) -> Result<T> {
    let (len, size) = (bytes.len(), size_of::<T>());
    if len != size {
        return Err(Error::bad_message(format_args!("{len} bytes are no value of {size}")));
    }
    // SAFETY: there are that many bytes, and any bytes are a value of a `DeviceCopy` type.
    Ok(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
}

pub(crate) fn bytes_of<T: DeviceCopy>(value: &T) -> &[u8] {
    dpa_types::assert_device_copy::<T>();
    // SAFETY: a `DeviceCopy` type has no padding, so each of its bytes is initialised.
    unsafe { slice::from_raw_parts(ptr::from_ref(value).cast(), size_of::<T>()) }
}

impl fmt::Debug for Buf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buf = f.debug_struct("Buf");
        buf.field("len", &self.len).field("capacity", &self.capacity).finish_non_exhaustive()
    }
}

impl Deref for Buf {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are initialised, and the device touches them only while an operation
        // owns the buffer.
        unsafe { slice::from_raw_parts(self.start(), self.len) }
    }
}

impl DerefMut for Buf {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and no other value points at the bytes.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }
}
