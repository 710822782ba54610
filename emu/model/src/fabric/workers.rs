//! The UCX workers that carry the links.
//!
//! Over shared memory, all of a worker's peers write to one queue, and a peer that is killed or
//! stopped in the middle of a write blocks it. So each link over shared memory has a worker of its
//! own. The links over TCP share one.

use std::os::fd::OwnedFd;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock};

use dpa_ucx::{Config, Worker};
use rustix::event::epoll;

use super::aborted;
use crate::base::prelude::*;

/// Each worker takes about ten file descriptors, and a turn in every poll. Further links use TCP.
const MOST_WORKERS: usize = 32;

/// A worker's place in [`Workers`].
pub type Slot = usize;

/// Creates a worker, always on one thread. Each link has a thread of its own, and the C library would
/// otherwise keep the memory of past workers in each of those threads' arenas.
fn create(is_tcp_only: bool) -> Result<Worker> {
    type Request = (Config, bool, Sender<dpa_ucx::Result<Worker>>);
    static REQUESTS: LazyLock<Result<Sender<Request>>> = LazyLock::new(|| {
        let (sender, requests) = channel::<Request>();
        let serve = move || {
            for (config, is_tcp_only, reply) in requests {
                reply.send(Worker::for_symmetric_peers(&config, is_tcp_only)).ok();
            }
        };
        os::spawn("dpa-emu-ucx".into(), serve).map(|()| sender)
    });
    let config =
        Config { devices: Some(settings()?.net().unwrap_or("lo").into()), ..Config::default() };
    let (reply, created) = channel();
    REQUESTS.clone()?.send((config, is_tcp_only, reply)).map_err(aborted)?;
    created.recv().map_err(aborted)?.map_err(aborted)
}

#[derive(Default)]
pub struct Workers {
    /// A slot is empty if it is free, and also while its worker delivers frames.
    slots: Vec<Option<Box<Worker>>>,
    tcp: Option<Slot>,
    /// An epoll descriptor that is readable when an armed worker has an event.
    events: Option<Arc<OwnedFd>>,
    has_no_shared_memory: bool,
    pub(super) is_closed: bool,
}

impl Workers {
    pub(super) fn events(&mut self) -> Result<Arc<OwnedFd>> {
        if let Some(events) = &self.events {
            return Ok(events.clone());
        }
        let events = epoll::create(epoll::CreateFlags::CLOEXEC).map_err(aborted)?;
        Ok(self.events.insert(Arc::new(events)).clone())
    }

    /// The worker for a new link. Give it back with [`release`](Self::release).
    pub(super) fn acquire(&mut self, peer_shares_memory: bool) -> Result<Slot> {
        ConnectionAborted.unless(!self.is_closed, "the process is ending")?;
        let own_workers = self.slots.iter().flatten().count() - usize::from(self.tcp.is_some());
        let can_share = !self.has_no_shared_memory && Worker::may_share_memory();
        if peer_shares_memory && can_share && own_workers < MOST_WORKERS {
            let worker = create(false)?;
            if let Some(warning) = worker.warning() {
                warn!("{warning}");
                self.has_no_shared_memory = true;
            }
            return self.insert(worker);
        }
        let slot = match self.tcp {
            Some(slot) => slot,
            None => self.insert(create(true)?)?,
        };
        Ok(*self.tcp.insert(slot))
    }

    fn insert(&mut self, worker: Worker) -> Result<Slot> {
        let unused = epoll::EventData::new_u64(0);
        epoll::add(self.events()?, &worker, unused, epoll::EventFlags::IN).map_err(aborted)?;
        let slot = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        self.slots[slot] = Some(Box::new(worker));
        Ok(slot)
    }

    /// Destroys the worker of a link that has ended, unless it is the shared one.
    pub(super) fn release(&mut self, slot: Slot) {
        if self.tcp != Some(slot)
            && let Some((worker, events)) = self.take(slot).zip(self.events.as_ref())
        {
            // A forked child may hold the descriptor open, so closing it is not enough.
            epoll::delete(events, &*worker).ok();
        }
        while self.slots.pop_if(|slot| slot.is_none()).is_some() {}
    }

    /// Destroys all workers, at the end of the process.
    pub(super) fn close(&mut self) {
        *self = Self { is_closed: true, ..Self::default() };
    }

    #[inline(always)]
    pub fn slots(&self) -> std::ops::Range<Slot> {
        0..self.slots.len()
    }

    #[inline(always)]
    pub(super) fn get(&self, slot: Option<Slot>) -> Option<&Worker> {
        self.slots.get(slot?)?.as_deref()
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, slot: Option<Slot>) -> Option<&mut Worker> {
        self.slots.get_mut(slot?)?.as_deref_mut()
    }

    /// Takes a worker out to deliver its frames, so that their libraries can use the fabric meanwhile.
    #[inline(always)]
    pub fn take(&mut self, slot: Slot) -> Option<Box<Worker>> {
        self.slots.get_mut(slot)?.take()
    }

    #[inline(always)]
    pub(super) fn put_back(&mut self, slot: Slot, worker: Box<Worker>) {
        self.slots[slot] = Some(worker);
    }

    /// Whether any send has not completed.
    pub(super) fn is_sending(&self) -> bool {
        self.slots.iter().flatten().any(|worker| worker.is_sending())
    }

    /// Arms every worker for its next event. Returns false if one has events pending.
    pub(super) fn arm(&mut self) -> bool {
        self.slots.iter_mut().flatten().all(|worker| worker.arm())
    }
}
