//! How two peers find each other before there is RDMA between them.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::clock;
use crate::error::ensure;
use crate::{Channel, Error, Result};

/// The guest speaks first. The last byte of each greeting is the version of all that follows.
const HELLO: [u8; 8] = *b"dpameet\x01";
const WELCOME: [u8; 8] = *b"dpahost\x01";
const MOST_STRANGERS: usize = 64;
const RETRY: Duration = Duration::from_millis(20);
const LONGEST_TRY: Duration = Duration::from_secs(3);

/// A TCP address where one side waits and the other calls. Either may come first.
#[derive(Debug)]
pub struct Meeting(Role);

#[derive(Debug)]
enum Role {
    Host(TcpListener, VecDeque<Stranger>),
    Guest(Vec<SocketAddr>, Option<Stranger>),
}

/// A connection that has not said its whole greeting yet.
#[derive(Debug)]
struct Stranger {
    stream: TcpStream,
    heard: Vec<u8>,
}

impl Stranger {
    fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true).map(|()| Self { stream, heard: Vec::new() })
    }

    /// The version that it speaks, once it has said `greeting`.
    fn listen(&mut self, greeting: [u8; 8]) -> io::Result<Option<u8>> {
        let missing = (greeting.len() - self.heard.len()) as u64;
        match (&self.stream).take(missing).read_to_end(&mut self.heard) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Ok(_) if self.heard.len() == 8 && self.heard[..7] == greeting[..7] => {
                Ok(Some(self.heard[7]))
            }
            Ok(_) => Err(ErrorKind::InvalidData.into()),
            Err(error) => Err(error),
        }
    }
}

fn wait_for(fds: &mut [PollFd<'_>], limit: Duration) {
    // After a signal the caller looks again.
    poll(fds, Timespec::try_from(limit).ok().as_ref()).ok();
}

impl Meeting {
    /// Waits at `address`. Anyone who can reach it may come, so prefer loopback where that will do.
    pub fn host(address: impl ToSocketAddrs) -> Result<Self> {
        let listener =
            TcpListener::bind(address).and_then(|it| it.set_nonblocking(true).map(|()| it));
        Ok(Self(Role::Host(
            listener.map_err(|error| Error::of_io("cannot listen", error))?,
            VecDeque::new(),
        )))
    }

    /// Calls `address`, again and again until the host is there.
    pub fn guest(address: impl ToSocketAddrs) -> Result<Self> {
        let found = address
            .to_socket_addrs()
            .map_err(|error| Error::of_io("cannot find the peer", error))?;
        let found: Vec<_> = found.collect();
        ensure(!found.is_empty(), "the peer's name has no address")
            .map(|()| Self(Role::Guest(found, None)))
    }

    /// Where it is, with the port that the system chose if the host asked for port 0.
    pub fn address(&self) -> Result<SocketAddr> {
        match &self.0 {
            Role::Host(listener, _) => {
                listener.local_addr().map_err(|error| Error::of_io("cannot listen", error))
            }
            Role::Guest(addresses, _) => Ok(addresses[0]),
        }
    }

    /// Waits for the other side. It can be called again, after a timeout or for another guest.
    pub fn open(&mut self, limit: Duration) -> Result<Channel> {
        let start = clock::now();
        loop {
            let left = limit.saturating_sub(clock::since(start));
            let found = match &mut self.0 {
                Role::Host(listener, strangers) => receive_guest(listener, strangers, left),
                Role::Guest(addresses, host) => call_host(addresses, host, left)?,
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

/// Junk and silence cost a stranger its place, and disturb nobody else.
fn receive_guest(
    listener: &TcpListener,
    strangers: &mut VecDeque<Stranger>,
    limit: Duration,
) -> Option<TcpStream> {
    let mut fds: Vec<_> =
        strangers.iter().map(|it| PollFd::new(&it.stream, PollFlags::IN)).collect();
    fds.push(PollFd::new(listener, PollFlags::IN));
    wait_for(&mut fds, limit);
    match listener.accept().and_then(|(stream, _)| Stranger::new(stream)) {
        Ok(stranger) => strangers.push_back(stranger),
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        // Out of descriptors, the listener stays readable.
        Err(_) => std::thread::sleep(RETRY.min(limit)),
    }
    for _ in 0..strangers.len() {
        let mut stranger = strangers.pop_front()?;
        match stranger.listen(HELLO) {
            Ok(None) => strangers.push_back(stranger),
            Ok(Some(version))
                if stranger.stream.write_all(&WELCOME).is_ok() && version == HELLO[7] =>
            {
                return Some(stranger.stream);
            }
            _ => {}
        }
    }
    if strangers.len() > MOST_STRANGERS {
        strangers.pop_front();
    }
    None
}

fn call_host(
    addresses: &[SocketAddr],
    host: &mut Option<Stranger>,
    limit: Duration,
) -> Result<Option<TcpStream>> {
    let call = |address| {
        let mut stream =
            TcpStream::connect_timeout(address, limit.clamp(RETRY, LONGEST_TRY)).ok()?;
        // A call to a port that nobody holds can reach itself.
        (stream.local_addr().ok()? != *address).then_some(())?;
        stream.write_all(&HELLO).and_then(|()| Stranger::new(stream)).ok()
    };
    if let Some(mut stranger) = host.take().or_else(|| addresses.iter().find_map(call)) {
        wait_for(&mut [PollFd::new(&stranger.stream, PollFlags::IN)], limit);
        match stranger.listen(WELCOME) {
            Ok(Some(theirs)) => {
                let ours = WELCOME[7];
                ensure(
                    theirs == ours,
                    format_args!("the peer speaks version {theirs}, and this side {ours}"),
                )?;
                return Ok(Some(stranger.stream));
            }
            Ok(None) => {
                *host = Some(stranger);
                return Ok(None);
            }
            Err(_) => ensure(
                stranger.heard.is_empty(),
                format_args!("another kind of program listens at {}", addresses[0]),
            )?,
        }
    }
    std::thread::sleep(RETRY.min(limit));
    Ok(None)
}
