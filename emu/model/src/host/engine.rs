//! Progress engines, which queue events until the program polls for them.

use std::collections::VecDeque;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dpa_os::EventFd;

use super::{Connection, ConnectionNews, Context, ContextState, Host, Task};
use crate::base::prelude::*;

/// Something to report about a context. It may have become stale by the time that it is.
#[derive(Clone, Copy)]
pub enum EngineEvent {
    /// The task has succeeded or failed.
    TaskDone(Id<Task>),
    /// The context may have finished stopping.
    MayBeIdle,
    /// The context has moved on by itself.
    StateChanged(ContextState),
    /// Only the context's library knows what these mean.
    Library { object: u64, code: u8 },
}

/// A call to a `function` of the program's, which the device knows only by its address.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "these are the arguments of DOCA's callbacks")]
pub enum Callback {
    /// A task has ended.
    Task { function: usize, task: Id<Task>, user_data: u64, context_data: u64 },
    /// A context has changed its state.
    State {
        function: usize,
        context: Id<Context>,
        context_data: u64,
        from: ContextState,
        to: ContextState,
    },
    /// The connection manager has an event.
    Connection {
        function: usize,
        news: ConnectionNews,
        connection: Id<Connection>,
        user_data: u64,
        context_data: u64,
    },
}

/// A progress engine: the completion queue and completion channel of the host's contexts.
pub struct Engine {
    /// Whether arming it also clears its descriptor.
    pub clears_itself: bool,
    pub(crate) is_in_callback: bool,
    pub(crate) events: VecDeque<(Id<Context>, EngineEvent)>,
    event_fd: EventFd,
    armed: bool,
    /// Its descriptor has become readable, and has not been cleared since.
    has_fired: AtomicBool,
    /// How many tasks of its contexts are in flight.
    pub(super) in_flight: usize,
    users: Users,
}

objects!(Engine = "progress engine");

impl Engine {
    /// What becomes readable when it has been armed and has an event.
    pub fn descriptor(&self) -> RawFd {
        self.event_fd.as_fd().as_raw_fd()
    }

    /// Makes its descriptor unreadable again.
    pub fn clear(&self) {
        self.has_fired.store(false, Relaxed);
        self.event_fd.clear();
    }

    /// Whether it has events that strict mode keeps back until the notification is cleared, as a card does.
    #[inline]
    pub(crate) fn withholds_events(&self) -> bool {
        self.has_fired.load(Relaxed)
            && !self.clears_itself
            && !self.events.is_empty()
            && report::is_strict()
    }

    /// Makes its descriptor readable at the next event, or at once if it has one.
    pub(crate) fn arm(&mut self) {
        if self.clears_itself {
            self.clear();
        }
        self.armed = true;
        self.notify_if_due();
    }

    /// Whether the program has asked to be woken, and has not been yet.
    pub(crate) fn is_armed(&self) -> bool {
        self.armed
    }

    pub(crate) fn event_count(&self) -> usize {
        self.events.len()
    }

    fn notify_if_due(&mut self) {
        if self.armed && !self.events.is_empty() {
            self.armed = false;
            *self.has_fired.get_mut() = true;
            self.event_fd.notify();
        }
    }
}

impl Host {
    pub fn engine_create(&mut self) -> Result<Id<Engine>> {
        self.engines.insert(Engine {
            clears_itself: false,
            is_in_callback: false,
            events: VecDeque::new(),
            event_fd: os::event_fd()?,
            armed: false,
            has_fired: AtomicBool::new(false),
            in_flight: 0,
            users: Users::default(),
        })
    }

    #[inline]
    pub fn engine(&mut self, id: Id<Engine>) -> Result<&mut Engine> {
        self.engines.get_mut(id)
    }

    pub fn find_engine(&self, id: Id<Engine>) -> Option<&Engine> {
        self.engines.find(id)
    }

    /// Whether a callback of a context's engine is running.
    pub fn is_in_callback(&self, context: Id<Context>) -> bool {
        let engine = self.contexts.find(context).and_then(Context::engine);
        engine.and_then(|id| self.engines.find(id)).is_some_and(|engine| engine.is_in_callback)
    }

    /// Makes an engine report on a context, until the context is destroyed.
    pub fn engine_connect(&mut self, id: Id<Engine>, context: Id<Context>) -> Result<()> {
        let parent = self.engines.get(id)?.users.add(context);
        let engine = &mut self.idle_context(context)?.engine;
        NotPermitted.unless(engine.is_none(), "the context has a progress engine already")?;
        *engine = Some((id, parent));
        Ok(())
    }

    /// The tasks of a context that have ended, and whose callbacks have not run.
    pub fn unreported_tasks(&self, context: Id<Context>) -> impl Iterator<Item = &Task> {
        let engine = self.contexts.find(context).and_then(Context::engine);
        let events =
            engine.and_then(|id| self.engines.find(id)).into_iter().flat_map(|found| &found.events);
        events.filter_map(move |&(owner, event)| match event {
            EngineEvent::TaskDone(task) if owner == context => self.tasks.find(task),
            _ => None,
        })
    }

    pub fn engine_in_flight(&self, id: Id<Engine>) -> Result<usize> {
        Ok(self.engines.get(id)?.in_flight)
    }

    pub fn engine_destroy(&mut self, id: Id<Engine>) -> Result<()> {
        let Engine { users, is_in_callback, .. } = self.engines.get(id)?;
        users.check_unused(id)?;
        require!(InUse, !is_in_callback, "a callback still uses {id}: let that return first")?;
        self.engines.remove(id).map(drop)
    }

    /// Queues an event on a context's engine, if it has one.
    #[inline]
    pub fn push_event(&mut self, context: Id<Context>, event: EngineEvent) {
        let engine = self.contexts.find(context).and_then(Context::engine);
        if let Some(engine) = engine.and_then(|engine| self.engines.find_mut(engine)) {
            engine.events.push_back((context, event));
            self.progress += 1;
            engine.notify_if_due();
        }
    }
}
