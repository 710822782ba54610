//! Thread ranks, notifications, and what happens when a thread's entry returns.

use crate::intrinsics::{memory_writeback, publish_stores};
use crate::{CompletionHandle, ContextHandle, DeviceCopy, NotificationHandle, sys};

/// What a thread does when its entry returns: finish, or reschedule with its queues armed.
#[derive(Debug)]
#[must_use = "return this from the thread's entry"]
#[doc(alias = "doca_dpa_dev_thread_reschedule")]
pub struct Next {
    finish: bool,
}

impl Next {
    /// Finishes the thread, which never runs again.
    #[inline]
    #[doc(alias = "doca_dpa_dev_thread_finish")]
    pub fn finish() -> Self {
        Self { finish: true }
    }

    /// Arms `completion` and reschedules. The thread wakes when the queue has an entry, at once if
    /// one is there already.
    #[inline]
    #[doc(alias("ibv_req_notify_cq", "doca_dpa_dev_completion_request_notification"))]
    pub fn on(completion: CompletionHandle) -> Self {
        Self::on_notification().or(completion)
    }

    /// Reschedules without arming a queue. The thread wakes when it is notified.
    #[inline]
    pub fn on_notification() -> Self {
        Self { finish: false }
    }

    /// Also arms `completion`.
    #[inline]
    pub fn or(self, completion: CompletionHandle) -> Self {
        sys::doca_dpa_dev_completion_request_notification(completion.raw());
        self
    }
}

#[doc(hidden)]
#[inline(always)]
pub fn leave(next: Next) {
    memory_writeback();
    if next.finish {
        sys::doca_dpa_dev_thread_finish();
    } else {
        sys::doca_dpa_dev_thread_reschedule();
    }
}

/// # Safety
/// The thread's local storage must be an `L` that nothing else refers to.
#[doc(hidden)]
#[inline(always)]
#[allow(unsafe_code, reason = "local storage arrives as an address")]
pub unsafe fn local<'a, L: DeviceCopy>() -> &'a mut L {
    // SAFETY: the caller vouches for it.
    unsafe { &mut *(sys::doca_dpa_dev_thread_get_local_storage() as *mut L) }
}

/// This thread's index in its launch or thread group, from 0.
#[inline]
#[doc(alias = "doca_dpa_dev_thread_rank")]
pub fn rank() -> u32 {
    sys::doca_dpa_dev_thread_rank()
}

/// The number of threads in this launch or thread group.
#[inline]
#[doc(alias = "doca_dpa_dev_num_threads")]
pub fn num_threads() -> u32 {
    sys::doca_dpa_dev_num_threads()
}

/// Lets other threads run. Only a launched kernel may call it.
#[inline]
#[doc(alias = "doca_dpa_dev_yield")]
pub fn yield_now() {
    sys::doca_dpa_dev_yield();
}

/// What a kernel can do with a context.
pub trait ContextExt {
    /// Makes this the context whose queues the kernel uses. Once a context has been extended,
    /// every entry must do so first, on each wake-up.
    #[doc(alias = "doca_dpa_dev_device_set")]
    fn select(self);
}

impl ContextExt for ContextHandle {
    #[inline]
    fn select(self) {
        sys::doca_dpa_dev_device_set(self.raw());
    }
}

/// What a kernel can do with a notification.
///
/// **Not thread-safe.** One thread at a time may use a notification, so share one only under a
/// [`SpinLock`](crate::SpinLock).
pub trait NotificationExt {
    /// Wakes the notification's thread, which sees all that this one has written. Several
    /// notifications may merge into one wake-up.
    #[doc(alias = "doca_dpa_dev_thread_notify")]
    fn notify(self);
}

impl NotificationExt for NotificationHandle {
    #[inline]
    fn notify(self) {
        publish_stores();
        sys::doca_dpa_dev_thread_notify(self.raw());
    }
}
