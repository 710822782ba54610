//! Tables of objects, and the handles that name them.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;

use crate::ErrorKind::{InvalidValue, NoMemory};
use crate::{Error, Result};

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

pub(crate) struct Table<T> {
    slots: Vec<(Id<T>, Option<T>)>,
    /// Oldest first, so that a slot's generation wraps as late as it can.
    free: VecDeque<usize>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: VecDeque::new() }
    }
}

impl<T: Object> Table<T> {
    pub fn insert(&mut self, value: T) -> Result<Id<T>> {
        if let Some(index) = self.free.pop_front() {
            let id = Id::new(index, self.slots[index].0.generation().wrapping_add(1));
            self.slots[index] = (id, Some(value));
            return Ok(id);
        }
        let full = format_args!("there are too many of this object: {}", T::NAME);
        NoMemory.unless(self.slots.len() < 1 << INDEX_BITS, full)?;
        let id = Id::new(self.slots.len(), 0);
        self.slots.push((id, Some(value)));
        Ok(id)
    }

    /// For those who have no use for the reason why there is none.
    #[inline(always)]
    pub fn find(&self, id: Id<T>) -> Option<&T> {
        match self.slots.get(id.index()) {
            Some((current, value)) if current.0 == id.0 => value.as_ref(),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn find_mut(&mut self, id: Id<T>) -> Option<&mut T> {
        match self.slots.get_mut(id.index()) {
            Some((current, value)) if current.0 == id.0 => value.as_mut(),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn get(&self, id: Id<T>) -> Result<&T> {
        match self.slots.get(id.index()) {
            Some((current, Some(value))) if *current == id => Ok(value),
            _ => Err(id.refusal()),
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: Id<T>) -> Result<&mut T> {
        match self.slots.get_mut(id.index()) {
            Some((current, Some(value))) if *current == id => Ok(value),
            _ => Err(id.refusal()),
        }
    }

    pub fn remove(&mut self, id: Id<T>) -> Result<T> {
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
    pub fn id_at(&self, index: usize) -> Option<Id<T>> {
        self.slots.get(index).map(|slot| slot.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id<T>, &T)> {
        self.slots.iter().filter_map(|(id, value)| Some((*id, value.as_ref()?)))
    }

    /// The name of the first object of which `test` holds.
    pub fn name_of(&self, test: impl Fn(&T) -> bool) -> Option<String> {
        self.iter().find(|(_, value)| test(value)).map(|(id, _)| id.to_string())
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }
}

/// Gives each type its name.
macro_rules! objects {
    ($($type:ty = $name:literal),*) => {$(
        impl $crate::Object for $type {
            const NAME: &'static str = $name;
        }
    )*};
}
pub(crate) use objects;
