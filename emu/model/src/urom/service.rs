//! The context of a service.

use std::sync::Arc;

use dpa_abi::bindings::doca_urom_service_plugin_info as PluginInfo;
use parking_lot::MutexGuard;

use crate::ErrorKind::{BadState, InvalidValue, NotConnected, NotFound};
use crate::host::{Context, Owner};
use crate::state::{Guard, unused};
use crate::table::objects;
use crate::{Function, Id, Result, State, settings};

/// A host's hold on a UROM service.
pub struct UromService {
    /// For the calls that all contexts share.
    pub context: Id<Context>,
    /// Where it listens. Without that, `DPA_EMU_UROM` says, or else it is a local one.
    pub address: Option<String>,
    pub(crate) function: Option<Function>,
    pub(super) max_workers: u32,
    pub(super) link: Option<Arc<dpa_urom::Service>>,
    /// As the program reads them in place.
    plugins: Vec<PluginInfo>,
}

objects!(UromService = "UROM service");

pub(super) fn power_of_two(count: u32) -> Result<u32> {
    require!(InvalidValue, count.is_power_of_two(), "{count} is not a power of two").map(|()| count)
}

/// Starts or finds the service, with the device unlocked meanwhile.
pub(crate) fn start(state: &mut Guard, id: Id<UromService>) -> Result<()> {
    let (settings, service) = (settings()?, state.urom_services.get(id)?);
    require!(BadState, service.function.is_some(), "{id} has no device")?;
    let address = service.address.clone().or(settings.urom.clone());
    let link = MutexGuard::unlocked(state, || match &address {
        Some(address) => dpa_urom::Service::remote(address).map_err(|error| {
            NotConnected.because(format!(
                "no UROM service at {address}: {error}. `dpa-rdmo --mode worker` runs one"
            ))
        }),
        None => dpa_urom::Service::local(settings.net().unwrap_or("lo"))
            .map_err(|error| NotConnected.because(format!("cannot start a UROM service: {error}"))),
    })?;
    let describe = |plugin: &dpa_urom::PluginInfo| {
        let mut info = PluginInfo { id: plugin.id, version: plugin.version, plugin_name: [0; _] };
        info.plugin_name
            .iter_mut()
            .zip(plugin.name.bytes().take(47))
            .for_each(|(to, byte)| *to = byte as _);
        info
    };
    let service = state.idle_urom_service(id)?;
    service.plugins = link.plugins().iter().map(describe).collect();
    service.link = Some(link.into());
    Ok(())
}

impl State {
    /// Makes an idle service.
    pub fn urom_service_create(&mut self) -> Result<Id<UromService>> {
        let service = UromService {
            context: Id::NULL,
            address: None,
            function: None,
            max_workers: 64,
            link: None,
            plugins: Vec::new(),
        };
        let id = self.urom_services.insert(service)?;
        self.urom_services.get_mut(id)?.context = self.context_create(Owner::UromService(id))?;
        Ok(id)
    }

    /// A service in any state.
    pub fn urom_service(&self, id: Id<UromService>) -> Result<&UromService> {
        self.urom_services.get(id)
    }

    /// A service whose settings may change.
    pub fn idle_urom_service(&mut self, id: Id<UromService>) -> Result<&mut UromService> {
        self.idle_context(self.urom_services.get(id)?.context)?;
        self.urom_services.get_mut(id)
    }

    /// Gives it its device.
    pub fn urom_service_set_device(
        &mut self,
        id: Id<UromService>,
        function: Function,
    ) -> Result<()> {
        self.check_open(function)?;
        self.idle_urom_service(id).map(|service| service.function = Some(function))
    }

    /// Limits the workers that run at once.
    pub fn urom_service_set_max_workers(&mut self, id: Id<UromService>, count: u32) -> Result<()> {
        self.idle_urom_service(id)?.max_workers = power_of_two(count)?;
        Ok(())
    }

    /// The plugins of a running service.
    pub fn urom_plugins(&self, id: Id<UromService>) -> Result<&[PluginInfo]> {
        let service = self.urom_services.get(id)?;
        require!(BadState, service.link.is_some(), "{id} is not running")?;
        NotFound.unless(
            !service.plugins.is_empty(),
            "the service has no plugins: put them in a folder that UROM_PLUGIN_PATH names",
        )?;
        Ok(&service.plugins)
    }

    /// Gives the link, whose drop waits for a local service to end.
    pub(crate) fn urom_service_stop(
        &mut self,
        id: Id<UromService>,
    ) -> Result<Option<Arc<dpa_urom::Service>>> {
        unused(
            id,
            self.urom_workers.name_of(|worker| worker.service == Some(id) && worker.has_process),
        )?;
        Ok(self.urom_services.get_mut(id)?.link.take())
    }

    /// Destroys an idle service.
    pub fn urom_service_destroy(&mut self, id: Id<UromService>) -> Result<()> {
        unused(id, self.urom_workers.name_of(|worker| worker.service == Some(id)))?;
        self.context_destroy(self.urom_services.get(id)?.context)?;
        self.urom_services.remove(id).map(drop)
    }
}
