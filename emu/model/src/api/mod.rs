//! What `dpa-emu-abi` calls: the lock for a host thread, and [`State`]'s methods, most of which only pass a call down.

/// Makes each listed method of a part of `Core` a method of `State`. It is also passed the part in brackets.
macro_rules! forward {
    (&self.$part:ident { $(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)* }) => {$(
        #[doc = concat!("Calls `", stringify!($name), "` of the device's `", stringify!($part), "` tables.")]
        pub fn $name(&self, $($argument: $type),*) -> Result<$output> {
            self.core.$part.$name($($argument),*)
        }
    )*};
    (&mut self.$part:ident { $(fn $name:ident $([$lower:ident])? ($($argument:ident: $type:ty),*) -> $output:ty;)* }) => {$(
        #[doc = concat!("Calls `", stringify!($name), "` of the device's `", stringify!($part), "` tables.")]
        #[inline]
        pub fn $name(&mut self, $($argument: $type),*) -> Result<$output> {
            self.core.$part.$name($(&mut self.core.$lower,)? $($argument),*)
        }
    )*};
    (&$library:ident { $(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)* }) => {$(
        #[doc = concat!("Calls `", stringify!($name), "` of `", stringify!($library), "`.")]
        #[inline]
        pub fn $name(&self, $($argument: $type),*) -> Result<$output> {
            self.libraries.get::<$library>().$name($($argument),*)
        }
    )*};
    (&mut $library:ident { $(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)* }) => {$(
        #[doc = concat!("Calls `", stringify!($name), "` of `", stringify!($library), "`.")]
        pub fn $name(&mut self, $($argument: $type),*) -> Result<$output> {
            self.libraries.get_mut::<$library>().$name(&mut self.core, $($argument),*)
        }
    )*};
}

mod dpa;
mod host;
mod libraries;

pub use dpa::{HeapAccess, access_heap, allocate_heap, rpc, wait_for_event};
pub use host::{progress, start_context, stop_context};
#[allow(deprecated, reason = "programs written for 0.1.0 may name it")]
pub use libraries::{Owner, connect, fuzz_parsers};

use crate::base::prelude::*;
use crate::debug;
use crate::device::{Core, Guard, State, has_pending, lock_state, run_pending, try_lock_at_exit};

/// Takes the lock for a thread of the program.
#[inline(always)]
fn lock() -> Result<Guard> {
    lock_unless_forked().ok_or_else(after_fork)
}

/// Hundreds of C functions call this and `unlock`, and copies of the two in each would be much of the
/// time of a build.
#[inline(never)]
fn lock_unless_forked() -> Option<Guard> {
    if os::is_forked_child() {
        return None;
    }
    let state = lock_state();
    Some(if observe::is_on() { wait_for_turn(state) } else { state })
}

/// The child has the objects but not the workers, and the lock may be held for ever.
#[cold]
fn after_fork() -> Error {
    NotPermitted
        .because("the software device cannot be used after a fork: use it in the parent, or exec")
}

#[cold]
fn wait_for_turn(mut state: Guard) -> Guard {
    debug::await_burst(&mut state);
    state
}

/// Runs `call` on the device. When it returns, no kernel that it stopped is still executing, and
/// no copy still uses an mmap that it stopped.
#[inline]
pub fn with<T>(call: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
    with_guard(|state| call(state))
}

/// As [`with`], for a call that may release the lock meanwhile.
#[inline]
fn with_guard<T>(call: impl FnOnce(&mut Guard) -> Result<T>) -> Result<T> {
    let mut state = lock()?;
    let result = call(&mut state);
    unlock(state);
    result
}

#[inline(never)]
fn unlock(state: Guard) {
    let Core { mmaps, dpa, .. } = &state.core;
    if has_pending(&state)
        || mmaps.has_pinned()
        || dpa.scheduler.is_cancelling()
        || observe::is_on()
    {
        finish_and_unlock(state);
    }
}

#[inline(never)]
fn finish_and_unlock(mut state: Guard) {
    let pinned = state.core.mmaps.take_pinned();
    run_pending(&mut state);
    if observe::is_on() {
        debug::take_events(&mut state);
        debug::begin_burst(&mut state, false);
    }
    // A worker sees a cancellation, and drops its pins, within one time slice. A copy ends by itself. So
    // this wait is short.
    while state.core.dpa.scheduler.is_cancelling()
        || pinned.iter().any(|memory| memory.strong_count() > 0)
    {
        CHANGED.wait(&mut state);
    }
}

/// Unlike a handler of `atexit`, this runs after the program's own, whenever they were set.
#[used]
#[allow(unsafe_code, reason = "the loader calls it")]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn at_exit() {
        debug::finish_profile();
        if let Some(mut state) = try_lock_at_exit() {
            debug::at_exit(&mut state);
        }
    }
    at_exit
};
