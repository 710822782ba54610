//! What is posted.

use crate::Id;
use crate::descriptor::Key;
use crate::mmap::Segment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Send,
    Write,
    Read,
    FetchAdd(u64),
    EventSet(u64),
    EventAdd(u64),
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
        self.verb == Verb::Send || self.immediate.is_some()
    }

    #[inline(always)]
    pub fn carries_data(&self) -> bool {
        matches!(self.verb, Verb::Send | Verb::Write)
    }
}

/// The memory on the side that posted.
#[derive(Clone, Debug)]
pub(crate) enum Local {
    Segment(Segment),
    /// The data as it was when the work was flushed.
    Captured(Vec<u8>),
}

impl Local {
    pub const NONE: Self = Self::Segment(Segment { mmap: Id::NULL, address: 0, len: 0 });
}

/// When work gives a completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Report {
    Always,
    Failure,
}

#[derive(Clone, Debug)]
pub(crate) struct Work {
    pub op: Op,
    pub local: Local,
    pub report: Report,
}

impl Work {
    #[inline(always)]
    pub fn new(op: Op, local: Local, report: Report) -> Self {
        Self { op, local, report }
    }
}
