//! A connection between a host and a service or worker, and how to pass one to another process.
//!
//! Each frame is a version, a length and that many bytes of JSON. A host's first frame is a
//! [`Request`]. The names of the serialized fields and variants are part of the protocol.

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
/// The timeout of a write, and of a reply that does not depend on a plugin.
pub(crate) const IO_TIMEOUT: Duration = Duration::from_secs(5);

/// Describes a plugin that a service offers.
#[doc(alias = "doca_urom_service_plugin_info")]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PluginInfo {
    /// The plugin's ID, which has one bit set so that IDs combine into a mask.
    pub id: u64,
    /// The version that the plugin reports.
    pub version: u64,
    /// The name of the plugin's file, without `.so`.
    pub name: String,
}

/// The configuration of the worker that a host asks a service to start or to join.
#[doc(alias = "WorkerConfig")]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    /// The ID of the worker to join, or to start if it is not running. `None` always starts a new
    /// worker.
    pub id: Option<u64>,
    /// The mask of the IDs of the plugins to load.
    pub plugins: u64,
    /// Variables to add to the worker's environment.
    pub variables: Vec<(String, String)>,
    /// The worker's CPU affinity. If it is empty, the worker may run on any CPU.
    pub cpus: Vec<usize>,
}

/// What a host asks of a service.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Plugins,
    /// A worker of group 0.
    Worker(Start),
    WorkerOfGroup(Start, u32),
    /// The answer is a list of the IDs of the group's workers.
    Group(u32),
}

/// A command from a host to a plugin.
#[derive(Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are those of UROM's envelope")]
pub struct Command {
    pub plugin: u64,
    pub context: u64,
    pub payload: Vec<u8>,
}

/// A message from a service or a worker to a host.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are those of UROM's envelope")]
pub enum Event {
    /// The service's plugins.
    Plugins(Vec<PluginInfo>),
    /// The worker is ready for commands.
    Started,
    /// The worker could not be started or joined, for this reason.
    Refused(String),
    /// A command has completed. There is no payload if the plugin did not accept the command.
    Notified { context: u64, status: u32, payload: Option<Vec<u8>> },
}

/// One end of a connection. One thread may read while another writes.
#[derive(Debug)]
pub struct Channel(pub(crate) Socket);

impl Channel {
    pub(crate) fn pair() -> io::Result<(Self, Self)> {
        let (first, second) = Socket::pair(Domain::UNIX, Type::STREAM, None)?;
        Ok((Self::new(first)?, Self::new(second)?))
    }

    pub(crate) fn new(socket: Socket) -> io::Result<Self> {
        if socket.domain()? != Domain::UNIX {
            // A machine that crashes or loses its link sends no FIN, so detect that by keepalive.
            let second = Duration::from_secs(1);
            socket
                .set_tcp_keepalive(&TcpKeepalive::new().with_time(second).with_interval(second))?;
            socket.set_tcp_user_timeout(Some(IO_TIMEOUT))?;
            socket.set_tcp_nodelay(true)?;
        }
        socket.set_write_timeout(Some(IO_TIMEOUT)).map(|()| Self(socket))
    }

    /// Sends one frame. If it cannot be written whole, the channel is shut down.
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
                io::ErrorKind::WouldBlock => io::Error::other("the other end does not answer"),
                io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => {
                    io::Error::other("the other end has closed the connection")
                }
                _ => error,
            })
        };
        self.0.set_read_timeout(limit)?;
        let mut header = [[0; 4]; 2];
        read(header.as_flattened_mut())?;
        let [magic, len] = header;
        let len = u32::from_le_bytes(len) as usize;
        if magic != MAGIC || len > MAX_FRAME {
            return Err(io::Error::other(
                "the other end does not speak this release's UROM protocol",
            ));
        }
        let mut body = vec![0; len];
        read(&mut body)?;
        Ok(serde_json::from_slice(&body)?)
    }

    /// Sends a command to a plugin.
    pub fn command(&self, command: &Command) -> io::Result<()> {
        self.send(command)
    }

    /// Waits for the next event, for at most `limit` if there is one.
    #[doc(alias = "receive")]
    pub fn event(&self, limit: Option<Duration>) -> io::Result<Event> {
        self.receive(limit)
    }

    /// Shuts down the sending direction. The other end reads end-of-file, and then closes its side.
    #[doc(alias = "shutdown_write")]
    pub fn finish(&self) {
        self.0.shutdown(Shutdown::Write).ok();
    }

    /// Shuts down both directions, which wakes a blocked reader.
    #[doc(alias = "shutdown")]
    pub fn cut(&self) {
        self.0.shutdown(Shutdown::Both).ok();
    }

    /// Passes the socket of `other` to the process at the other end, with `SCM_RIGHTS`.
    pub(crate) fn send_channel(&self, other: &Self) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let fds = [other.0.as_fd()];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&fds));
        rustix::io::retry_on_intr(|| {
            sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)
        })?;
        Ok(())
    }

    /// Waits for a channel from `send_channel`. Returns `None` once the other end has shut down.
    pub(crate) fn receive_channel(&self) -> Option<Self> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut byte = [0];
        let mut bytes = [IoSliceMut::new(&mut byte)];
        rustix::io::retry_on_intr(|| {
            recvmsg(&self.0, &mut bytes, &mut control, RecvFlags::CMSG_CLOEXEC)
        })
        .ok()?;
        let RecvAncillaryMessage::ScmRights(mut fds) = control.drain().next()? else { return None };
        fds.next().map(|fd: OwnedFd| Self(fd.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[allow(deprecated, reason = "a struct literal with the name of 0.1.0 must still compile")]
    fn frames_keep_the_json_of_version_1() {
        let start = Start { id: Some(7), plugins: 1, variables: Vec::new(), cpus: vec![2] };
        assert_eq!(
            serde_json::to_string(&[Request::Plugins, Request::Worker(start)]).unwrap(),
            r#"["Plugins",{"Worker":{"id":7,"plugins":1,"variables":[],"cpus":[2]}}]"#
        );
        let plugin = crate::Listed { id: 1, version: 2, name: "echo".into() };
        assert_eq!(
            serde_json::to_string(&Event::Plugins(vec![plugin])).unwrap(),
            r#"{"Plugins":[{"id":1,"version":2,"name":"echo"}]}"#
        );
    }
}
