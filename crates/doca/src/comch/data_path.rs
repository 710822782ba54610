//! Producers and consumers of a connection, which move whole buffers.

use doca_sys as sys;

use super::Connection;
use super::consumer::{ConsumerEnd, Supply};
use super::engine::{ComchEngine, Completion, Owner, handle_of};
use super::producer::ProducerEnd;
use crate::buf::{Buffers, bytes_of};
use crate::progress::{FromCompletion, Handle, Shared};
use crate::{Access, Buf, BufPool, DeviceCopy, Mmap, Pending, Result, assert_queue_message};

/// What a producer calls a consumer of the peer's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConsumerId(pub u32);

/// Sends buffers to one consumer of the peer's. A send waits until that has a receive posted.
#[derive(Clone, Debug)]
#[doc(alias = "doca_comch_producer")]
pub struct Producer {
    handle: Handle<ComchEngine>,
    key: usize,
}

/// Receives what the peer's producers send, into buffers of its own.
#[derive(Clone, Debug)]
#[doc(alias = "doca_comch_consumer")]
pub struct Consumer {
    handle: Handle<ComchEngine>,
    key: usize,
    id: ConsumerId,
}

/// What a [`Consumer`] has received.
#[derive(Debug)]
#[non_exhaustive]
pub struct Received {
    /// The data. Dropping the buffer posts it again, which gives the producer a credit.
    pub buf: Buf,
    /// The immediate data that came with it.
    pub immediate: Vec<u8>,
}

impl FromCompletion<ComchEngine> for Received {
    fn from_completion(_: &Shared<ComchEngine>, completion: Completion, buffers: Buffers) -> Self {
        Self { buf: buffers.into_one(), immediate: completion.into_bytes() }
    }
}

impl FromCompletion<ComchEngine> for ConsumerId {
    fn from_completion(_: &Shared<ComchEngine>, completion: Completion, _: Buffers) -> Self {
        let Completion::PeerConsumer(id) = completion else {
            unreachable!("the stream has only ids")
        };
        Self(id)
    }
}

impl Connection {
    /// A handle of a producer or a consumer, which keeps the connection open.
    fn handle_of(&self, end: Owner) -> Handle<ComchEngine> {
        handle_of(&self.handle, end, Some(self.handle.keep_alive.keep()))
    }

    /// Starts a consumer with `count` buffers of `size` bytes, and tells the peer of it.
    pub fn consumer(&self, count: u32, size: usize) -> Result<Consumer> {
        let device = self.handle.driver.with(|engine| engine.split().0.device.clone());
        let mmap = Mmap::<u8, _>::for_host_only(
            &device,
            size.saturating_mul(count as usize),
            Access::PCI_READ_WRITE,
        )?;
        let memory = mmap.resource.clone();
        let supply = Supply {
            pool: BufPool::from_buf(Buf::from_mmap(mmap), size)?,
            waker: self.handle.driver.clone().into(),
        };
        let (key, id) = self.handle.driver.with(|engine| {
            let (raw, context) = (engine.split().0.links[self.key].raw()?, &engine.context);
            let (label, pe) =
                (context.label().sibling("a Comch consumer"), context.progress_engine());
            let consumer = create!(
                label,
                doca_comch_consumer_create(raw, memory.raw()),
                doca_comch_consumer_destroy,
                [memory, pe]
            )?;
            let id = get!(consumer, doca_comch_consumer_get_id(consumer.raw()))?;
            let context = context.sibling(&consumer, sys::doca_comch_consumer_as_ctx)?;
            ConsumerEnd::start(consumer, context, Some(self.key), count, Some(supply))
                .map(|end| (engine.add_consumer(end), id))
        })?;
        Ok(Consumer { handle: self.handle_of(Owner::Consumer(key)), key, id: ConsumerId(id) })
    }

    /// Waits for the next consumer that the peer starts.
    pub fn peer_consumer(&self) -> Pending<ConsumerId> {
        let slot = self.handle.driver.with(|engine| {
            let link = &engine.split().0.links[self.key];
            let (stream, end) = (link.peer_consumers, link.end.clone());
            engine.next_of(stream, end)
        });
        Pending::new(&self.handle, slot, "the wait for a consumer of the peer's")
    }

    /// Starts a producer for a consumer that [`peer_consumer`](Self::peer_consumer) has given.
    pub fn producer(&self, consumer: ConsumerId) -> Result<Producer> {
        let key = self.handle.driver.with(|engine| {
            let (raw, context) = (engine.split().0.links[self.key].raw()?, &engine.context);
            let (label, pe) =
                (context.label().sibling("a Comch producer"), context.progress_engine());
            let producer =
                create!(label, doca_comch_producer_create(raw), doca_comch_producer_destroy, [pe])?;
            let context = context.sibling(&producer, sys::doca_comch_producer_as_ctx)?;
            ProducerEnd::start(producer, context, Some(self.key), consumer.0)
                .map(|end| engine.producers.insert(end))
        })?;
        Ok(Producer { handle: self.handle_of(Owner::Producer(key)), key })
    }
}

impl Producer {
    /// Sends the bytes of `buf`, which should come from [`Buf::for_producer`], and gives it back.
    /// If they do not fit in the consumer's buffer, the send and that receive both fail.
    #[doc(alias = "doca_comch_producer_task_send")]
    pub fn send(&self, buf: Buf) -> Pending<Buf> {
        self.send_with(buf, &())
    }

    /// As [`send`](Self::send), with a value of up to 32 bytes as immediate data.
    pub fn send_with<T: DeviceCopy>(&self, buf: Buf, immediate: &T) -> Pending<Buf> {
        assert_queue_message::<T>();
        let slot = self.handle.driver.with(|engine| {
            engine.producers[self.key].send(
                self.key,
                Some(buf),
                bytes_of(immediate),
                &mut engine.slots,
            )
        });
        Pending::new(&self.handle, slot, "a producer's send")
    }

    impl_driven_raw!(doca_comch_producer, |this, engine| engine.producers[this.key].producer.raw());
    impl_close!(handle.keep_alive);
}

impl Consumer {
    /// What the peer's producers call it.
    pub fn id(&self) -> ConsumerId {
        self.id
    }

    /// Receives the next buffer. While the program holds all of the consumer's buffers, none can arrive.
    #[doc(alias = "doca_comch_consumer_task_post_recv")]
    pub fn receive(&self) -> Pending<Received> {
        let slot = self.handle.driver.with(|engine| engine.receive(self.key));
        Pending::new(&self.handle, slot, "a consumer's receive")
    }

    impl_driven_raw!(doca_comch_consumer, |this, engine| engine.consumers[this.key].consumer.raw());
    impl_close!(handle.keep_alive);
}
