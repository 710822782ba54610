//! Arrays of buffers, laid out in the heap as DOCA's inline device functions expect them.

use dpa_rv64::{Memory, Protection};

use crate::ErrorKind::{BadState, InvalidValue, NoMemory};
use crate::table::objects;
use crate::{Dpa, Id, Mmap, Result, State};

/// The size of `struct doca_dpa_dev_buf_arr`, whose first field points to the buffers.
const HEAD: u64 = 64;
/// The size of `struct doca_dpa_dev_buf`: an address, a length and an mmap handle.
const BUF: usize = 32;

/// Equal slices of one mmap.
pub struct BufArray {
    pub(crate) started: bool,
    count: u64,
    /// The mmap, the size of each buffer, and the offset of the first.
    slices: Option<(Id<Mmap>, u64, u64)>,
    dpa: Option<Id<Dpa>>,
    address: u64,
}

objects!(BufArray = "buffer array");

impl BufArray {
    pub(crate) fn uses(&self, mmap: Id<Mmap>) -> bool {
        self.started && self.slices.is_some_and(|slices| slices.0 == mmap)
    }
}

/// The mmap handle, address and length in the `struct doca_dpa_dev_buf` at `address`.
pub(crate) fn read_buf(memory: &Memory, address: u64) -> Result<[u64; 3]> {
    let why = || InvalidValue.because(format!("{address:#x} is no buffer handle, or a stale one"));
    let mut bytes = [0; BUF];
    memory.bytes(address, BUF as u64, Protection::Read).ok_or_else(why)?.read(&mut bytes);
    let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
    Ok([word(2) & u64::from(u32::MAX), word(0), word(1)])
}

impl State {
    /// Makes an array of `count` buffers, with no memory yet.
    pub fn buf_array_create(&mut self, count: u64) -> Result<Id<BufArray>> {
        InvalidValue
            .unless((1..=1 << 24).contains(&count), "a buffer array has 1 to 16777216 buffers")?;
        self.buf_arrays.insert(BufArray {
            started: false,
            count,
            slices: None,
            dpa: None,
            address: 0,
        })
    }

    /// Gives it buffers of `size` bytes each, from `offset` in `mmap` on.
    pub fn buf_array_set_memory(
        &mut self,
        id: Id<BufArray>,
        mmap: Id<Mmap>,
        size: u64,
        offset: u64,
    ) -> Result<()> {
        self.mmaps.get(mmap)?;
        InvalidValue.unless(size > 0, "a buffer needs at least one byte")?;
        self.buf_arrays.unstarted(id)?.slices = Some((mmap, size, offset));
        Ok(())
    }

    /// Says whose kernels will use it.
    pub fn buf_array_set_dpa(&mut self, id: Id<BufArray>, dpa: Id<Dpa>) -> Result<()> {
        self.dpas.get(dpa)?;
        self.buf_arrays.unstarted(id)?.dpa = Some(dpa);
        Ok(())
    }

    /// Writes it to the heap.
    pub fn buf_array_start(&mut self, id: Id<BufArray>) -> Result<()> {
        let &mut BufArray { count, slices: Some((mmap, size, offset)), dpa: Some(dpa), .. } =
            self.buf_arrays.unstarted(id)?
        else {
            return Err(BadState.because(format!("{id} needs its parameters and its target")));
        };
        let handle = self.mmap_handle(mmap, self.dpas.get(dpa)?.function)?;
        let (start, len) = self.mmaps.get(mmap)?.range()?;
        let fits = count
            .checked_mul(size)
            .and_then(|all| all.checked_add(offset))
            .is_some_and(|end| end <= len);
        require!(
            NoMemory,
            fits,
            "{count} buffers of {size} bytes at offset {offset} do not fit in {mmap}"
        )?;

        let address = self.heap_allocate(dpa, HEAD + count * BUF as u64)?;
        let head = [address + HEAD, 0, 0, 0, 0, 0, 0, 0];
        let bufs =
            (0..count).flat_map(|index| [start + offset + index * size, size, handle.into(), 0]);
        let bytes: Vec<u8> = head.into_iter().chain(bufs).flat_map(u64::to_le_bytes).collect();
        self.heap_to_write(dpa, address, bytes.len() as u64)?.write(&bytes);
        let array = self.buf_arrays.get_mut(id)?;
        (array.address, array.started) = (address, true);
        Ok(())
    }

    /// The handle by which a kernel names it.
    pub fn buf_array_handle(&mut self, id: Id<BufArray>) -> Result<u64> {
        Ok(self.buf_arrays.started(id)?.address)
    }

    /// Takes it out of the heap.
    pub fn buf_array_stop(&mut self, id: Id<BufArray>) -> Result<()> {
        let array = self.buf_arrays.get_mut(id)?;
        let address = array.address;
        match array.dpa.filter(|_| std::mem::take(&mut array.started)) {
            Some(dpa) => self.check_parent(dpa).and_then(|()| self.heap_free(dpa, address)),
            None => Ok(()),
        }
    }

    /// Stops and forgets it.
    pub fn buf_array_destroy(&mut self, id: Id<BufArray>) -> Result<()> {
        let stopped = self.buf_array_stop(id);
        self.buf_arrays.remove(id).and(stopped)
    }
}
