//! The software device's UROM service, its workers, and the host's end of the channel to them.
//!
//! A service is a process that starts workers and hands them connections. A worker is a process that
//! loads plugins. Neither has a program of its own: see `role`.

mod channel;
mod host;
mod plugin;
mod role;
mod service;
mod worker;

pub use channel::{Channel, Command, Event, Listed, Start};
pub use host::Service;
pub use plugin::{BuiltIn, build_in};
pub use service::serve;

use std::io::Write;

fn warn(text: impl std::fmt::Display) {
    std::io::stderr().write_all(format!("dpa-urom: {text}\n").as_bytes()).ok();
}
