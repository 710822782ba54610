//! Builds a crate's DPA kernels, in Rust and C, and embeds them in the host program.
//!
//! The crate with the kernels has this build script:
//!
//! ```no_run
//! dpacc_build::Build::new().embed();
//! ```
//!
//! It compiles the crate's library for the DPA, together with every `c/*.c`. If a DOCA SDK is
//! installed, NVIDIA's `dpacc` makes the image; if not, open tools make one for the software
//! device. A package that holds a program calls [`link_runtime`] from its own build script.
#![forbid(unsafe_code)]

mod attributes;
mod build;
mod c;
mod diagnostics;
#[doc(hidden)]
pub mod driver;
mod error;
mod header;
mod later_calls;
mod meta;
mod open;
mod rust;
#[doc(hidden)]
pub mod sdk;
mod stored;
mod stubs;
pub mod tools;
mod vendor;
mod zba;

pub use build::{Build, Toolchain, link_runtime};
pub use dpa_abi::{Backend, Sdk};
pub use dpa_linker::{Image, Tool};
pub use error::{Error, Result};
