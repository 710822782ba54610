//! The data path: an initiator's requests to a worker.

use bytes::{Buf, BufMut};

use crate::Reason;

const FENCE: u32 = 1;
const MAX_HEADER: usize = 64;

/// One operation on one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    /// The target's ID, which the target chose.
    pub target: u64,
    /// Whether the operation takes effect only after all earlier ones of its initiator.
    pub fenced: bool,
    /// The operation.
    pub operation: Operation<'a>,
}

/// An RDMO operation. Addresses are in the target's address space, and keys are those that the
/// worker returned when the target registered its regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Operation<'a> {
    /// Asks for a reply with `id`, once all earlier operations are visible at the target.
    Flush { id: u64 },
    /// Writes `record` where the word at `tail` points, and advances that word past it.
    Append { tail: u64, tail_key: u64, data_key: u64, record: &'a [u8] },
    /// Writes each piece, in order.
    Scatter(Pieces<'a>),
}

/// One entry of a scatter list: bytes, and where to write them.
#[doc(alias = "sge", alias = "iovec")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    /// The destination, in the target's address space.
    pub address: u64,
    /// The key of the region that contains the destination.
    pub key: u64,
    /// The bytes to write.
    pub data: &'a [u8],
}

impl<'a> Piece<'a> {
    /// Appends the piece to a scatter's payload, and returns the number of entries that it took. An
    /// entry holds at most 65535 bytes.
    pub fn write(&self, entries: &mut Vec<u8>) -> u64 {
        let (mut address, mut count) = (self.address, 0);
        for part in self.data.chunks(u16::MAX.into()) {
            entries.put_u64_le(address);
            entries.put_u64_le(self.key);
            // The length is 16 bits, padded to 64.
            entries.put_u64_le(part.len() as u64);
            entries.put_slice(part);
            address = address.saturating_add(part.len() as u64);
            count += 1;
        }
        count
    }

    fn read(rest: &mut &'a [u8]) -> Option<Self> {
        let mut entry = rest.split_off(..24)?;
        let (address, key, len) = (entry.get_u64_le(), entry.get_u64_le(), entry.get_u16_le());
        Some(Self { address, key, data: rest.split_off(..usize::from(len))? })
    }
}

/// A scatter's payload, which has been checked to hold exactly its stated number of entries.
#[doc(alias = "sgl")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pieces<'a> {
    count: u64,
    entries: &'a [u8],
}

impl<'a> Pieces<'a> {
    /// Checks that `entries` are `count` whole entries.
    pub fn parse(count: u64, entries: &'a [u8]) -> Result<Self, Reason> {
        let mut rest = entries;
        let is_whole = (0..count).all(|_| Piece::read(&mut rest).is_some()) && rest.is_empty();
        is_whole.then_some(Self { count, entries }).ok_or(Reason::ScatterCount)
    }

    /// Iterates over the entries.
    pub fn iter(mut self) -> impl Iterator<Item = Piece<'a>> {
        std::iter::from_fn(move || Piece::read(&mut self.entries))
    }
}

impl<'a> Request<'a> {
    /// Parses a request from the header and payload of an active message.
    #[inline]
    pub fn parse(mut header: &[u8], payload: &'a [u8]) -> Result<Self, Reason> {
        let is_long = header.len() > MAX_HEADER;
        let (target, kind, flags) =
            (header.try_get_u64_le()?, header.try_get_u32_le()?, header.try_get_u32_le()?);
        let mut word = || header.try_get_u64_le();
        let operation = match kind {
            _ if is_long || flags & !FENCE != 0 => return Err(Reason::Malformed),
            0 if payload.is_empty() => Operation::Flush { id: word()? },
            1 => Operation::Append {
                tail: word()?,
                tail_key: word()?,
                data_key: word()?,
                record: payload,
            },
            2 => Operation::Scatter(Pieces::parse(word()?, payload)?),
            _ => return Err(Reason::Malformed),
        };
        Ok(Self { target, fenced: flags == FENCE, operation })
    }

    /// Appends the header and then the payload to `bytes`, and returns the header's length.
    #[inline]
    pub fn write(&self, bytes: &mut Vec<u8>) -> usize {
        let (kind, words, payload): (u32, &[u64], &[u8]) = match self.operation {
            Operation::Flush { id } => (0, &[id], &[]),
            Operation::Append { tail, tail_key, data_key, record } => {
                (1, &[tail, tail_key, data_key], record)
            }
            Operation::Scatter(Pieces { count, entries }) => (2, &[count], entries),
        };
        bytes.put_u64_le(self.target);
        bytes.put_u32_le(kind);
        bytes.put_u32_le(if self.fenced { FENCE } else { 0 });
        for &word in words {
            bytes.put_u64_le(word);
        }
        bytes.put_slice(payload);
        16 + size_of_val(words)
    }
}

/// Builds the header of the reply to a successful flush, for an initiator without a mark.
pub fn flush_reply(id: u64) -> [u8; 12] {
    let mut reply = [0; 12];
    reply[4..].copy_from_slice(&id.to_le_bytes());
    reply
}

/// Parses a [`flush_reply`], and returns its ID.
pub fn parse_flush_reply(header: &[u8]) -> Option<u64> {
    header.strip_prefix(&[0; 4])?.try_into().ok().map(u64::from_le_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(words: &[u64]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn requests_have_the_layout_of_the_reference() {
        let written = |fenced, operation| {
            let mut bytes = Vec::new();
            (Request { target: 5, fenced, operation }.write(&mut bytes), bytes)
        };
        assert_eq!(
            written(true, Operation::Flush { id: 0xbeef }),
            (24, words(&[5, 1 << 32, 0xbeef]))
        );
        let append = Operation::Append { tail: 6, tail_key: 7, data_key: 8, record: &[0x33; 8] };
        assert_eq!(written(false, append), (40, words(&[5, 1, 6, 7, 8, 0x3333_3333_3333_3333])));

        // NVIDIA's RDMO leaves the padding after a length uninitialised.
        let entries = [words(&[6, 7, 0xffff_0001]), vec![9], words(&[8, 7, 0])].concat();
        let pieces = Pieces::parse(2, &entries).unwrap();
        assert_eq!(pieces.iter().next(), Some(Piece { address: 6, key: 7, data: &[9] }));
        assert_eq!(written(false, Operation::Scatter(pieces)).1[..24], words(&[5, 2, 2]));
        for count in [1, 3, u64::MAX] {
            assert_eq!(Pieces::parse(count, &entries), Err(Reason::ScatterCount));
        }
        assert_eq!(flush_reply(0xbeef), [0, 0, 0, 0, 0xef, 0xbe, 0, 0, 0, 0, 0, 0]);
    }
}
