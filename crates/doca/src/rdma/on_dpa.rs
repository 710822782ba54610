//! RDMA that kernels drive.

use doca_sys as sys;

use super::descriptor::{self, Export};
use crate::resource::Resource;
use crate::{Completion, ConnectionId, RdmaHandle, RdmaOptions, Result};

/// An RDMA context whose data path is on the DPA.
#[derive(Debug)]
#[doc(alias("doca_rdma", "doca_ctx_set_datapath_on_dpa"))]
pub struct DpaRdma {
    resource: Resource<sys::doca_rdma>,
    handle: RdmaHandle,
    pub(super) device: crate::Device,
}

impl_lend!(DpaRdma => RdmaHandle);

impl Completion {
    /// Creates an RDMA context for kernels, on the device of this queue's DPA context. Its
    /// completions arrive in this queue.
    #[doc(alias = "doca_rdma_dpa_completion_attach")]
    pub fn rdma(&self, options: RdmaOptions) -> Result<DpaRdma> {
        let (dpa, device) = (&self.dpa, self.dpa.device());
        let label = dpa.label(format!("an RDMA context on {}", device.name()));
        let rdma = create!(
            label,
            doca_rdma_create(device.resource.raw()),
            doca_rdma_destroy,
            [self.resource, device.resource]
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
        Ok(DpaRdma { resource: rdma, handle, device: device.clone() })
    }
}

impl DpaRdma {
    /// Creates an unconnected queue pair. Send its descriptor to the peer, and connect it to the
    /// peer's.
    #[doc(alias("ibv_create_qp", "doca_rdma_export"))]
    pub fn endpoint(&self) -> Result<Endpoint> {
        let rdma = &self.resource;
        let Export { connection: raw, id, descriptor } = descriptor::export(rdma)?;
        // The context owns its connections.
        let connection = Resource::new(rdma.label().clone(), raw, vec![rdma.keep()], |_, _| Ok(()));
        Ok(Endpoint { rdma: rdma.clone(), connection, id: ConnectionId::from_raw(id), descriptor })
    }

    /// Connects to another context of this process. Returns the connection's id here, and then its
    /// id in `peer`.
    pub fn connect(&self, peer: &Self) -> Result<(ConnectionId, ConnectionId)> {
        let (ours, theirs) = (self.endpoint()?, peer.endpoint()?);
        let descriptor = ours.descriptor.clone();
        Ok((ours.connect(&theirs.descriptor)?, theirs.connect(&descriptor)?))
    }

    impl_close!();
}

/// A queue pair on the DPA that is not yet connected. [`HostEndpoint`](crate::HostEndpoint) is the
/// host's.
#[derive(Debug)]
#[doc(alias = "DpaEndpoint")]
pub struct Endpoint {
    rdma: Resource<sys::doca_rdma>,
    connection: Resource<sys::doca_rdma_connection>,
    id: ConnectionId,
    descriptor: Vec<u8>,
}

impl Endpoint {
    /// The connection descriptor, to be sent to the peer out of band.
    pub fn descriptor(&self) -> &[u8] {
        &self.descriptor
    }

    /// Connects to the peer's descriptor, and returns the id by which kernels name the connection.
    #[doc(alias("ibv_modify_qp", "doca_rdma_connect"))]
    pub fn connect(self, descriptor: &[u8]) -> Result<ConnectionId> {
        descriptor::connect(&self.rdma, self.connection.raw(), descriptor).map(|()| self.id)
    }
}
