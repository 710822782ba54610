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
//! | 68 | 4 | CRC-32 of all that is before |

use std::sync::LazyLock;

use crate::{ErrorKind, Id, Result, os};

const MAGIC: &[u8; 8] = b"DPARSDSC";
const VERSION: u16 = 1;
const LEN: usize = 72;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Connection = 1,
    Memory = 2,
    Event = 3,
}

/// What lets a peer use an object. The secret keeps it from being guessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Key {
    pub object: u64,
    pub secret: u128,
}

impl Key {
    pub fn id<T>(&self) -> Id<T> {
        Id::from_raw(self.object)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Descriptor {
    pub key: Key,
    pub address: u64,
    pub len: u64,
}

fn this_process() -> Result<u128> {
    static TOKEN: LazyLock<Result<u128>> = LazyLock::new(os::secret);
    TOKEN.clone()
}

fn take<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    let (first, rest) = bytes.split_first_chunk().expect("the length has been checked");
    *bytes = rest;
    *first
}

impl Descriptor {
    pub fn of<T>(id: Id<T>, secret: u128) -> Self {
        Self { key: Key { object: id.raw(), secret }, address: 0, len: 0 }
    }

    pub fn to_bytes(self, kind: Kind) -> Result<Box<[u8]>> {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &(kind as u16).to_le_bytes()].concat();
        bytes.extend(this_process()?.to_le_bytes());
        bytes.extend(self.key.object.to_le_bytes());
        bytes.extend(self.key.secret.to_le_bytes());
        bytes.extend([self.address, self.len].map(u64::to_le_bytes).concat());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes.into())
    }

    /// Refuses anything but a whole descriptor of `kind`, with an error of kind `refusal`.
    pub fn parse(whole: &[u8], kind: Kind, refusal: ErrorKind) -> Result<Self> {
        let check = |fine, why: &str| refusal.unless(fine, format_args!("the descriptor {why}"));
        check(!whole.is_empty(), "is empty")?;
        check(
            whole.starts_with(&MAGIC[..whole.len().min(8)]),
            "was not made by the software device",
        )?;
        check(whole.len() >= LEN, "is cut short")?;
        let bytes = &mut &whole[8..];
        check(u16::from_le_bytes(take(bytes)) == VERSION, "is of another release of dpa-rs")?;
        check(whole[LEN - 4..] == crc32fast::hash(&whole[..LEN - 4]).to_le_bytes(), "is damaged")?;
        check(
            u16::from_le_bytes(take(bytes)) == kind as u16,
            &format!("is of the wrong kind, not {kind:?}"),
        )?;
        check(u128::from_le_bytes(take(bytes)) == this_process()?, "is from another process")?;
        let key = Key {
            object: u64::from_le_bytes(take(bytes)),
            secret: u128::from_le_bytes(take(bytes)),
        };
        Ok(Self {
            key,
            address: u64::from_le_bytes(take(bytes)),
            len: u64::from_le_bytes(take(bytes)),
        })
    }
}
