//! The host program's memory, once it is registered.
#![allow(unsafe_code, reason = "the host lends its memory by address")]

use dpa_rv64::Shared;

/// A range of the host's memory that the device may use.
#[derive(Clone, Copy, Debug)]
pub struct HostMemory {
    address: usize,
    len: usize,
}

impl HostMemory {
    /// Lends `len` bytes at `start` to the device.
    ///
    /// # Safety
    /// The bytes must stay valid for as long as the mmap that gets them is started, and be
    /// writable if its permissions let anyone write.
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { address: start.expose_provenance(), len }
    }

    pub(crate) fn range(&self) -> (u64, u64) {
        (self.address as u64, self.len as u64)
    }

    /// Only a started mmap may call this.
    #[inline]
    pub(crate) fn bytes(&self) -> Shared<'_> {
        // SAFETY: whoever made this vouched for the range while its mmap is started.
        unsafe { Shared::from_raw(std::ptr::with_exposed_provenance_mut(self.address), self.len) }
    }
}
