//! Completion queues.

use super::*;
use crate::base::observe;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
// As wide as the other fields, since a copy of odd padding bytes is slow.
#[repr(u32)]
pub enum ElementKind {
    #[default]
    Sent = 0,
    ReceivedWriteImmediate = 1,
    Received = 2,
    ReceivedImmediate = 3,
    SendError = 13,
    ReceiveError = 14,
}

impl ElementKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sent => "completion",
            Self::SendError | Self::ReceiveError => "error completion",
            _ => "receive",
        }
    }
}

/// A completion queue entry (CQE).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
// A size of two vectors, so that a copy makes no overlapping stores, which stall the next load.
#[repr(C, align(16))]
pub struct Element {
    pub kind: ElementKind,
    pub user_data: u32,
    pub immediate: u32,
    pub work_index: u32,
    pub bytes: u32,
    /// The address of the call that posted its work.
    pub site: u32,
    /// What a trace calls its message, or 0.
    pub flow: u32,
    /// For an error, one of [`syndrome`].
    pub syndrome: u32,
}

/// Elements that have not been acknowledged, oldest first.
#[derive(Default)]
struct Queue {
    size: u32,
    elements: VecDeque<Element>,
    /// How many elements have been taken.
    taken: usize,
    /// The number of the oldest element.
    first: u32,
    armed: bool,
}

impl Queue {
    fn new(size: u32) -> Self {
        Self { size, elements: VecDeque::new(), taken: 0, first: 0, armed: true }
    }

    /// Says whether the thread is to be woken, or returns `None` if there is no room.
    #[inline(always)]
    fn push(&mut self, element: Element) -> Option<bool> {
        if self.elements.len() >= self.size as usize {
            return None;
        }
        // Filled in its place, since a copy of what was just written field by field is slow.
        *self.elements.push_back_mut(Element::default()) = element;
        Some(std::mem::take(&mut self.armed))
    }

    #[inline(always)]
    fn take(&mut self) -> Option<(u32, Element)> {
        let element = *self.elements.get(self.taken)?;
        self.taken += 1;
        Some((self.first.wrapping_add(self.taken as u32 - 1), element))
    }

    fn find(&self, number: u32) -> Option<Element> {
        let index = number.wrapping_sub(self.first) as usize;
        (index < self.taken).then(|| self.elements[index])
    }

    #[inline(always)]
    fn acknowledge(&mut self, count: u64) -> Option<()> {
        self.taken = self.taken.checked_sub(count as usize)?;
        for _ in 0..count {
            self.elements.pop_front();
        }
        self.first = self.first.wrapping_add(count as u32);
        Some(())
    }

    /// Says whether the thread is to be woken at once, for an element that it has not taken.
    #[inline(always)]
    fn arm(&mut self) -> bool {
        self.armed = self.taken == self.elements.len();
        !self.armed
    }
}

/// A completion queue.
#[derive(Default)]
pub struct Completion {
    pub(super) owner: Id<Dpa>,
    pub(super) started: bool,
    /// The thread that the queue wakes.
    pub thread: Option<Id<Thread>>,
    /// It is the queue of a Comch consumer completion, which kernels use through calls of its own.
    pub(crate) is_for_consumers: bool,
    queue: Queue,
    /// By each element's number, modulo the size of the queue. Empty unless details are kept.
    details: Box<[Details]>,
    /// The address of the call that last took an element.
    taken_at: u32,
    _dpa_use: Option<Use>,
    thread_use: Option<Use>,
    pub(super) users: Users,
}

objects!(Completion = "completion");

/// An element's handle: this tag, its queue's slot, and its number.
const ELEMENT_TAG: u64 = 0xe1 << 56;

#[inline(always)]
fn element_handle(id: Id<Completion>, number: u32) -> u64 {
    ELEMENT_TAG | (id.index() as u64) << 32 | u64::from(number)
}

#[cold]
fn emit_completed(id: Id<Completion>, thread: Option<Id<Thread>>, kind: ElementKind) {
    let is_receive = !matches!(kind, ElementKind::Sent | ElementKind::SendError);
    observe::emit(|| observe::Event::Completed {
        completion: id.raw(),
        thread: thread.map(Id::raw),
        is_receive,
    });
}

impl Completion {
    /// How many elements the queue can hold.
    pub fn size(&self) -> u32 {
        self.queue.size
    }

    #[inline(always)]
    pub(crate) fn owner(&self) -> Id<Dpa> {
        self.owner
    }

    pub(crate) fn add_user<T>(&self, user: Id<T>) -> Use {
        self.users.add(user)
    }

    pub(crate) fn is_armed(&self) -> bool {
        self.queue.armed
    }

    /// The elements that have been taken and not acknowledged, oldest first.
    pub(crate) fn taken(&self) -> impl Iterator<Item = &Element> {
        self.queue.elements.iter().take(self.queue.taken)
    }

    /// The next element, with its handle.
    #[inline(always)]
    pub(crate) fn take(&mut self, id: Id<Self>, site: u32) -> Option<(u64, Element)> {
        let (number, element) = self.queue.take()?;
        self.taken_at = site;
        Some((element_handle(id, number), element))
    }

    #[inline(always)]
    pub(crate) fn acknowledge(&mut self, id: Id<Self>, count: u64) -> Result<()> {
        let taken = self.queue.taken;
        require!(
            InvalidValue,
            self.queue.acknowledge(count).is_some(),
            "{count} elements of {id} were acknowledged, but only {taken} had been taken"
        )
    }

    /// Returns the thread to wake, if an element is waiting already.
    #[inline(always)]
    pub(crate) fn arm(&mut self) -> Option<Id<Thread>> {
        let waiting = self.queue.arm();
        self.thread.filter(|_| waiting)
    }
}

impl Accelerator {
    pub(super) fn check_same_context(&self, owner: Id<Dpa>, thread: Id<Thread>) -> Result<()> {
        let other = self.thread_owner(thread)?;
        require!(InvalidValue, other == owner, "{thread} belongs to {other}, not to {owner}")
    }

    /// Makes a queue of at least `size` elements.
    pub fn completion_create(&mut self, owner: Id<Dpa>, size: u32) -> Result<Id<Completion>> {
        self.live_process(owner)?;
        let _dpa_use = Some(self.add_user(owner, self.completions.next_id())?);
        let queue = Queue::new(queue_size(size)?);
        self.completions.insert(Completion { owner, queue, _dpa_use, ..Completion::default() })
    }

    pub fn completion(&self, id: Id<Completion>) -> Result<&Completion> {
        self.completions.get(id)
    }

    #[inline(always)]
    pub fn started_completion(&mut self, id: Id<Completion>) -> Result<&mut Completion> {
        self.completions.started(id)
    }

    /// A started queue that wakes `thread` for the messages of Comch consumers.
    pub(crate) fn completion_for_consumers(
        &mut self,
        thread: Id<Thread>,
        size: u32,
    ) -> Result<Id<Completion>> {
        let id = self.completion_create(self.thread_owner(thread)?, size)?;
        self.completions.get_mut(id)?.is_for_consumers = true;
        let started =
            self.completion_set_thread(id, thread).and_then(|()| self.completion_start(id));
        started.or_else(|error| self.completion_destroy(id).and(Err(error))).map(|()| id)
    }

    pub fn completion_set_thread(&mut self, id: Id<Completion>, thread: Id<Thread>) -> Result<()> {
        self.check_same_context(self.completions.get(id)?.owner, thread)?;
        let completion = self.completions.unstarted(id)?;
        completion.thread = Some(thread);
        completion.thread_use = Some(self.threads.get(thread)?.users.add(id));
        Ok(())
    }

    /// Starts a queue, empty and armed.
    pub fn completion_start(&mut self, id: Id<Completion>) -> Result<()> {
        let completion = self.completions.unstarted(id)?;
        completion.thread.map(|thread| self.threads.started(thread)).transpose()?;
        (completion.queue, completion.started) = (Queue::new(completion.size()), true);
        Ok(())
    }

    pub fn completion_handle(&mut self, id: Id<Completion>) -> Result<u64> {
        self.completions.started(id).map(|_| id.raw())
    }

    /// Stops a queue, even while something reports to it. It then drops new elements.
    pub fn completion_stop(&mut self, id: Id<Completion>) -> Result<()> {
        self.completions.get_mut(id)?.started = false;
        Ok(())
    }

    pub fn completion_destroy(&mut self, id: Id<Completion>) -> Result<()> {
        self.completions.get(id)?.users.check_unused(id)?;
        self.completions.remove(id).map(drop)
    }

    /// The handle that a queue's next element will have.
    pub(crate) fn next_element(&self, id: Id<Completion>) -> u64 {
        let number = |Completion { queue, .. }: &Completion| {
            queue.first.wrapping_add(queue.elements.len() as u32)
        };
        element_handle(id, self.completions.find(id).map_or(0, number))
    }

    /// Names an element that waits for `thread`, and that nobody has taken.
    #[cold]
    pub(super) fn element_for(&self, thread: Id<Thread>) -> Option<String> {
        let mut own = self.completions.iter().filter(|(_, found)| found.thread == Some(thread));
        own.find_map(|(id, Completion { owner, queue, .. })| {
            let at = self.at_line(*owner, queue.elements.get(queue.taken)?.site);
            Some(format!("the completion of the work posted{at} waits in {id}"))
        })
    }

    /// Records the details of the element that will be added next, and stamps them with the time.
    #[cold]
    pub(crate) fn describe_next(&mut self, id: Id<Completion>, details: Details) {
        let Some(Completion { queue, details: all, started: true, .. }) =
            self.completions.find_mut(id)
        else {
            return;
        };
        if all.is_empty() {
            *all = vec![Details::default(); queue.size as usize].into();
        }
        let index = (queue.first as usize + queue.elements.len()) % all.len();
        all[index] = Details { timestamp: clock::nanoseconds(), ..details };
    }

    pub(crate) fn element_details(&self, base: Id<Dpa>, handle: u64) -> Result<Details> {
        self.element(base, handle)?;
        let id = self.completions.id_at(((handle ^ ELEMENT_TAG) >> 32) as usize);
        let Completion { queue, details, .. } = self.completions.get(id.unwrap_or_default())?;
        Ok(details.get((handle as u32 % queue.size) as usize).copied().unwrap_or_default())
    }

    /// Adds an element. An overflow ends the queue's context.
    #[inline(always)]
    pub(crate) fn complete(&mut self, id: Id<Completion>, element: Element) {
        let found = self.completions.find_mut(id);
        let Some(completion @ Completion { started: true, .. }) = found else { return };
        let thread = completion.thread;
        if observe::is_on() {
            emit_completed(id, thread, element.kind);
        }
        match (completion.queue.push(element), thread) {
            (Some(true), Some(thread)) => self.wake(thread),
            (Some(_), _) => {}
            (None, _) => self.overflow(id, element.site),
        }
        self.scheduler.note_progress();
    }

    #[cold]
    fn overflow(&mut self, id: Id<Completion>, site: u32) {
        let Some(completion) = self.completions.find(id) else { return };
        let Completion { owner, thread, taken_at, queue: Queue { size, taken, .. }, .. } =
            *completion;
        let whose = thread.map_or(String::new(), |id| format!(" of {}", self.name_thread(id)));
        let at = self.at_line(owner, site);
        let last = match taken {
            0 => String::new(),
            _ => format!(" (the last was taken{})", self.at_line(owner, taken_at)),
        };
        let cause = format!(
            "{id}{whose} overflowed with the completion of the work posted{at}: \
             of its {size} elements {taken} had been taken, and none acknowledged{last}. Its size must \
             cover all work that can complete before the thread takes and acknowledges it"
        );
        match self.debugger_takes_overflow {
            true => observe::emit(|| observe::Event::Overflowed { dpa: owner.raw(), cause }),
            false => self.end_context(owner, cause),
        }
    }

    pub(crate) fn describe_completions(&self, report: &mut StallReport) {
        let started = || self.completions.iter().filter(|(_, completion)| completion.started);
        report.list("completion", started(), |(id, Completion { thread, queue, .. })| {
            let arming = match thread {
                Some(thread) if queue.armed => format!("armed to wake {thread}"),
                Some(thread) => format!("not armed to wake {thread}"),
                None => "for no thread".into(),
            };
            let (held, size, taken) = (queue.elements.len(), queue.size, queue.taken);
            format!("{id} holds {held} of {size} elements, {taken} of them taken, and is {arming}")
        });
        for (id, Completion { owner, thread, queue, taken_at, .. }) in started() {
            if queue.taken > 0 {
                report.add_cause(Cause::NotAcknowledged, || {
                    format!(
                        "the element of {id} that was taken{} was never acknowledged",
                        self.at_line(*owner, *taken_at)
                    )
                });
            }
            let unseen = queue.elements.len() - queue.taken;
            let cause = if unseen > 0 { Cause::ElementUnseen } else { Cause::NotArmed };
            if let Some(sleeper) = thread.filter(|_| !queue.armed).and_then(|id| self.sleeper(id)) {
                report.add_cause(cause, || {
                    format!("{} without re-arming {id}, whose elements ({unseen} waiting) now wake nobody", sleeper())
                });
            }
        }
    }

    /// An element that a kernel of the context `base` has taken and not acknowledged.
    pub(crate) fn element(&self, base: Id<Dpa>, handle: u64) -> Result<Element> {
        let id = self.completions.id_at(((handle ^ ELEMENT_TAG) >> 32) as usize);
        let found = id.and_then(|id| self.completions.find(id));
        let own = found.filter(|completion| self.base_of(completion.owner) == Ok(base));
        own.and_then(|completion| completion.queue.find(handle as u32)).ok_or_else(|| {
            error!(InvalidValue, "{handle:#x} is no completion element, or has been acknowledged")
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// The model is three counters that only grow, and a flag.
        #[test]
        fn the_queue_follows_its_counters(
            size in 1..6u32,
            first in prop_oneof![Just(0), Just(u32::MAX - 3)],
            steps in prop::collection::vec((0..4u8, 0..3u32), 0..200),
        ) {
            let mut queue = Queue { first, ..Queue::new(size) };
            let (mut pushed, mut taken, mut acknowledged, mut armed) = (0, 0, 0, true);
            let element = |immediate| Element { immediate, ..Element::default() };
            for (step, count) in steps {
                match step {
                    0 if pushed - acknowledged == size => prop_assert_eq!(queue.push(element(0)), None),
                    0 => {
                        prop_assert_eq!(queue.push(element(pushed)), Some(armed));
                        (pushed, armed) = (pushed + 1, false);
                    }
                    1 if taken == pushed => prop_assert_eq!(queue.take(), None),
                    1 => {
                        prop_assert_eq!(queue.take(), Some((first.wrapping_add(taken), element(taken))));
                        taken += 1;
                    }
                    2 if acknowledged + count > taken => prop_assert_eq!(queue.acknowledge(count.into()), None),
                    2 => {
                        prop_assert_eq!(queue.acknowledge(count.into()), Some(()));
                        acknowledged += count;
                    }
                    _ => {
                        armed = taken == pushed;
                        prop_assert_eq!(queue.arm(), !armed);
                    }
                }
                for number in 0..=pushed {
                    let valid = (acknowledged..taken).contains(&number);
                    prop_assert_eq!(queue.find(first.wrapping_add(number)), valid.then(|| element(number)));
                }
            }
        }
    }
}
