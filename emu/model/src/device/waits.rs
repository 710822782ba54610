//! What each host thread last waited for. The stall detector reads this.

use crate::base::prelude::*;
use crate::dpa::{Condition, Dpa, Event};
use crate::host::Engine;

/// A thread counts as waiting once it has polled this often. One poll is only a query.
const POLLS_OF_A_WAIT: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// A thread that polls does not say what value it wants.
    Event(Id<Event>, Option<Condition>),
    Rpc,
    Engine(Id<Engine>),
    Heap(Id<Dpa>, u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaitKind {
    Polling,
    Blocked,
    /// It has armed a progress engine. It may now sleep on that, or go on working.
    Armed,
}

/// A host thread's latest wait. Times are the stall detector's ticks.
pub struct Wait {
    pub thread: i32,
    pub awaited: Awaited,
    pub kind: WaitKind,
    polls: u32,
    first: u64,
    last: u64,
}

impl Wait {
    /// Whether it is more than a query or two.
    pub fn is_established(&self) -> bool {
        self.kind != WaitKind::Polling || self.polls >= POLLS_OF_A_WAIT
    }
}

#[derive(Default)]
pub struct Waits {
    all: Vec<Wait>,
    tick: u64,
}

impl Waits {
    /// Notes that the calling thread has polled in vain, or is going to sleep.
    #[inline]
    pub fn note(&mut self, awaited: Awaited, kind: WaitKind) {
        let thread = os::thread_id();
        let mut new = Wait { thread, awaited, kind, polls: 1, first: self.tick, last: self.tick };
        let Some(wait) = self.all.iter_mut().find(|wait| wait.thread == thread) else {
            return self.all.push(new);
        };
        // A thread that reads another address each time is collecting results, and not waiting.
        let has_moved_on =
            matches!((wait.awaited, awaited), (Awaited::Heap(_, a), Awaited::Heap(_, b)) if a != b);
        if wait.kind == WaitKind::Polling && kind == WaitKind::Polling && !has_moved_on {
            new.polls = wait.polls.saturating_add(1);
            new.first = wait.first;
        }
        *wait = new;
    }

    /// Notes that the calling thread is awake again.
    pub fn end(&mut self) {
        let thread = os::thread_id();
        self.all.retain(|wait| wait.thread != thread);
    }

    /// Counts a tick. Forgets polls from before the last progress, and those that ceased `period` ago.
    pub fn age(&mut self, has_moved: bool, period: u64) {
        self.tick += 1;
        self.all.retain(|wait| {
            wait.kind != WaitKind::Polling || !has_moved && self.tick - wait.last <= period
        });
    }

    pub fn all(&self) -> &[Wait] {
        &self.all
    }

    /// The waits that have lasted for `period`.
    pub fn longer_than(&self, period: u64) -> impl Iterator<Item = &Wait> {
        let end = |wait: &Wait| if wait.kind == WaitKind::Polling { wait.last } else { self.tick };
        let established = self.all.iter().filter(|wait| wait.is_established());
        established.filter(move |wait| end(wait) - wait.first >= period)
    }
}
