//! The callbacks of Comch. Each only notes what has happened, for the engine to read after the progress call.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use doca_sys::{self as sys, doca_comch_connection, doca_data};

use crate::progress::end_task;
use crate::{Code, Error, emu};

pub(super) enum News {
    Connected,
    Disconnected(Error),
    Message(Vec<u8>),
    NewConsumer(u32),
}

type AllNews = Vec<(*mut doca_comch_connection, News)>;

// It has no destructor, so that a connection may be dropped by that of another thread-local. It is empty between calls.
thread_local!(static NEWS: ManuallyDrop<RefCell<AllNews>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) });

/// What has happened to connections in this thread's last progress call.
pub(super) fn take_news() -> AllNews {
    NEWS.with(|all| all.take())
}

fn note(connection: *mut doca_comch_connection, news: News) {
    NEWS.with(|all| all.borrow_mut().push((connection, news)));
}

/// The error for a connection whose peer has gone. Only the software device can tell a death from a close.
///
/// # Safety
/// On the software device, the connection must be alive.
pub(super) unsafe fn peer_gone(connection: *mut doca_comch_connection) -> Error {
    // SAFETY: the caller's promise is passed on.
    let code = unsafe { emu::comch_status(connection) }.unwrap_or(Code::CONNECTION_RESET);
    Error::from_call(crate::error::DISCONNECTED, "a Comch connection", code)
}

/// # Safety
/// Unless `len` is 0, there must be that many bytes at `start`.
unsafe fn copy_of(start: *const u8, len: u32) -> Vec<u8> {
    if len == 0 {
        return Vec::new();
    }
    // SAFETY: the caller vouches for the range.
    unsafe { std::slice::from_raw_parts(start, len as usize) }.to_vec()
}

pub(super) unsafe extern "C" fn on_message(
    _: *mut sys::doca_comch_event_msg_recv,
    message: *mut u8,
    len: u32,
    connection: *mut doca_comch_connection,
) {
    // SAFETY: DOCA gives a message of that length.
    note(connection, News::Message(unsafe { copy_of(message, len) }));
}

type StatusEvent = sys::doca_comch_event_connection_status_changed;

pub(super) unsafe extern "C" fn on_connected(
    _: *mut StatusEvent,
    connection: *mut doca_comch_connection,
    has_succeeded: u8,
) {
    if has_succeeded != 0 {
        note(connection, News::Connected);
    }
}

pub(super) unsafe extern "C" fn on_disconnected(
    _: *mut StatusEvent,
    connection: *mut doca_comch_connection,
    _: u8,
) {
    // SAFETY: a connection is alive in its callback.
    note(connection, News::Disconnected(unsafe { peer_gone(connection) }));
}

pub(super) unsafe extern "C" fn on_new_consumer(
    _: *mut sys::doca_comch_event_consumer,
    connection: *mut doca_comch_connection,
    id: u32,
) {
    note(connection, News::NewConsumer(id));
}

/// A send to a consumer that has gone fails by itself.
pub(super) unsafe extern "C" fn on_expired_consumer(
    _: *mut sys::doca_comch_event_consumer,
    _: *mut doca_comch_connection,
    _: u32,
) {
}

pub(super) unsafe extern "C" fn on_message_sent(
    task: *mut sys::doca_comch_task_send,
    _: doca_data,
    _: doca_data,
) {
    // SAFETY: this is the task's callback.
    unsafe { end_task(sys::doca_comch_task_send_as_task(task), "a Comch message", Vec::new()) }
}

pub(super) unsafe extern "C" fn on_produced(
    task: *mut sys::doca_comch_producer_task_send,
    _: doca_data,
    _: doca_data,
) {
    // SAFETY: this is the task's callback.
    unsafe {
        end_task(sys::doca_comch_producer_task_send_as_task(task), "a producer's send", Vec::new())
    }
}

type ReceiveTask = sys::doca_comch_consumer_task_post_recv;

pub(super) unsafe extern "C" fn on_received(task: *mut ReceiveTask, _: doca_data, _: doca_data) {
    // SAFETY: this is the task's callback, in which its immediate data is valid.
    unsafe {
        let len = sys::doca_comch_consumer_task_post_recv_get_imm_data_len(task);
        let immediate = copy_of(sys::doca_comch_consumer_task_post_recv_get_imm_data(task), len);
        end_task(
            sys::doca_comch_consumer_task_post_recv_as_task(task),
            "a consumer's receive",
            immediate,
        );
    }
}

pub(super) unsafe extern "C" fn on_receive_failed(
    task: *mut ReceiveTask,
    _: doca_data,
    _: doca_data,
) {
    // SAFETY: this is the task's callback.
    unsafe {
        end_task(
            sys::doca_comch_consumer_task_post_recv_as_task(task),
            "a consumer's receive",
            Vec::new(),
        )
    }
}
