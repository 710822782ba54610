//! Operations that UCX has not finished, and the memory that it uses for them.

use std::rc::Rc;

use crate::Result;
use crate::remote::UnpackedKey;
use crate::sys::{self, Functions, Handle};

pub(crate) struct Operation {
    /// Null once it is over.
    handle: Handle,
    status: sys::Status,
    pub bytes: Vec<u8>,
    /// The remote key that UCX uses until the operation is over.
    key: Option<Rc<UnpackedKey>>,
}

impl Operation {
    /// From what a call has returned, which is a status or a request.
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
    pub fn using(self, key: &Rc<UnpackedKey>) -> Self {
        Self { key: (!self.handle.is_null()).then(|| key.clone()), ..self }
    }

    /// Lets go of the remote key if the operation is over. Its worker must be alive.
    pub fn release_idle_key(&mut self, ucx: &Functions) {
        if self.key.is_some() {
            self.outcome(ucx, "move the data");
        }
    }

    /// Its worker must be alive.
    #[inline]
    pub fn outcome(&mut self, ucx: &Functions, doing: &str) -> Option<Result<()>> {
        if !self.handle.is_null() {
            // SAFETY: the request has not been freed.
            self.status = unsafe { (ucx.ucp_request_check_status)(self.handle) };
            if self.status == sys::UCS_INPROGRESS {
                return None;
            }
            self.key = None;
            self.release(ucx);
        }
        Some(ucx.check(doing, self.status))
    }

    /// Gives up on it. UCX may use its bytes and its key until the worker is destroyed, so the key is leaked.
    pub fn release(&mut self, ucx: &Functions) {
        std::mem::forget(self.key.take());
        if !self.handle.is_null() {
            // SAFETY: the request is freed once.
            unsafe { (ucx.ucp_request_free)(std::mem::take(&mut self.handle)) };
        }
    }
}
