//! Sets up a link over TCP, and then watches that socket.
//!
//! Both sides say who they are, then give their UCX address, then say that they are ready. None of
//! this holds the device's lock while it waits.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};

use super::Link;
use super::greeting::Greeting;
use crate::ErrorKind::ConnectionAborted;
use crate::descriptor::Descriptor;
use crate::identity::Identity;
use crate::state::take_turn;
use crate::{Error, Id, Result, os, settings, with};

/// What a dead peer sent last may still be on its way.
const GRACE: Duration = Duration::from_millis(100);

fn aborted(why: impl std::fmt::Display) -> Error {
    ConnectionAborted.because(why)
}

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
        let (socket, limit) = (SockRef::from(stream), settings()?.link_timeout);
        let second = Duration::from_secs(1);
        let probes = TcpKeepalive::new().with_time(second).with_interval(second);
        let probes = probes.with_retries(limit.as_secs().clamp(2, 127) as u32 - 1);
        socket.set_tcp_keepalive(&probes).map_err(aborted)?;
        socket.set_tcp_user_timeout(Some(limit)).map_err(aborted)?;
        stream.set_nodelay(true).map_err(aborted)?;
        Ok(Self { stream, deadline: Instant::now() + limit.max(5 * second) })
    }

    fn say(&mut self, greeting: &Greeting) {
        // A peer that has hung up may have said why, and the next read finds that.
        self.stream.write_all(&greeting.to_bytes()).ok();
    }

    fn hear(&mut self) -> Result<Greeting> {
        match Greeting::read(self)? {
            Greeting::Refused(why) => Err(aborted(format!("it refused: {why}"))),
            greeting => Ok(greeting),
        }
    }

    fn hear_hello(&mut self) -> Result<Identity> {
        let Greeting::Hello(peer) = self.hear()? else {
            return Err(aborted("it did not say hello"));
        };
        Ok(peer)
    }

    /// The side that `answers` loads UCX only for a caller that has given an address.
    fn link(&mut self, peer: Identity, answers: bool) -> Result<Id<Link>> {
        let early = if answers { Some(self.hear()?) } else { None };
        let ours = dpa_ucx::version().map_err(aborted);
        let id = self.refusing(ours.clone().and_then(|_| with(|state| state.link_begin(peer))))?;
        let linked = self.swap_addresses(id, ours?, early);
        with(|state| state.link_end_handshake(id, linked.is_ok().then_some(self.stream)))?;
        linked.map(|()| id)
    }

    fn swap_addresses(
        &mut self,
        id: Id<Link>,
        ours: dpa_ucx::Version,
        early: Option<Greeting>,
    ) -> Result<()> {
        let (ticket, worker) = self.refusing(with(|state| state.link_address(id)))?;
        self.say(&Greeting::Address { release: ours, ticket, worker });
        let Greeting::Address { release, ticket, worker } =
            early.map_or_else(|| self.hear(), Ok)?
        else {
            return Err(aborted("it gave no address"));
        };
        require!(
            ConnectionAborted,
            release == ours,
            "it has UCX {release} and this process has {ours}, which are incompatible"
        )?;
        self.refusing(with(|state| state.link_connect(id, ticket, &worker)))?;
        self.say(&Greeting::Ready);
        ConnectionAborted.unless(self.hear()? == Greeting::Ready, "it did not finish its handshake")
    }

    /// Tells the peer of a failure on this side.
    fn refusing<T>(&mut self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| self.say(&Greeting::Refused(error.to_string())))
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
    take_turn().wire.hang_up(id, why);
    std::thread::sleep(GRACE);
    take_turn().link_lose(id, why);
}

/// Serves a caller. One that fails the handshake is only hung up on.
pub(super) fn answer(stream: Arc<TcpStream>) {
    let linked = Handshake::new(&stream).and_then(|mut handshake| {
        let (peer, own) = (handshake.hear_hello()?, Identity::own()?);
        handshake.say(&Greeting::Hello(own));
        handshake.link(peer, true)
    });
    // The door lets go of a socket only when this `Arc` is gone.
    if let (Ok(id), Ok(known)) = (linked, stream.try_clone()) {
        drop(stream);
        watch(known, id);
    }
}

/// The link to the process that answers at `address`, or `None` if that is this one.
fn call(address: SocketAddr, expected: Option<u128>) -> Result<Option<Id<Link>>> {
    const GONE: &str = "the process that made the descriptor has ended";
    let stream =
        TcpStream::connect_timeout(&address, settings()?.link_timeout).map_err(|error| {
            match (error.kind(), expected) {
                (io::ErrorKind::ConnectionRefused, Some(_)) => aborted(GONE),
                (io::ErrorKind::ConnectionRefused, None) if address.ip().is_loopback() => aborted("nothing listens there"),
(io::ErrorKind::ConnectionRefused, None) => aborted("nothing listens there. A software device takes calls from other machines only with DPA_EMU_NET"),
                _ => aborted(error),
            }
        })?;
    let (mut handshake, own) = (Handshake::new(&stream)?, Identity::own()?);
    handshake.say(&Greeting::Hello(own));
    let peer = handshake.hear_hello()?;
    ConnectionAborted.unless(expected.is_none_or(|process| process == peer.process), GONE)?;
    if peer.process == own.process {
        return Ok(None);
    }
    if let Some(id) = with(|state| Ok(state.link_to(peer.process)))? {
        return Ok(Some(id));
    }
    let id = handshake.link(peer, false)?;
    os::spawn("dpa-emu-link".into(), move || watch(stream, id)).map(|()| Some(id))
}

fn unreachable(address: SocketAddr, error: Error) -> Error {
    aborted(format!("cannot connect to the peer at {address}: {error}"))
}

/// The link to whoever listens at `address`, or `None` if that is this process.
pub(crate) fn dial(address: SocketAddr) -> Result<Option<Id<Link>>> {
    call(address, None).map_err(|error| unreachable(address, error))
}

/// The same for the process that made a descriptor.
pub(crate) fn dial_descriptor(descriptor: &Descriptor) -> Result<Option<Id<Link>>> {
    let own = Identity::own()?;
    if descriptor.process == own.process {
        return Ok(None);
    }
    if let Some(id) = with(|state| Ok(state.link_to(descriptor.process)))? {
        return Ok(Some(id));
    }
    let door =
        descriptor.door.ok_or_else(|| aborted("the descriptor's process could not open a port"))?;
    ConnectionAborted.unless(
        descriptor.machine == own.machine || !door.ip().is_loopback(),
        "the descriptor is from another machine, or from before a restart. Between machines, set \
         DPA_EMU_NET to the network interface on both",
    )?;
    call(door, Some(descriptor.process)).map_err(|error| unreachable(door, error))
}
