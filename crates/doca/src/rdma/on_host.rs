//! RDMA that the host drives.

use std::ffi::CString;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use doca_sys as sys;

use super::callbacks::connect_data;
use super::context::RdmaContext;
use super::descriptor::{self, Export};
use super::engine::{ACCEPTED, RECEIVE_QUEUE, RdmaEngine};
use super::task::Verb;
use crate::error::ensure;
use crate::progress::{Engine, Handle};
use crate::resource::{Label, Resource};
use crate::{Buf, Connection, ConnectionId, Device, HostEndpoint, Pending, RdmaOptions, Result};

/// An RDMA context whose data path is on the host. Any thread may use it.
///
/// ```
/// use std::time::Duration;
/// use doca::{Buf, Device, Rdma, RdmaOptions};
///
/// let (device, limit) = (Device::first()?, Duration::from_secs(10));
/// let new = || Rdma::new(&device, RdmaOptions::default());
/// let (sender, receiver) = (new()?, new()?);
/// let (connection, _other_end) = sender.connect_local(&receiver)?;
///
/// let mut arrival = receiver.receive(Buf::new(&device, 64)?);
/// connection.send(Buf::copy_of(&device, b"hello")?).wait(limit)?;
/// assert_eq!(*arrival.wait(limit)?.buf, *b"hello");
/// # Ok::<(), doca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rdma {
    handle: Handle<RdmaEngine>,
    device: Device,
}

/// What a receive got.
#[derive(Debug)]
#[non_exhaustive]
pub struct Message {
    /// The bytes that were sent. It is empty after a write, whose bytes are in the memory written.
    pub buf: Buf,
    /// The number that came with it.
    pub immediate: Option<u32>,
    /// After a write with an immediate, how many bytes were written.
    pub written: Option<usize>,
    /// The connection that it came by.
    pub from: ConnectionId,
}

/// Where a [`Listener`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Address {
    /// An IPv4 or IPv6 address, and a port.
    Ip(SocketAddr),
    /// A GID, which is written like an IPv6 address, and a port.
    Gid(Ipv6Addr, u16),
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self::Ip(address)
    }
}

impl Address {
    fn create(self, label: &Label) -> Result<Resource<sys::doca_rdma_addr>> {
        let (kind, ip, port) = match self {
            Self::Ip(v4) if v4.is_ipv4() => (sys::DOCA_RDMA_ADDR_TYPE_IPv4, v4.ip(), v4.port()),
            Self::Ip(v6) => (sys::DOCA_RDMA_ADDR_TYPE_IPv6, v6.ip(), v6.port()),
            Self::Gid(gid, port) => (sys::DOCA_RDMA_ADDR_TYPE_GID, IpAddr::V6(gid), port),
        };
        let text = CString::new(ip.to_string()).expect("an address has no NUL");
        create!(
            label.clone(),
            doca_rdma_addr_create(kind, text.as_ptr(), port),
            doca_rdma_addr_destroy,
            []
        )
    }
}

impl Rdma {
    /// Starts a context on `device`.
    pub fn new(device: &Device, options: RdmaOptions) -> Result<Self> {
        let start = || Ok(RdmaEngine::new(RdmaContext::start(device, &options)?, options));
        Ok(Self { handle: Handle::start(start)?, device: device.clone() })
    }

    /// The device that its buffers and mmaps must be made for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Offers `buf` to the next message from any connection. Receives end in order. If one is
    /// dropped, its buffer and message go to the next, so none is lost. On the software device
    /// they fail when the last peer has gone. DOCA does not promise that, so on a card a wait may run
    /// to its limit instead.
    pub fn receive(&self, buf: Buf) -> Pending<Message> {
        let slot = self
            .handle
            .driver
            .with(|engine| engine.post(RECEIVE_QUEUE, Ok(Verb::Receive), Some(buf)));
        Pending::new(&self.handle, slot, Verb::Receive.name())
    }

    /// Begins a connection, for peers that swap descriptors by their own means.
    pub fn endpoint(&self) -> Result<HostEndpoint> {
        self.handle.driver.with(|engine| {
            let Export { connection, id, descriptor } = descriptor::export(&engine.context.rdma)?;
            let queue = engine.add_queue(connection);
            let connection = Connection::new(&self.handle, queue, ConnectionId::from_raw(id));
            Ok(HostEndpoint { connection, descriptor })
        })
    }

    /// Connects to another context of this process, and returns this end and that one.
    pub fn connect_local(&self, peer: &Self) -> Result<(Connection, Connection)> {
        let (ours, theirs) = (self.endpoint()?, peer.endpoint()?);
        Ok((ours.connect(theirs.descriptor())?, theirs.connect(ours.descriptor())?))
    }

    /// Calls a [`Listener`], through the connection manager.
    pub fn connect(&self, address: impl Into<Address>) -> Pending<Connection> {
        let address = address.into().create(self.handle.kept.label());
        let slot = self.handle.driver.with(|engine| {
            let slot = engine.slots.reserve();
            let rdma = &engine.context.rdma;
            let requested = address.and_then(|to| {
                call!(rdma, doca_rdma_connect_to_addr(rdma.raw(), to.raw(), connect_data(slot)))
                    .map(|()| to)
            });
            match requested {
                Ok(address) => drop(engine.connecting.insert(slot, address)),
                Err(error) => _ = engine.slots.complete(slot, Err(error).into()),
            }
            slot
        });
        Pending::new(&self.handle, slot, "a connection request")
    }

    /// Takes calls on `port`, as many as [`RdmaOptions::connections`] allows at once.
    pub fn listen(&self, port: u16) -> Result<Listener> {
        self.handle.driver.with(|engine| {
            ensure(!engine.is_listening, "an RDMA context has one listener at a time")?;
            let rdma = &engine.context.rdma;
            call!(rdma, doca_rdma_start_listen_to_port(rdma.raw(), port))
                .map(|()| engine.is_listening = true)
        })?;
        Ok(Listener(
            self.handle.child(move |driver| driver.with(|engine| stop_listening(engine, port))),
        ))
    }

    closes!(handle.kept);
}

fn stop_listening(engine: &mut RdmaEngine, port: u16) -> Result<()> {
    engine.is_listening = false;
    for accepted in engine.slots.take_unclaimed(ACCEPTED) {
        engine.discard(accepted);
    }
    let rdma = &engine.context.rdma;
    call!(rdma, doca_rdma_stop_listen_to_port(rdma.raw(), port))
}

/// A port that takes calls until it is dropped.
#[derive(Debug)]
pub struct Listener(Handle<RdmaEngine>);

impl Listener {
    /// The next caller's connection.
    pub fn accept(&self) -> Pending<Connection> {
        let slot = self.0.driver.with(|engine| engine.slots.reserve_next(ACCEPTED));
        Pending::new(&self.0, slot, "an accept")
    }
}
