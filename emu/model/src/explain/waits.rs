//! What the host's threads are waiting for, and whether another of them could still end the wait.

use std::fs;

use crate::{Condition, Dpa, Engine, Event, Id, State, os};

/// One look is a question. It takes this many to make a wait.
const POLLS_OF_A_WAIT: u32 = 3;

/// The threads of the device, of the safe API and of UCX, which start nothing of their own accord.
const SERVANTS: [&str; 4] = ["dpa-emu-", "rv64-compiler\n", "doca-rdma\n", "async\n"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Awaited {
    /// A thread that polls does not say what value it wants.
    Event(Id<Event>, Option<Condition>),
    Rpc,
    Engine(Id<Engine>),
    Heap(Id<Dpa>, u64),
}

/// A host thread's latest wait. Times are the monitor's ticks.
pub(super) struct Wait {
    thread: i32,
    pub awaited: Awaited,
    is_asleep: bool,
    polls: u32,
    first: u64,
    last: u64,
}

#[derive(Default)]
pub(super) struct Waits {
    all: Vec<Wait>,
    pub tick: u64,
    /// Otherwise it is taken for a test harness, which only waits for the other threads.
    pub main_uses_device: bool,
}

impl Waits {
    /// Forgets the polls from before the last progress, and those that have ceased for `period`.
    pub fn age(&mut self, has_moved: bool, period: u64) {
        self.tick += 1;
        self.all.retain(|wait| wait.is_asleep || !has_moved && self.tick - wait.last <= period);
    }

    /// The waits that have lasted for `period`.
    pub fn long(&self, period: u64) -> impl Iterator<Item = &Wait> {
        self.all.iter().filter(move |wait| match wait.is_asleep {
            true => self.tick - wait.first >= period,
            false => wait.last - wait.first >= period && wait.polls >= POLLS_OF_A_WAIT,
        })
    }
}

/// The host threads that the device knows to wait, so that the others can be looked at without its lock.
pub(super) struct Roll {
    /// Each with whether it only counts while it is blocked: one that has armed an engine may go on working.
    waiters: Vec<(i32, bool)>,
    main_uses_device: bool,
}

impl Roll {
    /// Whether a thread of the program is doing something other than wait.
    pub fn has_helper(&self) -> bool {
        // Without `/proc` there is no telling, and a report could be false.
        let Ok(threads) = fs::read_dir("/proc/self/task") else { return true };
        let mut threads =
            threads.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        threads.any(|thread| !self.waiters.contains(&(thread, false)) && self.may_act(thread))
    }

    fn may_act(&self, thread: i32) -> bool {
        let read = |file| fs::read_to_string(format!("/proc/self/task/{thread}/{file}"));
        let (name, call) = (read("comm").unwrap_or_default(), read("syscall").unwrap_or_default());
        if name.is_empty() || SERVANTS.iter().any(|servant| name.starts_with(servant)) {
            return false;
        }
        let call: Vec<_> = call.split(' ').collect();
        let is_harness = thread as u32 == std::process::id() && !self.main_uses_device;
        match call[0].parse() {
            // With no time limit, only another thread can end its sleep.
            Ok(libc::SYS_futex) => call.get(4) != Some(&"0x0") && !is_harness,
            Ok(libc::SYS_rt_sigtimedwait) => false,
            Ok(libc::SYS_clock_nanosleep) | Err(_) => true,
            Ok(_) => !self.waiters.contains(&(thread, true)),
        }
    }
}

impl State {
    /// Notes that the calling thread has looked for news, or is going to sleep until there is some.
    #[inline]
    pub(crate) fn note_wait(&mut self, awaited: Awaited, is_asleep: bool) {
        let (Waits { all, tick, .. }, thread) = (&mut self.stall.waits, os::thread_id());
        let fresh = Wait { thread, awaited, is_asleep, polls: 1, first: *tick, last: *tick };
        match all.iter_mut().find(|wait| wait.thread == thread) {
            Some(wait) if wait.is_asleep || is_asleep => *wait = fresh,
            // It is reading its results, piece by piece.
            Some(wait) if matches!((wait.awaited, awaited), (Awaited::Heap(_, a), Awaited::Heap(_, b)) if a != b) => {
                *wait = fresh
            }
            Some(wait) => {
                *wait = Wait { polls: wait.polls.saturating_add(1), first: wait.first, ..fresh }
            }
            None => all.push(fresh),
        }
    }

    /// Notes that the calling thread is awake again.
    pub(crate) fn end_wait(&mut self) {
        let thread = os::thread_id();
        self.stall.waits.all.retain(|wait| wait.thread != thread);
    }

    pub(super) fn roll(&self) -> Roll {
        let Waits { all, main_uses_device, .. } = &self.stall.waits;
        let waiters = all.iter().filter_map(|wait| match wait.awaited {
            Awaited::Engine(id) if wait.is_asleep => {
                self.engines.get(id).ok()?.is_armed().then_some((wait.thread, true))
            }
            _ => (wait.is_asleep || wait.polls >= POLLS_OF_A_WAIT).then_some((wait.thread, false)),
        });
        Roll { waiters: waiters.collect(), main_uses_device: *main_uses_device }
    }

    /// Whether the host would be glad of the news. An idle engine is no wait.
    pub(super) fn is_real(&self, wait: &Wait) -> bool {
        let Awaited::Engine(id) = wait.awaited else { return true };
        self.engines
            .get(id)
            .is_ok_and(|engine| !engine.has_news() && (engine.is_armed() || !wait.is_asleep))
            && self.engine_in_flight(id) != Ok(0)
    }

    pub(super) fn describe_wait(&self, awaited: Awaited) -> String {
        match awaited {
            Awaited::Event(id, condition) => self.describe_event_wait(id, condition),
            Awaited::Rpc => "waits for an RPC to return".into(),
            Awaited::Engine(id) => {
                format!(
                    "waits on {id}, with {} tasks in flight",
                    self.engine_in_flight(id).unwrap_or(0)
                )
            }
            Awaited::Heap(id, address) => format!("polls the memory of {id} at {address:#x}"),
        }
    }

    pub(super) fn describe_event_wait(
        &self,
        id: Id<Event>,
        condition: Option<Condition>,
    ) -> String {
        let value = self.events.get(id).map_or(0, |event| event.value);
        match condition {
            Some(condition) => format!("waits for {id} to be {condition}, and it is {value}"),
            None => format!("polls {id}, which is {value}"),
        }
    }
}
