//! Tasks: taken from a pool, submitted, reported, and given back.

use std::collections::VecDeque;

use super::{Callback, Connection, Context, ContextOwner, ContextState, EngineEvent, Host};
use crate::base::MAX_QUEUE;
use crate::base::prelude::*;
use crate::memory::{Buf, HostMemory, RemoteEvent};

const LONGEST_REORDERING: usize = 8;

/// What a task does. A context has a pool for each kind, and its library says what the kind means.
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
    /// A task of any library but RDMA. A library may keep its own arguments and callback for each, as UROM does.
    Command,
}

/// Which of a context's pools a task is from. Most libraries have one pool for each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolId {
    /// What its tasks do.
    pub kind: TaskKind,
    /// Tells pools of one kind apart.
    pub variant: u8,
}

impl From<TaskKind> for PoolId {
    #[inline]
    fn from(kind: TaskKind) -> Self {
        Self { kind, variant: 0 }
    }
}

/// What a task has in the host's own memory, outside any mmap.
#[derive(Default)]
pub struct TaskData {
    /// Its immediate data.
    pub bytes: Vec<u8>,
    /// Its message, or the place for its result.
    pub memory: Option<HostMemory>,
}

/// The opcode of a receive completion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arrival {
    /// A message.
    #[default]
    Send = 0,
    /// A message with an immediate.
    SendImmediate = 1,
    /// Only the immediate of a write.
    WriteImmediate = 2,
}

/// The inputs and results of a task. Each kind uses some of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Operands {
    /// Where it goes, or where a message came from.
    pub connection: Id<Connection>,
    /// What is read.
    pub source: Id<Buf>,
    /// What is written.
    pub destination: Id<Buf>,
    /// Where the value from before an update goes.
    pub result: Id<Buf>,
    /// The peer's event.
    pub event: Id<RemoteEvent>,
    /// The number that travels with the data.
    pub immediate: u32,
    /// What is added, or swapped in.
    pub value: u64,
    /// What is compared with.
    pub expected: u64,
    /// How many bytes arrived.
    pub len: u32,
    /// The kind of message that arrived.
    pub arrival: Arrival,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// Back in its pool. It can still be read, since NVIDIA's samples read freed tasks.
    Free,
    /// The program has it.
    Held,
    InFlight,
}

/// One operation of the host's.
pub struct Task {
    /// What it does.
    pub kind: TaskKind,
    /// The context that it was taken from.
    pub context: Id<Context>,
    /// The program's user data.
    pub user_data: u64,
    /// How it ended.
    pub status: Result<()>,
    /// What it works on.
    pub operands: Operands,
    /// For a [`TaskKind::Command`], the handle of the library's object, by which the program knows the task.
    pub(crate) command: Option<u64>,
    /// It was submitted with `OPTIMIZE_REPORTS`.
    pub is_report_deferred: bool,
    /// What is told of its end in place of its callbacks, such as a graph: a context, and an object of that.
    pub(crate) listener: Option<Box<(Id<Context>, u64)>>,
    data: Option<Box<TaskData>>,
    variant: u8,
    stage: Stage,
}

objects!(Task = "task");

impl Task {
    pub(crate) fn is_in_flight(&self) -> bool {
        self.stage == Stage::InFlight
    }

    /// The pool that it is from.
    pub fn pool(&self) -> PoolId {
        PoolId { kind: self.kind, variant: self.variant }
    }

    /// What it has outside any mmap.
    pub fn data(&mut self) -> &mut TaskData {
        self.data.get_or_insert_default()
    }
}

/// A context's tasks of one kind.
pub(super) struct Pool {
    id: PoolId,
    /// The addresses of the functions for success and for failure.
    callbacks: [usize; 2],
    size: u32,
    pub used: u32,
    /// The tasks that have been freed.
    pub spares: VecDeque<Id<Task>>,
}

impl Context {
    pub(crate) fn has_pool(&self, id: PoolId) -> bool {
        self.pools.iter().any(|pool| pool.id == id)
    }

    fn pool(&mut self, id: PoolId) -> Result<&mut Pool> {
        let pool = self.pools.iter_mut().find(|pool| pool.id == id);
        let advice = "call their set_conf before the start";
        pool.ok_or_else(|| error!(BadState, "the context has no {:?} tasks: {advice}", id.kind))
    }
}

impl Host {
    /// Gives a context `size` tasks of a kind, and the functions for their success and their failure.
    pub fn task_configure(
        &mut self,
        id: Id<Context>,
        pool_id: impl Into<PoolId>,
        callbacks: [usize; 2],
        size: u32,
    ) -> Result<()> {
        let (pools, id) = (&mut self.idle_context(id)?.pools, pool_id.into());
        // Each command of UROM brings its own callback.
        let has_callbacks = id == TaskKind::Command.into() || !callbacks.contains(&0);
        InvalidValue.unless(has_callbacks, "a callback is null")?;
        let is_valid_size = (1..=MAX_QUEUE).contains(&size);
        require!(InvalidValue, is_valid_size, "there may be 1 to {MAX_QUEUE} tasks of a kind")?;
        match pools.iter_mut().find(|pool| pool.id == id) {
            Some(pool) => (pool.callbacks, pool.size) = (callbacks, size),
            None => pools.push(Pool { id, callbacks, size, used: 0, spares: VecDeque::new() }),
        }
        Ok(())
    }

    fn running_context(&mut self, id: Id<Context>) -> Result<&mut Context> {
        let context = self.contexts.get_mut(id)?;
        if context.state == ContextState::Running {
            Ok(context)
        } else {
            Err(context.not_running())
        }
    }

    /// Takes a task from a context's pool.
    pub fn task_create(
        &mut self,
        context: Id<Context>,
        pool_id: impl Into<PoolId>,
        operands: Operands,
        user_data: u64,
    ) -> Result<Id<Task>> {
        let pool_id @ PoolId { kind, variant } = pool_id.into();
        let Context { is_on_dpa, owner, .. } = self.running_context(context)?;
        require!(BadState, !*is_on_dpa, "the data path of {owner} is on the DPA")?;
        let pool = self.contexts.get_mut(context)?.pool(pool_id)?;
        require!(NoMemory, pool.used < pool.size, "all {} {kind:?} tasks are in use", pool.size)?;
        let (status, stage) = (Ok(()), Stage::Held);
        let task = Task {
            kind,
            context,
            user_data,
            status,
            operands,
            command: None,
            is_report_deferred: false,
            listener: None,
            data: None,
            variant,
            stage,
        };
        let id = match pool.spares.pop_front() {
            Some(id) => self.tasks.get_mut(id).map(|old| *old = task).map(|()| id),
            None => self.tasks.insert(task),
        }?;
        pool.used += 1;
        Ok(id)
    }

    pub fn task(&mut self, id: Id<Task>) -> Result<&mut Task> {
        self.tasks.get_mut(id)
    }

    fn held_task(&mut self, id: Id<Task>) -> Result<&mut Task> {
        let task = self.tasks.get_mut(id)?;
        let why = if task.stage == Stage::Free { "has been freed" } else { "is in flight" };
        require!(BadState, task.stage == Stage::Held, "{id} {why}").map(|()| task)
    }

    /// Checks that a task may be submitted, and returns the owner of its context.
    #[inline]
    pub fn check_submit(&mut self, id: Id<Task>) -> Result<ContextOwner> {
        let context = self.held_task(id)?.context;
        Ok(self.running_context(context)?.owner)
    }

    /// Moves a task between the program and the device, and counts it.
    #[inline]
    pub fn set_in_flight(&mut self, id: Id<Task>, is_in_flight: bool) -> Result<()> {
        let task = self.tasks.get_mut(id)?;
        let context = self.contexts.get_mut(task.context)?;
        let (stage, change) = if is_in_flight { (Stage::InFlight, 1) } else { (Stage::Held, -1) };
        task.stage = stage;
        context.in_flight = context.in_flight.wrapping_add_signed(change);
        if let Some(engine) = context.engine().and_then(|engine| self.engines.find_mut(engine)) {
            engine.in_flight = engine.in_flight.wrapping_add_signed(change);
        }
        Ok(())
    }

    /// Ends a task. The program learns of that in a progress call.
    #[inline]
    pub fn complete_task(&mut self, id: Id<Task>, status: Result<()>) {
        let Some(task) = self.tasks.find_mut(id) else { return };
        task.status = status;
        let context = task.context;
        self.push_event(context, EngineEvent::TaskDone(id));
    }

    /// Has the task that was completed last reported before some earlier ones of its context. `choose`
    /// says before how many, of those that it can pass.
    pub fn reorder_last_task(&mut self, context: Id<Context>, choose: impl FnOnce(usize) -> usize) {
        let engine = self.contexts.find(context).and_then(Context::engine);
        let Some(engine) = engine.and_then(|id| self.engines.find_mut(id)) else { return };
        let is_own =
            |(owner, event): &&_| *owner == context && matches!(event, EngineEvent::TaskDone(_));
        if let run @ 2.. =
            engine.events.iter().rev().take(LONGEST_REORDERING).take_while(is_own).count()
        {
            let last = engine.events.len() - 1;
            engine.events.swap(last, last - choose(run - 1));
        }
    }

    /// Takes a task in flight back from its library, with its report if it has ended.
    pub fn withdraw_task(&mut self, id: Id<Task>) -> Result<()> {
        let engine = self.contexts.get(self.tasks.get(id)?.context)?.engine();
        if let Some(engine) = engine.and_then(|id| self.engines.find_mut(id)) {
            engine
                .events
                .retain(|(_, event)| !matches!(*event, EngineEvent::TaskDone(task) if task == id));
        }
        self.set_in_flight(id, false)
    }

    /// Hands a finished task back to the program. `command_callback` gives the function of a command.
    #[inline]
    pub fn report_task(
        &mut self,
        id: Id<Task>,
        command_callback: impl FnOnce(u64) -> usize,
    ) -> Result<Option<Callback>> {
        observe::emit(|| observe::Event::TaskReported(id.raw()));
        self.set_in_flight(id, false)?;
        let task = self.tasks.get_mut(id)?;
        if let Some((context, object)) = task.listener.take().map(|listener| *listener) {
            self.push_event(context, EngineEvent::Library { object, code: 0 });
            return Ok(None);
        }
        let context = self.contexts.get_mut(task.context)?;
        let function = match task.command {
            Some(command) => command_callback(command),
            None => context.pool(task.pool())?.callbacks[usize::from(task.status.is_err())],
        };
        let (user_data, context_data) = (task.user_data, context.user_data);
        let task = task.command.map_or(id, Id::from_raw);
        Ok(Some(Callback::Task { function, task, user_data, context_data }))
    }

    /// Gives a task back to its pool. For a command, returns the library's object, which goes with it.
    #[inline]
    pub fn free_task(&mut self, id: Id<Task>) -> Result<Option<ContextOwner>> {
        let task = self.held_task(id)?;
        task.stage = Stage::Free;
        let (context_id, pool_id, command) = (task.context, task.pool(), task.command.take());
        let context = self.contexts.get_mut(context_id)?;
        let pool = context.pool(pool_id)?;
        pool.used -= 1;
        pool.spares.push_back(id);
        let command = command.map(|object| ContextOwner { object, ..context.owner });
        if context.state == ContextState::Stopping && !context.has_tasks() {
            self.push_event(context_id, EngineEvent::MayBeIdle);
        }
        Ok(command)
    }
}
