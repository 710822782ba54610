//! DOCA's RDMA callbacks. Each queues an event, which the engine handles after `doca_pe_progress`.

use std::cell::UnsafeCell;
use std::ptr;

use doca_sys::{self as sys, doca_data, doca_rdma_connection};

use super::completion::Received;
use crate::error::DISCONNECTED;
use crate::progress::RawPtr;
use crate::resource::Resource;
use crate::{Code, ConnectionId, Error, Result, emu};

/// A task has completed, with success or with an error.
pub(super) struct TaskEnded {
    /// The key of its operation.
    pub key: usize,
    pub has_failed: bool,
    /// For a receive that succeeded, what DOCA gives only inside the callback.
    pub received: Option<Received>,
}

/// What the connection manager reports.
pub(super) enum ConnectionEvent {
    Established {
        connection: RawPtr<doca_rdma_connection>,
        id: Result<ConnectionId>,
        /// The slot of our own request. `None` if the peer connected to us.
        slot: Option<usize>,
    },
    Failed {
        slot: usize,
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

/// The events that the callbacks have queued. The driver's lock guards it, since DOCA calls back only
/// from inside a call on the context or its progress engine.
#[derive(Default)]
pub(super) struct Inbox(UnsafeCell<Events>);

// SAFETY: see the type's documentation.
unsafe impl Sync for Inbox {}

impl Inbox {
    /// Exchanges its events for `other`.
    ///
    /// # Safety
    /// The driver's lock must be held.
    #[inline]
    pub unsafe fn swap(&self, other: &mut Events) {
        // SAFETY: no callback is running, so nothing else has a reference.
        std::mem::swap(unsafe { &mut *self.0.get() }, other);
    }
}

/// The user data of a connection whose outcome goes to `slot`.
pub(super) fn connect_data(slot: usize) -> doca_data {
    doca_data { u64_: slot as u64 + 1 }
}

/// The slot that [`connect_data`] was given. `None` for a connection that the peer requested.
fn connect_slot(data: doca_data) -> Option<usize> {
    as_usize(data).checked_sub(1)
}

fn as_usize(data: doca_data) -> usize {
    // SAFETY: every bit pattern is a number.
    unsafe { data.u64_ as usize }
}

/// # Safety
/// `context` must be the user data that DOCA passes to a callback, which must not have returned.
/// The result must not be kept across a call of DOCA.
unsafe fn inbox<'a>(context: doca_data) -> &'a mut Events {
    // SAFETY: `install` made the context's data an inbox, which outlives the context.
    unsafe { &mut *(*context.ptr.cast::<Inbox>()).0.get() }
}

/// # Safety
/// The connection must be alive.
unsafe fn connection_id(connection: *const doca_rdma_connection) -> Result<ConnectionId> {
    let mut id = 0;
    // SAFETY: the caller vouches for the connection, and the pointer is good for one write.
    match unsafe { sys::doca_rdma_connection_get_id(connection, &mut id) } {
        sys::DOCA_SUCCESS => Ok(ConnectionId::from_raw(id)),
        code => Err(Error::from_call("doca_rdma_connection_get_id", "a connection", Code(code))),
    }
}

unsafe extern "C" fn on_task_ended<T, const HAS_FAILED: bool>(
    _: *mut T,
    task: doca_data,
    context: doca_data,
) {
    // SAFETY: DOCA passes the context's data.
    unsafe { inbox(context) }.tasks.push(TaskEnded {
        key: as_usize(task),
        has_failed: HAS_FAILED,
        received: None,
    });
}

unsafe extern "C" fn on_received(
    task: *mut sys::doca_rdma_task_receive,
    data: doca_data,
    context: doca_data,
) {
    // SAFETY: this is the success callback of the receive, where its results are valid. The
    // immediate is valid only with an opcode that has one.
    let received = unsafe {
        let opcode = sys::doca_rdma_task_receive_get_result_opcode(task);
        let from = sys::doca_rdma_task_receive_get_result_rdma_connection(task);
        Received {
            len: sys::doca_rdma_task_receive_get_result_len(task),
            immediate: (opcode != sys::DOCA_RDMA_OPCODE_RECV_SEND)
                .then(|| sys::doca_rdma_task_receive_get_result_immediate_data(task)),
            is_write: opcode == sys::DOCA_RDMA_OPCODE_RECV_WRITE_WITH_IMM,
            // The message is valid even if its connection has gone since.
            from: connection_id(from).unwrap_or(ConnectionId::from_raw(u32::MAX)),
        }
    };
    // SAFETY: DOCA passes the context's data.
    unsafe { inbox(context) }.tasks.push(TaskEnded {
        key: as_usize(data),
        has_failed: false,
        received: Some(received),
    });
}

unsafe extern "C" fn on_request(connection: *mut doca_rdma_connection, _: doca_data) {
    // SAFETY: DOCA passes a connection that waits for an answer.
    unsafe {
        sys::doca_rdma_connection_set_user_data(connection, doca_data { u64_: 0 });
        if sys::doca_rdma_connection_accept(connection, ptr::null_mut(), 0) != sys::DOCA_SUCCESS {
            sys::doca_rdma_connection_reject(connection);
        }
    }
}

unsafe extern "C" fn on_established(
    connection: *mut doca_rdma_connection,
    data: doca_data,
    context: doca_data,
) {
    // SAFETY: DOCA passes a live connection.
    let id = unsafe { connection_id(connection) };
    let slot = connect_slot(data);
    let event = ConnectionEvent::Established { connection: RawPtr(connection), id, slot };
    // SAFETY: DOCA passes the context's data.
    unsafe { inbox(context) }.connections.push(event);
}

unsafe extern "C" fn on_connect_failed(
    connection: *mut doca_rdma_connection,
    data: doca_data,
    context: doca_data,
) {
    let Some(slot) = connect_slot(data) else { return };
    // DOCA may reuse the connection once this returns, so its cause is read now.
    // SAFETY: DOCA passes a live connection.
    let code = unsafe { emu::connection_status(connection) }.unwrap_or(Code::CONNECTION_ABORTED);
    let error = Error::from_call("doca_rdma_connect_to_addr", "a connection", code);
    // SAFETY: DOCA passes the context's data.
    unsafe { inbox(context) }.connections.push(ConnectionEvent::Failed { slot, error });
}

/// Closes this end too, since DOCA does not promise that the connection outlives the callback.
unsafe extern "C" fn on_disconnected(
    connection: *mut doca_rdma_connection,
    _: doca_data,
    context: doca_data,
) {
    // SAFETY: DOCA passes a live connection.
    let code = unsafe { emu::connection_status(connection) }.unwrap_or(Code::CONNECTION_RESET);
    let error = Error::from_call(DISCONNECTED, "a connection", code);
    // SAFETY: as above. A failure leaves nothing to do: the connection goes with its context.
    unsafe { sys::doca_rdma_connection_disconnect(connection) };
    let event = ConnectionEvent::Disconnected { address: connection.addr(), error };
    // SAFETY: DOCA passes the context's data.
    unsafe { inbox(context) }.connections.push(event);
}

/// Enables every kind of task, with room for `sends` of each and for `receives`.
/// `inbox` must outlive the context.
pub(super) fn install(
    rdma: &Resource<sys::doca_rdma>,
    inbox: &Inbox,
    sends: u32,
    receives: u32,
) -> Result<()> {
    let raw = rdma.raw();
    let data = doca_data { ptr: ptr::from_ref(inbox).cast_mut().cast() };
    macro_rules! enable {
        ($count:expr => $($function:ident),*) => {
            $(call!(rdma, $function(raw, Some(on_task_ended::<_, false>), Some(on_task_ended::<_, true>), $count))?;)*
        };
    }
    call!(
        rdma,
        doca_rdma_task_receive_set_conf(
            raw,
            Some(on_received),
            Some(on_task_ended::<_, true>),
            receives
        )
    )?;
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
            Some(on_request),
            Some(on_established),
            Some(on_connect_failed),
            Some(on_disconnected)
        )
    )
}
