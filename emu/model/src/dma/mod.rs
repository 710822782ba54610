//! DOCA DMA: copies between buffers of this process, of a DPA's heap, and of the other side of the PCI bus.

mod copy;

use std::any::Any;
use std::collections::VecDeque;

use copy::Work;
pub use copy::{LONGEST_COPY, LONGEST_LIST};
use fastrand::Rng;

use crate::base::ErrorKind;
use crate::base::prelude::*;
use crate::device::{Core, Library, LibraryId, Start, SubmitError};
use crate::host::{Context, Task};
use crate::memory::{CopyHandle, Function, Segment};

/// A DMA context.
pub struct Dma {
    /// Its `doca_ctx`.
    pub context: Id<Context>,
    /// Whether its tasks must be reported in the order of their submission.
    pub is_ordered: bool,
    function: Function,
    /// The tasks that have not ended, oldest first.
    queue: VecDeque<Work>,
    /// How many of those have been flushed.
    flushed: usize,
    /// The oldest task's copies, while they are made outside the lock.
    copying: Option<CopyHandle>,
    /// The tasks that have succeeded, and whose reports wait for that of a later task.
    unreported: Vec<Id<Task>>,
    /// A task has failed, so no more are carried out.
    has_failed: bool,
    /// Under a seed, chooses the order of the reports.
    rng: Option<Rng>,
    _function_use: Use,
}

objects!(Dma = "DMA context");

#[derive(Default)]
pub struct DmaLibrary {
    dmas: Table<Dma>,
}

impl LibraryId for DmaLibrary {
    const ID: u8 = 3;
}

impl DmaLibrary {
    pub fn dma_create(&mut self, core: &mut Core, function: Function) -> Result<Id<Dma>> {
        let (id, rng) = (self.dmas.next_id(), settings()?.seed.map(Rng::with_seed));
        let _function_use = core.functions.add_user(function, id)?;
        self.dmas.insert(Dma {
            context: core.host.context_create(Self::ID, id)?,
            is_ordered: false,
            function,
            queue: VecDeque::new(),
            flushed: 0,
            copying: None,
            unreported: Vec::new(),
            has_failed: false,
            rng,
            _function_use,
        })
    }

    pub fn dma(&self, id: Id<Dma>) -> Result<&Dma> {
        self.dmas.get(id)
    }

    pub fn dma_set_ordered(
        &mut self,
        core: &mut Core,
        id: Id<Dma>,
        is_ordered: bool,
    ) -> Result<()> {
        let dma = self.dmas.get_mut(id)?;
        core.host.idle_context(dma.context).map(|_| dma.is_ordered = is_ordered)
    }

    pub fn dma_destroy(&mut self, core: &mut Core, id: Id<Dma>) -> Result<()> {
        core.host.context_destroy(self.dmas.get(id)?.context)?;
        self.dmas.remove(id).map(drop)
    }
}

impl Library for DmaLibrary {
    fn start(&mut self, core: &mut Core, object: u64) -> Result<Start> {
        let dma = self.dmas.get_mut(Id::from_raw(object))?;
        dma.has_failed = false;
        core.host.check_engine(dma.context).map(|()| Start::Running)
    }

    fn stop(&mut self, core: &mut Core, object: u64) -> Result<Option<Box<dyn Any>>> {
        let stopped = ErrorKind::SHUTDOWN.because("the copy was flushed: its context was stopped");
        self.dmas.get_mut(Id::from_raw(object))?.flush_with_error(core, &stopped);
        Ok(None)
    }

    fn submit(
        &mut self,
        core: &mut Core,
        object: u64,
        task: Id<Task>,
        flush: bool,
    ) -> Result<(), SubmitError> {
        let id = Id::from_raw(object);
        let work = Work::new(core, id, task).map_err(SubmitError::Malformed)?;
        self.dmas.get_mut(id)?.queue.push_back(work);
        Ok(if flush { self.flush(core, object) } else { Ok(()) }?)
    }

    /// It fails in its turn, and stops the context as any failure does.
    fn fail_malformed(&mut self, _: &mut Core, object: u64, task: Id<Task>, why: Error) {
        if let Some(dma) = self.dmas.find_mut(Id::from_raw(object)) {
            dma.queue.push_back(Work { task, lists: Err(why) });
        }
    }

    fn flush(&mut self, core: &mut Core, object: u64) -> Result<()> {
        let dma = self.dmas.get_mut(Id::from_raw(object))?;
        dma.flushed = dma.queue.len();
        self.resume(core, object);
        Ok(())
    }

    fn resume(&mut self, core: &mut Core, token: u64) {
        let id = Id::from_raw(token);
        if let Some(dma) = self.dmas.find_mut(id) {
            dma.run(core, id);
        }
    }

    fn describe(&self, _: &Core, report: &mut StallReport) {
        report.list("DMA context", self.dmas.iter(), |(id, dma)| {
            let (held, unreported) = (dma.queue.len(), dma.unreported.len());
            format!(
                "{id} holds {held} copies, {} not flushed, and {unreported} reports",
                held - dma.flushed
            )
        });
        for (id, dma) in self.dmas.iter() {
            if let Some(Work { task, .. }) = dma.queue.get(dma.flushed) {
                report.add_cause(Cause::NotFlushed, || {
                    format!("{task} of {id} was submitted without a flush")
                });
            } else if let Some(task) = dma.unreported.first() {
                report.add_cause(Cause::NotFlushed, || {
                    format!("{task} of {id} was submitted with OPTIMIZE_REPORTS, and no later task without that has followed")
                });
            }
        }
    }

    fn find_work(&self, _: &Core, is_wanted: &dyn Fn(Segment) -> bool) -> Option<String> {
        self.dmas.iter().find_map(|(id, dma)| {
            let work = dma.queue.iter().find(|work| work.segments().any(is_wanted))?;
            Some(format!("{} of {id}", work.task))
        })
    }

    fn census(&self) -> Vec<(&'static str, usize)> {
        vec![self.dmas.census()]
    }
}
