//! The software device's UROM service, its workers, and the host's end of the channel to them.
//!
//! A service is a process that starts workers and passes them the hosts' connections. A worker is a
//! process that loads plugins. Neither has an executable of its own: see the `role` module.

mod channel;
mod domain;
mod host;
mod lookup;
mod plugin;
mod role;
mod service;
mod worker;

pub use channel::{Channel, Command, Event, PluginInfo, Start};
pub use domain::{DomainBuffer, Member};
pub use host::Service;
pub use plugin::{PluginEntryPoints, register_plugin};
pub use service::serve;
pub use worker::CPUS;

use std::io::Write;

#[doc(hidden)]
#[deprecated = "use `PluginInfo`"]
pub type Listed = PluginInfo;

#[doc(hidden)]
#[deprecated = "use `PluginEntryPoints`"]
pub type BuiltIn = PluginEntryPoints;

/// # Safety
/// See [`register_plugin`].
#[doc(hidden)]
#[deprecated = "use `register_plugin`"]
#[allow(unsafe_code, reason = "it forwards to an unsafe function")]
pub unsafe fn build_in(name: &'static str, plugin: PluginEntryPoints) {
    // SAFETY: the two functions have the same contract.
    unsafe { register_plugin(name, plugin) }
}

fn warn(text: impl std::fmt::Display) {
    std::io::stderr().write_all(format!("dpa-urom: {text}\n").as_bytes()).ok();
}
