//! Notices that the host waits while nothing moves.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use super::stall_causes::{describe, reachable_words};
use super::{save_trace, take_events, tools};
use crate::base::prelude::*;
use crate::base::report::is_strict;
use crate::device::{Awaited, Core, Guard, State, Wait, WaitKind, lock_state, run_pending};
use crate::dpa::HEAP;
use crate::host::Engine;

const LONGEST_TICK: Duration = Duration::from_millis(250);
/// A loop that only polls may change one variable, a counter. One that changes more is computing.
const VALUES_OF_A_COMPUTATION: usize = 2;
const LAUNCHES_FOR_A_QUIET_TICK: usize = 8;
const MOST_VALUES_KEPT: usize = 1 << 20;
/// The name of UCX's thread, which serves others as the device's own do.
const UCX_THREAD: &str = "async\n";

#[derive(Default)]
pub(super) struct Stall {
    /// The report of the stall that the device is in.
    pub report: Option<String>,
    has_monitor: bool,
    /// Otherwise the main thread is taken for a test harness, which only waits for the other threads.
    main_uses_device: bool,
}

#[derive(Default)]
struct Monitor {
    limit: Duration,
    /// The limit, in ticks.
    period: u64,
    progress: u64,
    /// The ticks since anything moved, and those in a row in which that looked like a stall.
    quiet: u64,
    stuck: u64,
    /// What the polling jobs' variables have held since then.
    values: HashSet<(u64, usize, u64)>,
    /// How often the polling jobs had read the clock at the last tick.
    clock_reads: u64,
}

impl Stall {
    /// Makes sure that the monitor runs.
    pub fn start(&mut self) -> Result<()> {
        self.main_uses_device |= os::thread_id() as u32 == std::process::id();
        if !self.has_monitor {
            let monitor = Monitor { limit: settings()?.stall, ..Monitor::default() };
            os::spawn("dpa-emu-stall".into(), || monitor.run())?;
            self.has_monitor = true;
        }
        Ok(())
    }
}

fn progress(core: &Core) -> u64 {
    core.dpa.scheduler.progress() + core.host.progress()
}

/// Whether a wait is for anything. An engine with no task in flight, or with an event, keeps nobody waiting.
fn expects_something(State { core, libraries, .. }: &State, wait: &Wait) -> bool {
    let Awaited::Engine(id) = wait.awaited else { return true };
    let Some(engine) = core.host.find_engine(id) else { return false };
    let is_quiet = engine.event_count() == 0 && (engine.is_armed() || wait.kind != WaitKind::Armed);
    let is_expecting = core.host.engine_in_flight(id) != Ok(0)
        || libraries.iter().any(|library| library.awaits_callback_in_vain(core, id));
    engine.withholds_events() || is_quiet && is_expecting
}

/// Whether another process could still set something going.
fn peer_may_end_wait(State { core, libraries, waits, .. }: &State, awaited: &[Awaited]) -> bool {
    let is_polled = awaited.iter().any(|wait| matches!(wait, Awaited::Heap(..)))
        || core.dpa.scheduler.jobs().next().is_some()
        || core.dpa.events().any(|(_, event)| event.is_exported());
    let is_withheld = |wait: &Awaited| match *wait {
        Awaited::Engine(id) => core.host.find_engine(id).is_some_and(Engine::withholds_events),
        _ => false,
    };
    let is_watched = |id| {
        core.host.find_engine(id).is_some_and(Engine::is_armed)
            || waits.all().iter().any(|wait| wait.awaited == Awaited::Engine(id))
    };
    !awaited.iter().all(is_withheld)
        && (is_polled && core.mmaps.has_pci_peer()
            || libraries.iter().flat_map(|library| library.engines_of_peers(core)).any(is_watched)
            || libraries.iter().any(|library| library.peer_may_end_wait(core, is_polled)))
}

/// Whether a thread of the program is doing something other than wait.
fn has_active_thread(state: &mut Guard) -> bool {
    let main_uses_device = tools(state).stall.main_uses_device;
    // A thread that has armed an engine waits only if it is in a system call such as `poll`.
    let (mut waiting, mut armed) = (Vec::new(), Vec::new());
    for wait in state.waits.all().iter().filter(|wait| wait.is_established()) {
        let (WaitKind::Armed, Awaited::Engine(id)) = (wait.kind, wait.awaited) else {
            waiting.push(wait.thread);
            continue;
        };
        if state.core.host.find_engine(id).is_some_and(|engine| engine.is_armed()) {
            armed.push(wait.thread);
        }
    }
    let may_act = |thread: i32| {
        let read = |file| fs::read_to_string(format!("/proc/self/task/{thread}/{file}"));
        let (name, call) = (read("comm").unwrap_or_default(), read("syscall").unwrap_or_default());
        let is_service = os::is_service_thread(thread) || name == UCX_THREAD;
        let is_harness = thread as u32 == std::process::id() && !main_uses_device;
        let call: Vec<_> = call.split(' ').collect();
        match call[0].parse() {
            _ if name.is_empty() || is_service => false,
            // With no time limit, only another thread can end its sleep.
            Ok(libc::SYS_futex) => call.get(4) != Some(&"0x0") && !is_harness,
            Ok(libc::SYS_rt_sigtimedwait) => false,
            Ok(libc::SYS_clock_nanosleep) | Err(_) => true,
            Ok(_) => !armed.contains(&thread),
        }
    };
    // With the lock held, a thread that waits for it would seem blocked for good.
    Guard::unlocked(state, || {
        // Without `/proc` there is no telling, and a report could be false.
        let Ok(entries) = fs::read_dir("/proc/self/task") else { return true };
        let threads = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        threads.filter(|thread| !waiting.contains(thread)).any(may_act)
    })
}

impl Monitor {
    fn run(mut self) {
        let tick = (self.limit / 8).clamp(Duration::from_millis(1), LONGEST_TICK);
        self.period = self.limit.div_duration_f64(tick).ceil() as u64;
        loop {
            clock::heartbeat();
            std::thread::sleep(tick);
            self.tick(&mut lock_state());
        }
    }

    fn tick(&mut self, state: &mut Guard) {
        take_events(state);
        let is_quiet = self.progress == progress(&state.core);
        state.core.dpa.admit_launches_if_stuck(if is_quiet {
            LAUNCHES_FOR_A_QUIET_TICK
        } else {
            1
        });
        let before = std::mem::replace(&mut self.progress, progress(&state.core));
        let has_moved = before != self.progress || tools(state).debugger.halt.is_some();
        state.waits.age(has_moved, self.period.max(8));
        if has_moved {
            self.values.clear();
        }
        if has_moved || self.has_deadline(state) || self.is_computing(state) {
            (self.quiet, self.stuck, tools(state).stall.report) = (0, 0, None);
            return;
        }
        self.quiet += 1;
        if self.quiet == 4 {
            // The program may be killed in a hang that is no stall.
            save_trace(state);
        }
        let waits = state.waits.longer_than(self.period);
        let waits = waits.filter(|wait| expects_something(state, wait));
        let awaited: Vec<_> = waits.map(|wait| wait.awaited).collect();
        let is_stuck = self.quiet >= self.period
            && !awaited.is_empty()
            && state.core.dpa.scheduler.only_polls()
            && !peer_may_end_wait(state, &awaited)
            && !has_active_thread(state)
            && progress(&state.core) == self.progress;
        self.stuck = if is_stuck { self.stuck + 1 } else { 0 };
        // The first tick may have caught a thread between two calls.
        if self.stuck == 2 && tools(state).stall.report.is_none() {
            self.report(state, &awaited);
        } else if self.stuck > 2 + self.period {
            // The program has not even noticed that strict mode has ended its contexts.
            report::exit_if_findings();
        }
    }

    /// Whether a polling job keeps reading the clock, and so will give up by itself.
    fn has_deadline(&mut self, state: &State) -> bool {
        let reads = state.core.dpa.scheduler.jobs().map(|job| job.context.clock_reads.count).sum();
        std::mem::replace(&mut self.clock_reads, reads) != reads
    }

    fn is_computing(&mut self, state: &State) -> bool {
        if self.values.len() > MOST_VALUES_KEPT {
            self.values.clear();
        }
        let is_first_tick = self.values.is_empty();
        let mut most_changes = 0;
        for job in state.core.dpa.scheduler.jobs() {
            let mut changes = 0;
            for (place, value) in reachable_words(job).into_iter().enumerate() {
                if self.values.insert((job.context.number, place, value)) {
                    // A pointer that moves on through the heap is no count.
                    changes += if HEAP.contains(&value) { VALUES_OF_A_COMPUTATION } else { 1 };
                }
            }
            most_changes = most_changes.max(changes);
        }
        most_changes >= VALUES_OF_A_COMPUTATION && !is_first_tick
    }

    fn report(&self, state: &mut Guard, awaited: &[Awaited]) {
        let contexts = state.core.dpa.dpa_ids();
        // A fault has been explained already, and is reason enough.
        let have_faulted = contexts.iter().all(|&id| state.core.dpa.check_alive(id).is_err());
        if have_faulted && !contexts.is_empty() {
            return;
        }
        let report =
            format!("nothing has moved for {:?}. {}", self.limit, describe(state, awaited));
        report::mistake("stall", &report);
        if is_strict() {
            for id in contexts {
                drop(state.core.dpa.end_context_silently(id, &report));
            }
        }
        tools(state).stall.report = Some(report);
        run_pending(state);
    }
}
