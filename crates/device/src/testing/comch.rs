//! The fake device's message queues.
#![allow(clippy::too_many_arguments, reason = "DOCA's own signatures")]

use std::collections::VecDeque;
use std::vec::Vec;

use super::{Fake, FakeDevice};
use crate::{ConsumerHandle, DevSliceCopyExt, DeviceCopy, ProducerHandle};

/// One direction. Its handle stands for its producer, its consumer and its consumer completion.
#[derive(Default)]
pub(super) struct MessageQueue {
    depth: usize,
    messages: VecDeque<Vec<u8>>,
    is_armed: bool,
}

impl FakeDevice {
    fn message_queue(&self, depth: usize) -> u64 {
        self.with(|fake| {
            let handle = fake.message_queues.add();
            fake.message_queues.get(handle).depth = depth;
            handle
        })
    }

    /// A new queue of messages from the CPU, which [`send_to`](Self::send_to) fills.
    pub fn consumer<T: DeviceCopy>(&self) -> ConsumerHandle<T> {
        let handle = self.message_queue(usize::MAX);
        ConsumerHandle::from_raw(handle, handle)
    }

    /// A new queue of `depth` messages to the CPU, which [`receive_from`](Self::receive_from) empties.
    pub fn producer<T: DeviceCopy>(&self, depth: usize) -> ProducerHandle<T> {
        ProducerHandle::from_raw(self.message_queue(depth), self.completion(), 1)
    }

    /// Sends a message, as the CPU would.
    pub fn send_to<T: DeviceCopy>(&self, queue: ConsumerHandle<T>, message: T) {
        let bytes = self.read(self.region::<T, crate::Heap>(&[message]).bytes());
        self.with(|fake| {
            let queue = fake.message_queues.get(queue.raw());
            queue.messages.push_back(bytes);
            queue.is_armed = false;
        });
    }

    /// Whether a kernel has armed the queue since its last message.
    pub fn is_awaiting<T: DeviceCopy>(&self, queue: ConsumerHandle<T>) -> bool {
        self.with(|fake| fake.message_queues.get(queue.raw()).is_armed)
    }

    /// Takes the oldest message that a kernel has sent. Its copy, if it has one, has been made.
    pub fn receive_from<T: DeviceCopy>(&self, queue: ProducerHandle<T>) -> Option<T> {
        let bytes = self.with(|fake| fake.message_queues.get(queue.raw()).messages.pop_front())?;
        Some(super::value_of(&bytes))
    }
}

impl Fake {
    /// An element's handle is that of its queue, since a kernel reads only the oldest.
    pub(crate) unsafe fn doca_dpa_dev_comch_consumer_get_completion(
        &mut self,
        completion: u64,
        element: *mut u64,
    ) -> i32 {
        // SAFETY: the caller vouches for the pointer.
        unsafe { element.write(completion) };
        (!self.message_queues.get(completion).messages.is_empty()).into()
    }

    pub(crate) unsafe fn doca_dpa_dev_comch_consumer_get_completion_imm(
        &mut self,
        element: u64,
        len: *mut u32,
    ) -> *const u8 {
        let message = &self.message_queues.get(element).messages[0];
        // SAFETY: the caller vouches for the pointer.
        unsafe { len.write(message.len() as u32) };
        message.as_ptr()
    }

    pub(crate) fn doca_dpa_dev_comch_consumer_completion_ack(
        &mut self,
        completion: u64,
        count: u64,
    ) {
        self.message_queues.get(completion).messages.drain(..count as usize);
    }

    pub(crate) fn doca_dpa_dev_comch_consumer_completion_request_notification(
        &mut self,
        completion: u64,
    ) {
        self.message_queues.get(completion).is_armed = true;
    }

    /// The fake's queue to the DPA has no limit, so this only checks the handle.
    pub(crate) fn doca_dpa_dev_comch_consumer_ack(&mut self, consumer: u64, _: u32) {
        self.message_queues.get(consumer);
    }

    pub(crate) fn doca_dpa_dev_comch_producer_is_consumer_empty(
        &mut self,
        producer: u64,
        _: u32,
    ) -> i32 {
        let queue = self.message_queues.get(producer);
        (queue.messages.len() >= queue.depth).into()
    }

    pub(crate) unsafe fn doca_dpa_dev_comch_producer_post_send_imm_only(
        &mut self,
        producer: u64,
        _: u32,
        immediate: *const u8,
        len: u32,
        _: u32,
    ) {
        // SAFETY: the caller vouches for the bytes.
        let message = unsafe { core::slice::from_raw_parts(immediate, len as usize) };
        self.message_queues.get(producer).messages.push_back(message.to_vec());
    }

    pub(crate) unsafe fn doca_dpa_dev_comch_producer_dma_copy(
        &mut self,
        producer: u64,
        consumer: u32,
        _: u32,
        to: u64,
        _: u32,
        from: u64,
        len: usize,
        immediate: *const u8,
        immediate_len: u32,
        flags: u32,
    ) {
        self.bytes(to, len).copy_from(self.bytes(from, len));
        // SAFETY: the caller's promise is passed on.
        unsafe {
            self.doca_dpa_dev_comch_producer_post_send_imm_only(
                producer,
                consumer,
                immediate,
                immediate_len,
                flags,
            )
        }
    }
}
