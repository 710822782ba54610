//! What a message holds: its salted sequence number, and then words that each follow from the last.

use dpa_device::prelude::*;

use super::{BAD_PAYLOAD, Progress};

/// Odd, so that each word differs from the one in its place in the message before.
#[shared]
pub const PAYLOAD_FACTOR: u64 = 0x5851_f42d_4c95_7f2d;

#[inline(always)]
fn next(word: u64) -> u64 {
    word.wrapping_mul(PAYLOAD_FACTOR).wrapping_add(1)
}

#[inline(always)]
pub fn fill(message: DevSlice<u64>, mut word: u64) {
    for index in 0..message.len() {
        message.set(index, word);
        word = next(word);
    }
}

/// Checks the first `size` bytes, which end in the last word. A wrong word is left in `progress`.
#[inline(always)]
pub fn check(
    message: DevSlice<u64>,
    size: u64,
    mut expected: u64,
    progress: &mut Progress,
) -> bool {
    let mut fail = |word: usize, expected, found| {
        *progress =
            Progress { failure: BAD_PAYLOAD, word: word as u64, expected, found, ..*progress };
        false
    };
    let Some(last) = message.len().checked_sub(1) else { return true };
    for index in 0..last {
        let found = message.get(index);
        if found != expected {
            return fail(index, expected, found);
        }
        expected = next(expected);
    }
    let (found, mask) = (message.get(last), u64::MAX >> (size.wrapping_neg() % 8 * 8));
    (found ^ expected) & mask == 0 || fail(last, expected & mask, found & mask)
}
