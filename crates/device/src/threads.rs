//! Thread ranks, notifications, and what happens when a thread's entry returns.

use crate::intrinsics::{memory_writeback, publish_stores};
use crate::{CompletionHandle, ConsumerHandle, ContextHandle, DeviceCopy, NotificationHandle, sys};

/// What a thread does when its entry returns: finish, reschedule with its queues armed, or run again.
#[derive(Debug)]
#[must_use = "return this from the thread's entry"]
#[doc(alias = "doca_dpa_dev_thread_reschedule")]
pub struct Next {
    action: Action,
}

#[derive(Debug)]
enum Action {
    Reschedule,
    Finish,
    /// It holds the call, so that an image which never retriggers does not need that of DOCA.
    Retrigger(fn()),
}

impl Next {
    /// Finishes the thread, which never runs again.
    #[inline]
    #[doc(alias = "doca_dpa_dev_thread_finish")]
    pub fn finish() -> Self {
        Self { action: Action::Finish }
    }

    /// Arms `completion` and reschedules. The thread wakes when the queue has an entry, at once if
    /// one is there already.
    #[inline]
    #[doc(alias("ibv_req_notify_cq", "doca_dpa_dev_completion_request_notification"))]
    pub fn on(completion: CompletionHandle) -> Self {
        Self::on_notification().or(completion)
    }

    /// Arms a message queue and reschedules. The thread wakes when the queue has a message, at once if
    /// one is there already.
    #[inline]
    #[doc(alias = "doca_dpa_dev_comch_consumer_completion_request_notification")]
    pub fn on_message<T: DeviceCopy>(queue: ConsumerHandle<T>) -> Self {
        Self::on_notification().or_message(queue)
    }

    /// Reschedules without arming a queue. The thread wakes when it is notified.
    #[inline]
    pub fn on_notification() -> Self {
        Self { action: Action::Reschedule }
    }

    /// Enters the thread's function again without waiting for a wake-up. A thread with much to do
    /// uses it to return before the watchdog's limit.
    ///
    /// **DOCA 3.0 lacks this call**, and only the documentation of 3.6 is known to have it. A thread
    /// can get the same effect by notifying itself.
    #[inline]
    #[doc(alias = "doca_dpa_dev_thread_retrigger")]
    #[allow(clippy::redundant_closure, reason = "on the DPA the function is `extern \"C\"`")]
    pub fn retrigger() -> Self {
        Self { action: Action::Retrigger(|| sys::doca_dpa_dev_thread_retrigger()) }
    }

    /// Whether this is [`finish`](Self::finish).
    #[inline(always)]
    pub fn is_finish(&self) -> bool {
        matches!(self.action, Action::Finish)
    }

    /// Whether this is [`retrigger`](Self::retrigger).
    pub fn is_retrigger(&self) -> bool {
        matches!(self.action, Action::Retrigger(_))
    }

    /// Also arms `completion`.
    #[inline]
    pub fn or(self, completion: CompletionHandle) -> Self {
        sys::doca_dpa_dev_completion_request_notification(completion.raw());
        self
    }

    /// Also arms a message queue.
    #[inline]
    pub fn or_message<T: DeviceCopy>(self, queue: ConsumerHandle<T>) -> Self {
        sys::doca_dpa_dev_comch_consumer_completion_request_notification(queue.raw_completion());
        self
    }
}

#[doc(hidden)]
#[inline(always)]
pub fn leave(next: Next) {
    memory_writeback();
    match next.action {
        Action::Reschedule => sys::doca_dpa_dev_thread_reschedule(),
        Action::Finish => sys::doca_dpa_dev_thread_finish(),
        Action::Retrigger(retrigger) => retrigger(),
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
