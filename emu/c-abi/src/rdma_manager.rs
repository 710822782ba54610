//! `doca_rdma.h`: the connection manager.

use std::ffi::{c_char, c_void};

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{Address, AddressKind, Connection, Id, Rdma, with};

use crate::argument::{Out, UserData, opaque, plain};

/// The callbacks for success, failure and disconnection have one type.
type OnNews = c::doca_rdma_connection_established_cb_t;

opaque!(Address = doca_rdma_addr);
plain!(c::doca_rdma_connection_request_cb_t, OnNews);

export! {
    /// Sets the callbacks for the connection manager's events. Call it before the start.
    fn doca_rdma_set_connection_state_callbacks(
        rdma: Id<Rdma>, requested: c::doca_rdma_connection_request_cb_t,
        established: OnNews, failed: OnNews, disconnected: OnNews
    ) {
        let [a, b, c] = [established, failed, disconnected].map(|callback| callback.map_or(0, |function| function as usize));
        let all = [requested.map_or(0, |function| function as usize), a, b, c];
        InvalidValue.unless(![a, b, c].contains(&0), "only the request callback may be null")?;
        with(|state| state.rdma_configure(rdma, |settings| settings.callbacks = Some(all)))
    }

    /// Listens for connection requests on a port. The context must be running.
    fn doca_rdma_start_listen_to_port(rdma: Id<Rdma>, port: u16) {
        with(|state| state.rdma_listen(rdma, port))
    }

    /// Stops listening on a port. The connections stay.
    fn doca_rdma_stop_listen_to_port(rdma: Id<Rdma>, port: u16) {
        with(|state| state.rdma_stop_listening(rdma, port))
    }

    /// Reads the address of a listener.
    fn doca_rdma_addr_create(kind: u32, text: String, port: u16, address: Out<Id<Address>>) {
        let kinds = [AddressKind::Ipv4, AddressKind::Ipv6, AddressKind::Gid];
        let kind = kinds.get(kind as usize).ok_or_else(|| InvalidValue.because(format!("{kind} is no type of address")))?;
        address.set(with(|state| state.address_create(*kind, &text, port))?)
    }

    /// What the address was made from. The address owns the text.
    fn doca_rdma_addr_get_params(address: Id<Address>, kind: Out<u32>, text: Out<*mut c_char>, port: Out<u16>) {
        with(|state| {
            let address = state.address(address)?;
            kind.set(address.kind as u32)?;
            text.set(address.text.as_ptr().cast_mut())?;
            port.set(address.socket.port())
        })
    }

    /// Frees the address.
    fn doca_rdma_addr_destroy(address: Id<Address>) {
        with(|state| state.address_destroy(address))
    }

    /// Starts to connect to a listener. A callback says how that ended.
    fn doca_rdma_connect_to_addr(rdma: Id<Rdma>, address: Id<Address>, user_data: UserData) {
        with(|state| state.rdma_call(rdma, address, user_data.0))
    }

    /// Accepts a request. No callback could read private data, so that is dropped.
    fn doca_rdma_connection_accept(connection: Id<Connection>, _private_data: *mut c_void, _len: u8) {
        with(|state| state.connection_answer(connection, true))
    }

    /// Rejects a connection request.
    fn doca_rdma_connection_reject(connection: Id<Connection>) {
        with(|state| state.connection_answer(connection, false))
    }

    /// Ends a connection, and makes room for another. Its tasks fail.
    fn doca_rdma_connection_disconnect(connection: Id<Connection>) {
        with(|state| state.disconnect(connection))
    }

    /// Sets the user data.
    fn doca_rdma_connection_set_user_data(connection: Id<Connection>, user_data: UserData) {
        with(|state| state.connection(connection).map(|connection| connection.user_data = user_data.0))
    }

    /// Gives what `doca_rdma_connection_set_user_data` has set, or the default.
    fn doca_rdma_connection_get_user_data(connection: Id<Connection>, user_data: Out<UserData>) {
        user_data.set(UserData(with(|state| Ok(state.connection(connection)?.user_data))?))
    }

    fn doca_rdma_connection_get_addr(connection: Id<Connection>, address: Out<Id<Address>>) {
        address.set(with(|state| state.connection_address(connection))?)
    }
}
