//! DPA contexts and their objects.

use std::time::Duration;

use dpa_rv64::Shared;
use parking_lot::MutexGuard;

use super::{lock, with_guard};
use crate::base::prelude::*;
use crate::debug;
use crate::device::{Awaited, Guard, State, WaitKind, run_pending};
use crate::dpa::*;
use crate::memory::{Function, LARGE_COPY, Mmap, View};

/// Sleeps until `longest_sleep` gives `None` or fails. It is asked again after each change of the device.
fn block_on(
    state: &mut Guard,
    awaited: Awaited,
    mut longest_sleep: impl FnMut(&mut State) -> Result<Option<Duration>>,
) -> Result<()> {
    run_pending(state);
    state.waits.note(awaited, WaitKind::Blocked);
    debug::begin_burst(state, true);
    let outcome = loop {
        match longest_sleep(state) {
            Ok(Some(limit)) => CHANGED.wait_for(state, limit.max(Duration::from_millis(1))),
            outcome => break outcome.map(drop),
        };
    };
    state.waits.end();
    debug::take_events(state);
    outcome
}

/// Runs an RPC, and waits for its result. As on a card, one that takes too long is left running.
pub fn rpc(dpa: Id<Dpa>, entry: usize, arguments: &[u64]) -> Result<u64> {
    let limit = settings()?.rpc_timeout;
    let mut state = lock()?;
    let (id, name) = state.core.dpa.rpc_begin(dpa, entry, arguments)?;
    let deadline = clock::now() + limit;
    block_on(&mut state, Awaited::Rpc, |state| {
        let is_running = state.core.dpa.is_rpc_running(id);
        Ok(deadline.checked_duration_since(clock::now()).filter(|_| is_running))
    })?;
    let outcome = state.core.dpa.rpc_end(id);
    debug::take_events(&mut state);
    match outcome {
        Ok(Some(result)) => Ok(result),
        Ok(None) => Err(error!(
            TimeOut,
            "`{name}` has not returned after {limit:?}, and is left running. DPA_EMU_RPC_TIMEOUT sets this limit"
        )),
        Err(_) => {
            state.check_alive(dpa).and(Err(error!(BadState, "{dpa} was stopped during `{name}`")))
        }
    }
}

/// Blocks until `condition` holds. As in DOCA there is no time limit, but the wait ends with an
/// error if the event is stopped or a context that uses it faults.
pub fn wait_for_event(id: Id<Event>, condition: Condition) -> Result<()> {
    block_on(&mut lock()?, Awaited::Event(id, Some(condition)), |state| {
        let dpa = &mut state.core.dpa;
        if condition.holds(dpa.event_get(id)?) {
            observe::emit(|| observe::Event::HostSaw(id.raw()));
            return Ok(None);
        }
        dpa.check_users_alive(id).map(|()| Some(Duration::MAX))
    })
}

/// Which way the host copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeapAccess {
    /// From the heap.
    Read,
    /// To the heap.
    Write,
}

/// Gives `copy` the bytes that `find` looks up. If they are many, that is with the lock released.
fn copy_unlocked(
    state: &mut Guard,
    find: impl FnOnce(&mut State) -> Result<View<'_>>,
    copy: impl FnOnce(Shared<'_>),
) -> Result<()> {
    let view = find(state)?;
    // An observed run copies under the lock, so that a seed replays it.
    if view.len() < LARGE_COPY || observe::is_on() {
        copy(view.bytes());
        return Ok(());
    }
    let region = view.pin();
    MutexGuard::unlocked(state, || region.bytes().map(copy));
    state.core.dpa.scheduler.note_progress();
    BadState.unless(region.bytes().is_some(), "the memory was freed during the copy")
}

/// Gives `copy` a range of a context's heap. A large copy holds up no other call.
pub fn access_heap(
    dpa: Id<Dpa>,
    address: u64,
    len: u64,
    access: HeapAccess,
    copy: impl FnOnce(Shared<'_>),
) -> Result<()> {
    with_guard(|state| {
        copy_unlocked(state, |state| state.heap_view(dpa, address, len, access), copy)
    })
}

/// As [`State::heap_allocate`], but filling a large allocation holds up no other call.
pub fn allocate_heap(dpa: Id<Dpa>, len: u64) -> Result<u64> {
    with_guard(|state| {
        let address = state.core.dpa.heap_reserve(dpa, len)?;
        let fill = |bytes: Shared<'_>| bytes.fill(FRESH_BYTE);
        copy_unlocked(state, |state| state.core.dpa.heap_view(dpa, address, len), fill)?;
        Ok(address)
    })
}

impl State {
    /// Loads a context's image.
    pub fn dpa_start(&mut self, id: Id<Dpa>) -> Result<()> {
        debug::start_dpa(self, id)
    }

    /// An event's value. A loop of these ends with an error when a context that uses the event has faulted.
    pub fn event_poll(&mut self, id: Id<Event>) -> Result<u64> {
        let value = self.core.dpa.event_poll(id)?;
        self.waits.note(Awaited::Event(id, None), WaitKind::Polling);
        observe::emit(|| observe::Event::HostSaw(id.raw()));
        Ok(value)
    }

    /// Changes an event for the host, and returns the value from before.
    #[inline]
    pub fn event_update(&mut self, id: Id<Event>, update: Update) -> Result<u64> {
        observe::emit(|| observe::Event::HostUpdated(id.raw()));
        self.core.dpa.event_update(id, update)
    }

    fn heap_view(
        &mut self,
        id: Id<Dpa>,
        address: u64,
        len: u64,
        access: HeapAccess,
    ) -> Result<View<'_>> {
        if access == HeapAccess::Write {
            return self.core.dpa.heap_to_write(id, address, len);
        }
        self.waits.note(Awaited::Heap(id, address), WaitKind::Polling);
        self.core.dpa.heap_to_read(id, address, len)
    }

    /// A range of the heap for the host to read, under the lock. [`access_heap`] is better for a large one.
    pub fn heap_to_read(&mut self, id: Id<Dpa>, address: u64, len: u64) -> Result<Shared<'_>> {
        self.heap_view(id, address, len, HeapAccess::Read).map(View::bytes)
    }

    /// A range of the heap for the host to fill, under the lock. [`access_heap`] is better for a large one.
    pub fn heap_to_write(&mut self, id: Id<Dpa>, address: u64, len: u64) -> Result<Shared<'_>> {
        self.heap_view(id, address, len, HeapAccess::Write).map(View::bytes)
    }

    forward!(&self.dpa {
        fn dpa(id: Id<Dpa>) -> &Dpa;
        fn check_alive(id: Id<Dpa>) -> ();
        fn dpa_handle(id: Id<Dpa>) -> u64;
        fn dpa_instructions(id: Id<Dpa>) -> u64;
        fn thread(id: Id<Thread>) -> &Thread;
        fn thread_owner(id: Id<Thread>) -> Id<Dpa>;
        fn group_size(id: Id<Group>) -> u32;
        fn affinity_get(id: Id<Affinity>) -> u32;
        fn completion(id: Id<Completion>) -> &Completion;
        fn notification(id: Id<Notification>) -> &Notification;
        fn async_ops(id: Id<AsyncOps>) -> &AsyncOps;
        fn hash_table_handle(id: Id<HashTable>) -> u64;
    });
    forward!(&mut self.dpa {
        fn dpa_create[functions](function: Function) -> Id<Dpa>;
        fn dpa_set_app(id: Id<Dpa>, app: App) -> ();
        fn dpa_output_to_set_up(id: Id<Dpa>) -> &Output;
        fn dpa_extend[functions](id: Id<Dpa>, function: Function) -> Id<Dpa>;
        fn dpa_stop(id: Id<Dpa>) -> ();
        fn dpa_destroy(id: Id<Dpa>) -> ();
        fn heap_allocate(id: Id<Dpa>, len: u64) -> u64;
        fn heap_free(id: Id<Dpa>, address: u64) -> ();
        fn mmap_set_heap_range[mmaps](id: Id<Mmap>, dpa: Id<Dpa>, address: u64, len: u64) -> ();
        fn launch(launch: Launch) -> ();
        fn thread_create(owner: Id<Dpa>) -> Id<Thread>;
        fn thread_set_function(id: Id<Thread>, entry: usize, argument: u64) -> ();
        fn thread_set_local_storage(id: Id<Thread>, address: u64) -> ();
        fn thread_set_affinity(id: Id<Thread>, affinity: Id<Affinity>) -> ();
        fn thread_number(id: Id<Thread>) -> u32;
        fn thread_start(id: Id<Thread>) -> ();
        fn thread_run(id: Id<Thread>) -> ();
        fn thread_stop(id: Id<Thread>) -> ();
        fn thread_destroy(id: Id<Thread>) -> ();
        fn group_create(owner: Id<Dpa>, size: u32) -> Id<Group>;
        fn group_set_thread(id: Id<Group>, member: Id<Thread>, rank: u32) -> ();
        fn group_start(id: Id<Group>) -> ();
        fn group_stop(id: Id<Group>) -> ();
        fn group_destroy(id: Id<Group>) -> ();
        fn affinity_create(owner: Id<Dpa>) -> Id<Affinity>;
        fn affinity_set(id: Id<Affinity>, unit: Option<u32>) -> ();
        fn affinity_destroy(id: Id<Affinity>) -> ();
        fn completion_create(owner: Id<Dpa>, size: u32) -> Id<Completion>;
        fn completion_set_thread(id: Id<Completion>, thread: Id<Thread>) -> ();
        fn completion_start(id: Id<Completion>) -> ();
        fn completion_handle(id: Id<Completion>) -> u64;
        fn completion_stop(id: Id<Completion>) -> ();
        fn completion_destroy(id: Id<Completion>) -> ();
        fn notification_create(owner: Id<Dpa>, thread: Id<Thread>) -> Id<Notification>;
        fn notification_start(id: Id<Notification>) -> ();
        fn notification_handle(id: Id<Notification>) -> u64;
        fn notification_stop(id: Id<Notification>) -> ();
        fn notification_destroy(id: Id<Notification>) -> ();
        fn async_ops_create(owner: Id<Dpa>, size: u32, user_data: u64) -> Id<AsyncOps>;
        fn async_ops_attach(id: Id<AsyncOps>, completion: Id<Completion>) -> ();
        fn async_ops_start(id: Id<AsyncOps>) -> ();
        fn async_ops_handle(id: Id<AsyncOps>) -> u64;
        fn async_ops_stop(id: Id<AsyncOps>) -> ();
        fn async_ops_destroy(id: Id<AsyncOps>) -> ();
        fn hash_table_create(owner: Id<Dpa>, capacity: u32) -> Id<HashTable>;
        fn hash_table_destroy(id: Id<HashTable>) -> ();
        fn buf_array_create(count: u64) -> Id<BufArray>;
        fn buf_array_set_memory[mmaps](id: Id<BufArray>, mmap: Id<Mmap>, size: u64, offset: u64) -> ();
        fn buf_array_set_dpa(id: Id<BufArray>, dpa: Id<Dpa>) -> ();
        fn buf_array_start[mmaps](id: Id<BufArray>) -> ();
        fn buf_array_handle(id: Id<BufArray>) -> u64;
        fn buf_array_stop(id: Id<BufArray>) -> ();
        fn buf_array_destroy(id: Id<BufArray>) -> ();
        fn event_create() -> Id<Event>;
        fn event_add_location[functions](id: Id<Event>, location: Location, publishes: bool) -> ();
        fn event_start(id: Id<Event>) -> ();
        fn event_stop(id: Id<Event>) -> ();
        fn event_add_pci_location(id: Id<Event>, publishes: bool) -> ();
        fn event_handle(id: Id<Event>, dpa: Id<Dpa>) -> u64;
        fn event_export(id: Id<Event>) -> &[u8];
    });
}
