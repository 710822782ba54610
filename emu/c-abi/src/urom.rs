//! `doca_urom.h`

use std::ffi::{CStr, c_char, c_void};

use dpa_abi::bindings as c;
use dpa_abi::urom::MAX_MESSAGE;
use dpa_emu::ErrorKind::{BadState, InvalidValue, NotSupported};
use dpa_emu::{
    Buf, Context, Id, Result, Task, UromCommand, UromSearch, UromService, UromWorker, with,
};

use crate::argument::{Dev, Out, opaque, plain};

opaque!(
    UromService = doca_urom_service,
    UromWorker = doca_urom_worker,
    UromCommand = doca_urom_worker_cmd_task,
    UromSearch = doca_urom_service_get_workers_by_gid_task
);
plain!(
    c::doca_urom_worker_cmd_task_completion_cb_t,
    c::doca_urom_service_get_workers_by_gid_task_completion_cb_t,
    c::doca_cpu_set_t,
    c::doca_urom_service_plugin_info
);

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

type OnFound = c::doca_urom_service_get_workers_by_gid_task_completion_cb_t;

fn with_search<T>(id: Id<UromSearch>, call: impl FnOnce(&mut UromSearch) -> T) -> Result<T> {
    with(|state| state.urom_search(id).map(call))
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

    fn doca_urom_worker_get_id(worker: Id<UromWorker>, id: Out<u64>) {
        id.set(with(|state| Ok(state.urom_worker(worker)?.id()))?.unwrap_or(u64::MAX))
    }

    fn doca_urom_worker_set_gid(worker: Id<UromWorker>, group: u32) {
        with(|state| state.idle_urom_worker(worker).map(|worker| worker.group = group))
    }

    fn doca_urom_worker_get_gid(worker: Id<UromWorker>, group: Out<u32>) {
        group.set(with(|state| Ok(state.urom_worker(worker)?.group))?)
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

    fn doca_urom_worker_cmd_task_allocate(worker: Id<UromWorker>, command: Out<Id<UromCommand>>) {
        command.set(with(|state| state.urom_command_create_blank(worker))?)
    }

    fn doca_urom_worker_cmd_task_set_plugin(command: Id<UromCommand>, plugin: u64) -> () {
        with(|state| state.urom_command(command).map(|command| command.plugin = plugin))
    }

    fn doca_urom_service_get_cpuset(service: Id<UromService>, cpus: Out<c::doca_cpu_set_t>) {
        let state = with(|state| Ok(state.context(state.urom_service(service)?.context)?.state))?;
        BadState.unless(state == dpa_emu::ContextState::Running, "the service is not running")?;
        let mut ucs_bits = [0; _];
        ucs_bits[0] = (1 << dpa_emu::UROM_CPUS) - 1;
        cpus.set(c::doca_cpu_set_t { ucs_bits })
    }

    fn doca_urom_service_set_max_comm_msg_size(service: Id<UromService>, size: usize) {
        dpa_emu::require!(NotSupported, size <= MAX_MESSAGE, "a message has at most {MAX_MESSAGE} bytes on the software device")?;
        with(|state| state.idle_urom_service(service).map(drop))
    }

    fn doca_urom_service_get_workers_by_gid_task_allocate(service: Id<UromService>, search: Out<Id<UromSearch>>) {
        search.set(with(|state| state.urom_search_create(service))?)
    }

    fn doca_urom_service_get_workers_by_gid_task_allocate_init(
        service: Id<UromService>, group: u32, callback: OnFound, search: Out<Id<UromSearch>>
    ) {
        let id = with(|state| state.urom_search_create(service))?;
        with_search(id, |search| (search.group, search.callback) = (group, callback.map_or(0, |function| function as usize)))?;
        search.set(id)
    }

    fn doca_urom_service_get_workers_by_gid_task_release(search: Id<UromSearch>) {
        let task = with_search(search, |search| search.task)?;
        with(|state| state.task_free(task))
    }

    fn doca_urom_service_get_workers_by_gid_task_set_gid(search: Id<UromSearch>, group: u32) -> () {
        with_search(search, |search| search.group = group)
    }

    fn doca_urom_service_get_workers_by_gid_task_set_cb(search: Id<UromSearch>, callback: OnFound) -> () {
        with_search(search, |search| search.callback = callback.map_or(0, |function| function as usize))
    }

    fn doca_urom_service_get_workers_by_gid_task_as_task(search: Id<UromSearch>) -> Id<Task> {
        with_search(search, |search| search.task)
    }

    fn doca_urom_service_get_workers_by_gid_task_get_workers_count(search: Id<UromSearch>) -> usize {
        with_search(search, |search| search.found.len())
    }

    fn doca_urom_service_get_workers_by_gid_task_get_worker_ids(search: Id<UromSearch>) -> *mut u64 {
        with_search(search, |search| search.found.as_mut_ptr())
    }
}
