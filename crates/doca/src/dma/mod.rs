//! DMA: copies between this side's memory and that of the other side of the PCI bus.
//!
//! ```
//! use doca::dma::Dma;
//! use doca::{Access, Buf, Device, Mmap, PciMmap};
//!
//! # let (device, limit) = (Device::first()?, std::time::Duration::from_secs(10));
//! // On one side:
//! let memory = Mmap::<u8, _>::host(&device, 4096, Access::PCI_READ_WRITE)?;
//! memory.write(0, b"from the host")?;
//! let descriptor = memory.export_pci()?;
//!
//! // On the other, which has been sent the descriptor:
//! let (dma, theirs) = (Dma::new(&device)?, PciMmap::<u8>::import(&device, &descriptor)?);
//! let buf = dma.read(Buf::new(&device, 4)?, &theirs, 9).wait(limit)?;
//! assert_eq!(*buf, *b"host");
//! # Ok::<(), doca::Error>(())
//! ```

mod engine;

use engine::DmaEngine;

use crate::buf::Buffers;
use crate::progress::Handle;
use crate::{Buf, Device, DeviceCopy, MmapRange, PciMmap, Pending, Result, SgList};

/// A DMA context. Clones refer to one context, and threads may share it.
///
/// A copy may have any length and any number of buffers: it is cut into the tasks that the device takes.
/// Copies that are in flight together have no order, so wait for one before another uses its result.
///
/// In DOCA a failed copy stops its whole context. Here it fails alone: the context is started again, and the
/// copies that were flushed are repeated. A failed copy may have written a part of its destination.
#[derive(Clone, Debug)]
#[doc(alias = "doca_dma")]
pub struct Dma {
    handle: Handle<DmaEngine>,
}

impl Dma {
    /// Creates and starts a context.
    pub fn new(device: &Device) -> Result<Self> {
        Handle::start(|| DmaEngine::start(device)).map(|handle| Self { handle })
    }

    /// Copies all of `from` to the start of `to`, and gives back the buffers of both, in that order.
    ///
    /// Each is a [`Buf`], a range of an [`Mmap`](crate::Mmap::range) or of a [`PciMmap`](PciMmap::range), or
    /// an [`SgList`] of them.
    #[doc(alias = "doca_dma_task_memcpy")]
    pub fn copy(&self, from: impl Into<SgList>, to: impl Into<SgList>) -> Pending<Vec<Buf>> {
        let (from, to) = (from.into(), to.into());
        let slot = self.handle.driver.with(|engine| {
            let pieces =
                to.check_writable().and_then(|()| engine.cut(from.spans(false), to.spans(false)));
            engine.post(pieces, Buffers::List(from.with(to)))
        });
        Pending::new(&self.handle, slot, "a DMA copy")
    }

    /// Fills `to` from the other side's memory, from element `start` on.
    pub fn read<T: DeviceCopy>(&self, to: Buf, from: &PciMmap<T>, start: usize) -> Pending<Buf> {
        self.transfer(MmapRange::new(&from.mmap, start, to.len()), to, false)
    }

    /// Copies `from` into the other side's memory, from element `start` on.
    pub fn write<T: DeviceCopy>(&self, from: Buf, to: &PciMmap<T>, start: usize) -> Pending<Buf> {
        self.transfer(MmapRange::new(&to.mmap, start, from.len()), from, true)
    }

    fn transfer(&self, theirs: Result<MmapRange>, ours: Buf, is_write: bool) -> Pending<Buf> {
        let slot = self.handle.driver.with(|engine| {
            let pieces = theirs.and_then(|theirs| {
                let (ours, theirs) = (ours.span_for(false), theirs.span());
                let (from, to) = if is_write { (ours, theirs) } else { (theirs, ours) };
                engine.cut([from].into_iter(), [to].into_iter())
            });
            engine.post(pieces, Buffers::One(ours))
        });
        Pending::new(&self.handle, slot, "a DMA copy")
    }

    impl_driven_raw!(doca_dma, |engine| engine.dma.raw());
    impl_close!(handle.keep_alive);
}
