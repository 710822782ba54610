//! Cautions about how kernels wait and wake each other. Each rests on thin or disputed evidence, and says so.

use dpa_linker::DeviceCall as Call;
use dpa_rv64::Ordering;
use smallvec::SmallVec;

use super::race::Races;
use super::step::Step;
use crate::base::observe::Event;
use crate::base::prelude::*;
use crate::base::report::caution;
use crate::device::Core;
use crate::dpa::{self, Completion, Job, JobKind, PendingLaunch, Stop, Waiter};

/// How many base contexts one owner could start on a card.
const MOST_CONTEXTS: usize = 28;
const LAUNCHES_IN_ORDER: &str = "That launch is later, and one owner reports that a card holds a launch back until the one before has returned";

/// What the cautions keep for one run of a job.
#[derive(Default)]
pub(super) struct Habits {
    /// The completion queues that it has armed, each with whether it has taken an element since.
    armed: SmallVec<[(u64, bool); 2]>,
    /// The word that it spins on, if a later launch has not touched that as it would a lock.
    awaited_flag: Option<u64>,
    /// The call at which it last polled in vain, and a thread that needed its execution unit then.
    starved: Option<(u32, String)>,
}

fn launch_of(job: &Job) -> Option<Id<PendingLaunch>> {
    if let JobKind::Launch(id) = job.context.start.kind { Some(id) } else { None }
}

fn unit_of(core: &Core, job: &Job) -> Option<u32> {
    let JobKind::Thread(id) = job.context.start.kind else { return None };
    core.dpa.thread(id).ok()?.unit
}

/// Why it is bad for `job` to spin now, if another thread needs its execution unit.
fn starvation(core: &Core, job: &Job) -> Option<String> {
    let unit = unit_of(core, job)?;
    let rival = core.dpa.scheduler.jobs().find(|other| unit_of(core, other) == Some(unit))?.name();
    Some(format!(
        "it spins on execution unit {unit}, which {rival} needs too. One owner reports that a thread keeps its unit until it sleeps"
    ))
}

/// The caution that an instruction draws, if any.
#[inline]
pub(super) fn check_step(step: &Step) -> Option<String> {
    matches!(step.ordering, Some(Ordering::Atomic { stores: false, .. })).then(|| {
        "it uses LR/SC, which one owner reports that a BlueField-3 lacks, though NVIDIA's compiler enables it: use a swap or an add".into()
    })
}

impl Habits {
    /// The caution that a device call draws, if any. `handle` is its first argument.
    #[inline]
    pub fn check_call(&mut self, job: &Job, call: Call, handle: u64) -> Option<String> {
        match (call, handle) {
            (Call::Notify, _) if launch_of(job).is_some() => Some(
                "it notifies a thread from a launched kernel. DOCA's header excludes that, and no owner has said what a card then does".into(),
            ),
            (Call::Arm, queue) => {
                self.armed.retain(|&mut (other, _)| other != queue);
                self.armed.push((queue, false));
                None
            }
            (Call::Reschedule, _) => {
                let queue = Id::<Completion>::from_raw(self.armed.iter().find(|(_, is_spent)| *is_spent)?.0);
                Some(format!("it sleeps after taking an element of {queue} since it last armed that queue. One owner reports that a card then never wakes the thread: drain first, and arm last"))
            }
            _ => None,
        }
    }

    pub fn note_take(&mut self, queue: u64) {
        self.armed.iter_mut().for_each(|(other, is_spent)| *is_spent |= *other == queue);
    }

    /// The caution for a load at `address` that has come round `rounds` times.
    pub fn check_spin(
        &mut self,
        core: &Core,
        races: &mut Races,
        job: &Job,
        address: u64,
        rounds: u32,
    ) -> Option<String> {
        let Some(own) = launch_of(job).and_then(|id| core.dpa.pending_launch(id)) else {
            return rounds.is_power_of_two().then(|| starvation(core, job)).flatten();
        };
        let store = races.last_store(job.context.base.raw(), address);
        let is_later = store.as_ref().is_some_and(|store| store.launch_serial > own.serial);
        if rounds == 1 {
            let is_lock = is_later || store.is_some_and(|store| store.is_atomic);
            self.awaited_flag = (!is_lock).then_some(address);
            return None;
        }
        let name = store.filter(|_| is_later && self.awaited_flag == Some(address))?.name;
        Some(format!("it spins on a word that {name} sets. {LAUNCHES_IN_ORDER}"))
    }

    /// The caution for a call that polls, which has just ended with `stop`.
    pub fn check_poll(&mut self, core: &Core, job: &Job, stop: Option<Stop>) -> Option<String> {
        let site = job.context.site;
        let repeated = self.starved.take_if(|(earlier, _)| *earlier == site);
        if stop == Some(Stop::Polled) && self.starved.is_none() {
            self.starved = Some(site).zip(starvation(core, job));
        }
        repeated.map(|(_, why)| why)
    }
}

/// Cautions if the launch of `job` updates an event that an earlier launch of its context waits for.
pub(super) fn check_launch_order(Core { dpa, .. }: &Core, job: &Job, event: Id<dpa::Event>) {
    let Some(id) = launch_of(job) else { return };
    let Some((later, awaited)) = dpa.pending_launch(id).zip(dpa.find_event(event)) else { return };
    let is_earlier = |&id: &Id<PendingLaunch>| {
        dpa.pending_launch(id)
            .is_some_and(|other| other.base == later.base && other.serial < later.serial)
    };
    let name_job = |job: &Job| {
        let launch = launch_of(job).filter(is_earlier)?;
        Some(format!("{} at {}", dpa.name_launch(launch), job.place()))
    };
    let mut blocked = awaited.waiters().iter().filter_map(|(_, waiter)| match waiter {
        Waiter::Job(job) => name_job(job),
        Waiter::Launch(launch) => is_earlier(launch).then(|| dpa.name_launch(*launch)),
        Waiter::AsyncOps(_) => None,
    });
    let mut pollers = dpa.scheduler.jobs().filter(|job| job.context.polled == event.raw());
    if let Some(earlier) = blocked.next().or_else(|| pollers.find_map(name_job)) {
        let later = dpa.name_launch(id);
        caution(format!("{earlier} waits for {event}, which {later} updates. {LAUNCHES_IN_ORDER}"));
    }
}

pub(super) fn check_context_count(core: &Core) {
    if core.dpa.process_count() > MOST_CONTEXTS {
        caution(format!(
            "more than {MOST_CONTEXTS} DPA contexts are started. One owner reports that a card refuses the next with DOCA_ERROR_DRIVER and syndrome 0x269a7e"
        ));
    }
}

pub(super) fn on_event(core: &Core, event: &Event) {
    if let Event::RetriedByDefault { rdma, dpa, site } = *event {
        let (rdma, at) = (name_of_handle(rdma), core.dpa.at_line(Id::from_raw(dpa), site));
        caution(format!(
            "a message posted{at} on {rdma} has found no receive, and the RNR retry count is unset. DOCA does not give its default, which one owner found to be finite: call doca_rdma_set_rnr_retry_count with 7"
        ));
    }
}
