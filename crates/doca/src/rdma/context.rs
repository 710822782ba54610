//! The DOCA objects behind one RDMA context on the host.

use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;

use doca_sys as sys;

use super::callbacks::{self, Inbox};
use crate::error::ensure;
use crate::resource::{Kept, Label, Resource};
use crate::{Access, Device, Error, Host, Mmap, RdmaOptions, Result};

const MOST_IN_FLIGHT: u64 = 1 << 20;

pub(super) struct Context {
    pub rdma: Resource<sys::doca_rdma>,
    pub progress: Resource<sys::doca_pe>,
    pub inventory: Resource<sys::doca_buf_inventory>,
    /// A word for each operation in flight, to hold an atomic's or an event's value.
    pub words: Mmap<u64, Host>,
    pub inbox: Arc<Inbox>,
    bell: RawFd,
}

impl Context {
    pub fn start(device: &Device, label: &Label, options: &RdmaOptions) -> Result<Self> {
        let sends = u64::from(options.connections) * u64::from(options.send_depth);
        let receives = options.receive_depth;
        ensure(
            sends + u64::from(receives) <= MOST_IN_FLIGHT,
            format_args!("a context's queues hold at most {MOST_IN_FLIGHT} operations in all"),
        )?;
        let inbox = Arc::<Inbox>::default();
        let held = inbox.clone();
        let held = Kept::new(label.clone(), Vec::new(), move |_| {
            drop(held);
            Ok(())
        });
        let progress = create!(label.clone(), doca_pe_create(), doca_pe_destroy, [held])?;
        // In the default mode, an engine that is armed reports nothing until it has fired and been cleared.
        let mode = sys::DOCA_PE_EVENT_MODE_PROGRESS_ALL;
        call!(progress, doca_pe_set_event_mode(progress.raw(), mode))?;
        let dev = &device.resource;
        let rdma = create!(
            label.clone(),
            doca_rdma_create(dev.raw()),
            doca_rdma_destroy,
            [dev, progress]
        )?;
        options.apply(&rdma)?;
        callbacks::install(&rdma, &inbox, (sends as u32, receives))?;
        call!(rdma, doca_pe_connect_ctx(progress.raw(), sys::doca_rdma_as_ctx(rdma.raw())))?;
        let bell = get!(progress, doca_pe_get_notification_handle(progress.raw()))?;
        let bufs = 2 * sends as usize + receives as usize;
        let inventory = create!(
            label.clone(),
            doca_buf_inventory_create(bufs),
            doca_buf_inventory_destroy,
            []
        )?;
        call!(inventory, doca_buf_inventory_start(inventory.raw()))?;
        let words = Mmap::for_host_only(device, sends as usize, Access::LOCAL)?;
        call!(rdma, doca_ctx_start(sys::doca_rdma_as_ctx(rdma.raw())))?;
        Ok(Self { rdma, progress, inventory, words, inbox, bell })
    }

    /// A descriptor that becomes readable when there is news after [`Self::arm`].
    pub fn bell(&self) -> Result<OwnedFd> {
        // SAFETY: the descriptor is open for as long as the progress engine lives.
        let bell = unsafe { BorrowedFd::borrow_raw(self.bell) };
        bell.try_clone_to_owned().map_err(|error| Error::of_io("cannot wait for RDMA", error))
    }

    /// In `PROGRESS_ALL` mode this also clears the last notification. Drain the engine first.
    pub fn arm(&self) -> Result<()> {
        call!(self.progress, doca_pe_request_notification(self.progress.raw()))
    }

    /// Runs the callbacks that are due, and says whether there were any.
    pub fn poll(&self) -> bool {
        // SAFETY: the engine is alive, and its owner's lock is held.
        unsafe { sys::doca_pe_progress(self.progress.raw()) != 0 }
    }

    /// Fails every task in flight. The context is idle once they are freed.
    pub fn stop(&self) -> Result<()> {
        if self.has_stopped() {
            return Ok(());
        }
        stop!(self.rdma, doca_ctx_stop(sys::doca_rdma_as_ctx(self.rdma.raw())))
    }

    fn state(&self) -> Result<u32> {
        get!(self.rdma, doca_ctx_get_state(sys::doca_rdma_as_ctx(self.rdma.raw())))
    }

    /// Whether it is known to be stopping or idle. After an error, a card stops a context by itself.
    pub fn has_stopped(&self) -> bool {
        matches!(self.state(), Ok(sys::DOCA_CTX_STATE_STOPPING | sys::DOCA_CTX_STATE_IDLE))
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.state(), Ok(sys::DOCA_CTX_STATE_IDLE))
    }

    pub fn close(self) -> Result<()> {
        let kept = [
            self.rdma.keep(),
            self.progress.keep(),
            self.inventory.keep(),
            self.words.resource.keep(),
        ];
        drop(self);
        Kept::close_all(kept)
    }
}
