//! Lets one implementation of a wait serve both its blocking form and its async form.

use std::future::poll_fn;
use std::os::fd::BorrowedFd;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use async_io::{Async, Timer};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// How often a wait looks again if its descriptors cannot be watched.
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// How a wait passes its time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waiting {
    /// In system calls, so that the future is ready at its first poll. Run it with [`blocking`].
    Blocking,
    /// In the executor, woken by the reactor thread of `async-io`.
    Async,
}

#[derive(Clone, Copy)]
pub(crate) enum Interest {
    Read,
    Write,
}

/// Runs a future that waits only through [`Waiting::Blocking`].
pub(crate) fn blocking<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("a blocking wait never yields"),
    }
}

/// Sleeps until one of `fds` has one of `events`, or for `limit`. Returns whether one has.
pub(crate) fn poll_fds(fds: &[BorrowedFd<'_>], events: PollFlags, limit: Duration) -> bool {
    let mut fds: Vec<_> = fds.iter().map(|fd| PollFd::new(fd, events)).collect();
    // A limit that is too long for a `timespec` is no limit.
    poll(&mut fds, Timespec::try_from(limit).ok().as_ref()).is_ok_and(|ready| ready > 0)
}

impl Waiting {
    pub async fn sleep(self, time: Duration) {
        match self {
            Self::Blocking => std::thread::sleep(time),
            Self::Async => _ = Timer::after(time).await,
        }
    }

    /// Waits until one of `fds` is ready, or for `limit`. It may also return early.
    pub async fn ready(self, fds: &[BorrowedFd<'_>], interest: Interest, limit: Duration) {
        if self == Self::Blocking || limit.is_zero() {
            let events = match interest {
                Interest::Read => PollFlags::IN,
                Interest::Write => PollFlags::OUT,
            };
            poll_fds(fds, events, limit);
            return;
        }
        // The reactor takes each descriptor once, so two waits on one socket need a copy each.
        let watch = |fd: &BorrowedFd<'_>| Async::new_nonblocking(fd.try_clone_to_owned()?);
        let Ok(watched) = fds.iter().map(watch).collect::<std::io::Result<Vec<_>>>() else {
            return self.sleep(limit.min(RETRY_INTERVAL)).await;
        };
        let mut timer = Timer::after(limit);
        poll_fn(|context| {
            let is_ready = watched.iter().any(|fd| match interest {
                Interest::Read => fd.poll_readable(context).is_ready(),
                Interest::Write => fd.poll_writable(context).is_ready(),
            });
            if is_ready { Poll::Ready(()) } else { Pin::new(&mut timer).poll(context).map(drop) }
        })
        .await;
    }
}
