//! The queues of one context: what waits its turn, what is in flight, and what has ended.

use std::collections::{HashMap, VecDeque};
use std::ptr;

use doca_sys::doca_rdma_connection;
use slab::Slab;

use super::callbacks::{ConnectionEvent, Events, Raw, TaskEnded};
use super::context::Context;
use super::task::{Route, Task, Verb};
use super::tickets::{Done, Kind, Outcome, Tickets};
use crate::{Buf, Code, Error, RdmaOptions, Result};

type Address = crate::resource::Resource<doca_sys::doca_rdma_addr>;

/// The lane of receives, which all connections share.
pub(super) const RECEIVES: usize = 0;

/// One of the device's queues, and the operations that wait for a place in it.
struct Lane {
    /// Null for receives, and once disconnected.
    connection: Raw<doca_rdma_connection>,
    /// Why it was disconnected, if the peer did that.
    peer_error: Option<Error>,
    depth: u32,
    in_flight: u32,
    backlog: VecDeque<usize>,
    /// Nothing refers to it but the operations in flight.
    is_released: bool,
    /// DOCA wants the address that was called to outlive the connection.
    address: Option<Address>,
}

struct Operation {
    /// First, so that it lets go of the memory before that is freed.
    task: Option<Task>,
    verb: Verb,
    buf: Option<Buf>,
    lane: usize,
    word: usize,
    /// Receives have none: they go to the oldest ticket for a message.
    ticket: Option<usize>,
}

pub(super) struct Engine {
    operations: Slab<Operation>,
    pub context: Context,
    pub tickets: Tickets,
    pub is_listening: bool,
    /// The address of each call that has no answer yet, by ticket.
    pub calls: HashMap<usize, Address>,
    options: RdmaOptions,
    lanes: Slab<Lane>,
    words: Slab<()>,
    /// How many operations wait in all lanes.
    backlog: usize,
    /// The lane of each connection of the connection manager, by its address.
    managed: HashMap<usize, usize>,
    events: Events,
}

impl Engine {
    pub fn new(context: Context, options: RdmaOptions) -> Self {
        let mut engine = Self {
            operations: Slab::new(),
            context,
            tickets: Tickets::default(),
            is_listening: false,
            calls: HashMap::new(),
            options,
            lanes: Slab::new(),
            words: Slab::new(),
            backlog: 0,
            managed: HashMap::new(),
            events: Events::default(),
        };
        engine.add_lane(ptr::null_mut());
        engine.lanes[RECEIVES].depth = options.receive_depth;
        engine
    }

    pub fn add_lane(&mut self, connection: *mut doca_rdma_connection) -> usize {
        let (connection, depth) = (Raw(connection), self.options.send_depth);
        self.lanes.insert(Lane {
            connection,
            peer_error: None,
            depth,
            in_flight: 0,
            backlog: VecDeque::new(),
            is_released: false,
            address: None,
        })
    }

    #[inline]
    pub fn connection(&self, lane: usize) -> Result<*mut doca_rdma_connection> {
        let raw = self.lanes[lane].connection.0;
        if lane != RECEIVES && raw.is_null() {
            let closed_here = || Error::Invalid("this side has closed the connection".into());
            return Err(self.lanes[lane].peer_error.clone().unwrap_or_else(closed_here));
        }
        Ok(raw)
    }

    pub fn is_idle(&self, lane: usize) -> bool {
        self.lanes[lane].in_flight == 0 && self.lanes[lane].backlog.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    /// Whether something would stall if nobody called [`Self::progress`].
    pub fn needs_driving(&self) -> bool {
        self.backlog > 0 || self.is_listening || self.tickets.next_deadline().is_some()
    }

    /// Fails what the lane holds, and tells the peer.
    pub fn disconnect(&mut self, lane: usize) -> Result<()> {
        let raw = std::mem::take(&mut self.lanes[lane].connection.0);
        let rdma = &self.context.rdma;
        self.managed.remove(&raw.addr());
        // DOCA allows a disconnect only while the context runs.
        let result = match raw.is_null() || self.context.has_stopped() {
            true => Ok(()),
            false => stop!(rdma, doca_rdma_connection_disconnect(raw)),
        };
        self.advance(lane);
        result
    }

    pub fn release(&mut self, lane: usize) -> Result<()> {
        self.lanes[lane].is_released = true;
        self.disconnect(lane)
    }

    /// Closes a connection that nobody took.
    pub fn discard(&mut self, lane: usize) {
        if let Err(error) = self.release(lane) {
            log::error!("{error}");
        }
    }

    /// Queues an operation, and returns its ticket.
    pub fn post(&mut self, lane: usize, verb: Result<Verb>, buf: Option<Buf>) -> usize {
        let Lane { depth, in_flight, backlog, .. } = &self.lanes[lane];
        let held = *in_flight as usize + backlog.len();
        let has_room = held < (*depth as usize).saturating_add(self.options.backlog);
        let verb = match verb.and_then(|verb| has_room.then_some(verb).ok_or(Error::Full { held }))
        {
            Ok(verb) => verb,
            Err(error) => return self.refuse(error, buf),
        };
        let key =
            self.tickets.issue(if lane == RECEIVES { Kind::Message } else { Kind::Operation });
        let ticket = (lane != RECEIVES).then_some(key);
        let operation =
            self.operations.insert(Operation { task: None, verb, buf, lane, word: 0, ticket });
        self.lanes[lane].backlog.push_back(operation);
        self.backlog += 1;
        self.advance(lane);
        key
    }

    /// A ticket that has failed already.
    fn refuse(&mut self, error: Error, buf: Option<Buf>) -> usize {
        let ticket = self.tickets.issue(Kind::Operation);
        self.tickets.settle(ticket, (Err(error), buf));
        ticket
    }

    /// Hands the device as much of a lane's backlog as it has room for.
    fn advance(&mut self, index: usize) {
        while let Some(&key) = self.lanes[index].backlog.front() {
            let (connection, lane) = (self.connection(index), &self.lanes[index]);
            if connection.is_ok() && lane.in_flight == lane.depth {
                break;
            }
            let (operation, word) = (&self.operations[key], self.words.vacant_key());
            let task = connection.and_then(|connection| {
                Task::submit(
                    &self.context,
                    &Route { connection, key, word },
                    &operation.verb,
                    operation.buf.as_ref(),
                )
            });
            let is_full = |error: &Error| matches!(error.code(), Some(Code::AGAIN | Code::FULL));
            if lane.in_flight > 0 && task.as_ref().is_err_and(is_full) {
                break;
            }
            self.lanes[index].backlog.pop_front();
            self.backlog -= 1;
            match task {
                Ok(task) => {
                    self.lanes[index].in_flight += 1;
                    let operation = &mut self.operations[key];
                    operation.task = Some(task);
                    if index != RECEIVES {
                        operation.word = self.words.insert(());
                    }
                }
                Err(error) => {
                    let Operation { ticket, buf, .. } = self.operations.remove(key);
                    self.report(ticket, (Err(error), buf));
                }
            }
        }
        if self.lanes[index].is_released && self.is_idle(index) {
            self.lanes.remove(index);
        }
    }

    fn report(&mut self, ticket: Option<usize>, outcome: Outcome) {
        match ticket {
            Some(ticket) => drop(self.tickets.settle(ticket, outcome)),
            None => self.tickets.deliver(Kind::Message, outcome),
        }
    }

    fn end(&mut self, TaskEnded { key, arrival }: TaskEnded) {
        let Operation { task, verb, buf, lane, word, ticket } = self.operations.remove(key);
        let result =
            task.expect("only a task calls back").result(&self.context, &verb, word, arrival);
        if lane != RECEIVES {
            self.words.remove(word);
        }
        self.lanes[lane].in_flight -= 1;
        self.report(ticket, (result, buf));
        self.advance(lane);
    }

    /// Gives a new connection a lane, and returns that if nobody takes the connection.
    fn connected(
        &mut self,
        connection: *mut doca_rdma_connection,
        id: Result<u32>,
        ticket: Option<usize>,
    ) -> Option<usize> {
        let lane = self.add_lane(connection);
        self.managed.insert(connection.addr(), lane);
        self.lanes[lane].address = ticket.and_then(|ticket| self.calls.remove(&ticket));
        let done = id.map(|connection| Done { value: lane as u64, connection, ..Done::default() });
        let is_taken = done.is_ok()
            & match ticket {
                Some(ticket) => self.tickets.settle(ticket, (done, None)).is_none(),
                None if self.is_listening => {
                    self.tickets.deliver(Kind::Caller, (done, None));
                    true
                }
                None => false,
            };
        (!is_taken).then_some(lane)
    }

    /// No connection is used until all of `events` are in, since a later one may say that it is gone.
    fn apply(&mut self, events: &mut Vec<ConnectionEvent>) {
        let (mut unwanted, mut closed) = (Vec::new(), Vec::new());
        for event in events.drain(..) {
            match event {
                ConnectionEvent::Established { connection, id, ticket } => {
                    unwanted.extend(self.connected(connection.0, id, ticket));
                }
                ConnectionEvent::Failed { ticket, error } => {
                    self.calls.remove(&ticket);
                    self.tickets.settle(ticket, (Err(error), None));
                }
                ConnectionEvent::Disconnected { address, error } => {
                    if let Some(lane) = self.managed.remove(&address) {
                        self.lanes[lane].connection.0 = ptr::null_mut();
                        self.lanes[lane].peer_error = Some(error);
                        closed.push(lane);
                    }
                }
            }
        }
        closed.into_iter().for_each(|lane| self.advance(lane));
        unwanted.into_iter().for_each(|lane| self.discard(lane));
    }

    /// Makes one progress call, and says whether it found anything.
    pub fn progress(&mut self) -> bool {
        let has_progressed = self.context.poll();
        // The two sets of lists trade places, so that neither is allocated again.
        let mut events = std::mem::take(&mut self.events);
        std::mem::swap(&mut events, &mut *self.context.inbox.lock());
        if !events.connections.is_empty() {
            self.apply(&mut events.connections);
        }
        events.tasks.drain(..).for_each(|ended| self.end(ended));
        self.events = events;
        has_progressed
    }

    /// Makes progress calls until `is_done`, or until one finds nothing. Returns `is_done`.
    ///
    /// One call may report as little as one completion.
    pub fn progress_until(&mut self, is_done: impl Fn(&Self) -> bool) -> bool {
        while !is_done(self) {
            if !self.progress() {
                return is_done(self);
            }
        }
        true
    }
}
