//! `doca_rdma.h`: the context, its settings and its connections.

use std::ffi::c_void;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::NotSupported;
use dpa_emu::{
    Completion, Connection, Context, Id, LONGEST_MESSAGE, MAX_QUEUE, Permissions, Rdma,
    RdmaSettings, Result, with,
};

use crate::argument::{Bytes, Dev, Info, Out, lend, opaque, plain};

plain!(c::doca_rdma_gid);
opaque!(Rdma = doca_rdma, Connection = doca_rdma_connection);

/// The bytes of `DOCA_MTU_SIZE_256_BYTES`. Each later value doubles them.
const SMALLEST_MTU: u32 = 256;

fn settings(rdma: Id<Rdma>) -> Result<RdmaSettings> {
    with(|state| Ok(state.rdma(rdma)?.settings))
}

fn configure(rdma: Id<Rdma>, change: impl FnOnce(&mut RdmaSettings)) -> Result<()> {
    with(|state| state.rdma_configure(rdma, change))
}

fn is_dynamic(transport: u32) -> Result<bool> {
    dpa_emu::require!(
        NotSupported,
        transport <= c::DOCA_RDMA_TRANSPORT_TYPE_DC,
        "{transport} is no transport"
    )?;
    Ok(transport == c::DOCA_RDMA_TRANSPORT_TYPE_DC)
}

export! {
    /// The number of the device's GIDs.
    fn doca_rdma_cap_get_gid_table_size(_info: Info, size: Out<u32>) {
        size.set(RdmaSettings::GIDS)
    }

    /// Makes an RDMA context. Its setters come before its start.
    fn doca_rdma_create(dev: Dev, rdma: Out<Id<Rdma>>) {
        rdma.set(with(|state| state.rdma_create(dev.0))?)
    }

    /// Frees the context. It must be stopped.
    fn doca_rdma_destroy(rdma: Id<Rdma>) {
        with(|state| state.rdma_destroy(rdma))
    }

    /// Casts the context, for the calls of doca_ctx.h.
    fn doca_rdma_as_ctx(rdma: Id<Rdma>) -> Id<Context> {
        with(|state| Ok(state.rdma(rdma)?.context))
    }

    /// Sets what peers may do, with flags of enum doca_access_flag.
    fn doca_rdma_set_permissions(rdma: Id<Rdma>, access: u32) {
        configure(rdma, |settings| settings.permissions = Permissions(access))
    }

    /// Gives what `doca_rdma_set_permissions` has set, or the default.
    fn doca_rdma_get_permissions(rdma: Id<Rdma>, access: Out<u32>) {
        access.set(settings(rdma)?.permissions.0)
    }

    /// Sets the depth of each connection's send queue. It is rounded up to a power of two.
    fn doca_rdma_set_send_queue_size(rdma: Id<Rdma>, size: u32) {
        configure(rdma, |settings| settings.send_queue = size)
    }

    /// Gives what `doca_rdma_set_send_queue_size` has set, or the default.
    fn doca_rdma_get_send_queue_size(rdma: Id<Rdma>, size: Out<u32>) {
        size.set(settings(rdma)?.send_queue)
    }

    /// Sets the depth of the receive queue, once the data path is on the DPA.
    fn doca_rdma_set_recv_queue_size(rdma: Id<Rdma>, size: u32) {
        with(|state| state.rdma_set_receive_queue(rdma, size))
    }

    /// Gives what `doca_rdma_set_recv_queue_size` has set, or the default.
    fn doca_rdma_get_recv_queue_size(rdma: Id<Rdma>, size: Out<u32>) {
        size.set(with(|state| state.rdma_receive_queue(rdma))?)
    }

    /// Sets the most buffers of one receive.
    fn doca_rdma_task_receive_set_dst_buf_list_len(rdma: Id<Rdma>, len: u32) {
        configure(rdma, |settings| settings.receive_list = len)
    }

    /// Gives what `doca_rdma_task_receive_set_dst_buf_list_len` has set, or the default.
    fn doca_rdma_task_receive_get_dst_buf_list_len(rdma: Id<Rdma>, len: Out<u32>) {
        len.set(settings(rdma)?.receive_list)
    }

    /// Sets the most connections.
    fn doca_rdma_set_max_num_connections(rdma: Id<Rdma>, count: u16) {
        configure(rdma, |settings| settings.connections = count)
    }

    /// Gives what `doca_rdma_set_max_num_connections` has set, or the default.
    fn doca_rdma_get_max_num_connections(rdma: Id<Rdma>, count: Out<u16>) {
        count.set(settings(rdma)?.connections)
    }

    /// Chooses the GID that it sends from.
    fn doca_rdma_set_gid_index(rdma: Id<Rdma>, index: u32) {
        configure(rdma, |settings| settings.gid_index = index)
    }

    /// Gives what `doca_rdma_set_gid_index` has set, or the default.
    fn doca_rdma_get_gid_index(rdma: Id<Rdma>, index: Out<u32>) {
        index.set(settings(rdma)?.gid_index)
    }

    /// Says whether the context's packets have a global route header.
    fn doca_rdma_set_grh_enabled(rdma: Id<Rdma>, enabled: u8) {
        configure(rdma, |settings| settings.global_route = enabled != 0)
    }

    /// Gives what `doca_rdma_set_grh_enabled` has set, or the default.
    fn doca_rdma_get_grh_enabled(rdma: Id<Rdma>, enabled: Out<u8>) {
        enabled.set(settings(rdma)?.global_route.into())
    }

    /// Says where the completions of its kernels' work go.
    fn doca_rdma_dpa_completion_attach(rdma: Id<Rdma>, completion: Id<Completion>) {
        with(|state| state.rdma_attach(rdma, completion))
    }

    /// The handle by which a kernel names the context, once it is started.
    fn doca_rdma_get_dpa_handle(rdma: Id<Rdma>, handle: Out<u64>) {
        handle.set(with(|state| state.rdma_handle(rdma))?)
    }

    /// Makes a connection, and the descriptor for its peer. The context owns both until its stop.
    fn doca_rdma_export(rdma: Id<Rdma>, descriptor: Out<*mut c_void>, size: Out<usize>, connection: Out<Id<Connection>>) {
        with(|state| {
            let id = state.rdma_export(rdma)?;
            connection.set(id)?;
            lend(state.connection(id)?.descriptor(), &descriptor, &size)
        })
    }

    /// Points a connection at the peer that made the descriptor. With RC, the peer must do the same.
    fn doca_rdma_connect(rdma: Id<Rdma>, descriptor: Bytes, size: usize, connection: Id<Connection>) {
        dpa_emu::connect(rdma, connection, &descriptor.descriptor(size)?)
    }

    /// The number by which a kernel names a connection. The first is 0.
    fn doca_rdma_connection_get_id(connection: Id<Connection>, id: Out<u32>) {
        id.set(with(|state| Ok(state.connection(connection)?.number))?)
    }

    /// The longest message.
    fn doca_rdma_cap_get_max_message_size(_info: Info, most: Out<u32>) {
        most.set(LONGEST_MESSAGE as u32)
    }

    /// The deepest send queue.
    fn doca_rdma_cap_get_max_send_queue_size(_info: Info, most: Out<u32>) {
        most.set(MAX_QUEUE)
    }

    /// The deepest receive queue.
    fn doca_rdma_cap_get_max_recv_queue_size(_info: Info, most: Out<u32>) {
        most.set(MAX_QUEUE)
    }

    /// The most buffers that one send or write can have.
    fn doca_rdma_cap_get_max_send_buf_list_len(_info: Info, most: Out<u32>) {
        most.set(RdmaSettings::LONGEST_LIST)
    }

    /// The most buffers that one receive can have.
    fn doca_rdma_cap_task_receive_get_max_dst_buf_list_len(_info: Info, transport: u32, most: Out<u32>) {
        is_dynamic(transport).and_then(|_| most.set(RdmaSettings::LONGEST_LIST))
    }

    /// Succeeds if the device has this transport.
    fn doca_rdma_cap_transport_type_is_supported(_info: Info, transport: u32) {
        is_dynamic(transport).map(drop)
    }

    /// Some of the device's GIDs.
    fn doca_rdma_cap_get_gid(_info: Info, first: u32, count: u32, gids: Bytes<c::doca_rdma_gid>) {
        let all = (first..first.saturating_add(count)).map(dpa_emu::gid).collect::<Result<Vec<_>>>()?;
        gids.shared(16 * all.len()).map(|gids| gids.write(all.as_flattened()))
    }

    /// Chooses RC, or DC, where only the initiator connects.
    fn doca_rdma_set_transport_type(rdma: Id<Rdma>, transport: u32) {
        is_dynamic(transport).and_then(|dynamic| configure(rdma, |settings| settings.dynamic = dynamic))
    }

    /// Gives what `doca_rdma_set_transport_type` has set, or the default.
    fn doca_rdma_get_transport_type(rdma: Id<Rdma>, transport: Out<u32>) {
        transport.set(settings(rdma)?.dynamic.into())
    }

    /// Sets the most buffers of one send or write.
    fn doca_rdma_set_max_send_buf_list_len(rdma: Id<Rdma>, value: u32) {
        configure(rdma, |settings| settings.send_list = value)
    }

    /// Gives what `doca_rdma_set_max_send_buf_list_len` has set, or the default.
    fn doca_rdma_get_max_send_buf_list_len(rdma: Id<Rdma>, value: Out<u32>) {
        value.set(settings(rdma)?.send_list)
    }

    /// Sets the RNR retry count. With 7 a message waits for a receive. With less it fails if there is none.
    fn doca_rdma_set_rnr_retry_count(rdma: Id<Rdma>, value: u8) {
        with(|state| state.rdma_set_retry_count(rdma, value))
    }

    /// Gives what `doca_rdma_set_rnr_retry_count` has set, or the default.
    fn doca_rdma_get_rnr_retry_count(rdma: Id<Rdma>, value: Out<u8>) {
        value.set(settings(rdma)?.rnr_retries)
    }

    /// Sets the path MTU, which is only recorded.
    fn doca_rdma_set_mtu(rdma: Id<Rdma>, mtu: u32) {
        dpa_emu::require!(NotSupported, mtu <= c::DOCA_MTU_SIZE_4K_BYTES, "{mtu} is no MTU of RDMA")?;
        with(|state| state.rdma_set_mtu(rdma, SMALLEST_MTU << mtu))
    }

    /// Gives what `doca_rdma_set_mtu` has set, or the default.
    fn doca_rdma_get_mtu(rdma: Id<Rdma>, mtu: Out<u32>) {
        mtu.set((with(|state| Ok(state.rdma(rdma)?.mtu))? / SMALLEST_MTU).ilog2())
    }

    /// Sets how many milliseconds a connection request waits to be accepted.
    fn doca_rdma_set_connection_request_timeout(rdma: Id<Rdma>, value: u16) {
        configure(rdma, |settings| settings.request_timeout = value)
    }

    /// Gives what `doca_rdma_set_connection_request_timeout` has set, or the default.
    fn doca_rdma_get_connection_request_timeout(rdma: Id<Rdma>, value: Out<u16>) {
        value.set(settings(rdma)?.request_timeout)
    }

    fn doca_rdma_set_sl(rdma: Id<Rdma>, level: u32) {
        with(|state| state.rdma_set_service_level(rdma, level))
    }

    fn doca_rdma_get_sl(rdma: Id<Rdma>, level: Out<u32>) {
        level.set(with(|state| Ok(state.rdma(rdma)?.service_level))?)
    }
}
