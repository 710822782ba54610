//! What two queue pairs send each other.

use std::borrow::Cow;

use bytes::Bytes;

use super::Resources;
use crate::memory::View;
use crate::rdma::Op;

pub struct Packet<'a> {
    /// How many of the receiver's operations the sender has carried out.
    pub ack: u32,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    Request(Request<'a>),
    /// The part at `offset` of the result of a read or an atomic.
    Response {
        sequence: u32,
        offset: u32,
        data: Payload<'a>,
    },
    /// The packet has only its ACK.
    Ack,
    /// The oldest operation that is not acknowledged has failed, with this syndrome and for this reason.
    Nak {
        syndrome: u8,
        why: Cow<'a, str>,
    },
    /// An RNR NAK: that operation found no receive. It and all after it are being dropped.
    ReceiverNotReady,
    /// There is a receive now: send again from that operation on.
    ReceiverReady,
}

/// The part of the operation number `sequence` that begins at `offset`.
pub struct Request<'a> {
    pub sequence: u32,
    pub op: Op,
    pub offset: u32,
    /// How many bytes a read asks for.
    pub read_len: u32,
    pub data: Payload<'a>,
}

/// The data of a packet.
pub enum Payload<'a> {
    /// Bytes of a frame that has arrived.
    Frame(&'a [u8]),
    /// Registered memory. A peer in this process copies straight from it.
    Memory(View<'a>),
    /// A copy of a few bytes, and their number.
    Inline([u8; 16], u8),
    /// A copy of more.
    Owned(Bytes),
}

impl Payload<'_> {
    pub const EMPTY: Self = Self::Frame(&[]);

    #[inline]
    pub fn copy_of(view: View<'_>) -> Payload<'static> {
        let mut bytes = [0; 16];
        match bytes.get_mut(..view.len() as usize) {
            Some(start) => view.bytes().read(start),
            None => return Payload::Owned(view.bytes().to_vec().into()),
        }
        Payload::Inline(bytes, view.len() as u8)
    }

    /// The first `len` bytes of a number.
    pub fn word(value: u64, len: u64) -> Self {
        Self::Inline(u128::from(value).to_le_bytes(), len as u8)
    }

    /// Its bytes, or else the memory that they are in.
    #[inline(always)]
    fn bytes(&self) -> Result<&[u8], View<'_>> {
        match self {
            Self::Frame(bytes) => Ok(bytes),
            Self::Memory(view) => Err(*view),
            Self::Inline(bytes, len) => Ok(&bytes[..usize::from(*len)]),
            Self::Owned(bytes) => Ok(bytes),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> u64 {
        self.bytes().map_or_else(View::len, |bytes| bytes.len() as u64)
    }

    /// `len` of its bytes from `offset` on.
    #[inline]
    pub fn part(&self, offset: u64, len: u64) -> Self {
        let range = offset as usize..(offset + len) as usize;
        match self {
            Self::Frame(bytes) => Self::Frame(&bytes[range]),
            Self::Memory(view) => Self::Memory(view.part(offset, len)),
            Self::Inline(bytes, _) => {
                let rest = u128::from_le_bytes(*bytes).unbounded_shr(8 * offset as u32);
                Self::Inline(rest.to_le_bytes(), len as u8)
            }
            Self::Owned(bytes) => Self::Owned(bytes.slice(range)),
        }
    }

    #[inline(always)]
    pub fn append_to(&self, frame: &mut Vec<u8>) {
        match self.bytes() {
            Ok(bytes) => frame.extend_from_slice(bytes),
            Err(view) => view.bytes().append_to(frame),
        }
    }

    /// Fills `to` with its bytes from `offset` on. The last part of a message is copied before this returns.
    #[inline(always)]
    pub(super) fn copy_to<'m>(
        &self,
        res: &mut impl Resources<'m>,
        to: View<'_>,
        offset: u64,
        is_last: bool,
    ) {
        match self.bytes() {
            Ok(bytes) => to.bytes_to_write().write(&bytes[offset as usize..][..to.len() as usize]),
            Err(from) if is_last => {
                to.bytes_to_write().copy_from(from.part(offset, to.len()).bytes())
            }
            Err(from) => res.copy_part(to, from.part(offset, to.len())),
        }
    }
}
