//! What the device needs from the operating system to run safely inside a user's process.
#![allow(unsafe_code, reason = "system calls")]

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use dpa_os::EventFd;
use parking_lot::Mutex;

use super::ErrorKind::OperatingSystem;
use super::Result;

/// Who and where a process is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Random, so that a process is never taken for an earlier one.
    pub process: u128,
    /// Equal for processes that have the same loopback interface.
    pub machine: u64,
    /// Equal for processes that can also share memory.
    pub memory: u64,
}

fn inode(path: &str) -> u64 {
    std::fs::metadata(path).map_or(0, |file| file.ino() ^ file.dev().rotate_left(32))
}

impl Identity {
    pub fn own() -> Result<Self> {
        static OWN: LazyLock<Result<Identity>> = LazyLock::new(|| {
            let boot = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
            let machine = inode("/proc/self/ns/net") ^ u64::from(crc32fast::hash(&boot)) << 32;
            let paths =
                ["/proc/self/ns/ipc", "/proc/self/ns/pid", "/proc/self/ns/user", "/dev/shm"];
            let user = u64::from(rustix::process::geteuid().as_raw());
            let parts = paths.into_iter().map(inode).chain([user]);
            let memory = parts.fold(machine, |sum, part| sum.rotate_left(13) ^ part);
            Ok(Identity { process: secret()?, machine, memory })
        });
        OWN.clone()
    }
}

static FORKED: AtomicBool = AtomicBool::new(false);

/// From now on, [`is_forked_child`] is true in each child of this process.
pub fn watch_forks() {
    extern "C" fn in_child() {
        FORKED.store(true, Relaxed);
    }
    // SAFETY: the handler only stores to an atomic, which is safe after a fork.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

#[inline]
pub fn is_forked_child() -> bool {
    FORKED.load(Relaxed)
}

/// Starts a [service thread](mark_service_thread) that takes none of the program's signals.
pub fn spawn(name: String, work: impl FnOnce() + Send + 'static) -> Result<()> {
    dpa_os::spawn_without_signals(name, || {
        mark_service_thread();
        work();
    })
    .map_err(|error| error!(OperatingSystem, "cannot start a thread: {error}"))
}

static SERVICE_THREADS: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());

/// Says that the calling thread only serves others, so it can never be what ends a stall.
pub fn mark_service_thread() {
    struct Mark(i32);
    impl Drop for Mark {
        fn drop(&mut self) {
            SERVICE_THREADS.lock().remove(&self.0);
        }
    }
    thread_local!(static MARK: Mark = Mark(thread_id()));
    MARK.with(|mark| SERVICE_THREADS.lock().insert(mark.0));
}

pub fn is_service_thread(thread: i32) -> bool {
    SERVICE_THREADS.lock().contains(&thread)
}

/// The processor time that the calling thread has used.
pub fn thread_time() -> Duration {
    time_of(libc::CLOCK_THREAD_CPUTIME_ID)
}

#[inline]
pub fn monotonic_time() -> Duration {
    time_of(libc::CLOCK_MONOTONIC)
}

/// As [`monotonic_time`], but cheaper, and only good to a few milliseconds.
#[inline]
pub fn coarse_time() -> Duration {
    time_of(libc::CLOCK_MONOTONIC_COARSE)
}

/// Through the C library, since rustix's own way to the clock crashes under Valgrind.
#[inline]
fn time_of(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is good for one write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// A number that cannot be guessed.
pub fn secret() -> Result<u128> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|why| error!(OperatingSystem, "no randomness: {why}"))?;
    Ok(u128::from_le_bytes(bytes))
}

/// Runs `handler` when the process ends normally.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a plain function of this library.
    unsafe { libc::atexit(handler) };
}

/// Ends the process with what it has printed written out, and no other clean-up.
pub fn exit_now(status: i32) -> ! {
    // SAFETY: a null stream stands for all of them, and `_exit` may be called at any time.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}

/// The kernel's number for the calling thread.
#[inline]
pub fn thread_id() -> i32 {
    thread_local!(static ID: i32 = rustix::thread::gettid().as_raw_nonzero().get());
    ID.with(|id| *id)
}

pub fn event_fd() -> Result<EventFd> {
    EventFd::new().map_err(|why| error!(OperatingSystem, "cannot make an event descriptor: {why}"))
}
