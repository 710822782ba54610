//! `cargo xtask bench`: each figure beside its peer, from runs that alternate.

use std::ffi::OsString;

use anyhow::{Result, ensure};

use crate::cargo;

#[derive(clap::Args)]
pub struct Options {
    /// How often each side runs
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Draw the ratios into this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<std::path::PathBuf>,
    /// Only these groups
    #[arg(value_parser = ["compute", "ping-pong", "wire", "api", "scale", "rdmo"])]
    groups: Vec<String>,
}

pub fn run(Options { rounds, chart, groups }: &Options) -> Result<()> {
    let bench = |package, name| {
        let cargo = cargo().env("DPA_BACKEND", "emu").env("UCX_NET_DEVICES", "lo");
        cargo.args(["bench", "--quiet", "--package", package, "--bench", name])
    };
    let mut met = true;
    if groups != &["rdmo"] {
        let chart = chart.as_deref().map(std::path::absolute).transpose()?;
        let chart = chart.into_iter().flat_map(|file| [OsString::from("--chart"), file.into()]);
        met &= crate::run(
            bench("dpa-host", "peers")
                .args(["--", "--rounds", &rounds.to_string()])
                .args(chart)
                .args(groups),
        )
        .is_ok();
    }
    if groups.is_empty() || groups.iter().any(|group| group == "rdmo") {
        println!();
        met &= crate::run(bench("rdmo", "append").env("UCX_TLS", "tcp")).is_ok();
    }
    ensure!(met, "a target was missed");
    Ok(())
}
