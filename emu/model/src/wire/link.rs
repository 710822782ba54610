//! Links: one for each other process, shared by all connections to it.

use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use dpa_ucx::{Config, EndpointOptions, Peer, Worker};

use super::{Door, Frame, pump};
use crate::ErrorKind::{ConnectionAborted, Full};
use crate::error::warn;
use crate::identity::Identity;
use crate::state::CHANGED;
use crate::table::{Table, objects};
use crate::{Connection, Id, Result, State, os, settings};

const MOST_LINKS: usize = 1024;
/// The data in one frame. Over shared memory a frame must fit in one of UCX's segments.
const SHARED_PART: u32 = 8 << 10;
pub(super) const LONGEST_PART: u32 = 64 << 10;
/// A link takes no more work while UCX holds this many of its frames.
const BUSY: usize = 16;
/// A peer that asks for more and does not take the answers is cut off at this many frames.
const MOST_HELD: usize = 1 << 16;

pub(crate) struct Link {
    peer: Identity,
    /// What the peer's frames must carry. Its low bits are the link's slot.
    ticket: u64,
    /// What ours must carry.
    their_ticket: u64,
    pub(super) endpoint: Option<Peer>,
    /// UCX's name for what carries it.
    pub transport: String,
    /// The most data of one frame.
    pub part: u32,
    /// Two, if both sides called at once.
    sockets: Vec<TcpStream>,
    handshakes: usize,
    /// Why it is ending, once that is known.
    end: Option<String>,
    /// The frames that were made while UCX could not be called.
    outbox: Vec<Vec<u8>>,
}

objects!(Link = "link");

impl Link {
    pub(super) fn is_hung_up(&self) -> bool {
        self.end.is_some()
    }
}

pub(super) fn lost(error: &dpa_ucx::Error) -> String {
    format!("the peer's process has died, or the link to it is cut ({error})")
}

#[derive(Default)]
pub(crate) struct Wire {
    /// Taken out while it delivers.
    pub(super) worker: Option<Box<Worker>>,
    /// Rouses the thread that keeps the wire going. It is there once the worker has been made.
    pub(super) bell: Option<Arc<OwnedFd>>,
    /// That thread is waiting for an event.
    pub(super) asleep: bool,
    /// Another thread has looked at the wire since that one last checked.
    pub(super) attended: bool,
    door: Option<Door>,
    pub links: Table<Link>,
    /// Buffers for the frames that are made while the worker is out.
    spares: Vec<Vec<u8>>,
    /// The links that have something in their outbox.
    filled: Vec<Id<Link>>,
    /// The connections that have work to send when there is room.
    pub waiting: Vec<Id<Connection>>,
    /// The connections that have not told their peer of all that they have done.
    pub owing: Vec<Id<Connection>>,
    /// Some of them should do so now, since no reply is likely to carry it.
    pub urgent: bool,
}

impl Wire {
    /// Where other processes can call. Work inside this one goes on if there is no such place.
    pub fn door(&mut self) -> Result<Option<SocketAddr>> {
        if self.door.is_none() {
            match Door::open(0) {
                Err(error) if settings()?.net().is_some() => return Err(error),
                opened => self.door = opened.ok(),
            }
        }
        Ok(self.door.as_ref().map(|door| door.address))
    }

    pub(super) fn has_opened(&self) -> bool {
        self.door.is_some() || self.bell.is_some()
    }

    fn worker(&mut self) -> Result<&mut Worker> {
        if self.bell.is_none() {
            let devices = Some(settings()?.net().unwrap_or("lo").into());
            let worker = Worker::new(&Config { devices, ..Config::default() });
            let worker = worker.map_err(|error| ConnectionAborted.because(error))?;
            worker.warning().into_iter().for_each(warn);
            self.bell = Some(pump::start(&worker)?);
            self.worker = Some(Box::new(worker));
        }
        self.worker.as_deref_mut().ok_or_else(|| ConnectionAborted.because("the process is ending"))
    }

    #[inline(always)]
    pub(super) fn by_ticket(&self, ticket: u64) -> Option<Id<Link>> {
        let id = self.links.id_at(ticket as usize % MOST_LINKS)?;
        self.links.get(id).is_ok_and(|link| link.ticket == ticket).then_some(id)
    }

    /// Shuts its sockets. Their watchers end the link, once its last frames have been taken.
    pub(super) fn hang_up(&mut self, id: Id<Link>, why: &str) {
        let Some(link) = self.links.find_mut(id) else { return };
        link.end.get_or_insert_with(|| why.into());
        for socket in &link.sockets {
            socket.shutdown(Shutdown::Both).ok();
        }
    }

    /// Whether the link should be given more work now.
    #[inline]
    pub fn has_room(&self, id: Id<Link>) -> bool {
        let endpoint = self
            .links
            .get(id)
            .ok()
            .filter(|link| link.end.is_none())
            .and_then(|link| link.endpoint);
        self.worker.as_ref().zip(endpoint).is_some_and(|(worker, peer)| worker.backlog(peer) < BUSY)
    }

    /// A frame's bytes, to which its data can be appended.
    #[inline(always)]
    pub fn pack(&mut self, id: Id<Link>, frame: &Frame<'_>) -> Vec<u8> {
        let mut bytes = match &mut self.worker {
            Some(worker) => worker.buffer(),
            None => self.spares.pop().unwrap_or_default(),
        };
        frame.write(self.links.get(id).map_or(0, |link| link.their_ticket), &mut bytes);
        bytes
    }

    #[inline]
    pub fn send(&mut self, id: Id<Link>, bytes: Vec<u8>) {
        let Some(link) = self.links.get_mut(id).ok().filter(|link| link.end.is_none()) else {
            return;
        };
        let (Some(worker), Some(peer)) = (&mut self.worker, link.endpoint) else {
            if link.outbox.is_empty() {
                self.filled.push(id);
            }
            return link.outbox.push(bytes);
        };
        match worker.send(peer, 0, 0, bytes) {
            Ok(()) if !worker.is_sending() => return,
            Ok(()) if worker.backlog(peer) < MOST_HELD => {}
            Ok(()) => self.hang_up(id, "the peer does not take its answers"),
            Err(error) => self.hang_up(id, &lost(&error)),
        }
        self.rouse();
    }

    #[inline(always)]
    pub(super) fn has_chores(&self) -> bool {
        !(self.filled.is_empty() && self.waiting.is_empty() && self.owing.is_empty())
    }

    /// Sends what was made while the worker was out.
    #[inline]
    pub(super) fn empty_outboxes(&mut self) {
        while let Some(id) = self.filled.pop() {
            let Some(link) = self.links.get_mut(id).ok().filter(|link| link.endpoint.is_some())
            else {
                continue;
            };
            let mut outbox = std::mem::take(&mut link.outbox);
            for bytes in outbox.drain(..) {
                self.send(id, bytes);
                if self.spares.len() < 4 * BUSY {
                    self.spares.extend(self.worker.as_mut().map(|worker| worker.buffer()));
                }
            }
            self.links
                .get_mut(id)
                .into_iter()
                .for_each(|link| link.outbox = std::mem::take(&mut outbox));
        }
    }
}

impl State {
    /// The link to a process, if it is up.
    pub(super) fn link_to(&self, process: u128) -> Option<Id<Link>> {
        let mut links = self.wire.links.iter();
        links
            .find(|(_, link)| {
                link.peer.process == process && !link.sockets.is_empty() && link.end.is_none()
            })
            .map(|it| it.0)
    }

    pub(super) fn link_begin(&mut self, peer: Identity) -> Result<Id<Link>> {
        let links = &mut self.wire.links;
        let known = links.iter().find(|(_, link)| link.peer == peer).map(|it| it.0);
        require!(
            Full,
            known.is_some() || links.len() < MOST_LINKS,
            "a process can be connected to at most {MOST_LINKS} others"
        )?;
        let secret = os::secret()? as u64;
        let id = known.map_or_else(
            || {
                links.insert(Link {
                    peer,
                    ticket: secret,
                    their_ticket: 0,
                    endpoint: None,
                    transport: String::new(),
                    part: SHARED_PART,
                    sockets: Vec::new(),
                    handshakes: 0,
                    end: None,
                    outbox: Vec::new(),
                })
            },
            Ok,
        )?;
        let link = links.get_mut(id)?;
        link.ticket = link.ticket / MOST_LINKS as u64 * MOST_LINKS as u64 + id.index() as u64;
        link.handshakes += 1;
        Ok(id)
    }

    /// The ticket and the worker's address for the peer.
    pub(super) fn link_address(&mut self, id: Id<Link>) -> Result<(u64, Vec<u8>)> {
        let &Link { ticket, peer, .. } = self.wire.links.get(id)?;
        let address = self.wire.worker()?.address(peer.memory != Identity::own()?.memory);
        Ok((ticket, address.map_err(|error| ConnectionAborted.because(error))?))
    }

    #[allow(unsafe_code, reason = "UCX takes an address on trust")]
    pub(super) fn link_connect(&mut self, id: Id<Link>, ticket: u64, address: &[u8]) -> Result<()> {
        if self.wire.links.get(id)?.endpoint.is_some() {
            return Ok(());
        }
        let worker = self.wire.worker()?;
        // SAFETY: a peer with this release of UCX has just sent it, and its checksum holds.
        let endpoint = unsafe {
            worker.create_endpoint(address, EndpointOptions { err_handling: true, reply_ep: false })
        }
        .map_err(|error| {
            ConnectionAborted.because(format!("{error}. Between machines, set DPA_EMU_NET on both"))
        })?;
        let transport = worker.transport(endpoint).unwrap_or("UCX".into());
        let link = self.wire.links.get_mut(id)?;
        link.part = if transport == "tcp" { LONGEST_PART } else { SHARED_PART };
        (link.endpoint, link.their_ticket, link.transport) = (Some(endpoint), ticket, transport);
        self.wire.filled.push(id);
        self.wire.empty_outboxes();
        self.wire.rouse();
        Ok(())
    }

    /// Keeps the socket of a handshake that succeeded.
    pub(super) fn link_end_handshake(
        &mut self,
        id: Id<Link>,
        socket: Option<&TcpStream>,
    ) -> Result<()> {
        let Ok(link) = self.wire.links.get_mut(id) else { return Ok(()) };
        link.handshakes -= 1;
        link.sockets.extend(socket.and_then(|socket| socket.try_clone().ok()));
        if link.end.is_some() || (link.handshakes == 0 && link.sockets.is_empty()) {
            self.link_drop(id, "the handshake with the peer failed");
        }
        Ok(())
    }

    /// Ends a link, after taking what has arrived on it. An earlier reason goes before `why`.
    pub(super) fn link_lose(&mut self, id: Id<Link>, why: &str) {
        (0..10_000).take_while(|_| self.wire.links.get(id).is_ok() && self.pump()).for_each(drop);
        self.link_drop(id, why);
    }

    pub(super) fn link_drop(&mut self, id: Id<Link>, why: &str) {
        self.wire.hang_up(id, why);
        let Ok(link) = self.wire.links.remove(id) else { return };
        if let Some((worker, endpoint)) = self.wire.worker.as_mut().zip(link.endpoint) {
            worker.close(endpoint);
        }
        self.lose_connections(id, link.end.as_deref().unwrap_or(why));
        self.wire.rouse();
        CHANGED.notify_all();
    }
}
