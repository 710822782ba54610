//! A DOCA consumer on the CPU, which keeps its receives posted.

use std::task::Waker;

use doca_sys::{self as sys, doca_buf};
use slab::Slab;

use super::callbacks::{on_receive_failed, on_received};
use super::engine::{Completion, Owner, TaskKey};
use crate::buf::{Buffers, Purpose};
use crate::error::allow_in_progress;
use crate::progress::{Context, Outcome, RawPtr, Slots, submit_task};
use crate::resource::Resource;
use crate::{Buf, BufPool, Error, Result};

/// The buffers of a connection's consumer.
pub(super) struct Supply {
    pub pool: BufPool,
    /// It makes the engine post a buffer that the program has dropped.
    pub waker: Waker,
}

pub(super) struct ConsumerEnd {
    pub consumer: Resource<sys::doca_comch_consumer>,
    pub context: Context,
    /// The key of its connection, unless it is a message queue's.
    pub link: Option<usize>,
    /// The stream of what it receives.
    pub stream: usize,
    /// The most messages that are posted for, or have arrived and wait for the program.
    depth: usize,
    supply: Option<Supply>,
    posted: Slab<Option<(Buf, RawPtr<doca_buf>)>>,
    is_starting: bool,
    /// Why it receives no more, if it does not.
    pub end: Option<Error>,
}

impl ConsumerEnd {
    pub fn start(
        consumer: Resource<sys::doca_comch_consumer>,
        context: Context,
        link: Option<usize>,
        depth: u32,
        supply: Option<Supply>,
    ) -> Result<Self> {
        call!(
            consumer,
            doca_comch_consumer_task_post_recv_set_conf(
                consumer.raw(),
                Some(on_received),
                Some(on_receive_failed),
                depth
            )
        )?;
        allow_in_progress(context.start())?;
        let (depth, posted) = (depth as usize, Slab::new());
        Ok(Self {
            consumer,
            context,
            link,
            stream: 0,
            depth,
            supply,
            posted,
            is_starting: true,
            end: None,
        })
    }

    /// Whether it has yet to post its first receives.
    pub fn is_starting(&self) -> bool {
        self.is_starting && self.end.is_none()
    }

    pub fn has_tasks(&self) -> bool {
        !self.posted.is_empty()
    }

    fn post(&mut self, key: usize, buf: Option<Buf>) -> Result<()> {
        let (consumer, task) = (&self.consumer, self.posted.vacant_key());
        let span = buf.as_ref().map(|buf| buf.span_for(true));
        let raw = span.map_or(Ok(std::ptr::null_mut()), |span| {
            span.borrow(Purpose::BoundedDestination, task)
        })?;
        let task_key = TaskKey { owner: Owner::Consumer(key), task }.pack();
        let submitted =
            get!(consumer, doca_comch_consumer_task_post_recv_alloc_init(consumer.raw(), raw))
                .and_then(|new| {
                    // SAFETY: the task is new, and its callbacks end it. Its buffer is kept until then.
                    unsafe {
                        submit_task(
                            consumer.label(),
                            sys::doca_comch_consumer_task_post_recv_as_task(new),
                            task_key,
                        )
                    }
                });
        submitted.inspect_err(|_| {
            span.into_iter().for_each(|span| span.give_back(raw, Purpose::BoundedDestination, task))
        })?;
        self.posted.insert(buf.map(|buf| (buf, RawPtr(raw))));
        Ok(())
    }

    /// Posts a receive for each free place of the consumer `key`. `is_settled` says that the progress
    /// engine has no more events.
    pub fn refill(&mut self, key: usize, is_settled: bool, slots: &mut Slots<Completion>) {
        if self.is_starting() {
            self.is_starting = matches!(self.context.state(), Ok(sys::DOCA_CTX_STATE_STARTING));
        }
        while !self.is_starting
            && self.end.is_none()
            && self.posted.len() + slots.unclaimed(self.stream) < self.depth
        {
            let buf = self
                .supply
                .as_ref()
                .and_then(|Supply { pool, waker }| pool.take_or_wake(Some(waker)));
            if buf.is_none() && self.supply.is_some() {
                return;
            }
            match self.post(key, buf) {
                Ok(()) => {}
                // It stops by itself when its peer dies, and a later event may say so.
                Err(_) if !is_settled && self.context.has_stopped() => return,
                Err(error) => {
                    self.stop(&error, slots).unwrap_or_else(|error| log::error!("{error}"))
                }
            }
        }
    }

    pub fn on_received(
        &mut self,
        task: usize,
        status: Result<()>,
        immediate: Vec<u8>,
        slots: &mut Slots<Completion>,
    ) {
        let (mut status, mut buffers) = (status, Buffers::None);
        if let Some((mut buf, raw)) = self.posted.remove(task) {
            let len = status.and_then(|()| get!(self.consumer, doca_buf_get_data_len(raw.0)));
            buf.span_for(true).give_back(raw.0, Purpose::BoundedDestination, task);
            status = len.and_then(|len| buf.set_len(len));
            // The buffer of a failed receive goes back to the pool, since the program never gave it.
            buffers = if status.is_ok() { Buffers::One(buf) } else { Buffers::None };
        }
        match status {
            Ok(()) => slots.complete_next(
                self.stream,
                Outcome::new(Ok(Completion::Bytes(immediate)), buffers),
            ),
            Err(_) if self.end.is_some() => {}
            Err(error) => slots.complete_next_or_keep(self.stream, Err(error).into()),
        }
    }

    /// Fails the program's waits, and begins to stop. What has arrived can still be received.
    pub fn stop(&mut self, error: &Error, slots: &mut Slots<Completion>) -> Result<()> {
        slots.fail_waiting(self.stream, self.end.get_or_insert_with(|| error.clone()));
        self.context.stop()
    }

    /// Destroys it. Its context must be idle.
    pub fn close(self) -> Result<()> {
        drop(self.consumer);
        self.context.close()
    }
}
