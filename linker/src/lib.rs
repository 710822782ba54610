//! Links DPA kernels, and reads, writes and checks the images that hold them.
//!
//! ```
//! use dpa_linker::{Image, ImageError};
//!
//! assert_eq!(Image::parse(b"#!/bin/sh").unwrap_err(), ImageError::Foreign);
//! // This program has no kernels in it.
//! assert!(Image::find_all(&std::fs::read(std::env::current_exe()?)?).is_empty());
//! # Ok::<(), std::io::Error>(())
//! ```
#![forbid(unsafe_code)]

mod calls;
mod elf;
mod image;
mod isa;
pub mod layout;
mod link;
mod manifest;
mod tool;

pub use calls::DeviceCall;
pub use elf::{Executable, Segment};
pub use image::{Image, ImageError};
pub use isa::{Extension, ExtensionUse, extension_uses};
pub use link::{Input, Linker, SCRIPT, archive};
pub use manifest::{Class, Entry, EntryKind, Manifest, Member, Parameter};
pub use tool::{Tool, ToolError};
