//! The memory map and the size limits of a DPA process. The values are a BlueField-3's.

use std::ops::Range;

/// Code and constants.
pub const TEXT: Range<u64> = 0x4000_0000..0x4800_0000;
/// Statics.
pub const DATA: Range<u64> = 0x8000_0000..0x8800_0000;
/// The bytes of each thread's stack.
pub const STACK_SIZE: u64 = 8192;
/// The longest name of an entry, in bytes.
pub(crate) const MAX_NAME: usize = 256;
/// The most bytes of arguments to one entry. They are copied to its stack.
pub(crate) const MAX_ARGUMENTS: u64 = 2048;
