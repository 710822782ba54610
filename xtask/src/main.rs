//! The project's own tasks.
#![forbid(unsafe_code)]

mod bench;
mod build_dpa;
mod needs;
mod sdk;
mod test;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use dpacc_build::{Build, Tool, Toolchain};

/// The crates that hold kernels. Each has its image checked in.
///
/// `tests/released/0.1.0/image` is left out, because its image must never be rebuilt.
const KERNEL_CRATES: [&str; 9] = [
    "dpa-kernels",
    "probe/kernels",
    "examples/kernels",
    "examples/router/kernels",
    "tests/kernels",
    "tests/later_calls",
    "tests/released/0.1.0/examples/kernels",
    "tests/released/0.1.0/tutorial/kernels",
    "tests/released/0.1.0/tutorial/kernels-in-c",
];

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "The project's own tasks")]
enum Task {
    /// Build the kernels' image, and the programs that embed it
    BuildDpa(build_dpa::Options),
    /// Run every test
    Test(test::Options),
    /// Measure the programs beside their peers
    Bench(bench::Options),
    /// Lay the software device out as a C SDK
    Sdk(sdk::Options),
    /// Write crates/abi/src/bindings.rs from the headers
    Bindgen {
        /// Only check that it is up to date
        #[arg(long)]
        check: bool,
    },
    /// Run clippy on the kernels as they are compiled for the DPA
    LintDpa,
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

fn target() -> PathBuf {
    let chosen =
        std::env::var_os("CARGO_TARGET_DIR").and_then(|folder| std::path::absolute(folder).ok());
    chosen.unwrap_or(root().join("target"))
}

/// Where the kernels' intermediate files go.
fn work() -> PathBuf {
    target().join("dpa")
}

fn cargo() -> Tool {
    let mut cargo =
        Tool::new(std::env::var_os("CARGO").unwrap_or("cargo".into())).in_folder(root());
    // These variables describe xtask, and build scripts that watch them would run again.
    let inherited = std::env::vars_os().map(|(name, _)| name);
    for name in inherited.filter(|name| {
        ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
    }) {
        cargo.0.env_remove(name);
    }
    cargo.env("CARGO_TARGET_DIR", target())
}

/// Shows a command, and runs it on this terminal.
fn run(mut tool: Tool) -> Result<()> {
    eprintln!("$ {tool}");
    let status = tool
        .0
        .status()
        .with_context(|| format!("cannot start {}", tool.0.get_program().display()))?;
    ensure!(status.success(), "that command failed ({status})");
    Ok(())
}

fn bindgen(check: bool) -> Result<()> {
    let include = root().join("crates/abi/include");
    let path = root().join("crates/abi/src/bindings.rs");
    let bindings = dpa_abi::generate::bindings(&include).map_err(anyhow::Error::msg)?;
    if std::fs::read_to_string(&path)? != bindings {
        ensure!(!check, "{} is older than the headers: run `cargo xtask bindgen`", path.display());
        std::fs::write(path, bindings)?;
    }
    Ok(())
}

fn lint_dpa() -> Result<()> {
    // `Toolchain::Dpacc` changes the code of `dpa-device` only.
    let runs = KERNEL_CRATES
        .map(|folder| (folder, Toolchain::Open))
        .into_iter()
        .chain([("crates/device", Toolchain::Dpacc)]);
    for (folder, toolchain) in runs {
        run(Build::at(root().join(folder))
            .clippy(toolchain, &work().join("lint"))?
            .args(["--", "-D", "warnings"]))?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::BuildDpa(options) => build_dpa::run(&options),
        Task::Test(options) => test::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Sdk(options) => sdk::run(&options),
        Task::Bindgen { check } => bindgen(check),
        Task::LintDpa => lint_dpa(),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
