//! The host's data path: contexts, their tasks and buffers, and the engines that report on them.

mod buf;
mod context;
mod engine;
mod task;

pub use buf::{Buf, Inventory};
pub use context::{Context, ContextState, Owner, start_context, stop_context};
pub(crate) use engine::News;
pub use engine::{Callback, ConnectionNews, Engine, progress};
pub use task::{Task, TaskKind};
