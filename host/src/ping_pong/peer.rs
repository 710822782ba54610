//! The TCP control connection to the peer, when ping and pong run in different processes.

use std::time::Duration;

use doca::{Channel, Error, Meeting};
use serde::{Deserialize, Serialize};

use super::Options;
use crate::deadline::Deadline;
use crate::program::Failure;

const VERSION: &str = "dpa-ping-pong/1";

/// How one side's run ended: the messages that it received, or what went wrong.
#[derive(Clone, Serialize, Deserialize)]
enum Outcome {
    Received(u64),
    Failed(String),
}

pub struct Peer {
    channel: Channel,
    deadline: Deadline<'static>,
    /// The peer's outcome, once it has arrived.
    outcome: Option<Outcome>,
}

impl Peer {
    /// Waits for the peer, if the flags name one, and checks that both sides want the same run.
    pub fn connect(options: &Options) -> Result<Option<Self>, Failure> {
        let mut bootstrap = match (&options.listen, &options.connect) {
            (Some(address), _) => Meeting::host(address)?,
            (_, Some(address)) => Meeting::guest(address)?,
            _ => return Ok(None),
        };
        log::info!("waiting for the peer at {}", bootstrap.address()?);
        let deadline = Deadline { timeout: options.common.timeout, first_failure: None };
        let channel = deadline.retry(None, |limit| bootstrap.open(limit))?;
        doca::emu::open_to(channel.local_address()?.ip())?;
        let mut peer = Self { channel, deadline, outcome: None };
        let Options { iterations, size, pairs, .. } = options;
        let ours = format!("{VERSION} --iterations {iterations} --size {size} --pairs {pairs}");
        let theirs = peer.exchange(ours.as_bytes())?;
        if theirs != ours.as_bytes() {
            let theirs = theirs.escape_ascii();
            return Err(Failure::Run(format!(
                "the sides' settings differ: this one has `{ours}`, and its peer `{theirs}`"
            )));
        }
        Ok(Some(peer))
    }

    /// Sends `message` and returns the peer's. This is also a barrier between the two sides.
    pub fn exchange(&mut self, message: &[u8]) -> Result<Vec<u8>, Failure> {
        self.channel.send(message, self.deadline.timeout)?;
        self.deadline.retry(None, |limit| self.channel.receive(limit))
    }

    /// Returns how many messages the peer received, or fails if the peer has failed.
    fn receive_outcome(&mut self, limit: Duration) -> doca::Result<u64> {
        let outcome = match self.outcome.take() {
            Some(outcome) => outcome,
            None => serde_json::from_slice(&self.channel.receive(limit)?)
                .unwrap_or_else(|error| Outcome::Failed(error.to_string())),
        };
        match self.outcome.insert(outcome) {
            Outcome::Received(count) => Ok(*count),
            Outcome::Failed(why) => {
                Err(Error::Invalid(format!("the peer failed: {}", why.escape_debug())))
            }
        }
    }

    /// Fails if the peer has failed or gone.
    pub fn check(&mut self) -> Result<(), Failure> {
        match self.receive_outcome(Duration::ZERO) {
            Ok(_) | Err(Error::Timeout { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Sends this side's outcome, and returns how many messages the peer received.
    ///
    /// Pong's last message may be in flight until this returns, so no connection may be closed
    /// before.
    pub fn finish(&mut self, received: Result<u64, Failure>) -> Result<u64, Failure> {
        let outcome = received
            .as_ref()
            .map_or_else(|why| Outcome::Failed(why.to_string()), |&count| Outcome::Received(count));
        let sent = self
            .channel
            .send(&serde_json::to_vec(&outcome).expect("it is plain data"), self.deadline.timeout);
        received?;
        sent?;
        self.deadline.retry(None, |limit| self.receive_outcome(limit))
    }
}
