//! How threads share the device's one lock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Notified of each change that a host thread may be blocked on.
pub static CHANGED: Condvar = Condvar::new();

/// How many threads are waiting for the lock. Worker 0 keeps it from job to job until one is.
static WAITING: AtomicUsize = AtomicUsize::new(0);

/// Takes the lock, and tells its holder to [yield](yield_lock) it.
#[inline]
pub fn acquire<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    #[cold]
    #[inline(never)]
    fn wait<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        WAITING.fetch_add(1, Relaxed);
        let guard = mutex.lock();
        WAITING.fetch_sub(1, Relaxed);
        guard
    }
    mutex.try_lock().unwrap_or_else(|| wait(mutex))
}

/// Lets any thread that is waiting for the lock have it, and then takes it back.
#[inline(always)]
pub fn yield_lock<T: ?Sized>(guard: &mut MutexGuard<'_, T>) {
    if WAITING.load(Relaxed) > 0 {
        // A waiter that still spins takes it at once. One that sleeps is handed it.
        MutexGuard::unlocked_fair(guard, || {
            (0..20).take_while(|_| WAITING.load(Relaxed) > 0).for_each(|_| std::hint::spin_loop());
            // One that has not taken it by now may need this very core.
            if WAITING.load(Relaxed) > 0 {
                std::thread::yield_now();
            }
        });
    }
    // A thread that was woken from a condition variable is waiting too.
    MutexGuard::bump(guard);
}
