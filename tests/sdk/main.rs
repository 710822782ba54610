//! The C SDK and the build tools. These need what `cargo xtask test --setup` installs.

mod driver;
mod headers;
mod install;
mod load;
mod pci;
mod projects;
mod route;
#[path = "../support/sdk.rs"]
mod sdk;
mod settings;
#[path = "../support/mod.rs"]
mod support;
mod tasks;
mod toolchain;
mod urom;
