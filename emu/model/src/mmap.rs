//! Registered memory: who may touch which bytes.

use std::sync::Arc;

use dpa_rv64::{Protection, Shared};

use crate::ErrorKind::{AlreadyExists, BadState, InvalidValue, NoMemory, NotFound, NotPermitted};
use crate::descriptor::{Descriptor, Key, Kind};
use crate::dpa::Program;
use crate::state::unused;
use crate::table::{Table, objects};
use crate::{Dpa, Error, Function, HostMemory, Id, Result, State};

/// DOCA's access flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permissions(pub u32);

impl Permissions {
    pub(crate) const READ: Self = Self(0);
    pub(crate) const WRITE: Self = Self(1);
    pub(crate) const REMOTE_READ: Self = Self(2);
    pub(crate) const REMOTE_WRITE: Self = Self(4);
    pub(crate) const REMOTE_ATOMIC: Self = Self(8);
    const ANY_REMOTE: u32 = 2 | 4 | 8;
    const KNOWN: u32 = 127;

    pub(crate) fn checked(self) -> Result<Self> {
        require!(
            InvalidValue,
            self.0 & !Self::KNOWN == 0,
            "{:#x} has unknown access flags",
            self.0
        )?;
        Ok(self)
    }

    #[inline(always)]
    pub(crate) fn require(self, needed: Self, owner: impl std::fmt::Display) -> Result<()> {
        if self.0 & needed.0 == needed.0 {
            return Ok(());
        }
        let names = ["LOCAL_READ_WRITE", "RDMA_READ", "RDMA_WRITE", "RDMA_ATOMIC"];
        let names =
            names.into_iter().chain(["PCI_READ_ONLY", "PCI_READ_WRITE", "PCI_RELAXED_ORDERING"]);
        let lacking = names.enumerate().filter(|(bit, _)| (needed.0 & !self.0) >> bit & 1 == 1);
        let flag = lacking.map(|(_, name)| name).collect::<Vec<_>>().join(" | ");
        Err(NotPermitted.because(format_args!("{owner} lacks the permission {flag}")))
    }
}

pub(crate) enum Backing {
    Unset,
    Host(HostMemory),
    Heap(Id<Dpa>, Arc<Program>),
    Remote(Key),
}

/// A registration.
pub struct Mmap {
    pub(crate) backing: Backing,
    pub(crate) address: u64,
    pub(crate) len: u64,
    pub(crate) functions: Vec<Function>,
    pub(crate) started: bool,
    /// Whether the program has asked for the handle by which kernels name it.
    has_handle: bool,
    permissions: Permissions,
    /// New at each start, so that a stop kills the old descriptors.
    secret: u128,
    descriptor: Option<Box<[u8]>>,
    /// The program's own.
    pub user_data: u64,
    /// How many of the host's buffers lie in it.
    pub bufs: u32,
}

objects!(Mmap = "mmap");

/// A range of registered memory, as work names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Segment {
    pub mmap: Id<Mmap>,
    pub address: u64,
    pub len: u64,
}

/// A kernel's handle is this many bits: a slot, and the low bits of its generation.
pub(crate) const HANDLE_BITS: u32 = 27;
const SLOT_BITS: u32 = 18;

#[inline(always)]
fn short_handle(id: Id<Mmap>) -> u32 {
    let generation = id.generation() % ((1 << (HANDLE_BITS - SLOT_BITS)) - 1) + 1;
    generation << SLOT_BITS | id.index() as u32
}

impl Mmap {
    /// Its address and length.
    pub fn range(&self) -> Result<(u64, u64)> {
        BadState.unless(!matches!(self.backing, Backing::Unset), "the mmap has no memory range")?;
        Ok((self.address, self.len))
    }

    /// Whether it has been exported since it was started.
    pub fn is_exported(&self) -> bool {
        self.descriptor.is_some()
    }

    /// Whether it stands for a peer's memory.
    pub fn is_imported(&self) -> bool {
        matches!(self.backing, Backing::Remote(_))
    }
}

impl Table<Mmap> {
    /// The mmap that a kernel's handle names.
    #[inline(always)]
    pub fn by_handle(&self, handle: u32) -> Result<Id<Mmap>> {
        let id = self.id_at(handle as usize % (1 << SLOT_BITS)).filter(|&id| {
            short_handle(id) == handle && self.find(id).is_none_or(|mmap| mmap.has_handle)
        });
        id.ok_or_else(|| {
            InvalidValue.because(format_args!("{handle:#x} is no mmap handle, or a stale one"))
        })
    }

    /// The mmap that holds all of `segment`, if `function` may use it.
    #[inline(always)]
    pub fn holding(
        &self,
        Segment { mmap: id, address, len }: Segment,
        function: Function,
    ) -> Result<&Mmap> {
        let mmap = self.get(id)?;
        require!(BadState, mmap.started, "{id} is stopped")?;
        if !mmap.functions.contains(&function) {
            return Err(NotPermitted
                .because(format_args!("{id} is not registered with {}", function.name())));
        }
        let offset = address.wrapping_sub(mmap.address);
        if offset > mmap.len || len > mmap.len - offset {
            let whole = format!("{} bytes at {:#x}", mmap.len, mmap.address);
            return Err(InvalidValue.because(format_args!(
                "{len} bytes at {address:#x} are outside {id}, which is {whole}"
            )));
        }
        Ok(mmap)
    }

    /// The bytes of `segment`, if `function` may use them as `needed` says.
    #[inline(always)]
    pub fn find_bytes(
        &self,
        segment: Segment,
        function: Function,
        needed: Permissions,
    ) -> Option<Shared<'_>> {
        if segment.len == 0 {
            return Some(Shared::EMPTY);
        }
        let mmap = self.find(segment.mmap)?;
        let offset = segment.address.wrapping_sub(mmap.address);
        let is_allowed = mmap.started
            && mmap.permissions.0 & needed.0 == needed.0
            && (mmap.functions.first() == Some(&function) || mmap.functions.contains(&function))
            && offset <= mmap.len
            && segment.len <= mmap.len - offset;
        match &mmap.backing {
            Backing::Host(memory) if is_allowed => {
                memory.bytes().part(offset as usize, segment.len as usize)
            }
            Backing::Heap(_, program) if is_allowed => {
                program.memory.bytes(segment.address, segment.len, Protection::ReadWrite)
            }
            _ => None,
        }
    }

    /// The same, or else why not.
    #[inline(always)]
    pub fn bytes(
        &self,
        segment: Segment,
        function: Function,
        needed: Permissions,
    ) -> Result<Shared<'_>> {
        match self.find_bytes(segment, function, needed) {
            Some(bytes) => Ok(bytes),
            None => Err(self.refusal(segment, function, needed)),
        }
    }

    #[cold]
    fn refusal(&self, segment: Segment, function: Function, needed: Permissions) -> Error {
        let id = segment.mmap;
        let found = self.holding(segment, function).and_then(|mmap| {
            require!(
                NotPermitted,
                !mmap.is_imported(),
                "{id} is a peer's memory, where local memory is needed"
            )?;
            mmap.permissions.require(needed, id)
        });
        found
            .err()
            .unwrap_or_else(|| BadState.because(format_args!("the memory of {id} has been freed")))
    }

    /// Tells strict mode that the device has filled `segment`.
    #[inline(always)]
    pub fn note_written(&self, segment: Segment) {
        if let Ok(Mmap { backing: Backing::Heap(_, program), .. }) = self.get(segment.mmap) {
            program.note_written(segment.address, segment.len);
        }
    }

    /// The bytes that a peer names, if it may use them as `needed` says.
    pub fn exported_bytes(
        &self,
        key: Key,
        address: u64,
        len: u64,
        function: Function,
        needed: Permissions,
    ) -> Result<Shared<'_>> {
        let known =
            self.get(key.id()).is_ok_and(|mmap| mmap.is_exported() && mmap.secret == key.secret);
        if !known && len > 0 {
            return Err(key.refusal("memory"));
        }
        let segment = Segment { mmap: key.id(), address, len };
        let bytes = self.bytes(segment, function, needed)?;
        if needed != Permissions::REMOTE_READ {
            self.note_written(segment);
        }
        Ok(bytes)
    }

    /// The key of the peer's memory that `id` stands for.
    pub fn remote_key(&self, id: Id<Mmap>) -> Result<Key> {
        match self.get(id)? {
            Mmap { backing: Backing::Remote(key), started: true, .. } => Ok(*key),
            // On a card, a local key is good as a remote one on a loop-back connection.
            Mmap { descriptor: Some(_), secret, .. } => {
                Ok(Key { object: id.raw(), secret: *secret })
            }
            _ => {
                Err(InvalidValue
                    .because(format_args!("{id} is not a peer's memory, or is stopped")))
            }
        }
    }
}

impl State {
    /// Makes an mmap with no memory yet.
    pub fn mmap_create(&mut self) -> Result<Id<Mmap>> {
        NoMemory.unless(self.mmaps.len() < 1 << SLOT_BITS, "there are too many mmaps")?;
        self.mmaps.insert(Mmap {
            backing: Backing::Unset,
            address: 0,
            len: 0,
            functions: Vec::new(),
            started: false,
            has_handle: false,
            permissions: Permissions::WRITE,
            secret: 0,
            descriptor: None,
            user_data: 0,
            bufs: 0,
        })
    }

    /// Makes a started mmap that stands for a peer's memory.
    pub fn mmap_import(&mut self, descriptor: &[u8], function: Function) -> Result<Id<Mmap>> {
        self.check_open(function)?;
        let Descriptor { key, address, len, .. } =
            Descriptor::parse(descriptor, Kind::Memory, InvalidValue)?;
        let id = self.mmap_create()?;
        let mmap = self.mmaps.get_mut(id)?;
        (mmap.backing, mmap.address, mmap.len) = (Backing::Remote(key), address, len);
        (mmap.functions, mmap.started) = (vec![function], true);
        Ok(id)
    }

    /// An mmap, for its getters and its user data.
    pub fn mmap(&mut self, id: Id<Mmap>) -> Result<&mut Mmap> {
        self.mmaps.get_mut(id)
    }

    fn mmap_to_set_up(&mut self, id: Id<Mmap>) -> Result<&mut Mmap> {
        let mmap = self.mmaps.get_mut(id)?;
        require!(NotPermitted, !mmap.is_imported(), "{id} is imported")?;
        require!(BadState, !mmap.started, "{id} is already started")?;
        Ok(mmap)
    }

    /// Says who may do what.
    pub fn mmap_set_permissions(&mut self, id: Id<Mmap>, permissions: Permissions) -> Result<()> {
        self.mmap_to_set_up(id)?.permissions = permissions.checked()?;
        Ok(())
    }

    fn mmap_set_range(
        &mut self,
        id: Id<Mmap>,
        backing: Backing,
        (address, len): (u64, u64),
    ) -> Result<()> {
        let mmap = self.mmap_to_set_up(id)?;
        let sound = address != 0
            && len != 0
            && len <= i64::MAX as u64
            && address.checked_add(len).is_some();
        require!(InvalidValue, sound, "{len} bytes at {address:#x} are no memory range")?;
        require!(
            AlreadyExists,
            matches!(mmap.backing, Backing::Unset),
            "{id} has its range already"
        )?;
        (mmap.backing, mmap.address, mmap.len) = (backing, address, len);
        Ok(())
    }

    /// Gives it a range of the host's memory.
    pub fn mmap_set_host_range(&mut self, id: Id<Mmap>, memory: HostMemory) -> Result<()> {
        self.mmap_set_range(id, Backing::Host(memory), memory.range())
    }

    /// Gives it a range of a DPA's heap, and with that the DPA's device.
    pub fn mmap_set_heap_range(
        &mut self,
        id: Id<Mmap>,
        dpa: Id<Dpa>,
        address: u64,
        len: u64,
    ) -> Result<()> {
        self.heap_bytes(dpa, address, len)?;
        let (function, program) =
            (self.dpas.get(dpa)?.function, self.process(dpa)?.program.clone());
        NotPermitted.unless(
            self.mmaps.get(id)?.functions.is_empty(),
            "an mmap of the DPA's heap takes no device",
        )?;
        self.mmap_set_range(id, Backing::Heap(dpa, program), (address, len))?;
        self.mmaps.get_mut(id)?.functions.push(function);
        Ok(())
    }

    /// Lets one more device use it.
    pub fn mmap_add_function(&mut self, id: Id<Mmap>, function: Function) -> Result<()> {
        self.check_open(function)?;
        let mmap = self.mmap_to_set_up(id)?;
        NotPermitted.unless(
            !matches!(mmap.backing, Backing::Heap(..)),
            "an mmap of the DPA's heap takes no device",
        )?;
        require!(
            AlreadyExists,
            !mmap.functions.contains(&function),
            "{id} has this device already"
        )?;
        mmap.functions.push(function);
        Ok(())
    }

    /// Makes it usable.
    pub fn mmap_start(&mut self, id: Id<Mmap>) -> Result<()> {
        let mmap = self.mmap_to_set_up(id)?;
        mmap.range()?;
        (mmap.secret, mmap.started) = (Key::new_secret()?, true);
        Ok(())
    }

    /// Ends every use of its memory, and its descriptor.
    pub fn mmap_stop(&mut self, id: Id<Mmap>) -> Result<()> {
        let mmap = self.mmaps.get_mut(id)?;
        mmap.descriptor = None;
        if std::mem::take(&mut mmap.started) {
            self.check_unposted(format_args!("{id} is stopped"), |segment| segment.mmap == id);
        }
        Ok(())
    }

    /// Stops and forgets it.
    pub fn mmap_destroy(&mut self, id: Id<Mmap>) -> Result<()> {
        let bufs = self.mmaps.get(id)?.bufs;
        require!(NotPermitted, bufs == 0, "{bufs} buffers still lie in {id}: release them first")?;
        unused(id, self.buf_arrays.name_of(|array| array.uses(id)))?;
        self.mmap_stop(id)?;
        self.mmaps.remove(id).map(drop)
    }

    fn mmap_on(&mut self, id: Id<Mmap>, function: Function) -> Result<&mut Mmap> {
        let mmap = self.mmaps.get_mut(id)?;
        require!(BadState, mmap.started, "{id} is not started")?;
        require!(
            NotFound,
            mmap.functions.contains(&function),
            "{id} is not registered with {}",
            function.name()
        )?;
        Ok(mmap)
    }

    /// The handle by which a kernel names it.
    pub fn mmap_handle(&mut self, id: Id<Mmap>, function: Function) -> Result<u32> {
        self.mmap_on(id, function)?.has_handle = true;
        Ok(short_handle(id))
    }

    /// Its descriptor, which stays in place until it is stopped.
    pub fn mmap_export(&mut self, id: Id<Mmap>, function: Function) -> Result<&[u8]> {
        let mmap = self.mmap_on(id, function)?;
        require!(NotPermitted, !mmap.is_imported(), "{id} is imported")?;
        require!(
            NotPermitted,
            mmap.permissions.0 & Permissions::ANY_REMOTE != 0,
            "{id} has no RDMA permission"
        )?;
        let descriptor =
            Descriptor { address: mmap.address, len: mmap.len, ..Descriptor::of(id, mmap.secret)? };
        Ok(mmap.descriptor.get_or_insert(descriptor.to_bytes(Kind::Memory)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_each_permission_that_lacks() {
        let refusal = Permissions(2).require(Permissions(2 | 4 | 32), "mmap 0").unwrap_err();
        assert_eq!(refusal.to_string(), "mmap 0 lacks the permission RDMA_WRITE | PCI_READ_WRITE");
    }
}
