//! The bytes behind an mmap: borrowed while the device's lock is held, or pinned beyond that.
#![allow(unsafe_code, reason = "the host lends its memory by address")]

use std::sync::Arc;

use dpa_rv64::{Memory, Protection, Shared};

use super::PeerMemory;
use crate::base::Result;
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
    /// anyone write. Bytes that a task gets must be valid while that is being submitted or is in flight.
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { address: start.expose_provenance(), len }
    }

    /// Where the bytes begin.
    pub fn start(self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> Shared<'_> {
        // SAFETY: views come only from a started mmap, whose stop waits for their pins, and a task's
        // memory is used only while the task is in flight.
        unsafe { Shared::from_raw(self.start(), self.len) }
    }
}

/// Where an mmap's memory is. Its reference count is the count of its pins.
#[derive(Clone)]
pub enum Backing {
    /// Memory that the program has lent.
    Host(HostMemory),
    /// The address space of the base DPA context that has the handle `dpa`.
    Heap { dpa: u64, memory: Arc<Memory> },
    /// Memory of another process, which has no address in this one.
    Peer(Arc<PeerMemory>),
}

impl Backing {
    #[inline(always)]
    fn bytes(&self, address: u64, len: u64) -> Option<Shared<'_>> {
        match self {
            Self::Host(host) => {
                host.bytes().part((address as usize).wrapping_sub(host.address), len as usize)
            }
            Self::Peer(_) => None,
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
    /// Empty for a peer's memory.
    bytes: Shared<'a>,
    backing: Option<&'a Arc<Backing>>,
    address: u64,
    len: u64,
}

impl<'a> View<'a> {
    pub const EMPTY: Self = Self { bytes: Shared::EMPTY, backing: None, address: 0, len: 0 };

    /// `None` if the range is outside the backing, is heap that has been freed, or is a peer's.
    #[inline(always)]
    pub fn new(backing: &'a Arc<Backing>, address: u64, len: u64) -> Option<Self> {
        Some(Self { bytes: backing.bytes(address, len)?, backing: Some(backing), address, len })
    }

    /// `None` unless the range is inside a peer's memory.
    pub fn of_peer(backing: &'a Arc<Backing>, address: u64, len: u64) -> Option<Self> {
        let Backing::Peer(peer) = &**backing else { return None };
        let (start, size) = peer.range();
        let is_inside = address.checked_sub(start)?.checked_add(len)? <= size;
        is_inside.then_some(Self { bytes: Shared::EMPTY, backing: Some(backing), address, len })
    }

    /// Whether [`bytes`](Self::bytes) has them. A peer's memory can only be copied, which may fail.
    #[inline(always)]
    pub fn is_local(self) -> bool {
        self.bytes.len() as u64 == self.len
    }

    fn peer(self) -> Option<&'a PeerMemory> {
        if let Backing::Peer(peer) = &**self.backing? { Some(peer) } else { None }
    }

    #[inline(always)]
    pub fn len(self) -> u64 {
        self.len
    }

    /// At most `len` bytes from `offset` on.
    #[inline(always)]
    pub fn part(self, offset: u64, len: u64) -> Self {
        let len = len.min(self.len().saturating_sub(offset));
        let bytes = self.bytes.part(offset as usize, len as usize).unwrap_or(Shared::EMPTY);
        Self { bytes, address: self.address + offset, len, ..self }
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

    /// Fills it from `from`, which has the same length.
    #[inline(always)]
    pub fn copy_from(self, from: View<'_>) -> Result<()> {
        if self.is_local() && from.is_local() {
            self.bytes_to_write().copy_from(from.bytes);
            return Ok(());
        }
        self.copy_with_peer(from)
    }

    #[cold]
    fn copy_with_peer(self, from: View<'_>) -> Result<()> {
        match (self.peer(), from.peer()) {
            (None, Some(source)) => source.read(from.address, self.bytes_to_write()),
            (Some(target), None) => target.write(self.address, from.bytes),
            _ => self.write(&from.to_vec()?),
        }
    }

    /// Fills it from `from`, which has the same length.
    #[inline(always)]
    pub fn write(self, from: &[u8]) -> Result<()> {
        match (!self.is_local()).then(|| self.peer()).flatten() {
            // SAFETY: the bytes are only read, and outlive the call.
            Some(peer) => peer.write(self.address, unsafe {
                Shared::from_raw(from.as_ptr().cast_mut(), from.len())
            }),
            None => {
                self.bytes_to_write().write(from);
                Ok(())
            }
        }
    }

    pub fn to_vec(self) -> Result<Vec<u8>> {
        let Some(peer) = self.peer() else { return Ok(self.bytes.to_vec()) };
        let mut bytes = vec![0; self.len as usize];
        // SAFETY: the bytes are ours, and outlive the call.
        peer.read(self.address, unsafe { Shared::from_raw(bytes.as_mut_ptr(), bytes.len()) })?;
        Ok(bytes)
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
    pub fn view(&self) -> Option<View<'_>> {
        let (backing, address, len) = (self.backing.as_ref()?, self.address, self.len);
        View::new(backing, address, len).or_else(|| View::of_peer(backing, address, len))
    }

    /// `None` if they are heap that has been freed since, or are a peer's.
    #[inline(always)]
    pub fn bytes(&self) -> Option<Shared<'_>> {
        self.backing.as_ref()?.bytes(self.address, self.len)
    }
}
