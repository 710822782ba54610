//! Entries that the host starts itself: launched kernels and RPCs.

use std::time::Duration;

use dpa_linker::EntryKind;

use crate::ErrorKind::{BadState, InvalidValue, TimeOut};
use crate::error::warn;
use crate::event::Waiter;
use crate::exec::{Origin, Start};
use crate::explain::{Awaited, caution, is_strict};
use crate::state::{CHANGED, lock};
use crate::table::objects;
use crate::{Condition, Dpa, Event, Id, Result, State, Update, clock, settings};

/// The most threads of one launch.
pub const MAX_LAUNCH_THREADS: u32 = 128;
const MAX_THRESHOLD: u64 = 254;

/// A request to run a kernel on many threads.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The context.
    pub dpa: Id<Dpa>,
    /// The kernel's number in the image.
    pub entry: usize,
    /// Its packed arguments.
    pub arguments: Vec<u64>,
    /// How many threads run it.
    pub threads: u32,
    /// It begins when this event has at least this value.
    pub after: Option<(Id<Event>, u64)>,
    /// What happens when the last thread is done.
    pub then: Option<(Id<Event>, Update)>,
}

pub(crate) struct Running {
    launch: Launch,
    base: Id<Dpa>,
    unfinished: u32,
    /// Higher for a later launch.
    serial: u64,
}

pub(crate) struct Rpc {
    base: Id<Dpa>,
    result: Option<u64>,
}

objects!(Running = "launch", Rpc = "RPC");

impl State {
    /// Queues a launch, and returns at once.
    pub fn launch(&mut self, launch: Launch) -> Result<()> {
        let Launch { dpa, threads, after, then, .. } = launch;
        self.live_process(dpa)?;
        self.check_entry(dpa, launch.entry, EntryKind::Global)?;
        require!(
            InvalidValue,
            (1..=MAX_LAUNCH_THREADS).contains(&threads),
            "a launch has 1 to {MAX_LAUNCH_THREADS} threads, not {threads}"
        )?;
        then.map(|(event, _)| self.event_of(event, dpa).map(drop)).transpose()?;
        let mut wait = None;
        if let Some((event, threshold)) = after {
            require!(
                InvalidValue,
                threshold <= MAX_THRESHOLD,
                "a launch's threshold is at most {MAX_THRESHOLD}"
            )?;
            if self.event_of(event, dpa)?.value < threshold {
                wait = Some((event, Condition::Greater(threshold - 1, u64::MAX)));
            }
        }
        self.scheduler.progress += 1;
        let id = self.launches.insert(Running {
            serial: self.scheduler.progress,
            launch,
            base: self.base_of(dpa)?,
            unfinished: threads,
        })?;
        match wait {
            Some((event, condition)) => {
                self.events.get_mut(event)?.waiters.push((condition, Waiter::Launch(id)))
            }
            None => self.end_wait_of_launch(id, true),
        }
        Ok(())
    }

    /// Begins a launch, or drops it if what it waited for will never be `met`.
    pub(crate) fn end_wait_of_launch(&mut self, id: Id<Running>, met: bool) {
        let Some(running) = self.launches.find_mut(id) else { return };
        if !met {
            self.launches.remove(id).ok();
            return;
        }
        let arguments = std::mem::take(&mut running.launch.arguments);
        let Launch { dpa, entry, threads, .. } = running.launch;
        for rank in 0..threads {
            let start = Start {
                origin: Origin::Launch(id),
                entry,
                place: (rank, threads),
                local_storage: 0,
            };
            self.start_job(dpa, start, &arguments);
        }
    }

    pub(crate) fn launch_thread_returned(&mut self, id: Id<Running>) {
        let Some(running) = self.launches.find_mut(id) else { return };
        running.unfinished -= 1;
        if running.unfinished > 0 {
            return;
        }
        if let Some((event, _)) = running.launch.then {
            self.check_launch_order(id, event);
        }
        if let Ok(Running { launch: Launch { then: Some((event, update)), .. }, .. }) =
            self.launches.remove(id)
            && let Err(error) = self.event_update(event, update)
        {
            warn(format_args!(
                "a kernel has finished, and its completion event cannot be updated: {error}"
            ));
        }
    }

    /// In strict mode, cautions if the launch `id` updates an event that an earlier one waits for.
    pub(crate) fn check_launch_order(&self, id: Id<Running>, event: Id<Event>) {
        let (true, Some(later)) = (is_strict(), self.launches.find(id)) else { return };
        let waiters = self.events.find(event).into_iter().flat_map(|event| &event.waiters);
        let sleepers = waiters.filter_map(|(_, waiter)| match waiter {
            Waiter::Job(job) => job.launch(),
            Waiter::Launch(launch) => Some(*launch),
            Waiter::AsyncOps(_) => None,
        });
        let pollers = self.scheduler.jobs().filter(|job| job.polled() == event.raw());
        let is_earlier = |other: &Id<Running>| {
            self.launches
                .find(*other)
                .is_some_and(|it| it.base == later.base && it.serial < later.serial)
        };
        if let Some(earlier) =
            sleepers.chain(pollers.filter_map(|job| job.launch())).find(is_earlier)
        {
            caution(format!(
                "{} waits for {event}, which {} updates. That launch is later, and one owner reports \
                 that a card holds a launch back until the one before has returned",
                self.name_launch(earlier),
                self.name_launch(id)
            ));
        }
    }

    pub(crate) fn name_launch(&self, id: Id<Running>) -> String {
        let entry =
            self.launches.get(id).ok().and_then(|it| self.entry_name(it.base, it.launch.entry));
        format!("the launch of `{}`", entry.unwrap_or("?"))
    }

    /// The handles that a launch which has not begun will have, among other numbers.
    pub(crate) fn words_of_launch(&self, id: Id<Running>) -> Vec<u64> {
        let Ok(Running { launch, base, .. }) = self.launches.get(id) else { return Vec::new() };
        let words =
            launch.arguments.iter().copied().chain(launch.then.map(|(event, _)| event.raw()));
        self.process(*base).map(|it| it.program.with_pointees(words.collect())).unwrap_or_default()
    }

    pub(crate) fn rpc_returned(&mut self, id: Id<Rpc>, result: u64) {
        if let Some(rpc) = self.rpcs.find_mut(id) {
            rpc.result = Some(result);
            CHANGED.notify_all();
        }
    }

    /// Ends all that runs, or waits to run, on the base context `base`.
    pub(crate) fn end_kernels(&mut self, base: Id<Dpa>) {
        self.cancel(|theirs, _| theirs == base);
        self.launches.retain(|running| running.base != base);
        self.rpcs.retain(|rpc| rpc.base != base || rpc.result.is_some());
        CHANGED.notify_all();
    }
}

/// Runs an RPC, and waits for its result. As on a card, one that takes too long is left running.
pub fn rpc(dpa: Id<Dpa>, entry: usize, arguments: &[u64]) -> Result<u64> {
    let limit = settings()?.rpc_timeout;
    let mut state = lock()?;
    state.live_process(dpa)?;
    let name = state.check_entry(dpa, entry, EntryKind::Rpc)?.name.clone();
    let base = state.base_of(dpa)?;
    let id = state.rpcs.insert(Rpc { base, result: None })?;
    state.start_job(
        dpa,
        Start { origin: Origin::Rpc(id), entry, place: (0, 1), local_storage: 0 },
        arguments,
    );

    let deadline = clock::now() + limit;
    state.note_wait(Awaited::Rpc, true);
    state.begin_burst(true);
    while state.rpcs.get(id).is_ok_and(|rpc| rpc.result.is_none())
        && let Some(left) = deadline.checked_duration_since(clock::now())
    {
        CHANGED.wait_for(&mut state, left.max(Duration::from_millis(1)));
    }
    state.end_wait();
    match state.rpcs.remove(id).map(|rpc| rpc.result) {
        Ok(Some(result)) => Ok(result),
        Ok(None) => Err(TimeOut.because(format!(
            "`{name}` has not returned after {limit:?}, and is left running. DPA_EMU_RPC_TIMEOUT sets this limit"
        ))),
        Err(_) => state.check_alive(dpa).and(Err(BadState.because(format!("{base} was stopped during `{name}`")))),
    }
}
