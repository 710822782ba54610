//! RDMA that kernels drive.

use doca_sys as sys;

use super::descriptor::{self, Export};
use crate::resource::Resource;
use crate::{Completion, ConnectionId, RdmaHandle, RdmaOptions, Result};

/// An RDMA context whose data path is on the DPA.
#[derive(Debug)]
pub struct DpaRdma {
    resource: Resource<sys::doca_rdma>,
    handle: RdmaHandle,
    pub(super) device: crate::Device,
}

lends!(DpaRdma => RdmaHandle);

impl Completion {
    /// Makes an RDMA context, on the device of this queue's context, whose work completes here.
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
        let rdma =
            rdma.ending_with(|label, raw| stop!(label, doca_ctx_stop(sys::doca_rdma_as_ctx(raw))));
        let handle = RdmaHandle::from_raw(get!(rdma, doca_rdma_get_dpa_handle(raw))?);
        Ok(DpaRdma { resource: rdma, handle, device: device.clone() })
    }
}

impl DpaRdma {
    /// Makes one end of a connection. Give its descriptor to the peer, and connect it to the peer's.
    pub fn endpoint(&self) -> Result<Endpoint> {
        let rdma = &self.resource;
        let Export { connection: raw, id, descriptor } = descriptor::export(rdma)?;
        // The context owns its connections.
        let connection = Resource::new(rdma.label().clone(), raw, vec![rdma.keep()], |_, _| Ok(()));
        Ok(Endpoint { rdma: rdma.clone(), connection, id: ConnectionId::from_raw(id), descriptor })
    }

    /// Connects it to a context of the same process. Returns its own number for that, then the peer's.
    pub fn connect(&self, peer: &Self) -> Result<(ConnectionId, ConnectionId)> {
        let (ours, theirs) = (self.endpoint()?, peer.endpoint()?);
        let descriptor = ours.descriptor.clone();
        Ok((ours.connect(&theirs.descriptor)?, theirs.connect(&descriptor)?))
    }

    closes!();
}

/// One end of a connection that is not yet connected.
#[derive(Debug)]
pub struct Endpoint {
    rdma: Resource<sys::doca_rdma>,
    connection: Resource<sys::doca_rdma_connection>,
    id: ConnectionId,
    descriptor: Vec<u8>,
}

impl Endpoint {
    /// What the peer connects to.
    pub fn descriptor(&self) -> &[u8] {
        &self.descriptor
    }

    /// Connects it to the peer's descriptor, and returns the number by which kernels name it.
    pub fn connect(self, descriptor: &[u8]) -> Result<ConnectionId> {
        descriptor::connect(&self.rdma, self.connection.raw(), descriptor).map(|()| self.id)
    }
}
