//! The work queues of one RDMA context: their backlogs, their tasks in flight and their completions.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;
use std::{mem, ptr};

use doca_sys::doca_rdma_connection;
use slab::Slab;

use super::batch::Batch;
use super::callbacks::{ConnectionEvent, Events, TaskEnded};
use super::completion::Completion;
use super::context::RdmaContext;
use super::task::{Operands, SpareTask, Submission, Task, Verb};
use crate::buf::Buffers;
use crate::progress::{Context, Engine, Outcome, Places, RawPtr, Slots};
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

/// What has become of an operation that was due to be submitted.
#[derive(PartialEq)]
enum Attempt {
    Submitted { is_deferred: bool },
    NoRoom,
    Failed,
}

struct Operation {
    task: Task,
    verb: Verb,
    buffers: Buffers,
    queue: usize,
    /// Its index in [`RdmaContext::words`].
    word: usize,
    destination: Destination,
}

/// What a vacant place holds, in which only the task, the verb and the buffers matter.
impl Default for Operation {
    fn default() -> Self {
        let (task, verb, destination) = (Task::NONE, Verb::Receive, Destination::Messages);
        Self { task, verb, buffers: Buffers::None, queue: 0, word: 0, destination }
    }
}

pub(crate) struct RdmaEngine {
    operations: Places<Operation>,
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
    /// For each of those indices, the task of its last operation. `None` once the context is stopping.
    spare_tasks: Option<Vec<Option<SpareTask>>>,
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
        let mut events = mem::take(&mut self.spare_events);
        // SAFETY: an engine is used only under the driver's lock.
        unsafe { self.context.inbox.swap(&mut events) };
        if !events.connections.is_empty() {
            self.on_connection_events(&mut events.connections);
        }
        for ended in &events.tasks {
            self.on_task_ended(ended);
        }
        events.tasks.clear();
        self.spare_events = events;
        has_progressed
    }

    fn before_stop(&mut self) {
        self.spare_tasks = None;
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
            operations: Places::new(),
            context,
            slots: Slots::new(STREAMS),
            is_listening: false,
            connecting: HashMap::new(),
            batches: Slab::new(),
            options,
            queues: Slab::new(),
            words: Slab::new(),
            spare_tasks: Some(Vec::new()),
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
        for slot in mem::take(&mut self.queues[queue].watchers) {
            self.slots.complete(slot, Ok(Completion::Sent { value: 0 }).into());
        }
        self.submit_backlog(queue);
    }

    pub(super) fn is_idle(&self, queue: usize) -> bool {
        self.queues[queue].in_flight == 0 && self.queues[queue].backlog.is_empty()
    }

    /// Disconnects the queue's connection, and fails its backlog.
    pub(super) fn disconnect(&mut self, queue: usize) -> Result<()> {
        let raw = mem::take(&mut self.queues[queue].connection.0);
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
        self.excess(queue, count).map_or(Ok(()), |held| Err(Error::Full { held }))
    }

    /// How many operations a queue and its backlog hold, if they have no room for `count` more.
    #[inline(always)]
    fn excess(&self, queue: usize, count: usize) -> Option<usize> {
        let WorkQueue { depth, in_flight, backlog, .. } = &self.queues[queue];
        let held = *in_flight as usize + backlog.len();
        (held + count > (*depth as usize).saturating_add(self.options.backlog)).then_some(held)
    }

    /// Submits or queues an operation, and returns its slot.
    #[inline(always)]
    pub(super) fn post(&mut self, queue: usize, verb: Verb, buffers: Buffers) -> usize {
        if let Some(held) = self.excess(queue, 1) {
            return self.ended_slot(Err(Error::Full { held }), buffers);
        }
        let (slot, destination) = match (&verb, &buffers) {
            (Verb::Receive, Buffers::One(_)) => {
                (self.slots.reserve_next(MESSAGES), Destination::Messages)
            }
            _ => {
                let slot = self.slots.reserve();
                (slot, Destination::Slot(slot))
            }
        };
        let key = self.add_operation(queue, verb, buffers, destination);
        self.submit_or_enqueue(queue, key);
        slot
    }

    #[inline(always)]
    pub(super) fn add_operation(
        &mut self,
        queue: usize,
        verb: Verb,
        buffers: Buffers,
        destination: Destination,
    ) -> usize {
        let key = self.operations.claim();
        let operation = &mut self.operations[key];
        // The old values own nothing, and a call to drop them would make the new ones pass through memory.
        mem::forget((
            mem::replace(&mut operation.verb, verb),
            mem::replace(&mut operation.buffers, buffers),
        ));
        (operation.queue, operation.word, operation.destination) = (queue, 0, destination);
        key
    }

    fn submit_or_enqueue(&mut self, queue: usize, key: usize) {
        if !self.queues[queue].backlog.is_empty() || self.try_submit(queue, key) == Attempt::NoRoom
        {
            self.enqueue(queue, key);
            self.submit_backlog(queue);
        }
    }

    /// Adds an operation to the backlog of a queue.
    pub(super) fn enqueue(&mut self, queue: usize, key: usize) {
        self.queues[queue].backlog.push_back(key);
        self.backlog += 1;
    }

    /// Reserves a slot that holds its outcome already.
    #[inline]
    pub(super) fn ended_slot(&mut self, result: Result<()>, buffers: Buffers) -> usize {
        let slot = self.slots.reserve();
        let result = result.map(|()| Completion::Sent { value: 0 });
        self.slots.complete(slot, Outcome::new(result, buffers));
        slot
    }

    /// Submits an operation that is the next of its queue, or fails it.
    #[inline(always)]
    fn try_submit(&mut self, index: usize, key: usize) -> Attempt {
        let connection = match self.connection(index) {
            Ok(connection) => connection,
            Err(error) => return self.fail(key, error),
        };
        let (queue, word) = (&mut self.queues[index], self.words.vacant_key());
        if queue.in_flight == queue.depth {
            return Attempt::NoRoom;
        }
        let Operation { task, verb, buffers, destination, word: own_word, .. } =
            &mut self.operations[key];
        let mut is_deferred = false;
        if let Destination::Batch { key: batch, place } = *destination {
            if let Err(error) = self.batches[batch].check() {
                return self.fail(key, error);
            }
            // The last task that fits is signaled, or nothing would ever make room for the rest.
            is_deferred = queue.in_flight + 1 < queue.depth && !self.batches[batch].is_last(place);
        }
        let spares = self.spare_tasks.as_mut().filter(|_| index != RECEIVE_QUEUE);
        let spare = spares.and_then(|spares| spares.get_mut(word)?.take());
        let operands = Operands { context: &self.context, verb, buffers, word };
        match task.submit(operands, &Submission { connection, key, is_deferred }, spare) {
            Ok(()) => queue.in_flight += 1,
            Err(error)
                if queue.in_flight > 0
                    && matches!(error.code(), Some(Code::AGAIN | Code::FULL)) =>
            {
                return Attempt::NoRoom;
            }
            Err(error) => return self.fail(key, error),
        }
        if index != RECEIVE_QUEUE {
            *own_word = self.words.insert(());
        }
        Attempt::Submitted { is_deferred }
    }

    /// Ends an operation that has no task.
    #[cold]
    fn fail(&mut self, key: usize, error: Error) -> Attempt {
        let Operation { destination, buffers, .. } = mem::take(&mut self.operations[key]);
        self.operations.release(key);
        self.complete(destination, Outcome::new(Err(error), buffers));
        Attempt::Failed
    }

    /// Submits as much of a queue's backlog as the device has room for.
    pub(super) fn submit_backlog(&mut self, index: usize) {
        let mut needs_flush = false;
        while let Some(&key) = self.queues[index].backlog.front() {
            match self.try_submit(index, key) {
                Attempt::NoRoom => break,
                Attempt::Submitted { is_deferred } => needs_flush = is_deferred,
                Attempt::Failed => {}
            }
            self.queues[index].backlog.pop_front();
            self.backlog -= 1;
        }
        if needs_flush {
            self.context.base.flush_tasks();
        }
        if self.queues[index].is_released && self.is_idle(index) {
            self.queues.remove(index);
        }
    }

    #[inline(always)]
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

    #[inline(always)]
    fn on_task_ended(&mut self, ended: &TaskEnded) {
        let &mut Operation {
            ref mut task,
            ref mut verb,
            ref mut buffers,
            queue,
            word,
            destination,
        } = &mut self.operations[ended.key];
        let operands = Operands { context: &self.context, verb, buffers, word };
        let spares = self.spare_tasks.as_mut().filter(|_| queue != RECEIVE_QUEUE);
        let spare = spares.map(|spares| {
            if spares.len() <= word {
                spares.resize_with(word + 1, || None);
            }
            &mut spares[word]
        });
        let result = task.end(operands, ended, spare);
        *verb = Verb::Receive;
        let buffers = mem::take(buffers);
        self.operations.release(ended.key);
        if queue != RECEIVE_QUEUE {
            self.words.remove(word);
        }
        self.complete(destination, Outcome { result, buffers });
        let WorkQueue { in_flight, backlog, is_released, .. } = &mut self.queues[queue];
        *in_flight -= 1;
        if !backlog.is_empty() || *is_released {
            self.submit_backlog(queue);
        }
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
