//! Builds the software device's C SDK, for `cargo xtask sdk` and `cargo dpa sdk`.

mod layout;

use std::path::{Path, PathBuf};

use dpa_linker::Tool;

use crate::error::{Result, invalid, with_path};
use crate::tools::Rustc;

/// The packages that an SDK is built from, and their folders in the repository.
pub const PACKAGES: [(&str, &str); 3] =
    [("dpa-emu-abi", "emu/c-abi"), ("rdmo-worker", "rdmo/worker"), ("dpacc-build", "dpacc-build")];

/// The SDK that is wanted.
pub struct Request {
    /// Where it goes.
    pub prefix: PathBuf,
    /// Whether programs are built for the DPU's Arm cores, and see that side.
    pub is_dpu: bool,
    /// Whether the library is a debug build.
    pub is_debug: bool,
}

fn run(mut tool: Tool) -> Result<()> {
    eprintln!("$ {tool}");
    let status = tool.0.status();
    match with_path(tool.0.get_program().as_ref(), status)? {
        status if status.success() => Ok(()),
        status => invalid(format!("that command failed ({status})")),
    }
}

/// Builds and lays out the SDK, and returns what to tell the user.
///
/// `cargo` runs in a project that has [`PACKAGES`], and builds into `target`.
pub fn install(request: &Request, cargo: impl Fn() -> Tool, target: &Path) -> Result<String> {
    let prefix = with_path(&request.prefix, std::path::absolute(&request.prefix))?;
    layout::refuse_foreign_install(&prefix)?;
    let builtins = Rustc::find()?.builtins()?;
    let (profile, folder) =
        if request.is_debug { ("dev", "debug") } else { ("release", "release") };
    let [device, worker, tools] = PACKAGES.map(|(name, _)| name);
    let library = |package| {
        cargo().args([
            "rustc",
            "--profile",
            profile,
            "--package",
            package,
            "--crate-type",
            "cdylib",
        ])
    };
    run(library(device).arg("--").arg(format!("-Clink-arg=-Wl,-soname,{}", layout::LIBRARY)))?;
    run(library(worker))?;
    // The tools spend their time in clang, so a debug build is fast enough.
    run(cargo().args(["build", "--package", tools, "--bins"]))?;

    let built =
        layout::Built { libraries: target.join(folder), tools: target.join("debug"), builtins };
    layout::write(&prefix, &built, request.is_dpu)?;
    let set_up = layout::quoted(&prefix.join(layout::SET_UP));
    Ok(format!("The software device's C SDK is in {}. To use it:\n  . {set_up}", prefix.display()))
}
