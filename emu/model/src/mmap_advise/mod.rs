//! DOCA's mmap advise: tasks that invalidate the DPU's cache lines of a buffer.
//!
//! The software device has no such cache, so a task checks its buffer and changes no byte.

use std::any::Any;

use crate::base::prelude::*;
use crate::device::{Core, Library, LibraryId, Start, SubmitError};
use crate::host::{Context, Task};
use crate::memory::{Buf, Function, Permissions, SgList};

/// The most bytes of one task. A card's limit is not known.
pub const LONGEST_INVALIDATION: u64 = 2 << 20;

/// An mmap advise context.
pub struct MmapAdvise {
    /// Its `doca_ctx`.
    pub context: Id<Context>,
    function: Function,
    /// The tasks that were submitted without a flush.
    unflushed: Vec<Id<Task>>,
    _function_use: Use,
}

objects!(MmapAdvise = "mmap advise context");

#[derive(Default)]
pub struct AdviseLibrary {
    contexts: Table<MmapAdvise>,
}

impl LibraryId for AdviseLibrary {
    const ID: u8 = 7;
}

impl AdviseLibrary {
    pub fn advise_create(&mut self, core: &mut Core, function: Function) -> Result<Id<MmapAdvise>> {
        let id = self.contexts.next_id();
        let _function_use = core.functions.add_user(function, id)?;
        let context = core.host.context_create(Self::ID, id)?;
        self.contexts.insert(MmapAdvise { context, function, unflushed: Vec::new(), _function_use })
    }

    pub fn advise(&self, id: Id<MmapAdvise>) -> Result<&MmapAdvise> {
        self.contexts.get(id)
    }

    pub fn advise_destroy(&mut self, core: &mut Core, id: Id<MmapAdvise>) -> Result<()> {
        core.host.context_destroy(self.contexts.get(id)?.context)?;
        self.contexts.remove(id).map(drop)
    }
}

fn check_buffer(core: &Core, function: Function, buf: Id<Buf>) -> Result<()> {
    InvalidValue.unless(buf != Id::NULL, "the task has no buffer")?;
    let list: SgList = core.bufs.segments(buf, Buf::data_and_tailroom, 1)?;
    let len = list.len();
    require!(
        InvalidValue,
        len <= LONGEST_INVALIDATION,
        "it has {len} bytes, and a task takes at most {LONGEST_INVALIDATION}"
    )?;
    core.mmaps.access(function).piece(&list, Permissions::LOCAL_READ, 0, len).map(drop)
}

impl Library for AdviseLibrary {
    fn start(&mut self, core: &mut Core, object: u64) -> Result<Start> {
        core.host
            .check_engine(self.contexts.get(Id::from_raw(object))?.context)
            .map(|()| Start::Running)
    }

    fn stop(&mut self, core: &mut Core, object: u64) -> Result<Option<Box<dyn Any>>> {
        self.flush(core, object).map(|()| None)
    }

    fn submit(
        &mut self,
        core: &mut Core,
        object: u64,
        task: Id<Task>,
        flush: bool,
    ) -> Result<(), SubmitError> {
        let (advise, buf) = (
            self.contexts.get_mut(Id::from_raw(object))?,
            core.host.task(task)?.operands.destination,
        );
        check_buffer(core, advise.function, buf).map_err(SubmitError::Malformed)?;
        advise.unflushed.push(task);
        Ok(if flush { self.flush(core, object) } else { Ok(()) }?)
    }

    fn flush(&mut self, core: &mut Core, object: u64) -> Result<()> {
        let tasks = self.contexts.get_mut(Id::from_raw(object))?.unflushed.drain(..);
        tasks.for_each(|task| core.host.complete_task(task, Ok(())));
        Ok(())
    }

    fn describe(&self, _: &Core, report: &mut StallReport) {
        for (id, task) in
            self.contexts.iter().filter_map(|(id, advise)| Some((id, advise.unflushed.first()?)))
        {
            report.add_cause(Cause::NotFlushed, || {
                format!("{task} of {id} was submitted without a flush")
            });
        }
    }

    fn census(&self) -> Vec<(&'static str, usize)> {
        vec![self.contexts.census()]
    }
}
