//! `doca_pe.h`

use std::mem::transmute;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{Callback, ConnectionNews, Context, Engine, Id, Task, with};

use crate::argument::{Answer, Out, UserData, opaque};

opaque!(Engine = doca_pe, Task = doca_task);

/// Calls a function of the program's. No lock may be held, since it may call anything.
pub(crate) fn call_back(callback: Callback) {
    let data = |number| UserData(number).to_c();
    // SAFETY: each address was given as a function of this type, but for the kind of task.
    unsafe {
        match callback {
            Callback::Task { function, task, user_data, context_data } => {
                if let Some(function) = transmute::<usize, c::doca_task_completion_cb_t>(function) {
                    function(task.to_c(), data(user_data), data(context_data));
                }
            }
            Callback::State { function, context, context_data, from, to } => {
                if let Some(function) =
                    transmute::<usize, c::doca_ctx_state_changed_callback_t>(function)
                {
                    function(data(context_data), context.to_c(), from as u32, to as u32);
                }
            }
            Callback::Connection {
                function,
                news: ConnectionNews::Requested,
                connection,
                context_data,
                ..
            } => {
                if let Some(function) =
                    transmute::<usize, c::doca_rdma_connection_request_cb_t>(function)
                {
                    function(connection.to_c(), data(context_data));
                }
            }
            Callback::Connection { function, connection, user_data, context_data, .. } => {
                if let Some(function) =
                    transmute::<usize, c::doca_rdma_connection_established_cb_t>(function)
                {
                    function(connection.to_c(), data(user_data), data(context_data));
                }
            }
        }
    }
}

#[inline]
fn submit(task: Id<Task>, flags: u32, is_checked: bool) -> dpa_emu::Result<()> {
    let [flush, is_report_deferred] =
        [c::DOCA_TASK_SUBMIT_FLAG_FLUSH, c::DOCA_TASK_SUBMIT_FLAG_OPTIMIZE_REPORTS]
            .map(|flag| flags & flag != 0);
    with(|state| {
        state.task(task)?.is_report_deferred = is_report_deferred;
        state.task_submit(task, flush, is_checked)
    })
}

export! {
    /// Makes a progress engine.
    fn doca_pe_create(pe: Out<Id<Engine>>) {
        pe.set(with(|state| state.engine_create())?)
    }

    /// Frees the engine. Its contexts must be destroyed first.
    fn doca_pe_destroy(pe: Id<Engine>) {
        with(|state| state.engine_destroy(pe))
    }

    /// Makes the engine report on a context that is idle.
    fn doca_pe_connect_ctx(pe: Id<Engine>, ctx: Id<Context>) {
        with(|state| state.engine_connect(pe, ctx))
    }

    /// Runs the callbacks for what has happened, and returns 1 if anything had. They must not call this.
    fn doca_pe_progress(pe: Id<Engine>) -> u8 {
        dpa_emu::progress(pe, call_back).map(u8::from)
    }

    /// The number of tasks that have been submitted and not yet reported.
    fn doca_pe_get_num_inflight_tasks(pe: Id<Engine>, count: Out<usize>) {
        count.set(with(|state| state.engine_in_flight(pe))?)
    }

    /// A descriptor to sleep on. The cycle is: request, wait, clear, and progress until that returns 0.
    fn doca_pe_get_notification_handle(pe: Id<Engine>, handle: Out<i32>) {
        handle.set(with(|state| Ok(state.engine(pe)?.descriptor()))?)
    }

    /// Makes the descriptor readable, once, as soon as there is anything to report.
    fn doca_pe_request_notification(pe: Id<Engine>) {
        with(|state| state.engine_arm(pe))
    }

    /// Makes the descriptor unreadable again.
    fn doca_pe_clear_notification(pe: Id<Engine>, _handle: i32) {
        with(|state| state.engine(pe).map(|engine| engine.clear()))
    }

    /// With DOCA_PE_EVENT_MODE_PROGRESS_ALL, a request also clears.
    fn doca_pe_set_event_mode(pe: Id<Engine>, mode: u32) {
        dpa_emu::require!(InvalidValue, mode <= c::DOCA_PE_EVENT_MODE_PROGRESS_ALL, "{mode} is no event mode")?;
        with(|state| state.engine(pe).map(|engine| engine.clears_itself = mode > 0))
    }

    /// Starts a task. After a failure here, the caller still has it.
    fn doca_task_submit(task: Id<Task>) {
        submit(task, c::DOCA_TASK_SUBMIT_FLAG_FLUSH, false)
    }

    /// As `doca_task_submit`, but a task that makes no sense is refused, where it would fail later.
    fn doca_task_try_submit(task: Id<Task>) {
        submit(task, c::DOCA_TASK_SUBMIT_FLAG_FLUSH, true)
    }

    /// Starts a task, with flags of enum doca_task_submit_flag. Without a flush it is held back.
    fn doca_task_submit_ex(task: Id<Task>, flags: u32) {
        submit(task, flags, false)
    }

    /// How the task ended.
    fn doca_task_get_status(task: Id<Task>) {
        with(|state| state.task(task)?.status.clone())
    }

    /// Returns the task to its context. It must not be in flight.
    fn doca_task_free(task: Id<Task>) -> () {
        with(|state| state.task_free(task))
    }

    /// The task's context.
    fn doca_task_get_ctx(task: Id<Task>) -> Id<Context> {
        with(|state| Ok(state.task(task)?.context))
    }

    /// Sets the user data.
    fn doca_task_set_user_data(task: Id<Task>, user_data: UserData) -> () {
        with(|state| state.task(task).map(|task| task.user_data = user_data.0))
    }

    /// Gives what `doca_task_set_user_data` has set, or the default.
    fn doca_task_get_user_data(task: Id<Task>) -> UserData {
        with(|state| Ok(UserData(state.task(task)?.user_data)))
    }
}
