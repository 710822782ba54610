//! The clock of every time limit. It stands still while a debugger has stopped the device.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The total length of past stops, and the start of the current one.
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

pub fn now() -> Instant {
    Instant::now() - time_stopped()
}

pub fn set_stopped(is_stopped: bool) {
    HAS_STOPPED.store(true, Relaxed);
    let (before, since) = &mut *STOPS.lock();
    *before += since.map_or(Duration::ZERO, |since| since.elapsed());
    *since = is_stopped.then(Instant::now);
}

/// The time for the kernels' counters, since it was first read.
#[inline]
pub fn nanoseconds() -> u64 {
    static POWER_ON: OnceLock<u64> = OnceLock::new();
    let now = (super::os::monotonic_time() - time_stopped()).as_nanos() as u64;
    now.saturating_sub(*POWER_ON.get_or_init(|| now))
}
