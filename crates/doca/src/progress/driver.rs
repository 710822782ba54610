//! Shares an [`Engine`] between threads, and makes its progress calls while they sleep.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dpa_os::EventFd;
use parking_lot::{Mutex, MutexGuard, ReentrantMutex};

use super::Engine;
use crate::{Error, Result, clock, emu};

const THREAD_NAME: &str = "doca-rdma";
/// The pause between progress calls during a drain, after a full batch, and when the progress engine cannot be armed.
const BUSY_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// What ends the sleep of the driver's thread, besides [`Driver::wakeup`].
#[derive(Clone, Copy, Default)]
struct WakeConditions {
    is_armed: bool,
    deadline: Option<Instant>,
    poll_interval: Option<Duration>,
}

struct State<E> {
    /// `None` once the context has closed.
    engine: Option<E>,
    wake_on: WakeConditions,
}

pub(crate) struct Driver<E> {
    state: Mutex<State<E>>,
    /// Makes the driver's thread look at `state` again.
    wakeup: EventFd,
    /// Held while the driver's thread frees the memory of abandoned operations, so that a close can
    /// wait for that. Freeing may itself close the context.
    freeing: ReentrantMutex<()>,
}

/// Whether something would stall if nobody made progress calls.
#[inline]
fn needs_driving(engine: &impl Engine) -> bool {
    engine.has_background_work() || engine.slots().has_abandoned() || engine.slots().has_waiters()
}

/// Waking a driver has its thread make progress calls. It takes no lock.
impl<E: Engine> std::task::Wake for Driver<E> {
    fn wake(self: Arc<Self>) {
        self.wakeup.notify();
    }
}

impl<E: Engine> Driver<E> {
    /// Calls `start_engine` last, since an engine that has started must be [closed](Self::close).
    pub(super) fn new(start_engine: impl FnOnce() -> Result<E>) -> Result<Self> {
        let wakeup =
            EventFd::new().map_err(|error| Error::from_io("cannot create an eventfd", error))?;
        let state = State { engine: Some(start_engine()?), wake_on: WakeConditions::default() };
        Ok(Self { state: Mutex::new(state), wakeup, freeing: ReentrantMutex::new(()) })
    }

    /// Starts the driver's thread, which ends when the driver is closed.
    pub(super) fn spawn_thread(self: Arc<Self>) -> Result<()> {
        let notification_fd = self.with(|engine| engine.context().notification_fd())?;
        dpa_os::spawn_without_signals(THREAD_NAME.into(), move || self.run(&notification_fd))
            .map_err(|error| Error::from_io("cannot start a progress thread", error))
    }

    /// Runs `work` under the lock. Then wakes the waiters whose operations have ended, and the
    /// driver's thread if that has more to watch than before.
    #[inline(always)]
    pub fn with<T>(&self, work: impl FnOnce(&mut E) -> T) -> T {
        let mut guard = self.state.lock();
        let engine = guard.engine.as_mut().expect("a handle keeps its context open");
        let result = work(engine);
        if engine.slots().has_deferred() || needs_driving(engine) {
            self.unlock_and_wake(guard);
        }
        result
    }

    #[inline(never)]
    fn unlock_and_wake(&self, mut guard: MutexGuard<'_, State<E>>) {
        let State { engine: Some(engine), wake_on } = &mut *guard else { return };
        let deadline = engine.slots().next_deadline();
        let is_sooner = deadline.is_some_and(|new| wake_on.deadline.is_none_or(|old| new < old));
        let poll_interval = engine.poll_interval();
        let polls_too_seldom =
            poll_interval.is_some_and(|new| wake_on.poll_interval.is_none_or(|old| new < old));
        let must_wake_thread =
            is_sooner || ((!wake_on.is_armed || polls_too_seldom) && needs_driving(engine));
        if must_wake_thread {
            *wake_on = WakeConditions { is_armed: true, deadline, poll_interval };
        }
        let deferred = engine.slots_mut().take_deferred();
        drop(guard);
        if must_wake_thread {
            self.wakeup.notify();
        }
        deferred.run();
    }

    /// Makes progress calls on this thread, which may be the driver's own, until `is_done` or for
    /// [`Engine::DRAIN_LIMIT`]. Returns `is_done`.
    pub fn drain(&self, is_done: impl Fn(&E) -> bool) -> bool {
        let start = clock::now();
        loop {
            let (has_progressed, done) = self.with(|engine| (engine.progress(), is_done(engine)));
            if done || clock::since(start) > E::DRAIN_LIMIT {
                return done;
            }
            if !has_progressed {
                std::thread::sleep(BUSY_POLL_INTERVAL);
            }
        }
    }

    /// Stops the context, waits until it is idle and its operations' memory is free, and destroys it.
    pub(super) fn close(&self) -> Result<()> {
        let stopped = self.with(|engine| {
            engine.before_stop();
            engine.context().stop()
        });
        let is_idle = stopped.is_ok()
            && self.drain(|engine| !engine.has_operations() && engine.context().is_idle());
        let engine = self.state.lock().engine.take();
        self.wakeup.notify();
        // The program's own `Drop` may be running there, and may be waiting for this thread.
        drop(self.freeing.try_lock_for(E::DRAIN_LIMIT));
        match engine {
            Some(engine) if is_idle => engine.close(),
            // The device may still write to the buffers, so they are never freed.
            engine => {
                std::mem::forget(engine);
                stopped.and(Err(Error::timeout(E::DRAIN_TIMEOUT_MESSAGE, E::DRAIN_LIMIT)))
            }
        }
    }

    /// The driver's thread. It arms the progress engine only while something depends on it, so it
    /// does not compete with a thread that polls.
    fn run(&self, notification_fd: &OwnedFd) {
        emu::mark_service_thread();
        loop {
            let mut state = self.state.lock();
            let Some(engine) = &mut state.engine else { return };
            // DOCA notifies only of events after the arming, so all earlier ones are drained first.
            let has_caught_up = engine.catch_up();
            let is_armed = needs_driving(engine);
            // What completed between the last progress call and the arming may not notify.
            let is_notified =
                is_armed && has_caught_up && engine.context().arm().is_ok() && engine.catch_up();
            let poll_interval = match (is_armed, is_notified) {
                (false, _) => None,
                (true, false) => Some(BUSY_POLL_INTERVAL),
                (true, true) => engine.poll_interval(),
            };
            let now = clock::now();
            let slots = engine.slots_mut();
            slots.wake_overdue(now);
            let deadline = slots.next_deadline();
            let mut deferred = slots.take_deferred();
            state.wake_on = WakeConditions { is_armed, deadline, poll_interval };
            let freeing = self.freeing.lock();
            drop(state);
            deferred.free_memory();
            drop(freeing);
            deferred.run();

            let until_deadline = deadline.map(|deadline| deadline - now);
            let limit = [poll_interval, until_deadline].into_iter().flatten().min();
            self.wakeup.wait(is_notified.then(|| notification_fd.as_fd()), limit);
        }
    }
}
