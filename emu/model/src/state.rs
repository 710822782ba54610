//! The one lock, and all that it guards.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::ErrorKind::{InUse, NotPermitted};
use crate::dpa::{Rpc, Running};
use crate::exec::Scheduler;
use crate::table::Table;
use crate::urom::{UromCommand, UromService, UromWorker};
use crate::*;

/// Every object of the device.
#[derive(Default)]
pub struct State {
    /// How often each function is open.
    pub(crate) opened: [usize; Function::ALL.len()],
    pub(crate) dpas: Table<Dpa>,
    pub(crate) threads: Table<Thread>,
    pub(crate) groups: Table<Group>,
    pub(crate) affinities: Table<Affinity>,
    pub(crate) completions: Table<Completion>,
    pub(crate) notifications: Table<Notification>,
    pub(crate) async_ops: Table<AsyncOps>,
    pub(crate) hash_tables: Table<HashTable>,
    pub(crate) buf_arrays: Table<BufArray>,
    pub(crate) launches: Table<Running>,
    pub(crate) rpcs: Table<Rpc>,
    pub(crate) mmaps: Table<Mmap>,
    pub(crate) events: Table<Event>,
    pub(crate) remote_events: Table<RemoteEvent>,
    pub(crate) rdmas: Table<Rdma>,
    pub(crate) connections: Table<Connection>,
    pub(crate) addresses: Table<Address>,
    pub(crate) contexts: Table<Context>,
    pub(crate) engines: Table<Engine>,
    pub(crate) tasks: Table<Task>,
    pub(crate) bufs: Table<Buf>,
    pub(crate) inventories: Table<Inventory>,
    pub(crate) urom_services: Table<UromService>,
    pub(crate) urom_workers: Table<UromWorker>,
    pub(crate) urom_commands: Table<UromCommand>,
    pub(crate) wire: wire::Wire,
    pub(crate) scheduler: Scheduler,
}

pub(crate) type Guard = MutexGuard<'static, State>;

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    os::watch_forks();
    Mutex::default()
});

/// Told of whatever a host thread may be waiting for.
pub(crate) static CHANGED: Condvar = Condvar::new();

/// Takes the lock for a host thread.
#[inline]
pub(crate) fn lock() -> Result<Guard> {
    // The child has the objects but not the workers, and the lock may be held for ever.
    let why = "the software device cannot be used after a fork: use it in the parent, or exec";
    NotPermitted.unless(!os::is_forked_child(), why)?;
    Ok(take_turn())
}

/// How many threads are waiting for the lock. Worker 0 keeps it from job to job until one is.
static WAITING: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub(crate) fn take_turn() -> Guard {
    STATE.try_lock().unwrap_or_else(|| {
        WAITING.fetch_add(1, Relaxed);
        let guard = STATE.lock();
        WAITING.fetch_sub(1, Relaxed);
        guard
    })
}

/// Lets whoever is waiting for the lock have it.
#[inline]
pub(crate) fn give_way(state: &mut Guard) {
    if WAITING.load(Relaxed) > 0 {
        // A waiter that still spins takes it at once. One that sleeps is handed it.
        MutexGuard::unlocked_fair(state, || {
            (0..100).take_while(|_| WAITING.load(Relaxed) > 0).for_each(|_| std::hint::spin_loop());
        });
    }
    // A thread that was woken from a condition variable is waiting too.
    MutexGuard::bump(state);
}

/// Runs `call` on the device. When it returns, no kernel that it stopped is still executing.
#[inline]
pub fn with<T>(call: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
    let mut state = lock()?;
    let result = call(&mut state);
    // A worker looks up within one time slice, so this wait is short.
    while state.scheduler.is_cancelling() {
        CHANGED.wait(&mut state);
    }
    result
}

/// Refuses to take `what` away while it has a user.
pub(crate) fn unused(what: impl std::fmt::Display, user: Option<String>) -> Result<()> {
    user.map_or(Ok(()), |user| {
        Err(InUse.because(format!("{user} still uses {what}: destroy that first")))
    })
}

impl State {
    /// The number of objects that a program has made and not destroyed, open devices included.
    pub fn live_objects(&self) -> usize {
        let allocations = self.dpas.iter().map(|(_, dpa)| dpa.allocations());
        let counts = [
            self.dpas.len(),
            self.threads.len(),
            self.groups.len(),
            self.affinities.len(),
            self.completions.len(),
            self.notifications.len(),
            self.async_ops.len(),
            self.hash_tables.len(),
            self.buf_arrays.len(),
            self.launches.len(),
            self.rpcs.len(),
            self.mmaps.len(),
            self.events.len(),
            self.remote_events.len(),
            self.rdmas.len(),
            self.connections.len(),
            self.addresses.len(),
            self.contexts.len(),
            self.engines.len(),
            self.tasks.len(),
            self.bufs.len(),
            self.inventories.len(),
            self.urom_services.len(),
            self.urom_workers.len(),
            self.urom_commands.len(),
        ];
        counts.into_iter().chain(self.opened).chain(allocations).sum()
    }
}
