//! Keeps the program's signals away from a library's threads.
#![allow(unsafe_code, reason = "the standard library has no signal masks")]

use std::mem::MaybeUninit;
use std::{io, ptr, thread};

/// Starts a detached thread in which all signals are blocked.
pub fn spawn_without_signals(name: String, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    with_signals_blocked(|| thread::Builder::new().name(name).spawn(work)).map(drop)
}

/// Runs `work` on the calling thread with all signals blocked, except SIGSEGV, which only the thread's
/// own fault raises. Threads that `work` starts, such as those of a C library, inherit that mask.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut previous) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is written by the call before the one that reads it.
    let _restore = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigdelset(all.as_mut_ptr(), libc::SIGSEGV);
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), previous.as_mut_ptr());
        RestoreMask(previous)
    };
    work()
}

/// Restores the thread's signal mask when dropped.
struct RestoreMask(MaybeUninit<libc::sigset_t>);

impl Drop for RestoreMask {
    fn drop(&mut self) {
        // SAFETY: `pthread_sigmask` wrote the set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, self.0.as_ptr(), ptr::null_mut()) };
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    fn blocks_sigterm() -> bool {
        let mut mask = MaybeUninit::uninit();
        // SAFETY: the first call writes the set that the second reads.
        unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), mask.as_mut_ptr());
            libc::sigismember(mask.as_ptr(), libc::SIGTERM) == 1
        }
    }

    #[test]
    fn only_the_new_thread_blocks_signals() {
        let (sender, receiver) = mpsc::channel();
        spawn_without_signals("masked".into(), move || sender.send(blocks_sigterm()).unwrap())
            .unwrap();
        assert_eq!(receiver.recv_timeout(Duration::from_secs(10)), Ok(true));
        assert!(!blocks_sigterm());
    }
}
