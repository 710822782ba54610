//! RDMA that the host drives.

use std::ffi::CString;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use doca_sys as sys;

use super::callbacks::connect_data;
use super::context::RdmaContext;
use super::descriptor::{self, Export};
use super::engine::{ACCEPTED, RECEIVE_QUEUE, RdmaEngine};
use super::task::Verb;
use crate::buf::Buffers;
use crate::error::ensure;
use crate::progress::{Engine, Handle};
use crate::resource::{Label, Resource};
use crate::{
    Buf, Connection, ConnectionId, Device, HostEndpoint, Pending, RdmaOptions, Result, SgList,
};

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
#[doc(alias = "doca_rdma")]
pub struct Rdma {
    pub(super) handle: Handle<RdmaEngine>,
    device: Device,
}

/// The completion of a receive.
#[derive(Debug)]
#[non_exhaustive]
#[doc(alias = "ibv_wc")]
pub struct Message {
    /// The bytes that were sent. It is empty after a write, whose bytes are in the memory written.
    pub buf: Buf,
    /// The immediate data, if the peer sent any.
    pub immediate: Option<u32>,
    /// After a write with an immediate, how many bytes were written.
    pub written: Option<usize>,
    /// The connection that the message arrived on.
    pub from: ConnectionId,
}

/// The completion of a [`receive_into`](Rdma::receive_into).
#[derive(Debug)]
#[non_exhaustive]
pub struct ListMessage {
    /// The list's buffers, each as long as its share of the message.
    pub bufs: Vec<Buf>,
    /// How many bytes were sent. They fill the list's entries in order.
    pub len: usize,
    /// The immediate data, if the peer sent any.
    pub immediate: Option<u32>,
    /// After a write with an immediate, how many bytes were written.
    pub written: Option<usize>,
    /// The connection that the message arrived on.
    pub from: ConnectionId,
}

/// The connection manager's address of a [`Listener`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "doca_rdma_addr")]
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

    /// The device with which this context's buffers and mmaps must be registered.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Posts `buf` to the receive queue, which all connections share.
    ///
    /// Receives complete in order. If a [`Pending`] is dropped, its buffer and message go to the
    /// next one, so no message is lost.
    ///
    /// Do not count on a receive to tell that a peer has gone: DOCA does not promise that it fails.
    /// Watch the peer's [`Channel`](crate::Channel), or [`Connection::closed`]. On the software
    /// device the posted receives fail when the last peer is lost, and also when that closes its
    /// connection to a context that is not listening. Later ones wait for the next peer, except that
    /// a context for one connection reports a loss once in any case.
    #[doc(alias("ibv_post_recv", "ibv_post_srq_recv", "doca_rdma_task_receive_allocate_init"))]
    pub fn receive(&self, buf: Buf) -> Pending<Message> {
        let slot = self
            .handle
            .driver
            .with(|engine| engine.post(RECEIVE_QUEUE, Verb::Receive, Buffers::One(buf)));
        Pending::new(&self.handle, slot, Verb::Receive.name())
    }

    /// Posts a receive that scatters its message over a list, or stores it in a
    /// [range](crate::Mmap::range) of an mmap.
    ///
    /// Unlike with [`receive`](Self::receive), the message belongs to this [`Pending`] alone, and is
    /// lost if that is dropped.
    pub fn receive_into(&self, list: impl Into<SgList>) -> Pending<ListMessage> {
        let list = list.into();
        let slot = self.handle.driver.with(|engine| {
            let checked = list.check_writable().and(engine.check_list(&list, true));
            match checked {
                Ok(()) => engine.post(RECEIVE_QUEUE, Verb::Receive, Buffers::List(list)),
                Err(error) => engine.ended_slot(Err(error), Buffers::List(list)),
            }
        });
        Pending::new(&self.handle, slot, Verb::Receive.name())
    }

    /// Creates an unconnected queue pair, for peers that exchange descriptors by their own means.
    #[doc(alias("ibv_create_qp", "doca_rdma_export"))]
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

    /// Connects to a [`Listener`] through the RDMA connection manager.
    #[doc(alias("rdma_connect", "doca_rdma_connect_to_addr"))]
    pub fn connect(&self, address: impl Into<Address>) -> Pending<Connection> {
        let address = address.into().create(self.handle.keep_alive.label());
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

    /// Listens on `port` through the RDMA connection manager, and accepts up to
    /// [`RdmaOptions::connections`] connections at once.
    #[doc(alias("rdma_listen", "doca_rdma_start_listen_to_port"))]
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

    impl_driven_raw!(doca_rdma, |engine| engine.context.rdma.raw());
    impl_close!(handle.keep_alive);
}

fn stop_listening(engine: &mut RdmaEngine, port: u16) -> Result<()> {
    engine.is_listening = false;
    for accepted in engine.slots.take_unclaimed(ACCEPTED) {
        engine.discard(accepted);
    }
    let rdma = &engine.context.rdma;
    call!(rdma, doca_rdma_stop_listen_to_port(rdma.raw(), port))
}

/// A listening port of the RDMA connection manager. It accepts connections until it is dropped.
#[derive(Debug)]
#[doc(alias = "rdma_cm_id")]
pub struct Listener(Handle<RdmaEngine>);

impl Listener {
    /// Yields the next incoming connection. A server that may be idle awaits
    /// `accept().without_timeout()`. Dropping the result loses no connection.
    #[doc(alias("rdma_accept", "doca_rdma_connection_accept"))]
    pub fn accept(&self) -> Pending<Connection> {
        let slot = self.0.driver.with(|engine| engine.slots.reserve_next(ACCEPTED));
        Pending::new(&self.0, slot, "an accept")
    }

    /// Stops listening once no accept is pending, and returns the error that the drop would log.
    pub fn close(self) -> Result<()> {
        let keep_alive = self.0.keep_alive.keep();
        drop(self);
        keep_alive.close()
    }
}
