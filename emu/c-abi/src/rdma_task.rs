//! `dpa_emu_rdma_tasks.h`: the same few calls for each kind of task.

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{
    Arrival, Buf, Connection, Id, Operands, Rdma, RemoteEvent, Result, State, Task, TaskKind, with,
};

use crate::argument::{Answer, InC, Info, Out, UserData, handle, plain};

impl InC for Arrival {
    type C = c::doca_rdma_opcode;
}

impl Answer for Arrival {
    fn to_c(self) -> Self::C {
        self as Self::C
    }
}

fn operands_in(state: &mut State, id: Id<Task>, kind: TaskKind) -> Result<&mut Operands> {
    let task = state.task(id)?;
    dpa_emu::require!(InvalidValue, task.kind == kind, "{id} is no {kind:?} task")?;
    Ok(&mut task.operands)
}

fn operands<T>(id: Id<Task>, kind: TaskKind, access: impl FnOnce(&mut Operands) -> T) -> Result<T> {
    with(|state| operands_in(state, id, kind).map(access))
}

fn result(id: Id<Task>, kind: TaskKind) -> Result<Operands> {
    with(|state| state.check_reported(id).and_then(|()| operands_in(state, id, kind).copied()))
}

/// Takes each kind's name in C, its inputs in DOCA's order, and its results.
macro_rules! tasks {
    ($(
        $name:ident = $kind:ident ($($input:ident = $field:ident: $type:ty),*)
        [$($result:ident = $result_field:ident: $result_type:ty),*];
    )*) => {pastey::paste! {$(
        plain!(c::[<doca_rdma_task_ $name>], c::[<doca_rdma_task_ $name _completion_cb_t>]);

        export! {
            fn [<doca_rdma_cap_task_ $name _is_supported>](_info: Info) {
                Ok(())
            }

            fn [<doca_rdma_task_ $name _set_conf>](
                rdma: Id<Rdma>,
                succeeded: c::[<doca_rdma_task_ $name _completion_cb_t>],
                failed: c::[<doca_rdma_task_ $name _completion_cb_t>],
                count: u32
            ) {
                let callbacks = [succeeded, failed].map(|callback| callback.map_or(0, |function| function as usize));
                with(|state| state.task_configure(state.rdma(rdma)?.context, TaskKind::$kind, callbacks, count))
            }

            fn [<doca_rdma_task_ $name _allocate_init>](
                rdma: Id<Rdma>, $($field: $type,)* user_data: UserData, task: Out<*mut c::[<doca_rdma_task_ $name>]>
            ) {
                let operands = Operands { $($field,)* ..Operands::default() };
                let made = with(|state| state.task_create(state.rdma(rdma)?.context, TaskKind::$kind, operands, user_data.0));
                task.set(made?.to_c().cast())
            }

            fn [<doca_rdma_task_ $name _as_task>](task: *mut c::[<doca_rdma_task_ $name>]) -> Id<Task> {
                Ok(handle(task))
            }

            $(
                fn [<doca_rdma_task_ $name _set_ $input>](task: *mut c::[<doca_rdma_task_ $name>], value: $type) -> () {
                    operands(handle(task), TaskKind::$kind, |operands| operands.$field = value)
                }

                fn [<doca_rdma_task_ $name _get_ $input>](task: *mut c::[<doca_rdma_task_ $name>]) -> $type {
                    operands(handle(task), TaskKind::$kind, |operands| operands.$field)
                }
            )*

            $(
                fn [<doca_rdma_task_ $name _get_result_ $result>](task: *mut c::[<doca_rdma_task_ $name>]) -> $result_type {
                    result(handle(task), TaskKind::$kind).map(|operands| operands.$result_field)
                }
            )*
        }
    )*}};
}

tasks! {
    receive = Receive
        (dst_buf = destination: Id<Buf>)
        [len = len: u32, opcode = arrival: Arrival, immediate_data = immediate: u32];
    send = Send
        (rdma_connection = connection: Id<Connection>, src_buf = source: Id<Buf>)
        [];
    send_imm = SendImmediate
        (rdma_connection = connection: Id<Connection>, src_buf = source: Id<Buf>, immediate_data = immediate: u32)
        [];
    read = Read
        (rdma_connection = connection: Id<Connection>, src_buf = source: Id<Buf>, dst_buf = destination: Id<Buf>)
        [len = len: u32];
    write = Write
        (rdma_connection = connection: Id<Connection>, src_buf = source: Id<Buf>, dst_buf = destination: Id<Buf>)
        [];
    write_imm = WriteImmediate
        (rdma_connection = connection: Id<Connection>, src_buf = source: Id<Buf>, dst_buf = destination: Id<Buf>, immediate_data = immediate: u32)
        [];
    atomic_cmp_swp = CompareSwap
        (rdma_connection = connection: Id<Connection>, dst_buf = destination: Id<Buf>, result_buf = result: Id<Buf>, cmp_data = expected: u64, swap_data = value: u64)
        [];
    atomic_fetch_add = FetchAdd
        (rdma_connection = connection: Id<Connection>, dst_buf = destination: Id<Buf>, result_buf = result: Id<Buf>, add_data = value: u64)
        [];
    remote_net_sync_event_get = EventGet
        (rdma_connection = connection: Id<Connection>, sync_event = event: Id<RemoteEvent>, dst_buf = destination: Id<Buf>)
        [len = len: u32];
    remote_net_sync_event_notify_set = EventSet
        (rdma_connection = connection: Id<Connection>, sync_event = event: Id<RemoteEvent>, src_buf = source: Id<Buf>)
        [];
    remote_net_sync_event_notify_add = EventAdd
        (rdma_connection = connection: Id<Connection>, sync_event = event: Id<RemoteEvent>, result_buf = result: Id<Buf>, add_data = value: u64)
        [];
}

export! {
    /// The connection that a message came by. It is valid only in the receive's success callback.
    fn doca_rdma_task_receive_get_result_rdma_connection(task: *mut c::doca_rdma_task_receive) -> Id<Connection> {
        with(|state| state.check_in_callback(handle(task)))?;
        operands(handle(task), TaskKind::Receive, |operands| operands.connection)
    }
}
