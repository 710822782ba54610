//! The loop of a host thread that runs jobs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::calls::{Failure, Stop};
use super::env::Host;
use super::{Job, Origin};
use crate::event::Waiter;
use crate::explain::finding;
use crate::state::{CHANGED, Guard, give_way, take_turn};
use crate::{State, os};

/// How long a card lets a kernel run at a stretch. Here it draws a warning.
pub const WATCHDOG_WARNING: Duration = Duration::from_secs(12);

/// The instructions in a time slice.
pub(super) const SLICE: u64 = 50_000;
/// Compiled code gets through a slice in microseconds. So while nothing else wants a turn, a job
/// that has had this many in a row gets longer ones, and the workers seldom meet at the lock.
const SLICES_BEFORE_LONG: u32 = 8;
const LONG_SLICE: u64 = 16 * SLICE;
/// A job that was woken runs this many with the lock held, which spares each of its calls the lock.
pub(super) const SHORT_TURN: u64 = 1000;
/// After this many empty polls, and one of each job, the worker naps until something changes.
const POLLS_BEFORE_NAP: usize = 4096;
/// A poller may also be watching memory or the clock, which wake nobody.
const NAP: Duration = Duration::from_millis(1);
/// How long worker 0 polls the wire before it sleeps.
const WAIT_FOR_REPLY: Duration = Duration::from_micros(100);
/// A yield is a system call, and a reply that came meanwhile would wait for its end.
const LOOKS_BEFORE_YIELD: u32 = 64;
/// Running time is sampled every so many turns, a prime so that no cycle of jobs falls in step.
const TURNS_PER_SAMPLE: u32 = 1021;
/// A whole slice counts as this many turns.
const TURNS_PER_SLICE: u32 = 200;

pub(super) struct Worker {
    index: usize,
    watchdog: Option<Duration>,
    turns: u32,
    sampled_at: Duration,
}

pub(super) fn serve(index: usize, watchdog: Option<Duration>) {
    let mut worker = Worker { index, watchdog, turns: 0, sampled_at: os::thread_time() };
    let mut state = take_turn();
    loop {
        // A bug here must end one context, and not hang the program.
        let turns = || match state.is_watched {
            true => worker.take_careful_turns(&mut state),
            false => worker.take_turns(&mut state),
        };
        if catch_unwind(AssertUnwindSafe(turns)).is_err() {
            let slot = &mut state.scheduler.workers[index];
            slot.cancelled = false;
            if let Some((base, _)) = slot.running.take() {
                state.end_context(base, "the software device has a bug: please report it".into());
            }
        }
    }
}

impl Worker {
    fn take_turns(&mut self, state: &mut Guard) {
        loop {
            let Some(mut job) = state.scheduler.next(self.index) else {
                self.idle(state);
                continue;
            };
            let before = job.hart.retired();
            let stop = match if job.context.slices > 0 {
                Stop::Preempted
            } else {
                self.run(&mut job, Some(state), SHORT_TURN)
            } {
                Stop::Preempted => {
                    // So long a way between two polls is work.
                    state.scheduler.progress += 1;
                    self.run_unlocked(state, &mut job)
                }
                stop => stop,
            };
            let stop = self.sample(&mut job, stop);
            self.end_turn(state, job, stop, before);
        }
    }

    /// Does all that follows a turn, before which the job had executed `before` instructions.
    #[inline(always)]
    pub(super) fn end_turn(
        &mut self,
        state: &mut Guard,
        mut job: Box<Job>,
        stop: Stop,
        before: u64,
    ) {
        job.context.slices =
            if stop == Stop::Preempted { job.context.slices.saturating_add(1) } else { 0 };
        if let Some(process) = state.dpas.process_of(job.context.base) {
            process.instructions += job.hart.retired() - before;
        }
        let slot = &mut state.scheduler.workers[self.index];
        slot.running = None;
        if std::mem::take(&mut slot.cancelled) {
            state.recycle(job);
            CHANGED.notify_all();
            return;
        }

        let polled = matches!(stop, Stop::Polled);
        state.settle(job, stop);
        if polled {
            state.attend();
        }

        let scheduler = &state.scheduler;
        if self.index == 0
            && scheduler.busy.is_empty()
            && scheduler.idle_turns > POLLS_BEFORE_NAP + scheduler.ready.len()
        {
            self.nap(state);
        }
        give_way(state);
    }

    #[inline(always)]
    pub(super) fn run(&self, job: &mut Job, held: Option<&mut Guard>, fuel: u64) -> Stop {
        let Job { hart, context, program, .. } = job;
        let mut host = Host::new(context, program, self.index, held);
        let exit = hart.run(&program.code, &program.memory, &mut host, fuel);
        host.stop(exit)
    }

    #[inline(never)]
    fn run_unlocked(&self, state: &mut Guard, job: &mut Job) -> Stop {
        let is_alone = state.scheduler.ready.is_empty() && !state.wire.is_in_use();
        let fuel =
            if is_alone && job.context.slices >= SLICES_BEFORE_LONG { LONG_SLICE } else { SLICE };
        MutexGuard::unlocked(state, || self.run(job, None, fuel))
    }

    /// A thread that has just sent to another process is likely to be woken by the reply.
    pub(super) fn idle(&self, state: &mut Guard) {
        if self.index == 0 && state.wire.is_in_use() {
            let mut start = None;
            for look in 1u32.. {
                let had_news = state.attend();
                if !state.scheduler.is_empty() {
                    return;
                }
                if had_news || !look.is_multiple_of(LOOKS_BEFORE_YIELD) {
                    give_way(state);
                } else if start.get_or_insert_with(Instant::now).elapsed() < WAIT_FOR_REPLY {
                    MutexGuard::unlocked(state, std::thread::yield_now);
                } else {
                    break;
                }
                if !state.scheduler.is_empty() {
                    return;
                }
            }
        }
        if self.index != 0 || state.scheduler.is_empty() {
            self.sleep(state, None);
        }
    }

    fn sleep(&self, state: &mut Guard, limit: Option<Duration>) {
        state.wire.hand_over();
        let slot = &mut state.scheduler.workers[self.index];
        slot.asleep = true;
        let wake = slot.wake.clone();
        match limit {
            Some(limit) => drop(wake.wait_for(state, limit)),
            None => wake.wait(state),
        }
        state.scheduler.workers[self.index].asleep = false;
    }

    /// On a card each of the pollers would have been running all this while.
    fn nap(&self, state: &mut Guard) {
        let start = Instant::now();
        self.sleep(state, Some(NAP));
        let slept = start.elapsed().min(2 * NAP);
        state.scheduler.idle_turns = 0;
        state.scheduler.ready.iter_mut().for_each(|job| job.charge(slept));
    }

    /// Applies the watchdog every so many turns.
    #[inline(always)]
    pub(super) fn sample(&mut self, job: &mut Job, stop: Stop) -> Stop {
        self.turns += if matches!(stop, Stop::Preempted) { TURNS_PER_SLICE } else { 1 };
        if self.turns < TURNS_PER_SAMPLE { stop } else { self.watch(job, stop) }
    }

    /// Charges the time since the last sample to this job, and applies the watchdog.
    #[cold]
    fn watch(&mut self, job: &mut Job, stop: Stop) -> Stop {
        let now = os::thread_time();
        self.turns = 0;
        job.charge(now - std::mem::replace(&mut self.sampled_at, now));
        match self.watchdog {
            Some(limit)
                if job.context.running_time > limit
                    && matches!(stop, Stop::Preempted | Stop::Interrupted | Stop::Polled) =>
            {
                job.context.fail(Failure::Other(format!(
                    "the watchdog ended it after {limit:?} of running without a break"
                )))
            }
            _ => stop,
        }
    }
}

impl Job {
    fn charge(&mut self, time: Duration) {
        let before = self.context.running_time;
        self.context.running_time += time;
        if before < WATCHDOG_WARNING && self.context.running_time >= WATCHDOG_WARNING {
            let why = format!(
                "it has run for {WATCHDOG_WARNING:?} without a break: a card's watchdog may end it"
            );
            crate::error::warn(self.report("", &why));
        }
    }
}

impl State {
    /// Does with a job what the end of its turn calls for.
    #[inline(always)]
    fn settle(&mut self, mut job: Box<Job>, stop: Stop) {
        let scheduler = &mut self.scheduler;
        match stop {
            Stop::Polled => scheduler.idle_turns += 1,
            Stop::Interrupted => {}
            Stop::Yielded => scheduler.idle_turns = 0,
            _ => (scheduler.idle_turns, scheduler.progress) = (0, scheduler.progress + 1),
        }
        match stop {
            Stop::Preempted => return scheduler.busy.push_back(job),
            Stop::Interrupted => return scheduler.ready.push_front(job),
            Stop::Polled | Stop::Yielded => {
                job.context.polled_at = scheduler.progress;
                return scheduler.make_ready(job);
            }
            Stop::Wait => {
                let (id, condition) = job.context.awaited;
                return match self.started_event(id) {
                    Ok(event) if condition.holds(event.value) => self.scheduler.make_ready(job),
                    Ok(event) => event.waiters.push((condition, Waiter::Job(job))),
                    Err(error) => self.fault(job, &error.to_string()),
                };
            }
            Stop::Failed => {
                let why = self.explain(&job);
                return self.fault(job, &why);
            }
            Stop::Returned | Stop::Finished | Stop::Rescheduled | Stop::Retriggered => {}
        }

        if let Some(site) = job.context.window.unsaved_store() {
            let at = self.at(Some(job.context.base), site);
            finding(format_args!(
                "{} wrote to host memory{at} with no write-back, so the writes are lost",
                job.name()
            ));
        }
        let site = job.site();
        let (origin, result) = (job.context.start.origin, job.hart.registers.arguments()[0]);
        if matches!((origin, &stop), (Origin::Thread(_), Stop::Returned)) {
            finding(format_args!(
                "{} returned at {} without rescheduling or finishing, so it is finished",
                job.name(),
                job.place()
            ));
        }
        self.recycle(job);
        match (origin, stop) {
            (Origin::Thread(id), Stop::Rescheduled | Stop::Retriggered) => {
                self.reschedule(id, stop == Stop::Retriggered, site)
            }
            (Origin::Thread(id), _) => self.finish(id, site),
            (Origin::Launch(id), _) => self.launch_thread_returned(id),
            (Origin::Rpc(id), _) => self.rpc_returned(id, result),
        }
    }
}
