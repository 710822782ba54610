//! The bytes by which one side names its connection, memory or event to another.
//!
//! | Offset | Bytes | Field |
//! |---|---|---|
//! | 0 | 8 | `DPARSDSC` |
//! | 8 | 2 | format version |
//! | 10 | 2 | kind |
//! | 12 | 16 | the process that made it |
//! | 28 | 24 | the object's handle and secret |
//! | 52 | 16 | for memory, its address and length |
//! | 68 | 8 | the machine and its network namespace |
//! | 76 | 18 | for a connection, the IPv6 address and port where its process listens |
//! | 94 | 4 | CRC-32 of all that is before |

use std::net::{Ipv6Addr, SocketAddr};

use bytes::{Buf, BufMut};

use crate::base::prelude::*;
use crate::base::{ErrorKind, Identity, checksum};

const MAGIC: &[u8; 8] = b"DPARSDSC";
const VERSION: u16 = 1;
pub(super) const LEN: usize = 98;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorKind {
    Connection = 1,
    Memory = 2,
    Event = 3,
    PciMemory = 4,
    PciEvent = 5,
}

impl DescriptorKind {
    /// Whether `bytes` claim to be a descriptor of this kind. Only a parse checks that.
    pub fn is_claimed_by(self, bytes: &[u8]) -> bool {
        bytes.get(10..12) == Some(&(self as u16).to_le_bytes())
    }
}

fn kind_name(kind: u16) -> &'static str {
    let names =
        ["a connection", "memory", "a sync event", "memory over PCI", "a sync event over PCI"];
    names.get(usize::from(kind).wrapping_sub(1)).unwrap_or(&"something unknown")
}

/// A remote key, which lets a peer use an object. The secret keeps it from being guessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Key {
    pub object: u64,
    pub secret: u128,
}

/// A peer's sync event, as the key that its descriptor held.
pub struct RemoteEvent {
    pub(crate) key: Key,
}

objects!(RemoteEvent = "remote sync event");

/// A secret's top bits are the same throughout a process, to tell a foreign key from a wrong one.
const RANDOM_BITS: u32 = 96;

impl Key {
    pub fn new_secret() -> Result<u128> {
        Ok(Identity::own()?.process << RANDOM_BITS | os::secret()? >> (128 - RANDOM_BITS))
    }

    #[inline]
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.put_u64_le(self.object);
        bytes.put_u128_le(self.secret);
    }

    #[inline]
    pub fn decode(bytes: &mut &[u8]) -> Result<Self> {
        Ok(Self { object: bytes.try_get_u64_le()?, secret: bytes.try_get_u128_le()? })
    }

    pub fn id<T>(&self) -> Id<T> {
        Id::from_raw(self.object)
    }

    /// The error for a key that matches no object of this process.
    #[cold]
    pub fn refusal(&self, what: &str) -> Error {
        let tag = self.secret >> RANDOM_BITS << RANDOM_BITS;
        let is_ours = Identity::own().is_ok_and(|own| own.process << RANDOM_BITS == tag);
        ErrorKind::NotPermitted.because(match is_ours {
            true => format!("the target has no such {what}: the key is wrong, or it was stopped"),
            false => format!(
                "the descriptor of the {what} is not the target's: another process made it, which may have ended"
            ),
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Descriptor {
    pub process: u128,
    pub key: Key,
    pub address: u64,
    pub len: u64,
    pub machine: u64,
    pub listener: Option<SocketAddr>,
}

impl Descriptor {
    pub fn of<T>(id: Id<T>, secret: u128) -> Result<Self> {
        let Identity { process, machine, .. } = Identity::own()?;
        Ok(Self { process, key: Key { object: id.raw(), secret }, machine, ..Self::default() })
    }

    pub fn to_bytes(self, kind: DescriptorKind) -> Box<[u8]> {
        let (ip, port) = match self.listener {
            Some(SocketAddr::V4(listener)) => (listener.ip().to_ipv6_mapped(), listener.port()),
            Some(SocketAddr::V6(listener)) => (*listener.ip(), listener.port()),
            None => (Ipv6Addr::UNSPECIFIED, 0),
        };
        let mut bytes = MAGIC.to_vec();
        bytes.put_u16_le(VERSION);
        bytes.put_u16_le(kind as u16);
        bytes.put_u128_le(self.process);
        self.key.encode(&mut bytes);
        bytes.put_u64_le(self.address);
        bytes.put_u64_le(self.len);
        bytes.put_u64_le(self.machine);
        bytes.put_u128_le(ip.to_bits());
        bytes.put_u16_le(port);
        checksum::append(&mut bytes);
        bytes.into()
    }

    /// Refuses anything but a whole descriptor of `kind`, with an error of kind `refusal`.
    pub fn parse(whole: &[u8], kind: DescriptorKind, refusal: ErrorKind) -> Result<Self> {
        let check = |fine, why: &str| refusal.unless(fine, format_args!("the descriptor {why}"));
        check(!whole.is_empty(), "is empty")?;
        let is_marked = whole.starts_with(&MAGIC[..whole.len().min(8)]);
        check(is_marked, "is damaged, or was not made by the software device")?;
        let version = whole.get(8..10).unwrap_or(const { &VERSION.to_le_bytes() });
        check(version == VERSION.to_le_bytes(), "is damaged, or of another release of dpa-rs")?;
        check(whole.len() >= LEN, &format!("is cut short: it has {} of {LEN} bytes", whole.len()))?;
        check(checksum::verify(&whole[..LEN]).is_some(), "is damaged")?;

        // The length has been checked, so no read can run out of bytes.
        let mut fields = &whole[10..];
        let (found, wanted) = (kind_name(fields.get_u16_le()), kind_name(kind as u16));
        check(found == wanted, &format!("is of the wrong kind: it names {found}, not {wanted}"))?;
        let process = fields.get_u128_le();
        let key = Key::decode(&mut fields)?;
        let (address, len) = (fields.get_u64_le(), fields.get_u64_le());
        check(address.checked_add(len).is_some(), "names a range that wraps")?;
        let machine = fields.get_u64_le();
        let ip = Ipv6Addr::from_bits(fields.get_u128_le()).to_canonical();
        let port = fields.get_u16_le();
        let listener = (port != 0).then_some((ip, port).into());
        Ok(Self { process, key, address, len, machine, listener })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(bytes: &[u8]) -> Result<Descriptor> {
        Descriptor::parse(bytes, DescriptorKind::Memory, ErrorKind::InvalidValue)
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn a_descriptor_comes_back_whole_and_any_change_is_refused(
            (process, object, secret, machine) in any::<(u128, u64, u128, u64)>(),
            (address, len, ip, port) in (0..u64::MAX / 2, 0..u64::MAX / 2, any::<[u8; 4]>(), 1..u16::MAX),
            (at, flip) in (0..LEN, 1..=u8::MAX),
        ) {
            let listener = Some((ip, port).into());
            let descriptor = Descriptor { process, key: Key { object, secret }, address, len, machine, listener };
            let mut bytes = descriptor.to_bytes(DescriptorKind::Memory);
            prop_assert_eq!(parse(&bytes), Ok(descriptor));
            prop_assert!(parse(&bytes[..at]).is_err());
            bytes[at] ^= flip;
            prop_assert!(parse(&bytes).unwrap_err().to_string().contains("damaged"));
        }
    }

    #[test]
    fn secrets_differ_in_about_half_of_their_random_bits() {
        let secrets: Vec<_> = (0..200).map(|_| Key::new_secret().unwrap()).collect();
        let differing: u32 = secrets.windows(2).map(|pair| (pair[0] ^ pair[1]).count_ones()).sum();
        assert!((44..52).contains(&(differing / 199)), "{differing}");
    }
}
