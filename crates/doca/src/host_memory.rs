//! Registers memory that the program already owns, and gives it back afterwards.

use std::any::Any;
use std::cell::UnsafeCell;
use std::fmt;
use std::sync::Arc;

use crate::error::ensure;
use crate::resource::{KeepAlive, Label};
use crate::{Access, Buf, Device, DeviceCopy, Error, Host, Mmap, Result};

/// Holds memory of the program's own while it is registered: a `Vec`, a `Box<[T]>`, a mapped file,
/// huge pages, or anything else that can be borrowed as a slice.
///
/// Nothing is copied. The memory is deregistered when the [`Buf`] or [`Mmap`], each part of it, and
/// each operation on it is gone. [`into_inner`](Self::into_inner) then gives it back.
///
/// ```
/// use doca::{Device, HostMemory};
///
/// let mut memory = HostMemory::new(vec![0u8; 8]);
/// let mut front = memory.register_buf(&Device::first()?)?;
/// let mut back = front.split_off(6)?;
/// back.copy_from_slice(b"hi");
/// drop((front, back));
/// assert_eq!(memory.into_inner()?, b"\0\0\0\0\0\0hi");
/// # Ok::<(), doca::Error>(())
/// ```
#[doc(alias("ibv_reg_mr", "doca_mmap_set_memrange"))]
pub struct HostMemory<M>(Arc<Owner<M>>);

/// Keeps the value in place, since the memory may be inside it. A registration holds a reference.
struct Owner<M>(UnsafeCell<M>);

// SAFETY: the value is reached only through `&mut HostMemory`, or by whoever drops it.
unsafe impl<M: Send> Sync for Owner<M> {}

impl<M: Send + 'static> HostMemory<M> {
    /// Takes ownership of `memory`.
    pub fn new(memory: M) -> Self {
        Self(Arc::new(Owner(UnsafeCell::new(memory))))
    }

    /// Registers the memory for this side's operations alone, so that it can still be used as a
    /// slice. [Split](Buf::split_off) the result, or make a [`BufPool`](crate::BufPool) of it.
    pub fn register_buf<T: DeviceCopy>(&mut self, device: &Device) -> Result<Buf>
    where
        M: AsMut<[T]>,
    {
        self.register_writable(device, Access::LOCAL).map(Buf::from_mmap)
    }

    /// Registers the memory for peers and kernels. [`Mmap::range`] gives parts of it to this side's
    /// operations.
    ///
    /// A kernel's window needs memory that begins and ends at a multiple of 64 bytes. Mapped pages
    /// do, and a `Vec` of a type with `#[repr(align(64))]` does.
    pub fn register<T: DeviceCopy>(
        &mut self,
        device: &Device,
        access: Access,
    ) -> Result<Mmap<T, Host>>
    where
        M: AsMut<[T]>,
    {
        self.register_writable(device, access)?.with_dpa_handle()
    }

    /// Registers memory that nobody may write, such as a file that is mapped read-only. `access` is
    /// [`Access::LOCAL`], [`Access::REMOTE_READ`] or [`Access::PCI_READ_ONLY`].
    pub fn register_read_only<T: DeviceCopy>(
        &mut self,
        device: &Device,
        access: Access,
    ) -> Result<Mmap<T, Host>>
    where
        M: AsRef<[T]>,
    {
        ensure(
            (Access::REMOTE_READ | Access::PCI_READ_ONLY).contains(access),
            "peers cannot write to read-only memory",
        )?;
        let (owner, value) = self.borrow()?;
        // SAFETY: nothing else uses the value.
        let slice = std::ptr::from_ref(unsafe { &*value }.as_ref()).cast_mut();
        // SAFETY: the slice stays borrowed from `owner`, and these permissions allow no write.
        unsafe { register_slice(device, owner, slice, access.bits()) }?.with_dpa_handle()
    }

    fn register_writable<T: DeviceCopy>(
        &mut self,
        device: &Device,
        access: Access,
    ) -> Result<Mmap<T, Host>>
    where
        M: AsMut<[T]>,
    {
        let (owner, value) = self.borrow()?;
        // SAFETY: nothing else uses the value.
        let slice = std::ptr::from_mut(unsafe { &mut *value }.as_mut());
        // SAFETY: the slice stays exclusively borrowed from `owner`.
        unsafe { register_slice(device, owner, slice, access.to_c()) }
    }

    /// Returns a reference that keeps the value borrowed for as long as it lives, and the value.
    fn borrow(&mut self) -> Result<(Arc<dyn Any + Send + Sync>, *mut M)> {
        ensure(Arc::get_mut(&mut self.0).is_some(), "the memory is registered already")?;
        Ok((self.0.clone(), self.0.0.get()))
    }

    /// The memory, unless it is registered.
    pub fn get_mut(&mut self) -> Option<&mut M> {
        Arc::get_mut(&mut self.0).map(|owner| owner.0.get_mut())
    }

    /// Gives the memory back, unless it is still registered.
    pub fn into_inner(self) -> std::result::Result<M, StillRegistered<M>> {
        let owner = Arc::try_unwrap(self.0).map_err(|owner| StillRegistered(Self(owner)))?;
        Ok(owner.0.into_inner())
    }
}

/// # Safety
/// `slice` must be valid, for the accesses that `permissions` allow, for as long as `owner` lives.
unsafe fn register_slice<T: DeviceCopy>(
    device: &Device,
    owner: Arc<dyn Any + Send + Sync>,
    slice: *mut [T],
    permissions: u32,
) -> Result<Mmap<T, Host>> {
    let bytes = crate::buffer::array_size::<T>(slice.len())?;
    if bytes == 0 {
        // DOCA has no empty mmap, so a byte of our own stands in.
        return Mmap::for_host_only(device, slice.len(), Access::from_bits_retain(permissions));
    }
    let label = Label::standalone(format!("an mmap of {bytes} bytes"));
    let memory = KeepAlive::new(label, Vec::new(), move |_| {
        drop(owner);
        Ok(())
    });
    // SAFETY: `memory` keeps `owner`, and a `DeviceCopy` type has no uninitialised byte.
    unsafe { Mmap::register(device, memory, slice.cast(), bytes, slice.len(), permissions) }
}

impl<M> fmt::Debug for HostMemory<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_registered = Arc::strong_count(&self.0) > 1;
        f.debug_struct("HostMemory").field("is_registered", &is_registered).finish_non_exhaustive()
    }
}

/// The error of [`HostMemory::into_inner`], with the memory for another try.
#[derive(thiserror::Error)]
#[error(
    "the memory is still registered: drop its buffers and mmaps, and wait for their operations"
)]
pub struct StillRegistered<M>(pub HostMemory<M>);

impl<M> fmt::Debug for StillRegistered<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StillRegistered").field(&self.0).finish()
    }
}

impl<M> From<StillRegistered<M>> for Error {
    fn from(error: StillRegistered<M>) -> Self {
        Self::Invalid(error.to_string())
    }
}
