//! DOCA Comch: messages between host and DPU, and between the CPU and the DPA of one side.
//!
//! An [`endpoint`] is a server or a client. Its [`connection`]s carry short messages over a PCI link. A
//! [`producer`] fills the receives of a [`consumer`]: across a connection it writes straight into the peer's
//! memory, and in a [`queue`] it passes immediate data inside this process. [`kernel`] has the DPA's calls.

mod connection;
mod consumer;
mod credits;
mod diagnosis;
mod endpoint;
mod frame;
mod kernel;
mod producer;
mod queue;

use std::any::Any;

pub use connection::{ComchConnection, Counters};
pub use consumer::Consumer;
pub use endpoint::{ComchEndpoint, ComchHandlers, ComchRole, ComchSettings};
pub use frame::Frame;
pub use kernel::KernelSend;
pub use producer::Producer;
pub use queue::{CompletionSettings, ConsumerCompletion, MessageQueue, QueueSettings};

use crate::base::prelude::*;
use crate::device::{Core, Library, LibraryId, Reported, Start, SubmitError};
use crate::dpa::Dpa;
use crate::fabric::{PciEvent, PciLink};
use crate::host::{Engine, Task};
use crate::memory::Segment;

/// Comch's limits. Where a card's is not known, this has one that no known program exceeds.
pub mod limits {
    /// The most bytes of a connection's message.
    pub const MESSAGE: u32 = 4080;
    /// The most bytes of a server's name, with its final NUL.
    pub const NAME: u32 = 120;
    /// The most clients of one server.
    pub const CLIENTS: u32 = 512;
    /// The most tasks of a context, and the most entries of any queue.
    pub const QUEUE: u32 = 1 << 16;
    /// The most producers, or consumers, of a connection or a message queue.
    pub const ENDS: u32 = 1024;
    /// The most bytes of one of a producer's sends.
    pub const BUFFER: u32 = 1 << 30;
    /// The most bytes of immediate data, by DOCA's guide.
    pub const IMMEDIATE: u32 = 32;
    /// The most that are accepted towards the DPA, where one owner sends 60.
    pub const IMMEDIATE_TO_DPA: u32 = 64;
}

/// The size of a queue that the program has not set.
const DEFAULT_QUEUE: u32 = 64;

fn check_range(what: &str, value: u32, most: u32) -> Result<u32> {
    require!(InvalidValue, (1..=most).contains(&value), "{what} is {value}: it may be 1 to {most}")
        .map(|()| value)
}

/// What a producer or a consumer belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Parent {
    Connection(Id<ComchConnection>),
    Queue(Id<MessageQueue>),
}

/// One of the library's contexts.
enum Object {
    Endpoint(Id<ComchEndpoint>),
    Producer(Id<Producer>),
    Consumer(Id<Consumer>),
}

#[derive(Default)]
pub struct ComchLibrary {
    endpoints: Table<ComchEndpoint>,
    connections: Table<ComchConnection>,
    producers: Table<Producer>,
    consumers: Table<Consumer>,
    queues: Table<MessageQueue>,
    completions: Table<ConsumerCompletion>,
}

impl LibraryId for ComchLibrary {
    const ID: u8 = 4;
}

impl ComchLibrary {
    fn object(&self, raw: u64) -> Object {
        match (self.producers.find(Id::from_raw(raw)), self.consumers.find(Id::from_raw(raw))) {
            (Some(_), _) => Object::Producer(Id::from_raw(raw)),
            (_, Some(_)) => Object::Consumer(Id::from_raw(raw)),
            _ => Object::Endpoint(Id::from_raw(raw)),
        }
    }
}

impl Library for ComchLibrary {
    fn start(&mut self, core: &mut Core, object: u64) -> Result<Start> {
        match self.object(object) {
            Object::Endpoint(id) => self.start_endpoint(core, id),
            Object::Producer(id) => self.start_producer(core, id),
            Object::Consumer(id) => self.start_consumer(core, id),
        }
    }

    fn stop(&mut self, core: &mut Core, object: u64) -> Result<Option<Box<dyn Any>>> {
        let why = crate::base::ErrorKind::SHUTDOWN
            .because("the task was flushed: its context was stopped");
        match self.object(object) {
            Object::Endpoint(id) => self.stop_endpoint(core, id),
            Object::Producer(id) => self.stop_producer(core, id, &why),
            Object::Consumer(id) => self.stop_consumer(core, id, &why),
        }?;
        Ok(None)
    }

    fn is_busy(&self, object: u64) -> bool {
        self.has_ends(Id::from_raw(object))
    }

    fn set_dpa(&mut self, core: &mut Core, object: u64, dpa: Id<Dpa>) -> Result<()> {
        match self.object(object) {
            Object::Endpoint(id) => Err(error!(NotSupported, "{id} has no data path on the DPA")),
            Object::Producer(id) => self.put_producer_on_dpa(core, id, dpa),
            Object::Consumer(id) => self.put_consumer_on_dpa(core, id, dpa),
        }
    }

    /// DOCA does not say that Comch holds a task back until a flush, so each starts at once.
    fn submit(
        &mut self,
        core: &mut Core,
        object: u64,
        task: Id<Task>,
        _: bool,
    ) -> Result<(), SubmitError> {
        match self.object(object) {
            Object::Endpoint(id) => Ok(self.submit_message(core, id, task)?),
            Object::Producer(id) => self.submit_send(core, id, task),
            Object::Consumer(id) => self.submit_receive(core, id, task),
        }
    }

    fn withdraw(&mut self, object: u64, task: Id<Task>) -> bool {
        self.consumers
            .find_mut(Id::from_raw(object))
            .map(|consumer| consumer.withdraw(task))
            .is_some()
    }

    fn report(&mut self, core: &mut Core, object: u64, _: u8) -> Result<Reported> {
        self.report_next(core, Id::from_raw(object))
    }

    fn resume(&mut self, core: &mut Core, token: u64) {
        self.run_sends(core, Id::from_raw(token));
        self.run_kernel_sends(core, Id::from_raw(token));
    }

    fn on_pci(&mut self, core: &mut Core, object: u64, link: Id<PciLink>, event: PciEvent) {
        match event {
            PciEvent::Accepted => self.accept(core, Id::from_raw(object), link),
            PciEvent::Frame(frame) => self.on_connection_frame(core, Id::from_raw(object), frame),
            PciEvent::Drained => {
                if let Some(connection) = self.connections.find_mut(Id::from_raw(object)) {
                    connection.complete_written(core);
                }
            }
            PciEvent::Closed(error) => self.on_peer_gone(core, Id::from_raw(object), error),
        }
    }

    fn describe(&self, core: &Core, report: &mut StallReport) {
        self.describe_all(core, report);
    }

    fn awaits_callback_in_vain(&self, core: &Core, engine: Id<Engine>) -> bool {
        self.has_refused_producer(core, engine)
    }

    fn peer_may_end_wait(&self, _: &Core, is_polled: bool) -> bool {
        is_polled
            && self.connections.iter().any(|(_, it)| it.end.is_none() && !it.consumers.is_empty())
    }

    fn engines_of_peers(&self, core: &Core) -> Vec<Id<Engine>> {
        let is_open = |parent| match parent {
            Parent::Connection(id) => self.connections.find(id).is_some_and(|it| it.end.is_none()),
            Parent::Queue(_) => false,
        };
        let endpoints = self.endpoints.iter().filter(|(_, it)| it.may_hear_from_peer());
        let producers = self.producers.iter().filter(|(_, it)| is_open(it.parent));
        let consumers = self.consumers.iter().filter(|(_, it)| is_open(it.parent));
        let contexts = endpoints
            .map(|(_, it)| it.context)
            .chain(producers.map(|(_, it)| it.context))
            .chain(consumers.map(|(_, it)| it.context));
        contexts.filter_map(|context| core.host.find_context(context)?.engine()).collect()
    }

    fn find_work(&self, core: &Core, is_wanted: &dyn Fn(Segment) -> bool) -> Option<String> {
        self.name_work(core, is_wanted)
    }

    fn census(&self) -> Vec<(&'static str, usize)> {
        let Self { endpoints, producers, consumers, queues, completions, .. } = self;
        vec![
            endpoints.census(),
            producers.census(),
            consumers.census(),
            queues.census(),
            completions.census(),
        ]
    }

    fn child_count(&self) -> usize {
        self.connections.len()
    }
}
