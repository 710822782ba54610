//! The party that asks.

use std::time::{Duration, Instant};

use dpa_ucx::{Manner, Peer, Sleeper, Worker};
use rdmo_wire::{
    Address, Batch, EXTENDED, MAX_DATA, MAX_PAYLOAD, Notice, Operation, PLAIN, Pieces, Request,
    WINDOW, cost, parse_flush_reply,
};

use crate::error::{ensure, log};
use crate::{Error, Options, Piece, RemoteQueue, Result};

/// A batch leaves once it is this long.
const BATCH: usize = 32 << 10;
/// How many requests may wait to leave for a worker that knows no window.
const PLAIN_BACKLOG: usize = 16;

/// An initiator that has yet to connect. A target must [admit](crate::Target::admit) its address.
pub struct Endpoint {
    ucx: Worker,
    address: Vec<u8>,
    timeout: Duration,
}

impl Endpoint {
    /// Makes one.
    pub fn new(options: &Options) -> Result<Self> {
        options.ucx().map(|(ucx, address)| Self { ucx, address, timeout: options.timeout })
    }

    /// What a target admits.
    pub fn address(&self) -> &[u8] {
        &self.address
    }

    /// Connects to a target's [worker](crate::Target::worker_address).
    ///
    /// The address must come from a trusted party: see the [trust boundary](crate#trust-boundary).
    #[allow(unsafe_code, reason = "UCX trusts the addresses that it is given")]
    pub fn connect(self, worker: &[u8]) -> Result<Initiator> {
        let (Self { mut ucx, timeout, .. }, Address { ucx: address, mark }) =
            (self, Address::parse(worker));
        dpa_ucx::check_address(address, mark.map(|mark| mark.release))?;
        // SAFETY: the framing has been checked, and the release if there is a mark. No check can show that
        // a real worker made the address. That rests on the trust boundary in the crate's documentation.
        let peer =
            unsafe { ucx.connect(address, Manner { watched: mark.is_some(), signed: true }) }?;
        Ok(Initiator {
            sleeper: Sleeper::new(&[&ucx])?,
            ucx,
            peer,
            timeout,
            target: mark.map_or(0, |mark| mark.target),
            is_marked: mark.is_some(),
            batch: Vec::new(),
            next: 0,
            resumed: 0,
            fences: false,
            sent: 0,
            heard: Notice { taken: 0, done: 0, refusal: None },
            lost: None,
        })
    }
}

/// A flush under way.
#[derive(Clone, Copy, Debug)]
#[must_use = "only a wait tells whether the flush has succeeded"]
pub struct Flush(u64);

/// Sends requests to one target. They take effect as if one by one, in the order of the calls.
///
/// Like a `BufWriter` it gathers requests: they leave when there are enough, or with a
/// [`push`](Self::push) or a flush. A call waits while the worker is too far behind, and has asked
/// nothing if it fails. Once a request is refused, every call fails until [`recover`](Self::recover).
/// A drop flushes.
pub struct Initiator {
    ucx: Worker,
    sleeper: Sleeper,
    peer: Peer,
    timeout: Duration,
    target: u64,
    /// Whether the worker knows batches. NVIDIA's does not.
    is_marked: bool,
    /// A header and the requests that have not left, or nothing.
    batch: Vec<u8>,
    /// The number of the next request, and of the first since the last recovery.
    next: u64,
    resumed: u64,
    fences: bool,
    /// The cost of all batches that have left.
    sent: u64,
    heard: Notice,
    lost: Option<String>,
}

impl Initiator {
    /// Adds a record of 1 byte to 16 MiB to a queue. It is never split, nor mixed with another.
    pub fn append(&mut self, queue: &RemoteQueue, record: &[u8]) -> Result<()> {
        ensure(
            (1..=MAX_DATA).contains(&record.len()),
            format_args!("a record has 1 to {MAX_DATA} bytes, not {}", record.len()),
        )?;
        let RemoteQueue { tail, tail_key, data_key } = *queue;
        self.ask(Operation::Append { tail, tail_key, data_key, record })
    }

    /// Writes pieces of 16 MiB together at most: all of them, or none if one is refused.
    pub fn scatter(&mut self, pieces: &[Piece]) -> Result<()> {
        let len: usize = pieces.iter().map(|piece| piece.data.len()).sum();
        ensure(len <= MAX_DATA, format_args!("a scatter has {MAX_DATA} bytes at most, not {len}"))?;
        let mut entries = Vec::new();
        let count = pieces.iter().map(|piece| piece.write(&mut entries)).sum();
        ensure(
            entries.len() <= MAX_PAYLOAD - 2 * BATCH,
            format_args!("{count} pieces of {len} bytes are too many for one scatter"),
        )?;
        let pieces =
            Pieces::parse(count, &entries).map_err(|reason| Error::Invalid(reason.to_string()))?;
        self.ask(Operation::Scatter(pieces))
    }

    /// A target that sees any of the next request then sees all of those before. It does not wait.
    pub fn fence(&mut self) {
        self.fences = true;
    }

    /// Sends what it has gathered, and waits until that has left.
    pub fn push(&mut self) -> Result<()> {
        self.dispatch()?;
        self.until("the worker still takes no messages", |it| !it.ucx.is_sending())
    }

    /// Starts a flush, and lets more requests follow.
    pub fn start_flush(&mut self) -> Result<Flush> {
        let flush = Flush(self.next);
        self.fence();
        self.ask(Operation::Flush { id: flush.0 + 1 })?;
        // NVIDIA's worker loses appends that queue up behind a flush.
        if self.is_marked { self.dispatch() } else { self.wait(flush) }.map(|()| flush)
    }

    /// Waits until the target can see all that was asked before `flush`.
    pub fn wait(&mut self, flush: Flush) -> Result<()> {
        ensure(flush.0 >= self.resumed, "the flush was given up by a recovery")?;
        let outcome = self.until("the flush is still not answered", |it| it.heard.done > flush.0);
        if self.heard.done > flush.0 { Ok(()) } else { outcome }
    }

    /// Waits until the target can see all that was asked so far.
    pub fn flush(&mut self) -> Result<()> {
        self.start_flush().and_then(|flush| self.wait(flush))
    }

    /// How many appends, scatters and flushes it has asked for: the number that the next one gets.
    pub fn requests(&self) -> u64 {
        self.next
    }

    /// Goes on after [`Error::Refused`], without the refused request and those that were asked since.
    pub fn recover(&mut self) -> Result<()> {
        if let Err(Error::Refused { .. }) = self.check() {
            self.batch.clear();
            (self.heard.refusal, self.heard.done, self.resumed) = (None, self.next, self.next);
        }
        self.check()
    }

    /// UCX's name for what carries the requests, such as `posix` or `tcp`.
    pub fn transport(&self) -> Option<String> {
        self.ucx.transport(self.peer)
    }

    /// Does what a drop does, and tells how that went.
    pub fn close(mut self) -> Result<()> {
        let outcome = self.settle();
        self.heard.done = self.next;
        outcome
    }

    fn settle(&mut self) -> Result<()> {
        if self.heard.done == self.next { Ok(()) } else { self.flush() }
    }

    #[inline]
    fn check(&self) -> Result<()> {
        match (self.heard.refusal, &self.lost) {
            (None, None) => Ok(()),
            (Some(reason), _) if reason.is_final() => Err(Error::Lost(reason.to_string())),
            (Some(reason), None) => Err(Error::Refused { request: self.heard.done, reason }),
            (_, Some(why)) => Err(Error::Lost(why.clone())),
        }
    }

    #[inline]
    fn ask(&mut self, operation: Operation) -> Result<()> {
        self.check()?;
        let request = Request { target: self.target, fenced: self.fences, operation };
        if self.is_marked {
            if self.batch.len() >= BATCH {
                self.dispatch()?;
            }
            if self.batch.is_empty() {
                self.batch.extend(
                    Batch { first: self.next, resumes: self.next == self.resumed }.header(),
                );
            }
            Batch::add(&mut self.batch, &request);
        } else {
            self.until("the worker still takes no messages", |it| {
                it.ucx.backlog(it.peer) < PLAIN_BACKLOG
            })?;
            let mut bytes = self.ucx.buffer();
            self.send(PLAIN, request.write(&mut bytes), bytes)?;
        }
        (self.next, self.fences) = (self.next + 1, false);
        Ok(())
    }

    fn send(&mut self, id: u32, header: usize, bytes: Vec<u8>) -> Result<()> {
        if let Err(error) = self.ucx.send(self.peer, id, header, bytes) {
            self.lost = Some(format!("the worker is gone. {error}"));
        }
        self.check()
    }

    fn dispatch(&mut self) -> Result<()> {
        let Some(len) = self.batch.len().checked_sub(Batch::HEADER) else { return self.check() };
        self.until("the worker still has no room", |it| {
            it.sent.saturating_sub(it.heard.taken) < WINDOW
        })?;
        self.sent += cost(len);
        let batch = std::mem::replace(&mut self.batch, self.ucx.buffer());
        self.send(EXTENDED, Batch::HEADER, batch)
    }

    fn listen(&mut self) -> bool {
        let Self { ucx, heard, is_marked, .. } = self;
        let was_busy = ucx.progress(&mut |message| match (message.id, *is_marked) {
            (EXTENDED, true) => Notice::parse(message.header).into_iter().for_each(|notice| {
                heard.taken = heard.taken.max(notice.taken);
                heard.done = heard.done.max(notice.done);
                heard.refusal =
                    notice.refusal.filter(|it| it.is_final()).or(heard.refusal).or(notice.refusal);
            }),
            (PLAIN, false) => {
                heard.done = heard.done.max(parse_flush_reply(message.header).unwrap_or(0))
            }
            _ => {}
        });
        if let Some((_, error)) = ucx.take_failure() {
            self.lost = Some(format!("the worker is gone. {error}"));
        }
        was_busy
    }

    fn until(&mut self, what: &'static str, is_done: impl Fn(&Self) -> bool) -> Result<()> {
        let mut last = (self.heard, Instant::now());

        loop {
            let was_busy = self.listen();

            self.check()?;
            if is_done(self) {
                self.sleeper.pause(true, || None);
                return Ok(());
            }
            if self.heard != last.0 {
                last = (self.heard, Instant::now());
            }
            let left = self
                .timeout
                .checked_sub(last.1.elapsed())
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
            log(self.settle());
        }
    }
}
