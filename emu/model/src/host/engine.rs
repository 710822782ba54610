//! Progress engines, which tell the program what has happened when it asks.

use std::collections::VecDeque;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use parking_lot::MutexGuard;

use crate::ErrorKind::{BadState, NotPermitted};
use crate::explain::Awaited;
use crate::state::{lock, unused};
use crate::table::objects;
use crate::{Connection, Context, ContextState, Id, Result, State, Task, os};

/// What the connection manager has to tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConnectionNews {
    /// A peer asks to connect.
    Requested,
    /// The connection can be used.
    Established,
    /// It could not be made.
    Failed,
    /// The peer has closed it, or is lost.
    Disconnected,
}

pub(crate) enum News {
    Task(Id<Task>),
    Connection(Id<Connection>, ConnectionNews),
    MayBeIdle(Id<Context>),
    /// A worker's process has started or ended.
    Becomes(Id<Context>, ContextState),
}

/// A call to a `function` of the program's, which the device knows only by its address.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "these are the arguments of DOCA's callbacks")]
pub enum Callback {
    Task {
        function: usize,
        task: Id<Task>,
        user_data: u64,
        context_data: u64,
    },
    State {
        function: usize,
        context: Id<Context>,
        context_data: u64,
        from: ContextState,
        to: ContextState,
    },
    Connection {
        function: usize,
        news: ConnectionNews,
        connection: Id<Connection>,
        user_data: u64,
        context_data: u64,
    },
}

/// A progress engine.
pub struct Engine {
    /// Whether arming it also clears its descriptor.
    pub clears_itself: bool,
    /// One of its callbacks is running.
    pub(super) is_reporting: bool,
    news: VecDeque<News>,
    bell: OwnedFd,
    armed: bool,
}

objects!(Engine = "progress engine");

impl Engine {
    /// Drops the news of a context's last run.
    pub(super) fn forget_run(&mut self, context: Id<Context>) {
        self.news.retain(|news| !matches!(news, News::Becomes(it, _) if *it == context));
    }

    /// What becomes readable when it has been armed and has news.
    pub fn descriptor(&self) -> RawFd {
        self.bell.as_raw_fd()
    }

    /// Makes its descriptor unreadable again.
    pub fn clear(&self) {
        os::silence(&self.bell);
    }

    /// Whether the program has asked to be woken, and has not been yet.
    pub(crate) fn is_armed(&self) -> bool {
        self.armed
    }

    pub(crate) fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    fn ring_if_due(&mut self) {
        if self.armed && !self.news.is_empty() {
            self.armed = false;
            os::ring(&self.bell);
        }
    }
}

/// Gives `call` the news that has gathered, with no lock held. Says whether there was any.
pub fn progress(id: Id<Engine>, mut call: impl FnMut(Callback)) -> Result<bool> {
    let mut state = lock()?;
    let engine = state.engines.get(id)?;
    require!(
        NotPermitted,
        !engine.is_reporting,
        "{id} was called from one of its callbacks, or by two threads"
    )?;
    if engine.news.is_empty() {
        state.note_wait(Awaited::Engine(id), false);
        state.attend();
    }
    // What the callbacks cause waits for the next call, so that this one ends.
    let (count, mut had_news) = (state.engines.get(id)?.news.len(), false);
    for _ in 0..count {
        let Some(news) = state.engines.get_mut(id)?.news.pop_front() else { break };
        let Ok(Some(callback)) = state.report(news) else { continue };
        had_news = true;
        if let Some(callback) = callback {
            state.engines.get_mut(id)?.is_reporting = true;
            MutexGuard::unlocked(&mut state, || call(callback));
            state.engines.get_mut(id)?.is_reporting = false;
        }
    }
    Ok(had_news)
}

impl State {
    /// Makes an engine with no context.
    pub fn engine_create(&mut self) -> Result<Id<Engine>> {
        self.engines.insert(Engine {
            clears_itself: false,
            is_reporting: false,
            news: VecDeque::new(),
            bell: os::bell()?,
            armed: false,
        })
    }

    /// An engine, for its descriptor and its mode.
    pub fn engine(&mut self, id: Id<Engine>) -> Result<&mut Engine> {
        self.engines.get_mut(id)
    }

    /// Makes it report on a context, until that is destroyed.
    pub fn engine_connect(&mut self, id: Id<Engine>, context: Id<Context>) -> Result<()> {
        self.engines.get(id)?;
        let engine = &mut self.idle_context(context)?.engine;
        BadState.unless(engine.is_none(), "the context has a progress engine already")?;
        *engine = Some(id);
        Ok(())
    }

    /// How many tasks of its contexts are in flight.
    pub fn engine_in_flight(&self, id: Id<Engine>) -> Result<usize> {
        self.engines.get(id)?;
        Ok(self
            .contexts
            .iter()
            .filter(|(_, it)| it.engine == Some(id))
            .map(|(_, it)| it.in_flight)
            .sum())
    }

    /// Makes the next news show on its descriptor, or what it has already.
    pub fn engine_arm(&mut self, id: Id<Engine>) -> Result<()> {
        let engine = self.engines.get_mut(id)?;
        if engine.clears_itself {
            engine.clear();
        }
        engine.armed = true;
        engine.ring_if_due();
        // The caller is about to sleep.
        self.note_wait(Awaited::Engine(id), true);
        self.pay_acks();
        self.wire.hand_over();
        Ok(())
    }

    /// Forgets it. Its contexts must be gone.
    pub fn engine_destroy(&mut self, id: Id<Engine>) -> Result<()> {
        let in_callback = self.engines.get(id)?.is_reporting.then(|| "a callback".into());
        unused(id, self.contexts.name_of(|context| context.engine == Some(id)).or(in_callback))?;
        self.engines.remove(id).map(drop)
    }

    pub(crate) fn post_news(&mut self, context: Id<Context>, news: News) {
        let engine = self.contexts.find(context).and_then(|context| context.engine);
        if let Some(engine) = engine.and_then(|engine| self.engines.get_mut(engine).ok()) {
            engine.news.push_back(news);
            self.scheduler.progress += 1;
            engine.ring_if_due();
        }
    }

    /// Returns nothing if the news is stale, and otherwise the call that tells it, if one is wanted.
    fn report(&mut self, news: News) -> Result<Option<Option<Callback>>> {
        Ok(match news {
            News::Task(id) => Some(Some(self.task_report(id)?)),
            News::MayBeIdle(id) => {
                let is_held = self.is_held(id)?;
                let context = self.contexts.get_mut(id)?;
                (context.state == ContextState::Stopping && !is_held)
                    .then(|| context.enter(id, ContextState::Idle))
            }
            News::Becomes(id, to) => {
                let context = self.contexts.get_mut(id)?;
                (context.state != ContextState::Idle && context.state < to)
                    .then(|| context.enter(id, to))
            }
            News::Connection(id, news) => {
                let connection = self.connections.get_mut(id)?;
                let rdma = self.rdmas.get(connection.rdma)?;
                let context = self.contexts.get(rdma.context)?;
                let is_wanted = !connection.released && context.state == ContextState::Running;
                connection.released |= news == ConnectionNews::Failed;
                let function = rdma.settings.callbacks.unwrap_or_default()[news as usize];
                let (user_data, context_data) = (connection.user_data, context.user_data);
                let callback = Callback::Connection {
                    function,
                    news,
                    connection: id,
                    user_data,
                    context_data,
                };
                is_wanted.then_some((function != 0).then_some(callback))
            }
        })
    }
}
