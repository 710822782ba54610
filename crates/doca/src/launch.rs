//! Running a kernel on many threads.

use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use doca_sys as sys;
use dpa_types::raw::{LaunchCall, LaunchFn};

use crate::lend::Lent;
use crate::resource::KeepAlive;
use crate::waiting::{Waiting, blocking};
use crate::{Dpa, Error, Kernel, Lend, Result, SyncEvent};

/// How long a drop waits for a kernel that is still running.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

/// The builder of a kernel launch.
#[derive(Debug)]
#[must_use = "nothing runs until it is started"]
pub struct Launch<A> {
    dpa: Dpa,
    kernel: Kernel<A>,
    threads: u32,
    after: Option<(SyncEvent, u8)>,
    then: Option<EventUpdate>,
    lent: Lent,
}

/// What a launch does to its completion event when its last thread is done.
#[derive(Clone, Debug)]
struct EventUpdate {
    event: SyncEvent,
    value: u64,
    /// Whether `value` is added to the event. Otherwise the event is set to it.
    adds: bool,
}

impl Dpa {
    /// Sets up a run of `kernel` on `threads` threads at once.
    #[doc(alias("doca_dpa_kernel_launch_update_set", "doca_dpa_kernel_launch_update_add"))]
    pub fn launch<A>(&self, kernel: Kernel<A>, threads: u32) -> Launch<A> {
        Launch {
            dpa: self.clone(),
            kernel,
            threads,
            after: None,
            then: None,
            lent: Lent::default(),
        }
    }
}

impl<A> Launch<A> {
    /// Delays the kernel until `event` is at least `threshold`, which may be 254 at most.
    pub fn after(self, event: &SyncEvent, threshold: u8) -> Self {
        Self { after: Some((event.clone(), threshold)), ..self }
    }

    /// Sets `event` to `value` when the kernel's last thread is done. The launch counts as done
    /// once the event is at least `value`.
    ///
    /// The objects that were lent are released then, so nothing else may raise the event while it runs.
    pub fn then_set(self, event: &SyncEvent, value: u64) -> Self {
        Self { then: Some(EventUpdate { event: event.clone(), value, adds: false }), ..self }
    }

    /// Adds `value` to `event` when the kernel's last thread is done. The launch counts as done
    /// once the event has grown by `value`, whoever added to it.
    ///
    /// The objects that were lent are released then, so keep the objects yourself if launches share the event.
    pub fn then_add(self, event: &SyncEvent, value: u64) -> Self {
        Self { then: Some(EventUpdate { event: event.clone(), value, adds: true }), ..self }
    }

    /// Gives the handle of `object`, and keeps that alive until the kernel is done. For memory that
    /// the kernel leaves work posted on, use [`DpaRdma::lend`](crate::DpaRdma::lend).
    pub fn lend<O: Lend>(&self, object: &O) -> O::Handle {
        self.lent.lend(object)
    }

    /// Launches the kernel with a tuple of arguments, and returns without waiting for it.
    pub fn start(&self, arguments: A) -> Result<Launched> {
        let label = self.dpa.entry_label("kernel", self.kernel.entry())?;
        let EventUpdate { event: done, value, adds } = match &self.then {
            Some(update) => update.clone(),
            None => EventUpdate { event: self.dpa.event_for_host()?, value: 1, adds: false },
        };
        let (name, function, goal) = match adds {
            true => (
                "doca_dpa_kernel_launch_update_add",
                sys::doca_dpa_kernel_launch_update_add as *const (),
                done.get()?.wrapping_add(value),
            ),
            false => (
                "doca_dpa_kernel_launch_update_set",
                sys::doca_dpa_kernel_launch_update_set as *const (),
                value,
            ),
        };
        let wait = self.after.as_ref().map_or((null_mut(), 0), |(event, threshold)| {
            (event.resource.raw().cast(), (*threshold).into())
        });
        // Events belong to the base context, so that is where NVIDIA's programs launch too.
        let dpa = self.dpa.base().resource.raw().cast();
        let threads = self.threads;
        label.call(name, || {
            let _events = (done.lock(), self.after.as_ref().map(|(event, _)| event.lock()));
            let done = (done.resource.raw().cast(), value);
            // SAFETY: the two types differ only in what their pointers point to, the context and the
            // events are alive, and the context has this entry.
            unsafe {
                let function = std::mem::transmute::<*const (), LaunchFn>(function);
                LaunchCall { function, dpa, wait, done, threads }.make(self.kernel, arguments)
            }
        })?;
        let mut lent = self.lent.share();
        lent.extend(self.after.iter().map(|(event, _)| event.keep()).chain([self.dpa.keep()]));
        Ok(Launched { name: label.name().into(), done, goal, has_ended: false.into(), lent })
    }
}

/// A kernel that has been launched. Dropping it waits for the kernel, for two seconds at most.
///
/// If the kernel has not ended by then, a thread keeps what it was lent, and its context, until it does.
#[derive(Debug)]
#[must_use = "dropping it waits for the kernel"]
pub struct Launched {
    name: String,
    done: SyncEvent,
    goal: u64,
    /// A wait has seen the kernel end. The event may have been lowered since.
    has_ended: AtomicBool,
    lent: Vec<KeepAlive>,
}

impl Launched {
    /// Waits until the kernel's last thread is done.
    pub fn wait(&self, limit: Duration) -> Result<()> {
        blocking(self.wait_by(Waiting::Blocking, limit))
    }

    /// The async form of [`wait`](Self::wait). Await it before the drop, which would block.
    pub async fn wait_async(&self, limit: Duration) -> Result<()> {
        self.wait_by(Waiting::Async, limit).await
    }

    async fn wait_by(&self, waiting: Waiting, limit: Duration) -> Result<()> {
        match self.done.poll_until(|value| value >= self.goal, limit, waiting).await {
            Err(Error::Timeout { .. }) => {
                Err(Error::timeout(format!("{} is not done", self.name), limit))
            }
            outcome => outcome.map(|_| self.has_ended.store(true, Relaxed)),
        }
    }

    fn end(&mut self) -> Result<()> {
        let lent = std::mem::take(&mut self.lent);
        if lent.is_empty() || *self.has_ended.get_mut() {
            return KeepAlive::close_all(lent);
        }
        match self.wait(DRAIN_LIMIT) {
            // A fault has stopped the kernel, and is for the program's own waits to report.
            Ok(()) | Err(Error::Fault { .. }) => KeepAlive::close_all(lent),
            Err(error) => {
                release_when_done(lent, self.done.clone(), self.goal);
                Err(error)
            }
        }
    }

    /// Drops the launch, and returns the error that the drop would log.
    pub fn close(mut self) -> Result<()> {
        let ended = self.end();
        let keep_alive = self.done.keep();
        drop(self);
        ended.and(keep_alive.close())
    }
}

/// Keeps `lent` until `done` reaches `goal` or the context faults, and for ever if neither can be seen.
fn release_when_done(lent: Vec<KeepAlive>, done: SyncEvent, goal: u64) {
    let lent = ManuallyDrop::new(lent);
    let watch = move || {
        if let Ok(_) | Err(Error::Fault { .. }) =
            done.wait_until(|value| value >= goal, Duration::MAX)
        {
            drop(done);
            drop(ManuallyDrop::into_inner(lent));
        }
    };
    if let Err(error) = std::thread::Builder::new().name("doca-launch".into()).spawn(watch) {
        log::error!("what a running kernel was lent will never be freed: {error}");
    }
}

impl Drop for Launched {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            log::error!("{error}");
        }
    }
}
