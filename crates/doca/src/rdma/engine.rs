//! The work queues of one RDMA context: their backlogs, their tasks in flight and their completions.

use std::collections::{HashMap, VecDeque};
use std::ptr;
use std::time::Duration;

use doca_sys::doca_rdma_connection;
use slab::Slab;

use super::batch::Batch;
use super::callbacks::{ConnectionEvent, Events, TaskEnded};
use super::completion::Completion;
use super::context::RdmaContext;
use super::task::{Operands, Submission, Task, Verb};
use crate::buf::Buffers;
use crate::progress::{Context, Engine, Outcome, RawPtr, Slots};
use crate::{Code, ConnectionId, Error, RdmaOptions, Result};

type Address = crate::resource::Resource<doca_sys::doca_rdma_addr>;

/// The key of the receive queue, which all connections share.
pub(super) const RECEIVE_QUEUE: usize = 0;

/// The stream of slots for incoming messages.
const MESSAGES: usize = 0;
/// The stream of slots for the connections that a listener has accepted.
pub(super) const ACCEPTED: usize = 1;
const STREAMS: usize = 2;

/// A connection's send queue or the receive queue, and the operations that wait for room in it.
struct WorkQueue {
    /// Null for the receive queue, and once disconnected.
    connection: RawPtr<doca_rdma_connection>,
    /// Set if the peer has disconnected.
    peer_error: Option<Error>,
    depth: u32,
    in_flight: u32,
    backlog: VecDeque<usize>,
    /// No `Connection` refers to the queue, so it is removed when its last operation ends.
    is_released: bool,
    /// The peer's address, which DOCA wants to outlive the connection.
    address: Option<Address>,
    /// The slots to complete when the connection ends.
    watchers: Vec<usize>,
}

/// Where the outcome of an operation goes.
#[derive(Clone, Copy)]
pub(super) enum Destination {
    Slot(usize),
    /// The oldest slot of [`MESSAGES`].
    Messages,
    /// A batch, in which the operation has this place.
    Batch {
        key: usize,
        place: usize,
    },
}

struct Operation {
    task: Option<Task>,
    verb: Verb,
    buffers: Buffers,
    queue: usize,
    /// Its index in [`RdmaContext::words`].
    word: usize,
    destination: Destination,
}

pub(crate) struct RdmaEngine {
    operations: Slab<Operation>,
    pub(super) context: RdmaContext,
    pub(super) slots: Slots<Completion>,
    pub(super) is_listening: bool,
    /// The address of each connection request that has no answer yet, by slot.
    pub(super) connecting: HashMap<usize, Address>,
    pub(super) batches: Slab<Batch>,
    pub(super) options: RdmaOptions,
    queues: Slab<WorkQueue>,
    /// The indices of [`RdmaContext::words`] that are in use.
    words: Slab<()>,
    /// The total length of all backlogs.
    backlog: usize,
    /// The queue of each connection that the connection manager made, by the connection's pointer.
    managed: HashMap<usize, usize>,
    /// Empty lists that are swapped with the inbox's, so that neither is allocated again.
    spare_events: Events,
}

impl Engine for RdmaEngine {
    type Completion = Completion;

    const DRAIN_LIMIT: Duration = Duration::from_secs(2);
    const DRAIN_TIMEOUT_MESSAGE: &str = "an RDMA context is still busy";

    fn context(&self) -> &Context {
        &self.context.base
    }

    #[inline]
    fn slots(&self) -> &Slots<Completion> {
        &self.slots
    }

    #[inline]
    fn slots_mut(&mut self) -> &mut Slots<Completion> {
        &mut self.slots
    }

    fn progress(&mut self) -> bool {
        let has_progressed = self.context.base.progress();
        let mut events = std::mem::take(&mut self.spare_events);
        std::mem::swap(&mut events, &mut *self.context.inbox.lock());
        if !events.connections.is_empty() {
            self.on_connection_events(&mut events.connections);
        }
        for ended in events.tasks.drain(..) {
            self.on_task_ended(ended);
        }
        self.spare_events = events;
        has_progressed
    }

    fn close(self) -> Result<()> {
        self.context.close()
    }

    #[inline]
    fn has_background_work(&self) -> bool {
        self.backlog > 0 || self.is_listening
    }

    fn has_operations(&self) -> bool {
        !self.operations.is_empty()
    }

    fn discard(&mut self, completion: Completion) {
        match completion {
            Completion::Connected { queue, .. } => self.discard_connection(queue),
            Completion::Sent { .. } | Completion::Received(_) => {}
        }
    }
}

impl RdmaEngine {
    pub(super) fn new(context: RdmaContext, options: RdmaOptions) -> Self {
        let mut engine = Self {
            operations: Slab::new(),
            context,
            slots: Slots::new(STREAMS),
            is_listening: false,
            connecting: HashMap::new(),
            batches: Slab::new(),
            options,
            queues: Slab::new(),
            words: Slab::new(),
            backlog: 0,
            managed: HashMap::new(),
            spare_events: Events::default(),
        };
        engine.add_queue(ptr::null_mut());
        engine.queues[RECEIVE_QUEUE].depth = options.receive_depth;
        engine
    }

    pub(super) fn add_queue(&mut self, connection: *mut doca_rdma_connection) -> usize {
        self.slots.forget_failure(MESSAGES);
        self.queues.insert(WorkQueue {
            connection: RawPtr(connection),
            peer_error: None,
            depth: self.options.send_depth,
            in_flight: 0,
            backlog: VecDeque::new(),
            is_released: false,
            address: None,
            watchers: Vec::new(),
        })
    }

    /// The connection of a send queue, unless it is closed. Null for the receive queue.
    #[inline]
    pub(super) fn connection(&self, queue: usize) -> Result<*mut doca_rdma_connection> {
        let raw = self.queues[queue].connection.0;
        if queue != RECEIVE_QUEUE && raw.is_null() {
            return Err(self.queues[queue].peer_error.clone().unwrap_or_else(Error::closed_here));
        }
        Ok(raw)
    }

    /// Whether the context may have all its connections.
    pub(super) fn may_be_full(&self) -> bool {
        self.queues.len() > usize::from(self.options.connections)
    }

    /// Reserves a slot that is completed when the connection of `queue` has ended.
    pub(super) fn watch(&mut self, queue: usize) -> usize {
        let slot = self.slots.reserve();
        let watchers = &mut self.queues[queue].watchers;
        watchers.retain(|&other| !self.slots.free_if_abandoned(other));
        watchers.push(slot);
        if self.connection(queue).is_err() {
            self.on_closed(queue);
        }
        slot
    }

    /// Tells the watchers of a connection that has ended, and fails its backlog.
    fn on_closed(&mut self, queue: usize) {
        for slot in std::mem::take(&mut self.queues[queue].watchers) {
            self.slots.complete(slot, Ok(Completion::Sent { value: 0 }).into());
        }
        self.submit_backlog(queue);
    }

    pub(super) fn is_idle(&self, queue: usize) -> bool {
        self.queues[queue].in_flight == 0 && self.queues[queue].backlog.is_empty()
    }

    /// Disconnects the queue's connection, and fails its backlog.
    pub(super) fn disconnect(&mut self, queue: usize) -> Result<()> {
        let raw = std::mem::take(&mut self.queues[queue].connection.0);
        let rdma = &self.context.rdma;
        self.managed.remove(&raw.addr());
        // DOCA allows a disconnect only while the context runs.
        let result = match raw.is_null() || self.context.base.has_stopped() {
            true => Ok(()),
            false => stop!(rdma, doca_rdma_connection_disconnect(raw)),
        };
        self.on_closed(queue);
        result
    }

    /// Disconnects, and removes the queue once it is idle.
    pub(super) fn release(&mut self, queue: usize) -> Result<()> {
        self.queues[queue].is_released = true;
        self.disconnect(queue)
    }

    /// Closes a connection that nobody took.
    fn discard_connection(&mut self, queue: usize) {
        if let Err(error) = self.release(queue) {
            log::error!("{error}");
        }
    }

    /// Fails unless a queue and its backlog have room for `count` more operations.
    #[inline]
    pub(super) fn check_room(&self, queue: usize, count: usize) -> Result<()> {
        let WorkQueue { depth, in_flight, backlog, .. } = &self.queues[queue];
        let held = *in_flight as usize + backlog.len();
        let has_room = held + count <= (*depth as usize).saturating_add(self.options.backlog);
        if has_room { Ok(()) } else { Err(Error::Full { held }) }
    }

    /// Queues an operation, and returns its slot.
    pub(super) fn post(&mut self, queue: usize, verb: Result<Verb>, buffers: Buffers) -> usize {
        let verb = match verb.and_then(|verb| self.check_room(queue, 1).map(|()| verb)) {
            Ok(verb) => verb,
            Err(error) => return self.ended_slot(Err(error), buffers),
        };
        let (slot, destination) = match (&verb, &buffers) {
            (Verb::Receive, Buffers::One(_)) => {
                (self.slots.reserve_next(MESSAGES), Destination::Messages)
            }
            _ => {
                let slot = self.slots.reserve();
                (slot, Destination::Slot(slot))
            }
        };
        self.enqueue(queue, verb, buffers, destination);
        self.submit_backlog(queue);
        slot
    }

    /// Adds an operation to the backlog of a queue.
    #[inline]
    pub(super) fn enqueue(
        &mut self,
        queue: usize,
        verb: Verb,
        buffers: Buffers,
        destination: Destination,
    ) {
        let operation = Operation { task: None, verb, buffers, queue, word: 0, destination };
        self.queues[queue].backlog.push_back(self.operations.insert(operation));
        self.backlog += 1;
    }

    /// Reserves a slot that holds its outcome already.
    pub(super) fn ended_slot(&mut self, result: Result<()>, buffers: Buffers) -> usize {
        let slot = self.slots.reserve();
        let result = result.map(|()| Completion::Sent { value: 0 });
        self.slots.complete(slot, Outcome { result, buffers });
        slot
    }

    /// Submits as much of a queue's backlog as the device has room for.
    pub(super) fn submit_backlog(&mut self, index: usize) {
        let mut needs_flush = false;
        while let Some(&key) = self.queues[index].backlog.front() {
            let connection = self.connection(index);
            let queue = &self.queues[index];
            if connection.is_ok() && queue.in_flight == queue.depth {
                break;
            }
            let operation = &self.operations[key];
            let word = self.words.vacant_key();
            // The last task that fits is signaled, or nothing would ever make room for the rest.
            let is_deferred = queue.in_flight + 1 < queue.depth
                && matches!(operation.destination, Destination::Batch { key, place } if !self.batches[key].is_last(place));
            let task = connection.and_then(|connection| {
                if let Destination::Batch { key, .. } = operation.destination {
                    self.batches[key].check()?;
                }
                let Operation { verb, buffers, .. } = operation;
                let operands = Operands { context: &self.context, verb, buffers, word };
                Task::submit(operands, &Submission { connection, key, is_deferred })
            });
            let is_full = |error: &Error| matches!(error.code(), Some(Code::AGAIN | Code::FULL));
            if queue.in_flight > 0 && task.as_ref().is_err_and(is_full) {
                break;
            }
            self.queues[index].backlog.pop_front();
            self.backlog -= 1;
            match task {
                Ok(task) => {
                    needs_flush = is_deferred;
                    self.queues[index].in_flight += 1;
                    let operation = &mut self.operations[key];
                    operation.task = Some(task);
                    if index != RECEIVE_QUEUE {
                        operation.word = self.words.insert(());
                    }
                }
                Err(error) => {
                    let Operation { destination, buffers, .. } = self.operations.remove(key);
                    self.complete(destination, Outcome { result: Err(error), buffers });
                }
            }
        }
        if needs_flush {
            self.context.base.flush_tasks();
        }
        if self.queues[index].is_released && self.is_idle(index) {
            self.queues.remove(index);
        }
    }

    fn complete(&mut self, destination: Destination, outcome: Outcome<Completion>) {
        match destination {
            Destination::Slot(slot) => _ = self.slots.complete(slot, outcome),
            // The loss of the only peer must not go unseen because its receive was cancelled.
            Destination::Messages if self.options.connections == 1 && !self.is_listening => {
                self.slots.complete_next_or_keep(MESSAGES, outcome)
            }
            Destination::Messages => self.slots.complete_next(MESSAGES, outcome),
            Destination::Batch { key, place } => self.complete_in_batch(key, place, outcome),
        }
    }

    fn on_task_ended(&mut self, ended: TaskEnded) {
        let Operation { task, verb, buffers, queue, word, destination } =
            self.operations.remove(ended.key);
        let operands = Operands { context: &self.context, verb: &verb, buffers: &buffers, word };
        let result = task.expect("only a task calls back").result(operands, ended);
        if queue != RECEIVE_QUEUE {
            self.words.remove(word);
        }
        self.queues[queue].in_flight -= 1;
        self.complete(destination, Outcome { result, buffers });
        self.submit_backlog(queue);
    }

    /// Gives a new connection a send queue. Returns that queue if nobody takes the connection.
    fn on_established(
        &mut self,
        connection: *mut doca_rdma_connection,
        id: Result<ConnectionId>,
        slot: Option<usize>,
    ) -> Option<usize> {
        let queue = self.add_queue(connection);
        self.managed.insert(connection.addr(), queue);
        self.queues[queue].address = slot.and_then(|slot| self.connecting.remove(&slot));
        let is_usable = id.is_ok();
        let outcome = id.map(|id| Completion::Connected { queue, id }).into();
        let is_taken = match slot {
            Some(slot) => self.slots.complete(slot, outcome),
            None if self.is_listening => {
                self.slots.complete_next_or_keep(ACCEPTED, outcome);
                true
            }
            None => false,
        };
        (!(is_usable && is_taken)).then_some(queue)
    }

    /// Records all of `events` before it uses any connection, since a later event may say that the
    /// connection is gone.
    fn on_connection_events(&mut self, events: &mut Vec<ConnectionEvent>) {
        let mut unwanted = Vec::new();
        let mut closed = Vec::new();
        for event in events.drain(..) {
            match event {
                ConnectionEvent::Established { connection, id, slot } => {
                    unwanted.extend(self.on_established(connection.0, id, slot));
                }
                ConnectionEvent::Failed { slot, error } => {
                    self.connecting.remove(&slot);
                    self.slots.complete(slot, Err(error).into());
                }
                ConnectionEvent::Disconnected { address, error } => {
                    if let Some(queue) = self.managed.remove(&address) {
                        self.queues[queue].connection.0 = ptr::null_mut();
                        self.queues[queue].peer_error = Some(error);
                        closed.push(queue);
                    }
                }
            }
        }
        for queue in closed {
            self.on_closed(queue);
        }
        for queue in unwanted {
            self.discard_connection(queue);
        }
    }
}
