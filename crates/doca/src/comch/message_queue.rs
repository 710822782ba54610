//! Typed message queues between the CPU and the DPA of one side.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use doca_sys as sys;

use super::consumer::ConsumerEnd;
use super::engine::ComchEngine;
use super::producer::ProducerEnd;
use crate::buf::bytes_of;
use crate::error::ensure;
use crate::lend::{Lent, Role};
use crate::progress::{Context, Handle, create_progress_engine};
use crate::resource::{KeepAlive, Label, Resource};
use crate::{
    ConsumerHandle, DeviceCopy, Dpa, Error, LONGEST_QUEUE_MESSAGE, Lend, Pending, ProducerHandle,
    Result, Thread, assert_queue_message,
};

/// The key of the one end that the engine of a message queue has.
const ONLY_END: usize = 0;
const IMMEDIATE_LEN: u32 = LONGEST_QUEUE_MESSAGE as u32;

/// A queue of messages from the CPU to a DPA thread, which each message wakes. `T` has at most 32 bytes.
///
/// [Lend](Thread::lend) it to the thread, and send once that runs. The thread calls `receive` on its
/// [`ConsumerHandle`], which also returns the credit. The crate of the kernels needs `dpa_device::app!(comch)`.
#[derive(Debug)]
#[doc(alias = "doca_comch_msgq")]
pub struct ToDpa<T: DeviceCopy> {
    handle: Handle<ComchEngine>,
    consumer: Resource<sys::doca_comch_consumer>,
    for_kernel: ConsumerHandle<T>,
}

/// A queue of messages from kernels to the CPU. `T` has at most 32 bytes.
///
/// A kernel sends through the [`ProducerHandle`] that it is [lent](Thread::lend), and can have a copy by DMA
/// precede each message. It is held back while the queue's depth of messages has not been received.
#[derive(Debug)]
#[doc(alias = "doca_comch_msgq")]
pub struct FromDpa<T: DeviceCopy> {
    handle: Handle<ComchEngine>,
    for_kernel: ProducerHandle<T>,
    /// What its copies may refer to.
    needs: Arc<Lent>,
}

/// Starts a queue whose consumer, or else whose producer, is on the DPA.
fn start_queue(dpa: &Dpa, is_to_dpa: bool) -> Result<Resource<sys::doca_comch_msgq>> {
    let (device, context) = (&dpa.device().resource, &dpa.resource);
    let queue = create!(
        dpa.label("a message queue"),
        doca_comch_msgq_create(device.raw()),
        doca_comch_msgq_destroy,
        [device, context]
    )?;
    call!(queue, doca_comch_msgq_set_max_num_consumers(queue.raw(), 1))?;
    call!(queue, doca_comch_msgq_set_max_num_producers(queue.raw(), 1))?;
    match is_to_dpa {
        true => call!(queue, doca_comch_msgq_set_dpa_consumer(queue.raw(), context.raw())),
        false => call!(queue, doca_comch_msgq_set_dpa_producer(queue.raw(), context.raw())),
    }?;
    call!(queue, doca_comch_msgq_start(queue.raw()))?;
    Ok(queue.with_teardown_step(|label, raw| stop!(label, doca_comch_msgq_stop(raw))))
}

fn start_completion(
    dpa: &Dpa,
    thread: &Resource<sys::doca_dpa_thread>,
    depth: u32,
) -> Result<Resource<sys::doca_comch_consumer_completion>> {
    let label = dpa.label("a consumer completion");
    let completion = create!(
        label,
        doca_comch_consumer_completion_create(),
        doca_comch_consumer_completion_destroy,
        [thread]
    )?;
    let raw = completion.raw();
    call!(completion, doca_comch_consumer_completion_set_max_num_recv(raw, depth))?;
    call!(completion, doca_comch_consumer_completion_set_imm_data_len(raw, IMMEDIATE_LEN))?;
    call!(completion, doca_comch_consumer_completion_set_dpa_thread(raw, thread.raw()))?;
    call!(completion, doca_comch_consumer_completion_start(raw))?;
    Ok(completion
        .with_teardown_step(|label, raw| stop!(label, doca_comch_consumer_completion_stop(raw))))
}

impl<T: DeviceCopy> ToDpa<T> {
    /// Makes a queue to `thread`, which can hold `depth` messages that the thread has not received.
    pub fn new<A: DeviceCopy, L: DeviceCopy>(thread: &Thread<A, L>, depth: u32) -> Result<Self> {
        assert_queue_message::<T>();
        let (dpa, no_entry) = (
            &thread.dpa,
            "only an image from `dpa_device::app!(comch)` can receive from a message queue",
        );
        let post_receives =
            dpa.app.receives_entry().ok_or_else(|| Error::Invalid(no_entry.into()))?;
        let (queue, completion) =
            (start_queue(dpa, true)?, start_completion(dpa, &thread.resource, depth)?);
        thread.has_completion.store(true, Relaxed);

        let label = dpa.label("a consumer on the DPA");
        let consumer = create!(
            label,
            doca_comch_msgq_consumer_create(queue.raw()),
            doca_comch_consumer_destroy,
            [queue, completion]
        )?;
        let raw = consumer.raw();
        call!(
            consumer,
            doca_ctx_set_datapath_on_dpa(sys::doca_comch_consumer_as_ctx(raw), dpa.resource.raw())
        )?;
        call!(consumer, doca_comch_consumer_set_imm_data_len(raw, IMMEDIATE_LEN))?;
        call!(consumer, doca_comch_consumer_set_completion(raw, completion.raw(), 0))?;
        call!(consumer, doca_comch_consumer_set_dev_max_num_recv(raw, depth))?;
        call!(consumer, doca_ctx_start(sys::doca_comch_consumer_as_ctx(raw)))?;
        let consumer = consumer.with_teardown_step(|label, raw| {
            stop!(label, doca_ctx_stop(sys::doca_comch_consumer_as_ctx(raw)))
        });
        let id = get!(consumer, doca_comch_consumer_get_id(raw))?;
        let for_kernel = ConsumerHandle::from_raw(
            get!(consumer, doca_comch_consumer_get_dpa_handle(raw))?,
            get!(completion, doca_comch_consumer_completion_get_dpa_handle(completion.raw()))?,
        );
        dpa.rpc(post_receives, (dpa.handle(), for_kernel.raw(), depth))?;

        let handle = Handle::start(|| {
            let label = Label::new_group("a message queue to the DPA");
            let pe = create_progress_engine(&label, Arc::new(()))?;
            let producer = create!(
                label,
                doca_comch_msgq_producer_create(queue.raw()),
                doca_comch_producer_destroy,
                [consumer, pe]
            )?;
            let context = Context::connect(pe, &producer, sys::doca_comch_producer_as_ctx)?;
            let mut engine = ComchEngine::new(context.share(), None, Some(queue.label().clone()));
            engine.producers.insert(ProducerEnd::start(producer, context, None, id)?);
            Ok(engine)
        })?;
        Ok(Self { handle, consumer, for_kernel })
    }

    /// Sends a message, which is copied during the call. It ends when the thread's queue has the message.
    pub fn send(&self, message: &T) -> Pending<()> {
        let slot = self.handle.driver.with(|engine| {
            engine.producers[ONLY_END].send(ONLY_END, None, bytes_of(message), &mut engine.slots)
        });
        Pending::new(&self.handle, slot, "the send of a message to the DPA")
    }

    impl_driven_raw!(doca_comch_producer, |engine| engine.producers[ONLY_END].producer.raw());
    impl_close!(handle.keep_alive);
}

impl<T: DeviceCopy> Lend for ToDpa<T> {
    type Handle = ConsumerHandle<T>;

    fn handle(&self) -> Self::Handle {
        self.for_kernel
    }

    fn keep(&self) -> KeepAlive {
        self.consumer.keep()
    }
}

impl<T: DeviceCopy> FromDpa<T> {
    /// Makes a queue from the kernels of `dpa`, which can hold `depth` messages that have not been received.
    pub fn new(dpa: &Dpa, depth: u32) -> Result<Self> {
        assert_queue_message::<T>();
        ensure(depth > 0, "a message queue needs a depth of at least 1")?;
        // Only sends that fail give elements, and a kernel looks for one before each send.
        let (queue, completion) = (start_queue(dpa, false)?, dpa.completion(depth)?);
        let (needs, keeps_needs) = completion.needs_of_work_queue();

        let label = dpa.label("a producer on the DPA");
        let producer = create!(
            label,
            doca_comch_msgq_producer_create(queue.raw()),
            doca_comch_producer_destroy,
            [queue, completion.resource, keeps_needs]
        )?;
        let raw = producer.raw();
        call!(
            producer,
            doca_ctx_set_datapath_on_dpa(sys::doca_comch_producer_as_ctx(raw), dpa.resource.raw())
        )?;
        call!(producer, doca_comch_producer_set_dev_max_num_send(raw, depth))?;
        call!(producer, doca_comch_producer_dpa_completion_attach(raw, completion.resource.raw()))?;
        call!(producer, doca_ctx_start(sys::doca_comch_producer_as_ctx(raw)))?;
        let producer = producer.with_teardown_step(|label, raw| {
            stop!(label, doca_ctx_stop(sys::doca_comch_producer_as_ctx(raw)))
        });
        let kernel_handle = get!(producer, doca_comch_producer_get_dpa_handle(raw))?;

        let mut id = 0;
        let handle = Handle::start(|| {
            let label = Label::new_group("a message queue from the DPA");
            let pe = create_progress_engine(&label, Arc::new(()))?;
            let consumer = create!(
                label,
                doca_comch_msgq_consumer_create(queue.raw()),
                doca_comch_consumer_destroy,
                [producer, pe]
            )?;
            call!(consumer, doca_comch_consumer_set_imm_data_len(consumer.raw(), IMMEDIATE_LEN))?;
            id = get!(consumer, doca_comch_consumer_get_id(consumer.raw()))?;
            let context = Context::connect(pe, &consumer, sys::doca_comch_consumer_as_ctx)?;
            let mut engine = ComchEngine::new(context.share(), None, Some(queue.label().clone()));
            engine.add_consumer(ConsumerEnd::start(consumer, context, None, depth, None)?);
            Ok(engine)
        })?;
        Ok(Self {
            handle,
            for_kernel: ProducerHandle::from_raw(kernel_handle, completion.handle(), id),
            needs,
        })
    }

    /// Receives the next message, and gives the kernels its credit back.
    pub fn receive(&self) -> Pending<T> {
        let slot = self.handle.driver.with(|engine| engine.receive(ONLY_END));
        Pending::new(&self.handle, slot, "the wait for a message from the DPA")
    }

    impl_driven_raw!(doca_comch_consumer, |engine| engine.consumers[ONLY_END].consumer.raw());
    impl_close!(handle.keep_alive);
}

impl<T: DeviceCopy> Lend for FromDpa<T> {
    type Handle = ProducerHandle<T>;

    fn handle(&self) -> Self::Handle {
        self.for_kernel
    }

    fn keep(&self) -> KeepAlive {
        self.handle.keep_alive.keep()
    }

    fn role(&self) -> Role {
        Role::WorkQueue(self.needs.clone())
    }
}
