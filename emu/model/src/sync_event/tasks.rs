//! The tasks of a sync event: get, set, add, and waits.

use super::SyncEventLibrary;
use crate::base::ErrorKind;
use crate::base::observe::{self, Post};
use crate::base::prelude::*;
use crate::device::{Core, SubmitError};
use crate::dpa::{Condition, Event, Update};
use crate::host::{Context, Operands, PoolId, Task, TaskKind};

/// The tasks that wait until the event, masked by their `expected`, is their `value`.
pub const WAIT_EQUAL: PoolId = PoolId { kind: TaskKind::Command, variant: 1 };
/// The tasks that wait until it is not.
pub const WAIT_NOT_EQUAL: PoolId = PoolId { kind: TaskKind::Command, variant: 2 };

pub(super) struct Tasks {
    pub context: Id<Context>,
    unflushed: Vec<Id<Task>>,
    waits: Vec<(Id<Task>, Condition)>,
}

/// A card compares 0, 1, 2, 4 or 8 adjacent whole bytes.
fn is_valid_mask(mask: u64) -> bool {
    let shift = mask.trailing_zeros();
    mask == 0
        || shift.is_multiple_of(8)
            && [0xff, 0xffff, 0xffff_ffff, u64::MAX].contains(&(mask >> shift))
}

fn condition_of(task: &Task) -> Option<Condition> {
    let Operands { value, expected: mask, .. } = task.operands;
    match task.pool() {
        WAIT_EQUAL => Some(Condition::Equal(value, mask)),
        WAIT_NOT_EQUAL => Some(Condition::Different(value, mask)),
        _ => None,
    }
}

/// Carries out a task that is no wait, and stores the value that it has found.
fn run(core: &mut Core, event: Id<Event>, id: Id<Task>) -> Result<()> {
    let task = core.host.task(id)?;
    let value = task.operands.value;
    observe::emit(|| observe::Event::HostUpdated(event.raw()));
    let found = match task.kind {
        TaskKind::EventSet => core.dpa.event_update(event, Update::Set(value)),
        TaskKind::EventAdd => core.dpa.event_update(event, Update::Add(value)),
        _ => core.dpa.event_get(event),
    }?;
    task.data().memory.inspect(|result| result.bytes().write(&found.to_ne_bytes()));
    Ok(())
}

impl Tasks {
    pub fn new(context: Id<Context>) -> Self {
        Self { context, unflushed: Vec::new(), waits: Vec::new() }
    }

    pub fn describe(&self, core: &Core, event: Id<Event>, report: &mut StallReport) {
        let value = core.dpa.find_event(event).map_or(0, Event::value);
        report.list("wait task", self.waits.iter(), |(task, condition)| {
            format!("{task} waits for {event} to be {condition}, and it is {value}")
        });
        if let Some(task) = self.unflushed.first() {
            report.add_cause(Cause::NotFlushed, || {
                format!("{task} of {event} was submitted without a flush")
            });
        }
    }
}

impl SyncEventLibrary {
    pub(super) fn submit_task(
        &mut self,
        core: &mut Core,
        event: Id<Event>,
        id: Id<Task>,
    ) -> Result<(), SubmitError> {
        let task = core.host.task(id)?;
        let (mask, rule) =
            (task.operands.expected, "it must be 0, 1, 2, 4 or 8 adjacent bytes of 0xff");
        require!(InvalidValue, is_valid_mask(mask), "the mask is {mask:#x}: {rule}")
            .map_err(SubmitError::Malformed)?;
        let has_place = task.kind != TaskKind::EventGet || task.data().memory.is_some();
        InvalidValue
            .unless(has_place, "the task has no place for the value")
            .map_err(SubmitError::Malformed)?;
        let post =
            || Post::of_task(event.raw(), id.raw(), "sync event task", 0, observe::List::new());
        observe::emit(|| observe::Event::Posted(post()));
        self.tasks.entry(event.raw()).and_modify(|tasks| tasks.unflushed.push(id));
        Ok(())
    }

    pub(super) fn run_tasks(&mut self, core: &mut Core, event: Id<Event>) {
        let unflushed =
            self.tasks.get_mut(&event.raw()).map(|tasks| std::mem::take(&mut tasks.unflushed));
        for id in unflushed.into_iter().flatten() {
            match core.host.task(id).ok().and_then(|task| condition_of(task)) {
                Some(condition) => {
                    _ = self
                        .tasks
                        .entry(event.raw())
                        .and_modify(|it| it.waits.push((id, condition)))
                }
                None => {
                    let outcome = run(core, event, id);
                    core.host.complete_task(id, outcome);
                }
            }
            self.end_waits(core, event);
        }
    }

    /// Ends the waits whose condition holds, or never will.
    pub(super) fn end_waits(&mut self, core: &mut Core, event: Id<Event>) {
        let Some(tasks) = self.tasks.get_mut(&event.raw()) else { return };
        let stopped = |_| error!(ErrorKind::SHUTDOWN, "the wait was flushed: {event} was stopped");
        let (value, may_change) =
            (core.dpa.event_get(event).map_err(stopped), core.dpa.check_users_alive(event));
        tasks.waits.retain(|&(task, condition)| {
            let outcome = match value.clone().map(|value| condition.holds(value)) {
                Ok(false) if may_change.is_ok() => return true,
                Ok(false) => may_change.clone(),
                found => found.map(drop),
            };
            observe::emit(|| observe::Event::HostSaw(event.raw()));
            core.host.complete_task(task, outcome);
            false
        });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mask_is_a_power_of_two_of_adjacent_bytes() {
        let masks = [0, 0xff, 0xffff00, 0xffff_ffff << 24, u64::MAX, 0xff_ffff, 0xff0, 0xff00ff, 1];
        assert_eq!(
            masks.map(super::is_valid_mask),
            [true, true, true, true, true, false, false, false, false]
        );
    }
}
