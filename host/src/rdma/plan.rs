//! What both sides must agree on.

use doca::{Buf, Message};

use super::link::Link;
use super::options::{Operation, Options};
use crate::program::Failure;

/// The size of the responder's memory, and of a buffer for a string or a descriptor.
pub const REGION: usize = 4096;
/// The values of DOCA's samples, so that either side can be one of them.
pub const IMMEDIATE: u32 = 0xABCD;
pub const EVENT_ASKED: u64 = 0xD0CA;
pub const EVENT_ANSWERED: u64 = 0xD0CB;
/// A responder sees no one-sided operation, so the requester says how it is doing by immediates.
pub const STILL_BUSY: u32 = 0xD9A0_0001;
pub const FINISHED: u32 = 0xD9A0_0002;
const SETTINGS: u32 = 0xD9A0_0003;

const MOST_IN_FLIGHT: usize = 16;
const MOST_BYTES_IN_FLIGHT: usize = 128 << 20;

/// Spoils both ends of a buffer that is used again, so that old bytes cannot pass for new.
pub fn smudge(bytes: &mut [u8]) {
    bytes.first_mut().into_iter().for_each(|byte| *byte = 0);
    bytes.last_mut().into_iter().for_each(|byte| *byte = 0);
}

pub struct Plan {
    pub operation: Operation,
    /// The bytes that each operation moves.
    pub payload: Vec<u8>,
    pub connections: usize,
    /// In a measurement, the operations on each connection in each of its two parts.
    pub iterations: Option<u64>,
}

impl Plan {
    pub fn new(options: &Options) -> Self {
        let iterations = options.iterations.or(options.size.map(|_| 1000));
        let payload = match iterations {
            _ if options.operation.is_on_a_word() => vec![0; 8],
            // The period is prime, so that a misplaced block shows.
            Some(_) => (1..=251).cycle().take(options.size.unwrap_or(1 << 16) as usize).collect(),
            None => [options.text().as_bytes(), &[0]].concat(),
        };
        Self {
            operation: options.operation,
            payload,
            connections: options.connections(),
            iterations,
        }
    }

    /// How many operations the requester makes.
    pub fn total(&self) -> u64 {
        self.connections as u64 * self.iterations.map_or(1, |iterations| 2 * iterations)
    }

    /// Whether the responder can tell by itself when they are over.
    pub fn is_seen_by_responder(&self) -> bool {
        match self.operation {
            Operation::Send | Operation::SendImm | Operation::WriteImm => true,
            Operation::SyncEvent => self.iterations.is_none(),
            _ => false,
        }
    }

    /// How many of them may be in flight.
    pub fn window(&self) -> usize {
        let fit = MOST_BYTES_IN_FLIGHT / self.payload.len().max(1);
        fit.clamp(1, MOST_IN_FLIGHT * self.connections).min(self.total() as usize)
    }

    /// The string in `bytes`, or in a measurement a check that they are the payload.
    pub fn inspect(&self, bytes: &[u8]) -> Result<Option<String>, Failure> {
        if self.iterations.is_none() {
            let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
            return Ok(Some(String::from_utf8_lossy(text).into()));
        }
        if bytes == self.payload {
            return Ok(None);
        }
        let at = bytes.iter().zip(&self.payload).take_while(|(found, sent)| found == sent).count();
        Err(Failure::Run(format!(
            "the data that arrived differs from what was sent, from byte {at} on"
        )))
    }

    /// Before a measurement, each side that can tells the other its settings.
    pub fn agree(&self, link: &Link<'_>) -> Result<(), Failure> {
        let Some(iterations) = self.iterations else { return Ok(()) };
        let (operation, size, device) =
            (self.operation.name(), self.payload.len(), link.rdma.device());
        let ours = format!(
            "{operation} --size {size} --iterations {iterations} --num-connections {}",
            self.connections
        );
        let silence = "the peer does not measure. Give both sides the same --size and --iterations";

        let heard =
            if link.hears() { Some(link.rdma.receive(Buf::new(device, REGION)?)) } else { None };
        if let Some(connection) = link.connections.first() {
            link.patience.wait(
                connection.send_imm(Buf::copy_of(device, ours.as_bytes())?, SETTINGS),
                silence,
            )?;
        }
        let Some(heard) = heard else { return Ok(()) };
        let message = link.patience.wait(heard, silence)?;
        match Self::settings_in(&message) {
            Some(theirs) if theirs == ours => Ok(()),
            Some(theirs) => Err(Failure::Run(format!(
                "the sides differ: this one has `{ours}`, and its peer `{theirs}`"
            ))),
            None => Err(Failure::Run(silence.into())),
        }
    }

    pub fn settings_in(message: &Message) -> Option<String> {
        let text = || String::from_utf8_lossy(&message.buf).escape_debug().collect();
        (message.immediate == Some(SETTINGS)).then(text)
    }
}
