//! The clock of every time limit. It stands still while a debugger has stopped the device.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The length of the stops that are over, and the start of the one that is not.
static STOPS: Mutex<(Duration, Option<Instant>)> = Mutex::new((Duration::ZERO, None));
static HAS_STOPPED: AtomicBool = AtomicBool::new(false);

/// For how long the device has been stopped in all.
#[inline]
pub fn time_stopped() -> Duration {
    if !HAS_STOPPED.load(Relaxed) {
        return Duration::ZERO;
    }
    let (before, since) = *STOPS.lock();
    before + since.map_or(Duration::ZERO, |since| since.elapsed())
}

pub(crate) fn now() -> Instant {
    Instant::now() - time_stopped()
}

pub(crate) fn set_stopped(is_stopped: bool) {
    HAS_STOPPED.store(true, Relaxed);
    let (before, since) = &mut *STOPS.lock();
    *before += since.map_or(Duration::ZERO, |since| since.elapsed());
    *since = is_stopped.then(Instant::now);
}

/// The same clock for the kernels' counters. It begins with the first look at it.
#[inline]
pub(crate) fn nanoseconds() -> u64 {
    static POWER_ON: AtomicU64 = AtomicU64::new(0);
    let now = (crate::os::monotonic_time() - time_stopped()).as_nanos() as u64;
    if POWER_ON.load(Relaxed) == 0 {
        POWER_ON.compare_exchange(0, now, Relaxed, Relaxed).ok();
    }
    now.saturating_sub(POWER_ON.load(Relaxed))
}
