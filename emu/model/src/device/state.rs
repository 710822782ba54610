//! The one lock, and all that it guards.

use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::{Libraries, LibraryId, Waits};
use crate::base::prelude::*;
use crate::base::{AnyCell, lock};
use crate::dpa::{ASYNC_OPS, Accelerator, Notice};
use crate::fabric::{self, Fabric, FabricOwner, Link};
use crate::host::Host;
use crate::memory::{Bufs, Continuation, Copies, Functions, Mmaps};

/// How many frames of one link are taken before any is answered.
const LONGEST_BATCH: usize = 16;

/// The layers that every library builds on.
#[derive(Default)]
pub struct Core {
    pub functions: Functions,
    pub mmaps: Mmaps,
    pub bufs: Bufs,
    pub copies: Copies,
    pub fabric: Fabric,
    pub host: Host,
    pub dpa: Accelerator,
    /// Work that kernels have posted and that `debug` lets go later, since on a card it takes time.
    ///
    /// Without strict mode or a seed this is `None`, and work is done at once.
    pub deferred: Option<Vec<Continuation>>,
}

/// Every object of the device.
#[derive(Default)]
pub struct State {
    pub(crate) core: Core,
    pub(crate) libraries: Libraries,
    pub(crate) waits: Waits,
    /// What `debug` keeps.
    pub(crate) debug: AnyCell,
}

pub type Guard = MutexGuard<'static, State>;

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    os::watch_forks();
    fabric::set_owner(|| &*STATE);
    Mutex::default()
});

/// Takes the lock. Whoever changes anything must [`run_pending`] before releasing it.
#[inline]
pub fn lock_state() -> Guard {
    lock::acquire(&STATE)
}

/// The lock, if the device was ever used. The thread that exits may be one that holds it.
pub fn try_lock_at_exit() -> Option<Guard> {
    LazyLock::get(&STATE).filter(|_| !os::is_forked_child())?.try_lock_for(Duration::from_secs(2))
}

/// Runs `call` under the lock, for a library's own thread.
pub fn with_library<L: LibraryId, T>(call: impl FnOnce(&mut L, &mut Core) -> T) -> T {
    let mut state = lock_state();
    let (library, core) = state.library();
    let result = call(library, core);
    run_pending(&mut state);
    result
}

/// Handles the DPA's notices, and makes the queued copies. It releases the lock for those.
#[inline(always)]
pub fn run_pending(state: &mut Guard) {
    #[inline(never)]
    fn slow_path(state: &mut Guard) {
        state.handle_notices();
        while let Some((copy, then)) = state.core.copies.take() {
            MutexGuard::unlocked_fair(state, || copy.run());
            // A thread that has stopped an mmap may be waiting for the copy's pins.
            CHANGED.notify_all();
            state.resume(then);
        }
    }
    if has_pending(state) {
        slow_path(state);
    }
}

/// Whether [`run_pending`] has anything to do.
#[inline(always)]
pub fn has_pending(state: &State) -> bool {
    state.core.dpa.has_notices() || !state.core.copies.is_empty()
}

impl State {
    #[inline(always)]
    pub(crate) fn library<L: LibraryId>(&mut self) -> (&mut L, &mut Core) {
        (self.libraries.get_mut(), &mut self.core)
    }

    fn handle_notices(&mut self) {
        let Self { core, libraries, .. } = self;
        while let Some(notice) = core.dpa.take_notice() {
            match notice {
                Notice::Faulted(base, cause) => {
                    libraries.iter_mut().for_each(|library| library.on_fault(core, base, &cause));
                }
                Notice::EventChanged(id) => {
                    libraries.iter_mut().for_each(|library| library.on_event_changed(core, id));
                }
                Notice::AsyncOpsReady(id) => {
                    core.dpa.run_async_ops(id, &core.mmaps, &mut core.copies)
                }
            }
        }
    }

    /// Goes on with work that was deferred, or that waited for a copy.
    pub(crate) fn resume(&mut self, Continuation { library, token }: Continuation) {
        let core = &mut self.core;
        if library == ASYNC_OPS {
            core.dpa.run_async_ops(Id::from_raw(token), &core.mmaps, &mut core.copies);
        } else if let Some(library) = self.libraries.by_id(library) {
            library.resume(core, token);
        }
        self.handle_notices();
    }

    /// As [`run_pending`], where the lock cannot be released.
    fn run_pending_locked(&mut self) {
        self.handle_notices();
        while let Some((copy, then)) = self.core.copies.take() {
            copy.run();
            CHANGED.notify_all();
            self.resume(then);
        }
    }

    /// Polls the links for a thread that is polling anyway. Says whether anything happened.
    #[inline]
    pub(crate) fn poll_links(&mut self) -> bool {
        if !self.core.fabric.is_in_use() {
            return false;
        }
        self.core.fabric.note_polling();
        self.poll_fabric()
    }
}

impl FabricOwner for State {
    fn fabric(&mut self) -> &mut Fabric {
        &mut self.core.fabric
    }

    fn poll_fabric(&mut self) -> bool {
        // Send the ACKs that could not be piggybacked on a reply since the last poll.
        self.flush_frames();
        let Self { core, libraries, .. } = self;
        let mut is_busy = false;
        for slot in core.fabric.workers.slots() {
            let Some(mut worker) = core.fabric.workers.take(slot) else { continue };
            for _ in 0..LONGEST_BATCH {
                is_busy |= worker.progress(&mut |message| {
                    if let Some(frame) = core.fabric.receive(message.payload)
                        && let Some(library) = libraries.by_id(frame.channel)
                    {
                        library.on_frame(core, frame.link, frame.payload);
                    }
                });
                if !std::mem::take(&mut core.fabric.is_batching) {
                    break;
                }
            }
            core.fabric.restore_worker(slot, worker);
        }
        if core.fabric.pci.is_in_use() {
            let mut events = Vec::new();
            core.fabric.pci.poll(&mut events);
            is_busy |= !events.is_empty();
            for (owner, link, event) in events {
                if let Some(library) = libraries.by_id(owner.library) {
                    library.on_pci(core, owner.object, link, event);
                }
            }
        }
        if core.fabric.has_pending {
            core.fabric.has_pending = false;
            libraries.iter_mut().for_each(|library| is_busy |= library.transmit(core));
        }
        if is_busy {
            self.run_pending_locked();
        }
        is_busy
    }

    #[inline]
    fn flush_frames(&mut self) {
        if self.core.fabric.has_pending {
            self.libraries.iter_mut().for_each(|library| library.flush_frames(&mut self.core));
        }
    }

    fn on_link_closed(&mut self, link: Id<Link>, why: &str) {
        let Self { core, libraries, .. } = self;
        libraries.iter_mut().for_each(|library| library.on_link_closed(core, link, why));
        self.run_pending_locked();
    }
}
