//! What two queue pairs send each other.

use std::borrow::Cow;

use bytes::{BufMut, Bytes};

use super::Resources;
use crate::base::prelude::*;
use crate::memory::{Reference, View};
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
    /// A [`Payload::Lent`] could not be read, and all after it is being dropped. Send again from
    /// this offset in the oldest operation on, and lend no more.
    CannotRead {
        offset: u32,
    },
}

/// How a message is cut into parts.
#[derive(Clone, Copy)]
pub struct PartSizes {
    /// The most data that a packet carries.
    pub mtu: u64,
    /// The most data that a packet lends, or 0. Only what is longer than `mtu` is lent.
    pub lent: u64,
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
    /// The requester's own buffer, which the responder's process reads in place.
    Lent(Reference),
}

/// Where the bytes of a [`Payload`] are.
enum Place<'a> {
    Private(&'a [u8]),
    Registered(View<'a>),
    Peer(Reference),
}

impl Payload<'_> {
    pub const EMPTY: Self = Self::Frame(&[]);

    /// The bytes of a view, which are read now if they are in another process.
    #[inline(always)]
    pub fn of(view: View<'_>) -> Result<Payload<'_>> {
        Ok(if view.is_local() {
            Payload::Memory(view)
        } else {
            Payload::Owned(view.to_vec()?.into())
        })
    }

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

    #[inline(always)]
    fn place(&self) -> Place<'_> {
        match self {
            Self::Frame(bytes) => Place::Private(bytes),
            Self::Memory(view) => Place::Registered(*view),
            Self::Inline(bytes, len) => Place::Private(&bytes[..usize::from(*len)]),
            Self::Owned(bytes) => Place::Private(bytes),
            Self::Lent(reference) => Place::Peer(*reference),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> u64 {
        match self.place() {
            Place::Private(bytes) => bytes.len() as u64,
            Place::Registered(view) => view.len(),
            Place::Peer(reference) => reference.len.into(),
        }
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
            Self::Lent(reference) => Self::Lent(reference.part(offset, len)),
        }
    }

    #[inline(always)]
    pub fn append_to(&self, frame: &mut Vec<u8>) {
        match self.place() {
            Place::Private(bytes) => frame.extend_from_slice(bytes),
            Place::Registered(view) => view.bytes().append_to(frame),
            Place::Peer(Reference { lender, slot, secret, address, len }) => {
                frame.put_u32_le(lender.pid);
                frame.put_u32_le(lender.fd);
                frame.put_u16_le(slot);
                frame.put_u64_le(secret);
                frame.put_u64_le(address);
                frame.put_u32_le(len);
            }
        }
    }

    /// Fills `to` with its bytes from `offset` on. The last part of a message is copied before this
    /// returns. Fails with `Again` if the bytes are lent and cannot be read: they must be sent again.
    #[inline(always)]
    pub(super) fn copy_to<'m>(
        &self,
        res: &mut impl Resources<'m>,
        to: View<'_>,
        offset: u64,
        is_last: bool,
    ) -> Result<()> {
        match self.place() {
            Place::Private(bytes) => to.write(&bytes[offset as usize..][..to.len() as usize]),
            Place::Registered(from) if is_last || !to.is_local() => {
                to.copy_from(from.part(offset, to.len()))
            }
            Place::Registered(from) => res.copy_part(to, from.part(offset, to.len())),
            Place::Peer(from) => {
                let is_read = to.is_local() && res.read_lent(from.part(offset, to.len()), to);
                Again.unless(is_read, "the peer's memory cannot be read")
            }
        }
    }
}
