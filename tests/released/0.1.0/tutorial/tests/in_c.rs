//! The template's library and its own test, with the kernel of `cargo dpa new --lang c`.

extern crate kernels_in_c as kernels;

#[path = "../src/lib.rs"]
mod the_project;

include!("device.rs");
