//! Happens-before: how launches, RPCs, notifications, completions and sync events order jobs.
//!
//! All host threads are one party. So is everything beyond the NIC: a message that arrives is taken to
//! follow every post before it. Both add order that may not be there, which can hide a race and never
//! invents one.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::actor::Actor;
use super::clock::{NIC, Slot, Times, VectorClock};
use crate::base::observe::{Event, HOST};
use crate::base::prelude::*;
use crate::device::Core;
use crate::dpa::{Job, JobKind, Stop};

/// Past this many slots, a new job takes that of any job that has ended, and seems to follow it.
const MOST_SLOTS: usize = 256;

#[derive(Default)]
pub struct Order {
    /// The last job of each slot. The NIC's is unused.
    pub actors: Vec<Actor>,
    pub host: VectorClock,
    /// All that happened before any post.
    network: VectorClock,
    /// The stores whose `published` time this covers have been written back.
    pub written_back: VectorClock,
    /// What has been released to each object, by [`key`].
    objects: FxHashMap<u64, VectorClock>,
    /// The threads that are between two wake-ups.
    asleep: FxHashMap<u64, Actor>,
    names: Vec<(String, JobKind)>,
    name_numbers: FxHashMap<(u64, usize, u64), u32>,
    last_stolen: Slot,
}

/// A handle without its generation, so that the table of objects does not grow as they come and go.
pub fn key(raw: u64) -> u64 {
    raw >> 56 << 56 | Id::<()>::from_raw(raw).index() as u64
}

fn handle(kind: JobKind) -> u64 {
    match kind {
        JobKind::Thread(id) => id.raw(),
        JobKind::Launch(id) => id.raw(),
        JobKind::Rpc(id) => id.raw(),
    }
}

impl Order {
    /// The name of the job that has this number, and its kind.
    pub fn named(&self, number: u32) -> &(String, JobKind) {
        &self.names[number as usize]
    }

    fn number_name(&mut self, job: &Job) -> u32 {
        let start = &job.context.start;
        let which = match start.kind {
            JobKind::Thread(id) => id.raw(),
            _ => u64::from(start.rank.count) << 32 | u64::from(start.rank.index),
        };
        *self.name_numbers.entry((job.context.base.raw(), start.entry, which)).or_insert_with(
            || {
                self.names.push((job.name(), start.kind));
                self.names.len() as u32 - 1
            },
        )
    }

    fn object(&mut self, raw: u64) -> &mut VectorClock {
        self.objects.entry(key(raw)).or_default()
    }

    /// Gives a job its slot, which it keeps for as long as the returned token lives.
    pub fn begin(&mut self, core: &Core, job: &Job) -> (Slot, Arc<()>) {
        let (kind, token) = (job.context.start.kind, Arc::new(()));
        let mut actor = self.asleep.remove(&handle(kind)).unwrap_or_default();
        actor.clock.join(self.object(handle(kind)));
        if let JobKind::Launch(id) = kind
            && let Some(pending) = core.dpa.pending_launch(id)
        {
            actor.launch_serial = pending.serial;
            pending.launch.after.inspect(|(event, _)| actor.clock.join(self.object(event.raw())));
        }
        (actor.kind, actor.name) = (kind, self.number_name(job));
        let slot = self.choose_slot(&actor);
        actor.clock.raise(slot, Times { ordered: self.actors[slot].time(), published: 0 });
        actor.clock.tick(slot);
        (actor.slot, actor.liveness) = (slot, Arc::downgrade(&token));
        actor.began = actor.time();
        self.actors[slot] = actor;
        (slot, token)
    }

    /// A slot can pass on without any loss to a job that follows its last one.
    fn choose_slot(&mut self, new: &Actor) -> Slot {
        self.actors.resize_with(self.actors.len().max(NIC + 1), Actor::default);
        let is_free = |&slot: &Slot| slot != NIC && !self.actors[slot].is_running();
        let follows = |&slot: &Slot| {
            let (last, known) = (&self.actors[slot], new.clock.get(slot));
            known.published >= last.time() || known.ordered >= last.time() && last.kind == new.kind
        };
        let count = self.actors.len();
        if let Some(slot) = (0..count).filter(is_free).find(follows) {
            return slot;
        }
        let mut in_turn = (1..=count).map(|step| (self.last_stolen + step) % count);
        if count >= MOST_SLOTS
            && let Some(slot) = in_turn.find(is_free)
        {
            self.last_stolen = slot;
            return slot;
        }
        self.actors.push(Actor { slot: count, ..Actor::default() });
        count
    }

    /// Passes on the clock of a job that has come to its end.
    pub fn end(&mut self, core: &Core, slot: Slot, stop: Stop) {
        let actor = &mut self.actors[slot];
        let target = match actor.kind {
            JobKind::Thread(id) => {
                let mut unfenced = std::mem::take(&mut actor.unfenced);
                unfenced.retain(|&(other, _)| other != slot);
                unfenced.push((slot, actor.time()));
                let (clock, observed) = (actor.clock.clone(), std::mem::take(&mut actor.observed));
                let released = actor.released.take().filter(|_| stop != Stop::Finished);
                let asleep = Actor { clock, observed, released, unfenced, ..Actor::default() };
                self.asleep.insert(id.raw(), asleep);
                return;
            }
            JobKind::Launch(id) => {
                let then = core.dpa.pending_launch(id).and_then(|pending| pending.launch.then);
                then.map(|(event, _)| event.raw())
            }
            JobKind::Rpc(id) => Some(id.raw()),
        };
        actor.acquire_observed();
        actor.publish_stores();
        if let Some(target) = target {
            self.objects.entry(key(target)).or_default().join(&actor.clock);
        }
    }

    /// The job in `slot` has updated or notified the object `raw`.
    pub fn release(&mut self, slot: Slot, raw: u64) {
        self.actors[slot].release_to(self.objects.entry(key(raw)).or_default());
    }

    /// The job in `slot` has read the object `raw`, or has waited for it.
    pub fn acquire(&mut self, slot: Slot, raw: u64) {
        self.objects.get(&key(raw)).inspect(|clock| self.actors[slot].clock.join(clock));
    }

    /// The job in `slot` has posted work that reports to `completion`. Returns the NIC's time of that post.
    pub fn post(&mut self, slot: Slot, completion: u64) -> u32 {
        self.network.join(&self.actors[slot].clock);
        self.network.tick(NIC);
        self.release(slot, completion);
        self.network.get(NIC).ordered
    }

    /// The job in `slot` has posted a receive, which a message can fill only afterwards.
    pub fn post_receive(&mut self, slot: Slot) {
        self.actors[slot].release_to(&mut self.network);
    }

    /// All that a message may follow.
    pub fn outside(&mut self) -> &VectorClock {
        self.network.join(&self.host);
        &self.network
    }

    fn pass(&mut self, from: u64, to: u64) {
        let clock = self.object(from).clone();
        self.object(to).join(&clock);
    }

    pub fn on_event(&mut self, event: &Event) {
        match *event {
            Event::HostStarted(raw) => self.objects.entry(key(raw)).or_default().join(&self.host),
            Event::HostSaw(raw) => self.host.join(self.objects.entry(key(raw)).or_default()),
            Event::HostUpdated(raw) => {
                let clock = self.objects.entry(key(raw)).or_default();
                self.host.join(clock);
                clock.join(&self.host);
            }
            Event::PeerAccessed(raw) => {
                self.outside();
                let clock = self.objects.entry(key(raw)).or_default();
                self.network.join(clock);
                clock.join(&self.network);
            }
            Event::Completed { completion, thread, is_receive } => {
                if is_receive {
                    self.outside();
                    self.objects.entry(key(completion)).or_default().join(&self.network);
                }
                thread.inspect(|&thread| self.pass(completion, thread));
            }
            Event::WaitEnded { event, completion } => self.pass(event, completion),
            Event::TaskReported(_) => self.host.join(&self.network),
            Event::Written(ref extent) if extent.heap == HOST => self.host.join(&self.network),
            Event::ThreadStopped(raw) => self.join_thread(raw),
            _ => {}
        }
    }

    /// Orders a thread that the host has stopped before all that the host does next.
    fn join_thread(&mut self, raw: u64) {
        if let Some(mut asleep) = self.asleep.remove(&raw) {
            asleep.publish_stores();
            self.host.join(&asleep.clock);
            return;
        }
        // It was cut off in the middle of a run, and had no chance to write back.
        for actor in self.actors.iter_mut().filter(|actor| handle(actor.kind) == raw) {
            actor.publish_stores();
            self.host.join(&actor.clock);
            self.written_back.join(&actor.clock);
        }
    }
}
