//! `doca_ctx.h`

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::{InProgress, InvalidValue};
use dpa_emu::{Context, Dpa, Id, with};

use crate::argument::{Info, Out, UserData, opaque, plain};
use crate::pe::call_back;

opaque!(Context = doca_ctx);
plain!(c::doca_ctx_state_changed_callback_t);

export! {
    /// Hands the context's data path to kernels. Call it before the start.
    fn doca_ctx_set_datapath_on_dpa(ctx: Id<Context>, dpa: Id<Dpa>) {
        with(|state| state.context_set_dpa(ctx, dpa))
    }

    /// Sets the callback for changes of state. Call it before the start.
    fn doca_ctx_set_state_changed_cb(ctx: Id<Context>, callback: c::doca_ctx_state_changed_callback_t) {
        with(|state| state.idle_context(ctx).map(|context| context.on_state = callback.map_or(0, |function| function as usize)))
    }

    /// Starts the context. It needs a progress engine, or a data path on the DPA.
    fn doca_ctx_start(ctx: Id<Context>) {
        let (is_done, callback) = dpa_emu::start_context(ctx)?;
        if let Some(callback) = callback {
            call_back(callback);
        }
        InProgress.unless(is_done, "the context starts to run in a progress call")
    }

    /// Stops the context. With DOCA_ERROR_IN_PROGRESS its tasks fail, and it is idle once they are all freed.
    fn doca_ctx_stop(ctx: Id<Context>) {
        let (is_done, callback) = dpa_emu::stop_context(ctx)?;
        if let Some(callback) = callback {
            call_back(callback);
        }
        InProgress.unless(is_done, "the context becomes idle in a progress call, once its tasks are freed")
    }

    /// The context's state.
    fn doca_ctx_get_state(ctx: Id<Context>, state: Out<u32>) {
        state.set(with(|state| Ok(state.context(ctx)?.state))? as u32)
    }

    /// The number of the context's tasks that have been submitted and not yet reported.
    fn doca_ctx_get_num_inflight_tasks(ctx: Id<Context>, count: Out<usize>) {
        count.set(with(|state| Ok(state.context(ctx)?.in_flight))?)
    }

    /// Starts the tasks that were submitted without a flush.
    fn doca_ctx_flush_tasks(ctx: Id<Context>) -> () {
        with(|state| state.context_flush(ctx))
    }

    /// Sets the user data, which each callback gets.
    fn doca_ctx_set_user_data(ctx: Id<Context>, user_data: UserData) {
        with(|state| state.context(ctx).map(|context| context.user_data = user_data.0))
    }

    /// Gives what `doca_ctx_set_user_data` has set, or the default.
    fn doca_ctx_get_user_data(ctx: Id<Context>, user_data: Out<UserData>) {
        user_data.set(UserData(with(|state| Ok(state.context(ctx)?.user_data))?))
    }

    fn doca_ctx_cap_get_num_completion_vectors(_info: Info, count: Out<u32>) {
        count.set(1)
    }

    fn doca_ctx_set_completion_vector(ctx: Id<Context>, vector: u32) {
        InvalidValue.unless(vector == 0, "the device has only completion vector 0")?;
        with(|state| state.idle_context(ctx).map(drop))
    }
}
