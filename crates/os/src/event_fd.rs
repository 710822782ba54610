//! Wakes a thread that sleeps in `poll`.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

/// An eventfd, which is readable from [`notify`](Self::notify) until [`clear`](Self::clear).
#[derive(Debug)]
pub struct EventFd(OwnedFd);

impl EventFd {
    /// Creates an eventfd that is non-blocking and close-on-exec.
    pub fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    /// Makes the descriptor readable, which ends the current wait or the next one.
    pub fn notify(&self) {
        // The write fails only if the counter is full, and then the descriptor is readable already.
        rustix::io::write(&self.0, &1u64.to_ne_bytes()).ok();
    }

    /// Discards all notifications so far.
    pub fn clear(&self) {
        // The read fails only if there are none.
        rustix::io::read(&self.0, &mut [0; 8]).ok();
    }

    /// Sleeps until this eventfd is notified, `other` is readable or `limit` has passed, and clears
    /// the eventfd if it was notified. A signal may end the sleep early.
    pub fn wait(&self, other: Option<BorrowedFd<'_>>, limit: Option<Duration>) {
        let mut fds = [self.as_fd(), other.unwrap_or(self.as_fd())]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        // A limit that is too long for a `timespec` is no limit.
        let limit = limit.and_then(|limit| limit.try_into().ok());
        if poll(&mut fds, limit.as_ref()).is_ok() && !fds[0].revents().is_empty() {
            self.clear();
        }
    }
}

impl AsFd for EventFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Option<Duration> = Some(Duration::from_secs(10));

    fn is_readable(event: &EventFd) -> bool {
        poll(&mut [PollFd::new(event, PollFlags::IN)], Some(&Default::default())).unwrap() == 1
    }

    #[test]
    fn one_clear_discards_every_notification_and_never_blocks() {
        let event = EventFd::new().unwrap();
        event.clear();
        event.notify();
        event.notify();
        assert!(is_readable(&event));
        event.clear();
        assert!(!is_readable(&event));
    }

    #[test]
    fn a_wait_clears_only_its_own_descriptor() {
        let (event, other) = (EventFd::new().unwrap(), EventFd::new().unwrap());
        event.wait(None, Some(Duration::ZERO));
        other.notify();
        event.wait(Some(other.as_fd()), LIMIT);
        event.notify();
        event.wait(Some(other.as_fd()), LIMIT);
        assert!(is_readable(&other) && !is_readable(&event));
    }
}
