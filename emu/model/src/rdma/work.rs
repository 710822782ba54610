//! Work requests.

use super::queue_pair::Payload;
use crate::base::prelude::*;
use crate::host::Task;
use crate::memory::{Key, SgList};

/// The longest message, as on a card.
pub const LONGEST_MESSAGE: u64 = 1 << 30;

/// The opcode, with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Send,
    Write,
    Read,
    FetchAdd(u64),
    /// The value that is expected, and the one to replace it.
    CompareSwap(u64, u64),
    EventGet,
    EventSet(u64),
    EventAdd(u64),
}

impl Opcode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Send => "send",
            Self::Write => "write",
            Self::Read => "read",
            Self::FetchAdd(_) => "fetch-and-add",
            Self::CompareSwap(..) => "compare-and-swap",
            Self::EventGet => "read of an event",
            Self::EventSet(_) | Self::EventAdd(_) => "signal",
        }
    }
}

/// All that the responder needs to know of an operation, except its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Op {
    pub opcode: Opcode,
    pub immediate: Option<u32>,
    /// The responder's memory or event.
    pub key: Key,
    pub address: u64,
    pub len: u64,
}

impl Op {
    #[inline(always)]
    pub fn new(opcode: Opcode, len: u64) -> Self {
        Self { opcode, immediate: None, key: Key::default(), address: 0, len }
    }

    #[inline(always)]
    pub fn needs_receive(&self) -> bool {
        matches!(self.opcode, Opcode::Send) || self.immediate.is_some()
    }

    #[inline(always)]
    pub fn carries_data(&self) -> bool {
        matches!(self.opcode, Opcode::Send | Opcode::Write)
    }

    #[inline(always)]
    pub fn check_len(&self) -> Result<()> {
        InvalidValue.unless(self.len <= LONGEST_MESSAGE, "a message is at most 1 GiB")
    }

    /// The opcode of its work queue entry on a ConnectX.
    pub fn mlx5_opcode(&self) -> u8 {
        match self.opcode {
            Opcode::Write | Opcode::EventSet(_) => 0x08 + u8::from(self.immediate.is_some()),
            Opcode::Send => 0x0a + u8::from(self.immediate.is_some()),
            Opcode::Read | Opcode::EventGet => 0x10,
            Opcode::CompareSwap(..) => 0x11,
            Opcode::FetchAdd(_) | Opcode::EventAdd(_) => 0x12,
        }
    }

    /// How many bytes the responder sends back.
    #[inline(always)]
    pub fn response_len(&self) -> u64 {
        match self.opcode {
            Opcode::Send | Opcode::Write | Opcode::EventSet(_) => 0,
            Opcode::Read => self.len,
            Opcode::FetchAdd(_)
            | Opcode::CompareSwap(..)
            | Opcode::EventGet
            | Opcode::EventAdd(_) => 8,
        }
    }
}

/// When a work request gives a completion, and to whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signaling {
    Always,
    /// Unsignaled, in verbs' terms.
    OnError,
    /// Always, as the end of a task of the host's.
    Task(Id<Task>),
}

/// A work request of a send queue.
pub struct Work {
    pub op: Op,
    pub local: SgList,
    pub signal: Signaling,
    /// The address of the kernel's call that posted it, or 0.
    pub site: u32,
    /// A copy of its data, which is sent in place of `local`.
    pub(super) snapshot: Option<Payload<'static>>,
}

impl Work {
    #[inline(always)]
    pub fn new(op: Op, local: SgList, signal: Signaling, site: u32) -> Self {
        Self { op, local, signal, site, snapshot: None }
    }
}

/// A work request of a receive queue.
pub struct Receive {
    pub buffer: SgList,
    /// A kernel's receive has none.
    pub task: Option<Id<Task>>,
    /// Its index in the receive queue.
    pub work_index: u32,
    /// The address of the kernel's call that posted it, or 0.
    pub site: u32,
}
