//! The side that is acted on: its receives, and the checks of every access.

use std::sync::atomic::Ordering::SeqCst;

use dpa_rv64::Shared;

use super::{Local, Op, Verb};
use crate::ErrorKind::{Full, InvalidValue, IoFailed, TooBig};
use crate::dpa::{Element, ElementKind};
use crate::error::warn;
use crate::inject::Mishap;
use crate::mmap::Segment;
use crate::{Connection, Function, Id, Permissions, Rdma, Result, State, Update};

/// The initiator's side of a transfer.
#[derive(Clone, Copy)]
pub(super) enum Data<'a> {
    Registered(Segment, Function),
    Bytes(&'a [u8]),
}

impl State {
    #[inline(always)]
    pub(crate) fn post_receive(&mut self, id: Id<Rdma>, buffer: Local) -> Result<()> {
        let rdma = self.running_rdma(id)?;
        let depth = rdma.settings.receive_queue;
        Full.unless(
            rdma.receives.len() < depth as usize,
            format_args!("the receive queue of {id} is full: it holds {depth}"),
        )?;
        rdma.receives.push_back(buffer);
        while let Ok(rdma) = self.rdmas.get_mut(id)
            && !rdma.receives.is_empty()
            && let Some(sender) = rdma.waiting.pop_front()
        {
            self.advance(sender);
        }
        Ok(())
    }

    /// Reposting does not depend on this, since NVIDIA's samples never call it.
    pub(crate) fn acknowledge_receives(&mut self, id: Id<Rdma>, count: u32) -> Result<()> {
        let (used, acknowledged) = &mut self.running_rdma(id)?.received;
        let open = used.wrapping_sub(*acknowledged);
        InvalidValue.unless(
            count <= open,
            format_args!(
                "{count} receives of {id} were acknowledged, but only {open} had been used"
            ),
        )?;
        *acknowledged = acknowledged.wrapping_add(count);
        Ok(())
    }

    #[inline(always)]
    fn deliver(&self, data: Data<'_>, to: Shared<'_>) -> Result<()> {
        match data {
            Data::Registered(segment, function) => {
                to.copy_from(self.mmaps.bytes(segment, function, Permissions::READ)?)
            }
            Data::Bytes(bytes) => to.write(bytes),
        }
        Ok(())
    }

    /// Carries out an operation that arrived on the connection `id`.
    ///
    /// Returns the value that it answers with, or `None` if it must wait for a receive.
    #[inline(always)]
    pub(super) fn serve(
        &mut self,
        id: Id<Connection>,
        op: &Op,
        data: Data<'_>,
    ) -> Result<Option<u64>> {
        let connection = self.connections.get(id)?;
        let (owner, sender) = (connection.rdma, connection.peer.unwrap_or(Id::NULL));
        let rdma = self.rdmas.get_mut(owner)?;
        if op.needs_receive() && rdma.receives.is_empty() {
            if !rdma.waiting.contains(&sender) {
                rdma.waiting.push_back(sender);
            }
            return Ok(None);
        }
        let (function, permissions) = (rdma.function, rdma.settings.permissions);
        let memory = |needed| {
            permissions.require(needed, format_args!("the target's {owner}"))?;
            self.mmaps.exported_bytes(op.key, op.address, op.len, function, needed)
        };
        match (op.verb, data) {
            (Verb::Send, _) => self.receive(id, op, data)?,
            (Verb::Write, _) => {
                self.deliver(data, memory(Permissions::REMOTE_WRITE)?)?;
                if op.immediate.is_some() {
                    self.use_receive(id, op, ElementKind::ReceivedWriteImmediate)?;
                }
            }
            (Verb::Read, Data::Registered(to, theirs)) => {
                self.mmaps
                    .bytes(to, theirs, Permissions::WRITE)?
                    .copy_from(memory(Permissions::REMOTE_READ)?);
            }
            (Verb::Read, Data::Bytes(_)) => unreachable!("only data that is sent is captured"),
            (Verb::FetchAdd(value), _) => {
                let why = || {
                    InvalidValue.because(format!(
                        "an atomic needs a multiple of 8 as its address, not {:#x}",
                        op.address
                    ))
                };
                return Ok(Some(
                    memory(Permissions::REMOTE_ATOMIC)?
                        .word()
                        .ok_or_else(why)?
                        .fetch_add(value, SeqCst),
                ));
            }
            (Verb::EventSet(value), _) => {
                return self
                    .event_update(self.exported_event(op.key)?, Update::Set(value))
                    .map(Some);
            }
            (Verb::EventAdd(value), _) => {
                return self
                    .event_update(self.exported_event(op.key)?, Update::Add(value))
                    .map(Some);
            }
        }
        Ok(Some(0))
    }

    #[inline(always)]
    fn receive(&mut self, id: Id<Connection>, op: &Op, data: Data<'_>) -> Result<()> {
        IoFailed.unless(!Mishap::Error.strikes(), "DPA_EMU_FAULT injected this failure")?;
        if Mishap::Drop.strikes() {
            return Ok(());
        }
        let owner = self.connections.get(id)?.rdma;
        let rdma = self.rdmas.get(owner)?;
        let Some(&Local::Segment(buffer)) = rdma.receives.front() else {
            unreachable!("a receive is posted")
        };
        let room = TooBig
            .unless(
                op.len <= buffer.len,
                format_args!("a message of {} bytes met a receive of {}", op.len, buffer.len),
            )
            .and_then(|()| {
                self.mmaps.bytes(
                    Segment { len: op.len, ..buffer },
                    rdma.function,
                    Permissions::WRITE,
                )
            });
        match room {
            Ok(room) => {
                self.deliver(data, room)?;
                if Mishap::Corrupt.strikes() {
                    flip_last_bit(room);
                }
                let kind = if op.immediate.is_some() {
                    ElementKind::ReceivedImmediate
                } else {
                    ElementKind::Received
                };
                self.use_receive(id, op, kind)
            }
            Err(error) => {
                warn(format_args!("a receive of {owner} failed: {error}"));
                self.use_receive(id, op, ElementKind::ReceiveError).and(Err(error))
            }
        }
    }

    #[inline(always)]
    fn use_receive(&mut self, id: Id<Connection>, op: &Op, kind: ElementKind) -> Result<()> {
        let connection = self.connections.get(id)?;
        let rdma = self.rdmas.get_mut(connection.rdma)?;
        rdma.receives.pop_front();
        let element = Element {
            kind,
            user_data: connection.number,
            immediate: op.immediate.unwrap_or(0),
            work_index: rdma.received.0 & (rdma.settings.receive_queue - 1),
            bytes: op.len as u32,
        };
        rdma.received.0 = rdma.received.0.wrapping_add(1);
        let completion = rdma.completion.unwrap_or(Id::NULL);
        self.complete(completion, element);
        Ok(())
    }
}

#[cold]
fn flip_last_bit(message: Shared<'_>) {
    if let Some(last) = message.len().checked_sub(1).and_then(|at| message.part(at, 1)) {
        last.write(&[last.to_vec()[0] ^ 0x80]);
    }
}
