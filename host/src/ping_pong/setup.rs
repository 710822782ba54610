//! Makes a pair of threads, and connects them.

use doca::{Access, Buffer, DeviceCopy, Dpa, RdmaOptions, Result, SyncEvent, Thread};
use dpa_kernels::ping_pong::histogram::BUCKETS;
use dpa_kernels::ping_pong::*;

use super::options::{Language, Mode, Options};
use super::peer::Peer;
use crate::program::Failure;

/// How many polls and payload words a thread gets through before it yields.
/// At a microsecond each, that is far below the watchdog's 12 s.
const POLL_BUDGET: u64 = 1 << 18;

/// Ping or pong.
pub struct Side {
    pub name: String,
    pub thread: Thread<Endpoint, Progress>,
    pub endpoint: Endpoint,
    pub done: SyncEvent,
    /// The histogram, and then the time at which the current round trip began.
    pub times: Buffer<u64>,
}

pub struct Pair(Vec<Side>);

impl Side {
    pub fn is_ping(&self) -> bool {
        self.endpoint.is_ping != 0
    }

    /// Side `2 * n` is ping of pair `n`, and the next is its pong.
    fn new(dpa: &Dpa, options: &Options, number: u64) -> Result<(Self, doca::Endpoint)> {
        let entry = if options.kernel == Language::Rust { THREAD_KERNEL } else { C_THREAD_KERNEL };
        let thread = dpa.thread(entry, Progress::START)?;
        // One CQE for a receive, and one for a send that fails.
        let completion = thread.completion(2)?;
        let rdma = completion
            .rdma(RdmaOptions::default().receive_depth(1).gid_index(options.gid_index))?;
        let message = || dpa.alloc(options.size.div_ceil(8) as usize)?.register(Access::LOCAL);
        let done = dpa.event_for_host()?;
        let times = dpa.alloc(BUCKETS + 1)?;
        let counts = thread.lend(&times);
        let is_ping = number.is_multiple_of(2);
        let endpoint = Endpoint {
            context: thread.lend(dpa),
            completion: thread.lend(&completion),
            rdma: thread.lend(&rdma),
            done: thread.lend(&done),
            inbox: thread.lend(&message()?),
            outbox: thread.lend(&message()?),
            histogram: counts.slice(..BUCKETS),
            began: counts.at(BUCKETS),
            iterations: options.iterations,
            size: options.size,
            budget: if options.mode == Mode::Poll { POLL_BUDGET } else { 0 },
            own_salt: number << 56,
            peer_salt: (number ^ 1) << 56,
            connection: DeviceCopy::zeroed(),
            is_ping: is_ping.into(),
        };
        let name = format!("{} of pair {}", if is_ping { "ping" } else { "pong" }, number / 2);
        Ok((Self { name, thread, endpoint, done, times }, rdma.endpoint()?))
    }

    fn run(mut self, ours: doca::Endpoint, theirs: &[u8]) -> Result<Self> {
        self.endpoint.connection = ours.connect(theirs)?;
        self.thread.run(&self.endpoint).map(|()| self)
    }
}

impl Pair {
    /// Sets both sides up and connects them. Nothing is sent yet.
    pub fn new(dpa: &Dpa, options: &Options, number: u64) -> Result<Self> {
        let (ping, ping_end) = Side::new(dpa, options, 2 * number)?;
        let (pong, pong_end) = Side::new(dpa, options, 2 * number + 1)?;
        let to_ping = ping_end.descriptor().to_vec();
        Ok(Self(vec![ping.run(ping_end, pong_end.descriptor())?, pong.run(pong_end, &to_ping)?]))
    }

    /// Sets up the side that is on this machine: pong if it listens, or else ping.
    pub fn with_peer(
        dpa: &Dpa,
        options: &Options,
        number: u64,
        peer: &mut Peer,
    ) -> std::result::Result<Self, Failure> {
        let (side, end) =
            Side::new(dpa, options, 2 * number + u64::from(options.listen.is_some()))?;
        let theirs = peer.exchange(end.descriptor())?;
        Ok(Self(vec![side.run(end, &theirs)?]))
    }

    /// Posts the receives, and sends the first ping.
    pub fn start(&self, dpa: &Dpa, kernel: Language) -> Result<()> {
        let (both, one) = match kernel {
            Language::Rust => (TRIGGER_FIRST_ITERATION_RPC, TRIGGER_ONE_SIDE_RPC),
            Language::C => (C_TRIGGER_FIRST_ITERATION_RPC, C_TRIGGER_ONE_SIDE_RPC),
        };
        match self.sides() {
            [ping, pong] => dpa.rpc(both, (ping.endpoint, pong.endpoint)).map(drop),
            sides => sides.iter().try_for_each(|side| dpa.rpc(one, (side.endpoint,)).map(drop)),
        }
    }

    /// The sides that run in this process, ping first.
    pub fn sides(&self) -> &[Side] {
        &self.0
    }
}
