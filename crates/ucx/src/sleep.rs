//! Waits for workers: briefly awake, since an answer is often near, and then asleep.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dpa_os::EventFd;
use rustix::event::{PollFd, PollFlags, poll};

use crate::{Error, Result, Worker};

const AWAKE: Duration = Duration::from_micros(100);

/// Wakes a [`Sleeper`] from another thread.
pub struct Bell(Arc<EventFd>);

impl Bell {
    /// Ends the present sleep, or the next.
    pub fn ring(&self) {
        self.0.notify();
    }
}

/// Paces a loop that drives workers. It sleeps without holding them.
pub struct Sleeper {
    wakeup: Arc<EventFd>,
    /// Each worker's event descriptor.
    watched: Vec<OwnedFd>,
    idle_since: Option<Instant>,
}

fn cannot(error: impl std::fmt::Display) -> Error {
    Error(format!("cannot wait for events: {error}"))
}

impl Sleeper {
    /// One that wakes for any of `workers`.
    pub fn new(workers: &[&Worker]) -> Result<Self> {
        let wakeup = Arc::new(EventFd::new().map_err(cannot)?);
        let events =
            workers.iter().map(|worker| worker.as_fd().try_clone_to_owned().map_err(cannot));
        Ok(Self { wakeup, watched: events.collect::<Result<_>>()?, idle_since: None })
    }

    /// Its bell.
    pub fn bell(&self) -> Result<Bell> {
        Ok(Bell(self.wakeup.clone()))
    }

    /// Ends a turn of the loop. If turns have been idle for a while, it calls `arm`, which arms the
    /// workers and says how long to sleep at most, or `None` if one of them has work.
    pub fn pause(&mut self, was_busy: bool, arm: impl FnOnce() -> Option<Duration>) {
        if was_busy {
            self.idle_since = None;
            return;
        }
        let is_tired = self.idle_since.get_or_insert_with(Instant::now).elapsed() > AWAKE;
        let Some(limit) = is_tired.then(arm).flatten() else { return std::thread::yield_now() };
        let fds = std::iter::once(self.wakeup.as_fd()).chain(self.watched.iter().map(AsFd::as_fd));
        let mut watched: Vec<_> =
            fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        if poll(&mut watched, limit.try_into().ok().as_ref()).is_ok()
            && !watched[0].revents().is_empty()
        {
            self.wakeup.clear();
        }
    }
}
