//! What targets ask through UROM. Each command gets one answer.

use dpa_abi::bindings as c;
use dpa_ucx::{Manner, Peer, RemoteKey, Worker};
use rdmo_wire::{Address, Command, EXTENDED, Mark, Notification, Reason};

use crate::engine::Engine;
use crate::initiator::{Admission, Initiator};
use crate::target::{Region, Target};

/// Of the regions of a target, and of the initiators of a worker.
const MOST: usize = 1 << 14;

/// What UROM needs to match an answer with its command.
#[derive(Clone, Copy)]
pub(crate) struct Envelope {
    pub channel: u64,
    pub plugin: u64,
    pub context: u64,
}

pub(crate) struct Answer {
    pub envelope: Envelope,
    pub status: c::doca_error_t,
    pub payload: Vec<u8>,
}

/// A command that ends once what was staged before it has landed.
pub(crate) struct Deferred {
    envelope: Envelope,
    command: Command<'static>,
    target: u64,
    key: Option<RemoteKey>,
}

type Refusal = (c::doca_error_t, String);

fn refusal<T>(status: c::doca_error_t, why: impl ToString) -> Result<T, Refusal> {
    Err((status, why.to_string()))
}

#[allow(unsafe_code, reason = "UCX trusts the addresses that it is given")]
fn connect(ucx: &mut Worker, address: Address, signed: bool) -> Result<Peer, Refusal> {
    let invalid = |error: dpa_ucx::Error| (c::DOCA_ERROR_INVALID_VALUE, error.to_string());
    dpa_ucx::check_address(address.ucx, address.mark.map(|mark| mark.release)).map_err(invalid)?;
    // SAFETY: the framing has been checked, and the release if there is a mark. The values cannot be: a
    // target is trusted with the addresses that it sends, as it is with choosing the plugins.
    unsafe { ucx.connect(address.ucx, Manner { watched: address.mark.is_some(), signed }) }
        .or_else(|error| refusal(c::DOCA_ERROR_NOT_CONNECTED, error))
}

impl Engine {
    fn answer(&self, envelope: Envelope, notification: Notification, status: c::doca_error_t) {
        self.answers.send(Answer { envelope, status, payload: notification.to_bytes() }).ok();
    }

    fn init(&mut self, channel: u64, target: u64, address: &[u8]) -> Result<&mut Target, Refusal> {
        if self.targets.iter().any(|(&id, it)| id == target || it.channel == channel) {
            return refusal(
                c::DOCA_ERROR_ALREADY_EXIST,
                format_args!("id {target} is taken, or the channel has a target"),
            );
        }
        let address = Address::parse(address);
        let peer = connect(&mut self.back, address, true)?;
        if address.mark.is_some() {
            // A signed message leaves only once the connection is whole, and the first round waits for
            // it. UCX 1.13 aborts a target that ends while its connection is half made.
            self.back.send(peer, EXTENDED, 0, Vec::new()).ok();
        }
        Ok(self.targets.entry(target).or_insert(Target::new(channel, peer)))
    }

    fn admit(&mut self, target: u64, queue: u64, bytes: &[u8]) -> Result<(), Refusal> {
        if self.initiators.iter().map(|it| it.admissions.len()).sum::<usize>() >= MOST {
            return refusal(c::DOCA_ERROR_FULL, format_args!("it has {MOST} receive queues"));
        }
        if !self.initiators.iter().any(|it| it.address == bytes) {
            let address = Address::parse(bytes);
            let peer = connect(&mut self.front, address, false)?;
            // What it sent too early is lost, so no flush of a plain one may succeed. Batches are numbered.
            let is_halted = self.front.take_stranger(peer) && address.mark.is_none();
            self.initiators.push(Initiator::new(peer, bytes, address.mark.is_some(), is_halted));
        }
        self.initiators
            .iter_mut()
            .filter(|it| it.address == bytes)
            .for_each(|it| it.admissions.push(Admission { target, queue, is_open: true }));
        Ok(())
    }

    /// Gives the command's value, or nothing if it is deferred.
    #[allow(unsafe_code, reason = "UCX trusts the keys that it is given")]
    fn obey(&mut self, envelope: Envelope, command: Command) -> Result<Option<u64>, Refusal> {
        let found = self.targets.iter_mut().find(|it| it.1.channel == envelope.channel);
        let (command, key, id, target) = match (command, found) {
            (Command::Init { target, address }, _) => (
                Command::Init { target, address: &[] },
                None,
                target,
                self.init(envelope.channel, target, address)?,
            ),
            (_, None) => {
                return refusal(
                    c::DOCA_ERROR_BAD_STATE,
                    "the target has not been introduced, or has been dropped",
                );
            }
            (Command::Admit { address }, Some((&id, target))) => {
                let queue = target.queues_made;
                target.queues_made += 1;
                return self.admit(id, queue, address).map(|()| Some(queue));
            }
            (Command::Register { address, len, packed_key }, Some((_, target))) => {
                let Some(end) =
                    address.checked_add(len).filter(|_| len > 0 && packed_key.len() > 8)
                else {
                    return refusal(
                        c::DOCA_ERROR_INVALID_VALUE,
                        "the range is empty or wraps, or the key is cut short",
                    );
                };
                if target.regions.len() >= MOST {
                    return refusal(
                        c::DOCA_ERROR_FULL,
                        format_args!("the target has {MOST} regions"),
                    );
                }
                let name = getrandom::u64()
                    .or_else(|error| refusal(c::DOCA_ERROR_OPERATING_SYSTEM, error))?;
                // SAFETY: a target is trusted with its own key and range, as it is with choosing the plugins.
                let key =
                    unsafe { self.back.unpack_bounded_key(target.peer, packed_key, address..end) };
                let key = key.or_else(|error| refusal(c::DOCA_ERROR_INVALID_VALUE, error))?;
                target.regions.insert(name, Region { range: address..end, key });
                return Ok(Some(name));
            }
            // The queue of an initiator that has gone is no longer here, which is as good.
            (Command::Dismiss { queue }, Some((&id, target))) if queue < target.queues_made => {
                let all = self.initiators.iter_mut().flat_map(|it| &mut it.admissions);
                all.filter(|it| (it.target, it.queue) == (id, queue))
                    .for_each(|it| it.is_open = false);
                (Command::Dismiss { queue }, None, id, target)
            }
            (Command::Deregister { key }, Some((&id, target)))
                if target.regions.contains_key(&key) =>
            {
                (
                    Command::Deregister { key },
                    target.regions.remove(&key).map(|it| it.key),
                    id,
                    target,
                )
            }
            (Command::Dismiss { .. } | Command::Deregister { .. }, Some(_)) => {
                return refusal(c::DOCA_ERROR_NOT_FOUND, "the target has no such queue or region");
            }
        };
        target.flush(Some(Deferred { envelope, command, target: id, key }));
        Ok(None)
    }

    pub fn command(&mut self, envelope: Envelope, payload: &[u8]) {
        // The software device sends an empty command, without a context, when a channel closes.
        if payload.is_empty() && envelope.context == 0 {
            let found = self.targets.iter().find(|it| it.1.channel == envelope.channel);
            found.map(|it| *it.0).into_iter().for_each(|id| self.drop_target(id));
            return drop(self.answers.send(Answer {
                envelope,
                status: c::DOCA_SUCCESS,
                payload: Vec::new(),
            }));
        }
        let kind = payload.first_chunk().map_or(u64::MAX, |it| u64::from_le_bytes(*it));
        let outcome = match Command::parse(payload) {
            Some(command) => self.obey(envelope, command),
            None => {
                refusal(c::DOCA_ERROR_INVALID_VALUE, "its kind is unknown, or its length is wrong")
            }
        };
        let (value, status) = match outcome {
            Ok(None) => return,
            Ok(Some(value)) => (value, c::DOCA_SUCCESS),
            Err((status, why)) => {
                crate::warn(format_args!("a command of kind {kind} is refused: {why}"));
                (0, status)
            }
        };
        self.answer(envelope, Notification { kind, value, address: &[] }, status);
    }

    #[allow(unsafe_code, reason = "UCX trusts that a key is idle when it is freed")]
    pub fn finish(&mut self, Deferred { envelope, command, target, key }: Deferred) {
        if let Some(key) = key {
            // SAFETY: the last round that could be given this key has landed.
            unsafe { self.back.forget_key(key) };
        }
        let (value, address) = match command {
            Command::Dismiss { queue } => {
                for initiator in &mut self.initiators {
                    initiator.expel(&mut self.front, Reason::Dismissed, |it| {
                        (it.target, it.queue) == (target, queue)
                    });
                }
                (queue, Vec::new())
            }
            Command::Deregister { key } => (key, Vec::new()),
            Command::Admit { .. } | Command::Register { .. } => {
                unreachable!("`obey` answers these at once")
            }
            Command::Init { .. } => (
                0,
                Address {
                    ucx: &self.address,
                    mark: Some(Mark { release: self.front.release(), target }),
                }
                .to_bytes(),
            ),
        };
        self.answer(
            envelope,
            Notification { kind: command.kind(), value, address: &address },
            c::DOCA_SUCCESS,
        );
    }

    pub fn give_up(&self, Deferred { envelope, command, .. }: Deferred) {
        let notification = Notification { kind: command.kind(), value: 0, address: &[] };
        self.answer(envelope, notification, c::DOCA_ERROR_CONNECTION_ABORTED);
    }
}
