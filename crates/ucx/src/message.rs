//! What UCX calls back with.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use crate::sys::{self, Handle, Status};

/// An active message, while it is being delivered.
#[derive(Debug)]
pub struct Message<'a> {
    /// The number of its handler.
    pub id: u32,
    /// Its header.
    pub header: &'a [u8],
    /// Its payload.
    pub payload: &'a [u8],
}

type Sink = dyn FnMut(Message<'_>);

/// Where the callbacks of one worker leave their news.
#[derive(Default)]
pub(crate) struct Inbox {
    sink: Cell<Option<NonNull<Sink>>>,
    panic: Cell<Option<Box<dyn Send + std::any::Any>>>,
    pub failures: RefCell<Vec<(Handle, Status)>>,
}

impl Inbox {
    /// Gives `sink` the messages that arrive during `progress`.
    #[inline]
    pub fn during<T>(&self, sink: &mut dyn FnMut(Message<'_>), progress: impl FnOnce() -> T) -> T {
        // SAFETY: this only hides a lifetime, and the pointer is taken back below.
        let sink =
            unsafe { std::mem::transmute::<&mut dyn FnMut(Message<'_>), NonNull<Sink>>(sink) };
        self.sink.set(Some(sink));
        let result = progress();
        self.sink.set(None);
        self.panic.take().map_or(result, |panic| std::panic::resume_unwind(panic))
    }
}

/// # Safety
/// `start` must be good for `len` bytes, unless that is 0.
unsafe fn bytes<'a>(start: *const u8, len: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for the range.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

pub(crate) unsafe extern "C" fn on_message<const ID: u32>(
    inbox: Handle,
    header: *const u8,
    header_len: usize,
    payload: *mut u8,
    len: usize,
    received: *const sys::Received,
) -> Status {
    // SAFETY: the inbox outlives the worker, and UCX lends the rest for the call.
    unsafe {
        let inbox = &*inbox.cast::<Inbox>();
        let is_here = (*received).recv_attr & sys::UCP_AM_RECV_ATTR_FLAG_RNDV == 0;
        if let Some(mut sink) = inbox.sink.get().filter(|_| is_here) {
            let message =
                Message { id: ID, header: bytes(header, header_len), payload: bytes(payload, len) };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| sink.as_mut()(message))) {
                inbox.panic.set(Some(panic));
            }
        }
    }
    sys::UCS_OK
}

pub(crate) unsafe extern "C" fn on_error(inbox: Handle, endpoint: Handle, status: Status) {
    // SAFETY: the inbox outlives the worker.
    unsafe { &*inbox.cast::<Inbox>() }.failures.borrow_mut().push((endpoint, status));
}
