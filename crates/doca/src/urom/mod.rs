//! UROM: workers on a card's Arm cores, whose plugins take commands from the host.
//!
//! On the software device a worker is a process of this machine, or of one that runs a service.

mod engine;

use std::ffi::CStr;
use std::ptr::null;
use std::sync::Arc;
use std::time::Duration;

use doca_sys as sys;
use engine::{Inbox, UromEngine};

use crate::progress::{Context, Handle, create_progress_engine};
use crate::resource::{Label, Resource};
use crate::{Device, Error, Pending, Result, emu};

const MAX_WORKERS: u32 = 16;
const MAX_COMMANDS_IN_FLIGHT: u32 = 16;

/// A plugin that a [`Service`] offers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plugin {
    /// The plugin's name, such as `worker_rdmo`.
    pub name: String,
    /// The version of the plugin's commands.
    pub version: u64,
    id: u64,
}

/// A connection to a UROM service, which starts workers.
#[derive(Clone, Debug)]
#[doc(alias = "doca_urom_service")]
pub struct Service {
    resource: Resource<sys::doca_urom_service>,
}

impl Service {
    /// Connects to the service of `device`. The software device starts one, unless `DPA_EMU_UROM`
    /// names another.
    pub fn open(device: &Device) -> Result<Self> {
        Self::start(device, |_| Ok(()))
    }

    /// Connects to the service that `dpa-rdmo --mode worker` runs at `host:port`. Fails on a card.
    pub fn open_at(device: &Device, address: &str) -> Result<Self> {
        Self::start(device, |service| emu::set_service_address(service, address))
    }

    fn start(
        device: &Device,
        configure: impl FnOnce(&Resource<sys::doca_urom_service>) -> Result<()>,
    ) -> Result<Self> {
        let label = Label::new_group("the UROM service");
        let service = create!(
            label,
            doca_urom_service_create(),
            doca_urom_service_destroy,
            [device.resource]
        )?;
        call!(
            service,
            doca_urom_service_set_dev(service.raw(), device.resource.raw()),
            [device.resource]
        )?;
        call!(service, doca_urom_service_set_max_workers(service.raw(), MAX_WORKERS))?;
        configure(&service)?;
        call!(service, doca_ctx_start(sys::doca_urom_service_as_ctx(service.raw())))?;
        Ok(Self {
            resource: service.with_teardown_step(|label, raw| {
                stop!(label, doca_ctx_stop(sys::doca_urom_service_as_ctx(raw)))
            }),
        })
    }

    /// Lists the service's plugins.
    #[doc(alias = "doca_urom_service_get_plugins_list")]
    pub fn plugins(&self) -> Result<Vec<Plugin>> {
        let mut list = null();
        let count: usize = get!(
            self.resource,
            doca_urom_service_get_plugins_list(self.resource.raw(), &mut list)
        )?;
        // SAFETY: the list is good while the service runs.
        let plugins = (0..count).map(|index| unsafe { list.add(index).read() });
        Ok(plugins
            .map(|info| {
                let name = info.plugin_name.map(|byte| byte.to_ne_bytes()[0]);
                let name =
                    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
                Plugin { name, version: info.version, id: info.id }
            })
            .collect())
    }

    /// Starts a worker with `plugin`, and adds each of `variables`, as `NAME=value`, to its
    /// environment. If a worker with `id` is running, joins that one instead.
    pub fn worker(
        &self,
        plugin: &Plugin,
        id: Option<u64>,
        variables: &[&CStr],
        limit: Duration,
    ) -> Result<Worker> {
        let label = self.resource.label().sibling("the UROM worker");
        let inbox = Arc::<Inbox>::default();
        let pe = create_progress_engine(&label, inbox.clone())?;
        let worker = create!(
            label,
            doca_urom_worker_create(),
            doca_urom_worker_destroy,
            [self.resource, pe]
        )?;
        let raw = worker.raw();
        call!(worker, doca_urom_worker_set_service(raw, self.resource.raw()))?;
        let context = Context::connect(pe, &worker, sys::doca_urom_worker_as_ctx)?;
        call!(worker, doca_urom_worker_set_id(raw, id.unwrap_or(u64::MAX)))?;
        call!(worker, doca_urom_worker_set_max_inflight_tasks(raw, MAX_COMMANDS_IN_FLIGHT))?;
        call!(worker, doca_urom_worker_set_plugins(raw, plugin.id))?;
        let list: Vec<_> = variables.iter().map(|text| text.as_ptr().cast_mut()).collect();
        if !list.is_empty() {
            call!(worker, doca_urom_worker_set_env(raw, list.as_ptr(), list.len()))?;
        }
        let handle = Handle::start(|| UromEngine::start(worker, context, inbox, plugin.id))?;
        let worker = Worker { handle };
        let slot = worker.handle.driver.with(UromEngine::reserve_start_slot);
        worker.wait(slot, limit, "the UROM worker has not started")?;
        worker.check()?;
        Ok(worker)
    }

    impl_raw!(doca_urom_service);
    impl_close!();
}

/// A running worker with one plugin. It stops when it is dropped, unless others have joined it.
#[derive(Debug)]
#[doc(alias = "doca_urom_worker")]
pub struct Worker {
    handle: Handle<UromEngine>,
}

impl Worker {
    /// Fails if the worker has ended.
    pub fn check(&self) -> Result<()> {
        self.handle.driver.with(UromEngine::check)
    }

    /// Sends the plugin a command, and waits for its response.
    #[doc(alias = "doca_urom_worker_cmd_task")]
    pub fn command(&self, payload: &[u8], limit: Duration) -> Result<Vec<u8>> {
        let slot = self.handle.driver.with(|engine| engine.post(payload));
        self.wait(slot, limit, "the UROM worker has not answered")
    }

    fn wait(&self, slot: usize, limit: Duration, timeout_message: &str) -> Result<Vec<u8>> {
        let mut pending = Pending::new(&self.handle, slot, "a UROM operation");
        pending.wait(limit).map_err(|failed| match failed.error {
            Error::Timeout { .. } => Error::timeout(timeout_message, limit),
            error => error,
        })
    }

    impl_driven_raw!(doca_urom_worker, |engine| engine.worker.raw());
    impl_close!(handle.keep_alive);
}
