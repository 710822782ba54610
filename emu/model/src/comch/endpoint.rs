//! Servers and clients: their settings, and the start and the end of their connections.

use std::collections::VecDeque;
use std::sync::Arc;

use super::connection::Incoming;
use super::{ComchConnection, ComchLibrary, Frame, check_range, limits};
use crate::base::Side;
use crate::base::prelude::*;
use crate::device::{Core, LibraryId, Start};
use crate::fabric::{PciLink, PciOwner};
use crate::host::{Context, ContextState, EngineEvent, TaskKind};
use crate::memory::{Function, Representor};

const DEFAULT_RECEIVE_QUEUE: u32 = 1024;
/// A connection stays readable until so many later ones have ended, since programs keep its pointer.
const ENDED_CONNECTIONS_KEPT: usize = 64;

type Connection = Id<ComchConnection>;

/// The program's callbacks. They run without the device's lock.
#[derive(Clone, Default)]
#[allow(clippy::type_complexity, reason = "each is used once")]
pub struct ComchHandlers {
    /// It gets a message, which is aligned to 8 bytes.
    pub on_message: Option<Arc<dyn Fn(Connection, &mut [u8]) + Send + Sync>>,
    /// For a server. It gets whether the client has connected, or else has gone.
    pub on_client: Option<Arc<dyn Fn(Connection, bool) + Send + Sync>>,
    /// It gets the number of a consumer of the peer's, and whether that has started, or else has stopped.
    pub on_consumer: Option<Arc<dyn Fn(Connection, u32, bool) + Send + Sync>>,
}

/// What a program sets before it starts a server or a client.
#[derive(Clone)]
#[non_exhaustive]
pub struct ComchSettings {
    /// The most bytes of a message.
    pub longest_message: u32,
    /// How many messages of each connection can wait for their callback.
    pub receive_queue: u32,
    /// The callbacks.
    pub handlers: ComchHandlers,
}

/// Which end of its connections an endpoint is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComchRole {
    /// On the DPU, for the clients of this function of the host's.
    Server(Representor),
    /// On the host.
    Client,
}

impl ComchRole {
    /// Fails unless the program runs on the side that can be a server, or a client.
    pub fn check_side(is_server: bool) -> Result<()> {
        match (is_server, settings()?.side) {
            (true, Side::Host) => {
                Err(NotSupported
                    .because("only the DPU can be a Comch server: set DPA_EMU_SIDE=dpu"))
            }
            (false, Side::Dpu) => {
                Err(NotSupported
                    .because("only the host can be a Comch client: set DPA_EMU_SIDE=host"))
            }
            _ => Ok(()),
        }
    }
}

/// A Comch server or client.
pub struct ComchEndpoint {
    /// Its `doca_ctx`.
    pub context: Id<Context>,
    /// Its device.
    pub function: Function,
    /// Whether it is a server.
    pub role: ComchRole,
    /// Its settings.
    pub settings: ComchSettings,
    pub(super) name: String,
    listener: Option<Id<PciLink>>,
    /// Those that have not ended, or whose end has yet to be reported.
    pub(super) open: Vec<Connection>,
    ended: VecDeque<Connection>,
    _parents: Vec<Use>,
}

objects!(ComchEndpoint = "Comch endpoint");

impl ComchEndpoint {
    pub(super) fn may_hear_from_peer(&self) -> bool {
        self.listener.is_some() || !self.open.is_empty()
    }

    fn port(&self) -> usize {
        if let ComchRole::Server(representor) = self.role {
            representor.port()
        } else {
            self.function.port()
        }
    }

    /// A server's name can be longer than that of a socket.
    fn link_name(&self) -> String {
        format!("comch/{}/{:08x}", self.port(), crc32fast::hash(self.name.as_bytes()))
    }

    fn place(&self) -> Result<String> {
        Ok(format!(
            "named `{}` on port {} of the card `{}`",
            self.name,
            self.port(),
            settings()?.card
        ))
    }
}

fn owner<T>(id: Id<T>) -> PciOwner {
    PciOwner { library: ComchLibrary::ID, object: id.raw() }
}

impl ComchLibrary {
    pub fn comch_create(
        &mut self,
        core: &mut Core,
        function: Function,
        role: ComchRole,
        name: &str,
    ) -> Result<Id<ComchEndpoint>> {
        ComchRole::check_side(role != ComchRole::Client)?;
        check_range("the length of the name", name.len() as u32, limits::NAME - 1)?;
        let id = self.endpoints.next_id();
        let mut _parents = vec![core.functions.add_user(function, id)?];
        if let ComchRole::Server(representor) = role {
            _parents.push(core.functions.add_representor_user(representor, id)?);
        }
        let handlers = ComchHandlers::default();
        self.endpoints.insert(ComchEndpoint {
            context: core.host.context_create(Self::ID, id)?,
            function,
            role,
            settings: ComchSettings {
                longest_message: limits::MESSAGE,
                receive_queue: DEFAULT_RECEIVE_QUEUE,
                handlers,
            },
            name: name.into(),
            listener: None,
            open: Vec::new(),
            ended: VecDeque::new(),
            _parents,
        })
    }

    pub fn comch_endpoint(&self, id: Id<ComchEndpoint>) -> Result<&ComchEndpoint> {
        self.endpoints.get(id)
    }

    pub fn comch_configure(
        &mut self,
        core: &mut Core,
        id: Id<ComchEndpoint>,
        change: impl FnOnce(&mut ComchSettings),
    ) -> Result<()> {
        let endpoint = self.endpoints.get_mut(id)?;
        core.host.idle_context(endpoint.context)?;
        let mut settings = endpoint.settings.clone();
        change(&mut settings);
        check_range("the longest message", settings.longest_message, limits::MESSAGE)?;
        check_range("the size of the receive queue", settings.receive_queue, limits::QUEUE)?;
        endpoint.settings = settings;
        Ok(())
    }

    pub fn comch_destroy(&mut self, core: &mut Core, id: Id<ComchEndpoint>) -> Result<()> {
        let ComchEndpoint { context, open, ended, .. } = self.endpoints.get(id)?;
        open.iter()
            .chain(ended)
            .try_for_each(|&it| self.connections.get(it)?.users.check_unused(id))?;
        core.host.context_destroy(*context)?;
        self.forget_connections(id, 0);
        self.endpoints.remove(id).map(drop)
    }

    /// Destroys the connections that have ended and have no producer or consumer, apart from the latest `kept`.
    fn forget_connections(&mut self, id: Id<ComchEndpoint>, kept: usize) {
        let Some(ComchEndpoint { ended, .. }) = self.endpoints.find_mut(id) else { return };
        let mut excess = ended.len().saturating_sub(kept);
        ended.retain(|&connection| {
            let goes = excess > 0
                && self.connections.find(connection).is_some_and(|it| it.users.len() == 0);
            excess -= usize::from(goes);
            !goes || self.connections.remove(connection).is_err()
        });
    }

    /// Notes that the program knows of the end of a connection.
    pub(super) fn retire(&mut self, id: Id<ComchEndpoint>, connection: Connection) {
        self.forget_connections(id, ENDED_CONNECTIONS_KEPT);
        let Some(ComchEndpoint { open, ended, .. }) = self.endpoints.find_mut(id) else { return };
        ended.extend(open.extract_if(.., |other| *other == connection));
    }

    /// Whether it has a producer or a consumer. An owner reports that even a stopped one keeps it from becoming idle.
    pub(super) fn has_ends(&self, id: Id<ComchEndpoint>) -> bool {
        let mut all =
            self.endpoints.find(id).into_iter().flat_map(|it| it.open.iter().chain(&it.ended));
        all.any(|&connection| {
            self.connections.find(connection).is_some_and(|it| it.users.len() > 0)
        })
    }

    pub(super) fn start_endpoint(
        &mut self,
        core: &mut Core,
        id: Id<ComchEndpoint>,
    ) -> Result<Start> {
        self.forget_connections(id, 0);
        let endpoint = self.endpoints.get_mut(id)?;
        core.host.check_engine(endpoint.context)?;
        let can_send = core.host.context(endpoint.context)?.has_pool(TaskKind::Send.into());
        require!(
            BadState,
            can_send,
            "{id} has no send tasks: call their set_conf before the start"
        )?;
        let ComchHandlers { on_message, on_client, .. } = &endpoint.settings.handlers;
        require!(
            BadState,
            on_message.is_some(),
            "{id} has no callback for messages: register one before the start"
        )?;
        let (name, place) = (endpoint.link_name(), endpoint.place()?);
        if endpoint.role == ComchRole::Client {
            let advice = "start the server first, with DPA_EMU_SIDE=dpu and the same DPA_EMU_CARD";
            let link = core.fabric.pci_connect(&name, owner(id))?;
            let link = link.ok_or_else(|| {
                error!(ConnectionAborted, "there is no Comch server {place}: {advice}")
            })?;
            return self.add_connection(core, id, link).map(|()| Start::Starting);
        }
        require!(
            BadState,
            on_client.is_some(),
            "{id} has no callbacks for connections: register them before the start"
        )?;
        let listener = core.fabric.pci_listen(&name, owner(id))?;
        endpoint.listener = Some(
            listener
                .ok_or_else(|| error!(AlreadyExists, "there is a Comch server {place} already"))?,
        );
        Ok(Start::Running)
    }

    fn add_connection(
        &mut self,
        core: &mut Core,
        id: Id<ComchEndpoint>,
        link: Id<PciLink>,
    ) -> Result<()> {
        let endpoint = self.endpoints.get_mut(id)?;
        let connection = self.connections.insert(ComchConnection::new(id, endpoint, link))?;
        endpoint.open.push(connection);
        core.fabric.pci.set_owner(link, connection.raw());
        let ComchSettings { longest_message, receive_queue: queue_size, .. } = endpoint.settings;
        core.fabric.pci.send(link, |out| Frame::Hello { longest_message, queue_size }.encode(out));
        Ok(())
    }

    pub(super) fn accept(&mut self, core: &mut Core, id: Id<ComchEndpoint>, link: Id<PciLink>) {
        let has_room = self
            .endpoints
            .find(id)
            .is_some_and(|server| server.open.len() < limits::CLIENTS as usize);
        let added = require!(Full, has_room, "it has all of its {} clients", limits::CLIENTS);
        if let Err(error) = added.and_then(|()| self.add_connection(core, id, link)) {
            warn!("{id} turns a client away: {error}");
            core.fabric.pci.close(link);
        }
    }

    /// A client's one connection.
    pub fn comch_client_connection(&self, id: Id<ComchEndpoint>) -> Result<Connection> {
        let ComchEndpoint { open, ended, .. } = self.endpoints.get(id)?;
        let is_established =
            |id: &Connection| self.connections.find(*id).is_some_and(|it| it.is_established());
        let found = open.iter().chain(ended).copied().find(is_established);
        found.ok_or_else(|| {
            error!(BadState, "{id} has not connected: start it, and progress until it runs")
        })
    }

    /// Ends one connection of a server, with no callback.
    pub fn comch_disconnect(
        &mut self,
        core: &mut Core,
        id: Id<ComchEndpoint>,
        connection: Connection,
    ) -> Result<()> {
        let found = self.connections.get(connection)?;
        require!(InvalidValue, found.endpoint == id, "{connection} is not one of {id}")?;
        found.users.check_unused(connection)?;
        self.close_connection(core, connection)?;
        self.retire(id, connection);
        Ok(())
    }

    pub(super) fn stop_endpoint(&mut self, core: &mut Core, id: Id<ComchEndpoint>) -> Result<()> {
        let endpoint = self.endpoints.get_mut(id)?;
        endpoint.listener.take().inspect(|&listener| core.fabric.pci.close(listener));
        let open = std::mem::take(&mut endpoint.open);
        for &ended in &endpoint.ended {
            self.connections.get_mut(ended)?.incoming.clear();
        }
        endpoint.ended.extend(&open);
        open.into_iter().try_for_each(|connection| self.close_connection(core, connection))
    }

    /// The peer has closed a connection, or with an `error` has died or broken the protocol.
    pub(super) fn on_peer_gone(&mut self, core: &mut Core, id: Connection, error: Option<Error>) {
        let Some(connection) = self.connections.find_mut(id).filter(|it| it.end.is_none()) else {
            return;
        };
        let why = error
            .clone()
            .unwrap_or_else(|| ConnectionReset.because("the peer has closed the connection"));
        connection.fail(core, why.clone());
        let (endpoint, context, is_established) =
            (connection.endpoint, connection.context, connection.is_established());
        // A peer that closes on purpose has stopped its own ends, and programs do not expect ours to fail then.
        if error.is_some() {
            self.fail_ends(core, id, &why);
        }
        let is_client =
            self.endpoints.find(endpoint).is_some_and(|it| it.role == ComchRole::Client);
        match self.connections.find_mut(id) {
            Some(connection) if is_established && !is_client => {
                connection.push(core, id, Incoming::Disconnected)
            }
            _ => self.retire(endpoint, id),
        }
        if is_client {
            core.host.fail_context(context, why);
        }
    }

    /// The peer's first frame has come.
    pub(super) fn on_established(&mut self, core: &mut Core, id: Connection) -> Result<()> {
        let connection = self.connections.get_mut(id)?;
        match self.endpoints.get(connection.endpoint)?.role {
            ComchRole::Server(_) => connection.push(core, id, Incoming::Connected),
            ComchRole::Client => core
                .host
                .push_event(connection.context, EngineEvent::StateChanged(ContextState::Running)),
        }
        Ok(())
    }
}
