//! The other machine, when ping and pong are on two.

use std::time::Duration;

use doca::{Channel, Error, Meeting};
use serde::{Deserialize, Serialize};

use super::Options;
use crate::patience::Patience;
use crate::program::Failure;

const VERSION: &str = "dpa-ping-pong/1";

/// How one side's run ended: the messages that it received, or what went wrong.
#[derive(Clone, Serialize, Deserialize)]
enum Ending {
    Received(u64),
    Failed(String),
}

pub struct Peer {
    channel: Channel,
    patience: Patience<'static>,
    ending: Option<Ending>,
}

impl Peer {
    /// Waits for the peer, if the flags name one, and checks that both sides want the same run.
    pub fn find(options: &Options) -> Result<Option<Self>, Failure> {
        let mut meeting = match (&options.listen, &options.connect) {
            (Some(address), _) => Meeting::host(address)?,
            (_, Some(address)) => Meeting::guest(address)?,
            _ => return Ok(None),
        };
        log::info!("waiting for the peer at {}", meeting.address()?);
        let patience = Patience { timeout: options.common.timeout, first_failure: None };
        let channel = patience.repeat(None, |limit| meeting.open(limit))?;
        doca::emu::open_to(channel.local_address()?.ip())?;
        let mut peer = Self { channel, patience, ending: None };
        let Options { iterations, size, pairs, .. } = options;
        let ours = format!("{VERSION} --iterations {iterations} --size {size} --pairs {pairs}");
        let theirs = peer.swap(ours.as_bytes())?;
        if theirs != ours.as_bytes() {
            let theirs = theirs.escape_ascii();
            return Err(Failure::Run(format!(
                "the sides' settings differ: this one has `{ours}`, and its peer `{theirs}`"
            )));
        }
        Ok(Some(peer))
    }

    /// Also a barrier: it returns when the peer has come as far.
    pub fn swap(&mut self, message: &[u8]) -> Result<Vec<u8>, Failure> {
        self.channel.send(message, self.patience.timeout)?;
        self.patience.repeat(None, |limit| self.channel.receive(limit))
    }

    fn hear(&mut self, limit: Duration) -> doca::Result<u64> {
        let ending = match self.ending.take() {
            Some(ending) => ending,
            None => serde_json::from_slice(&self.channel.receive(limit)?)
                .unwrap_or_else(|error| Ending::Failed(error.to_string())),
        };
        match self.ending.insert(ending) {
            Ending::Received(count) => Ok(*count),
            Ending::Failed(why) => {
                Err(Error::Invalid(format!("the peer failed: {}", why.escape_debug())))
            }
        }
    }

    /// Fails if the peer has failed or gone.
    pub fn check(&mut self) -> Result<(), Failure> {
        match self.hear(Duration::ZERO) {
            Ok(_) | Err(Error::Timeout { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Says how this side ended, and returns how many messages the peer received.
    /// Until then pong's last message may be on its way, so nothing must close.
    pub fn finish(&mut self, received: Result<u64, Failure>) -> Result<u64, Failure> {
        let ending = received
            .as_ref()
            .map_or_else(|why| Ending::Failed(why.to_string()), |&count| Ending::Received(count));
        let sent = self
            .channel
            .send(&serde_json::to_vec(&ending).expect("it is plain data"), self.patience.timeout);
        received?;
        sent?;
        self.patience.repeat(None, |limit| self.hear(limit))
    }
}
