//! The worker's state for one target: its regions, and the rounds of writes that update them.
//!
//! Requests are staged while the previous round is in flight. A round writes its data, flushes it,
//! and only then updates the queues' tails. Rounds never overlap, and that provides all of RDMO's
//! ordering guarantees.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use dpa_ucx::{Peer, RemoteKey, Transfer, Worker};
use rdmo_wire::{Pieces, Reason};

use crate::commands::Deferred;
use crate::write_buffer::WriteBuffer;

/// No more requests are staged once the write buffer has reached this size.
const MAX_STAGED: usize = 1 << 20;
/// The cache of tails is emptied when it has this many.
const MAX_TAILS: usize = 1024;
/// How long a round may take, plus one microsecond for each byte.
const ROUND_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Region {
    pub range: Range<u64>,
    pub key: RemoteKey,
}

/// A cached tail word.
struct Tail {
    /// The word's value once all staged appends have completed.
    value: u64,
    /// Whether the write buffer holds records of this queue, so that the word must be written too.
    is_staged: bool,
    key: RemoteKey,
}

/// Where a tail word is in the target's memory.
#[derive(Clone, Copy)]
struct TailLocation {
    key: RemoteKey,
    address: u64,
}

/// What a round does after it has written its data, in this order.
#[derive(Default)]
struct RoundPlan {
    /// The tail words to write, each with its new value.
    tail_updates: Vec<(TailLocation, u64)>,
    /// Whether to drop the cached tails, because the target may change them after this round.
    invalidates_tails: bool,
    /// A tail word to read, because an append has not found it in the cache.
    tail_to_read: Option<TailLocation>,
    /// The commands to answer.
    deferred: Vec<Deferred>,
}

/// The round in flight.
struct Round {
    plan: RoundPlan,
    transfers: Vec<Transfer>,
    /// The tail word that the last transfer reads.
    reading_tail: Option<TailLocation>,
    deadline: Instant,
}

/// The result of [`Target::step`].
pub(crate) enum Step {
    /// No round has completed.
    Pending,
    /// A round has completed, and these commands were waiting for it.
    Completed(Vec<Deferred>),
}

/// Whether a request was staged, or must be tried again after a round.
#[derive(PartialEq)]
pub(crate) enum Staging {
    Done,
    Retry,
}

pub(crate) struct Target {
    /// The UROM channel on which the target sends commands.
    pub channel: u64,
    pub peer: Peer,
    pub regions: BTreeMap<u64, Region>,
    pub queues_created: u64,
    /// The number of the last round that has completed.
    pub completed_round: u64,
    /// The cached tail words, by their address.
    tails: BTreeMap<u64, Tail>,
    writes: WriteBuffer<RemoteKey>,
    /// The plan of the round that is being staged.
    plan: RoundPlan,
    in_flight: Option<Round>,
}

impl Target {
    pub fn new(channel: u64, peer: Peer) -> Self {
        Self {
            channel,
            peer,
            regions: BTreeMap::new(),
            queues_created: 0,
            completed_round: 0,
            tails: BTreeMap::new(),
            writes: WriteBuffer::new(),
            plan: RoundPlan::default(),
            in_flight: None,
        }
    }

    /// The number of the round that is being staged.
    pub fn staging_round(&self) -> u64 {
        self.completed_round + 1 + u64::from(self.is_in_flight())
    }

    pub fn is_in_flight(&self) -> bool {
        self.in_flight.is_some()
    }

    /// False if the buffer is full, or while a tail is being read: a write could make the value
    /// that is read stale.
    fn accepts_writes(&self) -> bool {
        let is_reading = |round: &Round| round.plan.tail_to_read.or(round.reading_tail).is_some();
        self.writes.size() < MAX_STAGED
            && self.plan.tail_to_read.is_none()
            && !self.in_flight.as_ref().is_some_and(is_reading)
    }

    fn region(&self, key: u64) -> Result<&Region, Reason> {
        self.regions.get(&key).ok_or(Reason::UnknownKey)
    }

    /// Returns the remote key for a range, if the region with `key` contains it.
    fn resolve_key(&self, key: u64, address: u64, len: usize) -> Result<RemoteKey, Reason> {
        let Region { range, key } = self.region(key)?;
        let fits = address >= range.start
            && address.checked_add(len as u64).is_some_and(|end| end <= range.end);
        fits.then_some(*key).ok_or(Reason::OutOfRange)
    }

    /// Evicts the cached tails that a write to this range would change. Returns false if one of
    /// them has a staged update, and so cannot be evicted yet.
    fn evict_tails(&mut self, address: u64, len: usize) -> bool {
        let words = address & !7..address + len as u64;
        self.tails.extract_if(words.clone(), |_, tail| !tail.is_staged).for_each(drop);
        self.tails.range(words).next().is_none()
    }

    pub fn append(
        &mut self,
        tail_address: u64,
        tail_key: u64,
        data_key: u64,
        record: &[u8],
    ) -> Result<Staging, Reason> {
        let tail_key = self.resolve_key(tail_key, tail_address, 8)?;
        let Region { range: Range { start, end }, key } = *self.region(data_key)?;
        if !tail_address.is_multiple_of(8) {
            return Err(Reason::BadTail);
        }
        if !self.accepts_writes() {
            return Ok(Staging::Retry);
        }
        let Some(&Tail { value: destination, .. }) = self.tails.get(&tail_address) else {
            self.plan.tail_to_read = Some(TailLocation { key: tail_key, address: tail_address });
            self.plan.invalidates_tails |= self.tails.len() >= MAX_TAILS;
            return Ok(Staging::Retry);
        };
        let len = record.len() as u64;
        if !(start..=end).contains(&destination) {
            return Err(Reason::BadTail);
        }
        if len > end - destination {
            return Err(Reason::QueueFull);
        }
        let overwrites_tail = destination < tail_address + 8 && tail_address < destination + len;
        if overwrites_tail {
            return Err(Reason::BadTail);
        }
        if !self.evict_tails(destination, record.len()) {
            return Ok(Staging::Retry);
        }
        self.writes.write(key, destination, record);
        self.tails.entry(tail_address).and_modify(|tail| {
            *tail = Tail { value: destination + len, is_staged: true, key: tail_key };
        });
        Ok(Staging::Done)
    }

    /// Stages all the pieces, or none.
    pub fn scatter(&mut self, pieces: Pieces) -> Result<Staging, Reason> {
        if !self.accepts_writes() {
            return Ok(Staging::Retry);
        }
        for piece in pieces.iter() {
            self.resolve_key(piece.key, piece.address, piece.data.len())?;
        }
        if !pieces.iter().all(|piece| self.evict_tails(piece.address, piece.data.len())) {
            return Ok(Staging::Retry);
        }
        for piece in pieces.iter() {
            self.writes.write(self.region(piece.key)?.key, piece.address, piece.data);
        }
        // Force a round even if every piece is empty, because later requests may wait for it.
        self.plan.invalidates_tails |= self.writes.size() == 0;
        Ok(Staging::Done)
    }

    /// Ends the round being staged with a flush: its cached tails are dropped, so that the target
    /// may change them. `deferred` is answered after that.
    pub fn flush(&mut self, deferred: Option<Deferred>) {
        self.plan.invalidates_tails = true;
        self.plan.deferred.extend(deferred);
    }

    fn start_round(&mut self, ucx: &mut Worker) -> dpa_ucx::Result<()> {
        let mut plan = std::mem::take(&mut self.plan);
        for (&address, tail) in self.tails.iter_mut().filter(|(_, tail)| tail.is_staged) {
            plan.tail_updates.push((TailLocation { key: tail.key, address }, tail.value));
            tail.is_staged = false;
        }
        let deadline =
            Instant::now() + ROUND_TIMEOUT + Duration::from_micros(self.writes.size() as u64);
        let round = self.in_flight.insert(Round {
            plan,
            transfers: Vec::new(),
            reading_tail: None,
            deadline,
        });
        for (key, address, bytes) in self.writes.take() {
            round.transfers.push(ucx.put(key, address, bytes)?);
        }
        // The first round has no data, and flushes only to wait for the endpoint's wire-up.
        if !round.transfers.is_empty() || self.completed_round == 0 {
            round.transfers.push(ucx.flush(self.peer)?);
        }
        Ok(())
    }

    /// Starts a round if there is work and none is in flight, and advances the round in flight.
    pub fn step(&mut self, ucx: &mut Worker) -> Result<Step, String> {
        let text = |error: dpa_ucx::Error| error.to_string();
        let has_work = self.writes.size() > 0
            || self.plan.invalidates_tails
            || self.plan.tail_to_read.is_some();
        if has_work && !self.is_in_flight() {
            self.start_round(ucx).map_err(text)?;
        }
        while let Some(Round { plan, transfers, reading_tail, deadline }) = &mut self.in_flight {
            if let Some(transfer) = transfers.last() {
                let Some(outcome) = ucx.outcome(transfer) else {
                    if Instant::now() > *deadline {
                        return Err(format!("it has not answered for {ROUND_TIMEOUT:?}"));
                    }
                    return Ok(Step::Pending);
                };
                transfers.truncate(transfers.len() - 1);
                let bytes = outcome.map_err(text)?;
                if let Some(TailLocation { key, address }) = reading_tail.take()
                    && let Ok(value) = bytes.try_into().map(u64::from_ne_bytes)
                {
                    self.tails.insert(address, Tail { value, is_staged: false, key });
                }
            } else if !plan.tail_updates.is_empty() {
                // A put and not an atomic: newer releases of UCX have no atomics on an endpoint with
                // peer error handling.
                for (TailLocation { key, address }, value) in plan.tail_updates.drain(..) {
                    transfers
                        .push(ucx.put(key, address, value.to_ne_bytes().into()).map_err(text)?);
                }
                transfers.push(ucx.flush(self.peer).map_err(text)?);
            } else if std::mem::take(&mut plan.invalidates_tails) {
                self.tails.retain(|_, tail| tail.is_staged);
            } else if let Some(tail) = plan.tail_to_read.take() {
                *reading_tail = Some(tail);
                transfers.push(ucx.get(tail.key, tail.address, 8).map_err(text)?);
            } else {
                // Once a command is answered, the target may change even the tail that was just read.
                if !plan.deferred.is_empty() {
                    self.tails.retain(|_, tail| tail.is_staged);
                }
                let deferred = std::mem::take(&mut plan.deferred);
                self.in_flight = None;
                self.completed_round += 1;
                return Ok(Step::Completed(deferred));
            }
        }
        Ok(Step::Pending)
    }

    /// Closes the endpoint, and abandons the writes that have not completed. Returns the commands
    /// that were waiting for them.
    pub fn close(self, ucx: &mut Worker) -> Vec<Deferred> {
        let mut deferred = Vec::new();
        if let Some(round) = self.in_flight {
            for transfer in round.transfers {
                ucx.abandon(transfer);
            }
            deferred = round.plan.deferred;
        }
        ucx.close(self.peer);
        deferred.extend(self.plan.deferred);
        deferred
    }
}
