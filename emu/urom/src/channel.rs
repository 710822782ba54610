//! A connection from a host, and how one is handed to another process.
//!
//! Each frame is a version, a length and that much JSON. The first is a [`Wish`].

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, send, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, TcpKeepalive, Type};

/// The last byte is the version.
const MAGIC: [u8; 4] = *b"URM1";
const MAX_FRAME: usize = 1 << 18;
/// How long a write may wait, and an answer that needs no plugin.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

/// A plugin that a service has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    /// One bit.
    pub id: u64,
    /// What the plugin says.
    pub version: u64,
    /// Its file's name, without `.so`.
    pub name: String,
}

/// The worker that a host wants.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    /// The id of a worker to join or to start. Without one, it is a new worker.
    pub id: Option<u64>,
    /// The ids of its plugins.
    pub plugins: u64,
    /// Added to its environment.
    pub variables: Vec<(String, String)>,
    /// Where it may run. Without any, it runs anywhere.
    pub cpus: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Wish {
    Plugins,
    Worker(Start),
}

/// What a host sends a plugin.
#[derive(Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are those of UROM's envelope")]
pub struct Command {
    pub plugin: u64,
    pub context: u64,
    pub payload: Vec<u8>,
}

/// What a host is told.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are those of UROM's envelope")]
pub enum Event {
    /// The service's plugins.
    Plugins(Vec<Listed>),
    /// The worker takes commands.
    Started,
    /// Why there is no worker.
    Refused(String),
    /// A command has ended. There is no payload if its plugin did not take it.
    Notified { context: u64, status: u32, payload: Option<Vec<u8>> },
}

/// One end of a connection. One thread may read while another writes.
#[derive(Debug)]
pub struct Channel(pub(crate) Socket);

impl Channel {
    pub(crate) fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = Socket::pair(Domain::UNIX, Type::STREAM, None)?;
        Ok((Self::new(one)?, Self::new(other)?))
    }

    pub(crate) fn new(socket: Socket) -> io::Result<Self> {
        if socket.domain()? != Domain::UNIX {
            // A machine that has gone closes nothing.
            let second = Duration::from_secs(1);
            socket
                .set_tcp_keepalive(&TcpKeepalive::new().with_time(second).with_interval(second))?;
            socket.set_tcp_user_timeout(Some(PATIENCE))?;
            socket.set_tcp_nodelay(true)?;
        }
        socket.set_write_timeout(Some(PATIENCE)).map(|()| Self(socket))
    }

    /// A frame that cannot be written whole ends the channel.
    pub(crate) fn send(&self, frame: &impl Serialize) -> io::Result<()> {
        let body = serde_json::to_vec(frame)?;
        let frame = [&MAGIC, &(body.len() as u32).to_le_bytes(), &body[..]].concat();
        let mut rest = &frame[..];
        while !rest.is_empty() {
            let sent = rustix::io::retry_on_intr(|| send(&self.0, rest, SendFlags::NOSIGNAL));
            rest = &rest[sent.inspect_err(|_| self.cut())?..];
        }
        Ok(())
    }

    pub(crate) fn receive<T: DeserializeOwned>(&self, limit: Option<Duration>) -> io::Result<T> {
        let read = |bytes: &mut [u8]| {
            (&self.0).read_exact(bytes).map_err(|error| match error.kind() {
                io::ErrorKind::WouldBlock => io::Error::other("it does not answer"),
                io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => {
                    io::Error::other("it has ended")
                }
                _ => error,
            })
        };
        self.0.set_read_timeout(limit)?;
        let mut head = [[0; 4]; 2];
        read(head.as_flattened_mut())?;
        let len = u32::from_le_bytes(head[1]) as usize;
        if head[0] != MAGIC || len > MAX_FRAME {
            return Err(io::Error::other("it does not speak this release's UROM protocol"));
        }
        let mut body = vec![0; len];
        read(&mut body)?;
        Ok(serde_json::from_slice(&body)?)
    }

    /// Sends a command to a plugin.
    pub fn command(&self, command: &Command) -> io::Result<()> {
        self.send(command)
    }

    /// Waits for what the worker says next.
    pub fn event(&self, limit: Option<Duration>) -> io::Result<Event> {
        self.receive(limit)
    }

    /// Tells the other end that nothing more will come. It then closes its own.
    pub fn finish(&self) {
        self.0.shutdown(Shutdown::Write).ok();
    }

    /// Ends both directions, and wakes a reader.
    pub fn cut(&self) {
        self.0.shutdown(Shutdown::Both).ok();
    }

    /// Passes `other` to the process at the far end.
    pub(crate) fn hand_over(&self, other: &Self) -> io::Result<()> {
        let (mut space, fds) =
            ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [other.0.as_fd()]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&fds));
        rustix::io::retry_on_intr(|| {
            sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)
        })?;
        Ok(())
    }

    /// Waits for a channel to be handed over, or for the far end to finish.
    pub(crate) fn take_over(&self) -> Option<Self> {
        let (mut space, mut byte) =
            ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [0]);
        let (mut control, mut bytes) =
            (RecvAncillaryBuffer::new(&mut space), [IoSliceMut::new(&mut byte)]);
        rustix::io::retry_on_intr(|| {
            recvmsg(&self.0, &mut bytes, &mut control, RecvFlags::CMSG_CLOEXEC)
        })
        .ok()?;
        let RecvAncillaryMessage::ScmRights(mut fds) = control.drain().next()? else { return None };
        fds.next().map(|fd: OwnedFd| Self(fd.into()))
    }
}
