//! Strict mode's fast path: compiled code, with a check before each load and store.
//!
//! The check only records an access that can draw no report. At any other, compiled code stops, and
//! the instruction is stepped. With `DPA_EMU_ENGINE=interp` every instruction is, and the tests hold
//! the two against each other.

use std::ops::Range;

use dpa_rv64::{Access, Observation, Unwritten};

use super::{Run, Strict};
use crate::base::observe::Extent;
use crate::debug::device_time::Activity;
use crate::debug::idioms::Idioms;
use crate::dpa::Job;

/// Remembers ranges of written bytes, since searching for one costs more than all other checks.
struct WrittenRanges<'a> {
    unwritten: &'a mut Unwritten,
    /// The last range that was found for the stack, and the last two for other memory.
    known: [Range<u64>; 3],
}

impl WrittenRanges<'_> {
    #[inline(always)]
    fn contain(&mut self, bytes: &Range<u64>, is_on_stack: bool) -> bool {
        self.known.iter().any(|known| known.start <= bytes.start && bytes.end <= known.end)
            || self.search(bytes.clone(), is_on_stack)
    }

    #[inline(never)]
    fn search(&mut self, bytes: Range<u64>, is_on_stack: bool) -> bool {
        let found = self.unwritten.written_around(bytes.start);
        if found.start > bytes.start || found.end < bytes.end {
            return false;
        }
        if !is_on_stack {
            self.known.swap(1, 2);
        }
        self.known[usize::from(!is_on_stack)] = found;
        true
    }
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
        let unwritten = &mut shadows.entry(heap).or_default().unwritten;
        let mut written = WrittenRanges { unwritten, known: Default::default() };
        let mut idioms = idioms.of(program);
        let mut check = |seen: Observation| {
            let bytes = seen.address..seen.address + u64::from(seen.size);
            let is_on_stack = stack.contains(&seen.address);
            let (is_load, is_written) =
                (seen.access == Access::Load, written.contain(&bytes, is_on_stack));
            let could_spin = is_load && !is_on_stack && idioms.at(seen.site).is_spin;
            // An access that is refused must leave no trace, so the one check that records comes last.
            let is_refused = is_load && !is_written
                || could_spin && activity.may_be_idle(&seen)
                || !is_on_stack
                    && (ownership.is_owned(&Extent { heap, range: bytes.clone() })
                        || !races.try_record(heap, slot, &seen));
            if is_refused {
                return false;
            }
            if !is_written {
                written.unwritten.remove(bytes);
            }
            activity.observe_compiled(&seen, is_on_stack, could_spin);
            true
        };
        hart.run_observed(&program.code, &program.memory, &mut check, fuel);
        if hart.retired() != before {
            activity.forget_last_step();
        }
    }
}
