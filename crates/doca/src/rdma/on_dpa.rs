//! RDMA that kernels drive.

use std::collections::HashMap;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use doca_sys as sys;
use parking_lot::Mutex;

use super::descriptor::{self, Export};
use crate::lend::{Lent, Role};
use crate::resource::Resource;
use crate::{
    Completion, ConnectionId, DeviceCopy, Error, Lend, Mmap, Place, RdmaHandle, RdmaOptions,
    Region, Result,
};

/// The address of each established connection of a context. The context owns them.
type Connections = Arc<Mutex<HashMap<ConnectionId, usize>>>;

/// An RDMA context whose data path is on the DPA.
#[derive(Debug)]
#[doc(alias("doca_rdma", "doca_ctx_set_datapath_on_dpa"))]
pub struct DpaRdma {
    resource: Resource<sys::doca_rdma>,
    handle: RdmaHandle,
    pub(super) device: crate::Device,
    connections: Connections,
    most_connections: u16,
    /// What its posted work may refer to.
    needs: Arc<Lent>,
}

impl_lend!(DpaRdma => RdmaHandle; |rdma| Role::WorkQueue(rdma.needs.clone()));

impl Completion {
    /// Creates an RDMA context for kernels, on the device of this queue's DPA context. Its
    /// completions arrive in this queue.
    #[doc(alias = "doca_rdma_dpa_completion_attach")]
    pub fn rdma(&self, options: RdmaOptions) -> Result<DpaRdma> {
        let (dpa, device) = (&self.dpa, self.dpa.device());
        let label = dpa.label(format!("an RDMA context on {}", device.name()));
        let (needs, parent) = self.needs_of_work_queue();
        let rdma = create!(
            label,
            doca_rdma_create(device.resource.raw()),
            doca_rdma_destroy,
            [self.resource, device.resource, parent]
        )?;
        let raw = rdma.raw();
        options.apply(&rdma)?;
        call!(rdma, doca_ctx_set_datapath_on_dpa(sys::doca_rdma_as_ctx(raw), dpa.resource.raw()))?;
        call!(rdma, doca_rdma_set_recv_queue_size(raw, options.receive_depth))?;
        call!(rdma, doca_rdma_task_receive_set_dst_buf_list_len(raw, 1))?;
        call!(rdma, doca_rdma_dpa_completion_attach(raw, self.resource.raw()))?;
        call!(rdma, doca_ctx_start(sys::doca_rdma_as_ctx(raw)))?;
        let rdma = rdma.with_teardown_step(|label, raw| {
            stop!(label, doca_ctx_stop(sys::doca_rdma_as_ctx(raw)))
        });
        let handle = RdmaHandle::from_raw(get!(rdma, doca_rdma_get_dpa_handle(raw))?);
        Ok(DpaRdma {
            resource: rdma,
            handle,
            device: device.clone(),
            connections: Arc::default(),
            most_connections: options.connections,
            needs,
        })
    }
}

impl DpaRdma {
    /// Creates an unconnected queue pair. Send its descriptor to the peer, and connect it to the
    /// peer's.
    #[doc(alias("ibv_create_qp", "doca_rdma_export"))]
    pub fn endpoint(&self) -> Result<Endpoint> {
        let rdma = &self.resource;
        let Export { connection: raw, id, descriptor } = descriptor::export(rdma)?;
        Ok(Endpoint {
            rdma: rdma.clone(),
            connections: self.connections.clone(),
            address: Some(raw.expose_provenance()),
            id: ConnectionId::from_raw(id),
            descriptor,
        })
    }

    /// Connects to another context of this process. Returns the connection's id here, and then its
    /// id in `peer`.
    pub fn connect(&self, peer: &Self) -> Result<(ConnectionId, ConnectionId)> {
        let (ours, theirs) = (self.endpoint()?, peer.endpoint()?);
        ours.connect_to(&theirs.descriptor)?;
        theirs.connect_to(&ours.descriptor)?;
        Ok((ours.establish(), theirs.establish()))
    }

    /// Ends a connection and frees its slot, also when its peer has left. The next connection may
    /// get the same id.
    ///
    /// Kernels must have stopped posting to it. On the software device, its work in flight ends
    /// with error completions. DOCA does not promise those.
    #[doc(alias("rdma_disconnect", "doca_rdma_connection_disconnect"))]
    pub fn disconnect(&self, id: ConnectionId) -> Result<()> {
        let address = self.connections.lock().remove(&id);
        let unknown =
            || Error::Invalid(format!("{:?} has no connection {}", self.resource, id.raw()));
        disconnect(&self.resource, address.ok_or_else(unknown)?)
    }

    /// How many connections have been made and not [disconnected](Self::disconnect).
    pub fn connection_count(&self) -> usize {
        self.connections.lock().len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.connection_count() >= usize::from(self.most_connections)
    }

    /// Gives the handle of `mmap`, and keeps that registered until this context has stopped.
    ///
    /// It is for memory on which an RPC or a launch leaves work posted, such as a receive.
    /// [`Thread::lend`](crate::Thread::lend) does this by itself.
    pub fn lend<T: DeviceCopy, P: Place>(&self, mmap: &Mmap<T, P>) -> Region<T, P> {
        self.needs.push(mmap.keep());
        mmap.handle()
    }

    /// The `doca_rdma_connection` with this id, which is valid until it is disconnected.
    pub fn raw_connection(&self, id: ConnectionId) -> Option<*mut sys::doca_rdma_connection> {
        self.connections.lock().get(&id).map(|&address| with_exposed_provenance_mut(address))
    }

    impl_raw!(doca_rdma);
    impl_close!();
}

fn disconnect(rdma: &Resource<sys::doca_rdma>, address: usize) -> Result<()> {
    stop!(rdma, doca_rdma_connection_disconnect(with_exposed_provenance_mut(address)))
}

/// A queue pair on the DPA that is not yet connected. [`HostEndpoint`](crate::HostEndpoint) is the
/// host's. Dropping it frees its slot among the context's connections.
#[derive(Debug)]
#[doc(alias = "DpaEndpoint")]
pub struct Endpoint {
    rdma: Resource<sys::doca_rdma>,
    connections: Connections,
    /// Of the `doca_rdma_connection`, until that is established or closed.
    address: Option<usize>,
    id: ConnectionId,
    descriptor: Vec<u8>,
}

impl Endpoint {
    /// The connection descriptor, to be sent to the peer out of band.
    pub fn descriptor(&self) -> &[u8] {
        &self.descriptor
    }

    /// Connects to the peer's descriptor, and returns the id by which kernels name the connection.
    /// The connection lasts until [`DpaRdma::disconnect`].
    #[doc(alias("ibv_modify_qp", "doca_rdma_connect"))]
    pub fn connect(self, descriptor: &[u8]) -> Result<ConnectionId> {
        self.connect_to(descriptor).map(|()| self.establish())
    }

    /// Connects, but still disconnects on drop.
    pub(super) fn connect_to(&self, descriptor: &[u8]) -> Result<()> {
        descriptor::connect(&self.rdma, self.as_raw(), descriptor)
    }

    /// Hands the connection to its context.
    pub(super) fn establish(mut self) -> ConnectionId {
        self.connections.lock().extend(self.address.take().map(|address| (self.id, address)));
        self.id
    }

    /// The `doca_rdma_connection`, which is valid while this value lives.
    pub fn as_raw(&self) -> *mut sys::doca_rdma_connection {
        with_exposed_provenance_mut(self.address.unwrap_or(0))
    }

    /// Calls `call` with the [raw pointer](Self::as_raw), as [`DpaRdma::with_raw`] does.
    pub fn with_raw<R>(&self, call: impl FnOnce(*mut sys::doca_rdma_connection) -> R) -> R {
        let _locks = self.rdma.label().lock_with([]);
        call(self.as_raw())
    }

    /// Drops the endpoint, and returns the error that the drop would log.
    pub fn close(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        self.address.take().map_or(Ok(()), |address| disconnect(&self.rdma, address))
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            log::error!("{error}");
        }
    }
}
