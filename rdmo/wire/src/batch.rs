//! The extended protocol, used when both peers' addresses have the mark: batched requests,
//! credit-based flow control, and error replies.

use bytes::{Buf, BufMut};

use crate::{Reason, Request, VERSION};

/// The flow-control window. An initiator sends a batch only while the [`cost`] of its
/// unacknowledged messages is below this.
#[doc(alias = "credits")]
pub const WINDOW: u64 = 1 << 20;

/// How much of the [`WINDOW`] a message with `payload` bytes takes up.
pub fn cost(payload: usize) -> u64 {
    payload as u64 + 256
}

/// The header of a batch. Its payload is a sequence of requests, each preceded by the lengths of
/// its header and payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch {
    /// The sequence number of the first request. An initiator numbers its requests from 0.
    pub first: u64,
    /// Whether the worker is to resume here. After it has refused a request, it skips all others
    /// until such a batch.
    pub resumes: bool,
}

impl Batch {
    /// The length of a header.
    pub const HEADER: usize = 16;

    /// Serializes the header.
    pub fn header(&self) -> [u8; Self::HEADER] {
        let mut header = [VERSION, self.resumes.into(), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        header[8..].copy_from_slice(&self.first.to_le_bytes());
        header
    }

    /// Parses a header.
    pub fn parse(header: &[u8]) -> Result<Self, Reason> {
        match *header {
            [VERSION, resumes @ (0 | 1), ..] if header.len() == Self::HEADER => {
                Ok(Self { first: (&header[8..]).get_u64_le(), resumes: resumes == 1 })
            }
            _ => Err(Reason::Malformed),
        }
    }

    /// Appends a request to a batch's payload.
    #[inline]
    pub fn add(payload: &mut Vec<u8>, request: &Request) {
        let start = payload.len();
        payload.put_u64_le(0);
        let header_len = request.write(payload);
        let payload_len = payload.len() - start - 8 - header_len;
        let mut lengths = &mut payload[start..];
        lengths.put_u32_le(header_len as u32);
        lengths.put_u32_le(payload_len as u32);
    }

    /// Parses the first request of a batch's payload, and advances `payload` past it. Returns
    /// `None` at the end.
    #[inline]
    pub fn next_request<'a>(payload: &mut &'a [u8]) -> Option<Result<Request<'a>, Reason>> {
        let mut rest = Some(std::mem::take(payload)).filter(|bytes| !bytes.is_empty())?;
        let mut parts = || {
            let (header, len) = (rest.try_get_u32_le().ok()?, rest.try_get_u32_le().ok()?);
            let parts = (rest.split_off(..header as usize)?, rest.split_off(..len as usize)?);
            *payload = rest;
            Some(parts)
        };
        Some(
            parts()
                .ok_or(Reason::Malformed)
                .and_then(|(header, rest)| Request::parse(header, rest)),
        )
    }
}

/// A worker's cumulative acknowledgement to an initiator, with flow-control credits and any error.
#[doc(alias = "ack")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notice {
    /// The total [`cost`] of the messages that the worker has consumed.
    pub taken: u64,
    /// Requests with a lower sequence number have completed at the target, except for those that
    /// were skipped after a refusal.
    pub done: u64,
    /// Why request number `done` was refused. The worker now skips all requests until a batch
    /// [`resumes`](Batch::resumes).
    pub refusal: Option<Reason>,
}

impl Notice {
    /// Serializes the notice as a message header. The message has no payload.
    pub const fn to_bytes(&self) -> [u8; 24] {
        let code = if let Some(reason) = self.refusal { reason as u8 } else { 0 };
        let mut bytes = [0; 24];
        (bytes[0], bytes[1]) = (VERSION, code);
        let (taken, done) = bytes.split_at_mut(8).1.split_at_mut(8);
        taken.copy_from_slice(&self.taken.to_le_bytes());
        done.copy_from_slice(&self.done.to_le_bytes());
        bytes
    }

    /// Parses the header of a notice's message.
    pub fn parse(header: &[u8]) -> Option<Self> {
        let (&[VERSION, code, ..], mut rest) = header.split_first_chunk::<8>()? else {
            return None;
        };
        let refusal = (code != 0).then(|| Reason::from_code(code));
        Some(Self {
            taken: rest.try_get_u64_le().ok()?,
            done: rest.try_get_u64_le().ok()?,
            refusal,
        })
    }
}
