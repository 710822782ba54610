//! The side that posts: the send queue, its requests, and the ACKs and responses to them.

use std::collections::VecDeque;

use super::{
    Body, Packet, PartSizes, Payload, QpState, QueuePair, Request, Resources, check_protocol,
};
use crate::base::prelude::*;
use crate::dpa::syndrome;
use crate::memory::{Lease, MemoryAccess, Permissions, SgList};
use crate::rdma::{Opcode, Work};

/// How many bytes of reads may have been asked for and not answered.
const READ_WINDOW: u64 = 256 << 10;

#[derive(Default)]
pub(super) struct Requester {
    /// How many work requests of the queue have been sent whole, and how many bytes of the next.
    sent: usize,
    offset: u64,
    /// The bytes of reads that have been asked for and not answered.
    unanswered: u64,
    /// How many bytes of its response the oldest operation has got.
    answered: u64,
    /// It has had an RNR NAK.
    pub is_paused: bool,
}

impl QueuePair {
    /// The work requests that have not completed, oldest first.
    #[inline(always)]
    pub fn queue(&self) -> &VecDeque<Work> {
        &self.queue
    }

    /// How many of them have been submitted.
    #[inline(always)]
    pub fn submitted(&self) -> usize {
        self.submitted
    }

    pub fn next_sequence(&self) -> u32 {
        self.completed.wrapping_add(self.queue.len() as u32)
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.queue.len() >= self.depth as usize
    }

    /// Queues a work request, for which there must be room. It is not sent before [`ring_doorbell`](Self::ring_doorbell).
    #[inline(always)]
    pub fn post(&mut self, work: Work) {
        self.queue.push_back(work);
    }

    /// Lets all the posted work be sent. DOCA calls this a flush.
    #[inline(always)]
    pub fn ring_doorbell(&mut self) {
        self.submitted = self.queue.len();
    }

    /// Copies the data of the submitted work that has not completed, as `IBV_SEND_INLINE` would.
    #[inline(always)]
    pub fn snapshot(&mut self, memory: MemoryAccess<'_>) {
        while self.snapshotted < self.submitted {
            let work = &mut self.queue[self.snapshotted];
            // What cannot be read now will fail in its turn.
            if let (true, SgList::One(segment)) = (work.op.carries_data(), &work.local) {
                work.snapshot =
                    memory.find(*segment, Permissions::LOCAL_READ).map(Payload::copy_of);
            }
            self.snapshotted += 1;
        }
    }

    /// The oldest work request is being copied straight from its buffer, by the call that posted it.
    pub fn exempt_oldest_from_snapshot(&mut self) {
        self.snapshotted = self.snapshotted.max(self.submitted.min(1));
    }

    /// Whether [`dispatch`](Self::dispatch) has anything to do.
    #[inline(always)]
    pub fn can_dispatch(&self) -> bool {
        let Requester { sent, unanswered, is_paused, .. } = self.requester;
        match self.error {
            Some(_) => self.submitted > 0,
            None => {
                sent < self.submitted
                    && self.state == QpState::Ready
                    && !is_paused
                    && unanswered < READ_WINDOW
            }
        }
    }

    /// The next request. An error is fatal to the connection.
    #[inline(always)]
    pub fn dispatch<'m>(
        &mut self,
        res: &mut impl Resources<'m>,
        sizes: PartSizes,
    ) -> Result<Option<Packet<'m>>> {
        if self.error.is_some() {
            self.flush_with_error(res);
        } else if self.can_dispatch() {
            match self.next_request(res.memory(), sizes) {
                Ok(request) => return Ok(Some(self.packet(Body::Request(request)))),
                // It fails when the earlier ones have completed.
                Err(_) if self.requester.sent > 0 => {}
                // It has been partly transmitted, so the error is fatal to the connection.
                Err(error) if self.requester.offset > 0 => return Err(error),
                Err(error) => self.fail_oldest(res, error),
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn next_request<'m>(
        &mut self,
        memory: MemoryAccess<'m>,
        sizes: PartSizes,
    ) -> Result<Request<'m>> {
        let PartSizes { mtu, lent } = sizes;
        let Requester { sent, offset, .. } = self.requester;
        let Work { op, local, snapshot, .. } = &self.queue[sent];
        let is_divisible = matches!(op.opcode, Opcode::Send | Opcode::Write | Opcode::Read);
        let mut len = if is_divisible { (op.len - offset).min(mtu) } else { op.len };
        let data = match snapshot {
            Some(snapshot) => snapshot.part(offset, len),
            None if op.carries_data() => {
                let most = if self.may_lend { (op.len - offset).min(lent).max(len) } else { len };
                let piece = memory.piece(local, Permissions::LOCAL_READ, offset, most)?;
                let is_lent = piece.len() > mtu && piece.is_local();
                if is_lent && self.lease.is_none() {
                    self.lease = Lease::new();
                }
                let data = match &self.lease {
                    Some(lease) if is_lent => Payload::Lent(lease.lend(piece)),
                    _ => Payload::of(piece.part(0, mtu))?,
                };
                len = data.len();
                data
            }
            // Check the local buffer first, so that a bad lkey cannot run the peer's atomic.
            None => {
                memory.piece(local, Permissions::LOCAL_READ_WRITE, 0, 0).map(|_| Payload::EMPTY)?
            }
        };
        let read_len = if matches!(op.opcode, Opcode::Read) { len } else { 0 };
        let is_whole = offset + len == op.len;
        self.requester.sent += usize::from(is_whole);
        self.requester.offset = if is_whole { 0 } else { offset + len };
        self.requester.unanswered += read_len;
        let sequence = self.completed.wrapping_add(sent as u32);
        Ok(Request { sequence, op: *op, offset: offset as u32, read_len: read_len as u32, data })
    }

    /// Completes the operations before the number `ack`.
    #[inline(always)]
    pub fn on_ack<'m>(&mut self, res: &mut impl Resources<'m>, ack: u32) -> Result<()> {
        while self.completed != ack && self.error.is_none() {
            let Requester { sent, answered, .. } = &mut self.requester;
            check_protocol(*sent > 0 && *answered == self.queue[0].op.response_len())?;
            (*sent, *answered) = (*sent - 1, 0);
            self.complete_oldest(res, Ok(()));
        }
        Ok(())
    }

    pub(super) fn on_response<'m>(
        &mut self,
        res: &mut impl Resources<'m>,
        offset: u32,
        data: &Payload<'_>,
    ) -> Result<()> {
        if self.error.is_some() {
            return Ok(());
        }
        let (requester, offset, len) = (&mut self.requester, u64::from(offset), data.len());
        check_protocol(
            (requester.sent > 0 || requester.offset > 0) && offset == requester.answered,
        )?;
        let Work { op, local, .. } = &self.queue[0];
        check_protocol(offset + len <= op.response_len())?;
        requester.answered += len;
        if matches!(op.opcode, Opcode::Read) {
            requester.unanswered = requester.unanswered.saturating_sub(len);
        }
        // A kernel's atomic has no place for its result.
        if offset + len <= local.len() {
            let is_last = offset + len == op.response_len();
            let stored = res.memory().for_each_piece(
                local,
                Permissions::LOCAL_READ_WRITE,
                offset,
                len,
                |at, to| data.copy_to(res, to, at, is_last),
            );
            stored.unwrap_or_else(|error| self.fail_oldest(res, error));
        }
        Ok(())
    }

    pub(super) fn on_nak<'m>(&mut self, res: &mut impl Resources<'m>, syndrome: u8, why: &str) {
        self.fail_oldest(res, IoFailed.because(why).or_syndrome(syndrome));
    }

    pub(super) fn on_receiver_not_ready<'m>(&mut self, res: &mut impl Resources<'m>) {
        self.requester = Requester { is_paused: true, ..Requester::default() };
        if !self.retries_rnr {
            let why = "the receiver was not ready, and the RNR retry count is below 7";
            self.on_nak(res, syndrome::RNR_RETRY_EXCEEDED, why);
        } else if let Some(work) = self.queue.front() {
            res.note_retry(work);
        }
    }

    #[cold]
    pub(super) fn on_cannot_read(&mut self, offset: u32) -> Result<()> {
        if self.error.is_none() {
            let (oldest, offset) =
                (self.queue.front().filter(|_| self.submitted > 0), offset.into());
            check_protocol(
                oldest.is_some_and(|Work { op, .. }| op.carries_data() && offset < op.len),
            )?;
            (self.requester, self.may_lend) = (Requester { offset, ..Requester::default() }, false);
        }
        Ok(())
    }

    /// Fails the oldest operation, and with it all that follow.
    #[cold]
    fn fail_oldest<'m>(&mut self, res: &mut impl Resources<'m>, error: Error) {
        if self.error.is_none() && self.submitted > 0 {
            self.error =
                Some(error!(IoFailed, "earlier work on the connection has failed: {error}"));
            self.lease = None;
            self.complete_oldest(res, Err(error.or_syndrome(syndrome::LOCAL_PROTECTION)));
            self.flush_with_error(res);
        }
    }

    #[cold]
    pub(super) fn flush_with_error<'m>(&mut self, res: &mut impl Resources<'m>) {
        self.lease = None;
        while self.submitted > 0
            && let Some(error) = self.error.clone()
        {
            self.complete_oldest(res, Err(error));
        }
    }

    #[inline(always)]
    fn complete_oldest<'m>(&mut self, res: &mut impl Resources<'m>, outcome: Result<()>) {
        res.complete_send(self.completed, &self.queue[0], outcome);
        self.queue.pop_front();
        self.completed = self.completed.wrapping_add(1);
        (self.submitted, self.snapshotted) =
            (self.submitted - 1, self.snapshotted.saturating_sub(1));
    }
}
