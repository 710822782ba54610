//! A region that initiators append to.

use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};

use crate::error::ensure;
use crate::{Error, Region, RemoteRegion, Result};

/// What an initiator must know of a queue. Its tail and its data may be in different regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemoteQueue {
    /// Where the word is that holds the address of the next record.
    pub tail: u64,
    /// The key of the region with that word.
    pub tail_key: u64,
    /// The key of the region with the records.
    pub data_key: u64,
}

impl From<RemoteRegion> for RemoteQueue {
    /// The queue whose tail is the region's first word.
    fn from(RemoteRegion { address, key }: RemoteRegion) -> Self {
        Self { tail: address, tail_key: key, data_key: key }
    }
}

/// Records one after the other, without gaps or framing, behind a tail word.
///
/// It may be read while it is written: what it gives has landed, and ends with a whole record.
pub struct Queue(Region);

impl Queue {
    /// Makes an empty queue of a region, whose first 8 bytes become the tail.
    pub fn new(region: Region) -> Result<Self> {
        let queue = Self(region);
        queue.clear().map(|()| queue)
    }

    /// What to tell initiators.
    pub fn remote(&self) -> RemoteQueue {
        self.0.remote().into()
    }

    /// Its memory, the tail included.
    pub fn region(&self) -> &Region {
        &self.0
    }

    fn start(&self) -> u64 {
        self.0.remote().address + 8
    }

    /// Empties it. Every initiator must have flushed, and none may append until this has returned.
    pub fn clear(&self) -> Result<()> {
        self.0.write(0, &self.start().to_ne_bytes())
    }

    /// How many bytes have landed.
    pub fn filled(&self) -> Result<usize> {
        // Nothing promises that a put of one word is one store, so two readings must agree.
        let (word, mut tail) = (&self.0.memory.words()[0], None);
        while tail.replace(word.load(Acquire)) != tail {}
        let filled = tail.unwrap_or(0).wrapping_sub(self.start()) as usize;
        ensure(filled <= self.0.size() - 8, "the queue's tail has been overwritten")
            .map(|()| filled)
    }

    /// All that has landed from `offset` on.
    pub fn read_from(&self, offset: usize) -> Result<Vec<u8>> {
        self.0.read(offset.saturating_add(8), self.filled()?.saturating_sub(offset))
    }

    /// Waits until more than `offset` bytes have landed, and says how many have.
    pub fn wait_beyond(&self, offset: usize, limit: Duration) -> Result<usize> {
        let start = Instant::now();
        loop {
            // In this order, so that what a worker wrote before its end is still given.
            let (alive, filled) = (self.0.link.check(), self.filled()?);
            if filled > offset {
                return Ok(filled);
            }
            alive?;
            if start.elapsed() >= limit {
                return Err(Error::Timeout { what: "the queue has still not grown", limit });
            }
            // A card writes without an event, so this can only look.
            std::thread::sleep((start.elapsed() / 8).min(Duration::from_millis(2)));
        }
    }

    /// Does what a drop does, and tells how that went.
    pub fn close(self) -> Result<()> {
        self.0.close()
    }
}
