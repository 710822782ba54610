//! Says why a job has faulted.

use dpa_linker::layout::{DATA, STACK_SIZE, TEXT};
use dpa_rv64::{Access, Trap};

use super::calls::host_memory;
use crate::device::Core;
use crate::dpa::{Failure, Job, STACKS, window};

#[cold]
pub fn explain_failure(core: &Core, job: &Job) -> String {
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
            let why = explain_address(core, job, access, address, size.into());
            format!("the {size}-byte {verb} at {address:#x} {why}")
        }
        Trap::StackOverflow(sp) => {
            let needed = job.stack.end.wrapping_sub(sp);
            format!("stack overflow: it needs {needed} bytes, and a thread has {STACK_SIZE}")
        }
        Trap::BadJump(0) => "it called a null pointer".into(),
        Trap::BadJump(to) => format!("it jumped to {to:#x}, where there is no instruction"),
        Trap::Illegal(bits) => format!("illegal instruction {bits:#x}"),
        Trap::Ecall => "illegal instruction: ecall".into(),
        Trap::Ebreak => "it reached a breakpoint or a trap (ebreak)".into(),
    }
}

fn explain_address(core: &Core, job: &Job, access: Access, address: u64, size: u64) -> String {
    let text = TEXT.start..TEXT.start + job.program.image.executable().text.len;
    let guard = job.stack.start - STACK_SIZE..job.stack.start;
    let writes_text = text.contains(&address) && access != Access::Load;
    let words = match address {
        ..0x1_0000 => "is through a null pointer",
        _ if !address.is_multiple_of(size) => "is misaligned",
        _ if window::contains(address) => match host_memory(core, job.context.base) {
            Ok(memory) => &window::explain(memory, access, address, size),
            Err(error) => &error.to_string(),
        },
        _ if writes_text => "is to code or constants, which are read-only",
        _ if guard.contains(&address) => "is below the stack: stack overflow",
        _ if STACKS.contains(&address) => "is outside the stack",
        _ if TEXT.contains(&address) => "is past the image's constants",
        _ if DATA.contains(&address) => "is past the image's statics",
        0x1_0000_0000.. => {
            "is not in the DPA's memory: it may be a host pointer, or read from memory that was never written"
        }
        _ => return core.dpa.explain_heap_address(job.context.base, address, size),
    };
    words.into()
}
