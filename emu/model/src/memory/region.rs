//! The bytes behind an mmap: borrowed while the device's lock is held, or pinned beyond that.
#![allow(unsafe_code, reason = "the host lends its memory by address")]

use std::sync::Arc;

use dpa_rv64::{Memory, Protection, Shared};

use crate::base::observe::{self, Event, Extent, HOST};

/// A range of the host's memory that the device may use.
#[derive(Clone, Copy, Debug)]
pub struct HostMemory {
    pub(super) address: usize,
    pub(super) len: usize,
}

impl HostMemory {
    /// Lends `len` bytes at `start` to the device.
    ///
    /// # Safety
    /// The bytes must stay valid from the start of the mmap that gets them until the
    /// [`with`](crate::with) that stops it has returned, and be writable if its permissions let
    /// anyone write.
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { address: start.expose_provenance(), len }
    }
}

/// Where an mmap's memory is. Its reference count is the count of its pins.
#[derive(Clone)]
pub enum Backing {
    /// Memory that the program has lent.
    Host(HostMemory),
    /// The address space of the base DPA context that has the handle `dpa`.
    Heap { dpa: u64, memory: Arc<Memory> },
}

impl Backing {
    #[inline(always)]
    fn bytes(&self, address: u64, len: u64) -> Option<Shared<'_>> {
        match self {
            Self::Host(host) => {
                let start = std::ptr::with_exposed_provenance_mut(host.address);
                // SAFETY: views come only from a started mmap, whose stop waits for their pins.
                let whole = unsafe { Shared::from_raw(start, host.len) };
                whole.part((address as usize).wrapping_sub(host.address), len as usize)
            }
            Self::Heap { memory, .. } => memory.bytes(address, len, Protection::ReadWrite),
        }
    }

    pub(super) fn extent(&self, address: u64, len: u64) -> Extent {
        Extent::new(if let Self::Heap { dpa, .. } = self { *dpa } else { HOST }, address, len)
    }
}

/// Bytes that a look-up has checked. They are borrowed from a table, and so need the device's lock.
#[derive(Clone, Copy)]
pub struct View<'a> {
    bytes: Shared<'a>,
    backing: Option<&'a Arc<Backing>>,
    address: u64,
}

impl<'a> View<'a> {
    pub const EMPTY: Self = Self { bytes: Shared::EMPTY, backing: None, address: 0 };

    /// `None` if the range is outside the backing, or is heap that has been freed.
    #[inline(always)]
    pub fn new(backing: &'a Arc<Backing>, address: u64, len: u64) -> Option<Self> {
        Some(Self { bytes: backing.bytes(address, len)?, backing: Some(backing), address })
    }

    #[inline(always)]
    pub fn len(self) -> u64 {
        self.bytes.len() as u64
    }

    /// At most `len` bytes from `offset` on.
    #[inline(always)]
    pub fn part(self, offset: u64, len: u64) -> Self {
        let len = len.min(self.len().saturating_sub(offset));
        let bytes = self.bytes.part(offset as usize, len as usize).unwrap_or(Shared::EMPTY);
        Self { bytes, address: self.address + offset, ..self }
    }

    #[inline(always)]
    pub fn bytes(self) -> Shared<'a> {
        self.bytes
    }

    /// The bytes, all of which the caller is about to write.
    #[inline(always)]
    pub fn bytes_to_write(self) -> Shared<'a> {
        if let Some(backing) = self.backing {
            observe::emit(move || Event::Written(backing.extent(self.address, self.len())));
        }
        self.bytes
    }

    pub fn pin(self) -> Region {
        Region { backing: self.backing.cloned(), address: self.address, len: self.len() }
    }
}

/// Bytes that stay valid without the device's lock. Stopping their mmap waits until this is dropped.
pub struct Region {
    backing: Option<Arc<Backing>>,
    address: u64,
    len: u64,
}

impl Region {
    /// Whether a thread that has stopped its mmap may be waiting for it to be dropped.
    pub fn is_awaited(&self) -> bool {
        self.backing.as_ref().is_some_and(|backing| Arc::weak_count(backing) > 0)
    }

    /// `None` if they are heap that has been freed since.
    #[inline(always)]
    pub fn bytes(&self) -> Option<Shared<'_>> {
        self.backing.as_ref()?.bytes(self.address, self.len)
    }
}
