//! Connects one side to the other, by descriptors or through the connection manager.

use std::path::Path;
use std::time::{Duration, Instant};

use doca::{Address, Buf, Code, Connection, Device, Error, HostEndpoint, Rdma, RdmaOptions};

use super::files::{Board, Notice};
use super::options::{Options, Role, Transport};
use super::plan::REGION;
use crate::patience::{LOOK, Patience};
use crate::program::Failure;

const POLL: Duration = Duration::from_millis(10);
/// A descriptor that was refused for this long is not one that is still being written.
const SUSPICIOUS: Duration = Duration::from_secs(1);

pub struct Link<'a> {
    /// A DC responder has none: its requesters connect to its endpoints.
    pub connections: Vec<Connection>,
    pub rdma: Rdma,
    pub patience: Patience<'a>,
    endpoints: Vec<HostEndpoint>,
    notices: Vec<Notice>,
    options: &'a Options,
    role: Role,
    board: &'a Board,
}

impl<'a> Link<'a> {
    pub fn new(
        device: &Device,
        options: &'a Options,
        role: Role,
        board: &'a Board,
        patience: Patience<'a>,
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
        let (connections, endpoints, notices) = Default::default();
        Ok(Self { connections, rdma, patience, endpoints, notices, options, role, board })
    }

    /// Whether the peer can send to this side. A DC responder cannot.
    pub fn hears(&self) -> bool {
        self.role == Role::Responder || self.options.transport_type == Transport::Rc
    }

    pub fn route(&self) -> Option<String> {
        self.connections.first()?.route()
    }

    /// Connects. The responder gives the descriptor of its memory or sync event, if it has one.
    pub fn connect(&mut self, resource: Option<&[u8]>) -> Result<(), Failure> {
        if !self.options.use_rdma_cm {
            return self.swap_descriptors(resource);
        }
        match self.options.server(self.role) {
            Some(address) => self.call(address),
            None => self.listen(),
        }?;
        log::info!("connected");
        for (connection, resource) in self.connections.iter().zip(resource.into_iter().cycle()) {
            let sent = connection.send(Buf::copy_of(self.rdma.device(), resource)?);
            self.patience
                .wait(sent, "the requester takes no descriptor. Has it the same operation?")?;
        }
        Ok(())
    }

    /// The responder's memory or sync event.
    pub fn resource<T>(
        &self,
        import: impl Fn(&Device, &[u8]) -> doca::Result<T>,
    ) -> Result<T, Failure> {
        let device = self.rdma.device();
        if !self.options.use_rdma_cm {
            return self.fetch(&self.options.remote_resource_descriptor_path, |bytes| {
                import(device, bytes)
            });
        }
        let mut buf = Buf::new(device, REGION)?;
        for _ in &self.connections {
            let silence = "the responder sends no descriptor. Has it the same operation?";
            buf = self.patience.wait(self.rdma.receive(buf), silence)?.buf;
        }
        Ok(import(device, &buf)?)
    }

    fn swap_descriptors(&mut self, resource: Option<&[u8]>) -> Result<(), Failure> {
        let options = self.options;
        // It goes first, so that whoever has connected finds no stale one.
        if let Some(resource) = resource {
            self.notices
                .extend(self.board.post(&options.remote_resource_descriptor_path, resource)?);
        }
        for number in 0..options.connections() {
            let ([local, _], endpoint) = (options.paths(self.role, number), self.rdma.endpoint()?);
            if self.hears() {
                self.notices.extend(self.board.post(&local, endpoint.descriptor())?);
            }
            self.endpoints.push(endpoint);
        }
        if self.role == Role::Requester || options.transport_type == Transport::Rc {
            for (number, endpoint) in self.endpoints.iter().enumerate() {
                let [_, remote] = options.paths(self.role, number);
                self.connections.push(self.fetch(&remote, |bytes| endpoint.connect(bytes))?);
            }
        }
        Ok(())
    }

    /// Waits for a descriptor that `take` accepts: the file may be missing, unfinished or stale.
    fn fetch<T>(&self, path: &Path, take: impl Fn(&[u8]) -> doca::Result<T>) -> Result<T, Failure> {
        let name = path.display();
        let (mut refused, mut why, mut warn_at) =
            (None, format!("the peer has not written {name}"), None);
        self.patience.until(|| {
            let found = self.board.look(path)?;
            if let Some(bytes) = found.as_ref().filter(|_| found != refused) {
                match take(bytes) {
                    Ok(taken) => return Ok(Ok(taken)),
                    Err(error) if error.code() == Some(Code::NOT_SUPPORTED) => {
                        return Err(error.into());
                    }
                    Err(error) => why = format!("{name} cannot be used: {error}"),
                }
                (refused, warn_at) = (found, Some(Instant::now() + SUSPICIOUS));
            }
            if warn_at.take_if(|at| *at < Instant::now()).is_some() {
                log::warn!("{why}. Waiting for the peer to write it anew");
            }
            std::thread::sleep(POLL);
            Ok(Err(why.clone()))
        })
    }

    fn listen(&mut self) -> Result<(), Failure> {
        let port = self.options.listen_port;
        let listener = self.rdma.listen(port)?;
        log::info!("listening on port {port}");
        let silence = format!("nobody has called port {port}. One side needs --server-addr");
        for _ in 0..self.options.connections() {
            self.connections.push(self.patience.wait(listener.accept(), &silence)?);
        }
        Ok(())
    }

    /// Calls again and again, since the other side may not listen yet.
    fn call(&mut self, address: Address) -> Result<(), Failure> {
        for _ in 0..self.options.connections() {
            let (mut call, mut why) =
                (self.rdma.connect(address), "the server does not answer".into());
            let connection = self.patience.until(|| {
                match call.wait(LOOK).map_err(Error::from) {
                    Ok(connection) => return Ok(Ok(connection)),
                    Err(Error::Timeout { .. }) => {}
                    Err(error) if error.code() == Some(Code::CONNECTION_ABORTED) => {
                        why = error.to_string();
                        std::thread::sleep(LOOK);
                        call = self.rdma.connect(address);
                    }
                    Err(error) => return Err(error.into()),
                }
                Ok(Err(String::clone(&why)))
            })?;
            self.connections.push(connection);
        }
        Ok(())
    }
}
