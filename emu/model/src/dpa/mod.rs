//! DPA contexts, and the objects that belong to one.

mod async_ops;
mod buf_array;
mod completion;
mod context;
mod hash_table;
mod heap;
mod launch;
mod memory;
mod notification;
mod output;
mod placement;
mod thread;

pub use async_ops::AsyncOps;
pub(crate) use async_ops::Operation;
pub use buf_array::BufArray;
pub(crate) use buf_array::read_buf;
pub use completion::Completion;
pub(crate) use completion::{Element, ElementKind};
pub use context::{App, Dpa};
pub(crate) use context::{Process, Program};
pub use hash_table::HashTable;
pub(crate) use heap::{DIRT, HEAP};
pub use launch::{Launch, MAX_LAUNCH_THREADS, rpc};
pub(crate) use launch::{Rpc, Running};
pub use notification::Notification;
pub use output::{LogLevel, LogSink, Output};
pub use placement::{Affinity, Group, UNITS, Units};
pub use thread::Thread;

use crate::ErrorKind::InvalidValue;
use crate::Result;
pub use crate::exec::WATCHDOG_WARNING;

/// The most entries of any queue.
pub const MAX_QUEUE: u32 = 1 << 22;

/// DOCA rounds the size of a queue up to a power of two.
pub(crate) fn queue_size(wanted: u32) -> Result<u32> {
    require!(
        InvalidValue,
        (1..=MAX_QUEUE).contains(&wanted),
        "a queue of {wanted} entries was asked for: it may have 1 to {MAX_QUEUE}"
    )?;
    Ok(wanted.next_power_of_two())
}

/// Look-ups that also check whether the object is started.
macro_rules! started_checks {
    ($($type:ty),*) => {$(
        impl $crate::table::Table<$type> {
            #[inline(always)]
            pub fn started(&mut self, id: $crate::Id<$type>) -> $crate::Result<&mut $type> {
                let object = self.get_mut(id)?;
                require!($crate::ErrorKind::BadState, object.started, "{id} is not started")?;
                Ok(object)
            }

            pub fn unstarted(&mut self, id: $crate::Id<$type>) -> $crate::Result<&mut $type> {
                let object = self.get_mut(id)?;
                $crate::ErrorKind::BadState.unless(!object.started, format_args!("{id} is already started"))?;
                Ok(object)
            }
        }
    )*};
}
started_checks!(Thread, Completion, Notification, AsyncOps, BufArray);
