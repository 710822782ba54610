//! Work on its way. On a card that takes time, so strict mode and seeds give it some here too.

use std::collections::HashMap;
use std::ops::Range;

use super::{Local, Report, Work};
use crate::explain::{finding, is_strict};
use crate::mmap::{Backing, Segment};
use crate::{Connection, Dpa, Function, Id, State, Task};

/// A kernel's post, whose buffer a card may not have read yet.
struct Flight {
    connection: Id<Connection>,
    /// Its number among all the posts of the connection.
    number: u32,
    source: Segment,
    site: u32,
}

#[derive(Default)]
pub(crate) struct Flights {
    /// Whether a kernel's flush leaves its work for the scheduler to carry out.
    pub are_slow: bool,
    /// The connections that have such work.
    pub held: Vec<Id<Connection>>,
    posts: Vec<Flight>,
    /// The source of each task of the host's, and its checksum when it was submitted.
    tasks: HashMap<u64, (Local, Function, Option<u32>)>,
}

/// Names a message at both of its ends.
fn flow(connection: Id<Connection>, number: u32) -> u32 {
    (connection.index() as u32 + 1) << 20 | number & 0xf_ffff
}

impl State {
    /// Hears of each post while the device is watched.
    #[cold]
    pub(super) fn observe_post(&mut self, id: Id<Connection>, work: &Work) {
        let Some(connection) = self.connections.find(id) else { return };
        let Some(function) = self.rdmas.find(connection.rdma).map(|rdma| rdma.function) else {
            return;
        };
        let number = connection.retired.wrapping_add(connection.queue.len() as u32);
        if let Some(trace) = &mut self.trace {
            let arrives_here = work.op.needs_receive() && connection.peer.link.is_none();
            trace.mark(
                work.op.verb.name(),
                work.op.len,
                work.site,
                arrives_here.then(|| (flow(id, number), true)),
            );
        }
        match (work.report, &work.local) {
            _ if !is_strict() || work.op.len == 0 => {}
            (_, local) if !work.op.carries_data() => self.observe_fill(&local.ranges()),
            (Report::Task(task), local) => {
                let checksum = self.checksum(local, function);
                self.flights.tasks.insert(task.raw(), (local.clone(), function, checksum));
            }
            (_, &Local::Segment(source)) => {
                if let Ok(Backing::Heap(dpa, program)) =
                    self.mmaps.get(source.mmap).map(|it| &it.backing)
                    && program.is_unwritten(source.address, source.len)
                {
                    let (verb, at) = (work.op.verb.name(), self.at(Some(*dpa), work.site));
                    finding(format_args!(
                        "the {verb} posted{at} carries {} bytes that were never written",
                        source.len
                    ));
                }
                self.flights.posts.push(Flight { connection: id, number, source, site: work.site });
            }
            _ => {}
        }
    }

    /// Hears that a message has filled a receive of the connection `id`. Returns its name.
    #[cold]
    pub(super) fn observe_arrival(
        &mut self,
        id: Id<Connection>,
        len: u64,
        is_for_host: bool,
    ) -> u32 {
        let (Some(trace), Ok(connection)) = (&mut self.trace, self.connections.get(id)) else {
            return 0;
        };
        let peer = connection.peer;
        let name = match self.connections.get(peer.id) {
            Ok(sender) if peer.link.is_none() => flow(peer.id, sender.retired),
            _ => trace.mark_arrival(len),
        };
        if is_for_host {
            trace.mark("receive", len, 0, Some((name, false)));
        }
        name
    }

    /// Stops watching the sources in a range that the device is about to fill: that is not the host's doing.
    #[cold]
    pub(super) fn observe_fill(&mut self, filled: &[Range<u64>]) {
        let is_hit = |source: Range<u64>| {
            filled.iter().any(|it| it.start < source.end && source.start < it.end)
        };
        self.flights.tasks.retain(|_, (local, ..)| !local.ranges().into_iter().any(is_hit));
    }

    fn checksum(&self, local: &Local, function: Function) -> Option<u32> {
        let mut bytes = Vec::new();
        self.mmaps.append((local, function), (0, local.len()), &mut bytes).ok()?;
        Some(crc32fast::hash(&bytes))
    }

    /// Checks, as the host learns that a task is done, that it has left the task's source alone.
    #[cold]
    pub(crate) fn observe_report(&mut self, task: Id<Task>) {
        if let Some((local, function, Some(before))) = self.flights.tasks.remove(&task.raw())
            && self.checksum(&local, function).is_some_and(|now| now != before)
        {
            finding(format_args!(
                "the {} bytes that the host's {task} sends were changed while it was in flight",
                local.len()
            ));
        }
    }

    /// Carries out the work of the connection at this place among those that are held.
    pub(crate) fn release_work(&mut self, place: usize) {
        let id = self.flights.held.remove(place);
        self.advance(id);
        let mut posts = std::mem::take(&mut self.flights.posts);
        posts.retain(|flight| self.is_in_flight(flight));
        self.flights.posts = posts;
    }

    fn is_in_flight(&self, flight: &Flight) -> bool {
        self.connections.find(flight.connection).is_some_and(|it| {
            let place = flight.number.wrapping_sub(it.retired) as usize;
            // Another process may have had it long before it says so.
            let has_left =
                it.peer.link.is_some() && !self.flights.held.contains(&flight.connection);
            place < it.queue.len() && !(has_left && place < it.flushed)
        })
    }

    /// The context of a segment's memory, and its addresses, if it is in a heap.
    fn in_heap(&self, segment: Segment) -> Option<(Id<Dpa>, Range<u64>)> {
        let Backing::Heap(dpa, _) = self.mmaps.find(segment.mmap)?.backing else { return None };
        Some((
            self.base_of(dpa).ok()?,
            segment.address..segment.address.saturating_add(segment.len),
        ))
    }

    /// Whether `segment` has any of these bytes of the heap of the context `base`.
    pub(crate) fn overlaps(&self, segment: Segment, base: Id<Dpa>, range: &Range<u64>) -> bool {
        self.in_heap(segment).is_some_and(|(theirs, it)| {
            theirs == base && it.start < range.end && range.start < it.end
        })
    }

    /// Where the post was made that has yet to send any of these bytes of a heap.
    pub(crate) fn sender_of(&self, base: Id<Dpa>, range: &Range<u64>) -> Option<u32> {
        let is_hit = |it: &&Flight| self.overlaps(it.source, base, range) && self.is_in_flight(it);
        self.flights.posts.iter().find(is_hit).map(|flight| flight.site)
    }

    /// In strict mode, reports any work that is posted on memory that is going away.
    pub(crate) fn check_unposted(
        &self,
        what: impl std::fmt::Display,
        is_doomed: impl Fn(Segment) -> bool,
    ) {
        if !is_strict() {
            return;
        }
        let uses = |local: &Local| local.segments().iter().copied().any(&is_doomed);
        let mut users =
            self.rdmas.iter().filter(|(_, rdma)| rdma.running).filter_map(|(id, rdma)| {
                let receive =
                    rdma.receives.iter().find(|it| uses(&it.buffer)).map(|it| ("receive", it.site));
                let posts = rdma
                    .connections
                    .iter()
                    .filter_map(|&id| self.connections.find(id))
                    .flat_map(|it| &it.queue);
                let mut posts =
                    posts.filter(|it| uses(&it.local)).map(|it| (it.op.verb.name(), it.site));
                let mut captured = self.flights.posts.iter().filter(|it| {
                    rdma.connections.contains(&it.connection)
                        && is_doomed(it.source)
                        && self.is_in_flight(it)
                });
                let (kind, site) = receive
                    .or_else(|| posts.next())
                    .or_else(|| Some(("send", captured.next()?.site)))?;
                Some(format!("the {kind} posted{} on {id}", self.at(rdma.dpa, site)))
            });
        if let Some(user) = users.next().or_else(|| self.copy_that_uses(&is_doomed)) {
            finding(format_args!("{what} while {user} still needs it"));
        }
    }
}
