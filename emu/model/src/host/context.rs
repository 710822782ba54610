//! What the contexts of all libraries have in common: their states, and their progress engine.

use super::task::Pool;
use super::{Callback, Engine, EngineEvent, Host};
use crate::base::prelude::*;

/// Where a context is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd)]
pub enum ContextState {
    /// It can be set up, or destroyed.
    #[default]
    Idle = 0,
    /// It will run after a later progress call.
    Starting = 1,
    /// It takes tasks.
    Running = 2,
    /// It becomes idle when all its tasks have been freed.
    Stopping = 3,
}

/// The library that a context belongs to, and the handle of that library's own object.
#[derive(Clone, Copy, Default)]
pub struct ContextOwner {
    pub library: u8,
    pub object: u64,
}

impl std::fmt::Display for ContextOwner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&name_of_handle(self.object))
    }
}

/// DOCA's `doca_ctx`: something that can be started and stopped, and that takes tasks.
#[derive(Default)]
pub struct Context {
    /// Its state.
    pub state: ContextState,
    /// The program's user data.
    pub user_data: u64,
    /// The address of the function that is told of each new state, or zero.
    pub on_state: usize,
    /// How many of its tasks have been submitted and not yet reported.
    pub in_flight: usize,
    pub(crate) owner: ContextOwner,
    pub(super) engine: Option<(Id<Engine>, Use)>,
    pub(super) pools: Vec<Pool>,
    /// Kernels drive it, so it takes no tasks.
    pub(crate) is_on_dpa: bool,
    /// Why it has stopped itself, if it has since it was last started.
    pub(crate) first_error: Option<Error>,
}

objects!(Context = "context");

impl Context {
    pub(crate) fn engine(&self) -> Option<Id<Engine>> {
        self.engine.as_ref().map(|&(id, _)| id)
    }

    pub(crate) fn has_ever_had_tasks(&self) -> bool {
        self.pools.iter().any(|pool| pool.used > 0 || !pool.spares.is_empty())
    }

    /// Whether the program holds any of its tasks, or one is in flight.
    pub(crate) fn has_tasks(&self) -> bool {
        self.pools.iter().any(|pool| pool.used > 0)
    }

    #[cold]
    pub(super) fn not_running(&self) -> Error {
        match &self.first_error {
            Some(error) => error!(BadState, "{} has stopped itself: {error}", self.owner),
            None => BadState.because("the task's context is not running"),
        }
    }

    /// Changes its state, and returns the callback that tells the program.
    pub(crate) fn enter(&mut self, context: Id<Self>, to: ContextState) -> Option<Callback> {
        let from = std::mem::replace(&mut self.state, to);
        let (function, context_data) = (self.on_state, self.user_data);
        (function != 0).then_some(Callback::State { function, context, context_data, from, to })
    }
}

impl Host {
    pub fn context_create<T>(&mut self, library: u8, object: Id<T>) -> Result<Id<Context>> {
        let owner = ContextOwner { library, object: object.raw() };
        self.contexts.insert(Context { owner, ..Context::default() })
    }

    #[inline]
    pub fn context(&mut self, id: Id<Context>) -> Result<&mut Context> {
        self.contexts.get_mut(id)
    }

    pub fn find_context(&self, id: Id<Context>) -> Option<&Context> {
        self.contexts.find(id)
    }

    /// A context whose settings may change.
    pub fn idle_context(&mut self, id: Id<Context>) -> Result<&mut Context> {
        let context = self.contexts.get_mut(id)?;
        let doing = match context.state {
            ContextState::Idle => return Ok(context),
            ContextState::Stopping => "stopping, until its tasks are freed",
            ContextState::Starting | ContextState::Running => "running",
        };
        Err(error!(BadState, "{} is {doing}: this needs it idle", context.owner))
    }

    /// Has a context stop by itself, when the events before this one have been reported. Its library must
    /// fail its tasks, since it is not asked to stop.
    pub fn fail_context(&mut self, id: Id<Context>, error: Error) {
        if let Some(context) =
            self.contexts.find_mut(id).filter(|context| context.first_error.is_none())
        {
            context.first_error = Some(error);
            self.push_event(id, EngineEvent::StateChanged(ContextState::Stopping));
            self.push_event(id, EngineEvent::MayBeIdle);
        }
    }

    /// Fails unless a context that is being started has a progress engine.
    pub fn check_engine(&self, id: Id<Context>) -> Result<()> {
        let context = self.contexts.get(id)?;
        let owner = context.owner;
        require!(
            NotConnected,
            context.engine.is_some(),
            "{owner} has no progress engine: call doca_pe_connect_ctx"
        )
    }

    pub fn context_destroy(&mut self, id: Id<Context>) -> Result<()> {
        self.idle_context(id)?;
        let mut tasks = self.contexts.remove(id)?.pools.into_iter().flat_map(|pool| pool.spares);
        tasks.try_for_each(|task| self.tasks.remove(task).map(drop))
    }
}
