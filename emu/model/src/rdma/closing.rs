//! The end of a connection, and what becomes of the work and the receives that depended on it.

use super::connection::{Endpoint, Origin, Peer};
use super::queue_pair::QpState;
use super::resources::split;
use super::{Qpn, Rdma, RdmaLibrary};
use crate::base::prelude::*;
use crate::device::Core;
use crate::dpa::Dpa;
use crate::fabric::Link;
use crate::host::ConnectionNews::{Disconnected, Failed};

pub(super) const PEER_CLOSED: &str = "the peer has closed the connection";

impl RdmaLibrary {
    /// Ends a connection for the program. Its pending work fails. Doing so again does nothing.
    pub fn disconnect(&mut self, core: &mut Core, id: Qpn) -> Result<()> {
        let Endpoint { attrs, qp } = self.connections.get(id)?;
        let (rdma, state) = (attrs.rdma, qp.state());
        if state != QpState::Closed {
            let error = ConnectionReset.because("this side has closed the connection");
            self.close_and_notify(core, id, "", &error);
        }
        if !matches!(state, QpState::Init | QpState::Closed) {
            let error = ConnectionReset.because("this side has closed its last connection");
            self.fail_srq_if_no_peers(core, rdma, error);
        }
        self.free_number(id)
    }

    /// Lets a new connection take the number of a closed one that the program is done with.
    pub(super) fn free_number(&mut self, id: Qpn) -> Result<()> {
        let attrs = &self.connections.get(id)?.attrs;
        self.rdmas.get_mut(attrs.rdma)?.peers.free_numbers.insert(attrs.public.number);
        Ok(())
    }

    /// Closes a connection, and tells its peer `why`, which is empty if nothing is wrong.
    pub(super) fn close_and_notify(&mut self, core: &mut Core, id: Qpn, why: &str, error: &Error) {
        let Some(Endpoint { attrs, qp }) = self.connections.find_mut(id) else { return };
        let is_connected = !matches!(qp.state(), QpState::Init | QpState::Closed);
        let mut peers = std::mem::take(&mut attrs.early_peers);
        peers.extend((is_connected && attrs.peer.id != Id::NULL).then_some(attrs.peer));
        let ack = qp.take_ack_number();
        self.close(core, id, error);
        for peer in peers {
            self.send_close(core, id, peer, ack, why);
        }
    }

    fn close(&mut self, core: &mut Core, id: Qpn, error: &Error) {
        let is_open = |end: &&Endpoint| end.qp.state() != QpState::Closed;
        let Some(end) = self.connections.find(id).filter(is_open) else { return };
        // Buffers are about to go back to the program, so neither end may go on copying.
        let peer = self.local_peer(end).filter(|peer| peer.attrs.peer.id == id);
        let ends = [Some(end), peer].into_iter();
        ends.filter_map(|end| end?.attrs.copy.as_ref()).for_each(|copy| copy.cancel());

        let (mmaps, mut out) = split(core);
        let Some((qp, mut res)) = self.open_qp(id, mmaps, &mut out) else { return };
        res.rdma.peers.open -= 1;
        res.rdma.peers.unconnected -= usize::from(qp.state() == QpState::Init);
        res.attrs.address_use = None;
        if res.rdma.is_on_dpa() && !res.rdma.is_running {
            if let Some(first) = qp.queue().get(qp.submitted()) {
                let (rdma, count) = (res.attrs.rdma, qp.queue().len() - qp.submitted());
                let at = res.out.dpa.at_line(res.rdma.dpa, first.site);
                let posts = format!("{count} posts that were never flushed");
                finding!("{rdma} is stopped with {posts}, the first made{at}");
            }
            qp.discard();
        }
        qp.close(&mut res, error);
        observe::emit(|| observe::Event::QueueClosed(id.raw()));
        if let Origin::DcResponder(_) = res.attrs.origin {
            res.rdma.peers.dc_responders.retain(|&other| other != id);
            self.connections.remove(id).ok();
        }
        self.drive(core, id);
        CHANGED.notify_all();
    }

    /// Closes a connection that the program did not ask to close, and tells the program.
    pub(super) fn fail_locally(&mut self, core: &mut Core, id: Qpn, error: Error) {
        let Some(Endpoint { attrs, qp }) = self.connections.find(id) else { return };
        let (rdma, state, uses_cm) = (attrs.rdma, qp.state(), attrs.uses_cm());
        self.close(core, id, &error);
        match state {
            QpState::Closed => return,
            QpState::Ready if uses_cm => self.push_cm_event(core, id, Disconnected),
            _ if uses_cm => return self.push_cm_event(core, id, Failed),
            _ => {}
        }
        self.fail_srq_if_no_peers(core, rdma, error);
    }

    /// Loses a connection on which this side cannot go on, and tells the peer too.
    #[cold]
    pub(super) fn abort(&mut self, core: &mut Core, id: Qpn, error: Error) {
        let Some(Endpoint { attrs, qp }) = self.connections.find_mut(id) else { return };
        let (peer, ack) = (attrs.peer, qp.take_ack_number());
        self.send_close(core, id, peer, ack, &format!("the peer has broken off: {error}"));
        self.fail_locally(core, id, error);
    }

    pub(super) fn on_close(&mut self, core: &mut Core, id: Qpn, from: Peer, ack: u32, why: &str) {
        let (mmaps, mut out) = split(core);
        let Some((qp, mut res)) = self.open_qp(id, mmaps, &mut out) else { return };
        res.attrs.early_peers.retain(|&peer| peer != from);
        // A connection that has not been accepted knows only the link to its peer.
        let is_peer = [from, Peer { id: Id::NULL, ..from }].contains(&res.attrs.peer);
        if is_peer && !matches!(qp.state(), QpState::Init | QpState::Closed) {
            // Work that the peer did before it left has not failed.
            qp.on_ack(&mut res, ack).ok();
            let error = match why {
                "" => ConnectionReset.because(PEER_CLOSED),
                why => ConnectionAborted.because(why),
            };
            self.fail_locally(core, id, error);
        }
    }

    fn fail_all(&mut self, core: &mut Core, why: &str, is_lost: impl Fn(&Self, &Endpoint) -> bool) {
        let lost = self.connections.iter().filter(|(_, end)| is_lost(self, end));
        for id in Vec::from_iter(lost.map(|(id, _)| id)) {
            self.fail_locally(core, id, ConnectionAborted.because(why));
        }
    }

    /// Fails the host's connections to a DPA context that has faulted, so that nobody waits for its messages.
    pub(super) fn fail_host_peers(&mut self, core: &mut Core, base: Id<Dpa>, cause: &str) {
        let mut faulted = core.dpa.dpa_ids();
        faulted.retain(|&dpa| core.dpa.base_of(dpa) == Ok(base));
        let why = format!("the peer's DPA has stopped: {}", cause.lines().next().unwrap_or(""));
        self.fail_all(core, &why, |library, end| {
            let dpa = |end: &Endpoint| library.rdma(end.attrs.rdma).map_or(Id::NULL, |of| of.dpa);
            let peer = library.local_peer(end);
            dpa(end) == Id::NULL && peer.is_some_and(|peer| faulted.contains(&dpa(peer)))
        });
    }

    /// Ends all the connections that went over a link.
    pub(super) fn fail_link(&mut self, core: &mut Core, link: Id<Link>, why: &str) {
        for end in self.connections.values_mut() {
            end.attrs.early_peers.retain(|peer| peer.link != Some(link));
        }
        self.fail_all(core, why, |_, end| end.attrs.peer.link == Some(link));
    }

    /// Fails the posted receives of a context that has no peer left. Later ones wait for a new peer.
    pub(super) fn fail_srq_if_no_peers(&mut self, core: &mut Core, id: Id<Rdma>, error: Error) {
        let Some(rdma) = self.rdmas.find_mut(id).filter(|rdma| rdma.is_running) else { return };
        let (peers, is_listening) = (&rdma.peers, !rdma.peers.listeners.is_empty());
        // NVIDIA's samples treat a flushed receive as an error. So an orderly disconnect flushes the queue only
        // for a context that uses the connection manager and is not listening.
        let should_flush =
            error.kind() != ConnectionReset || (rdma.settings.callbacks.is_some() && !is_listening);
        if should_flush && peers.open == peers.unconnected && !peers.by_number.is_empty() {
            // A host that is between two receives from its only peer must not miss the loss.
            let has_one_peer = !rdma.is_on_dpa() && !is_listening && rdma.settings.connections == 1;
            let is_unreported = has_one_peer && peers.open == 0 && rdma.srq.posted.is_empty();
            rdma.srq.unreported_loss = is_unreported.then(|| error.clone());
            for receive in std::mem::take(&mut rdma.srq.posted) {
                rdma.fail_receive(&mut split(core).1, id, receive, 0, error.clone());
            }
        }
    }
}
