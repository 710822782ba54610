//! Large copies, which are queued under the device's lock and made outside it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{MemoryAccess, Permissions, Region, SgList, View};
use crate::base::prelude::*;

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

struct Batch {
    transfers: Vec<Transfer>,
    outcome: Result<()>,
}

/// Copies that have been submitted together.
#[derive(Clone)]
pub struct CopyHandle(Arc<AssertUnwindSafe<Mutex<Batch>>>);

impl Transfer {
    fn run(self) -> Result<()> {
        let freed = || BadState.because("its memory was freed during the copy");
        let (to, from) = self.to.view().zip(self.from.view()).ok_or_else(freed)?;
        to.copy_from(from)?;
        self.to.view().and(self.from.view()).map(drop).ok_or_else(freed)
    }
}

impl CopyHandle {
    /// Makes the copies, unless they were cancelled, and unpins their regions.
    pub fn run(&self) {
        let Batch { transfers, outcome } = &mut *self.0.lock();
        *outcome = transfers.drain(..).try_for_each(Transfer::run);
    }

    /// Whether [`run`](Self::run) has ended, or there is nothing left for it to do.
    pub fn is_finished(&self) -> bool {
        self.outcome().is_some()
    }

    /// How the copies have ended, if they have.
    pub fn outcome(&self) -> Option<Result<()>> {
        self.0
            .try_lock()
            .filter(|batch| batch.transfers.is_empty())
            .map(|batch| batch.outcome.clone())
    }

    /// When this returns, the copies have been made or never will be.
    pub fn cancel(&self) {
        self.0.lock().transfers.clear();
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
    pub fn copy(&mut self, to: View<'_>, from: View<'_>) -> Result<()> {
        if from.len() < LARGE_COPY || observe::is_on() {
            return to.copy_from(from);
        }
        self.unsubmitted.push(Transfer { to: to.pin(), from: from.pin() });
        Ok(())
    }

    /// As [`copy`](Self::copy), from all of one list to the start of another. It checks both lists first.
    pub fn copy_list(
        &mut self,
        memory: MemoryAccess<'_>,
        to: &SgList,
        from: &SgList,
    ) -> Result<()> {
        let (len, room) = (from.len(), to.len());
        require!(InvalidValue, len <= room, "{len} bytes do not fit in a buffer of {room}")?;
        let mut done = 0;
        while done < len {
            let source = memory.piece(from, Permissions::LOCAL_READ, done, len - done);
            let copied = source.and_then(|source| {
                let target = memory.piece(to, Permissions::LOCAL_READ_WRITE, done, source.len())?;
                self.copy(target, source.part(0, target.len())).map(|()| target.len())
            });
            done += copied.inspect_err(|_| self.unsubmitted.clear())?;
        }
        Ok(())
    }

    /// Queues the copies that were too large, with what is to follow them. `None` if there are none.
    #[inline(always)]
    pub fn submit(&mut self, then: Continuation) -> Option<CopyHandle> {
        (!self.unsubmitted.is_empty()).then(|| {
            let batch = Batch { transfers: std::mem::take(&mut self.unsubmitted), outcome: Ok(()) };
            let handle = CopyHandle(Arc::new(AssertUnwindSafe(Mutex::new(batch))));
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
