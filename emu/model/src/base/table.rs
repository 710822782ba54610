//! Tables of objects, and the handles that name them.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;

use super::ErrorKind::{InvalidValue, NoMemory};
use super::{Error, Result};

/// The name of each kind of object. Its place here, plus one, is the top byte of its handles.
const KINDS: &[&str] = &[
    "device",
    "DPA context",
    "thread",
    "thread group",
    "affinity",
    "completion",
    "notification",
    "async ops queue",
    "hash table",
    "buffer array",
    "launch",
    "RPC",
    "mmap",
    "sync event",
    "remote sync event",
    "RDMA context",
    "connection",
    "link",
    "context",
    "progress engine",
    "task",
    "buffer",
    "buffer inventory",
    "RDMA address",
    "UROM service",
    "UROM worker",
    "UROM command",
    "UROM search",
    "UROM domain",
    "representor",
    "buffer pool",
    "PCI link",
    "DMA context",
    "mmap advise context",
    "graph",
    "graph node",
    "graph instance",
    "Comch endpoint",
    "Comch connection",
    "producer",
    "consumer",
    "message queue",
    "consumer completion",
];

const INDEX_BITS: u32 = 24;
const KIND_SHIFT: u32 = 56;

/// Something that the device keeps in a table.
pub trait Object {
    /// What messages call it.
    const NAME: &'static str;
    #[doc(hidden)]
    const KIND: u64 = {
        let mut kind = 0;
        while !KINDS[kind].eq_ignore_ascii_case(Self::NAME) {
            kind += 1;
        }
        kind as u64 + 1
    };
}

/// Such as "thread 3", for a valid handle of any kind.
pub fn name_of_handle(raw: u64) -> String {
    format!("{} {}", KINDS[(raw >> KIND_SHIFT) as usize - 1], Id::<()>::from_raw(raw).index())
}

/// A handle: the object's kind, how often its slot has been reused, and the slot.
pub struct Id<T>(u64, PhantomData<fn() -> T>);

impl<T> Id<T> {
    /// Names nothing.
    pub const NULL: Self = Self::from_raw(0);

    /// Wraps any number. Each use checks it.
    pub const fn from_raw(raw: u64) -> Self {
        Self(raw, PhantomData)
    }

    /// The number that programs hold.
    pub const fn raw(self) -> u64 {
        self.0
    }

    /// The slot.
    pub const fn index(self) -> usize {
        (self.0 & ((1 << INDEX_BITS) - 1)) as usize
    }

    pub(crate) const fn generation(self) -> u32 {
        (self.0 >> INDEX_BITS) as u32
    }
}

impl<T: Object> Id<T> {
    pub(crate) const fn new(index: usize, generation: u32) -> Self {
        Self::from_raw(T::KIND << KIND_SHIFT | (generation as u64) << INDEX_BITS | index as u64)
    }

    #[cold]
    fn refusal(self) -> Error {
        let (raw, name) = (self.0, T::NAME);
        let kind = (raw >> KIND_SHIFT).checked_sub(1).and_then(|kind| KINDS.get(kind as usize));
        InvalidValue.because(match kind {
            _ if raw == 0 => format!("the {name} handle is null"),
            Some(&kind) if kind == name => {
                format!("{self} has been destroyed: the handle is stale")
            }
            Some(kind) => format!("{raw:#x} is the wrong kind of handle: {kind}, not {name}"),
            None => format!("{raw:#x} is no {name} handle"),
        })
    }
}

impl<T> Default for Id<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> Copy for Id<T> {}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Id<T> {}

impl<T: Object> fmt::Display for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", T::NAME, self.index())
    }
}

impl<T> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// Values of `T`, named by handles of the kind `K`.
pub struct Table<T, K = T> {
    slots: Vec<(Id<K>, Option<T>)>,
    /// Oldest first, so that a slot's generation wraps as late as it can.
    free: VecDeque<usize>,
}

impl<T, K> Default for Table<T, K> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: VecDeque::new() }
    }
}

impl<T, K: Object> Table<T, K> {
    /// The handle that the next [`insert`](Self::insert) will return.
    pub fn next_id(&self) -> Id<K> {
        match self.free.front() {
            Some(&index) => Id::new(index, self.slots[index].0.generation().wrapping_add(1)),
            None => Id::new(self.slots.len(), 0),
        }
    }

    pub fn insert(&mut self, value: T) -> Result<Id<K>> {
        let has_room = self.len() < 1 << INDEX_BITS;
        require!(NoMemory, has_room, "there are too many of this object: {}", K::NAME)?;
        let id = self.next_id();
        match self.free.pop_front() {
            Some(index) => self.slots[index] = (id, Some(value)),
            None => self.slots.push((id, Some(value))),
        }
        Ok(id)
    }

    /// As [`get`](Self::get), without the cost of an error message.
    #[inline(always)]
    pub fn find(&self, id: Id<K>) -> Option<&T> {
        let (current, value) = self.slots.get(id.index())?;
        if *current == id { value.as_ref() } else { None }
    }

    #[inline(always)]
    pub fn find_mut(&mut self, id: Id<K>) -> Option<&mut T> {
        let (current, value) = self.slots.get_mut(id.index())?;
        if *current == id { value.as_mut() } else { None }
    }

    #[inline(always)]
    pub fn get(&self, id: Id<K>) -> Result<&T> {
        self.find(id).ok_or_else(|| id.refusal())
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: Id<K>) -> Result<&mut T> {
        self.find_mut(id).ok_or_else(|| id.refusal())
    }

    pub fn remove(&mut self, id: Id<K>) -> Result<T> {
        let slot = self.slots.get_mut(id.index()).filter(|slot| slot.0 == id);
        let value = slot.and_then(|slot| slot.1.take()).ok_or_else(|| id.refusal())?;
        self.free.push_back(id.index());
        Ok(value)
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        for (index, (_, slot)) in self.slots.iter_mut().enumerate() {
            if slot.take_if(|value| !keep(value)).is_some() {
                self.free.push_back(index);
            }
        }
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().filter_map(|(_, value)| value.as_mut())
    }

    /// The handle of what is, or last was, in a slot.
    #[inline(always)]
    pub fn id_at(&self, index: usize) -> Option<Id<K>> {
        self.slots.get(index).map(|slot| slot.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id<K>, &T)> {
        self.slots.iter().filter_map(|(id, value)| Some((*id, value.as_ref()?)))
    }

    /// The name of its kind of object, and how many there are.
    pub fn census(&self) -> (&'static str, usize) {
        (K::NAME, self.len())
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }
}

/// Gives each type its name.
macro_rules! objects {
    ($($type:ty = $name:literal),*) => {$(
        impl $crate::base::Object for $type {
            const NAME: &'static str = $name;
        }
    )*};
}
pub(crate) use objects;
