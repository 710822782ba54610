//! The party that owns the memory.

use std::sync::Arc;
use std::time::Duration;

use doca::Code;
use doca::urom::{Service, Worker};
use rdmo_wire::{Address, Command, Notification, PLUGIN_NAME, PLUGIN_VERSION};

use crate::error::{ensure, log};
use crate::options::is_network_chosen;
use crate::pump::Pump;
use crate::{Error, Network, Options, Queue, Region, Result};

/// What a target's regions and admissions keep alive.
pub(crate) struct Link {
    /// First, so that the worker closes its connection while this end still answers.
    pub worker: Worker,
    pub pump: Pump,
    timeout: Duration,
}

impl Link {
    pub fn check(&self) -> Result<()> {
        self.worker.check().map_err(|error| Error::Lost(format!("the worker is gone. {error}")))
    }

    /// Sends a command of a teardown, unless the worker is known to be gone.
    pub fn undo(&self, doing: &'static str, command: Command) -> Result<()> {
        self.check().and_then(|()| self.command(doing, command)).map(drop)
    }

    /// Gives the notification's value and address.
    pub fn command(&self, doing: &'static str, command: Command) -> Result<(u64, Vec<u8>)> {
        let response = self.worker.command(&command.to_bytes(), self.timeout).map_err(|error| {
            let cause = match error.code() {
                Some(Code::ALREADY_EXIST) => "another target of the worker has that id".into(),
                Some(Code::CONNECTION_ABORTED) => {
                    "the worker cannot reach this target over UCX".into()
                }
                Some(Code::NOT_CONNECTED) => {
                    "UCX finds no way from the worker to that address".into()
                }
                Some(Code::BAD_STATE) if self.check().is_ok() => {
                    "the worker has dropped this target, as it could not reach its memory".into()
                }
                _ => error.to_string(),
            };
            Error::Command { doing, cause, code: error.code() }
        })?;
        let answer = Notification::parse(&response).filter(|answer| answer.kind == command.kind());
        let answer = answer.ok_or_else(|| Error::Command {
            doing,
            cause: "the answer is garbled".into(),
            code: None,
        })?;
        Ok((answer.value, answer.address.into()))
    }
}

/// Offers memory to initiators, through a worker. The worker stays until all that this made is dropped.
#[derive(Clone)]
pub struct Target {
    link: Arc<Link>,
    worker_address: Arc<[u8]>,
}

impl Target {
    /// Has `service` start a worker, or share one, and introduces itself to that.
    pub fn new(service: &Service, options: &Options) -> Result<Self> {
        let plugin = service
            .plugins()?
            .into_iter()
            .find(|plugin| plugin.name == PLUGIN_NAME && plugin.version == PLUGIN_VERSION);
        let plugin = plugin.ok_or_else(|| {
            Error::Invalid(format!(
                "the UROM service has no plugin {PLUGIN_NAME} of version {PLUGIN_VERSION}"
            ))
        })?;
        let (ucx, address) = options.ucx()?;
        // A service may confine its workers to its own machine unless it is told otherwise.
        let uses_all_devices = options.network == Network::Any && !is_network_chosen();
        let variables = uses_all_devices.then_some(c"UCX_NET_DEVICES=all");
        let worker =
            service.worker(&plugin, options.worker_id, variables.as_slice(), options.timeout)?;
        let link = Link { worker, pump: Pump::start(ucx)?, timeout: options.timeout };
        let (_, worker_address) = link.command(
            "introduce the target",
            Command::Init { target: options.target_id, address: &address },
        )?;
        Ok(Self { link: link.into(), worker_address: worker_address.into() })
    }

    /// What an initiator connects to, in order to reach this target.
    pub fn worker_address(&self) -> &[u8] {
        &self.worker_address
    }

    /// Makes a receive queue for the initiator at `address`, which may then use any key that it is told.
    ///
    /// The address must come from a trusted party: see the [trust boundary](crate#trust-boundary).
    pub fn admit(&self, address: &[u8]) -> Result<Admission> {
        // Not every worker would survive a bad one.
        let Address { ucx, mark } = Address::parse(address);
        dpa_ucx::check_address(ucx, mark.map(|mark| mark.release))?;
        let (queue, _) = self.link.command("admit the initiator", Command::Admit { address })?;
        Ok(Admission { link: self.link.clone(), queue: Some(queue) })
    }

    /// Allocates and registers `len` bytes of zeros.
    pub fn region(&self, len: usize) -> Result<Region> {
        ensure(len > 0, "a region cannot be empty")?;
        Region::new(self.link.clone(), len)
    }

    /// Allocates and registers an empty queue with room for `capacity` bytes.
    pub fn queue(&self, capacity: usize) -> Result<Queue> {
        self.region(capacity.saturating_add(8)).and_then(Queue::new)
    }

    /// Fails if the worker has ended.
    pub fn check(&self) -> Result<()> {
        self.link.check()
    }
}

/// Lets one initiator reach a target, until it is dropped.
#[must_use = "the initiator is dismissed when this is dropped"]
pub struct Admission {
    link: Arc<Link>,
    queue: Option<u64>,
}

impl Admission {
    /// Dismisses the initiator. Nothing of it lands afterwards.
    pub fn close(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        self.queue.take().map_or(Ok(()), |queue| {
            self.link.undo("dismiss the initiator", Command::Dismiss { queue })
        })
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        log(self.end());
    }
}
