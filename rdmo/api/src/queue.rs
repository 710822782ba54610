//! A region that initiators append to.

use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};

use crate::error::ensure;
use crate::{Error, Region, RemoteRegion, Result};

/// The remote descriptor of a queue, which an initiator needs in order to append. The tail word and
/// the data may be in different regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemoteQueue {
    /// The address of the tail word, which holds the address of the next record.
    pub tail: u64,
    /// The key of the region that contains the tail word.
    pub tail_key: u64,
    /// The key of the region that contains the records.
    pub data_key: u64,
}

impl From<RemoteRegion> for RemoteQueue {
    /// The queue whose tail is the region's first word.
    fn from(RemoteRegion { address, key }: RemoteRegion) -> Self {
        Self { tail: address, tail_key: key, data_key: key }
    }
}

/// An append-only log in a target's memory: a tail word, and then records without gaps or framing.
///
/// The queue may be read while initiators append. A read returns only bytes that have been written,
/// and always ends at a record boundary.
#[doc(alias = "log")]
pub struct Queue(Region);

impl Queue {
    /// Turns a region into an empty queue. The region's first 8 bytes become the tail word.
    pub fn new(region: Region) -> Result<Self> {
        let queue = Self(region);
        queue.clear()?;
        Ok(queue)
    }

    /// The descriptor to send to initiators.
    pub fn remote(&self) -> RemoteQueue {
        self.0.remote().into()
    }

    /// The queue's memory, including the tail word.
    pub fn region(&self) -> &Region {
        &self.0
    }

    fn start(&self) -> u64 {
        self.0.remote().address + 8
    }

    /// Empties the queue. Every initiator must have flushed, and none may append until this has
    /// returned.
    pub fn clear(&self) -> Result<()> {
        self.0.write(0, &self.start().to_ne_bytes())
    }

    /// The number of bytes that have been appended.
    #[doc(alias = "len")]
    pub fn filled(&self) -> Result<usize> {
        // UCX does not promise that a put of one word is one store, so read until two values agree.
        let word = &self.0.memory.words()[0];
        let mut tail = word.load(Acquire);
        loop {
            let again = word.load(Acquire);
            if again == tail {
                break;
            }
            tail = again;
        }
        let filled = tail.wrapping_sub(self.start()) as usize;
        ensure(filled <= self.0.size() - 8, "the queue's tail has been overwritten")?;
        Ok(filled)
    }

    /// Copies out the appended bytes, from `offset` to the tail.
    pub fn read_from(&self, offset: usize) -> Result<Vec<u8>> {
        self.0.read(offset.saturating_add(8), self.filled()?.saturating_sub(offset))
    }

    /// Waits until more than `offset` bytes have been appended, and returns how many have.
    pub fn wait_beyond(&self, offset: usize, limit: Duration) -> Result<usize> {
        let start = Instant::now();
        loop {
            // Check the worker first, so that bytes that it wrote before failing are still returned.
            let alive = self.0.link.check();
            let filled = self.filled()?;
            if filled > offset {
                return Ok(filled);
            }
            alive?;
            if start.elapsed() >= limit {
                return Err(Error::Timeout { what: "the queue has still not grown", limit });
            }
            // An RDMA write raises no event at the target, so poll.
            std::thread::sleep((start.elapsed() / 8).min(Duration::from_millis(2)));
        }
    }

    /// Deregisters the queue's region as dropping it would, but returns the error.
    pub fn close(self) -> Result<()> {
        self.0.close()
    }
}
