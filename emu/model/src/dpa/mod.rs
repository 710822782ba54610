//! DPA contexts, the objects that belong to one, and the queues of kernels that are ready to run.

mod async_ops;
mod buf_array;
mod caches;
mod completion;
mod context;
mod element_details;
mod event;
mod hash_table;
mod heap;
mod job;
mod known_results;
mod launch;
mod line_table;
mod notification;
mod output;
mod placement;
pub mod profiling;
mod scheduler;
mod source;
pub mod syndrome;
mod thread;
pub mod window;

pub use async_ops::{AsyncOps, Operation};
pub use buf_array::{BufArray, KernelBuffer};
pub use completion::{Completion, Element, ElementKind};
pub use context::{App, Dpa, Program};
pub use element_details::Details;
pub use event::{Condition, Event, Location, Update, Waiter};
pub use hash_table::HashTable;
pub use heap::{FRESH_BYTE, HEAP};
pub use job::{Failure, Job, JobContext, JobKind, STACKS, Stop};
pub use launch::{Launch, MAX_LAUNCH_THREADS, PendingLaunch, Rpc};
pub use notification::Notification;
pub use output::{LogLevel, LogSink, Output};
pub use placement::{Affinity, Group, UNITS, Units};
pub use scheduler::Scheduler;
pub use source::{Frame, Source};
pub use thread::Thread;

use std::collections::VecDeque;

use crate::base::prelude::*;
use job::{Rank, Start};

/// The `library` of a [`Continuation`](crate::memory::Continuation) whose token is an [`AsyncOps`].
pub const ASYNC_OPS: u8 = 0;

/// Work for the layers above. The device handles each notice before it releases the lock.
pub enum Notice {
    /// A base context has ended, for this cause.
    Faulted(Id<Dpa>, String),
    /// A sync event that is watched has been updated or stopped.
    EventChanged(Id<Event>),
    /// A queue can go on with its operations.
    AsyncOpsReady(Id<AsyncOps>),
}

/// All the objects of the DPA.
#[derive(Default)]
pub struct Accelerator {
    dpas: Table<Dpa>,
    threads: Table<Thread>,
    groups: Table<Group>,
    affinities: Table<Affinity>,
    completions: Table<Completion>,
    notifications: Table<Notification>,
    async_ops: Table<AsyncOps>,
    hash_tables: Table<HashTable>,
    buf_arrays: Table<BufArray>,
    launches: Table<PendingLaunch>,
    rpcs: Table<Rpc>,
    events: Table<Event>,
    notices: VecDeque<Notice>,
    pub scheduler: Scheduler,
    /// Whether a completion queue's overflow is left to a debugger, which will end the context.
    pub debugger_takes_overflow: bool,
    /// Whether each completion element needs its [`Details`].
    pub keeps_details: bool,
}

impl Accelerator {
    #[inline(always)]
    pub fn has_notices(&self) -> bool {
        !self.notices.is_empty()
    }

    pub fn take_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    pub fn describe(&self, report: &mut StallReport) {
        self.describe_threads(report);
        self.describe_completions(report);
        self.describe_async_ops(report);
    }

    /// How many there are of each kind that the program must destroy itself.
    pub fn census(&self) -> [(&'static str, usize); 11] {
        let processes = self.dpas.iter().filter_map(|(_, dpa)| dpa.process.as_ref());
        [
            self.dpas.census(),
            ("heap allocation", processes.map(|process| process.heap.len()).sum()),
            self.threads.census(),
            self.groups.census(),
            self.affinities.census(),
            self.completions.census(),
            self.notifications.census(),
            self.async_ops.census(),
            self.hash_tables.census(),
            self.buf_arrays.census(),
            self.events.census(),
        ]
    }

    /// How many launches and RPCs have not ended.
    pub fn pending_entries(&self) -> usize {
        self.launches.len() + self.rpcs.len()
    }
}

/// Look-ups that also check whether the object is started.
macro_rules! started_checks {
    ($($type:ty),*) => {$(
        impl Table<$type> {
            #[inline(always)]
            fn started(&mut self, id: Id<$type>) -> Result<&mut $type> {
                let object = self.get_mut(id)?;
                require!(BadState, object.started, "{id} is not started")?;
                Ok(object)
            }

            fn unstarted(&mut self, id: Id<$type>) -> Result<&mut $type> {
                let object = self.get_mut(id)?;
                require!(BadState, !object.started, "{id} is already started")?;
                Ok(object)
            }
        }
    )*};
}
started_checks!(Thread, Completion, Notification, AsyncOps, BufArray, Event);
