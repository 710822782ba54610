//! A connection that the host drives, and its operations.

use super::descriptor;
use super::engine::RdmaEngine;
use super::task::{Span, Verb};
use crate::progress::{FromCompletion, Handle, Shared};
use crate::{Buf, ConnectionId, DeviceCopy, Mmap, Pending, Remote, RemoteEvent, Result, emu};

/// A reliable connection. Operations start at once, and take effect in order. If the peer refuses
/// one, those after it fail too, and the connection is of no more use.
///
/// It closes when its last clone and its last [`Pending`] are dropped.
#[derive(Clone, Debug)]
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

    /// What [`Message::from`](crate::Message::from) calls it.
    pub fn id(&self) -> ConnectionId {
        self.id
    }

    /// On the software device, what carries it: `process`, or UCX's name for a transport.
    pub fn route(&self) -> Option<String> {
        self.handle.driver.with(|engine| {
            let connection = engine.connection(self.queue).ok()?;
            // SAFETY: the engine gives only a connection that is alive.
            unsafe { emu::connection_route(connection) }
        })
    }

    fn post<T: FromCompletion<RdmaEngine>>(
        &self,
        verb: Result<Verb>,
        buf: Option<Buf>,
    ) -> Pending<T> {
        let name = verb.as_ref().map_or("an operation", Verb::name);
        let slot = self.handle.driver.with(|engine| engine.post(self.queue, verb, buf));
        Pending::new(&self.handle, slot, name)
    }

    /// Sends `buf` to the peer's next receive, and waits for one to be posted.
    pub fn send(&self, buf: Buf) -> Pending<Buf> {
        self.post(Ok(Verb::Send(None)), Some(buf))
    }

    /// Sends `buf`, and a number beside it.
    ///
    /// An immediate reaches DOCA as it is, here and in [`Message`](crate::Message). DOCA takes it
    /// for big-endian, so use `to_be` and `from_be` with a verbs peer that converts.
    pub fn send_imm(&self, buf: Buf, immediate: u32) -> Pending<Buf> {
        self.post(Ok(Verb::Send(Some(immediate))), Some(buf))
    }

    /// Sends only a number.
    pub fn notify(&self, immediate: u32) -> Pending<()> {
        self.post(Ok(Verb::Send(Some(immediate))), None)
    }

    /// Copies `buf` into the peer's memory, from element `start` on. The peer makes no call.
    pub fn write<T: DeviceCopy>(
        &self,
        buf: Buf,
        to: &Mmap<T, Remote>,
        start: usize,
    ) -> Pending<Buf> {
        self.post(Span::of(to, start, buf.len).map(|to| Verb::Write(to, None)), Some(buf))
    }

    /// Writes, and then ends one of the peer's receives with `immediate`.
    pub fn write_imm<T: DeviceCopy>(
        &self,
        buf: Buf,
        to: &Mmap<T, Remote>,
        start: usize,
        immediate: u32,
    ) -> Pending<Buf> {
        self.post(
            Span::of(to, start, buf.len).map(|to| Verb::Write(to, Some(immediate))),
            Some(buf),
        )
    }

    /// Fills `buf` from the peer's memory, from element `start` on.
    pub fn read<T: DeviceCopy>(
        &self,
        buf: Buf,
        from: &Mmap<T, Remote>,
        start: usize,
    ) -> Pending<Buf> {
        self.post(Span::of(from, start, buf.len).map(Verb::Read), Some(buf))
    }

    /// Adds to one of the peer's words, atomically, and gives its old value.
    pub fn fetch_add(&self, words: &Mmap<u64, Remote>, index: usize, value: u64) -> Pending<u64> {
        self.post(Span::of(words, index, 8).map(|word| Verb::FetchAdd(word, value)), None)
    }

    /// Sets one of the peer's words if it holds `expected`, and gives its old value.
    pub fn compare_swap(
        &self,
        words: &Mmap<u64, Remote>,
        index: usize,
        expected: u64,
        value: u64,
    ) -> Pending<u64> {
        self.post(
            Span::of(words, index, 8).map(|word| Verb::CompareSwap(word, expected, value)),
            None,
        )
    }

    /// Reads the peer's sync event.
    pub fn event_get(&self, event: &RemoteEvent) -> Pending<u64> {
        self.post(Ok(Verb::EventGet(event.clone())), None)
    }

    /// Sets the peer's sync event.
    pub fn event_set(&self, event: &RemoteEvent, value: u64) -> Pending<()> {
        self.post(Ok(Verb::EventSet(event.clone(), value)), None)
    }

    /// Adds to the peer's sync event, and gives its old value.
    pub fn event_add(&self, event: &RemoteEvent, value: u64) -> Pending<u64> {
        self.post(Ok(Verb::EventAdd(event.clone(), value)), None)
    }

    /// Closes it now. What is still in the backlog fails, and gives its buffer back.
    ///
    /// On the software device so does what is in flight. DOCA does not promise that, so on a card
    /// such an operation may end only with its context.
    pub fn disconnect(&self) -> Result<()> {
        self.handle.driver.with(|engine| engine.disconnect(self.queue))
    }
}

/// One end of a connection to be, from [`Rdma::endpoint`](crate::Rdma::endpoint).
#[derive(Debug)]
pub struct HostEndpoint {
    pub(super) connection: Connection,
    pub(super) descriptor: Vec<u8>,
}

impl HostEndpoint {
    /// What the peer needs to connect to this end. Whoever has it can.
    pub fn descriptor(&self) -> &[u8] {
        &self.descriptor
    }

    /// Connects to the end that `descriptor` names, which must also connect to this one, unless
    /// the transport is DC. After a failure it can be tried with another descriptor.
    pub fn connect(&self, descriptor: &[u8]) -> Result<Connection> {
        let Connection { handle, queue, .. } = &self.connection;
        handle.driver.with(|engine| {
            descriptor::connect(&engine.context.rdma, engine.connection(*queue)?, descriptor)
        })?;
        Ok(self.connection.clone())
    }
}
