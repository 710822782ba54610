//! A reliable queue pair, as a plain struct: it takes packets and the time, and gives packets and completions.
//!
//! It knows neither where its peer is nor how packets travel, except that they stay in order.
//! Operations are numbered, cut into parts and sent without waiting. Each packet carries a cumulative
//! ACK. A message that finds no receive is dropped with all that follows it, and sent again when the
//! responder asks (go-back-N), so a responder never holds data that has no place.
//!
//! A large part may be lent and not sent: the responder checks the request, and then reads the data
//! from the requester's process. If it cannot, the requester goes back and sends the data.

mod direct;
mod packet;
mod requester;
mod responder;
#[cfg(any(test, feature = "fuzzing"))]
pub mod tests;

use std::collections::VecDeque;
use std::time::Instant;

pub use packet::{Body, Packet, PartSizes, Payload, Request};
use requester::Requester;
use responder::{Responder, resolve_rkey};

use super::{Op, Receive, Work};
use crate::base::prelude::*;
use crate::memory::{Lease, MemoryAccess, Permissions, Reference, View};

/// What a queue pair needs of its context. `'m` is the borrow of the registered memory.
pub trait Resources<'m> {
    fn memory(&self) -> MemoryAccess<'m>;
    /// Fails unless the context lets peers do what `needed` says.
    fn check_remote_access(&self, needed: Permissions) -> Result<()>;
    /// Carries out an operation on a sync event, and returns the event's value from before.
    fn access_event(&mut self, op: &Op) -> Result<u64>;
    /// Whether a receive is posted. If not, the owner must send [`QueuePair::receiver_ready`] once one is.
    fn check_receive(&mut self) -> bool;
    fn next_receive(&self) -> Option<&Receive>;
    fn take_receive(&mut self) -> Option<Receive>;
    /// `work` has found no receive at the peer, and will be sent again.
    fn note_retry(&mut self, _work: &Work) {}
    /// Copies a part that is not the last of its message. It may be asynchronous, and the owner
    /// must then not dispatch the next part until it has finished.
    fn copy_part(&mut self, to: View<'_>, from: View<'_>) -> Result<()>;
    /// Fills `to` from the peer's process. Returns `false` if that is not allowed, or fails.
    fn read_lent(&mut self, from: Reference, to: View<'_>) -> bool;
    fn complete_send(&mut self, sequence: u32, work: &Work, outcome: Result<()>);
    /// Ends a receive with the peer's operation number `sequence`.
    fn complete_receive(&mut self, receive: Receive, sequence: u32, outcome: Result<&Op>);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QpState {
    /// Its descriptor has been exported, and it has no peer yet.
    Init,
    /// This end has connected. Its work waits for the peer to connect too, or to accept.
    Connecting,
    /// A peer has asked to connect, and the program has yet to accept.
    Requested,
    Ready,
    Closed,
}

pub struct QueuePair {
    state: QpState,
    /// When a state of `Connecting` runs out.
    deadline: Option<Instant>,
    /// Whether a message waits for a receive. Otherwise the first RNR NAK fails it.
    retries_rnr: bool,
    /// Once it is set, all work fails with it.
    error: Option<Error>,
    /// The send queue: what has been posted and has not completed, oldest first.
    queue: VecDeque<Work>,
    depth: u32,
    /// How many of those have been submitted, and how many have been through [`Self::snapshot`].
    submitted: usize,
    snapshotted: usize,
    /// How many work requests have completed, which is the sequence number of the oldest.
    completed: u32,
    /// It is made for the first part that is lent, and dropped before any work fails, since the
    /// buffers then go back to the program.
    lease: Option<Lease>,
    /// Cleared once the peer has failed to read what was lent.
    may_lend: bool,
    requester: Requester,
    responder: Responder,
}

fn check_protocol(is_kept: bool) -> Result<()> {
    ConnectionAborted.unless(is_kept, "the peer broke the protocol")
}

impl QueuePair {
    pub fn new(state: QpState, depth: u32, retries_rnr: bool) -> Self {
        Self {
            state,
            depth,
            deadline: None,
            retries_rnr,
            error: None,
            queue: VecDeque::new(),
            submitted: 0,
            snapshotted: 0,
            completed: 0,
            lease: None,
            may_lend: true,
            requester: Requester::default(),
            responder: Responder::default(),
        }
    }

    #[inline(always)]
    pub fn state(&self) -> QpState {
        self.state
    }

    /// Moves on through the handshake. With a `deadline`, the new state times out.
    pub fn set_state(&mut self, state: QpState, deadline: Option<Instant>) {
        (self.state, self.deadline) = (state, deadline);
    }

    /// When the handshake times out, if it is still under way.
    pub fn connect_deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn has_timed_out(&self, now: Instant) -> bool {
        self.deadline.is_some_and(|deadline| now >= deadline)
    }

    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// Takes a packet from the peer, and gives the reply if one is due now. An error is fatal to the connection.
    #[inline(always)]
    pub fn process<'m>(
        &mut self,
        res: &mut impl Resources<'m>,
        packet: &Packet<'_>,
    ) -> Result<Option<Packet<'m>>> {
        if self.state != QpState::Ready {
            return Ok(None);
        }
        if let Body::Response { sequence, offset, data } = &packet.body {
            self.on_ack(res, *sequence)?;
            self.on_response(res, *offset, data)?;
        }
        self.on_ack(res, packet.ack)?;
        match &packet.body {
            Body::Request(request) => return self.on_request(res, request),
            Body::Nak { syndrome, why } => self.on_nak(res, *syndrome, why),
            Body::ReceiverNotReady => self.on_receiver_not_ready(res),
            Body::ReceiverReady => self.requester.is_paused = false,
            Body::CannotRead { offset } => self.on_cannot_read(*offset)?,
            Body::Ack | Body::Response { .. } => {}
        }
        Ok(None)
    }

    /// Fails all its work, submitted or not, and a receive that it has begun to fill.
    pub fn close<'m>(&mut self, res: &mut impl Resources<'m>, error: &Error) {
        self.set_state(QpState::Closed, None);
        self.error.get_or_insert_with(|| error.clone());
        self.fail_claimed_receive(res, error);
        self.ring_doorbell();
        self.flush_with_error(res);
    }

    /// Drops all its work, and a receive that it has begun to fill, with no completions.
    pub fn discard(&mut self) {
        self.completed = self.next_sequence();
        self.queue.clear();
        (self.submitted, self.snapshotted, self.responder.claimed) = (0, 0, None);
    }
}
