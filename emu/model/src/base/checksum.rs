//! The CRC-32 at the end of a descriptor or a handshake message.

use bytes::BufMut;

/// Appends the checksum of `bytes`.
pub fn append(bytes: &mut Vec<u8>) {
    bytes.put_u32_le(crc32fast::hash(bytes));
}

/// The bytes before the checksum, if the checksum is right.
pub fn verify(bytes: &[u8]) -> Option<&[u8]> {
    let (body, sum) = bytes.split_last_chunk()?;
    (crc32fast::hash(body).to_le_bytes() == *sum).then_some(body)
}
