//! `dpa_emu_sync_event_tasks.h`

use dpa_abi::bindings as c;
use dpa_emu::{
    Context, Event, HostMemory, Id, Operands, PoolId, Result, TaskKind, WAIT_EQUAL, WAIT_NOT_EQUAL,
    with,
};

use crate::argument::{Out, UserData, host_memory, pointer};
use crate::task::access;

/// The place for a task's result, unless that is null.
fn place(result: *mut u64) -> Option<HostMemory> {
    host_memory(result, size_of::<u64>(), "the result").ok()
}

fn create<C>(
    event: Id<Event>,
    pool: impl Into<PoolId>,
    [value, expected]: [u64; 2],
    result: *mut u64,
    user_data: &UserData,
) -> Result<*mut C> {
    with(|state| {
        let context = state.event_context(event)?;
        let task = state.task_create(
            context,
            pool,
            Operands { value, expected, ..Operands::default() },
            user_data.0,
        )?;
        state.task(task)?.data().memory = place(result);
        Ok(pointer(task))
    })
}

macro_rules! tasks {
    ($($name:ident = $pool:expr),*) => {pastey::paste! {$(
        supported!([<doca_sync_event_cap_task_ $name _is_supported>]);
        task_type!(
            [<doca_sync_event_task_ $name>], [<doca_sync_event_task_ $name _completion_cb_t>], [<doca_sync_event_task_ $name _as_doca_task>]
        );
        set_conf!(
            [<doca_sync_event_task_ $name _set_conf>](Id<Event>, [<doca_sync_event_task_ $name _completion_cb_t>]) = $pool,
            |state, event| state.event_context(event)
        );
    )*}};
}
tasks!(
    get = TaskKind::EventGet,
    notify_set = TaskKind::EventSet,
    notify_add = TaskKind::EventAdd,
    wait_eq = WAIT_EQUAL,
    wait_neq = WAIT_NOT_EQUAL
);

macro_rules! waits {
    ($($task:ident = $pool:expr),*) => {pastey::paste! {$(
        operand!($task.value: u64 = [<$task _set_wait_val>], [<$task _get_wait_val>]);
        operand!($task.expected: u64 = [<$task _set_mask>], [<$task _get_mask>]);

        export! {
            fn [<$task _alloc_init>](event: Id<Event>, value: u64, mask: u64, user_data: UserData, task: Out<*mut c::$task>) {
                task.set(create(event, $pool, [value, mask], std::ptr::null_mut(), &user_data)?)
            }
        }
    )*}};
}
waits!(doca_sync_event_task_wait_eq = WAIT_EQUAL, doca_sync_event_task_wait_neq = WAIT_NOT_EQUAL);

/// The setter and the getter of the place for a task's result.
macro_rules! result_place {
    ($task:ident = $set:ident, $get:ident) => {export! {
        fn $set(task: *mut c::$task, result: *mut u64) -> () {
            access(task, |task| task.data().memory = place(result))
        }

        fn $get(task: *mut c::$task) -> *mut u64 {
            access(task, |task| task.data().memory.map_or(std::ptr::null_mut(), |place| place.start().cast()))
        }
    }};
}
result_place!(
    doca_sync_event_task_get = doca_sync_event_task_get_set_ret_val_ptr,
    doca_sync_event_task_get_get_ret_val_ptr
);
result_place!(
    doca_sync_event_task_notify_add = doca_sync_event_task_notify_add_set_fetched_val_ptr,
    doca_sync_event_task_notify_add_get_fetched_val_ptr
);
operand!(
    doca_sync_event_task_notify_set.value: u64 = doca_sync_event_task_notify_set_set_set_val, doca_sync_event_task_notify_set_get_set_val
);
operand!(
    doca_sync_event_task_notify_add.value: u64 = doca_sync_event_task_notify_add_set_inc_val, doca_sync_event_task_notify_add_get_inc_val
);

export! {
    fn doca_sync_event_as_ctx(event: Id<Event>) -> Id<Context> {
        with(|state| state.event_context(event))
    }

    fn doca_sync_event_task_get_alloc_init(event: Id<Event>, result: *mut u64, user_data: UserData, task: Out<*mut c::doca_sync_event_task_get>) {
        task.set(create(event, TaskKind::EventGet, [0, 0], result, &user_data)?)
    }

    fn doca_sync_event_task_notify_set_alloc_init(event: Id<Event>, value: u64, user_data: UserData, task: Out<*mut c::doca_sync_event_task_notify_set>) {
        task.set(create(event, TaskKind::EventSet, [value, 0], std::ptr::null_mut(), &user_data)?)
    }

    fn doca_sync_event_task_notify_add_alloc_init(
        event: Id<Event>, value: u64, before: *mut u64, user_data: UserData, task: Out<*mut c::doca_sync_event_task_notify_add>
    ) {
        task.set(create(event, TaskKind::EventAdd, [value, 0], before, &user_data)?)
    }
}
