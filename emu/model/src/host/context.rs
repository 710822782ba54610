//! What all contexts have in common: their states, and their engine.

use super::News;
use super::task::Pool;
use crate::ErrorKind::{BadState, NotConnected};
use crate::table::objects;
use crate::{Callback, Dpa, Engine, Id, Rdma, Result, State};

/// Where a context is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextState {
    /// It can be set up, or destroyed.
    Idle = 0,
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
        let (Owner::Rdma(name), state) = (context.owner, context.state);
        let doing = if state == ContextState::Stopping {
            "stopping, until its tasks are freed"
        } else {
            "running"
        };
        BadState.unless(
            state == ContextState::Idle,
            format_args!("{name} is {doing}: this needs it idle"),
        )?;
        Ok(context)
    }

    /// Hands its data path to the kernels of `dpa`.
    pub fn context_set_dpa(&mut self, id: Id<Context>, dpa: Id<Dpa>) -> Result<()> {
        let Owner::Rdma(rdma) = self.contexts.get(id)?.owner;
        self.rdma_set_dpa(rdma, dpa)
    }

    /// Makes it usable. The caller must make the call that this returns.
    pub fn context_start(&mut self, id: Id<Context>) -> Result<Option<Callback>> {
        let &mut Context { owner: Owner::Rdma(rdma), engine, .. } = self.idle_context(id)?;
        let is_driven = engine.is_some() || self.rdmas.get(rdma)?.dpa.is_some();
        NotConnected.unless(
            is_driven,
            format_args!("{rdma} has no data path: connect it to a progress engine, or to a DPA"),
        )?;
        self.rdma_start(rdma)?;
        Ok(self.contexts.get_mut(id)?.enter(id, ContextState::Running))
    }

    /// Starts to stop it, and says whether that is done. The caller must make the call that this returns.
    pub fn context_stop(&mut self, id: Id<Context>) -> Result<(bool, Option<Callback>)> {
        let &Context { owner: Owner::Rdma(rdma), state, engine, .. } = self.contexts.get(id)?;
        if state != ContextState::Running {
            return Ok((state == ContextState::Idle, None));
        }
        self.rdma_stop(rdma)?;
        let in_callback =
            engine.is_some_and(|engine| self.engines.get(engine).is_ok_and(|it| it.is_reporting));
        let context = self.contexts.get_mut(id)?;
        if !in_callback && !context.has_tasks() {
            return Ok((true, context.enter(id, ContextState::Idle)));
        }
        let callback = context.enter(id, ContextState::Stopping);
        self.post_news(id, News::MayBeIdle(id));
        Ok((false, callback))
    }

    /// Lets its tasks that were held back go.
    pub fn context_flush(&mut self, id: Id<Context>) -> Result<()> {
        let Owner::Rdma(rdma) = self.contexts.get(id)?.owner;
        self.rdma_flush(rdma)
    }

    pub(crate) fn context_destroy(&mut self, id: Id<Context>) -> Result<()> {
        self.idle_context(id)?;
        self.tasks.retain(|task| task.context != id);
        self.contexts.remove(id).map(drop)
    }
}
