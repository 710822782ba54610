//! Memory of the other side of the PCI bus.

use std::ops::RangeBounds;

use doca_sys as sys;

use crate::lend::Role;
use crate::mmap::descriptor;
use crate::resource::{KeepAlive, Resource};
use crate::{
    BufArray, Device, DeviceCopy, Dpa, Host, Lend, Local, Mmap, MmapRange, Region, Result,
};

impl<T: DeviceCopy, P: Local> Mmap<T, P> {
    /// The descriptor with which the other side of the PCI bus [imports](PciMmap::import) the region. The
    /// region needs [`Access::PCI_READ_ONLY`](crate::Access::PCI_READ_ONLY) or
    /// [`PCI_READ_WRITE`](crate::Access::PCI_READ_WRITE). Dropping it ends every import.
    #[doc(alias = "doca_mmap_export_pci")]
    pub fn export_pci(&self) -> Result<Vec<u8>> {
        let (mmap, device, mut start) = (&self.resource, &self.device.resource, std::ptr::null());
        let len = get!(mmap, doca_mmap_export_pci(mmap.raw(), device.raw(), &mut start), [device])?;
        // SAFETY: the call has just given these.
        Ok(unsafe { descriptor(start, len) })
    }
}

/// An array of `T` that the other side of the PCI bus has [exported](Mmap::export_pci).
///
/// The CPU cannot address it. [DMA](crate::dma) and RDMA use it as they use this side's memory, and so does a
/// kernel, to which it is lent as a region of [`Host`] memory. The exporter takes no part in any of that.
#[derive(Debug)]
#[doc(alias = "doca_mmap_create_from_export")]
pub struct PciMmap<T: DeviceCopy> {
    /// Its `read` and `write` must never be called.
    pub(crate) mmap: Mmap<T, Host>,
    resource: Resource<sys::doca_mmap>,
}

impl<T: DeviceCopy> PciMmap<T> {
    /// Imports a region, rounded down to whole elements.
    pub fn import(device: &Device, descriptor: &[u8]) -> Result<Self> {
        Mmap::from_export(device, descriptor, true)
            .map(|mmap| Self { resource: mmap.resource.clone(), mmap })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.mmap.len()
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.mmap.is_empty()
    }

    /// Some of the elements, for [`Dma::copy`](crate::dma::Dma::copy) or as the local memory of RDMA.
    pub fn range(&self, elements: impl RangeBounds<usize>) -> Result<MmapRange> {
        self.mmap.range(elements)
    }

    /// The descriptor with which an RDMA peer [imports](Mmap::import) the region, so that its reads and
    /// writes go straight to the exporter's memory. The exporter must have allowed those.
    pub fn export(&self) -> Result<Vec<u8>> {
        self.mmap.export()
    }

    /// As [`Mmap::buf_array`].
    pub fn buf_array(&self, dpa: &Dpa, each: usize) -> Result<BufArray<T, Host>> {
        self.mmap.buf_array(dpa, each)
    }

    impl_raw!(doca_mmap);
    impl_close!();
}

impl<T: DeviceCopy> Lend for PciMmap<T> {
    type Handle = Region<T, Host>;

    fn handle(&self) -> Self::Handle {
        self.mmap.handle()
    }

    fn keep(&self) -> KeepAlive {
        self.resource.keep()
    }

    fn role(&self) -> Role {
        Role::Memory
    }
}
