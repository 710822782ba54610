//! Gives a queue pair its context: memory, the shared receive queue, and where completions go.

use super::connection::{Attributes, Endpoint, Origin};
use super::queue_pair::{QueuePair, Resources};
use super::{Op, Opcode, Qpn, Rdma, RdmaLibrary, Receive, Signaling, Work, task};
use crate::base::observe::{self, Event};
use crate::base::prelude::*;
use crate::device::Core;
use crate::dpa::{Accelerator, Details, Element, ElementKind, Update, syndrome};
use crate::fabric::Fabric;
use crate::host::Host;
use crate::memory::{Bufs, Copies, MemoryAccess, Mmaps, Permissions, Reference, View};

/// What carrying out work changes. It is apart from the mmaps, which packets borrow.
pub(super) struct Outputs<'a> {
    pub bufs: &'a mut Bufs,
    pub copies: &'a mut Copies,
    pub fabric: &'a mut Fabric,
    pub host: &'a mut Host,
    pub dpa: &'a mut Accelerator,
    /// Whether events are wanted. The fast path makes it a constant, so that their code falls away.
    pub is_observed: bool,
}

#[inline(always)]
pub(super) fn split(core: &mut Core) -> (&Mmaps, Outputs<'_>) {
    let Core { mmaps, bufs, copies, fabric, host, dpa, .. } = core;
    (mmaps, Outputs { bufs, copies, fabric, host, dpa, is_observed: observe::is_on() })
}

pub(super) struct ContextResources<'a, 'o, 'm> {
    id: Qpn,
    pub attrs: &'a mut Attributes,
    pub rdma: &'a mut Rdma,
    mmaps: &'m Mmaps,
    pub out: &'a mut Outputs<'o>,
}

/// Names a message in a trace, by the connection that receives it and its sequence number.
pub(super) fn flow(receiver: Qpn, sequence: u32) -> u32 {
    (receiver.index() as u32 + 1) << 20 | sequence & 0xf_ffff
}

impl RdmaLibrary {
    /// A connection's queue pair, and what it needs of its context.
    #[inline(always)]
    pub(super) fn open_qp<'a, 'o, 'm>(
        &'a mut self,
        id: Qpn,
        mmaps: &'m Mmaps,
        out: &'a mut Outputs<'o>,
    ) -> Option<(&'a mut QueuePair, ContextResources<'a, 'o, 'm>)> {
        let Endpoint { attrs, qp } = self.connections.find_mut(id)?;
        let rdma = self.rdmas.find_mut(attrs.rdma)?;
        Some((qp, ContextResources { id, attrs, rdma, mmaps, out }))
    }
}

/// What a completion element calls a queue pair or a shared receive queue. It is never 0.
fn queue_number<T>(id: Id<T>) -> u32 {
    id.index() as u32 + 1
}

impl Rdma {
    /// Gives a kernel the completion of a receive.
    #[inline(always)]
    fn push_receive_element(&mut self, dpa: &mut Accelerator, element: Element) {
        if dpa.keeps_details {
            let qp = self.peers.by_number.get(element.user_data as usize);
            let (qpn, srqn) = (qp.map_or(0, |&id| queue_number(id)), queue_number(self.context));
            let wqe_counter = element.work_index as u16;
            dpa.describe_next(
                self.completion,
                Details { qpn, srqn, wqe_counter, ..Details::default() },
            );
        }
        self.srq.used = self.srq.used.wrapping_add(1);
        dpa.complete(self.completion, element);
    }

    /// Has the receive that was just posted report the loss of the last peer.
    #[cold]
    pub(super) fn fail_newest_receive(&mut self, core: &mut Core, id: Id<Rdma>) {
        if let Some((receive, error)) =
            self.srq.posted.pop_back().zip(self.srq.unreported_loss.take())
        {
            self.fail_receive(&mut split(core).1, id, receive, 0, error);
        }
    }

    #[cold]
    pub(super) fn fail_receive(
        &mut self,
        out: &mut Outputs<'_>,
        id: Id<Rdma>,
        receive: Receive,
        connection_number: u32,
        error: Error,
    ) {
        let Receive { task, work_index, site, .. } = receive;
        if let Some(task) = task {
            return out.host.complete_task(task, Err(task::status(error)));
        }
        let at = out.dpa.at_line(self.dpa, site);
        warn!("the receive posted{at} on {id} failed: {error} (connection {connection_number})");
        let element = Element {
            kind: ElementKind::ReceiveError,
            syndrome: error.syndrome().unwrap_or(syndrome::FLUSHED).into(),
            user_data: connection_number,
            work_index,
            site,
            ..Element::default()
        };
        self.push_receive_element(out.dpa, element);
    }
}

impl ContextResources<'_, '_, '_> {
    #[cold]
    fn emit_work_done(&self, sequence: u32, has_element: bool) {
        if self.rdma.is_on_dpa() {
            let element = has_element.then(|| self.out.dpa.next_element(self.rdma.completion));
            observe::emit(|| Event::WorkDone { queue: self.id.raw(), sequence, element });
        }
    }

    #[cold]
    fn emit_received(
        &self,
        mut buffers: observe::List<observe::Buffer>,
        site: u32,
        is_for_host: bool,
        op: &Op,
        flow: u32,
    ) {
        let (len, is_from_other_process) = (op.len, self.attrs.peer.link.is_some());
        observe::emit(|| Event::Received { len, flow, is_from_other_process, is_for_host });
        if !is_for_host && op.opcode == Opcode::Send {
            buffers.iter_mut().for_each(|(_, range)| range.end = range.end.min(range.start + len));
            let (queue, element) =
                (self.attrs.rdma.raw(), self.out.dpa.next_element(self.rdma.completion));
            observe::emit(|| Event::ReceiveDone { queue, buffers, site, element });
        }
    }

    /// Returns the syndrome of a kernel's work. A kernel sees no more than that, so the cause is
    /// printed, once for each connection.
    #[cold]
    fn report_failure(&mut self, work: &Work, error: &Error) -> u8 {
        let is_first = !std::mem::replace(&mut self.attrs.has_warned, true);
        if is_first {
            let (opcode, at) =
                (work.op.opcode.name(), self.out.dpa.at_line(self.rdma.dpa, work.site));
            let on = format!("connection {} of {}", self.attrs.public.number, self.attrs.rdma);
            warn!("the {opcode} posted{at} on {on} failed, as will all later work: {error}");
        }
        // A NIC learns that its peer is lost when the oldest work request runs out of retries.
        let has_timed_out = is_first && error.kind() == ConnectionAborted;
        error.syndrome().unwrap_or(if has_timed_out {
            syndrome::RETRY_EXCEEDED
        } else {
            syndrome::FLUSHED
        })
    }
}

impl<'m> Resources<'m> for ContextResources<'_, '_, 'm> {
    #[inline(always)]
    fn memory(&self) -> MemoryAccess<'m> {
        self.mmaps.access(self.rdma.function)
    }

    #[inline(always)]
    fn check_remote_access(&self, needed: Permissions) -> Result<()> {
        let granted = self.rdma.settings.permissions;
        granted.require(needed, format_args!("the target's {}", self.attrs.rdma))
    }

    fn access_event(&mut self, op: &Op) -> Result<u64> {
        let (event, dpa) = (self.out.dpa.exported_event(op.key)?, &mut *self.out.dpa);
        observe::emit(|| Event::PeerAccessed(event.raw()));
        match op.opcode {
            Opcode::EventGet => dpa.event_get(event),
            Opcode::EventSet(value) => dpa.event_update(event, Update::Set(value)),
            Opcode::EventAdd(value) => dpa.event_update(event, Update::Add(value)),
            other => Err(error!(InvalidValue, "a {} is no operation on an event", other.name())),
        }
    }

    #[inline(always)]
    fn check_receive(&mut self) -> bool {
        let has_receive = !self.rdma.srq.posted.is_empty();
        if !has_receive && !std::mem::replace(&mut self.attrs.has_sent_rnr, true) {
            self.rdma.srq.rnr_waiters.push_back(self.id);
        }
        has_receive
    }

    #[inline(always)]
    fn next_receive(&self) -> Option<&Receive> {
        self.rdma.srq.posted.front()
    }

    #[inline(always)]
    fn take_receive(&mut self) -> Option<Receive> {
        self.rdma.srq.posted.pop_front()
    }

    fn note_retry(&mut self, work: &Work) {
        if !self.rdma.has_retry_count {
            let (rdma, dpa) = (self.attrs.rdma.raw(), self.rdma.dpa.raw());
            observe::emit(|| Event::RetriedByDefault { rdma, dpa, site: work.site });
        }
    }

    fn copy_part(&mut self, to: View<'_>, from: View<'_>) -> Result<()> {
        self.out.copies.copy(to, from)
    }

    fn read_lent(&mut self, from: Reference, to: View<'_>) -> bool {
        let borrower = self.attrs.peer.link.and_then(|link| self.out.fabric.borrower(link));
        borrower.is_some_and(|borrower| borrower.read(from, to))
    }

    #[inline(always)]
    fn complete_send(&mut self, sequence: u32, work: &Work, outcome: Result<()>) {
        if self.out.is_observed {
            self.emit_work_done(sequence, work.signal == Signaling::Always || outcome.is_err());
        }
        let (kind, syndrome) = match (work.signal, outcome) {
            (Signaling::Task(task), outcome) => {
                return task::complete_send(self.out, task, &work.op, outcome);
            }
            (Signaling::OnError, Ok(())) => return,
            (Signaling::Always, Ok(())) => (ElementKind::Sent, 0),
            (Signaling::Always | Signaling::OnError, Err(error)) => {
                (ElementKind::SendError, self.report_failure(work, &error).into())
            }
        };
        let (user_data, site) = (self.attrs.public.number, work.site);
        let work_index = sequence & (self.rdma.settings.send_queue - 1);
        let element = Element { kind, syndrome, user_data, work_index, site, ..Element::default() };
        if self.out.dpa.keeps_details {
            let (qpn, opcode, wqe_counter) =
                (queue_number(self.id), work.op.mlx5_opcode(), sequence as u16);
            self.out.dpa.describe_next(
                self.rdma.completion,
                Details { qpn, opcode, wqe_counter, ..Details::default() },
            );
        }
        self.out.dpa.complete(self.rdma.completion, element);
    }

    #[inline(always)]
    fn complete_receive(&mut self, receive: Receive, sequence: u32, outcome: Result<&Op>) {
        let op = match outcome {
            Ok(op) => op,
            Err(error) => {
                let Attributes { rdma, public, .. } = &*self.attrs;
                return self.rdma.fail_receive(self.out, *rdma, receive, public.number, error);
            }
        };
        let (len, flow) = (op.len, flow(self.id, sequence));
        if self.out.is_observed {
            self.emit_received(
                receive.buffer.to_buffers(),
                receive.site,
                receive.task.is_some(),
                op,
                flow,
            );
        }
        if let Some(task) = receive.task {
            let from = match self.attrs.origin {
                Origin::DcResponder(exported) => exported,
                _ => self.id,
            };
            return task::complete_receive(self.out, task, from, op);
        }
        let kind = match (op.opcode, op.immediate) {
            (Opcode::Write, _) => ElementKind::ReceivedWriteImmediate,
            (_, Some(_)) => ElementKind::ReceivedImmediate,
            (_, None) => ElementKind::Received,
        };
        let (user_data, immediate) = (self.attrs.public.number, op.immediate.unwrap_or(0));
        let (bytes, Receive { work_index, site, .. }) = (len as u32, receive);
        let element =
            Element { kind, syndrome: 0, user_data, immediate, work_index, bytes, site, flow };
        self.rdma.push_receive_element(self.out.dpa, element);
    }
}
