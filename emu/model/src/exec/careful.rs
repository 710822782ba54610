//! The worker of a device that is watched: by strict mode, a seed, a trace or a debugger.
//!
//! It is the only worker, and keeps the lock through each turn.

use dpa_linker::DeviceCall;
use dpa_rv64::Effect;

use super::Job;
use super::calls::Stop;
use super::env::Host;
use super::shuffle::{IS_WORKER, Pick, between_bursts};
use super::worker::{SHORT_TURN, SLICE, Worker};
use crate::explain::is_strict;
use crate::state::{CHANGED, Guard};

impl Stop {
    /// What a trace calls a turn that ended so.
    fn name(&self) -> &'static str {
        match self {
            Self::Returned => "run, then return",
            Self::Preempted | Self::Interrupted => "run",
            Self::Polled => "poll",
            Self::Yielded => "run, then yield",
            Self::Wait => "run, then wait",
            Self::Rescheduled | Self::Retriggered => "run, then reschedule",
            Self::Finished => "run, then finish",
            Self::Failed => "run, then fault",
        }
    }
}

impl Worker {
    pub(super) fn take_careful_turns(&mut self, state: &mut Guard) {
        IS_WORKER.set(true);
        loop {
            while state.is_halted() {
                CHANGED.wait(state);
            }
            if let Some((dpa, cause)) = state.debugger.as_mut().and_then(|it| it.overflow.take()) {
                state.end_context(dpa, cause);
            }
            between_bursts(state);
            let (job, steps) = match state
                .stepped_job()
                .map(|place| Pick::Job(place, u32::MAX))
                .or_else(|| state.pick())
            {
                Some(Pick::Job(place, steps)) => (state.scheduler.take_ready(place), steps),
                Some(Pick::Work(place)) => {
                    state.release_work(place);
                    continue;
                }
                None if !state.flights.held.is_empty() => {
                    state.release_work(0);
                    continue;
                }
                None => (state.scheduler.next(0), u32::MAX),
            };
            match job {
                Some(job) => self.take_careful_turn(state, job, steps),
                None => self.idle(state),
            }
        }
    }

    fn take_careful_turn(&mut self, state: &mut Guard, mut job: Box<Job>, steps: u32) {
        if let Some(trace) = &mut state.trace {
            let track = (job.context.base.index() as u64 + 1, job.number());
            trace.begin_turn(track, &job.program.image, || job.name());
        }
        let before = job.hart.retired();
        let mut stop = match is_strict() || state.shuffle.is_some() || state.debugger.is_some() {
            true => step_through(state, &mut job, steps),
            false => self.run(&mut job, Some(state), SLICE),
        };
        // A turn that the seed cuts short is no sign of work: only a long way between two polls is.
        job.context.watch().since_poll += job.hart.retired() - before;
        if job.context.watch().since_poll > SHORT_TURN {
            state.scheduler.progress += 1;
            job.context.watch().since_poll = 0;
        }
        let is_empty_poll = matches!(stop, Stop::Polled | Stop::Yielded);
        if is_empty_poll {
            let progress = state.scheduler.progress;
            state.shuffle.iter_mut().for_each(|shuffle| shuffle.count_poll(progress));
            job.context.watch().since_poll = 0;
        }
        if let Some(trace) = &mut state.trace {
            trace.end_turn(stop.name(), job.site(), is_empty_poll);
        }
        stop = self.sample(&mut job, stop);
        if stop == Stop::Failed && state.halt_at_fault(&mut job) {
            stop = Stop::Interrupted;
        }
        // The host must not find work held back that a card would have done at once.
        while state.shuffle.is_none() && !state.flights.held.is_empty() {
            state.release_work(0);
        }
        self.end_turn(state, job, stop, before);
    }
}

/// Runs a job an instruction at a time, for at most so many `steps` that another job could see.
fn step_through(state: &mut Guard, job: &mut Job, mut steps: u32) -> Stop {
    if job.context.watch().was_examined {
        return Stop::Failed;
    }
    let (is_strict, others) = (is_strict(), state.scheduler.ready.len());
    for _ in 0..SLICE / 8 {
        if state.debugger.is_some() && state.halt_before(job) {
            return Stop::Interrupted;
        }
        let effect = job.hart.effect(&job.program.code);
        let is_seen = match effect {
            Some(Effect::Memory { address, .. }) => !job.stack.contains(&address),
            other => other.is_some(),
        };
        // Whom it has just woken may be quicker than it expects.
        let has_woken = state.shuffle.is_some() && state.scheduler.ready.len() > others;
        if is_seen && (steps == 0 || has_woken) {
            return Stop::Interrupted;
        }
        steps -= u32::from(is_seen);
        if is_strict {
            state.check_step(job, effect);
        }
        let Job { hart, context, program, .. } = job;
        let mut host = Host::new(context, program, 0, Some(state));
        let stop = hart.step(&program.code, &program.memory, &mut host).map(|exit| host.stop(exit));
        if is_strict {
            let call = if let Some(Effect::Call(number)) = effect {
                DeviceCall::ALL.get(usize::from(number))
            } else {
                None
            };
            job.check_outcome(call.copied(), stop.as_ref());
        }
        let is_halted = state.debugger.is_some() && state.halt_after(job, stop.as_ref());
        if let Some(stop) = stop.or(is_halted.then_some(Stop::Interrupted)) {
            return stop;
        }
    }
    Stop::Preempted
}
