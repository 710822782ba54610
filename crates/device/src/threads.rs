//! Who is running, and what happens when an entry returns.

use crate::intrinsics::{memory_writeback, publish_stores};
use crate::{CompletionHandle, ContextHandle, DeviceCopy, NotificationHandle, sys};

/// What a thread does when its entry returns. It cannot sleep on a queue without arming it.
#[derive(Debug)]
#[must_use = "return this from the thread's entry"]
pub struct Next {
    finish: bool,
}

impl Next {
    /// Never wake again.
    #[inline]
    pub fn finish() -> Self {
        Self { finish: true }
    }

    /// Wake when `completion` has an element, at once if one is there already.
    #[inline]
    pub fn on(completion: CompletionHandle) -> Self {
        Self::on_notification().or(completion)
    }

    /// Wake when notified.
    #[inline]
    pub fn on_notification() -> Self {
        Self { finish: false }
    }

    /// Wake for `completion` too.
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

/// This thread's place in its launch or thread group, from 0.
#[inline]
pub fn rank() -> u32 {
    sys::doca_dpa_dev_thread_rank()
}

/// The number of threads in this launch or thread group.
#[inline]
pub fn num_threads() -> u32 {
    sys::doca_dpa_dev_num_threads()
}

/// Lets other threads run. Only a launched kernel may call it.
#[inline]
pub fn yield_now() {
    sys::doca_dpa_dev_yield();
}

/// What a kernel can do with a context.
pub trait ContextExt {
    /// Makes this the context whose queues the kernel uses. Once a context has been extended,
    /// every entry must do so first, on each wake-up.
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
    /// Wakes its thread, which sees all that this one has written. Several may merge into one.
    fn notify(self);
}

impl NotificationExt for NotificationHandle {
    #[inline]
    fn notify(self) {
        publish_stores();
        sys::doca_dpa_dev_thread_notify(self.raw());
    }
}
