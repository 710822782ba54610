//! Sets up a link over TCP, and then watches that socket.
//!
//! Both sides send their identity, then their UCX address, then that they are ready. None of
//! this holds the device's lock while it waits.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};

use super::link::close_link;
use super::{Greeting, Link, aborted, lock_owner, peer_user};
use crate::base::Identity;
use crate::base::prelude::*;
use crate::memory::Descriptor;

/// What a dead peer sent last may still be on its way.
const GRACE: Duration = Duration::from_millis(100);

struct Handshake<'a> {
    stream: &'a TcpStream,
    deadline: Instant,
}

impl Read for Handshake<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        self.stream.set_read_timeout(Some(left.max(Duration::from_micros(1))))?;
        self.stream.read(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => io::ErrorKind::TimedOut.into(),
            _ => error,
        })
    }
}

impl<'a> Handshake<'a> {
    fn new(stream: &'a TcpStream) -> Result<Self> {
        let socket = SockRef::from(stream);
        let limit = settings()?.link_timeout;
        let second = Duration::from_secs(1);
        let probes = TcpKeepalive::new().with_time(second).with_interval(second);
        // The silence counts from the last probe before an outage, until the first one after it.
        let silence = limit + 2 * second + GRACE;
        socket.set_tcp_keepalive(&probes).map_err(aborted)?;
        socket.set_tcp_user_timeout(Some(silence)).map_err(aborted)?;
        stream.set_nodelay(true).map_err(aborted)?;
        Ok(Self { stream, deadline: Instant::now() + limit.max(5 * second) })
    }

    fn send(&mut self, greeting: &Greeting) {
        // A peer that has closed its socket may have sent the reason, and the next read finds that.
        self.stream.write_all(&greeting.to_bytes()).ok();
    }

    fn receive(&mut self) -> Result<Greeting> {
        match Greeting::read(self)? {
            Greeting::Refused(why) => Err(aborted(format!("it refused: {why}"))),
            greeting => Ok(greeting),
        }
    }

    fn receive_hello(&mut self) -> Result<Identity> {
        match self.receive()? {
            Greeting::Hello(peer) => Ok(peer),
            _ => Err(aborted("it did not say hello")),
        }
    }

    /// The server loads UCX only for a client that has given an address.
    fn link(&mut self, peer: Identity, is_server: bool) -> Result<Id<Link>> {
        let early = if is_server { Some(self.receive()?) } else { None };
        self.report_failure(dpa_ucx::version().map_err(aborted))?;
        let is_same_user = peer.memory == Identity::own()?.memory && peer_user::is_own(self.stream);
        let begun = lock_owner().fabric().begin_handshake(peer, is_same_user);
        let id = self.report_failure(begun)?;
        let linked = self.swap_addresses(id, early);
        let mut owner = lock_owner();
        if !owner.fabric().end_handshake(id, linked.is_ok().then_some(self.stream)) {
            close_link(&mut *owner, id, "the handshake with the peer failed");
        }
        linked.map(|()| id)
    }

    /// `early` is the peer's address, if that has been received already.
    fn swap_addresses(&mut self, id: Id<Link>, early: Option<Greeting>) -> Result<()> {
        let ours = dpa_ucx::version().map_err(aborted)?;
        let address = lock_owner().fabric().local_address(id);
        let (token, worker) = self.report_failure(address)?;
        self.send(&Greeting::Address { release: ours, token, worker });
        let theirs = early.map_or_else(|| self.receive(), Ok)?;
        let Greeting::Address { release, token, worker } = theirs else {
            return Err(aborted("it gave no address"));
        };
        let releases = format_args!("it has UCX {release} and this process has {ours}");
        require!(ConnectionAborted, release == ours, "{releases}, which are incompatible")?;
        let connected = lock_owner().fabric().connect(id, token, &worker);
        self.report_failure(connected)?;
        self.send(&Greeting::Ready);
        let is_ready = self.receive()? == Greeting::Ready;
        ConnectionAborted.unless(is_ready, "it did not finish its handshake")
    }

    /// Tells the peer of a failure on this side.
    fn report_failure<T>(&mut self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| self.send(&Greeting::Refused(error.to_string())))
    }
}

/// Waits for the end of the socket, and then ends the link.
fn watch(mut stream: TcpStream, id: Id<Link>) {
    stream.set_read_timeout(None).ok();
    let why = match stream.read_exact(&mut [0]).map_err(|error| error.kind()) {
        Ok(()) => "the peer broke the protocol",
        Err(io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset) => {
            "the peer's process has died or ended"
        }
        Err(_) => "the link to the peer is cut: it has not answered for DPA_EMU_LINK_TIMEOUT",
    };
    lock_owner().fabric().shut_down(id, why);
    std::thread::sleep(GRACE);
    let mut owner = lock_owner();
    // Deliver what has arrived on it first.
    let mut polls = 0;
    while polls < 10_000 && owner.fabric().links.find(id).is_some() && owner.poll_fabric() {
        polls += 1;
    }
    close_link(&mut *owner, id, why);
}

/// Serves a TCP connection that was accepted. If the handshake fails, it is only closed.
pub(super) fn serve(stream: Arc<TcpStream>) {
    let linked = Handshake::new(&stream).and_then(|mut handshake| {
        let (peer, own) = (handshake.receive_hello()?, Identity::own()?);
        handshake.send(&Greeting::Hello(own));
        handshake.link(peer, true)
    });
    // The listener counts a handshake as pending until this `Arc` is gone.
    if let (Ok(id), Ok(known)) = (linked, stream.try_clone()) {
        drop(stream);
        watch(known, id);
    }
}

/// The link to the process that listens at `address`, or `None` if that is this one.
fn connect(address: SocketAddr, expected: Option<u128>) -> Result<Option<Id<Link>>> {
    const GONE: &str = "the process that made the descriptor has ended";
    let explain = |error: io::Error| match error.kind() {
        io::ErrorKind::ConnectionRefused if expected.is_some() => aborted(GONE),
        io::ErrorKind::ConnectionRefused if address.ip().is_loopback() => {
            aborted("nothing listens there")
        }
        io::ErrorKind::ConnectionRefused => aborted(
            "nothing listens there. A software device takes calls from other machines only with DPA_EMU_NET",
        ),
        _ => aborted(error),
    };
    let stream = TcpStream::connect_timeout(&address, settings()?.link_timeout).map_err(explain)?;
    let (mut handshake, own) = (Handshake::new(&stream)?, Identity::own()?);
    handshake.send(&Greeting::Hello(own));
    let peer = handshake.receive_hello()?;
    ConnectionAborted.unless(expected.is_none_or(|process| process == peer.process), GONE)?;
    if peer.process == own.process {
        return Ok(None);
    }
    if let Some(id) = lock_owner().fabric().link_to(peer.process) {
        return Ok(Some(id));
    }
    let id = handshake.link(peer, false)?;
    os::spawn("dpa-emu-link".into(), move || watch(stream, id)).map(|()| Some(id))
}

fn unreachable(address: SocketAddr, error: Error) -> Error {
    aborted(format!("cannot connect to the peer at {address}: {error}"))
}

/// The link to whoever listens at `address`, or `None` if that is this process.
pub fn dial(address: SocketAddr) -> Result<Option<Id<Link>>> {
    connect(address, None).map_err(|error| unreachable(address, error))
}

/// The link to the process that made a descriptor, or `None` if that is this one.
pub fn dial_descriptor(descriptor: &Descriptor) -> Result<Option<Id<Link>>> {
    let own = Identity::own()?;
    if descriptor.process == own.process {
        return Ok(None);
    }
    if let Some(id) = lock_owner().fabric().link_to(descriptor.process) {
        return Ok(Some(id));
    }
    let no_port = || aborted("the descriptor's process could not open a port");
    let listener = descriptor.listener.ok_or_else(no_port)?;
    ConnectionAborted.unless(
        descriptor.machine == own.machine || !listener.ip().is_loopback(),
        "the descriptor is from another machine, or from before a restart. Between machines, set \
         DPA_EMU_NET to the network interface on both",
    )?;
    connect(listener, Some(descriptor.process)).map_err(|error| unreachable(listener, error))
}
