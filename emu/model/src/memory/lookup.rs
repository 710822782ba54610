//! Checks each access to registered memory, by handle, by scatter/gather list or by remote key.

use super::mmap::Memory;
use super::{Backing, Function, Key, Mmap, Mmaps, Permissions, View};
use crate::base::observe::Extent;
use crate::base::prelude::*;

/// A kernel's handle of an mmap has this many bits: a slot, and the low bits of its generation.
pub const HANDLE_BITS: u32 = 27;
pub(super) const SLOT_BITS: u32 = 18;

#[inline(always)]
pub(super) fn kernel_handle(id: Id<Mmap>) -> u32 {
    let generation = id.generation() % ((1 << (HANDLE_BITS - SLOT_BITS)) - 1) + 1;
    generation << SLOT_BITS | id.index() as u32
}

/// A range of registered memory, as a work request names it (`ibv_sge` in verbs).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub mmap: Id<Mmap>,
    pub address: u64,
    pub len: u64,
}

/// The local memory of one work request.
#[derive(Clone, Debug)]
pub enum SgList {
    One(Segment),
    Many(Vec<Segment>),
}

impl SgList {
    pub const EMPTY: Self = Self::One(Segment { mmap: Id::NULL, address: 0, len: 0 });

    pub fn segments(&self) -> &[Segment] {
        match self {
            Self::One(segment) => std::slice::from_ref(segment),
            Self::Many(list) => list,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> u64 {
        match self {
            Self::One(segment) => segment.len,
            Self::Many(list) => list.iter().map(|segment| segment.len).fold(0, u64::saturating_add),
        }
    }
}

impl Segment {
    pub fn to_buffer(self) -> observe::Buffer {
        (self.mmap.raw(), self.address..self.address.saturating_add(self.len))
    }
}

impl SgList {
    /// The segments that have any bytes.
    pub fn to_buffers(&self) -> observe::List<observe::Buffer> {
        self.segments()
            .iter()
            .filter(|segment| segment.len > 0)
            .map(|segment| segment.to_buffer())
            .collect()
    }
}

impl Mmaps {
    /// The mmap that a kernel's handle names, if the host has asked for that handle.
    #[inline(always)]
    pub fn by_handle(&self, handle: u32) -> Result<Id<Mmap>> {
        let is_given = |id| self.table.find(id).is_none_or(|mmap| mmap.has_handle);
        match self.table.id_at(handle as usize % (1 << SLOT_BITS)) {
            Some(id) if kernel_handle(id) == handle && is_given(id) => Ok(id),
            _ => Err(error!(InvalidValue, "{handle:#x} is no mmap handle, or a stale one")),
        }
    }

    /// The key of the peer's memory that `id` stands for.
    pub fn remote_key(&self, id: Id<Mmap>) -> Result<Key> {
        match self.table.get(id)? {
            Mmap { memory: Memory::Remote(key), started: true, .. } => Ok(*key),
            // On a card, a local key is good as a remote one on a loopback connection.
            mmap if mmap.descriptor.is_some() => Ok(Key { object: id.raw(), secret: mmap.secret }),
            mmap if mmap.peer().is_some() => Err(error!(
                InvalidValue,
                "{id} was imported over PCI, so RDMA can use it only as local memory"
            )),
            _ => Err(error!(InvalidValue, "{id} is not a peer's memory, or is stopped")),
        }
    }

    /// Where a segment of local memory lies, even if that has been freed.
    pub fn extent(&self, segment: Segment) -> Option<Extent> {
        let Memory::Local(backing) = &self.table.find(segment.mmap)?.memory else { return None };
        (!matches!(**backing, Backing::Peer(_)))
            .then(|| backing.extent(segment.address, segment.len))
    }

    /// The bytes of a segment, for a check that belongs to no function.
    pub fn peek(&self, segment: Segment) -> Option<View<'_>> {
        let function = *self.table.find(segment.mmap)?.functions.first()?;
        self.access(function).find(segment, Permissions::LOCAL_READ)
    }

    /// Whether another process may read or write memory of this one, or the other way round.
    pub fn has_pci_peer(&self) -> bool {
        let is_shared = |mmap: &Mmap| {
            mmap.pci_export.is_some()
                || mmap.started && mmap.peer().is_some_and(|peer| peer.check_alive().is_ok())
        };
        self.table.iter().any(|(_, mmap)| is_shared(mmap))
    }

    #[inline(always)]
    pub fn access(&self, function: Function) -> MemoryAccess<'_> {
        MemoryAccess { mmaps: self, function }
    }
}

/// The registered memory that one function can reach. It is what a protection domain is in verbs.
#[derive(Clone, Copy)]
pub struct MemoryAccess<'m> {
    pub mmaps: &'m Mmaps,
    function: Function,
}

impl<'m> MemoryAccess<'m> {
    /// The mmap that holds all of `segment`, if the function may use it.
    pub fn mmap_of(self, Segment { mmap: id, address, len }: Segment) -> Result<&'m Mmap> {
        let mmap = self.mmaps.table.get(id)?;
        require!(BadState, mmap.started, "{id} is stopped")?;
        let is_registered = mmap.functions.contains(&self.function);
        let name = self.function.name();
        require!(NotPermitted, is_registered, "{id} is not registered with {name}")?;
        mmap.check_inside(id, address, len).map(|()| mmap)
    }

    /// As [`view`](Self::view), without the cost of an error message, and only for this process's memory.
    #[inline(always)]
    pub fn find(self, segment: Segment, needed: Permissions) -> Option<View<'m>> {
        if segment.len == 0 {
            return Some(View::EMPTY);
        }
        let mmap = self.mmaps.table.find(segment.mmap)?;
        let Memory::Local(backing) = &mmap.memory else { return None };
        let is_allowed = mmap.started
            && mmap.permissions.contains(needed)
            && (mmap.functions.first() == Some(&self.function)
                || mmap.functions.contains(&self.function))
            && mmap.contains(segment.address, segment.len);
        if is_allowed { View::new(backing, segment.address, segment.len) } else { None }
    }

    /// The bytes of a segment, if the function may use them as `needed` says.
    #[inline(always)]
    pub fn view(self, segment: Segment, needed: Permissions) -> Result<View<'m>> {
        match self.find(segment, needed) {
            Some(view) => Ok(view),
            None => self.view_over_pci(segment, needed),
        }
    }

    /// The bytes of a segment that was imported over PCI, or else why [`find`](Self::find) has failed.
    #[cold]
    fn view_over_pci(self, segment: Segment, needed: Permissions) -> Result<View<'m>> {
        let (id, mmap) = (segment.mmap, self.mmap_of(segment)?);
        let Memory::Local(backing) = &mmap.memory else {
            return Err(error!(
                NotPermitted,
                "{id} is a peer's memory, where local memory is needed"
            ));
        };
        let is_read_only =
            mmap.peer().is_some() && !mmap.permissions.contains(Permissions::LOCAL_READ_WRITE);
        let is_written = needed.contains(Permissions::LOCAL_READ_WRITE);
        require!(
            NotPermitted,
            !(is_read_only && is_written),
            "{id} was exported with PCI_READ_ONLY"
        )?;
        mmap.permissions.require(needed, id)?;
        View::of_peer(backing, segment.address, segment.len)
            .ok_or_else(|| error!(BadState, "the memory of {id} has been freed"))
    }

    /// The bytes that a peer names by a remote key, if it may use them as `needed` says.
    #[inline]
    pub fn resolve_rkey(
        self,
        key: Key,
        address: u64,
        len: u64,
        needed: Permissions,
    ) -> Result<View<'m>> {
        let mmap = self.mmaps.table.find(key.id());
        if len > 0
            && !mmap.is_some_and(|mmap| mmap.descriptor.is_some() && mmap.secret == key.secret)
        {
            return Err(key.refusal("memory"));
        }
        self.view(Segment { mmap: key.id(), address, len }, needed)
    }

    /// The contiguous bytes at `offset` in `list`, `len` of them at most.
    ///
    /// At offset 0 the whole list is checked, so that a request that fails has changed no byte.
    #[inline(always)]
    pub fn piece(
        self,
        list: &SgList,
        needed: Permissions,
        offset: u64,
        len: u64,
    ) -> Result<View<'m>> {
        match list {
            SgList::One(segment) => Ok(self.view(*segment, needed)?.part(offset, len)),
            SgList::Many(segments) => self.piece_of_many(segments, needed, offset, len),
        }
    }

    #[inline(never)]
    fn piece_of_many(
        self,
        segments: &[Segment],
        needed: Permissions,
        mut offset: u64,
        len: u64,
    ) -> Result<View<'m>> {
        if offset == 0 {
            segments.iter().try_for_each(|&segment| self.view(segment, needed).map(drop))?;
        }
        for &segment in segments {
            match offset.checked_sub(segment.len) {
                Some(rest) => offset = rest,
                None => return Ok(self.view(segment, needed)?.part(offset, len)),
            }
        }
        Ok(View::EMPTY)
    }

    /// Gives `visit` each piece of `len` bytes at `offset` in `list`, and how many bytes came before it.
    #[inline(always)]
    pub fn for_each_piece(
        self,
        list: &SgList,
        needed: Permissions,
        offset: u64,
        len: u64,
        mut visit: impl FnMut(u64, View<'m>) -> Result<()>,
    ) -> Result<()> {
        let mut done = 0;
        loop {
            let piece = self.piece(list, needed, offset + done, len - done)?;
            visit(done, piece)?;
            done += piece.len();
            if done == len || piece.len() == 0 {
                return Ok(());
            }
        }
    }
}
