//! The worker of an instrumented run: with strict mode, a seed, a trace or a debugger.
//!
//! It is the only worker, and keeps the lock through each turn.

use dpa_rv64::{Effect, Taint};

use super::{in_slot, seed, split, take_events, tools};
use crate::base::lock::CHANGED;
use crate::base::report::is_strict;
use crate::device::{Core, Guard, State, run_pending};
use crate::dpa::{Job, Stop};
use crate::exec::{KernelEnv, SHORT_TURN, SLICE, Worker};

/// What the tools keep for one run of a job.
#[derive(Default)]
pub(super) struct Notes {
    pub taint: Option<Taint>,
    /// The instructions since its last empty poll.
    since_poll: u64,
    /// A debugger has stopped at its fault, which takes effect in its next turn.
    pub is_fault_seen: bool,
    /// The handle of the mmap for which it last took an external pointer.
    pub window_mmap: Option<u32>,
}

pub(super) fn notes(job: &mut Job) -> &mut Notes {
    in_slot(&mut job.context.debug)
}

/// What happens next.
pub(super) enum Pick {
    /// The job at this place among the ready ones runs, for so many steps that others can see.
    Job { place: usize, steps: u32 },
    /// The deferred work at this place is carried out.
    Work(usize),
}

/// What a trace calls a turn that ended so.
fn turn_name(stop: Stop) -> &'static str {
    match stop {
        Stop::Returned => "run, then return",
        Stop::Preempted | Stop::Interrupted => "run",
        Stop::Polled => "poll",
        Stop::Yielded => "run, then yield",
        Stop::Wait => "run, then wait",
        Stop::Rescheduled | Stop::Retriggered => "run, then reschedule",
        Stop::Finished => "run, then finish",
        Stop::Failed => "run, then fault",
    }
}

pub(super) fn deferred_count(core: &Core) -> usize {
    core.deferred.as_ref().map_or(0, Vec::len)
}

/// Carries out the deferred work at this place.
fn release_work(state: &mut State, place: usize) {
    if let Some(work) = state.core.deferred.as_mut().map(|deferred| deferred.remove(place)) {
        state.resume(work);
        take_events(state);
    }
}

pub(super) fn run_jobs(worker: &mut Worker, state: &mut Guard) {
    seed::IS_WORKER.set(true);
    loop {
        take_events(state);
        while tools(state).debugger.halt.is_some() {
            CHANGED.wait(state);
        }
        if let Some((dpa, cause)) = tools(state).debugger.overflow.take() {
            state.core.dpa.end_context(dpa, cause);
            run_pending(state);
            continue;
        }
        seed::between_bursts(state);
        let (tools, core) = split(state);
        let picked = tools.debugger.pick(core).or_else(|| tools.seed.as_mut()?.pick(core));
        let work_left = (deferred_count(core) > 0).then_some(Pick::Work(0));
        let (job, steps) = match picked.or(work_left) {
            Some(Pick::Job { place, steps }) => (core.dpa.scheduler.take_ready(place), steps),
            Some(Pick::Work(place)) => {
                release_work(state, place);
                continue;
            }
            None => (core.dpa.scheduler.next(0), u32::MAX),
        };
        match job {
            Some(job) => take_turn(worker, state, job, steps),
            None => worker.idle(state),
        }
    }
}

fn take_turn(worker: &mut Worker, state: &mut Guard, mut job: Box<Job>, steps: u32) {
    take_events(state);
    let before = job.hart.retired();
    let at_start = tools(state);
    if let Some(trace) = &mut at_start.trace {
        trace.begin_turn(&job);
    }
    let has_seed = at_start.seed.is_some();
    let mut stop = match is_strict() || has_seed || at_start.debugger.image.is_some() {
        true => step_through(state, &mut job, steps),
        false => worker.run(&mut job, Some(state), SLICE),
    };
    take_events(state);
    let (tools, core) = split(state);
    let is_empty_poll = matches!(stop, Stop::Polled | Stop::Yielded);
    // A turn that the seed cuts short is no sign of work: only many instructions between two polls are.
    let instructions = job.hart.retired() - before;
    let since_poll = &mut notes(&mut job).since_poll;
    *since_poll += instructions;
    if *since_poll > SHORT_TURN {
        core.dpa.scheduler.count_progress();
    }
    if *since_poll > SHORT_TURN || is_empty_poll {
        *since_poll = 0;
    }
    if let Some(seed) = tools.seed.as_mut().filter(|_| is_empty_poll) {
        seed.count_poll(core.dpa.scheduler.progress());
    }
    if let Some(trace) = &mut tools.trace {
        trace.end_turn(turn_name(stop), job.context.site, is_empty_poll);
    }
    stop = worker.apply_watchdog(&mut job, stop);
    if stop == Stop::Failed && tools.debugger.halts_at_fault(core, &mut job) {
        stop = Stop::Interrupted;
    }
    // The host must not find work held back that a card would have done at once.
    while !has_seed && deferred_count(&state.core) > 0 {
        release_work(state, 0);
    }
    worker.end_turn(state, job, stop, before);
}

/// Runs a job an instruction at a time, for at most so many `steps` that another job could see.
fn step_through(state: &mut Guard, job: &mut Job, mut steps: u32) -> Stop {
    if notes(job).is_fault_seen {
        return Stop::Failed;
    }
    let is_strict = is_strict();
    let ready_before = state.core.dpa.scheduler.ready_len();
    for _ in 0..SLICE / 8 {
        let (tools, core) = split(state);
        if tools.debugger.halts_before(job) {
            return Stop::Interrupted;
        }
        let effect = job.hart.effect(&job.program.code);
        let is_visible = match effect {
            Some(Effect::Memory { address, .. }) => !job.stack.contains(&address),
            other => other.is_some(),
        };
        // On a card, a thread that this job has just woken could run before the job's next step.
        let has_woken = tools.seed.is_some() && core.dpa.scheduler.ready_len() > ready_before;
        if is_visible && (steps == 0 || has_woken) {
            return Stop::Interrupted;
        }
        steps -= u32::from(is_visible);
        if is_strict {
            tools.strict.before_step(core, job, effect);
        }
        let Job { hart, context, program, .. } = job;
        let mut env = KernelEnv::new(context, program, 0, Some(state));
        let stop = hart.step(&program.code, &program.memory, &mut env).map(|exit| env.stop(exit));
        take_events(state);
        let (tools, core) = split(state);
        if is_strict && let Some(Effect::Call(number)) = effect {
            tools.strict.after_call(job, number);
        }
        if is_strict && let Some(stop) = stop {
            tools.strict.after_stop(core, job, stop);
        }
        let is_halted = tools.debugger.halts_after(job, stop);
        if let Some(stop) = stop.or(is_halted.then_some(Stop::Interrupted)) {
            return stop;
        }
    }
    Stop::Preempted
}
