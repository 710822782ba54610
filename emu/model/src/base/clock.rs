//! The clock of the kernels and of every time limit.
//!
//! It leaves out the time that a card would not have spent: while a debugger has stopped the device,
//! while the whole process was stopped, and what it has cost to check kernels an instruction at a time.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::os;

/// A gap between two heartbeats that shows that the process was stopped, as by Ctrl-Z.
const LONGEST_GAP: Duration = Duration::from_secs(1);

/// All the time that has been left out, and the start of a debugger's current stop.
static STOPS: Mutex<(Duration, Option<Instant>)> = Mutex::new((Duration::ZERO, None));
static HAS_STOPPED: AtomicBool = AtomicBool::new(false);
/// The coarse time of the last heartbeat in nanoseconds, or 0 before the first.
static HEARTBEAT: AtomicU64 = AtomicU64::new(0);

/// For how long the device's clock has stood still in all.
#[inline]
pub fn time_stopped() -> Duration {
    time_stopped_at(os::coarse_time)
}

#[inline(always)]
fn time_stopped_at(now: impl FnOnce() -> Duration) -> Duration {
    // After a stop of the process, any thread may be the first to run again.
    let last = HEARTBEAT.load(Acquire);
    if last != 0 && to_nanoseconds(now()) > last + to_nanoseconds(LONGEST_GAP) {
        heartbeat();
    }
    if HAS_STOPPED.load(Relaxed) { sum_of_stops() } else { Duration::ZERO }
}

#[cold]
fn sum_of_stops() -> Duration {
    let (before, since) = *STOPS.lock();
    before + since.map_or(Duration::ZERO, |since| since.elapsed())
}

/// Says that the process is running. After the first call, it must be called several times a second.
#[cold]
pub fn heartbeat() {
    let (before, since) = &mut *STOPS.lock();
    let (now, last) = (os::coarse_time(), HEARTBEAT.load(Relaxed));
    let gap = now.saturating_sub(Duration::from_nanos(last));
    if last != 0 && gap > LONGEST_GAP && since.is_none() {
        *before += gap;
        HAS_STOPPED.store(true, Relaxed);
    }
    HEARTBEAT.store(now.as_nanos() as u64, Release);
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

/// Takes time that has just passed off the clock.
pub fn leave_out(time: Duration) {
    HAS_STOPPED.store(true, Relaxed);
    STOPS.lock().0 += time;
}

/// The time for the kernels' counters, since it was first read. It never goes back.
#[inline]
pub fn nanoseconds() -> u64 {
    static POWER_ON: OnceLock<u64> = OnceLock::new();
    static LATEST: AtomicU64 = AtomicU64::new(0);
    let now = os::monotonic_time();
    let (raw, stopped) = (to_nanoseconds(now), to_nanoseconds(time_stopped_at(|| now)));
    let now = raw.saturating_sub(stopped);
    let now = now.saturating_sub(*POWER_ON.get_or_init(|| now));
    if stopped == 0 { now } else { LATEST.fetch_max(now, Relaxed).max(now) }
}

/// As `as_nanos`, without its 128-bit arithmetic.
#[inline(always)]
fn to_nanoseconds(time: Duration) -> u64 {
    time.as_secs().wrapping_mul(1_000_000_000).wrapping_add(time.subsec_nanos().into())
}
