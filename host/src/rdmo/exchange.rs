//! The TCP control connection, compatible with NVIDIA's reference RDMO application.
//!
//! In each round both sides send a length and that many bytes.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;

/// The longest frame that the reference application accepts.
const MAX_FRAME: u64 = 1024;

/// A non-blocking connection. Sends need no retry: a few short frames always fit in a socket's
/// buffer.
pub struct Exchange {
    stream: TcpStream,
    unread: Vec<u8>,
}

impl Exchange {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true).and(stream.set_nodelay(true))?;
        Ok(Self { stream, unread: Vec::new() })
    }

    /// Sends a frame in one write, since the reference application reads each field with a single
    /// call.
    pub fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        if frame.len() as u64 > MAX_FRAME {
            return Err(io::Error::other(
                "the UCX address is too long to send: name fewer devices in UCX_NET_DEVICES",
            ));
        }
        self.stream.write_all(&[&(frame.len() as u64).to_le_bytes(), frame].concat())
    }

    /// The next frame, if all of it has arrived.
    pub fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            if let Some((&len, rest)) = self.unread.split_first_chunk() {
                let len = u64::from_le_bytes(len);
                if len > MAX_FRAME {
                    return Err(io::Error::new(
                        ErrorKind::InvalidData,
                        "it does not speak RDMO's exchange",
                    ));
                }
                if rest.len() as u64 >= len {
                    return Ok(Some(self.unread.drain(..8 + len as usize).skip(8).collect()));
                }
            }
            let mut bytes = [0; 1024];
            match self.stream.read(&mut bytes) {
                Ok(0) => {
                    return Err(io::Error::new(
                        ErrorKind::UnexpectedEof,
                        "it has closed the connection",
                    ));
                }
                Ok(len) => self.unread.extend(&bytes[..len]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }
}
