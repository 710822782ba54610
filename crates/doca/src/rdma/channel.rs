//! Messages between two peers that are setting RDMA up.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use crate::clock;
use crate::error::ensure;
use crate::{Error, Result};

const MAX_MESSAGE: usize = 1 << 16;
const MIN_TIMEOUT: Duration = Duration::from_millis(1);

/// The out-of-band TCP connection of a [`Meeting`](crate::Meeting), for messages of up to 64 KiB.
/// It is neither encrypted nor authenticated.
#[derive(Debug)]
pub struct Channel {
    stream: TcpStream,
    /// The start of the next message, so that a wait that times out loses nothing.
    partial: Vec<u8>,
}

fn connection_lost(error: io::Error) -> Error {
    Error::from_io("the peer has gone", error)
}

impl Channel {
    pub(super) fn new(stream: TcpStream) -> Result<Self> {
        stream.set_nonblocking(false).and(stream.set_nodelay(true)).map_err(connection_lost)?;
        Ok(Self { stream, partial: Vec::new() })
    }

    /// This side's address.
    pub fn local_address(&self) -> Result<SocketAddr> {
        self.stream.local_addr().map_err(connection_lost)
    }

    /// Sends one message.
    pub fn send(&mut self, message: &[u8], limit: Duration) -> Result<()> {
        ensure(
            message.len() <= MAX_MESSAGE,
            format_args!("a channel's message is at most {MAX_MESSAGE} bytes"),
        )?;
        let bytes = [&(message.len() as u32).to_le_bytes(), message].concat();
        self.stream.set_write_timeout(Some(limit.max(MIN_TIMEOUT))).map_err(connection_lost)?;
        self.stream.write_all(&bytes).map_err(connection_lost)
    }

    /// Waits for the next message.
    pub fn receive(&mut self, limit: Duration) -> Result<Vec<u8>> {
        let start = clock::now();
        let mut chunk = [0; 4096];
        loop {
            if let Some((len, rest)) = self.partial.split_first_chunk() {
                let len = u32::from_le_bytes(*len) as usize;
                ensure(len <= MAX_MESSAGE, format_args!("the peer sent a message of {len} bytes"))?;
                if rest.len() >= len {
                    return Ok(self.partial.drain(..4 + len).skip(4).collect());
                }
            }
            let left = limit.saturating_sub(clock::since(start));
            self.stream.set_read_timeout(Some(left.max(MIN_TIMEOUT))).map_err(connection_lost)?;
            match self.stream.read(&mut chunk) {
                Ok(0) => return Err(connection_lost(ErrorKind::UnexpectedEof.into())),
                Ok(len) => self.partial.extend(&chunk[..len]),
                Err(error)
                    if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    return Err(connection_lost(error));
                }
                Err(_) if left.is_zero() => {
                    return Err(Error::timeout("the peer is silent", limit));
                }
                Err(_) => {}
            }
        }
    }

    /// Sends a message, and then receives one from the peer.
    #[doc(alias = "exchange")]
    pub fn swap(&mut self, message: &[u8], limit: Duration) -> Result<Vec<u8>> {
        self.send(message, limit)?;
        self.receive(limit)
    }
}
