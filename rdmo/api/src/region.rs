//! Memory that initiators write.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use dpa_ucx::Memory;
use rdmo_wire::Command;

use crate::error::{ensure, log};
use crate::target::Link;
use crate::{Piece, Result};

/// What an initiator must know of a [`Region`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemoteRegion {
    /// Where it starts, in the target's address space.
    pub address: u64,
    /// What opens it.
    pub key: u64,
}

impl RemoteRegion {
    /// Bytes for a scatter to write at `offset`.
    pub fn piece<'a>(&self, offset: u64, data: &'a [u8]) -> Piece<'a> {
        Piece { address: self.address.saturating_add(offset), key: self.key, data }
    }
}

/// Registered memory. It may change at any time, so it is read and written by copying.
///
/// A drop waits for the writes that are under way. Later ones are refused.
pub struct Region {
    pub(crate) link: Arc<Link>,
    pub(crate) memory: Memory,
    len: usize,
    key: u64,
    is_registered: bool,
}

impl Region {
    pub(crate) fn new(link: Arc<Link>, len: usize) -> Result<Self> {
        let memory = link.pump.ucx().expose(len)?;
        let command = Command::Register {
            address: memory.address(),
            len: len as u64,
            packed_key: memory.packed_key(),
        };
        let (key, _) = link.command("register the region", command)?;
        Ok(Self { link, memory, len, key, is_registered: true })
    }

    /// What to tell initiators.
    pub fn remote(&self) -> RemoteRegion {
        RemoteRegion { address: self.memory.address(), key: self.key }
    }

    /// Its length in bytes.
    pub fn size(&self) -> usize {
        self.len
    }

    /// Each word that a range touches, with the bytes of it that are in the range.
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

    /// Copies bytes out.
    pub fn read(&self, offset: usize, len: usize) -> Result<Vec<u8>> {
        let (parts, words) = (self.words(offset, len)?, self.memory.words());
        let mut bytes = Vec::with_capacity(len);
        parts.for_each(|(word, part)| {
            bytes.extend_from_slice(&words[word].load(Acquire).to_ne_bytes()[part])
        });
        Ok(bytes)
    }

    /// Copies bytes in. A queue's tail may be written only when a flush has followed its last append.
    pub fn write(&self, offset: usize, mut bytes: &[u8]) -> Result<()> {
        for (word, part) in self.words(offset, bytes.len())? {
            let ours = bytes.split_off(..part.len()).unwrap_or_default();
            self.memory.words()[word].update(Release, Relaxed, |old| {
                let mut word = old.to_ne_bytes();
                word[part.clone()].copy_from_slice(ours);
                u64::from_ne_bytes(word)
            });
        }
        Ok(())
    }

    /// Does what a drop does, and tells how that went.
    pub fn close(mut self) -> Result<()> {
        self.end()
    }

    /// Unless the worker confirms, a write may still be on its way, so the memory is never freed.
    #[allow(unsafe_code, reason = "UCX would write to memory that has been freed")]
    fn end(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_registered) {
            self.link.undo("deregister the region", Command::Deregister { key: self.key })?;
            // SAFETY: the worker says that its last write has landed, and it takes no more.
            unsafe { self.link.pump.ucx().withdraw(&self.memory) };
        }
        Ok(())
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        log(self.end());
    }
}
