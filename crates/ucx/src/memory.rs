//! Registered memory, which peers may read and write.

use std::alloc::{Layout, alloc_zeroed};
use std::ops::Range;
use std::ptr::{null_mut, slice_from_raw_parts_mut};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crate::setup::Handles;
use crate::sys::{self, Handle};
use crate::{Error, Result, Worker};

/// A registered memory region of 64-bit words, initially zero.
#[doc(alias = "ucp_mem_h", alias = "ibv_mr")]
pub struct Memory {
    words: Arc<Box<[AtomicU64]>>,
    key: Vec<u8>,
}

impl Memory {
    /// The region's contents, which a peer may change at any time.
    pub fn words(&self) -> &[AtomicU64] {
        &self.words
    }

    /// The address of the first word, as peers use it in RMA operations.
    pub fn address(&self) -> u64 {
        self.words.as_ptr().expose_provenance() as u64
    }

    /// The region's address range, as [`Worker::unpack_bounded_key`] takes it.
    pub fn range(&self) -> Range<u64> {
        self.address()..self.address() + size_of_val(self.words()) as u64
    }

    /// The packed remote key, which a peer unpacks to access the region.
    #[doc(alias = "rkey", alias = "ucp_rkey_pack")]
    pub fn packed_key(&self) -> &[u8] {
        &self.key
    }
}

/// The worker's reference to a [`Memory`]. It keeps the words allocated, because UCX would write to
/// them even after `ucp_mem_unmap`.
pub(crate) struct Registration {
    handle: Handle,
    words: Arc<Box<[AtomicU64]>>,
}

impl Registration {
    /// Unmaps the region and never frees it: a peer on this machine can still write to it after the
    /// worker is gone.
    pub fn leak(self, handles: &Handles) {
        self.unmap(handles);
        std::mem::forget(self.words);
    }

    fn unmap(&self, handles: &Handles) {
        // SAFETY: each registration is unmapped once, when it is removed from the worker.
        unsafe { (handles.ucx.ucp_mem_unmap)(handles.context, self.handle) };
    }
}

fn zeroed(words: usize) -> Option<Box<[AtomicU64]>> {
    let layout = Layout::array::<AtomicU64>(words).ok().filter(|_| words > 0)?;
    // SAFETY: the layout is not empty, it is the layout of the box, and zero is a valid word.
    unsafe {
        let start = alloc_zeroed(layout);
        (!start.is_null()).then(|| Box::from_raw(slice_from_raw_parts_mut(start.cast(), words)))
    }
}

impl Worker {
    /// Allocates and registers `len` zeroed bytes, rounded up to whole words.
    ///
    /// The memory is never freed unless it is passed to [`deregister`](Self::deregister).
    #[doc(alias = "ucp_mem_map", alias = "ibv_reg_mr")]
    pub fn alloc_registered(&mut self, len: usize) -> Result<Memory> {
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
            self.mapped
                .insert(memory.address(), Registration { handle, words: memory.words.clone() });
            ucx.check("pack a key", (ucx.ucp_rkey_pack)(context, handle, &mut key, &mut key_len))?;
            memory.key = std::slice::from_raw_parts(key, key_len).to_vec();
            (ucx.ucp_rkey_buffer_release)(key);
        }
        Ok(memory)
    }

    /// Deregisters a region, so that dropping the [`Memory`] frees it.
    ///
    /// # Safety
    /// No peer may access the region again, not even by an operation that is already in flight.
    #[doc(alias = "ucp_mem_unmap", alias = "ibv_dereg_mr")]
    pub unsafe fn deregister(&mut self, memory: &Memory) {
        if let Some(registration) = self.mapped.remove(&memory.address()) {
            registration.unmap(&self.handles);
        }
    }
}
