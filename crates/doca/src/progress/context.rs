//! A `doca_ctx`, and the progress engine that serves only that context and its siblings.

use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;

use doca_sys as sys;

use crate::resource::{KeepAlive, Label, Resource};
use crate::{Error, Result};

/// A pointer to a DOCA object that is used only under the driver's lock.
pub(crate) struct RawPtr<T>(pub *mut T);

// SAFETY: DOCA's objects may move between threads, if one thread at a time uses them.
unsafe impl<T> Send for RawPtr<T> {}

/// Creates a progress engine that keeps `callback_data` alive, so that callbacks may point to it.
pub(crate) fn create_progress_engine(
    label: &Label,
    callback_data: Arc<impl Send + Sync + 'static>,
) -> Result<Resource<sys::doca_pe>> {
    let callback_data = KeepAlive::new(label.clone(), Vec::new(), move |_| {
        drop(callback_data);
        Ok(())
    });
    let pe = create!(label.clone(), doca_pe_create(), doca_pe_destroy, [callback_data])?;
    // In the default mode, an armed engine reports nothing until it has fired and been cleared.
    call!(pe, doca_pe_set_event_mode(pe.raw(), sys::DOCA_PE_EVENT_MODE_PROGRESS_ALL))?;
    Ok(pe)
}

/// A context that is connected to its progress engine.
pub(crate) struct Context {
    /// The library's object that `ctx` is a part of, such as a `doca_rdma`.
    owner: KeepAlive,
    ctx: RawPtr<sys::doca_ctx>,
    pe: Resource<sys::doca_pe>,
    notification_fd: RawFd,
}

impl Context {
    /// Connects the context of `owner` to `pe`, which must be one of the parents of `owner`.
    pub fn connect<T: 'static>(
        pe: Resource<sys::doca_pe>,
        owner: &Resource<T>,
        as_ctx: unsafe extern "C" fn(*mut T) -> *mut sys::doca_ctx,
    ) -> Result<Self> {
        // SAFETY: the object is alive, which is all that DOCA's `*_as_ctx` functions need.
        let ctx = unsafe { as_ctx(owner.raw()) };
        call!(owner, doca_pe_connect_ctx(pe.raw(), ctx))?;
        let notification_fd = get!(pe, doca_pe_get_notification_handle(pe.raw()))?;
        Ok(Self { owner: owner.keep(), ctx: RawPtr(ctx), pe, notification_fd })
    }

    /// Connects the context of `owner` to the same progress engine.
    pub fn sibling<T: 'static>(
        &self,
        owner: &Resource<T>,
        as_ctx: unsafe extern "C" fn(*mut T) -> *mut sys::doca_ctx,
    ) -> Result<Self> {
        Self::connect(self.pe.clone(), owner, as_ctx)
    }

    /// One more reference to this context.
    pub fn share(&self) -> Self {
        Self { owner: self.owner.keep(), ctx: RawPtr(self.ctx.0), pe: self.pe.clone(), ..*self }
    }

    pub fn label(&self) -> &Label {
        self.owner.label()
    }

    pub fn progress_engine(&self) -> &Resource<sys::doca_pe> {
        &self.pe
    }

    /// A copy of the descriptor that becomes readable at the first event after [`Self::arm`].
    pub(super) fn notification_fd(&self) -> Result<OwnedFd> {
        // SAFETY: the descriptor is open for as long as the progress engine lives.
        let fd = unsafe { BorrowedFd::borrow_raw(self.notification_fd) };
        fd.try_clone_to_owned()
            .map_err(|error| Error::from_io("cannot duplicate a notification handle", error))
    }

    /// Requests a notification, which in `PROGRESS_ALL` mode also clears the last one.
    /// Drain the progress engine first.
    pub(super) fn arm(&self) -> Result<()> {
        call!(self.pe, doca_pe_request_notification(self.pe.raw()))
    }

    /// Runs the callbacks that are due, and returns whether there were any.
    #[inline]
    pub fn progress(&self) -> bool {
        // SAFETY: the progress engine is alive, and the driver's lock is held.
        unsafe { sys::doca_pe_progress(self.pe.raw()) != 0 }
    }

    /// Hands the device the tasks that were submitted without a flush.
    pub fn flush_tasks(&self) {
        // SAFETY: the context is alive, and the driver's lock is held.
        unsafe { sys::doca_ctx_flush_tasks(self.ctx.0) }
    }

    pub fn start(&self) -> Result<()> {
        call!(self, doca_ctx_start(self.ctx.0))
    }

    /// Fails every task in flight. The context becomes idle once they are freed.
    pub fn stop(&self) -> Result<()> {
        if self.has_stopped() {
            return Ok(());
        }
        stop!(self, doca_ctx_stop(self.ctx.0))
    }

    /// One of the `DOCA_CTX_STATE_*` values.
    pub fn state(&self) -> Result<u32> {
        get!(self, doca_ctx_get_state(self.ctx.0))
    }

    /// Whether the context is known to be stopping or idle. A card stops one after an error.
    pub fn has_stopped(&self) -> bool {
        matches!(self.state(), Ok(sys::DOCA_CTX_STATE_STOPPING | sys::DOCA_CTX_STATE_IDLE))
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.state(), Ok(sys::DOCA_CTX_STATE_IDLE))
    }

    /// Destroys the owner, whose other references must be gone, and then the progress engine.
    pub fn close(self) -> Result<()> {
        let objects = [self.owner.keep(), self.pe.keep()];
        drop(self);
        KeepAlive::close_all(objects)
    }
}
