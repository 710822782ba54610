//! Connections, and how two are joined by their descriptors.
//!
//! The two ends exchange the same messages whether or not they are in one process.

use super::frame::{Control, Message};
use super::queue_pair::{QpState, QueuePair};
use super::transport::send_frame;
use super::{Qpn, Rdma, RdmaLibrary, RdmaSettings};
use crate::base::prelude::*;
use crate::device::Core;
use crate::fabric::Link;
use crate::host::{Connection, ConnectionNews};
use crate::memory::{CopyHandle, Descriptor, DescriptorKind, Key};

/// How many peers may have connected to a descriptor before its owner connects to one of them.
const MOST_EARLY_PEERS: usize = 8;
/// How many initiators one DC target serves at once.
const MOST_DC_PEERS: usize = 1024;
const TAKEN: &str = "the peer is connected to another connection";
const GONE: &str = "the descriptor's connection no longer exists";

/// The other end of a connection. It has no link if it is in this process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Peer {
    pub link: Option<Id<Link>>,
    pub id: Qpn,
}

/// How a connection was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Origin {
    #[default]
    Export,
    /// By the connection manager, for a peer's request.
    Passive,
    /// By the connection manager, for the program's request.
    Active,
    /// By a DC target, for one initiator. The program sees the connection named here.
    DcResponder(Qpn),
}

/// All of a connection but its queue pair.
#[derive(Default)]
pub(super) struct Attributes {
    pub public: Connection,
    pub rdma: Id<Rdma>,
    pub origin: Origin,
    pub peer: Peer,
    /// The peers that have connected to its descriptor before it has connected to any.
    pub early_peers: Vec<Peer>,
    secret: u128,
    /// The address that the program has connected it to.
    pub address: Option<Id<super::Address>>,
    /// Keeps the address that it is connecting to.
    pub address_use: Option<Use>,
    /// The copy that its next request waits for.
    pub copy: Option<CopyHandle>,
    /// It is among the `rnr_waiters` of its context's receive queue.
    pub has_sent_rnr: bool,
    /// The failure of a kernel's work on it has been printed.
    pub has_warned: bool,
}

impl Attributes {
    pub fn uses_cm(&self) -> bool {
        matches!(self.origin, Origin::Passive | Origin::Active)
    }
}

/// One end of a reliable connection.
pub(super) struct Endpoint {
    pub attrs: Attributes,
    pub qp: QueuePair,
}

impl RdmaLibrary {
    fn insert(&mut self, rdma: Id<Rdma>, number: u32, origin: Origin, peer: Peer) -> Result<Qpn> {
        let state = match origin {
            Origin::Export => QpState::Init,
            Origin::Passive => QpState::Requested,
            Origin::Active => QpState::Connecting,
            Origin::DcResponder(_) => QpState::Ready,
        };
        let Rdma { settings, peers, .. } = self.rdmas.get_mut(rdma)?;
        let retries_rnr = settings.rnr_retries == RdmaSettings::FOR_EVER;
        let qp = QueuePair::new(state, settings.send_queue, retries_rnr);
        let public = Connection { number, ..Connection::default() };
        let attrs = Attributes { public, rdma, origin, peer, ..Attributes::default() };
        let id = self.connections.insert(Endpoint { attrs, qp })?;
        peers.open += 1;
        peers.unconnected += usize::from(state == QpState::Init);
        Ok(id)
    }

    /// Gives a context one more connection. Numbers are used again only when there is no new one.
    pub(super) fn add_connection(&mut self, to: Id<Rdma>, how: Origin, peer: Peer) -> Result<Qpn> {
        let rdma = self.running(to)?;
        let (mut number, most) = (rdma.peers.by_number.len() as u32, rdma.settings.connections);
        if number == u32::from(most) {
            let full = || error!(Full, "{to} has all of its {most} connections");
            number = rdma.peers.free_numbers.pop_first().ok_or_else(full)?;
        }
        let id = self.insert(to, number, how, peer)?;
        let rdma = self.rdmas.get_mut(to)?;
        match rdma.peers.by_number.get_mut(number as usize) {
            Some(old) => drop(self.connections.remove(std::mem::replace(old, id))),
            None => rdma.peers.by_number.push(id),
        }
        rdma.srq.unreported_loss = None;
        Ok(id)
    }

    /// Makes a connection that is not connected yet.
    pub fn rdma_export(&mut self, core: &mut Core, rdma: Id<Rdma>) -> Result<Qpn> {
        self.running(rdma)?;
        let (secret, listener) = (Key::new_secret()?, core.fabric.listen()?);
        let id = self.add_connection(rdma, Origin::Export, Peer::default())?;
        let descriptor = Descriptor { listener, ..Descriptor::of(id, secret)? };
        let attrs = &mut self.connections.get_mut(id)?.attrs;
        attrs.secret = secret;
        attrs.public.descriptor = descriptor.to_bytes(DescriptorKind::Connection);
        Ok(id)
    }

    pub fn connection(&mut self, _: &mut Core, id: Qpn) -> Result<&mut Connection> {
        let Endpoint { attrs, qp } = self.connections.get_mut(id)?;
        attrs.public.failure = qp.error().cloned();
        Ok(&mut attrs.public)
    }

    pub fn route<'a>(&self, core: &'a Core, id: Qpn) -> Result<&'a str> {
        let peer = self.connections.get(id)?.attrs.peer;
        require!(BadState, peer != Peer::default(), "{id} is not connected")?;
        peer.link.map_or(Ok("process"), |link| core.fabric.transport(link))
    }

    /// The other end of a connection, if that is in this process.
    pub(super) fn local_peer(&self, end: &Endpoint) -> Option<&Endpoint> {
        self.connections.find(end.attrs.peer.id).filter(|_| end.attrs.peer.link.is_none())
    }

    #[inline(always)]
    pub fn connection_by_number(&self, rdma: Id<Rdma>, number: u32) -> Result<Qpn> {
        let found = self.rdmas.get(rdma)?.peers.by_number.get(number as usize).copied();
        found.ok_or_else(|| error!(InvalidValue, "{rdma} has no connection {number}"))
    }

    /// Checks that a connection has been exported from `rdma`, and has no peer yet.
    pub fn check_unconnected(&mut self, rdma: Id<Rdma>, id: Qpn) -> Result<()> {
        self.running(rdma)?;
        let Endpoint { attrs, qp } = self.connections.get(id)?;
        require!(InvalidValue, attrs.rdma == rdma, "{id} is not one of {rdma}")?;
        require!(BadState, qp.state() == QpState::Init, "{id} is connected already, or closed")
    }

    /// The open connection whose descriptor has this secret.
    fn exported(&self, id: Qpn, secret: u128) -> Result<&Attributes> {
        let open = self.connections.find(id).filter(|end| end.qp.state() != QpState::Closed);
        let matches =
            |attrs: &&Attributes| attrs.origin == Origin::Export && attrs.secret == secret;
        open.map(|end| &end.attrs).filter(matches).ok_or_else(|| ConnectionAborted.because(GONE))
    }

    /// Points a connection at `peer`, whose descriptor has this secret.
    pub fn connect(&mut self, core: &mut Core, id: Qpn, peer: Peer, secret: u128) -> Result<()> {
        match peer.link {
            Some(link) => ConnectionAborted.unless(core.fabric.transport(link).is_ok(), GONE)?,
            None => self.exported(peer.id, secret).map(drop)?,
        }
        let Endpoint { attrs, qp } = self.connections.get_mut(id)?;
        let rdma = self.rdmas.get_mut(attrs.rdma)?;
        let early_peers = std::mem::take(&mut attrs.early_peers);
        let state = if early_peers.contains(&peer) { QpState::Ready } else { QpState::Connecting };
        qp.set_state(state, None);
        attrs.peer = peer;
        rdma.peers.unconnected -= 1;
        let open = Control::Open { secret, is_dynamic: rdma.settings.dynamic };
        for other in early_peers.into_iter().filter(|&other| other != peer) {
            self.send_close(core, id, other, 0, TAKEN);
        }
        self.send_control(core, id, peer, open);
        Ok(())
    }

    pub(super) fn send_control(&mut self, core: &mut Core, from: Qpn, to: Peer, what: Control<'_>) {
        match to.link {
            Some(link) => send_frame(&mut core.fabric, link, to.id, Message::Control(from, what)),
            None => self.on_control(core, to.id, Peer { link: None, id: from }, what),
        }
    }

    pub(super) fn send_close(&mut self, core: &mut Core, from: Qpn, to: Peer, ack: u32, why: &str) {
        self.send_control(core, from, to, Control::Close { ack, why });
    }

    pub(super) fn on_control(&mut self, core: &mut Core, id: Qpn, from: Peer, what: Control<'_>) {
        let outcome = match what {
            Control::Open { secret, is_dynamic } => self
                .check_open(id, secret, is_dynamic)
                .and_then(|()| self.on_open(core, id, from, is_dynamic)),
            Control::Request { port } => self.on_request(core, from, port),
            Control::Accept => self.on_accept(core, id, from),
            Control::Close { ack, why } => return self.on_close(core, id, from, ack, why),
        };
        if let Err(error) = outcome {
            self.send_close(core, id, from, 0, &error.to_string());
        }
    }

    /// Checks that a peer with this secret and this transport may connect.
    fn check_open(&self, id: Qpn, secret: u128, is_dynamic: bool) -> Result<()> {
        let Rdma { settings, peers, .. } = self.rdmas.get(self.exported(id, secret)?.rdma)?;
        let why = "one side's transport is RC and the other's is DC";
        ConnectionAborted.unless(settings.dynamic == is_dynamic, why)?;
        let has_room = peers.dc_responders.len() < MOST_DC_PEERS;
        require!(Full, has_room, "a DC target serves at most {MOST_DC_PEERS} initiators at once")
    }

    fn on_open(&mut self, core: &mut Core, id: Qpn, peer: Peer, is_dynamic: bool) -> Result<()> {
        let Endpoint { attrs, qp } = self.connections.get_mut(id)?;
        let has_room = attrs.early_peers.len() < MOST_EARLY_PEERS;
        match qp.state() {
            _ if is_dynamic => {
                let (rdma, number) = (attrs.rdma, attrs.public.number);
                let responder = self.insert(rdma, number, Origin::DcResponder(id), peer)?;
                self.rdmas.get_mut(rdma)?.peers.dc_responders.push(responder);
                self.send_control(core, responder, peer, Control::Accept);
            }
            QpState::Init if has_room => attrs.early_peers.push(peer),
            QpState::Connecting if attrs.peer == peer => self.establish(core, id, peer),
            // A repeated `Open` changes nothing.
            QpState::Ready if attrs.peer == peer => {}
            _ => return Err(ConnectionAborted.because(TAKEN)),
        }
        Ok(())
    }

    fn on_accept(&mut self, core: &mut Core, id: Qpn, peer: Peer) -> Result<()> {
        let has_asked = self.connections.find(id).is_some_and(|Endpoint { attrs, qp }| {
            qp.state() == QpState::Connecting && attrs.peer.link == peer.link
        });
        ConnectionAborted.unless(has_asked, "the caller has given up")?;
        self.establish(core, id, peer);
        Ok(())
    }

    /// Makes a connection ready, and sends the work that has waited for that.
    fn establish(&mut self, core: &mut Core, id: Qpn, peer: Peer) {
        let Some(Endpoint { attrs, qp }) = self.connections.find_mut(id) else { return };
        qp.set_state(QpState::Ready, None);
        (attrs.peer, attrs.address_use) = (peer, None);
        if attrs.uses_cm() {
            self.push_cm_event(core, id, ConnectionNews::Established);
            CHANGED.notify_all();
        }
        self.drive(core, id);
    }
}
