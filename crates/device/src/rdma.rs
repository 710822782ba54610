//! RDMA from a kernel.

use crate::intrinsics::memory_writeback;
use crate::{
    ConnectionId, DeviceCopy, Local, Place, RdmaHandle, Region, Remote, RemoteEventHandle, sys,
};

/// An address in a memory region, with that region's handle.
#[derive(Clone, Copy, Debug)]
struct MmapAddress {
    mmap: u32,
    address: u64,
}

impl MmapAddress {
    #[inline(always)]
    fn of<T: DeviceCopy>(region: Region<T, impl Place>) -> Self {
        Self { mmap: region.mmap().raw(), address: region.address() }
    }
}

#[derive(Clone, Copy, Debug)]
enum Verb {
    Send { from: MmapAddress, immediate: Option<u32> },
    Write { to: MmapAddress, from: MmapAddress, immediate: Option<u32> },
    Read { to: MmapAddress, from: MmapAddress },
    Add { to: MmapAddress, value: u64 },
}

/// A work request (WR), for [`Connection::post`].
///
/// Leave its memory alone until it is known to be done, by its completion or by the peer's answer.
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing happens until it is posted"]
#[doc(alias("WorkRequest", "ibv_send_wr"))]
pub struct Work {
    verb: Verb,
    len: usize,
    flags: u32,
}

impl Work {
    #[inline(always)]
    fn new<T: DeviceCopy>(verb: Verb, data: Region<T, impl Place>) -> Self {
        Self { verb, len: data.bytes().len(), flags: 0 }
    }

    /// A send of `from`, which consumes the peer's next receive.
    #[inline(always)]
    #[doc(alias("IBV_WR_SEND", "doca_dpa_dev_rdma_post_send"))]
    pub fn send<T: DeviceCopy>(from: Region<T, impl Local>) -> Self {
        Self::new(Verb::Send { from: MmapAddress::of(from), immediate: None }, from)
    }

    /// A send of `from` with immediate data, whose byte order is not converted.
    #[inline(always)]
    #[doc(alias("send_imm", "IBV_WR_SEND_WITH_IMM", "doca_dpa_dev_rdma_post_send_imm"))]
    pub fn send_immediate<T: DeviceCopy>(from: Region<T, impl Local>, immediate: u32) -> Self {
        Self::new(Verb::Send { from: MmapAddress::of(from), immediate: Some(immediate) }, from)
    }

    /// An RDMA write of `from` to the start of `to`. Panics if `to` is shorter.
    #[inline(always)]
    #[track_caller]
    #[doc(alias("IBV_WR_RDMA_WRITE", "doca_dpa_dev_rdma_post_write"))]
    pub fn write<T: DeviceCopy>(to: Region<T, Remote>, from: Region<T, impl Local>) -> Self {
        let to = MmapAddress::of(to.slice(..from.len()));
        Self::new(Verb::Write { to, from: MmapAddress::of(from), immediate: None }, from)
    }

    /// An RDMA write with immediate data, which consumes one of the peer's receives. Panics if `to`
    /// is shorter than `from`.
    #[inline(always)]
    #[track_caller]
    #[doc(alias("write_imm", "IBV_WR_RDMA_WRITE_WITH_IMM", "doca_dpa_dev_rdma_post_write_imm"))]
    pub fn write_immediate<T: DeviceCopy>(
        to: Region<T, Remote>,
        from: Region<T, impl Local>,
        immediate: u32,
    ) -> Self {
        let to = MmapAddress::of(to.slice(..from.len()));
        Self::new(Verb::Write { to, from: MmapAddress::of(from), immediate: Some(immediate) }, from)
    }

    /// An RDMA read of `from` to the start of `to`. Panics if `to` is shorter.
    #[inline(always)]
    #[track_caller]
    #[doc(alias("IBV_WR_RDMA_READ", "doca_dpa_dev_rdma_post_read"))]
    pub fn read<T: DeviceCopy>(to: Region<T, impl Local>, from: Region<T, Remote>) -> Self {
        Self::new(
            Verb::Read { to: MmapAddress::of(to.slice(..from.len())), from: MmapAddress::of(from) },
            from,
        )
    }

    /// An atomic fetch-and-add on the first word of `to`. DOCA gives a kernel no way to see the old
    /// value.
    #[inline(always)]
    #[track_caller]
    #[doc(alias("IBV_WR_ATOMIC_FETCH_AND_ADD", "doca_dpa_dev_rdma_post_atomic_fetch_add"))]
    pub fn fetch_add(to: Region<u64, Remote>, value: u64) -> Self {
        Self::new(Verb::Add { to: MmapAddress::of(to), value }, to.slice(..1))
    }

    /// Makes the work request unsignaled: it asks for no completion unless it fails.
    #[inline(always)]
    #[doc(alias("unsignaled", "IBV_SEND_SIGNALED", "DOCA_DPA_DEV_SUBMIT_FLAG_OPTIMIZE_REPORTS"))]
    pub fn unreported(self) -> Self {
        Self { flags: sys::OPTIMIZE_REPORTS, ..self }
    }

    #[inline(always)]
    pub(crate) fn signaled(self) -> Self {
        Self { flags: 0, ..self }
    }
}

/// One connection (queue pair) of an RDMA context. Each of its methods flushes what it posts, which
/// rings the doorbell.
///
/// **Not thread-safe**, as its [context](RdmaExt) is not.
#[derive(Clone, Copy, Debug)]
#[doc(alias("QueuePair", "ibv_qp"))]
pub struct Connection {
    rdma: u64,
    id: u32,
}

impl Connection {
    /// The id that the connection's completions carry.
    #[inline(always)]
    pub const fn id(self) -> ConnectionId {
        ConnectionId::from_raw(self.id)
    }

    /// The RDMA context's handle and the id.
    #[cfg(not(target_os = "none"))]
    pub(crate) fn key(self) -> (u64, u32) {
        (self.rdma, self.id)
    }

    /// Posts one work request.
    #[inline(always)]
    #[doc(alias = "ibv_post_send")]
    pub fn post(self, work: Work) {
        self.enqueue(work, sys::FLUSH);
    }

    /// Posts several work requests with one flush.
    #[inline]
    pub fn post_all(self, work: impl IntoIterator<Item = Work>) {
        let last = work.into_iter().reduce(|earlier, later| {
            self.enqueue(earlier, 0);
            later
        });
        if let Some(last) = last {
            self.post(last);
        }
    }

    /// Sets a peer's event, after all that was posted before. It gives no completion.
    #[inline]
    #[doc(alias = "doca_dpa_dev_rdma_signal_set")]
    pub fn signal_set(self, event: RemoteEventHandle, value: u64) {
        memory_writeback();
        sys::doca_dpa_dev_rdma_signal_set(self.rdma, self.id, event.raw(), value);
    }

    /// Adds to a peer's event, after all that was posted before. It gives no completion.
    #[inline]
    #[doc(alias = "doca_dpa_dev_rdma_signal_add")]
    pub fn signal_add(self, event: RemoteEventHandle, value: u64) {
        memory_writeback();
        sys::doca_dpa_dev_rdma_signal_add(self.rdma, self.id, event.raw(), value);
    }

    #[inline(always)]
    fn enqueue(self, Work { verb, len, flags }: Work, flush: u32) {
        let Self { rdma, id } = self;
        let flags = flags | flush;
        // The NIC may read the buffer of a post that has not been flushed yet.
        memory_writeback();
        match verb {
            Verb::Send { from, immediate: None } => {
                sys::doca_dpa_dev_rdma_post_send(rdma, id, from.mmap, from.address, len, flags);
            }
            Verb::Send { from, immediate: Some(value) } => {
                sys::doca_dpa_dev_rdma_post_send_imm(
                    rdma,
                    id,
                    from.mmap,
                    from.address,
                    len,
                    value,
                    flags,
                );
            }
            Verb::Write { to, from, immediate: None } => {
                sys::doca_dpa_dev_rdma_post_write(
                    rdma,
                    id,
                    to.mmap,
                    to.address,
                    from.mmap,
                    from.address,
                    len,
                    flags,
                );
            }
            Verb::Write { to, from, immediate: Some(value) } => {
                let post = sys::doca_dpa_dev_rdma_post_write_imm;
                post(rdma, id, to.mmap, to.address, from.mmap, from.address, len, value, flags);
            }
            Verb::Read { to, from } => {
                sys::doca_dpa_dev_rdma_post_read(
                    rdma,
                    id,
                    to.mmap,
                    to.address,
                    from.mmap,
                    from.address,
                    len,
                    flags,
                );
            }
            Verb::Add { to, value } => {
                sys::doca_dpa_dev_rdma_post_atomic_fetch_add(
                    rdma, id, to.mmap, to.address, value, flags,
                );
            }
        }
    }
}

/// What a kernel can do with an RDMA context.
///
/// **Not thread-safe.** One thread at a time may use a context and all its connections, so share one only under a
/// [`SpinLock`](crate::SpinLock).
pub trait RdmaExt {
    /// Posts `to` to the receive queue, which all connections of the context share.
    #[doc(alias("ibv_post_recv", "doca_dpa_dev_rdma_post_receive"))]
    fn receive<T: DeviceCopy>(self, to: Region<T, impl Local>);
    /// Tells DOCA that `count` completed receives have been processed, so that their entries in the
    /// receive queue can be posted again.
    ///
    /// Call it after polling a receive's completion and before reposting. DOCA's header describes
    /// it as what permits the repost, but NVIDIA's ping-pong sample reposts without it, so the
    /// software device does not require it either. There, acknowledging more receives than have
    /// completed is a fault.
    ///
    /// This is separate from acknowledging the completion, which dropping an
    /// [`Element`](crate::Element) does.
    #[doc(alias = "doca_dpa_dev_rdma_receive_ack")]
    fn acknowledge_receives(self, count: u32);
    /// The context's connection with this id.
    fn connection(self, id: ConnectionId) -> Connection;
}

impl RdmaExt for RdmaHandle {
    #[inline(always)]
    fn receive<T: DeviceCopy>(self, to: Region<T, impl Local>) {
        let to = to.bytes();
        sys::doca_dpa_dev_rdma_post_receive(self.raw(), to.mmap().raw(), to.address(), to.len());
    }

    #[inline(always)]
    fn acknowledge_receives(self, count: u32) {
        sys::doca_dpa_dev_rdma_receive_ack(self.raw(), count);
    }

    #[inline(always)]
    fn connection(self, id: ConnectionId) -> Connection {
        Connection { rdma: self.raw(), id: id.raw() }
    }
}
