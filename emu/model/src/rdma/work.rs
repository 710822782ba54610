//! What is posted.

use super::Local;
use crate::ErrorKind::InvalidValue;
use crate::descriptor::Key;
use crate::dpa::ElementKind;
use crate::{Id, Result, Task};

/// The longest message, as on a card.
pub const LONGEST_MESSAGE: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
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

impl Verb {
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

/// All that the target needs to know of an operation, except its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Op {
    pub verb: Verb,
    pub immediate: Option<u32>,
    /// The target's memory or event.
    pub key: Key,
    pub address: u64,
    pub len: u64,
}

impl Op {
    #[inline(always)]
    pub fn new(verb: Verb, len: u64) -> Self {
        Self { verb, immediate: None, key: Key::default(), address: 0, len }
    }

    #[inline(always)]
    pub fn needs_receive(&self) -> bool {
        matches!(self.verb, Verb::Send) || self.immediate.is_some()
    }

    #[inline(always)]
    pub fn carries_data(&self) -> bool {
        matches!(self.verb, Verb::Send | Verb::Write)
    }

    /// What a kernel that receives it is told.
    #[inline(always)]
    pub fn received_kind(&self) -> ElementKind {
        match (self.verb, self.immediate) {
            (Verb::Write, _) => ElementKind::ReceivedWriteImmediate,
            (_, Some(_)) => ElementKind::ReceivedImmediate,
            (_, None) => ElementKind::Received,
        }
    }

    #[inline(always)]
    pub fn check_len(&self) -> Result<()> {
        InvalidValue.unless(self.len <= LONGEST_MESSAGE, "a message is at most 1 GiB")
    }

    /// How many bytes the target sends back.
    #[inline(always)]
    pub fn answer_len(&self) -> u64 {
        match self.verb {
            Verb::Send | Verb::Write | Verb::EventSet(_) => 0,
            Verb::Read => self.len,
            _ => 8,
        }
    }
}

/// When work gives a completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Report {
    Always,
    Failure,
    /// Always, and to the host.
    Task(Id<Task>),
}

#[derive(Clone, Debug)]
pub(crate) struct Work {
    pub op: Op,
    pub local: Local,
    pub report: Report,
    /// Where a kernel posted it.
    pub site: u32,
}

impl Work {
    #[inline(always)]
    pub fn new(op: Op, local: Local, report: Report) -> Self {
        Self { op, local, report, site: 0 }
    }
}
