//! The parameters of a run, on which both sides must agree.

use doca::{Buf, Message};

use super::link::Link;
use super::options::{Operation, Options};
use crate::program::Failure;

/// The size of the responder's memory, and of a buffer for a string or a descriptor.
pub const REGION_SIZE: usize = 4096;
/// The values of DOCA's samples, so that either side can be one of them.
pub const IMMEDIATE: u32 = 0xABCD;
pub const EVENT_REQUEST: u64 = 0xD0CA;
pub const EVENT_RESPONSE: u64 = 0xD0CB;
/// One-sided operations give the responder no completion, so the requester reports by these
/// immediates.
pub const KEEPALIVE: u32 = 0xD9A0_0001;
pub const FINISHED: u32 = 0xD9A0_0002;
const SETTINGS: u32 = 0xD9A0_0003;

const MAX_IN_FLIGHT: usize = 16;
const MAX_BYTES_IN_FLIGHT: usize = 128 << 20;

/// Zeroes the first and last byte of a buffer that is reused, so that stale data fails
/// verification.
pub fn poison(bytes: &mut [u8]) {
    if let Some(first) = bytes.first_mut() {
        *first = 0;
    }
    if let Some(last) = bytes.last_mut() {
        *last = 0;
    }
}

pub struct Plan {
    pub operation: Operation,
    /// The bytes that each operation moves.
    pub payload: Vec<u8>,
    pub connections: usize,
    /// In a measurement, the operations on each connection for latency, and as many again for
    /// bandwidth.
    pub iterations: Option<u64>,
}

impl Plan {
    pub fn new(options: &Options) -> Self {
        let iterations = options.iterations.or(options.size.map(|_| 1000));
        let payload = match iterations {
            _ if options.operation.is_64_bit() => vec![0; 8],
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

    /// Whether the responder can tell, without [`FINISHED`], when the last operation has arrived.
    pub fn responder_detects_end(&self) -> bool {
        match self.operation {
            Operation::Send | Operation::SendImm | Operation::WriteImm => true,
            Operation::SyncEvent => self.iterations.is_none(),
            _ => false,
        }
    }

    /// How many operations may be in flight.
    pub fn window(&self) -> usize {
        let fit = MAX_BYTES_IN_FLIGHT / self.payload.len().max(1);
        fit.clamp(1, MAX_IN_FLIGHT * self.connections).min(self.total() as usize)
    }

    /// Returns the string in `bytes`. In a measurement, checks instead that `bytes` are the
    /// payload.
    pub fn decode_or_verify(&self, bytes: &[u8]) -> Result<Option<String>, Failure> {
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

    /// Before a measurement, sends the settings to the peer and compares them with the peer's.
    ///
    /// Over DC only the requester sends, and only the responder compares.
    pub fn check_peer_settings(&self, link: &Link<'_>) -> Result<(), Failure> {
        let Some(iterations) = self.iterations else { return Ok(()) };
        let operation = self.operation.name();
        let size = self.payload.len();
        let device = link.rdma.device();
        let ours = format!(
            "{operation} --size {size} --iterations {iterations} --num-connections {}",
            self.connections
        );
        let timeout_message =
            "the peer does not measure. Give both sides the same --size and --iterations";

        let posted_receive = if link.can_receive() {
            Some(link.rdma.receive(Buf::new(device, REGION_SIZE)?))
        } else {
            None
        };
        if let Some(connection) = link.connections.first() {
            link.deadline.wait(
                connection.send_imm(Buf::copy_of(device, ours.as_bytes())?, SETTINGS),
                timeout_message,
            )?;
        }
        let Some(posted_receive) = posted_receive else { return Ok(()) };
        let message = link.deadline.wait(posted_receive, timeout_message)?;
        match Self::settings_in(&message) {
            Some(theirs) if theirs == ours => Ok(()),
            Some(theirs) => Err(Failure::Run(format!(
                "the sides differ: this one has `{ours}`, and its peer `{theirs}`"
            ))),
            None => Err(Failure::Run(timeout_message.into())),
        }
    }

    pub fn settings_in(message: &Message) -> Option<String> {
        let text = || String::from_utf8_lossy(&message.buf).escape_debug().collect();
        (message.immediate == Some(SETTINGS)).then(text)
    }
}
