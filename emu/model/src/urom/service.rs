//! The context of a service.

use std::sync::Arc;

use dpa_abi::bindings::doca_urom_service_plugin_info as PluginInfo;

use super::{ServiceId, UromLibrary};
use crate::base::prelude::*;
use crate::device::{Core, LibraryId, Start, with_library};
use crate::host::{Context, TaskKind};
use crate::memory::Function;

const MAX_SEARCHES: u32 = 64;

/// The host's context for a UROM service.
#[derive(Default)]
pub struct UromService {
    /// For the calls that all contexts share.
    pub context: Id<Context>,
    /// Where it listens. Without that, `DPA_EMU_UROM` says, or else it is a local one.
    pub address: Option<String>,
    function: Option<Use>,
    /// The workers that it has been given to.
    pub(super) workers: Users,
    /// Its workers that have a process.
    pub(super) running_workers: Users,
    pub(super) max_workers: u32,
    pub(super) link: Option<Arc<dpa_urom::Service>>,
    /// In C's layout, since the program reads them in place.
    plugins: Vec<PluginInfo>,
}

objects!(UromService = "UROM service");

pub(super) fn power_of_two(count: u32) -> Result<u32> {
    require!(InvalidValue, count.is_power_of_two(), "{count} is not a power of two").map(|()| count)
}

/// Starts or finds the service's process. This blocks, and takes the lock only at its end.
fn connect(id: ServiceId, address: Option<String>) -> Result<()> {
    let settings = settings()?;
    let link = match address.as_ref().or(settings.urom.as_ref()) {
        Some(address) => dpa_urom::Service::remote(address).map_err(|error| {
            let advice = "`dpa-rdmo --mode worker` runs one";
            error!(NotConnected, "no UROM service at {address}: {error}. {advice}")
        }),
        None => dpa_urom::Service::local(settings.net().unwrap_or("lo"))
            .map_err(|error| error!(NotConnected, "cannot start a UROM service: {error}")),
    }?;
    let describe = |plugin: &dpa_urom::PluginInfo| {
        let mut name = plugin.name.bytes().take(47);
        let plugin_name = std::array::from_fn(|_| name.next().unwrap_or(0) as _);
        PluginInfo { id: plugin.id, version: plugin.version, plugin_name }
    };
    let plugins = link.plugins().iter().map(describe).collect();
    // If the service is refused below, the last reference is dropped without the lock.
    let link = Arc::new(link);
    with_library(|urom: &mut UromLibrary, core| {
        let service = urom.idle_urom_service(core, id)?;
        (service.plugins, service.link) = (plugins, Some(link.clone()));
        Ok(())
    })
}

impl UromLibrary {
    pub(super) fn start_service(&self, id: ServiceId) -> Result<Start> {
        let service = self.services.get(id)?;
        require!(BadState, service.function.is_some(), "{id} has no device")?;
        let address = service.address.clone();
        Ok(Start::After(Box::new(move || connect(id, address))))
    }

    pub fn urom_service_create(&mut self, core: &mut Core) -> Result<ServiceId> {
        let context = core.host.context_create(Self::ID, self.services.next_id())?;
        core.host.task_configure(context, TaskKind::Command, [0; 2], MAX_SEARCHES)?;
        self.services.insert(UromService { context, max_workers: 64, ..UromService::default() })
    }

    pub fn urom_service(&self, id: ServiceId) -> Result<&UromService> {
        self.services.get(id)
    }

    /// A service whose settings may change.
    pub fn idle_urom_service(
        &mut self,
        core: &mut Core,
        id: ServiceId,
    ) -> Result<&mut UromService> {
        core.host.idle_context(self.services.get(id)?.context)?;
        self.services.get_mut(id)
    }

    pub fn urom_service_set_device(
        &mut self,
        core: &mut Core,
        id: ServiceId,
        function: Function,
    ) -> Result<()> {
        let function = core.functions.add_user(function, id)?;
        self.idle_urom_service(core, id).map(|service| service.function = Some(function))
    }

    /// Limits the workers that run at once.
    pub fn urom_service_set_max_workers(
        &mut self,
        core: &mut Core,
        id: ServiceId,
        count: u32,
    ) -> Result<()> {
        self.idle_urom_service(core, id)?.max_workers = power_of_two(count)?;
        Ok(())
    }

    /// The plugins of a running service.
    pub fn urom_plugins(&self, id: ServiceId) -> Result<&[PluginInfo]> {
        let service = self.services.get(id)?;
        require!(BadState, service.link.is_some(), "{id} is not running")?;
        let why = "the service has no plugins: put them in a folder that UROM_PLUGIN_PATH names";
        NotFound.unless(!service.plugins.is_empty(), why)?;
        Ok(&service.plugins)
    }

    pub fn urom_service_destroy(&mut self, core: &mut Core, id: ServiceId) -> Result<()> {
        self.services.get(id)?.workers.check_unused(id)?;
        core.host.context_destroy(self.services.get(id)?.context)?;
        self.services.remove(id).map(drop)
    }
}
