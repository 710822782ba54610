//! Moves packets between queue pairs: by a call inside this process, or as frames over a link.

use super::connection::Peer;
use super::frame::{Frame, Message};
use super::queue_pair::{Body, Packet, PartSizes, Payload, Request, Resources};
use super::resources::{Outputs, split};
use super::{Qpn, RdmaLibrary};
use crate::base::prelude::*;
use crate::device::{Core, LibraryId};
use crate::fabric::{Fabric, Link};
use crate::memory::{Continuation, LARGE_COPY, Mmaps};

/// How many frames one connection sends before others, and the lock's waiters, get a turn.
const BURST: usize = 32;

#[inline(always)]
pub(super) fn send_frame(fabric: &mut Fabric, link: Id<Link>, to: Qpn, message: Message<'_>) {
    let mut bytes = fabric.begin_frame(link, RdmaLibrary::ID);
    Frame { to, message }.encode(&mut bytes);
    fabric.send(link, bytes);
}

impl RdmaLibrary {
    /// Sends a connection's flushed work, as far as it can go now. Says whether any went over a link.
    #[inline]
    pub(super) fn drive(&mut self, core: &mut Core, id: Qpn) -> bool {
        let Some(endpoint) = self.connections.find(id) else { return false };
        let (peer, (mmaps, mut out)) = (endpoint.attrs.peer, split(core));
        let has_sent = match peer.link {
            Some(link) => self.drive_link(mmaps, &mut out, id, link),
            None => self.drive_loopback(mmaps, &mut out, id, peer.id).map(|()| false),
        };
        // A card would read a kernel's data later, but NVIDIA's samples change it at once and expect the old value.
        if let Some((qp, res)) = self.open_qp(id, mmaps, &mut out)
            && res.rdma.is_on_dpa()
        {
            if res.attrs.copy.is_some() {
                qp.exempt_oldest_from_snapshot();
            }
            qp.snapshot(res.memory());
        }
        has_sent.unwrap_or_else(|error| {
            self.abort(core, id, error);
            false
        })
    }

    /// Hands each request straight to the peer's queue pair, and its reply straight back.
    #[inline(always)]
    fn drive_loopback(
        &mut self,
        mmaps: &Mmaps,
        out: &mut Outputs<'_>,
        id: Qpn,
        peer: Qpn,
    ) -> Result<()> {
        while let Some((qp, mut res)) = self.open_qp(id, mmaps, out) {
            res.attrs.copy.take_if(|copy| copy.is_finished());
            if res.attrs.copy.is_some() {
                break;
            }
            let Some(request) = qp.dispatch(&mut res, PartSizes { mtu: LARGE_COPY, lent: 0 })?
            else {
                break;
            };
            let Some((peer_qp, mut peer_res)) = self.open_qp(peer, mmaps, out) else { break };
            let reply = peer_qp.process(&mut peer_res, &request)?;
            let ack = peer_qp.take_ack_number();
            let Some((qp, mut res)) = self.open_qp(id, mmaps, out) else { break };
            match reply {
                Some(reply) => qp.process(&mut res, &reply).map(drop)?,
                None => qp.on_ack(&mut res, ack)?,
            }
            // A large part is copied outside the lock. The next part waits for that.
            res.attrs.copy =
                res.out.copies.submit(Continuation { library: Self::ID, token: id.raw() });
            if !qp.can_dispatch() {
                break;
            }
        }
        Ok(())
    }

    fn drive_link(
        &mut self,
        mmaps: &Mmaps,
        out: &mut Outputs<'_>,
        id: Qpn,
        link: Id<Link>,
    ) -> Result<bool> {
        let Some((qp, mut res)) = self.open_qp(id, mmaps, out) else { return Ok(false) };
        // A kernel may change its buffer as soon as its post has returned.
        let may_lend = !res.rdma.is_on_dpa() && res.out.fabric.shares_memory(link);
        let (lent, mut count) = (if may_lend { LARGE_COPY } else { 0 }, 0);
        while qp.can_dispatch() {
            // Failing work needs no room.
            let room = res.out.fabric.room(link).filter(|_| count < BURST);
            let Some(mtu) = room.or(qp.error().map(|_| 0)) else {
                res.out.fabric.has_pending = true;
                res.out.fabric.wake();
                if !self.blocked.contains(&id) {
                    self.blocked.push(id);
                }
                break;
            };
            let Some(packet) = qp.dispatch(&mut res, PartSizes { mtu, lent })? else { break };
            send_frame(res.out.fabric, link, res.attrs.peer.id, Message::Packet(packet));
            count += 1;
        }
        Ok(count > 0)
    }

    /// Sends a packet that needs no memory, such as an ACK.
    pub(super) fn send_packet(&mut self, core: &mut Core, to: Peer, packet: Packet<'_>) {
        match to.link {
            Some(link) => send_frame(&mut core.fabric, link, to.id, Message::Packet(packet)),
            None => self.on_packet(core, None, to.id, &packet),
        }
    }

    #[inline(always)]
    pub(super) fn receive_frame(&mut self, core: &mut Core, link: Id<Link>, payload: &[u8]) {
        match Frame::decode(payload) {
            Ok(Frame { to, message: Message::Packet(ref packet) }) => {
                self.on_packet(core, Some(link), to, packet)
            }
            Ok(Frame { to, message: Message::Control(from, control) }) => {
                self.on_control(core, to, Peer { link: Some(link), id: from }, control);
            }
            Err(error) => warn!("a peer's message is dropped: {error}"),
        }
    }

    fn on_packet(&mut self, core: &mut Core, link: Option<Id<Link>>, id: Qpn, packet: &Packet<'_>) {
        let (mmaps, mut out) = split(core);
        let Some((qp, mut res)) = self.open_qp(id, mmaps, &mut out) else { return };
        let (peer, was_ack_pending) = (res.attrs.peer, qp.is_ack_pending());
        if peer.link != link {
            return;
        }
        match (qp.process(&mut res, packet), link) {
            (Ok(Some(reply)), Some(link)) => {
                send_frame(res.out.fabric, link, peer.id, Message::Packet(reply))
            }
            (Ok(_), _) => {}
            (Err(error), _) => return self.abort(core, id, error),
        }
        let can_dispatch = qp.can_dispatch();
        // Reading a lent part takes long, and a kernel that has been woken is likely to reply.
        let is_quick =
            !matches!(packet.body, Body::Request(Request { data: Payload::Lent(_), .. }));
        res.out.fabric.is_batching = is_quick
            && res.out.dpa.scheduler.is_empty()
            && link.is_some_and(|link| res.out.fabric.shares_memory(link));
        if qp.is_ack_pending() {
            // A message is often answered, and the answer can carry the ACK.
            self.is_ack_urgent |=
                matches!(&packet.body, Body::Request(request) if !request.op.needs_receive());
            self.ack_pending.extend((!was_ack_pending).then_some(id));
            core.fabric.has_pending = true;
        }
        if can_dispatch {
            self.drive(core, id);
        }
    }

    /// Sends the ACKs that could not be piggybacked on another packet.
    #[inline]
    pub(super) fn flush_acks(&mut self, core: &mut Core) {
        self.is_ack_urgent = false;
        while let Some(id) = self.ack_pending.pop() {
            if let Some(endpoint) = self.connections.find_mut(id)
                && let Some(ack) = endpoint.qp.take_ack()
            {
                let peer = endpoint.attrs.peer;
                self.send_packet(core, peer, ack);
            }
        }
    }

    pub(super) fn transmit_pending(&mut self, core: &mut Core) -> bool {
        if self.is_ack_urgent {
            self.flush_acks(core);
        }
        let mut has_sent = false;
        for _ in 0..self.blocked.len() {
            let id = self.blocked.remove(0);
            has_sent |= self.drive(core, id);
        }
        if !self.ack_pending.is_empty() {
            core.fabric.has_pending = true;
        }
        has_sent || !self.ack_pending.is_empty()
    }
}
