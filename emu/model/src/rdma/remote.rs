//! Work that crosses to another process.
//!
//! Operations are numbered, cut into parts and sent without waiting. Each frame says how many of
//! the other side's are done. A message that finds no receive is dropped with all that follows it,
//! and sent again when the target asks, so a target never holds data that has no place.

use super::connection::Phase;
use super::data::Source;
use super::{Op, Verb};
use crate::ErrorKind::{ConnectionAborted, IoFailed};
use crate::wire::{Body, Frame, Link};
use crate::{Connection, Error, Id, Permissions, Result, State};

/// How many bytes of reads may have been asked for and not answered.
const READ_WINDOW: u64 = 256 << 10;
/// How many frames one connection sends before others, and the lock's waiters, get a turn.
const BURST: usize = 32;

#[derive(Default)]
pub(super) struct Outgoing {
    /// How much of the queue has been sent whole, and how many bytes of the next.
    sent: usize,
    offset: u64,
    asked: u64,
    /// How much of its answer the oldest operation has got.
    answered: u64,
    paused: bool,
}

#[derive(Default)]
pub(super) struct Incoming {
    done: u32,
    /// What the peer has been told of that.
    reported: u32,
    /// Where the next part must begin.
    offset: u64,
    has_refused: bool,
}

impl Incoming {
    /// The count for a frame that is about to leave.
    #[inline(always)]
    pub fn report(&mut self) -> u32 {
        self.reported = self.done;
        self.done
    }
}

fn protocol(is_kept: bool) -> Result<()> {
    ConnectionAborted.unless(is_kept, "the peer broke the protocol")
}

impl State {
    /// Sends what has been flushed, as far as there is room. Says whether it sent anything.
    pub(crate) fn transmit(&mut self, id: Id<Connection>) -> bool {
        for count in 0.. {
            let Some(connection) = self.connections.find(id) else { return count > 0 };
            let Connection { outgoing, phase: Phase::Ready, failure: None, .. } = connection else {
                return count > 0;
            };
            let has_work = !outgoing.paused
                && outgoing.sent < connection.flushed
                && outgoing.asked < READ_WINDOW;
            let Some(link) = connection.peer.link.filter(|_| has_work) else { return count > 0 };
            if count == BURST || !self.wire.has_room(link) {
                if !self.wire.waiting.contains(&id) {
                    self.wire.waiting.push(id);
                }
                self.wire.rouse();
                return count > 0;
            }
            let (is_oldest, has_begun) = (outgoing.sent == 0, outgoing.offset > 0);
            match self.send_part(id, link) {
                Ok(()) => continue,
                // It fails in its turn.
                Err(_) if !is_oldest => {}
                Err(error) if has_begun => self.break_connection(id, error),
                Err(error) => self.fail_oldest(id, error),
            }
            return count > 0;
        }
        true
    }

    #[inline(always)]
    fn send_part(&mut self, id: Id<Connection>, link: Id<Link>) -> Result<()> {
        let connection = self.connections.get_mut(id)?;
        let Connection { outgoing, incoming, queue, .. } = connection;
        let (work, function) = (&queue[outgoing.sent], self.rdmas.get(connection.rdma)?.function);
        let (op, offset) = (work.op, outgoing.offset);
        let len = (op.len - offset).min(self.wire.links.get(link)?.part.into());
        let wanted = if matches!(op.verb, Verb::Read) { len } else { 0 };
        let number = connection.retired.wrapping_add(outgoing.sent as u32);
        let body =
            Body::Work { number, op, offset: offset as u32, wanted: wanted as u32, data: &[] };
        let mut bytes =
            self.wire.pack(link, &Frame { to: connection.peer.id, done: incoming.done, body });
        match op.carries_data() {
            true => self.mmaps.append((&work.local, function), (offset, len), &mut bytes)?,
            false => self.mmaps.store((&work.local, function), 0, Source::Bytes(&[]))?,
        }
        incoming.report();
        (outgoing.offset, outgoing.asked) = (offset + len, outgoing.asked + wanted);
        if outgoing.offset == op.len {
            (outgoing.sent, outgoing.offset) = (outgoing.sent + 1, 0);
        }
        self.wire.send(link, bytes);
        Ok(())
    }

    /// Fails the oldest operation, and with it all that follow.
    #[cold]
    fn fail_oldest(&mut self, id: Id<Connection>, error: Error) {
        let Some(connection) = self.connections.get_mut(id).ok().filter(|it| it.flushed > 0) else {
            return;
        };
        connection.outgoing = Outgoing::default();
        connection.flushed -= 1;
        if let Some(work) = connection.queue.pop_front() {
            self.retire(id, &work, Err(error));
        }
        self.advance(id);
    }

    /// Retires what the peer says that it has done.
    #[inline(always)]
    pub(super) fn settle_work(&mut self, id: Id<Connection>, done: u32) -> Result<()> {
        while let Some(connection) = self.connections.find_mut(id)
            && connection.failure.is_none()
            && connection.retired != done
        {
            let Connection { outgoing, queue, .. } = connection;
            protocol(outgoing.sent > 0 && outgoing.answered == queue[0].op.answer_len())?;
            (outgoing.sent, outgoing.answered) = (outgoing.sent - 1, 0);
            connection.flushed -= 1;
            if let Some(work) = queue.pop_front() {
                self.retire(id, &work, Ok(()));
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn hear_traffic(&mut self, link: Option<Id<Link>>, frame: &Frame<'_>) {
        let id = frame.to;
        let is_peer = self
            .connections
            .get(id)
            .is_ok_and(|it| it.phase == Phase::Ready && it.peer.link == link);
        if is_peer && let Err(error) = self.follow(id, frame) {
            self.break_connection(id, error);
        }
    }

    #[inline(always)]
    fn follow(&mut self, id: Id<Connection>, frame: &Frame<'_>) -> Result<()> {
        if let Body::Answer { number, offset, data } = frame.body {
            self.settle_work(id, number)?;
            self.take_answer(id, offset.into(), data)?;
        }
        self.settle_work(id, frame.done)?;
        let connection = self.connections.get_mut(id)?;
        match frame.body {
            Body::Work { number, op, offset, wanted, data } => {
                let incoming = &connection.incoming;
                if (number, offset.into()) == (incoming.done, incoming.offset)
                    && !incoming.has_refused
                {
                    self.serve(id, &op, offset.into(), wanted.into(), data)?;
                }
            }
            _ if connection.failure.is_some() => {}
            Body::Refuse { why } => self.fail_oldest(id, IoFailed.because(why)),
            Body::Pause => {
                connection.outgoing = Outgoing { paused: true, ..Outgoing::default() };
                if let Err(error) = self.rdmas.get(connection.rdma)?.check_patience() {
                    self.fail_oldest(id, error);
                }
            }
            Body::Resume => connection.outgoing.paused = false,
            _ => {}
        }
        self.transmit(id);
        Ok(())
    }

    fn take_answer(&mut self, id: Id<Connection>, offset: u64, data: &[u8]) -> Result<()> {
        let connection = self.connections.get_mut(id)?;
        let Connection { outgoing, queue, failure: None, .. } = connection else { return Ok(()) };
        let (len, has_asked) = (data.len() as u64, outgoing.sent > 0 || outgoing.offset > 0);
        protocol(
            has_asked && offset == outgoing.answered && offset + len <= queue[0].op.answer_len(),
        )?;
        outgoing.answered += len;
        let work = &queue[0];
        if matches!(work.op.verb, Verb::Read) {
            outgoing.asked = outgoing.asked.saturating_sub(len);
        }
        // A kernel's atomic has no place for its result.
        if offset + len <= work.local.len() {
            let function = self.rdmas.get(connection.rdma)?.function;
            if let Err(error) =
                self.mmaps.store((&work.local, function), offset, Source::Bytes(data))
            {
                self.fail_oldest(id, error);
            }
        }
        Ok(())
    }

    /// Carries out the next part of the peer's work.
    #[inline(always)]
    fn serve(
        &mut self,
        id: Id<Connection>,
        op: &Op,
        offset: u64,
        wanted: u64,
        data: &[u8],
    ) -> Result<()> {
        if !op.carries_data() {
            return self.answer(id, op, offset, wanted).or_else(|error| self.refuse(id, &error));
        }
        match self.take_data(id, op, offset, Source::Bytes(data)) {
            Ok(true) => self.count_part(id, op, offset + data.len() as u64),
            Ok(false) => protocol(offset == 0).map(|()| self.tell(id, Body::Pause)),
            Err(error) => self.refuse(id, &error),
        }
    }

    #[inline(always)]
    fn count_part(&mut self, id: Id<Connection>, op: &Op, end: u64) -> Result<()> {
        let incoming = &mut self.connections.get_mut(id)?.incoming;
        incoming.offset = if end == op.len { 0 } else { end };
        if end == op.len {
            if incoming.done == incoming.reported {
                self.wire.owing.push(id);
            }
            incoming.done = incoming.done.wrapping_add(1);
            self.wire.urgent |= !op.needs_receive();
        }
        Ok(())
    }

    fn answer(&mut self, id: Id<Connection>, op: &Op, offset: u64, wanted: u64) -> Result<()> {
        let number = self.connections.get(id)?.incoming.done;
        if op.verb != Verb::Read {
            let value = self.act(id, op)?.to_le_bytes();
            self.count_part(id, op, op.len)?;
            self.tell(
                id,
                Body::Answer { number, offset: 0, data: &value[..op.answer_len() as usize] },
            );
            return Ok(());
        }
        let (peer, end) = (self.connections.get(id)?.peer, offset + wanted);
        let (link, done) =
            (peer.link.unwrap_or(Id::NULL), number.wrapping_add((end == op.len).into()));
        let body = Body::Answer { number, offset: offset as u32, data: &[] };
        let mut bytes = self.wire.pack(link, &Frame { to: peer.id, done, body });
        let part =
            self.reach(id, op, Permissions::REMOTE_READ)?.part(offset as usize, wanted as usize);
        part.into_iter().for_each(|part| part.append_to(&mut bytes));
        self.wire.send(link, bytes);
        self.count_part(id, op, end)?;
        self.connections.get_mut(id)?.incoming.report();
        Ok(())
    }

    #[cold]
    fn refuse(&mut self, id: Id<Connection>, error: &Error) -> Result<()> {
        let connection = self.connections.get_mut(id)?;
        connection.incoming.has_refused = true;
        if let (Some(receive), rdma) = (connection.claimed.take(), connection.rdma) {
            self.fail_receive(rdma, receive, error);
        }
        self.tell(id, Body::Refuse { why: &error.to_string() });
        Ok(())
    }

    /// Tells each peer of the work that is done, if no other frame has.
    #[inline]
    pub(crate) fn pay_acks(&mut self) {
        self.wire.urgent = false;
        while let Some(id) = self.wire.owing.pop() {
            if self.connections.find(id).is_some_and(|it| it.incoming.done != it.incoming.reported)
            {
                self.tell(id, Body::Ack);
            }
        }
    }
}
