//! Ends a context, and says why.

use dpa_linker::DeviceCall;
use dpa_linker::layout::{DATA, STACK_SIZE, TEXT};
use dpa_rv64::{Access, Trap};

use super::job::STACKS;
use super::window;
use super::{Job, Origin};
use crate::error::report;
use crate::{Dpa, Id, State};

const FRAMES_SHOWN: usize = 16;

/// Whether a function only reports what its caller did wrong.
fn is_messenger(function: &str) -> bool {
    let panics =
        function.starts_with("core::") && (function.contains("panic") || function.contains("fail"));
    panics
        || function.contains("rust_begin_unwind")
        || DeviceCall::ALL.iter().any(|call| call.symbol() == function)
}

impl Job {
    /// Who it is, for messages.
    pub(super) fn name(&self) -> String {
        let start = self.context.start;
        let entry = &self.program.image.manifest().entries[start.entry].name;
        match start.origin {
            Origin::Thread(id) => format!("{id} (`{entry}`)"),
            Origin::Launch(_) => {
                format!("rank {} of {} of the kernel `{entry}`", start.place.0, start.place.1)
            }
            Origin::Rpc(_) => format!("the RPC `{entry}`"),
        }
    }

    /// The address, function and offset of each call in progress, innermost first.
    fn frames(&self) -> Vec<(u64, String, u64)> {
        let code = &self.program.code;
        let frame = |address| {
            let (function, offset) =
                self.program.image.executable().function_at(address).unwrap_or(("?".into(), 0));
            (address, function, offset)
        };
        [self.hart.pc(code)].into_iter().chain(self.hart.callers(code)).map(frame).collect()
    }
}

impl State {
    /// Ends the context of a job that has done something wrong.
    #[cold]
    pub(crate) fn fault(&mut self, job: Box<Job>, why: &str) {
        let frames = job.frames();
        let (address, function, _) =
            frames.iter().find(|frame| !is_messenger(&frame.1)).unwrap_or(&frames[0]);
        let mut text = format!("{} faulted in {function} at {address:#x}: {why}", job.name());
        for (address, function, offset) in frames.iter().take(FRAMES_SHOWN) {
            text += &format!("\n    {address:#x} {function}+{offset:#x}");
        }
        if frames.len() > FRAMES_SHOWN {
            text += &format!("\n    and {} more calls", frames.len() - FRAMES_SHOWN);
        }
        self.end_context(job.context.base, text);
    }

    /// Stops every kernel of a context for good. Only the first cause is kept.
    #[cold]
    pub(crate) fn end_context(&mut self, dpa: Id<Dpa>, cause: String) {
        if let Ok(base) = self.base_of(dpa)
            && let Ok(process) = self.live_process(base)
        {
            report("fault", &cause);
            process.fault = Some(cause);
            self.end_kernels(base);
        }
    }

    #[cold]
    pub(super) fn explain(&self, job: &Job, trap: Trap) -> String {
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
