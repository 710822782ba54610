//! Entries that the host starts itself: launched kernels and RPCs.

use dpa_linker::EntryKind;

use super::*;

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
    /// The kernel's packed arguments.
    pub arguments: Vec<u64>,
    /// How many threads run the kernel.
    pub threads: u32,
    /// The launch begins when this event has at least this value.
    pub after: Option<(Id<Event>, u64)>,
    /// What happens when the last thread is done.
    pub then: Option<(Id<Event>, Update)>,
}

/// A launch that waits for its event, or is running.
pub struct PendingLaunch {
    pub launch: Launch,
    pub base: Id<Dpa>,
    /// How many of its threads have not returned.
    pub unfinished: u32,
    /// Higher for a later launch.
    pub serial: u64,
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

    /// Begins a launch, or drops it if what it waited for will never be `met`.
    pub(super) fn end_wait_of_launch(&mut self, id: Id<PendingLaunch>, met: bool) {
        let Some(pending) = self.launches.find_mut(id) else { return };
        if !met {
            self.launches.remove(id).ok();
            return;
        }
        let arguments = std::mem::take(&mut pending.launch.arguments);
        let Launch { dpa, entry, threads, .. } = pending.launch;
        for index in 0..threads {
            let rank = Rank { index, count: threads };
            let start = Start { kind: JobKind::Launch(id), entry, rank, local_storage: 0 };
            self.start_job(dpa, start, &arguments);
        }
    }

    pub(super) fn launch_thread_returned(&mut self, id: Id<PendingLaunch>) {
        let Some(pending) = self.launches.find_mut(id) else { return };
        pending.unfinished -= 1;
        if pending.unfinished == 0
            && let Ok(finished) = self.launches.remove(id)
            && let Some((event, update)) = finished.launch.then
            && let Err(error) = self.event_update(event, update)
        {
            warn!("a kernel has finished, and its completion event cannot be updated: {error}");
        }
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
