//! The context of a worker, and the thread that listens to its process.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use dpa_urom::{Channel, Command, Event, Start};

use super::service::power_of_two;
use super::{ServiceId, UromLibrary, WorkerId};
use crate::base::prelude::*;
use crate::device::{Core, LibraryId, with_library};
use crate::host::{Context, ContextState, EngineEvent, Task, TaskKind};

/// How long a stop waits for the process to close its end.
const GRACE: Duration = Duration::from_secs(2);

/// The host's context for a UROM worker.
#[derive(Default)]
pub struct UromWorker {
    /// For the calls that all contexts share.
    pub context: Id<Context>,
    /// What the service is asked for.
    pub start: Start,
    /// The group that a new worker is put in.
    pub group: u32,
    /// The ID of its last start, which is made up if the program has chosen none.
    last_id: Option<u64>,
    service: Option<(ServiceId, Use)>,
    /// Counts it among its service's running workers, from its start until the channel has closed.
    pub(super) process: Option<Use>,
    /// The queue of the writing thread. Dropping it tells the process that nothing more will come.
    pub(super) commands: Option<Sender<Command>>,
    /// Why it last ended, unless it was told to.
    pub(super) failure: Option<String>,
    /// The commands in flight, by the number that their notification will repeat.
    pub(super) sent: BTreeMap<u64, Id<Task>>,
    pub(super) commands_sent: u64,
}

objects!(UromWorker = "UROM worker");

/// A write may wait for the process, so the device's lock must not be held for it.
fn write(channel: &Channel, outbox: &Receiver<Command>, has_ended: &Receiver<()>) {
    // A failed write closes the channel, and the listening thread then fails the tasks.
    outbox.iter().try_for_each(|command| channel.command(&command)).ok();
    channel.finish();
    has_ended.recv_timeout(GRACE).ok();
    channel.cut();
}

/// Starts a worker's process, and passes on its notifications. Returns why the worker has ended.
fn listen(
    id: WorkerId,
    service: Arc<dpa_urom::Service>,
    start: Start,
    group: u32,
) -> Result<String> {
    let started = service.start_in_group(start, group);
    drop(service);
    let channel = match started {
        Ok(channel) => Arc::new(channel),
        Err(error) => return Ok(format!("it could not start: {error}")),
    };
    let (commands, outbox) = mpsc::channel();
    let (_listening, has_ended) = mpsc::channel();
    let writer = channel.clone();
    if os::spawn("dpa-urom".into(), move || write(&writer, &outbox, &has_ended)).is_err() {
        channel.cut();
    }
    with_library(|urom: &mut UromLibrary, core| {
        urom.workers.get_mut(id)?.on_started(core, commands)
    })?;
    loop {
        let (number, status, payload) = match channel.event(None) {
            Ok(Event::Notified { context, status, payload }) => (context, status, payload),
            Ok(_) => return Ok("its process answers out of turn".into()),
            Err(error) => return Ok(format!("its process is lost: {error}")),
        };
        with_library(|urom: &mut UromLibrary, core| {
            urom.on_notification(core, id, number, status, payload)
        })?;
    }
}

fn run(id: WorkerId, service: Arc<dpa_urom::Service>, start: Start, group: u32) -> Result<()> {
    let why = listen(id, service, start, group)?;
    with_library(|urom: &mut UromLibrary, core| urom.workers.get_mut(id)?.on_ended(core, id, why))
}

impl UromWorker {
    /// Its ID, unless none has been chosen and it has never started.
    pub fn id(&self) -> Option<u64> {
        self.start.id.or(self.last_id)
    }

    fn on_started(&mut self, core: &mut Core, commands: Sender<Command>) -> Result<()> {
        if core.host.context(self.context)?.state == ContextState::Starting {
            self.commands = Some(commands);
        }
        core.host.push_event(self.context, EngineEvent::StateChanged(ContextState::Running));
        Ok(())
    }

    fn on_ended(&mut self, core: &mut Core, id: WorkerId, why: String) -> Result<()> {
        (self.process, self.commands) = (None, None);
        if core.host.context(self.context)?.state != ContextState::Stopping {
            warn!("{id} stops, as {why}");
            self.failure = Some(why);
        }
        self.fail_commands(core);
        core.host.push_event(self.context, EngineEvent::StateChanged(ContextState::Stopping));
        core.host.push_event(self.context, EngineEvent::MayBeIdle);
        Ok(())
    }

    pub(super) fn fail_commands(&mut self, core: &mut Core) {
        let why = self.failure.as_deref().unwrap_or("the worker was stopped or flushed");
        for task in std::mem::take(&mut self.sent).into_values() {
            core.host.complete_task(task, Err(ConnectionReset.because(why)));
        }
    }
}

impl UromLibrary {
    pub fn urom_worker_create(&mut self, core: &mut Core) -> Result<WorkerId> {
        let context = core.host.context_create(Self::ID, self.workers.next_id())?;
        let id = self.workers.insert(UromWorker { context, ..UromWorker::default() })?;
        self.urom_worker_set_max_tasks(core, id, 64).map(|()| id)
    }

    pub fn urom_worker(&self, id: WorkerId) -> Result<&UromWorker> {
        self.workers.get(id)
    }

    /// A worker whose settings may change.
    pub fn idle_urom_worker(&mut self, core: &mut Core, id: WorkerId) -> Result<&mut UromWorker> {
        core.host.idle_context(self.workers.get(id)?.context)?;
        self.workers.get_mut(id)
    }

    pub fn urom_worker_set_service(
        &mut self,
        core: &mut Core,
        id: WorkerId,
        service: ServiceId,
    ) -> Result<()> {
        let service_use = self.services.get(service)?.workers.add(id);
        self.idle_urom_worker(core, id).map(|worker| worker.service = Some((service, service_use)))
    }

    /// Limits the commands that exist at once.
    pub fn urom_worker_set_max_tasks(
        &mut self,
        core: &mut Core,
        id: WorkerId,
        count: u32,
    ) -> Result<()> {
        let context = self.workers.get(id)?.context;
        core.host.task_configure(context, TaskKind::Command, [0; 2], power_of_two(count)?)
    }

    pub(super) fn start_worker(&mut self, core: &mut Core, id: WorkerId) -> Result<()> {
        let worker = self.workers.get_mut(id)?;
        let has_engine = core.host.context(worker.context)?.engine().is_some();
        require!(NotConnected, has_engine, "{id} has no progress engine")?;
        let Some((service, _)) = worker.service else {
            return Err(error!(BadState, "{id} has no service"));
        };
        let service = self.services.get(service)?;
        let Some(link) = service.link.clone() else {
            return Err(error!(BadState, "the service of {id} is not running"));
        };
        require!(InvalidValue, worker.start.plugins != 0, "{id} has no plugins")?;
        let running = service.running_workers.len();
        let has_room = running < service.max_workers as usize;
        require!(Full, has_room, "the service may have only {running} workers")?;
        worker.last_id = Some(worker.start.id.unwrap_or(os::secret()? as u64 >> 1));
        let (start, group) = (Start { id: worker.last_id, ..worker.start.clone() }, worker.group);
        os::spawn("dpa-urom".into(), move || {
            run(id, link, start, group).unwrap_or_else(|error| warn!("{error}"))
        })?;
        worker.process = Some(service.running_workers.add(id));
        worker.failure = None;
        Ok(())
    }

    /// The service of a running worker, and what joins the worker there.
    pub(super) fn route_to(&self, id: WorkerId) -> Result<(Arc<dpa_urom::Service>, Start)> {
        let worker = self.workers.get(id)?;
        let service = worker.service.as_ref().filter(|_| worker.commands.is_some());
        let link = service.and_then(|(service, _)| self.services.find(*service)?.link.clone());
        let link = link.ok_or_else(|| error!(BadState, "{id} is not running"))?;
        Ok((link, Start { id: worker.last_id, ..worker.start.clone() }))
    }

    pub fn urom_worker_destroy(&mut self, core: &mut Core, id: WorkerId) -> Result<()> {
        core.host.context_destroy(self.workers.get(id)?.context)?;
        self.workers.remove(id).map(drop)
    }
}
