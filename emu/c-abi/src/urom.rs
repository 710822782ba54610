//! `doca_urom.h`

use std::ffi::{CStr, c_char, c_void};

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::{InvalidValue, NotSupported};
use dpa_emu::{Buf, Context, Id, Result, Task, UromCommand, UromService, UromWorker, with};

use crate::argument::{Dev, Out, opaque, plain};

opaque!(
    UromService = doca_urom_service,
    UromWorker = doca_urom_worker,
    UromCommand = doca_urom_worker_cmd_task
);
plain!(
    c::doca_urom_worker_cmd_task_completion_cb_t,
    c::doca_cpu_set_t,
    c::doca_urom_service_plugin_info
);
plain!(c::doca_urom_domain, c::doca_urom_domain_oob_coll);

type Domain = *mut c::doca_urom_domain;

fn no_domains<T>() -> Result<T> {
    Err(NotSupported.because("the software device has no UROM domains"))
}

/// # Safety
/// `list` must be null, or hold `count` strings or nulls.
unsafe fn variables(list: *mut *mut c_char, count: usize) -> Result<Vec<(String, String)>> {
    InvalidValue.unless(!list.is_null(), "the list of variables is null")?;
    let read = |index| {
        // SAFETY: the caller's promise.
        let text = unsafe { (*list.add(index)).as_ref().map(|first| CStr::from_ptr(first)) };
        let parts = text
            .and_then(|text| text.to_str().ok()?.split_once('='))
            .filter(|(name, _)| !name.is_empty());
        parts
            .map(|(name, value)| (name.into(), value.into()))
            .ok_or_else(|| InvalidValue.because(format!("variable {index} is not NAME=value")))
    };
    (0..count).map(read).collect()
}

export! {
    /// Makes an idle service.
    fn doca_urom_service_create(service: Out<Id<UromService>>) {
        service.set(with(|state| state.urom_service_create())?)
    }

    /// Destroys an idle service.
    fn doca_urom_service_destroy(service: Id<UromService>) {
        with(|state| state.urom_service_destroy(service))
    }

    /// Gives the service its device.
    fn doca_urom_service_set_dev(service: Id<UromService>, dev: Dev) {
        with(|state| state.urom_service_set_device(service, dev.0))
    }

    /// Limits the workers that run at once.
    fn doca_urom_service_set_max_workers(service: Id<UromService>, count: u32) {
        with(|state| state.urom_service_set_max_workers(service, count))
    }

    /// Has it use a service on the network.
    fn dpa_emu_urom_service_set_address(service: Id<UromService>, address: String) {
        with(|state| state.idle_urom_service(service).map(|service| service.address = Some(address)))
    }

    /// Casts the service, for the calls of doca_ctx.h.
    fn doca_urom_service_as_ctx(service: Id<UromService>) -> Id<Context> {
        with(|state| Ok(state.urom_service(service)?.context))
    }

    /// Lends the list of its plugins.
    fn doca_urom_service_get_plugins_list(service: Id<UromService>, plugins: Out<*mut c::doca_urom_service_plugin_info>, count: Out<usize>) {
        let (start, len) = with(|state| state.urom_plugins(service).map(|plugins| (plugins.as_ptr(), plugins.len())))?;
        plugins.set(start.cast_mut()).and(count.set(len))
    }

    /// Makes an idle worker.
    fn doca_urom_worker_create(worker: Out<Id<UromWorker>>) {
        worker.set(with(|state| state.urom_worker_create())?)
    }

    /// Destroys an idle worker.
    fn doca_urom_worker_destroy(worker: Id<UromWorker>) {
        with(|state| state.urom_worker_destroy(worker))
    }

    /// Says which service is to start the worker.
    fn doca_urom_worker_set_service(worker: Id<UromWorker>, service: Id<UromService>) {
        with(|state| state.urom_worker_set_service(worker, service))
    }

    /// Names the worker, or the worker to join.
    fn doca_urom_worker_set_id(worker: Id<UromWorker>, id: u64) {
        with(|state| state.idle_urom_worker(worker).map(|worker| worker.start.id = Some(id).filter(|&id| id != u64::MAX)))
    }

    /// Nothing here asks for a group's workers, so only the state is checked.
    fn doca_urom_worker_set_gid(worker: Id<UromWorker>, _group: u32) {
        with(|state| state.idle_urom_worker(worker).map(drop))
    }

    /// Limits the commands that exist at once.
    fn doca_urom_worker_set_max_inflight_tasks(worker: Id<UromWorker>, count: u32) {
        with(|state| state.urom_worker_set_max_tasks(worker, count))
    }

    /// Chooses the worker's plugins.
    fn doca_urom_worker_set_plugins(worker: Id<UromWorker>, plugins: u64) {
        with(|state| state.idle_urom_worker(worker).map(|worker| worker.start.plugins = plugins))
    }

    /// Adds to the worker's environment.
    fn doca_urom_worker_set_env(worker: Id<UromWorker>, list: *mut *mut c_char, count: usize) {
        // SAFETY: the header asks for `count` strings.
        let variables = unsafe { variables(list, count) }?;
        with(|state| state.idle_urom_worker(worker).map(|worker| worker.start.variables = variables))
    }

    /// Says where the worker may run.
    fn doca_urom_worker_set_cpuset(worker: Id<UromWorker>, set: c::doca_cpu_set_t) {
        let cpus = (0..1024).filter(|cpu| set.ucs_bits[cpu / 64] >> (cpu % 64) & 1 == 1).collect();
        with(|state| state.idle_urom_worker(worker).map(|worker| worker.start.cpus = cpus))
    }

    /// Casts the worker, for the calls of doca_ctx.h.
    fn doca_urom_worker_as_ctx(worker: Id<UromWorker>) -> Id<Context> {
        with(|state| Ok(state.urom_worker(worker)?.context))
    }

    /// Makes a command for a plugin.
    fn doca_urom_worker_cmd_task_allocate_init(worker: Id<UromWorker>, plugin: u64, command: Out<Id<UromCommand>>) {
        command.set(with(|state| state.urom_command_create(worker, plugin))?)
    }

    /// Frees a command that is not in flight.
    fn doca_urom_worker_cmd_task_release(command: Id<UromCommand>) {
        with(|state| state.urom_command(command).map(|command| command.task).and_then(|task| state.task_free(task)))
    }

    /// Sets the command's completion callback.
    fn doca_urom_worker_cmd_task_set_cb(command: Id<UromCommand>, callback: c::doca_urom_worker_cmd_task_completion_cb_t) -> () {
        with(|state| state.urom_command(command).map(|command| command.callback = callback.map_or(0, |function| function as usize)))
    }

    /// Casts the command, for the calls of doca_pe.h.
    fn doca_urom_worker_cmd_task_as_task(command: Id<UromCommand>) -> Id<Task> {
        with(|state| Ok(state.urom_command(command)?.task))
    }

    /// What is sent.
    fn doca_urom_worker_cmd_task_get_payload(command: Id<UromCommand>) -> Id<Buf> {
        with(|state| Ok(state.urom_command(command)?.payload))
    }

    /// What the plugin has answered.
    fn doca_urom_worker_cmd_task_get_response(command: Id<UromCommand>) -> Id<Buf> {
        with(|state| Ok(state.urom_command(command)?.response))
    }

    /// The program's own bytes.
    fn doca_urom_worker_cmd_task_get_user_data(command: Id<UromCommand>) -> *mut c_void {
        with(|state| Ok(state.urom_command(command)?.user_data().cast()))
    }

    fn doca_urom_domain_create(_domain: *mut Domain) { no_domains() }
    fn doca_urom_domain_destroy(_domain: Domain) { no_domains() }
    fn doca_urom_domain_set_oob(_domain: Domain, _oob: *mut c::doca_urom_domain_oob_coll) { no_domains() }
    fn doca_urom_domain_set_workers(_domain: Domain, _ids: *mut u64, _workers: *mut *mut c::doca_urom_worker, _count: usize) { no_domains() }
    fn doca_urom_domain_set_buffers_count(_domain: Domain, _count: usize) { no_domains() }
    fn doca_urom_domain_add_buffer(
        _domain: Domain, _buffer: *mut c_void, _len: usize, _memh: *mut c_void, _memh_len: usize, _key: *mut c_void, _key_len: usize,
    ) { no_domains() }
    fn doca_urom_domain_as_ctx(_domain: Domain) -> Id<Context> { no_domains() }
}
