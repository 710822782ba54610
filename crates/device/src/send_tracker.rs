//! Gives each work request of a connection a cookie, as `wr_id` does in verbs.

use crate::{Connection, Element, Work};

/// The work in flight on one connection, up to `N` requests, each with a cookie of type `C`: a
/// buffer's index, a [`Received`](crate::Received) that is being sent on, or anything else.
///
/// `N` is at most the context's `send_depth`, so the send queue cannot overflow. All the work of the
/// connection must go through the tracker, and its completion queue must serve no other RDMA context
/// and no queue of asynchronous operations. `signal_set` and `signal_add` cannot go through it, so do
/// not use them on its connection.
///
/// ```
/// use dpa_device::prelude::*;
/// use dpa_device::testing::FakeDevice;
///
/// let device = FakeDevice::new();
/// let completion = device.completion();
/// let connection = device.rdma(completion).connection(ConnectionId::from_raw(0));
/// let message: Region<u8> = device.region(b"hello");
///
/// let mut tracker = SendTracker::<&str, 4>::new(connection);
/// assert_eq!(tracker.post(Work::send(message), "greeting"), Ok(()));
/// device.complete_work();
/// let sent = tracker.complete(&completion.poll().unwrap()).unwrap();
/// assert_eq!((sent.cookie, sent.is_ok), ("greeting", true));
/// ```
#[derive(Debug)]
#[doc(alias = "wr_id")]
pub struct SendTracker<C, const N: usize> {
    connection: Connection,
    cookies: [Option<C>; N],
    oldest: usize,
    len: usize,
}

/// The end of a work request.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sent<C> {
    /// What was posted with it.
    pub cookie: C,
    /// Whether it succeeded. After a failure, all later work on the connection fails too.
    pub is_ok: bool,
}

impl<C, const N: usize> SendTracker<C, N> {
    /// A tracker for a connection that has no work in flight.
    pub const fn new(connection: Connection) -> Self {
        Self { connection, cookies: [const { None }; N], oldest: 0, len: 0 }
    }

    /// The connection.
    pub fn connection(&self) -> Connection {
        self.connection
    }

    /// Posts `work`, which gets a completion even if it is [unreported](Work::unreported). If the
    /// tracker is full, posts nothing and gives the cookie back.
    pub fn post(&mut self, work: Work, cookie: C) -> Result<(), C> {
        if self.is_full() {
            return Err(cookie);
        }
        self.cookies[(self.oldest + self.len) % N] = Some(cookie);
        self.len += 1;
        self.connection.post(work.signaled());
        Ok(())
    }

    /// Hands back the cookie of the work that `element` ends, failed or not. Returns `None` for a
    /// receive, and for another connection's completion.
    pub fn complete(&mut self, element: &Element) -> Option<Sent<C>> {
        let kind = element.kind();
        if kind.is_receive() || element.connection() != self.connection.id() {
            return None;
        }
        Some(Sent { cookie: self.pop()?, is_ok: !kind.is_error() })
    }

    /// Hands back the cookies of all work in flight, oldest first.
    ///
    /// Call it when the host has disconnected the connection and the completion queue has been
    /// emptied since, because DOCA does not promise completions for that work.
    pub fn drain(&mut self) -> impl Iterator<Item = C> {
        core::iter::from_fn(|| self.pop())
    }

    fn pop(&mut self) -> Option<C> {
        let cookie = self.cookies.get_mut(self.oldest)?.take()?;
        (self.oldest, self.len) = ((self.oldest + 1) % N, self.len - 1);
        Some(cookie)
    }

    /// How many work requests are in flight.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether no work is in flight.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether a post would be refused.
    pub fn is_full(&self) -> bool {
        self.len == N
    }
}
