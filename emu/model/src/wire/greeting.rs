//! The messages of the handshake.
//!
//! Each is `DPARSLNK`, a version (2 bytes), a kind (1), a length (2), that many bytes, and a CRC-32.

use std::io::Read;

use dpa_ucx::Version;

use crate::ErrorKind::ConnectionAborted;
use crate::Result;
use crate::bytes::{Reader, put, seal, unseal};
use crate::identity::Identity;

const MAGIC: &[u8; 8] = b"DPARSLNK";
const VERSION: u16 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Greeting {
    Hello(Identity),
    /// The sender's UCX worker, and what messages to it must carry.
    Address {
        release: Version,
        ticket: u64,
        worker: Vec<u8>,
    },
    Ready,
    Refused(String),
}

impl Greeting {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut body = Vec::new();
        let kind: u8 = match self {
            Self::Hello(who) => {
                put!(body, who.process, who.machine, who.memory);
                0
            }
            Self::Address { release, ticket, worker } => {
                put!(body, release.0, release.1, ticket);
                body.extend(worker);
                1
            }
            Self::Ready => 2,
            Self::Refused(why) => {
                body.extend(why.bytes());
                3
            }
        };
        let mut bytes = MAGIC.to_vec();
        put!(bytes, VERSION, kind, body.len() as u16);
        bytes.extend(body);
        seal(&mut bytes);
        bytes
    }

    pub fn read(stream: &mut impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut more = |bytes: &mut Vec<u8>, len: usize| {
            let start = bytes.len();
            bytes.resize(start + len, 0);
            let read = stream.read_exact(&mut bytes[start..]);
            read.map_err(|error| {
                ConnectionAborted.because(format!("it did not answer ({})", error.kind()))
            })
        };
        more(&mut bytes, 13)?;
        let mut head = Reader(&bytes);
        ConnectionAborted.unless(&head.array()? == MAGIC, "it is not the software device")?;
        ConnectionAborted.unless(head.u16()? == VERSION, "it runs another release of dpa-rs")?;
        let (kind, len) = (head.u8()?, head.u16()?);
        more(&mut bytes, usize::from(len) + 4)?;
        let damaged = || ConnectionAborted.because("its greeting is damaged");
        let mut body = Reader(&unseal(&bytes).ok_or_else(damaged)?[13..]);
        Ok(match kind {
            0 => Self::Hello(Identity {
                process: body.u128()?,
                machine: body.u64()?,
                memory: body.u64()?,
            }),
            1 => Self::Address {
                release: Version(body.u8()?, body.u8()?),
                ticket: body.u64()?,
                worker: body.0.into(),
            },
            2 => Self::Ready,
            3 => Self::Refused(
                str::from_utf8(body.0).map_err(|_| damaged())?.replace(char::is_control, " "),
            ),
            _ => return Err(damaged()),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_address_that_is_changed_or_cut_is_refused(
            (ticket, worker) in any::<(u64, Vec<u8>)>(),
            (at, flip) in (any::<prop::sample::Index>(), 1..=u8::MAX),
        ) {
            let greeting = Greeting::Address { release: Version(1, 13), ticket, worker };
            let mut bytes = greeting.to_bytes();
            let at = at.index(bytes.len());
            prop_assert_eq!(Greeting::read(&mut &*bytes), Ok(greeting));
            prop_assert!(Greeting::read(&mut &bytes[..at]).is_err());
            bytes[at] ^= flip;
            prop_assert!(Greeting::read(&mut &*bytes).is_err());
        }
    }
}
