//! The tools that the tests need beyond Rust and a C compiler, and how to install them.

use std::path::Path;

use anyhow::{Result, bail};
use dpacc_build::Tool;
use dpacc_build::tools::{self, Rustc, TARGET, which};

use crate::run;

/// A program, and Debian's package that has it.
const PROGRAMS: [(&str, &str); 12] = [
    ("cmake", "cmake"),
    ("make", "make"),
    ("gdb-multiarch", "gdb-multiarch"),
    ("qemu-riscv64", "qemu-user"),
    ("ld.lld", "lld"),
    ("c++", "g++"),
    ("pkg-config", "pkg-config"),
    ("git", "git"),
    ("callgrind_annotate", "valgrind"),
    ("ucx_perftest", "ucx-utils"),
    ("ip", "iproute2"),
    ("nsenter", "util-linux"),
];

/// Each missing tool, with the Debian package that has it.
fn missing_packages() -> Vec<(&'static str, &'static str)> {
    let present =
        |program: &str| which(program).is_some() || Path::new("/usr/sbin").join(program).exists();
    let mut missing: Vec<_> =
        PROGRAMS.into_iter().filter(|(program, _)| !present(program)).collect();
    let has_ucx = Tool::new("pkg-config").args(["--exists", "ucx"]).read().is_ok();
    if !has_ucx {
        missing.push(("UCX with its headers", "libucx-dev"));
    }
    if tools::clang().is_err() {
        missing.push(("clang", "clang"));
    }
    if !dpa_abi::generate::has_libclang() {
        missing.push(("libclang", "libclang-dev"));
    }
    missing
}

fn as_root(program: &str) -> Tool {
    let is_root = Tool::new("id").arg("-u").read().is_ok_and(|user| user == "0");
    if is_root { Tool::new(program) } else { Tool::new("sudo").arg(program) }
}

fn apt_install(packages: &[&str]) -> Result<()> {
    if which("apt-get").is_none() {
        bail!(
            "--setup knows only apt-get. Install your system's packages for: {}",
            packages.join(" ")
        );
    }
    run(as_root("apt-get").arg("update"))?;
    run(as_root("env")
        .args([
            "DEBIAN_FRONTEND=noninteractive",
            "apt-get",
            "install",
            "-y",
            "--no-install-recommends",
        ])
        .args(packages))
}

/// Installs `core` for the DPA. Tries the prebuilt target, and then each source of `rust-src`.
fn install_core(rustc: &Rustc) -> Result<()> {
    let conda = ["micromamba", "mamba", "conda"].into_iter().find_map(which).map(|conda| {
        let create =
            Tool::new(conda).args(["create", "-y", "-c", "conda-forge", "--no-deps", "-p"]);
        create.arg(rustc.source_prefix()).arg(format!("rust-src={}", rustc.release))
    });
    let rustup = |words: [&str; 3]| which("rustup").map(|rustup| Tool::new(rustup).args(words));
    for attempt in
        [rustup(["target", "add", TARGET]), rustup(["component", "add", "rust-src"]), conda]
            .into_iter()
            .flatten()
    {
        if run(attempt).is_ok() && rustc.core().is_ok() {
            return Ok(());
        }
    }
    // Debian's `rust-src` matches only Debian's own rustc.
    apt_install(&["rust-src"])?;
    Ok(rustc.core().map(drop)?)
}

/// Installs what is missing if `setup` says so, and fails naming what is still missing.
pub fn require(setup: bool) -> Result<()> {
    let rustc = Rustc::find()?;
    if setup {
        let packages: Vec<_> = missing_packages().into_iter().map(|(_, package)| package).collect();
        if !packages.is_empty() {
            apt_install(&packages)?;
        }
        if rustc.core().is_err() {
            install_core(&rustc)?;
        }
    }
    let line =
        |(what, package)| format!("{what} is missing. To get it: sudo apt-get install {package}");
    let mut missing: Vec<_> = missing_packages().into_iter().map(line).collect();
    missing.extend(rustc.core().err().map(|error| error.to_string()));
    if !missing.is_empty() {
        bail!(
            "the tests need more tools, which `cargo xtask test --setup` installs:\n  {}",
            missing.join("\n  ")
        );
    }
    Ok(())
}
