//! An initiator's requests, taken strictly in order, and the replies that it is owed.

use std::collections::{BTreeMap, VecDeque};

use dpa_ucx::{Message, Offer, Peer, Transfer, Worker};
use rdmo_wire::{
    Batch, EXTENDED, MAX_PAYLOAD, Notice, Operation, PLAIN, Reason, Request, WINDOW, cost,
    flush_reply,
};

use crate::target::{Taken, Target};

/// More than an initiator that keeps to its window can have waiting.
const MAX_HELD: u64 = 2 * WINDOW + MAX_PAYLOAD as u64;
/// The replies that may wait for a round, and those that may wait for the initiator to read them.
const MAX_REPLIES: usize = 1 << 14;

/// A message that has not been worked through.
struct Parcel {
    is_batch: bool,
    header: Vec<u8>,
    payload: Result<Vec<u8>, Reason>,
    /// A payload that is still with the sender is fetched only when its turn comes.
    offer: Option<Offer>,
    fetching: Option<Transfer>,
    /// How much of a batch has been staged, once its header has been read.
    offset: Option<usize>,
    cost: u64,
    held: u64,
}

/// What to tell once `round` has landed: that the requests below `done` have, and why it is told.
struct Reply {
    round: u64,
    done: u64,
    flush: Result<u64, Reason>,
}

/// A target's receive queue.
pub(crate) struct Admission {
    pub target: u64,
    pub queue: u64,
    /// A queue that is being destroyed takes no more requests.
    pub is_open: bool,
}

pub(crate) struct Initiator {
    pub peer: Peer,
    pub address: Vec<u8>,
    pub admissions: Vec<Admission>,
    is_marked: bool,
    inbox: VecDeque<Parcel>,
    /// About the memory that the inbox takes.
    held: u64,
    /// The cost of all parcels that are through, and of those that it knows to be.
    taken: u64,
    told: u64,
    /// The number of the next request, and of the first that it does not know to have landed.
    next: u64,
    done: u64,
    /// After a refusal all is skipped, so that no later request lands and no later flush succeeds.
    is_halted: bool,
    /// The target of its last request, and the round that holds that.
    latest: Option<(u64, u64)>,
    replies: VecDeque<Reply>,
}

impl Initiator {
    pub fn new(peer: Peer, address: &[u8], is_marked: bool, is_halted: bool) -> Self {
        Self {
            peer,
            address: address.into(),
            admissions: Vec::new(),
            is_marked,
            inbox: VecDeque::new(),
            held: 0,
            taken: 0,
            told: 0,
            next: 0,
            done: 0,
            is_halted,
            latest: None,
            replies: VecDeque::new(),
        }
    }

    pub fn is_flooding(&self) -> bool {
        self.held > MAX_HELD
    }

    pub fn is_fetching(&self) -> bool {
        self.inbox.front().is_some_and(|it| it.fetching.is_some())
    }

    pub fn receive(&mut self, message: Message) {
        let len = message.announced().unwrap_or(message.payload.len());
        let payload = match self.inbox.back_mut() {
            // A flood gets this far only while another's fetch keeps the worker reading.
            Some(last) if self.held > 2 * MAX_HELD && last.payload == Err(Reason::Missed) => {
                return last.cost += cost(len);
            }
            _ if self.held > 2 * MAX_HELD => Err(Reason::Missed),
            _ if len > MAX_PAYLOAD => Err(Reason::TooLarge),
            _ => Ok(message.payload.to_vec()),
        };
        let held = cost(payload.as_ref().map_or(0, Vec::len));
        self.held += held;
        self.inbox.push_back(Parcel {
            is_batch: message.id == EXTENDED && self.is_marked,
            header: message.header.into(),
            offer: payload.is_ok().then(|| message.keep()).flatten(),
            payload,
            fetching: None,
            offset: None,
            cost: cost(len),
            held,
        });
    }

    fn owe(&mut self, flush: Result<u64, Reason>) {
        let (round, done) =
            (self.latest.map_or(0, |it| it.1), self.next + u64::from(flush.is_ok()));
        // One notice can answer all the flushes of a round.
        self.replies
            .pop_back_if(|last| self.is_marked && last.round == round && last.flush.is_ok());
        self.replies.push_back(Reply { round, done, flush });
    }

    /// It ends what came before as a flush would.
    fn refuse(&mut self, reason: Reason, targets: &mut BTreeMap<u64, Target>) {
        if !std::mem::replace(&mut self.is_halted, true) {
            if let Some((id, round)) = &mut self.latest
                && let Some(target) = targets.get_mut(id)
            {
                target.flush(None);
                *round = target.round();
            }
            self.owe(Err(reason));
        }
    }

    fn stage(
        &mut self,
        request: Request,
        targets: &mut BTreeMap<u64, Target>,
    ) -> Result<Taken, Reason> {
        let Request { target: id, fenced, operation } = request;
        // What it is owed must come from one target, or the replies could not be kept in order.
        let is_elsewhere = self.latest.is_some_and(|(last, round)| {
            last != id
                && (!self.replies.is_empty()
                    || targets.get(&last).is_some_and(|it| it.landed < round))
        });
        let is_open =
            self.admissions.iter().filter(|it| it.target == id).map(|it| it.is_open).max();
        let (target, is_open) = targets.get_mut(&id).zip(is_open).ok_or(Reason::NotAdmitted)?;
        let here = Some((id, target.round()));
        let taken = match operation {
            _ if !is_open || is_elsewhere || self.replies.len() >= MAX_REPLIES => Ok(Taken::Later),
            Operation::Flush { id } => {
                target.flush(None);
                self.latest = here;
                self.owe(Ok(id));
                Ok(Taken::Now)
            }
            _ if fenced && self.latest == here => Ok(Taken::Later),
            Operation::Append { record: [], .. } => Err(Reason::Malformed),
            Operation::Append { tail, tail_key, data_key, record } => {
                target.append(tail, tail_key, data_key, record)
            }
            Operation::Scatter(pieces) => target.scatter(pieces),
        };
        if taken != Ok(Taken::Later) {
            (self.latest, self.next) = (here, self.next + u64::from(taken.is_ok()));
        }
        taken
    }

    fn stage_parcel(
        &mut self,
        parcel: &mut Parcel,
        targets: &mut BTreeMap<u64, Target>,
    ) -> Result<Taken, Reason> {
        if parcel.is_batch && parcel.offset.is_none() {
            let Batch { first, resumes } = Batch::parse(&parcel.header)?;
            if resumes && first >> 63 == 0 {
                (self.is_halted, self.next) = (false, first);
            }
            parcel.offset = Some((first == self.next).then_some(0).ok_or(Reason::Missed)?);
        }
        let payload = parcel.payload.as_ref().map_err(|reason| *reason)?;
        match &mut parcel.offset {
            _ if self.is_halted => Ok(Taken::Now),
            None => self.stage(Request::parse(&parcel.header, payload)?, targets),
            Some(offset) => {
                let mut rest = &payload[*offset..];
                while let Some(request) = Batch::next_request(&mut rest) {
                    if self.stage(request?, targets)? == Taken::Later {
                        return Ok(Taken::Later);
                    }
                    *offset = payload.len() - rest.len();
                }
                Ok(Taken::Now)
            }
        }
    }

    /// Stages what it can of the oldest message, and says whether it is through with that.
    pub fn work(&mut self, ucx: &mut Worker, targets: &mut BTreeMap<u64, Target>) -> bool {
        let Some(mut parcel) = self.inbox.pop_front() else { return false };
        parcel.fetching = parcel.fetching.or_else(|| ucx.fetch(parcel.offer.take()?));
        if let Some(outcome) = parcel.fetching.as_ref().and_then(|it| ucx.outcome(it)) {
            (parcel.payload, parcel.fetching) = (outcome.map_err(|_| Reason::Missed), None);
        }
        match if parcel.fetching.is_some() {
            Ok(Taken::Later)
        } else {
            self.stage_parcel(&mut parcel, targets)
        } {
            Ok(Taken::Later) => {
                self.inbox.push_front(parcel);
                return false;
            }
            Ok(Taken::Now) => {}
            Err(reason) => self.refuse(reason, targets),
        }
        (self.taken, self.held) = (self.taken + parcel.cost, self.held - parcel.held);
        true
    }

    fn tell(
        &mut self,
        ucx: &mut Worker,
        flush: Option<Result<u64, Reason>>,
    ) -> dpa_ucx::Result<()> {
        let (id, header) = match flush {
            _ if self.is_marked => {
                self.told = self.taken;
                let refusal = flush.and_then(Result::err);
                (
                    EXTENDED,
                    Notice { taken: self.taken, done: self.done, refusal }.to_bytes().to_vec(),
                )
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

    /// Sends the replies that are due, and says whether the initiator still takes them.
    pub fn reply(&mut self, ucx: &mut Worker, targets: &BTreeMap<u64, Target>) -> bool {
        let landed =
            self.latest.and_then(|it| targets.get(&it.0)).map_or(0, |target| target.landed);
        while let Some(Reply { done, flush, .. }) =
            self.replies.pop_front_if(|it| it.round <= landed)
        {
            self.done = done;
            if self.tell(ucx, Some(flush)).is_err() {
                return false;
            }
        }
        let has_room = self.is_marked && self.taken - self.told >= WINDOW / 4;
        (!has_room || self.tell(ucx, None).is_ok()) && ucx.backlog(self.peer) < MAX_REPLIES
    }

    /// Ends the admissions that `which` picks. If work for their target was open, it has failed.
    pub fn expel(&mut self, ucx: &mut Worker, reason: Reason, which: impl Fn(&Admission) -> bool) {
        let Some(Admission { target, .. }) = self.admissions.extract_if(.., |it| which(it)).last()
        else {
            return;
        };
        let was_last = !self.admissions.iter().any(|it| it.target == target);
        if was_last && self.latest.take_if(|it| it.0 == target).is_some()
            || self.admissions.is_empty()
        {
            self.replies.clear();
            self.is_halted = true;
            self.tell(ucx, Some(Err(reason))).ok();
        }
    }

    pub fn close(self, ucx: &mut Worker) {
        for Parcel { offer, fetching, .. } in self.inbox {
            offer.into_iter().for_each(|it| ucx.decline(it));
            fetching.into_iter().for_each(|it| ucx.abandon(it));
        }
        ucx.close(self.peer);
    }
}
