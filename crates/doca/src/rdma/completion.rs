//! What a successful RDMA operation leaves in its slot, and the results that are made from that.

use super::engine::RdmaEngine;
use crate::buf::Buffers;
use crate::progress::{FromCompletion, Shared};
use crate::{Buf, Connection, ConnectionId, ListMessage, Message};

#[derive(Clone, Copy)]
pub(crate) enum Completion {
    /// An operation of a send queue. `value` is what an atomic or a sync event's task fetched, or 0.
    Sent {
        value: u64,
    },
    Received(Received),
    /// A new connection, with the key of its send queue.
    Connected {
        queue: usize,
        id: ConnectionId,
    },
}

/// The results of a receive, which DOCA gives only inside the callback.
#[derive(Clone, Copy)]
pub(crate) struct Received {
    pub len: u32,
    pub immediate: Option<u32>,
    /// The receive was consumed by a write with an immediate.
    pub is_write: bool,
    pub from: ConnectionId,
}

impl FromCompletion<RdmaEngine> for () {
    fn from_completion(_: &Shared<RdmaEngine>, _: Completion, _: Buffers) {}
}

impl FromCompletion<RdmaEngine> for Buf {
    #[inline]
    fn from_completion(_: &Shared<RdmaEngine>, _: Completion, buffers: Buffers) -> Self {
        buffers.into_one()
    }
}

impl FromCompletion<RdmaEngine> for Vec<Buf> {
    fn from_completion(_: &Shared<RdmaEngine>, _: Completion, buffers: Buffers) -> Self {
        buffers.into_list().into_bufs()
    }
}

impl FromCompletion<RdmaEngine> for u64 {
    fn from_completion(_: &Shared<RdmaEngine>, completion: Completion, _: Buffers) -> Self {
        let Completion::Sent { value } = completion else {
            unreachable!("only a send queue's operation yields a value")
        };
        value
    }
}

impl FromCompletion<RdmaEngine> for Message {
    fn from_completion(_: &Shared<RdmaEngine>, completion: Completion, buffers: Buffers) -> Self {
        let Completion::Received(Received { len, immediate, is_write, from }) = completion else {
            unreachable!("only a receive yields a message")
        };
        let Buffers::One(mut buf) = buffers else { unreachable!("a receive takes a buffer") };
        let len = len as usize;
        buf.len = if is_write { 0 } else { len.min(buf.capacity()) };
        Self { buf, immediate, written: is_write.then_some(len), from }
    }
}

impl FromCompletion<RdmaEngine> for ListMessage {
    fn from_completion(_: &Shared<RdmaEngine>, completion: Completion, buffers: Buffers) -> Self {
        let Completion::Received(Received { len, immediate, is_write, from }) = completion else {
            unreachable!("only a receive yields a message")
        };
        let (mut list, written) = (buffers.into_list(), is_write.then_some(len as usize));
        let len = if is_write { 0 } else { len as usize };
        list.set_received(len);
        Self { bufs: list.into_bufs(), len, immediate, written, from }
    }
}

impl FromCompletion<RdmaEngine> for Connection {
    fn from_completion(handle: &Shared<RdmaEngine>, completion: Completion, _: Buffers) -> Self {
        let Completion::Connected { queue, id } = completion else {
            unreachable!("only a connect or an accept yields a connection")
        };
        Self::new(handle, queue, id)
    }
}
