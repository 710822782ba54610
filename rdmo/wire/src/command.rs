//! The control path: a target's UROM commands to its worker, and their notifications.

use bytes::{Buf, BufMut};

/// The number of 64-bit words in a command's fixed part. NVIDIA's RDMO keeps pointers in some of
/// them.
const WORDS: usize = 7;

/// The payload of a command task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Command<'a> {
    /// Registers the `target` whose UCX worker has `address`. The notification has the worker's
    /// address.
    Init { target: u64, address: &'a [u8] },
    /// Creates a receive queue for the initiator at `address`. The notification has the queue's ID.
    #[doc(alias = "rq_create")]
    Admit { address: &'a [u8] },
    /// Destroys a receive queue.
    #[doc(alias = "rq_destroy")]
    Dismiss { queue: u64 },
    /// Registers `len` bytes at `address`, with UCX's `packed_key` for them. The notification has
    /// the region's key.
    #[doc(alias = "mr_reg")]
    Register { address: u64, len: u64, packed_key: &'a [u8] },
    /// Deregisters a region.
    #[doc(alias = "mr_dereg")]
    Deregister { key: u64 },
}

impl<'a> Command<'a> {
    /// The command's type code, which its notification repeats.
    pub fn kind(&self) -> u64 {
        self.parts().0[0]
    }

    fn parts(&self) -> ([u64; WORDS], &'a [u8]) {
        match *self {
            Self::Init { target, address } => {
                ([0, target, 0, address.len() as u64, 0, 0, 0], address)
            }
            Self::Admit { address } => ([1, 0, address.len() as u64, 0, 0, 0, 0], address),
            Self::Dismiss { queue } => ([2, queue, 0, 0, 0, 0, 0], &[]),
            Self::Register { address, len, packed_key: key } => {
                ([3, address, len, 0, key.len() as u64, 0, 0], key)
            }
            Self::Deregister { key } => ([4, key, 0, 0, 0, 0, 0], &[]),
        }
    }

    /// Serializes the command.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (words, blob) = self.parts();
        [words.map(u64::to_le_bytes).as_flattened(), blob].concat()
    }

    /// Parses a command, or returns `None` if its type is unknown or its lengths do not add up. An
    /// exported memory handle is skipped.
    pub fn parse(mut rest: &'a [u8]) -> Option<Self> {
        let mut fixed = rest.split_off(..WORDS * 8)?;
        let mut blob = |len: u64| rest.split_off(..usize::try_from(len).ok()?);
        let command = match [(); WORDS].map(|()| fixed.get_u64_le()) {
            [0, target, _, len, ..] => Self::Init { target, address: blob(len)? },
            [1, _, len, ..] => Self::Admit { address: blob(len)? },
            [2, queue, ..] => Self::Dismiss { queue },
            [3, address, len, _, key_len, _, handle_len] => {
                let packed_key = blob(key_len)?;
                blob(handle_len)?;
                Self::Register { address, len, packed_key }
            }
            [4, key, ..] => Self::Deregister { key },
            _ => return None,
        };
        rest.is_empty().then_some(command)
    }
}

/// The response of a command task. The command's status is in UROM's envelope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notification<'a> {
    /// The command's [`kind`](Command::kind).
    pub kind: u64,
    /// A queue's id or a region's key.
    pub value: u64,
    /// After [`Command::Init`], the worker's address.
    pub address: &'a [u8],
}

impl<'a> Notification<'a> {
    /// Serializes the notification.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.put_u64_le(self.kind);
        bytes.put_u64_le(self.value);
        bytes.put_u64_le(self.address.len() as u64);
        bytes.put_slice(self.address);
        bytes
    }

    /// Parses a notification, or returns `None` if its length is wrong.
    pub fn parse(mut rest: &'a [u8]) -> Option<Self> {
        let mut fixed = rest.split_off(..24)?;
        let [kind, value, len] = [(); 3].map(|()| fixed.get_u64_le());
        let len = if kind == 0 { len } else { 0 };
        (rest.len() as u64 == len).then_some(Self { kind, value, address: rest })
    }
}
