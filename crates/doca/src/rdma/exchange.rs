//! Connects two peers and exchanges their descriptors, in one call.

use std::time::Duration;

use crate::clock;
use crate::{
    Channel, Connection, ConnectionId, Device, DeviceCopy, Dpa, DpaRdma, Error, Local, Meeting,
    Mmap, Rdma, Remote, RemoteEvent, Result, SyncEvent,
};

const MAX_EXPORTS: usize = 255;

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
}

/// A connected peer and its exports, from [`Rdma::meet`] or [`DpaRdma::meet`]. For the latter, `C`
/// is the [`ConnectionId`] that kernels use.
#[derive(Debug)]
#[non_exhaustive]
pub struct Peer<C = Connection> {
    /// The RDMA connection, which is established on both sides.
    pub connection: C,
    /// The TCP connection, for anything else that the two sides must exchange.
    pub channel: Channel,
    device: Device,
    offer: Offer,
}

fn nth<'a>(list: &'a [Vec<u8>], index: usize, what: &str) -> Result<&'a Vec<u8>> {
    let missing = || {
        Error::Invalid(format!(
            "the peer offered {} {what}: there is no number {index}",
            list.len()
        ))
    };
    list.get(index).ok_or_else(missing)
}

impl<C> Peer<C> {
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

impl Rdma {
    /// Bootstraps a connection over `meeting`, and exchanges exports with the peer, within `limit`.
    #[doc(alias("exchange", "bootstrap"))]
    pub fn meet(&self, meeting: &mut Meeting, offer: &Offer, limit: Duration) -> Result<Peer> {
        let endpoint = self.endpoint()?;
        Peer::exchange(
            self.device(),
            endpoint.descriptor(),
            |theirs| endpoint.connect(theirs),
            meeting,
            offer,
            limit,
        )
    }
}

impl DpaRdma {
    /// Bootstraps a connection for kernels over `meeting`, and exchanges exports with the peer,
    /// within `limit`. The peer may be an [`Rdma`] or a `DpaRdma`.
    #[doc(alias("exchange", "bootstrap"))]
    pub fn meet(
        &self,
        meeting: &mut Meeting,
        offer: &Offer,
        limit: Duration,
    ) -> Result<Peer<ConnectionId>> {
        let endpoint = self.endpoint()?;
        let descriptor = endpoint.descriptor().to_vec();
        Peer::exchange(
            &self.device,
            &descriptor,
            |theirs| endpoint.connect(theirs),
            meeting,
            offer,
            limit,
        )
    }
}

impl<C> Peer<C> {
    /// Exchanges connection descriptors with the peer, connects, and then exchanges exports.
    fn exchange(
        device: &Device,
        descriptor: &[u8],
        connect: impl FnOnce(&[u8]) -> Result<C>,
        meeting: &mut Meeting,
        offer: &Offer,
        limit: Duration,
    ) -> Result<Self> {
        let start = clock::now();
        let lists = [&offer.memory, &offer.events];
        let left = || limit.saturating_sub(clock::since(start));
        let why =
            format_args!("an offer holds at most {MAX_EXPORTS} mmaps, and as many sync events");
        crate::error::ensure(lists.iter().all(|list| list.len() <= MAX_EXPORTS), why)?;
        let mut channel = meeting.open(limit)?;
        let connection = connect(&channel.swap(descriptor, left())?)?;
        // The counts follow the connect, so they also tell each side that the other is ready.
        let counts = channel.swap(&lists.map(|list| list.len() as u8), left())?;
        let &[memory, events] = counts.as_slice() else {
            return Err(Error::Invalid("the peer's offer is damaged".into()));
        };
        lists.into_iter().flatten().try_for_each(|descriptor| channel.send(descriptor, left()))?;
        let mut list = |count| (0..count).map(|_| channel.receive(left())).collect::<Result<_>>();
        let offer = Offer { memory: list(memory)?, events: list(events)? };
        Ok(Peer { connection, channel, device: device.clone(), offer })
    }
}
