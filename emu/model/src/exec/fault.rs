//! Ends a context, and says why.

use dpa_linker::layout::{DATA, STACK_SIZE, TEXT};
use dpa_rv64::{Access, Trap};

use super::Job;
use super::calls::Failure;
use super::job::STACKS;
use super::window;
use crate::explain::blame;
use crate::{Dpa, Id, Result, State};

impl State {
    /// Ends the context of a job that has done something wrong.
    #[cold]
    pub(crate) fn fault(&mut self, job: Box<Job>, why: &str) {
        self.end_context(job.context.base, job.report(" faulted", why));
    }

    /// Stops every kernel of a context for good, and says why. Only the first cause is kept.
    #[cold]
    pub(crate) fn end_context(&mut self, dpa: Id<Dpa>, cause: String) {
        if self.end_quietly(dpa, &cause).is_ok() {
            blame("fault", &cause);
            self.save_trace();
        }
    }

    /// The same, for a cause that has been reported.
    pub(crate) fn end_quietly(&mut self, dpa: Id<Dpa>, cause: &str) -> Result<()> {
        self.live_process(dpa)?.fault = Some(cause.into());
        let base = self.base_of(dpa)?;
        self.end_kernels(base);
        self.desert_host_peers(base, cause);
        Ok(())
    }

    #[cold]
    pub(super) fn explain(&self, job: &Job) -> String {
        let trap = match &job.context.failure {
            Some(Failure::Trap(trap)) => *trap,
            Some(Failure::Other(why)) => return why.clone(),
            None => unreachable!("a job that fails leaves the cause"),
        };
        match trap {
            Trap::Memory { access, address, size } => {
                let verb = match access {
                    Access::Load => "load",
                    Access::Store => "store",
                    Access::Atomic => "atomic access",
                };
                format!(
                    "the {size}-byte {verb} at {address:#x} {}",
                    self.explain_address(job, access, address, size.into())
                )
            }
            Trap::StackOverflow(sp) => {
                format!(
                    "stack overflow: it needs {} bytes, and a thread has {STACK_SIZE}",
                    job.stack.end.wrapping_sub(sp)
                )
            }
            Trap::BadJump(0) => "it called a null pointer".into(),
            Trap::BadJump(target) => {
                format!("it jumped to {target:#x}, where there is no instruction")
            }
            Trap::Illegal(bits) => format!("illegal instruction {bits:#x}"),
            Trap::Ecall => "illegal instruction: ecall".into(),
            Trap::Ebreak => "it reached a breakpoint or a trap (ebreak)".into(),
        }
    }

    fn explain_address(&self, job: &Job, access: Access, address: u64, size: u64) -> String {
        let executable = job.program.image.executable();
        let words = match address {
            ..0x1_0000 => "is through a null pointer",
            _ if !address.is_multiple_of(size) => "is misaligned",
            _ if window::contains(address) => {
                return window::explain(self, job.context.base, access, address, size);
            }
            _ if (TEXT.start..TEXT.start + executable.text.len).contains(&address)
                && access != Access::Load =>
            {
                "is to code or constants, which are read-only"
            }
            _ if (job.stack.start - STACK_SIZE..job.stack.start).contains(&address) => {
                "is below the stack: stack overflow"
            }
            _ if STACKS.contains(&address) => "is outside the stack",
            _ if TEXT.contains(&address) => "is past the image's constants",
            _ if DATA.contains(&address) => "is past the image's statics",
            0x1_0000_0000.. => {
                "is not in the DPA's memory: it may be a host pointer, or read from memory that was never written"
            }
            _ => {
                return self
                    .process(job.context.base)
                    .map_or_else(|e| e.to_string(), |it| it.heap.explain(address, size));
            }
        };
        words.into()
    }
}
