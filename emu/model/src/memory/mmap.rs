//! Mmaps: DOCA's memory regions, and their life cycle.

use std::sync::{Arc, Weak};

use super::descriptor::{Descriptor, DescriptorKind, Key};
use super::lookup::{SLOT_BITS, kernel_handle};
use super::registered::Registered;
use super::{
    Backing, Function, Functions, HostMemory, PciExport, PeerMemory, Permissions, Segment,
};
use crate::base::prelude::*;

const HEAP_TAKES_NO_DEVICE: &str = "an mmap of the DPA's heap takes no device";
const DEFAULT_FUNCTION_LIMIT: u32 = 64;

#[derive(Default)]
pub(super) enum Memory {
    #[default]
    Unset,
    /// What this side's functions reach directly, which includes an import over PCI.
    Local(Arc<Backing>),
    /// What only RDMA reaches.
    Remote(Key),
}

/// The addresses of a C function that frees an mmap's memory, and of its argument.
pub type FreeCallback = [usize; 2];

/// A registration of memory (an MR in verbs).
#[derive(Default)]
pub struct Mmap {
    pub(super) memory: Memory,
    pub(super) address: u64,
    pub(super) len: u64,
    pub(super) functions: Vec<Function>,
    pub(super) started: bool,
    /// Whether the program has asked for the handle by which kernels name it.
    pub(super) has_handle: bool,
    pub(super) permissions: Permissions,
    /// New at each start, so that a stop invalidates the old descriptors.
    pub(super) secret: u128,
    /// For RDMA.
    pub(super) descriptor: Option<Box<[u8]>>,
    pub(super) pci_export: Option<PciExport>,
    /// The exports that libraries hold, which end with the mmap too.
    lent_exports: Vec<Weak<PciExport>>,
    /// Its functions, and the DPA context whose heap it registers.
    parents: Vec<Use>,
    users: Users,
    /// Its memory from before a stop, as long as a copy still uses that.
    pinned: Vec<Weak<Backing>>,
    /// Keeps its host memory among the ranges that a segmentation fault is explained with.
    registered: Option<Registered>,
    function_limit: Option<u32>,
    has_been_started: bool,
    /// The callback that has been set, and the one that was set at the last start, unless it has been replaced.
    next_free_callback: Option<FreeCallback>,
    free_callback: Option<FreeCallback>,
    /// Its buffers do not keep it from being stopped.
    is_thread_safe: bool,
    /// The program's user data.
    pub user_data: u64,
    /// How many of the host's buffers lie in it.
    pub bufs: u32,
}

objects!(Mmap = "mmap");

impl Mmap {
    fn over_pci(peer: PeerMemory) -> Result<Self> {
        let ((address, len), granted) = (peer.range(), peer.permissions());
        let permissions = match granted.contains(Permissions::PCI_READ_WRITE) {
            true => {
                granted & (Permissions::RDMA_READ | Permissions::RDMA_WRITE)
                    | Permissions::LOCAL_READ_WRITE
            }
            false => granted & Permissions::RDMA_READ,
        };
        let memory = Memory::Local(Backing::Peer(peer.into()).into());
        Ok(Self {
            memory,
            address,
            len,
            permissions,
            secret: Key::new_secret()?,
            ..Self::default()
        })
    }

    /// Its address and length.
    pub fn range(&self) -> Result<(u64, u64)> {
        BadState.unless(!matches!(self.memory, Memory::Unset), "the mmap has no memory range")?;
        Ok((self.address, self.len))
    }

    pub(crate) fn permissions(&self) -> Permissions {
        self.permissions
    }

    pub(crate) fn is_started(&self) -> bool {
        self.started
    }

    /// Whether it has been exported since it was started.
    pub fn is_exported(&self) -> bool {
        self.descriptor.is_some() || self.pci_export.is_some()
    }

    /// Whether it stands for memory that was exported over PCI.
    pub fn is_imported_over_pci(&self) -> bool {
        self.peer().is_some()
    }

    /// Whether it stands for a peer's memory.
    pub fn is_imported(&self) -> bool {
        matches!(self.memory, Memory::Remote(_)) || self.peer().is_some()
    }

    /// The memory, if it was imported over PCI.
    pub(crate) fn peer(&self) -> Option<&PeerMemory> {
        let Memory::Local(backing) = &self.memory else { return None };
        if let Backing::Peer(peer) = &**backing { Some(peer) } else { None }
    }

    /// How many functions it may be registered with.
    pub fn function_limit(&self) -> u32 {
        self.function_limit.unwrap_or(DEFAULT_FUNCTION_LIMIT)
    }

    /// What to call once it has been destroyed.
    pub fn free_callback(&self) -> Option<FreeCallback> {
        self.free_callback
    }

    /// Checks that the host itself may read its memory, or write it.
    pub fn check_host_access(&self, is_written: bool) -> Result<()> {
        let why = "the buffer is not in a started mmap of this process's memory";
        InvalidValue.unless(self.started && self.is_host_memory(), why)?;
        InvalidValue.unless(!is_written || self.is_writable(), "the buffer's mmap is read-only")
    }

    fn is_writable(&self) -> bool {
        let remote =
            Permissions::RDMA_WRITE | Permissions::RDMA_ATOMIC | Permissions::PCI_READ_WRITE;
        self.permissions.intersects(Permissions::LOCAL_READ_WRITE | remote)
    }

    pub(crate) fn is_host_memory(&self) -> bool {
        matches!(&self.memory, Memory::Local(backing) if matches!(**backing, Backing::Host(_)))
    }

    #[inline(always)]
    pub(super) fn contains(&self, address: u64, len: u64) -> bool {
        let offset = address.wrapping_sub(self.address);
        offset <= self.len && len <= self.len - offset
    }

    #[inline]
    pub(super) fn check_inside(&self, id: Id<Self>, address: u64, len: u64) -> Result<()> {
        let Self { address: start, len: size, .. } = self;
        require!(
            InvalidValue,
            self.contains(address, len),
            "{len} bytes at {address:#x} are outside {id}, which is {size} bytes at {start:#x}"
        )
    }
}

#[derive(Default)]
pub struct Mmaps {
    pub(super) table: Table<Mmap>,
    /// The memory of mmaps that were stopped while a copy had pinned it.
    still_pinned: Vec<Weak<Backing>>,
}

impl Mmaps {
    pub fn mmap_create(&mut self) -> Result<Id<Mmap>> {
        NoMemory.unless(self.table.len() < 1 << SLOT_BITS, "there are too many mmaps")?;
        self.table.insert(Mmap { permissions: Permissions::LOCAL_READ_WRITE, ..Mmap::default() })
    }

    /// Makes a started mmap that stands for a peer's memory.
    pub fn mmap_import(
        &mut self,
        functions: &Functions,
        descriptor: &[u8],
        function: Function,
    ) -> Result<Id<Mmap>> {
        let parent = functions.add_user(function, self.table.next_id())?;
        let mut imported = if DescriptorKind::PciMemory.is_claimed_by(descriptor) {
            Mmap::over_pci(PeerMemory::import(descriptor)?)?
        } else {
            let Descriptor { key, address, len, .. } =
                Descriptor::parse(descriptor, DescriptorKind::Memory, InvalidValue)?;
            let permissions = Permissions::LOCAL_READ_WRITE;
            Mmap { memory: Memory::Remote(key), address, len, permissions, ..Mmap::default() }
        };
        (imported.functions, imported.parents, imported.started) =
            (vec![function], vec![parent], true);
        let id = self.mmap_create()?;
        *self.table.get_mut(id)? = imported;
        Ok(id)
    }

    pub fn get(&self, id: Id<Mmap>) -> Result<&Mmap> {
        self.table.get(id)
    }

    pub fn mmap(&mut self, id: Id<Mmap>) -> Result<&mut Mmap> {
        self.table.get_mut(id)
    }

    /// Keeps the mmap from being destroyed.
    pub fn add_user<T>(&self, id: Id<Mmap>, user: Id<T>) -> Result<Use> {
        Ok(self.table.get(id)?.users.add(user))
    }

    fn unstarted(&mut self, id: Id<Mmap>) -> Result<&mut Mmap> {
        let mmap = self.table.get_mut(id)?;
        require!(NotPermitted, !mmap.is_imported(), "{id} is imported")?;
        require!(BadState, !mmap.started, "{id} is already started").map(|()| mmap)
    }

    pub fn mmap_set_permissions(&mut self, id: Id<Mmap>, permissions: Permissions) -> Result<()> {
        self.unstarted(id)?.permissions = permissions.checked()?;
        Ok(())
    }

    fn set_range(&mut self, id: Id<Mmap>, backing: Backing, address: u64, len: u64) -> Result<()> {
        let mmap = self.unstarted(id)?;
        let wraps = address.checked_add(len).is_none();
        let is_range = address != 0 && (1..=i64::MAX as u64).contains(&len) && !wraps;
        require!(InvalidValue, is_range, "{len} bytes at {address:#x} are no memory range")?;
        let is_unset = matches!(mmap.memory, Memory::Unset);
        require!(NotPermitted, is_unset, "{id} has its range already")?;
        (mmap.memory, mmap.address, mmap.len) = (Memory::Local(backing.into()), address, len);
        Ok(())
    }

    pub fn mmap_set_host_range(&mut self, id: Id<Mmap>, memory: HostMemory) -> Result<()> {
        self.set_range(id, Backing::Host(memory), memory.address as u64, memory.len as u64)
    }

    /// Gives an mmap a range of a DPA's heap, and the DPA's function. `dpa` keeps that DPA alive.
    pub fn set_heap_range(
        &mut self,
        id: Id<Mmap>,
        heap: Backing,
        function: Function,
        dpa: Use,
        address: u64,
        len: u64,
    ) -> Result<()> {
        NotPermitted.unless(self.table.get(id)?.functions.is_empty(), HEAP_TAKES_NO_DEVICE)?;
        self.set_range(id, heap, address, len)?;
        let mmap = self.table.get_mut(id)?;
        (mmap.functions, mmap.parents) = (vec![function], vec![dpa]);
        Ok(())
    }

    pub fn mmap_add_function(
        &mut self,
        functions: &Functions,
        id: Id<Mmap>,
        function: Function,
    ) -> Result<()> {
        let parent = functions.add_user(function, id)?;
        require!(NotPermitted, !self.table.get(id)?.started, "{id} is already started")?;
        let mmap = self.unstarted(id)?;
        let is_heap = matches!(mmap.memory, Memory::Local(_)) && !mmap.is_host_memory();
        NotPermitted.unless(!is_heap, HEAP_TAKES_NO_DEVICE)?;
        let is_new = !mmap.functions.contains(&function);
        require!(AlreadyExists, is_new, "{id} has this device already")?;
        let limit = mmap.function_limit();
        require!(
            NoMemory,
            mmap.functions.len() < limit as usize,
            "{id} has all of its {limit} devices"
        )?;
        mmap.functions.push(function);
        mmap.parents.push(parent);
        Ok(())
    }

    pub fn mmap_remove_function(&mut self, id: Id<Mmap>, function: Function) -> Result<()> {
        require!(NotPermitted, !self.table.get(id)?.started, "{id} is already started")?;
        let mmap = self.unstarted(id)?;
        let is_heap = matches!(mmap.memory, Memory::Local(_)) && !mmap.is_host_memory();
        NotPermitted.unless(!is_heap, HEAP_TAKES_NO_DEVICE)?;
        let index = mmap.functions.iter().position(|&added| added == function);
        let index = index
            .ok_or_else(|| error!(NotFound, "{id} is not registered with {}", function.name()))?;
        mmap.functions.remove(index);
        mmap.parents.remove(index);
        Ok(())
    }

    pub fn mmap_set_function_limit(&mut self, id: Id<Mmap>, limit: u32) -> Result<()> {
        require!(NotPermitted, !self.table.get(id)?.has_been_started, "{id} has been started")?;
        let mmap = self.unstarted(id)?;
        let least = mmap.functions.len().max(1);
        require!(InvalidValue, limit as usize >= least, "{id} needs room for {least} devices")?;
        mmap.function_limit = Some(limit);
        Ok(())
    }

    pub fn mmap_set_free_callback(&mut self, id: Id<Mmap>, callback: FreeCallback) -> Result<()> {
        let mmap = self.unstarted(id)?;
        (mmap.next_free_callback, mmap.free_callback) = (Some(callback), None);
        Ok(())
    }

    pub fn mmap_set_thread_safe(&mut self, id: Id<Mmap>) -> Result<()> {
        let mmap = self.table.get_mut(id)?;
        require!(NotPermitted, !mmap.started || mmap.is_imported(), "{id} is already started")?;
        mmap.is_thread_safe = true;
        Ok(())
    }

    pub fn mmap_start(&mut self, id: Id<Mmap>) -> Result<()> {
        let mmap = self.unstarted(id)?;
        let (address, len) = mmap.range()?;
        mmap.secret = Key::new_secret()?;
        if mmap.is_host_memory() {
            mmap.registered =
                Some(Registered::new(id, address..address + len, mmap.is_writable())?);
        }
        (mmap.started, mmap.has_been_started) = (true, true);
        mmap.free_callback = mmap.next_free_callback;
        Ok(())
    }

    /// Invalidates an mmap's memory and descriptor. The caller must wait for [its pins](Self::take_pinned).
    pub fn mmap_stop(&mut self, id: Id<Mmap>) -> Result<()> {
        let mmap = self.table.get_mut(id)?;
        let bufs = mmap.bufs;
        require!(
            NotPermitted,
            bufs == 0 || mmap.is_thread_safe,
            "{bufs} buffers still lie in {id}: release them first"
        )?;
        mmap.pci_export.as_ref().map(PciExport::revoke).transpose()?;
        mmap.lent_exports
            .iter()
            .filter_map(Weak::upgrade)
            .try_for_each(|export| export.revoke())?;
        (mmap.descriptor, mmap.pci_export, mmap.registered) = (None, None, None);
        if std::mem::take(&mut mmap.started) {
            observe::emit(|| observe::Event::MmapStopped(id.raw()));
        }
        if let Memory::Local(backing) = &mut mmap.memory
            && Arc::strong_count(backing) > 1
        {
            mmap.pinned.push(Arc::downgrade(backing));
            *backing = Arc::new(Backing::clone(backing));
        }
        // Another thread may have stopped it first, and be waiting for the same pins.
        mmap.pinned.retain(|memory| memory.strong_count() > 0);
        self.still_pinned.extend_from_slice(&mmap.pinned);
        Ok(())
    }

    /// The memory of mmaps that have just stopped. A copy is using each while it has a strong reference.
    #[inline]
    pub fn take_pinned(&mut self) -> Vec<Weak<Backing>> {
        let pinned = &mut self.still_pinned;
        if pinned.is_empty() { Vec::new() } else { std::mem::take(pinned) }
    }

    #[inline(always)]
    pub fn has_pinned(&self) -> bool {
        !self.still_pinned.is_empty()
    }

    pub fn mmap_destroy(&mut self, id: Id<Mmap>) -> Result<()> {
        self.table.get(id)?.users.check_unused(id)?;
        self.mmap_stop(id)?;
        self.table.remove(id).map(drop)
    }

    fn started_on(&mut self, id: Id<Mmap>, function: Function) -> Result<&mut Mmap> {
        let mmap = self.table.get_mut(id)?;
        require!(NotPermitted, mmap.started, "{id} is not started")?;
        let is_registered = mmap.functions.contains(&function);
        require!(NotFound, is_registered, "{id} is not registered with {}", function.name())?;
        Ok(mmap)
    }

    /// The handle by which a kernel names an mmap.
    pub fn mmap_handle(&mut self, id: Id<Mmap>, function: Function) -> Result<u32> {
        self.started_on(id, function)?.has_handle = true;
        Ok(kernel_handle(id))
    }

    /// An mmap's descriptor, which stays in place until the mmap is stopped.
    pub fn mmap_export(&mut self, id: Id<Mmap>, function: Function) -> Result<&[u8]> {
        let mmap = self.started_on(id, function)?;
        // NVIDIA's storage programs export what they have imported over PCI.
        require!(NotPermitted, !mmap.is_imported() || mmap.peer().is_some(), "{id} is imported")?;
        let remote = Permissions::RDMA_READ | Permissions::RDMA_WRITE | Permissions::RDMA_ATOMIC;
        require!(
            NotPermitted,
            mmap.permissions.intersects(remote),
            "{id} has no RDMA permission: allow remote reads, writes or atomics before it starts"
        )?;
        let descriptor =
            Descriptor { address: mmap.address, len: mmap.len, ..Descriptor::of(id, mmap.secret)? };
        Ok(mmap.descriptor.get_or_insert(descriptor.to_bytes(DescriptorKind::Memory)))
    }

    /// A new export of a started mmap over PCI, which the caller may revoke before that stops.
    pub fn lend_pci_export(&mut self, id: Id<Mmap>, function: Function) -> Result<Arc<PciExport>> {
        let export = Arc::new(self.new_pci_export(id, function)?);
        let lent = &mut self.table.get_mut(id)?.lent_exports;
        lent.retain(|export| export.strong_count() > 0);
        lent.push(Arc::downgrade(&export));
        Ok(export)
    }

    fn new_pci_export(&mut self, id: Id<Mmap>, function: Function) -> Result<PciExport> {
        let mmap = self.started_on(id, function)?;
        require!(NotPermitted, !mmap.is_imported(), "{id} is imported")?;
        let Mmap { address, len, permissions, .. } = *mmap;
        let pci = permissions & (Permissions::PCI_READ_ONLY | Permissions::PCI_READ_WRITE);
        require!(
            NotPermitted,
            pci.iter().count() == 1,
            "{id} needs either PCI_READ_ONLY or PCI_READ_WRITE among its permissions, set before it starts"
        )?;
        let whole = self
            .access(function)
            .view(Segment { mmap: id, address, len }, Permissions::LOCAL_READ)?;
        PciExport::new(whole, address, permissions)
    }

    /// An mmap's descriptor for the other side of the PCI bus, which stays in place until the mmap is stopped.
    pub fn mmap_export_pci(&mut self, id: Id<Mmap>, function: Function) -> Result<&[u8]> {
        let export = match self.started_on(id, function)?.pci_export.take() {
            Some(export) => export,
            None => self.new_pci_export(id, function)?,
        };
        Ok(self.table.get_mut(id)?.pci_export.insert(export).descriptor())
    }

    pub fn census(&self) -> (&'static str, usize) {
        self.table.census()
    }
}
