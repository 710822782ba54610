//! Asynchronous copies and event waits, which proceed while the thread sleeps.

use crate::intrinsics::memory_writeback;
use crate::{AsyncOpsHandle, DeviceCopy, EventHandle, Local, Region, sys};

/// What a thread can do with a queue of asynchronous operations.
///
/// They are done in order, and each gives a completion.
///
/// **Not thread-safe.** One thread at a time may use a queue, so share one only under a
/// [`SpinLock`](crate::SpinLock).
pub trait AsyncOpsExt {
    /// Posts a copy of `from` to the start of `to`. Panics if `to` is shorter.
    #[doc(alias("memcpy", "doca_dpa_dev_post_memcpy"))]
    fn copy<T: DeviceCopy>(self, to: Region<T, impl Local>, from: Region<T, impl Local>);
    /// Posts a wait that completes when `event` is greater than `threshold`. Both must stay below
    /// 255.
    #[doc(alias = "doca_dpa_dev_sync_event_post_wait_gt")]
    fn wait_gt(self, event: EventHandle, threshold: u8);
    /// Posts a wait that completes when `event` is not `value`.
    #[doc(alias = "doca_dpa_dev_sync_event_post_wait_ne")]
    fn wait_ne(self, event: EventHandle, value: u64);
}

impl AsyncOpsExt for AsyncOpsHandle {
    #[inline]
    #[track_caller]
    fn copy<T: DeviceCopy>(self, to: Region<T, impl Local>, from: Region<T, impl Local>) {
        let to = to.slice(..from.len()).bytes();
        memory_writeback();
        sys::doca_dpa_dev_post_memcpy(
            self.raw(),
            to.mmap().raw(),
            to.address(),
            from.mmap().raw(),
            from.address(),
            to.len(),
            sys::FLUSH,
        );
    }

    #[inline]
    fn wait_gt(self, event: EventHandle, threshold: u8) {
        sys::doca_dpa_dev_sync_event_post_wait_gt(self.raw(), event.raw(), threshold.into());
    }

    #[inline]
    fn wait_ne(self, event: EventHandle, value: u64) {
        sys::doca_dpa_dev_sync_event_post_wait_ne(self.raw(), event.raw(), value);
    }
}
