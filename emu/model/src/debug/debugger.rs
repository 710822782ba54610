//! What a debugger can do to the jobs: stop them and step them.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use dpa_linker::Image;
use dpa_rv64::{Access, Effect};
use gdbstub::target::ext::breakpoints::WatchKind;

use super::stepping::{Pick, notes};
use crate::base::prelude::*;
use crate::device::Core;
use crate::dpa::{Dpa, Job, Stop};
use crate::exec::explain_failure;

/// Why the device has stopped, with the number of the job that is the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halt {
    Breakpoint(u64),
    /// The job is about to access this watched address.
    Watchpoint(u64, WatchKind, u64),
    Stepped(u64),
    Fault(u64),
    /// The debugger asked for it, or the job that it stepped has ended.
    NoJob,
}

/// Without `DPA_EMU_GDB` this stays as it is made, and stops nothing.
#[derive(Default)]
pub(super) struct Debugger {
    /// Addresses mean something in one image only: that of the first context.
    pub image: Option<Arc<Image>>,
    pub breakpoints: HashSet<u64>,
    pub watchpoints: Vec<(Range<u64>, WatchKind)>,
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
    /// Stops every job and the clock, or lets them go on.
    pub fn set_halt(&mut self, halt: Option<Halt>) {
        self.halt = halt;
        clock::set_stopped(halt.is_some());
        CHANGED.notify_all();
    }

    /// Says whether the job must stop before its next instruction.
    pub fn halts_before(&mut self, job: &Job) -> bool {
        let (number, image) = (job.context.number, &job.program.image);
        let is_same_image = |own: &Arc<Image>| Arc::ptr_eq(own, image) || own.elf() == image.elf();
        let is_hit = self.breakpoints.contains(&job.hart.pc(&job.program.code));
        let halt = is_hit.then_some(Halt::Breakpoint(number)).or_else(|| self.watched(job));
        let applies = || self.image.as_ref().is_some_and(is_same_image);
        if halt.is_some() && self.halt.is_none() && self.stepping != Some(number) && applies() {
            self.set_halt(halt);
        }
        self.halt.is_some()
    }

    /// On RISC-V, GDB expects a stop before the watched access, and then steps over it.
    fn watched(&self, job: &Job) -> Option<Halt> {
        let Effect::Memory { access, address, size, .. } = job.hart.effect(&job.program.code)?
        else {
            return None;
        };
        let (range, kind) = self.watchpoints.iter().find(|(range, kind)| {
            let is_ignored = matches!(
                (kind, access),
                (WatchKind::Write, Access::Load) | (WatchKind::Read, Access::Store)
            );
            !is_ignored && address < range.end && range.start < address.saturating_add(size.into())
        })?;
        Some(Halt::Watchpoint(job.context.number, *kind, address.max(range.start)))
    }

    /// Says whether the job must stop after the instruction that it has run.
    pub fn halts_after(&mut self, job: &Job, stop: Option<Stop>) -> bool {
        let Some(number) = self.stepping.take_if(|number| *number == job.context.number) else {
            return false;
        };
        let has_ended = stop.is_some_and(Stop::ends_job);
        self.set_halt(Some(if has_ended { Halt::NoJob } else { Halt::Stepped(number) }));
        true
    }

    /// The job that the debugger wants to run next.
    pub fn pick(&mut self, core: &mut Core) -> Option<Pick> {
        let number = self.stepping.or(self.favoured.take())?;
        let ready = core.dpa.scheduler.all_ready();
        let place = ready.iter().position(|job| job.context.number == number)?;
        Some(Pick::Job { place, steps: u32::MAX })
    }

    /// Stops at a completion queue's overflow, which ends its context when the device goes on.
    pub fn halt_at_overflow(&mut self, core: &mut Core, dpa: Id<Dpa>, cause: String) {
        report::print("gdb", format_args!("stopped at a fault: {cause}"));
        self.overflow.get_or_insert((dpa, cause));
        self.set_halt(self.is_attached.then_some(Halt::Fault(0)));
        core.dpa.scheduler.wake_first_worker();
    }

    /// Stops at a job's fault, unless no debugger is attached or it has seen this fault already.
    pub fn halts_at_fault(&mut self, core: &Core, job: &mut Job) -> bool {
        if !self.is_attached || std::mem::replace(&mut notes(job).is_fault_seen, true) {
            return false;
        }
        self.favoured = Some(job.context.number);
        let cause = explain_failure(core, job);
        report::print("gdb", format_args!("stopped at a fault of {}: {cause}", job.name()));
        self.set_halt(Some(Halt::Fault(job.context.number)));
        true
    }
}
