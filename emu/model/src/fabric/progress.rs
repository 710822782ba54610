//! The progress thread, which polls the links while no other thread does.
//!
//! A thread that is polling anyway polls UCX too, which spares each message a context switch. The
//! progress thread stands by meanwhile, and takes over when nobody has polled for a moment.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dpa_os::EventFd;
use parking_lot::MutexGuard;

use super::link::GOODBYE;
use super::{Fabric, Link, lock_owner};
use crate::base::lock::yield_lock;
use crate::base::prelude::*;

/// How long the thread stands by before it checks that another is still polling.
const STAND_BY: Duration = Duration::from_millis(1);
/// How long a thread goes on polling after the last event. It must be longer than a sleeping peer takes
/// to wake, or two processes that have slept once go on sleeping between all their messages.
pub const SPIN: Duration = Duration::from_micros(500);
/// A yield is a system call, and a message that came meanwhile would wait for its end.
const POLLS_BEFORE_YIELD: u32 = 16;
/// How long an ending process waits for its peers to take its last messages.
const LINGER: Duration = Duration::from_millis(500);

fn run(events: &OwnedFd, wake_fd: &EventFd) {
    let mut owner = lock_owner();
    let mut last_event = Instant::now();
    while !owner.fabric().workers.is_closed {
        if std::mem::take(&mut owner.fabric().was_polled) {
            MutexGuard::unlocked(&mut owner, || wake_fd.wait(None, Some(STAND_BY)));
            continue;
        }
        if (0..POLLS_BEFORE_YIELD).any(|_| owner.poll_fabric()) {
            yield_lock(&mut owner);
            last_event = Instant::now();
            continue;
        }
        let quiet = last_event.elapsed();
        let workers = &mut owner.fabric().workers;
        // No event says that a peer has room again.
        let limit = workers.is_sending().then_some((quiet / 4).min(20 * STAND_BY));
        if quiet < SPIN || !workers.arm() {
            MutexGuard::unlocked(&mut owner, std::thread::yield_now);
            continue;
        }
        owner.fabric().asleep = true;
        MutexGuard::unlocked(&mut owner, || wake_fd.wait(Some(events.as_fd()), limit));
        owner.fabric().asleep = false;
    }
}

/// Sends the delayed ACKs at exit, so that a peer's last operation does not fail because this process ends.
extern "C" fn say_goodbye() {
    if os::is_forked_child() {
        return;
    }
    let mut owner = lock_owner();
    owner.flush_frames();
    let fabric = owner.fabric();
    for id in Vec::from_iter(fabric.links.iter().map(|(id, _)| id)) {
        let frame = fabric.begin_frame(id, GOODBYE);
        fabric.send(id, frame);
    }
    let start = Instant::now();
    let is_open = |link: &Link| link.end.is_none();
    let is_sending =
        |fabric: &Fabric| fabric.find_link(is_open).is_some() || fabric.pci.is_sending();
    while is_sending(owner.fabric()) && start.elapsed() < LINGER {
        if !owner.poll_fabric() {
            MutexGuard::unlocked(&mut owner, || std::thread::sleep(Duration::from_micros(100)));
        }
    }
    owner.fabric().workers.close();
}

impl Fabric {
    /// Makes sure that the thread runs.
    pub(super) fn start_progress_thread(&mut self) -> Result<()> {
        if self.wake_fd.is_none() {
            let (events, wake_fd) = (self.workers.events()?, Arc::new(os::event_fd()?));
            let threads_copy = wake_fd.clone();
            os::spawn("dpa-emu-fabric".into(), move || run(&events, &threads_copy))?;
            os::at_exit(say_goodbye);
            self.wake_fd = Some(wake_fd);
        }
        Ok(())
    }

    /// Whether there is a link to any other process.
    #[inline(always)]
    pub fn is_in_use(&self) -> bool {
        self.links.len() > 0 || self.pci.is_in_use()
    }

    /// Wakes the progress thread, if it is asleep.
    #[inline]
    pub fn wake(&mut self) {
        if std::mem::take(&mut self.asleep)
            && let Some(wake_fd) = &self.wake_fd
        {
            wake_fd.notify();
        }
    }

    /// Notes that the calling thread polls, so that the progress thread only stands by.
    #[inline]
    pub fn note_polling(&mut self) {
        self.was_polled = true;
        self.wake();
    }

    /// Has the progress thread take over from a polling thread that is about to sleep.
    pub fn hand_over(&mut self) {
        let Some(wake_fd) = &self.wake_fd else { return };
        if self.is_in_use() && !self.asleep {
            self.was_polled = false;
            wake_fd.notify();
        }
    }
}
