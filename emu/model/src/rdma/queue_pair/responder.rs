//! The side that is acted on: it checks each request, carries it out, and acknowledges it.

use std::sync::atomic::Ordering::SeqCst;

use super::{Body, Packet, Payload, QueuePair, Request, Resources, check_protocol};
use crate::base::inject::Fault;
use crate::base::prelude::*;
use crate::dpa::syndrome;
use crate::memory::{Permissions, View};
use crate::rdma::{Op, Opcode, Receive};

#[derive(Default)]
pub(super) struct Responder {
    /// How many operations it has carried out, which is the sequence number that it expects.
    pub expected: u32,
    /// The last ACK that it has sent.
    acked: u32,
    /// Where the next part must begin.
    offset: u64,
    /// It has sent a NAK, and ignores all further requests.
    pub has_failed: bool,
    /// The receive that a message of several parts is filling.
    pub claimed: Option<Receive>,
}

/// All the bytes that an operation names, if the peer may use them as `needed` says.
#[inline(always)]
pub fn resolve_rkey<'m>(
    res: &impl Resources<'m>,
    op: &Op,
    needed: Permissions,
) -> Result<View<'m>> {
    res.check_remote_access(needed)?;
    res.memory().resolve_rkey(op.key, op.address, op.len, needed)
}

/// Carries out an atomic or an operation on a sync event, and returns the value from before.
fn execute_atomic<'m>(res: &mut impl Resources<'m>, op: &Op) -> Result<u64> {
    let word = || {
        let address = op.address;
        let why = || {
            error!(InvalidValue, "an atomic needs a multiple of 8 as its address, not {address:#x}")
                .or_syndrome(syndrome::REMOTE_INVALID_REQUEST)
        };
        resolve_rkey(res, op, Permissions::RDMA_ATOMIC)?.bytes_to_write().word().ok_or_else(why)
    };
    match op.opcode {
        Opcode::FetchAdd(value) => Ok(word()?.fetch_add(value, SeqCst)),
        Opcode::CompareSwap(expected, new) => {
            Ok(word()?.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|old| old))
        }
        Opcode::EventGet | Opcode::EventSet(_) | Opcode::EventAdd(_) => res.access_event(op),
        Opcode::Send | Opcode::Write | Opcode::Read => unreachable!("{op:?} is no atomic"),
    }
}

impl QueuePair {
    /// The cumulative ACK, for a packet that is about to leave.
    #[inline(always)]
    pub fn take_ack_number(&mut self) -> u32 {
        self.responder.acked = self.responder.expected;
        self.responder.expected
    }

    #[inline(always)]
    pub(super) fn packet<'a>(&mut self, body: Body<'a>) -> Packet<'a> {
        Packet { ack: self.take_ack_number(), body }
    }

    /// Whether it has carried out an operation that no packet has acknowledged.
    #[inline(always)]
    pub fn is_ack_pending(&self) -> bool {
        self.responder.expected != self.responder.acked
    }

    /// A packet with only an ACK, if one is pending. The owner may delay this, so that a reply carries it.
    #[inline(always)]
    pub fn take_ack(&mut self) -> Option<Packet<'static>> {
        self.is_ack_pending().then(|| self.packet(Body::Ack))
    }

    /// The packet that ends the peer's wait after an RNR NAK.
    pub fn receiver_ready(&mut self) -> Packet<'static> {
        self.packet(Body::ReceiverReady)
    }

    #[inline(always)]
    pub(super) fn on_request<'m>(
        &mut self,
        res: &mut impl Resources<'m>,
        request: &Request<'_>,
    ) -> Result<Option<Packet<'m>>> {
        let Responder { expected, offset, has_failed, .. } = self.responder;
        if request.sequence != expected || u64::from(request.offset) != offset || has_failed {
            return Ok(None);
        }
        let op = &request.op;
        if op.needs_receive() && self.responder.claimed.is_none() && !res.check_receive() {
            check_protocol(offset == 0)?;
            return Ok(Some(self.packet(Body::ReceiverNotReady)));
        }
        let end = offset + request.data.len() + u64::from(request.read_len);
        let (is_last, outcome) = match op.opcode {
            Opcode::Send | Opcode::Write => {
                (end == op.len, self.accept_data(res, request, end == op.len).map(|()| None))
            }
            Opcode::Read => {
                let part = resolve_rkey(res, op, Permissions::RDMA_READ)
                    .map(|all| all.part(offset, end - offset));
                (end == op.len, part.and_then(Payload::of).map(Some))
            }
            Opcode::FetchAdd(_)
            | Opcode::CompareSwap(..)
            | Opcode::EventGet
            | Opcode::EventSet(_)
            | Opcode::EventAdd(_) => (
                true,
                execute_atomic(res, op).map(|value| Some(Payload::word(value, op.response_len()))),
            ),
        };
        Ok(match outcome {
            Ok(response) => {
                self.responder.expected = expected.wrapping_add(is_last.into());
                self.responder.offset = if is_last { 0 } else { end };
                response.map(|data| {
                    self.packet(Body::Response { sequence: expected, offset: request.offset, data })
                })
            }
            Err(error) if error.kind() == Again => {
                Some(self.packet(Body::CannotRead { offset: request.offset }))
            }
            Err(error) => Some(self.nak(res, op, error)),
        })
    }

    /// Stores a part of a send or a write. A receive is there, if it needs one.
    #[inline(always)]
    fn accept_data<'m>(
        &mut self,
        res: &mut impl Resources<'m>,
        request: &Request<'_>,
        is_last: bool,
    ) -> Result<()> {
        let Request { sequence, op, data, .. } = request;
        let offset = u64::from(request.offset);
        if matches!(op.opcode, Opcode::Write) {
            let to = resolve_rkey(res, op, Permissions::RDMA_WRITE)?.part(offset, data.len());
            data.copy_to(res, to, 0, is_last)?;
        } else if offset == 0 && Fault::Error.should_inject() {
            return Err(IoFailed.because("DPA_EMU_FAULT injected this failure"));
        } else if offset == 0 && is_last && Fault::Drop.should_inject() {
            return Ok(());
        }
        if !op.needs_receive() {
            return Ok(());
        }
        let receive = match self.responder.claimed.take() {
            None => res.take_receive(),
            claimed => claimed,
        };
        let Some(receive) = receive else { return Ok(()) };
        let stored = if matches!(op.opcode, Opcode::Send) {
            fill_receive(res, &receive, request, is_last)
        } else {
            Ok(())
        };
        match stored {
            Ok(()) if is_last => res.complete_receive(receive, *sequence, Ok(op)),
            // The NAK for an error fails the receive.
            _ => self.responder.claimed = Some(receive),
        }
        stored
    }

    #[cold]
    fn nak<'m>(&mut self, res: &mut impl Resources<'m>, op: &Op, error: Error) -> Packet<'static> {
        self.responder.has_failed = true;
        let (ours, theirs) = match op.opcode {
            Opcode::Send if error.kind() == TooBig => {
                (syndrome::LOCAL_LENGTH, syndrome::REMOTE_INVALID_REQUEST)
            }
            Opcode::Send => (syndrome::LOCAL_PROTECTION, syndrome::REMOTE_OPERATION),
            _ => (syndrome::LOCAL_PROTECTION, error.syndrome().unwrap_or(syndrome::REMOTE_ACCESS)),
        };
        let why = error.to_string().into();
        self.fail_claimed_receive(res, &error.or_syndrome(ours));
        self.packet(Body::Nak { syndrome: theirs, why })
    }

    pub(super) fn fail_claimed_receive<'m>(&mut self, res: &mut impl Resources<'m>, error: &Error) {
        if let Some(receive) = self.responder.claimed.take() {
            res.complete_receive(receive, self.responder.expected, Err(error.clone()));
        }
    }
}

#[inline(always)]
fn fill_receive<'m>(
    res: &mut impl Resources<'m>,
    receive: &Receive,
    request: &Request<'_>,
    is_last: bool,
) -> Result<()> {
    const WRITE: Permissions = Permissions::LOCAL_READ_WRITE;
    let Request { op: Op { len, .. }, offset, data, .. } = request;
    let (memory, room) = (res.memory(), receive.buffer.len());
    require!(TooBig, *len <= room, "a message of {len} bytes met a receive of {room}")?;
    memory.for_each_piece(&receive.buffer, WRITE, (*offset).into(), data.len(), |at, to| {
        data.copy_to(res, to, at, is_last)
    })?;
    if is_last && *len > 0 && Fault::Corrupt.should_inject() {
        let last = memory.piece(&receive.buffer, WRITE, len - 1, 1)?;
        last.write(&[last.to_vec()?[0] ^ 0x80])?;
    }
    Ok(())
}
