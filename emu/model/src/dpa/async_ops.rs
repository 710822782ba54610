//! Queues of copies and waits, which the NIC works through while their thread sleeps.

use super::*;
use crate::memory::{
    Continuation, Copies, CopyHandle, MemoryAccess, Mmap, Mmaps, Permissions, Segment,
};

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Copy { to: Segment, from: Segment, is_signaled: bool },
    Wait(Id<Event>, Condition),
}

/// What the oldest operation of a queue is waiting for.
enum Blocked {
    OnEvent,
    OnCopy(CopyHandle),
}

/// A queue of asynchronous operations.
#[derive(Default)]
pub struct AsyncOps {
    pub(super) owner: Id<Dpa>,
    pub(super) started: bool,
    /// Null until one is attached.
    completion: Id<Completion>,
    completion_use: Option<Use>,
    /// How many operations the queue can hold.
    pub size: u32,
    /// The user data of the queue's completions.
    pub user_data: u32,
    /// The posted operations, each with the address of the call that posted it.
    operations: VecDeque<(Operation, u32)>,
    /// How many operations have been flushed.
    flushed: usize,
    /// How many operations have ended, which is the sequence number of the oldest.
    completed: u32,
    blocked: Option<Blocked>,
}

objects!(AsyncOps = "async ops queue");

impl AsyncOps {
    /// The event of `operation`, which is about to be posted to this queue.
    fn to_event(
        &self,
        id: Id<Self>,
        operation: Operation,
        site: u32,
        flush: bool,
    ) -> observe::Event {
        let (name, len, sources, destinations, is_signaled) = match operation {
            Operation::Copy { to, from, is_signaled } => {
                let to = Segment { len: from.len, ..to };
                (
                    observe::Post::COPY,
                    from.len,
                    smallvec::smallvec![from.to_buffer()],
                    smallvec::smallvec![to.to_buffer()],
                    is_signaled,
                )
            }
            Operation::Wait(..) => ("wait", 0, observe::List::new(), observe::List::new(), true),
        };
        observe::Event::Posted(observe::Post {
            queue: id.raw(),
            depth: self.size,
            sequence: self.completed.wrapping_add(self.operations.len() as u32),
            name,
            len,
            sources,
            destinations,
            task: None,
            completion: self.completion.raw(),
            is_signaled,
            is_flushed: flush,
            site,
            flow: None,
        })
    }
}

fn start_copy(memory: MemoryAccess, copies: &mut Copies, to: Segment, from: Segment) -> Result<()> {
    let from = memory.view(from, Permissions::LOCAL_READ)?;
    let to = memory.view(to, Permissions::LOCAL_READ_WRITE)?;
    let (len, room) = (from.len(), to.len());
    require!(InvalidValue, len <= room, "{len} bytes do not fit in a buffer of {room}")?;
    copies.copy(to.part(0, len), from)
}

impl Accelerator {
    /// Makes a queue of at least `size` operations.
    pub fn async_ops_create(
        &mut self,
        owner: Id<Dpa>,
        size: u32,
        user_data: u64,
    ) -> Result<Id<AsyncOps>> {
        self.live_process(owner)?;
        let fits = user_data < 1 << 24;
        require!(InvalidValue, fits, "a completion carries only 24 bits of user data")?;
        let (size, user_data) = (queue_size(size)?, user_data as u32);
        self.async_ops.insert(AsyncOps { owner, size, user_data, ..AsyncOps::default() })
    }

    pub fn async_ops(&self, id: Id<AsyncOps>) -> Result<&AsyncOps> {
        self.async_ops.get(id)
    }

    pub fn async_ops_attach(&mut self, id: Id<AsyncOps>, completion: Id<Completion>) -> Result<()> {
        let queue = self.async_ops.unstarted(id)?;
        let Completion { owner, users, .. } = self.completions.get(completion)?;
        let is_same = *owner == queue.owner;
        require!(InvalidValue, is_same, "{completion} and {id} belong to different contexts")?;
        (queue.completion, queue.completion_use) = (completion, Some(users.add(id)));
        Ok(())
    }

    pub fn async_ops_start(&mut self, id: Id<AsyncOps>) -> Result<()> {
        let queue = self.async_ops.unstarted(id)?;
        require!(BadState, queue.completion != Id::NULL, "{id} has no completion attached")?;
        self.completions.started(queue.completion)?;
        queue.started = true;
        Ok(())
    }

    pub fn async_ops_handle(&mut self, id: Id<AsyncOps>) -> Result<u64> {
        self.async_ops.started(id).map(|_| id.raw())
    }

    /// Stops a queue, and drops its operations.
    pub fn async_ops_stop(&mut self, id: Id<AsyncOps>) -> Result<()> {
        let &AsyncOps { owner, flushed, ref operations, .. } = self.async_ops.get(id)?;
        if let Some(&(_, site)) = operations.get(flushed) {
            let (unflushed, at) = (operations.len() - flushed, self.at_line(owner, site));
            finding!(
                "{id} is stopped with {unflushed} operations that were never flushed, the first posted{at}"
            );
        }
        let queue = self.async_ops.get_mut(id)?;
        if let Some(&(Operation::Wait(event, _), _)) = queue.operations.front()
            && let Some(event) = self.events.find_mut(event)
        {
            let is_own = |waiter: &Waiter| matches!(waiter, Waiter::AsyncOps(own) if *own == id);
            event.waiters.retain(|(_, waiter)| !is_own(waiter));
        }
        queue.operations.clear();
        observe::emit(|| observe::Event::QueueClosed(id.raw()));
        if let Some(Blocked::OnCopy(copy)) = queue.blocked.take() {
            copy.cancel();
        }
        (queue.started, queue.flushed) = (false, 0);
        self.check_parent(owner)
    }

    pub fn async_ops_destroy(&mut self, id: Id<AsyncOps>) -> Result<()> {
        let stopped = self.async_ops_stop(id);
        self.async_ops.remove(id).and(stopped)
    }

    /// The context of a queue that is started.
    pub fn async_ops_owner(&mut self, id: Id<AsyncOps>) -> Result<Id<Dpa>> {
        Ok(self.async_ops.started(id)?.owner)
    }

    pub fn async_ops_post(
        &mut self,
        id: Id<AsyncOps>,
        operation: Operation,
        site: u32,
        flush: bool,
    ) -> Result<()> {
        let queue = self.async_ops.started(id)?;
        let size = queue.size as usize;
        require!(Full, queue.operations.len() < size, "{id} is full: it holds {size}")?;
        observe::emit(|| queue.to_event(id, operation, site, flush));
        queue.operations.push_back((operation, site));
        self.scheduler.count_progress();
        if flush {
            queue.flushed = queue.operations.len();
            self.notices.push_back(Notice::AsyncOpsReady(id));
        }
        Ok(())
    }

    /// Carries out the flushed operations of a queue, until one has to wait.
    pub fn run_async_ops(&mut self, id: Id<AsyncOps>, mmaps: &Mmaps, copies: &mut Copies) {
        while let Some(queue) = self.async_ops.find_mut(id)
            && queue.flushed > 0
        {
            let outcome = match (&queue.blocked, queue.operations[0].0) {
                // The host may have freed either buffer while the copy ran outside the lock.
                (Some(Blocked::OnCopy(copy)), Operation::Copy { to, from, .. })
                    if let Some(outcome) = copy.outcome() =>
                {
                    let is_started =
                        |segment: Segment| mmaps.get(segment.mmap).is_ok_and(Mmap::is_started);
                    let is_intact =
                        outcome.as_ref().err().is_none_or(|error| error.kind() != BadState)
                            && is_started(to)
                            && is_started(from);
                    BadState
                        .unless(is_intact, "its memory was freed or stopped during the copy")
                        .and(outcome)
                }
                (Some(_), _) => return,
                (None, Operation::Copy { to, from, .. }) => {
                    let memory = self.dpas.get(queue.owner).map(|dpa| mmaps.access(dpa.function));
                    let begun = memory.and_then(|memory| start_copy(memory, copies, to, from));
                    let then = Continuation { library: ASYNC_OPS, token: id.raw() };
                    if let Some(copy) = copies.submit(then) {
                        queue.blocked = Some(Blocked::OnCopy(copy));
                        return;
                    }
                    begun
                }
                (None, Operation::Wait(event, condition)) => match self.events.get_mut(event) {
                    Ok(event) if !condition.holds(event.value) => {
                        event.waiters.push((condition, Waiter::AsyncOps(id)));
                        queue.blocked = Some(Blocked::OnEvent);
                        return;
                    }
                    found => found.map(drop),
                },
            };
            self.complete_operation(id, outcome);
        }
    }

    fn complete_operation(&mut self, id: Id<AsyncOps>, outcome: Result<()>) {
        let Some(queue) = self.async_ops.find_mut(id) else { return };
        let Some((operation, site)) = queue.operations.pop_front() else { return };
        let is_signaled = !matches!(operation, Operation::Copy { is_signaled: false, .. });
        let AsyncOps { user_data, owner, completion, completed: sequence, .. } = *queue;
        (queue.flushed, queue.blocked) = (queue.flushed - 1, None);
        queue.completed = sequence.wrapping_add(1);
        observe::emit(|| {
            let element = (is_signaled || outcome.is_err()).then(|| self.next_element(completion));
            observe::Event::WorkDone { queue: id.raw(), sequence, element }
        });
        if let Operation::Wait(event, _) = operation {
            observe::emit(|| observe::Event::WaitEnded {
                event: event.raw(),
                completion: completion.raw(),
            });
        }
        let (kind, syndrome) = match outcome {
            Ok(()) if !is_signaled => return,
            Ok(()) => (ElementKind::Sent, 0),
            Err(error) => {
                warn!("the operation posted{} on {id} failed: {error}", self.at_line(owner, site));
                (ElementKind::SendError, super::syndrome::LOCAL_PROTECTION.into())
            }
        };
        if self.keeps_details {
            self.describe_next(completion, Details::default());
        }
        self.complete(
            completion,
            Element { kind, syndrome, user_data, site, ..Element::default() },
        );
    }

    /// Names a posted copy that has a segment which `is_wanted`.
    pub fn find_copy(&self, is_wanted: &dyn Fn(Segment) -> bool) -> Option<String> {
        let uses = |operation: &Operation| match *operation {
            Operation::Copy { to, from, .. } => is_wanted(to) || is_wanted(from),
            Operation::Wait(..) => false,
        };
        self.async_ops.iter().find_map(|(id, queue)| {
            let &(_, site) = queue.operations.iter().find(|(operation, _)| uses(operation))?;
            Some(format!("the copy posted{} on {id}", self.at_line(queue.owner, site)))
        })
    }

    pub(crate) fn describe_async_ops(&self, report: &mut StallReport) {
        report.list("async ops queue", self.async_ops.iter(), |(id, queue)| {
            let (held, size) = (queue.operations.len(), queue.size);
            format!("{id} holds {held} of {size} operations, {} not flushed", held - queue.flushed)
        });
        for (id, queue) in self.async_ops.iter() {
            if let Some(&(_, site)) = queue.operations.get(queue.flushed) {
                let at = || self.at_line(queue.owner, site);
                let words = || format!("the copy posted{} on {id} was never flushed", at());
                report.add_cause(Cause::NotFlushed, words);
            }
        }
    }

    pub(super) fn end_wait_of_async_ops(&mut self, id: Id<AsyncOps>, is_met: bool) {
        let outcome = BadState.unless(is_met, "the sync event that it waited on was stopped");
        self.complete_operation(id, outcome);
        self.notices.push_back(Notice::AsyncOpsReady(id));
    }
}
