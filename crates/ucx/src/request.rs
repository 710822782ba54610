//! Non-blocking UCX requests, and the buffers and keys that must outlive them.

use std::rc::Rc;

use crate::Result;
use crate::remote::UnpackedKey;
use crate::sys::{self, Functions, Handle};

pub(crate) struct Operation {
    /// The UCX request, or null once the operation has completed.
    handle: Handle,
    status: sys::Status,
    pub bytes: Vec<u8>,
    /// The remote key that UCX uses until the operation has completed.
    key: Option<Rc<UnpackedKey>>,
}

impl Operation {
    /// Wraps the `ucs_status_ptr_t` of a `*_nbx` call, which is either a status or a request.
    #[inline]
    pub fn new(returned: Handle, bytes: Vec<u8>) -> Self {
        match returned.addr() as isize {
            status if (sys::UCS_ERR_LAST.into()..=0).contains(&status) => Self {
                handle: std::ptr::null_mut(),
                status: status as sys::Status,
                bytes,
                key: None,
            },
            _ => Self { handle: returned, status: sys::UCS_INPROGRESS, bytes, key: None },
        }
    }

    /// Keeps `key` alive for as long as the operation is in progress.
    pub fn with_key(self, key: &Rc<UnpackedKey>) -> Self {
        Self { key: (!self.handle.is_null()).then(|| key.clone()), ..self }
    }

    /// Drops the remote key if the operation has completed. The worker must be alive.
    pub fn release_idle_key(&mut self, ucx: &Functions) {
        if self.key.is_some() {
            self.outcome(ucx, "move the data");
        }
    }

    /// Polls the request, and returns `None` while it is in progress. The worker must be alive.
    #[inline]
    pub fn outcome(&mut self, ucx: &Functions, action: &str) -> Option<Result<()>> {
        if !self.handle.is_null() {
            // SAFETY: the request has not been freed.
            self.status = unsafe { (ucx.ucp_request_check_status)(self.handle) };
            if self.status == sys::UCS_INPROGRESS {
                return None;
            }
            self.key = None;
            self.release(ucx);
        }
        Some(ucx.check(action, self.status))
    }

    /// Frees the request without waiting for it. UCX may use the bytes and the key until the worker
    /// is destroyed, so the key is leaked.
    pub fn release(&mut self, ucx: &Functions) {
        std::mem::forget(self.key.take());
        if !self.handle.is_null() {
            // SAFETY: the request is freed once.
            unsafe { (ucx.ucp_request_free)(std::mem::take(&mut self.handle)) };
        }
    }
}
