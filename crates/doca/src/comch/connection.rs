//! A connection between the host and the DPU, and its messages.

use std::ops::Deref;
use std::time::Duration;

use super::endpoint::CONNECTIONS;
use super::engine::{ComchEngine, Completion, Owner, handle_of};
use crate::buf::{Buffers, bytes_of, value_of};
use crate::progress::{FromCompletion, Handle, Shared};
use crate::{Device, DeviceCopy, Pending, Result};

/// A connection between a client on the host and a [server](super::Server) on the DPU. Clones refer to
/// one connection, and threads may share it.
///
/// Messages keep their order and their boundaries. Dropping the last clone sends what is queued, within
/// 5 seconds, and tells the peer. When the peer has gone, its last messages can still be received. After
/// those, operations fail as [`Closed`](crate::ErrorKind::Closed), or on the software device as
/// [`PeerLost`](crate::ErrorKind::PeerLost) if it has died.
///
/// DOCA cannot pause one connection alone. So while this side waits for something else of the same server or
/// client, it keeps the messages that arrive. While the program works through a long backlog, all of those
/// connections pause. If it receives fewer than 100 messages a second they do not, and with over a million
/// messages the connection fails as [`Full`](crate::ErrorKind::Full).
#[derive(Clone, Debug)]
#[doc(alias("doca_comch_connection", "doca_comch_client"))]
pub struct Connection {
    pub(super) handle: Handle<ComchEngine>,
    pub(super) key: usize,
}

/// The bytes of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message(Vec<u8>);

impl Message {
    /// Reads the message as one `T`, whose size must be the message's length.
    pub fn value<T: DeviceCopy>(&self) -> Result<T> {
        value_of(self)
    }
}

impl Deref for Message {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl FromCompletion<ComchEngine> for Message {
    fn from_completion(_: &Shared<ComchEngine>, completion: Completion, _: Buffers) -> Self {
        Self(completion.into_bytes())
    }
}

impl FromCompletion<ComchEngine> for Connection {
    fn from_completion(endpoint: &Shared<ComchEngine>, completion: Completion, _: Buffers) -> Self {
        let Completion::Connected(key) = completion else {
            unreachable!("only an accept yields a connection")
        };
        Self { handle: handle_of(endpoint, Owner::Link(key), None), key }
    }
}

impl Connection {
    /// Connects the host to the server with this name. If there is none, the software device fails at once.
    pub fn connect(device: &Device, name: &str, limit: Duration) -> Result<Self> {
        Ok(Self::connect_async(device, name)?.wait(limit)?)
    }

    /// As [`connect`](Self::connect), as a future.
    pub fn connect_async(device: &Device, name: &str) -> Result<Pending<Self>> {
        let client = super::server::start(device, None, name)?;
        let slot = client.driver.with(|engine| engine.slots.reserve_next(CONNECTIONS));
        Ok(Pending::new(&client, slot, "the connection to a Comch server"))
    }

    /// The most bytes of a message.
    pub fn longest_message(&self) -> usize {
        self.handle.driver.with(|engine| engine.split().0.longest_message)
    }

    /// Sends one value. It is copied during the call.
    pub fn send<T: DeviceCopy>(&self, value: &T) -> Pending<()> {
        self.send_bytes(bytes_of(value))
    }

    /// Sends a message, which is copied during the call. It ends when the peer's receive queue has the message.
    #[doc(alias = "doca_comch_task_send")]
    pub fn send_bytes(&self, message: &[u8]) -> Pending<()> {
        let slot = self.handle.driver.with(|engine| {
            let (endpoint, slots) = engine.split();
            endpoint.send(self.key, message, slots)
        });
        Pending::new(&self.handle, slot, "the send of a Comch message")
    }

    /// Receives the next message as one `T`. A message of another size fails as
    /// [`BadMessage`](crate::ErrorKind::BadMessage), and the connection goes on.
    pub fn receive<T: DeviceCopy>(&self) -> Pending<T> {
        self.next_message()
    }

    /// Receives the next message.
    pub fn receive_bytes(&self) -> Pending<Message> {
        self.next_message()
    }

    fn next_message<T: FromCompletion<ComchEngine>>(&self) -> Pending<T> {
        let slot = self.handle.driver.with(|engine| {
            let (endpoint, slots) = engine.split();
            let link = &endpoint.links[self.key];
            let (stream, end) = (link.messages, link.end.clone());
            endpoint.on_receive(stream, slots);
            engine.next_of(stream, end)
        });
        Pending::new(&self.handle, slot, "the wait for a Comch message")
    }

    /// Calls `call` with the `doca_comch_connection`, while no other thread can use it. Fails if it has ended.
    /// `call` must not use the connection through this crate, which would deadlock.
    pub fn with_raw<R>(
        &self,
        call: impl FnOnce(*mut doca_sys::doca_comch_connection) -> R,
    ) -> Result<R> {
        self.handle.driver.with(|engine| engine.split().0.links[self.key].raw().map(call))
    }

    impl_close!(handle.keep_alive);
}
