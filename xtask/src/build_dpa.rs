//! `cargo xtask build-dpa`

use anyhow::{Error, Result};
use dpacc_build::{Backend, Build, Sdk};

use crate::{KERNEL_CRATES, cargo, root, target, work};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Toolchain {
    /// NVIDIA's dpacc, for a card
    Dpacc,
    /// rustc, clang and lld, for the software device
    Open,
}

#[derive(clap::Args)]
pub struct Options {
    /// Which tools to use [default: dpacc if DOCA is installed]
    #[arg(long)]
    toolchain: Option<Toolchain>,
    /// Print the commands. Only the kernels are compiled, into the target folder
    #[arg(long)]
    dry_run: bool,
    /// Stop after the image
    #[arg(long)]
    image_only: bool,
}

fn choose(toolchain: Option<Toolchain>) -> Result<Backend> {
    let no_sdk =
        "--toolchain dpacc needs NVIDIA's DOCA SDK: install it, or set DOCA_ROOT to where it is";
    let backend = match toolchain {
        None => Backend::choose(),
        Some(Toolchain::Open) => Ok(Backend::Software),
        Some(Toolchain::Dpacc) => {
            Sdk::find().and_then(|sdk| sdk.ok_or(no_sdk)?.supported()).map(Backend::Doca)
        }
    };
    backend.map_err(Error::msg)
}

fn build_open(dry_run: bool) -> Result<()> {
    for folder in KERNEL_CRATES {
        let build = Build::at(root().join(folder));
        if dry_run {
            build.verbose(true).image(&work())?;
            continue;
        }
        let (image, path) = build.store(&work())?;
        let entries = image.manifest().entries.len();
        let code = image.executable().text.len;
        let statics = image.executable().data.len;
        println!(
            "image: {} ({entries} entries, {code} bytes of code and constants, {statics} of statics)",
            path.display()
        );
    }
    Ok(())
}

pub fn run(options: &Options) -> Result<()> {
    let backend = choose(options.toolchain)?;
    let kernels = Build::at(root().join(KERNEL_CRATES[0]));
    match &backend {
        Backend::Software => build_open(options.dry_run)?,
        Backend::Doca(sdk) if options.dry_run => kernels.dry_run(sdk, &work())?,
        Backend::Doca(sdk) => {
            println!("image: {} (DOCA {})", kernels.archive(sdk, &work())?.display(), sdk.version)
        }
    }
    if options.image_only {
        return Ok(());
    }
    let backend = if backend == Backend::Software { "emu" } else { "doca" };
    let programs =
        cargo().env("DPA_BACKEND", backend).args(["build", "--release", "--package", "dpa-host"]);
    if options.dry_run {
        println!("{programs}");
        return Ok(());
    }
    crate::run(programs)?;
    let mut sources: Vec<_> = std::fs::read_dir(root().join("host/src/bin"))?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    sources.sort();
    for name in sources.iter().filter_map(|source| source.file_stem()) {
        println!("program: {}", target().join("release").join(name).display());
    }
    Ok(())
}
