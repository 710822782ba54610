//! The host's side of UROM: contexts for a service and its workers, and the commands to those.

mod command;
mod service;
mod worker;

pub use command::UromCommand;
pub use service::UromService;
pub(crate) use service::start as start_service;
pub use worker::UromWorker;
