//! Registered memory: the DPA's, the host's or a peer's.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr;

use doca_sys as sys;
use parking_lot::RwLock;

use crate::buffer::{offset_of_range, size_of_many};
use crate::error::ensure;
use crate::resource::{Kept, Label, Resource};
use crate::{
    BufArrayHandle, Buffer, Device, DeviceCopy, Dpa, Error, Heap, Host, Lend, Local, MmapHandle,
    Place, Region, Remote, Result,
};

bitflags::bitflags! {
    /// What peers may do. This side may always read and write.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Access: u32 {
        /// Nothing.
        const LOCAL = 0;
        /// Read.
        const REMOTE_READ = sys::DOCA_ACCESS_FLAG_RDMA_READ;
        /// Write.
        const REMOTE_WRITE = sys::DOCA_ACCESS_FLAG_RDMA_WRITE;
        /// Atomics.
        const REMOTE_ATOMIC = sys::DOCA_ACCESS_FLAG_RDMA_ATOMIC;
    }
}

impl Access {
    pub(crate) fn to_c(self) -> u32 {
        self.bits() | sys::DOCA_ACCESS_FLAG_LOCAL_READ_WRITE
    }
}

/// The host's memory is registered in whole pages, which also suits a kernel's window.
const PAGE: usize = 4096;

/// A registered run of `T`, in the place `P`.
#[derive(Debug)]
pub struct Mmap<T: DeviceCopy, P: Place = Heap> {
    pub(crate) resource: Resource<sys::doca_mmap>,
    handle: Region<T, P>,
    device: Device,
    /// For the heap, the memory itself.
    buffer: Option<Buffer<T>>,
    /// Keeps the host's threads from racing each other. Only the device can race their copies.
    copying: RwLock<()>,
}

lends!(Mmap<T, P> => Region<T, P>, T: DeviceCopy, P: Place);

/// A copy of bytes that DOCA owns.
///
/// # Safety
/// They must be what an export call has just given.
pub(crate) unsafe fn descriptor<T>(start: *const T, len: usize) -> Vec<u8> {
    // SAFETY: the caller vouches for the range.
    unsafe { std::slice::from_raw_parts(start.cast(), len) }.to_vec()
}

impl<T: DeviceCopy> Buffer<T> {
    /// Registers it with its context's device, for RDMA and copies.
    pub fn register(self, access: Access) -> Result<Mmap<T>> {
        let (dpa, address, bytes) =
            (self.dpa.clone(), self.handle().address(), self.len() * size_of::<T>());
        let mmap = create!(
            dpa.label(format!("an mmap of {bytes} bytes")),
            doca_mmap_create(),
            doca_mmap_destroy,
            [self.resource]
        )?;
        call!(mmap, doca_mmap_set_dpa_memrange(mmap.raw(), dpa.resource.raw(), address, bytes))?;
        let started = Mmap::start(mmap, dpa.device(), access, address, self.len())?;
        Ok(Mmap { buffer: Some(self), ..started })
    }
}

impl<T: DeviceCopy> Mmap<T, Host> {
    /// Allocates `len` elements of the host's memory, all zero, and registers them with `device`.
    pub fn host(device: &Device, len: usize, access: Access) -> Result<Self> {
        // DOCA has no empty mmap.
        let bytes = size_of_many::<T>(len)?.max(1);
        let label = Label::plain(format!("an mmap of {bytes} bytes"));
        let no_room = || Error::Invalid(format!("the host has no room for {bytes} bytes"));
        let layout =
            Layout::from_size_align(bytes, PAGE.max(align_of::<T>())).map_err(|_| no_room())?;
        // SAFETY: the layout is not empty.
        let start =
            ptr::NonNull::new(unsafe { alloc_zeroed(layout) }).ok_or_else(no_room)?.as_ptr();
        let address = start.expose_provenance();
        let memory = Kept::new(label.clone(), Vec::new(), move |_| {
            // SAFETY: this is the allocation from above, and the mmap that used it is gone.
            unsafe { dealloc(ptr::with_exposed_provenance_mut(address), layout) };
            Ok(())
        });
        let mmap =
            create!(label, doca_mmap_create(), doca_mmap_destroy, [memory, device.resource])?;
        call!(mmap, doca_mmap_set_memrange(mmap.raw(), start.cast(), bytes))?;
        call!(mmap, doca_mmap_add_dev(mmap.raw(), device.resource.raw()))?;
        Self::start(mmap, device, access, address as u64, len)
    }
}

impl<T: DeviceCopy> Mmap<T, Remote> {
    /// Stands for the memory that a peer [exported](Self::export), as whole elements.
    pub fn import(device: &Device, descriptor: &[u8]) -> Result<Self> {
        let (bytes, len, dev) =
            (descriptor.as_ptr().cast(), descriptor.len(), device.resource.raw());
        let label = Label::plain("a peer's mmap");
        let mmap = create!(
            label,
            doca_mmap_create_from_export(ptr::null(), bytes, len, dev),
            doca_mmap_destroy,
            [device.resource]
        )?;
        let mut address = ptr::null_mut();
        let bytes: usize = get!(mmap, doca_mmap_get_memrange(mmap.raw(), &mut address))?;
        Self::started(
            mmap,
            device,
            address.addr() as u64,
            bytes.checked_div(size_of::<T>()).unwrap_or(0),
        )
    }
}

impl<T: DeviceCopy, P: Place> Mmap<T, P> {
    fn start(
        mmap: Resource<sys::doca_mmap>,
        device: &Device,
        access: Access,
        address: u64,
        len: usize,
    ) -> Result<Self> {
        call!(mmap, doca_mmap_set_permissions(mmap.raw(), access.to_c()))?;
        call!(mmap, doca_mmap_start(mmap.raw()))?;
        Self::started(mmap, device, address, len)
    }

    fn started(
        resource: Resource<sys::doca_mmap>,
        device: &Device,
        address: u64,
        len: usize,
    ) -> Result<Self> {
        let handle = match device.info().has_dpa {
            true => {
                get!(resource, doca_mmap_dev_get_dpa_handle(resource.raw(), device.resource.raw()))?
            }
            false => 0,
        };
        // SAFETY: each constructor gives the range of the mmap, in its own place.
        let handle = unsafe { Region::from_raw(MmapHandle::from_raw(handle), address, len) };
        Ok(Self {
            resource,
            handle,
            device: device.clone(),
            buffer: None,
            copying: RwLock::new(()),
        })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.handle.len()
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.handle.is_empty()
    }

    /// Cuts it into buffers of `each` elements, for the kernels of `dpa`. A remainder is left out.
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
            doca_buf_arr_set_params(array.raw(), self.resource.raw(), each * size_of::<T>(), 0)
        )?;
        call!(array, doca_buf_arr_set_target_dpa(array.raw(), dpa.resource.raw()))?;
        call!(array, doca_buf_arr_start(array.raw()))?;
        let raw = get!(array, doca_buf_arr_get_dpa_handle(array.raw()))?;
        // SAFETY: each buffer is whole elements of this mmap.
        Ok(BufArray { resource: array, handle: unsafe { BufArrayHandle::from_raw(raw, count) } })
    }

    closes!();
}

impl<T: DeviceCopy, P: Local> Mmap<T, P> {
    /// The bytes with which a peer [imports](Self::import) it. Whoever has them has its access.
    pub fn export(&self) -> Result<Vec<u8>> {
        let (mmap, mut start) = (&self.resource, ptr::null());
        let len =
            get!(mmap, doca_mmap_export_rdma(mmap.raw(), self.device.resource.raw(), &mut start))?;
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
        let to = self.host_pointer(start, data.len())?;
        let _alone = self.copying.write();
        // SAFETY: the range is inside the allocation, which is never lent as a reference.
        unsafe { ptr::copy_nonoverlapping(data.as_ptr(), to, data.len()) };
        Ok(())
    }

    /// Fills `data` from the elements from `start` on.
    pub fn read(&self, start: usize, data: &mut [T]) -> Result<()> {
        if let Some(buffer) = &self.buffer {
            return buffer.read(start, data);
        }
        let from = self.host_pointer(start, data.len())?;
        let _no_writer = self.copying.read();
        // SAFETY: the range is inside the allocation, and any bits are a `T`.
        unsafe { ptr::copy_nonoverlapping(from, data.as_mut_ptr(), data.len()) };
        Ok(())
    }

    /// A copy of all the elements.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); self.len()];
        self.read(0, &mut data).map(|()| data)
    }
}

/// Equal parts of an [`Mmap`], which a kernel picks by number.
#[derive(Debug)]
pub struct BufArray<T: DeviceCopy, P: Place = Heap> {
    resource: Resource<sys::doca_buf_arr>,
    handle: BufArrayHandle<T, P>,
}

lends!(BufArray<T, P> => BufArrayHandle<T, P>, T: DeviceCopy, P: Place);

impl<T: DeviceCopy, P: Place> BufArray<T, P> {
    closes!();
}
