//! The side that posts: its queue, in order, and its completions.

use dpa_rv64::Shared;

use super::target::Data;
use super::{Local, Report, Work};
use crate::ErrorKind::{ConnectionAborted, Full, InvalidValue, NotConnected};
use crate::dpa::{Element, ElementKind};
use crate::error::warn;
use crate::{Connection, Id, Permissions, Result, State};

/// The longest message, as on a card.
const LONGEST_MESSAGE: u64 = 1 << 30;

impl State {
    /// Queues work. It is held back until this or later work on the context has `flush`.
    #[inline(always)]
    pub(crate) fn post_work(&mut self, id: Id<Connection>, work: Work, flush: bool) -> Result<()> {
        let connection = self.connections.get_mut(id)?;
        let (owner, number) = (connection.rdma, connection.number);
        let rdma = self.rdmas.get_mut(owner)?;
        let depth = rdma.settings.send_queue;
        NotConnected.unless(
            connection.peer.is_some(),
            format_args!("connection {number} of {owner} is not connected"),
        )?;
        Full.unless(
            connection.queue.len() < depth as usize,
            format_args!("the send queue of {owner} is full: it holds {depth}"),
        )?;
        InvalidValue.unless(work.op.len <= LONGEST_MESSAGE, "a message is at most 1 GiB")?;
        // The usual case: nothing is ahead of it, and the target is ready.
        if flush
            && !rdma.unflushed
            && connection.queue.is_empty()
            && let Some(outcome) = self.attempt(id, &work).transpose()
        {
            self.retire(id, &work, outcome.map(drop));
            return Ok(());
        }
        self.enqueue(id, work, flush)
    }

    fn enqueue(&mut self, id: Id<Connection>, work: Work, flush: bool) -> Result<()> {
        let connection = self.connections.get_mut(id)?;
        let rdma = self.rdmas.get_mut(connection.rdma)?;
        connection.queue.push_back(work);
        match (flush, std::mem::replace(&mut rdma.unflushed, !flush)) {
            (false, _) => {}
            (true, false) => self.flush(id),
            (true, true) => {
                rdma.connections.clone().into_iter().for_each(|other| self.flush(other))
            }
        }
        Ok(())
    }

    fn flush(&mut self, id: Id<Connection>) {
        let Ok(connection) = self.connections.get_mut(id) else { return };
        let fresh = connection.queue.len()
            - std::mem::replace(&mut connection.flushed, connection.queue.len());
        if !self.advance(id) {
            self.capture(id, fresh);
        }
    }

    /// Copies the data of the last `count` posts, which must wait.
    ///
    /// A card would read it later, but NVIDIA's samples change it at once and expect the old value.
    #[cold]
    fn capture(&mut self, id: Id<Connection>, count: usize) {
        let Ok(connection) = self.connections.get_mut(id) else { return };
        let Ok(rdma) = self.rdmas.get(connection.rdma) else { return };
        for work in
            connection.queue.iter_mut().rev().take(count).filter(|work| work.op.carries_data())
        {
            // What cannot be read now will fail in its turn.
            if let Local::Segment(segment) = work.local
                && let Ok(bytes) =
                    self.mmaps.bytes(segment, rdma.function, Permissions::READ).map(Shared::to_vec)
            {
                work.local = Local::Captured(bytes);
            }
        }
    }

    /// Carries out flushed work in order. Says whether it all got done.
    pub(super) fn advance(&mut self, id: Id<Connection>) -> bool {
        while let Ok(connection) = self.connections.get_mut(id)
            && connection.flushed > 0
            && let Some(work) = connection.queue.pop_front()
        {
            connection.flushed -= 1;
            match self.attempt(id, &work).transpose() {
                Some(outcome) => self.retire(id, &work, outcome.map(drop)),
                None => {
                    if let Ok(connection) = self.connections.get_mut(id) {
                        connection.queue.push_front(work);
                        connection.flushed += 1;
                    }
                    return false;
                }
            }
        }
        true
    }

    /// Returns the value that the target answers with, or `None` if the work must wait.
    #[inline(always)]
    fn attempt(&mut self, id: Id<Connection>, work: &Work) -> Result<Option<u64>> {
        let connection = self.connections.get(id)?;
        connection.failure.clone().map_or(Ok(()), Err)?;
        let target = connection.peer.unwrap_or(Id::NULL);
        let peer = self
            .connections
            .get(target)
            .map_err(|_| ConnectionAborted.because("the peer has closed the connection"))?;
        if peer.peer.is_none() {
            return Ok(None);
        }
        ConnectionAborted
            .unless(peer.peer == Some(id), "the peer is connected to another connection")?;
        let data = match &work.local {
            Local::Segment(segment) => {
                Data::Registered(*segment, self.rdmas.get(connection.rdma)?.function)
            }
            Local::Captured(bytes) => Data::Bytes(bytes),
        };
        self.serve(target, &work.op, data)
    }

    #[inline(always)]
    fn retire(&mut self, id: Id<Connection>, work: &Work, outcome: Result<()>) {
        let Ok(connection) = self.connections.get_mut(id) else { return };
        let index = connection.retired;
        connection.retired = index.wrapping_add(1);
        let kind = match outcome {
            Ok(()) if work.report == Report::Failure => return,
            Ok(()) => ElementKind::Sent,
            Err(error) => {
                if connection.failure.is_none() {
                    let (verb, number, rdma) = (work.op.verb, connection.number, connection.rdma);
                    warn(format_args!(
                        "a {verb:?} on connection {number} of {rdma} failed, as will all later work: {error}"
                    ));
                    connection.failure = Some(error);
                }
                ElementKind::SendError
            }
        };
        let Ok(rdma) = self.rdmas.get(connection.rdma) else { return };
        let (user_data, work_index) = (connection.number, index % rdma.settings.send_queue);
        self.complete(
            rdma.completion.unwrap_or(Id::NULL),
            Element { kind, user_data, work_index, ..Element::default() },
        );
    }
}
