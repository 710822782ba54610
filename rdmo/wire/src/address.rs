//! A UCX worker address with an optional trailer, the mark. UCX and NVIDIA's RDMO never read the
//! mark.

use bytes::{Buf, BufMut};

use crate::VERSION;

const MAGIC: [u8; 4] = *b"RDMO";
const MARK_LEN: usize = 20;

/// The trailer of an address. It says that the party supports batches and notices, and uses UCX's
/// peer error handling.
#[doc(alias = "trailer", alias = "capabilities")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// The party's major and minor version of UCX, which a peer's must equal.
    pub release: (u8, u8),
    /// In a worker's address, the ID of the target that the address was given to.
    pub target: u64,
}

/// The address of an initiator, a target or a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    /// The UCX worker address.
    pub ucx: &'a [u8],
    /// `None` in an address from NVIDIA's RDMO.
    pub mark: Option<Mark>,
}

impl<'a> Address<'a> {
    /// Splits off the mark. If there is no valid mark, all the bytes are the UCX address.
    pub fn parse(bytes: &'a [u8]) -> Self {
        let marked = bytes.split_last_chunk::<MARK_LEN>().map(|(ucx, mark)| {
            let mark = Mark { release: (mark[5], mark[6]), target: (&mark[8..]).get_u64_le() };
            Self { ucx, mark: Some(mark) }
        });
        marked
            .filter(|address| address.to_bytes() == bytes)
            .unwrap_or(Self { ucx: bytes, mark: None })
    }

    /// Serializes the address.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.ucx.to_vec();
        if let Some(Mark { release: (major, minor), target }) = self.mark {
            bytes.extend(MAGIC.into_iter().chain([VERSION, major, minor, 0]));
            bytes.put_u64_le(target);
            bytes.put_u32_le(crc32fast::hash(&bytes));
        }
        bytes
    }
}
