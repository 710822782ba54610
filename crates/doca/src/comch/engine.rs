//! One progress engine with all that it drives: a server or a client with its producers and consumers, or
//! the CPU's end of a message queue.

use std::time::Duration;

use slab::Slab;

use super::callbacks::take_news;
use super::consumer::ConsumerEnd;
use super::endpoint::{CONNECTIONS, Endpoint};
use super::producer::ProducerEnd;
use crate::buf::{Buffers, value_of};
use crate::progress::{
    Context, Driver, Ended, Engine, FromCompletion, Handle, Shared, Slots, take_ended,
};
use crate::resource::{KeepAlive, Label};
use crate::{Buf, Code, DeviceCopy, Error, Result};

/// No event says that a producer has a credit again.
const CREDIT_POLL_INTERVAL: Duration = Duration::from_micros(200);
/// Nor that a kernel has faulted, and one owner reports that a card can lose a notification.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// What a successful operation leaves in its slot.
pub(super) enum Completion {
    /// A message or immediate data. A send leaves none.
    Bytes(Vec<u8>),
    /// The key of a new connection.
    Connected(usize),
    /// The id of a new consumer of the peer's.
    PeerConsumer(u32),
}

impl Completion {
    pub fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        if let Self::Bytes(bytes) = self { bytes } else { Vec::new() }
    }
}

/// A typed message, or the `()` of a send.
impl<T: DeviceCopy> FromCompletion<ComchEngine> for T {
    fn check(completion: &Completion) -> Result<()> {
        value_of::<T>(completion.bytes()).map(drop)
    }

    fn from_completion(_: &Shared<ComchEngine>, completion: Completion, _: Buffers) -> Self {
        value_of(completion.bytes()).expect("its length has been checked")
    }
}

impl FromCompletion<ComchEngine> for Buf {
    fn from_completion(_: &Shared<ComchEngine>, _: Completion, buffers: Buffers) -> Self {
        buffers.into_one()
    }
}

/// The key of a connection, a producer or a consumer.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    Link(usize),
    Producer(usize),
    Consumer(usize),
}

/// Whose task it is, and its key there.
#[derive(Clone, Copy)]
pub(super) struct TaskKey {
    pub owner: Owner,
    pub task: usize,
}

impl TaskKey {
    pub fn pack(self) -> u64 {
        let (kind, key) = match self.owner {
            Owner::Link(key) => (0, key),
            Owner::Producer(key) => (1, key),
            Owner::Consumer(key) => (2, key),
        };
        kind << 62 | (key as u64) << 32 | self.task as u64
    }

    fn unpack(word: u64) -> Self {
        let owner = [Owner::Link, Owner::Producer, Owner::Consumer][(word >> 62) as usize];
        Self { owner: owner((word << 2 >> 34) as usize), task: word as u32 as usize }
    }
}

/// Whether a submit that has failed so may succeed later.
pub(super) fn is_temporary(error: &Error) -> bool {
    matches!(error.code(), Some(Code::AGAIN | Code::NO_MEMORY))
}

/// The streams that have been closed, for reuse.
#[derive(Default)]
pub(super) struct Streams(Vec<usize>);

impl Streams {
    pub fn open(&mut self, slots: &mut Slots<Completion>) -> usize {
        self.0.pop().unwrap_or_else(|| slots.add_stream())
    }

    fn close(&mut self, stream: usize, slots: &mut Slots<Completion>) {
        slots.take_unclaimed(stream);
        self.0.push(stream);
    }
}

pub(super) struct ComchEngine {
    /// That of the endpoint, or of the one end of a message queue.
    pub context: Context,
    pub slots: Slots<Completion>,
    pub streams: Streams,
    pub producers: Slab<ProducerEnd>,
    pub consumers: Slab<ConsumerEnd>,
    pub endpoint: Option<Endpoint>,
    /// For a message queue, the DPA context whose fault ends it.
    pub dpa: Option<Label>,
}

impl ComchEngine {
    pub fn new(context: Context, endpoint: Option<Endpoint>, dpa: Option<Label>) -> Self {
        let (streams, producers, consumers) = Default::default();
        Self { context, slots: Slots::new(1), streams, producers, consumers, endpoint, dpa }
    }

    /// The endpoint of an engine that has one, and the slots.
    pub fn split(&mut self) -> (&mut Endpoint, &mut Slots<Completion>) {
        (self.endpoint.as_mut().expect("a connection has an endpoint"), &mut self.slots)
    }

    pub fn add_consumer(&mut self, mut consumer: ConsumerEnd) -> usize {
        let key = self.consumers.vacant_key();
        consumer.stream = self.streams.open(&mut self.slots);
        consumer.refill(key, false, &mut self.slots);
        self.consumers.insert(consumer)
    }

    /// Reserves a slot for the next outcome of a stream. If there is none and the stream has an `end`, it fails.
    pub fn next_of(&mut self, stream: usize, end: Option<Error>) -> usize {
        let slot = self.slots.reserve_next(stream);
        end.inspect(|error| self.slots.fail_waiting(stream, error));
        slot
    }

    /// Reserves a slot for the next message of a consumer.
    pub fn receive(&mut self, key: usize) -> usize {
        let slot = self.next_of(self.consumers[key].stream, self.consumers[key].end.clone());
        self.consumers[key].refill(key, false, &mut self.slots);
        slot
    }

    /// Stops the producers and consumers of a connection, or of the message queue.
    fn stop_ends(&mut self, link: Option<usize>, error: &Error) {
        let slots = &mut self.slots;
        let producers = Vec::from_iter(
            self.producers
                .iter_mut()
                .filter(|(_, it)| it.link == link)
                .map(|(_, it)| it.stop(error, slots)),
        );
        let consumers = self
            .consumers
            .iter_mut()
            .filter(|(_, it)| it.link == link)
            .map(|(_, it)| it.stop(error, slots));
        producers
            .into_iter()
            .chain(consumers)
            .filter_map(Result::err)
            .for_each(|error| log::error!("{error}"));
    }

    fn disconnect(&mut self, key: usize) -> Result<()> {
        self.endpoint.as_mut().map_or(Ok(()), |endpoint| endpoint.disconnect(key, &self.context))
    }

    /// Disconnects the clients that the program has not accepted, now and from now on.
    pub fn refuse_clients(&mut self) -> Result<()> {
        self.split().0.is_refusing = true;
        self.slots.take_unclaimed(CONNECTIONS).into_iter().try_for_each(|client| {
            let Completion::Connected(key) = client else { return Ok(()) };
            self.stop(Owner::Link(key)).and_then(|()| self.destroy(Owner::Link(key)))
        })
    }

    fn on_task_ended(&mut self, Ended { key, status, immediate }: Ended) {
        let TaskKey { owner, task } = TaskKey::unpack(key);
        match owner {
            Owner::Link(key) => {
                let (endpoint, slots) = self.split();
                endpoint.on_sent(key, task, status, slots);
            }
            Owner::Producer(key) => self.producers[key].on_sent(task, status, &mut self.slots),
            Owner::Consumer(key) => {
                self.consumers[key].on_received(task, status, immediate, &mut self.slots)
            }
        }
    }

    fn is_sending(&self, owner: Owner) -> bool {
        match owner {
            Owner::Link(key) => {
                self.endpoint.as_ref().is_some_and(|endpoint| endpoint.links[key].is_sending())
            }
            Owner::Producer(key) => {
                self.producers[key].is_waiting() || self.producers[key].has_tasks()
            }
            Owner::Consumer(_) => false,
        }
    }

    fn has_stopped(&self, owner: Owner) -> bool {
        match owner {
            Owner::Link(_) => !self.is_sending(owner),
            Owner::Producer(key) => {
                !self.is_sending(owner) && self.producers[key].context.is_idle()
            }
            Owner::Consumer(key) => {
                !self.consumers[key].has_tasks() && self.consumers[key].context.is_idle()
            }
        }
    }

    fn stop(&mut self, owner: Owner) -> Result<()> {
        match owner {
            Owner::Link(key) => {
                let (endpoint, slots) = self.split();
                endpoint.end_link(key, Error::closed_here(), slots);
                self.disconnect(key)
            }
            Owner::Producer(key) => {
                self.producers[key].stop(&Error::closed_here(), &mut self.slots)
            }
            Owner::Consumer(key) => {
                self.consumers[key].stop(&Error::closed_here(), &mut self.slots)
            }
        }
    }

    fn destroy(&mut self, owner: Owner) -> Result<()> {
        match owner {
            Owner::Link(key) => {
                let link = self.split().0.links.remove(key);
                [link.messages, link.peer_consumers]
                    .into_iter()
                    .for_each(|stream| self.streams.close(stream, &mut self.slots));
                Ok(())
            }
            Owner::Producer(key) => self.producers.remove(key).close(),
            Owner::Consumer(key) => {
                self.streams.close(self.consumers[key].stream, &mut self.slots);
                self.consumers.remove(key).close()
            }
        }
    }
}

/// The handle of a connection, or of a producer or a consumer that keeps its `connection` open. Its last clone
/// first waits for what has been queued to be sent.
pub(super) fn handle_of(
    parent: &Shared<ComchEngine>,
    owner: Owner,
    connection: Option<KeepAlive>,
) -> Handle<ComchEngine> {
    parent.child(move |driver| tear_down(driver, owner)).closed_by(move |driver, object| {
        let sent = wait_until(driver, "the peer has not taken the last sends", |engine| {
            !engine.is_sending(owner)
        });
        sent.and(KeepAlive::close_all([object].into_iter().chain(connection)))
    })
}

fn wait_until(
    driver: &Driver<ComchEngine>,
    otherwise: &'static str,
    is_done: impl Fn(&ComchEngine) -> bool,
) -> Result<()> {
    let is_done = driver.with(|engine| is_done(engine)) || driver.drain(is_done);
    if is_done { Ok(()) } else { Err(Error::timeout(otherwise, ComchEngine::DRAIN_LIMIT)) }
}

fn tear_down(driver: &Driver<ComchEngine>, owner: Owner) -> Result<()> {
    driver.with(|engine| engine.stop(owner))?;
    wait_until(driver, ComchEngine::DRAIN_TIMEOUT_MESSAGE, |engine| engine.has_stopped(owner))?;
    driver.with(|engine| engine.destroy(owner))
}

impl Engine for ComchEngine {
    type Completion = Completion;

    const DRAIN_LIMIT: Duration = Duration::from_secs(5);
    const DRAIN_TIMEOUT_MESSAGE: &str = "a Comch context has not stopped";

    fn context(&self) -> &Context {
        &self.context
    }

    fn slots(&self) -> &Slots<Completion> {
        &self.slots
    }

    fn slots_mut(&mut self) -> &mut Slots<Completion> {
        &mut self.slots
    }

    fn progress(&mut self) -> bool {
        let has_progressed = self.context.progress();
        let (ended, mut news) = (take_ended(), take_news());
        if let Some(endpoint) = &mut self.endpoint
            && (endpoint.is_starting || news.is_empty())
        {
            news.extend(endpoint.poll_client(&self.context, &mut self.slots));
        }
        ended.into_iter().for_each(|ended| self.on_task_ended(ended));
        for (raw, news) in news {
            let endpoint = self.endpoint.as_mut().expect("only an endpoint has news");
            if let Some(key) = endpoint.on_news(raw, news, &mut self.slots, &mut self.streams)
                && let Some(error) = endpoint.links[key].end.clone()
            {
                self.stop_ends(Some(key), &error);
                // The peer must not go on sending. A server's producers and consumers prevent this, until
                // the program has dropped them, so it is tried again for each message.
                self.disconnect(key).ok();
            }
            if self.split().0.is_refusing {
                self.refuse_clients().unwrap_or_else(|error| log::error!("{error}"));
            }
        }
        if let Some(endpoint) = self.endpoint.as_mut().filter(|endpoint| endpoint.waiting > 0) {
            let keys = Vec::from_iter(endpoint.links.iter().map(|(key, _)| key));
            keys.into_iter().for_each(|key| endpoint.submit_backlog(key, &mut self.slots));
        }
        if !has_progressed && let Some(Err(fault)) = self.dpa.as_ref().map(Label::check_alive) {
            self.dpa = None;
            self.stop_ends(None, &fault);
        }
        self.producers.iter_mut().for_each(|(key, producer)| {
            producer.submit_backlog(key, !has_progressed, &mut self.slots)
        });
        self.consumers
            .iter_mut()
            .for_each(|(key, consumer)| consumer.refill(key, !has_progressed, &mut self.slots));
        has_progressed
    }

    fn is_paused(&self) -> bool {
        self.endpoint.as_ref().is_some_and(|endpoint| endpoint.is_paused(&self.slots))
    }

    fn poll_interval(&self) -> Option<Duration> {
        let needs_credit = self.producers.iter().any(|(_, producer)| producer.is_waiting());
        Some(if needs_credit { CREDIT_POLL_INTERVAL } else { POLL_INTERVAL })
    }

    fn before_stop(&mut self) {
        self.stop_ends(None, &Error::closed_here());
    }

    fn has_background_work(&self) -> bool {
        self.endpoint.as_ref().is_some_and(|endpoint| endpoint.waiting > 0)
            || self.producers.iter().any(|(_, producer)| producer.is_waiting())
            || self.consumers.iter().any(|(_, consumer)| consumer.is_starting())
    }

    fn has_operations(&self) -> bool {
        self.endpoint.iter().flat_map(|endpoint| &endpoint.links).any(|(_, link)| link.is_sending())
            || self.producers.iter().any(|(_, producer)| producer.has_tasks())
            || self.consumers.iter().any(|(_, consumer)| consumer.has_tasks())
    }

    fn close(self) -> Result<()> {
        drop((self.producers, self.consumers, self.endpoint));
        self.context.close()
    }
}
