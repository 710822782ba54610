//! The worker of an instrumented run: with strict mode, a seed, a trace or a debugger.
//!
//! It is the only worker, and keeps the lock through each turn.

use dpa_linker::DeviceCall as Call;
use dpa_rv64::Verdict;

use super::device_time::Activity;
use super::step::Step;
use super::strict::Run;
use super::{Tools, seed, split, take_events, tools};
use crate::base::clock;
use crate::base::lock::CHANGED;
use crate::base::report::is_strict;
use crate::device::{Core, Guard, State, run_pending};
use crate::dpa::{Job, Stop};
use crate::exec::{KernelEnv, SHORT_TURN, SLICE, Worker};

/// What the tools keep for one run of a job.
#[derive(Default)]
pub(super) struct Notes {
    strict: Option<Box<Run>>,
    activity: Activity,
    /// The instructions since its last empty poll.
    since_poll: u64,
    /// A debugger has stopped at its fault, which takes effect in its next turn.
    pub is_fault_seen: bool,
    /// Its spin detector has yet to give a verdict.
    is_watched: bool,
    /// The instructions of this run, and their count when the detector was last started for no other reason.
    instructions: u64,
    watched_at: u64,
}

/// A job is watched for a spin that its code does not show, such as an unoptimised one, whenever its
/// count of instructions has doubled, and within these bounds on the interval.
const WATCH_INTERVALS: (u64, u64) = (1 << 12, 1 << 20);

#[inline(always)]
pub(super) fn notes(job: &mut Job) -> &mut Notes {
    job.context.debug.get_or_default()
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
    worker.is_time_charged_outside = is_strict() || has_seed || at_start.debugger.image.is_some();
    let mut stop = match worker.is_time_charged_outside {
        true => take_stepped_turn(worker, state, &mut job, steps),
        false => {
            let stop = worker.run_slice(state, &mut job);
            worker.apply_watchdog(&mut job, stop)
        }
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
    if stop == Stop::Failed && tools.debugger.halts_at_fault(core, &mut job) {
        stop = Stop::Interrupted;
    }
    // The host must not find work held back that a card would have done at once.
    while !has_seed && deferred_count(&state.core) > 0 {
        release_work(state, 0);
    }
    worker.end_turn(state, job, stop, before);
}

/// Gives a job a turn in which the tools see each instruction that concerns them, and charges it the time that a card would have taken.
fn take_stepped_turn(worker: &Worker, state: &mut Guard, job: &mut Job, steps: u32) -> Stop {
    if notes(job).is_fault_seen {
        return Stop::Failed;
    }
    let (run, mut activity) = (notes(job).strict.take(), std::mem::take(&mut notes(job).activity));
    let (tools, core) = split(state);
    let mut run = is_strict().then(|| tools.strict.begin_turn(core, job, run));
    let (began, before) = (clock::now(), job.hart.retired());
    let stop = step_through(state, job, run.as_deref_mut(), &mut activity, steps);
    let (instructions, computing_turns) =
        (job.hart.retired() - before, &mut split(state).0.computing_turns);
    let (time, is_waiting) = activity.end_turn(job, stop, instructions, began, computing_turns);
    if let Some(run) = &mut run {
        split(state).0.strict.end_turn(job, run, stop, is_waiting);
    }
    let notes = notes(job);
    (notes.strict, notes.activity) = (run, activity);
    notes.instructions += instructions;
    let interval = notes.watched_at.clamp(WATCH_INTERVALS.0, WATCH_INTERVALS.1);
    if notes.instructions >= notes.watched_at + interval
        && !notes.is_watched
        && !split(state).0.debugger.is_attached
    {
        (notes.watched_at, notes.is_watched) = (notes.instructions, true);
        job.spin.reset();
    }
    worker.charge(job, time, stop)
}

#[inline(always)]
fn execute(Job { hart, context, program, .. }: &mut Job, held: Option<&mut Guard>) -> Option<Stop> {
    let mut env = KernelEnv::new(context, program, 0, held);
    hart.step(&program.code, &program.memory, &mut env).map(|exit| env.stop(exit))
}

/// Shows the job's next instruction to its spin detector. The start and the end of a spin are progress.
fn is_spinning(core: &mut Core, job: &mut Job) -> bool {
    let was_spinning = job.context.spins_on.is_some();
    let verdict = job.watch_for_spin();
    notes(job).is_watched = verdict != Verdict::Works;
    if was_spinning != job.context.spins_on.is_some() {
        core.dpa.scheduler.note_progress();
    }
    matches!(verdict, Verdict::Spins(_))
}

/// Runs a job an instruction at a time, for at most so many `steps` that another job could see.
fn step_through(
    state: &mut Guard,
    job: &mut Job,
    mut run: Option<&mut Run>,
    activity: &mut Activity,
    mut steps: u32,
) -> Stop {
    let ready_before = state.core.dpa.scheduler.ready_len();
    let (mut budget, mut is_watched) = (SLICE / 8, notes(job).is_watched);
    while budget > 0 {
        let (Tools { strict, idioms, debugger, seed, .. }, core) = split(state);
        let is_unattended = !debugger.is_attached && !is_watched;
        // A seed must cut a turn at the same instruction each time, whatever has been compiled.
        let compiled = run
            .as_deref_mut()
            .filter(|run| is_unattended && seed.is_none() && run.can_run_compiled(job));
        let steps_all = compiled.is_none();
        if let Some(run) = compiled {
            let before = job.hart.retired();
            strict.run_compiled(idioms, job, run, activity, budget);
            match budget.checked_sub(job.hart.retired() - before) {
                Some(left @ 1..) => budget = left,
                _ => break,
            }
            // Most of what compiled code leaves are device calls, which concern few of the checks.
            if let Some(call) = Step::call_of(job) {
                budget -= 1;
                strict.before_call(core, job, run, call);
                match execute_visible(state, job, Some(run), Some(call)) {
                    Some(stop) => return stop,
                    None => continue,
                }
            }
        }
        let mut step = Step::of(job);
        budget -= 1;
        // Most instructions touch only the job's registers and its stack, and need nothing of the device.
        while steps_all && is_unattended && budget > 0 && step.is_private() {
            activity.observe(idioms, job, &step);
            if let Some(run) = &mut run {
                strict.follow_taint(job, run);
            }
            if let Some(stop) = execute(job, None) {
                run.into_iter().for_each(|run| strict.after_stop(core, job, run, stop));
                return stop;
            }
            (step, budget) = (Step::of(job), budget - 1);
        }
        // On a card, a thread that this job has just woken could run before the job's next step.
        let has_woken = seed.is_some() && core.dpa.scheduler.ready_len() > ready_before;
        if debugger.is_attached && debugger.halts_before(job)
            || step.is_visible() && (steps == 0 || has_woken)
        {
            return Stop::Interrupted;
        }
        let was_watched = is_watched;
        if was_watched {
            if is_spinning(core, job) {
                return Stop::Polled;
            }
            is_watched = notes(job).is_watched;
        }
        steps -= u32::from(step.is_visible());
        let rounds = activity.observe(idioms, job, &step);
        if rounds > 0 && !was_watched && !debugger.is_attached {
            job.spin.reset();
            (notes(job).is_watched, is_watched) = (true, true);
        }
        if let Some(run) = &mut run {
            strict.before_step(core, idioms, job, run, &step, rounds);
        }
        if let Some(stop) = execute_visible(state, job, run.as_deref_mut(), step.call) {
            return stop;
        }
    }
    Stop::Preempted
}

/// Executes an instruction that the tools have been shown, and shows them what it has done.
#[inline(always)]
fn execute_visible(
    state: &mut Guard,
    job: &mut Job,
    mut run: Option<&mut Run>,
    call: Option<(Call, u64)>,
) -> Option<Stop> {
    let stop = execute(job, Some(state));
    take_events(state);
    let (tools, core) = split(state);
    if let (Some(run), Some(call)) = (&mut run, call) {
        tools.strict.after_call(core, job, run, call, stop);
    }
    if let (Some(run), Some(stop)) = (&mut run, stop) {
        tools.strict.after_stop(core, job, run, stop);
    }
    let is_halted = tools.debugger.halts_after(job, stop);
    stop.or(is_halted.then_some(Stop::Interrupted))
}
