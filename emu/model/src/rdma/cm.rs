//! The connection manager (`rdma_cm`): one side listens on a port, and the other connects to it.

use std::net::SocketAddr;
use std::time::Duration;

use super::closing::PEER_CLOSED;
use super::connection::{Endpoint, Origin, Peer};
use super::frame::Control;
use super::queue_pair::QpState;
use super::{Address, Qpn, Rdma, RdmaLibrary};
use crate::base::prelude::*;
use crate::device::{Core, Reported, lock_state, run_pending};
use crate::fabric::{self, Listener};
use crate::host::ConnectionNews::{self, *};
use crate::host::{Callback, ContextState, EngineEvent};

/// Dials the listener, sends the request and waits for its answer, on a thread of its own.
fn request_connection(id: Qpn, address: SocketAddr, limit: Duration) {
    let mut link = Some(fabric::dial(address));
    let mut state = lock_state();
    loop {
        let (rdma, core) = state.library::<RdmaLibrary>();
        let Some(Endpoint { attrs, qp }) = rdma.connections.find_mut(id) else { return };
        let (Some(deadline), now) = (qp.connect_deadline(), clock::now()) else { return };
        match link.take() {
            Some(Ok(link)) => {
                attrs.peer.link = link;
                let listener = attrs.peer;
                rdma.send_control(core, id, listener, Control::Request { port: address.port() });
            }
            Some(Err(error)) => rdma.fail_locally(core, id, error),
            None if qp.has_timed_out(now) => {
                let why = format!("the peer at {address} has not accepted the connection");
                rdma.fail_locally(core, id, error!(ConnectionAborted, "{why} in {limit:?}"));
            }
            None => {
                CHANGED.wait_for(&mut state, (deadline - now).max(Duration::from_millis(1)));
            }
        }
        run_pending(&mut state);
    }
}

impl Rdma {
    fn listener_on(&self, port: u16) -> Option<usize> {
        self.peers.listeners.iter().position(|listener| listener.address.port() == port)
    }
}

impl RdmaLibrary {
    /// A context that may use the connection manager.
    fn cm_context(&mut self, core: &mut Core, id: Id<Rdma>) -> Result<&mut Rdma> {
        let rdma = self.running(id)?;
        let why = "DC connects by descriptors, not by the connection manager";
        NotSupported.unless(!rdma.settings.dynamic, why)?;
        let has_engine = core.host.context(rdma.context)?.engine().is_some();
        let why = format!("{id} needs a progress engine and connection callbacks for this");
        BadState.unless(has_engine && rdma.settings.callbacks.is_some(), why).map(|()| rdma)
    }

    pub fn rdma_listen(&mut self, core: &mut Core, id: Id<Rdma>, port: u16) -> Result<()> {
        let rdma = self.cm_context(core, id)?;
        let has_callback =
            rdma.settings.callbacks.is_some_and(|callbacks| callbacks[Requested as usize] != 0);
        require!(BadState, has_callback, "{id} needs a request callback to listen")?;
        InvalidValue.unless(port != 0, "0 is no port")?;
        rdma.peers.listeners.push(Listener::open(port)?);
        rdma.srq.unreported_loss = None;
        Ok(())
    }

    /// Takes no more requests on a port. Its connections stay.
    pub fn rdma_stop_listening(&mut self, core: &mut Core, id: Id<Rdma>, port: u16) -> Result<()> {
        let rdma = self.rdmas.get_mut(id)?;
        let not_found = || error!(NotFound, "{id} does not listen on port {port}");
        rdma.peers.listeners.remove(rdma.listener_on(port).ok_or_else(not_found)?);
        self.fail_srq_if_no_peers(core, id, ConnectionReset.because(PEER_CLOSED));
        Ok(())
    }

    /// Starts to connect to a listener. The outcome comes as a callback.
    pub fn rdma_call(
        &mut self,
        core: &mut Core,
        rdma: Id<Rdma>,
        address: Id<Address>,
        user_data: u64,
    ) -> Result<()> {
        let milliseconds = self.cm_context(core, rdma)?.settings.request_timeout;
        let limit = Duration::from_millis(milliseconds.into());
        let socket = self.address(address)?.socket;
        let id = self.add_connection(rdma, Origin::Active, Peer::default())?;
        let Endpoint { attrs, qp } = self.connections.get_mut(id)?;
        (attrs.public.user_data, attrs.address) = (user_data, Some(address));
        attrs.address_use = self.addresses.find(address).map(|(_, users)| users.add(id));
        qp.set_state(QpState::Connecting, Some(clock::now() + limit));
        os::spawn("dpa-emu-cm".into(), move || request_connection(id, socket, limit))
            .or_else(|error| self.disconnect(core, id).and(Err(error)))
    }

    pub fn connection_address(&self, id: Qpn) -> Result<Id<Address>> {
        let address = self.connections.get(id)?.attrs.address;
        let address =
            address.ok_or_else(|| error!(InvalidValue, "{id} was not connected to an address"))?;
        self.address(address).map(|_| address)
    }

    pub(super) fn on_request(&mut self, core: &mut Core, peer: Peer, port: u16) -> Result<()> {
        let found = self.rdmas.iter().find(|(_, rdma)| rdma.listener_on(port).is_some());
        let (rdma, _) = found.ok_or_else(|| error!(NotFound, "nothing listens on port {port}"))?;
        let added = self.add_connection(rdma, Origin::Passive, peer);
        let id = added.map_err(|why| error!(ConnectionAborted, "the listener refused: {why}"))?;
        self.push_cm_event(core, id, Requested);
        Ok(())
    }

    /// Accepts or rejects a request.
    pub fn connection_answer(&mut self, core: &mut Core, id: Qpn, accepted: bool) -> Result<()> {
        let Endpoint { attrs, qp } = self.connections.get_mut(id)?;
        if attrs.origin == Origin::Passive && qp.state() == QpState::Closed {
            // The peer has left meanwhile, and the event for that is queued.
            return Ok(());
        }
        require!(BadState, qp.state() == QpState::Requested, "{id} is not waiting for an answer")?;
        if !accepted {
            let why = "the listener has rejected the connection";
            self.close_and_notify(core, id, why, &ConnectionAborted.because(why));
            return self.free_number(id);
        }
        // Each end must be ready before the other's waiting work reaches it.
        qp.set_state(QpState::Ready, None);
        let peer = attrs.peer;
        self.push_cm_event(core, id, Established);
        self.send_control(core, id, peer, Control::Accept);
        self.drive(core, id);
        Ok(())
    }

    pub(super) fn push_cm_event(&self, core: &mut Core, id: Qpn, news: ConnectionNews) {
        let event = EngineEvent::Library { object: id.raw(), code: news as u8 };
        if let Ok(rdma) = self.connections.get(id).and_then(|end| self.rdma(end.attrs.rdma)) {
            core.host.push_event(rdma.context, event);
        }
    }

    pub(super) fn report_cm(&mut self, core: &mut Core, id: Qpn, code: u8) -> Result<Reported> {
        let news = [Requested, Established, Failed, Disconnected][usize::from(code)];
        let attrs = &self.connections.get(id)?.attrs;
        let rdma = self.rdmas.get(attrs.rdma)?;
        let context = core.host.context(rdma.context)?;
        let is_freed = rdma.peers.free_numbers.contains(&attrs.public.number);
        let function = rdma.settings.callbacks.unwrap_or_default()[usize::from(code)];
        let (user_data, context_data) = (attrs.public.user_data, context.user_data);
        if news == Failed {
            self.free_number(id)?;
        }
        if is_freed || context.state != ContextState::Running {
            return Ok(Reported::Stale);
        }
        let call = Callback::Connection { function, news, connection: id, user_data, context_data };
        Ok(Reported::Progress((function != 0).then_some(call)))
    }
}
