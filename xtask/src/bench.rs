//! `cargo xtask bench`: measures each benchmark and its baseline in alternating runs.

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
    #[arg(value_parser = ["compute", "memory", "strict", "profile", "ping-pong", "wire", "pci", "api", "scale", "load", "rdmo"])]
    groups: Vec<String>,
}

pub fn run(Options { rounds, chart, groups }: &Options) -> Result<()> {
    let bench = |package, name| {
        let cargo = cargo().env("DPA_BACKEND", "emu").env("UCX_NET_DEVICES", "lo");
        cargo.args(["bench", "--quiet", "--package", package, "--bench", name])
    };
    let mut targets_met = true;
    if groups != &["rdmo"] {
        let mut peers = bench("dpa-host", "peers").args(["--", "--rounds", &rounds.to_string()]);
        if let Some(file) = chart {
            peers = peers.arg("--chart").arg(std::path::absolute(file)?);
        }
        targets_met &= crate::run(peers.args(groups)).is_ok();
    }
    if groups.is_empty() || groups.iter().any(|group| group == "rdmo") {
        println!();
        targets_met &= crate::run(bench("rdmo", "append").env("UCX_TLS", "tcp")).is_ok();
    }
    ensure!(targets_met, "a target was missed");
    Ok(())
}
