//! A DPA thread that forwards each message to the client that its header names, with no copy.
#![no_std]
#![forbid(unsafe_code)]

#[cfg(test)]
mod tests;

use dpa_device::prelude::*;
use dpa_device::{Element, Received};

dpa_device::app!();

/// How many clients can be connected at once.
pub const SLOTS: usize = 8;
/// How many messages the router can hold. It is also the depth of each of its work queues.
pub const BUFFERS: usize = 64;
/// The longest message, with its header.
pub const MESSAGE_SIZE: usize = 1024;
/// A message begins with an address of this many bytes, little-endian. The sender puts the
/// receiver's there, and the router replaces it with the sender's.
pub const HEADER_SIZE: usize = 4;

/// A change that the host makes to the table of clients.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Command {
    /// One of the constants of this type.
    pub kind: u32,
    /// The client's place in the table.
    pub slot: u32,
    /// For `JOIN`, the client's address. No address is used twice.
    pub address: u32,
    /// For `JOIN`, the client's connection.
    pub connection: ConnectionId,
}

impl Command {
    /// Adds a client that is connected.
    pub const JOIN: u32 = 1;
    /// Stops the sends to a client, so that the host may disconnect it.
    pub const LEAVE: u32 = 2;
    /// Forgets a client that has been disconnected.
    pub const REMOVE: u32 = 3;
}

/// What has become of the messages so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, DeviceCopy)]
#[repr(C)]
pub struct Counters {
    /// Those that have reached their receiver.
    pub delivered: u64,
    /// Those whose receiver was unknown, or left before it got them.
    pub undeliverable: u64,
    /// Those that had no whole header.
    pub malformed: u64,
}

/// The thread's argument.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Router {
    /// The DPA context that the other handles belong to.
    pub context: ContextHandle,
    /// The completion queue that wakes the thread.
    pub completion: CompletionHandle,
    /// The RDMA context, with a connection for each client.
    pub rdma: RdmaHandle,
    /// [`BUFFERS`] buffers of [`MESSAGE_SIZE`] bytes.
    pub buffers: Region<u8>,
    /// The host's latest command.
    pub command: DevPtr<Command>,
    /// How many commands the host has given.
    pub issued: EventHandle,
    /// How many commands the thread has carried out.
    pub applied: EventHandle,
    /// Where the thread publishes its counters.
    pub counters: DevPtr<Counters>,
}

#[derive(Debug)]
struct Client {
    address: u32,
    is_leaving: bool,
    /// Each cookie is the receive buffer that the send goes out of.
    sends: SendTracker<Received, BUFFERS>,
}

/// What the thread keeps from one wake-up to the next.
#[derive(Debug)]
pub struct State {
    ring: ReceiveRing<u8, BUFFERS>,
    clients: [Option<Client>; SLOTS],
    applied: u64,
    counters: Counters,
}

impl State {
    fn new(router: &Router) -> Self {
        router.context.select();
        Self {
            ring: ReceiveRing::new(router.rdma, router.buffers),
            clients: [const { None }; SLOTS],
            applied: 0,
            counters: Counters::default(),
        }
    }

    fn find(&mut self, is_wanted: impl Fn(&Client) -> bool) -> Option<&mut Client> {
        self.clients.iter_mut().flatten().find(|client| is_wanted(client))
    }

    fn on_completion(&mut self, element: &Element) {
        if let Some(received) = self.ring.complete(element) {
            if let Err(unused) = self.forward(received, element) {
                self.ring.repost(unused);
            }
        } else if let Some(sent) =
            self.clients.iter_mut().flatten().find_map(|client| client.sends.complete(element))
        {
            self.counters.delivered += u64::from(sent.is_ok);
            self.counters.undeliverable += u64::from(!sent.is_ok);
            self.ring.repost(sent.cookie);
        }
    }

    /// Sends a message on from its receive buffer, or gives the buffer back.
    fn forward(&mut self, received: Received, element: &Element) -> Result<(), Received> {
        // The length is the NIC's, so bytes of an earlier message can never go along.
        let message = self.ring.message(&received, element);
        if message.len() < HEADER_SIZE {
            self.counters.malformed += u64::from(received.is_ok());
            return Err(received);
        }
        let (header, mut to) = (message.as_slice().slice(..HEADER_SIZE), [0; HEADER_SIZE]);
        header.copy_to_slice(&mut to);
        let sender = self.find(|client| client.sends.connection().id() == element.connection());
        let from = sender.map(|sender| sender.address);
        let receiver =
            self.find(|client| client.address == u32::from_le_bytes(to) && !client.is_leaving);
        let (Some(from), Some(receiver)) = (from, receiver) else {
            self.counters.undeliverable += 1;
            return Err(received);
        };
        header.copy_from_slice(&from.to_le_bytes());
        // A tracker has room for every buffer, so this is never refused.
        receiver.sends.post(Work::send(message), received)
    }

    fn apply(&mut self, router: &Router, Command { kind, slot, address, connection }: Command) {
        let slot = &mut self.clients[slot as usize];
        match (kind, &mut *slot) {
            (Command::JOIN, None) => {
                let sends = SendTracker::new(router.rdma.connection(connection));
                *slot = Some(Client { address, is_leaving: false, sends });
            }
            (Command::LEAVE, Some(client)) => client.is_leaving = true,
            (Command::REMOVE, Some(client)) => {
                for unsent in client.sends.drain() {
                    self.counters.undeliverable += 1;
                    self.ring.repost(unsent);
                }
                *slot = None;
            }
            _ => panic!("the command {kind} does not fit its slot"),
        }
    }
}

/// Forwards messages, and carries out the host's command if there is a new one.
#[thread(init = State::new)]
pub fn route(router: &Router, state: &mut State) -> Next {
    router.context.select();
    // Read first, so that each completion from before the command is handled before it.
    let issued = router.issued.get();
    // The completion queue holds at most this many. A bound keeps a flood from reaching the watchdog.
    for element in core::iter::from_fn(|| router.completion.poll()).take(BUFFERS) {
        state.on_completion(&element);
    }
    let has_command = issued > state.applied;
    if has_command {
        state.apply(router, router.command.read());
        state.applied = issued;
    }
    router.counters.write(state.counters);
    if has_command {
        router.applied.set(issued);
    }
    Next::on(router.completion)
}
