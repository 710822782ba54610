//! What DOCA calls back. Each call leaves a note, which the engine reads when DOCA has returned.

use std::ptr;

use doca_sys::{self as sys, doca_data, doca_rdma_connection};
use parking_lot::Mutex;

use crate::resource::Resource;
use crate::{Error, Result};

/// A pointer to one of DOCA's objects, which is used only under its engine's lock.
pub(super) struct Raw<T>(pub *mut T);

// SAFETY: DOCA's objects may move between threads, if one thread at a time uses them.
unsafe impl<T> Send for Raw<T> {}

pub(super) enum News {
    /// The operation with this key has ended, well or not.
    Ended(usize),
    /// The ticket is that of our call. There is none if the peer called.
    Connected(Raw<doca_rdma_connection>, Option<usize>),
    NotConnected(usize, Error),
}

pub(super) type Inbox = Mutex<Vec<News>>;

/// The user data of a connection that `ticket` waits for.
pub(super) fn caller_data(ticket: usize) -> doca_data {
    doca_data { u64_: ticket as u64 + 1 }
}

fn number(data: doca_data) -> usize {
    // SAFETY: every bit pattern is a number.
    unsafe { data.u64_ as usize }
}

unsafe fn note(context: doca_data, news: News) {
    // SAFETY: `install` made the context's data an inbox, which outlives the context.
    unsafe { &*context.ptr.cast::<Inbox>() }.lock().push(news);
}

unsafe extern "C" fn ended<T>(_: *mut T, task: doca_data, context: doca_data) {
    // SAFETY: DOCA passes the context's data.
    unsafe { note(context, News::Ended(number(task))) }
}

unsafe extern "C" fn requested(connection: *mut doca_rdma_connection, _: doca_data) {
    // SAFETY: DOCA passes a connection that waits for an answer.
    unsafe {
        sys::doca_rdma_connection_set_user_data(connection, doca_data { u64_: 0 });
        if sys::doca_rdma_connection_accept(connection, ptr::null_mut(), 0) != sys::DOCA_SUCCESS {
            sys::doca_rdma_connection_reject(connection);
        }
    }
}

unsafe extern "C" fn connected(it: *mut doca_rdma_connection, data: doca_data, context: doca_data) {
    // SAFETY: DOCA passes the context's data.
    unsafe { note(context, News::Connected(Raw(it), number(data).checked_sub(1))) }
}

unsafe extern "C" fn failed(it: *mut doca_rdma_connection, data: doca_data, context: doca_data) {
    let Some(ticket) = number(data).checked_sub(1) else { return };
    // DOCA may reuse the connection once this returns, so its cause is read now.
    // SAFETY: DOCA passes a live connection.
    let code = sys::optional::dpa_emu_connection_status().map(|status| unsafe { status(it) });
    let code = code.map_or(crate::Code::CONNECTION_ABORTED, crate::Code);
    let error = Error::of_call("doca_rdma_connect_to_addr", "a connection", code);
    // SAFETY: DOCA passes the context's data.
    unsafe { note(context, News::NotConnected(ticket, error)) }
}

/// Operations say so when their connection has closed.
unsafe extern "C" fn closed(_: *mut doca_rdma_connection, _: doca_data, _: doca_data) {}

/// Enables every kind of task, with room for `sends` of each and for `receives`.
/// `inbox` must outlive the context.
pub(super) fn install(
    rdma: &Resource<sys::doca_rdma>,
    inbox: &Inbox,
    (sends, receives): (u32, u32),
) -> Result<()> {
    let (raw, data) = (rdma.raw(), doca_data { ptr: ptr::from_ref(inbox).cast_mut().cast() });
    macro_rules! enable {
        ($count:expr => $($function:ident),*) => {
            $(call!(rdma, $function(raw, Some(ended), Some(ended), $count))?;)*
        };
    }
    enable!(receives => doca_rdma_task_receive_set_conf);
    enable!(sends =>
        doca_rdma_task_send_set_conf, doca_rdma_task_send_imm_set_conf,
        doca_rdma_task_write_set_conf, doca_rdma_task_write_imm_set_conf,
        doca_rdma_task_read_set_conf,
        doca_rdma_task_atomic_fetch_add_set_conf, doca_rdma_task_atomic_cmp_swp_set_conf,
        doca_rdma_task_remote_net_sync_event_get_set_conf,
        doca_rdma_task_remote_net_sync_event_notify_set_set_conf,
        doca_rdma_task_remote_net_sync_event_notify_add_set_conf
    );
    call!(rdma, doca_ctx_set_user_data(sys::doca_rdma_as_ctx(raw), data))?;
    call!(
        rdma,
        doca_rdma_set_connection_state_callbacks(
            raw,
            Some(requested),
            Some(connected),
            Some(failed),
            Some(closed)
        )
    )
}
