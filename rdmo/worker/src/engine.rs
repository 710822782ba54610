//! The worker's loop.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant};

use dpa_ucx::{Config, Sleeper, Worker};
use rdmo_wire::{EXTENDED, Notice, Reason};

use crate::commands::{Answer, Envelope};
use crate::initiator::Initiator;
use crate::target::Target;

/// How long the connection to a dismissed initiator stays, if its last notice has not left.
const LINGER: Duration = Duration::from_secs(1);

static STRANGER: [u8; 24] =
    Notice { taken: 0, done: 0, refusal: Some(Reason::Stranger) }.to_bytes();

pub(crate) struct Engine {
    /// Initiators have a UCX worker of their own, so that they can wait while targets go on.
    pub front: Worker,
    pub back: Worker,
    /// That of `front`.
    pub address: Vec<u8>,
    pub targets: BTreeMap<u64, Target>,
    pub initiators: Vec<Initiator>,
    pub answers: Sender<Answer>,
    parting: Vec<(Initiator, Instant)>,
}

impl Engine {
    pub fn new(answers: Sender<Answer>) -> dpa_ucx::Result<Self> {
        let config = Config {
            devices: None,
            remote_memory: true,
            rendezvous: true,
            keepalive: Some(rdmo_wire::KEEPALIVE),
        };
        let (front, back) =
            (Worker::new(&config)?, Worker::new(&Config { rendezvous: false, ..config })?);
        front.warning().or(back.warning()).inspect(|text| crate::warn(format_args!("{text}")));
        Ok(Self {
            address: front.address(false)?,
            front,
            back,
            targets: BTreeMap::new(),
            initiators: Vec::new(),
            answers,
            parting: Vec::new(),
        })
    }

    /// An initiator that knows no window is held back by its own transport, once that is not read.
    /// A fetch cannot end without reading, though.
    fn is_listening(&self) -> bool {
        !self.initiators.iter().any(Initiator::is_flooding)
            || self.initiators.iter().any(Initiator::is_fetching)
    }

    fn listen(&mut self) -> bool {
        self.is_listening()
            && self.front.progress(&mut |message| {
                let sender = message.sender();
                match self.initiators.iter_mut().find(|it| Some(it.peer) == sender) {
                    Some(initiator) => initiator.receive(message),
                    None if sender.is_none() => {
                        message.turn_away((message.id == EXTENDED).then_some((EXTENDED, &STRANGER)))
                    }
                    None => {}
                }
            })
    }

    pub fn drop_target(&mut self, id: u64) {
        let Some(target) = self.targets.remove(&id) else { return };
        target.close(&mut self.back).into_iter().for_each(|deferred| self.give_up(deferred));
        for initiator in &mut self.initiators {
            initiator.expel(&mut self.front, Reason::TargetLost, |it| it.target == id);
        }
    }

    fn step_targets(&mut self) -> bool {
        let (mut landed, mut lost) = (Vec::new(), Vec::new());
        while let Some((peer, _)) = self.back.take_failure() {
            lost.extend(self.targets.iter().find(|it| it.1.peer == peer).map(|it| *it.0));
        }
        for (&id, target) in &mut self.targets {
            match target.step(&mut self.back) {
                Ok(deferred) => landed.extend(deferred),
                Err(why) => {
                    crate::warn(format_args!("target {id} is dropped: {why}"));
                    lost.push(id);
                }
            }
        }
        self.reply();
        let was_busy = !landed.is_empty() || !lost.is_empty();
        landed.into_iter().flatten().for_each(|deferred| self.finish(deferred));
        lost.into_iter().for_each(|id| self.drop_target(id));
        was_busy
    }

    /// Sends what is due, and drops the initiators that are gone.
    fn reply(&mut self) {
        let Self { front, initiators, targets, parting, .. } = self;
        let failed: Vec<_> = std::iter::from_fn(|| front.take_failure()).map(|it| it.0).collect();
        let gone = initiators.extract_if(.., |it| {
            it.admissions.is_empty() || failed.contains(&it.peer) || !it.reply(front, targets)
        });
        parting.extend(gone.map(|initiator| (initiator, Instant::now())));
        let left: Vec<_> = parting
            .extract_if(.., |it| front.backlog(it.0.peer) == 0 || it.1.elapsed() > LINGER)
            .collect();
        left.into_iter().for_each(|it| it.0.close(front));
    }

    /// Does a little of everything, and says whether there was anything.
    fn turn(&mut self) -> bool {
        let mut was_busy = self.listen() | self.back.progress(&mut |_| {});
        for initiator in &mut self.initiators {
            was_busy |= initiator.work(&mut self.front, &mut self.targets);
        }
        // A new round has room, and the first to ask must not always be the same.
        if self.step_targets() {
            let by = self.initiators.len().min(1);
            self.initiators.rotate_left(by);
            return true;
        }
        was_busy
    }

    fn arm(&mut self) -> Option<Duration> {
        // No event tells that a full queue has room again, or that a deadline has come.
        let must_look = self.front.is_sending()
            || !self.parting.is_empty()
            || self.targets.values().any(Target::is_in_flight);
        if !self.is_listening() {
            // The descriptor of `front` may stay ready, and would end every sleep.
            std::thread::sleep(Duration::from_micros(50));
            return None;
        }
        (self.front.arm() && self.back.arm()).then_some(if must_look {
            Duration::from_millis(1)
        } else {
            Duration::MAX
        })
    }

    /// Serves until nobody can send commands any more.
    pub fn run(mut self, mut sleeper: Sleeper, commands: &Receiver<(Envelope, Vec<u8>)>) {
        loop {
            let had_command = match commands.try_recv() {
                Ok((envelope, payload)) => {
                    self.command(envelope, &payload);
                    true
                }
                Err(TryRecvError::Empty) => false,
                Err(TryRecvError::Disconnected) => break,
            };
            let was_busy = self.turn() | had_command;
            sleeper.pause(was_busy, || self.arm());
        }
        while let Some((&id, _)) = self.targets.first_key_value() {
            self.drop_target(id);
        }
    }
}
