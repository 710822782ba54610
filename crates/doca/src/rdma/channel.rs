//! The TCP connection between two peers: it sets RDMA up, and then shows that the peer is alive.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::net::sockopt;

use crate::error::ensure;
use crate::waiting::{Interest, Waiting, blocking, poll_fds};
use crate::{Error, Result, clock};

const MAX_MESSAGE: usize = 1 << 16;
/// TCP's keepalive: the silence before the first probe and between probes, and their number.
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
const PROBES: u32 = 3;
/// How often a wait for the end looks again while a message is unread.
const RECHECK_INTERVAL: Duration = Duration::from_millis(20);

/// The out-of-band TCP connection of a [`Meeting`](crate::Meeting), for messages of up to 64 KiB.
/// It is neither encrypted nor authenticated.
///
/// Keep it for as long as the RDMA connection, since RDMA itself does not tell an idle side that its
/// peer has left. The channel [closes](Self::is_closed) at once when the peer drops its end or dies,
/// and within 20 seconds when the peer's machine falls silent.
///
/// A `send` or `receive` that times out or is cancelled can be repeated, and loses nothing.
#[derive(Debug)]
pub struct Channel {
    stream: TcpStream,
    /// The start of the next message.
    partial: Vec<u8>,
    /// The latest message with its length in front, and how many of those bytes have been written.
    outgoing: Vec<u8>,
    written: usize,
}

fn connection_lost(error: io::Error) -> Error {
    Error::from_io("the peer has gone", error)
}

fn must_retry(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

impl Channel {
    /// `stream` must be non-blocking.
    pub(super) fn new(stream: TcpStream) -> Result<Self> {
        let configure = || {
            sockopt::set_socket_keepalive(&stream, true)?;
            sockopt::set_tcp_keepidle(&stream, PROBE_INTERVAL)?;
            sockopt::set_tcp_keepintvl(&stream, PROBE_INTERVAL)?;
            sockopt::set_tcp_keepcnt(&stream, PROBES)?;
            // There are no probes while data is unacknowledged.
            let silence = (PROBES + 1) * PROBE_INTERVAL;
            sockopt::set_tcp_user_timeout(&stream, silence.as_millis() as u32)?;
            stream.set_nodelay(true)
        };
        configure().map_err(connection_lost)?;
        Ok(Self { stream, partial: Vec::new(), outgoing: Vec::new(), written: 0 })
    }

    /// This side's address.
    pub fn local_address(&self) -> Result<SocketAddr> {
        self.stream.local_addr().map_err(connection_lost)
    }

    /// The peer's address.
    pub fn peer_address(&self) -> Result<SocketAddr> {
        self.stream.peer_addr().map_err(connection_lost)
    }

    /// Sends one message. After a timeout or a cancellation, send the same message again, and the
    /// peer gets it once. If another is sent in its place, the peer gets the first whole or not at all.
    pub fn send(&mut self, message: &[u8], limit: Duration) -> Result<()> {
        blocking(self.send_by(Waiting::Blocking, message, limit))
    }

    /// The async form of [`send`](Self::send).
    pub async fn send_async(&mut self, message: &[u8], limit: Duration) -> Result<()> {
        self.send_by(Waiting::Async, message, limit).await
    }

    pub(super) async fn send_by(
        &mut self,
        waiting: Waiting,
        message: &[u8],
        limit: Duration,
    ) -> Result<()> {
        ensure(
            message.len() <= MAX_MESSAGE,
            format_args!("a channel's message is at most {MAX_MESSAGE} bytes"),
        )?;
        let (start, frame) =
            (clock::now(), [&(message.len() as u32).to_le_bytes(), message].concat());
        if self.is_cut_short() && self.outgoing != frame {
            self.write_outgoing(waiting, start, limit).await?;
        }
        if !self.is_cut_short() {
            (self.outgoing, self.written) = (frame, 0);
        }
        self.write_outgoing(waiting, start, limit).await
    }

    fn is_cut_short(&self) -> bool {
        (1..self.outgoing.len()).contains(&self.written)
    }

    async fn write_outgoing(
        &mut self,
        waiting: Waiting,
        start: Instant,
        limit: Duration,
    ) -> Result<()> {
        while self.written < self.outgoing.len() {
            let left = limit.saturating_sub(clock::since(start));
            match self.stream.write(&self.outgoing[self.written..]) {
                Ok(len) => self.written += len,
                Err(error) if !must_retry(&error) => return Err(connection_lost(error)),
                Err(_) if left.is_zero() => {
                    return Err(Error::timeout("the peer does not read", limit));
                }
                Err(_) => waiting.ready(&[self.as_fd()], Interest::Write, left).await,
            }
        }
        Ok(())
    }

    /// Waits for the next message.
    pub fn receive(&mut self, limit: Duration) -> Result<Vec<u8>> {
        blocking(self.receive_by(Waiting::Blocking, limit))
    }

    /// The async form of [`receive`](Self::receive).
    pub async fn receive_async(&mut self, limit: Duration) -> Result<Vec<u8>> {
        self.receive_by(Waiting::Async, limit).await
    }

    pub(super) async fn receive_by(
        &mut self,
        waiting: Waiting,
        limit: Duration,
    ) -> Result<Vec<u8>> {
        let start = clock::now();
        loop {
            if let Some((len, rest)) = self.partial.split_first_chunk() {
                let len = u32::from_le_bytes(*len) as usize;
                if len > MAX_MESSAGE {
                    return Err(Error::bad_message(format_args!(
                        "the peer sent a message of {len} bytes"
                    )));
                } else if rest.len() >= len {
                    return Ok(self.partial.drain(..4 + len).skip(4).collect());
                }
            }
            let left = limit.saturating_sub(clock::since(start));
            match self.read_more() {
                Ok(0) => return Err(connection_lost(ErrorKind::UnexpectedEof.into())),
                Ok(_) => {}
                Err(error) if !must_retry(&error) => return Err(connection_lost(error)),
                Err(_) if left.is_zero() => {
                    return Err(Error::timeout("the peer is silent", limit));
                }
                Err(_) => waiting.ready(&[self.as_fd()], Interest::Read, left).await,
            }
        }
    }

    fn read_more(&mut self) -> io::Result<usize> {
        let mut chunk = [0; 4096];
        self.stream.read(&mut chunk).inspect(|&len| self.partial.extend(&chunk[..len]))
    }

    /// Sends a message, and then receives one from the peer. A timeout may come after the send, so
    /// use the two calls if you want to try again.
    #[doc(alias = "exchange")]
    pub fn swap(&mut self, message: &[u8], limit: Duration) -> Result<Vec<u8>> {
        self.send(message, limit)?;
        self.receive(limit)
    }

    /// The async form of [`swap`](Self::swap).
    pub async fn swap_async(&mut self, message: &[u8], limit: Duration) -> Result<Vec<u8>> {
        self.send_async(message, limit).await?;
        self.receive_async(limit).await
    }

    /// Whether the peer has closed its end, has died or cannot be reached. It does not block.
    /// Messages that the peer sent before can still be received.
    pub fn is_closed(&self) -> bool {
        poll_fds(&[self.as_fd()], PollFlags::RDHUP, Duration::ZERO)
    }

    /// Waits until the channel [is closed](Self::is_closed).
    pub fn wait_closed(&self, limit: Duration) -> Result<()> {
        blocking(self.wait_closed_by(Waiting::Blocking, limit))
    }

    /// The async form of [`wait_closed`](Self::wait_closed).
    pub async fn wait_closed_async(&self, limit: Duration) -> Result<()> {
        self.wait_closed_by(Waiting::Async, limit).await
    }

    async fn wait_closed_by(&self, waiting: Waiting, limit: Duration) -> Result<()> {
        let (start, fds) = (clock::now(), [self.as_fd()]);
        while !self.is_closed() {
            let left = limit.saturating_sub(clock::since(start));
            if left.is_zero() {
                return Err(Error::timeout("the peer is still there", limit));
            } else if poll_fds(&fds, PollFlags::IN, Duration::ZERO) {
                waiting.sleep(left.min(RECHECK_INTERVAL)).await;
            } else {
                waiting.ready(&fds, Interest::Read, left).await;
            }
        }
        Ok(())
    }

    /// Closes the channel, as a drop does. Fails if a message was not sent whole.
    pub fn close(self) -> Result<()> {
        // It fails only if the peer has closed first.
        self.stream.shutdown(Shutdown::Both).ok();
        ensure(!self.is_cut_short(), "the channel was closed in the middle of a message")
    }
}

/// The socket, for a program's own `poll`. Reading or writing it would damage the messages.
impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}
