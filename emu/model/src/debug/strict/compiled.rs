//! Strict mode's fast path: compiled code, with a check before each load and store.
//!
//! The check only records an access that can draw no report. At any other, compiled code stops, and
//! the instruction is stepped. With `DPA_EMU_ENGINE=interp` every instruction is, and the tests hold
//! the two against each other.

use dpa_rv64::{Access, Observation};

use super::{Run, Strict};
use crate::base::observe::Extent;
use crate::debug::device_time::Activity;
use crate::debug::idioms::Idioms;
use crate::debug::ownership::Ownership;
use crate::dpa::Job;

#[inline(never)]
fn is_owned(ownership: &Ownership, heap: u64, seen: &Observation) -> bool {
    ownership.owners_of(&Extent::new(heap, seen.address, seen.size.into())).next().is_some()
}

impl Run {
    /// Whether compiled code may run, which does not follow unwritten bytes through registers.
    pub fn can_run_compiled(&self, job: &Job) -> bool {
        job.program.code.has_compiler() && self.taint.is_clean()
    }
}

impl Strict {
    /// Runs `job` for about `fuel` instructions, or up to one that must be stepped.
    pub fn run_compiled(
        &mut self,
        idioms: &mut Idioms,
        job: &mut Job,
        run: &Run,
        activity: &mut Activity,
        fuel: u64,
    ) {
        let Job { hart, context, program, stack, .. } = job;
        let (heap, slot, stack, before) =
            (context.base.raw(), run.slot, stack.clone(), hart.retired());
        let Self { shadows, ownership, races, .. } = self;
        let (unwritten, ownership) = (&mut shadows.of(heap).unwritten, &*ownership);
        let (mut idioms, mut recorder) = (idioms.of(program), races.recorder(heap, slot));
        let observed = &mut *activity;
        let mut check = move |seen: Observation| {
            let bytes = seen.address..seen.address + u64::from(seen.size);
            let is_on_stack = stack.contains(&seen.address);
            let (is_load, is_written) =
                (seen.access == Access::Load, unwritten.is_written(bytes.clone()));
            let could_spin = is_load && !is_on_stack && idioms.at(seen.site).is_spin;
            // An access that is refused must leave no trace, so the one check that records comes last.
            let is_refused = is_load && !is_written
                || could_spin && observed.may_be_idle(&seen)
                || !is_on_stack
                    && (ownership.may_own(seen.address) && is_owned(ownership, heap, &seen)
                        || !recorder.try_record(&seen));
            if is_refused {
                return false;
            }
            if !is_written {
                unwritten.remove(bytes);
            }
            observed.observe_compiled(&seen, is_on_stack, could_spin);
            true
        };
        hart.run_observed(&program.code, &program.memory, &mut check, fuel);
        if hart.retired() != before {
            activity.forget_last_step();
        }
    }
}
