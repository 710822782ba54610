//! The `doca_buf`s of one mmap, which operations borrow.
//!
//! DOCA counts each mmap's `doca_buf`s without a lock of its own, so getting or releasing one takes
//! the lock that all the host's mmaps share. Borrowing one that exists takes at most this mmap's.

use std::collections::HashMap;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use doca_sys::{self as sys, doca_buf};
use parking_lot::Mutex;

use super::Span;
use crate::Result;
use crate::progress::RawPtr;
use crate::resource::{Label, Resource};

const FIRST_CAPACITY: usize = 16;
/// Past this many ranges, those that are not in use are released.
const MOST_RANGES: usize = 1 << 14;

const HOMES: usize = 32;

/// What a `doca_buf` is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Its data is the span.
    Source,
    /// It has no data, and the operation's source says how much it gets.
    Destination,
    /// It has no data, and must not get more than the span.
    BoundedDestination,
}

/// A `doca_buf` that is not in use, and the span that is its data, if that is known.
struct Idle {
    buf: RawPtr<doca_buf>,
    data: Option<(u64, usize)>,
}

/// The place of one `doca_buf` that covers the whole mmap. An operation that names the same home as
/// an earlier one gets the same `doca_buf`, so that it can use that one's task again.
#[derive(Default)]
struct Home {
    /// Whoever sets this may change the other fields.
    is_lent: AtomicBool,
    buf: AtomicPtr<doca_buf>,
    /// The span that is the buffer's data. A length of 0 stands for an unknown one.
    address: AtomicU64,
    len: AtomicUsize,
}

#[derive(Default)]
struct State {
    /// Those that cover the whole mmap, and so serve any span, and have no home.
    whole: Vec<Idle>,
    /// Those that cover one span, by its address and length.
    bounded: HashMap<(u64, usize), Vec<Idle>>,
}

#[derive(Default)]
struct Inventory {
    resource: Option<Resource<sys::doca_buf_inventory>>,
    capacity: usize,
    used: usize,
}

#[derive(Default)]
pub(crate) struct BufCache {
    homes: [Home; HOMES],
    state: Mutex<State>,
    /// It is locked only under the mmap's lock group.
    inventory: Mutex<Inventory>,
}

impl Inventory {
    /// A new `doca_buf` for `len` bytes at `start`.
    fn get(
        &mut self,
        mmap: &Resource<sys::doca_mmap>,
        start: u64,
        len: usize,
    ) -> Result<*mut doca_buf> {
        let inventory = match &self.resource {
            Some(inventory) => inventory,
            None => {
                let label = mmap.label().clone();
                let new = create!(
                    label,
                    doca_buf_inventory_create(FIRST_CAPACITY),
                    doca_buf_inventory_destroy,
                    []
                )?;
                call!(new, doca_buf_inventory_start(new.raw()))?;
                self.capacity = FIRST_CAPACITY;
                self.resource.insert(new)
            }
        };
        if self.used == self.capacity {
            call!(inventory, doca_buf_inventory_expand(inventory.raw(), self.capacity as u32))?;
            self.capacity *= 2;
        }
        let start = ptr::with_exposed_provenance_mut(start as usize);
        let buf = get!(
            mmap,
            doca_buf_inventory_buf_get_by_args(inventory.raw(), mmap.raw(), start, len, start, 0)
        )?;
        self.used += 1;
        Ok(buf)
    }

    fn release(&mut self, label: &Label, all: impl Iterator<Item = Idle>) -> Result<()> {
        let release = |Idle { buf, .. }| {
            call!(label, doca_buf_dec_refcount(buf.0, ptr::null_mut())).map(|()| self.used -= 1)
        };
        all.map(release).fold(Ok(()), Result::and)
    }
}

impl BufCache {
    pub fn close(self, label: &Label) -> Result<()> {
        let (State { whole, bounded }, mut inventory) =
            (self.state.into_inner(), self.inventory.into_inner());
        let at_home =
            self.homes.map(|home| Idle { buf: RawPtr(home.buf.into_inner()), data: None });
        let all = bounded.into_values().flatten().chain(whole).chain(at_home);
        let released = inventory.release(label, all.filter(|idle| !idle.buf.0.is_null()));
        released.and(inventory.resource.map_or(Ok(()), Resource::close))
    }
}

impl Span<'_> {
    /// A `doca_buf` for the span, from the home of this number if that is free.
    /// [`give_back`](Self::give_back) must get it before the mmap is dropped.
    #[inline(always)]
    pub fn borrow(self, purpose: Purpose, home: usize) -> Result<*mut doca_buf> {
        let own = &self.mmap.buf_cache().homes[home % HOMES];
        let idle = match purpose != Purpose::BoundedDestination && !own.is_lent.swap(true, Acquire)
        {
            true if own.buf.load(Relaxed).is_null() => self.fill(own, purpose)?,
            true => {
                let data = Some((own.address.load(Relaxed), own.len.load(Relaxed)))
                    .filter(|&(_, len)| len > 0);
                Idle { buf: RawPtr(own.buf.load(Relaxed)), data }
            }
            false => self.take_homeless(purpose)?,
        };
        let wanted = (self.address, if purpose == Purpose::Source { self.len } else { 0 });
        if idle.data != Some(wanted) {
            let start = ptr::with_exposed_provenance_mut(self.address as usize);
            // SAFETY: the buffer is ours alone, and covers the span.
            let set_data = || unsafe { sys::doca_buf_set_data(idle.buf.0, start, wanted.1) };
            if let Err(error) = self.mmap.label().call_unlocked("doca_buf_set_data", set_data) {
                self.put(Idle { data: None, ..idle }, purpose, home);
                return Err(error);
            }
        }
        Ok(idle.buf.0)
    }

    /// Gives an empty home, which this thread has claimed, its `doca_buf`.
    #[cold]
    fn fill(self, home: &Home, purpose: Purpose) -> Result<Idle> {
        let idle =
            self.take_homeless(purpose).inspect_err(|_| home.is_lent.store(false, Release))?;
        home.buf.store(idle.buf.0, Relaxed);
        Ok(idle)
    }

    #[inline(never)]
    fn take_homeless(self, purpose: Purpose) -> Result<Idle> {
        let (cache, range) = (self.mmap.buf_cache(), (self.address, self.len));
        let idle = match purpose {
            Purpose::BoundedDestination => {
                cache.state.lock().bounded.get_mut(&range).and_then(Vec::pop)
            }
            Purpose::Source | Purpose::Destination => cache.state.lock().whole.pop(),
        };
        idle.map_or_else(|| self.new_buf(cache, purpose), Ok)
    }

    #[cold]
    fn new_buf(self, cache: &BufCache, purpose: Purpose) -> Result<Idle> {
        let (mmap, label) = (self.mmap, self.mmap.label());
        let _locks = label.lock_with([]);
        let mut inventory = cache.inventory.lock();
        let (start, len) = if purpose == Purpose::BoundedDestination {
            let mut state = cache.state.lock();
            if state.bounded.len() >= MOST_RANGES {
                inventory.release(label, state.bounded.drain().flat_map(|(_, idle)| idle))?;
            }
            (self.address, self.len)
        } else {
            let mut start = ptr::null_mut();
            let len = get!(mmap, doca_mmap_get_memrange(mmap.raw(), &mut start))?;
            (start.expose_provenance() as u64, len)
        };
        Ok(Idle { buf: RawPtr(inventory.get(mmap, start, len)?), data: None })
    }

    /// Takes back what [`borrow`](Self::borrow) has given for these arguments. It must be in no list,
    /// and in no task that is in flight.
    #[inline(always)]
    pub fn give_back(self, buf: *mut doca_buf, purpose: Purpose, home: usize) {
        // The device changes the data of a destination.
        let data = (purpose == Purpose::Source).then_some((self.address, self.len));
        self.put(Idle { buf: RawPtr(buf), data }, purpose, home);
    }

    #[inline(always)]
    fn put(self, idle: Idle, purpose: Purpose, home: usize) {
        let home = &self.mmap.buf_cache().homes[home % HOMES];
        if home.buf.load(Relaxed) != idle.buf.0 {
            return self.put_homeless(idle, purpose);
        }
        let (address, len) = idle.data.unwrap_or_default();
        home.address.store(address, Relaxed);
        home.len.store(len, Relaxed);
        home.is_lent.store(false, Release);
    }

    #[inline(never)]
    fn put_homeless(self, idle: Idle, purpose: Purpose) {
        let mut state = self.mmap.buf_cache().state.lock();
        match purpose {
            Purpose::BoundedDestination => {
                state.bounded.entry((self.address, self.len)).or_default().push(idle)
            }
            Purpose::Source | Purpose::Destination => state.whole.push(idle),
        }
    }
}
