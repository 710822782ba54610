//! The host's data path, for any library: contexts, their tasks, and the progress engines that report them.

mod connection;
mod context;
mod engine;
mod task;

pub use connection::{Connection, ConnectionNews};
pub use context::{Context, ContextOwner, ContextState};
pub use engine::{Callback, Engine, EngineEvent};
pub use task::{Arrival, Operands, PoolId, Task, TaskData, TaskKind};

use crate::base::prelude::*;

#[derive(Default)]
pub struct Host {
    pub contexts: Table<Context>,
    pub engines: Table<Engine>,
    tasks: Table<Task>,
    /// How many events have been queued on any engine.
    progress: u64,
}

impl Host {
    /// Grows whenever there is something new for the host.
    pub fn progress(&self) -> u64 {
        self.progress
    }

    /// Adds the contexts that have stopped themselves to the report of a stall.
    pub fn describe(&self, report: &mut StallReport) {
        for (_, context) in self.contexts.iter() {
            if let Some(error) = &context.first_error {
                report.add_cause(Cause::ContextFailed, || {
                    format!("{} has stopped itself: {error}", context.owner)
                });
            }
        }
    }

    pub fn census(&self) -> [(&'static str, usize); 2] {
        [self.engines.census(), self.tasks.census()]
    }
}
