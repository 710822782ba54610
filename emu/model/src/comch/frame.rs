//! The frames of a Comch connection: one byte for the kind, and then its fields in little-endian order.

use bytes::{Buf, BufMut, BytesMut};

use crate::base::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// Each side's first frame: the longest message that it takes, and how many it has room for.
    Hello {
        longest_message: u32,
        queue_size: u32,
    },
    Message(&'a [u8]),
    /// So many messages have left the sender's receive queue.
    Credits(u32),
    /// `memory` is the PCI descriptor of the consumer's mmap.
    ConsumerStarted {
        consumer: u32,
        longest_immediate: u32,
        memory: &'a [u8],
    },
    ConsumerStopped {
        consumer: u32,
    },
    /// A producer may fill this range, once.
    ReceivePosted {
        consumer: u32,
        serial: u32,
        address: u64,
        len: u64,
    },
    /// A producer has used that receive for `len` bytes. They have been written, unless `has_failed`.
    ReceiveUsed {
        consumer: u32,
        serial: u32,
        producer: u32,
        len: u64,
        has_failed: bool,
        immediate: &'a [u8],
    },
}

impl<'a> Frame<'a> {
    pub fn encode(&self, out: &mut BytesMut) {
        let mut put = |kind: u8, small: &[u32], large: &[u64], bytes: &[u8]| {
            out.put_u8(kind);
            small.iter().for_each(|&field| out.put_u32_le(field));
            large.iter().for_each(|&field| out.put_u64_le(field));
            out.put_slice(bytes);
        };
        match *self {
            Self::Hello { longest_message, queue_size } => {
                put(0, &[longest_message, queue_size], &[], &[])
            }
            Self::Message(bytes) => put(1, &[], &[], bytes),
            Self::Credits(count) => put(2, &[count], &[], &[]),
            Self::ConsumerStarted { consumer, longest_immediate, memory } => {
                put(3, &[consumer, longest_immediate], &[], memory)
            }
            Self::ConsumerStopped { consumer } => put(4, &[consumer], &[], &[]),
            Self::ReceivePosted { consumer, serial, address, len } => {
                put(5, &[consumer, serial], &[address, len], &[])
            }
            Self::ReceiveUsed { consumer, serial, producer, len, has_failed, immediate } => {
                put(6 + u8::from(has_failed), &[consumer, serial, producer], &[len], immediate)
            }
        }
    }

    pub fn decode(mut bytes: &'a [u8]) -> Result<Self> {
        let fields = &mut bytes;
        let frame = match fields.try_get_u8()? {
            0 => Self::Hello {
                longest_message: fields.try_get_u32_le()?,
                queue_size: fields.try_get_u32_le()?,
            },
            1 => Self::Message(std::mem::take(fields)),
            2 => Self::Credits(fields.try_get_u32_le()?),
            3 => Self::ConsumerStarted {
                consumer: fields.try_get_u32_le()?,
                longest_immediate: fields.try_get_u32_le()?,
                memory: std::mem::take(fields),
            },
            4 => Self::ConsumerStopped { consumer: fields.try_get_u32_le()? },
            5 => Self::ReceivePosted {
                consumer: fields.try_get_u32_le()?,
                serial: fields.try_get_u32_le()?,
                address: fields.try_get_u64_le()?,
                len: fields.try_get_u64_le()?,
            },
            kind @ (6 | 7) => Self::ReceiveUsed {
                consumer: fields.try_get_u32_le()?,
                serial: fields.try_get_u32_le()?,
                producer: fields.try_get_u32_le()?,
                len: fields.try_get_u64_le()?,
                has_failed: kind == 7,
                immediate: std::mem::take(fields),
            },
            kind => return Err(error!(InvalidValue, "a frame is of the unknown kind {kind}")),
        };
        InvalidValue.unless(fields.is_empty(), "a frame is too long for its kind").map(|()| frame)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn a_frame_comes_back_whole_and_none_is_taken_with_its_fields_cut_short(
            (consumer, serial, producer, address, len, has_failed) in any::<(u32, u32, u32, u64, u64, bool)>(),
            tail in prop::collection::vec(any::<u8>(), 0..70),
        ) {
            let with_tail = [
                Frame::Message(&tail),
                Frame::ConsumerStarted { consumer, longest_immediate: serial, memory: &tail },
                Frame::ReceiveUsed { consumer, serial, producer, len, has_failed, immediate: &tail },
            ];
            let without = [
                Frame::Hello { longest_message: consumer, queue_size: serial },
                Frame::Credits(serial),
                Frame::ConsumerStopped { consumer },
                Frame::ReceivePosted { consumer, serial, address, len },
            ];
            for (frame, tail_len) in with_tail.map(|it| (it, tail.len())).into_iter().chain(without.map(|it| (it, 0))) {
                let mut bytes = BytesMut::new();
                frame.encode(&mut bytes);
                prop_assert_eq!(Frame::decode(&bytes), Ok(frame));
                prop_assert!((0..bytes.len() - tail_len).all(|len| Frame::decode(&bytes[..len]).is_err()));
            }
        }
    }
}
