//! RDMA from a kernel.

use crate::intrinsics::memory_writeback;
use crate::{
    ConnectionId, DeviceCopy, Local, Place, RdmaHandle, Region, Remote, RemoteEventHandle, sys,
};

/// A registration and an address in it.
#[derive(Clone, Copy, Debug)]
struct At(u32, u64);

impl At {
    #[inline(always)]
    fn of<T: DeviceCopy>(region: Region<T, impl Place>) -> Self {
        Self(region.mmap().raw(), region.address())
    }
}

#[derive(Clone, Copy, Debug)]
enum Verb {
    Send { from: At, immediate: Option<u32> },
    Write { to: At, from: At, immediate: Option<u32> },
    Read { to: At, from: At },
    Add { to: At, value: u64 },
}

/// One operation, for [`Connection::post`].
///
/// Leave its memory alone until it is known to be done, by its completion or by the peer's answer.
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing happens until it is posted"]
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

    /// Sends `from` into the peer's next receive.
    #[inline(always)]
    pub fn send<T: DeviceCopy>(from: Region<T, impl Local>) -> Self {
        Self::new(Verb::Send { from: At::of(from), immediate: None }, from)
    }

    /// Sends `from`, with a number for the peer's completion. DOCA gets the number as it is.
    #[inline(always)]
    pub fn send_immediate<T: DeviceCopy>(from: Region<T, impl Local>, immediate: u32) -> Self {
        Self::new(Verb::Send { from: At::of(from), immediate: Some(immediate) }, from)
    }

    /// Writes `from` over the start of `to`. Panics if `to` is shorter.
    #[inline(always)]
    #[track_caller]
    pub fn write<T: DeviceCopy>(to: Region<T, Remote>, from: Region<T, impl Local>) -> Self {
        let to = At::of(to.slice(..from.len()));
        Self::new(Verb::Write { to, from: At::of(from), immediate: None }, from)
    }

    /// As [`write`](Self::write), but it uses up a receive to tell the peer.
    #[inline(always)]
    #[track_caller]
    pub fn write_immediate<T: DeviceCopy>(
        to: Region<T, Remote>,
        from: Region<T, impl Local>,
        immediate: u32,
    ) -> Self {
        let to = At::of(to.slice(..from.len()));
        Self::new(Verb::Write { to, from: At::of(from), immediate: Some(immediate) }, from)
    }

    /// Reads `from` over the start of `to`. Panics if `to` is shorter.
    #[inline(always)]
    #[track_caller]
    pub fn read<T: DeviceCopy>(to: Region<T, impl Local>, from: Region<T, Remote>) -> Self {
        Self::new(Verb::Read { to: At::of(to.slice(..from.len())), from: At::of(from) }, from)
    }

    /// Adds to the first word of `to`, atomically. DOCA gives a kernel no way to see the old value.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_add(to: Region<u64, Remote>, value: u64) -> Self {
        Self::new(Verb::Add { to: At::of(to), value }, to.slice(..1))
    }

    /// Asks for no completion unless it fails.
    #[inline(always)]
    pub fn unreported(self) -> Self {
        Self { flags: sys::OPTIMIZE_REPORTS, ..self }
    }
}

/// One connection of an RDMA context. Whatever is posted through it is flushed.
///
/// **Not thread-safe**, as its [context](RdmaExt) is not.
#[derive(Clone, Copy, Debug)]
pub struct Connection {
    rdma: u64,
    id: u32,
}

impl Connection {
    /// Starts one operation.
    #[inline(always)]
    pub fn post(self, work: Work) {
        self.enqueue(work, sys::FLUSH);
    }

    /// Starts several operations with one flush.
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
    pub fn signal_set(self, event: RemoteEventHandle, value: u64) {
        memory_writeback();
        sys::doca_dpa_dev_rdma_signal_set(self.rdma, self.id, event.raw(), value);
    }

    /// Adds to a peer's event, after all that was posted before. It gives no completion.
    #[inline]
    pub fn signal_add(self, event: RemoteEventHandle, value: u64) {
        memory_writeback();
        sys::doca_dpa_dev_rdma_signal_add(self.rdma, self.id, event.raw(), value);
    }

    #[inline(always)]
    fn enqueue(self, Work { verb, len, flags }: Work, flush: u32) {
        let (Self { rdma, id }, flags) = (self, flags | flush);
        // The NIC may read the buffer of a post that has not been flushed yet.
        memory_writeback();
        match verb {
            Verb::Send { from, immediate: None } => {
                sys::doca_dpa_dev_rdma_post_send(rdma, id, from.0, from.1, len, flags);
            }
            Verb::Send { from, immediate: Some(value) } => {
                sys::doca_dpa_dev_rdma_post_send_imm(rdma, id, from.0, from.1, len, value, flags);
            }
            Verb::Write { to, from, immediate: None } => {
                sys::doca_dpa_dev_rdma_post_write(rdma, id, to.0, to.1, from.0, from.1, len, flags);
            }
            Verb::Write { to, from, immediate: Some(value) } => {
                let post = sys::doca_dpa_dev_rdma_post_write_imm;
                post(rdma, id, to.0, to.1, from.0, from.1, len, value, flags);
            }
            Verb::Read { to, from } => {
                sys::doca_dpa_dev_rdma_post_read(rdma, id, to.0, to.1, from.0, from.1, len, flags);
            }
            Verb::Add { to, value } => {
                sys::doca_dpa_dev_rdma_post_atomic_fetch_add(rdma, id, to.0, to.1, value, flags);
            }
        }
    }
}

/// What a kernel can do with an RDMA context.
///
/// **Not thread-safe.** One thread at a time may use a context and all its connections, so share one only under a
/// [`SpinLock`](crate::SpinLock).
pub trait RdmaExt {
    /// Offers `to` for the next message on any connection.
    fn receive<T: DeviceCopy>(self, to: Region<T, impl Local>);
    /// Says that `count` received messages have been dealt with.
    fn acknowledge_receives(self, count: u32);
    /// One of its connections.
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
