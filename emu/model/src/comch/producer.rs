//! Producers, and the sends that the host makes with them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::kernel::SendQueue;
use super::{ComchConnection, ComchLibrary, Frame, MessageQueue, Parent, check_range, limits};
use crate::base::observe::{Event, Post};
use crate::base::prelude::*;
use crate::device::{Core, LibraryId, Start, SubmitError};
use crate::dpa::{Completion, Dpa};
use crate::host::{Context, EngineEvent, Task};
use crate::memory::{
    Backing, Buf, Continuation, CopyHandle, Function, PeerMemory, Permissions, Segment, View,
};

/// A receive that the peer has posted.
#[derive(Clone, Copy)]
struct PeerReceive {
    serial: u32,
    address: u64,
    len: u64,
}

/// A running consumer of the peer's.
pub(super) struct PeerConsumer {
    /// Its mmap. The import fails if it has stopped again, or if the system forbids the access.
    memory: Result<Arc<Backing>>,
    longest_immediate: u32,
    receives: VecDeque<PeerReceive>,
}

impl PeerConsumer {
    pub fn new(descriptor: &[u8], longest_immediate: u32) -> Self {
        let memory =
            PeerMemory::import(descriptor).map(|memory| Backing::Peer(memory.into()).into());
        Self { memory, longest_immediate, receives: VecDeque::new() }
    }

    pub fn add_receive(&mut self, serial: u32, address: u64, len: u64) {
        self.receives.push_back(PeerReceive { serial, address, len });
    }
}

/// A send over a connection, which has been given its receive.
pub(super) struct Send {
    pub task: Id<Task>,
    pub from: Segment,
    consumer: u32,
    memory: Result<Arc<Backing>>,
    to: PeerReceive,
}

/// The submits of a producer that have found no receive, with none taken between.
#[derive(Clone, Copy)]
pub(super) struct Refusals {
    pub consumer: u32,
    since: Instant,
    has_warned: bool,
}

/// A producer of a connection or of a message queue.
pub struct Producer {
    /// Its `doca_ctx`.
    pub context: Id<Context>,
    /// What consumers call it.
    pub number: u32,
    pub(super) parent: Parent,
    pub(super) is_running: bool,
    /// The sends whose bytes have yet to be written, oldest first.
    pub(super) sends: VecDeque<Send>,
    /// The oldest one's copy, while that is made outside the lock.
    copying: Option<CopyHandle>,
    pub(super) refusals: Option<Refusals>,
    pub(super) on_dpa: Option<SendQueue>,
    _parent_use: Use,
}

objects!(Producer = "producer");

pub(super) fn check_immediate(len: usize, most: u32, consumer: u32) -> Result<()> {
    require!(
        InvalidValue,
        len <= most as usize,
        "the immediate data has {len} bytes, and the consumer with the id {consumer} takes {most}"
    )
}

impl Send {
    fn start_copy(&self, core: &mut Core, function: Function) -> Result<()> {
        let (Segment { len, .. }, PeerReceive { address, len: room, .. }) = (self.from, self.to);
        require!(
            TooBig,
            len <= room,
            "{len} bytes do not fit in the {room} of the consumer's receive"
        )?;
        if len == 0 {
            return Ok(());
        }
        let from = core.mmaps.access(function).view(self.from, Permissions::LOCAL_READ)?;
        let to = View::of_peer(self.memory.as_ref().map_err(Clone::clone)?, address, len);
        core.copies.copy(
            to.ok_or_else(|| InvalidValue.because("the receive is outside the consumer's mmap"))?,
            from,
        )
    }
}

impl Producer {
    /// Ends the oldest send, and tells the consumer.
    fn complete_oldest(
        &mut self,
        core: &mut Core,
        connection: &ComchConnection,
        outcome: Result<()>,
    ) {
        self.copying = None;
        let Some(Send { task, from, consumer, to, .. }) = self.sends.pop_front() else { return };
        let immediate = &core.host.task(task).map_or(Vec::new(), |task| task.data().bytes.clone());
        let (serial, producer, len, has_failed) =
            (to.serial, self.number, from.len, outcome.is_err());
        connection.send(
            core,
            Frame::ReceiveUsed { consumer, serial, producer, len, has_failed, immediate },
        );
        core.host.complete_task(task, outcome);
    }

    /// The error of a submit that finds no receive. If that lasts, it says so, since programs just try again.
    fn refuse(&mut self, id: Id<Self>, consumer: u32) -> SubmitError {
        let refusals = self.refusals.get_or_insert(Refusals {
            consumer,
            since: clock::now(),
            has_warned: false,
        });
        refusals.consumer = consumer;
        // Inside one process, the stall report says more.
        if let (Parent::Connection(_), Ok(settings)) = (self.parent, settings())
            && clock::now().saturating_duration_since(refusals.since) > settings.stall
            && !std::mem::replace(&mut refusals.has_warned, true)
        {
            let limit = settings.stall;
            warn!(
                "{id} has been refused for {limit:?}: the peer's consumer with the id {consumer} has no receive posted"
            );
        }
        error!(Again, "the consumer with the id {consumer} has no receive posted").into()
    }
}

impl ComchLibrary {
    fn add_producer(
        &mut self,
        core: &mut Core,
        parent: Parent,
        (number, _parent_use): (u32, Use),
        on_dpa: Option<SendQueue>,
    ) -> Result<Id<Producer>> {
        let (context, sends) =
            (core.host.context_create(Self::ID, self.producers.next_id())?, VecDeque::new());
        self.producers.insert(Producer {
            context,
            number,
            parent,
            is_running: false,
            sends,
            copying: None,
            refusals: None,
            on_dpa,
            _parent_use,
        })
    }

    pub fn producer_create(
        &mut self,
        core: &mut Core,
        connection: Id<ComchConnection>,
    ) -> Result<Id<Producer>> {
        let end =
            self.connections.get_mut(connection)?.add_end(connection, self.producers.next_id())?;
        self.add_producer(core, Parent::Connection(connection), end, None)
    }

    pub fn queue_producer_create(
        &mut self,
        core: &mut Core,
        id: Id<MessageQueue>,
    ) -> Result<Id<Producer>> {
        let queue = self.queues.get_mut(id)?;
        let end = queue.add_producer(id, self.producers.next_id())?;
        let on_dpa = queue.settings.producers_dpa.map(|_| SendQueue::default());
        self.add_producer(core, Parent::Queue(id), end, on_dpa)
    }

    pub fn producer(&self, id: Id<Producer>) -> Result<&Producer> {
        self.producers.get(id)
    }

    fn idle_producer_on_dpa(
        &mut self,
        core: &mut Core,
        id: Id<Producer>,
    ) -> Result<&mut SendQueue> {
        let producer = self.producers.get_mut(id)?;
        core.host.idle_context(producer.context)?;
        let why = || {
            error!(
                NotSupported,
                "{id} is on the CPU: only doca_comch_msgq_set_dpa_producer puts producers on the DPA"
            )
        };
        producer.on_dpa.as_mut().ok_or_else(why)
    }

    pub fn producer_set_queue_size(
        &mut self,
        core: &mut Core,
        id: Id<Producer>,
        size: u32,
    ) -> Result<()> {
        let size = check_range("the number of sends", size, limits::QUEUE)?.next_power_of_two();
        self.idle_producer_on_dpa(core, id).map(|queue| queue.size = size)
    }

    pub fn producer_attach(
        &mut self,
        core: &mut Core,
        id: Id<Producer>,
        completion: Id<Completion>,
    ) -> Result<()> {
        let parent = core.dpa.completion(completion)?.add_user(id);
        self.idle_producer_on_dpa(core, id)
            .map(|queue| queue.completion = Some((completion, parent)))
    }

    pub(super) fn put_producer_on_dpa(
        &mut self,
        core: &mut Core,
        id: Id<Producer>,
        dpa: Id<Dpa>,
    ) -> Result<()> {
        self.idle_producer_on_dpa(core, id)?;
        self.check_queue_dpa(self.producers.get(id)?.parent, dpa, |settings| {
            settings.producers_dpa
        })?;
        self.idle_producer_on_dpa(core, id).map(|queue| queue.dpa = dpa)
    }

    /// The handle by which kernels name it.
    pub fn producer_handle(&self, id: Id<Producer>) -> Result<u64> {
        self.dpa_of_producer(id).map(|_| id.raw())
    }

    pub(super) fn start_producer(&mut self, core: &mut Core, id: Id<Producer>) -> Result<Start> {
        let producer = self.producers.get_mut(id)?;
        match &mut producer.on_dpa {
            Some(queue) => queue.start(core, id),
            None => core.host.check_engine(producer.context),
        }?;
        producer.is_running = true;
        Ok(Start::Running)
    }

    pub(super) fn submit_send(
        &mut self,
        core: &mut Core,
        id: Id<Producer>,
        task: Id<Task>,
    ) -> Result<(), SubmitError> {
        let found = core.host.task(task)?;
        let (buf, consumer, immediate_len) =
            (found.operands.source, found.operands.immediate, found.data().bytes.len());
        let from =
            core.bufs.segments(buf, Buf::data, 1).map_err(SubmitError::Malformed)?.segments()[0];
        let fits = from.len <= limits::BUFFER.into();
        require!(InvalidValue, fits, "a send has at most {} bytes", limits::BUFFER)
            .map_err(SubmitError::Malformed)?;
        let post = || {
            let sources = FromIterator::from_iter((from.len > 0).then(|| from.to_buffer()));
            Event::Posted(Post::of_task(
                id.raw(),
                task.raw(),
                "Comch send",
                from.len + immediate_len as u64,
                sources,
            ))
        };
        let Producer { parent, number, .. } = *self.producers.get(id)?;
        match parent {
            Parent::Connection(connection) => {
                let connection = self.connections.get_mut(connection)?;
                connection.check_open()?;
                let unknown = || {
                    error!(
                        NotFound,
                        "the peer has no consumer with the id {consumer}, or has stopped it"
                    )
                };
                let target = connection.peer_consumers.get_mut(&consumer).ok_or_else(unknown)?;
                check_immediate(immediate_len, target.longest_immediate, consumer)?;
                let producer = self.producers.get_mut(id)?;
                let to =
                    target.receives.pop_front().ok_or_else(|| producer.refuse(id, consumer))?;
                observe::emit(post);
                producer.sends.push_back(Send {
                    task,
                    from,
                    consumer,
                    memory: target.memory.clone(),
                    to,
                });
                self.run_sends(core, id);
            }
            Parent::Queue(queue) => {
                InvalidValue.unless(
                    from.len == 0,
                    "a message queue carries only immediate data: pass no buffer",
                )?;
                let target = self.running_consumer(queue, consumer, immediate_len)?;
                if self.consumers.get(target)?.receives() == 0 {
                    return Err(self.producers.get_mut(id)?.refuse(id, consumer));
                }
                observe::emit(post);
                let immediate = core.host.task(task)?.data().bytes.clone();
                let delivered = self.deliver(core, target, number, &immediate, 0);
                core.host.complete_task(task, delivered);
            }
        }
        self.producers.get_mut(id)?.refusals = None;
        Ok(())
    }

    /// Writes the sends to the peer's receives in order, until one has to wait for a large copy.
    pub(super) fn run_sends(&mut self, core: &mut Core, id: Id<Producer>) {
        let Some(producer) = self.producers.find_mut(id) else { return };
        let Parent::Connection(connection) = producer.parent else { return };
        let Some(connection) = self.connections.find(connection) else { return };
        while let Some(send) = producer.sends.front() {
            let outcome = match &producer.copying {
                Some(copying) if let Some(outcome) = copying.outcome() => outcome,
                Some(_) => return,
                None => {
                    let begun = send.start_copy(core, connection.function);
                    producer.copying =
                        core.copies.submit(Continuation { library: Self::ID, token: id.raw() });
                    if producer.copying.is_some() {
                        return;
                    }
                    begun
                }
            };
            producer.complete_oldest(
                core,
                connection,
                outcome.map_err(|error| IoFailed.because(error)),
            );
        }
    }

    pub(super) fn stop_producer(
        &mut self,
        core: &mut Core,
        id: Id<Producer>,
        why: &Error,
    ) -> Result<()> {
        let producer = self.producers.get_mut(id)?;
        producer.copying.take().inspect(|copying| copying.cancel());
        while let (Parent::Connection(connection), false) =
            (producer.parent, producer.sends.is_empty())
        {
            producer.complete_oldest(core, self.connections.get(connection)?, Err(why.clone()));
        }
        if let Some(queue) = &mut producer.on_dpa {
            queue.stop(core, id);
        }
        (producer.is_running, producer.refusals) = (false, None);
        Ok(())
    }

    pub fn producer_destroy(&mut self, core: &mut Core, id: Id<Producer>) -> Result<()> {
        core.host.context_destroy(self.producers.get(id)?.context)?;
        let parent = self.producers.remove(id)?.parent;
        self.on_end_destroyed(core, parent, id.raw())
    }

    pub(super) fn on_end_destroyed(
        &mut self,
        core: &mut Core,
        parent: Parent,
        end: u64,
    ) -> Result<()> {
        match parent {
            Parent::Connection(id) => {
                core.host.push_event(self.connections.get(id)?.context, EngineEvent::MayBeIdle)
            }
            Parent::Queue(id) => self.queues.get_mut(id)?.remove_end(end),
        }
        Ok(())
    }

    /// Has the producers and consumers of a connection whose peer has died fail their tasks, and stop.
    pub(super) fn fail_ends(
        &mut self,
        core: &mut Core,
        connection: Id<ComchConnection>,
        why: &Error,
    ) {
        let is_affected =
            |parent, is_running| is_running && parent == Parent::Connection(connection);
        let producers =
            self.producers.iter().filter(|(_, end)| is_affected(end.parent, end.is_running));
        for (id, context) in Vec::from_iter(producers.map(|(id, end)| (id, end.context))) {
            core.host.fail_context(context, why.clone());
            self.stop_producer(core, id, why)
                .unwrap_or_else(|error| warn!("{id} cannot stop: {error}"));
        }
        let consumers =
            self.consumers.iter().filter(|(_, end)| is_affected(end.parent, end.is_running));
        for id in Vec::from_iter(consumers.map(|(id, _)| id)) {
            self.fail_consumer(core, id, why);
        }
    }
}
