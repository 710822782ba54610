//! The clock of time limits.

use std::time::{Duration, Instant};

/// The current time, not counting the time that the device has spent stopped in a debugger.
///
/// Every limit of this crate runs on this clock. A program's own should too.
#[inline]
pub fn now() -> Instant {
    Instant::now() - crate::emu::time_stopped()
}

/// The time since `start`, which came from [`now`].
#[inline]
pub fn since(start: Instant) -> Duration {
    now() - start
}
