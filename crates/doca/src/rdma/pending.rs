//! Waiting for an operation, by blocking or as a future.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::driver::Handle;
use super::tickets::{Done, Outcome};
use crate::clock;
use crate::{Buf, Error};

/// Most answers come sooner than a sleeping thread would wake.
const SPIN: Duration = Duration::from_micros(100);
const DEFAULT_LIMIT: Duration = Duration::from_secs(60);
const LONGEST_LIMIT: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Why an operation failed, and its buffer. `?` turns it into an [`Error`].
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct Failed {
    /// The cause.
    pub error: Error,
    /// `None` if it took none, and after a timeout, when the operation is still in flight.
    pub buf: Option<Buf>,
}

impl From<Failed> for Error {
    fn from(failed: Failed) -> Self {
        failed.error
    }
}

pub(super) type Finish<T> = fn(&Handle, Done, Option<Buf>) -> T;

/// An operation that has begun. [`wait`](Self::wait) for it, or `.await` it under any executor.
/// After a timeout it can be waited for again. Dropping it does not cancel the operation.
#[derive(Debug)]
#[must_use = "only waiting tells whether the operation succeeded"]
pub struct Pending<T> {
    handle: Handle,
    /// `None` once the result is taken.
    ticket: Option<usize>,
    what: &'static str,
    finish: Finish<T>,
    limit: Duration,
    deadline: Option<Instant>,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl<T> Pending<T> {
    pub(super) fn new(
        handle: &Handle,
        ticket: usize,
        what: &'static str,
        finish: Finish<T>,
    ) -> Self {
        Self {
            handle: handle.clone(),
            ticket: Some(ticket),
            what,
            finish,
            limit: DEFAULT_LIMIT,
            deadline: None,
        }
    }

    /// Sets how long `.await` waits, in place of 60 seconds.
    pub fn within(mut self, limit: Duration) -> Self {
        (self.limit, self.deadline) = (limit, None);
        self
    }

    /// Whether a wait would return at once.
    pub fn is_done(&self) -> bool {
        self.ticket.is_none_or(|ticket| {
            self.handle
                .driver
                .with(|engine| engine.progress_until(|it| it.tickets.is_settled(ticket)))
        })
    }

    /// Blocks until the operation ends, or fails with [`Error::Timeout`] after `limit`.
    pub fn wait(&mut self, limit: Duration) -> Result<T, Failed> {
        thread_local!(static WAKER: Waker = Arc::new(Unpark(thread::current())).into());
        // What is done already needs no look at the clock.
        if let Some(result) = self.look(None) {
            return result;
        }
        let start = clock::now();
        let deadline = start + limit.min(LONGEST_LIMIT);
        let mut now = start;
        loop {
            let must_sleep = now - start >= SPIN && now < deadline;
            let result = match must_sleep {
                true => WAKER.with(|waker| self.look(Some((waker, deadline)))),
                false => self.look(None),
            };
            if let Some(result) = result {
                return result;
            }
            if now >= deadline {
                return Err(self.timeout(limit));
            }
            if must_sleep {
                // Looking again now and then shows the software device that this thread waits.
                thread::park_timeout((deadline - now).min(Duration::from_millis(50)));
            } else {
                thread::yield_now();
            }
            now = clock::now();
        }
    }

    /// Takes the result, or else has `sleeper` woken when there is one.
    fn look(&mut self, sleeper: Option<(&Waker, Instant)>) -> Option<Result<T, Failed>> {
        let Some(ticket) = self.ticket else {
            let error = Error::Invalid(format!("the result of {} was taken before", self.what));
            return Some(Err(Failed { error, buf: None }));
        };
        let (result, buf): Outcome = self.handle.driver.with(|engine| {
            engine.progress_until(|it| it.tickets.is_settled(ticket));
            let outcome = engine.tickets.take(ticket);
            if let (None, Some((waker, deadline))) = (&outcome, sleeper) {
                engine.tickets.sleep(ticket, waker, deadline);
            }
            outcome
        })?;
        self.ticket = None;
        Some(match result {
            Ok(done) => Ok((self.finish)(&self.handle, done, buf)),
            Err(error) => Err(Failed { error, buf }),
        })
    }

    fn timeout(&self, limit: Duration) -> Failed {
        Failed { error: Error::timeout(format!("{} has not ended", self.what), limit), buf: None }
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T, Failed>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (this, now) = (self.get_mut(), clock::now());
        let deadline = *this.deadline.get_or_insert(now + this.limit.min(LONGEST_LIMIT));
        match this.look((now < deadline).then_some((context.waker(), deadline))) {
            Some(result) => Poll::Ready(result),
            None if now < deadline => Poll::Pending,
            None => {
                this.deadline = None;
                Poll::Ready(Err(this.timeout(this.limit)))
            }
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        let Some(ticket) = self.ticket else { return };
        self.handle.driver.with(|engine| {
            if let Some(lane) = engine.tickets.abandon(ticket) {
                engine.discard(lane);
            }
        });
    }
}
