//! The context of a worker, and the thread that listens to its process.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use dpa_urom::{Channel, Command, Event, Start};

use super::UromService;
use super::service::power_of_two;
use crate::ErrorKind::{BadState, ConnectionReset, Full, InvalidValue};
use crate::error::warn;
use crate::host::{Context, ContextState, News, Owner, Task, TaskKind};
use crate::table::objects;
use crate::{Id, Result, State, os, with};

/// How long a stop waits for the process to close its end.
const GRACE: Duration = Duration::from_secs(2);

/// A host's hold on a UROM worker.
pub struct UromWorker {
    /// For the calls that all contexts share.
    pub context: Id<Context>,
    /// What the service is asked for.
    pub start: Start,
    pub(super) service: Option<Id<UromService>>,
    /// From its start until the channel has closed.
    pub(crate) has_process: bool,
    /// To the thread that writes. Dropping it tells the process that nothing more will come.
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
    // One that fails ends the channel, and that fails the tasks.
    outbox.iter().try_for_each(|command| channel.command(&command)).ok();
    channel.finish();
    has_ended.recv_timeout(GRACE).ok();
    channel.cut();
}

fn listen(id: Id<UromWorker>, service: Arc<dpa_urom::Service>, start: Start) -> Result<()> {
    let started = service.start(start).map(Arc::new);
    drop(service);
    let why = match started {
        Err(error) => format!("it could not start: {error}"),
        Ok(channel) => {
            let ((commands, outbox), (_listening, has_ended), its) =
                (mpsc::channel(), mpsc::channel(), channel.clone());
            os::spawn("dpa-urom".into(), move || write(&its, &outbox, &has_ended))
                .inspect_err(|_| channel.cut())
                .ok();
            with(|state| state.urom_worker_started(id, commands))?;
            loop {
                match channel.event(None) {
                    Ok(Event::Notified { context, status, payload }) => {
                        with(|state| state.urom_notified(id, context, status, payload))?
                    }
                    Ok(_) => break "its process answers out of turn".into(),
                    Err(error) => break format!("its process is lost: {error}"),
                }
            }
        }
    };
    with(|state| state.urom_worker_ended(id, why))
}

impl State {
    /// Makes an idle worker.
    pub fn urom_worker_create(&mut self) -> Result<Id<UromWorker>> {
        let id = self.urom_workers.insert(UromWorker {
            context: Id::NULL,
            start: Start::default(),
            service: None,
            has_process: false,
            commands: None,
            failure: None,
            sent: BTreeMap::new(),
            commands_sent: 0,
        })?;
        self.urom_workers.get_mut(id)?.context = self.context_create(Owner::UromWorker(id))?;
        self.urom_worker_set_max_tasks(id, 64).map(|()| id)
    }

    /// A worker in any state.
    pub fn urom_worker(&self, id: Id<UromWorker>) -> Result<&UromWorker> {
        self.urom_workers.get(id)
    }

    /// A worker whose settings may change.
    pub fn idle_urom_worker(&mut self, id: Id<UromWorker>) -> Result<&mut UromWorker> {
        self.idle_context(self.urom_workers.get(id)?.context)?;
        self.urom_workers.get_mut(id)
    }

    /// Says which service is to start it.
    pub fn urom_worker_set_service(
        &mut self,
        id: Id<UromWorker>,
        service: Id<UromService>,
    ) -> Result<()> {
        self.urom_services.get(service)?;
        self.idle_urom_worker(id).map(|worker| worker.service = Some(service))
    }

    /// Limits the commands that exist at once.
    pub fn urom_worker_set_max_tasks(&mut self, id: Id<UromWorker>, count: u32) -> Result<()> {
        self.task_configure(
            self.urom_workers.get(id)?.context,
            TaskKind::Command,
            [0; 2],
            power_of_two(count)?,
        )
    }

    pub(crate) fn urom_worker_start(&mut self, id: Id<UromWorker>) -> Result<()> {
        let UromWorker { service: its, start, .. } = self.urom_workers.get(id)?;
        let service = self
            .urom_services
            .get(its.ok_or_else(|| BadState.because(format!("{id} has no service")))?)?;
        let link = service
            .link
            .clone()
            .ok_or_else(|| BadState.because(format!("the service of {id} is not running")))?;
        require!(InvalidValue, start.plugins != 0, "{id} has no plugins")?;
        let running =
            self.urom_workers.iter().filter(|it| it.1.service == *its && it.1.has_process).count();
        require!(
            Full,
            running < service.max_workers as usize,
            "the service may have only {running} workers"
        )?;
        let start = start.clone();
        os::spawn("dpa-urom".into(), move || listen(id, link, start).unwrap_or_else(warn))?;
        let worker = self.urom_workers.get_mut(id)?;
        (worker.has_process, worker.failure) = (true, None);
        Ok(())
    }

    fn urom_worker_started(&mut self, id: Id<UromWorker>, commands: Sender<Command>) -> Result<()> {
        let worker = self.urom_workers.get_mut(id)?;
        let context = worker.context;
        worker.commands = Some(commands).filter(|_| {
            self.contexts.find(context).is_some_and(|it| it.state == ContextState::Starting)
        });
        self.post_news(context, News::Becomes(context, ContextState::Running));
        Ok(())
    }

    pub(crate) fn urom_worker_stop(&mut self, id: Id<UromWorker>) -> Result<()> {
        self.urom_workers.get_mut(id).map(|worker| worker.commands = None)
    }

    fn urom_worker_ended(&mut self, id: Id<UromWorker>, why: String) -> Result<()> {
        let worker = self.urom_workers.get_mut(id)?;
        (worker.has_process, worker.commands) = (false, None);
        let context = worker.context;
        if self.contexts.get(context)?.state != ContextState::Stopping {
            warn(format_args!("{id} stops, as {why}"));
            worker.failure = Some(why);
        }
        self.urom_worker_flush(id)?;
        self.post_news(context, News::Becomes(context, ContextState::Stopping));
        self.post_news(context, News::MayBeIdle(context));
        Ok(())
    }

    /// Fails the commands in flight.
    pub(crate) fn urom_worker_flush(&mut self, id: Id<UromWorker>) -> Result<()> {
        let worker = self.urom_workers.get_mut(id)?;
        let error = ConnectionReset
            .because(worker.failure.as_deref().unwrap_or("the worker was stopped or flushed"));
        for task in std::mem::take(&mut worker.sent).into_values() {
            self.task_finish(task, Err(error.clone()));
        }
        Ok(())
    }

    /// Destroys an idle worker.
    pub fn urom_worker_destroy(&mut self, id: Id<UromWorker>) -> Result<()> {
        self.context_destroy(self.urom_workers.get(id)?.context)?;
        self.urom_workers.remove(id).map(drop)
    }
}
