//! The way to other processes.
//!
//! Two processes first shake hands over TCP, so that UCX is given only an address that a live peer
//! of the same release has just sent. That socket then stays open, and its end tells of the peer's
//! death or of a cut link. Everything else travels as UCX active messages.

mod door;
mod frame;
mod greeting;
mod handshake;
mod link;
mod pump;

pub use door::open_to;
pub(crate) use door::{Door, own_addresses};
pub(crate) use frame::{Body, Frame};
pub(crate) use handshake::{dial, dial_descriptor};
pub(crate) use link::{Link, Wire};

/// Gives `bytes` to each parser of what a peer sends, and checks that what it takes can be written again.
#[doc(hidden)]
pub fn fuzz_parsers(bytes: &[u8]) {
    use crate::descriptor::{Descriptor, Kind};
    let mut sealed = bytes.to_vec();
    crate::bytes::seal(&mut sealed);
    for bytes in [bytes, &sealed] {
        if let Ok(descriptor) =
            Descriptor::parse(bytes, Kind::Memory, crate::ErrorKind::InvalidValue)
        {
            assert_eq!(descriptor.to_bytes(Kind::Memory)[..68], bytes[..68]);
        }
        if let Ok(greeting) = greeting::Greeting::read(&mut &*bytes) {
            assert_eq!(greeting::Greeting::read(&mut &*greeting.to_bytes()), Ok(greeting));
        }
    }
    if let Ok((ticket, frame)) = Frame::parse(bytes) {
        let mut again = Vec::new();
        frame.write(ticket, &mut again);
        assert_eq!(Frame::parse(&again), Ok((ticket, frame)));
    }
}
