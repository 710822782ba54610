//! Registered memory: the DPA's, the host's or a peer's.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr;

use doca_sys as sys;
use dpa_os::HUGE_PAGE;
use parking_lot::RwLock;

use crate::buffer::{array_size, offset_of_range};
use crate::error::ensure;
use crate::lend::Role;
use crate::resource::{KeepAlive, Label, Resource};
use crate::shared_copy::shared_copy;
use crate::{
    BufArrayHandle, Buffer, Device, DeviceCopy, Dpa, Error, Heap, Host, Lend, Local, MmapHandle,
    Place, Region, Remote, Result,
};

bitflags::bitflags! {
    /// The access flags of a memory region: what peers may do. This side may always read and write.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[doc(alias = "ibv_access_flags")]
    pub struct Access: u32 {
        /// No remote access.
        const LOCAL = 0;
        /// Peers may use RDMA read.
        const REMOTE_READ = sys::DOCA_ACCESS_FLAG_RDMA_READ;
        /// Peers may use RDMA write.
        const REMOTE_WRITE = sys::DOCA_ACCESS_FLAG_RDMA_WRITE;
        /// Peers may use atomic operations.
        const REMOTE_ATOMIC = sys::DOCA_ACCESS_FLAG_RDMA_ATOMIC;
    }
}

impl Access {
    /// The other side of the PCI bus may read. This excludes the next flag, so [`all`](Self::all) has neither.
    pub const PCI_READ_ONLY: Self = Self::from_bits_retain(sys::DOCA_ACCESS_FLAG_PCI_READ_ONLY);
    /// The other side of the PCI bus may read and write.
    pub const PCI_READ_WRITE: Self = Self::from_bits_retain(sys::DOCA_ACCESS_FLAG_PCI_READ_WRITE);

    pub(crate) fn to_c(self) -> u32 {
        self.bits() | sys::DOCA_ACCESS_FLAG_LOCAL_READ_WRITE
    }
}

/// A window needs its mmap aligned to a cache line, and registration is cheapest from a page's start.
const PAGE: usize = 4096;
/// A window writes back whole lines, also the last one of an mmap that ends inside it.
const CACHE_LINE: usize = 64;

/// The allocation behind a host mmap of `bytes` bytes.
fn host_layout<T>(bytes: usize) -> Option<Layout> {
    let page = if bytes >= HUGE_PAGE { HUGE_PAGE } else { PAGE };
    Layout::from_size_align(bytes.checked_next_multiple_of(CACHE_LINE)?, page.max(align_of::<T>()))
        .ok()
}

/// A memory region (MR): a registered array of `T` in the DPA's heap, on the host or at a peer, as
/// `P` says.
#[derive(Debug)]
#[doc(alias("MemoryRegion", "ibv_mr", "doca_mmap"))]
pub struct Mmap<T: DeviceCopy, P: Place = Heap> {
    pub(crate) resource: Resource<sys::doca_mmap>,
    handle: Region<T, P>,
    pub(crate) device: Device,
    /// For a region in the DPA's heap, the memory itself.
    buffer: Option<Buffer<T>>,
    /// Keeps the host's threads from racing each other. Only the device can race their copies.
    copying: RwLock<()>,
    pub(crate) is_writable: bool,
}

impl_lend!(Mmap<T, P> => Region<T, P>, T: DeviceCopy, P: Place; |_mmap| Role::Memory);

/// A copy of bytes that DOCA owns.
///
/// # Safety
/// They must be what an export call has just given.
pub(crate) unsafe fn descriptor<T>(start: *const T, len: usize) -> Vec<u8> {
    // SAFETY: the caller vouches for the range.
    unsafe { std::slice::from_raw_parts(start.cast(), len) }.to_vec()
}

impl<T: DeviceCopy> Buffer<T> {
    /// Registers the buffer with its context's device, for RDMA and asynchronous copies.
    #[doc(alias("ibv_reg_mr", "doca_mmap_set_dpa_memrange"))]
    pub fn register(self, access: Access) -> Result<Mmap<T>> {
        let dpa = self.dpa.clone();
        let address = self.handle().address();
        let bytes = self.len() * size_of::<T>();
        let mmap = create!(
            dpa.label(format!("an mmap of {bytes} bytes")),
            doca_mmap_create(),
            doca_mmap_destroy,
            [self.resource, dpa.device().resource]
        )?;
        call!(mmap, doca_mmap_set_dpa_memrange(mmap.raw(), dpa.resource.raw(), address, bytes))?;
        let started = Mmap::start(mmap, dpa.device(), access.to_c(), address, self.len())?;
        Mmap { buffer: Some(self), ..started }.with_dpa_handle()
    }
}

impl<T: DeviceCopy> Mmap<T, Host> {
    /// Allocates `len` elements of the host's memory, all zero, and registers them with `device`.
    /// [`HostMemory`](crate::HostMemory) registers memory that the program has already.
    #[doc(alias("ibv_reg_mr", "doca_mmap_set_memrange"))]
    pub fn host(device: &Device, len: usize, access: Access) -> Result<Self> {
        Self::for_host_only(device, len, access)?.with_dpa_handle()
    }

    /// Allocates and registers host memory without a DPA handle, so that no kernel can use it.
    pub(crate) fn for_host_only(device: &Device, len: usize, access: Access) -> Result<Self> {
        // DOCA has no empty mmap.
        let bytes = array_size::<T>(len)?.max(1);
        let label = Label::standalone(format!("an mmap of {bytes} bytes"));
        let no_room =
            || Error::out_of_memory(format_args!("the host has no room for {bytes} bytes"));
        let layout = host_layout::<T>(bytes).ok_or_else(no_room)?;
        // SAFETY: the layout is not empty.
        let start = ptr::NonNull::new(unsafe { alloc(layout) }).ok_or_else(no_room)?.as_ptr();
        // Registration pins each page, and a NIC translates each.
        if bytes >= HUGE_PAGE {
            dpa_os::prefer_huge_pages(start, bytes);
        }
        // SAFETY: that is the whole of the new allocation.
        unsafe { start.write_bytes(0, layout.size()) };
        let address = start.expose_provenance();
        let memory = KeepAlive::new(label, Vec::new(), move |_| {
            // SAFETY: this is the allocation from above, and the mmap that used it is gone.
            unsafe { dealloc(ptr::with_exposed_provenance_mut(address), layout) };
            Ok(())
        });
        // SAFETY: the allocation is zeroed, aligned, and used by nothing else.
        unsafe { Self::register(device, memory, start, bytes, len, access.to_c()) }
    }

    /// Registers `bytes` bytes at `start` as `len` elements, with DOCA's `permissions`.
    ///
    /// # Safety
    /// The bytes must be initialised, be aligned for `T`, and last as long as `memory`. If the
    /// permissions allow writing, nothing else may use them meanwhile.
    pub(crate) unsafe fn register(
        device: &Device,
        memory: KeepAlive,
        start: *mut u8,
        bytes: usize,
        len: usize,
        permissions: u32,
    ) -> Result<Self> {
        let label = memory.label().clone();
        let mmap =
            create!(label, doca_mmap_create(), doca_mmap_destroy, [memory, device.resource])?;
        call!(mmap, doca_mmap_set_memrange(mmap.raw(), start.cast(), bytes))?;
        call!(mmap, doca_mmap_add_dev(mmap.raw(), device.resource.raw()), [device.resource])?;
        Self::start(mmap, device, permissions, start.expose_provenance() as u64, len)
    }
}

impl<T: DeviceCopy> Mmap<T, Remote> {
    /// Imports a region that a peer [exported](Self::export), rounded down to whole elements.
    #[doc(alias("rkey", "doca_mmap_create_from_export"))]
    pub fn import(device: &Device, descriptor: &[u8]) -> Result<Self> {
        Self::from_export(device, descriptor, false)
    }
}

impl<T: DeviceCopy, P: Place> Mmap<T, P> {
    /// Imports a region. If `P` is not `Remote`, the caller must keep the CPU from using its address.
    pub(crate) fn from_export(
        device: &Device,
        descriptor: &[u8],
        is_for_pci: bool,
    ) -> Result<Self> {
        let bytes = descriptor.as_ptr().cast();
        let len = descriptor.len();
        let dev = device.resource.raw();
        let label = Label::standalone("a peer's mmap");
        let mmap = create!(
            label,
            doca_mmap_create_from_export(ptr::null(), bytes, len, dev),
            doca_mmap_destroy,
            [device.resource]
        )?;
        // DOCA has one call for both kinds, so on a card only the first use of the wrong kind fails.
        if crate::emu::is_from_pci(&mmap) == Some(!is_for_pci) {
            let advice = match is_for_pci {
                true => {
                    "the descriptor is for RDMA: import it with `Mmap::import`, or make one with `export_pci`"
                }
                false => {
                    "the descriptor is for PCI: import it with `PciMmap::import`, or make one with `export`"
                }
            };
            return Err(Error::Invalid(advice.into()));
        }
        let mut address = ptr::null_mut();
        let bytes: usize = get!(mmap, doca_mmap_get_memrange(mmap.raw(), &mut address))?;
        let len = bytes.checked_div(size_of::<T>()).unwrap_or(0);
        Self::started(mmap, device, address.addr() as u64, len).with_dpa_handle()
    }

    fn start(
        mmap: Resource<sys::doca_mmap>,
        device: &Device,
        permissions: u32,
        address: u64,
        len: usize,
    ) -> Result<Self> {
        call!(mmap, doca_mmap_set_permissions(mmap.raw(), permissions))?;
        call!(mmap, doca_mmap_start(mmap.raw()), [device.resource])?;
        let is_writable = permissions & sys::DOCA_ACCESS_FLAG_LOCAL_READ_WRITE != 0;
        Ok(Self { is_writable, ..Self::started(mmap, device, address, len) })
    }

    pub(crate) fn started(
        resource: Resource<sys::doca_mmap>,
        device: &Device,
        address: u64,
        len: usize,
    ) -> Self {
        // SAFETY: each constructor gives the range of the mmap, in its own place.
        let handle = unsafe { Region::from_raw(MmapHandle::default(), address, len) };
        Self {
            resource,
            handle,
            device: device.clone(),
            buffer: None,
            copying: RwLock::new(()),
            is_writable: true,
        }
    }

    /// Gets the handle by which kernels use the region, if the device has a DPA.
    pub(crate) fn with_dpa_handle(self) -> Result<Self> {
        if !self.device.info().has_dpa {
            return Ok(self);
        }
        let (mmap, device) = (&self.resource, &self.device.resource);
        let raw = get!(mmap, doca_mmap_dev_get_dpa_handle(mmap.raw(), device.raw()), [device])?;
        // SAFETY: it is the same range.
        let handle = unsafe {
            Region::from_raw(MmapHandle::from_raw(raw), self.handle.address(), self.len())
        };
        Ok(Self { handle, ..self })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.handle.len()
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.handle.is_empty()
    }

    /// Splits the region into buffers of `each` elements, for the kernels of `dpa`. A remainder is
    /// left out.
    pub fn buf_array(&self, dpa: &Dpa, each: usize) -> Result<BufArray<T, P>> {
        let count = self.len().checked_div(each).unwrap_or(0);
        ensure(count > 0, format_args!("{} elements make no buffer of {each}", self.len()))?;
        let label = dpa.label(format!("an array of {count} buffers"));
        let array = create!(
            label,
            doca_buf_arr_create(count),
            doca_buf_arr_destroy,
            [self.resource, dpa.resource]
        )?;
        call!(
            array,
            doca_buf_arr_set_params(array.raw(), self.resource.raw(), each * size_of::<T>(), 0),
            [self.resource]
        )?;
        call!(array, doca_buf_arr_set_target_dpa(array.raw(), dpa.resource.raw()))?;
        call!(array, doca_buf_arr_start(array.raw()), [self.resource])?;
        let raw = get!(array, doca_buf_arr_get_dpa_handle(array.raw()))?;
        // SAFETY: each buffer is whole elements of this mmap.
        Ok(BufArray { resource: array, handle: unsafe { BufArrayHandle::from_raw(raw, count) } })
    }

    impl_raw!(doca_mmap);
    impl_close!();
}

impl<T: DeviceCopy, P: Local> Mmap<T, P> {
    /// The descriptor with which a peer [imports](Self::import) the region. Like an rkey, it gives
    /// the region's access rights to whoever has it.
    #[doc(alias("rkey", "doca_mmap_export_rdma"))]
    pub fn export(&self) -> Result<Vec<u8>> {
        let mmap = &self.resource;
        let mut start = ptr::null();
        let device = &self.device.resource;
        let len =
            get!(mmap, doca_mmap_export_rdma(mmap.raw(), device.raw(), &mut start), [device])?;
        // SAFETY: the call has just given these.
        Ok(unsafe { descriptor(start, len) })
    }

    fn host_pointer(&self, start: usize, count: usize) -> Result<*mut T> {
        let offset = offset_of_range::<T>(start, count, self.len())?;
        Ok(ptr::with_exposed_provenance_mut(self.handle.address() as usize + offset))
    }

    /// Copies `data` over the elements from `start` on.
    pub fn write(&self, start: usize, data: &[T]) -> Result<()> {
        if let Some(buffer) = &self.buffer {
            return buffer.write(start, data);
        }
        ensure(self.is_writable, "the mmap is read-only")?;
        let to = self.host_pointer(start, data.len())?;
        let _guard = self.copying.write();
        // SAFETY: the range is inside the allocation, which is never lent as a reference.
        unsafe { shared_copy(data.as_ptr(), to, data.len()) };
        Ok(())
    }

    /// Fills `data` from the elements from `start` on.
    ///
    /// If a device or a peer writes meanwhile, `data` may be a mix of old and new. One element that
    /// is an integer of up to 8 bytes is read whole.
    pub fn read(&self, start: usize, data: &mut [T]) -> Result<()> {
        if let Some(buffer) = &self.buffer {
            return buffer.read(start, data);
        }
        let from = self.host_pointer(start, data.len())?;
        let _no_writer = self.copying.read();
        // SAFETY: the range is inside the allocation, and any bits are a `T`.
        unsafe { shared_copy(from, data.as_mut_ptr(), data.len()) };
        Ok(())
    }

    /// A copy of all the elements.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); self.len()];
        self.read(0, &mut data).map(|()| data)
    }
}

/// A buffer array: equal parts of an [`Mmap`], which a kernel picks by index.
#[derive(Debug)]
#[doc(alias = "doca_buf_arr")]
pub struct BufArray<T: DeviceCopy, P: Place = Heap> {
    resource: Resource<sys::doca_buf_arr>,
    handle: BufArrayHandle<T, P>,
}

impl_lend!(BufArray<T, P> => BufArrayHandle<T, P>, T: DeviceCopy, P: Place; |_array| Role::Memory);

impl<T: DeviceCopy, P: Place> BufArray<T, P> {
    impl_raw!(doca_buf_arr);
    impl_close!();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_back_of_the_last_line_stays_inside_the_allocation() {
        let size = |bytes| host_layout::<u8>(bytes).map(|layout| layout.size());
        assert_eq!([1, 64, 65, usize::MAX].map(size), [Some(64), Some(64), Some(128), None]);
    }
}
