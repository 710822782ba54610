//! Connects two peers and exchanges their descriptors, in one call.

use std::time::Duration;

use crate::clock;
use crate::waiting::{Waiting, blocking};
use crate::{
    Channel, Code, Connection, ConnectionId, Device, DeviceCopy, Dpa, DpaRdma, Error, ErrorKind,
    Local, Meeting, Mmap, Rdma, Remote, RemoteEvent, Result, SyncEvent,
};

const MAX_EXPORTS: usize = 255;
/// What a side that has all its connections sends in place of its descriptor.
const NO_ROOM: &[u8] = b"DPARS: no room";

/// The exports of one side: the memory regions and sync events that its peer may access.
#[derive(Clone, Debug, Default)]
#[must_use]
#[doc(alias = "Exports")]
pub struct Offer {
    memory: Vec<Vec<u8>>,
    events: Vec<Vec<u8>>,
}

impl Offer {
    /// Exports an mmap, of at most 255. The peer can access the mmap until that is dropped.
    pub fn memory<T: DeviceCopy, P: Local>(mut self, mmap: &Mmap<T, P>) -> Result<Self> {
        self.memory.push(mmap.export()?);
        Ok(self)
    }

    /// Exports a sync event, of at most 255, whose publisher is the network.
    pub fn event(mut self, event: &SyncEvent) -> Result<Self> {
        self.events.push(event.export()?);
        Ok(self)
    }

    fn check(&self) -> Result<()> {
        crate::error::ensure(
            self.memory.len().max(self.events.len()) <= MAX_EXPORTS,
            format_args!("an offer holds at most {MAX_EXPORTS} mmaps, and as many sync events"),
        )
    }
}

/// A connected peer and its exports, from [`Rdma::meet`] or [`DpaRdma::meet`]. For the latter, `C`
/// is the [`ConnectionId`] that kernels use.
#[derive(Debug)]
#[non_exhaustive]
pub struct Peer<C = Connection> {
    /// The RDMA connection, which is established on both sides.
    pub connection: C,
    /// The TCP connection, for anything else that the two sides must exchange. Its end tells each
    /// side that the other has left, so keep it for as long as the RDMA connection.
    pub channel: Channel,
    device: Device,
    offer: Offer,
}

fn nth<'a>(list: &'a [Vec<u8>], index: usize, what: &str) -> Result<&'a Vec<u8>> {
    let missing = || {
        Error::bad_message(format_args!(
            "the peer offered {} {what}: there is no number {index}",
            list.len()
        ))
    };
    list.get(index).ok_or_else(missing)
}

impl<C> Peer<C> {
    /// Whether the peer has dropped its [`channel`](Self::channel), has died or cannot be reached.
    /// It does not block. [`Channel::wait_closed`] waits for this.
    pub fn has_left(&self) -> bool {
        self.channel.is_closed()
    }

    /// Imports the peer's mmap number `index`, counted from 0.
    pub fn memory<T: DeviceCopy>(&self, index: usize) -> Result<Mmap<T, Remote>> {
        Mmap::import(&self.device, nth(&self.offer.memory, index, "mmaps")?)
    }

    /// Imports the peer's sync event number `index`, counted from 0, for RDMA from the host.
    pub fn event(&self, index: usize) -> Result<RemoteEvent> {
        RemoteEvent::import(&self.device, nth(&self.offer.events, index, "sync events")?)
    }

    /// Imports the peer's sync event number `index`, counted from 0, for the kernels of `dpa` to
    /// signal.
    pub fn event_for(&self, dpa: &Dpa, index: usize) -> Result<RemoteEvent> {
        RemoteEvent::import_for(dpa, nth(&self.offer.events, index, "sync events")?)
    }
}

/// Defines the public forms of `meet` for a context that has `is_full` and `meet_by`.
macro_rules! impl_meet {
    ($connection:ty) => {
        /// Waits for a peer at `meeting`, connects to it, and exchanges exports with it, all within
        /// `limit`. The peer may be an [`Rdma`] or a [`DpaRdma`]. A failure uses up none of the
        /// context's connections.
        ///
        /// A short limit can cut off a peer that has just arrived. A server that polls for clients
        /// calls [`Meeting::open`] with its short limit, and then [`meet_on`](Self::meet_on).
        #[doc(alias("exchange", "bootstrap"))]
        pub fn meet(
            &self,
            meeting: &mut Meeting,
            offer: &Offer,
            limit: Duration,
        ) -> Result<Peer<$connection>> {
            blocking(self.open_and_meet(Waiting::Blocking, meeting, offer, limit))
        }

        /// The async form of [`meet`](Self::meet).
        pub async fn meet_async(
            &self,
            meeting: &mut Meeting,
            offer: &Offer,
            limit: Duration,
        ) -> Result<Peer<$connection>> {
            self.open_and_meet(Waiting::Async, meeting, offer, limit).await
        }

        /// As [`meet`](Self::meet), with the peer at the other end of a `channel` from
        /// [`Meeting::open`].
        pub fn meet_on(
            &self,
            channel: Channel,
            offer: &Offer,
            limit: Duration,
        ) -> Result<Peer<$connection>> {
            blocking(self.meet_by(Exchange { channel, offer, waiting: Waiting::Blocking, limit }))
        }

        /// The async form of [`meet_on`](Self::meet_on).
        pub async fn meet_on_async(
            &self,
            channel: Channel,
            offer: &Offer,
            limit: Duration,
        ) -> Result<Peer<$connection>> {
            self.meet_by(Exchange { channel, offer, waiting: Waiting::Async, limit }).await
        }

        async fn open_and_meet(
            &self,
            waiting: Waiting,
            meeting: &mut Meeting,
            offer: &Offer,
            limit: Duration,
        ) -> Result<Peer<$connection>> {
            offer.check()?;
            if self.is_full() {
                // Fails with DOCA's own error, before a peer is accepted in vain.
                self.endpoint()?.close()?;
            }
            let start = clock::now();
            let channel = meeting.open_by(waiting, limit).await?;
            let limit = limit.saturating_sub(clock::since(start));
            self.meet_by(Exchange { channel, offer, waiting, limit }).await
        }
    };
}

impl Rdma {
    impl_meet!(Connection);

    fn is_full(&self) -> bool {
        self.handle.driver.with(|engine| engine.may_be_full())
    }

    async fn meet_by(&self, mut exchange: Exchange<'_>) -> Result<Peer> {
        let endpoint = exchange.tell_if_full(self.endpoint())?;
        exchange.run(self.device(), endpoint.descriptor(), |theirs| endpoint.connect(theirs)).await
    }
}

impl DpaRdma {
    impl_meet!(ConnectionId);

    async fn meet_by(&self, mut exchange: Exchange<'_>) -> Result<Peer<ConnectionId>> {
        let endpoint = exchange.tell_if_full(self.endpoint())?;
        let connect = |theirs: &[u8]| endpoint.connect_to(theirs);
        let Peer { channel, device, offer, .. } =
            exchange.run(&self.device, endpoint.descriptor(), connect).await?;
        Ok(Peer { connection: endpoint.establish(), channel, device, offer })
    }
}

/// One side of the exchange with a peer.
struct Exchange<'a> {
    channel: Channel,
    offer: &'a Offer,
    waiting: Waiting,
    limit: Duration,
}

impl Exchange<'_> {
    /// Tells the peer if this side has no room for it, which would otherwise look like this side's death.
    fn tell_if_full<E>(&mut self, endpoint: Result<E>) -> Result<E> {
        if endpoint.as_ref().is_err_and(|error| error.kind() == ErrorKind::Full) {
            self.channel.send(NO_ROOM, Duration::ZERO).ok();
        }
        endpoint
    }

    /// Exchanges connection descriptors with the peer, connects, and then exchanges exports.
    async fn run<C>(
        self,
        device: &Device,
        descriptor: &[u8],
        connect: impl FnOnce(&[u8]) -> Result<C>,
    ) -> Result<Peer<C>> {
        let Self { mut channel, offer, waiting, limit } = self;
        offer.check()?;
        let start = clock::now();
        let left = || limit.saturating_sub(clock::since(start));
        channel.send_by(waiting, descriptor, left()).await?;
        let theirs = channel.receive_by(waiting, left()).await?;
        if theirs == NO_ROOM {
            let (object, cause) = ("the peer".into(), "it has all its connections".into());
            return Err(Error::Call { call: "doca_rdma_export", object, code: Code::FULL, cause });
        }
        // DOCA has one code for a damaged descriptor and for one whose process has died.
        let connection = connect(&theirs).map_err(|error| match channel.is_closed() {
            true => Error::from_io("the peer has gone", std::io::ErrorKind::UnexpectedEof.into()),
            false => error,
        })?;

        // The counts follow the connect, so they also tell each side that the other is ready.
        let counts = [offer.memory.len() as u8, offer.events.len() as u8];
        channel.send_by(waiting, &counts, left()).await?;
        let &[mmaps, events] = channel.receive_by(waiting, left()).await?.as_slice() else {
            return Err(Error::bad_message("the peer's offer is damaged"));
        };
        for descriptor in offer.memory.iter().chain(&offer.events) {
            channel.send_by(waiting, descriptor, left()).await?;
        }
        let mut memory = Vec::new();
        for _ in 0..usize::from(mmaps) + usize::from(events) {
            memory.push(channel.receive_by(waiting, left()).await?);
        }
        let offer = Offer { events: memory.split_off(mmaps.into()), memory };
        Ok(Peer { connection, channel, device: device.clone(), offer })
    }
}
