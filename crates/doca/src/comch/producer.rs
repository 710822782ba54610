//! A DOCA producer on the CPU, and its sends that wait for credits.

use std::collections::VecDeque;

use doca_sys::{self as sys, doca_buf};
use slab::Slab;

use super::callbacks::on_produced;
use super::engine::{Completion, Owner, TaskKey, is_temporary};
use crate::buf::{Buffers, Purpose};
use crate::progress::{Context, Outcome, RawPtr, Slots, check_backlog, submit_task};
use crate::resource::Resource;
use crate::{Buf, Error, Result};

const TASKS: usize = 64;

struct Send {
    slot: usize,
    buf: Option<Buf>,
    immediate: Vec<u8>,
}

impl Send {
    fn complete(self, outcome: Result<()>, slots: &mut Slots<Completion>) {
        let completion = outcome.map(|()| Completion::Bytes(Vec::new()));
        slots.complete(
            self.slot,
            Outcome::new(completion, self.buf.map_or(Buffers::None, Buffers::One)),
        );
    }

    fn give_back(&self, raw: *mut doca_buf, task: usize) {
        self.buf
            .iter()
            .filter(|_| !raw.is_null())
            .for_each(|buf| buf.span_for(false).give_back(raw, Purpose::Source, task));
    }
}

pub(super) struct ProducerEnd {
    pub producer: Resource<sys::doca_comch_producer>,
    pub context: Context,
    /// The key of its connection, unless it is a message queue's.
    pub link: Option<usize>,
    consumer: u32,
    backlog: VecDeque<Send>,
    in_flight: Slab<(Send, RawPtr<doca_buf>)>,
    /// Why it sends no more, if it does not.
    end: Option<Error>,
}

impl ProducerEnd {
    /// Starts a producer that sends to the consumer with the id `consumer`.
    pub fn start(
        producer: Resource<sys::doca_comch_producer>,
        context: Context,
        link: Option<usize>,
        consumer: u32,
    ) -> Result<Self> {
        call!(
            producer,
            doca_comch_producer_task_send_set_conf(
                producer.raw(),
                Some(on_produced),
                Some(on_produced),
                TASKS as u32
            )
        )?;
        context.start()?;
        Ok(Self {
            producer,
            context,
            link,
            consumer,
            backlog: VecDeque::new(),
            in_flight: Slab::new(),
            end: None,
        })
    }

    pub fn is_waiting(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn has_tasks(&self) -> bool {
        !self.in_flight.is_empty()
    }

    /// Queues a send of the producer `key`, and returns its slot.
    pub fn send(
        &mut self,
        key: usize,
        buf: Option<Buf>,
        immediate: &[u8],
        slots: &mut Slots<Completion>,
    ) -> usize {
        let slot = slots.reserve();
        let send = Send { slot, buf, immediate: immediate.into() };
        match self.end.clone().map_or_else(|| check_backlog(self.backlog.len()), Err) {
            Ok(()) => self.backlog.push_back(send),
            Err(error) => send.complete(Err(error), slots),
        }
        self.submit_backlog(key, false, slots);
        slot
    }

    fn submit(&self, send: &mut Send, key: TaskKey) -> Result<*mut doca_buf> {
        let span = send.buf.as_ref().filter(|buf| !buf.is_empty()).map(|buf| buf.span_for(false));
        let buf =
            span.map_or(Ok(std::ptr::null_mut()), |span| span.borrow(Purpose::Source, key.task))?;
        let (producer, immediate, len) =
            (&self.producer, send.immediate.as_mut_ptr(), send.immediate.len() as u32);
        let immediate = if len == 0 { std::ptr::null_mut() } else { immediate };
        let task = get!(
            producer,
            doca_comch_producer_task_send_alloc_init(
                producer.raw(),
                buf,
                immediate,
                len,
                self.consumer
            )
        );
        // SAFETY: the task is new, and its callback ends it. Its buffer and its immediate data are kept until then.
        let submitted = task.and_then(|task| unsafe {
            submit_task(
                producer.label(),
                sys::doca_comch_producer_task_send_as_task(task),
                key.pack(),
            )
        });
        submitted.map(|()| buf).inspect_err(|_| send.give_back(buf, key.task))
    }

    /// `is_settled` says that the progress engine has no more events.
    pub fn submit_backlog(&mut self, key: usize, is_settled: bool, slots: &mut Slots<Completion>) {
        while self.in_flight.len() < TASKS
            && let Some(mut send) = self.backlog.pop_front()
        {
            match self.submit(
                &mut send,
                TaskKey { owner: Owner::Producer(key), task: self.in_flight.vacant_key() },
            ) {
                Ok(buf) => _ = self.in_flight.insert((send, RawPtr(buf))),
                Err(error) if is_temporary(&error) => return self.backlog.push_front(send),
                // It stops by itself when its peer dies, and a later event may say so.
                Err(_) if !is_settled && self.context.has_stopped() => {
                    return self.backlog.push_front(send);
                }
                Err(error) => send.complete(Err(error), slots),
            }
        }
    }

    pub fn on_sent(&mut self, task: usize, status: Result<()>, slots: &mut Slots<Completion>) {
        let (send, buf) = self.in_flight.remove(task);
        send.give_back(buf.0, task);
        send.complete(status.map_err(|error| self.end.clone().unwrap_or(error)), slots);
    }

    /// Fails the sends that wait, and begins to stop.
    pub fn stop(&mut self, error: &Error, slots: &mut Slots<Completion>) -> Result<()> {
        let error = self.end.get_or_insert_with(|| error.clone());
        self.backlog.drain(..).for_each(|send| send.complete(Err(error.clone()), slots));
        self.context.stop()
    }

    /// Destroys it. Its context must be idle.
    pub fn close(self) -> Result<()> {
        drop(self.producer);
        self.context.close()
    }
}
