//! The clocks of one job, and what fences do to them.
//!
//! Every load and store counts as a relaxed atomic of C11. A store carries what the last release
//! fence before it has released, and a load's next acquire fence takes that.

use std::sync::{Arc, Weak};

use dpa_rv64::Access;

use super::clock::{Release, Slot, VectorClock};
use super::shadow::{Kind, Record, Word};
use crate::dpa::JobKind;

#[derive(Default)]
pub struct Actor {
    pub slot: Slot,
    pub kind: JobKind,
    /// The number of its name, which is the same for each wake-up of a thread.
    pub name: u32,
    /// Higher for a later launch, and 0 for any other job.
    pub launch_serial: u64,
    /// Its slot's time when the job began.
    pub began: u32,
    /// The job holds the other end, so this dies with a job that is cancelled.
    pub liveness: Weak<()>,
    pub clock: VectorClock,
    pub released: Option<Arc<Release>>,
    /// What its loads have seen, and its next acquire fence will take.
    pub observed: VectorClock,
    /// The serial of the last release that went into `observed`. Loads tend to see the same one again and again.
    pub last_observed: u64,
    /// The slots and times of a thread's earlier wake-ups since its last fence.
    pub unfenced: Vec<(Slot, u32)>,
    /// A store that the host has copied, or that unflushed work will send, and that needs a write-back.
    pub copied_by_host: Option<Record>,
    pub unflushed_source: Option<(Record, u32)>,
}

impl Actor {
    #[inline]
    pub fn time(&self) -> u32 {
        self.clock.get(self.slot).ordered
    }

    pub fn is_running(&self) -> bool {
        self.liveness.strong_count() > 0
    }

    /// Whether this job has made the access.
    #[inline]
    pub fn has_made(&self, record: &Record) -> bool {
        record.slot() == self.slot && record.time >= self.began
    }

    /// Whether this job, or an earlier wake-up of its thread, has made the access.
    #[inline]
    pub fn owns(&self, record: &Record) -> bool {
        self.has_made(record) || record.name == self.name && matches!(self.kind, JobKind::Thread(_))
    }

    /// The record of an access that it makes now, at `site`.
    #[inline(always)]
    pub fn record(&self, site: u64, caller: Option<u64>, kind: Kind, bytes: u8) -> Record {
        self.record_at(self.time(), site, caller, kind, bytes)
    }

    /// As [`record`](Self::record), for a caller that knows its [`time`](Self::time).
    #[inline(always)]
    pub fn record_at(
        &self,
        time: u32,
        site: u64,
        caller: Option<u64>,
        kind: Kind,
        bytes: u8,
    ) -> Record {
        let (site, caller) = (site as u32, caller.unwrap_or(0) as u32);
        Record { time, site, caller, name: self.name, slot: self.slot as u16, bytes, kind }
    }

    /// What an access of its own to these `bytes` of `word` counts as.
    #[inline(always)]
    pub fn kind_of(&self, access: Access, word: &Word, bytes: u8) -> Kind {
        let is_own_load = |old: &Record| {
            old.bytes & bytes != 0 && !old.writes() && self.has_made(old) && old.time == self.time()
        };
        match access {
            Access::Load => Kind::Load,
            Access::Atomic => Kind::Atomic,
            Access::Store if word.records().any(is_own_load) => Kind::Update,
            Access::Store => Kind::Store,
        }
    }

    /// Whether its access `new` conflicts with `old`, and is not safely ordered after it.
    #[inline(always)]
    pub fn may_race(&self, old: &Record, new: &Record) -> bool {
        old.bytes & new.bytes != 0
            && !self.owns(old)
            && match (old.kind, new.kind) {
                (Kind::Load | Kind::Atomic, Kind::Load | Kind::Atomic) => false,
                (_, Kind::Load) => !old.is_published_in(&self.clock),
                // A store that depends on a load cannot pass it, even with no fence between.
                _ => !old.is_before(&self.clock) && !old.is_before(&self.observed),
            }
    }

    #[inline(always)]
    pub fn observe(&mut self, released: &Release) {
        if released.serial != self.last_observed
            && self.released.as_ref().is_none_or(|own| own.serial != released.serial)
        {
            self.observed.join(&released.clock);
            self.last_observed = released.serial;
        }
    }

    pub fn acquire_observed(&mut self) {
        self.clock.join(&self.observed);
        self.observed.clear();
    }

    /// Makes its stores so far visible to whoever is ordered after them.
    pub fn publish_stores(&mut self) {
        for (slot, time) in self.unfenced.drain(..) {
            self.clock.publish(slot, time);
        }
        self.clock.publish(self.slot, self.time());
    }

    /// Lets its later stores carry all that it has done so far.
    pub fn release_to_stores(&mut self) {
        self.released = Some(Release::new(self.clock.clone()));
        self.clock.tick(self.slot);
    }

    /// Orders all that it has done so far before whoever acquires from `target`.
    pub fn release_to(&mut self, target: &mut VectorClock) {
        target.join(&self.clock);
        self.clock.tick(self.slot);
    }
}
