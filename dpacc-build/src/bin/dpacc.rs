//! Builds C kernels for the software device, from the command lines of NVIDIA's `dpacc`.
//!
//! The SDK's `dpa-clang` is a link to this program.

use std::path::PathBuf;

use dpacc_build::driver;

fn main() -> std::process::ExitCode {
    let mut words = std::env::args_os();
    let is_clang = words.next().map(PathBuf::from).is_some_and(|name| name.ends_with("dpa-clang"));
    if is_clang { driver::dpa_clang(words.collect()) } else { driver::dpacc(words.collect()) }
}
