//! What the C functions of several libraries have in common: capabilities, and the calls of a kind of task.

use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{Context, Id, PoolId, Result, State, Task, with};

use crate::argument::handle;

/// Queries whose answer is yes.
macro_rules! supported {
    ($($name:ident),* $(,)?) => {export! {$(
        fn $name(_info: $crate::argument::Info) {
            Ok(())
        }
    )*}};
}

/// Queries for a limit of the device.
macro_rules! limits {
    ($($name:ident: $type:ty = $value:expr;)*) => {export! {$(
        fn $name(_info: $crate::argument::Info, limit: $crate::argument::Out<$type>) {
            limit.set($value)
        }
    )*}};
}

/// The `set_conf` of a kind of task. `$context` finds the context of the first argument.
macro_rules! set_conf {
    ($name:ident($owner:ty, $callback:ident) = $pool:expr, $context:expr) => {
        export! {
            fn $name(owner: $owner, on_success: c::$callback, on_error: c::$callback, count: u32) {
                let callbacks = [on_success, on_error].map(|callback| callback.map_or(0, |function| function as usize));
                let context: fn(&mut dpa_emu::State, $owner) -> dpa_emu::Result<_> = $context;
                $crate::task::configure(|state| context(state, owner), $pool.into(), callbacks, count)
            }
        }
    };
}

/// The setter and the getter of one of a task's operands.
macro_rules! operand {
    ($task:ident.$field:ident: $type:ty = $set:ident, $get:ident) => {
        export! {
            fn $set(task: *mut c::$task, value: $type) -> () {
                $crate::task::access(task, |task| task.operands.$field = value)
            }

            fn $get(task: *mut c::$task) -> $type {
                $crate::task::access(task, |task| task.operands.$field)
            }
        }
    };
}

/// Declares the struct of a kind of task and the type of its callbacks, and defines its cast.
macro_rules! task_type {
    ($task:ident, $callback:ident, $cast:ident) => {
        $crate::argument::plain!(c::$task, c::$callback);

        export! {
            fn $cast(task: *mut c::$task) -> dpa_emu::Id<dpa_emu::Task> {
                Ok($crate::argument::handle(task))
            }
        }
    };
}

pub(crate) fn configure(
    context: impl FnOnce(&mut State) -> Result<Id<Context>>,
    pool: PoolId,
    callbacks: [usize; 2],
    count: u32,
) -> Result<()> {
    InvalidValue.unless(!callbacks.contains(&0), "a callback is null")?;
    with(|state| {
        context(state).and_then(|context| state.task_configure(context, pool, callbacks, count))
    })
}

/// Gives `use_task` the task behind a pointer to one of DOCA's structs for tasks.
pub(crate) fn access<C, T>(task: *mut C, use_task: impl FnOnce(&mut Task) -> T) -> Result<T> {
    with(|state| state.task(handle(task)).map(use_task))
}

/// As [`access`], for a result of the task, which is not there before its callback.
pub(crate) fn result<C, T>(task: *mut C, read: impl FnOnce(&mut Task) -> T) -> Result<T> {
    with(|state| {
        state.check_reported(handle(task)).and_then(|()| state.task(handle(task)).map(read))
    })
}
