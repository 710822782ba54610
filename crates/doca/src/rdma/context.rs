//! The DOCA objects behind one RDMA context on the host.

use std::sync::Arc;

use doca_sys as sys;

use super::callbacks::{self, Inbox};
use crate::error::ensure;
use crate::progress::{Context, create_progress_engine};
use crate::resource::{Label, Resource};
use crate::{Access, Device, Host, Mmap, RdmaOptions, Result};

const MAX_IN_FLIGHT: u64 = 1 << 20;

pub(super) struct RdmaContext {
    pub rdma: Resource<sys::doca_rdma>,
    pub base: Context,
    /// A word for each operation in flight, to hold an atomic's or an event's value.
    pub words: Mmap<u64, Host>,
    pub inbox: Arc<Inbox>,
    /// The most bytes that one operation can move.
    pub longest_message: u32,
}

impl RdmaContext {
    pub fn start(device: &Device, options: &RdmaOptions) -> Result<Self> {
        let sends = u64::from(options.connections) * u64::from(options.send_depth);
        let receives = options.receive_depth;
        ensure(
            sends + u64::from(receives) <= MAX_IN_FLIGHT,
            format_args!("a context's queues hold at most {MAX_IN_FLIGHT} operations in all"),
        )?;
        let label = Label::new_group(format!("an RDMA context on {}", device.name()));
        let inbox = Arc::<Inbox>::default();
        let pe = create_progress_engine(&label, inbox.clone())?;
        let dev = &device.resource;
        let rdma = create!(label, doca_rdma_create(dev.raw()), doca_rdma_destroy, [dev, pe])?;
        options.apply(&rdma)?;
        callbacks::install(&rdma, &inbox, sends as u32, receives)?;
        if options.list_len != 1 {
            call!(rdma, doca_rdma_set_max_send_buf_list_len(rdma.raw(), options.list_len))?;
            call!(rdma, doca_rdma_task_receive_set_dst_buf_list_len(rdma.raw(), options.list_len))?;
        }
        let base = Context::connect(pe, &rdma, sys::doca_rdma_as_ctx)?;
        let words = Mmap::for_host_only(device, sends as usize, Access::LOCAL)?;
        let longest_message =
            get!(dev, doca_rdma_cap_get_max_message_size(sys::doca_dev_as_devinfo(dev.raw())))?;
        base.start()?;
        Ok(Self { rdma, base, words, inbox, longest_message })
    }

    pub fn close(self) -> Result<()> {
        let Self { rdma, base, words, .. } = self;
        drop(rdma);
        base.close().and(words.close())
    }
}
