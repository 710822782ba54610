//! `dpa-clang`, which build files call to compile for the DPA without `dpacc`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::error::{Result, with_path};

/// Whether only NVIDIA's clang knows the flag, or it would give an object that is not machine code.
pub(super) fn is_left_out(flag: &str) -> bool {
    let is_vendor_isa =
        flag.starts_with("-march=") && (flag.contains("xnv") || flag.contains("xrpfxp"));
    is_vendor_isa || flag.starts_with("-mcpu=nv-dpa") || flag.starts_with("-flto")
}

/// Becomes clang, with the DPA as its target. It returns only on an error.
pub(super) fn run(mut arguments: Vec<OsString>) -> Result<()> {
    arguments.retain(|flag| !is_left_out(&flag.to_string_lossy()));
    let (clang, include) =
        (crate::tools::clang()?, super::sdk_root().unwrap_or_default().join("include"));
    let mut command = Command::new(&clang);
    command.args(crate::c::FLAGS).arg("-Qunused-arguments");
    command.arg("-isystem").arg(include.join(dpa_abi::DEVICE_LIBC)).arg("-isystem").arg(include);
    with_path(&clang, Err(command.args(arguments).exec()))
}
