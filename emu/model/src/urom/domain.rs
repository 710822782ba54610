//! The context of a domain.

use std::sync::Arc;

use dpa_abi::bindings::{doca_data, doca_task};
use dpa_urom::DomainBuffer;

use super::exchange::{Allgather, Exchange, Local};
use super::{UromLibrary, WorkerId};
use crate::base::prelude::*;
use crate::device::{Core, LibraryId, Reported, with_library};
use crate::host::{Callback, Context, ContextState, EngineEvent};

type DomainId = Id<UromDomain>;

/// The host's context for a domain: workers that can look each other up.
#[derive(Default)]
pub struct UromDomain {
    /// For the calls that all contexts share.
    pub context: Id<Context>,
    /// How it reaches the other hosts.
    pub allgather: Option<Arc<dyn Allgather>>,
    /// This host's workers, each with its ID in the domain.
    pub workers: Vec<(u64, Id<super::UromWorker>)>,
    /// The buffers that have been added.
    pub buffers: Vec<DomainBuffer>,
    /// How many buffers may be added.
    pub buffer_limit: Option<usize>,
    /// Here between two steps of its start.
    pub(super) exchange: Option<Exchange>,
}

objects!(UromDomain = "UROM domain");

/// Takes a step of a domain's start. It runs as a task's callback, so in the program's progress call, with no lock.
extern "C" fn advance(domain: *mut doca_task, _: doca_data, _: doca_data) {
    let id = DomainId::from_raw(domain.addr() as u64);
    let mut exchange =
        with_library(|urom: &mut UromLibrary, _| urom.domains.find_mut(id)?.exchange.take());
    let Some(is_done) = exchange.as_mut().map(Exchange::advance) else { return };
    // An exchange that has ended is dropped without the lock.
    let stepped: Result<()> = with_library(|urom: &mut UromLibrary, core| {
        let domain = urom.domains.get_mut(id)?;
        match is_done {
            _ if core.host.context(domain.context)?.state != ContextState::Starting => {}
            Ok(false) => {
                domain.exchange = exchange.take();
                domain.ask_for_step(core, id);
            }
            Ok(true) => core
                .host
                .push_event(domain.context, EngineEvent::StateChanged(ContextState::Running)),
            Err(error) => {
                warn!("{id} cannot start: {error}");
                core.host
                    .push_event(domain.context, EngineEvent::StateChanged(ContextState::Stopping));
                core.host.push_event(domain.context, EngineEvent::MayBeIdle);
            }
        }
        Ok(())
    });
    stepped.unwrap_or_else(|error| warn!("{error}"));
}

impl UromDomain {
    fn ask_for_step(&self, core: &mut Core, id: DomainId) {
        core.host.push_event(self.context, EngineEvent::Library { object: id.raw(), code: 0 });
    }
}

impl UromLibrary {
    pub fn urom_domain_create(&mut self, core: &mut Core) -> Result<DomainId> {
        let context = core.host.context_create(Self::ID, self.domains.next_id())?;
        self.domains.insert(UromDomain { context, ..UromDomain::default() })
    }

    pub fn urom_domain(&self, id: DomainId) -> Result<&UromDomain> {
        self.domains.get(id)
    }

    /// A domain whose settings may change.
    pub fn idle_urom_domain(&mut self, core: &mut Core, id: DomainId) -> Result<&mut UromDomain> {
        core.host.idle_context(self.domains.get(id)?.context)?;
        self.domains.get_mut(id)
    }

    pub(super) fn start_domain(&mut self, core: &mut Core, id: DomainId) -> Result<()> {
        let domain = self.domains.get(id)?;
        require!(
            NotConnected,
            core.host.context(domain.context)?.engine().is_some(),
            "{id} has no progress engine"
        )?;
        let allgather = domain
            .allgather
            .clone()
            .ok_or_else(|| error!(BadState, "{id} needs doca_urom_domain_set_oob"))?;
        let local = |&(id, worker): &(u64, WorkerId)| {
            self.route_to(worker).map(|(service, worker)| Local { id, service, worker })
        };
        let exchange = Exchange::new(
            allgather,
            domain.workers.iter().map(local).collect::<Result<_>>()?,
            domain.buffers.clone(),
        );
        domain.ask_for_step(core, id);
        self.domains.get_mut(id).map(|domain| domain.exchange = Some(exchange))
    }

    pub(super) fn report_domain(&self, id: DomainId) -> Result<Reported> {
        let call = Callback::Task {
            function: advance as *const () as usize,
            task: Id::from_raw(id.raw()),
            user_data: 0,
            context_data: 0,
        };
        Ok(if self.domains.get(id)?.exchange.is_some() {
            Reported::Progress(Some(call))
        } else {
            Reported::Stale
        })
    }

    pub fn urom_domain_destroy(&mut self, core: &mut Core, id: DomainId) -> Result<()> {
        core.host.context_destroy(self.domains.get(id)?.context)?;
        self.domains.remove(id).map(drop)
    }
}
