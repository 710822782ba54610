//! What all contexts have in common: their states, and their engine.

use super::News;
use super::task::Pool;
use crate::ErrorKind::NotSupported;
use crate::ErrorKind::{BadState, NotConnected};
use crate::state::lock;
use crate::table::objects;
use crate::urom::{UromService, UromWorker, start_service};
use crate::{Callback, Dpa, Engine, Id, Rdma, Result, State};

/// Where a context is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum ContextState {
    /// It can be set up, or destroyed.
    Idle = 0,
    /// A worker whose process is on its way.
    Starting = 1,
    /// It takes tasks.
    Running = 2,
    /// It becomes idle when all its tasks have been freed.
    Stopping = 3,
}

/// What a context really is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// An RDMA context.
    Rdma(Id<Rdma>),
    /// A UROM service.
    UromService(Id<UromService>),
    /// A UROM worker.
    UromWorker(Id<UromWorker>),
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Rdma(id) => id.fmt(f),
            Self::UromService(id) => id.fmt(f),
            Self::UromWorker(id) => id.fmt(f),
        }
    }
}

/// Something that can be started and stopped, and that takes tasks.
pub struct Context {
    /// Its state.
    pub state: ContextState,
    /// The program's own.
    pub user_data: u64,
    /// The address of the function that is told of each new state, or zero.
    pub on_state: usize,
    /// How many of its tasks have been submitted and not yet reported.
    pub in_flight: usize,
    pub(crate) owner: Owner,
    pub(crate) engine: Option<Id<Engine>>,
    pub(super) pools: Vec<Pool>,
}

objects!(Context = "context");

impl Context {
    pub(super) fn has_tasks(&self) -> bool {
        self.pools.iter().any(Pool::is_in_use)
    }

    /// Returns the call that tells the program.
    pub(super) fn enter(&mut self, context: Id<Self>, to: ContextState) -> Option<Callback> {
        let from = std::mem::replace(&mut self.state, to);
        let (function, context_data) = (self.on_state, self.user_data);
        (function != 0).then_some(Callback::State { function, context, context_data, from, to })
    }
}

impl State {
    pub(crate) fn context_create(&mut self, owner: Owner) -> Result<Id<Context>> {
        let state = ContextState::Idle;
        self.contexts.insert(Context {
            state,
            user_data: 0,
            on_state: 0,
            in_flight: 0,
            owner,
            engine: None,
            pools: Vec::new(),
        })
    }

    /// A context, for its getters and its user data.
    pub fn context(&mut self, id: Id<Context>) -> Result<&mut Context> {
        self.contexts.get_mut(id)
    }

    /// The same, for what can be set only while it is idle.
    pub fn idle_context(&mut self, id: Id<Context>) -> Result<&mut Context> {
        let context = self.contexts.get_mut(id)?;
        let (name, state) = (context.owner, context.state);
        let doing = if state == ContextState::Stopping {
            "stopping, until its tasks are freed"
        } else {
            "running"
        };
        require!(BadState, state == ContextState::Idle, "{name} is {doing}: this needs it idle")?;
        Ok(context)
    }

    /// Hands its data path to the kernels of `dpa`.
    pub fn context_set_dpa(&mut self, id: Id<Context>, dpa: Id<Dpa>) -> Result<()> {
        match self.contexts.get(id)?.owner {
            Owner::Rdma(rdma) => self.rdma_set_dpa(rdma, dpa),
            owner => Err(NotSupported.because(format!("{owner} has no data path on the DPA"))),
        }
    }

    /// Lets its tasks that were held back go.
    pub fn context_flush(&mut self, id: Id<Context>) -> Result<()> {
        match self.contexts.get(id)?.owner {
            Owner::Rdma(rdma) => self.rdma_flush(rdma),
            Owner::UromService(_) => Ok(()),
            Owner::UromWorker(worker) => self.urom_worker_flush(worker),
        }
    }

    /// Whether a task or a process keeps it from becoming idle.
    pub(super) fn is_held(&self, id: Id<Context>) -> Result<bool> {
        let context = self.contexts.get(id)?;
        Ok(context.has_tasks()
            || matches!(context.owner, Owner::UromWorker(it) if self.urom_workers.get(it)?.has_process))
    }

    pub(crate) fn context_destroy(&mut self, id: Id<Context>) -> Result<()> {
        self.idle_context(id)?;
        self.tasks.retain(|task| task.context != id);
        self.contexts.remove(id).map(drop)
    }
}

/// Starts a context. It gives whether that is done, and a callback for the caller to make.
pub fn start_context(id: Id<Context>) -> Result<(bool, Option<Callback>)> {
    let mut state = lock()?;
    let &mut Context { owner, engine, .. } = state.idle_context(id)?;
    let to = match owner {
        Owner::Rdma(rdma) => {
            let is_driven = engine.is_some() || state.rdmas.get(rdma)?.dpa.is_some();
            require!(
                NotConnected,
                is_driven,
                "{rdma} has no data path: connect it to a progress engine, or to a DPA"
            )?;
            state.rdma_start(rdma).map(|()| ContextState::Running)
        }
        Owner::UromService(service) => {
            start_service(&mut state, service).map(|()| ContextState::Running)
        }
        Owner::UromWorker(worker) => {
            let engine = engine
                .ok_or_else(|| NotConnected.because(format!("{worker} has no progress engine")))?;
            state.engines.get_mut(engine)?.forget_run(id);
            state.urom_worker_start(worker).map(|()| ContextState::Starting)
        }
    }?;
    Ok((to == ContextState::Running, state.contexts.get_mut(id)?.enter(id, to)))
}

/// Stops a context, and gives the same. One that is held becomes idle in a later progress call.
pub fn stop_context(id: Id<Context>) -> Result<(bool, Option<Callback>)> {
    // Outside the lock, since its drop waits for a process.
    let mut _link = None;
    crate::with(|state| {
        let &Context { owner, state: from, engine, .. } = state.contexts.get(id)?;
        if matches!(from, ContextState::Idle | ContextState::Stopping) {
            return Ok((from == ContextState::Idle, None));
        }
        match owner {
            Owner::Rdma(rdma) => state.rdma_stop(rdma)?,
            Owner::UromService(service) => _link = state.urom_service_stop(service)?,
            Owner::UromWorker(worker) => state.urom_worker_stop(worker)?,
        }
        let in_callback =
            engine.is_some_and(|engine| state.engines.get(engine).is_ok_and(|it| it.is_reporting));
        let is_done = !in_callback && !state.is_held(id)?;
        let to = if is_done { ContextState::Idle } else { ContextState::Stopping };
        if !is_done {
            state.post_news(id, News::MayBeIdle(id));
        }
        Ok((is_done, state.contexts.get_mut(id)?.enter(id, to)))
    })
}
