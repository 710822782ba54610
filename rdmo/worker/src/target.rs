//! A target's memory, and the rounds in which it is updated.
//!
//! Requests are staged while the round before is in flight. A round writes its data, waits until that
//! has landed, and only then moves the tails. Rounds never overlap, which gives every order there is.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use dpa_ucx::{Peer, RemoteKey, Transfer, Worker};
use rdmo_wire::{Pieces, Reason};

use crate::commands::Deferred;
use crate::stage::Stage;

/// A stage takes no more once it weighs this much.
const STAGE: usize = 1 << 20;
const MAX_TAILS: usize = 1024;
/// How long a round may take, beside a microsecond for each byte.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Region {
    pub range: Range<u64>,
    pub key: RemoteKey,
}

/// A tail word, as it will be once all that is staged has landed.
struct Tail {
    value: u64,
    /// Whether the stage holds records that it is to cover.
    is_staged: bool,
    key: RemoteKey,
}

/// What a round does after its data, in this order.
#[derive(Default)]
struct Agenda {
    advances: Vec<(RemoteKey, u64, u64)>,
    /// Whether the target may change its tails afterwards, so that the cache must go.
    forgets: bool,
    /// The tail word that an append waits for.
    fetch: Option<(RemoteKey, u64)>,
    deferred: Vec<Deferred>,
}

struct Flight {
    agenda: Agenda,
    transfers: Vec<Transfer>,
    /// The tail word that the last transfer reads.
    fetching: Option<(RemoteKey, u64)>,
    deadline: Instant,
}

/// Whether a request was staged, or must be tried again after a round.
#[derive(PartialEq)]
pub(crate) enum Taken {
    Now,
    Later,
}

pub(crate) struct Target {
    /// The UROM channel on which it sends commands.
    pub channel: u64,
    pub peer: Peer,
    pub regions: BTreeMap<u64, Region>,
    pub queues_made: u64,
    /// The number of the last round that has landed.
    pub landed: u64,
    tails: BTreeMap<u64, Tail>,
    stage: Stage<RemoteKey>,
    agenda: Agenda,
    flight: Option<Flight>,
}

impl Target {
    pub fn new(channel: u64, peer: Peer) -> Self {
        Self {
            channel,
            peer,
            regions: BTreeMap::new(),
            queues_made: 0,
            landed: 0,
            tails: BTreeMap::new(),
            stage: Stage::new(),
            agenda: Agenda::default(),
            flight: None,
        }
    }

    /// The number of the round that is being staged.
    pub fn round(&self) -> u64 {
        self.landed + 1 + u64::from(self.is_in_flight())
    }

    pub fn is_in_flight(&self) -> bool {
        self.flight.is_some()
    }

    /// While a tail is being read, a write could change it unseen.
    fn takes_writes(&self) -> bool {
        let is_reading = |it: &Flight| it.agenda.fetch.or(it.fetching).is_some();
        self.stage.weight() < STAGE
            && self.agenda.fetch.is_none()
            && !self.flight.as_ref().is_some_and(is_reading)
    }

    fn region(&self, key: u64) -> Result<&Region, Reason> {
        self.regions.get(&key).ok_or(Reason::UnknownKey)
    }

    fn open(&self, key: u64, address: u64, len: usize) -> Result<RemoteKey, Reason> {
        let Region { range, key } = self.region(key)?;
        let fits = address >= range.start
            && address.checked_add(len as u64).is_some_and(|end| end <= range.end);
        fits.then_some(*key).ok_or(Reason::OutOfRange)
    }

    /// Drops the cached tails that a write would change. It cannot while one has yet to move.
    fn clear_for(&mut self, address: u64, len: usize) -> bool {
        let words = address & !7..address + len as u64;
        self.tails.extract_if(words.clone(), |_, tail| !tail.is_staged).for_each(drop);
        self.tails.range(words).next().is_none()
    }

    pub fn append(
        &mut self,
        word: u64,
        tail_key: u64,
        data_key: u64,
        record: &[u8],
    ) -> Result<Taken, Reason> {
        let tail_key = self.open(tail_key, word, 8)?;
        let Region { range: Range { start, end }, key } = *self.region(data_key)?;
        if !word.is_multiple_of(8) {
            return Err(Reason::BadTail);
        }
        if !self.takes_writes() {
            return Ok(Taken::Later);
        }
        let Some(&Tail { value: at, .. }) = self.tails.get(&word) else {
            self.agenda.fetch = Some((tail_key, word));
            self.agenda.forgets |= self.tails.len() >= MAX_TAILS;
            return Ok(Taken::Later);
        };
        let len = record.len() as u64;
        match (start..=end).contains(&at) {
            true if len > end - at => return Err(Reason::QueueFull),
            true if at >= word + 8 || at + len <= word => {}
            _ => return Err(Reason::BadTail),
        }
        if !self.clear_for(at, record.len()) {
            return Ok(Taken::Later);
        }
        self.stage.write(key, at, record);
        self.tails.entry(word).and_modify(|tail| {
            *tail = Tail { value: at + len, is_staged: true, key: tail_key };
        });
        Ok(Taken::Now)
    }

    /// Stages all the pieces, or none.
    pub fn scatter(&mut self, pieces: Pieces) -> Result<Taken, Reason> {
        if !self.takes_writes() {
            return Ok(Taken::Later);
        }
        pieces.iter().try_for_each(|it| self.open(it.key, it.address, it.data.len()).map(drop))?;
        if !pieces.iter().all(|it| self.clear_for(it.address, it.data.len())) {
            return Ok(Taken::Later);
        }
        for piece in pieces.iter() {
            self.stage.write(self.region(piece.key)?.key, piece.address, piece.data);
        }
        // Even if they are all empty, the round that holds them must take place.
        self.agenda.forgets |= self.stage.weight() == 0;
        Ok(Taken::Now)
    }

    /// Gives the tails back to the target after this round, and then does `deferred`.
    pub fn flush(&mut self, deferred: Option<Deferred>) {
        self.agenda.forgets = true;
        self.agenda.deferred.extend(deferred);
    }

    fn take_off(&mut self, ucx: &mut Worker) -> dpa_ucx::Result<()> {
        let mut agenda = std::mem::take(&mut self.agenda);
        for (&word, tail) in self.tails.iter_mut().filter(|it| it.1.is_staged) {
            agenda.advances.push((tail.key, word, tail.value));
            tail.is_staged = false;
        }
        let deadline =
            Instant::now() + PATIENCE + Duration::from_micros(self.stage.weight() as u64);
        let flight =
            self.flight.insert(Flight { agenda, transfers: Vec::new(), fetching: None, deadline });
        for (key, address, bytes) in self.stage.take() {
            flight.transfers.push(ucx.put(key, address, bytes)?);
        }
        // The first round only waits for the connection.
        if !flight.transfers.is_empty() || self.landed == 0 {
            flight.transfers.push(ucx.flush(self.peer)?);
        }
        Ok(())
    }

    /// Starts a round, or moves it on. If it lands, this gives what was waiting for that.
    pub fn step(&mut self, ucx: &mut Worker) -> Result<Option<Vec<Deferred>>, String> {
        let text = |error: dpa_ucx::Error| error.to_string();
        let has_work =
            self.stage.weight() > 0 || self.agenda.forgets || self.agenda.fetch.is_some();
        if has_work && !self.is_in_flight() {
            self.take_off(ucx).map_err(text)?;
        }
        while let Some(Flight { agenda, transfers, fetching, deadline }) = &mut self.flight {
            if let Some(transfer) = transfers.last() {
                let Some(outcome) = ucx.outcome(transfer) else {
                    let is_late = Instant::now() > *deadline;
                    return if is_late {
                        Err(format!("it has not answered for {PATIENCE:?}"))
                    } else {
                        Ok(None)
                    };
                };
                transfers.truncate(transfers.len() - 1);
                if let (Ok(bytes), Some((key, word))) =
                    (outcome.map_err(text)?.try_into(), fetching.take())
                {
                    self.tails.insert(
                        word,
                        Tail { value: u64::from_ne_bytes(bytes), is_staged: false, key },
                    );
                }
            } else if !agenda.advances.is_empty() {
                // Not an atomic: newer releases of UCX have none on a connection that they watch.
                for (key, word, value) in agenda.advances.drain(..) {
                    transfers.push(ucx.put(key, word, value.to_ne_bytes().into()).map_err(text)?);
                }
                transfers.push(ucx.flush(self.peer).map_err(text)?);
            } else if std::mem::take(&mut agenda.forgets) {
                self.tails.retain(|_, tail| tail.is_staged);
            } else if let Some((key, word)) = agenda.fetch.take() {
                *fetching = Some((key, word));
                transfers.push(ucx.get(key, word, 8).map_err(text)?);
            } else {
                // The tail that was just read may be one that a command gives back.
                if !agenda.deferred.is_empty() {
                    self.tails.retain(|_, tail| tail.is_staged);
                }
                self.landed += 1;
                return Ok(self.flight.take().map(|flight| flight.agenda.deferred));
            }
        }
        Ok(None)
    }

    /// Drops all that has not landed, and gives what was waiting for it.
    pub fn close(self, ucx: &mut Worker) -> Vec<Deferred> {
        let (agenda, transfers) =
            self.flight.map(|it| (it.agenda, it.transfers)).unwrap_or_default();
        transfers.into_iter().for_each(|transfer| ucx.abandon(transfer));
        ucx.close(self.peer);
        agenda.deferred.into_iter().chain(self.agenda.deferred).collect()
    }
}
