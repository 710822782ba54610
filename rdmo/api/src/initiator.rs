//! The initiator, which sends requests to a target's worker.

use std::time::{Duration, Instant};

use dpa_ucx::{EndpointOptions, Peer, Sleeper, Worker};
use rdmo_wire::{
    Address, Batch, EXTENDED, MAX_DATA, MAX_PAYLOAD, Notice, Operation, PLAIN, Pieces, Request,
    WINDOW, cost, parse_flush_reply,
};

use crate::error::{ensure, log};
use crate::{Error, Options, Piece, RemoteQueue, Result};

/// A batch is sent once it has reached this many bytes.
const BATCH_SIZE: usize = 32 << 10;
/// The maximum number of unsent requests to a worker that has no flow-control window.
const PLAIN_BACKLOG: usize = 16;

/// An initiator's local UCX worker, before it connects. A target must [admit](crate::Target::admit)
/// its address.
pub struct Endpoint {
    ucx: Worker,
    address: Vec<u8>,
    timeout: Duration,
}

impl Endpoint {
    /// Creates an endpoint, with a UCX worker of its own.
    pub fn new(options: &Options) -> Result<Self> {
        options.ucx().map(|(ucx, address)| Self { ucx, address, timeout: options.timeout })
    }

    /// The address to pass to [`Target::admit`](crate::Target::admit).
    pub fn address(&self) -> &[u8] {
        &self.address
    }

    /// Connects to a target's [worker](crate::Target::worker_address).
    ///
    /// The address must come from a trusted party: see the [trust boundary](crate#trust-boundary).
    #[allow(unsafe_code, reason = "UCX trusts the addresses that it is given")]
    pub fn connect(self, worker: &[u8]) -> Result<Initiator> {
        let Self { mut ucx, timeout, .. } = self;
        let Address { ucx: address, mark } = Address::parse(worker);
        dpa_ucx::check_address(address, mark.map(|mark| mark.release))?;
        let options = EndpointOptions { err_handling: mark.is_some(), reply_ep: true };
        // SAFETY: the framing has been checked, and the release if there is a mark. No check can show that
        // a real worker made the address. That rests on the trust boundary in the crate's documentation.
        let peer = unsafe { ucx.create_endpoint(address, options) }?;
        Ok(Initiator {
            sleeper: Sleeper::new(&[&ucx])?,
            ucx,
            peer,
            timeout,
            target: mark.map_or(0, |mark| mark.target),
            is_marked: mark.is_some(),
            batch: Vec::new(),
            next: 0,
            resumed_at: 0,
            fence_next: false,
            sent: 0,
            acked: Notice { taken: 0, done: 0, refusal: None },
            lost: None,
        })
    }
}

/// A flush in flight, to be passed to [`Initiator::wait`].
#[derive(Clone, Copy, Debug)]
#[must_use = "only a wait tells whether the flush has succeeded"]
pub struct Flush(u64);

/// The client side of RDMO: sends requests to one target. They take effect as if one by one, in the
/// order of the calls.
///
/// Requests are batched, as a `BufWriter` buffers bytes. A batch is sent when it is full, or by
/// [`push`](Self::push) or a flush. A call blocks while the flow-control window is full, and has
/// queued nothing if it fails. Once a request is refused, every call fails until
/// [`recover`](Self::recover). Dropping an initiator flushes it.
#[doc(alias = "client", alias = "requester")]
pub struct Initiator {
    ucx: Worker,
    sleeper: Sleeper,
    peer: Peer,
    timeout: Duration,
    target: u64,
    /// Whether the worker's address has the mark, so that it supports batches. NVIDIA's does not.
    is_marked: bool,
    /// The batch being filled: a header and the unsent requests, or empty.
    batch: Vec<u8>,
    /// The sequence number of the next request.
    next: u64,
    /// The sequence number of the first request since the last recovery.
    resumed_at: u64,
    fence_next: bool,
    /// The total cost of the batches that have been sent.
    sent: u64,
    /// The worker's notices so far, merged into one.
    acked: Notice,
    lost: Option<String>,
}

impl Initiator {
    /// Appends a record of 1 byte to 16 MiB to a queue. A record is never split, or interleaved
    /// with another.
    pub fn append(&mut self, queue: &RemoteQueue, record: &[u8]) -> Result<()> {
        ensure(
            (1..=MAX_DATA).contains(&record.len()),
            format_args!("a record has 1 to {MAX_DATA} bytes, not {}", record.len()),
        )?;
        let RemoteQueue { tail, tail_key, data_key } = *queue;
        self.submit(Operation::Append { tail, tail_key, data_key, record })
    }

    /// Writes a scatter list of at most 16 MiB in total: all its pieces, or none if one is refused.
    pub fn scatter(&mut self, pieces: &[Piece]) -> Result<()> {
        let len: usize = pieces.iter().map(|piece| piece.data.len()).sum();
        ensure(len <= MAX_DATA, format_args!("a scatter has {MAX_DATA} bytes at most, not {len}"))?;
        let mut entries = Vec::new();
        let count = pieces.iter().map(|piece| piece.write(&mut entries)).sum();
        ensure(
            entries.len() <= MAX_PAYLOAD - 2 * BATCH_SIZE,
            format_args!("{count} pieces of {len} bytes are too many for one scatter"),
        )?;
        let pieces =
            Pieces::parse(count, &entries).map_err(|reason| Error::Invalid(reason.to_string()))?;
        self.submit(Operation::Scatter(pieces))
    }

    /// Orders the next request after all earlier ones, without waiting: a target that sees any of
    /// its effects also sees all of theirs.
    #[doc(alias = "IBV_SEND_FENCE")]
    pub fn fence(&mut self) {
        self.fence_next = true;
    }

    /// Sends the current batch, and waits until it has been sent. This does not wait for the
    /// target.
    #[doc(alias = "doorbell")]
    pub fn push(&mut self) -> Result<()> {
        self.send_batch()?;
        self.wait_until("the worker still takes no messages", |initiator| {
            !initiator.ucx.is_sending()
        })
    }

    /// Starts a flush without waiting for it, so that more requests can follow. A worker without
    /// batches, such as NVIDIA's, is waited for.
    pub fn start_flush(&mut self) -> Result<Flush> {
        let flush = Flush(self.next);
        self.fence();
        self.submit(Operation::Flush { id: flush.0 + 1 })?;
        // NVIDIA's worker loses appends that queue up behind a flush.
        if self.is_marked {
            self.send_batch()?;
        } else {
            self.wait(flush)?;
        }
        Ok(flush)
    }

    /// Waits until all requests before `flush` are visible at the target.
    pub fn wait(&mut self, flush: Flush) -> Result<()> {
        ensure(flush.0 >= self.resumed_at, "the flush was given up by a recovery")?;
        let outcome = self.wait_until("the flush is still not answered", |initiator| {
            initiator.acked.done > flush.0
        });
        if self.acked.done > flush.0 { Ok(()) } else { outcome }
    }

    /// Waits until all requests so far are visible at the target.
    pub fn flush(&mut self) -> Result<()> {
        self.start_flush().and_then(|flush| self.wait(flush))
    }

    /// The number of appends, scatters and flushes so far, which is the next one's sequence number.
    pub fn requests(&self) -> u64 {
        self.next
    }

    /// Resumes after [`Error::Refused`]. The refused request and all later ones are discarded.
    pub fn recover(&mut self) -> Result<()> {
        if let Err(Error::Refused { .. }) = self.check() {
            self.batch.clear();
            self.acked.refusal = None;
            self.acked.done = self.next;
            self.resumed_at = self.next;
        }
        self.check()
    }

    /// The name of the UCX transport that carries the requests, such as `posix` or `tcp`.
    pub fn transport(&self) -> Option<String> {
        self.ucx.transport(self.peer)
    }

    /// Flushes and closes the initiator as dropping it would, but returns the error.
    pub fn close(mut self) -> Result<()> {
        let outcome = self.flush_if_needed();
        self.acked.done = self.next;
        outcome
    }

    fn flush_if_needed(&mut self) -> Result<()> {
        if self.acked.done == self.next { Ok(()) } else { self.flush() }
    }

    #[inline]
    fn check(&self) -> Result<()> {
        match (self.acked.refusal, &self.lost) {
            (None, None) => Ok(()),
            (Some(reason), _) if reason.is_final() => Err(Error::Lost(reason.to_string())),
            (Some(reason), None) => Err(Error::Refused { request: self.acked.done, reason }),
            (_, Some(why)) => Err(Error::Lost(why.clone())),
        }
    }

    #[inline]
    fn submit(&mut self, operation: Operation) -> Result<()> {
        self.check()?;
        let request = Request { target: self.target, fenced: self.fence_next, operation };
        if self.is_marked {
            if self.batch.len() >= BATCH_SIZE {
                self.send_batch()?;
            }
            if self.batch.is_empty() {
                self.batch.extend(
                    Batch { first: self.next, resumes: self.next == self.resumed_at }.header(),
                );
            }
            Batch::add(&mut self.batch, &request);
        } else {
            self.wait_until("the worker still takes no messages", |initiator| {
                initiator.ucx.backlog(initiator.peer) < PLAIN_BACKLOG
            })?;
            let mut bytes = self.ucx.buffer();
            self.send(PLAIN, request.write(&mut bytes), bytes)?;
        }
        self.next += 1;
        self.fence_next = false;
        Ok(())
    }

    fn send(&mut self, id: u32, header_len: usize, bytes: Vec<u8>) -> Result<()> {
        if let Err(error) = self.ucx.send(self.peer, id, header_len, bytes) {
            self.lost = Some(format!("the worker is gone. {error}"));
        }
        self.check()
    }

    fn send_batch(&mut self) -> Result<()> {
        let Some(len) = self.batch.len().checked_sub(Batch::HEADER) else { return self.check() };
        self.wait_until("the worker still has no room", |initiator| {
            initiator.sent.saturating_sub(initiator.acked.taken) < WINDOW
        })?;
        self.sent += cost(len);
        let batch = std::mem::replace(&mut self.batch, self.ucx.buffer());
        self.send(EXTENDED, Batch::HEADER, batch)
    }

    /// Processes the worker's replies, and returns whether anything happened.
    fn poll(&mut self) -> bool {
        let Self { ucx, acked, is_marked, .. } = self;
        let was_busy = ucx.progress(&mut |message| match (message.id, *is_marked) {
            (EXTENDED, true) => {
                let Some(notice) = Notice::parse(message.header) else { return };
                acked.taken = acked.taken.max(notice.taken);
                acked.done = acked.done.max(notice.done);
                // Keep the first refusal, unless this one is fatal.
                let fatal = notice.refusal.filter(|reason| reason.is_final());
                acked.refusal = fatal.or(acked.refusal).or(notice.refusal);
            }
            (PLAIN, false) => {
                acked.done = acked.done.max(parse_flush_reply(message.header).unwrap_or(0))
            }
            _ => {}
        });
        if let Some((_, error)) = ucx.take_failure() {
            self.lost = Some(format!("the worker is gone. {error}"));
        }
        was_busy
    }

    /// Polls until `is_done`. The timeout restarts whenever the worker acknowledges anything new.
    fn wait_until(&mut self, what: &'static str, is_done: impl Fn(&Self) -> bool) -> Result<()> {
        let mut last_acked = self.acked;
        let mut last_progress = Instant::now();
        loop {
            let was_busy = self.poll();
            self.check()?;
            if is_done(self) {
                self.sleeper.pause(true, || None);
                return Ok(());
            }
            if self.acked != last_acked {
                last_acked = self.acked;
                last_progress = Instant::now();
            }
            let left = self
                .timeout
                .checked_sub(last_progress.elapsed())
                .ok_or(Error::Timeout { what, limit: self.timeout })?;
            let Self { ucx, sleeper, .. } = self;
            sleeper.pause(was_busy, || {
                ucx.arm().then(|| if ucx.is_sending() { Duration::from_micros(100) } else { left })
            });
        }
    }
}

impl Drop for Initiator {
    fn drop(&mut self) {
        if self.check().is_ok() {
            log(self.flush_if_needed());
        }
    }
}
