//! What DOCA calls back. Each call leaves a note, which the engine reads when DOCA has returned.

use std::ptr;

use doca_sys::{self as sys, doca_data, doca_rdma_connection};
use parking_lot::{Mutex, MutexGuard};

use super::tickets::Done;
use crate::error::DISCONNECTED;
use crate::resource::Resource;
use crate::{Code, Error, Result, emu};

/// A pointer to one of DOCA's objects, which is used only under its engine's lock.
pub(super) struct Raw<T>(pub *mut T);

// SAFETY: DOCA's objects may move between threads, if one thread at a time uses them.
unsafe impl<T> Send for Raw<T> {}

/// A task has ended, well or not.
pub(super) struct TaskEnded {
    /// The key of its operation.
    pub key: usize,
    /// For a receive that succeeded, what DOCA gives only inside the callback.
    pub arrival: Option<Done>,
}

/// What the connection manager reports.
pub(super) enum ConnectionEvent {
    Established {
        connection: Raw<doca_rdma_connection>,
        id: Result<u32>,
        /// That of our own request. There is none if the peer connected to us.
        ticket: Option<usize>,
    },
    Failed {
        ticket: usize,
        error: Error,
    },
    /// The peer has left. The connection at this address must not be used again.
    Disconnected {
        address: usize,
        error: Error,
    },
}

#[derive(Default)]
pub(super) struct Events {
    pub tasks: Vec<TaskEnded>,
    pub connections: Vec<ConnectionEvent>,
}

pub(super) type Inbox = Mutex<Events>;

/// The user data of a connection that `ticket` waits for.
pub(super) fn caller_data(ticket: usize) -> doca_data {
    doca_data { u64_: ticket as u64 + 1 }
}

fn number(data: doca_data) -> usize {
    // SAFETY: every bit pattern is a number.
    unsafe { data.u64_ as usize }
}

/// # Safety
/// `context` must be the user data that DOCA passes to a callback, which must not have returned.
unsafe fn inbox<'a>(context: doca_data) -> MutexGuard<'a, Events> {
    // SAFETY: `install` made the context's data an inbox, which outlives the context.
    unsafe { &*context.ptr.cast::<Inbox>() }.lock()
}

/// # Safety
/// The connection must be alive.
unsafe fn connection_id(connection: *const doca_rdma_connection) -> Result<u32> {
    let mut id = 0;
    // SAFETY: the caller vouches for the connection, and the pointer is good for one write.
    match unsafe { sys::doca_rdma_connection_get_id(connection, &mut id) } {
        sys::DOCA_SUCCESS => Ok(id),
        code => Err(Error::of_call("doca_rdma_connection_get_id", "a connection", Code(code))),
    }
}

unsafe extern "C" fn ended<T>(_: *mut T, task: doca_data, context: doca_data) {
    // SAFETY: DOCA passes the context's data.
    unsafe { inbox(context) }.tasks.push(TaskEnded { key: number(task), arrival: None });
}

unsafe extern "C" fn received(
    task: *mut sys::doca_rdma_task_receive,
    data: doca_data,
    context: doca_data,
) {
    // SAFETY: this is the success callback of the receive, where its results are valid. The
    // immediate is valid only with an opcode that has one.
    let arrival = unsafe {
        let opcode = sys::doca_rdma_task_receive_get_result_opcode(task);
        let from = sys::doca_rdma_task_receive_get_result_rdma_connection(task);
        Done {
            value: sys::doca_rdma_task_receive_get_result_len(task).into(),
            immediate: (opcode != sys::DOCA_RDMA_OPCODE_RECV_SEND)
                .then(|| sys::doca_rdma_task_receive_get_result_immediate_data(task)),
            is_write: opcode == sys::DOCA_RDMA_OPCODE_RECV_WRITE_WITH_IMM,
            // The message stands even if its connection has gone since.
            connection: connection_id(from).unwrap_or(u32::MAX),
        }
    };
    // SAFETY: DOCA passes the context's data.
    unsafe { inbox(context) }.tasks.push(TaskEnded { key: number(data), arrival: Some(arrival) });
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
    // SAFETY: DOCA passes a live connection.
    let (id, ticket) = (unsafe { connection_id(it) }, number(data).checked_sub(1));
    let event = ConnectionEvent::Established { connection: Raw(it), id, ticket };
    // SAFETY: DOCA passes the context's data.
    unsafe { inbox(context) }.connections.push(event);
}

unsafe extern "C" fn failed(it: *mut doca_rdma_connection, data: doca_data, context: doca_data) {
    let Some(ticket) = number(data).checked_sub(1) else { return };
    // DOCA may reuse the connection once this returns, so its cause is read now.
    // SAFETY: DOCA passes a live connection.
    let code = unsafe { emu::connection_status(it) }.unwrap_or(Code::CONNECTION_ABORTED);
    let error = Error::of_call("doca_rdma_connect_to_addr", "a connection", code);
    // SAFETY: DOCA passes the context's data.
    unsafe { inbox(context) }.connections.push(ConnectionEvent::Failed { ticket, error });
}

/// Closes this end too, since DOCA does not promise that the connection outlives the callback.
unsafe extern "C" fn closed(it: *mut doca_rdma_connection, _: doca_data, context: doca_data) {
    // SAFETY: DOCA passes a live connection.
    let code = unsafe { emu::connection_status(it) }.unwrap_or(Code::CONNECTION_RESET);
    let error = Error::of_call(DISCONNECTED, "a connection", code);
    // SAFETY: as above. A failure leaves nothing to do: the connection goes with its context.
    unsafe { sys::doca_rdma_connection_disconnect(it) };
    let event = ConnectionEvent::Disconnected { address: it.addr(), error };
    // SAFETY: DOCA passes the context's data.
    unsafe { inbox(context) }.connections.push(event);
}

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
    call!(rdma, doca_rdma_task_receive_set_conf(raw, Some(received), Some(ended), receives))?;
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
