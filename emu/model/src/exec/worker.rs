//! The loop of a host thread that runs jobs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::spin::{self, SpinChecks};
use super::{KernelEnv, explain_failure};
use crate::base::WATCHDOG_WARNING;
use crate::base::lock::yield_lock;
use crate::base::prelude::*;
use crate::device::{Guard, lock_state, run_pending};
use crate::dpa::{Failure, Job, Stop};
use crate::fabric;

/// The instructions in a time slice.
pub const SLICE: u64 = 50_000;
/// Compiled code gets through a slice in microseconds. So while nothing else wants a turn, a job
/// that has had this many in a row gets longer ones, and the workers seldom meet at the lock.
const SLICES_BEFORE_LONG: u32 = 8;
const LONG_SLICE: u64 = 16 * SLICE;
/// A job that was woken runs this many with the lock held, which spares each of its calls the lock.
pub const SHORT_TURN: u64 = 1000;
/// A job that has spun before is checked for a spin after this many instructions, and then at each doubling.
const FIRST_SPIN_CHECK: u64 = 128;
/// How long worker 0 sleeps while jobs only poll. They may be watching memory or the clock, which wake nobody.
const POLL_SLEEP: Duration = Duration::from_millis(1);
/// A yield is a system call, and a reply that came meanwhile would wait for its end.
const POLLS_BEFORE_YIELD: u32 = 64;
/// Running time is sampled every so many turns, a prime so that no cycle of jobs falls in step.
const TURNS_PER_SAMPLE: u32 = 1021;
/// A whole slice counts as this many turns.
const TURNS_PER_SLICE: u32 = 200;
const READS_OF_A_TIMED_LOOP: u64 = 1000;

pub struct Worker {
    index: usize,
    watchdog: Option<Duration>,
    /// The caller of [`charge`](Self::charge) measures running time, so this worker does not.
    pub is_time_charged_outside: bool,
    turns: u32,
    sampled_at: Duration,
    spin_checks: SpinChecks,
}

impl Worker {
    /// Starts the thread of worker number `index`, which runs `run_jobs` for ever.
    pub fn spawn(index: usize, run_jobs: fn(&mut Self, &mut Guard)) -> Result<()> {
        let watchdog = settings()?.watchdog;
        os::spawn(format!("dpa-emu-{index}"), move || {
            let mut worker = Self {
                index,
                watchdog,
                is_time_charged_outside: false,
                turns: 0,
                sampled_at: os::thread_time(),
                spin_checks: SpinChecks::new(),
            };
            let mut state = lock_state();
            // A bug here must end one context, and not hang the program.
            while catch_unwind(AssertUnwindSafe(|| run_jobs(&mut worker, &mut state))).is_err() {
                if let Some(base) = state.core.dpa.scheduler.leave_job(index) {
                    let cause = "the software device has a bug: please report it";
                    state.core.dpa.end_context(base, cause.into());
                }
            }
        })
    }

    /// The loop of a worker while nothing observes the device.
    pub fn run_jobs(&mut self, state: &mut Guard) {
        loop {
            let Some(mut job) = state.core.dpa.scheduler.next(self.index) else {
                self.idle(state);
                continue;
            };
            let before = job.hart.retired();
            let mut stop = match job.context.slices {
                0 if job.context.has_spun => self.run_after_spin(state, &mut job),
                0 => self.run(&mut job, Some(state), SHORT_TURN),
                _ => Stop::Preempted,
            };
            if stop == Stop::Preempted {
                // So many instructions between two polls are work.
                state.core.dpa.scheduler.count_progress();
                stop = self.run_unlocked(state, &mut job);
            }
            let stop = self.apply_watchdog(&mut job, stop);
            self.end_turn(state, job, stop, before);
        }
    }

    /// Does all that follows a turn, before which the job had executed `before` instructions.
    #[inline(always)]
    pub fn end_turn(&mut self, state: &mut Guard, mut job: Box<Job>, stop: Stop, before: u64) {
        job.context.slices =
            if stop == Stop::Preempted { job.context.slices.saturating_add(1) } else { 0 };
        job.context.window.unpin();
        let instructions = job.hart.retired() - before;
        let Some(job) = state.core.dpa.leave_job(self.index, job, instructions) else { return };
        if stop == Stop::Failed {
            let why = explain_failure(&state.core, &job);
            state.core.dpa.fault(job, &why);
            state.core.dpa.scheduler.note_progress();
        } else {
            state.core.dpa.end_turn(job, stop);
        }
        run_pending(state);
        if stop == Stop::Polled {
            state.poll_links();
        }
        if self.index == 0 && state.core.dpa.scheduler.take_idleness() {
            self.sleep_while_polling(state);
        }
        yield_lock(state);
    }

    /// Runs a job for at most `fuel` instructions. `held` is the lock, if it is kept meanwhile.
    #[inline(always)]
    pub fn run(&self, job: &mut Job, held: Option<&mut Guard>, fuel: u64) -> Stop {
        let Job { hart, context, program, .. } = job;
        let mut env = KernelEnv::new(context, program, self.index, held);
        let exit = hart.run_typed(&program.code, &program.memory, &mut env, fuel);
        env.stop(exit)
    }

    /// The short turn of a job that spins, or has spun before.
    #[inline(never)]
    fn run_after_spin(&mut self, state: &mut Guard, job: &mut Job) -> Stop {
        let was_spinning = job.context.spins_on.is_some();
        let mut stop = Stop::Preempted;
        if was_spinning {
            stop = spin::check(job, self.index, Some(state));
            if stop == Stop::Polled {
                return stop;
            }
        }
        let mut fuel = FIRST_SPIN_CHECK;
        while stop == Stop::Preempted && fuel < SHORT_TURN {
            stop = self.run_and_check(job, Some(state), fuel);
            fuel *= 2;
        }
        if was_spinning || job.context.spins_on.is_some() {
            state.core.dpa.scheduler.note_progress();
        }
        stop
    }

    /// As [`run`](Self::run), but a job that uses up its fuel in a spin has only polled.
    pub fn run_and_check(
        &mut self,
        job: &mut Job,
        mut held: Option<&mut Guard>,
        fuel: u64,
    ) -> Stop {
        job.context.spins_on = None;
        match self.run(job, held.as_deref_mut(), fuel) {
            Stop::Preempted => self.spin_checks.check_if_due(job, self.index, held),
            stop => stop,
        }
    }

    #[inline(never)]
    fn run_unlocked(&mut self, state: &mut Guard, job: &mut Job) -> Stop {
        let is_alone = state.core.dpa.scheduler.ready_len() == 0 && !state.core.fabric.is_in_use();
        let fuel = match job.context.slices {
            slices @ ..SLICES_BEFORE_LONG if job.context.has_spun => {
                SLICE.min(SHORT_TURN << slices)
            }
            SLICES_BEFORE_LONG.. if is_alone => LONG_SLICE,
            _ => SLICE,
        };
        MutexGuard::unlocked(state, || self.run_and_check(job, None, fuel))
    }

    /// A whole slice with the lock held. A job that still spins only polls.
    pub fn run_slice(&mut self, state: &mut Guard, job: &mut Job) -> Stop {
        if job.context.spins_on.is_some() {
            match spin::check(job, self.index, Some(state)) {
                Stop::Preempted => {}
                stop => return stop,
            }
        }
        self.run_and_check(job, Some(state), SLICE)
    }

    /// Waits for a job. Worker 0 first polls the links, since a thread that has just sent is likely to get a reply.
    pub fn idle(&self, state: &mut Guard) {
        let has_job = |state: &Guard| !state.core.dpa.scheduler.is_empty();
        if self.index == 0 && state.core.fabric.is_in_use() {
            let mut start = None;
            for poll in 1u32.. {
                let is_busy = state.poll_links();
                if has_job(state) {
                    return;
                }
                if is_busy || !poll.is_multiple_of(POLLS_BEFORE_YIELD) {
                    yield_lock(state);
                } else if start.get_or_insert_with(Instant::now).elapsed() < fabric::SPIN {
                    MutexGuard::unlocked(state, std::thread::yield_now);
                } else {
                    break;
                }
                if has_job(state) {
                    return;
                }
            }
        }
        if self.index != 0 || !has_job(state) {
            self.sleep(state, None);
        }
    }

    fn sleep(&self, state: &mut Guard, limit: Option<Duration>) {
        state.core.fabric.hand_over();
        let wake = state.core.dpa.scheduler.set_asleep(self.index, true);
        match limit {
            Some(limit) => drop(wake.wait_for(state, limit)),
            None => wake.wait(state),
        }
        state.core.dpa.scheduler.set_asleep(self.index, false);
    }

    /// On a card each of the polling jobs would have been running all this while, so they are charged for it.
    fn sleep_while_polling(&self, state: &mut Guard) {
        let start = Instant::now();
        self.sleep(state, Some(POLL_SLEEP));
        let slept = start.elapsed().min(2 * POLL_SLEEP);
        if !self.is_time_charged_outside {
            state.core.dpa.scheduler.ready_jobs_mut().for_each(|job| add_running_time(job, slept));
        }
    }

    /// Every so many turns, charges the time since the last sample to this job, and fails it if that is too much.
    #[inline(always)]
    pub fn apply_watchdog(&mut self, job: &mut Job, stop: Stop) -> Stop {
        self.turns += if matches!(stop, Stop::Preempted) { TURNS_PER_SLICE } else { 1 };
        if self.turns < TURNS_PER_SAMPLE { stop } else { self.sample(job, stop) }
    }

    #[cold]
    fn sample(&mut self, job: &mut Job, stop: Stop) -> Stop {
        let now = os::thread_time();
        self.turns = 0;
        let share = now - std::mem::replace(&mut self.sampled_at, now);
        // A job that keeps reading the clock has run for as long as that says, however many share this core.
        let reads = job.context.clock_reads;
        let seen = if reads.count > READS_OF_A_TIMED_LOOP {
            reads.last.saturating_sub(reads.first)
        } else {
            0
        };
        let unseen = Duration::from_nanos(seen).saturating_sub(job.context.running_time);
        self.charge(job, share.max(unseen), stop)
    }

    /// Adds to a job's running time, and fails the job if that is too much.
    pub fn charge(&self, job: &mut Job, time: Duration, stop: Stop) -> Stop {
        add_running_time(job, time);
        let would_go_on = matches!(stop, Stop::Preempted | Stop::Interrupted | Stop::Polled);
        match self.watchdog.filter(|&limit| would_go_on && job.context.running_time > limit) {
            Some(limit) => job.context.fail(Failure::Other(format!(
                "the watchdog ended it after {limit:?} of running without a break"
            ))),
            None => stop,
        }
    }
}

fn add_running_time(job: &mut Job, time: Duration) {
    let before = job.context.running_time;
    job.context.running_time += time;
    if before < WATCHDOG_WARNING && job.context.running_time >= WATCHDOG_WARNING {
        let why = format!(
            "it has run for {WATCHDOG_WARNING:?} without a break: a card's watchdog may end it"
        );
        warn!("{}", job.report("", &why));
    }
}
