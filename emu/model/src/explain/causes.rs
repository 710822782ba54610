//! The picture of a stalled device, and the likely cause of the stall.

use std::fmt;

use super::Awaited;
use crate::event::Waiter;
use crate::exec::Job;
use crate::{Completion, Id, State};

/// The lines of one kind that are shown, of a program that may have thousands of threads.
const MOST_LINES: usize = 24;
const MOST_CAUSES: usize = 4;

/// The kinds of cause, the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    ElementUnseen,
    NotFlushed,
    NotConnected,
    NoReceive,
    Cycle,
    NotRun,
    NotArmed,
    NotTriggered,
}

#[derive(Default)]
pub(crate) struct Picture {
    lines: Vec<String>,
    causes: Vec<(Cause, String)>,
}

impl Picture {
    /// Adds a line for each of `all`, up to a limit.
    pub fn list<T>(
        &mut self,
        kind: &str,
        all: impl Iterator<Item = T>,
        line: impl FnMut(T) -> String,
    ) {
        let mut all = all.fuse();
        self.lines.extend(all.by_ref().take(MOST_LINES).map(line));
        match all.count() {
            0 => {}
            more => self.lines.push(format!("and {more} more of the kind \"{kind}\"")),
        }
    }

    pub fn suspect(&mut self, cause: Cause, words: impl FnOnce() -> String) {
        if self.causes.iter().filter(|(theirs, _)| *theirs == cause).count() < 2 {
            self.causes.push((cause, words()));
            self.causes.sort_by_key(|(cause, _)| *cause);
        }
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lost = "nothing is on its way to those who wait: a wake-up, an update or a message was lost or left out";
        write!(f, "Likely cause: {}", self.causes.first().map_or(lost, |(_, words)| words))?;
        for (_, words) in self.causes.iter().take(MOST_CAUSES).skip(1) {
            write!(f, "\n    or: {words}")?;
        }
        self.lines.iter().try_for_each(|line| write!(f, "\n    {line}"))
    }
}

impl State {
    /// Who waits for what, when the host waits for `awaited`.
    pub(super) fn picture(&self, awaited: &[Awaited]) -> Picture {
        let mut picture = Picture::default();
        picture.list("host thread", awaited.iter(), |&it| {
            format!("the host {}", self.describe_wait(it))
        });
        picture.list("kernel that polls", self.scheduler.jobs(), |job| self.describe_poller(job));
        let waiters =
            self.events.iter().flat_map(|(id, event)| event.waiters.iter().map(move |it| (id, it)));
        picture.list("waiter", waiters, |(id, (condition, waiter))| {
            format!(
                "{} {}",
                self.name_waiter(waiter),
                self.describe_event_wait(id, Some(*condition))
            )
        });
        self.picture_threads(&mut picture);
        self.picture_completions(&mut picture);
        self.picture_async_ops(&mut picture);
        self.picture_rdma(&mut picture);
        if let Some(cycle) = self.find_cycle(awaited) {
            picture.suspect(Cause::Cycle, || cycle);
        }
        picture
    }

    pub(super) fn name_waiter(&self, waiter: &Waiter) -> String {
        match waiter {
            Waiter::Job(job) => format!("{} at {}", job.name(), job.place()),
            Waiter::Launch(id) => self.name_launch(*id),
            Waiter::AsyncOps(id) => id.to_string(),
        }
    }

    fn describe_poller(&self, job: &Job) -> String {
        let what = match job.polled() {
            0 => "only yields".into(),
            raw if self.events.get(Id::from_raw(raw)).is_ok() => {
                self.describe_event_wait(Id::from_raw(raw), None)
            }
            raw => format!("polls {}, which is empty", Id::<Completion>::from_raw(raw)),
        };
        format!("{} at {} {what}", job.name(), job.place())
    }
}
