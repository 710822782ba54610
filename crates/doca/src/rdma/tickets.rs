//! Results, kept until whoever waits for them comes.

use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;
use std::time::Instant;

use slab::Slab;

use crate::{Buf, Result};

#[derive(Clone, Copy, Default)]
pub(super) struct Done {
    /// A word's old value, a message's length, or a new connection's lane.
    pub value: u64,
    pub immediate: Option<u32>,
    pub is_write: bool,
    pub connection: u32,
}

pub(super) type Outcome = (Result<Done>, Option<Buf>);

/// What a ticket waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// The next message. One that nobody takes goes to the next ticket, so that none is lost.
    Message,
    /// The next caller, likewise.
    Caller,
    Call,
    Operation,
}

struct Ticket {
    kind: Kind,
    outcome: Option<Outcome>,
    deadline: Option<Instant>,
    is_abandoned: bool,
}

#[derive(Default)]
struct Stream {
    waiting: VecDeque<usize>,
    ready: VecDeque<Outcome>,
}

#[derive(Default)]
pub(super) struct Tickets {
    all: Slab<Ticket>,
    /// For messages and for callers.
    streams: [Stream; 2],
    sleepers: BTreeMap<(Instant, usize), Waker>,
    /// A waker may run any code, so it is called, and dropped, outside the lock.
    pub to_wake: Vec<Waker>,
}

impl Tickets {
    pub fn issue(&mut self, kind: Kind) -> usize {
        let key =
            self.all.insert(Ticket { kind, outcome: None, deadline: None, is_abandoned: false });
        if let Some(stream) = self.streams.get_mut(kind as usize) {
            match stream.ready.pop_front() {
                Some(outcome) => self.all[key].outcome = Some(outcome),
                None => stream.waiting.push_back(key),
            }
        }
        key
    }

    /// Ends one ticket. The outcome comes back if nobody wants it.
    pub fn settle(&mut self, key: usize, outcome: Outcome) -> Option<Outcome> {
        if self.all[key].is_abandoned {
            self.all.remove(key);
            return Some(outcome);
        }
        self.all[key].outcome = Some(outcome);
        self.wake(key);
        None
    }

    /// Gives the next of a stream to its oldest ticket.
    pub fn deliver(&mut self, kind: Kind, outcome: Outcome) {
        let stream = &mut self.streams[kind as usize];
        match stream.waiting.pop_front() {
            Some(key) => drop(self.settle(key, outcome)),
            None if outcome.0.is_ok() => stream.ready.push_back(outcome),
            None => {}
        }
    }

    /// What a stream has that no ticket took.
    pub fn unclaimed(&mut self, kind: Kind) -> VecDeque<Outcome> {
        std::mem::take(&mut self.streams[kind as usize].ready)
    }

    pub fn is_settled(&self, key: usize) -> bool {
        self.all[key].outcome.is_some()
    }

    pub fn take(&mut self, key: usize) -> Option<Outcome> {
        self.is_settled(key).then(|| self.all.remove(key).outcome)?
    }

    /// Gives a ticket up. Returns the lane of a connection that nobody will now take.
    pub fn abandon(&mut self, key: usize) -> Option<usize> {
        self.wake(key);
        let kind = self.all[key].kind;
        match (self.take(key), self.streams.get_mut(kind as usize)) {
            (Some(outcome), Some(stream)) if stream.waiting.is_empty() && outcome.0.is_ok() => {
                stream.ready.push_front(outcome)
            }
            (Some(outcome), Some(_)) => self.deliver(kind, outcome),
            (Some((Ok(done), _)), None) if kind == Kind::Call => return Some(done.value as usize),
            (Some(_), None) => {}
            (None, Some(stream)) => {
                stream.waiting.retain(|&other| other != key);
                self.all.remove(key);
            }
            (None, None) => self.all[key].is_abandoned = true,
        }
        None
    }

    /// Has `waker` called when the ticket ends, or at `deadline`.
    pub fn sleep(&mut self, key: usize, waker: &Waker, deadline: Instant) {
        let is_same = |old: &Waker| old.will_wake(waker);
        if !self.sleepers.get(&(deadline, key)).is_some_and(is_same) {
            self.wake(key);
            self.all[key].deadline = Some(deadline);
            self.sleepers.insert((deadline, key), waker.clone());
        }
    }

    fn wake(&mut self, key: usize) {
        if let Some(deadline) = self.all[key].deadline.take() {
            self.to_wake.extend(self.sleepers.remove(&(deadline, key)));
        }
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.sleepers.first_key_value().map(|(&(deadline, _), _)| deadline)
    }

    pub fn wake_overdue(&mut self, now: Instant) {
        while let Some((&(_, key), _)) = self.sleepers.first_key_value().filter(|it| it.0.0 <= now)
        {
            self.wake(key);
        }
    }
}
