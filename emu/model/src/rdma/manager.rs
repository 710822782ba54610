//! The connection manager: one side listens on a port, and the other calls it.

use std::net::SocketAddr;
use std::time::Duration;

use super::connection::{Origin, Peer, Phase};
use crate::ErrorKind::{
    BadState, ConnectionAborted, ConnectionReset, InvalidValue, NotFound, NotSupported,
};
use crate::host::News;
use crate::state::{CHANGED, take_turn};
use crate::wire::{self, Body, Door};
use crate::{Address, Connection, ConnectionNews, Id, Rdma, Result, State, clock, os};

/// Makes the call and waits for its answer, on a thread of its own.
fn call(id: Id<Connection>, address: SocketAddr, limit: Duration) {
    let deadline = clock::now() + limit;
    let link = wire::dial(address);
    let mut state = take_turn();
    let is_waiting =
        |state: &State| state.connections.get(id).is_ok_and(|it| it.phase == Phase::Connecting);
    if !is_waiting(&state) {
        return;
    }
    let link = match link {
        Ok(link) => link,
        Err(error) => return state.lose_connection(id, error),
    };
    state.connections.get_mut(id).into_iter().for_each(|connection| connection.peer.link = link);
    state.tell(id, Body::Request { from: id, port: address.port() });
    while is_waiting(&state) {
        if let Some(left) = deadline.checked_duration_since(clock::now()) {
            CHANGED.wait_for(&mut state, left.max(Duration::from_millis(1)));
        } else {
            let why = format!("the peer at {address} has not accepted the connection in {limit:?}");
            state.lose_connection(id, ConnectionAborted.because(why));
        }
    }
}

impl State {
    fn managing_rdma(&mut self, id: Id<Rdma>) -> Result<&mut Rdma> {
        let rdma = self.running_rdma(id)?;
        NotSupported.unless(
            !rdma.settings.dynamic,
            "DC connects by descriptors, not by the connection manager",
        )?;
        let (context, has_callbacks) = (rdma.context, rdma.settings.callbacks.is_some());
        let is_heard = has_callbacks && self.contexts.get(context)?.engine.is_some();
        require!(
            BadState,
            is_heard,
            "{id} needs a progress engine and connection callbacks for this"
        )?;
        self.rdmas.get_mut(id)
    }

    /// Takes calls on a port.
    pub fn rdma_listen(&mut self, id: Id<Rdma>, port: u16) -> Result<()> {
        let rdma = self.managing_rdma(id)?;
        InvalidValue.unless(port != 0, "0 is no port")?;
        rdma.ports.push(Door::open(port)?);
        rdma.deserted = None;
        Ok(())
    }

    /// Takes no more calls on a port. Its connections stay.
    pub fn rdma_stop_listening(&mut self, id: Id<Rdma>, port: u16) -> Result<()> {
        let ports = &mut self.rdmas.get_mut(id)?.ports;
        let found = ports.iter().position(|door| door.address.port() == port);
        ports.remove(
            found
                .ok_or_else(|| NotFound.because(format!("{id} does not listen on port {port}")))?,
        );
        self.check_deserted(id, &ConnectionReset.because("the peer has closed the connection"));
        Ok(())
    }

    /// Starts to connect to a listener. The outcome comes as a callback.
    pub fn rdma_call(
        &mut self,
        rdma: Id<Rdma>,
        address: Id<Address>,
        user_data: u64,
    ) -> Result<()> {
        let limit =
            Duration::from_millis(self.managing_rdma(rdma)?.settings.request_timeout.into());
        let socket = self.addresses.get(address)?.socket;
        let id =
            self.add_connection(rdma, Origin::Call(address), Phase::Connecting, Peer::UNKNOWN)?;
        self.connections.get_mut(id)?.user_data = user_data;
        os::spawn("dpa-emu-call".into(), move || call(id, socket, limit))
            .or_else(|error| self.disconnect(id).and(Err(error)))
    }

    pub(super) fn hear_request(&mut self, caller: Peer, port: u16) -> Result<()> {
        let listener = self
            .rdmas
            .iter()
            .find(|(_, rdma)| rdma.ports.iter().any(|door| door.address.port() == port));
        let (rdma, _) =
            listener.ok_or_else(|| NotFound.because(format!("nothing listens on port {port}")))?;
        let added = self.add_connection(rdma, Origin::Listener, Phase::Requested, caller);
        let id = added
            .map_err(|error| ConnectionAborted.because(format!("the listener refused: {error}")))?;
        self.announce(id, ConnectionNews::Requested);
        Ok(())
    }

    /// Answers a request.
    pub fn connection_answer(&mut self, id: Id<Connection>, accepted: bool) -> Result<()> {
        let connection = self.connections.get_mut(id)?;
        if connection.origin == Origin::Listener && connection.phase == Phase::Closed {
            // The caller has left meanwhile, and the news of that is on its way.
            return Ok(());
        }
        require!(
            BadState,
            connection.phase == Phase::Requested,
            "{id} is not waiting for an answer"
        )?;
        if accepted {
            self.make_ready(id);
            self.tell(id, Body::Accept { from: id });
        } else {
            connection.released = true;
            let why = "the listener has rejected the connection";
            self.hang_up(id, why, ConnectionAborted.because(why));
        }
        Ok(())
    }

    pub(super) fn announce(&mut self, id: Id<Connection>, news: ConnectionNews) {
        if let Ok(rdma) =
            self.connections.get(id).and_then(|connection| self.rdmas.get(connection.rdma))
        {
            self.post_news(rdma.context, News::Connection(id, news));
        }
    }
}
