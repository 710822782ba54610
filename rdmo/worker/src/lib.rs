//! The RDMO worker: it takes requests from initiators, and updates the memory of targets for them.
//!
//! It is a UROM plugin. `cargo rustc --release -p rdmo-worker --crate-type cdylib` builds it as a
//! shared library, which a service loads under the name `worker_rdmo.so`.

mod commands;
mod engine;
mod initiator;
mod plugin;
mod target;
mod write_buffer;

pub use plugin::{urom_plugin_get_iface, urom_plugin_get_version};

/// Writes to standard error, which the service passes on. A plugin cannot rely on a logger.
fn warn(text: std::fmt::Arguments) {
    use std::io::Write;
    std::io::stderr().write_all(format!("{}: {text}\n", rdmo_wire::PLUGIN_NAME).as_bytes()).ok();
}
