//! The settings of an RDMA context.

use doca_sys as sys;

use crate::resource::Resource;
use crate::{Access, Result};

/// InfiniBand's RNR retry count for no limit: a send waits for a receive. DOCA's default is not documented.
const RNR_RETRY_INFINITE: u8 = 7;

/// The RDMA transport type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "ibv_qp_type")]
pub enum Transport {
    /// Reliable connected (RC): each end connects to the other.
    #[default]
    Rc,
    /// Dynamically connected (DC): any number of initiators connect to one descriptor of a target.
    /// Only on the host, and not through the connection manager.
    Dc,
}

/// The settings of an RDMA context.
#[derive(Clone, Copy, Debug)]
#[must_use]
#[doc(alias = "ibv_qp_init_attr")]
pub struct RdmaOptions {
    access: Access,
    gid_index: Option<u32>,
    pub(super) connections: u16,
    pub(super) send_depth: u32,
    pub(super) receive_depth: u32,
    pub(super) backlog: usize,
    pub(super) list_len: u32,
    transport: Transport,
}

/// One connection, queues of 64, the device's own choice of GID, and every access that mmaps allow.
impl Default for RdmaOptions {
    fn default() -> Self {
        Self {
            access: Access::all(),
            gid_index: None,
            connections: 1,
            send_depth: 64,
            receive_depth: 64,
            backlog: 4096,
            list_len: 1,
            transport: Transport::Rc,
        }
    }
}

impl RdmaOptions {
    /// What peers may do through this context, if an mmap allows it too. The default is everything.
    #[doc(alias("qp_access_flags", "doca_rdma_set_permissions"))]
    pub fn access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// The index of the source GID in the port's GID table.
    #[doc(alias("sgid_index", "doca_rdma_set_gid_index"))]
    pub fn gid_index(self, index: impl Into<Option<u32>>) -> Self {
        Self { gid_index: index.into(), ..self }
    }

    /// The most connections at one time. A connection that has ended frees its slot. The default is 1.
    #[doc(alias = "doca_rdma_set_max_num_connections")]
    pub fn connections(self, connections: u16) -> Self {
        Self { connections, ..self }
    }

    /// The depth of each connection's send queue (`max_send_wr` in verbs): how many operations can
    /// be outstanding at once. The default is 64, and the device may round it up.
    #[doc(alias("max_send_wr", "doca_rdma_set_send_queue_size"))]
    pub fn send_depth(self, send_depth: u32) -> Self {
        Self { send_depth, ..self }
    }

    /// The depth of the receive queue (`max_recv_wr` in verbs): how many receives can be posted at
    /// once. The default is 64, and the device may round it up.
    #[doc(alias("max_recv_wr", "doca_rdma_set_recv_queue_size"))]
    pub fn receive_depth(self, receive_depth: u32) -> Self {
        Self { receive_depth, ..self }
    }

    /// On the host, how many operations may wait for a place in each full queue. One more fails
    /// with [`Error::Full`](crate::Error::Full), and gives its buffer back. The default is 4096.
    pub fn backlog(self, backlog: usize) -> Self {
        Self { backlog, ..self }
    }

    /// On the host, the most entries of one [`SgList`](crate::SgList) (`max_send_sge` and
    /// `max_recv_sge` in verbs). The default is 1, and the software device allows 16.
    #[doc(alias("max_send_sge", "max_recv_sge", "doca_rdma_set_max_send_buf_list_len"))]
    pub fn list_len(self, list_len: u32) -> Self {
        Self { list_len, ..self }
    }

    /// The transport, which both sides must agree on.
    #[doc(alias = "doca_rdma_set_transport_type")]
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// Applies the settings that the host's and the DPA's data paths have in common.
    pub(super) fn apply(&self, rdma: &Resource<sys::doca_rdma>) -> Result<()> {
        call!(rdma, doca_rdma_set_permissions(rdma.raw(), self.access.to_c()))?;
        call!(rdma, doca_rdma_set_grh_enabled(rdma.raw(), 1))?;
        call!(rdma, doca_rdma_set_max_num_connections(rdma.raw(), self.connections))?;
        call!(rdma, doca_rdma_set_send_queue_size(rdma.raw(), self.send_depth))?;
        call!(rdma, doca_rdma_set_rnr_retry_count(rdma.raw(), RNR_RETRY_INFINITE))?;
        if self.transport == Transport::Dc {
            call!(
                rdma,
                doca_rdma_set_transport_type(rdma.raw(), sys::DOCA_RDMA_TRANSPORT_TYPE_DC)
            )?;
        }
        if let Some(index) = self.gid_index {
            call!(rdma, doca_rdma_set_gid_index(rdma.raw(), index))?;
        }
        Ok(())
    }
}
