//! The error syndromes of completions, with the values that mlx5 NICs use.

pub const LOCAL_LENGTH: u8 = 0x01;
pub const LOCAL_PROTECTION: u8 = 0x04;
pub const FLUSHED: u8 = 0x05;
pub const REMOTE_INVALID_REQUEST: u8 = 0x12;
pub const REMOTE_ACCESS: u8 = 0x13;
pub const REMOTE_OPERATION: u8 = 0x14;
pub const RETRY_EXCEEDED: u8 = 0x15;
pub const RNR_RETRY_EXCEEDED: u8 = 0x16;
