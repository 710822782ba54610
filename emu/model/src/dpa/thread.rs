//! DPA threads, which enter their function anew each time that they are woken.

use dpa_linker::EntryKind;

use super::*;

const MAX_THREADS: usize = 16_384;
const NOT_RUN: &str = "was started but never run: call doca_dpa_thread_run";
const WOKEN_EARLY: &str = "was woken before it was run, so the wake-up is lost";
const NOT_TRIGGERED: &str =
    "was run but never triggered: only a completion or a notification enters a thread";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    /// The host has not let the thread run yet.
    #[default]
    NotRun,
    Asleep,
    Active,
    /// Active, and woken meanwhile: the thread runs again when it reschedules.
    WokenAgain,
    Finished,
}

/// A DPA thread.
#[derive(Default)]
pub struct Thread {
    pub(super) owner: Id<Dpa>,
    pub(super) started: bool,
    /// The thread's place in its group.
    pub(super) rank: Option<Rank>,
    _dpa_use: Option<Use>,
    pub(super) users: Users,
    phase: Phase,
    /// Where the thread last called the device before it slept or finished, if it has ever run.
    last_site: Option<u32>,
    /// The number of the thread's entry in the image, and its argument.
    pub function: Option<(usize, u64)>,
    /// The address of the thread's local storage, or 0.
    pub local_storage: u64,
    /// The affinity that pins the thread.
    pub affinity: Option<Id<Affinity>>,
    /// The execution unit that the affinity named.
    pub(crate) unit: Option<u32>,
    /// A completion queue has tried to wake the thread before the host let it run.
    was_woken_early: bool,
}

objects!(Thread = "thread");

impl Accelerator {
    pub fn thread_create(&mut self, owner: Id<Dpa>) -> Result<Id<Thread>> {
        let count = self.live_process(owner)?.threads;
        require!(NoMemory, count < MAX_THREADS, "a DPA context has at most {MAX_THREADS} threads")?;
        let _dpa_use = Some(self.add_user(owner, self.threads.next_id())?);
        let id = self.threads.insert(Thread { owner, _dpa_use, ..Thread::default() })?;
        self.process_mut(owner)?.threads += 1;
        Ok(id)
    }

    pub fn thread(&self, id: Id<Thread>) -> Result<&Thread> {
        self.threads.get(id)
    }

    pub fn thread_set_function(&mut self, id: Id<Thread>, entry: usize, arg: u64) -> Result<()> {
        let found = self.check_entry(self.threads.get(id)?.owner, entry, EntryKind::Global)?;
        let why = "takes more than the one 64-bit argument of a thread";
        require!(InvalidValue, found.packed_words() <= 1, "`{}` {why}", found.name)?;
        self.threads.unstarted(id)?.function = Some((entry, arg));
        Ok(())
    }

    pub fn thread_set_local_storage(&mut self, id: Id<Thread>, address: u64) -> Result<()> {
        self.threads.unstarted(id)?.local_storage = address;
        Ok(())
    }

    /// Records the affinity. The software device schedules a pinned thread as any other.
    pub fn thread_set_affinity(&mut self, id: Id<Thread>, affinity: Id<Affinity>) -> Result<()> {
        let (unit, thread) = (self.affinity_get(affinity)?, self.threads.unstarted(id)?);
        (thread.affinity, thread.unit) = (Some(affinity), Some(unit));
        Ok(())
    }

    pub fn thread_owner(&self, id: Id<Thread>) -> Result<Id<Dpa>> {
        Ok(self.threads.get(id)?.owner)
    }

    /// A number that no other started thread has.
    pub fn thread_number(&mut self, id: Id<Thread>) -> Result<u32> {
        self.threads.started(id).map(|_| id.index() as u32)
    }

    /// Lets completions be attached to the thread.
    pub fn thread_start(&mut self, id: Id<Thread>) -> Result<()> {
        self.live_process(self.threads.get(id)?.owner)?;
        let thread = self.threads.unstarted(id)?;
        require!(BadState, thread.function.is_some(), "{id} has no function")?;
        thread.started = true;
        Ok(())
    }

    /// Lets the thread be woken. This does not enter its function.
    pub fn thread_run(&mut self, id: Id<Thread>) -> Result<()> {
        self.live_process(self.threads.get(id)?.owner)?;
        let thread = self.threads.started(id)?;
        require!(BadState, thread.phase == Phase::NotRun, "{id} has been run already")?;
        thread.phase = Phase::Asleep;
        observe::emit(|| observe::Event::HostStarted(id.raw()));
        let has_no_completion = thread.users.check_unused(id).is_ok();
        if std::mem::take(&mut thread.was_woken_early)
            && let Some(element) = self.element_for(id)
        {
            finding!("{} {WOKEN_EARLY}: {element}", self.name_thread(id));
        }
        if has_no_completion {
            let name = self.name_thread(id);
            warn!(
                "{name} is run with no completion or notification: DOCA wants one attached first"
            );
        }
        Ok(())
    }

    /// Pre-empts the thread, and undoes its start.
    pub fn thread_stop(&mut self, id: Id<Thread>) -> Result<()> {
        let thread = self.threads.get_mut(id)?;
        let phase = std::mem::replace(&mut thread.phase, Phase::NotRun);
        thread.started = false;
        if let Phase::Active | Phase::WokenAgain = phase {
            self.cancel(|_, kind| kind == JobKind::Thread(id));
        }
        observe::emit(|| observe::Event::ThreadStopped(id.raw()));
        Ok(())
    }

    pub fn thread_destroy(&mut self, id: Id<Thread>) -> Result<()> {
        self.threads.get(id)?.users.check_unused(id)?;
        self.thread_stop(id)?;
        let owner = self.threads.remove(id)?.owner;
        self.process_mut(owner)?.threads -= 1;
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn wake(&mut self, id: Id<Thread>) {
        let Some(thread) = self.threads.find_mut(id) else { return };
        match (thread.phase, thread.function) {
            (Phase::Asleep, Some((entry, argument))) => {
                thread.phase = Phase::Active;
                let Thread { owner, local_storage, .. } = *thread;
                let rank = thread.rank.unwrap_or(Rank::ALONE);
                let start = Start { kind: JobKind::Thread(id), entry, rank, local_storage };
                self.start_job(owner, start, &[argument]);
            }
            (Phase::Active, _) => thread.phase = Phase::WokenAgain,
            // That is no mistake yet: another kernel may poll the queue of a thread that is never run.
            (Phase::NotRun, _) => thread.was_woken_early = true,
            _ => {}
        }
    }

    /// Wakes a thread by a notification.
    pub(crate) fn notify(&mut self, id: Id<Thread>) {
        match self.threads.find(id) {
            Some(Thread { phase: Phase::NotRun, started: true, .. }) => {
                finding!("{} {WOKEN_EARLY}", self.name_thread(id));
            }
            _ => self.wake(id),
        }
    }

    /// Ends the current wake-up. The thread sleeps, unless it was woken meanwhile or asks to go `again`.
    #[inline]
    pub(super) fn reschedule(&mut self, id: Id<Thread>, again: bool, site: u32) {
        let Some(thread) = self.threads.find_mut(id) else { return };
        thread.last_site = Some(site);
        if std::mem::replace(&mut thread.phase, Phase::Asleep) == Phase::WokenAgain || again {
            self.wake(id);
        }
    }

    pub(super) fn finish(&mut self, id: Id<Thread>, site: u32) {
        if let Some(thread) = self.threads.find_mut(id) {
            (thread.phase, thread.last_site) = (Phase::Finished, Some(site));
        }
    }

    pub(crate) fn name_thread(&self, id: Id<Thread>) -> String {
        let thread = self.threads.find(id);
        let entry = thread.and_then(|thread| self.entry_name(thread.owner, thread.function?.0));
        format!("{id} (`{}`)", entry.unwrap_or("?"))
    }

    /// Gives the thread's name and where it rescheduled, if it is asleep after a run.
    pub(super) fn sleeper(&self, id: Id<Thread>) -> Option<impl FnOnce() -> String> {
        let thread = self.threads.find(id).filter(|thread| thread.phase == Phase::Asleep)?;
        let site = thread.last_site?;
        let at = move || self.at_line(thread.owner, site);
        Some(move || format!("{} rescheduled{}", self.name_thread(id), at()))
    }

    /// Describes the threads that are not active. An active one is described as a job.
    pub(crate) fn describe_threads(&self, report: &mut StallReport) {
        let is_active = |thread: &Thread| matches!(thread.phase, Phase::Active | Phase::WokenAgain);
        let inactive = || self.threads.iter().filter(|(_, thread)| !is_active(thread));
        report.list("thread", inactive(), |(id, thread)| {
            let at = self.at_line(thread.owner, thread.last_site.unwrap_or(0));
            let state = match (thread.phase, thread.last_site) {
                (Phase::NotRun, _) => "has not been run".into(),
                (Phase::Finished, _) => format!("finished{at}"),
                (_, None) => "has never been woken".into(),
                _ => format!("is asleep: it rescheduled{at}"),
            };
            format!("{} {state}", self.name_thread(id))
        });
        for (id, thread) in inactive() {
            let (cause, words) = match (thread.phase, thread.last_site) {
                (Phase::NotRun, _) if thread.started => (Cause::NotRun, NOT_RUN),
                (Phase::Asleep, None) => (Cause::NotTriggered, NOT_TRIGGERED),
                _ => continue,
            };
            report.add_cause(cause, || match self.element_for(id) {
                Some(element) => format!("{} {words}. Meanwhile {element}", self.name_thread(id)),
                None => format!("{} {words}", self.name_thread(id)),
            });
        }
    }
}
