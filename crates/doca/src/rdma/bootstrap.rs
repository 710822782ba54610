//! The out-of-band TCP connection over which two peers set up RDMA.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use crate::error::ensure;
use crate::waiting::{Interest, Waiting, blocking};
use crate::{Channel, Error, Result, clock};

/// The client sends its magic first. The last byte of each magic is the version of the protocol.
const CLIENT_MAGIC: [u8; 8] = *b"dpameet\x01";
const SERVER_MAGIC: [u8; 8] = *b"dpahost\x01";
const MAX_PENDING_HANDSHAKES: usize = 64;
const RETRY_INTERVAL: Duration = Duration::from_millis(20);
const MAX_CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// An out-of-band bootstrap over TCP: one side listens and the other connects. Either may start
/// first.
#[derive(Debug)]
#[doc(alias("Bootstrap", "rendezvous", "oob"))]
pub struct Meeting(Role);

#[derive(Debug)]
enum Role {
    Server(TcpListener, VecDeque<PendingHandshake>),
    Client(Vec<SocketAddr>, Option<PendingHandshake>),
}

/// A TCP connection whose peer has not sent its whole magic yet.
#[derive(Debug)]
struct PendingHandshake {
    stream: TcpStream,
    received: Vec<u8>,
}

impl PendingHandshake {
    fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true).map(|()| Self { stream, received: Vec::new() })
    }

    /// Reads without blocking, and returns the peer's protocol version once all of `magic` has
    /// arrived.
    fn read_magic(&mut self, magic: [u8; 8]) -> io::Result<Option<u8>> {
        let missing = (magic.len() - self.received.len()) as u64;
        match (&self.stream).take(missing).read_to_end(&mut self.received) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Ok(_) if self.received.len() == 8 && self.received[..7] == magic[..7] => {
                Ok(Some(self.received[7]))
            }
            Ok(_) => Err(ErrorKind::InvalidData.into()),
            Err(error) => Err(error),
        }
    }
}

impl Meeting {
    /// Listens at `address`. Anyone who can reach it may connect, so prefer loopback where that
    /// will do.
    #[doc(alias("listen", "bind"))]
    pub fn host(address: impl ToSocketAddrs) -> Result<Self> {
        let listener = TcpListener::bind(address)
            .and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
        Ok(Self(Role::Server(
            listener.map_err(|error| Error::from_io("cannot listen", error))?,
            VecDeque::new(),
        )))
    }

    /// The connecting side. [`open`](Self::open) connects to `address`, and retries until it has a
    /// listener.
    #[doc(alias = "connect")]
    pub fn guest(address: impl ToSocketAddrs) -> Result<Self> {
        let found = address
            .to_socket_addrs()
            .map_err(|error| Error::from_io("cannot find the peer", error))?;
        let found: Vec<_> = found.collect();
        ensure(!found.is_empty(), "the peer's name has no address")
            .map(|()| Self(Role::Client(found, None)))
    }

    /// The listener's address, with the port that the system chose if [`host`](Self::host) was
    /// given port 0.
    pub fn address(&self) -> Result<SocketAddr> {
        match &self.0 {
            Role::Server(listener, _) => {
                listener.local_addr().map_err(|error| Error::from_io("cannot listen", error))
            }
            Role::Client(addresses, _) => Ok(addresses[0]),
        }
    }

    /// Waits for a TCP connection with the other side. It can be called again, after a timeout or
    /// to accept another peer.
    #[doc(alias = "accept")]
    pub fn open(&mut self, limit: Duration) -> Result<Channel> {
        blocking(self.open_by(Waiting::Blocking, limit))
    }

    /// The async form of [`open`](Self::open). Cancelling it loses no peer.
    pub async fn open_async(&mut self, limit: Duration) -> Result<Channel> {
        self.open_by(Waiting::Async, limit).await
    }

    pub(super) async fn open_by(&mut self, waiting: Waiting, limit: Duration) -> Result<Channel> {
        let start = clock::now();
        loop {
            let left = limit.saturating_sub(clock::since(start));
            let found = match &mut self.0 {
                Role::Server(listener, handshakes) => {
                    accept_client(listener, handshakes, waiting, left).await
                }
                Role::Client(addresses, pending) => {
                    connect_to_server(addresses, pending, waiting, left).await?
                }
            };
            match found {
                Some(stream) => return Channel::new(stream),
                None if left.is_zero() => {
                    return Err(Error::timeout(
                        format!("no peer is at {}", self.address()?),
                        limit,
                    ));
                }
                None => {}
            }
        }
    }
}

/// Accepts a connection, and returns one whose handshake has finished, if there is one.
///
/// No read blocks, so a bad client cannot delay the others. A client that sends a wrong magic is
/// dropped at once. A silent one is dropped when it is the oldest of too many pending handshakes.
async fn accept_client(
    listener: &TcpListener,
    handshakes: &mut VecDeque<PendingHandshake>,
    waiting: Waiting,
    limit: Duration,
) -> Option<TcpStream> {
    let streams = handshakes.iter().map(|handshake| handshake.stream.as_fd());
    let fds: Vec<_> = streams.chain([listener.as_fd()]).collect();
    waiting.ready(&fds, Interest::Read, limit).await;
    match listener.accept().and_then(|(stream, _)| PendingHandshake::new(stream)) {
        Ok(handshake) => handshakes.push_back(handshake),
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        // With no free descriptors the listener stays readable, so polling would spin.
        Err(_) => waiting.sleep(RETRY_INTERVAL.min(limit)).await,
    }
    for _ in 0..handshakes.len() {
        let mut handshake = handshakes.pop_front()?;
        match handshake.read_magic(CLIENT_MAGIC) {
            Ok(None) => handshakes.push_back(handshake),
            Ok(Some(version))
                if handshake.stream.write_all(&SERVER_MAGIC).is_ok()
                    && version == CLIENT_MAGIC[7] =>
            {
                return Some(handshake.stream);
            }
            _ => {}
        }
    }
    if handshakes.len() > MAX_PENDING_HANDSHAKES {
        handshakes.pop_front();
    }
    None
}

/// Connects to `address` and sends the client's magic, if something listens there.
async fn begin_handshake(
    address: SocketAddr,
    waiting: Waiting,
    limit: Duration,
) -> Option<PendingHandshake> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    let mut stream =
        TcpStream::from(rustix::net::socket_with(family, SocketType::STREAM, flags, None).ok()?);
    if rustix::net::connect(&stream, &address) == Err(Errno::INPROGRESS) {
        let limit = limit.clamp(RETRY_INTERVAL, MAX_CONNECT_TIMEOUT);
        waiting.ready(&[stream.as_fd()], Interest::Write, limit).await;
    }
    // A connect to a local port with no listener can end up connected to itself.
    (stream.peer_addr().ok()? != stream.local_addr().ok()?).then_some(())?;
    stream.write_all(&CLIENT_MAGIC).and_then(|()| PendingHandshake::new(stream)).ok()
}

/// Makes one attempt to connect and finish the handshake. `pending` keeps an unfinished handshake
/// for the next attempt.
async fn connect_to_server(
    addresses: &[SocketAddr],
    pending: &mut Option<PendingHandshake>,
    waiting: Waiting,
    limit: Duration,
) -> Result<Option<TcpStream>> {
    for &address in addresses {
        if pending.is_none() {
            *pending = begin_handshake(address, waiting, limit).await;
        }
    }
    if let Some(handshake) = pending {
        waiting.ready(&[handshake.stream.as_fd()], Interest::Read, limit).await;
    }
    if let Some(mut handshake) = pending.take() {
        let ours = SERVER_MAGIC[7];
        match handshake.read_magic(SERVER_MAGIC) {
            Ok(Some(theirs)) if theirs == ours => return Ok(Some(handshake.stream)),
            Ok(Some(theirs)) => {
                return Err(Error::bad_message(format_args!(
                    "the peer speaks version {theirs}, and this side {ours}"
                )));
            }
            Ok(None) => {
                *pending = Some(handshake);
                return Ok(None);
            }
            Err(_) if handshake.received.is_empty() => {}
            Err(_) => {
                return Err(Error::bad_message(format_args!(
                    "another kind of program listens at {}",
                    addresses[0]
                )));
            }
        }
    }
    waiting.sleep(RETRY_INTERVAL.min(limit)).await;
    Ok(None)
}
