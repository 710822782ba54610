//! The report of a stalled device, to which each layer adds what it knows.

use std::fmt;

/// The lines of one kind that are shown, of a program that may have thousands of threads.
const MOST_LINES: usize = 24;
const MOST_CAUSES: usize = 4;

/// The kinds of cause, the most likely first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    NotCleared,
    ContextFailed,
    ElementUnseen,
    NotFlushed,
    NotConnected,
    NoReceive,
    Cycle,
    NotRun,
    NotAcknowledged,
    NotArmed,
    NotTriggered,
    NoCallback,
}

/// The likely causes, and a line for each object.
#[derive(Default)]
pub struct StallReport {
    lines: Vec<String>,
    causes: Vec<(Cause, String)>,
}

impl StallReport {
    /// Adds a line for each of `all`, up to a limit.
    pub fn list<I: Iterator>(&mut self, kind: &str, all: I, line: impl FnMut(I::Item) -> String) {
        let mut all = all.fuse();
        self.lines.extend(all.by_ref().take(MOST_LINES).map(line));
        if let more @ 1.. = all.count() {
            self.lines.push(format!("and {more} more of the kind \"{kind}\""));
        }
    }

    /// Adds a possible cause, unless there are two of its kind already.
    pub fn add_cause(&mut self, cause: Cause, words: impl FnOnce() -> String) {
        if self.causes.iter().filter(|(other, _)| *other == cause).count() < 2 {
            self.causes.push((cause, words()));
            self.causes.sort_by_key(|(cause, _)| *cause);
        }
    }
}

impl fmt::Display for StallReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lost = "nothing is on its way to those who wait: a wake-up, an update or a message was lost or left out";
        write!(f, "Likely cause: {}", self.causes.first().map_or(lost, |(_, words)| words))?;
        for (_, words) in self.causes.iter().take(MOST_CAUSES).skip(1) {
            write!(f, "\n    or: {words}")?;
        }
        self.lines.iter().try_for_each(|line| write!(f, "\n    {line}"))
    }
}
