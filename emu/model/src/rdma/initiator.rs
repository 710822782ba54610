//! The side that posts: its queue, in order, and its completions.

use super::connection::Phase;
use super::data::Source;
use super::{Local, Report, Verb, Work};
use crate::ErrorKind::{ConnectionAborted, Full, IoFailed, NotConnected};
use crate::dpa::{Element, ElementKind};
use crate::error::warn;
use crate::inject::Mishap;
use crate::{Connection, Id, Permissions, Rdma, RdmaSettings, Result, State};

impl Rdma {
    /// Fails unless a message may wait for a receive.
    pub(super) fn check_patience(&self) -> Result<()> {
        let why = "the receiver was not ready, and the RNR retry count is below 7";
        IoFailed.unless(self.settings.rnr_retries == RdmaSettings::FOR_EVER, why)
    }
}

impl State {
    /// Queues work. It is held back until this or later work on the context has `flush`.
    #[inline(never)]
    pub(crate) fn post_work(&mut self, id: Id<Connection>, work: Work, flush: bool) -> Result<()> {
        let connection = self.connections.get_mut(id)?;
        let (owner, number) = (connection.rdma, connection.number);
        let rdma = self.rdmas.get_mut(owner)?;
        let depth = rdma.settings.send_queue;
        require!(
            NotConnected,
            connection.phase != Phase::Exported,
            "connection {number} of {owner} is not connected"
        )?;
        require!(
            Full,
            connection.queue.len() < depth as usize,
            "the send queue of {owner} is full: it holds {depth}"
        )?;
        work.op.check_len()?;
        self.scheduler.progress += 1;
        if Mishap::Disconnect.strikes() {
            self.break_connection(
                id,
                ConnectionAborted.because("DPA_EMU_FAULT has broken the connection"),
            );
        } else if self.is_watched {
            self.observe_post(id, &work);
        } else if flush
            && !rdma.unflushed
            && connection.queue.is_empty()
            && connection.peer.link.is_none()
            && let Some(outcome) = self.attempt(id, &work).transpose()
        {
            // The usual case: nothing is ahead of it, and the target is ready.
            self.retire(id, &work, outcome);
            return Ok(());
        }
        self.enqueue(id, work, flush)
    }

    fn enqueue(&mut self, id: Id<Connection>, work: Work, flush: bool) -> Result<()> {
        let connection = self.connections.get_mut(id)?;
        let owner = connection.rdma;
        let rdma = self.rdmas.get_mut(owner)?;
        connection.queue.push_back(work);
        match (flush, std::mem::replace(&mut rdma.unflushed, !flush)) {
            (false, _) => {}
            (true, false) => self.flush(id),
            (true, true) => self.rdma_flush(owner)?,
        }
        Ok(())
    }

    /// Lets all work that was held back go.
    pub(crate) fn rdma_flush(&mut self, id: Id<Rdma>) -> Result<()> {
        let rdma = self.rdmas.get_mut(id)?;
        rdma.unflushed = false;
        rdma.connections.clone().into_iter().for_each(|connection| self.flush(connection));
        Ok(())
    }

    fn flush(&mut self, id: Id<Connection>) {
        let Some(connection) = self.connections.find_mut(id) else { return };
        let fresh = connection.queue.len()
            - std::mem::replace(&mut connection.flushed, connection.queue.len());
        if self.flights.are_slow && connection.queue.back().is_some_and(|work| work.site != 0) {
            self.capture(id, fresh);
            if !self.flights.held.contains(&id) {
                self.flights.held.push(id);
            }
        } else if connection.peer.link.is_some() {
            // What goes to another process may have to be sent again.
            self.capture(id, fresh);
            self.advance(id);
        } else if !self.advance(id) {
            self.capture(id, fresh);
        }
    }

    /// Copies the data of the last `count` posts of a kernel.
    ///
    /// A card would read it later, but NVIDIA's samples change it at once and expect the old value.
    fn capture(&mut self, id: Id<Connection>, count: usize) {
        let Some(connection) = self.connections.find_mut(id) else { return };
        let Some(rdma) = self.rdmas.find(connection.rdma).filter(|rdma| rdma.dpa.is_some()) else {
            return;
        };
        for work in
            connection.queue.iter_mut().rev().take(count).filter(|work| work.op.carries_data())
        {
            // What cannot be read now will fail in its turn.
            if let Local::Segment(segment) = work.local
                && let Ok(bytes) = self.mmaps.bytes(segment, rdma.function, Permissions::READ)
            {
                work.local = Local::Captured(bytes.to_vec());
            }
        }
    }

    /// Carries out flushed work in order. Says whether it all got done.
    pub(super) fn advance(&mut self, id: Id<Connection>) -> bool {
        if self
            .connections
            .find(id)
            .is_some_and(|it| it.peer.link.is_some() && it.failure.is_none())
        {
            self.transmit(id);
            return false;
        }
        while let Some(connection) = self.connections.find_mut(id)
            && connection.flushed > 0
            && let Some(work) = connection.queue.pop_front()
        {
            connection.flushed -= 1;
            match self.attempt(id, &work).transpose() {
                Some(outcome) => self.retire(id, &work, outcome),
                None => {
                    if let Some(connection) = self.connections.find_mut(id) {
                        connection.queue.push_front(work);
                        connection.flushed += 1;
                    }
                    return false;
                }
            }
        }
        true
    }

    /// Carries out work for a peer in this process, or returns `None` if it must wait.
    #[inline(always)]
    fn attempt(&mut self, id: Id<Connection>, work: &Work) -> Result<Option<()>> {
        let connection = self.connections.get(id)?;
        connection.failure.clone().map_or(Ok(()), Err)?;
        if connection.phase != Phase::Ready {
            return Ok(None);
        }
        let (target, owner, op) = (connection.peer.id, connection.rdma, &work.op);
        let local = (&work.local, self.rdmas.get(owner)?.function);
        if op.carries_data() {
            let is_taken = self.take_data(target, op, 0, Source::Local(local.0, local.1))?;
            return if is_taken {
                Ok(Some(()))
            } else {
                self.rdmas.get(owner)?.check_patience().map(|()| None)
            };
        }
        if matches!(op.verb, Verb::Read) {
            let bytes = self.reach(target, op, Permissions::REMOTE_READ)?;
            return self.mmaps.store(local, 0, Source::Shared(bytes)).map(Some);
        }
        // A result that has nowhere to go must not have cost an update.
        self.mmaps.store(local, 0, Source::Bytes(&[]))?;
        let value = self.act(target, op)?.to_le_bytes();
        self.mmaps
            .store(local, 0, Source::Bytes(&value[..op.answer_len().min(local.0.len()) as usize]))
            .map(Some)
    }

    #[inline(always)]
    pub(super) fn retire(&mut self, id: Id<Connection>, work: &Work, outcome: Result<()>) {
        if let Err(error) = &outcome {
            self.note_failure(id, work, error);
        }
        self.count_retired(id, (work.report, work.site), outcome.is_ok());
        if let Report::Task(task) = work.report {
            self.work_done(task, &work.op, outcome);
        }
    }

    /// Counts work that has left the queue, and gives a kernel its completion if one is due.
    #[inline(always)]
    pub(super) fn count_retired(
        &mut self,
        id: Id<Connection>,
        (report, site): (Report, u32),
        has_succeeded: bool,
    ) {
        let Some(connection) = self.connections.find_mut(id) else { return };
        let index = connection.retired;
        connection.retired = index.wrapping_add(1);
        let kind = match (report, has_succeeded) {
            (Report::Failure, true) | (Report::Task(_), _) => return,
            (_, true) => ElementKind::Sent,
            (_, false) => ElementKind::SendError,
        };
        let Some(rdma) = self.rdmas.find(connection.rdma) else { return };
        let (user_data, work_index) = (connection.number, index & (rdma.settings.send_queue - 1));
        self.complete(
            rdma.completion.unwrap_or(Id::NULL),
            Element { kind, user_data, work_index, site, ..Element::default() },
        );
    }

    /// Fails the connection. A kernel sees only that its work failed, so the cause is printed, once.
    #[cold]
    fn note_failure(&mut self, id: Id<Connection>, work: &Work, error: &crate::Error) {
        let Some(connection) = self.connections.find_mut(id) else { return };
        connection.failure.get_or_insert_with(|| {
            IoFailed.because(format!("earlier work on the connection has failed: {error}"))
        });
        if !matches!(work.report, Report::Task(_))
            && !std::mem::replace(&mut connection.is_failure_told, true)
        {
            let (verb, number, rdma) = (work.op.verb.name(), connection.number, connection.rdma);
            let at = self.at(self.rdmas.find(rdma).and_then(|it| it.dpa), work.site);
            warn(format_args!(
                "the {verb} posted{at} on connection {number} of {rdma} failed, as will all later work: {error}"
            ));
        }
    }
}
