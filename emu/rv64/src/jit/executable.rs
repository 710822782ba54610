//! Executable memory for the compiler's output.

use rustix::thread::{MembarrierCommand, membarrier};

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
    /// Returns `None` if the system forbids executable memory, or has none left.
    pub fn new(code: &[u8]) -> Option<Self> {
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
