//! The host's side of UROM: contexts for a service, its workers and their domains, and the commands to those.

mod command;
mod domain;
mod exchange;
mod search;
mod service;
mod worker;

use std::any::Any;

pub use command::UromCommand;
pub use domain::UromDomain;
pub use exchange::{Allgather, Gathering};
pub use search::UromSearch;
pub use service::UromService;
pub use worker::UromWorker;

use crate::base::prelude::*;
use crate::device::{Core, Library, LibraryId, Reported, Start, SubmitError};
use crate::host::Task;

type ServiceId = Id<UromService>;
type WorkerId = Id<UromWorker>;

#[derive(Default)]
pub struct UromLibrary {
    services: Table<UromService>,
    workers: Table<UromWorker>,
    commands: Table<UromCommand>,
    searches: Table<UromSearch>,
    domains: Table<UromDomain>,
}

impl LibraryId for UromLibrary {
    const ID: u8 = 2;
}

/// A context's object is a worker, a domain, or else a service.
impl Library for UromLibrary {
    fn start(&mut self, core: &mut Core, object: u64) -> Result<Start> {
        match self.workers.find(Id::from_raw(object)) {
            Some(_) => self.start_worker(core, Id::from_raw(object)).map(|()| Start::Starting),
            None if self.domains.find(Id::from_raw(object)).is_some() => {
                self.start_domain(core, Id::from_raw(object)).map(|()| Start::Starting)
            }
            None => self.start_service(Id::from_raw(object)),
        }
    }

    fn stop(&mut self, _: &mut Core, object: u64) -> Result<Option<Box<dyn Any>>> {
        if let Some(worker) = self.workers.find_mut(Id::from_raw(object)) {
            worker.commands = None;
            return Ok(None);
        }
        if let Some(domain) = self.domains.find_mut(Id::from_raw(object)) {
            return Ok(Some(Box::new(domain.exchange.take())));
        }
        let id = Id::from_raw(object);
        let service = self.services.get_mut(id)?;
        service.running_workers.check_unused(id)?;
        // Dropping the link waits for a local service to end.
        Ok(Some(Box::new(service.link.take())))
    }

    fn is_busy(&self, object: u64) -> bool {
        self.workers.find(Id::from_raw(object)).is_some_and(|worker| worker.process.is_some())
    }

    fn submit(
        &mut self,
        core: &mut Core,
        object: u64,
        task: Id<Task>,
        _: bool,
    ) -> Result<(), SubmitError> {
        match self.workers.find(Id::from_raw(object)) {
            Some(_) => Ok(self.send(core, Id::from_raw(object), task)?),
            None => Ok(self.search(core, Id::from_raw(object), task)?),
        }
    }

    fn report(&mut self, _: &mut Core, object: u64, _: u8) -> Result<Reported> {
        self.report_domain(Id::from_raw(object))
    }

    fn flush(&mut self, core: &mut Core, object: u64) -> Result<()> {
        if let Some(worker) = self.workers.find_mut(Id::from_raw(object)) {
            worker.fail_commands(core);
        }
        Ok(())
    }

    fn command_callback(&self, command: u64) -> usize {
        let of_search =
            || self.searches.find(Id::from_raw(command)).map_or(0, |search| search.callback);
        self.commands.find(Id::from_raw(command)).map_or_else(of_search, |command| command.callback)
    }

    fn free_command(&mut self, core: &mut Core, command: u64) {
        self.searches.remove(Id::from_raw(command)).ok();
        if let Ok(command) = self.commands.remove(Id::from_raw(command)) {
            core.bufs.take_back(command.response);
            core.bufs.take_back(command.payload);
        }
    }

    fn peer_may_end_wait(&self, _: &Core, _: bool) -> bool {
        self.workers.len() + self.searches.len() > 0
    }

    fn census(&self) -> Vec<(&'static str, usize)> {
        vec![
            self.services.census(),
            self.workers.census(),
            self.commands.census(),
            self.searches.census(),
            self.domains.census(),
        ]
    }
}
