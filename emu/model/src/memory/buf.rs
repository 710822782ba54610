//! The host's buffers, their lists, and the inventories that they are drawn from.

use super::{BufPool, Mmap, Mmaps, Segment, SgList};
use crate::base::prelude::*;

/// A range of an mmap, with a range of data inside it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Buf {
    /// Where the range begins.
    pub head: u64,
    /// The length of the range.
    pub len: u64,
    /// Where the data begins. As in DOCA, this is checked only when the buffer is used.
    pub data: u64,
    /// The length of the data.
    pub data_len: u64,
    /// The mmap.
    pub mmap: Id<Mmap>,
    /// How many references there are.
    pub references: u16,
    /// The buffer before it in its list.
    pub previous: Option<Id<Buf>>,
    /// The next buffer of its list.
    pub next: Option<Id<Buf>>,
    inventory: Id<Inventory>,
    /// For a buffer of a pool, that pool and the number of its element.
    pub(super) pool: Id<BufPool>,
    pub(super) element: u32,
}

/// A limit on the number of buffers.
pub struct Inventory {
    /// How many buffers can be in use at once.
    pub size: u32,
    /// How many buffers are in use.
    pub used: u32,
    /// The program's user data.
    pub user_data: u64,
    /// `None` until its first start or stop.
    started: Option<bool>,
}

objects!(Buf = "buffer", Inventory = "buffer inventory");

// `data`, `tailroom` and `data_and_tailroom` are valid only after `check_data`.
impl Buf {
    /// A buffer that is full of data.
    pub(super) fn new(
        inventory: Id<Inventory>,
        Segment { mmap, address: head, len }: Segment,
    ) -> Self {
        let empty = Self { head, len, mmap, inventory, references: 1, ..Self::default() };
        Self { data: head, data_len: len, ..empty }
    }

    pub(crate) fn data(&self) -> Segment {
        Segment { mmap: self.mmap, address: self.data, len: self.data_len }
    }

    pub(crate) fn data_and_tailroom(&self) -> Segment {
        Segment { len: self.head + self.len - self.data, ..self.data() }
    }

    /// The free space after the data, where received bytes are appended.
    pub(crate) fn tailroom(&self) -> Segment {
        let len = self.data_and_tailroom().len - self.data_len;
        Segment { mmap: self.mmap, address: self.data + self.data_len, len }
    }

    fn check_data(&self) -> Result<()> {
        let Self { head, len, data, data_len, .. } = *self;
        let end = data.checked_sub(head).and_then(|offset| offset.checked_add(data_len));
        require!(
            InvalidValue,
            end.is_some_and(|end| end <= len),
            "{data_len} bytes of data at {data:#x} are outside their buffer, which is {len} bytes at {head:#x}"
        )
    }
}

#[derive(Default)]
pub struct Bufs {
    pub(super) bufs: Table<Buf>,
    pub(super) pools: Table<BufPool>,
    inventories: Table<Inventory>,
}

impl Bufs {
    pub fn census(&self) -> [(&'static str, usize); 3] {
        [self.bufs.census(), self.inventories.census(), self.pools.census()]
    }

    /// Makes a buffer whose data is memory that a task owns. It is in no mmap and no inventory.
    pub fn lend(&mut self, bytes: &mut [u8]) -> Result<Id<Buf>> {
        let (head, len) = (bytes.as_mut_ptr().expose_provenance() as u64, bytes.len() as u64);
        self.bufs.insert(Buf::new(Id::NULL, Segment { mmap: Id::NULL, address: head, len }))
    }

    /// Forgets a buffer that [`lend`](Self::lend) has made, unless `id` is null.
    pub fn take_back(&mut self, id: Id<Buf>) {
        self.bufs.remove(id).ok();
    }

    pub fn inventory_create(&mut self, size: usize) -> Result<Id<Inventory>> {
        let size = u32::try_from(size).unwrap_or(0);
        require!(InvalidValue, size > 0, "an inventory has 1 to {} buffers", u32::MAX)?;
        self.inventories.insert(Inventory { size, used: 0, user_data: 0, started: None })
    }

    pub fn inventory(&mut self, id: Id<Inventory>) -> Result<&mut Inventory> {
        self.inventories.get_mut(id)
    }

    pub fn inventory_set_started(&mut self, id: Id<Inventory>, started: bool) -> Result<()> {
        self.inventories.get_mut(id).map(|inventory| inventory.started = Some(started))
    }

    pub fn inventory_destroy(&mut self, id: Id<Inventory>) -> Result<()> {
        let used = self.inventories.get(id)?.used;
        require!(InUse, used == 0, "{used} buffers of {id} are still out: release them first")?;
        self.inventories.remove(id).map(drop)
    }

    /// Takes a buffer from an inventory. `data` is the address and the length of its data.
    pub fn buf_create(
        &mut self,
        mmaps: &mut Mmaps,
        id: Id<Inventory>,
        range: Segment,
        (data, data_len): (u64, u64),
    ) -> Result<Id<Buf>> {
        let inventory = self.inventories.get_mut(id)?;
        let memory = mmaps.mmap(range.mmap)?;
        require!(NotPermitted, inventory.started != Some(false), "{id} is not started")?;
        // DOCA requires the start, but names no error for its lack, and published programs leave it out.
        if inventory.started.is_none() && report::is_strict() {
            finding!("a buffer is taken from {id}, which has never been started");
        }
        require!(NotPermitted, memory.started, "{} is not started", range.mmap)?;
        memory.check_inside(range.mmap, range.address, range.len)?;
        let buf = Buf { data, data_len, ..Buf::new(id, range) };
        buf.check_data()?;
        let Inventory { used, size, .. } = *inventory;
        require!(NoMemory, used < size, "all {size} buffers of {id} are out")?;
        let made = self.bufs.insert(buf)?;
        inventory.used += 1;
        memory.bufs += 1;
        Ok(made)
    }

    /// Moves a buffer within its mmap. Each pair is an address and a length.
    pub fn buf_move(
        &mut self,
        mmaps: &mut Mmaps,
        id: Id<Buf>,
        (head, len): (u64, u64),
        (data, data_len): (u64, u64),
    ) -> Result<()> {
        let buf = self.bufs.get_mut(id)?;
        mmaps.get(buf.mmap)?.check_inside(buf.mmap, head, len)?;
        let moved = Buf { head, len, data, data_len, ..*buf };
        moved.check_data().map(|()| *buf = moved)
    }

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

    /// Drops a reference, and returns the count from before. The last one frees the whole list.
    pub fn buf_release(&mut self, mmaps: &mut Mmaps, id: Id<Buf>) -> Result<u16> {
        let Buf { inventory, pool, .. } = *self.bufs.get(id)?;
        NotPermitted.unless(
            inventory != Id::NULL || pool != Id::NULL,
            "the buffer is a task's, and goes with that",
        )?;
        let count = &mut self.list_head(id)?.references;
        let before = std::mem::replace(count, *count - 1);
        let mut next = (before == 1).then_some(id);
        while let Some(id) = next {
            let buf = self.bufs.remove(id)?;
            match self.pools.find_mut(buf.pool) {
                Some(pool) => pool.take_back(buf.element),
                None => self.inventories.get_mut(buf.inventory)?.used -= 1,
            }
            // A thread-safe mmap may be destroyed before its buffers.
            if let Ok(mmap) = mmaps.mmap(buf.mmap) {
                mmap.bufs -= 1;
            }
            next = buf.next;
        }
        Ok(before)
    }

    /// Appends the list `second` to the list `first`.
    pub fn buf_chain(&mut self, first: Id<Buf>, second: Id<Buf>) -> Result<()> {
        self.list_head(first)?;
        let references = self.list_head(second)?.references;
        require!(BadState, references == 1, "{second} has other references")?;
        InvalidValue.unless(first != second, "a list cannot be chained to itself")?;
        let last = self.buf_list(first).last().unwrap_or(first);
        self.bufs.get_mut(last)?.next = Some(second);
        self.bufs.get_mut(second).map(|buf| buf.previous = Some(last))
    }

    /// Cuts the list `first` in two, before `second`.
    pub fn buf_unchain(&mut self, first: Id<Buf>, second: Id<Buf>) -> Result<()> {
        self.list_head(first)?;
        let precedes =
            |id: &Id<Buf>| self.bufs.find(*id).is_some_and(|buf| buf.next == Some(second));
        let Some(before) = self.buf_list(first).find(precedes) else {
            return Err(error!(InvalidValue, "{second} does not come after {first}"));
        };
        self.bufs.get_mut(before)?.next = None;
        self.bufs.get_mut(second).map(|buf| buf.previous = None)
    }

    /// A `part` of each buffer of a list. A null buffer is an empty list.
    #[inline(always)]
    pub fn segments(&self, id: Id<Buf>, part: fn(&Buf) -> Segment, most: u32) -> Result<SgList> {
        let segment = |id| self.bufs.get(id).and_then(|buf| buf.check_data().map(|()| part(buf)));
        if id == Id::NULL {
            return Ok(SgList::EMPTY);
        } else if self.bufs.get(id)?.next.is_none() {
            return segment(id).map(SgList::One);
        }
        let list = self.buf_list(id).map(segment).collect::<Result<Vec<_>>>()?;
        let count = list.len();
        let fits = count <= most as usize;
        require!(InvalidValue, fits, "a list has {count} buffers, where {most} are allowed")?;
        Ok(SgList::Many(list))
    }

    /// Adds `len` bytes that have arrived in the tailroom of a list to its data.
    pub fn append_data(&mut self, id: Id<Buf>, mut len: u64) {
        let mut next = Some(id);
        while let Some(buf) = next.and_then(|id| self.bufs.find_mut(id))
            && buf.check_data().is_ok()
        {
            let more = len.min(buf.tailroom().len);
            buf.data_len += more;
            len -= more;
            next = buf.next;
        }
    }
}
