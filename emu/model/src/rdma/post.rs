//! Posting to send queues and to the receive queue, for kernels and for the host's tasks.

use super::connection::{Endpoint, Peer};
use super::queue_pair::QpState;
use super::resources::{flow, split};
use super::{Qpn, Rdma, RdmaLibrary, Receive, Signaling, Work};
use crate::base::inject::{self, Fault};
use crate::base::observe::{self, Event, Post};
use crate::base::prelude::*;
use crate::device::{Core, LibraryId};
use crate::host::Task;
use crate::memory::{Continuation, SgList};

pub(super) const RAISE_SEND_DEPTH: &str =
    "`RdmaOptions::send_depth` or `doca_rdma_set_send_queue_size` sets that";
const RAISE_RECEIVE_DEPTH: &str =
    "`RdmaOptions::receive_depth` or `doca_rdma_set_recv_queue_size` sets that";

impl Endpoint {
    /// The event of `work`, which is about to be posted to this connection of `rdma`.
    fn to_event(&self, id: Qpn, rdma: &Rdma, work: &Work, is_flushed: bool) -> Event {
        let (peer, sequence) = (self.attrs.peer, self.qp.next_sequence());
        let local = |is_wanted: bool| {
            if is_wanted { work.local.to_buffers() } else { observe::List::new() }
        };
        let is_received_here = peer.link.is_none() && work.op.needs_receive();
        Event::Posted(Post {
            queue: id.raw(),
            depth: rdma.settings.send_queue,
            sequence,
            name: work.op.opcode.name(),
            len: work.op.len,
            sources: local(work.op.carries_data()),
            destinations: local(!work.op.carries_data()),
            task: if let Signaling::Task(task) = work.signal { Some(task.raw()) } else { None },
            completion: rdma.completion.raw(),
            is_signaled: work.signal != Signaling::OnError,
            is_flushed,
            site: work.site,
            flow: is_received_here.then(|| flow(peer.id, sequence)),
        })
    }
}

impl RdmaLibrary {
    /// Queues a work request. It is held back until this or later work on the context has `flush`.
    #[inline(always)]
    pub fn post_send(&mut self, core: &mut Core, id: Qpn, work: Work, flush: bool) -> Result<()> {
        // Debugging tools and injected faults act on the general path.
        let is_plain = flush && !observe::is_on() && !inject::is_planned();
        if is_plain && self.send_directly(core, id, &work).is_some() {
            core.dpa.scheduler.count_progress();
            return Ok(());
        }
        self.enqueue(core, id, work, flush)
    }

    /// Takes the fast path, if the connection and the work allow it.
    #[inline(always)]
    fn send_directly(&mut self, core: &mut Core, id: Qpn, work: &Work) -> Option<()> {
        let (mmaps, mut out) = split(core);
        out.is_observed = false;
        let (qp, res) = self.open_qp(id, mmaps, &mut out)?;
        let Peer { link: None, id: peer } = res.attrs.peer else { return None };
        if !res.rdma.peers.unflushed.is_empty() {
            return None;
        }
        let from = qp.direct_source(&res, work)?;
        let (peer_qp, mut peer_res) = self.open_qp(peer, mmaps, &mut out)?;
        peer_qp.accept(&mut peer_res, &work.op, from)?;
        let (qp, mut res) = self.open_qp(id, mmaps, &mut out)?;
        qp.complete_direct(&mut res, work);
        Some(())
    }

    #[inline(never)]
    fn enqueue(&mut self, core: &mut Core, id: Qpn, work: Work, flush: bool) -> Result<()> {
        let Endpoint { attrs, qp } = self.connections.get(id)?;
        let (owner, number, posts) = (attrs.rdma, attrs.public.number, qp.queue().len());
        let has_peer = qp.state() != QpState::Init;
        require!(NotConnected, has_peer, "connection {number} of {owner} is not connected")?;
        require!(
            Full,
            !qp.is_full(),
            "the send queue of {owner} is full: it holds {posts}. {RAISE_SEND_DEPTH}"
        )?;
        work.op.check_len()?;
        core.dpa.scheduler.count_progress();
        if Fault::Disconnect.should_inject() {
            let error = ConnectionAborted.because("DPA_EMU_FAULT has broken the connection");
            self.abort(core, id, error);
        }
        let (endpoint, rdma) = (self.connections.get_mut(id)?, self.rdmas.get_mut(owner)?);
        observe::emit(|| endpoint.to_event(id, rdma, &work, flush));
        let qp = &mut endpoint.qp;
        let is_first_unflushed = qp.submitted() == qp.queue().len();
        qp.post(work);
        if flush && rdma.peers.unflushed.is_empty() {
            self.flush_connection(core, id);
            return Ok(());
        }
        rdma.peers.unflushed.extend(is_first_unflushed.then_some(id));
        if flush { self.flush_context(core, owner) } else { Ok(()) }
    }

    /// Lets all the work that was held back go.
    pub(super) fn flush_context(&mut self, core: &mut Core, id: Id<Rdma>) -> Result<()> {
        for connection in std::mem::take(&mut self.rdmas.get_mut(id)?.peers.unflushed) {
            self.flush_connection(core, connection);
        }
        Ok(())
    }

    #[inline(always)]
    fn flush_connection(&mut self, core: &mut Core, id: Qpn) {
        let Some(endpoint) = self.connections.find_mut(id) else { return };
        endpoint.qp.ring_doorbell();
        if let Some(deferred) = &mut core.deferred
            && let Some(rdma) = self.rdmas.find(endpoint.attrs.rdma).filter(|rdma| rdma.is_on_dpa())
        {
            endpoint.qp.snapshot(core.mmaps.access(rdma.function));
            let work = Continuation { library: Self::ID, token: id.raw() };
            if !deferred.contains(&work) {
                deferred.push(work);
            }
        } else {
            self.drive(core, id);
        }
    }

    #[inline(always)]
    pub fn post_receive(
        &mut self,
        core: &mut Core,
        id: Id<Rdma>,
        buffer: SgList,
        task: Option<Id<Task>>,
        site: u32,
    ) -> Result<()> {
        let rdma = self.running(id)?;
        let depth = rdma.settings.receive_queue;
        // The host's receives are limited by its number of tasks.
        let has_room = task.is_some() || rdma.srq.posted.len() < depth as usize;
        require!(
            Full,
            has_room,
            "the receive queue of {id} is full: it holds {depth}. {RAISE_RECEIVE_DEPTH}"
        )?;
        let work_index = rdma.srq.post_count & (depth - 1);
        rdma.srq.post_count = rdma.srq.post_count.wrapping_add(1);
        // Queued first, since a receive that a call may take by reference is built in memory and then copied.
        rdma.srq.posted.push_back(Receive { buffer, task, work_index, site });
        if rdma.srq.unreported_loss.is_some() {
            rdma.fail_newest_receive(core, id);
            return Ok(());
        }
        if !rdma.srq.rnr_waiters.is_empty() {
            self.resume_senders(core, id);
        }
        Ok(())
    }

    /// Tells the peers that have had an RNR NAK to send again, for as long as there is a receive.
    #[inline(never)]
    fn resume_senders(&mut self, core: &mut Core, id: Id<Rdma>) {
        while let Some(rdma) = self.rdmas.find_mut(id)
            && !rdma.srq.posted.is_empty()
            && let Some(waiter) = rdma.srq.rnr_waiters.pop_front()
        {
            if let Some(endpoint) =
                self.connections.find_mut(waiter).filter(|found| found.qp.state() == QpState::Ready)
            {
                endpoint.attrs.has_sent_rnr = false;
                let (peer, packet) = (endpoint.attrs.peer, endpoint.qp.receiver_ready());
                self.send_packet(core, peer, packet);
            }
        }
    }

    /// Only checks the count. Reposting does not depend on it, since NVIDIA's samples never call it.
    pub fn acknowledge_receives(&mut self, id: Id<Rdma>, count: u32) -> Result<()> {
        let rdma = self.running(id)?;
        let open = rdma.srq.used.wrapping_sub(rdma.srq.acknowledged);
        let what = format_args!("{count} receives of {id} were acknowledged");
        require!(InvalidValue, count <= open, "{what}, but only {open} had been used")?;
        rdma.srq.acknowledged = rdma.srq.acknowledged.wrapping_add(count);
        Ok(())
    }
}
