//! Connecting two peers and swapping their descriptors, in one call.

use std::time::Duration;

use crate::clock;
use crate::{
    Channel, Connection, ConnectionId, Device, DeviceCopy, Dpa, DpaRdma, Error, Local, Meeting,
    Mmap, Rdma, Remote, RemoteEvent, Result, SyncEvent,
};

const MOST_OFFERED: usize = 255;

/// The memory and the sync events that one side lets the other reach.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Offer {
    memory: Vec<Vec<u8>>,
    events: Vec<Vec<u8>>,
}

impl Offer {
    /// Adds an mmap, of at most 255. The peer can reach it until it is dropped.
    pub fn memory<T: DeviceCopy, P: Local>(mut self, mmap: &Mmap<T, P>) -> Result<Self> {
        self.memory.push(mmap.export()?);
        Ok(self)
    }

    /// Adds a sync event, of at most 255, whose publisher is the network.
    pub fn event(mut self, event: &SyncEvent) -> Result<Self> {
        self.events.push(event.export()?);
        Ok(self)
    }
}

/// The other side of [`Rdma::meet`], or of [`DpaRdma::meet`], whose connection is a number for kernels.
#[derive(Debug)]
#[non_exhaustive]
pub struct Peer<C = Connection> {
    /// The connection to it, which both sides have made.
    pub connection: C,
    /// For whatever else the two have to agree on.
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
    /// One of the mmaps that it offered, counted from 0.
    pub fn memory<T: DeviceCopy>(&self, index: usize) -> Result<Mmap<T, Remote>> {
        Mmap::import(&self.device, nth(&self.offer.memory, index, "mmaps")?)
    }

    /// One of the sync events that it offered, counted from 0.
    pub fn event(&self, index: usize) -> Result<RemoteEvent> {
        RemoteEvent::import(&self.device, nth(&self.offer.events, index, "sync events")?)
    }

    /// The same, for the kernels of `dpa` to signal.
    pub fn event_for(&self, dpa: &Dpa, index: usize) -> Result<RemoteEvent> {
        RemoteEvent::import_for(dpa, nth(&self.offer.events, index, "sync events")?)
    }
}

impl Rdma {
    /// Connects to whoever is at the other side of `meeting`, and swaps offers, within `limit`.
    pub fn meet(&self, meeting: &mut Meeting, offer: &Offer, limit: Duration) -> Result<Peer> {
        let endpoint = self.endpoint()?;
        Peer::meet(
            self.device(),
            endpoint.descriptor(),
            |theirs| endpoint.connect(theirs),
            (meeting, offer, limit),
        )
    }
}

impl DpaRdma {
    /// As [`Rdma::meet`]. The other side may be either kind of context.
    pub fn meet(
        &self,
        meeting: &mut Meeting,
        offer: &Offer,
        limit: Duration,
    ) -> Result<Peer<ConnectionId>> {
        let endpoint = self.endpoint()?;
        let descriptor = endpoint.descriptor().to_vec();
        Peer::meet(
            &self.device,
            &descriptor,
            |theirs| endpoint.connect(theirs),
            (meeting, offer, limit),
        )
    }
}

impl<C> Peer<C> {
    fn meet(
        device: &Device,
        descriptor: &[u8],
        connect: impl FnOnce(&[u8]) -> Result<C>,
        (meeting, offer, limit): (&mut Meeting, &Offer, Duration),
    ) -> Result<Self> {
        let (start, lists) = (clock::now(), [&offer.memory, &offer.events]);
        let left = || limit.saturating_sub(clock::since(start));
        let why =
            format_args!("an offer holds at most {MOST_OFFERED} mmaps, and as many sync events");
        crate::error::ensure(lists.iter().all(|list| list.len() <= MOST_OFFERED), why)?;
        let mut channel = meeting.open(limit)?;
        let connection = connect(&channel.swap(descriptor, left())?)?;
        // The counts follow the connect, so each side knows by them that the other is ready.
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
