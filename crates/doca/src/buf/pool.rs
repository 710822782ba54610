//! Buffers of one size, cut from one registration.

use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;

use super::{Block, Buf};
use crate::error::ensure;
use crate::{Device, Result};

/// A pool of registered buffers of one size. A buffer returns to it when it is dropped, wherever
/// that happens. Clones refer to one pool.
///
/// ```
/// let pool = doca::BufPool::new(&doca::Device::first()?, 2, 4096)?;
/// let (first, _second) = (pool.take().unwrap(), pool.take().unwrap());
/// assert!(pool.take().is_none());
/// drop(first);
/// assert_eq!(pool.available(), 1);
/// # Ok::<(), doca::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "doca_buf_pool")]
pub struct BufPool(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    /// All the memory. It is never used as a slice.
    whole: Buf,
    size: usize,
    free: Mutex<Free>,
}

#[derive(Debug)]
struct Free {
    /// The addresses of the buffers that are not out.
    addresses: Vec<usize>,
    /// Who has found none, and wants to know of the next.
    waiter: Option<Waker>,
}

/// A buffer that is out of its pool.
pub(super) struct Lease {
    pool: Arc<Shared>,
    address: usize,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut free = self.pool.free.lock();
        free.addresses.push(self.address);
        let waiter = free.waiter.take();
        drop(free);
        waiter.into_iter().for_each(Waker::wake);
    }
}

impl BufPool {
    /// Allocates and registers `count` buffers of `size` bytes.
    pub fn new(device: &Device, count: usize, size: usize) -> Result<Self> {
        Self::from_buf(Buf::new(device, count.saturating_mul(size))?, size)
    }

    /// Cuts `whole` into buffers of `size` bytes. A remainder is left out.
    pub fn from_buf(whole: Buf, size: usize) -> Result<Self> {
        let capacity = whole.capacity;
        let count = capacity.checked_div(size).unwrap_or(0);
        ensure(count > 0, format_args!("{capacity} bytes make no buffer of {size}"))?;
        let addresses = (0..count).rev().map(|index| whole.address + index * size).collect();
        Ok(Self(Arc::new(Shared {
            whole,
            size,
            free: Mutex::new(Free { addresses, waiter: None }),
        })))
    }

    /// Takes a buffer, unless all are out. It has its full length, and the bytes that its last user
    /// left, so set both before you send it.
    pub fn take(&self) -> Option<Buf> {
        self.take_or_wake(None)
    }

    /// As [`take`](Self::take). If all are out, `waiter` is woken when the next returns.
    pub(crate) fn take_or_wake(&self, waiter: Option<&Waker>) -> Option<Buf> {
        let Shared { whole, size, free } = &*self.0;
        let mut free = free.lock();
        let Some(address) = free.addresses.pop() else {
            free.waiter = waiter.cloned();
            return None;
        };
        let lease = Lease { pool: self.0.clone(), address };
        let block = Block { mmap: whole.block.mmap.clone(), _lease: Some(lease) };
        Some(Buf { block: block.into(), address, capacity: *size, len: *size })
    }

    /// How many buffers are in the pool now.
    pub fn available(&self) -> usize {
        self.0.free.lock().addresses.len()
    }

    /// Drops the pool, and returns the error that the drop would log. Buffers that are out stay valid.
    pub fn close(self) -> Result<()> {
        Arc::into_inner(self.0).map_or(Ok(()), |pool| pool.whole.close())
    }
}
