//! Shares an engine between threads, and drives it while they sleep.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use super::context::Context;
use super::engine::Engine;
use crate::clock;
use crate::resource::{Kept, Label};
use crate::{Device, Error, RdmaOptions, Result};

/// How long a drop waits for operations that nobody else waits for.
const DRAIN: Duration = Duration::from_secs(2);
const DRAIN_STEP: Duration = Duration::from_micros(200);

/// What the driver's thread sleeps on, besides the kick.
#[derive(Clone, Copy, Default)]
struct Watch {
    device: bool,
    until: Option<Instant>,
}

struct State {
    /// `None` once the context has closed.
    engine: Option<Engine>,
    watch: Watch,
}

pub(super) struct Driver {
    state: Mutex<State>,
    kick: OwnedFd,
}

/// A driver, and whatever has to live for it to be used.
#[derive(Clone)]
pub(super) struct Handle(Arc<Holdings>);

/// Behind one count, since each operation takes a copy.
pub(super) struct Holdings {
    pub driver: Arc<Driver>,
    pub kept: Kept,
    context: Kept,
}

impl std::ops::Deref for Handle {
    type Target = Holdings;

    fn deref(&self) -> &Holdings {
        &self.0
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kept.fmt(f)
    }
}

impl Handle {
    pub fn start(device: &Device, options: RdmaOptions) -> Result<Self> {
        let label = Label::new_family(format!("an RDMA context on {}", device.name()));
        let kick = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        let kick = kick.map_err(|error| Error::of_io("cannot wait for RDMA", error.into()))?;
        let engine = Some(Engine::new(Context::start(device, &label, &options)?, options));
        let driver =
            Arc::new(Driver { state: Mutex::new(State { engine, watch: Watch::default() }), kick });
        let (closing, running) = (driver.clone(), driver.clone());
        let kept = Kept::new(label, Vec::new(), move |_| closing.close());
        let bell = driver.with(|engine| engine.context.bell())?;
        std::thread::Builder::new()
            .name("doca-rdma".into())
            .spawn(move || running.run(&bell))
            .map_err(|error| Error::of_io("cannot start a thread for RDMA", error))?;
        Ok(Self(Arc::new(Holdings { driver, context: kept.keep(), kept })))
    }

    /// A handle that keeps the context alive, and runs `teardown` when its last copy goes.
    pub fn child(
        &self,
        teardown: impl FnOnce(&Driver) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let driver = self.driver.clone();
        let kept = Kept::new(self.kept.label().clone(), vec![self.context.keep()], move |_| {
            teardown(&driver)
        });
        Self(Arc::new(Holdings { driver: self.driver.clone(), kept, context: self.context.keep() }))
    }
}

impl Driver {
    pub fn with<T>(&self, work: impl FnOnce(&mut Engine) -> T) -> T {
        let mut guard = self.state.lock();
        let State { engine, watch } = &mut *guard;
        let engine = engine.as_mut().expect("a handle keeps its context open");
        let result = work(engine);
        if engine.tickets.to_wake.is_empty() && !engine.needs_driving() {
            return result;
        }
        let until = engine.tickets.next_deadline();
        let is_sooner = until.is_some_and(|until| watch.until.is_none_or(|old| until < old));
        let must_kick = is_sooner || (!watch.device && engine.needs_driving());
        if must_kick {
            *watch = Watch { device: true, until };
        }
        let to_wake = std::mem::take(&mut engine.tickets.to_wake);
        drop(guard);
        if must_kick {
            self.kick();
        }
        to_wake.into_iter().for_each(Waker::wake);
        result
    }

    fn kick(&self) {
        // It fails only if the thread has kicks to spare.
        rustix::io::write(&self.kick, &1u64.to_ne_bytes()).ok();
    }

    /// Drives the engine from this thread, which may be the driver's own, until `is_done`.
    pub fn drain(&self, is_done: impl Fn(&Engine) -> bool) -> bool {
        let start = clock::now();
        loop {
            let (had_news, done) = self.with(|engine| (engine.progress(), is_done(engine)));
            if done || clock::since(start) > DRAIN {
                return done;
            }
            if !had_news {
                std::thread::sleep(DRAIN_STEP);
            }
        }
    }

    fn close(&self) -> Result<()> {
        let stopped = self.with(|engine| engine.context.stop());
        let is_idle =
            stopped.is_ok() && self.drain(|engine| engine.is_empty() && engine.context.is_idle());
        let engine = self.state.lock().engine.take();
        self.kick();
        match engine {
            Some(engine) if is_idle => engine.context.close(),
            // The device may still write to the buffers, so they are never freed.
            engine => {
                std::mem::forget(engine);
                stopped.and(Err(Error::timeout("an RDMA context is still busy", DRAIN)))
            }
        }
    }

    /// Watches the device only while something depends on it, so that a thread that polls is alone.
    fn run(&self, bell: &OwnedFd) {
        loop {
            let mut state = self.state.lock();
            let Some(engine) = &mut state.engine else { return };
            // DOCA notifies only of what happens after the arming, so nothing may be left before it.
            engine.progress_until(|_| false);
            let is_armed = engine.needs_driving();
            let health = if is_armed { engine.context.arm() } else { Ok(()) };
            if is_armed {
                // What completed between the last progress call and the arming may not notify.
                engine.progress_until(|_| false);
            }
            let now = clock::now();
            engine.tickets.wake_overdue(now);
            let watch = Watch { device: is_armed, until: engine.tickets.next_deadline() };
            let to_wake = std::mem::take(&mut engine.tickets.to_wake);
            state.watch = watch;
            drop(state);
            to_wake.into_iter().for_each(Waker::wake);

            // A device that cannot notify is asked again and again.
            let left = health.map_or(Some(DRAIN_STEP), |()| watch.until.map(|until| until - now));
            let left = left.and_then(|left| Timespec::try_from(left).ok());
            let mut fds =
                [PollFd::new(&self.kick, PollFlags::IN), PollFd::new(bell, PollFlags::IN)];
            // A signal only makes the loop look again.
            poll(&mut fds[..1 + usize::from(is_armed)], left.as_ref()).ok();
            rustix::io::read(&self.kick, &mut [0; 8]).ok();
        }
    }
}
