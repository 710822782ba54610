//! Sync events: 64-bit counters that the host, kernels and peers update and wait on.

use std::sync::atomic::Ordering::SeqCst;

use super::*;
use crate::memory::{Descriptor, DescriptorKind, Function, Functions, Key, SharedWord};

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
    /// Add to the value, wrapping.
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

/// A program may read an event after a fault, to see how far it got. More reads than this are a futile wait.
const POLLS_AFTER_FAULT: u32 = 16;

pub enum Waiter {
    Job(Box<Job>),
    Launch(Id<PendingLaunch>),
    AsyncOps(Id<AsyncOps>),
}

/// A sync event.
#[derive(Default)]
pub struct Event {
    pub(super) value: u64,
    /// The functions and contexts of the event's locations.
    parents: Vec<Use>,
    /// The base contexts whose kernels may use the event.
    dpas: Vec<Id<Dpa>>,
    pub(super) waiters: Vec<(Condition, Waiter)>,
    publishers: Vec<Location>,
    subscribers: Vec<Location>,
    pub(super) started: bool,
    /// How often the host has read the event since a fault of one of its contexts, and since it changed.
    polls_after_fault: u32,
    secret: u128,
    descriptor: Option<Box<[u8]>>,
    /// Whether the other side of the PCI bus is a subscriber, and whether it is a publisher.
    pci_locations: [bool; 2],
    is_imported: bool,
    /// The value, while the event is shared over PCI. Kernels never use such an event.
    pub(crate) shared: Option<SharedWord>,
    /// Why nobody on the other side of the bus is left to update it.
    pub(crate) loss: Option<Error>,
    /// Whether the libraries are told of each update.
    pub(crate) is_watched: bool,
}

impl Event {
    #[inline]
    pub(crate) fn value(&self) -> u64 {
        self.shared.as_ref().map_or(self.value, |shared| shared.value().load(SeqCst))
    }

    pub(crate) fn is_imported(&self) -> bool {
        self.is_imported
    }

    /// Whether its locations are the other side of the PCI bus and, apart from that, only the host.
    pub(crate) fn can_cross_pci(&self) -> bool {
        let mut locations = self.publishers.iter().chain(&self.subscribers);
        self.pci_locations.contains(&true) && locations.all(|it| matches!(it, Location::Cpu(_)))
    }

    pub(crate) fn waiters(&self) -> &[(Condition, Waiter)] {
        &self.waiters
    }

    pub(crate) fn is_exported(&self) -> bool {
        self.descriptor.is_some()
    }

    /// Whether more than kernels may be waiting on the event.
    pub(crate) fn has_host_subscriber(&self) -> bool {
        self.subscribers.iter().any(|location| !matches!(location, Location::Dpa(_)))
    }

    pub(crate) fn is_published_by_host(&self) -> bool {
        self.publishers.iter().any(|location| matches!(location, Location::Cpu(_)))
    }
}

objects!(Event = "sync event");

impl Accelerator {
    pub fn event_create(&mut self) -> Result<Id<Event>> {
        self.events.insert(Event::default())
    }

    pub fn find_event(&self, id: Id<Event>) -> Option<&Event> {
        self.events.find(id)
    }

    pub fn events(&self) -> impl Iterator<Item = (Id<Event>, &Event)> {
        self.events.iter()
    }

    pub fn event_add_location(
        &mut self,
        functions: &Functions,
        id: Id<Event>,
        location: Location,
        publishes: bool,
    ) -> Result<()> {
        let (parent, base) = match location {
            Location::Cpu(function) => (Some(functions.add_user(function, id)?), None),
            Location::Dpa(dpa) => {
                let base = self.base_of(dpa)?;
                (Some(self.add_user(base, id)?), Some(base))
            }
            Location::RemoteNet => (None, None),
        };
        let event = self.event_to_set_up(id)?;
        let side = if publishes { &mut event.publishers } else { &mut event.subscribers };
        require!(AlreadyExists, !side.contains(&location), "{id} has this location already")?;
        side.push(location);
        event.parents.extend(parent);
        event.dpas.extend(base);
        Ok(())
    }

    fn event_to_set_up(&mut self, id: Id<Event>) -> Result<&mut Event> {
        let event = self.events.unstarted(id)?;
        require!(
            NotPermitted,
            !event.is_imported,
            "{id} is imported, and has the exporter's locations"
        )
        .map(|()| event)
    }

    /// Makes the other side of the PCI bus a publisher or a subscriber.
    pub fn event_add_pci_location(&mut self, id: Id<Event>, publishes: bool) -> Result<()> {
        let is_set = &mut self.event_to_set_up(id)?.pci_locations[usize::from(publishes)];
        require!(AlreadyExists, !std::mem::replace(is_set, true), "{id} has this location already")
    }

    /// Makes an event whose value is a word that another process has exported.
    pub fn event_import(
        &mut self,
        functions: &Functions,
        function: Function,
        word: SharedWord,
    ) -> Result<Id<Event>> {
        let parents = vec![functions.add_user(function, self.events.next_id())?];
        let imported = Event {
            parents,
            shared: Some(word),
            is_imported: true,
            is_watched: true,
            ..Event::default()
        };
        self.events.insert(Event { pci_locations: [true; 2], ..imported })
    }

    pub fn event(&mut self, id: Id<Event>) -> Result<&mut Event> {
        self.events.get_mut(id)
    }

    pub fn event_start(&mut self, id: Id<Event>) -> Result<()> {
        let event = self.events.unstarted(id)?;
        let [has_pci_subscriber, has_pci_publisher] = event.pci_locations;
        let complete = (has_pci_publisher || !event.publishers.is_empty())
            && (has_pci_subscriber || !event.subscribers.is_empty());
        require!(BadState, complete, "{id} needs a publisher and a subscriber")?;
        (event.secret, event.started) = (Key::new_secret()?, true);
        Ok(())
    }

    /// Stops an event. A kernel that is waiting on it faults, and a launch is dropped.
    pub fn event_stop(&mut self, id: Id<Event>) -> Result<()> {
        let event = self.events.get_mut(id)?;
        (event.started, event.descriptor) = (false, None);
        if !event.is_imported {
            (event.value, event.shared, event.loss) = (event.value(), None, None);
        }
        self.release(id, |_| true);
        Ok(())
    }

    pub fn event_destroy(&mut self, id: Id<Event>) -> Result<()> {
        self.event_stop(id)?;
        self.events.remove(id).map(drop)
    }

    /// The event, if the kernels of `dpa` may use it.
    #[inline]
    pub(crate) fn event_of(&mut self, id: Id<Event>, dpa: Id<Dpa>) -> Result<&mut Event> {
        let base = self.base_of(dpa)?;
        let event = self.events.started(id)?;
        let is_known = event.dpas.contains(&base);
        require!(InvalidValue, is_known, "{dpa} is neither a publisher nor a subscriber of {id}")?;
        Ok(event)
    }

    /// The handle by which the kernels of `dpa` name the event.
    pub fn event_handle(&mut self, id: Id<Event>, dpa: Id<Dpa>) -> Result<u64> {
        self.event_of(id, dpa).map(|_| id.raw())
    }

    /// The event's value, for the host. Polling ends with an error once a context that uses it has faulted.
    pub fn event_poll(&mut self, id: Id<Event>) -> Result<u64> {
        let value = self.event_get(id)?;
        if let Err(fault) = self.check_users_alive(id) {
            let polls = &mut self.events.get_mut(id)?.polls_after_fault;
            *polls = polls.saturating_add(1);
            if *polls > POLLS_AFTER_FAULT {
                return Err(fault);
            }
        }
        Ok(value)
    }

    pub fn check_users_alive(&self, id: Id<Event>) -> Result<()> {
        let Event { dpas, loss, .. } = self.events.get(id)?;
        loss.clone().map_or(Ok(()), Err)?;
        dpas.iter().try_for_each(|&dpa| self.check_alive(dpa))
    }

    pub(crate) fn event_get(&mut self, id: Id<Event>) -> Result<u64> {
        Ok(self.events.started(id)?.value())
    }

    /// Changes an event, and returns the value from before.
    pub fn event_update(&mut self, id: Id<Event>, update: Update) -> Result<u64> {
        let event = self.events.started(id)?;
        let before = match (&event.shared, update) {
            (None, _) => event.value,
            (Some(shared), Update::Set(value)) => shared.value().swap(value, SeqCst),
            (Some(shared), Update::Add(value)) => shared.value().fetch_add(value, SeqCst),
        };
        let value = match update {
            Update::Set(value) => value,
            Update::Add(value) => before.wrapping_add(value),
        };
        (event.value, event.polls_after_fault) = (value, 0);
        self.release(id, |condition| condition.holds(value));
        Ok(before)
    }

    fn release(&mut self, id: Id<Event>, ready: impl Fn(Condition) -> bool) {
        let Some(event) = self.events.find_mut(id) else { return };
        let started = event.started;
        if event.is_watched {
            self.notices.push_back(Notice::EventChanged(id));
        }
        let mut released = event.waiters.extract_if(.., |(condition, _)| ready(*condition));
        // There is usually one, which then needs no allocation.
        let first = released.next();
        for (_, waiter) in first.into_iter().chain(released.collect::<Vec<_>>()) {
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

    /// The event's descriptor, which stays in place until the event is stopped.
    pub fn event_export(&mut self, id: Id<Event>) -> Result<&[u8]> {
        let event = self.events.started(id)?;
        let is_remote = event.publishers.contains(&Location::RemoteNet);
        require!(NotPermitted, is_remote, "{id} does not have the network as a publisher")?;
        let descriptor = Descriptor::of(id, event.secret)?.to_bytes(DescriptorKind::Event);
        Ok(event.descriptor.get_or_insert(descriptor))
    }

    /// The event that a peer names.
    pub(crate) fn exported_event(&self, key: Key) -> Result<Id<Event>> {
        match self.events.find(key.id()) {
            Some(event) if event.is_exported() && event.secret == key.secret => Ok(key.id()),
            _ => Err(key.refusal("sync event")),
        }
    }
}
