//! Carries out the tasks of a DMA context, one at a time.

use super::{Dma, DmaLibrary};
use crate::base::ErrorKind;
use crate::base::observe::{Event, Post};
use crate::base::prelude::*;
use crate::device::{Core, LibraryId};
use crate::host::{Operands, Task};
use crate::memory::{Buf, Continuation, Segment, SgList};

/// The most bytes of one task, as owners have found it on a card.
pub const LONGEST_COPY: u64 = 2 << 20;
/// The most buffers of a source or a destination.
pub const LONGEST_LIST: u32 = 64;

pub(super) struct Lists {
    to: SgList,
    from: SgList,
}

/// A task that has been submitted, with its buffers or with why it makes no sense.
pub(super) struct Work {
    pub task: Id<Task>,
    pub lists: Result<Lists>,
}

impl Work {
    pub fn new(core: &mut Core, dma: Id<Dma>, task: Id<Task>) -> Result<Self> {
        let Operands { source, destination, .. } = core.host.task(task)?.operands;
        let from = core.bufs.segments(source, Buf::data, LONGEST_LIST)?;
        let to = core.bufs.segments(destination, Buf::tailroom, LONGEST_LIST)?;
        let (len, room) = (from.len(), to.len());
        InvalidValue.unless(len > 0, "its source has no data: set the buffer's data length")?;
        require!(
            InvalidValue,
            len <= LONGEST_COPY,
            "it has {len} bytes, and a task copies at most {LONGEST_COPY}"
        )?;
        require!(
            InvalidValue,
            len <= room,
            "{len} bytes do not fit in the {room} that its destination has after its data"
        )?;
        observe::emit(|| {
            Event::Posted(Post::of_task(dma.raw(), task.raw(), "DMA copy", len, from.to_buffers()))
        });
        Ok(Self { task, lists: Ok(Lists { to, from }) })
    }

    pub fn segments(&self) -> impl Iterator<Item = Segment> {
        self.lists
            .iter()
            .flat_map(|Lists { to, from }| to.segments().iter().chain(from.segments()))
            .copied()
    }
}

impl Dma {
    /// Carries out the flushed tasks, until one has to wait for a large copy.
    pub(super) fn run(&mut self, core: &mut Core, id: Id<Self>) {
        while self.flushed > 0 && !self.has_failed {
            let outcome = match (&self.copying, &self.queue[0].lists) {
                (Some(copying), _) if let Some(outcome) = copying.outcome() => outcome,
                (Some(_), _) => return,
                (None, Err(error)) => Err(error.clone()),
                (None, Ok(Lists { to, from })) => {
                    let begun = core.copies.copy_list(core.mmaps.access(self.function), to, from);
                    self.copying = core
                        .copies
                        .submit(Continuation { library: DmaLibrary::ID, token: id.raw() });
                    if self.copying.is_some() {
                        return;
                    }
                    begun
                }
            };
            (self.flushed, self.copying) = (self.flushed - 1, None);
            let Some(work) = self.queue.pop_front() else { return };
            match outcome {
                Ok(()) => self.succeed(core, work),
                Err(error) => self.fail(core, id, work.task, error),
            }
        }
        if self.has_failed {
            let first = core
                .host
                .find_context(self.context)
                .and_then(|context| context.first_error.as_ref());
            let why = first.map_or(String::new(), Error::to_string);
            self.flush_with_error(
                core,
                &error!(ErrorKind::SHUTDOWN, "the copy was flushed, since {why}"),
            );
        }
    }

    fn succeed(&mut self, core: &mut Core, Work { task, lists }: Work) {
        let Ok(&mut Task { operands, is_report_deferred, .. }) = core.host.task(task) else {
            return;
        };
        core.bufs.append_data(operands.destination, lists.map_or(0, |lists| lists.from.len()));
        self.unreported.push(task);
        if is_report_deferred {
            return;
        }
        self.report_successes(core);
        if let Some(rng) = self.rng.as_mut().filter(|_| !self.is_ordered) {
            core.host.reorder_last_task(self.context, |most| rng.usize(..=most));
        }
    }

    fn report_successes(&mut self, core: &mut Core) {
        self.unreported.drain(..).for_each(|task| core.host.complete_task(task, Ok(())));
    }

    /// As on a card, the first failure stops the whole context.
    fn fail(&mut self, core: &mut Core, id: Id<Self>, task: Id<Task>, error: Error) {
        warn!("{id} stops itself, since {task} has failed: {error}");
        self.has_failed = true;
        self.report_successes(core);
        core.host.fail_context(self.context, error!(IoFailed, "{task} has failed: {error}"));
        core.host.complete_task(task, Err(IoFailed.because(error)));
    }

    /// Ends every task. When this returns, none of them touches memory.
    pub(super) fn flush_with_error(&mut self, core: &mut Core, error: &Error) {
        self.copying.take().inspect(|copying| copying.cancel());
        self.report_successes(core);
        self.flushed = 0;
        self.queue
            .drain(..)
            .for_each(|work| core.host.complete_task(work.task, Err(error.clone())));
    }
}
