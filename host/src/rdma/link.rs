//! Connects one side to the other, by descriptors or through the connection manager.

use std::path::Path;
use std::time::{Duration, Instant};

use doca::{Address, Buf, Code, Connection, Device, Error, HostEndpoint, Rdma, RdmaOptions};

use super::descriptors::{DescriptorFile, DescriptorStore};
use super::options::{Options, Role, Transport};
use super::plan::REGION_SIZE;
use crate::deadline::{Attempt, Deadline, POLL_INTERVAL};
use crate::program::Failure;

const FILE_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A descriptor that is still unusable after this long is stale, and not merely half written.
const STALE_WARNING_DELAY: Duration = Duration::from_secs(1);

pub struct Link<'a> {
    /// A DC responder has none: its requesters connect to its endpoints.
    pub connections: Vec<Connection>,
    pub rdma: Rdma,
    pub deadline: Deadline<'a>,
    endpoints: Vec<HostEndpoint>,
    published: Vec<DescriptorFile>,
    options: &'a Options,
    role: Role,
    store: &'a DescriptorStore,
}

impl<'a> Link<'a> {
    pub fn new(
        device: &Device,
        options: &'a Options,
        role: Role,
        store: &'a DescriptorStore,
        deadline: Deadline<'a>,
    ) -> Result<Self, Failure> {
        let transport = if options.transport_type == Transport::Dc {
            doca::Transport::Dc
        } else {
            doca::Transport::Rc
        };
        let settings = RdmaOptions::default()
            .gid_index(options.gid_index)
            .connections(options.connections() as u16);
        let rdma = Rdma::new(device, settings.transport(transport))?;
        Ok(Self {
            connections: Vec::new(),
            rdma,
            deadline,
            endpoints: Vec::new(),
            published: Vec::new(),
            options,
            role,
            store,
        })
    }

    /// Whether the peer can send to this side. A DC responder cannot send to its requester.
    pub fn can_receive(&self) -> bool {
        self.role == Role::Responder || self.options.transport_type == Transport::Rc
    }

    pub fn route(&self) -> Option<String> {
        self.connections.first()?.route()
    }

    /// Connects. The responder gives the descriptor of its memory or sync event, if it has one.
    pub fn connect(&mut self, resource: Option<&[u8]>) -> Result<(), Failure> {
        if !self.options.use_rdma_cm {
            return self.exchange_descriptors(resource);
        }
        match self.options.server(self.role) {
            Some(address) => self.connect_to(address),
            None => self.listen(),
        }?;
        log::info!("connected");
        let Some(resource) = resource else { return Ok(()) };
        for connection in &self.connections {
            let sent = connection.send(Buf::copy_of(self.rdma.device(), resource)?);
            self.deadline
                .wait(sent, "the requester takes no descriptor. Has it the same operation?")?;
        }
        Ok(())
    }

    /// Imports the responder's memory or sync event.
    pub fn resource<T>(
        &self,
        import: impl Fn(&Device, &[u8]) -> doca::Result<T>,
    ) -> Result<T, Failure> {
        let device = self.rdma.device();
        if !self.options.use_rdma_cm {
            return self
                .wait_for_descriptor(&self.options.remote_resource_descriptor_path, |bytes| {
                    import(device, bytes)
                });
        }
        let mut buf = Buf::new(device, REGION_SIZE)?;
        for _ in &self.connections {
            let timeout_message = "the responder sends no descriptor. Has it the same operation?";
            buf = self.deadline.wait(self.rdma.receive(buf), timeout_message)?.buf;
        }
        Ok(import(device, &buf)?)
    }

    fn exchange_descriptors(&mut self, resource: Option<&[u8]>) -> Result<(), Failure> {
        let options = self.options;
        // The resource is published first, so that a peer that has connected cannot read a stale
        // descriptor.
        if let Some(resource) = resource {
            self.published
                .extend(self.store.publish(&options.remote_resource_descriptor_path, resource)?);
        }
        for number in 0..options.connections() {
            let local = options.paths(self.role, number).local;
            let endpoint = self.rdma.endpoint()?;
            if self.can_receive() {
                self.published.extend(self.store.publish(&local, endpoint.descriptor())?);
            }
            self.endpoints.push(endpoint);
        }
        if self.role == Role::Requester || options.transport_type == Transport::Rc {
            for (number, endpoint) in self.endpoints.iter().enumerate() {
                let remote = options.paths(self.role, number).remote;
                self.connections
                    .push(self.wait_for_descriptor(&remote, |bytes| endpoint.connect(bytes))?);
            }
        }
        Ok(())
    }

    /// Waits for a descriptor that `import` accepts: the file may be missing, unfinished or stale.
    fn wait_for_descriptor<T>(
        &self,
        path: &Path,
        import: impl Fn(&[u8]) -> doca::Result<T>,
    ) -> Result<T, Failure> {
        let name = path.display();
        let mut refused = None;
        let mut why = format!("the peer has not written {name}");
        let mut warn_at = None;
        self.deadline.poll(|| {
            let found = self.store.lookup(path)?;
            if let Some(bytes) = found.as_ref().filter(|_| found != refused) {
                match import(bytes) {
                    Ok(imported) => return Ok(Attempt::Ready(imported)),
                    Err(error) if error.code() == Some(Code::NOT_SUPPORTED) => {
                        return Err(error.into());
                    }
                    Err(error) => why = format!("{name} cannot be used: {error}"),
                }
                refused = found;
                warn_at = Some(Instant::now() + STALE_WARNING_DELAY);
            }
            if warn_at.take_if(|at| *at < Instant::now()).is_some() {
                log::warn!("{why}. Waiting for the peer to write it anew");
            }
            std::thread::sleep(FILE_POLL_INTERVAL);
            Ok(Attempt::NotYet(why.clone()))
        })
    }

    fn listen(&mut self) -> Result<(), Failure> {
        let port = self.options.listen_port;
        let listener = self.rdma.listen(port)?;
        log::info!("listening on port {port}");
        let timeout_message =
            format!("nobody has called port {port}. One side needs --server-addr");
        for _ in 0..self.options.connections() {
            self.connections.push(self.deadline.wait(listener.accept(), &timeout_message)?);
        }
        Ok(())
    }

    /// Connects through the connection manager. Retries, since the other side may not be listening
    /// yet.
    fn connect_to(&mut self, address: Address) -> Result<(), Failure> {
        for _ in 0..self.options.connections() {
            let mut request = self.rdma.connect(address);
            let mut why = String::from("the server does not answer");
            let connection = self.deadline.poll(|| {
                match request.wait(POLL_INTERVAL).map_err(Error::from) {
                    Ok(connection) => return Ok(Attempt::Ready(connection)),
                    Err(Error::Timeout { .. }) => {}
                    Err(error) if error.code() == Some(Code::CONNECTION_ABORTED) => {
                        why = error.to_string();
                        std::thread::sleep(POLL_INTERVAL);
                        request = self.rdma.connect(address);
                    }
                    Err(error) => return Err(error.into()),
                }
                Ok(Attempt::NotYet(why.clone()))
            })?;
            self.connections.push(connection);
        }
        Ok(())
    }
}
