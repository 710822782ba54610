//! Entries that the host starts itself: launched kernels and RPCs.

use dpa_linker::EntryKind;

use super::*;

/// The most threads of one launch.
pub const MAX_LAUNCH_THREADS: u32 = 128;
/// While a context runs this many launched threads, further launches wait in order for some to end.
const USUAL_THREADS: u32 = 1024;
/// Never more than this many run, so that there are stacks left for RPCs and DPA threads.
const MOST_THREADS: u32 = 45_056;
const MAX_THRESHOLD: u64 = 254;

/// A request to run a kernel on many threads.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The context.
    pub dpa: Id<Dpa>,
    /// The kernel's number in the image.
    pub entry: usize,
    /// The kernel's packed arguments.
    pub arguments: Vec<u64>,
    /// How many threads run the kernel.
    pub threads: u32,
    /// The launch begins when this event has at least this value.
    pub after: Option<(Id<Event>, u64)>,
    /// What happens when the last thread is done.
    pub then: Option<(Id<Event>, Update)>,
}

/// A launch that waits for its event or for room, or is running.
pub struct PendingLaunch {
    pub launch: Launch,
    pub base: Id<Dpa>,
    /// How many of its threads have not returned.
    pub unfinished: u32,
    /// Higher for a later launch.
    pub serial: u64,
}

/// The launches of one context that are free to begin and have no room, and so no stacks yet.
#[derive(Default)]
pub(super) struct LaunchQueue {
    waiting: VecDeque<Id<PendingLaunch>>,
    /// How many launched threads have begun and not returned.
    running: u32,
    /// Whether one has returned since the last [`Accelerator::admit_launches_if_stuck`].
    has_moved: bool,
}

pub struct Rpc {
    base: Id<Dpa>,
    result: Option<u64>,
}

objects!(PendingLaunch = "launch", Rpc = "RPC");

impl Accelerator {
    /// Queues a launch, and returns at once.
    pub fn launch(&mut self, launch: Launch) -> Result<()> {
        let Launch { dpa, threads, after, then, .. } = launch;
        self.live_process(dpa)?;
        self.check_entry(dpa, launch.entry, EntryKind::Global)?;
        let why = format_args!("a launch has 1 to {MAX_LAUNCH_THREADS} threads, not {threads}");
        InvalidValue.unless((1..=MAX_LAUNCH_THREADS).contains(&threads), why)?;
        if let Some((event, _)) = then {
            self.event_of(event, dpa)?;
        }
        let mut must_wait = false;
        if let Some((event, threshold)) = after {
            let why = format_args!("a launch's threshold is at most {MAX_THRESHOLD}");
            InvalidValue.unless(threshold <= MAX_THRESHOLD, why)?;
            must_wait = self.event_of(event, dpa)?.value < threshold;
        }
        self.scheduler.count_progress();
        let (serial, base) = (self.scheduler.progress(), self.base_of(dpa)?);
        let id =
            self.launches.insert(PendingLaunch { serial, launch, base, unfinished: threads })?;
        observe::emit(|| observe::Event::HostStarted(id.raw()));
        if let Some((event, threshold)) = after.filter(|_| must_wait) {
            let condition = Condition::Greater(threshold - 1, u64::MAX);
            self.events.get_mut(event)?.waiters.push((condition, Waiter::Launch(id)));
        } else {
            self.end_wait_of_launch(id, true);
        }
        Ok(())
    }

    /// Lets a launch begin when there is room, or drops it if what it waited for will never be `met`.
    pub(super) fn end_wait_of_launch(&mut self, id: Id<PendingLaunch>, met: bool) {
        let Some(&PendingLaunch { base, .. }) = self.launches.find(id) else { return };
        match self.dpas.process_of(base).filter(|_| met) {
            Some(process) => process.launches.waiting.push_back(id),
            None => drop(self.launches.remove(id)),
        }
        while self.begin_next_launch(base, USUAL_THREADS) {}
    }

    /// Begins a context's oldest waiting launch, if no more than `limit` threads run then.
    fn begin_next_launch(&mut self, base: Id<Dpa>, limit: u32) -> bool {
        let Some(queue) = self.dpas.process_of(base).map(|process| &mut process.launches) else {
            return false;
        };
        let Some(&id) = queue.waiting.front() else { return false };
        let Some(pending) = self.launches.find_mut(id) else {
            return queue.waiting.pop_front().is_some();
        };
        let Launch { dpa, entry, threads, .. } = pending.launch;
        if queue.running + threads > limit {
            return false;
        }
        queue.waiting.pop_front();
        queue.running += threads;
        let arguments = std::mem::take(&mut pending.launch.arguments);
        for index in 0..threads {
            let rank = Rank { index, count: threads };
            let start = Start { kind: JobKind::Launch(id), entry, rank, local_storage: 0 };
            self.start_job(dpa, start, &arguments);
        }
        true
    }

    /// Begins up to `count` more launches in each context where no launched thread has returned since the last call.
    ///
    /// The threads that run may be waiting for a later launch.
    pub fn admit_launches_if_stuck(&mut self, count: usize) {
        for base in self.dpa_ids() {
            let process = self.dpas.process_of(base);
            if process.is_some_and(|process| !std::mem::take(&mut process.launches.has_moved)) {
                (0..count).take_while(|_| self.begin_next_launch(base, MOST_THREADS)).count();
            }
        }
    }

    pub(super) fn launch_thread_returned(&mut self, id: Id<PendingLaunch>) {
        let Some(pending) = self.launches.find_mut(id) else { return };
        let base = pending.base;
        pending.unfinished -= 1;
        if pending.unfinished == 0
            && let Ok(finished) = self.launches.remove(id)
            && let Some((event, update)) = finished.launch.then
            && let Err(error) = self.event_update(event, update)
        {
            warn!("a kernel has finished, and its completion event cannot be updated: {error}");
        }
        if let Some(process) = self.dpas.process_of(base) {
            process.launches.running -= 1;
            process.launches.has_moved = true;
        }
        while self.begin_next_launch(base, USUAL_THREADS) {}
    }

    pub fn pending_launch(&self, id: Id<PendingLaunch>) -> Option<&PendingLaunch> {
        self.launches.find(id)
    }

    pub(crate) fn name_launch(&self, id: Id<PendingLaunch>) -> String {
        let pending = self.launches.find(id);
        let entry = pending.and_then(|pending| self.entry_name(pending.base, pending.launch.entry));
        format!("the launch of `{}`", entry.unwrap_or("?"))
    }

    /// Queues a run of an RPC. Returns its handle and its name.
    pub fn rpc_begin(
        &mut self,
        dpa: Id<Dpa>,
        entry: usize,
        arguments: &[u64],
    ) -> Result<(Id<Rpc>, String)> {
        self.live_process(dpa)?;
        let name = self.check_entry(dpa, entry, EntryKind::Rpc)?.name.clone();
        let id = self.rpcs.insert(Rpc { base: self.base_of(dpa)?, result: None })?;
        let start = Start { kind: JobKind::Rpc(id), entry, rank: Rank::ALONE, local_storage: 0 };
        observe::emit(|| observe::Event::HostStarted(id.raw()));
        self.start_job(dpa, start, arguments);
        Ok((id, name))
    }

    pub fn is_rpc_running(&self, id: Id<Rpc>) -> bool {
        self.rpcs.find(id).is_some_and(|rpc| rpc.result.is_none())
    }

    /// Forgets an RPC, and gives its result if it has returned. Fails if its context has ended it.
    pub fn rpc_end(&mut self, id: Id<Rpc>) -> Result<Option<u64>> {
        Ok(self
            .rpcs
            .remove(id)?
            .result
            .inspect(|_| observe::emit(|| observe::Event::HostSaw(id.raw()))))
    }

    pub(super) fn rpc_returned(&mut self, id: Id<Rpc>, result: u64) {
        if let Some(rpc) = self.rpcs.find_mut(id) {
            rpc.result = Some(result);
            CHANGED.notify_all();
        }
    }

    /// Ends all that runs, or waits to run, on the base context `base`.
    pub(super) fn end_kernels(&mut self, base: Id<Dpa>) {
        self.cancel(|other, _| other == base);
        self.launches.retain(|pending| pending.base != base);
        self.rpcs.retain(|rpc| rpc.base != base || rpc.result.is_some());
        CHANGED.notify_all();
    }
}
