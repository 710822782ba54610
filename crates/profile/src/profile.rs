//! A profile in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Counts, Timings};

/// A line of source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Line {
    /// As the compiler was given it, or [`UNKNOWN_FILE`](Self::UNKNOWN_FILE).
    pub file: Arc<str>,
    /// From 1, or 0 if it is not known.
    pub line: u32,
}

impl Line {
    /// Callgrind's name for the file of code that has no debug information.
    pub const UNKNOWN_FILE: &str = "???";
}

impl Default for Line {
    fn default() -> Self {
        Self { file: Self::UNKNOWN_FILE.into(), line: 0 }
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One frame of a stack.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Call {
    /// The caller's line.
    pub site: Line,
    /// The function that is called.
    pub function: Arc<str>,
    /// Whether the compiler has put the function's code into its caller's.
    pub is_inlined: bool,
    /// Whether the function is one of Rust's, C's, DOCA's or `dpa_device`'s, and not the program's own.
    pub is_library: bool,
}

/// What a function has done itself, under one stack.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// How often it was called. For an inlined function, how often its first instruction ran.
    pub calls: u64,
    /// The counts of its lines, without those of its callees.
    pub lines: BTreeMap<Line, Counts>,
}

/// All the runs of one entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// How often it was entered: once for an RPC, a thread of a launch, or a wake-up of a DPA thread.
    pub calls: u64,
    /// The threads of its largest launch, or the number of DPA threads that have run it.
    pub threads: u32,
    /// By their stacks, outermost frame first. Each prefix of a stack is there too.
    pub contexts: BTreeMap<Vec<Call>, Context>,
}

impl Entry {
    /// The context of a stack. It is added, with its callers, if it is new.
    pub fn context(&mut self, stack: &[Call]) -> &mut Context {
        for depth in (1..=stack.len()).rev() {
            if self.contexts.contains_key(&stack[..depth]) {
                break;
            }
            self.contexts.insert(stack[..depth].into(), Context::default());
        }
        self.contexts.get_mut(stack).expect("a stack has a frame")
    }

    /// Each line of each context, with its stack.
    pub fn lines(&self) -> impl Iterator<Item = (&[Call], &Line, &Counts)> {
        self.contexts.iter().flat_map(|(stack, context)| {
            context.lines.iter().map(move |(line, counts)| (&stack[..], line, counts))
        })
    }

    /// The counts of all its calls.
    pub fn total(&self) -> Counts {
        self.lines().map(|(.., counts)| counts).sum()
    }
}

/// What the kernels of a run have done.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// Whether the program ran as on the DPU, whose memory is nearer to the DPA than a server's.
    pub is_on_dpu: bool,
    /// Whether it was saved before its program had ended, so that later counts are missing.
    pub is_partial: bool,
    /// A card's costs, if the run was given any.
    pub timings: Option<Timings>,
    /// By name.
    pub entries: BTreeMap<String, Entry>,
    /// Each of the program's own lines that has code, and how often its most frequent instruction ran.
    pub coverage: BTreeMap<Line, u64>,
}

impl Profile {
    /// The counts of all entries.
    pub fn total(&self) -> Counts {
        self.entries.values().flat_map(Entry::lines).map(|(.., counts)| counts).sum()
    }

    /// Adds the profile of another process.
    pub fn merge(&mut self, other: Self) {
        self.is_on_dpu = other.is_on_dpu && (self.is_on_dpu || self.entries.is_empty());
        self.is_partial |= other.is_partial;
        self.timings = self.timings.take().or(other.timings);
        for (name, theirs) in other.entries {
            let ours = self.entries.entry(name).or_default();
            ours.calls = ours.calls.saturating_add(theirs.calls);
            ours.threads = ours.threads.max(theirs.threads);
            for (stack, Context { calls, lines }) in theirs.contexts {
                let context = ours.context(&stack);
                context.calls = context.calls.saturating_add(calls);
                for (line, counts) in lines {
                    *context.lines.entry(line).or_default() += &counts;
                }
            }
        }
        for (line, hits) in other.coverage {
            let sum = self.coverage.entry(line).or_default();
            *sum = sum.saturating_add(hits);
        }
    }
}
