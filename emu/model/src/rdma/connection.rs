//! Connections, and how two find each other by their descriptors.
//!
//! The two ends tell each other the same things whether or not they are in one process.

use std::collections::VecDeque;

use super::Work;
use super::remote::{Incoming, Outgoing};
use super::target::Receive;
use crate::ErrorKind::{BadState, ConnectionAborted, Full, InvalidValue};
use crate::descriptor::{Descriptor, Key, Kind};
use crate::state::CHANGED;
use crate::table::objects;
use crate::wire::{self, Body, Frame, Link};
use crate::{Address, ConnectionNews, Error, Id, Rdma, Result, State, with};

/// How many may have connected to a descriptor whose owner has not chosen yet.
const MOST_CALLERS: usize = 8;
/// How many initiators one dynamic target serves at once.
const MOST_SHADOWS: usize = 1024;
const TAKEN: &str = "the peer is connected to another connection";
const GONE: &str = "the descriptor's connection no longer exists";

/// The other end. It has no link if it is in this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Peer {
    pub link: Option<Id<Link>>,
    pub id: Id<Connection>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Exported,
    /// This end has connected. Its work waits for the other to do so.
    Connecting,
    /// The program has yet to accept it.
    Requested,
    Ready,
    Closed,
}

/// How a connection came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Export,
    Listener,
    Call(Id<Address>),
    /// A dynamic target's state for one initiator. The program sees the connection named here.
    Shadow(Id<Connection>),
}

/// One end of a reliable connection.
pub struct Connection {
    /// Its number in its context.
    pub number: u32,
    /// The program's own.
    pub user_data: u64,
    pub(crate) rdma: Id<Rdma>,
    pub(super) origin: Origin,
    pub(super) phase: Phase,
    /// The program is done with it, and its number can be used again.
    pub(crate) released: bool,
    pub(super) peer: Peer,
    /// Those who have connected to it before it has to anyone.
    pub(super) callers: Vec<Peer>,
    /// What has been posted and is not done, oldest first.
    pub(super) queue: VecDeque<Work>,
    /// How much of it has been flushed.
    pub(super) flushed: usize,
    /// How much work has left the queue.
    pub(super) retired: u32,
    /// After one failure, all later work fails too.
    pub(super) failure: Option<Error>,
    pub(super) is_failure_told: bool,
    /// The receive that a message in several parts is filling.
    pub(super) claimed: Option<Receive>,
    pub(super) outgoing: Outgoing,
    pub(super) incoming: Incoming,
    secret: u128,
    descriptor: Box<[u8]>,
}

objects!(Connection = "connection");

impl Connection {
    pub(super) fn new(
        rdma: Id<Rdma>,
        number: u32,
        origin: Origin,
        phase: Phase,
        peer: Peer,
    ) -> Self {
        Self {
            number,
            user_data: 0,
            rdma,
            origin,
            phase,
            released: false,
            peer,
            callers: Vec::new(),
            queue: VecDeque::new(),
            flushed: 0,
            retired: 0,
            failure: None,
            is_failure_told: false,
            claimed: None,
            outgoing: Outgoing::default(),
            incoming: Incoming::default(),
            secret: 0,
            descriptor: Box::default(),
        }
    }

    /// What the peer needs to connect to it. The bytes stay in place until its context stops.
    pub fn descriptor(&self) -> &[u8] {
        &self.descriptor
    }

    /// Why it can do no more work, if that is so.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    pub(super) fn is_managed(&self) -> bool {
        matches!(self.origin, Origin::Listener | Origin::Call(_))
    }
}

impl Peer {
    pub const UNKNOWN: Self = Self { link: None, id: Id::NULL };
}

/// Points a connection at the peer that made `descriptor`. Unless it is dynamic, the peer must do the same.
///
/// After a failure it can be tried again.
pub fn connect(rdma: Id<Rdma>, id: Id<Connection>, descriptor: &[u8]) -> Result<()> {
    with(|state| state.check_exported(rdma, id))?;
    let descriptor = Descriptor::parse(descriptor, Kind::Connection, ConnectionAborted)?;
    let link = wire::dial_descriptor(&descriptor)?;
    with(|state| {
        state
            .check_exported(rdma, id)
            .and_then(|()| state.open_connection(id, link, descriptor.key))
    })
}

impl State {
    /// Gives a context one more connection, with the lowest number that has not been used.
    pub(super) fn add_connection(
        &mut self,
        rdma: Id<Rdma>,
        origin: Origin,
        phase: Phase,
        peer: Peer,
    ) -> Result<Id<Connection>> {
        self.running_rdma(rdma)?;
        let context = self.rdmas.get_mut(rdma)?;
        let (mut number, most) = (context.connections.len(), context.settings.connections);
        if number == usize::from(most) {
            let is_free = |&id: &_| self.connections.find(id).is_some_and(|it| it.released);
            let full = || Full.because(format!("{rdma} has all of its {most} connections"));
            number = context.connections.iter().position(is_free).ok_or_else(full)?;
        }
        let id =
            self.connections.insert(Connection::new(rdma, number as u32, origin, phase, peer))?;
        match context.connections.get_mut(number) {
            Some(old) => drop(self.connections.remove(std::mem::replace(old, id))),
            None => context.connections.push(id),
        }
        context.deserted = None;
        Ok(id)
    }

    /// Makes a connection that is not connected yet.
    pub fn rdma_export(&mut self, rdma: Id<Rdma>) -> Result<Id<Connection>> {
        self.running_rdma(rdma)?;
        let (secret, door) = (Key::new_secret()?, self.wire.door()?);
        let id = self.add_connection(rdma, Origin::Export, Phase::Exported, Peer::UNKNOWN)?;
        let descriptor =
            Descriptor { door, ..Descriptor::of(id, secret)? }.to_bytes(Kind::Connection);
        let connection = self.connections.get_mut(id)?;
        (connection.secret, connection.descriptor) = (secret, descriptor);
        Ok(id)
    }

    /// A connection, for its getters and its user data.
    pub fn connection(&mut self, id: Id<Connection>) -> Result<&mut Connection> {
        self.connections.get_mut(id)
    }

    /// What carries a connection: `process`, or UCX's name for its transport.
    pub fn connection_route(&self, id: Id<Connection>) -> Result<&str> {
        let connection = self.connections.get(id)?;
        require!(BadState, connection.peer != Peer::UNKNOWN, "{id} is not connected")?;
        connection.peer.link.map_or(Ok("process"), |link| Ok(&self.wire.links.get(link)?.transport))
    }

    #[inline(always)]
    pub(crate) fn connection_by_number(
        &self,
        rdma: Id<Rdma>,
        number: u32,
    ) -> Result<Id<Connection>> {
        let found = self.rdmas.get(rdma)?.connections.get(number as usize).copied();
        found.ok_or_else(|| InvalidValue.because(format_args!("{rdma} has no connection {number}")))
    }

    fn check_exported(&mut self, rdma: Id<Rdma>, id: Id<Connection>) -> Result<()> {
        self.running_rdma(rdma)?;
        let connection = self.connections.get(id)?;
        require!(InvalidValue, connection.rdma == rdma, "{id} is not one of {rdma}")?;
        require!(
            BadState,
            connection.phase == Phase::Exported,
            "{id} is connected already, or closed"
        )
    }

    fn answers_to(&self, id: Id<Connection>, secret: u128) -> Option<&Connection> {
        let connection = self.connections.find(id);
        connection.filter(|it| {
            it.origin == Origin::Export && it.secret == secret && it.phase != Phase::Closed
        })
    }

    fn open_connection(
        &mut self,
        id: Id<Connection>,
        link: Option<Id<Link>>,
        key: Key,
    ) -> Result<()> {
        let alive = match link {
            Some(link) => self.wire.links.get(link).is_ok(),
            None => self.answers_to(key.id(), key.secret).is_some(),
        };
        ConnectionAborted.unless(alive, GONE)?;
        let (connection, peer) = (self.connections.get_mut(id)?, Peer { link, id: key.id() });
        let dynamic = self.rdmas.get(connection.rdma)?.settings.dynamic;
        let callers = std::mem::take(&mut connection.callers);
        connection.peer = peer;
        connection.phase = if callers.contains(&peer) { Phase::Ready } else { Phase::Connecting };
        for other in callers.into_iter().filter(|&other| other != peer) {
            self.say(other, 0, Body::Close { from: id, why: TAKEN });
        }
        self.tell(id, Body::Open { from: id, secret: key.secret, dynamic });
        Ok(())
    }

    pub(super) fn say(&mut self, to: Peer, done: u32, body: Body<'_>) {
        let frame = Frame { to: to.id, done, body };
        match to.link {
            Some(link) => {
                let bytes = self.wire.pack(link, &frame);
                self.wire.send(link, bytes);
            }
            None => self.hear(None, &frame),
        }
    }

    /// Says something to a connection's peer, along with how much of its work is done.
    pub(super) fn tell(&mut self, id: Id<Connection>, body: Body<'_>) {
        let Some(connection) = self.connections.find_mut(id) else { return };
        let (peer, done) = (connection.peer, connection.incoming.report());
        self.say(peer, done, body);
    }

    /// Takes what another connection says.
    #[inline]
    pub(crate) fn hear(&mut self, link: Option<Id<Link>>, frame: &Frame<'_>) {
        let (id, outcome) = match frame.body {
            Body::Open { from, secret, dynamic } => {
                (from, self.hear_open(frame.to, Peer { link, id: from }, secret, dynamic))
            }
            Body::Request { from, port } => {
                (from, self.hear_request(Peer { link, id: from }, port))
            }
            Body::Accept { from } => (from, self.hear_accept(frame.to, Peer { link, id: from })),
            Body::Close { from, why } => {
                return self.hear_close(frame.to, Peer { link, id: from }, frame.done, why);
            }
            _ => return self.hear_traffic(link, frame),
        };
        if let Err(error) = outcome {
            self.say(Peer { link, id }, 0, Body::Close { from: frame.to, why: &error.to_string() });
        }
    }

    fn hear_open(
        &mut self,
        id: Id<Connection>,
        caller: Peer,
        secret: u128,
        dynamic: bool,
    ) -> Result<()> {
        let &Connection { rdma, number, .. } =
            self.answers_to(id, secret).ok_or_else(|| ConnectionAborted.because(GONE))?;
        let context = self.rdmas.get_mut(rdma)?;
        ConnectionAborted.unless(
            context.settings.dynamic == dynamic,
            "one side's transport is RC and the other's is DC",
        )?;
        if dynamic {
            require!(
                Full,
                context.shadows.len() < MOST_SHADOWS,
                "a DC target serves at most {MOST_SHADOWS} initiators at once"
            )?;
            let shadow = self.connections.insert(Connection::new(
                rdma,
                number,
                Origin::Shadow(id),
                Phase::Ready,
                caller,
            ))?;
            context.shadows.push(shadow);
            self.tell(shadow, Body::Accept { from: shadow });
            return Ok(());
        }
        let connection = self.connections.get_mut(id)?;
        match connection.phase {
            Phase::Exported if connection.callers.len() < MOST_CALLERS => {
                connection.callers.push(caller)
            }
            Phase::Connecting if connection.peer == caller => self.make_ready(id),
            // It has connected to itself.
            Phase::Ready if connection.peer == caller => {}
            _ => return Err(ConnectionAborted.because(TAKEN)),
        }
        Ok(())
    }

    fn hear_accept(&mut self, id: Id<Connection>, peer: Peer) -> Result<()> {
        let connection = self.connections.get_mut(id).ok();
        let asked =
            connection.filter(|it| it.phase == Phase::Connecting && it.peer.link == peer.link);
        asked.ok_or_else(|| ConnectionAborted.because("the caller has given up"))?.peer = peer;
        self.make_ready(id);
        Ok(())
    }

    pub(super) fn make_ready(&mut self, id: Id<Connection>) {
        let Some(connection) = self.connections.find_mut(id) else { return };
        connection.phase = Phase::Ready;
        if connection.is_managed() {
            self.announce(id, ConnectionNews::Established);
            CHANGED.notify_all();
        }
        self.advance(id);
    }
}
