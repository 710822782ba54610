//! Strict mode, seeds, stall reports, traces, profiles and GDB.
//!
//! The lower layers know nothing of these. They emit [`Event`]s, which [`take_events`] hands to each tool.

mod cautions;
mod debugger;
mod device_time;
mod gdb;
mod idioms;
mod in_flight;
mod ownership;
mod profile;
mod race;
mod range_filter;
mod seed;
mod stall;
mod stall_causes;
mod step;
mod stepping;
mod strict;
mod trace;

pub use profile::finish as finish_profile;
pub use seed::{await_burst, begin_burst};

use crate::base::observe::{self, Event};
use crate::base::prelude::*;
use crate::base::report::is_strict;
use crate::device::{Core, State};
use crate::dpa::Dpa;
use crate::exec::Worker;

#[derive(Default)]
struct Tools {
    /// Empty between two dispatches, and kept so as not to be allocated again.
    events: Vec<Event>,
    stall: stall::Stall,
    strict: strict::Strict,
    idioms: idioms::Idioms,
    /// How many stepped turns have gone to jobs that were computing.
    computing_turns: u64,
    seed: Option<seed::Seed>,
    trace: Option<trace::Trace>,
    debugger: debugger::Debugger,
}

#[inline(always)]
fn tools(state: &mut State) -> &mut Tools {
    state.debug.get_or_default()
}

#[inline(always)]
fn split(state: &mut State) -> (&mut Tools, &mut Core) {
    (state.debug.get_or_default(), &mut state.core)
}

fn save_trace(state: &mut State) {
    if let Some(trace) = &mut tools(state).trace {
        trace.save();
    }
}

/// Sets up what the settings ask for, when a device is opened.
pub fn start(state: &mut State) -> Result<()> {
    let settings = settings()?;
    let (tools, core) = split(state);
    if settings.is_instrumented() && !observe::is_on() {
        tools.trace = settings.trace.as_deref().map(trace::Trace::open).transpose()?;
        tools.seed = settings.seed.map(seed::Seed::new);
        core.deferred = (settings.is_strict || settings.seed.is_some()).then(Vec::new);
        observe::switch_on();
    }
    tools.stall.start()
}

/// Starts a DPA context, with the workers and the GDB server that the settings ask for.
pub fn start_dpa(state: &mut State, id: Id<Dpa>) -> Result<()> {
    let settings = settings()?;
    let (Tools { debugger, .. }, Core { dpa, .. }) = split(state);
    match settings.is_instrumented() {
        true => dpa.scheduler.start(1, |n| Worker::spawn(n, stepping::run_jobs))?,
        false => dpa.scheduler.start(settings.workers, |n| Worker::spawn(n, Worker::run_jobs))?,
    }
    profile::start()?;
    dpa.dpa_start(id)?;
    if let Some(port) = settings.gdb.filter(|_| debugger.image.is_none()) {
        let image = dpa.program(id)?.image.clone();
        gdb::listen(debugger, port, image).or_else(|error| dpa.dpa_stop(id).and(Err(error)))?;
    }
    if settings.is_strict {
        cautions::check_context_count(&state.core);
    }
    Ok(())
}

/// Gives the tools what has happened since the last call.
#[inline]
pub fn take_events(state: &mut State) {
    if observe::has_events() {
        dispatch_events(state);
    }
}

fn dispatch_events(State { core, libraries, debug, .. }: &mut State) {
    let (Tools { events, strict, trace, debugger, .. }, is_strict) =
        (debug.get_or_default(), is_strict());
    observe::take(events);
    for event in &*events {
        if is_strict {
            strict.on_event(core, libraries, event);
        }
        if let Some(trace) = trace {
            trace.on_event(event);
        }
        if let Event::Overflowed { dpa, cause } = event {
            debugger.halt_at_overflow(core, Id::from_raw(*dpa), cause.clone());
        }
    }
    events.clear();
}

/// The report of the stall that the device is in, if it is in one.
pub fn stall_report(state: &State) -> Option<&str> {
    state.debug.get::<Tools>()?.stall.report.as_deref()
}

/// How many there are of each kind of object that the program must destroy itself.
pub fn census(state: &State) -> impl Iterator<Item = (&'static str, usize)> {
    let State { core, libraries, .. } = state;
    let own =
        core.functions.census().into_iter().chain([core.mmaps.census()]).chain(core.dpa.census());
    let libraries = libraries.iter().flat_map(|library| library.census());
    own.chain(libraries).chain(core.host.census()).chain(core.bufs.census())
}

/// Runs when the program has done all its own clean-up.
pub fn at_exit(state: &mut State) {
    take_events(state);
    save_trace(state);
    tools(state).strict.at_exit();
    let leaks = census(state).filter(|&(_, count)| count > 0);
    let leaks: Vec<_> = leaks.map(|(kind, count)| format!("{kind} ({count})")).collect();
    if is_strict() && !leaks.is_empty() {
        finding!("the program ends without destroying these: {}", leaks.join(", "));
    }
    report::exit_if_findings();
}
