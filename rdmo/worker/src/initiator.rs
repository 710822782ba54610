//! The worker's state for one initiator: its requests, processed strictly in order, and its pending
//! replies.

use std::collections::{BTreeMap, VecDeque};

use dpa_ucx::{Message, Peer, Rendezvous, Transfer, Worker};
use rdmo_wire::{
    Batch, EXTENDED, MAX_PAYLOAD, Notice, Operation, PLAIN, Reason, Request, WINDOW, cost,
    flush_reply,
};

use crate::target::{Staging, Target};

/// The limit on buffered bytes. An initiator that respects the window never reaches it.
const MAX_BUFFERED: u64 = 2 * WINDOW + MAX_PAYLOAD as u64;
/// The limit on replies that wait for a round, and separately on those that wait to be sent.
const MAX_REPLIES: usize = 1 << 14;

/// A received message that has not been fully staged.
struct Incoming {
    is_batch: bool,
    header: Vec<u8>,
    payload: Result<Vec<u8>, Reason>,
    /// A rendezvous payload is fetched only when its message reaches the front of the queue.
    rendezvous: Option<Rendezvous>,
    fetching: Option<Transfer>,
    /// How much of a batch has been staged, once its header has been read.
    offset: Option<usize>,
    /// The message's share of the flow-control window.
    cost: u64,
    /// The message's share of `Initiator::buffered`.
    buffered: u64,
}

/// A reply to send once `round` has completed.
struct Reply {
    round: u64,
    /// The requests with a lower sequence number will have completed by then.
    done: u64,
    /// The ID of the flush that this answers, or why a request was refused.
    flush: Result<u64, Reason>,
}

/// A receive queue, through which one initiator may reach one target.
pub(crate) struct ReceiveQueue {
    pub target: u64,
    pub id: u64,
    /// False once the queue is being destroyed. It then accepts no more requests.
    pub is_open: bool,
}

/// One round of one target.
#[derive(Clone, Copy, PartialEq)]
struct TargetRound {
    target: u64,
    round: u64,
}

pub(crate) struct Initiator {
    pub peer: Peer,
    pub address: Vec<u8>,
    pub queues: Vec<ReceiveQueue>,
    /// Whether the initiator's address has the mark, so that it uses batches and notices.
    is_marked: bool,
    inbox: VecDeque<Incoming>,
    /// Roughly how much memory `inbox` takes.
    buffered: u64,
    /// The total cost of the messages that have been consumed.
    consumed: u64,
    /// The value of `consumed` in the last notice.
    reported: u64,
    /// The sequence number of the next request.
    next: u64,
    /// The sequence number of the first request that no reply has acknowledged.
    done: u64,
    /// Set by a refusal. All requests are then skipped, so that no later one takes effect and no
    /// later flush succeeds.
    is_halted: bool,
    /// The round in which the last request was staged.
    last_request: Option<TargetRound>,
    replies: VecDeque<Reply>,
}

impl Initiator {
    pub fn new(peer: Peer, address: &[u8], is_marked: bool, is_halted: bool) -> Self {
        Self {
            peer,
            address: address.into(),
            queues: Vec::new(),
            is_marked,
            inbox: VecDeque::new(),
            buffered: 0,
            consumed: 0,
            reported: 0,
            next: 0,
            done: 0,
            is_halted,
            last_request: None,
            replies: VecDeque::new(),
        }
    }

    pub fn is_over_limit(&self) -> bool {
        self.buffered > MAX_BUFFERED
    }

    pub fn is_fetching(&self) -> bool {
        self.inbox.front().is_some_and(|message| message.fetching.is_some())
    }

    pub fn receive(&mut self, message: Message) {
        let len = message.rendezvous_len().unwrap_or(message.payload.len());
        let payload = match self.inbox.back_mut() {
            // The inbox grows this far only while another initiator's fetch keeps the worker polling.
            Some(last)
                if self.buffered > 2 * MAX_BUFFERED && last.payload == Err(Reason::Missed) =>
            {
                last.cost += cost(len);
                return;
            }
            _ if self.buffered > 2 * MAX_BUFFERED => Err(Reason::Missed),
            _ if len > MAX_PAYLOAD => Err(Reason::TooLarge),
            _ => Ok(message.payload.to_vec()),
        };
        let buffered = cost(payload.as_ref().map_or(0, Vec::len));
        self.buffered += buffered;
        self.inbox.push_back(Incoming {
            is_batch: message.id == EXTENDED && self.is_marked,
            header: message.header.into(),
            rendezvous: payload.is_ok().then(|| message.keep()).flatten(),
            payload,
            fetching: None,
            offset: None,
            cost: cost(len),
            buffered,
        });
    }

    fn queue_reply(&mut self, flush: Result<u64, Reason>) {
        let round = self.last_request.map_or(0, |last| last.round);
        let done = self.next + u64::from(flush.is_ok());
        // One notice can answer all the flushes of a round.
        self.replies
            .pop_back_if(|last| self.is_marked && last.round == round && last.flush.is_ok());
        self.replies.push_back(Reply { round, done, flush });
    }

    /// Halts the initiator. The error is reported once the earlier requests have been flushed.
    fn refuse(&mut self, reason: Reason, targets: &mut BTreeMap<u64, Target>) {
        if !std::mem::replace(&mut self.is_halted, true) {
            if let Some(last) = &mut self.last_request
                && let Some(target) = targets.get_mut(&last.target)
            {
                target.flush(None);
                last.round = target.staging_round();
            }
            self.queue_reply(Err(reason));
        }
    }

    fn stage(
        &mut self,
        request: Request,
        targets: &mut BTreeMap<u64, Target>,
    ) -> Result<Staging, Reason> {
        let Request { target: id, fenced, operation } = request;
        // All outstanding work must be for one target, or the replies could not be kept in order.
        let is_busy_elsewhere = self.last_request.is_some_and(|last| {
            last.target != id
                && (!self.replies.is_empty()
                    || targets
                        .get(&last.target)
                        .is_some_and(|other| other.completed_round < last.round))
        });
        // `None` if the initiator has no queue at this target, and otherwise whether any is open.
        let is_open =
            self.queues.iter().filter(|queue| queue.target == id).map(|queue| queue.is_open).max();
        let (target, is_open) = targets.get_mut(&id).zip(is_open).ok_or(Reason::NotAdmitted)?;
        let this_round = Some(TargetRound { target: id, round: target.staging_round() });
        let staging = match operation {
            _ if !is_open || is_busy_elsewhere || self.replies.len() >= MAX_REPLIES => {
                Ok(Staging::Retry)
            }
            Operation::Flush { id } => {
                target.flush(None);
                self.last_request = this_round;
                self.queue_reply(Ok(id));
                Ok(Staging::Done)
            }
            _ if fenced && self.last_request == this_round => Ok(Staging::Retry),
            Operation::Append { record: [], .. } => Err(Reason::Malformed),
            Operation::Append { tail, tail_key, data_key, record } => {
                target.append(tail, tail_key, data_key, record)
            }
            Operation::Scatter(pieces) => target.scatter(pieces),
        };
        if staging != Ok(Staging::Retry) {
            self.last_request = this_round;
            self.next += u64::from(staging.is_ok());
        }
        staging
    }

    fn stage_message(
        &mut self,
        message: &mut Incoming,
        targets: &mut BTreeMap<u64, Target>,
    ) -> Result<Staging, Reason> {
        if message.is_batch && message.offset.is_none() {
            let Batch { first, resumes } = Batch::parse(&message.header)?;
            if resumes && first >> 63 == 0 {
                self.is_halted = false;
                self.next = first;
            }
            if first != self.next {
                return Err(Reason::Missed);
            }
            message.offset = Some(0);
        }
        let payload = message.payload.as_ref().map_err(|reason| *reason)?;
        match &mut message.offset {
            _ if self.is_halted => Ok(Staging::Done),
            None => self.stage(Request::parse(&message.header, payload)?, targets),
            Some(offset) => {
                let mut rest = &payload[*offset..];
                while let Some(request) = Batch::next_request(&mut rest) {
                    if self.stage(request?, targets)? == Staging::Retry {
                        return Ok(Staging::Retry);
                    }
                    *offset = payload.len() - rest.len();
                }
                Ok(Staging::Done)
            }
        }
    }

    /// Stages as much as possible of the oldest message, and returns whether that consumed it.
    pub fn process_next(&mut self, ucx: &mut Worker, targets: &mut BTreeMap<u64, Target>) -> bool {
        let Some(mut message) = self.inbox.pop_front() else { return false };
        message.fetching = message.fetching.or_else(|| ucx.fetch(message.rendezvous.take()?));
        if let Some(outcome) = message.fetching.as_ref().and_then(|fetch| ucx.outcome(fetch)) {
            message.payload = outcome.map_err(|_| Reason::Missed);
            message.fetching = None;
        }
        let staging = match message.fetching {
            Some(_) => Ok(Staging::Retry),
            None => self.stage_message(&mut message, targets),
        };
        match staging {
            Ok(Staging::Retry) => {
                self.inbox.push_front(message);
                return false;
            }
            Ok(Staging::Done) => {}
            Err(reason) => self.refuse(reason, targets),
        }
        self.consumed += message.cost;
        self.buffered -= message.buffered;
        true
    }

    /// Sends the result of a flush or a refusal. With `None`, it only returns flow-control credits.
    fn send_reply(
        &mut self,
        ucx: &mut Worker,
        flush: Option<Result<u64, Reason>>,
    ) -> dpa_ucx::Result<()> {
        let (id, header) = match flush {
            _ if self.is_marked => {
                self.reported = self.consumed;
                let refusal = flush.and_then(Result::err);
                let notice = Notice { taken: self.consumed, done: self.done, refusal };
                (EXTENDED, notice.to_bytes().to_vec())
            }
            Some(Ok(id)) => (PLAIN, flush_reply(id).to_vec()),
            Some(Err(reason)) if !reason.is_final() => {
                let number = self.done;
                crate::warn(format_args!(
                    "an initiator gets no more replies, as its request {number} was refused: {reason}"
                ));
                return Ok(());
            }
            _ => return Ok(()),
        };
        ucx.send(self.peer, id, header.len(), header)
    }

    /// Sends the replies whose round has completed. Returns false if the initiator has failed or
    /// has stopped reading them.
    pub fn send_due_replies(&mut self, ucx: &mut Worker, targets: &BTreeMap<u64, Target>) -> bool {
        let target = self.last_request.and_then(|last| targets.get(&last.target));
        let completed_round = target.map_or(0, |target| target.completed_round);
        while let Some(Reply { done, flush, .. }) =
            self.replies.pop_front_if(|reply| reply.round <= completed_round)
        {
            self.done = done;
            if self.send_reply(ucx, Some(flush)).is_err() {
                return false;
            }
        }
        let credits_due = self.is_marked && self.consumed - self.reported >= WINDOW / 4;
        (!credits_due || self.send_reply(ucx, None).is_ok()) && ucx.backlog(self.peer) < MAX_REPLIES
    }

    /// Removes the receive queues that `select` picks. The initiator is halted with `reason` if that
    /// leaves it no queue at the target of its last request, or no queue at all.
    pub fn remove_queues(
        &mut self,
        ucx: &mut Worker,
        reason: Reason,
        select: impl Fn(&ReceiveQueue) -> bool,
    ) {
        let Some(ReceiveQueue { target, .. }) =
            self.queues.extract_if(.., |queue| select(queue)).last()
        else {
            return;
        };
        let was_last = !self.queues.iter().any(|queue| queue.target == target);
        if was_last && self.last_request.take_if(|last| last.target == target).is_some()
            || self.queues.is_empty()
        {
            self.replies.clear();
            self.is_halted = true;
            self.send_reply(ucx, Some(Err(reason))).ok();
        }
    }

    pub fn close(self, ucx: &mut Worker) {
        for Incoming { rendezvous, fetching, .. } in self.inbox {
            if let Some(rendezvous) = rendezvous {
                ucx.decline(rendezvous);
            }
            if let Some(transfer) = fetching {
                ucx.abandon(transfer);
            }
        }
        ucx.close(self.peer);
    }
}
