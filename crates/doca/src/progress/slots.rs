//! Completion slots: each holds the outcome of one operation until its `Pending` takes it.
//!
//! A slot belongs either to one operation or to a stream, such as that of incoming messages. A
//! stream's outcomes go to its slots in order, so dropping a slot loses none of them.

use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;
use std::time::Instant;

use super::Places;
use crate::buf::Buffers;
use crate::{Error, Result};

/// How an operation ended, and the memory that it gives back.
pub(crate) struct Outcome<C> {
    /// An error is boxed, so that a success is small.
    pub result: std::result::Result<C, Box<Error>>,
    pub buffers: Buffers,
}

impl<C> Outcome<C> {
    pub fn new(result: Result<C>, buffers: Buffers) -> Self {
        Self { result: result.map_err(Box::new), buffers }
    }
}

impl<C> From<Result<C>> for Outcome<C> {
    fn from(result: Result<C>) -> Self {
        Self::new(result, Buffers::None)
    }
}

/// A vacant slot has no outcome and no deadline, and is not abandoned.
struct Slot<C> {
    stream: Option<usize>,
    outcome: Option<Outcome<C>>,
    /// Set while the slot has an entry in [`Slots::waiters`].
    deadline: Option<Instant>,
    /// Its `Pending` was dropped while the operation was in flight.
    is_abandoned: bool,
}

impl<C> Default for Slot<C> {
    fn default() -> Self {
        Self { stream: None, outcome: None, deadline: None, is_abandoned: false }
    }
}

struct Stream<C> {
    /// The slots that have no outcome yet, oldest first.
    waiting: VecDeque<usize>,
    /// The outcomes that have no slot yet, oldest first.
    unclaimed: VecDeque<Outcome<C>>,
}

/// The slots of one context, whose successful operations yield a `C`.
pub(crate) struct Slots<C> {
    slots: Places<Slot<C>>,
    streams: Vec<Stream<C>>,
    /// By deadline and slot.
    waiters: BTreeMap<(Instant, usize), Waker>,
    deferred: Deferred,
    /// How many slots are abandoned, whose operations still hold memory.
    abandoned: usize,
}

/// What may run any of the program's code, and so must wait until the driver's lock is released.
#[derive(Default)]
pub(super) struct Deferred {
    wakers: Vec<Waker>,
    /// The memory of outcomes that nobody takes. It may be the program's own.
    discarded: Vec<Buffers>,
}

impl Deferred {
    pub fn free_memory(&mut self) {
        self.discarded.clear();
    }

    pub fn run(mut self) {
        self.free_memory();
        self.wakers.into_iter().for_each(Waker::wake);
    }

    /// Keeps the memory of `outcome`, and returns the rest.
    fn discard<C>(&mut self, Outcome { result, buffers }: Outcome<C>) -> Option<C> {
        if !matches!(buffers, Buffers::None) {
            self.discarded.push(buffers);
        }
        result.ok()
    }
}

impl<C> Slots<C> {
    /// An empty table with the streams `0..streams`.
    pub fn new(streams: usize) -> Self {
        let stream = |_| Stream { waiting: VecDeque::new(), unclaimed: VecDeque::new() };
        Self {
            slots: Places::new(),
            streams: (0..streams).map(stream).collect(),
            waiters: BTreeMap::new(),
            deferred: Deferred::default(),
            abandoned: 0,
        }
    }

    /// Adds a stream, and returns its number.
    pub fn add_stream(&mut self) -> usize {
        self.streams.push(Stream { waiting: VecDeque::new(), unclaimed: VecDeque::new() });
        self.streams.len() - 1
    }

    /// How many outcomes of `stream` have no slot yet.
    pub fn unclaimed(&self, stream: usize) -> usize {
        self.streams[stream].unclaimed.len()
    }

    /// Fails each slot that waits for an outcome of `stream`.
    pub fn fail_waiting(&mut self, stream: usize, error: &Error) {
        while let Some(key) = self.streams[stream].waiting.pop_front() {
            self.complete(key, Err(error.clone()).into());
        }
    }

    /// Reserves a slot for one operation, which [`complete`](Self::complete) must fill.
    #[inline(always)]
    pub fn reserve(&mut self) -> usize {
        let key = self.slots.claim();
        self.slots[key].stream = None;
        key
    }

    /// Reserves a slot for the next outcome of `stream`.
    pub fn reserve_next(&mut self, stream: usize) -> usize {
        let key = self.reserve();
        self.slots[key].stream = Some(stream);
        match self.streams[stream].unclaimed.pop_front() {
            Some(outcome) => self.slots[key].outcome = Some(outcome),
            None => self.streams[stream].waiting.push_back(key),
        }
        key
    }

    /// Fills a slot and wakes its waiter. Returns `false`, and drops `outcome`, if it was abandoned.
    #[inline(always)]
    pub fn complete(&mut self, key: usize, outcome: Outcome<C>) -> bool {
        if self.free_if_abandoned(key) {
            self.deferred.discard(outcome);
            return false;
        }
        self.slots[key].outcome = Some(outcome);
        if self.has_waiters() {
            self.wake(key);
        }
        true
    }

    /// Gives `outcome` to the oldest slot of `stream`. With no such slot, only a success is kept.
    pub fn complete_next(&mut self, stream: usize, outcome: Outcome<C>) {
        let stream = &mut self.streams[stream];
        if let Some(key) = stream.waiting.pop_front() {
            self.complete(key, outcome);
        } else if outcome.result.is_ok() {
            stream.unclaimed.push_back(outcome);
        } else {
            self.deferred.discard(outcome);
        }
    }

    /// As [`complete_next`](Self::complete_next), but a failure that nobody waits for is kept for the
    /// next caller, unless one is kept already.
    pub fn complete_next_or_keep(&mut self, stream: usize, outcome: Outcome<C>) {
        let Stream { waiting, unclaimed } = &mut self.streams[stream];
        if waiting.is_empty() && unclaimed.iter().all(|kept| kept.result.is_ok()) {
            unclaimed.push_back(outcome);
        } else {
            self.complete_next(stream, outcome);
        }
    }

    /// Drops the failure that [`complete_next_or_keep`](Self::complete_next_or_keep) has kept.
    pub fn forget_failure(&mut self, stream: usize) {
        let unclaimed = &mut self.streams[stream].unclaimed;
        let place = unclaimed.iter().position(|outcome| outcome.result.is_err());
        if let Some(failure) = place.and_then(|place| unclaimed.remove(place)) {
            self.deferred.discard(failure);
        }
    }

    /// Removes the completions of `stream` that no slot has taken.
    pub fn take_unclaimed(&mut self, stream: usize) -> Vec<C> {
        self.streams[stream].unclaimed.drain(..).filter_map(|outcome| outcome.result.ok()).collect()
    }

    /// Frees a reserved slot that would otherwise be filled later, if its `Pending` was dropped.
    #[inline(always)]
    pub fn free_if_abandoned(&mut self, key: usize) -> bool {
        let is_abandoned = self.slots[key].is_abandoned;
        if is_abandoned {
            self.slots[key].is_abandoned = false;
            self.slots.release(key);
            self.abandoned -= 1;
        }
        is_abandoned
    }

    pub(super) fn is_complete(&self, key: usize) -> bool {
        self.slots[key].outcome.is_some()
    }

    /// Frees a slot and returns its outcome, if it has one.
    #[inline(always)]
    pub(super) fn take(&mut self, key: usize) -> Option<Outcome<C>> {
        if self.is_complete(key) {
            self.slots.release(key);
        }
        self.slots[key].outcome.take()
    }

    /// Gives up a slot. Returns its completion, if it has one that no other slot can take.
    pub(super) fn abandon(&mut self, key: usize) -> Option<C> {
        self.wake(key);
        let stream = self.slots[key].stream;
        match (self.take(key), stream) {
            (Some(outcome), None) => return self.deferred.discard(outcome),
            (None, None) => {
                self.slots[key].is_abandoned = true;
                self.abandoned += 1;
            }
            (Some(outcome), Some(stream)) => {
                if self.streams[stream].waiting.is_empty() && outcome.result.is_ok() {
                    self.streams[stream].unclaimed.push_front(outcome);
                } else {
                    self.complete_next(stream, outcome);
                }
            }
            (None, Some(stream)) => {
                self.streams[stream].waiting.retain(|&other| other != key);
                self.slots.release(key);
            }
        }
        None
    }

    /// Has `waker` called when the slot is filled, or at `deadline`.
    pub(super) fn register_waker(&mut self, key: usize, waker: &Waker, deadline: Instant) {
        if !self.waiters.get(&(deadline, key)).is_some_and(|old| old.will_wake(waker)) {
            self.wake(key);
            self.slots[key].deadline = Some(deadline);
            self.waiters.insert((deadline, key), waker.clone());
        }
    }

    fn wake(&mut self, key: usize) {
        if let Some(deadline) = self.slots[key].deadline.take() {
            self.deferred.wakers.extend(self.waiters.remove(&(deadline, key)));
        }
    }

    pub(super) fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.waiters.first_key_value().map(|(&(deadline, _), _)| deadline)
    }

    pub(super) fn wake_overdue(&mut self, now: Instant) {
        while let Some((&(deadline, key), _)) = self.waiters.first_key_value()
            && deadline <= now
        {
            self.wake(key);
        }
    }

    /// Whether an operation whose `Pending` was dropped has yet to give up its memory.
    pub(super) fn has_abandoned(&self) -> bool {
        self.abandoned > 0
    }

    pub(super) fn has_deferred(&self) -> bool {
        !self.deferred.wakers.is_empty() || !self.deferred.discarded.is_empty()
    }

    pub(super) fn take_deferred(&mut self) -> Deferred {
        std::mem::take(&mut self.deferred)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(slots: &mut Slots<u32>, key: usize) -> Option<u32> {
        slots.take(key).map(|outcome| outcome.result.unwrap())
    }

    #[test]
    fn a_completion_that_nobody_takes_goes_back_to_the_engine() {
        let mut slots = Slots::new(0);
        let (early, late) = (slots.reserve(), slots.reserve());
        assert_eq!(slots.abandon(early), None);
        assert!(!slots.complete(early, Ok(1).into()));
        assert!(slots.complete(late, Ok(2).into()));
        assert_eq!(slots.abandon(late), Some(2));
        assert!(slots.slots.is_empty());
    }

    #[test]
    fn one_failure_can_wait_for_a_later_caller() {
        let mut slots = Slots::new(1);
        let failure = || Err(crate::Error::Invalid("lost".into()));
        for result in [failure(), failure(), Ok(1)] {
            slots.complete_next_or_keep(0, result.into());
        }
        let keys = [(); 3].map(|()| slots.reserve_next(0));
        let results = keys.map(|key| slots.take(key).map(|outcome| outcome.result.ok()));
        assert_eq!(results, [Some(None), Some(Some(1)), None]);
    }

    #[test]
    fn a_stream_loses_nothing_when_its_slots_are_abandoned() {
        let mut slots = Slots::new(1);
        let (empty, filled) = (slots.reserve_next(0), slots.reserve_next(0));
        assert_eq!(slots.abandon(empty), None);
        slots.complete_next(0, Ok(1).into());
        slots.complete_next(0, Ok(2).into());
        assert_eq!(slots.abandon(filled), None);
        let keys = [(); 3].map(|()| slots.reserve_next(0));
        assert_eq!(keys.map(|key| take(&mut slots, key)), [Some(1), Some(2), None]);
    }
}
