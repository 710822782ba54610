//! `doca_comch.h`

use std::ffi::c_void;
use std::sync::Arc;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{
    ComchConnection, ComchEndpoint, ComchRole, ComchSettings, Context, Id, Result, State, TaskKind,
    comch_limits, with,
};

use crate::argument::{
    Answer, Dev, Info, Out, Rep, UserData, handle, host_memory, opaque, plain, pointer, required,
};

type Connection = Id<ComchConnection>;

opaque!(ComchConnection = doca_comch_connection);
plain!(c::doca_comch_event_msg_recv_cb_t, c::doca_comch_event_consumer_cb_t);
plain!(c::doca_comch_event_connection_status_changed_cb_t);
task_type!(
    doca_comch_task_send,
    doca_comch_task_send_completion_cb_t,
    doca_comch_task_send_as_task
);
limits! {
    doca_comch_cap_get_max_name_len: u32 = comch_limits::NAME;
    doca_comch_cap_get_max_msg_size: u32 = comch_limits::MESSAGE;
    doca_comch_cap_get_max_recv_queue_size: u32 = comch_limits::QUEUE;
    doca_comch_cap_get_max_send_tasks: u32 = comch_limits::QUEUE;
    doca_comch_cap_get_max_clients: u32 = comch_limits::CLIENTS;
}

/// `struct doca_comch_server` or `struct doca_comch_client`.
trait Role {
    const IS_SERVER: bool;
}

fn find<C: Role>(state: &State, endpoint: *mut C) -> Result<&ComchEndpoint> {
    let found = state.comch_endpoint(handle(endpoint))?;
    let is_same = C::IS_SERVER == (found.role != ComchRole::Client);
    InvalidValue
        .unless(is_same, "a Comch server and a client each have calls of their own")
        .map(|()| found)
}

fn configure<C: Role>(endpoint: *mut C, change: impl FnOnce(&mut ComchSettings)) -> Result<()> {
    with(|state| {
        find(state, endpoint)
            .map(drop)
            .and_then(|()| state.comch_configure(handle(endpoint), change))
    })
}

// No call takes the `event` of a callback. Each gets the connection's handle for it, so that it is not null.

fn register_message_callback<C: Role>(
    endpoint: *mut C,
    callback: c::doca_comch_event_msg_recv_cb_t,
) -> Result<()> {
    let function = required(callback)?;
    let handler = move |connection: Connection, message: &mut [u8]| {
        // SAFETY: the program vouches for its function.
        unsafe {
            function(
                pointer(connection),
                message.as_mut_ptr(),
                message.len() as u32,
                connection.to_c(),
            )
        }
    };
    configure(endpoint, |settings| settings.handlers.on_message = Some(Arc::new(handler)))
}

fn register_consumer_callbacks<C: Role>(
    endpoint: *mut C,
    [on_new, on_expired]: [c::doca_comch_event_consumer_cb_t; 2],
) -> Result<()> {
    let functions = [required(on_expired)?, required(on_new)?];
    let handler = move |connection: Connection, id, has_started: bool| {
        // SAFETY: the program vouches for its function.
        unsafe { functions[usize::from(has_started)](pointer(connection), connection.to_c(), id) }
    };
    configure(endpoint, |settings| settings.handlers.on_consumer = Some(Arc::new(handler)))
}

/// The calls that servers and clients both have.
macro_rules! roles {
    ($($role:ident: $name:ident = $is_server:literal),*) => {pastey::paste! {$(
        plain!(c::$name);

        impl Role for c::$name {
            const IS_SERVER: bool = $is_server;
        }

        set_conf!(
            [<$name _task_send_set_conf>](*mut c::$name, doca_comch_task_send_completion_cb_t) = TaskKind::Send,
            |state, endpoint| Ok(find(state, endpoint)?.context)
        );

        export! {
            fn [<doca_comch_cap_ $role _is_supported>](_info: Info) {
                ComchRole::check_side($is_server)
            }

            fn [<$name _destroy>](endpoint: *mut c::$name) {
                with(|state| find(state, endpoint).map(drop).and_then(|()| state.comch_destroy(handle(endpoint))))
            }

            fn [<$name _as_ctx>](endpoint: *mut c::$name) -> Id<Context> {
                with(|state| Ok(find(state, endpoint)?.context))
            }

            fn [<$name _get_device>](endpoint: *mut c::$name, dev: Out<Dev>) {
                dev.set(Dev(with(|state| Ok(find(state, endpoint)?.function))?))
            }

            fn [<$name _set_max_msg_size>](endpoint: *mut c::$name, size: u32) {
                configure(endpoint, |settings| settings.longest_message = size)
            }

            fn [<$name _get_max_msg_size>](endpoint: *mut c::$name, size: Out<u32>) {
                size.set(with(|state| Ok(find(state, endpoint)?.settings.longest_message))?)
            }

            fn [<$name _set_recv_queue_size>](endpoint: *mut c::$name, size: u32) {
                configure(endpoint, |settings| settings.receive_queue = size)
            }

            fn [<$name _get_recv_queue_size>](endpoint: *mut c::$name, size: Out<u32>) {
                size.set(with(|state| Ok(find(state, endpoint)?.settings.receive_queue))?)
            }

            fn [<$name _task_send_alloc_init>](
                endpoint: *mut c::$name, connection: Connection, message: *mut c_void, len: u32, task: Out<*mut c::doca_comch_task_send>
            ) {
                let message = host_memory(message, len as usize, "message")?;
                task.set(pointer(with(|state| state.comch_send_create(handle(endpoint), connection, message))?))
            }

            fn [<$name _event_msg_recv_register>](endpoint: *mut c::$name, on_message: c::doca_comch_event_msg_recv_cb_t) {
                register_message_callback(endpoint, on_message)
            }

            fn [<$name _event_consumer_register>](
                endpoint: *mut c::$name, on_new: c::doca_comch_event_consumer_cb_t, on_expired: c::doca_comch_event_consumer_cb_t
            ) {
                register_consumer_callbacks(endpoint, [on_new, on_expired])
            }

            fn [<$name _get_ $role _ctx>](connection: Connection) -> *mut c::$name {
                with(|state| {
                    let endpoint = pointer(state.comch_connection(connection)?.endpoint);
                    Ok(if find(state, endpoint).is_ok() { endpoint } else { std::ptr::null_mut() })
                })
            }
        }
    )*}};
}
roles!(server: doca_comch_server = true, client: doca_comch_client = false);

export! {
    fn doca_comch_server_create(dev: Dev, rep: Rep, name: String, server: Out<*mut c::doca_comch_server>) {
        server.set(pointer(with(|state| state.comch_create(dev.0, ComchRole::Server(rep.0), &name))?))
    }

    fn doca_comch_server_get_device_rep(server: *mut c::doca_comch_server, rep: Out<Rep>) {
        match with(|state| Ok(find(state, server)?.role))? {
            ComchRole::Server(representor) => rep.set(Rep(representor)),
            ComchRole::Client => unreachable!("`find` refuses a client"),
        }
    }

    fn doca_comch_server_event_connection_status_changed_register(
        server: *mut c::doca_comch_server,
        on_connected: c::doca_comch_event_connection_status_changed_cb_t,
        on_disconnected: c::doca_comch_event_connection_status_changed_cb_t
    ) {
        let functions = [required(on_disconnected)?, required(on_connected)?];
        let handler = move |connection: Connection, is_connected: bool| {
            // SAFETY: the program vouches for its function.
            unsafe { functions[usize::from(is_connected)](pointer(connection), connection.to_c(), 1) }
        };
        configure(server, |settings| settings.handlers.on_client = Some(Arc::new(handler)))
    }

    fn doca_comch_server_disconnect(server: *mut c::doca_comch_server, connection: Connection) {
        with(|state| find(state, server).map(drop).and_then(|()| state.comch_disconnect(handle(server), connection)))
    }

    fn doca_comch_client_create(dev: Dev, name: String, client: Out<*mut c::doca_comch_client>) {
        client.set(pointer(with(|state| state.comch_create(dev.0, ComchRole::Client, &name))?))
    }

    fn doca_comch_client_get_connection(client: *mut c::doca_comch_client, connection: Out<Connection>) {
        connection.set(with(|state| find(state, client).and_then(|_| state.comch_client_connection(handle(client))))?)
    }

    fn doca_comch_connection_set_user_data(connection: Connection, user_data: UserData) {
        with(|state| state.comch_connection(connection).map(|connection| connection.user_data = user_data.0))
    }

    fn doca_comch_connection_get_user_data(connection: Connection) -> UserData {
        with(|state| Ok(UserData(state.comch_connection(connection)?.user_data)))
    }

    fn doca_comch_connection_update_info(connection: Connection) {
        with(|state| state.comch_connection(connection).map(|connection| connection.published_counters = connection.counters))
    }

    fn doca_comch_connection_get_counter(connection: Connection, counter: u32, value: Out<u64>) {
        let counters = with(|state| Ok(state.comch_connection(connection)?.published_counters))?;
        value.set(match counter {
            c::DOCA_COMCH_COUNTER_SENT_MESSAGES => counters.sent_messages,
            c::DOCA_COMCH_COUNTER_SENT_BYTES => counters.sent_bytes,
            c::DOCA_COMCH_COUNTER_RECV_MESSAGES => counters.received_messages,
            c::DOCA_COMCH_COUNTER_RECV_BYTES => counters.received_bytes,
            _ => return Err(InvalidValue.because(format_args!("{counter} is no counter"))),
        })
    }

    /// Succeeds while the connection is open, and otherwise says why it has ended.
    fn dpa_emu_comch_connection_status(connection: Connection) {
        with(|state| state.comch_connection(connection)?.failure().cloned().map_or(Ok(()), Err))
    }
}
