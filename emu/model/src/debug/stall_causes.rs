//! Describes a stalled device, and finds the likely cause of the stall.

use std::sync::atomic::Ordering::Relaxed;

use dpa_linker::layout::STACK_SIZE;
use dpa_rv64::Protection;

use crate::base::prelude::*;
use crate::device::{Awaited, Core, State};
use crate::dpa::{Accelerator, Condition, Event, Job, Program, STACKS, Waiter, window};
use crate::host::Engine;

/// The search for a cycle is among this many waiters.
const MOST_PARTIES: usize = 512;

/// Who waits for what, when the host waits for `awaited`.
pub(super) fn describe(State { core, libraries, .. }: &State, awaited: &[Awaited]) -> StallReport {
    let dpa = &core.dpa;
    let mut report = StallReport::default();
    report.list("host thread", awaited.iter(), |&wait| describe_host(core, wait));
    report.list("kernel that polls", dpa.scheduler.jobs(), |job| describe_poller(dpa, job));
    report.list("waiter", waiters(dpa), |(id, condition, waiter)| {
        format!("{} {}", name_waiter(dpa, waiter), describe_event_wait(dpa, id, Some(condition)))
    });
    for &wait in awaited {
        if let Awaited::Engine(id) = wait
            && core.host.find_engine(id).is_some_and(Engine::withholds_events)
        {
            report.add_cause(Cause::NotCleared, || {
                format!("{id} has fired its notification, and reports nothing until doca_pe_clear_notification clears that")
            });
        }
    }
    core.host.describe(&mut report);
    dpa.describe(&mut report);
    libraries.iter().for_each(|library| library.describe(core, &mut report));
    if let Some(cycle) = find_cycle(dpa, awaited) {
        report.add_cause(Cause::Cycle, || cycle);
    }
    report
}

fn waiters(dpa: &Accelerator) -> impl Iterator<Item = (Id<Event>, Condition, &Waiter)> {
    dpa.events().flat_map(|(id, event)| {
        event.waiters().iter().map(move |(condition, waiter)| (id, *condition, waiter))
    })
}

fn name_job(job: &Job) -> String {
    format!("{} at {}", job.name(), job.place())
}

fn name_waiter(dpa: &Accelerator, waiter: &Waiter) -> String {
    match waiter {
        Waiter::Job(job) => name_job(job),
        Waiter::Launch(id) => dpa.name_launch(*id),
        Waiter::AsyncOps(id) => id.to_string(),
    }
}

fn describe_spin(job: &Job, address: u64) -> String {
    if window::contains(address) {
        return "spins on host memory, whose changes it sees only after a window read invalidation"
            .into();
    }
    let word = words(&job.program, address / 8 * 8, 8).next();
    let value = word.map_or(String::new(), |word| format!(", whose word holds {word:#x}"));
    format!("spins on the memory at {address:#x}{value}")
}

fn describe_poller(dpa: &Accelerator, job: &Job) -> String {
    let event = Id::from_raw(job.context.polled);
    let what = match job.context.polled {
        0 => {
            job.context.spins_on.map_or("only yields".into(), |address| describe_spin(job, address))
        }
        _ if dpa.find_event(event).is_some() => describe_event_wait(dpa, event, None),
        raw => format!("polls {}, which is empty", name_of_handle(raw)),
    };
    format!("{} {what}", name_job(job))
}

fn describe_host(Core { dpa, host, .. }: &Core, awaited: Awaited) -> String {
    let in_flight = |id| host.engine_in_flight(id).unwrap_or(0);
    let what = match awaited {
        Awaited::Event(id, condition) => describe_event_wait(dpa, id, condition),
        Awaited::Rpc => "waits for an RPC to return".into(),
        Awaited::Engine(id) => format!("waits on {id}, with {} tasks in flight", in_flight(id)),
        Awaited::Heap(id, address) => format!("polls the memory of {id} at {address:#x}"),
    };
    format!("the host {what}")
}

fn describe_event_wait(dpa: &Accelerator, id: Id<Event>, condition: Option<Condition>) -> String {
    let value = dpa.find_event(id).map_or(0, Event::value);
    match condition {
        Some(condition) => format!("waits for {id} to be {condition}, and it is {value}"),
        None => format!("polls {id}, which is {value}"),
    }
}

/// The words of a range, as far as it can be read.
fn words(program: &Program, address: u64, len: u64) -> impl Iterator<Item = u64> {
    (0..len / 8).map_while(move |index| {
        let bytes = program.memory.bytes(address.wrapping_add(8 * index), 8, Protection::Read)?;
        Some(bytes.word()?.load(Relaxed))
    })
}

/// `values`, and the start of what each may point to.
fn with_pointees(program: &Program, values: Vec<u64>) -> Vec<u64> {
    let pointees: Vec<_> = values.iter().flat_map(|&value| words(program, value, 256)).collect();
    [values, pointees].concat()
}

/// A job's saved registers, stack and arguments, and the first words of what they point to.
pub(super) fn reachable_words(job: &Job) -> Vec<u64> {
    let (registers, sp) = (job.hart.registers.all(), job.hart.registers.sp());
    let saved = registers[8..10].iter().chain(&registers[18..28]).copied();
    let stack = words(&job.program, sp, job.stack.end.saturating_sub(sp).min(STACK_SIZE));
    let values = saved.chain(stack).chain([job.context.argument, job.context.start.local_storage]);
    with_pointees(&job.program, values.filter(|value| !STACKS.contains(value)).collect())
}

/// The handles that a waiter holds, or that a launch will have once it begins, among other numbers.
fn words_of_waiter(dpa: &Accelerator, waiter: &Waiter) -> Option<Vec<u64>> {
    let pending = match waiter {
        Waiter::Job(job) => return Some(reachable_words(job)),
        Waiter::Launch(id) => dpa.pending_launch(*id)?,
        Waiter::AsyncOps(_) => return None,
    };
    let then = pending.launch.then.map(|(event, _)| event.raw());
    let values = pending.launch.arguments.iter().copied().chain(then);
    Some(with_pointees(dpa.program(pending.base).ok()?, values.collect()))
}

/// A kernel or a host thread that waits for a sync event.
struct Party<'a> {
    /// Only the parties of a cycle are named, since finding a kernel's source line is slow.
    name: Box<dyn Fn() -> String + 'a>,
    awaits: Id<Event>,
    /// The raw handles that it could use, among other numbers.
    holds: Vec<u64>,
}

/// Finds waits on sync events that each only another of them could end.
///
/// Nothing says who will update an event, so a kernel is suspected of it if it holds the handle.
fn find_cycle(dpa: &Accelerator, awaited: &[Awaited]) -> Option<String> {
    let blocked = waiters(dpa).map(|(awaits, _, waiter)| {
        let holds = words_of_waiter(dpa, waiter).unwrap_or_default();
        Party { name: Box::new(move || name_waiter(dpa, waiter)), awaits, holds }
    });
    let pollers = dpa.scheduler.jobs().map(|job| {
        let awaits = Id::from_raw(job.context.polled);
        Party { name: Box::new(move || name_job(job)), awaits, holds: reachable_words(job) }
    });
    let kernels = blocked.chain(pollers).filter(|party| dpa.find_event(party.awaits).is_some());
    let mut parties: Vec<_> = kernels.take(MOST_PARTIES).collect();
    let kernel_count = parties.len();
    for awaited in awaited {
        let &Awaited::Event(awaits, _) = awaited else { continue };
        let own = dpa.events().filter(|(_, event)| event.is_published_by_host());
        let holds = own.map(|(id, _)| id.raw()).collect();
        parties.push(Party { name: Box::new(|| "the host".into()), awaits, holds });
    }
    // The host could update most events, so it is the last to be suspected.
    let cycle = [&parties[..kernel_count], &parties].into_iter().find_map(|parties| {
        let mut seen = vec![false; parties.len()];
        (0..parties.len()).find_map(|start| search(parties, &mut seen, &[], start))
    })?;
    let step = |&at: &usize| format!("{} waits for {}", (parties[at].name)(), parties[at].awaits);
    let steps = cycle.iter().map(step).collect::<Vec<_>>().join("; ");
    Some(format!(
        "a cycle of waits, in which each could update what the one before awaits: {steps}"
    ))
}

/// A depth-first search from the party `at`, to which `path` leads. It returns the parties of a cycle.
fn search(parties: &[Party], seen: &mut [bool], path: &[usize], at: usize) -> Option<Vec<usize>> {
    if std::mem::replace(&mut seen[at], true) {
        return path.iter().position(|&index| index == at).map(|start| path[start..].to_vec());
    }
    let path = [path, &[at]].concat();
    let event = parties[at].awaits;
    let could_update = |other: &Party| other.awaits != event && other.holds.contains(&event.raw());
    let mut suspects = (0..parties.len()).filter(|&other| could_update(&parties[other]));
    suspects.find_map(|next| search(parties, seen, &path, next))
}
