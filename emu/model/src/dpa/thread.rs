//! DPA threads, which enter their function anew each time that they are woken.

use dpa_linker::EntryKind;

use crate::ErrorKind::{BadState, InvalidValue, NoMemory};

use crate::exec::{Origin, Start};
use crate::explain::{Cause, Picture, finding};
use crate::state::unused;
use crate::table::objects;
use crate::{Affinity, Dpa, Id, Result, State};

const MAX_THREADS: usize = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// The host has not let it run yet.
    Held,
    Asleep,
    /// `again` says that it was woken meanwhile.
    Active {
        again: bool,
    },
    Finished,
}

/// A DPA thread.
pub struct Thread {
    pub(crate) owner: Id<Dpa>,
    pub(crate) started: bool,
    /// Its rank and the size of its group.
    pub(crate) place: Option<(u32, u32)>,
    phase: Phase,
    /// Where it last called the device before it slept or finished, if it has ever run.
    last_site: Option<u32>,
    /// Its entry's number in the image, and the argument.
    pub function: Option<(usize, u64)>,
    /// The address of its local storage, or 0.
    pub local_storage: u64,
    /// What it was pinned by.
    pub affinity: Option<Id<Affinity>>,
}

objects!(Thread = "thread");

impl State {
    /// Makes a thread with no function yet.
    pub fn thread_create(&mut self, owner: Id<Dpa>) -> Result<Id<Thread>> {
        let count = self.live_process(owner)?.threads;
        require!(NoMemory, count < MAX_THREADS, "a DPA context has at most {MAX_THREADS} threads")?;
        let id = self.threads.insert(Thread {
            owner,
            started: false,
            place: None,
            phase: Phase::Held,
            last_site: None,
            function: None,
            local_storage: 0,
            affinity: None,
        })?;
        self.process_mut(owner)?.threads += 1;
        Ok(id)
    }

    /// A thread, for its getters.
    pub fn thread(&self, id: Id<Thread>) -> Result<&Thread> {
        self.threads.get(id)
    }

    /// Gives it its entry and argument.
    pub fn thread_set_function(
        &mut self,
        id: Id<Thread>,
        entry: usize,
        argument: u64,
    ) -> Result<()> {
        let found = self.check_entry(self.threads.get(id)?.owner, entry, EntryKind::Global)?;
        require!(
            InvalidValue,
            found.packed_words() <= 1,
            "`{}` takes more than the one 64-bit argument of a thread",
            found.name
        )?;
        self.threads.unstarted(id)?.function = Some((entry, argument));
        Ok(())
    }

    /// Gives it its local storage.
    pub fn thread_set_local_storage(&mut self, id: Id<Thread>, address: u64) -> Result<()> {
        self.threads.unstarted(id)?.local_storage = address;
        Ok(())
    }

    /// Pins it. The software device records this, and schedules it as any other.
    pub fn thread_set_affinity(&mut self, id: Id<Thread>, affinity: Id<Affinity>) -> Result<()> {
        self.affinity_get(affinity)?;
        self.threads.unstarted(id)?.affinity = Some(affinity);
        Ok(())
    }

    /// The context that it was made on.
    pub fn thread_owner(&self, id: Id<Thread>) -> Result<Id<Dpa>> {
        Ok(self.threads.get(id)?.owner)
    }

    /// A number that no other started thread has.
    pub fn thread_number(&mut self, id: Id<Thread>) -> Result<u32> {
        self.threads.started(id).map(|_| id.index() as u32)
    }

    /// Lets completions be attached to it.
    pub fn thread_start(&mut self, id: Id<Thread>) -> Result<()> {
        self.live_process(self.threads.get(id)?.owner)?;
        let thread = self.threads.unstarted(id)?;
        require!(BadState, thread.function.is_some(), "{id} has no function")?;
        thread.started = true;
        Ok(())
    }

    /// Lets it be woken. This does not enter its function.
    pub fn thread_run(&mut self, id: Id<Thread>) -> Result<()> {
        self.live_process(self.threads.get(id)?.owner)?;
        let thread = self.threads.started(id)?;
        require!(BadState, thread.phase == Phase::Held, "{id} has been run already")?;
        thread.phase = Phase::Asleep;
        Ok(())
    }

    /// Pre-empts it, and undoes its start.
    pub fn thread_stop(&mut self, id: Id<Thread>) -> Result<()> {
        let thread = self.threads.get_mut(id)?;
        let phase = std::mem::replace(&mut thread.phase, Phase::Held);
        thread.started = false;
        if matches!(phase, Phase::Active { .. }) {
            self.cancel(|_, origin| origin == Origin::Thread(id));
        }
        Ok(())
    }

    /// Stops and forgets it.
    pub fn thread_destroy(&mut self, id: Id<Thread>) -> Result<()> {
        self.threads.get(id)?;
        let user = (self.completions.name_of(|completion| completion.thread == Some(id)))
            .or_else(|| self.notifications.name_of(|notification| notification.thread == id));
        unused(id, user)?;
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
                thread.phase = Phase::Active { again: false };
                let (owner, local_storage) = (thread.owner, thread.local_storage);
                let place = thread.place.unwrap_or((0, 1));
                self.start_job(
                    owner,
                    Start { origin: Origin::Thread(id), entry, place, local_storage },
                    &[argument],
                );
            }
            (Phase::Active { .. }, _) => thread.phase = Phase::Active { again: true },
            (Phase::Held, _) if thread.started => finding(format_args!(
                "{} was woken before it was run, so the wake-up is lost",
                self.name_thread(id)
            )),
            _ => {}
        }
    }

    /// Ends the current wake-up. It sleeps, unless it was woken meanwhile or asks to go `again`.
    #[inline]
    pub(crate) fn reschedule(&mut self, id: Id<Thread>, again: bool, site: u32) {
        let Some(thread) = self.threads.find_mut(id) else { return };
        thread.last_site = Some(site);
        if std::mem::replace(&mut thread.phase, Phase::Asleep) == (Phase::Active { again: true })
            || again
        {
            self.wake(id);
        }
    }

    pub(crate) fn finish(&mut self, id: Id<Thread>, site: u32) {
        if let Some(thread) = self.threads.find_mut(id) {
            (thread.phase, thread.last_site) = (Phase::Finished, Some(site));
        }
    }

    pub(crate) fn name_thread(&self, id: Id<Thread>) -> String {
        let entry = self.threads.find(id).and_then(|it| self.entry_name(it.owner, it.function?.0));
        format!("{id} (`{}`)", entry.unwrap_or("?"))
    }

    /// Who it is and where it rescheduled, if it is asleep after a run.
    pub(super) fn sleeper(&self, id: Id<Thread>) -> Option<impl FnOnce() -> String> {
        let thread = self.threads.find(id).filter(|it| it.phase == Phase::Asleep)?;
        let site = thread.last_site?;
        Some(move || {
            format!("{} rescheduled{}", self.name_thread(id), self.at(Some(thread.owner), site))
        })
    }

    /// Those that are active are among the jobs.
    pub(crate) fn picture_threads(&self, picture: &mut Picture) {
        let resting =
            || self.threads.iter().filter(|(_, it)| !matches!(it.phase, Phase::Active { .. }));
        picture.list("thread", resting(), |(id, thread)| {
            let at = self.at(Some(thread.owner), thread.last_site.unwrap_or(0));
            let state = match (thread.phase, thread.last_site) {
                (Phase::Held, _) => "has not been run".into(),
                (Phase::Finished, _) => format!("finished{at}"),
                (_, None) => "has never been woken".into(),
                _ => format!("is asleep: it rescheduled{at}"),
            };
            format!("{} {state}", self.name_thread(id))
        });
        for (id, thread) in resting() {
            match (thread.phase, thread.last_site) {
                (Phase::Held, _) if thread.started => picture.suspect(Cause::NotRun, || {
                    format!("{} was started but never run: call doca_dpa_thread_run", self.name_thread(id))
                }),
                (Phase::Asleep, None) => picture.suspect(Cause::NotTriggered, || {
                    let name = self.name_thread(id);
                    format!("{name} was run but never triggered: only a completion or a notification enters a thread")
                }),
                _ => {}
            }
        }
    }
}
