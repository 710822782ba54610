//! What peers send when both carry the mark: many requests in a message, and replies with a reason.

use bytes::{Buf, BufMut};

use crate::{Reason, Request, VERSION};

/// An initiator sends a batch only while less than this [`cost`] is waiting at the worker.
pub const WINDOW: u64 = 1 << 20;

/// What a message counts against the [`WINDOW`].
pub fn cost(payload: usize) -> u64 {
    payload as u64 + 256
}

/// The header of a message whose payload is requests, each after the lengths of its two parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch {
    /// The number of its first request. An initiator counts them from 0.
    pub first: u64,
    /// Whether it ends the halt that follows a refusal.
    pub resumes: bool,
}

impl Batch {
    /// The length of a header.
    pub const HEADER: usize = 16;

    /// The bytes.
    pub fn header(&self) -> [u8; Self::HEADER] {
        let mut header = [VERSION, self.resumes.into(), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        header[8..].copy_from_slice(&self.first.to_le_bytes());
        header
    }

    /// Reads a header.
    pub fn parse(header: &[u8]) -> Result<Self, Reason> {
        match *header {
            [VERSION, resumes @ (0 | 1), ..] if header.len() == Self::HEADER => {
                Ok(Self { first: (&header[8..]).get_u64_le(), resumes: resumes == 1 })
            }
            _ => Err(Reason::Malformed),
        }
    }

    /// Adds a request to a payload.
    #[inline]
    pub fn add(payload: &mut Vec<u8>, request: &Request) {
        let start = payload.len();
        payload.put_u64_le(0);
        let header = request.write(payload);
        let rest = payload.len() - start - 8 - header;
        let mut lengths = &mut payload[start..];
        lengths.put_u32_le(header as u32);
        lengths.put_u32_le(rest as u32);
    }

    /// Takes a request off the front of a payload.
    #[inline]
    pub fn next_request<'a>(payload: &mut &'a [u8]) -> Option<Result<Request<'a>, Reason>> {
        let mut rest = Some(std::mem::take(payload)).filter(|it| !it.is_empty())?;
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

/// Where an initiator's requests stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notice {
    /// The [`cost`] of all the messages that the worker is through with.
    pub taken: u64,
    /// The requests below this number have landed, but for those that a halt skipped.
    pub done: u64,
    /// Why request number `done` was not done. The worker now skips all until a batch resumes.
    pub refusal: Option<Reason>,
}

impl Notice {
    /// The header of its message, which has no payload.
    pub const fn to_bytes(&self) -> [u8; 24] {
        let code = if let Some(reason) = self.refusal { reason as u8 } else { 0 };
        let mut bytes = [0; 24];
        (bytes[0], bytes[1]) = (VERSION, code);
        let (taken, done) = bytes.split_at_mut(8).1.split_at_mut(8);
        taken.copy_from_slice(&self.taken.to_le_bytes());
        done.copy_from_slice(&self.done.to_le_bytes());
        bytes
    }

    /// Reads a header.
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
