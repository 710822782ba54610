//! The search of a service for the workers of one group.

use super::{ServiceId, UromLibrary};
use crate::base::prelude::*;
use crate::device::{Core, with_library};
use crate::host::{Operands, Task, TaskKind};

/// What a search has beside its task.
#[derive(Default)]
pub struct UromSearch {
    /// For the calls that all tasks share.
    pub task: Id<Task>,
    /// The group that is searched for.
    pub group: u32,
    /// The address of the function that is told of its end.
    pub callback: usize,
    /// The IDs of the workers that were found.
    pub found: Vec<u64>,
}

objects!(UromSearch = "UROM search");

impl UromLibrary {
    pub fn urom_search_create(&mut self, core: &mut Core, id: ServiceId) -> Result<Id<UromSearch>> {
        let context = self.services.get(id)?.context;
        require!(
            BadState,
            core.host.context(context)?.engine().is_some(),
            "{id} has no progress engine"
        )?;
        let task = core.host.task_create(context, TaskKind::Command, Operands::default(), 0)?;
        let search = self.searches.insert(UromSearch { task, ..UromSearch::default() })?;
        core.host.task(task)?.command = Some(search.raw());
        Ok(search)
    }

    pub fn urom_search(&mut self, _: &mut Core, id: Id<UromSearch>) -> Result<&mut UromSearch> {
        self.searches.get_mut(id)
    }

    /// Asks the service on a thread of its own, since that blocks.
    pub(super) fn search(&mut self, core: &mut Core, id: ServiceId, task: Id<Task>) -> Result<()> {
        let search = Id::from_raw(core.host.task(task)?.command.unwrap_or(0));
        let UromSearch { group, callback, .. } = *self.searches.get(search)?;
        InvalidValue.unless(callback != 0, "the search has no callback")?;
        let link = self
            .services
            .get(id)?
            .link
            .clone()
            .ok_or_else(|| error!(BadState, "{id} is not running"))?;
        os::spawn("dpa-urom".into(), move || {
            let found = link
                .workers_of(group)
                .map_err(|error| error!(ConnectionReset, "the service does not answer: {error}"));
            drop(link);
            let reported: Result<()> = with_library(|urom: &mut Self, core| {
                let search = urom.searches.get_mut(search)?;
                search.found = found.clone().unwrap_or_default();
                core.host.complete_task(task, found.map(drop));
                Ok(())
            });
            reported.unwrap_or_else(|error| warn!("{error}"));
        })
    }
}
