//! What the device needs from the operating system to be a good guest in another's process.
#![allow(unsafe_code, reason = "system calls")]

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

use crate::ErrorKind::OperatingSystem;
use crate::Result;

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

/// Starts a thread that takes none of the program's signals.
pub fn spawn(name: String, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is written by the call before the one that reads it.
    let spawned = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let spawned = std::thread::Builder::new().name(name).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        spawned
    };
    spawned
        .map(drop)
        .map_err(|error| OperatingSystem.because(format!("cannot start a thread: {error}")))
}

/// The processor time that the calling thread has used.
pub fn thread_time() -> Duration {
    time_of(libc::CLOCK_THREAD_CPUTIME_ID)
}

#[inline]
pub fn monotonic_time() -> Duration {
    time_of(libc::CLOCK_MONOTONIC)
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
    getrandom::fill(&mut bytes)
        .map_err(|error| OperatingSystem.because(format!("no randomness: {error}")))?;
    Ok(u128::from_le_bytes(bytes))
}

/// Runs `handler` when the process ends normally.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a plain function of this library.
    unsafe { libc::atexit(handler) };
}

/// Unlike a handler of `atexit`, this runs after the program's own, whenever they were set.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_VERY_END: extern "C" fn() = crate::state::at_very_end;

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

/// A descriptor that is readable from when it is rung until it is silenced.
pub fn bell() -> Result<OwnedFd> {
    let made = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
    made.map_err(|error| {
        OperatingSystem.because(format!("cannot make an event descriptor: {error}"))
    })
}

pub fn ring(bell: &OwnedFd) {
    // Its counter cannot fill up.
    rustix::io::write(bell, &1u64.to_ne_bytes()).ok();
}

pub fn silence(bell: &OwnedFd) {
    // It may be silent already.
    rustix::io::read(bell, &mut [0; 8]).ok();
}

/// Sleeps until the bell rings, `other` is readable or the time is up.
pub fn wait_for(bell: &OwnedFd, other: Option<&OwnedFd>, limit: Option<Duration>) {
    let mut watched = [bell, other.unwrap_or(bell)].map(|fd| PollFd::new(fd, PollFlags::IN));
    let limit = limit.and_then(|limit| limit.try_into().ok());
    if poll(&mut watched, limit.as_ref()).is_ok() && !watched[0].revents().is_empty() {
        silence(bell);
    }
}
