//! `doca_dpa.h`: threads, groups and affinity.

use dpa_abi::bindings as c;
use dpa_emu::{Affinity, Dpa, Group, Id, Thread, with};

use crate::argument::{Out, opaque};
use crate::entry;

opaque!(Thread = doca_dpa_thread, Group = doca_dpa_tg, Affinity = doca_dpa_eu_affinity);

export! {
    /// Makes a thread. Its setters come before its start.
    fn doca_dpa_thread_create(dpa: Id<Dpa>, thread: Out<Id<Thread>>) {
        thread.set(with(|state| state.thread_create(dpa))?)
    }

    /// Gives the thread the __dpa_global__ function that each wake-up enters, and the argument.
    fn doca_dpa_thread_set_func_arg(thread: Id<Thread>, function: c::doca_dpa_func_t, argument: u64) {
        with(|state| {
            let entry = entry::find(state.dpa(state.thread_owner(thread)?)?.app()?, function)?;
            state.thread_set_function(thread, entry, argument)
        })
    }

    /// The thread's function and argument.
    fn doca_dpa_thread_get_func_arg(thread: Id<Thread>, function: Out<c::doca_dpa_func_t>, argument: Out<u64>) {
        with(|state| {
            let stubs = entry::stubs(state.dpa(state.thread_owner(thread)?)?.app()?);
            let set = state.thread(thread)?.function;
            function.set(set.and_then(|(entry, _)| stubs[entry].key))?;
            argument.set(set.map_or(0, |(_, argument)| argument))
        })
    }

    /// Sets what doca_dpa_dev_thread_get_local_storage returns in the thread.
    fn doca_dpa_thread_set_local_storage(thread: Id<Thread>, address: u64) {
        with(|state| state.thread_set_local_storage(thread, address))
    }

    /// Gives what `doca_dpa_thread_set_local_storage` has set, or the default.
    fn doca_dpa_thread_get_local_storage(thread: Id<Thread>, address: Out<u64>) {
        address.set(with(|state| Ok(state.thread(thread)?.local_storage))?)
    }

    /// Pins the thread to an execution unit.
    fn doca_dpa_thread_set_affinity(thread: Id<Thread>, affinity: Id<Affinity>) {
        with(|state| state.thread_set_affinity(thread, affinity))
    }

    /// The thread's affinity, or null.
    fn doca_dpa_thread_get_affinity(thread: Id<Thread>, affinity: Out<Id<Affinity>>) {
        affinity.set(with(|state| Ok(state.thread(thread)?.affinity))?.unwrap_or(Id::NULL))
    }

    /// Starts the thread, so that completions can be attached.
    fn doca_dpa_thread_start(thread: Id<Thread>) {
        with(|state| state.thread_start(thread))
    }

    /// The number of a started thread.
    fn doca_dpa_thread_get_id(thread: Id<Thread>, id: Out<u32>) {
        id.set(with(|state| state.thread_number(thread))?)
    }

    /// Lets a completion or a notification wake it. This does not enter its function.
    fn doca_dpa_thread_run(thread: Id<Thread>) {
        with(|state| state.thread_run(thread))
    }

    /// Stops the thread, even in the middle of its function.
    fn doca_dpa_thread_stop(thread: Id<Thread>) {
        with(|state| state.thread_stop(thread))
    }

    /// Stops and frees the thread. What is attached to it must go first.
    fn doca_dpa_thread_destroy(thread: Id<Thread>) {
        with(|state| state.thread_destroy(thread))
    }

    /// Makes a group, in which each thread has a rank.
    fn doca_dpa_thread_group_create(dpa: Id<Dpa>, threads: u32, group: Out<Id<Group>>) {
        group.set(with(|state| state.group_create(dpa, threads))?)
    }

    /// The group's number of ranks.
    fn doca_dpa_thread_group_get_num_threads(group: Id<Group>, threads: Out<u32>) {
        threads.set(with(|state| state.group_size(group))?)
    }

    /// Gives a rank to a thread that is not yet started.
    fn doca_dpa_thread_group_set_thread(group: Id<Group>, thread: Id<Thread>, rank: u32) {
        with(|state| state.group_set_thread(group, thread, rank))
    }

    /// Starts the group. Each rank must have a started thread.
    fn doca_dpa_thread_group_start(group: Id<Group>) {
        with(|state| state.group_start(group))
    }

    /// Stops the group.
    fn doca_dpa_thread_group_stop(group: Id<Group>) {
        with(|state| state.group_stop(group))
    }

    /// Frees the group.
    fn doca_dpa_thread_group_destroy(group: Id<Group>) {
        with(|state| state.group_destroy(group))
    }

    /// Makes an affinity, which names an execution unit.
    fn doca_dpa_eu_affinity_create(dpa: Id<Dpa>, affinity: Out<Id<Affinity>>) {
        affinity.set(with(|state| state.affinity_create(dpa))?)
    }

    /// Sets the affinity's unit.
    fn doca_dpa_eu_affinity_set(affinity: Id<Affinity>, unit: u32) {
        with(|state| state.affinity_set(affinity, Some(unit)))
    }

    /// The affinity's unit.
    fn doca_dpa_eu_affinity_get(affinity: Id<Affinity>, unit: Out<u32>) {
        unit.set(with(|state| state.affinity_get(affinity))?)
    }

    /// Leaves the affinity with no unit.
    fn doca_dpa_eu_affinity_clear(affinity: Id<Affinity>) {
        with(|state| state.affinity_set(affinity, None))
    }

    /// Frees the affinity.
    fn doca_dpa_eu_affinity_destroy(affinity: Id<Affinity>) {
        with(|state| state.affinity_destroy(affinity))
    }
}
