//! Cranelift's configuration for the host processor, and executable memory for its output.

use std::sync::OnceLock;

use cranelift_codegen::Context;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use rustix::thread::{MembarrierCommand, membarrier};

use crate::Hart;

/// Takes the hart, the start of the memory's reservation, the fuel and a region. Returns a `Status`.
type Trampoline = unsafe extern "C" fn(*mut Hart, *mut u8, i64, usize) -> u64;

pub(super) struct Machine {
    isa: OwnedTargetIsa,
    pub trampoline: Trampoline,
}

/// Machine code, in pages of its own that are never writable and executable at once.
pub(super) struct ExecutableCode {
    address: usize,
    len: usize,
}

/// Makes every core that runs this process discard the instructions that it has already fetched.
///
/// Code is compiled on one thread and run on others. On AArch64, `__clear_cache` reaches the caches of all
/// cores, but flushes only the pipeline of its own.
fn flush_pipelines() -> rustix::io::Result<()> {
    // Registering again costs only the system call.
    membarrier(MembarrierCommand::RegisterPrivateExpeditedSyncCore)
        .and_then(|()| membarrier(MembarrierCommand::PrivateExpeditedSyncCore))
        // Linux before 4.16 has only the slow command, which waits until every core has been in the kernel.
        .or_else(|_| membarrier(MembarrierCommand::Global))
}

impl ExecutableCode {
    fn new(code: &[u8]) -> Option<Self> {
        let len = code.len();
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping aliases nothing.
        let start = unsafe {
            libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
        };
        let text = (start != libc::MAP_FAILED)
            .then(|| Self { address: start.expose_provenance(), len })?;
        // SAFETY: the mapping is ours, and has room for the code.
        let sealed = unsafe {
            std::ptr::copy_nonoverlapping(code.as_ptr(), start.cast(), len);
            #[cfg(target_arch = "aarch64")]
            {
                unsafe extern "C" {
                    fn __clear_cache(start: *mut libc::c_void, end: *mut libc::c_void);
                }
                __clear_cache(start, start.add(len));
            }
            libc::mprotect(start, len, libc::PROT_READ | libc::PROT_EXEC)
        };
        // x86-64 keeps instruction fetch coherent by itself.
        let is_ready = sealed == 0 && (cfg!(target_arch = "x86_64") || flush_pipelines().is_ok());
        is_ready.then_some(text)
    }

    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for ExecutableCode {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and each hart that runs it borrows the `Code` that owns it.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.address), self.len) };
    }
}

fn signature(convention: CallConv, parameters: usize) -> Signature {
    let word = AbiParam::new(I64);
    Signature { params: vec![word; parameters], returns: vec![word], call_conv: convention }
}

/// The signature of every region. It takes the hart, the memory and the fuel, and may tail-call
/// another region.
pub(super) fn region_signature() -> Signature {
    signature(CallConv::Tail, 3)
}

fn compile(
    isa: &OwnedTargetIsa,
    signature: Signature,
    build: impl FnOnce(&mut FunctionBuilder<'_>),
) -> Option<ExecutableCode> {
    let (mut context, mut scratch) = (Context::new(), FunctionBuilderContext::new());
    context.func.signature = signature;
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    build(&mut builder);
    builder.seal_all_blocks();
    builder.finalize(isa.frontend_config());
    let compiled = context.compile(&**isa, &mut Default::default()).ok()?;
    // Every address is a constant in the code, so there is nothing to link.
    ExecutableCode::new(compiled.code_buffer()).filter(|_| compiled.buffer.relocs().is_empty())
}

impl Machine {
    /// Returns `None` if Cranelift does not support the processor, or the system forbids executable
    /// memory.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        static MACHINE: OnceLock<Option<Machine>> = OnceLock::new();
        MACHINE.get_or_init(Self::new).as_ref()
    }

    fn new() -> Option<Self> {
        let mut flags = settings::builder();
        // Tail calls need frame pointers.
        let chosen = [
            ("opt_level", "speed"),
            ("preserve_frame_pointers", "true"),
            ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
            ("unwind_info", "false"),
        ];
        chosen.into_iter().try_for_each(|(name, value)| flags.set(name, value).ok())?;
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        let text = compile(&isa, signature(isa.default_call_conv(), 4), |builder| {
            let parameters =
                builder.block_params(builder.current_block().expect("the entry")).to_vec();
            let region = builder.import_signature(region_signature());
            let call = builder.ins().call_indirect(region, parameters[3], &parameters[..3]);
            let status = builder.inst_results(call)[0];
            builder.ins().return_(&[status]);
        })?;
        let start =
            std::ptr::with_exposed_provenance::<()>(std::mem::ManuallyDrop::new(text).address());
        // SAFETY: the code has just been made with that signature, and is never unmapped.
        let trampoline = unsafe { std::mem::transmute::<*const (), Trampoline>(start) };
        Some(Self { isa, trampoline })
    }

    pub fn helper_signature(&self) -> Signature {
        signature(self.isa.default_call_conv(), 3)
    }

    /// Compiles the region that `build` describes, beginning in its entry block.
    pub fn compile(&self, build: impl FnOnce(&mut FunctionBuilder<'_>)) -> Option<ExecutableCode> {
        compile(&self.isa, region_signature(), build)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pipelines_are_flushed_exactly_where_the_kernel_offers_it() {
        let offered = rustix::thread::membarrier_query();
        let is_offered = offered.contains_command(MembarrierCommand::PrivateExpeditedSyncCore)
            || offered.contains_command(MembarrierCommand::Global);
        for _ in 0..2 {
            assert_eq!(flush_pipelines().is_ok(), is_offered, "{offered:?}");
        }
    }
}
