//! The side that is acted on: its receives, and the checks of every access.

use std::sync::atomic::Ordering::SeqCst;

use dpa_rv64::Shared;

use super::data::Source;
use super::{Local, Op, Verb};
use crate::ErrorKind::{Full, InvalidValue, IoFailed, TooBig};
use crate::dpa::{Element, ElementKind};
use crate::error::warn;
use crate::inject::Mishap;
use crate::wire::Body;
use crate::{Connection, Error, Id, Permissions, Rdma, Result, State, Task, Update};

/// Room for one message.
pub(super) struct Receive {
    pub buffer: Local,
    /// A kernel's receive has none.
    pub task: Option<Id<Task>>,
    /// Where a kernel posted it.
    pub site: u32,
}

impl State {
    #[inline(always)]
    pub(crate) fn post_receive(
        &mut self,
        id: Id<Rdma>,
        buffer: Local,
        task: Option<Id<Task>>,
        site: u32,
    ) -> Result<()> {
        let rdma = self.running_rdma(id)?;
        let depth = rdma.settings.receive_queue;
        // The host's receives are limited by its number of tasks.
        let has_room = task.is_some() || rdma.receives.len() < depth as usize;
        require!(Full, has_room, "the receive queue of {id} is full: it holds {depth}")?;
        if let Some(error) = rdma.deserted.clone() {
            self.fail_receive(id, Receive { buffer, task, site }, &error);
            return Ok(());
        }
        // Filled in its place, since a copy of what was just written field by field is slow.
        let receive = rdma
            .receives
            .push_back_mut(const { Receive { buffer: Local::NONE, task: None, site: 0 } });
        (receive.buffer, receive.task, receive.site) = (buffer, task, site);
        if !rdma.waiting.is_empty() {
            self.call_senders(id);
        }
        Ok(())
    }

    fn call_senders(&mut self, id: Id<Rdma>) {
        while let Some(rdma) = self.rdmas.find_mut(id)
            && !rdma.receives.is_empty()
            && let Some(waiting) = rdma.waiting.pop_front()
        {
            match self.connections.get(waiting).map(|connection| connection.peer) {
                Ok(peer) if peer.link.is_none() => drop(self.advance(peer.id)),
                _ => self.tell(waiting, Body::Resume),
            }
        }
    }

    /// Reposting does not depend on this, since NVIDIA's samples never call it.
    pub(crate) fn acknowledge_receives(&mut self, id: Id<Rdma>, count: u32) -> Result<()> {
        let (used, acknowledged) = &mut self.running_rdma(id)?.received;
        let open = used.wrapping_sub(*acknowledged);
        require!(
            InvalidValue,
            count <= open,
            "{count} receives of {id} were acknowledged, but only {open} had been used"
        )?;
        *acknowledged = acknowledged.wrapping_add(count);
        Ok(())
    }

    /// All the bytes that an operation on the connection `id` names, if it may use them.
    #[inline(always)]
    pub(super) fn reach(
        &self,
        id: Id<Connection>,
        op: &Op,
        needed: Permissions,
    ) -> Result<Shared<'_>> {
        let owner = self.connections.get(id)?.rdma;
        let rdma = self.rdmas.get(owner)?;
        rdma.settings.permissions.require(needed, format_args!("the target's {owner}"))?;
        self.mmaps.exported_bytes(op.key, op.address, op.len, rdma.function, needed)
    }

    /// Carries out an atomic or an event's operation, and returns the value from before.
    pub(super) fn act(&mut self, id: Id<Connection>, op: &Op) -> Result<u64> {
        let word = || {
            let why = || {
                InvalidValue.because(format!(
                    "an atomic needs a multiple of 8 as its address, not {:#x}",
                    op.address
                ))
            };
            self.reach(id, op, Permissions::REMOTE_ATOMIC)?.word().ok_or_else(why)
        };
        match op.verb {
            Verb::FetchAdd(value) => Ok(word()?.fetch_add(value, SeqCst)),
            Verb::CompareSwap(expected, new) => Ok(word()?
                .compare_exchange(expected, new, SeqCst, SeqCst)
                .unwrap_or_else(|old| old)),
            Verb::EventSet(value) => {
                self.event_update(self.exported_event(op.key)?, Update::Set(value))
            }
            Verb::EventAdd(value) => {
                self.event_update(self.exported_event(op.key)?, Update::Add(value))
            }
            Verb::EventGet => self.event_get(self.exported_event(op.key)?),
            Verb::Send | Verb::Write | Verb::Read => Err(InvalidValue.because("that is no atomic")),
        }
    }

    /// Takes the part of a send or a write that begins at `offset`, or says that it must wait for a receive.
    #[inline(always)]
    pub(super) fn take_data(
        &mut self,
        id: Id<Connection>,
        op: &Op,
        offset: u64,
        data: Source<'_>,
    ) -> Result<bool> {
        let connection = self.connections.get(id)?;
        let (owner, is_last) = (connection.rdma, offset + data.len() == op.len);
        let rdma = self.rdmas.get_mut(owner)?;
        if op.needs_receive() && connection.claimed.is_none() && rdma.receives.is_empty() {
            if !rdma.waiting.contains(&id) {
                rdma.waiting.push_back(id);
            }
            return Ok(false);
        }
        if self.is_watched {
            let receive = connection
                .claimed
                .as_ref()
                .or(rdma.receives.front())
                .filter(|_| matches!(op.verb, Verb::Send));
            let mut filled = receive.map(|it| it.buffer.ranges()).unwrap_or_default();
            filled.push(op.address..op.address.saturating_add(op.len));
            self.observe_fill(&filled);
        }
        if matches!(op.verb, Verb::Write) {
            let part = self
                .reach(id, op, Permissions::REMOTE_WRITE)?
                .part(offset as usize, data.len() as usize);
            self.mmaps.fill(part.unwrap_or(Shared::EMPTY), data, 0)?;
        } else if offset == 0 && Mishap::Error.strikes() {
            return Err(IoFailed.because("DPA_EMU_FAULT injected this failure"));
        } else if offset == 0 && is_last && Mishap::Drop.strikes() {
            return Ok(true);
        }
        if !op.needs_receive() {
            return Ok(true);
        }
        let is_for_host = self.is_watched && self.rdmas.get(owner)?.dpa.is_none();
        let flow = if self.is_watched && is_last {
            self.observe_arrival(id, op.len, is_for_host)
        } else {
            0
        };
        let (connection, rdma) = (self.connections.get_mut(id)?, self.rdmas.get_mut(owner)?);
        let Some(receive) = connection.claimed.take().or_else(|| rdma.receives.pop_front()) else {
            return Ok(false);
        };
        if matches!(op.verb, Verb::Send) {
            let (room, to) = (receive.buffer.len(), (&receive.buffer, rdma.function));
            let fits = require!(
                TooBig,
                op.len <= room,
                "a message of {} bytes met a receive of {room}",
                op.len
            );
            if let Err(error) = fits.and_then(|()| self.mmaps.store(to, offset, data)) {
                return Err(self.blame(owner, receive, data, error));
            }
            if is_last && op.len > 0 && Mishap::Corrupt.strikes() {
                self.mmaps.visit(to, Permissions::WRITE, (op.len - 1, 1), |_, last| {
                    last.write(&[last.to_vec()[0] ^ 0x80]);
                    Ok(())
                })?;
            }
        }
        if !is_last {
            connection.claimed = Some(receive);
        } else if let Some(task) = receive.task {
            self.receive_done(task, id, op);
        } else {
            let kind = op.received_kind();
            let (user_data, immediate) = (connection.number, op.immediate.unwrap_or(0));
            self.complete_receive(
                owner,
                Element {
                    kind,
                    user_data,
                    immediate,
                    work_index: 0,
                    bytes: op.len as u32,
                    site: receive.site,
                    flow,
                },
            );
        }
        Ok(true)
    }

    /// Fails a receive that could not take `data`. If the sender's own memory is at fault, it is put back.
    #[cold]
    fn blame(&mut self, id: Id<Rdma>, receive: Receive, data: Source<'_>, error: Error) -> Error {
        if let Err(error) = self.mmaps.fill(Shared::EMPTY, data, 0) {
            self.rdmas
                .get_mut(id)
                .into_iter()
                .zip([receive])
                .for_each(|(rdma, receive)| rdma.receives.push_front(receive));
            return error;
        }
        self.fail_receive(id, receive, &error);
        error
    }

    #[cold]
    pub(super) fn fail_receive(&mut self, id: Id<Rdma>, receive: Receive, error: &Error) {
        if let Some(task) = receive.task {
            return self.task_finish(task, Err(super::task::status(error.clone())));
        }
        let (site, dpa) = (receive.site, self.rdmas.find(id).and_then(|rdma| rdma.dpa));
        warn(format_args!("the receive posted{} on {id} failed: {error}", self.at(dpa, site)));
        self.complete_receive(
            id,
            Element { kind: ElementKind::ReceiveError, site, ..Element::default() },
        );
    }

    #[inline(always)]
    pub(super) fn complete_receive(&mut self, id: Id<Rdma>, element: Element) {
        let Some(rdma) = self.rdmas.find_mut(id) else { return };
        let work_index = rdma.received.0 & (rdma.settings.receive_queue - 1);
        rdma.received.0 = rdma.received.0.wrapping_add(1);
        let completion = rdma.completion.unwrap_or(Id::NULL);
        self.complete(completion, Element { work_index, ..element });
    }
}
