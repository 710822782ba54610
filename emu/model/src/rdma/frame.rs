//! The payloads of RDMA's channel on a link.
//!
//! Each begins with the receiver's connection (8 bytes), an ACK (4) and a kind (1). Numbers are little-endian.

use bytes::{Buf, BufMut};

use super::queue_pair::{Body, Packet, Payload, Request};
use super::{LONGEST_MESSAGE, Op, Opcode, Qpn};
use crate::base::prelude::*;
use crate::memory::{Key, LARGE_COPY, Lender, Reference};

/// The most that one request may read, which is the largest MTU of a link.
const LONGEST_READ: u32 = 64 << 10;

pub struct Frame<'a> {
    pub(super) to: Qpn,
    pub(super) message: Message<'a>,
}

pub(super) enum Message<'a> {
    Packet(Packet<'a>),
    /// A step in making or ending a connection. It names the sender's own connection.
    Control(Qpn, Control<'a>),
}

#[derive(Clone, Copy)]
pub(super) enum Control<'a> {
    /// The sender has connected to the receiver's descriptor, which holds this secret.
    Open { secret: u128, is_dynamic: bool },
    /// The sender asks whoever listens on a port for a connection.
    Request { port: u16 },
    /// The sender's connection was made for the receiver, and is ready.
    Accept,
    /// The sender's connection is gone, with a last ACK. There is no reason if its program chose that.
    Close { ack: u32, why: &'a str },
}

fn encode_op(op: &Op, bytes: &mut Vec<u8>) {
    let (opcode, operands) = match op.opcode {
        Opcode::Send => (0u8, [0, 0]),
        Opcode::Write => (1, [0, 0]),
        Opcode::Read => (2, [0, 0]),
        Opcode::FetchAdd(value) => (3, [value, 0]),
        Opcode::CompareSwap(expected, new) => (4, [expected, new]),
        Opcode::EventGet => (5, [0, 0]),
        Opcode::EventSet(value) => (6, [value, 0]),
        Opcode::EventAdd(value) => (7, [value, 0]),
    };
    bytes.put_slice(&[opcode, op.immediate.is_some().into()]);
    bytes.put_u32_le(op.immediate.unwrap_or(0));
    bytes.put_u32_le(op.len as u32);
    // A small send must fit in one slot of UCX's queue.
    if opcode > 0 {
        op.key.encode(bytes);
        bytes.put_u64_le(op.address);
    }
    if opcode > 2 {
        bytes.put_u64_le(operands[0]);
        bytes.put_u64_le(operands[1]);
    }
}

#[inline(always)]
fn decode_op(bytes: &mut &[u8]) -> Result<Op> {
    let (opcode, has_immediate) = (bytes.try_get_u8()?, bytes.try_get_u8()? != 0);
    let (immediate, len) = (bytes.try_get_u32_le()?, bytes.try_get_u32_le()?);
    let mut op =
        Op { immediate: has_immediate.then_some(immediate), ..Op::new(Opcode::Send, len.into()) };
    if opcode > 0 {
        (op.key, op.address) = (Key::decode(bytes)?, bytes.try_get_u64_le()?);
    }
    let [first, second] =
        if opcode > 2 { [bytes.try_get_u64_le()?, bytes.try_get_u64_le()?] } else { [0, 0] };
    op.opcode = match opcode {
        0 => Opcode::Send,
        1 => Opcode::Write,
        2 => Opcode::Read,
        3 => Opcode::FetchAdd(first),
        4 => Opcode::CompareSwap(first, second),
        5 => Opcode::EventGet,
        6 => Opcode::EventSet(first),
        7 => Opcode::EventAdd(first),
        _ => return Err(InvalidValue.because("a message has an unknown operation")),
    };
    let is_sound = op.len <= LONGEST_MESSAGE && (op.carries_data() || op.immediate.is_none());
    InvalidValue.unless(is_sound, "a message has an impossible operation").map(|()| op)
}

#[inline(always)]
fn decode_request(mut bytes: &[u8], is_lent: bool) -> Result<Request<'_>> {
    let (sequence, offset, read_len) =
        (bytes.try_get_u32_le()?, bytes.try_get_u32_le()?, bytes.try_get_u32_le()?);
    let op = decode_op(&mut bytes)?;
    let data =
        if is_lent { Payload::Lent(decode_reference(bytes)?) } else { Payload::Frame(bytes) };
    let fits = u64::from(offset) + u64::from(read_len) + data.len() <= op.len
        && (op.carries_data() || data.len() == 0)
        && read_len <= if matches!(op.opcode, Opcode::Read) { LONGEST_READ } else { 0 };
    InvalidValue.unless(fits, "a message is outside its own operation")?;
    Ok(Request { sequence, op, offset, read_len, data })
}

fn decode_reference(mut bytes: &[u8]) -> Result<Reference> {
    let lender = Lender { pid: bytes.try_get_u32_le()?, fd: bytes.try_get_u32_le()? };
    let (slot, secret) = (bytes.try_get_u16_le()?, bytes.try_get_u64_le()?);
    let (address, len) = (bytes.try_get_u64_le()?, bytes.try_get_u32_le()?);
    InvalidValue.unless(u64::from(len) <= LARGE_COPY, "a message lends too much at once")?;
    Ok(Reference { lender, slot, secret, address, len })
}

fn decode_reason(bytes: &[u8]) -> Result<&str> {
    let is_printable = |text: &&str| text.len() <= 1024 && !text.contains(char::is_control);
    let text = str::from_utf8(bytes).ok().filter(is_printable);
    text.ok_or_else(|| InvalidValue.because("a message has an unprintable reason"))
}

impl<'a> Frame<'a> {
    #[inline(always)]
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        let start = |bytes: &mut Vec<u8>, ack: u32, kind: u8| {
            bytes.put_u64_le(self.to.raw());
            bytes.put_u32_le(ack);
            bytes.put_u8(kind);
        };
        match self.message {
            Message::Packet(Packet { ack, ref body }) => match body {
                Body::Request(Request { sequence, op, offset, read_len, data }) => {
                    start(bytes, ack, if matches!(data, Payload::Lent(_)) { 10 } else { 0 });
                    for number in [sequence, offset, read_len] {
                        bytes.put_u32_le(*number);
                    }
                    encode_op(op, bytes);
                    data.append_to(bytes);
                }
                Body::Response { sequence, offset, data } => {
                    start(bytes, ack, 1);
                    bytes.put_u32_le(*sequence);
                    bytes.put_u32_le(*offset);
                    data.append_to(bytes);
                }
                Body::Ack => start(bytes, ack, 2),
                Body::Nak { syndrome, why } => {
                    start(bytes, ack, 3);
                    bytes.put_u8(*syndrome);
                    bytes.put_slice(why.as_bytes());
                }
                Body::ReceiverNotReady => start(bytes, ack, 4),
                Body::ReceiverReady => start(bytes, ack, 5),
                Body::CannotRead { offset } => {
                    start(bytes, ack, 11);
                    bytes.put_u32_le(*offset);
                }
            },
            Message::Control(from, control) => {
                let (ack, kind, rest) = match control {
                    Control::Open { secret, is_dynamic } => {
                        (0, 6, [&secret.to_le_bytes()[..], &[is_dynamic.into()]].concat())
                    }
                    Control::Request { port } => (0, 7, port.to_le_bytes().into()),
                    Control::Accept => (0, 8, Vec::new()),
                    Control::Close { ack, why } => (ack, 9, why.into()),
                };
                start(bytes, ack, kind);
                bytes.put_u64_le(from.raw());
                bytes.put_slice(&rest);
            }
        }
    }

    #[inline(always)]
    pub fn decode(mut bytes: &'a [u8]) -> Result<Self> {
        let (to, ack, kind) =
            (Id::from_raw(bytes.try_get_u64_le()?), bytes.try_get_u32_le()?, bytes.try_get_u8()?);
        let body = match kind {
            0 | 10 => Body::Request(decode_request(bytes, kind == 10)?),
            1 => Body::Response {
                sequence: bytes.try_get_u32_le()?,
                offset: bytes.try_get_u32_le()?,
                data: Payload::Frame(bytes),
            },
            2 => Body::Ack,
            3 => Body::Nak { syndrome: bytes.try_get_u8()?, why: decode_reason(bytes)?.into() },
            4 => Body::ReceiverNotReady,
            5 => Body::ReceiverReady,
            11 => Body::CannotRead { offset: bytes.try_get_u32_le()? },
            _ => {
                let from = Id::from_raw(bytes.try_get_u64_le()?);
                let control = match kind {
                    6 => Control::Open {
                        secret: bytes.try_get_u128_le()?,
                        is_dynamic: bytes.try_get_u8()? != 0,
                    },
                    7 => Control::Request { port: bytes.try_get_u16_le()? },
                    8 => Control::Accept,
                    9 => Control::Close { ack, why: decode_reason(bytes)? },
                    _ => return Err(InvalidValue.because("a message is of an unknown kind")),
                };
                return Ok(Self { to, message: Message::Control(from, control) });
            }
        };
        Ok(Self { to, message: Message::Packet(Packet { ack, body }) })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn work_comes_back_whole_unless_it_overruns(
            (to, ack, sequence, object, secret) in any::<(u64, u32, u32, u64, u128)>(),
            (address, immediate) in any::<(u64, Option<u32>)>(),
            (len, offset, data) in (0..80u64, 0..40u32, prop::collection::vec(any::<u8>(), 0..40)),
        ) {
            let op = Op { opcode: Opcode::Write, immediate, key: Key { object, secret }, address, len };
            let body = Body::Request(Request { sequence, op, offset, read_len: 0, data: Payload::Frame(&data) });
            let mut bytes = Vec::new();
            Frame { to: Id::from_raw(to), message: Message::Packet(Packet { ack, body }) }.encode(&mut bytes);
            let fits = u64::from(offset) + data.len() as u64 <= len;
            let found = Frame::decode(&bytes).ok().and_then(|Frame { to, message }| match message {
                Message::Packet(Packet { ack, body: Body::Request(Request { sequence, op, offset, read_len, data: Payload::Frame(data) }) }) => {
                    Some((to.raw(), ack, sequence, op, offset, read_len, data))
                }
                _ => None,
            });
            prop_assert_eq!(found, fits.then_some((to, ack, sequence, op, offset, 0, &data[..])));
        }
    }
}
