//! What kernels do with the producers and consumers of a message queue.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::{ComchLibrary, Consumer, DEFAULT_QUEUE, MessageQueue, Parent, Producer};
use crate::base::observe::{Event, List, Post};
use crate::base::prelude::*;
use crate::device::{Core, LibraryId};
use crate::dpa::{Completion, Details, Dpa, Element, ElementKind, syndrome};
use crate::memory::{Continuation, Permissions, Segment, SgList};

/// Two owners report that a card drops a longer copy.
const LONGEST_COPY: u64 = 8192;
/// One reports that it also drops one that is longer than this, and no multiple of it.
const COPY_UNIT: u64 = 128;
/// One aligns a copy's addresses to this.
const COPY_ALIGNMENT: u64 = 64;

/// A message that a kernel posts.
pub struct KernelSend {
    /// The number of its consumer.
    pub consumer: u32,
    /// The destination and the source of a copy that comes before it.
    pub copy: Option<[Segment; 2]>,
    pub immediate: SmallVec<[u8; 32]>,
    pub is_signaled: bool,
    /// The address of the call that posted it.
    pub site: u32,
}

/// The send queue of a producer on the DPA.
pub(super) struct SendQueue {
    /// Null until its data path has been given to the DPA.
    pub dpa: Id<Dpa>,
    pub size: u32,
    pub completion: Option<(Id<Completion>, Use)>,
    /// The sends that have not ended, oldest first.
    pub posted: VecDeque<KernelSend>,
    /// How many of those have been flushed.
    pub flushed: usize,
    /// How many sends have ended, which is the sequence number of the oldest.
    completed: u32,
    /// A send has failed, as will all later ones.
    has_failed: bool,
}

impl Default for SendQueue {
    fn default() -> Self {
        let (dpa, posted) = (Id::NULL, VecDeque::new());
        Self {
            dpa,
            size: DEFAULT_QUEUE,
            completion: None,
            posted,
            flushed: 0,
            completed: 0,
            has_failed: false,
        }
    }
}

/// Refuses a copy that a card would drop, and cautions about one that it might.
fn check_copy(core: &Core, dpa: Id<Dpa>, site: u32, [to, from]: [Segment; 2]) -> Result<()> {
    let len = from.len;
    require!(
        InvalidValue,
        len <= LONGEST_COPY && (len <= COPY_UNIT || len.is_multiple_of(COPY_UNIT)),
        "owners report that a card silently drops a copy of {len} bytes, with no completion and no error: \
         the length must be at most {COPY_UNIT}, or a multiple of {COPY_UNIT} up to {LONGEST_COPY}"
    )?;
    if observe::is_on()
        && report::is_strict()
        && !(to.address | from.address).is_multiple_of(COPY_ALIGNMENT)
    {
        let at = core.dpa.at_line(dpa, site);
        report::caution(format!(
            "the copy posted{at} has an address that is no multiple of {COPY_ALIGNMENT}. One owner aligns both addresses, though another does not"
        ));
    }
    Ok(())
}

impl SendQueue {
    pub fn start(&mut self, core: &mut Core, id: Id<Producer>) -> Result<()> {
        require!(
            BadState,
            self.dpa != Id::NULL,
            "{id} has no data path: call doca_ctx_set_datapath_on_dpa"
        )?;
        let lacking = || {
            error!(
                BadState,
                "{id} has no completion: call doca_comch_producer_dpa_completion_attach"
            )
        };
        let &(completion, _) = self.completion.as_ref().ok_or_else(lacking)?;
        let owner = core.dpa.started_completion(completion)?.owner();
        require!(
            InvalidValue,
            owner == self.dpa,
            "{completion} belongs to {owner}, not to {}",
            self.dpa
        )?;
        self.has_failed = false;
        Ok(())
    }

    pub fn stop(&mut self, core: &Core, id: Id<Producer>) {
        if let Some(send) = self.posted.get(self.flushed) {
            let (unflushed, at) =
                (self.posted.len() - self.flushed, core.dpa.at_line(self.dpa, send.site));
            finding!(
                "{id} is stopped with {unflushed} sends that were never flushed, the first posted{at}"
            );
        }
        (self.posted, self.flushed) = (VecDeque::new(), 0);
        observe::emit(|| Event::QueueClosed(id.raw()));
    }

    fn completion(&self) -> Id<Completion> {
        self.completion.as_ref().map_or(Id::NULL, |&(id, _)| id)
    }

    /// The event of `send`, which is about to be posted.
    fn to_event(&self, id: Id<Producer>, send: &KernelSend, is_flushed: bool) -> Event {
        let buffers = |index: usize| {
            send.copy.map_or(List::new(), |copy| SgList::One(copy[index]).to_buffers())
        };
        Event::Posted(Post {
            queue: id.raw(),
            depth: self.size,
            sequence: self.completed.wrapping_add(self.posted.len() as u32),
            name: if send.copy.is_some() { Post::COPY } else { "Comch send" },
            len: send.copy.map_or(send.immediate.len() as u64, |[_, from]| from.len),
            destinations: buffers(0),
            sources: buffers(1),
            completion: self.completion().raw(),
            is_signaled: send.is_signaled,
            is_flushed,
            site: send.site,
            ..Post::default()
        })
    }

    /// Ends the oldest send, which has been taken from the queue.
    fn complete(
        &mut self,
        core: &mut Core,
        id: Id<Producer>,
        send: &KernelSend,
        outcome: Result<()>,
    ) {
        let (sequence, completion, site) = (self.completed, self.completion(), send.site);
        self.completed = sequence.wrapping_add(1);
        let has_element = send.is_signaled || outcome.is_err();
        observe::emit(|| Event::WorkDone {
            queue: id.raw(),
            sequence,
            element: has_element.then(|| core.dpa.next_element(completion)),
        });
        let (kind, syndrome) = match outcome {
            Ok(()) if !has_element => return,
            Ok(()) => (ElementKind::Sent, 0),
            Err(_) if std::mem::replace(&mut self.has_failed, true) => {
                (ElementKind::SendError, syndrome::FLUSHED)
            }
            Err(error) => {
                let on_card = match error.kind() {
                    IoFailed => {
                        ". An owner reports that a card gives no completion for this, and that the producer hangs"
                    }
                    _ => "",
                };
                warn!(
                    "the send posted{} on {id} failed, as will all later ones: {error}{on_card}",
                    core.dpa.at_line(self.dpa, site)
                );
                (ElementKind::SendError, syndrome::LOCAL_PROTECTION)
            }
        };
        if core.dpa.keeps_details {
            core.dpa.describe_next(completion, Details::default());
        }
        core.dpa.complete(
            completion,
            Element { kind, syndrome: syndrome.into(), site, ..Element::default() },
        );
    }
}

impl ComchLibrary {
    fn running_on_dpa(&self, id: Id<Producer>) -> Result<(Id<MessageQueue>, &SendQueue)> {
        match self.producers.get(id)? {
            Producer {
                is_running: true,
                parent: Parent::Queue(queue),
                on_dpa: Some(sends),
                ..
            } => Ok((*queue, sends)),
            _ => Err(error!(BadState, "{id} is not running on the DPA")),
        }
    }

    fn send_queue(&mut self, id: Id<Producer>) -> Option<&mut SendQueue> {
        self.producers.find_mut(id)?.on_dpa.as_mut()
    }

    pub fn dpa_of_producer(&self, id: Id<Producer>) -> Result<Id<Dpa>> {
        Ok(self.running_on_dpa(id)?.1.dpa)
    }

    pub fn dpa_of_consumer(&self, id: Id<Consumer>) -> Result<Id<Dpa>> {
        let Consumer { is_running, on_dpa, .. } = self.consumers.get(id)?;
        let on_dpa = on_dpa.as_ref().filter(|_| *is_running);
        on_dpa
            .map(|on_dpa| on_dpa.dpa)
            .ok_or_else(|| error!(BadState, "{id} is not running on the DPA"))
    }

    pub fn post_receives(&mut self, core: &mut Core, id: Id<Consumer>, count: u32) -> Result<()> {
        let Consumer { parent, on_dpa: Some(on_dpa), .. } = self.consumers.get_mut(id)? else {
            return Ok(());
        };
        let (parent, posted, most) = (*parent, on_dpa.receives, on_dpa.most_receives);
        require!(
            Full,
            count <= most - posted,
            "{id} holds {most} receives and has {posted}, so {count} more do not fit"
        )?;
        on_dpa.receives += count;
        core.dpa.scheduler.count_progress();
        self.on_receives_posted(core, parent);
        Ok(())
    }

    /// The consumer with this number, if a new send of the producer's would find no receive there.
    pub fn consumer_without_receive(
        &self,
        id: Id<Producer>,
        number: u32,
    ) -> Result<Option<Id<Consumer>>> {
        let (queue, sends) = self.running_on_dpa(id)?;
        if sends.has_failed {
            return Ok(None);
        }
        let consumer = self.running_consumer(queue, number, 0)?;
        let spoken_for = sends.posted.iter().filter(|send| send.consumer == number).count();
        Ok((self.consumers.get(consumer)?.receives() <= spoken_for).then_some(consumer))
    }

    pub fn post_send(
        &mut self,
        core: &mut Core,
        id: Id<Producer>,
        send: KernelSend,
        flush: bool,
    ) -> Result<()> {
        let (queue, sends) = self.running_on_dpa(id)?;
        if !sends.has_failed {
            self.running_consumer(queue, send.consumer, send.immediate.len())?;
        }
        send.copy.map(|copy| check_copy(core, sends.dpa, send.site, copy)).transpose()?;
        let advice =
            "flush, and ask doca_dpa_dev_comch_producer_is_consumer_empty before each send";
        require!(
            Full,
            sends.posted.len() < sends.size as usize,
            "{id} is full: it holds {} sends: {advice}",
            sends.size
        )?;
        observe::emit(|| sends.to_event(id, &send, flush));
        let Some(sends) = self.send_queue(id) else { return Ok(()) };
        sends.posted.push_back(send);
        core.dpa.scheduler.count_progress();
        if !flush {
            return Ok(());
        }
        sends.flushed = sends.posted.len();
        let work = Continuation { library: Self::ID, token: id.raw() };
        match &mut core.deferred {
            Some(deferred) if deferred.contains(&work) => {}
            Some(deferred) => deferred.push(work),
            None => self.run_kernel_sends(core, id),
        }
        Ok(())
    }

    /// Goes on with the sends that have waited for a receive.
    pub(super) fn on_receives_posted(&mut self, core: &mut Core, parent: Parent) {
        let Parent::Queue(queue) = parent else { return };
        let producer_at = |library: &Self, place: usize| {
            library.queues.find(queue)?.producers.get(place).copied()
        };
        let mut place = 0;
        while let Some(producer) = producer_at(self, place) {
            producer.inspect(|&producer| self.run_kernel_sends(core, producer));
            place += 1;
        }
    }

    /// Carries out the flushed sends, until one finds no receive.
    pub(super) fn run_kernel_sends(&mut self, core: &mut Core, id: Id<Producer>) {
        while let Ok((queue, sends)) = self.running_on_dpa(id)
            && sends.flushed > 0
        {
            let target = BadState.unless(!sends.has_failed, "an earlier send has failed");
            let target =
                target.and_then(|()| self.running_consumer(queue, sends.posted[0].consumer, 0));
            if target.as_ref().is_ok_and(|&target| {
                self.consumers.find(target).is_some_and(|it| it.receives() == 0)
            }) {
                return;
            }
            let Some(sends) = self.send_queue(id) else { return };
            let Some(send) = sends.posted.pop_front() else { return };
            sends.flushed -= 1;
            let outcome = target.clone().and_then(|target| {
                if let Some([to, from]) = send.copy {
                    let memory = core.mmaps.access(self.queues.get(queue)?.function);
                    memory
                        .view(to, Permissions::LOCAL_READ_WRITE)?
                        .copy_from(memory.view(from, Permissions::LOCAL_READ)?)?;
                }
                self.deliver(
                    core,
                    target,
                    self.producers.get(id)?.number,
                    &send.immediate,
                    send.site,
                )
            });
            // The CPU would wait for this message for ever.
            if let (Ok(target), Err(error)) = (target, &outcome)
                && error.kind() == IoFailed
                && self.consumers.find(target).is_some_and(|it| it.on_dpa.is_none())
            {
                self.fail_consumer(core, target, error);
            }
            if let Some(sends) = self.send_queue(id) {
                sends.complete(core, id, &send, outcome);
            }
        }
    }
}
