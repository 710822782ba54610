//! Tasks that are used once: each is freed in its callback, which leaves its outcome for the engine.
//!
//! Callbacks run inside `doca_pe_progress`, on the thread that calls it, so the outcomes wait in a thread-local list.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use doca_sys as sys;

use crate::resource::Label;
use crate::{Code, Error, Result};

/// The most operations of one queue that have not ended.
const MOST_WAITING: usize = 1 << 16;

/// A task that has ended.
pub(crate) struct Ended {
    /// What it was submitted with.
    pub key: u64,
    pub status: Result<()>,
    /// The immediate data of a receive.
    pub immediate: Vec<u8>,
}

// It has no destructor, so that a context may be dropped by that of another thread-local. It is empty between calls.
thread_local!(static ENDED: ManuallyDrop<RefCell<Vec<Ended>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) });

/// Fails if a queue that holds so many operations can take no more.
pub(crate) fn check_backlog(held: usize) -> Result<()> {
    if held < MOST_WAITING { Ok(()) } else { Err(Error::Full { held }) }
}

/// Submits a task, or else frees it.
///
/// # Safety
/// The task must be the caller's, and its callbacks must call [`end_task`].
pub(crate) unsafe fn submit_task(label: &Label, task: *mut sys::doca_task, key: u64) -> Result<()> {
    // SAFETY: the caller vouches for the task.
    unsafe { sys::doca_task_set_user_data(task, sys::doca_data { u64_: key }) };
    // SAFETY: a task that was refused is still the caller's.
    call!(label, doca_task_submit(task)).inspect_err(|_| unsafe { sys::doca_task_free(task) })
}

/// Frees a task in its callback, and keeps its outcome. `name` is what an error calls it.
///
/// # Safety
/// The task must be the one that the running callback was given.
pub(crate) unsafe fn end_task(task: *mut sys::doca_task, name: &str, immediate: Vec<u8>) {
    // SAFETY: the task is ours again, and was submitted with a number as its user data.
    unsafe {
        let status = match sys::doca_task_get_status(task) {
            sys::DOCA_SUCCESS => Ok(()),
            code => Err(Error::from_call("doca_task_get_status", name, Code(code))),
        };
        let key = sys::doca_task_get_user_data(task).u64_;
        sys::doca_task_free(task);
        ENDED.with(|ended| ended.borrow_mut().push(Ended { key, status, immediate }));
    }
}

/// The tasks that have ended in this thread's last progress call.
pub(crate) fn take_ended() -> Vec<Ended> {
    ENDED.with(|ended| ended.take())
}
