//! The host's buffers, their lists, and the inventories that they are drawn from.

use crate::ErrorKind::{BadState, InUse, InvalidValue, NoMemory, NotPermitted, TooBig};
use crate::mmap::Segment;
use crate::rdma::Local;
use crate::table::objects;
use crate::{Id, Mmap, Result, State};

/// A range of an mmap, with a window of data inside it.
#[derive(Clone, Copy, Debug)]
pub struct Buf {
    /// Where the range begins.
    pub head: u64,
    /// Its length.
    pub len: u64,
    /// Where the data begins. As in DOCA, the window is checked only when it is used.
    pub data: u64,
    /// Its length.
    pub data_len: u64,
    /// The mmap.
    pub mmap: Id<Mmap>,
    /// How many references there are.
    pub references: u16,
    /// The buffer before it in its list.
    pub previous: Option<Id<Buf>>,
    /// The buffer after it.
    pub next: Option<Id<Buf>>,
    inventory: Id<Inventory>,
}

/// A limit on the number of buffers.
pub struct Inventory {
    /// How many can be out at once.
    pub size: u32,
    /// How many are.
    pub used: u32,
    /// The program's own.
    pub user_data: u64,
    started: bool,
}

objects!(Buf = "buffer", Inventory = "buffer inventory");

fn is_inside((address, len): (u64, u64), (start, room): (u64, u64)) -> bool {
    address
        .checked_sub(start)
        .and_then(|offset| room.checked_sub(offset))
        .is_some_and(|left| len <= left)
}

// Each of these needs the window to have been checked.
impl Buf {
    /// One that a task lends, with its own memory as the data.
    pub(crate) fn lent(bytes: &mut [u8]) -> Self {
        let (head, len) = (bytes.as_mut_ptr().expose_provenance() as u64, bytes.len() as u64);
        let (mmap, inventory) = (Id::NULL, Id::NULL);
        Self {
            head,
            len,
            data: head,
            data_len: len,
            mmap,
            references: 1,
            previous: None,
            next: None,
            inventory,
        }
    }

    pub(crate) fn window(&self) -> Segment {
        Segment { mmap: self.mmap, address: self.data, len: self.data_len }
    }

    /// The data, and the room after it.
    pub(crate) fn rest(&self) -> Segment {
        Segment { len: self.head + self.len - self.data, ..self.window() }
    }

    pub(crate) fn room(&self) -> Segment {
        Segment {
            mmap: self.mmap,
            address: self.data + self.data_len,
            len: self.rest().len - self.data_len,
        }
    }

    fn check_window(&self) -> Result<()> {
        let Self { head, len, data, data_len, .. } = *self;
        require!(
            InvalidValue,
            is_inside((data, data_len), (head, len)),
            "{data_len} bytes of data at {data:#x} are outside their buffer, which is {len} bytes at {head:#x}"
        )
    }
}

impl State {
    /// Makes an inventory of `size` buffers.
    pub fn inventory_create(&mut self, size: usize) -> Result<Id<Inventory>> {
        let size = u32::try_from(size).ok().filter(|&size| size > 0);
        let size = size.ok_or_else(|| {
            InvalidValue.because(format!("an inventory has 1 to {} buffers", u32::MAX))
        })?;
        self.inventories.insert(Inventory { size, used: 0, user_data: 0, started: false })
    }

    /// An inventory, for its getters, its size and its user data.
    pub fn inventory(&mut self, id: Id<Inventory>) -> Result<&mut Inventory> {
        self.inventories.get_mut(id)
    }

    /// Lets buffers be drawn, or no longer.
    pub fn inventory_set_started(&mut self, id: Id<Inventory>, started: bool) -> Result<()> {
        self.inventories.get_mut(id).map(|inventory| inventory.started = started)
    }

    /// Forgets it. All its buffers must be back.
    pub fn inventory_destroy(&mut self, id: Id<Inventory>) -> Result<()> {
        let used = self.inventories.get(id)?.used;
        require!(InUse, used == 0, "{used} buffers of {id} are still out: release them first")?;
        self.inventories.remove(id).map(drop)
    }

    /// Draws a buffer. Each pair is an address and a length.
    pub fn buf_create(
        &mut self,
        id: Id<Inventory>,
        mmap: Id<Mmap>,
        (head, len): (u64, u64),
        (data, data_len): (u64, u64),
    ) -> Result<Id<Buf>> {
        let (inventory, memory) = (self.inventories.get_mut(id)?, self.mmaps.get_mut(mmap)?);
        require!(NotPermitted, inventory.started, "{id} is not started")?;
        require!(NotPermitted, memory.started, "{mmap} is not started")?;
        require!(
            InvalidValue,
            is_inside((head, len), (memory.address, memory.len)),
            "{len} bytes at {head:#x} are outside {mmap}, which is {} bytes at {:#x}",
            memory.len,
            memory.address
        )?;
        let buf = Buf {
            head,
            len,
            data,
            data_len,
            mmap,
            references: 1,
            previous: None,
            next: None,
            inventory: id,
        };
        buf.check_window()?;
        require!(
            NoMemory,
            inventory.used < inventory.size,
            "all {} buffers of {id} are out",
            inventory.size
        )?;
        let made = self.bufs.insert(buf)?;
        inventory.used += 1;
        memory.bufs += 1;
        Ok(made)
    }

    /// A buffer, for its getters and its window.
    pub fn buf(&mut self, id: Id<Buf>) -> Result<&mut Buf> {
        self.bufs.get_mut(id)
    }

    /// A buffer, and those after it.
    pub fn buf_list(&self, id: Id<Buf>) -> impl Iterator<Item = Id<Buf>> {
        std::iter::successors(Some(id), |&id| self.bufs.get(id).ok()?.next)
    }

    fn list_head(&mut self, id: Id<Buf>) -> Result<&mut Buf> {
        let buf = self.bufs.get_mut(id)?;
        require!(NotPermitted, buf.previous.is_none(), "{id} is not the head of its list")
            .map(|()| buf)
    }

    /// Adds a reference, and returns the count from before.
    pub fn buf_retain(&mut self, id: Id<Buf>) -> Result<u16> {
        let count = &mut self.list_head(id)?.references;
        require!(TooBig, *count < u16::MAX, "{id} has too many references")?;
        Ok(std::mem::replace(count, *count + 1))
    }

    /// Takes one away, and returns the count from before. The last takes the whole list with it.
    pub fn buf_release(&mut self, id: Id<Buf>) -> Result<u16> {
        NotPermitted.unless(
            self.bufs.get(id)?.inventory != Id::NULL,
            "the buffer is a task's, and goes with that",
        )?;
        let count = &mut self.list_head(id)?.references;
        let before = std::mem::replace(count, *count - 1);
        let mut next = (before == 1).then_some(id);
        while let Some(id) = next {
            let buf = self.bufs.remove(id)?;
            self.inventories.get_mut(buf.inventory)?.used -= 1;
            self.mmaps.get_mut(buf.mmap)?.bufs -= 1;
            next = buf.next;
        }
        Ok(before)
    }

    /// Appends the list `second` to the list `first`.
    pub fn buf_chain(&mut self, first: Id<Buf>, second: Id<Buf>) -> Result<()> {
        self.list_head(first)?;
        require!(
            BadState,
            self.list_head(second)?.references == 1,
            "{second} has other references"
        )?;
        InvalidValue.unless(first != second, "a list cannot be chained to itself")?;
        let last = self.buf_list(first).last().unwrap_or(first);
        self.bufs.get_mut(last)?.next = Some(second);
        self.bufs.get_mut(second).map(|buf| buf.previous = Some(last))
    }

    /// Cuts the list `first` in two, before `second`.
    pub fn buf_unchain(&mut self, first: Id<Buf>, second: Id<Buf>) -> Result<()> {
        self.list_head(first)?;
        let before = self
            .buf_list(first)
            .find(|&id| self.bufs.get(id).is_ok_and(|buf| buf.next == Some(second)));
        let before = before
            .ok_or_else(|| InvalidValue.because(format!("{second} does not come after {first}")))?;
        self.bufs.get_mut(before)?.next = None;
        self.bufs.get_mut(second).map(|buf| buf.previous = None)
    }

    /// A `part` of each buffer of a list. No buffer is an empty one.
    pub(crate) fn buf_segments(
        &self,
        id: Id<Buf>,
        part: fn(&Buf) -> Segment,
        most: u32,
    ) -> Result<Local> {
        let segment = |id| self.bufs.get(id).and_then(|buf| buf.check_window().map(|()| part(buf)));
        if id == Id::NULL {
            return Ok(Local::NONE);
        } else if self.bufs.get(id)?.next.is_none() {
            return segment(id).map(Local::Segment);
        }
        let list = self.buf_list(id).map(segment).collect::<Result<Vec<_>>>()?;
        require!(
            InvalidValue,
            list.len() <= most as usize,
            "a list has {} buffers, where {most} are allowed",
            list.len()
        )
        .map(|()| Local::List(list))
    }

    /// Widens the windows of a list over `len` bytes that have arrived.
    pub(crate) fn buf_grow(&mut self, id: Id<Buf>, mut len: u64) {
        let mut next = Some(id);
        while let Some(buf) =
            next.and_then(|id| self.bufs.get_mut(id).ok()).filter(|buf| buf.check_window().is_ok())
        {
            let more = len.min(buf.room().len);
            (buf.data_len, len, next) = (buf.data_len + more, len - more, buf.next);
        }
    }
}
