//! Message queues between the CPU and the DPA of one device, and the completions of consumers on the DPA.

use super::producer::check_immediate;
use super::{ComchLibrary, Consumer, DEFAULT_QUEUE, Parent, Producer, check_range, limits};
use crate::base::prelude::*;
use crate::device::Core;
use crate::dpa::{Completion, Dpa, Element, ElementKind, Thread};
use crate::memory::Function;

/// What a program sets before it starts a message queue.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct QueueSettings {
    /// How many producers it can have.
    pub most_producers: u32,
    /// How many consumers it can have.
    pub most_consumers: u32,
    /// Where its producers are, unless that is the CPU.
    pub producers_dpa: Option<Id<Dpa>>,
    /// Where its consumers are, unless that is the CPU.
    pub consumers_dpa: Option<Id<Dpa>>,
}

/// A message queue, which carries immediate data in one direction.
pub struct MessageQueue {
    pub(super) settings: QueueSettings,
    pub(super) function: Function,
    is_started: bool,
    /// In both, an end's number is its place plus one.
    pub(super) producers: Vec<Option<Id<Producer>>>,
    consumers: Vec<Option<Id<Consumer>>>,
    users: Users,
    /// Its DPA contexts, while it is started.
    dpa_uses: Vec<Use>,
    _function_use: Use,
}

/// What a program sets before it starts a consumer completion.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct CompletionSettings {
    /// How many elements it holds.
    pub size: u32,
    /// How many consumers can report to it.
    pub most_consumers: u32,
    /// The most immediate data of an element.
    pub longest_immediate: u32,
    /// The thread that it wakes.
    pub thread: Id<Thread>,
}

/// A started consumer completion.
struct Started {
    dpa: Id<Dpa>,
    /// The handle of this queue is what kernels get.
    queue: Id<Completion>,
    /// The address in the heap of the immediate data of each element.
    immediates: u64,
}

/// The completion queue of consumers on the DPA.
pub struct ConsumerCompletion {
    /// Its settings.
    pub settings: CompletionSettings,
    started: Option<Started>,
    consumers: Users,
}

objects!(MessageQueue = "message queue", ConsumerCompletion = "consumer completion");

/// Puts an end in the first free place, and returns its number.
fn place_end<T: crate::base::Object>(
    places: &mut Vec<Option<Id<T>>>,
    most: u32,
    end: Id<T>,
) -> Result<u32> {
    let place = places.iter().position(Option::is_none).unwrap_or(places.len());
    require!(
        InvalidValue,
        place < most as usize,
        "the queue has room for {most} of this kind: {}",
        T::NAME
    )?;
    places.resize(places.len().max(place + 1), None);
    places[place] = Some(end);
    Ok(place as u32 + 1)
}

impl MessageQueue {
    pub(super) fn add_producer(&mut self, id: Id<Self>, end: Id<Producer>) -> Result<(u32, Use)> {
        require!(BadState, self.is_started, "{id} is not started")?;
        Ok((
            place_end(&mut self.producers, self.settings.most_producers, end)?,
            self.users.add(end),
        ))
    }

    pub(super) fn add_consumer(&mut self, id: Id<Self>, end: Id<Consumer>) -> Result<(u32, Use)> {
        require!(BadState, self.is_started, "{id} is not started")?;
        Ok((
            place_end(&mut self.consumers, self.settings.most_consumers, end)?,
            self.users.add(end),
        ))
    }

    pub(super) fn remove_end(&mut self, raw: u64) {
        self.producers.iter_mut().for_each(|place| _ = place.take_if(|end| end.raw() == raw));
        self.consumers.iter_mut().for_each(|place| _ = place.take_if(|end| end.raw() == raw));
    }

    pub(super) fn consumer(&self, number: u32) -> Option<Id<Consumer>> {
        *self.consumers.get((number as usize).checked_sub(1)?)?
    }
}

impl ConsumerCompletion {
    fn started(&self, id: Id<Self>) -> Result<&Started> {
        self.started.as_ref().ok_or_else(|| error!(BadState, "{id} is not started"))
    }

    /// The room for one element's immediate data, which programs cast to their structs.
    fn stride(&self) -> u64 {
        u64::from(self.settings.longest_immediate.max(1).next_multiple_of(8))
    }

    pub(super) fn add_consumer(&self, id: Id<Self>, consumer: Id<Consumer>) -> Result<Use> {
        self.started(id)?;
        let most = self.settings.most_consumers;
        require!(
            InvalidValue,
            self.consumers.len() < most as usize,
            "{id} has all of its {most} consumers"
        )?;
        Ok(self.consumers.add(consumer))
    }

    /// Checks that it can serve a consumer on `dpa`.
    pub(super) fn check_fits(
        &self,
        core: &Core,
        id: Id<Self>,
        dpa: Id<Dpa>,
        longest_immediate: u32,
    ) -> Result<()> {
        let (own, most) = (self.started(id)?.dpa, self.settings.longest_immediate);
        require!(
            InvalidValue,
            core.dpa.base_of(own)? == core.dpa.base_of(dpa)?,
            "{id} belongs to {own}, not to {dpa}"
        )?;
        require!(
            BadConfig,
            longest_immediate <= most,
            "{id} holds {most} bytes of immediate data, and its consumer takes {longest_immediate}"
        )
    }

    /// The queue that kernels poll.
    pub(super) fn queue(&self) -> Option<Id<Completion>> {
        self.started.as_ref().map(|started| started.queue)
    }
}

impl ComchLibrary {
    pub fn queue_create(
        &mut self,
        core: &mut Core,
        function: Function,
    ) -> Result<Id<MessageQueue>> {
        let _function_use = core.functions.add_user(function, self.queues.next_id())?;
        let settings = QueueSettings {
            most_producers: 1,
            most_consumers: 1,
            producers_dpa: None,
            consumers_dpa: None,
        };
        let (producers, consumers, users, dpa_uses) = Default::default();
        self.queues.insert(MessageQueue {
            settings,
            function,
            is_started: false,
            producers,
            consumers,
            users,
            dpa_uses,
            _function_use,
        })
    }

    fn unstarted_queue(&mut self, id: Id<MessageQueue>) -> Result<&mut MessageQueue> {
        let queue = self.queues.get_mut(id)?;
        require!(BadState, !queue.is_started, "{id} is started: this needs it stopped")
            .map(|()| queue)
    }

    pub fn queue_configure(
        &mut self,
        core: &mut Core,
        id: Id<MessageQueue>,
        change: impl FnOnce(&mut QueueSettings),
    ) -> Result<()> {
        let queue = self.unstarted_queue(id)?;
        let mut settings = queue.settings;
        change(&mut settings);
        check_range("the number of producers", settings.most_producers, limits::ENDS)?;
        check_range("the number of consumers", settings.most_consumers, limits::ENDS)?;
        for dpa in [settings.producers_dpa, settings.consumers_dpa].into_iter().flatten() {
            core.dpa.dpa(dpa)?;
        }
        queue.settings = settings;
        Ok(())
    }

    pub fn queue_start(&mut self, core: &mut Core, id: Id<MessageQueue>) -> Result<()> {
        let queue = self.unstarted_queue(id)?;
        let dpas =
            [queue.settings.producers_dpa, queue.settings.consumers_dpa].into_iter().flatten();
        queue.dpa_uses = dpas.map(|dpa| core.dpa.add_user(dpa, id)).collect::<Result<_>>()?;
        queue.is_started = true;
        Ok(())
    }

    pub fn queue_stop(&mut self, _: &mut Core, id: Id<MessageQueue>) -> Result<()> {
        let queue = self.queues.get_mut(id)?;
        require!(BadState, queue.is_started, "{id} is not started")?;
        queue.users.check_unused(id)?;
        (queue.is_started, queue.dpa_uses) = (false, Vec::new());
        Ok(())
    }

    pub fn queue_destroy(&mut self, _: &mut Core, id: Id<MessageQueue>) -> Result<()> {
        self.queues.get(id)?.users.check_unused(id)?;
        self.queues.remove(id).map(drop)
    }

    /// Checks that `dpa` is where a queue has been told that this kind of end is.
    pub(super) fn check_queue_dpa(
        &self,
        parent: Parent,
        dpa: Id<Dpa>,
        own: fn(&QueueSettings) -> Option<Id<Dpa>>,
    ) -> Result<()> {
        let Parent::Queue(id) = parent else { return Ok(()) };
        require!(
            InvalidValue,
            own(&self.queues.get(id)?.settings) == Some(dpa),
            "{id} was given another DPA context than {dpa}"
        )
    }

    /// The consumer that has this number, if it runs and takes so much immediate data.
    pub(super) fn running_consumer(
        &self,
        queue: Id<MessageQueue>,
        number: u32,
        immediate_len: usize,
    ) -> Result<Id<Consumer>> {
        let found = self
            .queues
            .get(queue)?
            .consumer(number)
            .and_then(|id| Some((id, self.consumers.find(id)?)));
        let unknown = || {
            error!(
                NotFound,
                "{queue} has no running consumer with the id {number}: its first has the id 1"
            )
        };
        let (id, consumer) =
            found.filter(|(_, consumer)| consumer.is_running).ok_or_else(unknown)?;
        check_immediate(immediate_len, consumer.longest_immediate, number).map(|()| id)
    }

    /// Uses one of a consumer's receives, of which it must have one. `site` is the address of a kernel's call, or 0.
    pub(super) fn deliver(
        &mut self,
        core: &mut Core,
        id: Id<Consumer>,
        producer: u32,
        immediate: &[u8],
        site: u32,
    ) -> Result<()> {
        let consumer = self.consumers.get_mut(id)?;
        let Some(on_dpa) = &mut consumer.on_dpa else {
            consumer
                .posted
                .pop_front()
                .into_iter()
                .for_each(|receive| receive.complete(core, producer, Ok(0), immediate));
            return Ok(());
        };
        let Some((completion_id, user_data, _)) = on_dpa.completion else { return Ok(()) };
        let completion = self.completions.get(completion_id)?;
        let &Started { dpa, queue, immediates } = completion.started(completion_id)?;
        let place = core.dpa.next_element(queue) as u32 % completion.settings.size;
        let (address, bytes) =
            (immediates + u64::from(place) * completion.stride(), immediate.len() as u32);
        core.dpa.heap_view(dpa, address, bytes.into())?.write(immediate)?;
        on_dpa.receives -= 1;
        let (kind, work_index) = (ElementKind::ReceivedImmediate, address as u32);
        core.dpa.complete(
            queue,
            Element {
                kind,
                user_data,
                immediate: producer,
                work_index,
                bytes,
                site,
                ..Element::default()
            },
        );
        Ok(())
    }

    pub fn consumer_completion_create(&mut self, _: &mut Core) -> Result<Id<ConsumerCompletion>> {
        let settings = CompletionSettings {
            size: DEFAULT_QUEUE,
            most_consumers: 1,
            longest_immediate: limits::IMMEDIATE,
            thread: Id::NULL,
        };
        self.completions.insert(ConsumerCompletion {
            settings,
            started: None,
            consumers: Users::default(),
        })
    }

    pub fn consumer_completion(&self, id: Id<ConsumerCompletion>) -> Result<&ConsumerCompletion> {
        self.completions.get(id)
    }

    fn unstarted_completion(
        &mut self,
        id: Id<ConsumerCompletion>,
    ) -> Result<&mut ConsumerCompletion> {
        let completion = self.completions.get_mut(id)?;
        require!(BadState, completion.started.is_none(), "{id} is already started")
            .map(|()| completion)
    }

    pub fn consumer_completion_configure(
        &mut self,
        _: &mut Core,
        id: Id<ConsumerCompletion>,
        change: impl FnOnce(&mut CompletionSettings),
    ) -> Result<()> {
        let completion = self.unstarted_completion(id)?;
        let mut new = completion.settings;
        change(&mut new);
        new.size =
            check_range("the number of receives", new.size, limits::QUEUE)?.next_power_of_two();
        new.most_consumers =
            check_range("the number of consumers", new.most_consumers, limits::ENDS)?
                .next_power_of_two();
        let (len, most) = (new.longest_immediate, limits::IMMEDIATE_TO_DPA);
        require!(
            InvalidValue,
            len <= most,
            "{id} can hold {most} bytes of immediate data, not {len}"
        )?;
        completion.settings = new;
        Ok(())
    }

    /// Starts a consumer completion, empty and armed.
    pub fn consumer_completion_start(
        &mut self,
        core: &mut Core,
        id: Id<ConsumerCompletion>,
    ) -> Result<()> {
        let completion = self.unstarted_completion(id)?;
        let CompletionSettings { size, thread, .. } = completion.settings;
        require!(
            BadState,
            thread != Id::NULL,
            "{id} has no thread: call doca_comch_consumer_completion_set_dpa_thread"
        )?;
        let dpa = core.dpa.thread_owner(thread)?;
        let queue = core.dpa.completion_for_consumers(thread, size)?;
        let immediates = core.dpa.heap_allocate(dpa, u64::from(size) * completion.stride());
        let immediates =
            immediates.or_else(|error| core.dpa.completion_destroy(queue).and(Err(error)))?;
        completion.started = Some(Started { dpa, queue, immediates });
        Ok(())
    }

    /// The handle by which kernels name it.
    pub fn consumer_completion_handle(&self, id: Id<ConsumerCompletion>) -> Result<u64> {
        Ok(self.completions.get(id)?.started(id)?.queue.raw())
    }

    pub fn consumer_completion_stop(
        &mut self,
        core: &mut Core,
        id: Id<ConsumerCompletion>,
    ) -> Result<()> {
        let completion = self.completions.get_mut(id)?;
        completion.consumers.check_unused(id)?;
        let Some(Started { dpa, queue, immediates }) = completion.started.take() else {
            return Ok(());
        };
        core.dpa.completion_destroy(queue).and_then(|()| core.dpa.heap_free(dpa, immediates))
    }

    pub fn consumer_completion_destroy(
        &mut self,
        core: &mut Core,
        id: Id<ConsumerCompletion>,
    ) -> Result<()> {
        self.consumer_completion_stop(core, id)?;
        self.completions.remove(id).map(drop)
    }
}
