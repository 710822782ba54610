//! `DPA_EMU_SEED`: every choice of who goes next comes from one sequence of numbers.
//!
//! The host's calls would fall at random among the kernels' turns, so the device runs in bursts,
//! and a call waits for the end of one. A burst ends when the kernels have nothing left to do.

use std::cell::Cell;
use std::time::Duration;

use fastrand::Rng;

use crate::State;
use crate::state::{CHANGED, Guard};

/// The most turns of a burst, for kernels that always have something to do.
const WHOLE_BURST: u32 = 4096;
/// Short turns find a race of two instructions. In long ones, a thread misses whole steps of another.
const LONGEST_TURNS: [u32; 8] = [1, 1, 2, 2, 4, 8, 32, 256];
/// After a burst that was cut short, the device waits this long for the host's next call.
const WAIT_FOR_HOST: Duration = Duration::from_millis(50);
/// So many empty polls for each job show that none of them has anything to do.
const POLLS_OF_AN_IDLER: usize = 32;

thread_local! {
    /// A kernel's message may run the program's code on the worker, which must not wait for itself.
    pub(super) static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Shuffle {
    rng: Rng,
    turns_left: u32,
    /// The most steps of a turn in this burst.
    longest_turn: u32,
    /// The burst is a short one, so that the host's next call meets the kernels half way.
    is_short: bool,
    /// The host threads that wait for the burst to end.
    callers: usize,
    /// The empty polls since the scheduler's count of progress was this.
    polls: (u64, usize),
}

/// What happens next.
pub(super) enum Pick {
    /// The job at this place among the ready ones runs, for so many steps that others can see.
    Job(usize, u32),
    /// The work at this place among what is held is carried out.
    Work(usize),
}

impl Shuffle {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            turns_left: 0,
            longest_turn: 1,
            is_short: false,
            callers: 0,
            polls: (0, 0),
        }
    }

    pub(super) fn count_poll(&mut self, progress: u64) {
        self.polls = (progress, if self.polls.0 == progress { self.polls.1 + 1 } else { 1 });
    }
}

impl State {
    fn is_at_rest(&self) -> bool {
        let (jobs, polls) =
            (self.scheduler.jobs().count(), self.shuffle.as_ref().map_or((0, 0), |it| it.polls));
        let only_polls = polls.0 == self.scheduler.progress && polls.1 > POLLS_OF_AN_IDLER * jobs;
        self.flights.held.is_empty() && (jobs == 0 || only_polls)
    }

    /// Begins a burst, if the host's call has left anything to do. A host that `will_sleep` gets a whole one.
    #[cold]
    pub(crate) fn begin_burst(&mut self, will_sleep: bool) {
        if !self.is_at_rest()
            && let Some(shuffle) = self.shuffle.as_mut().filter(|it| it.turns_left == 0)
        {
            shuffle.is_short = !will_sleep && shuffle.rng.u8(..4) == 0;
            shuffle.turns_left =
                if shuffle.is_short { shuffle.rng.u32(1..16) } else { WHOLE_BURST };
            shuffle.longest_turn = LONGEST_TURNS[shuffle.rng.usize(..LONGEST_TURNS.len())];
            self.scheduler.rouse_first();
        }
    }

    /// Chooses what happens next. At rest no number is drawn, since only the clock says how long that lasts.
    pub(super) fn pick(&mut self) -> Option<Pick> {
        let is_at_rest = self.is_at_rest();
        let (shuffle, ready) = (self.shuffle.as_mut()?, &mut self.scheduler.ready);
        ready.append(&mut self.scheduler.busy);
        if is_at_rest {
            return (!ready.is_empty()).then_some(Pick::Job(0, u32::MAX));
        }
        shuffle.turns_left = shuffle.turns_left.saturating_sub(1);
        ready.make_contiguous().sort_by_key(|job| job.number());
        let choice = shuffle.rng.usize(..ready.len() + self.flights.held.len());
        Some(
            choice
                .checked_sub(ready.len())
                .map_or(Pick::Job(choice, shuffle.rng.u32(1..=shuffle.longest_turn)), Pick::Work),
        )
    }
}

/// Makes a host thread wait for the end of the burst.
#[cold]
pub(crate) fn await_burst(state: &mut Guard) {
    let count = |state: &mut Guard, change: isize| {
        state.shuffle.iter_mut().for_each(|it| it.callers = it.callers.wrapping_add_signed(change));
    };
    count(state, 1);
    while !IS_WORKER.get() && state.shuffle.as_ref().is_some_and(|it| it.turns_left > 0) {
        CHANGED.wait(state);
    }
    count(state, -1);
    CHANGED.notify_all();
}

/// Lets the host in, if the burst is over, and then begins the next.
pub(super) fn between_bursts(state: &mut Guard) {
    let is_at_rest = state.is_at_rest();
    let Some(shuffle) = state.shuffle.as_mut().filter(|it| it.turns_left == 0 || is_at_rest) else {
        return;
    };
    shuffle.turns_left = 0;
    let (is_short, start) = (std::mem::take(&mut shuffle.is_short), std::time::Instant::now());
    CHANGED.notify_all();
    while let Some(shuffle) = state.shuffle.as_ref().filter(|it| it.turns_left == 0)
        && (shuffle.callers > 0 || is_short && !is_at_rest && start.elapsed() < WAIT_FOR_HOST)
    {
        CHANGED.wait_for(state, Duration::from_millis(1));
    }
    state.begin_burst(true);
}
