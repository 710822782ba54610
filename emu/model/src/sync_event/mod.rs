//! What only the host does with a sync event: its [`tasks`], and sharing it over [`pci`].

mod pci;
mod tasks;

use std::any::Any;

use rustc_hash::FxHashMap;
pub use tasks::{WAIT_EQUAL, WAIT_NOT_EQUAL};

use crate::base::prelude::*;
use crate::device::{Core, Library, LibraryId, Start, SubmitError};
use crate::dpa::Event;
use crate::fabric::{PciEvent, PciLink};
use crate::host::{Context, Task};

/// Both tables are by the raw handle of the event.
#[derive(Default)]
pub struct SyncEventLibrary {
    tasks: FxHashMap<u64, tasks::Tasks>,
    shared: FxHashMap<u64, pci::Sharing>,
}

impl LibraryId for SyncEventLibrary {
    const ID: u8 = 5;
}

impl SyncEventLibrary {
    /// The event's `doca_ctx`, which the first call makes.
    pub fn event_context(&mut self, core: &mut Core, id: Id<Event>) -> Result<Id<Context>> {
        core.dpa.event(id)?.is_watched = true;
        if let Some(tasks) = self.tasks.get(&id.raw()) {
            return Ok(tasks.context);
        }
        let context = core.host.context_create(Self::ID, id)?;
        self.tasks.insert(id.raw(), tasks::Tasks::new(context));
        Ok(context)
    }

    pub fn event_destroy(&mut self, core: &mut Core, id: Id<Event>) -> Result<()> {
        if let Some(tasks) = self.tasks.get(&id.raw()) {
            core.host.context_destroy(tasks.context)?;
            self.tasks.remove(&id.raw());
        }
        self.end_sharing(core, id);
        core.dpa.event_destroy(id)
    }
}

impl Library for SyncEventLibrary {
    fn start(&mut self, core: &mut Core, object: u64) -> Result<Start> {
        let context = self.event_context(core, Id::from_raw(object))?;
        core.host.check_engine(context)?;
        core.dpa.event_start(Id::from_raw(object)).map(|()| Start::Running)
    }

    fn stop(&mut self, core: &mut Core, object: u64) -> Result<Option<Box<dyn Any>>> {
        let id = Id::from_raw(object);
        core.dpa.event_stop(id)?;
        self.flush(core, object)?;
        self.end_waits(core, id);
        Ok(None)
    }

    fn submit(
        &mut self,
        core: &mut Core,
        object: u64,
        task: Id<Task>,
        flush: bool,
    ) -> Result<(), SubmitError> {
        self.submit_task(core, Id::from_raw(object), task)?;
        Ok(if flush { self.flush(core, object) } else { Ok(()) }?)
    }

    fn flush(&mut self, core: &mut Core, object: u64) -> Result<()> {
        self.run_tasks(core, Id::from_raw(object));
        Ok(())
    }

    fn on_event_changed(&mut self, core: &mut Core, id: Id<Event>) {
        self.tell_peers(core, id, Id::NULL);
        self.end_waits(core, id);
    }

    fn on_pci(&mut self, core: &mut Core, object: u64, link: Id<PciLink>, event: PciEvent) {
        self.on_peer(core, Id::from_raw(object), link, event);
        self.end_waits(core, Id::from_raw(object));
    }

    fn describe(&self, core: &Core, report: &mut StallReport) {
        self.tasks
            .iter()
            .for_each(|(&event, tasks)| tasks.describe(core, Id::from_raw(event), report));
    }

    fn peer_may_end_wait(&self, core: &Core, _: bool) -> bool {
        let is_alive = |&event: &u64| {
            core.dpa.find_event(Id::from_raw(event)).is_some_and(|it| it.loss.is_none())
        };
        self.shared.keys().any(is_alive)
    }

    fn census(&self) -> Vec<(&'static str, usize)> {
        Vec::new()
    }
}
