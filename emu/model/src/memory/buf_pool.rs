//! Buffer pools, which cut one mmap into equal elements.

use super::{Buf, Bufs, Mmap, Mmaps, Segment};
use crate::base::ErrorKind;
use crate::base::prelude::*;

/// A pool of buffers, each with its own part of an mmap.
pub struct BufPool {
    /// How many elements it has.
    pub count: u32,
    /// The program's user data.
    pub user_data: u64,
    element_len: u64,
    alignment: u64,
    mmap: Id<Mmap>,
    /// The address of the first element, while it is started.
    first: Option<u64>,
    /// The elements from this number on have never been out.
    untouched: u32,
    returned: Vec<u32>,
}

objects!(BufPool = "buffer pool");

impl BufPool {
    /// What the address of each element is a multiple of.
    pub fn alignment(&self) -> u64 {
        self.alignment
    }

    /// How many of its buffers are out.
    pub fn used(&self) -> u32 {
        self.untouched - self.returned.len() as u32
    }

    pub(super) fn take_back(&mut self, element: u32) {
        self.returned.push(element);
    }

    fn stride(&self) -> Option<u64> {
        self.element_len.checked_next_multiple_of(self.alignment)
    }

    /// The addresses of its first element and of the end of its last, in memory that begins at `start`.
    fn layout(&self, start: u64) -> Option<(u64, u64)> {
        let first = start.checked_next_multiple_of(self.alignment)?;
        let last = first.checked_add(self.stride()?.checked_mul(u64::from(self.count) - 1)?)?;
        Some((first, last.checked_add(self.element_len)?))
    }
}

impl Bufs {
    pub fn pool_create(
        &mut self,
        mmaps: &Mmaps,
        count: usize,
        element_len: u64,
        mmap: Id<Mmap>,
    ) -> Result<Id<BufPool>> {
        mmaps.get(mmap)?;
        let count = u32::try_from(count).unwrap_or(0);
        require!(
            InvalidValue,
            count > 0 && element_len > 0,
            "a pool has 1 to {} elements of at least one byte",
            u32::MAX
        )?;
        let (first, returned) = (None, Vec::new());
        self.pools.insert(BufPool {
            count,
            user_data: 0,
            element_len,
            alignment: 1,
            mmap,
            first,
            untouched: 0,
            returned,
        })
    }

    pub fn pool(&mut self, id: Id<BufPool>) -> Result<&mut BufPool> {
        self.pools.get_mut(id)
    }

    pub fn pool_set_alignment(&mut self, id: Id<BufPool>, alignment: u64) -> Result<()> {
        let pool = self.pools.get_mut(id)?;
        require!(
            InvalidValue,
            alignment.is_power_of_two(),
            "the alignment {alignment} is no power of two"
        )?;
        require!(BadState, pool.first.is_none(), "{id} is already started")
            .map(|()| pool.alignment = alignment)
    }

    pub fn pool_start(&mut self, mmaps: &Mmaps, id: Id<BufPool>) -> Result<()> {
        let pool = self.pools.get_mut(id)?;
        let (BufPool { count, element_len, mmap, .. }, memory) = (&*pool, mmaps.get(pool.mmap)?);
        require!(BadState, memory.is_started(), "{mmap} is not started")?;
        let (start, len) = memory.range()?;
        let too_small = || {
            error!(
                ErrorKind::INITIALIZATION,
                "{count} elements of {element_len} bytes do not fit in the {len} of {mmap}"
            )
        };
        let (first, _) =
            pool.layout(start).filter(|&(_, end)| end <= start + len).ok_or_else(too_small)?;
        pool.first = Some(first);
        Ok(())
    }

    pub fn pool_stop(&mut self, id: Id<BufPool>) -> Result<()> {
        let pool = self.pools.get_mut(id)?;
        let used = pool.used();
        require!(InUse, used == 0, "{used} buffers of {id} are still out: release them first")
            .map(|()| pool.first = None)
    }

    pub fn pool_destroy(&mut self, id: Id<BufPool>) -> Result<()> {
        self.pool_stop(id)?;
        self.pools.remove(id).map(drop)
    }

    /// Takes a buffer, which has no data yet.
    pub fn pool_take(&mut self, mmaps: &mut Mmaps, id: Id<BufPool>) -> Result<Id<Buf>> {
        let pool = self.pools.get_mut(id)?;
        let (first, stride) =
            pool.first.zip(pool.stride()).ok_or_else(|| error!(BadState, "{id} is not started"))?;
        let memory = mmaps.mmap(pool.mmap)?;
        require!(BadState, memory.is_started(), "{} is not started", pool.mmap)?;
        require!(
            ErrorKind::EMPTY,
            pool.used() < pool.count,
            "all {} buffers of {id} are out",
            pool.count
        )?;
        let element = pool.returned.last().copied().unwrap_or(pool.untouched);
        let range = Segment {
            mmap: pool.mmap,
            address: first + u64::from(element) * stride,
            len: pool.element_len,
        };
        let mut buf = Buf::new(Id::NULL, range);
        (buf.data_len, buf.pool, buf.element) = (0, id, element);
        let made = self.bufs.insert(buf)?;
        if pool.returned.pop().is_none() {
            pool.untouched += 1;
        }
        memory.bufs += 1;
        Ok(made)
    }
}
