//! Arrays of buffers, laid out in the heap as DOCA's inline device functions expect them.

use bytes::Buf;
use dpa_rv64::{Memory, Protection};

use super::*;
use crate::memory::{Mmap, Mmaps};

/// The size of `struct doca_dpa_dev_buf_arr`, whose first field points to the buffers.
const HEAD: u64 = 64;
/// The size of `struct doca_dpa_dev_buf`: an address, a length and an mmap handle.
const BUF: usize = 32;

/// Equal slices of one mmap.
#[derive(Default)]
pub struct BufArray {
    pub(super) started: bool,
    count: u64,
    mmap: Option<Id<Mmap>>,
    /// The size of each buffer.
    size: u64,
    /// The offset of the first buffer in the mmap.
    offset: u64,
    dpa: Option<Id<Dpa>>,
    address: u64,
    /// Keeps the mmap while the array is started.
    mmap_use: Option<Use>,
}

objects!(BufArray = "buffer array");

/// A range of registered memory, as a kernel names it.
#[derive(Clone, Copy, Default)]
pub struct KernelBuffer {
    pub mmap_handle: u32,
    pub address: u64,
    pub len: u64,
}

impl KernelBuffer {
    /// Reads the `struct doca_dpa_dev_buf` at `address`.
    pub fn read(memory: &Memory, address: u64) -> Result<Self> {
        let why = || error!(InvalidValue, "{address:#x} is no buffer handle, or a stale one");
        let mut bytes = [0; BUF];
        memory.bytes(address, BUF as u64, Protection::Read).ok_or_else(why)?.read(&mut bytes);
        let mut fields = &bytes[..];
        let (address, len) = (fields.get_u64_le(), fields.get_u64_le());
        Ok(Self { address, len, mmap_handle: fields.get_u32_le() })
    }
}

impl Accelerator {
    /// Makes an array of `count` buffers, with no memory yet.
    pub fn buf_array_create(&mut self, count: u64) -> Result<Id<BufArray>> {
        let is_valid = (1..=1 << 24).contains(&count);
        require!(InvalidValue, is_valid, "a buffer array has 1 to 16777216 buffers")?;
        self.buf_arrays.insert(BufArray { count, ..BufArray::default() })
    }

    /// Gives the array buffers of `size` bytes each, from `offset` in `mmap` on.
    pub fn buf_array_set_memory(
        &mut self,
        mmaps: &Mmaps,
        id: Id<BufArray>,
        mmap: Id<Mmap>,
        size: u64,
        offset: u64,
    ) -> Result<()> {
        mmaps.get(mmap)?;
        InvalidValue.unless(size > 0, "a buffer needs at least one byte")?;
        let array = self.buf_arrays.unstarted(id)?;
        (array.mmap, array.size, array.offset) = (Some(mmap), size, offset);
        Ok(())
    }

    pub fn buf_array_set_dpa(&mut self, id: Id<BufArray>, dpa: Id<Dpa>) -> Result<()> {
        self.dpas.get(dpa)?;
        self.buf_arrays.unstarted(id)?.dpa = Some(dpa);
        Ok(())
    }

    /// Writes the array to the heap.
    pub fn buf_array_start(&mut self, mmaps: &mut Mmaps, id: Id<BufArray>) -> Result<()> {
        let BufArray { count, mmap, size, offset, dpa, .. } = *self.buf_arrays.unstarted(id)?;
        let (Some(mmap), Some(dpa)) = (mmap, dpa) else {
            return Err(error!(BadState, "{id} needs its parameters and its target"));
        };
        let handle = mmaps.mmap_handle(mmap, self.dpas.get(dpa)?.function)?;
        let (start, len) = mmaps.get(mmap)?.range()?;
        let end = count.checked_mul(size).and_then(|all| all.checked_add(offset));
        let why =
            format_args!("{count} buffers of {size} bytes at offset {offset} do not fit in {mmap}");
        NoMemory.unless(end.is_some_and(|end| end <= len), why)?;

        let address = self.heap_allocate(dpa, HEAD + count * BUF as u64)?;
        let head = [address + HEAD, 0, 0, 0, 0, 0, 0, 0];
        let bufs =
            (0..count).flat_map(|index| [start + offset + index * size, size, handle.into(), 0]);
        let bytes: Vec<u8> = head.into_iter().chain(bufs).flat_map(u64::to_le_bytes).collect();
        self.heap_to_write(dpa, address, bytes.len() as u64)?.bytes_to_write().write(&bytes);
        let array = self.buf_arrays.get_mut(id)?;
        (array.address, array.started) = (address, true);
        array.mmap_use = Some(mmaps.add_user(mmap, id)?);
        Ok(())
    }

    pub fn buf_array_handle(&mut self, id: Id<BufArray>) -> Result<u64> {
        Ok(self.buf_arrays.started(id)?.address)
    }

    /// Takes the array out of the heap.
    pub fn buf_array_stop(&mut self, id: Id<BufArray>) -> Result<()> {
        let array = self.buf_arrays.get_mut(id)?;
        array.mmap_use = None;
        let address = array.address;
        match array.dpa.filter(|_| std::mem::take(&mut array.started)) {
            Some(dpa) => self.check_parent(dpa).and_then(|()| self.heap_free(dpa, address)),
            None => Ok(()),
        }
    }

    pub fn buf_array_destroy(&mut self, id: Id<BufArray>) -> Result<()> {
        let stopped = self.buf_array_stop(id);
        self.buf_arrays.remove(id).and(stopped)
    }
}
