//! Keeps the wire going.
//!
//! A thread that is polling anyway does so itself, which spares each message a hand-over. The
//! wire's own thread stands by meanwhile, and takes over when nobody has looked for a moment.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dpa_ucx::Worker;
use parking_lot::MutexGuard;

use super::link::lost;
use super::{Body, Frame, Wire};
use crate::ErrorKind::OperatingSystem;
use crate::state::{give_way, lock, take_turn};
use crate::{Id, Result, State, os};

/// How long the thread stands by before it checks that another is still looking.
const STAND_BY: Duration = Duration::from_millis(1);
/// How long it goes on polling after the last event.
const SPIN: Duration = Duration::from_micros(100);
const LOOKS_BEFORE_YIELD: u32 = 16;
/// How long an ending process waits for its peers to take its last messages.
const FAREWELL: Duration = Duration::from_millis(500);

/// Starts the thread, and returns its bell.
pub(super) fn start(worker: &Worker) -> Result<Arc<OwnedFd>> {
    let events =
        worker.as_fd().try_clone_to_owned().map_err(|error| OperatingSystem.because(error))?;
    let bell = Arc::new(os::bell()?);
    let theirs = bell.clone();
    os::spawn("dpa-emu-wire".into(), move || serve(&events, &theirs))?;
    os::at_exit(say_farewell);
    Ok(bell)
}

fn serve(events: &OwnedFd, bell: &OwnedFd) {
    let (mut state, mut last_event) = (take_turn(), Instant::now());
    while state.wire.worker.is_some() {
        if std::mem::take(&mut state.wire.attended) {
            MutexGuard::unlocked(&mut state, || os::wait_for(bell, None, Some(STAND_BY)));
            continue;
        }
        // A yield is a system call, and a message that came meanwhile would wait for its end.
        if (0..LOOKS_BEFORE_YIELD).any(|_| state.pump()) {
            give_way(&mut state);
            last_event = Instant::now();
            continue;
        }
        let quiet = last_event.elapsed();
        let Some(worker) = &mut state.wire.worker else { return };
        // No event says that a peer has room again.
        let limit = worker.is_sending().then_some((quiet / 4).min(20 * STAND_BY));
        if quiet < SPIN || !worker.arm() {
            MutexGuard::unlocked(&mut state, std::thread::yield_now);
            continue;
        }
        state.wire.asleep = true;
        MutexGuard::unlocked(&mut state, || os::wait_for(bell, Some(events), limit));
        state.wire.asleep = false;
    }
}

/// Sends what is owed, so that a peer's last operation does not fail for this process having ended.
extern "C" fn say_farewell() {
    let Ok(mut state) = lock() else { return };
    state.pay_acks();
    let links: Vec<_> = state.wire.links.iter().map(|(id, _)| id).collect();
    for id in links {
        let bytes = state.wire.pack(id, &Frame { to: Id::NULL, done: 0, body: Body::Bye });
        state.wire.send(id, bytes);
    }
    let start = Instant::now();
    while state.wire.links.iter().any(|(_, link)| !link.is_hung_up()) && start.elapsed() < FAREWELL
    {
        if !state.pump() {
            MutexGuard::unlocked(&mut state, || std::thread::sleep(Duration::from_micros(100)));
        }
    }
    state.wire.worker = None;
}

impl Wire {
    /// Whether there is any other process to hear from.
    #[inline(always)]
    pub fn is_in_use(&self) -> bool {
        self.links.len() > 0
    }

    #[inline]
    pub fn rouse(&mut self) {
        if std::mem::take(&mut self.asleep) {
            self.bell.iter().for_each(|bell| os::ring(bell));
        }
    }

    /// The thread that has been looking is about to sleep.
    pub fn hand_over(&mut self) {
        if self.is_in_use() && !self.asleep {
            self.attended = false;
            self.bell.iter().for_each(|bell| os::ring(bell));
        }
    }
}

impl State {
    /// Looks at the wire for a thread that is polling. Says whether anything happened.
    #[inline]
    pub(crate) fn attend(&mut self) -> bool {
        self.wire.is_in_use() && {
            self.wire.attended = true;
            self.wire.rouse();
            self.pump()
        }
    }

    pub(super) fn pump(&mut self) -> bool {
        // What is still owed from the last time has found no reply to travel with.
        self.pay_acks();
        let Some(mut worker) = self.wire.worker.take() else { return false };
        let mut busy = worker.progress(&mut |message| match Frame::parse(message.payload) {
            Ok((ticket, frame)) => match (self.wire.by_ticket(ticket), frame.body) {
                (Some(link), Body::Bye) => self.wire.hang_up(link, "the peer's process has ended"),
                (Some(link), _) => self.hear(Some(link), &frame),
                (None, _) => {}
            },
            Err(error) => crate::error::warn(format_args!("a peer's message is dropped: {error}")),
        });
        while let Some((peer, error)) = worker.take_failure() {
            let link = self.wire.links.iter().find(|(_, link)| link.endpoint == Some(peer));
            if let Some((id, _)) = link {
                self.wire.hang_up(id, &lost(&error));
            }
        }
        self.wire.worker = Some(worker);
        if !busy && !self.wire.has_chores() {
            return false;
        }
        self.wire.empty_outboxes();
        if self.wire.urgent {
            self.pay_acks();
        }

        for _ in 0..self.wire.waiting.len() {
            let id = self.wire.waiting.remove(0);
            busy |= self.transmit(id);
        }
        busy || !self.wire.owing.is_empty()
    }
}
