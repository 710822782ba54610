//! Connecting by descriptors, which is the same on either data path.

use doca_sys::{doca_rdma, doca_rdma_connection};

use crate::Result;
use crate::resource::Resource;

/// A new connection, which its context owns.
pub(super) struct Export {
    pub connection: *mut doca_rdma_connection,
    pub id: u32,
    pub descriptor: Vec<u8>,
}

pub(super) fn export(rdma: &Resource<doca_rdma>) -> Result<Export> {
    let (mut start, mut len) = (std::ptr::null(), 0);
    let connection: *mut doca_rdma_connection =
        get!(rdma, doca_rdma_export(rdma.raw(), &mut start, &mut len))?;
    // SAFETY: the call has just given these.
    let descriptor = unsafe { crate::mmap::descriptor(start, len) };
    let id = get!(rdma, doca_rdma_connection_get_id(connection))?;
    Ok(Export { connection, id, descriptor })
}

pub(super) fn connect(
    rdma: &Resource<doca_rdma>,
    connection: *mut doca_rdma_connection,
    descriptor: &[u8],
) -> Result<()> {
    let (bytes, len) = (descriptor.as_ptr().cast(), descriptor.len());
    call!(rdma, doca_rdma_connect(rdma.raw(), bytes, len, connection))
}
