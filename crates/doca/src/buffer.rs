//! Memory in the DPA's heap.

use crate::error::ensure;
use crate::resource::{KeepAlive, Label};
use crate::{DevSlice, DeviceCopy, Dpa, Error, Result, Rpc};

const SMALLEST_ARENA: usize = 64;

/// A device buffer: an array of `T` in the DPA's heap. [`Buf`](crate::Buf) is the host's RDMA
/// buffer.
#[derive(Debug)]
#[doc(alias = "DeviceBuffer")]
pub struct Buffer<T: DeviceCopy> {
    pub(crate) resource: KeepAlive,
    pub(crate) dpa: Dpa,
    handle: DevSlice<T>,
}

impl_lend!(Buffer<T> => DevSlice<T>, T: DeviceCopy);

/// The size in bytes of `len` elements, if one allocation can be that large.
pub(crate) fn array_size<T: DeviceCopy>(len: usize) -> Result<usize> {
    dpa_types::assert_device_copy::<T>();
    let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| bytes <= isize::MAX as usize);
    bytes.ok_or_else(|| {
        Error::out_of_memory(format_args!("{len} elements are more than any memory holds"))
    })
}

/// The offset in bytes of element `start`, if `count` elements from there lie within `len`.
pub(crate) fn offset_of_range<T>(start: usize, count: usize, len: usize) -> Result<usize> {
    let inside = start.checked_add(count).is_some_and(|end| end <= len);
    ensure(
        inside,
        format_args!("{count} elements from index {start} on do not fit in a length of {len}"),
    )?;
    Ok(start * size_of::<T>())
}

impl Dpa {
    /// Allocates `len` zeroed elements in the DPA's heap.
    #[doc(alias = "doca_dpa_mem_alloc")]
    pub fn alloc<T: DeviceCopy>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = array_size::<T>(len)?.max(1);
        self.alloc_for(&self.label(format!("a buffer of {bytes} bytes")), len)
    }

    /// As [`alloc`](Self::alloc), for an object that errors call `label`.
    pub(crate) fn alloc_for<T: DeviceCopy>(&self, label: &Label, len: usize) -> Result<Buffer<T>> {
        // DOCA has no empty allocation.
        let bytes = array_size::<T>(len)?.max(1);
        let (mut resource, mut address) = self.alloc_zeroed(label.clone(), bytes)?;
        // DOCA does not say how an allocation is aligned.
        let alignment = align_of::<T>();
        if !address.is_multiple_of(alignment as u64) {
            resource.close()?;
            (resource, address) = self.alloc_zeroed(label.clone(), bytes + alignment)?;
        }
        // SAFETY: the allocation has room for that many from its first aligned address on.
        let handle = unsafe { DevSlice::from_raw(address.next_multiple_of(alignment as u64), len) };
        Ok(Buffer { resource, dpa: self.clone(), handle })
    }

    /// Returns an allocation, and its address.
    fn alloc_zeroed(&self, label: Label, bytes: usize) -> Result<(KeepAlive, u64)> {
        let dpa = &self.resource;
        let address = get!(label, doca_dpa_mem_alloc(dpa.raw(), bytes))?;
        let raw = dpa.raw().expose_provenance();
        let resource = KeepAlive::new(label, vec![dpa.keep()], move |label| {
            call!(label, doca_dpa_mem_free(std::ptr::with_exposed_provenance_mut(raw), address))
        });
        call!(resource, doca_dpa_memset(dpa.raw(), address, 0, bytes))?;
        Ok((resource, address))
    }

    /// Gives the kernels' allocator `bytes` of the heap, for as long as the context lives.
    ///
    /// `entry` is the constant `ARENA`, which `dpa_device::arena!()` defines in the crate of
    /// kernels. A context takes one arena, and needs it before a kernel first allocates.
    pub fn give_arena(&self, entry: Rpc<(DevSlice<u8>,)>, bytes: usize) -> Result<()> {
        let dpa = &self.base().resource;
        ensure(
            bytes >= SMALLEST_ARENA,
            format_args!("an arena has at least {SMALLEST_ARENA} bytes"),
        )?;
        self.entry_label("RPC", entry.entry())?;
        let _lock = dpa.label().lock_with([]);
        ensure(!dpa.label().has_arena(), "the context has an arena already")?;
        let address = get!(dpa, doca_dpa_mem_alloc(dpa.raw(), bytes))?;
        dpa.label().replace_arena(address);
        call!(dpa, doca_dpa_memset(dpa.raw(), address, 0, bytes))?;
        // SAFETY: the allocation has that many bytes, and lasts as long as any kernel.
        self.rpc(entry, (unsafe { DevSlice::from_raw(address, bytes) },)).map(drop)
    }

    /// Allocates a copy of `data` in the DPA's heap.
    pub fn upload<T: DeviceCopy>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = self.alloc(data.len())?;
        buffer.write(0, data)?;
        Ok(buffer)
    }
}

impl<T: DeviceCopy> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.handle.len()
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.handle.is_empty()
    }

    /// The address of element `start`, or `None` if the range is inside but has no bytes.
    fn locate(&self, start: usize, data: &[T]) -> Result<Option<u64>> {
        let offset = offset_of_range::<T>(start, data.len(), self.len())?;
        Ok((size_of_val(data) > 0).then_some(self.handle.address() + offset as u64))
    }

    /// Copies `data` over the elements from `start` on.
    #[doc(alias = "doca_dpa_h2d_memcpy")]
    pub fn write(&self, start: usize, data: &[T]) -> Result<()> {
        let Some(to) = self.locate(start, data)? else { return Ok(()) };
        let from = data.as_ptr().cast_mut().cast();
        call!(
            self.resource,
            doca_dpa_h2d_memcpy(self.dpa.resource.raw(), to, from, size_of_val(data))
        )
    }

    /// Fills `data` from the elements from `start` on.
    #[doc(alias = "doca_dpa_d2h_memcpy")]
    pub fn read(&self, start: usize, data: &mut [T]) -> Result<()> {
        let Some(from) = self.locate(start, data)? else { return Ok(()) };
        let bytes = size_of_val(data);
        call!(
            self.resource,
            doca_dpa_d2h_memcpy(self.dpa.resource.raw(), data.as_mut_ptr().cast(), from, bytes)
        )
    }

    /// A copy of all the elements.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); self.len()];
        self.read(0, &mut data).map(|()| data)
    }

    /// The `doca_dpa_dev_uintptr_t` of the first element, which is valid while this value lives.
    pub fn as_raw(&self) -> u64 {
        self.handle.address()
    }

    impl_close!();
}
