//! A UCX address, with a mark at its end that UCX and the reference never read.

use bytes::{Buf, BufMut};

use crate::VERSION;

const MAGIC: [u8; 4] = *b"RDMO";
const MARK_LEN: usize = 20;

/// Says that a party knows batches and notices, and has UCX watch its connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Its release of UCX, which a peer must share.
    pub release: (u8, u8),
    /// In a worker's address, the target to which it was given.
    pub target: u64,
}

/// How to reach a party.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    /// What UCX connects to.
    pub ucx: &'a [u8],
    /// The reference has none.
    pub mark: Option<Mark>,
}

impl<'a> Address<'a> {
    /// Bytes without a sound mark are all UCX's.
    pub fn parse(bytes: &'a [u8]) -> Self {
        let marked = bytes.split_last_chunk::<MARK_LEN>().map(|(ucx, mark)| {
            let mark = Mark { release: (mark[5], mark[6]), target: (&mark[8..]).get_u64_le() };
            Self { ucx, mark: Some(mark) }
        });
        marked.filter(|it| it.to_bytes() == bytes).unwrap_or(Self { ucx: bytes, mark: None })
    }

    /// The bytes.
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
