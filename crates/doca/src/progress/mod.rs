//! Drives a DOCA context through its progress engine, for any library that has tasks.
//!
//! A library implements [`Engine`], which submits tasks and turns their callbacks into results. This
//! module supplies the rest: the lock, the thread that sleeps on the progress engine, the slots that
//! hold results, [`Pending`], and the stop and drain at teardown.

mod context;
mod driver;
mod handle;
mod pending;
mod places;
mod slots;
mod tasks;

use std::time::Duration;

pub(crate) use context::{Context, RawPtr, create_progress_engine};
pub(crate) use driver::Driver;
pub(crate) use handle::{Handle, Shared};
pub(crate) use pending::FromCompletion;
pub use pending::{Failed, Pending};
pub(crate) use places::Places;
pub(crate) use slots::{Outcome, Slots};
pub(crate) use tasks::{Ended, check_backlog, end_task, submit_task, take_ended};

use crate::Result;

/// The most progress calls under one hold of the lock. A peer may cause events faster than they are taken.
const BATCH: usize = 1024;

/// One library's context and its tasks. Every method is called under the driver's lock.
pub(crate) trait Engine: Send + Sized + 'static {
    /// What a successful operation leaves in its slot.
    type Completion;

    /// How long a teardown waits for operations in flight, and for the context to become idle.
    const DRAIN_LIMIT: Duration;
    /// What the error says if the context is not idle by then.
    const DRAIN_TIMEOUT_MESSAGE: &str;

    fn context(&self) -> &Context;

    fn slots(&self) -> &Slots<Self::Completion>;

    fn slots_mut(&mut self) -> &mut Slots<Self::Completion>;

    /// Calls `doca_pe_progress` once, completes the slots of what the callbacks reported, and
    /// returns whether there was progress.
    fn progress(&mut self) -> bool;

    /// For what may not signal the notification handle: how often to poll during a wait.
    fn poll_interval(&self) -> Option<Duration> {
        None
    }

    /// Frees the tasks that it keeps for reuse, and keeps no more. They would keep the context from becoming idle.
    fn before_stop(&mut self) {}

    /// Destroys the DOCA objects. The context is idle.
    fn close(self) -> Result<()>;

    /// Whether the engine needs progress calls even if no thread waits for a result.
    fn has_background_work(&self) -> bool {
        false
    }

    /// Whether the engine holds operations that must end before [`close`](Self::close).
    fn has_operations(&self) -> bool {
        false
    }

    /// Releases whatever belongs to a completion whose [`Pending`] was dropped.
    fn discard(&mut self, _completion: Self::Completion) {}

    /// Whether progress calls should wait a moment, though there may be events.
    fn is_paused(&self) -> bool {
        false
    }

    /// Makes progress calls until `is_done`, until one finds nothing, or for one batch. Returns `is_done`.
    ///
    /// One call may report as little as one completion.
    #[inline]
    fn progress_until(&mut self, is_done: impl Fn(&Self) -> bool) -> bool {
        for _ in 0..BATCH {
            if is_done(self) {
                return true;
            } else if self.is_paused() || !self.progress() {
                break;
            }
        }
        is_done(self)
    }

    /// Makes one batch of progress calls at most. Returns whether one has found nothing.
    fn catch_up(&mut self) -> bool {
        for _ in 0..BATCH {
            if self.is_paused() {
                break;
            } else if !self.progress() {
                return true;
            }
        }
        false
    }
}
