//! Links DPA kernels, and reads, writes and checks the images that hold them.
#![forbid(unsafe_code)]

mod calls;
mod elf;
mod image;
pub mod layout;
mod link;
mod manifest;
mod tool;

pub use calls::DeviceCall;
pub use elf::{Executable, Segment};
pub use image::{Image, ImageError};
pub use link::{Input, Linker, SCRIPT, archive};
pub use manifest::{Class, Entry, EntryKind, Manifest, Member, Parameter};
pub use tool::{Tool, ToolError};
