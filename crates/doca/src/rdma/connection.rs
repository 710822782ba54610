//! A connection that the host drives, and its operations.

use super::descriptor;
use super::engine::RdmaEngine;
use super::task::Verb;
use crate::buf::Buffers;
use crate::progress::{FromCompletion, Handle, Shared};
use crate::{
    Buf, ConnectionId, DeviceCopy, Mmap, MmapRange, Pending, Remote, RemoteEvent, Result,
    WorkRequest, emu,
};

/// A reliable connection (a queue pair) with its data path on the host.
///
/// Operations are posted at once, and take effect in order. If the peer refuses one, those after it
/// fail too, and the connection cannot be used again.
///
/// It closes when its last clone and its last [`Pending`] are dropped.
#[derive(Clone, Debug)]
#[doc(alias("QueuePair", "ibv_qp", "doca_rdma_connection"))]
pub struct Connection {
    handle: Handle<RdmaEngine>,
    queue: usize,
    id: ConnectionId,
}

impl Connection {
    pub(super) fn new(parent: &Shared<RdmaEngine>, queue: usize, id: ConnectionId) -> Self {
        let handle = parent.child(move |driver| {
            // What is still in flight after this fails, and its buffers are freed then.
            driver.drain(|engine| engine.is_idle(queue));
            driver.with(|engine| engine.release(queue))
        });
        Self { handle, queue, id }
    }

    /// The connection's id, as [`Message::from`](crate::Message::from) reports it.
    #[doc(alias("qp_num", "doca_rdma_connection_get_id"))]
    pub fn id(&self) -> ConnectionId {
        self.id
    }

    /// On the software device, the connection's transport: `process`, or UCX's name for it.
    pub fn route(&self) -> Option<String> {
        self.handle.driver.with(|engine| {
            let connection = engine.connection(self.queue).ok()?;
            // SAFETY: the engine gives only a connection that is alive.
            unsafe { emu::connection_route(connection) }
        })
    }

    #[inline(always)]
    fn post_one<T: FromCompletion<RdmaEngine>>(&self, verb: Verb, buffers: Buffers) -> Pending<T> {
        let name = verb.name();
        let slot = self.handle.driver.with(
            #[inline(always)]
            |engine| engine.post(self.queue, verb, buffers),
        );
        Pending::new(&self.handle, slot, name)
    }

    /// Posts an operation on `len` bytes of the peer's memory, from element `start` on.
    #[inline(always)]
    fn post_remote<T: FromCompletion<RdmaEngine>>(
        &self,
        (memory, start, len): (&Mmap<impl DeviceCopy, Remote>, usize, usize),
        verb: impl FnOnce(MmapRange) -> Verb,
        buffers: Buffers,
    ) -> Pending<T> {
        match MmapRange::new(memory, start, len) {
            Ok(range) => self.post_one(verb(range), buffers),
            Err(error) => {
                let slot = self.handle.driver.with(|engine| engine.ended_slot(Err(error), buffers));
                Pending::new(&self.handle, slot, "an operation")
            }
        }
    }

    /// Posts a work request. The result is the buffers of its list.
    pub fn post(&self, request: WorkRequest) -> Pending<Vec<Buf>> {
        self.post_all([request])
    }

    /// Posts work requests with one doorbell, and all but the last unsignaled. A batch that does not
    /// fit in the send queue takes more doorbells.
    ///
    /// The result comes when all have ended, and is the buffers of their lists, in order. A failure
    /// is that of the first to fail, and has those buffers in [`Failed::bufs`](crate::Failed::bufs).
    /// If a request is invalid, or the backlog has no room for all, none is posted.
    #[doc(alias("batch", "unsignaled", "doca_task_submit_ex", "doca_ctx_flush_tasks"))]
    pub fn post_all(&self, requests: impl IntoIterator<Item = WorkRequest>) -> Pending<Vec<Buf>> {
        let requests = Vec::from_iter(requests);
        let slot = self.handle.driver.with(|engine| engine.post_batch(self.queue, requests));
        Pending::new(&self.handle, slot, "a batch of work requests")
    }

    /// Posts a send of `buf`. It completes only when the peer has posted a receive for it.
    #[doc(alias("ibv_post_send", "IBV_WR_SEND", "doca_rdma_task_send_allocate_init"))]
    pub fn send(&self, buf: Buf) -> Pending<Buf> {
        self.post_one(Verb::Send(None), Buffers::One(buf))
    }

    /// Posts a send of `buf` with immediate data.
    ///
    /// An immediate reaches DOCA as it is, here and in [`Message`](crate::Message). DOCA takes it
    /// for big-endian, so use `to_be` and `from_be` with a verbs peer that converts.
    #[doc(alias(
        "send_immediate",
        "IBV_WR_SEND_WITH_IMM",
        "doca_rdma_task_send_imm_allocate_init"
    ))]
    pub fn send_imm(&self, buf: Buf, immediate: u32) -> Pending<Buf> {
        self.post_one(Verb::Send(Some(immediate)), Buffers::One(buf))
    }

    /// Posts a send of zero bytes with immediate data.
    pub fn notify(&self, immediate: u32) -> Pending<()> {
        self.post_one(Verb::Send(Some(immediate)), Buffers::None)
    }

    /// Posts an RDMA write of `buf` into the peer's memory, from element `start` on. The peer takes
    /// no part.
    #[doc(alias("IBV_WR_RDMA_WRITE", "doca_rdma_task_write_allocate_init"))]
    #[inline]
    pub fn write<T: DeviceCopy>(
        &self,
        buf: Buf,
        to: &Mmap<T, Remote>,
        start: usize,
    ) -> Pending<Buf> {
        self.post_remote((to, start, buf.len), |to| Verb::Write(to, None), Buffers::One(buf))
    }

    /// Posts an RDMA write with immediate data, which consumes one of the peer's receives.
    #[doc(alias = "write_immediate")]
    #[doc(alias = "IBV_WR_RDMA_WRITE_WITH_IMM")]
    #[doc(alias = "doca_rdma_task_write_imm_allocate_init")]
    pub fn write_imm<T: DeviceCopy>(
        &self,
        buf: Buf,
        to: &Mmap<T, Remote>,
        start: usize,
        immediate: u32,
    ) -> Pending<Buf> {
        self.post_remote(
            (to, start, buf.len),
            |to| Verb::Write(to, Some(immediate)),
            Buffers::One(buf),
        )
    }

    /// Posts an RDMA read into `buf` from the peer's memory, from element `start` on.
    #[doc(alias("IBV_WR_RDMA_READ", "doca_rdma_task_read_allocate_init"))]
    #[inline]
    pub fn read<T: DeviceCopy>(
        &self,
        buf: Buf,
        from: &Mmap<T, Remote>,
        start: usize,
    ) -> Pending<Buf> {
        self.post_remote((from, start, buf.len), Verb::Read, Buffers::One(buf))
    }

    /// Posts an atomic fetch-and-add on one of the peer's words. The result is the word's old
    /// value.
    #[doc(alias("IBV_WR_ATOMIC_FETCH_AND_ADD", "doca_rdma_task_atomic_fetch_add_allocate_init"))]
    pub fn fetch_add(&self, words: &Mmap<u64, Remote>, index: usize, value: u64) -> Pending<u64> {
        self.post_remote((words, index, 8), |word| Verb::FetchAdd(word, value), Buffers::None)
    }

    /// Posts an atomic compare-and-swap, which sets one of the peer's words to `value` if it holds
    /// `expected`. The result is the word's old value.
    #[doc(alias("IBV_WR_ATOMIC_CMP_AND_SWP", "doca_rdma_task_atomic_cmp_swp_allocate_init"))]
    pub fn compare_swap(
        &self,
        words: &Mmap<u64, Remote>,
        index: usize,
        expected: u64,
        value: u64,
    ) -> Pending<u64> {
        self.post_remote(
            (words, index, 8),
            |word| Verb::CompareSwap(word, expected, value),
            Buffers::None,
        )
    }

    /// Reads the peer's sync event.
    #[doc(alias = "doca_rdma_task_remote_net_sync_event_get_allocate_init")]
    pub fn event_get(&self, event: &RemoteEvent) -> Pending<u64> {
        self.post_one(Verb::EventGet(event.clone()), Buffers::None)
    }

    /// Sets the peer's sync event.
    #[doc(alias = "doca_rdma_task_remote_net_sync_event_notify_set_allocate_init")]
    pub fn event_set(&self, event: &RemoteEvent, value: u64) -> Pending<()> {
        self.post_one(Verb::EventSet(event.clone(), value), Buffers::None)
    }

    /// Adds to the peer's sync event, and gives its old value.
    #[doc(alias = "doca_rdma_task_remote_net_sync_event_notify_add_allocate_init")]
    pub fn event_add(&self, event: &RemoteEvent, value: u64) -> Pending<u64> {
        self.post_one(Verb::EventAdd(event.clone(), value), Buffers::None)
    }

    /// Closes the connection now. Operations in the backlog fail, and give their buffers back.
    ///
    /// On the software device so does what is in flight. DOCA does not promise that, so on a card
    /// such an operation may end only with its context.
    #[doc(alias("rdma_disconnect", "doca_rdma_connection_disconnect"))]
    pub fn disconnect(&self) -> Result<()> {
        self.handle.driver.with(|engine| engine.disconnect(self.queue))
    }

    /// Completes when either side has closed the connection, or the peer is lost.
    ///
    /// DOCA reports a peer's end only for connections of the connection manager. For one from
    /// [`meet`](crate::Rdma::meet), watch the peer's [`Channel`](crate::Channel).
    pub fn closed(&self) -> Pending<()> {
        let slot = self.handle.driver.with(|engine| engine.watch(self.queue));
        // A handle of the context alone, so that waiting does not keep the connection open.
        Pending::new(&self.handle.child(|_| Ok(())), slot, "the connection")
    }

    /// The `doca_rdma_connection`, or null once the connection has ended. Make calls on it only
    /// inside [`with_raw`](Self::with_raw), since the peer may end it at any time.
    pub fn as_raw(&self) -> *mut doca_sys::doca_rdma_connection {
        self.with_raw(|raw| raw)
    }

    /// Calls `call` with the [raw pointer](Self::as_raw), as [`Rdma::with_raw`](crate::Rdma::with_raw) does.
    pub fn with_raw<R>(&self, call: impl FnOnce(*mut doca_sys::doca_rdma_connection) -> R) -> R {
        self.handle.driver.with(|engine| call(engine.connection(self.queue).unwrap_or_default()))
    }

    impl_close!(handle.keep_alive);
}

/// A queue pair on the host that is not yet connected, from
/// [`Rdma::endpoint`](crate::Rdma::endpoint).
#[derive(Debug)]
pub struct HostEndpoint {
    pub(super) connection: Connection,
    pub(super) descriptor: Vec<u8>,
}

impl HostEndpoint {
    /// The connection descriptor, to be sent to the peer out of band. Whoever has it can connect.
    pub fn descriptor(&self) -> &[u8] {
        &self.descriptor
    }

    /// Connects to the end that `descriptor` names, which must also connect to this one, unless
    /// the transport is DC. After a failure it can be tried with another descriptor.
    #[doc(alias("ibv_modify_qp", "doca_rdma_connect"))]
    pub fn connect(&self, descriptor: &[u8]) -> Result<Connection> {
        let Connection { handle, queue, .. } = &self.connection;
        handle.driver.with(|engine| {
            descriptor::connect(&engine.context.rdma, engine.connection(*queue)?, descriptor)
        })?;
        Ok(self.connection.clone())
    }

    /// The `doca_rdma_connection`, as [`Connection::as_raw`] gives it.
    pub fn as_raw(&self) -> *mut doca_sys::doca_rdma_connection {
        self.connection.as_raw()
    }

    /// Calls `call` with the raw pointer, as [`Connection::with_raw`] does.
    pub fn with_raw<R>(&self, call: impl FnOnce(*mut doca_sys::doca_rdma_connection) -> R) -> R {
        self.connection.with_raw(call)
    }

    impl_close!(connection.handle.keep_alive);
}
