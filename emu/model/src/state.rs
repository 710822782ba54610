//! The one lock, and all that it guards.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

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
    pub(crate) stall: explain::Stall,
    /// Whether any of what follows is in use, so that the usual path makes one test.
    pub(crate) is_watched: bool,
    pub(crate) flights: rdma::Flights,
    pub(crate) shuffle: Option<exec::Shuffle>,
    pub(crate) trace: Option<trace::Trace>,
    pub(crate) debugger: Option<exec::Debugger>,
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
    let mut state = take_turn();
    if state.shuffle.is_some() {
        exec::await_burst(&mut state);
    }
    Ok(state)
}

/// Runs after all that the program does at its exit.
pub(crate) extern "C" fn at_very_end() {
    // The thread that exits may be one that holds the lock.
    let state = LazyLock::get(&STATE).filter(|_| !os::is_forked_child());
    if let Some(mut state) = state.and_then(|state| state.try_lock_for(Duration::from_secs(2))) {
        state.last_words();
    }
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
            (0..20).take_while(|_| WAITING.load(Relaxed) > 0).for_each(|_| std::hint::spin_loop());
            // One that has not taken it by now may need this very core.
            if WAITING.load(Relaxed) > 0 {
                std::thread::yield_now();
            }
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
    if state.shuffle.is_some() {
        state.begin_burst(false);
    }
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
    /// Sets up what the settings ask for, when the first device is opened.
    pub(crate) fn begin_watching(&mut self) -> Result<()> {
        let settings = settings()?;
        if settings.is_watched() && !self.is_watched {
            self.trace = settings.trace.as_deref().map(trace::Trace::open).transpose()?;
            self.shuffle = settings.seed.map(exec::Shuffle::new);
            self.flights.are_slow = settings.is_strict || settings.seed.is_some();
            self.is_watched = true;
        }
        self.watch_for_stalls()
    }

    /// The number of objects that a program has made and not destroyed, open devices included.
    pub fn live_objects(&self) -> usize {
        self.census().into_iter().map(|(_, count)| count).sum::<usize>()
            + self.launches.len()
            + self.rpcs.len()
            + self.connections.len()
            + self.contexts.len()
    }

    /// How many there are of each kind that the program must destroy itself.
    pub(crate) fn census(&self) -> Vec<(&'static str, usize)> {
        fn count<T: Object>(table: &Table<T>) -> (&'static str, usize) {
            (T::NAME, table.len())
        }
        vec![
            ("open device", self.opened.iter().sum()),
            count(&self.dpas),
            ("heap allocation", self.dpas.iter().map(|(_, dpa)| dpa.allocations()).sum()),
            count(&self.threads),
            count(&self.groups),
            count(&self.affinities),
            count(&self.completions),
            count(&self.notifications),
            count(&self.async_ops),
            count(&self.hash_tables),
            count(&self.buf_arrays),
            count(&self.mmaps),
            count(&self.events),
            count(&self.remote_events),
            count(&self.rdmas),
            count(&self.addresses),
            count(&self.engines),
            count(&self.tasks),
            count(&self.bufs),
            count(&self.inventories),
            count(&self.urom_services),
            count(&self.urom_workers),
            count(&self.urom_commands),
        ]
    }
}
