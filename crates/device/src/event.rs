//! Sync events.

use crate::intrinsics::publish_stores;
use crate::{EventHandle, sys};

/// What a kernel can do with a sync event.
///
/// Whoever sees an update also sees what the thread wrote to the heap before it.
///
/// **Not thread-safe.** Let one thread update an event and one wait on it. One BlueField user reports that
/// an event which the host can see loses updates from several threads. To count or to wait among
/// threads, use [atomics](crate::DevAtomicExt) on the heap.
pub trait EventExt {
    /// Reads the event's value.
    #[doc(alias = "doca_dpa_dev_sync_event_get")]
    fn get(self) -> u64;
    /// Sets the event's value.
    #[doc(alias = "doca_dpa_dev_sync_event_update_set")]
    fn set(self, value: u64);
    /// Adds to the event's value.
    #[doc(alias = "doca_dpa_dev_sync_event_update_add")]
    fn add(self, value: u64);
    /// Waits until the value is greater than `threshold`. The watchdog bounds the wait.
    #[doc(alias = "doca_dpa_dev_sync_event_wait_gt")]
    fn wait_gt(self, threshold: u64);
}

impl EventExt for EventHandle {
    #[inline]
    #[allow(unsafe_code, reason = "C writes the value through a pointer")]
    fn get(self) -> u64 {
        let mut value = 0;
        // SAFETY: the pointer is good for one write.
        unsafe { sys::doca_dpa_dev_sync_event_get(self.raw(), &mut value) };
        value
    }

    #[inline]
    fn set(self, value: u64) {
        publish_stores();
        sys::doca_dpa_dev_sync_event_update_set(self.raw(), value);
    }

    #[inline]
    fn add(self, value: u64) {
        publish_stores();
        sys::doca_dpa_dev_sync_event_update_add(self.raw(), value);
    }

    #[inline]
    fn wait_gt(self, threshold: u64) {
        sys::doca_dpa_dev_sync_event_wait_gt(self.raw(), threshold, u64::MAX);
    }
}
