//! The local buffer of an operation on the host.

use std::ops::{Deref, DerefMut};
use std::{ptr, slice};

use crate::error::ensure;
use crate::{Access, Device, DeviceCopy, Host, Lend, Mmap, Result};

/// A registered host buffer: the local source or destination of an operation.
/// [`Buffer`](crate::Buffer) is memory in the DPA's heap.
///
/// No peer or kernel can access it by itself. An operation takes the buffer and gives it back, so
/// whoever holds one may use it as a slice. Registering is slow on a card: reuse buffers.
#[derive(Debug)]
#[doc(alias("HostBuf", "ibv_sge", "doca_buf"))]
pub struct Buf {
    pub(crate) mmap: Box<Mmap<u8, Host>>,
    pub(crate) len: usize,
}

impl Buf {
    /// Allocates `len` zero bytes, and registers them with `device`.
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        Ok(Self { mmap: Box::new(Mmap::for_host_only(device, len, Access::LOCAL)?), len })
    }

    /// Registers a copy of `bytes`.
    pub fn copy_of(device: &Device, bytes: &[u8]) -> Result<Self> {
        let mut buf = Self::new(device, bytes.len())?;
        buf.copy_from_slice(bytes);
        Ok(buf)
    }

    /// Registers a copy of one value, such as a request to send.
    pub fn of<T: DeviceCopy>(device: &Device, value: &T) -> Result<Self> {
        // SAFETY: a `DeviceCopy` type has no padding, so each of its bytes is initialised.
        let bytes =
            unsafe { std::slice::from_raw_parts(std::ptr::from_ref(value).cast(), size_of::<T>()) };
        Self::copy_of(device, bytes)
    }

    /// Reads the buffer as one `T`, whose size must be the buffer's length.
    pub fn value<T: DeviceCopy>(&self) -> Result<T> {
        let (len, size) = (self.len, size_of::<T>());
        crate::error::ensure(len == size, format_args!("{len} bytes are no value of {size}"))?;
        // SAFETY: there are that many bytes, and any bytes are a value of a `DeviceCopy` type.
        Ok(unsafe { self.as_ptr().cast::<T>().read_unaligned() })
    }

    /// The length that the buffer was created with, which is the longest message that it can
    /// receive.
    pub fn capacity(&self) -> usize {
        self.mmap.len()
    }

    /// Sets the length, which is how many bytes a send, write or read transfers.
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        let capacity = self.capacity();
        ensure(len <= capacity, format_args!("{len} bytes do not fit in a buffer of {capacity}"))?;
        self.len = len;
        Ok(())
    }

    fn start(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.mmap.handle().address() as usize)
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
