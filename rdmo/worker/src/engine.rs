//! The worker's event loop.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant};

use dpa_ucx::{Config, Sleeper, Worker};
use rdmo_wire::{EXTENDED, Notice, Reason};

use crate::commands::{Answer, Envelope};
use crate::initiator::Initiator;
use crate::target::{Step, Target};

/// How long the endpoint of a removed initiator stays open while its last notice is unsent.
const LINGER: Duration = Duration::from_secs(1);

/// The notice for a sender that no target has admitted.
static UNKNOWN_SENDER: [u8; 24] =
    Notice { taken: 0, done: 0, refusal: Some(Reason::Stranger) }.to_bytes();

/// A removed initiator, whose endpoint is closed once its sends have completed.
struct Closing {
    initiator: Initiator,
    since: Instant,
}

pub(crate) struct Engine {
    /// The UCX worker for initiators. It is separate so that it can be left unpolled, for
    /// backpressure, while writes to targets continue.
    pub initiator_ucx: Worker,
    /// The UCX worker for targets.
    pub target_ucx: Worker,
    /// The address of `initiator_ucx`.
    pub address: Vec<u8>,
    pub targets: BTreeMap<u64, Target>,
    pub initiators: Vec<Initiator>,
    pub answers: Sender<Answer>,
    closing: Vec<Closing>,
}

impl Engine {
    pub fn new(answers: Sender<Answer>) -> dpa_ucx::Result<Self> {
        let config = Config {
            devices: None,
            remote_memory: true,
            rendezvous: true,
            keepalive: Some(rdmo_wire::KEEPALIVE),
        };
        let initiator_ucx = Worker::new(&config)?;
        let target_ucx = Worker::new(&Config { rendezvous: false, ..config })?;
        if let Some(warning) = initiator_ucx.warning().or(target_ucx.warning()) {
            crate::warn(format_args!("{warning}"));
        }
        Ok(Self {
            address: initiator_ucx.address(false)?,
            initiator_ucx,
            target_ucx,
            targets: BTreeMap::new(),
            initiators: Vec::new(),
            answers,
            closing: Vec::new(),
        })
    }

    /// Whether to poll `initiator_ucx`. An initiator that ignores the window is slowed down only by
    /// its transport's backpressure, so polling stops while one is over its limit. A rendezvous
    /// fetch cannot complete without polling, though.
    fn should_receive(&self) -> bool {
        !self.initiators.iter().any(Initiator::is_over_limit)
            || self.initiators.iter().any(Initiator::is_fetching)
    }

    fn receive(&mut self) -> bool {
        self.should_receive()
            && self.initiator_ucx.progress(&mut |message| {
                let sender = message.sender();
                match self.initiators.iter_mut().find(|initiator| Some(initiator.peer) == sender) {
                    Some(initiator) => initiator.receive(message),
                    None if sender.is_none() => {
                        let reply =
                            (message.id == EXTENDED).then_some((EXTENDED, &UNKNOWN_SENDER[..]));
                        message.reject_unknown_sender(reply);
                    }
                    None => {}
                }
            })
    }

    pub fn drop_target(&mut self, id: u64) {
        let Some(target) = self.targets.remove(&id) else { return };
        for deferred in target.close(&mut self.target_ucx) {
            self.abort_deferred(deferred);
        }
        for initiator in &mut self.initiators {
            initiator.remove_queues(&mut self.initiator_ucx, Reason::TargetLost, |queue| {
                queue.target == id
            });
        }
    }

    /// Advances each target's round. Returns whether a round has completed or a target was dropped.
    fn step_targets(&mut self) -> bool {
        let mut lost = Vec::new();
        while let Some((peer, _)) = self.target_ucx.take_failure() {
            if let Some((&id, _)) = self.targets.iter().find(|(_, target)| target.peer == peer) {
                lost.push(id);
            }
        }
        let mut has_completed = false;
        let mut commands = Vec::new();
        for (&id, target) in &mut self.targets {
            match target.step(&mut self.target_ucx) {
                Ok(Step::Pending) => {}
                Ok(Step::Completed(deferred)) => {
                    has_completed = true;
                    commands.extend(deferred);
                }
                Err(why) => {
                    crate::warn(format_args!("target {id} is dropped: {why}"));
                    lost.push(id);
                }
            }
        }
        self.send_replies();
        for deferred in commands {
            self.complete_deferred(deferred);
        }
        for &id in &lost {
            self.drop_target(id);
        }
        has_completed || !lost.is_empty()
    }

    /// Sends the replies that are due, and removes the initiators that have failed or have no queue.
    fn send_replies(&mut self) {
        let Self { initiator_ucx: ucx, initiators, targets, closing, .. } = self;
        let failed: Vec<_> =
            std::iter::from_fn(|| ucx.take_failure()).map(|(peer, _)| peer).collect();
        let removed = initiators.extract_if(.., |initiator| {
            initiator.queues.is_empty()
                || failed.contains(&initiator.peer)
                || !initiator.send_due_replies(ucx, targets)
        });
        closing.extend(removed.map(|initiator| Closing { initiator, since: Instant::now() }));
        let drained: Vec<_> = closing
            .extract_if(.., |entry| {
                ucx.backlog(entry.initiator.peer) == 0 || entry.since.elapsed() > LINGER
            })
            .collect();
        for Closing { initiator, .. } in drained {
            initiator.close(ucx);
        }
    }

    /// Runs one iteration of the loop, and returns whether it did any work.
    fn poll(&mut self) -> bool {
        let mut was_busy = self.receive() | self.target_ucx.progress(&mut |_| {});
        for initiator in &mut self.initiators {
            was_busy |= initiator.process_next(&mut self.initiator_ucx, &mut self.targets);
        }
        // The next round has room again. Rotate the initiators, so that they get to it in turn.
        if self.step_targets() {
            let by = self.initiators.len().min(1);
            self.initiators.rotate_left(by);
            return true;
        }
        was_busy
    }

    /// Arms both UCX workers. Returns how long the loop may sleep, or `None` if it must not.
    fn arm(&mut self) -> Option<Duration> {
        // UCX raises no event when a full send queue has room again, or when a deadline passes.
        let must_poll = self.initiator_ucx.is_sending()
            || !self.closing.is_empty()
            || self.targets.values().any(Target::is_in_flight);
        if !self.should_receive() {
            // The file descriptor of `initiator_ucx` may stay readable, and would end every sleep.
            std::thread::sleep(Duration::from_micros(50));
            return None;
        }
        (self.initiator_ucx.arm() && self.target_ucx.arm()).then_some(if must_poll {
            Duration::from_millis(1)
        } else {
            Duration::MAX
        })
    }

    /// Runs the loop until the sender of `commands` is dropped.
    pub fn run(mut self, mut sleeper: Sleeper, commands: &Receiver<(Envelope, Vec<u8>)>) {
        loop {
            let had_command = match commands.try_recv() {
                Ok((envelope, payload)) => {
                    self.on_command(envelope, &payload);
                    true
                }
                Err(TryRecvError::Empty) => false,
                Err(TryRecvError::Disconnected) => break,
            };
            let was_busy = self.poll() | had_command;
            sleeper.pause(was_busy, || self.arm());
        }
        while let Some((&id, _)) = self.targets.first_key_value() {
            self.drop_target(id);
        }
    }
}
