//! DPA threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use doca_sys as sys;
use parking_lot::Mutex;

use crate::error::ensure;
use crate::lend::{Lent, Role};
use crate::resource::{KeepAlive, Resource};
use crate::{Buffer, DeviceCopy, Dpa, Lend, Notification, Result, ThreadEntry};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Created,
    Started,
    Running,
    Stopped,
}

/// A DPA thread with argument `A` and local storage `L`. Dropping it stops it.
///
/// Its argument usually holds the handles of its own queues, so it comes last: make the thread,
/// then its [`completion`](Self::completion) or [`notification`](Self::notification), and then
/// [`run`](Self::run) it.
#[derive(Debug)]
#[doc(alias = "doca_dpa_thread")]
pub struct Thread<A: DeviceCopy, L: DeviceCopy = ()> {
    pub(crate) resource: Resource<sys::doca_dpa_thread>,
    pub(crate) dpa: Dpa,
    argument: Buffer<A>,
    local: Buffer<L>,
    phase: Mutex<Phase>,
    /// Held here and not by `resource`, which would be a cycle: the thread's queues keep that alive.
    lent: Lent,
    /// The mmaps among those. The thread's work queues share the list, since its work outlives it.
    pub(crate) lent_memory: Arc<Lent>,
    /// Whether a completion queue or a notification has been attached.
    pub(crate) has_completion: AtomicBool,
    /// What [`wake`](Self::wake) notifies, once it is needed.
    wake_up: Mutex<Option<Box<Notification>>>,
}

impl Dpa {
    /// Makes a thread whose local storage starts as `local`. That is `()` for an entry that has none,
    /// or that makes its own state with `#[thread(init = ..)]`.
    pub fn thread<A: DeviceCopy, L: DeviceCopy>(
        &self,
        entry: ThreadEntry<A, L>,
        local: L,
    ) -> Result<Thread<A, L>> {
        Thread::create(self, entry, local, None)?.start()
    }

    /// Creates a thread that is pinned to the execution unit `unit`, and whose local storage starts
    /// as `local`.
    #[doc(alias("affinity", "doca_dpa_thread_set_affinity"))]
    pub fn thread_on<A: DeviceCopy, L: DeviceCopy>(
        &self,
        unit: u32,
        entry: ThreadEntry<A, L>,
        local: L,
    ) -> Result<Thread<A, L>> {
        let dpa = &self.resource;
        let label = self.label(format!("the affinity to unit {unit}"));
        let affinity = create!(
            label,
            doca_dpa_eu_affinity_create(dpa.raw()),
            doca_dpa_eu_affinity_destroy,
            [dpa]
        )?;
        call!(affinity, doca_dpa_eu_affinity_set(affinity.raw(), unit))?;
        let thread = Thread::create(self, entry, local, Some(affinity.keep()))?;
        call!(
            thread.resource,
            doca_dpa_thread_set_affinity(thread.resource.raw(), affinity.raw())
        )?;
        thread.start()
    }

    /// Creates a thread group with one thread for each of `locals`. A thread's rank is its index
    /// there.
    #[doc(alias = "doca_dpa_thread_group_create")]
    pub fn thread_group<A: DeviceCopy, L: DeviceCopy>(
        &self,
        entry: ThreadEntry<A, L>,
        locals: &[L],
    ) -> Result<Vec<Thread<A, L>>> {
        let threads = locals
            .iter()
            .map(|&local| Thread::create(self, entry, local, None))
            .collect::<Result<Vec<_>>>()?;
        let label = self.label(format!("a group of {} threads", threads.len()));
        let raw =
            get!(label, doca_dpa_thread_group_create(self.resource.raw(), threads.len() as u32))?;
        let members = threads.iter().map(|thread| thread.resource.keep()).collect();
        let group = Resource::new(label, raw, members, |label, raw| {
            call!(label, doca_dpa_thread_group_destroy(raw))
        });
        for (rank, thread) in (0..).zip(&threads) {
            call!(group, doca_dpa_thread_group_set_thread(raw, thread.resource.raw(), rank))?;
            thread.lent.push(group.keep());
        }
        let threads = threads.into_iter().map(Thread::start).collect::<Result<_>>()?;
        call!(group, doca_dpa_thread_group_start(raw)).map(|()| threads)
    }
}

/// Allocates the local storage of a thread that makes its own state. The first word says its size.
fn allocate_state(dpa: &Dpa, bytes: usize) -> Result<Buffer<u64>> {
    let storage = dpa.alloc(bytes.div_ceil(8))?;
    storage.write(0, &[bytes as u64]).map(|()| storage)
}

impl<A: DeviceCopy, L: DeviceCopy> Thread<A, L> {
    fn create(
        dpa: &Dpa,
        entry: ThreadEntry<A, L>,
        initial: L,
        affinity: Option<KeepAlive>,
    ) -> Result<Self> {
        let label = dpa.entry_label("thread", entry.entry())?;
        let (argument, local) = (dpa.alloc_for(&label, 1)?, dpa.alloc_for(&label, 1)?);
        local.write(0, &[initial])?;
        let state = entry.state_size().map(|size| allocate_state(dpa, size)).transpose()?;
        let storage = state.as_ref().map_or(local.as_raw(), Buffer::as_raw);
        let raw = get!(label, doca_dpa_thread_create(dpa.resource.raw()))?;
        let parents = [argument.keep(), local.keep()].into_iter();
        let parents = parents.chain(affinity).chain(state.map(|state| state.keep())).collect();
        let thread = Resource::new(label, raw, parents, |label, raw| {
            call!(label, doca_dpa_thread_destroy(raw))
        });
        call!(
            thread,
            doca_dpa_thread_set_func_arg(
                raw,
                Some(entry.entry().key()),
                argument.handle().address()
            )
        )?;
        call!(thread, doca_dpa_thread_set_local_storage(raw, storage))?;
        Ok(Self {
            resource: thread,
            dpa: dpa.clone(),
            argument,
            local,
            phase: Phase::Created.into(),
            lent: Lent::default(),
            lent_memory: Arc::default(),
            has_completion: AtomicBool::new(false),
            wake_up: Mutex::default(),
        })
    }

    fn start(self) -> Result<Self> {
        call!(self.resource, doca_dpa_thread_start(self.resource.raw()))?;
        *self.phase.lock() = Phase::Started;
        Ok(self)
    }

    /// Gives the handle of `object`, and keeps that alive until this thread is dropped.
    ///
    /// Work that the thread has posted may outlast it. So an [`Mmap`](crate::Mmap) is also kept until
    /// the thread's own queues, and those that it was lent, are gone.
    pub fn lend<O: Lend>(&self, object: &O) -> O::Handle {
        match object.role() {
            Role::Memory => return self.lent_memory.lend(object),
            Role::WorkQueue(needs) => needs.push(self.lent_memory.keep(self.resource.label())),
            Role::Other => {}
        }
        self.lent.lend(object)
    }

    /// Sets the thread's argument and makes the thread runnable, once. The thread's function is
    /// first entered when a completion or a notification wakes it.
    #[doc(alias = "doca_dpa_thread_run")]
    pub fn run(&self, argument: &A) -> Result<()> {
        let mut phase = self.phase.lock();
        ensure(
            *phase == Phase::Started,
            format_args!("{:?} has been run or stopped already", self.resource),
        )?;
        self.argument.write(0, std::slice::from_ref(argument))?;
        // DOCA wants something attached to a thread before it is run.
        if !self.has_completion.load(Relaxed) {
            *self.wake_up.lock() = Some(self.notification()?.into());
        }
        call!(self.resource, doca_dpa_thread_run(self.resource.raw()))
            .map(|()| *phase = Phase::Running)
    }

    /// Wakes the thread, which must have been [run](Self::run). It sees what the host has written
    /// before. Several calls may merge into one wake-up.
    ///
    /// Only a kernel can notify a thread, so each call costs an RPC.
    #[doc(alias("notify", "doca_dpa_dev_thread_notify"))]
    pub fn wake(&self) -> Result<()> {
        let is_running = *self.phase.lock() == Phase::Running;
        ensure(
            is_running,
            format_args!("{:?} has not been run, or has been stopped", self.resource),
        )?;
        match &mut *self.wake_up.lock() {
            Some(notification) => notification.notify(),
            none => none.insert(self.notification()?.into()).notify(),
        }
    }

    /// A copy of the thread's local storage. The copy is not atomic while the thread runs.
    pub fn local(&self) -> Result<L> {
        let mut local = [L::zeroed()];
        self.local.read(0, &mut local).map(|()| local[0])
    }

    /// Stops the thread permanently, even in the middle of its function.
    #[doc(alias = "doca_dpa_thread_stop")]
    pub fn stop(&self) -> Result<()> {
        let mut phase = self.phase.lock();
        if matches!(*phase, Phase::Started | Phase::Running) {
            stop!(self.resource, doca_dpa_thread_stop(self.resource.raw()))?;
        }
        *phase = Phase::Stopped;
        Ok(())
    }

    /// Stops the thread and releases the objects that were lent. If the stop fails, they are
    /// leaked.
    fn end(&mut self) -> Result<()> {
        let mut lent = self.lent.take();
        lent.extend(self.wake_up.get_mut().take().map(|notification| notification.keep()));
        let memory = std::mem::take(&mut self.lent_memory);
        if let Err(error) = self.stop() {
            *self.phase.get_mut() = Phase::Stopped;
            std::mem::forget((lent, memory));
            return Err(error);
        }
        KeepAlive::close_all(lent).and(memory.close())
    }

    impl_raw!(doca_dpa_thread);

    /// Drops the thread, and returns the error that the drop would log.
    pub fn close(mut self) -> Result<()> {
        let ended = self.end();
        let keep_alive = self.resource.keep();
        drop(self);
        ended.and(keep_alive.close())
    }
}

impl<A: DeviceCopy, L: DeviceCopy> Drop for Thread<A, L> {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            log::error!("{error}");
        }
    }
}
