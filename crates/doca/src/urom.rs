//! UROM: workers on a card's Arm cores, whose plugins take commands from the host.
//!
//! On the software device a worker is a process of this machine, or of one that runs a service.

use std::ffi::{CStr, CString};
use std::ptr::null;
use std::sync::Arc;
use std::time::Duration;

use doca_sys as sys;
use parking_lot::Mutex;

use crate::clock;
use crate::error::{begun, ensure};
use crate::resource::{Kept, Label, Resource};
use crate::{Device, Error, Result};

/// How long a worker may take to stop.
const STOP: Duration = Duration::from_secs(5);

/// A plugin that a [`Service`] offers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plugin {
    /// Its name, such as `worker_rdmo`.
    pub name: String,
    /// The version of its commands.
    pub version: u64,
    id: u64,
}

/// What starts workers.
#[derive(Clone, Debug)]
pub struct Service {
    resource: Resource<sys::doca_urom_service>,
}

impl Service {
    /// Reaches the service of `device`. The software device starts one, unless `DPA_EMU_UROM` names another.
    pub fn open(device: &Device) -> Result<Self> {
        Self::start(device, |_| Ok(()))
    }

    /// Reaches the service that `dpa-rdmo --mode worker` runs at `host:port`. Only the software device can.
    pub fn open_at(device: &Device, address: &str) -> Result<Self> {
        let refuse =
            |why: &str| Error::Invalid(format!("cannot use the service at {address}: {why}"));
        let set = sys::optional::dpa_emu_urom_service_set_address()
            .ok_or_else(|| refuse("a card has its own"))?;
        let text = CString::new(address).map_err(|_| refuse("that is no address"))?;

        Self::start(device, |it| {
            // SAFETY: the service is alive, and the text is terminated.
            it.label().call("dpa_emu_urom_service_set_address", || unsafe {
                set(it.raw(), text.as_ptr())
            })
        })
    }

    fn start(
        device: &Device,
        configure: impl FnOnce(&Resource<sys::doca_urom_service>) -> Result<()>,
    ) -> Result<Self> {
        let label = Label::new_family("the UROM service");
        let it = create!(
            label,
            doca_urom_service_create(),
            doca_urom_service_destroy,
            [device.resource]
        )?;
        call!(it, doca_urom_service_set_dev(it.raw(), device.resource.raw()), [device.resource])?;
        call!(it, doca_urom_service_set_max_workers(it.raw(), 16))?;
        configure(&it)?;
        call!(it, doca_ctx_start(sys::doca_urom_service_as_ctx(it.raw())))?;
        Ok(Self {
            resource: it.ending_with(|label, raw| {
                stop!(label, doca_ctx_stop(sys::doca_urom_service_as_ctx(raw)))
            }),
        })
    }

    /// What it offers.
    pub fn plugins(&self) -> Result<Vec<Plugin>> {
        let mut list = null();
        let count: usize = get!(
            self.resource,
            doca_urom_service_get_plugins_list(self.resource.raw(), &mut list)
        )?;
        // SAFETY: the list is good while the service runs.
        let plugins = (0..count).map(|index| unsafe { list.add(index).read() });
        Ok(plugins
            .map(|it| {
                let name = it.plugin_name.map(|byte| byte.to_ne_bytes()[0]);
                let name =
                    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
                Plugin { name, version: it.version, id: it.id }
            })
            .collect())
    }

    /// Starts a worker with `plugin`. With the `id` of a worker that runs, it joins that one.
    /// Otherwise each of `variables`, as `NAME=value`, is added to its environment.
    pub fn worker(
        &self,
        plugin: &Plugin,
        id: Option<u64>,
        variables: &[&CStr],
        limit: Duration,
    ) -> Result<Worker> {
        let label = self.resource.label().sibling("the UROM worker");
        let engine = create!(label.clone(), doca_pe_create(), doca_pe_destroy, [])?;
        let it = create!(
            label,
            doca_urom_worker_create(),
            doca_urom_worker_destroy,
            [self.resource, engine]
        )?;
        call!(it, doca_urom_worker_set_service(it.raw(), self.resource.raw()))?;
        call!(it, doca_pe_connect_ctx(engine.raw(), sys::doca_urom_worker_as_ctx(it.raw())))?;
        call!(it, doca_urom_worker_set_id(it.raw(), id.unwrap_or(u64::MAX)))?;
        call!(it, doca_urom_worker_set_max_inflight_tasks(it.raw(), 16))?;
        call!(it, doca_urom_worker_set_plugins(it.raw(), plugin.id))?;
        let list: Vec<_> = variables.iter().map(|text| text.as_ptr().cast_mut()).collect();
        if !list.is_empty() {
            call!(it, doca_urom_worker_set_env(it.raw(), list.as_ptr(), list.len()))?;
        }
        let driven = Driven { engine, worker: it, plugin: plugin.id };
        begun(call!(driven.worker, doca_ctx_start(driven.context())))?;
        let its = driven.clone();
        let kept =
            Kept::new(driven.worker.label().clone(), vec![driven.worker.keep()], move |_| {
                its.stop()
            });
        let worker = Worker { driven, kept };
        worker.driven.until("the UROM worker has not started", limit, || {
            Ok(worker.driven.state()? != sys::DOCA_CTX_STATE_STARTING)
        })?;
        worker.check().map(|()| worker)
    }

    closes!();
}

/// A worker, and the progress engine that only it uses.
#[derive(Clone, Debug)]
struct Driven {
    worker: Resource<sys::doca_urom_worker>,
    engine: Resource<sys::doca_pe>,
    plugin: u64,
}

/// Where a command's callback leaves its outcome.
type Slot = Mutex<Option<Result<Vec<u8>>>>;

fn bytes_of<'a>(label: &Label, buf: *mut sys::doca_buf) -> Result<&'a mut [u8]> {
    let (start, len) =
        (get!(label, doca_buf_get_data(buf))?, get!(label, doca_buf_get_data_len(buf))?);
    // SAFETY: both callers hold the buffer's task, and are done with the bytes before they let it go.
    Ok(unsafe { std::slice::from_raw_parts_mut(<*mut std::ffi::c_void>::cast(start), len) })
}

/// Releases the task, since whoever sent it may have given up.
unsafe extern "C" fn on_answer(
    task: *mut sys::doca_urom_worker_cmd_task,
    _: sys::doca_data,
    _: sys::doca_data,
) {
    let label = Label::new_family("a command to the UROM worker");
    let outcome = call!(label, doca_task_get_status(sys::doca_urom_worker_cmd_task_as_task(task)));
    // SAFETY: the task is ours again, and its user data is the slot that `command` put there.
    unsafe {
        let slot =
            sys::doca_urom_worker_cmd_task_get_user_data(task).cast::<Arc<Slot>>().read_unaligned();
        let response =
            || Ok(bytes_of(&label, sys::doca_urom_worker_cmd_task_get_response(task))?.to_vec());
        *slot.lock() = Some(outcome.and_then(|()| response()));
        sys::doca_urom_worker_cmd_task_release(task);
    }
}

impl Driven {
    fn context(&self) -> *mut sys::doca_ctx {
        // SAFETY: the worker is alive.
        unsafe { sys::doca_urom_worker_as_ctx(self.worker.raw()) }
    }

    fn state(&self) -> Result<u32> {
        get!(self.worker, doca_ctx_get_state(self.context()))
    }

    fn progress(&self) -> Result<()> {
        self.engine.label().call("doca_pe_progress", || {
            // SAFETY: the engine is alive, and the label's lock keeps other threads out.
            unsafe { sys::doca_pe_progress(self.engine.raw()) };
            sys::DOCA_SUCCESS
        })
    }

    fn until(
        &self,
        what: &str,
        limit: Duration,
        mut is_done: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        let start = clock::now();
        while !self.progress().and_then(|()| is_done())? {
            if clock::since(start) > limit {
                return Err(Error::timeout(what, limit));
            }
            std::thread::sleep((clock::since(start) / 8).min(Duration::from_millis(5)));
        }
        Ok(())
    }

    fn stop(&self) -> Result<()> {
        // A failed query must not keep the worker from being stopped.
        let is_idle = || self.state().is_ok_and(|state| state == sys::DOCA_CTX_STATE_IDLE);
        if !is_idle() {
            stop!(self.worker, doca_ctx_stop(self.context()))?;
        }
        self.until("the UROM worker has not stopped", STOP, || Ok(is_idle()))
    }

    fn new_task(&self) -> Result<*mut sys::doca_urom_worker_cmd_task> {
        get!(self.worker, doca_urom_worker_cmd_task_allocate_init(self.worker.raw(), self.plugin))
    }

    fn submit(
        &self,
        task: *mut sys::doca_urom_worker_cmd_task,
        payload: &[u8],
        slot: Arc<Slot>,
    ) -> Result<()> {
        // SAFETY: the task is ours until it is submitted, and its user data has room for a pointer.
        let (buf, place, general) = unsafe {
            sys::doca_urom_worker_cmd_task_set_cb(task, Some(on_answer));
            let place = sys::doca_urom_worker_cmd_task_get_user_data(task).cast::<Arc<Slot>>();
            (
                sys::doca_urom_worker_cmd_task_get_payload(task),
                place,
                sys::doca_urom_worker_cmd_task_as_task(task),
            )
        };
        let room = bytes_of(self.worker.label(), buf)?;
        ensure(
            payload.len() <= room.len(),
            format_args!("a command has {} bytes at most", room.len()),
        )?;
        room[..payload.len()].copy_from_slice(payload);
        call!(self.worker, doca_buf_set_data(buf, room.as_mut_ptr().cast(), payload.len()))?;
        // SAFETY: the slot is read once: by the callback, or here if there will be none.
        unsafe { place.write_unaligned(slot) };
        // SAFETY: as above.
        call!(self.worker, doca_task_submit(general))
            .inspect_err(|_| drop(unsafe { place.read_unaligned() }))
    }
}

/// A running worker with one plugin. It stops when it is dropped, unless others have joined it.
#[derive(Debug)]
pub struct Worker {
    driven: Driven,
    kept: Kept,
}

impl Worker {
    /// Fails if the worker has ended.
    pub fn check(&self) -> Result<()> {
        self.driven.progress()?;
        if self.driven.state()? == sys::DOCA_CTX_STATE_RUNNING {
            return Ok(());
        }
        // The device says why when it is asked for a task.
        let task = self.driven.new_task()?;
        call!(self.kept, doca_urom_worker_cmd_task_release(task))?;
        Err(Error::Invalid("the UROM worker has stopped".into()))
    }

    /// Sends the plugin a command, and waits for its response.
    pub fn command(&self, payload: &[u8], limit: Duration) -> Result<Vec<u8>> {
        let (task, slot) = (self.driven.new_task()?, Arc::<Slot>::default());
        if let Err(error) = self.driven.submit(task, payload, slot.clone()) {
            return call!(self.kept, doca_urom_worker_cmd_task_release(task)).and(Err(error));
        }
        let mut outcome = Ok(Vec::new());
        self.driven.until("the UROM worker has not answered", limit, || {
            Ok(slot.lock().take().map(|it| outcome = it).is_some())
        })?;
        outcome
    }

    closes!(kept);
}
