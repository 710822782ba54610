//! Waiting for an operation, by blocking or as a future.

use std::fmt::{Debug, Display};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::{Engine, Handle, Outcome, Shared};
use crate::buf::Buffers;
use crate::{Buf, Error, ErrorKind, clock, emu};

/// How long a wait polls before it sleeps. Most completions come sooner than a thread would wake.
const SPIN: Duration = Duration::from_micros(100);
const DEFAULT_LIMIT: Duration = Duration::from_secs(60);
const LONGEST_LIMIT: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// The error of a failed operation, with the operation's buffers. `?` turns it into an [`Error`].
///
/// After a timeout the operation is still in flight, and keeps its buffers.
#[derive(Debug)]
#[non_exhaustive]
#[doc(alias("OpError", "ibv_wc_status", "doca_task_get_status"))]
pub struct Failed {
    /// The cause.
    pub error: Error,
    /// The buffer of an operation that took one [`Buf`].
    pub buf: Option<Buf>,
    /// The buffers of an operation that took lists, in order.
    pub bufs: Box<[Buf]>,
}

impl Failed {
    pub(crate) fn new(error: Error, buffers: Buffers) -> Self {
        match buffers {
            Buffers::One(buf) => Self { error, buf: Some(buf), bufs: Box::default() },
            buffers => Self { error, buf: None, bufs: buffers.into_list().into_bufs().into() },
        }
    }

    /// The class of the cause.
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }
}

impl Display for Failed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Display::fmt(&self.error, f)
    }
}

impl std::error::Error for Failed {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

impl From<Failed> for Error {
    fn from(failed: Failed) -> Self {
        failed.error
    }
}

/// A type that a [`Pending`] of the engine `E` can yield.
pub(crate) trait FromCompletion<E: Engine> {
    /// Fails if a successful operation has left something that is no `Self`.
    #[inline(always)]
    fn check(_: &E::Completion) -> crate::Result<()> {
        Ok(())
    }

    /// Builds the result of a successful operation. The driver's lock is not held.
    fn from_completion(handle: &Shared<E>, completion: E::Completion, buffers: Buffers) -> Self;
}

/// Who is to be woken when an operation ends, and when at the latest.
#[derive(Clone, Copy)]
struct Waiter<'a> {
    waker: &'a Waker,
    deadline: Instant,
}

/// A [`Handle`] with its engine's type erased, so that [`Pending`] has no parameter for that.
trait Source<T>: Debug + Send + Sync {
    fn is_complete(&self, slot: usize) -> bool;
    /// Makes progress and takes the slot's result. If there is none yet, registers `waiter`.
    fn try_take(&self, slot: usize, waiter: Option<Waiter<'_>>) -> Option<Result<T, Failed>>;
    /// Blocks the calling thread until it is unparked, or for `limit`.
    fn park(&self, limit: Duration);
    fn abandon(&self, slot: usize);
}

impl<E: Engine, T: FromCompletion<E>> Source<T> for Shared<E> {
    fn is_complete(&self, slot: usize) -> bool {
        self.driver.with(|engine| engine.progress_until(|engine| engine.slots().is_complete(slot)))
    }

    fn try_take(&self, slot: usize, waiter: Option<Waiter<'_>>) -> Option<Result<T, Failed>> {
        let Outcome { result, buffers } = self.driver.with(
            #[inline(always)]
            |engine| {
                if !engine.progress_until(|engine| engine.slots().is_complete(slot))
                    && let Some(Waiter { waker, deadline }) = waiter
                {
                    engine.slots_mut().register_waker(slot, waker, deadline);
                }
                engine.slots_mut().take(slot)
            },
        )?;
        Some(match result {
            Ok(completion) if let Err(error) = T::check(&completion) => {
                Err(Failed::new(error, buffers))
            }
            Ok(completion) => Ok(T::from_completion(self, completion, buffers)),
            Err(error) => Err(Failed::new(*error, buffers)),
        })
    }

    fn park(&self, limit: Duration) {
        self.driver.with(|engine| emu::set_waiting(Some(engine.context().progress_engine())));
        thread::park_timeout(limit);
        emu::set_waiting(None);
    }

    fn abandon(&self, slot: usize) {
        self.driver.with(|engine| {
            if let Some(completion) = engine.slots_mut().abandon(slot) {
                engine.discard(completion);
            }
        });
    }
}

/// The future of a submitted operation. [`wait`](Self::wait) for it, or `.await` it under any executor.
///
/// An `.await` times out after 60 seconds, unless [`within`](Self::within) or
/// [`without_timeout`](Self::without_timeout) says otherwise.
/// After a timeout it can be waited for again. Dropping it does not cancel the operation.
#[derive(Debug)]
#[must_use = "only waiting tells whether the operation succeeded"]
#[doc(alias("Future", "doca_task", "wr_id"))]
pub struct Pending<T> {
    source: Arc<dyn Source<T>>,
    /// `None` once the result is taken.
    slot: Option<usize>,
    /// What errors call the operation.
    name: &'static str,
    /// The timeout of `.await`.
    limit: Duration,
    /// When the current `.await` times out.
    deadline: Option<Instant>,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl<T> Pending<T> {
    #[inline(always)]
    pub(crate) fn new<E: Engine>(handle: &Handle<E>, slot: usize, name: &'static str) -> Self
    where
        T: FromCompletion<E>,
    {
        let source = handle.0.clone();
        Self { source, slot: Some(slot), name, limit: DEFAULT_LIMIT, deadline: None }
    }

    /// Sets the timeout of `.await`, which is 60 seconds by default.
    #[doc(alias = "timeout")]
    pub fn within(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self.deadline = None;
        self
    }

    /// Lets `.await` wait for as long as it takes, as a server does for its next client or message.
    /// For a blocking wait, pass `Duration::MAX`.
    pub fn without_timeout(self) -> Self {
        self.within(Duration::MAX)
    }

    /// Polls for the completion, and returns whether a wait would return at once.
    #[doc(alias("ibv_poll_cq", "doca_pe_progress"))]
    pub fn is_done(&self) -> bool {
        self.slot.is_none_or(|slot| self.source.is_complete(slot))
    }

    /// Blocks until the operation ends, or fails with [`Error::Timeout`] after `limit`.
    #[doc(alias("ibv_get_cq_event", "doca_pe_request_notification"))]
    #[inline]
    pub fn wait(&mut self, limit: Duration) -> Result<T, Failed> {
        // The clock is not read for an operation that has ended already.
        self.try_take(None).unwrap_or_else(|| self.spin_and_sleep(limit))
    }

    #[inline(never)]
    fn spin_and_sleep(&mut self, limit: Duration) -> Result<T, Failed> {
        thread_local!(static WAKER: Waker = Arc::new(Unpark(thread::current())).into());
        let start = clock::now();
        let deadline = start + limit.min(LONGEST_LIMIT);
        let mut now = start;
        loop {
            let must_sleep = now - start >= SPIN && now < deadline;
            let result = match must_sleep {
                true => WAKER.with(|waker| self.try_take(Some(Waiter { waker, deadline }))),
                false => self.try_take(None),
            };
            if let Some(result) = result {
                return result;
            }
            if now >= deadline {
                return Err(self.timeout(limit));
            }
            if must_sleep {
                self.source.park(deadline - now);
            } else {
                thread::yield_now();
            }
            now = clock::now();
        }
    }

    #[inline(always)]
    fn try_take(&mut self, waiter: Option<Waiter<'_>>) -> Option<Result<T, Failed>> {
        let Some(slot) = self.slot else {
            let error = Error::Invalid(format!("the result of {} was taken before", self.name));
            return Some(Err(Failed::new(error, Buffers::None)));
        };
        let result = self.source.try_take(slot, waiter)?;
        self.slot = None;
        Some(result)
    }

    fn timeout(&self, limit: Duration) -> Failed {
        Failed::new(Error::timeout(format!("{} has not ended", self.name), limit), Buffers::None)
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T, Failed>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let now = clock::now();
        let deadline = *this.deadline.get_or_insert(now + this.limit.min(LONGEST_LIMIT));
        let waiter = Waiter { waker: context.waker(), deadline };
        match this.try_take((now < deadline).then_some(waiter)) {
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
        if let Some(slot) = self.slot {
            self.source.abandon(slot);
        }
    }
}

/// `Pending<T>` has these auto traits whatever `T` is.
const _: fn() = || {
    fn assert_auto_traits<P: Send + Sync + Unpin>() {}
    assert_auto_traits::<Pending<(*mut u8, std::marker::PhantomPinned)>>();
};
