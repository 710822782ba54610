//! A kernel's send to a kernel of this process that is ready for it, in one step.
//!
//! It makes every check of the general path, and changes nothing unless all of them pass. Whatever is
//! wrong or unusual is left to that path, which can say why.

use super::connection::Phase;
use super::{LONGEST_MESSAGE, Local, Op, Report, Verb};
use crate::dpa::Element;
use crate::mmap::Segment;
use crate::{Connection, Id, Permissions, State, inject};

impl State {
    /// Says whether it has delivered `source`, and told both sides.
    #[inline(always)]
    pub(crate) fn send_directly(
        &mut self,
        id: Id<Connection>,
        source: Segment,
        (op, report, site): (&Op, Report, u32),
    ) -> Option<()> {
        let from = self.connections.find(id)?;
        let (to, sender) = (self.connections.find(from.peer.id)?, self.rdmas.find(from.rdma)?);
        let (target, receiver) = (to.rdma, self.rdmas.find(to.rdma)?);
        let receive = receiver.receives.front()?;
        let is_plain = matches!(op.verb, Verb::Send)
            && !(self.is_watched | inject::is_planned() | sender.unflushed)
            && from.peer.link.is_none()
            && from.phase == Phase::Ready
            && from.failure.is_none()
            && from.queue.is_empty()
            && to.claimed.is_none()
            && receive.task.is_none();
        let (true, &Local::Segment(room)) = (is_plain, &receive.buffer) else { return None };
        if source.len > room.len.min(LONGEST_MESSAGE) {
            return None;
        }
        let bytes = self.mmaps.find_bytes(source, sender.function, Permissions::READ)?;
        self.mmaps.find_bytes(room, receiver.function, Permissions::WRITE)?.copy_from(bytes);

        let kind = op.received_kind();
        let (user_data, immediate) = (to.number, op.immediate.unwrap_or(0));
        let element = Element {
            kind,
            user_data,
            immediate,
            bytes: source.len as u32,
            site: receive.site,
            ..Element::default()
        };
        self.scheduler.progress += 1;
        self.rdmas.find_mut(target)?.receives.pop_front();
        self.complete_receive(target, element);
        self.count_retired(id, (report, site), true);
        Some(())
    }
}
