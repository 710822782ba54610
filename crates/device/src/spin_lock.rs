//! Mutual exclusion between the threads of a context.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::DevPtr;

/// A spin lock, for DOCA objects and heap memory that several threads use.
///
/// It needs only an atomic swap (an AMO), and no LR/SC, which one user reports that a BlueField-3
/// lacks. It is not fair and not reentrant. Hold it briefly: waiting counts towards the watchdog's
/// limit, and a thread that the host stops while it holds the lock never releases it.
///
/// ```
/// use dpa_device::prelude::*;
///
/// /// Each DPA context has its own statics.
/// static TABLE_LOCK: SpinLock = SpinLock::new();
///
/// #[kernel]
/// pub fn count(table: HashTableHandle, key: u32) {
///     let _guard = TABLE_LOCK.lock();
///     table.insert(key, table.get(key).unwrap_or(0) + 1);
/// }
///
/// let guard = TABLE_LOCK.lock();
/// assert!(TABLE_LOCK.try_lock().is_none());
/// drop(guard);
/// assert!(TABLE_LOCK.try_lock().is_some());
/// ```
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct SpinLock(AtomicU64);

/// Holds a [`SpinLock`] until it is dropped. The next holder sees all that this one has written.
#[derive(Debug)]
#[must_use = "dropping it releases the lock"]
pub struct SpinGuard<'a>(&'a SpinLock);

/// Orders the holder's accesses by the DPA's own fence. A unit test on the host needs none.
#[inline(always)]
fn fence() {
    #[cfg(target_os = "none")]
    crate::intrinsics::memory_fence();
}

impl SpinLock {
    /// A lock that nobody holds.
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// The lock in a word of the heap, which must start as zero and serve nothing else.
    #[inline]
    #[track_caller]
    #[allow(unsafe_code, reason = "the heap is reached by address")]
    pub fn at(word: DevPtr<u64>) -> &'static Self {
        // SAFETY: the lock is a transparent `AtomicU64`.
        unsafe { &*core::ptr::from_ref(crate::memory::atomic(word)).cast() }
    }

    /// Takes the lock, unless a thread holds it.
    #[inline]
    pub fn try_lock(&self) -> Option<SpinGuard<'_>> {
        if self.0.swap(1, Acquire) != 0 {
            return None;
        }
        fence();
        Some(SpinGuard(self))
    }

    /// Spins until it has the lock.
    #[inline]
    pub fn lock(&self) -> SpinGuard<'_> {
        loop {
            if let Some(guard) = self.try_lock() {
                return guard;
            }
            // Plain loads leave the cache line with the holder.
            while self.0.load(Relaxed) != 0 {
                fence();
            }
        }
    }
}

impl Drop for SpinGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        fence();
        self.0.0.swap(0, Release);
    }
}
