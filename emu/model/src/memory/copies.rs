//! Large copies, which are queued under the device's lock and made outside it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Region, View};
use crate::base::observe;

/// A copy of this many bytes takes some 20 µs, which is too long to hold up every other call.
pub const LARGE_COPY: u64 = 256 << 10;

/// Work that goes on later: a library's number, and a handle that means something to that library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Continuation {
    pub library: u8,
    pub token: u64,
}

struct Transfer {
    to: Region,
    from: Region,
}

/// Copies that have been submitted together.
#[derive(Clone)]
pub struct CopyHandle(Arc<AssertUnwindSafe<Mutex<Vec<Transfer>>>>);

impl CopyHandle {
    /// Makes the copies, unless they were cancelled, and unpins their regions.
    pub fn run(&self) {
        for Transfer { to, from } in self.0.lock().drain(..) {
            if let Some((to, from)) = to.bytes().zip(from.bytes()) {
                to.copy_from(from);
            }
        }
    }

    /// Whether [`run`](Self::run) has ended, or there is nothing left for it to do.
    pub fn is_finished(&self) -> bool {
        self.0.try_lock().is_some_and(|transfers| transfers.is_empty())
    }

    /// When this returns, the copies have been made or never will be.
    pub fn cancel(&self) {
        self.0.lock().clear();
    }
}

#[derive(Default)]
pub struct Copies {
    unsubmitted: Vec<Transfer>,
    submitted: Vec<(CopyHandle, Continuation)>,
}

impl Copies {
    /// Copies at once if that is quick, and otherwise at the next [`submit`](Self::submit).
    ///
    /// An observed run copies everything at once, so that a seed replays it.
    #[inline(always)]
    pub fn copy(&mut self, to: View<'_>, from: View<'_>) {
        if from.len() < LARGE_COPY || observe::is_on() {
            to.bytes_to_write().copy_from(from.bytes());
        } else {
            self.unsubmitted.push(Transfer { to: to.pin(), from: from.pin() });
        }
    }

    /// Queues the copies that were too large, with what is to follow them. `None` if there are none.
    #[inline(always)]
    pub fn submit(&mut self, then: Continuation) -> Option<CopyHandle> {
        (!self.unsubmitted.is_empty()).then(|| {
            let transfers = Mutex::new(std::mem::take(&mut self.unsubmitted));
            let handle = CopyHandle(Arc::new(AssertUnwindSafe(transfers)));
            self.submitted.push((handle.clone(), then));
            handle
        })
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.submitted.is_empty()
    }

    pub fn take(&mut self) -> Option<(CopyHandle, Continuation)> {
        self.submitted.pop()
    }
}
