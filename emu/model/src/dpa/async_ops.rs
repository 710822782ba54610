//! Queues of copies and waits, which the NIC works through while their thread sleeps.

use std::collections::VecDeque;

use super::{Element, ElementKind, queue_size};
use crate::ErrorKind::{BadState, Full, InvalidValue};
use crate::error::warn;
use crate::event::Waiter;
use crate::explain::{Cause, Picture, finding};
use crate::mmap::Segment;
use crate::table::objects;
use crate::{Completion, Condition, Dpa, Event, Id, Permissions, Result, State};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    Copy { to: Segment, from: Segment, reported: bool },
    Wait(Id<Event>, Condition),
}

/// A queue of asynchronous operations.
pub struct AsyncOps {
    pub(crate) owner: Id<Dpa>,
    pub(crate) started: bool,
    pub(crate) completion: Option<Id<Completion>>,
    /// How many operations it holds.
    pub size: u32,
    /// What its completions carry.
    pub user_data: u32,
    /// Each with where it was posted.
    operations: VecDeque<(Operation, u32)>,
    /// How many of them have been flushed.
    flushed: usize,
    /// The first is a wait that an event will end.
    waiting: bool,
}

objects!(AsyncOps = "async ops queue");

impl State {
    /// Makes a queue of at least `size` operations.
    pub fn async_ops_create(
        &mut self,
        owner: Id<Dpa>,
        size: u32,
        user_data: u64,
    ) -> Result<Id<AsyncOps>> {
        self.live_process(owner)?;
        InvalidValue
            .unless(user_data < 1 << 24, "a completion carries only 24 bits of user data")?;
        self.async_ops.insert(AsyncOps {
            owner,
            started: false,
            completion: None,
            size: queue_size(size)?,
            user_data: user_data as u32,
            operations: VecDeque::new(),
            flushed: 0,
            waiting: false,
        })
    }

    /// A queue, for its getters.
    pub fn async_ops(&self, id: Id<AsyncOps>) -> Result<&AsyncOps> {
        self.async_ops.get(id)
    }

    /// Says where its completions go.
    pub fn async_ops_attach(&mut self, id: Id<AsyncOps>, completion: Id<Completion>) -> Result<()> {
        let (queue, theirs) =
            (self.async_ops.unstarted(id)?, self.completions.get(completion)?.owner);
        require!(
            InvalidValue,
            theirs == queue.owner,
            "{completion} and {id} belong to different contexts"
        )?;
        queue.completion = Some(completion);
        Ok(())
    }

    /// Makes it usable.
    pub fn async_ops_start(&mut self, id: Id<AsyncOps>) -> Result<()> {
        let queue = self.async_ops.unstarted(id)?;
        let completion = queue
            .completion
            .ok_or_else(|| BadState.because(format!("{id} has no completion attached")))?;
        self.completions.started(completion)?;
        queue.started = true;
        Ok(())
    }

    /// The handle by which a kernel names it.
    pub fn async_ops_handle(&mut self, id: Id<AsyncOps>) -> Result<u64> {
        self.async_ops.started(id).map(|_| id.raw())
    }

    /// Drops what it holds, and undoes its start.
    pub fn async_ops_stop(&mut self, id: Id<AsyncOps>) -> Result<()> {
        let queue = self.async_ops.get_mut(id)?;
        let owner = queue.owner;
        if let Some(&(_, site)) = queue.operations.get(queue.flushed) {
            let (unflushed, at) =
                (queue.operations.len() - queue.flushed, self.at(Some(owner), site));
            finding(format_args!(
                "{id} is stopped with {unflushed} operations that were never flushed, the first posted{at}"
            ));
        }
        let queue = self.async_ops.get_mut(id)?;
        if let Some(&(Operation::Wait(event, _), _)) = queue.operations.front()
            && let Some(event) = self.events.find_mut(event)
        {
            event
                .waiters
                .retain(|(_, waiter)| !matches!(waiter, Waiter::AsyncOps(theirs) if *theirs == id));
        }
        queue.operations.clear();
        (queue.started, queue.flushed, queue.waiting) = (false, 0, false);
        self.check_parent(owner)
    }

    /// Stops and forgets it.
    pub fn async_ops_destroy(&mut self, id: Id<AsyncOps>) -> Result<()> {
        let stopped = self.async_ops_stop(id);
        self.async_ops.remove(id).and(stopped)
    }

    pub(crate) fn async_ops_post(
        &mut self,
        id: Id<AsyncOps>,
        operation: (Operation, u32),
        flush: bool,
    ) -> Result<()> {
        let queue = self.async_ops.started(id)?;
        require!(
            Full,
            queue.operations.len() < queue.size as usize,
            "{id} is full: it holds {}",
            queue.size
        )?;
        queue.operations.push_back(operation);
        self.scheduler.progress += 1;
        if flush {
            queue.flushed = queue.operations.len();
            self.work_through(id);
        }
        Ok(())
    }

    fn work_through(&mut self, id: Id<AsyncOps>) {
        while let Some(queue) = self.async_ops.find_mut(id)
            && queue.flushed > 0
            && !queue.waiting
        {
            let owner = queue.owner;
            match queue.operations[0].0 {
                Operation::Copy { to, from, reported } => {
                    let copied = self.copy(owner, to, from);
                    self.retire_operation(id, copied, reported);
                }
                Operation::Wait(event, condition) => match self.events.get_mut(event) {
                    Ok(event) if !condition.holds(event.value) => {
                        event.waiters.push((condition, Waiter::AsyncOps(id)));
                        queue.waiting = true;
                    }
                    found => {
                        let found = found.map(drop);
                        self.retire_operation(id, found, true);
                    }
                },
            }
        }
    }

    fn copy(&self, owner: Id<Dpa>, target: Segment, from: Segment) -> Result<()> {
        let function = self.dpas.get(owner)?.function;
        let from = self.mmaps.bytes(from, function, Permissions::READ)?;
        let to = self.mmaps.bytes(target, function, Permissions::WRITE)?;
        require!(
            InvalidValue,
            from.len() <= to.len(),
            "{} bytes do not fit in a buffer of {}",
            from.len(),
            to.len()
        )?;
        to.copy_from(from);
        self.mmaps.note_written(Segment { len: from.len() as u64, ..target });
        Ok(())
    }

    fn retire_operation(&mut self, id: Id<AsyncOps>, outcome: Result<()>, reported: bool) {
        let Some(queue) = self.async_ops.find_mut(id) else { return };
        let site = queue.operations.pop_front().map_or(0, |(_, site)| site);
        let (completion, user_data, owner) =
            (queue.completion.unwrap_or(Id::NULL), queue.user_data, queue.owner);
        (queue.flushed, queue.waiting) = (queue.flushed - 1, false);
        let kind = match outcome {
            Ok(()) if !reported => return,
            Ok(()) => ElementKind::Sent,
            Err(error) => {
                warn(format_args!(
                    "the operation posted{} on {id} failed: {error}",
                    self.at(Some(owner), site)
                ));
                ElementKind::SendError
            }
        };
        self.complete(completion, Element { kind, user_data, site, ..Element::default() });
    }

    /// A copy that is posted and has a segment that `is_wanted`.
    pub(crate) fn copy_that_uses(&self, is_wanted: impl Fn(Segment) -> bool) -> Option<String> {
        self.async_ops.iter().find_map(|(id, queue)| {
            let uses = |it: &&(Operation, u32)| matches!(it.0, Operation::Copy { to, from, .. } if is_wanted(to) || is_wanted(from));
            Some(format!("the copy posted{} on {id}", self.at(Some(queue.owner), queue.operations.iter().find(uses)?.1)))
        })
    }

    pub(crate) fn picture_async_ops(&self, picture: &mut Picture) {
        picture.list(
            "async ops queue",
            self.async_ops.iter(),
            |(id, AsyncOps { operations, size, flushed, .. })| {
                format!(
                    "{id} holds {} of {size} operations, {} not flushed",
                    operations.len(),
                    operations.len() - flushed
                )
            },
        );
        for (id, queue) in self.async_ops.iter() {
            if let Some(&(_, site)) = queue.operations.get(queue.flushed) {
                picture.suspect(Cause::NotFlushed, || {
                    format!(
                        "the copy posted{} on {id} was never flushed",
                        self.at(Some(queue.owner), site)
                    )
                });
            }
        }
    }

    pub(crate) fn end_wait_of_async_ops(&mut self, id: Id<AsyncOps>, met: bool) {
        self.retire_operation(
            id,
            BadState.unless(met, "the sync event that it waited on was stopped"),
            true,
        );
        self.work_through(id);
    }
}
