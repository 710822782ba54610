//! What a debugger can do to the jobs: stop them, step them, and look inside.

use std::collections::HashSet;
use std::sync::Arc;

use dpa_linker::Image;

use super::Job;
use super::calls::Stop;
use crate::error::report;
use crate::event::Waiter;
use crate::state::CHANGED;
use crate::{Dpa, Id, State, clock};

/// Why the device has stopped, with the number of the job that is the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Halt {
    Breakpoint(u64),
    Stepped(u64),
    Fault(u64),
    /// The debugger asked for it, or the job that it stepped has ended.
    NoJob,
}

pub(crate) struct Debugger {
    /// Addresses mean something in one image only: that of the first context.
    pub image: Arc<Image>,
    pub breakpoints: HashSet<u64>,
    pub halt: Option<Halt>,
    /// The job that is to run one instruction, before any other runs.
    pub stepping: Option<u64>,
    /// The job that is to run first, because the debugger has taken a breakpoint out of its way.
    pub favoured: Option<u64>,
    pub is_attached: bool,
    /// A fault of no job, which ends this context when the device goes on.
    pub overflow: Option<(Id<Dpa>, String)>,
}

impl Debugger {
    pub fn new(image: Arc<Image>) -> Self {
        Self {
            image,
            breakpoints: HashSet::new(),
            halt: None,
            stepping: None,
            favoured: None,
            is_attached: false,
            overflow: None,
        }
    }

    pub fn knows(&self, image: &Arc<Image>) -> bool {
        Arc::ptr_eq(&self.image, image) || self.image.elf() == image.elf()
    }
}

impl State {
    pub(crate) fn is_halted(&self) -> bool {
        self.debugger.as_ref().is_some_and(|debugger| debugger.halt.is_some())
    }

    /// Stops every job and the clock, or lets them go on.
    pub(crate) fn set_halt(&mut self, halt: Option<Halt>) {
        if let Some(debugger) = &mut self.debugger {
            debugger.halt = halt;
            clock::set_stopped(halt.is_some());
            CHANGED.notify_all();
        }
    }

    /// Every job that is between two turns.
    pub(crate) fn jobs_mut(&mut self) -> impl Iterator<Item = &mut Job> {
        let waiters = self.events.values_mut().flat_map(|event| &mut event.waiters);
        let waiting =
            waiters.filter_map(|(_, it)| if let Waiter::Job(job) = it { Some(job) } else { None });
        self.scheduler
            .ready
            .iter_mut()
            .chain(&mut self.scheduler.busy)
            .chain(waiting)
            .map(|job| &mut **job)
    }

    /// The place among the ready jobs of the one that the debugger wants to run next.
    pub(super) fn stepped_job(&mut self) -> Option<usize> {
        let debugger = self.debugger.as_mut()?;
        let number = debugger.stepping.or(debugger.favoured.take())?;
        self.scheduler.ready.append(&mut self.scheduler.busy);
        self.scheduler.ready.iter().position(|job| job.number() == number)
    }

    /// Says whether the job must stop before its next instruction.
    pub(super) fn halt_before(&mut self, job: &Job) -> bool {
        let Some(debugger) = self.debugger.as_ref().filter(|it| it.halt.is_none()) else {
            return true;
        };
        let is_hit = debugger.breakpoints.contains(&job.hart.pc(&job.program.code))
            && debugger.stepping != Some(job.number())
            && debugger.knows(&job.program.image);
        if is_hit {
            self.set_halt(Some(Halt::Breakpoint(job.number())));
        }
        is_hit
    }

    /// Says whether the job must stop after the instruction that it has run.
    pub(super) fn halt_after(&mut self, job: &Job, stop: Option<&Stop>) -> bool {
        let number = job.number();
        if self.debugger.as_mut().and_then(|it| it.stepping.take_if(|it| *it == number)).is_none() {
            return false;
        }
        let has_ended = matches!(
            stop,
            Some(Stop::Returned | Stop::Rescheduled | Stop::Retriggered | Stop::Finished)
        );
        self.set_halt(Some(if has_ended { Halt::NoJob } else { Halt::Stepped(number) }));
        true
    }

    /// Ends a context for a queue's overflow, once a debugger has had a look.
    pub(crate) fn end_for_overflow(&mut self, dpa: Id<Dpa>, cause: String) {
        let Some(debugger) = self.debugger.as_mut().filter(|it| it.is_attached) else {
            return self.end_context(dpa, cause);
        };
        report("gdb", format_args!("stopped at a fault: {cause}"));
        debugger.overflow.get_or_insert((dpa, cause));
        self.set_halt(Some(Halt::Fault(0)));
        self.scheduler.rouse_first();
    }

    /// Stops at a job's fault, unless nobody is there to look or somebody has looked already.
    pub(super) fn halt_at_fault(&mut self, job: &mut Job) -> bool {
        let debugger =
            self.debugger.as_mut().filter(|it| it.is_attached && !job.context.watch().was_examined);
        let Some(debugger) = debugger else { return false };
        debugger.favoured = Some(job.number());
        job.context.watch().was_examined = true;
        report("gdb", format_args!("stopped at a fault of {}: {}", job.name(), self.explain(job)));
        self.set_halt(Some(Halt::Fault(job.number())));
        true
    }
}
