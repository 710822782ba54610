//! `DPA_EMU_SEED`: every choice of who goes next comes from one sequence of numbers.
//!
//! The host's calls would fall at random among the kernels' turns, so the device runs in bursts,
//! and a call waits for the end of one. A burst ends when the kernels have nothing left to do.

use std::cell::Cell;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::stepping::{Pick, deferred_count};
use super::{Tools, split, tools};
use crate::base::lock::CHANGED;
use crate::device::{Core, Guard, State};

/// The most turns of a burst, for kernels that always have something to do.
const WHOLE_BURST: u32 = 4096;
/// Short turns find a race of two instructions. In long ones, a thread misses whole steps of another.
const LONGEST_TURNS: [u32; 8] = [1, 1, 2, 2, 4, 8, 32, 256];
/// After a burst that was cut short, the device waits this long for the host's next call.
const WAIT_FOR_HOST: Duration = Duration::from_millis(50);
/// So many empty polls for each job show that none of them has anything to do.
const POLLS_OF_AN_IDLE_JOB: usize = 32;

thread_local! {
    /// A kernel's message may run the program's code on the worker, which must not wait for itself.
    pub(super) static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(super) struct Seed {
    rng: Rng,
    turns_left: u32,
    /// The most steps of a turn in this burst.
    longest_turn: u32,
    /// The burst is a short one, so that the host's next call meets the kernels half way.
    is_short: bool,
    /// The host threads that wait for the burst to end.
    callers: usize,
    /// The empty polls since the scheduler's count of progress became `polls_since`.
    polls: usize,
    polls_since: u64,
}

impl Seed {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), longest_turn: 1, ..Self::default() }
    }

    pub fn count_poll(&mut self, progress: u64) {
        self.polls = if self.polls_since == progress { self.polls + 1 } else { 1 };
        self.polls_since = progress;
    }

    /// Whether the kernels have nothing to do, or only poll.
    fn is_at_rest(&self, core: &Core) -> bool {
        let jobs = core.dpa.scheduler.jobs().count();
        let polls = if self.polls_since == core.dpa.scheduler.progress() { self.polls } else { 0 };
        deferred_count(core) == 0 && (jobs == 0 || polls > POLLS_OF_AN_IDLE_JOB * jobs)
    }

    /// Chooses what happens next. At rest no number is drawn, since only the clock says how long that lasts.
    pub fn pick(&mut self, core: &mut Core) -> Option<Pick> {
        let (is_at_rest, deferred) = (self.is_at_rest(core), deferred_count(core));
        let ready = core.dpa.scheduler.all_ready();
        if is_at_rest {
            return (!ready.is_empty()).then_some(Pick::Job { place: 0, steps: u32::MAX });
        }
        self.turns_left = self.turns_left.saturating_sub(1);
        ready.make_contiguous().sort_by_key(|job| job.context.number);
        let place = self.rng.usize(..ready.len() + deferred);
        let steps = self.rng.u32(1..=self.longest_turn);
        Some(place.checked_sub(ready.len()).map_or(Pick::Job { place, steps }, Pick::Work))
    }
}

/// Begins a burst, if the host's call has left anything to do. A host that `will_sleep` gets a whole one.
pub fn begin_burst(state: &mut State, will_sleep: bool) {
    let (Tools { seed: Some(seed), .. }, core) = split(state) else { return };
    if seed.turns_left == 0 && !seed.is_at_rest(core) {
        seed.is_short = !will_sleep && seed.rng.u8(..4) == 0;
        seed.turns_left = if seed.is_short { seed.rng.u32(1..16) } else { WHOLE_BURST };
        seed.longest_turn = LONGEST_TURNS[seed.rng.usize(..LONGEST_TURNS.len())];
        core.dpa.scheduler.wake_first_worker();
    }
}

/// Makes a host thread wait for the end of the burst.
pub fn await_burst(state: &mut Guard) {
    let Some(seed) = &mut tools(state).seed else { return };
    seed.callers += 1;
    while let Some(seed) = &mut tools(state).seed {
        if IS_WORKER.get() || seed.turns_left == 0 {
            seed.callers -= 1;
            break;
        }
        CHANGED.wait(state);
    }
    CHANGED.notify_all();
}

/// Lets the host in, if the burst is over, and then begins the next.
pub(super) fn between_bursts(state: &mut Guard) {
    let (Tools { seed: Some(seed), .. }, core) = split(state) else { return };
    let is_at_rest = seed.is_at_rest(core);
    if seed.turns_left > 0 && !is_at_rest {
        return;
    }
    seed.turns_left = 0;
    let was_cut_short = std::mem::take(&mut seed.is_short) && !is_at_rest;
    let start = Instant::now();
    CHANGED.notify_all();
    while let Some(seed) = tools(state).seed.as_ref().filter(|seed| seed.turns_left == 0)
        && (seed.callers > 0 || was_cut_short && start.elapsed() < WAIT_FOR_HOST)
    {
        CHANGED.wait_for(state, Duration::from_millis(1));
    }
    begin_burst(state, true);
}
