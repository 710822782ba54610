//! The fast path: a send or a write between two idle queue pairs of one process, with no packet and no queueing.
//!
//! It does only what would succeed, and leaves all else to the general path. A test runs both paths side by side.

use super::{QpState, QueuePair, Resources};
use crate::memory::{LARGE_COPY, Permissions, SgList, View};
use crate::rdma::{Op, Opcode, Work};

impl QueuePair {
    /// The data of a work request that could skip the send queue.
    #[inline(always)]
    pub fn direct_source<'m>(&self, res: &impl Resources<'m>, work: &Work) -> Option<View<'m>> {
        let SgList::One(local) = work.local else { return None };
        let is_idle = self.state == QpState::Ready && self.error.is_none() && self.queue.is_empty();
        if !(is_idle && work.op.carries_data() && work.op.len < LARGE_COPY) {
            return None;
        }
        res.memory().find(local, Permissions::LOCAL_READ)
    }

    /// Carries out the peer's next operation. With `None`, nothing has changed.
    #[inline(always)]
    pub fn accept<'m>(
        &mut self,
        res: &mut impl Resources<'m>,
        op: &Op,
        from: View<'_>,
    ) -> Option<()> {
        if self.state != QpState::Ready || self.responder.has_failed {
            return None;
        }
        let receive = if op.needs_receive() { Some(&res.next_receive()?.buffer) } else { None };
        let to = match (op.opcode, receive) {
            (Opcode::Send, Some(&SgList::One(room))) if op.len <= room.len => {
                res.memory().find(room, Permissions::LOCAL_READ_WRITE)?.part(0, op.len)
            }
            (Opcode::Write, _) => super::resolve_rkey(res, op, Permissions::RDMA_WRITE)
                .ok()
                .filter(|to| to.is_local())?,
            _ => return None,
        };
        to.bytes_to_write().copy_from(from.bytes());
        if op.needs_receive() {
            let receive = res.take_receive()?;
            res.complete_receive(receive, self.responder.expected, Ok(op));
        }
        self.responder.expected = self.responder.expected.wrapping_add(1);
        self.take_ack_number();
        Some(())
    }

    /// Completes a work request that the peer has [accepted](Self::accept).
    #[inline(always)]
    pub fn complete_direct<'m>(&mut self, res: &mut impl Resources<'m>, work: &Work) {
        res.complete_send(self.completed, work, Ok(()));
        self.completed = self.completed.wrapping_add(1);
    }
}
