//! The messages of the handshake.
//!
//! Each is `DPARSLNK`, a version (2 bytes), a kind (1), a length (2), that many bytes, and a CRC-32.

use std::io::Read;

use bytes::{Buf, BufMut};
use dpa_ucx::Version;

use super::aborted;
use crate::base::prelude::*;
use crate::base::{Identity, checksum};

const MAGIC: &[u8; 8] = b"DPARSLNK";
const VERSION: u16 = 4;
const HEADER_LEN: usize = 13;

/// `Address` gives the sender's UCX worker, and the token that frames to that worker must carry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Greeting {
    Hello(Identity),
    Address { release: Version, token: u64, worker: Vec<u8> },
    Ready,
    Refused(String),
}

impl Greeting {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut body = Vec::new();
        let kind: u8 = match self {
            Self::Hello(who) => {
                body.put_u128_le(who.process);
                body.put_u64_le(who.machine);
                body.put_u64_le(who.memory);
                0
            }
            Self::Address { release, token, worker } => {
                body.put_slice(&[release.0, release.1]);
                body.put_u64_le(*token);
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
        bytes.put_u16_le(VERSION);
        bytes.put_u8(kind);
        bytes.put_u16_le(body.len() as u16);
        bytes.extend(body);
        checksum::append(&mut bytes);
        bytes
    }

    pub fn read(stream: &mut impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut more = |bytes: &mut Vec<u8>, len: usize| {
            let start = bytes.len();
            bytes.resize(start + len, 0);
            let read = stream.read_exact(&mut bytes[start..]);
            read.map_err(|error| error!(ConnectionAborted, "it did not answer ({})", error.kind()))
        };
        more(&mut bytes, HEADER_LEN)?;
        let (magic, mut head) = bytes.split_at(MAGIC.len());
        ConnectionAborted.unless(magic == MAGIC, "it is not the software device")?;
        let version = head.try_get_u16_le()?;
        require!(
            ConnectionAborted,
            version == VERSION,
            "it runs another release of dpa-rs, with version {version} of the link and not {VERSION}"
        )?;
        let (kind, len) = (head.try_get_u8()?, head.try_get_u16_le()?);
        more(&mut bytes, usize::from(len) + 4)?;
        let damaged = || aborted("its greeting is damaged");
        let mut body = &checksum::verify(&bytes).ok_or_else(damaged)?[HEADER_LEN..];
        let text = str::from_utf8(body);
        Ok(match kind {
            0 => Self::Hello(Identity {
                process: body.try_get_u128_le()?,
                machine: body.try_get_u64_le()?,
                memory: body.try_get_u64_le()?,
            }),
            1 => Self::Address {
                release: Version(body.try_get_u8()?, body.try_get_u8()?),
                token: body.try_get_u64_le()?,
                worker: body.into(),
            },
            2 => Self::Ready,
            3 => Self::Refused(text.map_err(|_| damaged())?.replace(char::is_control, " ")),
            _ => return Err(damaged()),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn an_address_that_is_changed_or_cut_is_refused(
            (token, worker) in any::<(u64, Vec<u8>)>(),
            (at, flip) in (any::<prop::sample::Index>(), 1..=u8::MAX),
        ) {
            let greeting = Greeting::Address { release: Version(1, 13), token, worker };
            let mut bytes = greeting.to_bytes();
            let at = at.index(bytes.len());
            prop_assert_eq!(Greeting::read(&mut &*bytes), Ok(greeting));
            prop_assert!(Greeting::read(&mut &bytes[..at]).is_err());
            bytes[at] ^= flip;
            prop_assert!(Greeting::read(&mut &*bytes).is_err());
        }
    }
}
