//! The state that a thread makes for itself, in its local storage.
#![allow(unsafe_code, reason = "local storage arrives as an address")]

use crate::{Next, sys};

/// The start of the local storage. The host sets `size`, and zeroes the rest.
#[repr(C)]
struct Header {
    size: u64,
    has_state: u64,
}

/// The bytes of local storage that hold a header and an `S`, wherever they begin.
pub const fn state_size<S>() -> usize {
    size_of::<Header>() + align_of::<S>() + size_of::<S>()
}

/// Calls `entry` with the thread's state, which `init` makes the first time.
///
/// # Safety
/// The thread's local storage must have been set up for a state, and serve only this `S`.
#[inline(always)]
pub unsafe fn with_state<A, S>(
    argument: &A,
    init: fn(&A) -> S,
    entry: fn(&A, &mut S) -> Next,
) -> Next {
    let storage = sys::doca_dpa_dev_thread_get_local_storage() as usize;
    let state = (storage + size_of::<Header>()).next_multiple_of(align_of::<S>()) as *mut S;
    // SAFETY: the storage begins with a header, and `initialise` checks that it has room for an `S`.
    unsafe {
        let header = &mut *(storage as *mut Header);
        if header.has_state == 0 {
            initialise(header, state, || init(argument));
        }
        let next = entry(argument, &mut *state);
        if next.is_finish() {
            header.has_state = 0;
            state.drop_in_place();
        }
        next
    }
}

/// Not inlined, so that its stack is not taken from each later wake-up.
#[cold]
#[inline(never)]
unsafe fn initialise<S>(header: &mut Header, state: *mut S, init: impl FnOnce() -> S) {
    let fits = header.size >= state_size::<S>() as u64;
    assert!(fits, "the thread's state is larger on the DPA than the host's build says");
    // SAFETY: the storage has room for it.
    unsafe { state.write(init()) };
    header.has_state = 1;
}
