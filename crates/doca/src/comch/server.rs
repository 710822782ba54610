//! The DPU's end of Comch connections.

use super::endpoint::{CONNECTIONS, Endpoint, Role};
use super::engine::ComchEngine;
use super::{Connection, Representor};
use crate::progress::Handle;
use crate::{Device, Pending, Result};

/// A Comch server, which only the DPU can be. Dropping it turns further clients away. It keeps its
/// name until its connections have been dropped too.
#[derive(Clone, Debug)]
#[doc(alias = "doca_comch_server")]
pub struct Server {
    handle: Handle<ComchEngine>,
}

/// Starts a server if there is a representor, and otherwise a client.
pub(super) fn start(
    device: &Device,
    representor: Option<&Representor>,
    name: &str,
) -> Result<Handle<ComchEngine>> {
    Handle::start(|| {
        let (endpoint, context) = Endpoint::start(device, representor, name)?;
        Ok(ComchEngine::new(context, Some(endpoint), None))
    })
}

impl Server {
    /// Serves the clients on the host's function that `representor` stands for. Fails if the name is taken.
    pub fn new(device: &Device, representor: &Representor, name: &str) -> Result<Self> {
        let endpoint = start(device, Some(representor), name)?;
        Ok(Self { handle: endpoint.child(|driver| driver.with(ComchEngine::refuse_clients)) })
    }

    /// Waits for the next client.
    pub fn accept(&self) -> Pending<Connection> {
        let slot = self.handle.driver.with(|engine| engine.slots.reserve_next(CONNECTIONS));
        Pending::new(&self.handle, slot, "the wait for a Comch client")
    }

    impl_driven_raw!(doca_comch_server, |engine| match &engine.split().0.role {
        Role::Server(server) => server.raw(),
        Role::Client(_) => unreachable!("it was started as a server"),
    });
    impl_close!(handle.keep_alive);
}
