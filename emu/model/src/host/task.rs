//! Tasks: drawn from a pool, submitted, reported, and given back.

use std::collections::VecDeque;

use super::News;
use crate::ErrorKind::{BadState, InvalidValue, NoMemory};
use crate::explain::{finding, is_strict};
use crate::table::objects;
use crate::{Callback, Context, ContextState, Id, MAX_QUEUE, Operands, Owner, Result, State};

/// What a task does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "DOCA gives these their meaning")]
pub enum TaskKind {
    Receive,
    Send,
    SendImmediate,
    Read,
    Write,
    WriteImmediate,
    CompareSwap,
    FetchAdd,
    EventGet,
    EventSet,
    EventAdd,
    Command,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// It can still be read, as NVIDIA's samples do.
    Free,
    /// The program has it.
    Held,
    InFlight,
}

/// One operation of the host's.
pub struct Task {
    /// What it does.
    pub kind: TaskKind,
    /// Whose it is.
    pub context: Id<Context>,
    /// The program's own.
    pub user_data: u64,
    /// How it ended.
    pub status: Result<()>,
    /// What it works on.
    pub operands: Operands,
    /// The rest of a task of UROM.
    pub(crate) command: Option<Id<crate::UromCommand>>,
    stage: Stage,
}

objects!(Task = "task");

/// A context's tasks of one kind.
pub(super) struct Pool {
    kind: TaskKind,
    /// The addresses of the functions for success and for failure.
    callbacks: [usize; 2],
    size: u32,
    used: u32,
    spares: VecDeque<Id<Task>>,
}

impl Pool {
    pub fn is_in_use(&self) -> bool {
        self.used > 0
    }
}

impl Context {
    fn pool(&mut self, kind: TaskKind) -> Result<&mut Pool> {
        let pool = self.pools.iter_mut().find(|pool| pool.kind == kind);
        pool.ok_or_else(|| {
            BadState.because(format!(
                "the context has no {kind:?} tasks: call their set_conf before the start"
            ))
        })
    }
}

impl State {
    /// Gives a context `size` tasks of a kind, and the functions for their success and their failure.
    pub fn task_configure(
        &mut self,
        id: Id<Context>,
        kind: TaskKind,
        callbacks: [usize; 2],
        size: u32,
    ) -> Result<()> {
        let pools = &mut self.idle_context(id)?.pools;
        // Each command brings its own callback.
        InvalidValue
            .unless(kind == TaskKind::Command || !callbacks.contains(&0), "a callback is null")?;
        require!(
            InvalidValue,
            (1..=MAX_QUEUE).contains(&size),
            "there may be 1 to {MAX_QUEUE} tasks of a kind"
        )?;
        pools.retain(|pool| pool.kind != kind);
        pools.push(Pool { kind, callbacks, size, used: 0, spares: VecDeque::new() });
        Ok(())
    }

    fn running_context(&mut self, id: Id<Context>) -> Result<&mut Context> {
        let context = self.contexts.get_mut(id)?;
        BadState
            .unless(context.state == ContextState::Running, "the task's context is not running")
            .map(|()| context)
    }

    /// Draws a task.
    pub fn task_create(
        &mut self,
        context: Id<Context>,
        kind: TaskKind,
        operands: Operands,
        user_data: u64,
    ) -> Result<Id<Task>> {
        if let Owner::Rdma(rdma) = self.running_context(context)?.owner {
            require!(
                BadState,
                self.rdmas.get(rdma)?.dpa.is_none(),
                "the data path of {rdma} is on the DPA"
            )?;
        }
        let pool = self.contexts.get_mut(context)?.pool(kind)?;
        require!(NoMemory, pool.used < pool.size, "all {} {kind:?} tasks are in use", pool.size)?;
        let task = Task {
            kind,
            context,
            user_data,
            status: Ok(()),
            operands,
            command: None,
            stage: Stage::Held,
        };
        let id = match pool.spares.pop_front() {
            Some(id) => self.tasks.get_mut(id).map(|old| *old = task).map(|()| id),
            None => self.tasks.insert(task),
        }?;
        pool.used += 1;
        Ok(id)
    }

    /// A task, for its getters and setters.
    pub fn task(&mut self, id: Id<Task>) -> Result<&mut Task> {
        self.tasks.get_mut(id)
    }

    /// In strict mode, reports a read of a receive's connection outside a callback of its engine.
    pub fn check_in_callback(&self, id: Id<Task>) -> Result<()> {
        let engine = self.contexts.get(self.tasks.get(id)?.context)?.engine;
        if is_strict()
            && !engine.is_some_and(|it| self.engines.get(it).is_ok_and(|it| it.is_reporting))
        {
            finding(format_args!(
                "the host reads the connection of the receive {id} outside its success callback, where it is not valid"
            ));
        }
        Ok(())
    }

    fn held_task(&mut self, id: Id<Task>) -> Result<&mut Task> {
        let task = self.tasks.get_mut(id)?;
        let why = if task.stage == Stage::Free { "has been freed" } else { "is in flight" };
        require!(BadState, task.stage == Stage::Held, "{id} {why}").map(|()| task)
    }

    /// Starts a task. One that makes no sense is refused if `checked`, and otherwise fails.
    pub fn task_submit(&mut self, id: Id<Task>, flush: bool, checked: bool) -> Result<()> {
        let &mut Task { context, command, .. } = self.held_task(id)?;
        let submitted = match (self.running_context(context)?.owner, command) {
            (Owner::Rdma(rdma), _) => self.rdma_submit(rdma, id, flush)?,
            (Owner::UromWorker(worker), Some(command)) => Ok(self.urom_submit(worker, command)?),
            (owner, _) => return Err(BadState.because(format!("{owner} takes no such task"))),
        };
        match submitted {
            Err(error) if checked => return Err(error),
            Err(error) => self.task_finish(id, Err(error)),
            Ok(()) => {}
        }
        self.tasks.get_mut(id)?.stage = Stage::InFlight;
        self.contexts.get_mut(context)?.in_flight += 1;
        Ok(())
    }

    pub(crate) fn task_finish(&mut self, id: Id<Task>, status: Result<()>) {
        let Some(task) = self.tasks.find_mut(id) else { return };
        task.status = status;
        let context = task.context;
        self.post_news(context, News::Task(id));
    }

    /// Hands a finished task back to the program.
    pub(super) fn task_report(&mut self, id: Id<Task>) -> Result<Callback> {
        if self.is_watched {
            self.observe_report(id);
        }
        let task = self.tasks.get_mut(id)?;
        let context = self.contexts.get_mut(task.context)?;
        task.stage = Stage::Held;
        context.in_flight -= 1;
        let (function, task_id) = match task.command {
            Some(command) => (self.urom_commands.get(command)?.callback, command.raw()),
            None => {
                (context.pool(task.kind)?.callbacks[usize::from(task.status.is_err())], id.raw())
            }
        };
        Ok(Callback::Task {
            function,
            task: Id::from_raw(task_id),
            user_data: task.user_data,
            context_data: context.user_data,
        })
    }

    /// Gives a task back to its pool.
    pub fn task_free(&mut self, id: Id<Task>) -> Result<()> {
        let task = self.held_task(id)?;
        task.stage = Stage::Free;
        let (owner, kind) = (task.context, task.kind);
        task.command.take().map_or(Ok(()), |command| self.urom_command_destroy(command))?;
        let context = self.contexts.get_mut(owner)?;
        let pool = context.pool(kind)?;
        pool.used -= 1;
        pool.spares.push_back(id);
        if context.state == ContextState::Stopping && !context.has_tasks() {
            self.post_news(owner, News::MayBeIdle(owner));
        }
        Ok(())
    }
}
