//! Drives the contexts, tasks and progress engines of any library.

use parking_lot::MutexGuard;

use super::{
    Awaited, Core, Guard, Library, Reported, Start, State, SubmitError, WaitKind, run_pending,
};
use crate::base::prelude::*;
use crate::dpa::Dpa;
use crate::fabric::FabricOwner;
use crate::host::ContextState::{Idle, Running, Starting, Stopping};
use crate::host::{Callback, Context, ContextOwner, Engine, EngineEvent, Task};

/// Starts a context. Gives whether it runs now, and a callback for the caller to make.
pub fn start_context(state: &mut Guard, id: Id<Context>) -> Result<(bool, Option<Callback>)> {
    let context = state.core.host.idle_context(id)?;
    let owner = context.owner;
    context.first_error = None;
    if let Some(engine) = context.engine() {
        // Drop the changes of state that are left from the context's last run.
        let events = &mut state.core.host.engine(engine)?.events;
        events.retain(|(other, event)| {
            *other != id || !matches!(event, EngineEvent::StateChanged(_))
        });
    }
    let (library, core) = state.library_of(owner);
    let to = match library.start(core, owner.object)? {
        Start::Running => Running,
        Start::Starting => Starting,
        Start::After(step) => MutexGuard::unlocked(state, step).map(|()| Running)?,
    };
    Ok((to == Running, state.core.host.context(id)?.enter(id, to)))
}

/// Stops a context. Gives whether it is idle now, and a callback for the caller to make.
///
/// One that still has tasks becomes idle in a later progress call.
pub fn stop_context(state: &mut Guard, id: Id<Context>) -> Result<(bool, Option<Callback>)> {
    let context = state.core.host.context(id)?;
    if matches!(context.state, Idle | Stopping) {
        return Ok((context.state == Idle, None));
    }
    let owner = context.owner;
    let (library, core) = state.library_of(owner);
    let leftover = library.stop(core, owner.object)?;
    let is_idle = !state.core.host.is_in_callback(id) && !state.is_busy(id)?;
    if !is_idle {
        state.core.host.push_event(id, EngineEvent::MayBeIdle);
    }
    let to = if is_idle { Idle } else { Stopping };
    let callback = state.core.host.context(id)?.enter(id, to);
    if leftover.is_some() {
        MutexGuard::unlocked(state, || drop(leftover));
    }
    Ok((is_idle, callback))
}

/// Gives `call` each event that an engine has, or in strict mode only one. Says whether there was any.
///
/// `call` must release the lock while the program's callback runs. The call ends when a context has begun to run
/// or has stopped itself, so that the program can act on that before the next event.
#[inline]
pub fn progress(
    state: &mut Guard,
    id: Id<Engine>,
    mut call: impl FnMut(&mut Guard, Callback),
) -> Result<bool> {
    let engine = state.core.host.engine(id)?;
    if engine.is_in_callback {
        return Err(error!(
            NotPermitted,
            "{id} was called from one of its callbacks, or by two threads"
        ));
    }
    if engine.events.is_empty() || engine.withholds_events() {
        // A thread that has armed the engine is about to sleep, so the progress thread must not stand by for it.
        let will_sleep = engine.is_armed();
        state.waits.note(Awaited::Engine(id), WaitKind::Polling);
        state.poll_links();
        if will_sleep {
            state.core.fabric.hand_over();
        }
        if state.core.host.engine(id)?.withholds_events() {
            return Ok(false);
        }
    }
    let mut has_progressed = false;
    // What the callbacks cause waits for the next call, so that this one ends.
    for _ in 0..state.core.host.engine(id)?.event_count() {
        let Some((context, event)) = state.core.host.engine(id)?.events.pop_front() else { break };
        let reported = match state.report(context, event) {
            Ok(Reported::Stale) | Err(_) => continue,
            Ok(reported) => reported,
        };
        has_progressed = true;
        let is_last = matches!(event, EngineEvent::StateChanged(to)
            if to == Running || state.core.host.context(context)?.first_error.is_some())
            || matches!(reported, Reported::Call(_))
            || observe::is_on()
                && report::is_strict()
                && matches!(reported, Reported::Progress(Some(_)));
        state.core.host.engine(id)?.is_in_callback = true;
        match reported {
            Reported::Progress(Some(callback)) => call(state, callback),
            Reported::Call(run) => MutexGuard::unlocked(state, run),
            Reported::Progress(None) | Reported::Stale => {}
        }
        state.core.host.engine(id)?.is_in_callback = false;
        if is_last {
            break;
        }
    }
    run_pending(state);
    Ok(has_progressed)
}

impl State {
    #[inline]
    fn library_of(&mut self, owner: ContextOwner) -> (&mut dyn Library, &mut Core) {
        let library = self.libraries.by_id(owner.library);
        (library.expect("the library has made the context"), &mut self.core)
    }

    /// Whether a task, or anything of its library's, keeps a context from becoming idle.
    fn is_busy(&mut self, id: Id<Context>) -> Result<bool> {
        let context = self.core.host.context(id)?;
        let owner = context.owner;
        Ok(context.has_tasks() || self.library_of(owner).0.is_busy(owner.object))
    }

    #[inline]
    fn report(&mut self, id: Id<Context>, event: EngineEvent) -> Result<Reported> {
        let context = self.core.host.context(id)?;
        let (owner, from) = (context.owner, context.state);
        let (library, core) = self.library_of(owner);
        let to = match event {
            EngineEvent::TaskDone(task) => {
                let callback = core.host.report_task(task, |id| library.command_callback(id))?;
                return Ok(Reported::Progress(callback));
            }
            EngineEvent::Library { object, code } => return library.report(core, object, code),
            EngineEvent::MayBeIdle if from == Stopping && !self.is_busy(id)? => Idle,
            EngineEvent::StateChanged(to) if from != Idle && from < to => to,
            EngineEvent::MayBeIdle | EngineEvent::StateChanged(_) => return Ok(Reported::Stale),
        };
        Ok(Reported::Progress(self.core.host.context(id)?.enter(id, to)))
    }

    /// Hands a context's data path to the kernels of `dpa`.
    pub fn context_set_dpa(&mut self, id: Id<Context>, dpa: Id<Dpa>) -> Result<()> {
        let owner = self.core.host.context(id)?.owner;
        let (library, core) = self.library_of(owner);
        library.set_dpa(core, owner.object, dpa)?;
        core.host.context(id).map(|context| context.is_on_dpa = true)
    }

    /// Starts the tasks of a context that were submitted without a flush.
    pub fn context_flush(&mut self, id: Id<Context>) -> Result<()> {
        let owner = self.core.host.context(id)?.owner;
        let (library, core) = self.library_of(owner);
        library.flush(core, owner.object)
    }

    /// Makes an engine's next event show on its descriptor, or one that it has already.
    pub fn engine_arm(&mut self, id: Id<Engine>) -> Result<()> {
        self.core.host.engine(id)?.arm();
        // The caller is about to sleep.
        self.waits.note(Awaited::Engine(id), WaitKind::Armed);
        self.flush_frames();
        self.core.fabric.hand_over();
        Ok(())
    }

    /// Tells the stall detector that the calling thread blocks until an engine reports, or no longer does.
    pub fn set_waiting(&mut self, engine: Option<Id<Engine>>) -> Result<()> {
        match engine {
            Some(id) => {
                self.core.host.engine(id)?;
                self.waits.note(Awaited::Engine(id), WaitKind::Blocked);
            }
            None => self.waits.end(),
        }
        Ok(())
    }

    /// Starts a task. One that makes no sense is refused if `checked`, and otherwise fails.
    pub fn task_submit(&mut self, id: Id<Task>, flush: bool, checked: bool) -> Result<()> {
        let owner = self.core.host.check_submit(id)?;
        let (library, core) = self.library_of(owner);
        match library.submit(core, owner.object, id, flush) {
            Ok(()) => {}
            Err(SubmitError::Malformed(why)) if !checked => {
                library.fail_malformed(core, owner.object, id, why);
                // Its flush still counts for the tasks before it.
                if flush {
                    library.flush(core, owner.object)?;
                }
            }
            Err(SubmitError::Refused(why)) if why.kind() == Again => {
                return self.refuse_for_now(id, why);
            }
            Err(SubmitError::Malformed(why) | SubmitError::Refused(why)) => return Err(why),
        }
        core.host.set_in_flight(id, true)
    }

    /// Programs repeat a submit that gives `Again` with no progress call between, so it counts as a poll.
    #[cold]
    fn refuse_for_now(&mut self, id: Id<Task>, why: Error) -> Result<()> {
        let context = self.core.host.task(id)?.context;
        if let Some(engine) = self.core.host.context(context)?.engine() {
            self.waits.note(Awaited::Engine(engine), WaitKind::Polling);
        }
        self.poll_links();
        Err(why)
    }

    /// Takes a task in flight back, if its library allows that.
    #[cold]
    fn withdraw(&mut self, id: Id<Task>) -> Result<()> {
        let context = self.core.host.task(id)?.context;
        let owner = self.core.host.context(context)?.owner;
        if !self.library_of(owner).0.withdraw(owner.object, id) {
            return Ok(());
        }
        if report::is_strict() {
            finding!(
                "the host frees a task of {owner} that is in flight: stop the context, and free it in its error callback"
            );
        }
        self.core.host.withdraw_task(id)
    }

    /// Gives a task back to its pool.
    pub fn task_free(&mut self, id: Id<Task>) -> Result<()> {
        if self.core.host.task(id)?.is_in_flight() {
            self.withdraw(id)?;
        }
        if let Some(command) = self.core.host.free_task(id)? {
            let (library, core) = self.library_of(command);
            library.free_command(core, command.object);
        }
        Ok(())
    }

    /// In strict mode, reports a read of a result of a task whose callback has not run.
    #[inline]
    pub fn check_reported(&mut self, id: Id<Task>) -> Result<()> {
        if self.core.host.task(id)?.is_in_flight() && report::is_strict() {
            finding!("the host reads a result of {id} before its callback has run");
        }
        Ok(())
    }

    /// In strict mode, reports a read of a receive's connection outside a callback of its engine.
    pub fn check_in_callback(&mut self, id: Id<Task>) -> Result<()> {
        let context = self.core.host.task(id)?.context;
        if report::is_strict() && !self.core.host.is_in_callback(context) {
            finding!(
                "the host reads the connection of the receive {id} outside its success callback, where it is not valid"
            );
        }
        Ok(())
    }
}
