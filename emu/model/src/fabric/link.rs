//! Links: one for each other process, shared by all connections to it.
//!
//! A frame's header is a version (1 byte), a channel (1) and the link's token (8). The channel is the number
//! of the library whose payload follows.

use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;

use bytes::{Buf, BufMut};
use dpa_os::EventFd;
use dpa_ucx::{EndpointOptions, Peer, Worker};

use super::workers::{Slot, Workers};
use super::{FabricOwner, Listener, PciBus, aborted};
use crate::base::Identity;
use crate::base::prelude::*;
use crate::memory::Borrower;

const VERSION: u8 = 4;
/// The fabric's own channel. Its one frame is empty, and says that the sender's process is ending.
pub(super) const GOODBYE: u8 = 0;
const MOST_LINKS: usize = 1024;
/// The data in one frame. Over shared memory a frame must fit in one of UCX's segments.
const SHARED_MEMORY_MTU: u64 = 8 << 10;
const TCP_MTU: u64 = 64 << 10;
/// A link takes no more work while UCX holds this many of its frames.
const BUSY: usize = 16;
/// A peer that asks for more and does not take the answers is cut off at this many frames.
const MOST_HELD: usize = 1 << 16;

pub struct Link {
    peer: Identity,
    /// What the peer's frames must carry. Its low bits are the link's slot.
    token: u64,
    /// What our frames must carry.
    peer_token: u64,
    worker: Option<Slot>,
    endpoint: Option<Peer>,
    /// UCX's name for what carries it.
    transport: String,
    /// The most data of one frame.
    mtu: u64,
    /// Whether the system has confirmed that each socket's other end is of this user. Only such a peer
    /// may have this process read another's memory.
    is_same_user: bool,
    borrower: Borrower,
    /// Two, if both sides connected at once.
    sockets: Vec<TcpStream>,
    handshakes: usize,
    /// Why it is ending, once that is known.
    pub(super) end: Option<String>,
    /// The frames that were made while UCX could not be called.
    outbox: Vec<Vec<u8>>,
}

objects!(Link = "link");

/// A frame that has arrived.
pub struct Frame<'a> {
    pub link: Id<Link>,
    pub channel: u8,
    pub payload: &'a [u8],
}

fn lost(error: &dpa_ucx::Error) -> String {
    format!("the peer's process has died, or the link to it is cut ({error})")
}

/// The links, and the UCX workers that carry them.
#[derive(Default)]
pub struct Fabric {
    pub workers: Workers,
    pub pci: PciBus,
    /// Wakes the progress thread, once that has been started.
    pub(super) wake_fd: Option<Arc<EventFd>>,
    /// The progress thread is blocked on its descriptors.
    pub(super) asleep: bool,
    /// Another thread has polled since the progress thread last checked.
    pub(super) was_polled: bool,
    /// A library has held frames back, and the next poll must ask for them.
    pub has_pending: bool,
    /// A library has taken a frame whose answer can wait for the frames behind it.
    pub is_batching: bool,
    pub(super) listener: Option<Listener>,
    pub(super) links: Table<Link>,
    /// Buffers for the frames that are made while their worker is out.
    spares: Vec<Vec<u8>>,
    /// The links that have something in their outbox.
    filled: Vec<Id<Link>>,
}

impl Fabric {
    /// Where other processes can connect. Work inside this one goes on if no port can be opened.
    pub fn listen(&mut self) -> Result<Option<SocketAddr>> {
        if self.listener.is_none() {
            match Listener::open(0) {
                Err(error) if settings()?.net().is_some() => return Err(error),
                opened => self.listener = opened.ok(),
            }
        }
        Ok(self.listener.as_ref().map(|listener| listener.address))
    }

    /// UCX's name for what carries a link.
    pub fn transport(&self, id: Id<Link>) -> Result<&str> {
        Ok(&self.links.get(id)?.transport)
    }

    /// Whether the two processes may read each other's memory, as far as the device is concerned.
    #[inline]
    pub fn shares_memory(&self, id: Id<Link>) -> bool {
        self.links.find(id).is_some_and(|link| link.is_same_user && link.mtu == SHARED_MEMORY_MTU)
    }

    /// What reads the buffers that a peer lends, if the link [shares memory](Self::shares_memory).
    pub fn borrower(&mut self, id: Id<Link>) -> Option<&mut Borrower> {
        let is_allowed = self.shares_memory(id);
        self.links.find_mut(id).filter(|_| is_allowed).map(|link| &mut link.borrower)
    }

    /// A link's worker, which the first call chooses.
    fn worker(&mut self, id: Id<Link>) -> Result<&mut Worker> {
        let link = self.links.get_mut(id)?;
        if link.worker.is_none() {
            link.worker = Some(self.workers.acquire(link.peer.memory == Identity::own()?.memory)?);
        }
        let slot = link.worker;
        self.start_progress_thread()?;
        self.workers.get_mut(slot).ok_or_else(|| aborted("the process is ending"))
    }

    pub(super) fn find_link(&self, is_wanted: impl Fn(&Link) -> bool) -> Option<Id<Link>> {
        self.links.iter().find(|(_, link)| is_wanted(link)).map(|(id, _)| id)
    }

    #[inline(always)]
    fn parse<'a>(&self, mut bytes: &'a [u8]) -> Result<Option<Frame<'a>>> {
        let version = bytes.try_get_u8()?;
        require!(
            InvalidValue,
            version == VERSION,
            "a message is of another release of dpa-rs: its version is {version}, not {VERSION}"
        )?;
        let (channel, token) = (bytes.try_get_u8()?, bytes.try_get_u64_le()?);
        let has_token = |&id: &_| self.links.find(id).is_some_and(|link| link.token == token);
        let link = self.links.id_at(token as usize % MOST_LINKS).filter(has_token);
        Ok(link.map(|link| Frame { link, channel, payload: bytes }))
    }

    /// The frame in a UCX message, if it is for a library and has the token of a link.
    #[inline(always)]
    pub fn receive<'a>(&mut self, message: &'a [u8]) -> Option<Frame<'a>> {
        let dropped = |error: &_| warn!("a peer's message is dropped: {error}");
        let frame = self.parse(message).inspect_err(dropped).ok()??;
        if frame.channel == GOODBYE {
            self.shut_down(frame.link, "the peer's process has ended");
            return None;
        }
        Some(frame)
    }

    /// Shuts a link's sockets. Their watchers end the link, once its last frames have been taken.
    pub(super) fn shut_down(&mut self, id: Id<Link>, why: &str) {
        let Some(link) = self.links.find_mut(id) else { return };
        link.end.get_or_insert_with(|| why.into());
        for socket in &link.sockets {
            socket.shutdown(Shutdown::Both).ok();
        }
    }

    /// The most data of one frame, or `None` while the link should be given no more work.
    #[inline]
    pub fn room(&self, id: Id<Link>) -> Option<u64> {
        let link = self.links.find(id).filter(|link| link.end.is_none())?;
        (self.workers.get(link.worker)?.backlog(link.endpoint?) < BUSY).then_some(link.mtu)
    }

    /// The header of a frame on `channel`. Append the payload, and [`send`](Self::send) it.
    #[inline(always)]
    pub fn begin_frame(&mut self, id: Id<Link>, channel: u8) -> Vec<u8> {
        let link = self.links.find(id);
        let mut bytes = match self.workers.get_mut(link.and_then(|link| link.worker)) {
            Some(worker) => worker.buffer(),
            None => self.spares.pop().unwrap_or_default(),
        };
        bytes.put_slice(&[VERSION, channel]);
        bytes.put_u64_le(link.map_or(0, |link| link.peer_token));
        bytes
    }

    #[inline]
    pub fn send(&mut self, id: Id<Link>, bytes: Vec<u8>) {
        let Some(link) = self.links.find_mut(id).filter(|link| link.end.is_none()) else { return };
        let (Some(worker), Some(peer)) = (self.workers.get_mut(link.worker), link.endpoint) else {
            if link.outbox.is_empty() {
                self.filled.push(id);
            }
            return link.outbox.push(bytes);
        };
        match worker.send(peer, 0, 0, bytes) {
            Ok(()) if !worker.is_sending() => return,
            Ok(()) if worker.backlog(peer) < MOST_HELD => {}
            Ok(()) => self.shut_down(id, "the peer does not take its answers"),
            Err(error) => self.shut_down(id, &lost(&error)),
        }
        self.wake();
    }

    /// Puts a worker back. Shuts down the links that it has lost, and sends what was made meanwhile.
    #[inline]
    pub fn restore_worker(&mut self, slot: Slot, mut worker: Box<Worker>) {
        while let Some((peer, error)) = worker.take_failure() {
            let has_failed = |link: &Link| (link.worker, link.endpoint) == (Some(slot), Some(peer));
            if let Some(id) = self.find_link(has_failed) {
                self.shut_down(id, &lost(&error));
            }
        }
        self.workers.put_back(slot, worker);
        self.send_outboxes();
    }

    /// Sends what was made while a worker was out.
    #[inline]
    fn send_outboxes(&mut self) {
        while let Some(id) = self.filled.pop() {
            let Some(link) = self.links.find_mut(id).filter(|link| link.endpoint.is_some()) else {
                continue;
            };
            let (slot, mut outbox) = (link.worker, std::mem::take(&mut link.outbox));
            for bytes in outbox.drain(..) {
                self.send(id, bytes);
                if self.spares.len() < 4 * BUSY {
                    self.spares.extend(self.workers.get_mut(slot).map(Worker::buffer));
                }
            }
            if let Some(link) = self.links.find_mut(id) {
                link.outbox = outbox;
            }
        }
    }

    /// The link to a process, if it is up.
    pub(super) fn link_to(&self, process: u128) -> Option<Id<Link>> {
        let is_up = |link: &Link| !link.sockets.is_empty() && link.end.is_none();
        self.find_link(|link| link.peer.process == process && is_up(link))
    }

    pub(super) fn begin_handshake(
        &mut self,
        peer: Identity,
        is_same_user: bool,
    ) -> Result<Id<Link>> {
        if let Some(id) = self.find_link(|link| link.peer == peer) {
            let link = self.links.get_mut(id)?;
            link.handshakes += 1;
            link.is_same_user &= is_same_user;
            return Ok(id);
        }
        let has_room = self.links.len() < MOST_LINKS;
        require!(Full, has_room, "a process can be connected to at most {MOST_LINKS} others")?;
        let secret = os::secret()? as u64 / MOST_LINKS as u64 * MOST_LINKS as u64;
        self.links.insert(Link {
            peer,
            token: secret + self.links.next_id().index() as u64,
            peer_token: 0,
            worker: None,
            endpoint: None,
            transport: String::new(),
            mtu: SHARED_MEMORY_MTU,
            is_same_user,
            borrower: Borrower::default(),
            sockets: Vec::new(),
            handshakes: 1,
            end: None,
            outbox: Vec::new(),
        })
    }

    /// The token and the worker's address for the peer.
    pub(super) fn local_address(&mut self, id: Id<Link>) -> Result<(u64, Vec<u8>)> {
        let &Link { token, peer, .. } = self.links.get(id)?;
        let address = self.worker(id)?.address(peer.memory != Identity::own()?.memory);
        Ok((token, address.map_err(aborted)?))
    }

    /// Gives a link its endpoint, from the token and the worker's address that the peer has sent.
    #[allow(unsafe_code, reason = "UCX takes an address on trust")]
    pub(super) fn connect(&mut self, id: Id<Link>, token: u64, address: &[u8]) -> Result<()> {
        if self.links.get(id)?.endpoint.is_some() {
            return Ok(());
        }
        let worker = self.worker(id)?;
        let options = EndpointOptions { err_handling: true, reply_ep: false };
        // SAFETY: a peer with this release of UCX has just sent it, and its checksum holds.
        let endpoint = unsafe { worker.create_endpoint(address, options) }.map_err(|error| {
            error!(ConnectionAborted, "{error}. Between machines, set DPA_EMU_NET on both")
        })?;
        let transport = worker.transport(endpoint).unwrap_or("UCX".into());
        let link = self.links.get_mut(id)?;
        link.mtu = if transport == "tcp" { TCP_MTU } else { SHARED_MEMORY_MTU };
        (link.endpoint, link.peer_token, link.transport) = (Some(endpoint), token, transport);
        self.filled.push(id);
        self.send_outboxes();
        self.wake();
        Ok(())
    }

    /// Keeps the socket of a handshake that succeeded. Says whether the link is still of any use.
    pub(super) fn end_handshake(&mut self, id: Id<Link>, socket: Option<&TcpStream>) -> bool {
        let Some(link) = self.links.find_mut(id) else { return false };
        link.handshakes -= 1;
        link.sockets.extend(socket.and_then(|socket| socket.try_clone().ok()));
        link.end.is_none() && (link.handshakes > 0 || !link.sockets.is_empty())
    }
}

/// Forgets a link, and tells the libraries the first reason that was given for its end.
pub(super) fn close_link(owner: &mut dyn FabricOwner, id: Id<Link>, why: &str) {
    let fabric = owner.fabric();
    fabric.shut_down(id, why);
    let Ok(link) = fabric.links.remove(id) else { return };
    if let Some((worker, endpoint)) = fabric.workers.get_mut(link.worker).zip(link.endpoint) {
        worker.close(endpoint);
    }
    if let Some(slot) = link.worker {
        fabric.workers.release(slot);
    }
    fabric.wake();
    owner.on_link_closed(id, link.end.as_deref().unwrap_or(why));
    CHANGED.notify_all();
}
