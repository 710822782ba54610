//! Tells a worker's address from other bytes, on which UCX would abort or read too far.
//!
//! The layout is UCX's default one, version 1: a header, then devices, each with its transports.

use crate::{Error, Result, Version};

const LAST: u8 = 0x80;

fn skip(rest: &mut &[u8], len: u8) -> Option<()> {
    rest.split_off(..usize::from(len)).map(drop)
}

fn byte(rest: &mut &[u8]) -> Option<u8> {
    rest.split_off_first().copied()
}

fn skip_transports(rest: &mut &[u8]) -> Option<()> {
    loop {
        // The checksum of its name, and its speeds and abilities.
        skip(rest, 2 + 16)?;
        // 0x40 would announce an endpoint's address, which a worker's never has.
        let len = byte(rest).filter(|len| len & 0x40 == 0)?;
        skip(rest, len & 0x3f)?;
        if len & LAST != 0 {
            return Some(());
        }
    }
}

fn skip_address(rest: &mut &[u8]) -> Option<()> {
    // The low half is the version. The high half tells of a name, an id and a client's id.
    let header = byte(rest).filter(|header| header & 0x4f == 0)?;
    skip(rest, 8)?;
    if header & 0x10 != 0 {
        let name = byte(rest)?;
        skip(rest, name)?;
    }
    loop {
        let (domain, len) = (byte(rest)?, byte(rest)?);
        // Two bits each announce a byte: the number of paths, and the place in the system.
        skip(rest, (len & 0x60).count_ones() as u8 + (len & 0x1f))?;
        if domain & 0x80 == 0 {
            skip_transports(rest)?;
        }
        if len & LAST != 0 {
            return Some(());
        }
    }
}

fn is_address(mut bytes: &[u8]) -> bool {
    skip_address(&mut bytes).is_some() && bytes.is_empty()
}

/// Checks that `bytes` are one address, and that the `release` that made them, if known, is ours.
pub fn check_address(bytes: &[u8], release: Option<(u8, u8)>) -> Result<()> {
    let ours = crate::version()?;
    match release.map(|(major, minor)| Version(major, minor)) {
        Some(theirs) if theirs != ours => {
            Err(Error(format!("the peer has UCX {theirs}, which does not work with our {ours}")))
        }
        _ if !is_address(bytes) => Err(Error(format!(
            "these {} bytes are not a UCX address in the default layout",
            bytes.len()
        ))),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, Worker};

    #[test]
    #[ignore = "needs UCX"]
    fn an_address_passes_and_no_part_of_one_does() {
        let config =
            Config { devices: Some("lo".into()), remote_memory: true, ..Config::default() };
        let worker = Worker::new(&config).unwrap();
        for address in [worker.address(false).unwrap(), worker.address(true).unwrap()] {
            assert!(is_address(&address), "{address:02x?}");
            assert!((0..address.len()).all(|len| !is_address(&address[..len])));
        }
        assert!(
            !is_address(&[0; 300]) && !is_address(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        );
    }
}
