//! The messages between two connections.
//!
//! Each begins with its version and kind (a byte each), how much of the receiver's work the sender
//! has done (4), the ticket that the receiver gave this link (8), and the receiver's connection (8).

use crate::ErrorKind::InvalidValue;
use crate::bytes::{Reader, put};
use crate::descriptor::Key;
use crate::rdma::{LONGEST_MESSAGE, Op, Verb};
use crate::{Connection, Id, Result};

const VERSION: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame<'a> {
    pub to: Id<Connection>,
    /// How many of the receiver's operations the sender has carried out.
    pub done: u32,
    pub body: Body<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Body<'a> {
    /// `from` has connected to the receiver's descriptor, which holds this secret.
    Open { from: Id<Connection>, secret: u128, dynamic: bool },
    /// `from` asks whoever listens on a port for a connection.
    Request { from: Id<Connection>, port: u16 },
    /// `from` was made for the receiver, and is ready.
    Accept { from: Id<Connection> },
    /// `from` is gone. There is no reason if its program chose that.
    Close { from: Id<Connection>, why: &'a str },
    /// The part of operation `number` that begins at `offset`. A read asks for `wanted` bytes.
    Work { number: u32, op: Op, offset: u32, wanted: u32, data: &'a [u8] },
    /// A part of the result of the oldest operation that is not done.
    Answer { number: u32, offset: u32, data: &'a [u8] },
    /// Only says what is done.
    Ack,
    /// The next operation has failed.
    Refuse { why: &'a str },
    /// The next operation found no receive. It and all after it are being dropped.
    Pause,
    /// There is a receive now: send again from the next operation on.
    Resume,
    /// The sender's process is ending.
    Bye,
}

fn write_op(op: &Op, bytes: &mut Vec<u8>) {
    let (verb, operands) = match op.verb {
        Verb::Send => (0u8, [0, 0]),
        Verb::Write => (1, [0, 0]),
        Verb::Read => (2, [0, 0]),
        Verb::FetchAdd(value) => (3, [value, 0]),
        Verb::CompareSwap(expected, new) => (4, [expected, new]),
        Verb::EventGet => (5, [0, 0]),
        Verb::EventSet(value) => (6, [value, 0]),
        Verb::EventAdd(value) => (7, [value, 0]),
    };
    put!(bytes, verb, u8::from(op.immediate.is_some()), op.immediate.unwrap_or(0), op.len as u32);
    // A small send must fit in one slot of UCX's queue.
    if verb > 0 {
        put!(bytes, op.key.object, op.key.secret, op.address);
    }
    if verb > 2 {
        put!(bytes, operands[0], operands[1]);
    }
}

#[inline(always)]
fn read_op(fields: &mut Reader<'_>) -> Result<Op> {
    let (verb, has_immediate, immediate, len) =
        (fields.u8()?, fields.u8()?, fields.u32()?, fields.u32()?);
    let mut op = Op {
        immediate: (has_immediate != 0).then_some(immediate),
        ..Op::new(Verb::Send, len.into())
    };
    if verb > 0 {
        (op.key, op.address) =
            (Key { object: fields.u64()?, secret: fields.u128()? }, fields.u64()?);
    }
    let [first, second] = if verb > 2 { [fields.u64()?, fields.u64()?] } else { [0, 0] };
    op.verb = match verb {
        0 => Verb::Send,
        1 => Verb::Write,
        2 => Verb::Read,
        3 => Verb::FetchAdd(first),
        4 => Verb::CompareSwap(first, second),
        5 => Verb::EventGet,
        6 => Verb::EventSet(first),
        7 => Verb::EventAdd(first),
        _ => return Err(InvalidValue.because("a message has an unknown operation")),
    };
    let is_sound = op.len <= LONGEST_MESSAGE && (op.carries_data() || op.immediate.is_none());
    InvalidValue.unless(is_sound, "a message has an impossible operation").map(|()| op)
}

impl<'a> Frame<'a> {
    /// Its data comes last, so more can be appended.
    #[inline(always)]
    pub fn write(&self, ticket: u64, bytes: &mut Vec<u8>) {
        let mut start = |kind: u8| put!(bytes, VERSION, kind, self.done, ticket, self.to.raw());
        match self.body {
            Body::Open { from, secret, dynamic } => {
                start(0);
                put!(bytes, from.raw(), secret, u8::from(dynamic));
            }
            Body::Request { from, port } => {
                start(1);
                put!(bytes, from.raw(), port);
            }
            Body::Accept { from } => {
                start(2);
                put!(bytes, from.raw());
            }
            Body::Close { from, why } => {
                start(3);
                put!(bytes, from.raw());
                bytes.extend_from_slice(why.as_bytes());
            }
            Body::Work { number, op, offset, wanted, data } => {
                start(4);
                put!(bytes, number, offset, wanted);
                write_op(&op, bytes);
                bytes.extend_from_slice(data);
            }
            Body::Answer { number, offset, data } => {
                start(5);
                put!(bytes, number, offset);
                bytes.extend_from_slice(data);
            }
            Body::Ack => start(6),
            Body::Refuse { why } => {
                start(7);
                bytes.extend_from_slice(why.as_bytes());
            }
            Body::Pause => start(8),
            Body::Resume => start(9),
            Body::Bye => start(10),
        }
    }

    /// Also returns its ticket.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Result<(u64, Self)> {
        let mut fields = Reader(bytes);
        InvalidValue
            .unless(fields.u8()? == VERSION, "a message is of another release of dpa-rs")?;
        let (kind, done, ticket, to) = (fields.u8()?, fields.u32()?, fields.u64()?, fields.u64()?);
        let text = |bytes: &'a [u8]| {
            let text = str::from_utf8(bytes)
                .ok()
                .filter(|it| it.len() <= 1024 && !it.contains(char::is_control));
            text.ok_or_else(|| InvalidValue.because("a message has an unprintable reason"))
        };
        let body = match kind {
            0 => Body::Open {
                from: Id::from_raw(fields.u64()?),
                secret: fields.u128()?,
                dynamic: fields.u8()? != 0,
            },
            1 => Body::Request { from: Id::from_raw(fields.u64()?), port: fields.u16()? },
            2 => Body::Accept { from: Id::from_raw(fields.u64()?) },
            3 => Body::Close { from: Id::from_raw(fields.u64()?), why: text(fields.0)? },
            4 => {
                let (number, offset, wanted) = (fields.u32()?, fields.u32()?, fields.u32()?);
                let (op, data) = (read_op(&mut fields)?, fields.0);
                let fits = u64::from(offset) + u64::from(wanted) + data.len() as u64 <= op.len
                    && (op.carries_data() || data.is_empty())
                    && wanted
                        <= if matches!(op.verb, Verb::Read) {
                            super::link::LONGEST_PART
                        } else {
                            0
                        };
                InvalidValue.unless(fits, "a message is outside its own operation")?;
                Body::Work { number, op, offset, wanted, data }
            }
            5 => Body::Answer { number: fields.u32()?, offset: fields.u32()?, data: fields.0 },
            6 => Body::Ack,
            7 => Body::Refuse { why: text(fields.0)? },
            8 => Body::Pause,
            9 => Body::Resume,
            10 => Body::Bye,
            _ => return Err(InvalidValue.because("a message is of an unknown kind")),
        };
        Ok((ticket, Self { to: Id::from_raw(to), done, body }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_bytes_upset_a_parser(
            kind in 0..12u8,
            rest in prop::collection::vec(prop_oneof![4 => Just(0), 2 => 0..8u8, 1 => any::<u8>()], 0..120),
        ) {
            crate::fuzz_parsers(&[&[VERSION, kind], &rest[..]].concat());
        }

        #[test]
        fn work_comes_back_whole_unless_it_overruns(
            (ticket, to, done, number, object, secret) in any::<(u64, u64, u32, u32, u64, u128)>(),
            (address, immediate) in any::<(u64, Option<u32>)>(),
            (len, offset, data) in (0..80u64, 0..40u32, prop::collection::vec(any::<u8>(), 0..40)),
        ) {
            let op = Op { verb: Verb::Write, immediate, key: Key { object, secret }, address, len };
            let body = Body::Work { number, op, offset, wanted: 0, data: &data };
            let (frame, mut bytes) = (Frame { to: Id::from_raw(to), done, body }, Vec::new());
            frame.write(ticket, &mut bytes);
            let fits = u64::from(offset) + data.len() as u64 <= len;
            prop_assert_eq!(Frame::parse(&bytes).ok(), fits.then_some((ticket, frame)));
        }
    }
}
