//! Memory that peers may read and write.

use std::alloc::{Layout, alloc_zeroed};
use std::ops::Range;
use std::ptr::{null_mut, slice_from_raw_parts_mut};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crate::setup::Handles;
use crate::sys::{self, Handle};
use crate::{Error, Result, Worker};

/// Zeroed words that a worker has opened to its peers.
pub struct Memory {
    words: Arc<Box<[AtomicU64]>>,
    key: Vec<u8>,
}

impl Memory {
    /// The words, which may change at any time.
    pub fn words(&self) -> &[AtomicU64] {
        &self.words
    }

    /// Where peers find the first word.
    pub fn address(&self) -> u64 {
        self.words.as_ptr().expose_provenance() as u64
    }

    /// The addresses of all the words, as [`Worker::unpack_bounded_key`] takes them.
    pub fn range(&self) -> Range<u64> {
        self.address()..self.address() + size_of_val(self.words()) as u64
    }

    /// What a peer unpacks to get at it.
    pub fn packed_key(&self) -> &[u8] {
        &self.key
    }
}

/// The worker's share of a [`Memory`]: UCX would write to it even after it was unmapped.
pub(crate) struct Mapped {
    handle: Handle,
    words: Arc<Box<[AtomicU64]>>,
}

impl Mapped {
    /// A peer on this machine can write without the worker, so the words are never freed.
    pub fn abandon(self, handles: &Handles) {
        self.unmap(handles);
        std::mem::forget(self.words);
    }

    fn unmap(&self, handles: &Handles) {
        // SAFETY: each mapping is unmapped once, as it leaves the worker.
        unsafe { (handles.ucx.ucp_mem_unmap)(handles.context, self.handle) };
    }
}

fn zeroed(words: usize) -> Option<Box<[AtomicU64]>> {
    let layout = Layout::array::<AtomicU64>(words).ok().filter(|_| words > 0)?;
    // SAFETY: the layout is not empty, it is the box's own, and zeros are good words.
    unsafe {
        let start = alloc_zeroed(layout);
        (!start.is_null()).then(|| Box::from_raw(slice_from_raw_parts_mut(start.cast(), words)))
    }
}

impl Worker {
    /// Allocates `len` bytes or a few more. Only [`withdraw`](Self::withdraw) lets them be freed.
    pub fn expose(&mut self, len: usize) -> Result<Memory> {
        let words =
            zeroed(len.div_ceil(8)).ok_or_else(|| Error(format!("cannot allocate {len} bytes")))?;
        let mut memory = Memory { words: Arc::new(words), key: Vec::new() };
        let params = sys::MapParams {
            field_mask: sys::UCP_MEM_MAP_PARAM_FIELD_ADDRESS | sys::UCP_MEM_MAP_PARAM_FIELD_LENGTH,
            address: memory.words.as_ptr().cast_mut().cast(),
            length: size_of_val(memory.words()),
        };
        let Handles { ucx, context, .. } = self.handles;
        let (mut handle, mut key, mut key_len) = (null_mut(), null_mut(), 0);
        // SAFETY: the worker keeps the words while they are mapped. The key is copied before its release.
        unsafe {
            ucx.check("map memory", (ucx.ucp_mem_map)(context, &params, &mut handle))?;
            self.mapped.insert(memory.address(), Mapped { handle, words: memory.words.clone() });
            ucx.check("pack a key", (ucx.ucp_rkey_pack)(context, handle, &mut key, &mut key_len))?;
            memory.key = std::slice::from_raw_parts(key, key_len).to_vec();
            (ucx.ucp_rkey_buffer_release)(key);
        }
        Ok(memory)
    }

    /// Lets go of memory, which is then freed with its owner.
    ///
    /// # Safety
    /// No peer may touch it again, not even by an operation that is already on its way.
    pub unsafe fn withdraw(&mut self, memory: &Memory) {
        self.mapped.remove(&memory.address()).inspect(|mapped| mapped.unmap(&self.handles));
    }
}
