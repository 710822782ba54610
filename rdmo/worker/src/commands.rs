//! Executes the targets' UROM commands. Each command gets exactly one answer.

use dpa_abi::bindings as c;
use dpa_ucx::{EndpointOptions, Peer, RemoteKey, Worker};
use rdmo_wire::{Address, Command, EXTENDED, Mark, Notification, Reason};

use crate::engine::Engine;
use crate::initiator::{Initiator, ReceiveQueue};
use crate::target::{Region, Target};

/// The maximum number of regions of one target.
const MAX_REGIONS: usize = 1 << 14;
/// The maximum number of receive queues of a worker, over all its targets.
const MAX_QUEUES: usize = 1 << 14;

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

/// A command that is answered only once the writes staged before it have completed.
pub(crate) struct Deferred {
    envelope: Envelope,
    command: Command<'static>,
    target: u64,
    /// The remote key of a deregistered region, to be destroyed then.
    key: Option<RemoteKey>,
}

/// How a command that has not failed ends.
enum Outcome {
    /// The command is answered now, with this value.
    Done(u64),
    /// The command has become a [`Deferred`].
    Deferred,
}

struct CommandError {
    status: c::doca_error_t,
    cause: String,
}

fn fail<T>(status: c::doca_error_t, cause: impl ToString) -> Result<T, CommandError> {
    Err(CommandError { status, cause: cause.to_string() })
}

#[allow(unsafe_code, reason = "UCX trusts the addresses that it is given")]
fn connect(ucx: &mut Worker, address: Address, reply_ep: bool) -> Result<Peer, CommandError> {
    dpa_ucx::check_address(address.ucx, address.mark.map(|mark| mark.release))
        .or_else(|error| fail(c::DOCA_ERROR_INVALID_VALUE, error))?;
    let options = EndpointOptions { err_handling: address.mark.is_some(), reply_ep };
    // SAFETY: the framing has been checked, and the release if there is a mark. The values cannot be
    // checked: a target is trusted with the addresses that it sends, as it is with choosing the plugins.
    unsafe { ucx.create_endpoint(address.ucx, options) }
        .or_else(|error| fail(c::DOCA_ERROR_NOT_CONNECTED, error))
}

impl Engine {
    fn answer(&self, envelope: Envelope, notification: Notification, status: c::doca_error_t) {
        self.answers.send(Answer { envelope, status, payload: notification.to_bytes() }).ok();
    }

    fn add_target(
        &mut self,
        channel: u64,
        id: u64,
        address: &[u8],
    ) -> Result<&mut Target, CommandError> {
        if self.targets.contains_key(&id)
            || self.targets.values().any(|target| target.channel == channel)
        {
            return fail(
                c::DOCA_ERROR_ALREADY_EXIST,
                format_args!("id {id} is taken, or the channel has a target"),
            );
        }
        let address = Address::parse(address);
        let peer = connect(&mut self.target_ucx, address, true)?;
        if address.mark.is_some() {
            // UCX 1.13 aborts a target that exits during wire-up. A message with a reply endpoint is
            // sent only once wire-up is complete, and the first round's flush waits for it.
            self.target_ucx.send(peer, EXTENDED, 0, Vec::new()).ok();
        }
        Ok(self.targets.entry(id).or_insert(Target::new(channel, peer)))
    }

    /// Creates a receive queue, and connects to its initiator unless another queue already has.
    fn create_queue(&mut self, target: u64, id: u64, address: &[u8]) -> Result<(), CommandError> {
        let queues: usize = self.initiators.iter().map(|initiator| initiator.queues.len()).sum();
        if queues >= MAX_QUEUES {
            return fail(
                c::DOCA_ERROR_FULL,
                format_args!("the worker has {MAX_QUEUES} receive queues"),
            );
        }
        let queue = ReceiveQueue { target, id, is_open: true };
        if let Some(initiator) = self.initiators.iter_mut().find(|known| known.address == address) {
            initiator.queues.push(queue);
            return Ok(());
        }
        let parsed = Address::parse(address);
        let is_marked = parsed.mark.is_some();
        let peer = connect(&mut self.initiator_ucx, parsed, false)?;
        // Requests that arrived before this were dropped, so no later flush may succeed. With a
        // marked initiator, the gap in the sequence numbers of its batches takes care of that.
        let is_halted = self.initiator_ucx.take_rejected(peer) && !is_marked;
        let mut initiator = Initiator::new(peer, address, is_marked, is_halted);
        initiator.queues.push(queue);
        self.initiators.push(initiator);
        Ok(())
    }

    #[allow(unsafe_code, reason = "UCX trusts the keys that it is given")]
    fn execute(&mut self, envelope: Envelope, command: Command) -> Result<Outcome, CommandError> {
        let defer = |target: &mut Target, id, command, key| {
            target.flush(Some(Deferred { envelope, command, target: id, key }));
            Ok(Outcome::Deferred)
        };
        let found = self.targets.iter_mut().find(|(_, target)| target.channel == envelope.channel);
        match (command, found) {
            (Command::Init { target: id, address }, _) => {
                let target = self.add_target(envelope.channel, id, address)?;
                defer(target, id, Command::Init { target: id, address: &[] }, None)
            }
            (_, None) => fail(
                c::DOCA_ERROR_BAD_STATE,
                "the target has sent no init command, or has been dropped",
            ),
            (Command::Admit { address }, Some((&id, target))) => {
                let queue = target.queues_created;
                target.queues_created += 1;
                self.create_queue(id, queue, address).map(|()| Outcome::Done(queue))
            }
            (Command::Register { address, len, packed_key }, Some((_, target))) => {
                let Some(end) =
                    address.checked_add(len).filter(|_| len > 0 && packed_key.len() > 8)
                else {
                    return fail(
                        c::DOCA_ERROR_INVALID_VALUE,
                        "the range is empty or wraps, or the key is truncated",
                    );
                };
                if target.regions.len() >= MAX_REGIONS {
                    return fail(
                        c::DOCA_ERROR_FULL,
                        format_args!("the target has {MAX_REGIONS} regions"),
                    );
                }
                let region_key = getrandom::u64()
                    .or_else(|error| fail(c::DOCA_ERROR_OPERATING_SYSTEM, error))?;
                // SAFETY: a target is trusted with its own key and range, as it is with choosing the plugins.
                let key = unsafe {
                    self.target_ucx.unpack_bounded_key(target.peer, packed_key, address..end)
                };
                let key = key.or_else(|error| fail(c::DOCA_ERROR_INVALID_VALUE, error))?;
                target.regions.insert(region_key, Region { range: address..end, key });
                Ok(Outcome::Done(region_key))
            }
            // If the initiator has disconnected, its queue is already gone. That counts as success.
            (Command::Dismiss { queue: queue_id }, Some((&id, target)))
                if queue_id < target.queues_created =>
            {
                for queue in self.initiators.iter_mut().flat_map(|initiator| &mut initiator.queues)
                {
                    if queue.target == id && queue.id == queue_id {
                        queue.is_open = false;
                    }
                }
                defer(target, id, Command::Dismiss { queue: queue_id }, None)
            }
            (Command::Deregister { key }, Some((&id, target)))
                if target.regions.contains_key(&key) =>
            {
                let remote_key = target.regions.remove(&key).map(|region| region.key);
                defer(target, id, Command::Deregister { key }, remote_key)
            }
            (Command::Dismiss { .. } | Command::Deregister { .. }, Some(_)) => {
                fail(c::DOCA_ERROR_NOT_FOUND, "the target has no such queue or region")
            }
        }
    }

    pub fn on_command(&mut self, envelope: Envelope, payload: &[u8]) {
        // The software device sends an empty command, without a context, when a channel closes.
        if payload.is_empty() && envelope.context == 0 {
            let found = self.targets.iter().find(|(_, target)| target.channel == envelope.channel);
            if let Some((&id, _)) = found {
                self.drop_target(id);
            }
            self.answers
                .send(Answer { envelope, status: c::DOCA_SUCCESS, payload: Vec::new() })
                .ok();
            return;
        }
        let kind = payload.first_chunk().map_or(u64::MAX, |word| u64::from_le_bytes(*word));
        let outcome = match Command::parse(payload) {
            Some(command) => self.execute(envelope, command),
            None => {
                fail(c::DOCA_ERROR_INVALID_VALUE, "its kind is unknown, or its length is wrong")
            }
        };
        let (value, status) = match outcome {
            Ok(Outcome::Deferred) => return,
            Ok(Outcome::Done(value)) => (value, c::DOCA_SUCCESS),
            Err(CommandError { status, cause }) => {
                crate::warn(format_args!("a command of kind {kind} is refused: {cause}"));
                (0, status)
            }
        };
        self.answer(envelope, Notification { kind, value, address: &[] }, status);
    }

    /// Completes and answers a command whose round has completed.
    #[allow(unsafe_code, reason = "UCX trusts that a key is idle when it is freed")]
    pub fn complete_deferred(&mut self, Deferred { envelope, command, target, key }: Deferred) {
        if let Some(key) = key {
            // SAFETY: the last round that could use this key has completed.
            unsafe { self.target_ucx.destroy_key(key) };
        }
        let (value, address) = match command {
            Command::Dismiss { queue: queue_id } => {
                for initiator in &mut self.initiators {
                    initiator.remove_queues(&mut self.initiator_ucx, Reason::Dismissed, |queue| {
                        queue.target == target && queue.id == queue_id
                    });
                }
                (queue_id, Vec::new())
            }
            Command::Deregister { key } => (key, Vec::new()),
            Command::Admit { .. } | Command::Register { .. } => {
                unreachable!("`execute` never defers these")
            }
            Command::Init { .. } => {
                let mark = Mark { release: self.initiator_ucx.ucx_version(), target };
                (0, Address { ucx: &self.address, mark: Some(mark) }.to_bytes())
            }
        };
        let notification = Notification { kind: command.kind(), value, address: &address };
        self.answer(envelope, notification, c::DOCA_SUCCESS);
    }

    /// Fails a command whose target was dropped before its round completed.
    pub fn abort_deferred(&self, Deferred { envelope, command, .. }: Deferred) {
        let notification = Notification { kind: command.kind(), value: 0, address: &[] };
        self.answer(envelope, notification, c::DOCA_ERROR_CONNECTION_ABORTED);
    }
}
