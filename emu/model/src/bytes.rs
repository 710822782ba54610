//! Reads the fields of what a peer has sent.

use crate::ErrorKind::InvalidValue;
use crate::Result;

/// The bytes that are left. Numbers are little-endian.
pub(crate) struct Reader<'a>(pub &'a [u8]);

macro_rules! numbers {
    ($($type:ident)*) => {$(
        #[inline(always)]
        pub fn $type(&mut self) -> Result<$type> {
            self.array().map($type::from_le_bytes)
        }
    )*};
}

impl Reader<'_> {
    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) = self
            .0
            .split_first_chunk()
            .ok_or_else(|| InvalidValue.because("a message is cut short"))?;
        self.0 = rest;
        Ok(*first)
    }

    numbers!(u8 u16 u32 u64 u128);
}

/// Appends numbers to a `Vec<u8>`.
macro_rules! put {
    ($bytes:expr, $($number:expr),+) => {{
        $($bytes.extend_from_slice(&$number.to_le_bytes());)+
    }};
}
pub(crate) use put;

/// Appends the checksum of what is there.
pub(crate) fn seal(bytes: &mut Vec<u8>) {
    let sum = crc32fast::hash(bytes);
    put!(bytes, sum);
}

/// What was sealed, if it is whole.
pub(crate) fn unseal(bytes: &[u8]) -> Option<&[u8]> {
    let (body, sum) = bytes.split_last_chunk()?;
    (crc32fast::hash(body).to_le_bytes() == *sum).then_some(body)
}
