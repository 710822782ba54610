//! Consumers, whose posted receives are the credits of producers.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{
    ComchConnection, ComchLibrary, ConsumerCompletion, DEFAULT_QUEUE, Frame, MessageQueue, Parent,
    check_range, limits,
};
use crate::base::observe::Event;
use crate::base::prelude::*;
use crate::device::{Core, LibraryId, Start, SubmitError};
use crate::dpa::Dpa;
use crate::host::{Context, ContextState, EngineEvent, Task};
use crate::memory::{Buf, Mmap, PciExport, Permissions, Segment};

/// A receive of the host's.
pub(super) struct Receive {
    serial: u32,
    /// `None` if the program has freed it. A producer uses it all the same.
    pub task: Option<Id<Task>>,
    pub room: Segment,
}

/// What only a consumer on the DPA has.
pub(super) struct OnDpa {
    /// Null until its data path has been given to the DPA.
    pub dpa: Id<Dpa>,
    /// With the user data of its elements.
    pub completion: Option<(Id<ConsumerCompletion>, u32, Use)>,
    pub most_receives: u32,
    /// How many receives kernels have posted.
    pub receives: u32,
}

/// A consumer of a connection or of a message queue.
pub struct Consumer {
    /// Its `doca_ctx`.
    pub context: Id<Context>,
    /// What producers call it.
    pub number: u32,
    /// The most immediate data that it takes.
    pub longest_immediate: u32,
    pub(super) parent: Parent,
    pub(super) is_running: bool,
    /// For a connection, the mmap that holds its buffers.
    mmap: Id<Mmap>,
    /// It lets the peer's producers write to that, until the consumer stops.
    export: Option<Arc<PciExport>>,
    pub(super) posted: VecDeque<Receive>,
    next_serial: u32,
    pub(super) on_dpa: Option<OnDpa>,
    _parents: Vec<Use>,
}

objects!(Consumer = "consumer");

impl Consumer {
    /// How many receives no producer has used.
    pub(super) fn receives(&self) -> usize {
        self.on_dpa.as_ref().map_or(self.posted.len(), |on_dpa| on_dpa.receives as usize)
    }

    pub(super) fn withdraw(&mut self, task: Id<Task>) {
        self.posted.iter_mut().for_each(|receive| _ = receive.task.take_if(|own| *own == task));
    }

    /// A producer of the peer's has written `len` bytes to a receive, or has failed to.
    pub(super) fn on_receive_used(
        &mut self,
        core: &mut Core,
        serial: u32,
        producer: u32,
        len: Option<u64>,
        immediate: &[u8],
    ) {
        let place = self.posted.iter().position(|receive| receive.serial == serial);
        let Some(receive) = place.and_then(|place| self.posted.remove(place)) else { return };
        let room = receive.room.len;
        let failed = || {
            error!(
                IoFailed,
                "the send of producer {producer} has failed: it may not fit in the {room} bytes of this receive"
            )
        };
        receive.complete(
            core,
            producer,
            len.filter(|&len| len <= room).ok_or_else(failed),
            immediate,
        );
    }
}

impl Receive {
    /// Ends it, with `len` bytes in its buffer.
    pub fn complete(self, core: &mut Core, producer: u32, len: Result<u64>, immediate: &[u8]) {
        let Some((id, task)) = self.task.and_then(|id| Some((id, core.host.task(id).ok()?))) else {
            return;
        };
        task.operands.immediate = producer;
        immediate.clone_into(&mut task.data().bytes);
        if let Ok(len) = len {
            core.bufs.append_data(task.operands.destination, len);
            observe::emit(|| Event::HostReceived {
                name: "Comch receive",
                len: len + immediate.len() as u64,
            });
        }
        core.host.complete_task(id, len.map(drop));
    }
}

impl ComchLibrary {
    fn add_consumer(
        &mut self,
        core: &mut Core,
        parent: Parent,
        number: u32,
        mmap: Id<Mmap>,
        _parents: Vec<Use>,
    ) -> Result<Id<Consumer>> {
        self.consumers.insert(Consumer {
            context: core.host.context_create(Self::ID, self.consumers.next_id())?,
            number,
            longest_immediate: limits::IMMEDIATE,
            parent,
            is_running: false,
            mmap,
            export: None,
            posted: VecDeque::new(),
            next_serial: 0,
            on_dpa: None,
            _parents,
        })
    }

    /// Makes a consumer whose buffers lie in `mmap`.
    pub fn consumer_create(
        &mut self,
        core: &mut Core,
        connection: Id<ComchConnection>,
        mmap: Id<Mmap>,
    ) -> Result<Id<Consumer>> {
        let id = self.consumers.next_id();
        let mmap_use = core.mmaps.add_user(mmap, id)?;
        let (number, parent) = self.connections.get_mut(connection)?.add_end(connection, id)?;
        self.add_consumer(
            core,
            Parent::Connection(connection),
            number,
            mmap,
            vec![parent, mmap_use],
        )
    }

    pub fn queue_consumer_create(
        &mut self,
        core: &mut Core,
        id: Id<MessageQueue>,
    ) -> Result<Id<Consumer>> {
        let queue = self.queues.get_mut(id)?;
        let (number, parent) = queue.add_consumer(id, self.consumers.next_id())?;
        let on_dpa = |_| OnDpa {
            dpa: Id::NULL,
            completion: None,
            most_receives: DEFAULT_QUEUE,
            receives: 0,
        };
        let on_dpa = queue.settings.consumers_dpa.map(on_dpa);
        let consumer =
            self.add_consumer(core, Parent::Queue(id), number, Id::NULL, vec![parent])?;
        self.consumers.get_mut(consumer)?.on_dpa = on_dpa;
        Ok(consumer)
    }

    pub fn consumer(&self, id: Id<Consumer>) -> Result<&Consumer> {
        self.consumers.get(id)
    }

    fn idle_consumer(&mut self, core: &mut Core, id: Id<Consumer>) -> Result<&mut Consumer> {
        let consumer = self.consumers.get_mut(id)?;
        core.host.idle_context(consumer.context).map(|_| consumer)
    }

    fn idle_consumer_on_dpa(&mut self, core: &mut Core, id: Id<Consumer>) -> Result<&mut OnDpa> {
        let why = || {
            error!(
                NotSupported,
                "{id} is on the CPU: only doca_comch_msgq_set_dpa_consumer puts consumers on the DPA"
            )
        };
        self.idle_consumer(core, id)?.on_dpa.as_mut().ok_or_else(why)
    }

    pub fn consumer_set_immediate_len(
        &mut self,
        core: &mut Core,
        id: Id<Consumer>,
        len: u32,
    ) -> Result<()> {
        let consumer = self.idle_consumer(core, id)?;
        let most =
            if consumer.on_dpa.is_some() { limits::IMMEDIATE_TO_DPA } else { limits::IMMEDIATE };
        require!(
            InvalidValue,
            len <= most,
            "{id} can take {most} bytes of immediate data, not {len}"
        )?;
        if len > limits::IMMEDIATE && report::is_strict() {
            report::caution(format!(
                "{id} takes {len} bytes of immediate data. DOCA's guide allows {}, though one owner sends 60 to the DPA",
                limits::IMMEDIATE
            ));
        }
        consumer.longest_immediate = len;
        Ok(())
    }

    pub fn consumer_set_queue_size(
        &mut self,
        core: &mut Core,
        id: Id<Consumer>,
        size: u32,
    ) -> Result<()> {
        let size = check_range("the number of receives", size, limits::QUEUE)?.next_power_of_two();
        self.idle_consumer_on_dpa(core, id).map(|on_dpa| on_dpa.most_receives = size)
    }

    pub fn consumer_set_completion(
        &mut self,
        core: &mut Core,
        id: Id<Consumer>,
        completion: Id<ConsumerCompletion>,
        user_data: u32,
    ) -> Result<()> {
        self.idle_consumer_on_dpa(core, id)?.completion = None;
        let parent = self.completions.get(completion)?.add_consumer(completion, id)?;
        self.idle_consumer_on_dpa(core, id)
            .map(|on_dpa| on_dpa.completion = Some((completion, user_data, parent)))
    }

    pub(super) fn put_consumer_on_dpa(
        &mut self,
        core: &mut Core,
        id: Id<Consumer>,
        dpa: Id<Dpa>,
    ) -> Result<()> {
        self.idle_consumer_on_dpa(core, id)?;
        self.check_queue_dpa(self.consumers.get(id)?.parent, dpa, |settings| {
            settings.consumers_dpa
        })?;
        self.idle_consumer_on_dpa(core, id).map(|on_dpa| on_dpa.dpa = dpa)
    }

    /// The handle by which kernels name it.
    pub fn consumer_handle(&self, id: Id<Consumer>) -> Result<u64> {
        self.dpa_of_consumer(id).map(|_| id.raw())
    }

    pub(super) fn start_consumer(&mut self, core: &mut Core, id: Id<Consumer>) -> Result<Start> {
        let consumer = self.consumers.get_mut(id)?;
        match &mut consumer.on_dpa {
            None => core.host.check_engine(consumer.context)?,
            Some(OnDpa { dpa, completion, receives, .. }) => {
                require!(
                    BadState,
                    *dpa != Id::NULL,
                    "{id} has no data path: call doca_ctx_set_datapath_on_dpa"
                )?;
                let lacking = || {
                    error!(
                        BadState,
                        "{id} has no completion: call doca_comch_consumer_set_completion"
                    )
                };
                let &(completion, ..) = completion.as_ref().ok_or_else(lacking)?;
                self.completions.get(completion)?.check_fits(
                    core,
                    completion,
                    *dpa,
                    consumer.longest_immediate,
                )?;
                *receives = 0;
            }
        }
        let Parent::Connection(connection) = consumer.parent else {
            consumer.is_running = true;
            return Ok(Start::Running);
        };
        let connection = self.connections.get_mut(connection)?;
        connection.check_open()?;
        let is_writable =
            core.mmaps.get(consumer.mmap)?.permissions().contains(Permissions::PCI_READ_WRITE);
        require!(
            NotPermitted,
            is_writable,
            "{} needs the permission PCI_READ_WRITE for {id}",
            consumer.mmap
        )?;
        let memory = consumer
            .export
            .insert(core.mmaps.lend_pci_export(consumer.mmap, connection.function)?)
            .descriptor();
        let (number, longest_immediate) = (consumer.number, consumer.longest_immediate);
        connection
            .send(core, Frame::ConsumerStarted { consumer: number, longest_immediate, memory });
        connection.consumers.insert(number, id);
        consumer.is_running = true;
        core.host.push_event(consumer.context, EngineEvent::StateChanged(ContextState::Running));
        Ok(Start::Starting)
    }

    pub(super) fn submit_receive(
        &mut self,
        core: &mut Core,
        id: Id<Consumer>,
        task: Id<Task>,
    ) -> Result<(), SubmitError> {
        let (consumer, buf) =
            (self.consumers.get_mut(id)?, core.host.task(task)?.operands.destination);
        let room =
            core.bufs.segments(buf, Buf::tailroom, 1).map_err(SubmitError::Malformed)?.segments()
                [0];
        let serial = consumer.next_serial;
        if let Parent::Connection(connection) = consumer.parent {
            let (connection, mmap) = (self.connections.get(connection)?, consumer.mmap);
            let is_inside = buf == Id::NULL || room.mmap == mmap;
            require!(
                InvalidValue,
                is_inside,
                "the buffer is in {}, and {id} has {mmap}",
                room.mmap
            )
            .map_err(SubmitError::Malformed)?;
            // It has failed, and the program has yet to learn of that.
            if let Some(error) = connection.end.clone().filter(|_| !consumer.is_running) {
                return Err(SubmitError::Malformed(error));
            }
            let Segment { address, len, .. } = room;
            connection.send(
                core,
                Frame::ReceivePosted { consumer: consumer.number, serial, address, len },
            );
        }
        consumer.next_serial = serial.wrapping_add(1);
        consumer.posted.push_back(Receive { serial, task: Some(task), room });
        let parent = consumer.parent;
        self.on_receives_posted(core, parent);
        Ok(())
    }

    /// Has a consumer stop itself, since nothing more can reach it.
    pub(super) fn fail_consumer(&mut self, core: &mut Core, id: Id<Consumer>, why: &Error) {
        match self.stop_consumer(core, id, why).and_then(|()| self.consumers.get(id)) {
            Ok(consumer) => core.host.fail_context(consumer.context, why.clone()),
            Err(error) => warn!("{id} cannot stop: {error}"),
        }
    }

    /// Fails its receives. When this has succeeded, no producer writes to their buffers.
    pub(super) fn stop_consumer(
        &mut self,
        core: &mut Core,
        id: Id<Consumer>,
        why: &Error,
    ) -> Result<()> {
        let consumer = self.consumers.get_mut(id)?;
        consumer.export.as_deref().map(PciExport::revoke).transpose()?;
        (consumer.export, consumer.is_running) = (None, false);
        consumer
            .posted
            .drain(..)
            .for_each(|receive| receive.complete(core, 0, Err(why.clone()), &[]));
        if let Parent::Connection(connection) = consumer.parent {
            let connection = self.connections.get_mut(connection)?;
            if connection.consumers.remove(&consumer.number).is_some() {
                connection.send(core, Frame::ConsumerStopped { consumer: consumer.number });
            }
        }
        Ok(())
    }

    pub fn consumer_destroy(&mut self, core: &mut Core, id: Id<Consumer>) -> Result<()> {
        core.host.context_destroy(self.consumers.get(id)?.context)?;
        let parent = self.consumers.remove(id)?.parent;
        self.on_end_destroyed(core, parent, id.raw())
    }
}
