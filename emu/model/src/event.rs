//! Sync events: 64-bit counters that the host, kernels and peers update and wait on.

use crate::ErrorKind::{AlreadyExists, BadState, InvalidValue, NotPermitted};
use crate::descriptor::{Descriptor, Key, Kind};
use crate::dpa::Running;
use crate::exec::Job;
use crate::explain::Awaited;
use crate::state::{CHANGED, lock};
use crate::table::objects;
use crate::{AsyncOps, Dpa, Function, Id, Result, State};

/// Who publishes or subscribes to an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// The host, through this device.
    Cpu(Function),
    /// Kernels of this context.
    Dpa(Id<Dpa>),
    /// A peer, over RDMA.
    RemoteNet,
}

/// A change to an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// Replace the value.
    Set(u64),
    /// Add to it, wrapping.
    Add(u64),
}

/// What a waiter waits for. The second number masks the event's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Greater than this, unsigned.
    Greater(u64, u64),
    /// Equal to this.
    Equal(u64, u64),
    /// Anything but this.
    Different(u64, u64),
}

impl Condition {
    pub(crate) fn holds(self, value: u64) -> bool {
        match self {
            Self::Greater(than, mask) => value & mask > than,
            Self::Equal(to, mask) => value & mask == to,
            Self::Different(from, mask) => value & mask != from,
        }
    }
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (words, operand, mask) = match *self {
            Self::Greater(than, mask) => ("above ", than, mask),
            Self::Equal(to, mask) => ("", to, mask),
            Self::Different(from, mask) => ("other than ", from, mask),
        };
        write!(f, "{words}{operand}")?;
        if mask == u64::MAX { Ok(()) } else { write!(f, " under the mask {mask:#x}") }
    }
}

/// A program may read an event after a fault, to see how far it got. One that goes on is waiting.
const LOOKS_AFTER_FAULT: u32 = 16;

pub(crate) enum Waiter {
    Job(Box<Job>),
    Launch(Id<Running>),
    AsyncOps(Id<AsyncOps>),
}

/// A sync event.
#[derive(Default)]
pub struct Event {
    pub(crate) value: u64,
    pub(crate) functions: Vec<Function>,
    /// The base contexts whose kernels may use it.
    pub(crate) dpas: Vec<Id<Dpa>>,
    pub(crate) waiters: Vec<(Condition, Waiter)>,
    publishers: Vec<Location>,
    subscribers: Vec<Location>,
    started: bool,
    /// How often the host has read it since a fault of one of its contexts, and since it changed.
    vain_looks: u32,
    secret: u128,
    descriptor: Option<Box<[u8]>>,
}

impl Event {
    pub(crate) fn is_exported(&self) -> bool {
        self.descriptor.is_some()
    }

    /// Whether more than kernels may be waiting on it.
    pub(crate) fn is_seen_outside(&self) -> bool {
        self.subscribers.iter().any(|location| !matches!(location, Location::Dpa(_)))
    }

    pub(crate) fn is_published_by_host(&self) -> bool {
        self.publishers.iter().any(|location| matches!(location, Location::Cpu(_)))
    }
}

/// A peer's sync event.
pub struct RemoteEvent {
    pub(crate) key: Key,
}

objects!(Event = "sync event", RemoteEvent = "remote sync event");

impl State {
    /// Makes an event with the value 0.
    pub fn event_create(&mut self) -> Result<Id<Event>> {
        self.events.insert(Event::default())
    }

    /// Adds a publisher or a subscriber.
    pub fn event_add_location(
        &mut self,
        id: Id<Event>,
        location: Location,
        publishes: bool,
    ) -> Result<()> {
        let (function, dpa) = match location {
            Location::Cpu(function) => (self.check_open(function).map(|()| Some(function))?, None),
            Location::Dpa(dpa) => (None, Some(self.base_of(dpa)?)),
            Location::RemoteNet => (None, None),
        };
        let event = self.events.get_mut(id)?;
        require!(BadState, !event.started, "{id} is already started")?;
        let side = if publishes { &mut event.publishers } else { &mut event.subscribers };
        require!(AlreadyExists, !side.contains(&location), "{id} has this location already")?;
        side.push(location);
        event.functions.extend(function);
        event.dpas.extend(dpa);
        Ok(())
    }

    /// Makes it usable.
    pub fn event_start(&mut self, id: Id<Event>) -> Result<()> {
        let event = self.events.get_mut(id)?;
        require!(BadState, !event.started, "{id} is already started")?;
        let complete = !event.publishers.is_empty() && !event.subscribers.is_empty();
        require!(BadState, complete, "{id} needs a publisher and a subscriber")?;
        (event.secret, event.started) = (Key::new_secret()?, true);
        Ok(())
    }

    /// Ends its use. A kernel that is waiting on it faults, and a launch is dropped.
    pub fn event_stop(&mut self, id: Id<Event>) -> Result<()> {
        let event = self.events.get_mut(id)?;
        (event.started, event.descriptor) = (false, None);
        self.release(id, |_| true);
        Ok(())
    }

    /// Stops and forgets it.
    pub fn event_destroy(&mut self, id: Id<Event>) -> Result<()> {
        self.event_stop(id)?;
        self.events.remove(id).map(drop)
    }

    #[inline]
    pub(crate) fn started_event(&mut self, id: Id<Event>) -> Result<&mut Event> {
        let event = self.events.get_mut(id)?;
        require!(BadState, event.started, "{id} is not started")?;
        Ok(event)
    }

    /// The event, if the kernels of `dpa` may use it.
    #[inline]
    pub(crate) fn event_of(&mut self, id: Id<Event>, dpa: Id<Dpa>) -> Result<&mut Event> {
        let base = self.base_of(dpa)?;
        let event = self.started_event(id)?;
        require!(
            InvalidValue,
            event.dpas.contains(&base),
            "{dpa} is neither a publisher nor a subscriber of {id}"
        )?;
        Ok(event)
    }

    /// The handle by which the kernels of `dpa` name it.
    pub fn event_handle(&mut self, id: Id<Event>, dpa: Id<Dpa>) -> Result<u64> {
        self.event_of(id, dpa).map(|_| id.raw())
    }

    /// Its value, for the host. As [`wait_for_event`] does, a loop of these ends when a context has faulted.
    pub fn event_poll(&mut self, id: Id<Event>) -> Result<u64> {
        let value = self.event_get(id)?;
        self.note_wait(Awaited::Event(id, None), false);
        if let Err(fault) = self.check_users_alive(id) {
            let looks = &mut self.events.get_mut(id)?.vain_looks;
            *looks = looks.saturating_add(1);
            if *looks > LOOKS_AFTER_FAULT {
                return Err(fault);
            }
        }
        Ok(value)
    }

    fn check_users_alive(&self, id: Id<Event>) -> Result<()> {
        self.events.get(id)?.dpas.iter().try_for_each(|&dpa| self.check_alive(dpa))
    }

    pub(crate) fn event_get(&mut self, id: Id<Event>) -> Result<u64> {
        Ok(self.started_event(id)?.value)
    }

    /// Changes it, and returns the value from before.
    pub fn event_update(&mut self, id: Id<Event>, update: Update) -> Result<u64> {
        let event = self.started_event(id)?;
        let before = event.value;
        let value = match update {
            Update::Set(value) => value,
            Update::Add(value) => before.wrapping_add(value),
        };
        (event.value, event.vain_looks) = (value, 0);
        self.release(id, |condition| condition.holds(value));
        Ok(before)
    }

    fn release(&mut self, id: Id<Event>, ready: impl Fn(Condition) -> bool) {
        let Some(event) = self.events.find_mut(id) else { return };
        let started = event.started;
        let released: Vec<_> =
            event.waiters.extract_if(.., |(condition, _)| ready(*condition)).collect();
        for (_, waiter) in released {
            match waiter {
                Waiter::Job(job) if started => self.scheduler.make_ready(job),
                Waiter::Job(job) => {
                    self.fault(job, &format!("{id} was stopped while the kernel waited on it"))
                }
                Waiter::Launch(launch) => self.end_wait_of_launch(launch, started),
                Waiter::AsyncOps(queue) => self.end_wait_of_async_ops(queue, started),
            }
        }
        self.scheduler.note_progress();
        CHANGED.notify_all();
    }

    /// Its descriptor, which stays in place until it is stopped.
    pub fn event_export(&mut self, id: Id<Event>) -> Result<&[u8]> {
        let event = self.started_event(id)?;
        require!(
            NotPermitted,
            event.publishers.contains(&Location::RemoteNet),
            "{id} does not have the network as a publisher"
        )?;
        Ok(event.descriptor.get_or_insert(Descriptor::of(id, event.secret)?.to_bytes(Kind::Event)))
    }

    /// The event that a peer names.
    pub(crate) fn exported_event(&self, key: Key) -> Result<Id<Event>> {
        let known = self
            .events
            .get(key.id())
            .is_ok_and(|e| e.descriptor.is_some() && e.secret == key.secret);
        if known { Ok(key.id()) } else { Err(key.refusal("sync event")) }
    }

    /// Makes an object that stands for a peer's event.
    pub fn remote_event_import(
        &mut self,
        descriptor: &[u8],
        function: Function,
    ) -> Result<Id<RemoteEvent>> {
        self.check_open(function)?;
        self.remote_events.insert(RemoteEvent {
            key: Descriptor::parse(descriptor, Kind::Event, InvalidValue)?.key,
        })
    }

    /// The handle by which the kernels of `dpa` name it.
    pub fn remote_event_handle(&mut self, id: Id<RemoteEvent>, dpa: Id<Dpa>) -> Result<u64> {
        self.process(dpa)?;
        self.remote_events.get(id).map(|_| id.raw())
    }

    /// Forgets it.
    pub fn remote_event_destroy(&mut self, id: Id<RemoteEvent>) -> Result<()> {
        self.remote_events.remove(id).map(drop)
    }
}

/// Blocks until `condition` holds. As in DOCA there is no time limit, but the wait ends with an
/// error if the event is stopped or a context that uses it faults.
pub fn wait_for_event(id: Id<Event>, condition: Condition) -> Result<()> {
    let mut state = lock()?;
    state.note_wait(Awaited::Event(id, Some(condition)), true);
    state.begin_burst(true);
    let mut wait = || {
        while !condition.holds(state.event_get(id)?) {
            state.check_users_alive(id)?;
            CHANGED.wait(&mut state);
        }
        Ok(())
    };
    let outcome = wait();
    state.end_wait();
    outcome
}
