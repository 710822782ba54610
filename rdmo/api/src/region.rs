//! A target's registered memory.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use dpa_ucx::Memory;
use rdmo_wire::Command;

use crate::error::{ensure, log};
use crate::target::Link;
use crate::{Piece, Result};

/// The remote address and key of a [`Region`], which an initiator needs in order to write to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemoteRegion {
    /// The region's start, in the target's address space.
    pub address: u64,
    /// The key that the worker has assigned to the region.
    #[doc(alias = "rkey")]
    pub key: u64,
}

impl RemoteRegion {
    /// Builds a scatter entry that writes `data` at `offset` in the region.
    pub fn piece<'a>(&self, offset: u64, data: &'a [u8]) -> Piece<'a> {
        Piece { address: self.address.saturating_add(offset), key: self.key, data }
    }
}

/// A registered memory region. Initiators may change it at any time, so it is read and written by
/// copying.
///
/// Dropping a region waits for the writes in flight. Later writes are refused.
#[doc(alias = "ibv_mr", alias = "doca_mmap")]
pub struct Region {
    pub(crate) link: Arc<Link>,
    pub(crate) memory: Memory,
    len: usize,
    key: u64,
    is_registered: bool,
}

impl Region {
    pub(crate) fn new(link: Arc<Link>, len: usize) -> Result<Self> {
        let memory = link.pump.ucx().alloc_registered(len)?;
        let command = Command::Register {
            address: memory.address(),
            len: len as u64,
            packed_key: memory.packed_key(),
        };
        let (key, _) = link.command("register the region", command)?;
        Ok(Self { link, memory, len, key, is_registered: true })
    }

    /// The descriptor to send to initiators.
    pub fn remote(&self) -> RemoteRegion {
        RemoteRegion { address: self.memory.address(), key: self.key }
    }

    /// The region's length in bytes.
    #[doc(alias = "len")]
    pub fn size(&self) -> usize {
        self.len
    }

    /// The index of each word that a range touches, with the bytes of that word that are in the
    /// range.
    fn words(
        &self,
        offset: usize,
        len: usize,
    ) -> Result<impl Iterator<Item = (usize, Range<usize>)>> {
        let end = offset.saturating_add(len);
        ensure(
            end <= self.len,
            format_args!("{len} bytes at {offset} are outside the region's {}", self.len),
        )?;
        Ok((offset / 8..end.div_ceil(8))
            .map(move |word| (word, offset.saturating_sub(word * 8)..(end - word * 8).min(8))))
    }

    /// Copies `len` bytes at `offset` out of the region.
    pub fn read(&self, offset: usize, len: usize) -> Result<Vec<u8>> {
        let parts = self.words(offset, len)?;
        let words = self.memory.words();
        let mut bytes = Vec::with_capacity(len);
        for (word, part) in parts {
            bytes.extend_from_slice(&words[word].load(Acquire).to_ne_bytes()[part]);
        }
        Ok(bytes)
    }

    /// Copies `bytes` into the region at `offset`. A queue's tail word may be written only when a
    /// flush has followed its last append.
    pub fn write(&self, offset: usize, mut bytes: &[u8]) -> Result<()> {
        for (word, part) in self.words(offset, bytes.len())? {
            let source = bytes.split_off(..part.len()).unwrap_or_default();
            self.memory.words()[word].update(Release, Relaxed, |old| {
                let mut word = old.to_ne_bytes();
                word[part.clone()].copy_from_slice(source);
                u64::from_ne_bytes(word)
            });
        }
        Ok(())
    }

    /// Deregisters the region as dropping it would, but returns the error.
    #[doc(alias = "ibv_dereg_mr")]
    pub fn close(mut self) -> Result<()> {
        self.deregister()
    }

    /// Unless the worker confirms the deregistration, a write may still be in flight, so the memory
    /// is then leaked.
    #[allow(unsafe_code, reason = "UCX would write to memory that has been freed")]
    fn deregister(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_registered) {
            self.link.undo("deregister the region", Command::Deregister { key: self.key })?;
            // SAFETY: the worker has confirmed that its last write has completed, and it starts no
            // more.
            unsafe { self.link.pump.ucx().deregister(&self.memory) };
        }
        Ok(())
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        log(self.deregister());
    }
}
