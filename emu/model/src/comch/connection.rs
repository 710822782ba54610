//! A connection between a client and a server, and the messages that it carries.

use std::collections::VecDeque;

use bytes::Bytes;
use dpa_rv64::Shared;
use rustc_hash::FxHashMap;

use super::producer::PeerConsumer;
use super::{ComchEndpoint, ComchLibrary, ComchRole, Consumer, Frame, credits};
use crate::base::observe::{Event, List, Post};
use crate::base::prelude::*;
use crate::device::{Core, Reported};
use crate::fabric::PciLink;
use crate::host::{Context, EngineEvent, Operands, Task, TaskKind};
use crate::memory::{Function, HostMemory};

/// NVIDIA's programs use this number for "no consumer".
const RESERVED_NUMBER: u32 = 0xffff;

/// What waits for a callback of the program's.
pub(super) enum Incoming {
    Connected,
    Message(Bytes),
    Consumer { number: u32, has_started: bool },
    Disconnected,
}

/// A connection's traffic.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Counters {
    pub sent_messages: u64,
    pub sent_bytes: u64,
    pub received_messages: u64,
    pub received_bytes: u64,
}

/// One end of a connection between a client and a server.
pub struct ComchConnection {
    /// Its server or client.
    pub endpoint: Id<ComchEndpoint>,
    /// The program's user data.
    pub user_data: u64,
    /// Its traffic so far.
    pub counters: Counters,
    /// Its traffic when the program last asked for an update.
    pub published_counters: Counters,
    /// The endpoint's.
    pub(super) context: Id<Context>,
    pub(super) function: Function,
    link: Id<PciLink>,
    /// The longest message that the peer takes, once its first frame has come.
    peer_limit: Option<u32>,
    pub(super) sender: credits::Sender<(Id<Task>, Vec<u8>)>,
    /// The tasks whose messages the link's socket has had no room for.
    unwritten: Vec<Id<Task>>,
    receiver: credits::Receiver,
    pub(super) incoming: VecDeque<Incoming>,
    /// Why it carries no more, if it has ended.
    pub(super) end: Option<Error>,
    /// The number of its next producer or consumer. A server's are odd, and a client's even.
    next_number: u32,
    /// The running consumers of this side and of the peer, by number.
    pub(super) consumers: FxHashMap<u32, Id<Consumer>>,
    pub(super) peer_consumers: FxHashMap<u32, PeerConsumer>,
    /// Its producers and consumers.
    pub(super) users: Users,
}

objects!(ComchConnection = "Comch connection");

impl ComchConnection {
    pub(super) fn new(id: Id<ComchEndpoint>, endpoint: &ComchEndpoint, link: Id<PciLink>) -> Self {
        Self {
            endpoint: id,
            user_data: 0,
            counters: Counters::default(),
            published_counters: Counters::default(),
            context: endpoint.context,
            function: endpoint.function,
            link,
            peer_limit: None,
            sender: credits::Sender::default(),
            unwritten: Vec::new(),
            receiver: credits::Receiver::default(),
            incoming: VecDeque::new(),
            end: None,
            next_number: 1 + u32::from(endpoint.role == ComchRole::Client),
            consumers: FxHashMap::default(),
            peer_consumers: FxHashMap::default(),
            users: Users::default(),
        }
    }

    /// Why it carries no more, if it has ended.
    pub fn failure(&self) -> Option<&Error> {
        self.end.as_ref()
    }

    pub(super) fn is_established(&self) -> bool {
        self.peer_limit.is_some()
    }

    pub(super) fn check_open(&self) -> Result<()> {
        self.end.clone().map_or(Ok(()), Err)
    }

    /// Gives a new producer or consumer its number.
    pub(super) fn add_end<T>(&mut self, id: Id<Self>, end: Id<T>) -> Result<(u32, Use)> {
        self.check_open().map_err(|why| error!(BadState, "{id} has ended: {why}"))?;
        let most = 2 * super::limits::ENDS as usize;
        require!(
            NoMemory,
            self.users.len() < most,
            "{id} has all of its {most} producers and consumers"
        )?;
        let number = self.next_number + if self.next_number == RESERVED_NUMBER { 2 } else { 0 };
        self.next_number =
            number.checked_add(4).ok_or_else(|| error!(NoMemory, "{id} has run out of ids"))? - 2;
        Ok((number, self.users.add(end)))
    }

    pub(super) fn send(&self, core: &mut Core, frame: Frame<'_>) {
        core.fabric.pci.send(self.link, |out| frame.encode(out));
    }

    pub(super) fn push(&mut self, core: &mut Core, id: Id<Self>, incoming: Incoming) {
        self.incoming.push_back(incoming);
        core.host.push_event(self.context, EngineEvent::Library { object: id.raw(), code: 0 });
    }

    /// Sends the messages for which the peer has room.
    fn transmit(&mut self, core: &mut Core) {
        while let Some((task, message)) = self.sender.dispatch() {
            self.send(core, Frame::Message(&message));
            self.counters.sent_messages += 1;
            self.counters.sent_bytes += message.len() as u64;
            self.unwritten.push(task);
            self.complete_written(core);
        }
    }

    /// Completes the tasks whose messages have left this process, and so would outlive it.
    pub(super) fn complete_written(&mut self, core: &mut Core) {
        if !core.fabric.pci.is_backed_up(self.link) {
            self.unwritten.drain(..).for_each(|task| core.host.complete_task(task, Ok(())));
        }
    }

    /// Closes the link, and fails the messages that have not left this process.
    pub(super) fn fail(&mut self, core: &mut Core, why: Error) {
        core.fabric.pci.close(self.link);
        let held = self.sender.take_held().into_iter().map(|(task, _)| task);
        for task in self.unwritten.drain(..).chain(held) {
            core.host.complete_task(task, Err(why.clone()));
        }
        self.peer_consumers.clear();
        self.end.get_or_insert(why);
    }
}

/// Gives `use_bytes` a copy of `message` that is aligned to 8 bytes, since programs cast it to their structs.
fn with_aligned_copy(message: &[u8], use_bytes: impl FnOnce(&mut [u8])) {
    let mut room = vec![0u8; message.len() + 7];
    let start = room.as_ptr().addr().wrapping_neg() % 8;
    let aligned = &mut room[start..start + message.len()];
    aligned.copy_from_slice(message);
    use_bytes(aligned);
}

impl ComchLibrary {
    pub fn comch_connection(
        &mut self,
        _: &mut Core,
        id: Id<ComchConnection>,
    ) -> Result<&mut ComchConnection> {
        self.connections.get_mut(id)
    }

    /// Checks that `endpoint` may send `len` bytes on a connection.
    fn check_message(
        &self,
        endpoint: Id<ComchEndpoint>,
        id: Id<ComchConnection>,
        len: usize,
    ) -> Result<()> {
        let (connection, own) =
            (self.connections.get(id)?, self.endpoints.get(endpoint)?.settings.longest_message);
        require!(InvalidValue, connection.endpoint == endpoint, "{id} is not one of {endpoint}")?;
        let peer = connection.peer_limit.unwrap_or(own);
        let (whose, most) = if peer < own { ("the peer", peer) } else { ("this side", own) };
        require!(
            InvalidValue,
            len <= most as usize,
            "the message has {len} bytes, and {whose} allows at most {most}"
        )
    }

    /// Takes a task that sends `message`, which is read when the task is submitted.
    pub fn comch_send_create(
        &mut self,
        core: &mut Core,
        endpoint: Id<ComchEndpoint>,
        id: Id<ComchConnection>,
        message: HostMemory,
    ) -> Result<Id<Task>> {
        self.check_message(endpoint, id, message.bytes().len())?;
        let operands = Operands { value: id.raw(), ..Operands::default() };
        let task = core.host.task_create(
            self.endpoints.get(endpoint)?.context,
            TaskKind::Send,
            operands,
            0,
        )?;
        core.host.task(task)?.data().memory = Some(message);
        Ok(task)
    }

    pub(super) fn submit_message(
        &mut self,
        core: &mut Core,
        endpoint: Id<ComchEndpoint>,
        id: Id<Task>,
    ) -> Result<()> {
        let task = core.host.task(id)?;
        let connection = self.connections.get_mut(Id::from_raw(task.operands.value))?;
        connection.check_open()?;
        let message = task.data().memory.as_ref().map_or(Shared::EMPTY, HostMemory::bytes).to_vec();
        let len = message.len() as u64;
        observe::emit(|| {
            Event::Posted(Post::of_task(
                endpoint.raw(),
                id.raw(),
                "Comch message",
                len,
                List::new(),
            ))
        });
        connection.sender.push((id, message));
        connection.transmit(core);
        Ok(())
    }

    /// Ends a connection from this side. All that was submitted is still sent, even beyond the peer's queue.
    pub(super) fn close_connection(
        &mut self,
        core: &mut Core,
        id: Id<ComchConnection>,
    ) -> Result<()> {
        let connection = self.connections.get_mut(id)?;
        connection.sender.add_credits(u32::MAX);
        connection.transmit(core);
        connection.incoming.clear();
        connection.fail(core, ConnectionReset.because("this side has closed the connection"));
        Ok(())
    }

    pub(super) fn on_connection_frame(
        &mut self,
        core: &mut Core,
        id: Id<ComchConnection>,
        bytes: Bytes,
    ) {
        let is_open = self.connections.find(id).is_some_and(|connection| connection.end.is_none());
        if is_open && let Err(error) = self.process(core, id, &bytes) {
            warn!("{id} is cut off: {error}");
            self.on_peer_gone(core, id, Some(ConnectionAborted.because(error)));
        }
    }

    fn process(&mut self, core: &mut Core, id: Id<ComchConnection>, bytes: &Bytes) -> Result<()> {
        let (connection, frame) = (self.connections.get_mut(id)?, Frame::decode(bytes)?);
        let is_in_order = matches!(frame, Frame::Hello { .. }) != connection.is_established();
        InvalidValue.unless(is_in_order, "the peer has broken the protocol")?;
        match frame {
            Frame::Hello { longest_message, queue_size } => {
                connection.peer_limit = Some(longest_message);
                connection.sender.add_credits(queue_size);
                self.on_established(core, id)?;
            }
            Frame::Message(message) => {
                connection.push(core, id, Incoming::Message(bytes.slice_ref(message)))
            }
            Frame::Credits(count) => {
                connection.sender.add_credits(count);
                connection.transmit(core);
            }
            Frame::ConsumerStarted { consumer: number, longest_immediate, memory } => {
                connection
                    .peer_consumers
                    .insert(number, PeerConsumer::new(memory, longest_immediate));
                connection.push(core, id, Incoming::Consumer { number, has_started: true });
            }
            Frame::ConsumerStopped { consumer: number } => {
                connection.peer_consumers.remove(&number);
                connection.push(core, id, Incoming::Consumer { number, has_started: false });
            }
            Frame::ReceivePosted { consumer, serial, address, len } => {
                connection
                    .peer_consumers
                    .entry(consumer)
                    .and_modify(|it| it.add_receive(serial, address, len));
            }
            Frame::ReceiveUsed { consumer, serial, producer, len, has_failed, immediate } => {
                // The consumer may have stopped meanwhile.
                if let Some(consumer) =
                    connection.consumers.get(&consumer).and_then(|&id| self.consumers.find_mut(id))
                {
                    consumer.on_receive_used(
                        core,
                        serial,
                        producer,
                        (!has_failed).then_some(len),
                        immediate,
                    );
                }
            }
        }
        Ok(())
    }

    /// Makes the callback for the oldest thing that waits for one.
    pub(super) fn report_next(
        &mut self,
        core: &mut Core,
        id: Id<ComchConnection>,
    ) -> Result<Reported> {
        let connection = self.connections.get_mut(id)?;
        let (endpoint, settings) =
            (connection.endpoint, &self.endpoints.get(connection.endpoint)?.settings);
        let handlers = &settings.handlers;
        let call: Option<Box<dyn FnOnce()>> = match connection.incoming.pop_front() {
            None => return Ok(Reported::Stale),
            Some(Incoming::Message(message)) => {
                let len = message.len() as u64;
                connection.counters.received_messages += 1;
                connection.counters.received_bytes += len;
                observe::emit(|| Event::HostReceived { name: "Comch message arrives", len });
                if let Some(count) = connection.receiver.consume(settings.receive_queue) {
                    connection.send(core, Frame::Credits(count));
                }
                let handler = handlers.on_message.clone();
                handler.map(|handler| {
                    Box::new(move || with_aligned_copy(&message, |bytes| handler(id, bytes))) as _
                })
            }
            Some(Incoming::Consumer { number, has_started }) => handlers
                .on_consumer
                .clone()
                .map(|handler| Box::new(move || handler(id, number, has_started)) as _),
            Some(news @ (Incoming::Connected | Incoming::Disconnected)) => {
                let (handler, is_connected) =
                    (handlers.on_client.clone(), matches!(news, Incoming::Connected));
                if !is_connected {
                    self.retire(endpoint, id);
                }
                handler.map(|handler| Box::new(move || handler(id, is_connected)) as _)
            }
        };
        Ok(call.map_or(Reported::Progress(None), Reported::Call))
    }
}
