//! What RDMA tells stall reports and strict mode when they ask.

use super::connection::Endpoint;
use super::queue_pair::QpState;
use super::{Qpn, Rdma, RdmaLibrary, Signaling, Work};
use crate::base::prelude::*;
use crate::device::Core;
use crate::memory::SgList;

impl RdmaLibrary {
    fn endpoints<'a>(&'a self, rdma: &'a Rdma) -> impl Iterator<Item = &'a Endpoint> {
        let all = rdma.peers.by_number.iter().chain(&rdma.peers.dc_responders);
        all.filter_map(|&id| self.connections.find(id))
    }

    /// Whether a context has the connection manager's callbacks, and connects by descriptors alone.
    pub(super) fn has_idle_callbacks(&self, rdma: &Rdma) -> bool {
        let is_by_descriptor =
            |end: &Endpoint| !end.attrs.uses_cm() && end.qp.state() != QpState::Init;
        rdma.is_running
            && rdma.settings.callbacks.is_some()
            && rdma.peers.listeners.is_empty()
            && !rdma.peers.by_number.is_empty()
            && self.endpoints(rdma).all(is_by_descriptor)
    }

    /// Whether a peer in another process could still cause a completion that is armed or polled.
    pub(super) fn has_live_remote_peer(&self, core: &Core, is_polled: bool) -> bool {
        let may_be_remote = |Endpoint { attrs, qp }: &Endpoint| match qp.state() {
            QpState::Init => attrs.early_peers.iter().all(|peer| peer.link.is_some()),
            state => state != QpState::Closed && attrs.peer.link.is_some(),
        };
        self.rdmas.iter().any(|(_, rdma)| {
            let is_noticed = is_polled
                || core.dpa.completion(rdma.completion).ok().is_none_or(|queue| queue.is_armed());
            is_noticed
                && (!rdma.peers.listeners.is_empty() || self.endpoints(rdma).any(may_be_remote))
        })
    }

    pub(super) fn name_work(&self, core: &Core, uses: impl Fn(&SgList) -> bool) -> Option<String> {
        self.rdmas.iter().filter(|(_, rdma)| rdma.is_running).find_map(|(id, rdma)| {
            let receive = rdma.srq.posted.iter().find(|receive| uses(&receive.buffer));
            let send = self.endpoints(rdma).find_map(|Endpoint { attrs, qp }| {
                // Another process may have had a kernel's data long before it acknowledges it.
                let has_left = |work: &Work| work.snapshot.is_some() && attrs.peer.link.is_some();
                qp.queue().iter().find(|work| uses(&work.local) && !has_left(work))
            });
            let (kind, site) = receive
                .map(|receive| ("receive", receive.site))
                .or(send.map(|work| (work.op.opcode.name(), work.site)))?;
            Some(format!("the {kind} posted{} on {id}", core.dpa.at_line(rdma.dpa, site)))
        })
    }

    pub(super) fn describe_contexts(&self, core: &Core, report: &mut StallReport) {
        let running = self.rdmas.iter().filter(|(_, rdma)| rdma.is_running);
        report.list("RDMA context", running, |(id, rdma)| {
            let mut line = format!("{id}: {} receives posted", rdma.srq.posted.len());
            if rdma.is_on_dpa() {
                line += &format!(", reports to {}", rdma.completion);
            }
            for Endpoint { attrs, qp } in self.endpoints(rdma).take(4) {
                let state = match (qp.error(), qp.state()) {
                    (Some(error), _) => format!(" ({error})"),
                    (None, QpState::Ready) => String::new(),
                    (None, _) => " (not connected)".into(),
                };
                let (posts, depth) = (qp.queue().len(), rdma.settings.send_queue);
                line += &format!("; connection {}{state} holds {posts}", attrs.public.number);
                line += &format!(" of {depth} posts, {} not flushed", posts - qp.submitted());
            }
            line
        });
        for (id, _) in self.rdmas.iter().filter(|(_, rdma)| self.has_idle_callbacks(rdma)) {
            report.add_cause(Cause::NoCallback, || {
                format!("{id} was connected by descriptors, so its \"established\" callback never comes: only the connection manager calls that")
            });
        }
        for (id, end) in self.connections.iter() {
            self.add_causes(core, id, end, report);
        }
    }

    fn add_causes(&self, core: &Core, id: Qpn, end: &Endpoint, report: &mut StallReport) {
        let Endpoint { attrs, qp } = end;
        let Some(rdma) = self.rdmas.find(attrs.rdma) else { return };
        let mut add = |cause, work: &Work, what: &str| {
            let by = if matches!(work.signal, Signaling::Task(_)) { " by the host" } else { "" };
            report.add_cause(cause, || {
                let at = core.dpa.at_line(rdma.dpa, work.site);
                format!("the {} posted{by}{at} on {} {what}", work.op.opcode.name(), attrs.rdma)
            });
        };
        if let Some(unflushed) = qp.queue().get(qp.submitted()) {
            add(Cause::NotFlushed, unflushed, "was never flushed");
        }
        let Some(oldest) = qp.queue().front().filter(|_| qp.submitted() > 0) else { return };
        if qp.state() != QpState::Ready {
            add(Cause::NotConnected, oldest, "waits for its peer to connect too");
        } else if let Some(peer) = self.local_peer(end).filter(|peer| peer.attrs.peer.id == id) {
            let what = format!("waits, since {} has no receive posted", peer.attrs.rdma);
            add(Cause::NoReceive, oldest, &what);
        }
    }
}
