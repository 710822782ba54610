//! `cargo xtask bench`: each figure beside its peer, from runs that alternate.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use dpacc_build::Tool;
use dpacc_build::tools::which;
use serde_json::Value;

use crate::{cargo, target};

const ITERATIONS: &str = "1000000";

#[derive(clap::Args)]
pub struct Options {
    /// How often each side runs
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

fn ping_pong(arguments: &[&str], figure: &str) -> Result<f64> {
    let program = Tool::new(target().join("release/dpa-ping-pong"));
    let report: Value = serde_json::from_str(
        &program.args(["--format", "json", "--iterations", ITERATIONS]).args(arguments).read()?,
    )?;
    report[figure].as_f64().with_context(|| format!("the report has no {figure}"))
}

/// The mean round trip of `ucp_am_lat` over shared memory, in nanoseconds.
fn ucx_round_trip() -> Result<f64> {
    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let perftest = |core| {
        Tool::new("ucx_perftest")
            .env("UCX_NET_DEVICES", "lo")
            .env("UCX_TLS", "posix,cma")
            .args(["-p", &port, "-c", core])
    };
    let mut server = perftest("0").0.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let start = Instant::now();
    let table = loop {
        let test = [
            "127.0.0.1",
            "-t",
            "ucp_am_lat",
            "-s",
            "8",
            "-n",
            ITERATIONS,
            "-w",
            "1000",
            "-f",
            "-v",
        ];
        match perftest("1").args(test).read() {
            // The server may not be listening yet.
            Err(_) if start.elapsed() < Duration::from_secs(5) => {
                std::thread::sleep(Duration::from_millis(100))
            }
            outcome => break outcome,
        }
    };
    server.kill().and_then(|()| server.wait())?;
    let table = table?;
    // The fourth column is the overall latency, which is half a round trip, in microseconds.
    let half: f64 = table
        .lines()
        .last()
        .and_then(|row| row.split(',').nth(3)?.trim().parse().ok())
        .with_context(|| format!("cannot read {table}"))?;
    Ok(2000.0 * half)
}

/// Prints the best of each side, their ratio, and the spread of the rounds' own ratios.
fn row(
    work: &str,
    unit: &str,
    most: f64,
    rounds: u32,
    ours: impl Fn() -> Result<f64>,
    peer: impl Fn() -> Result<f64>,
) -> Result<bool> {
    let pairs = (0..rounds).map(|_| Ok((ours()?, peer()?))).collect::<Result<Vec<_>>>()?;
    let least = |pick: fn(&(f64, f64)) -> f64| pairs.iter().map(pick).fold(f64::INFINITY, f64::min);
    let (ours, peer, low, high) =
        (least(|it| it.0), least(|it| it.1), least(|it| it.0 / it.1), -least(|it| -it.0 / it.1));
    let verdict = if ours / peer <= most { "met" } else { "MISSED" };
    println!(
        "| {work} | {ours:.0} {unit} | {peer:.0} {unit} | {:.2} | {low:.2} to {high:.2} | at most {most}: {verdict} |",
        ours / peer
    );
    Ok(ours / peer <= most)
}

pub fn run(&Options { rounds }: &Options) -> Result<()> {
    if which("ucx_perftest").is_none() {
        bail!("ucx_perftest is missing. To get it: sudo apt-get install ucx-utils");
    }
    crate::run(cargo().env("DPA_BACKEND", "emu").args([
        "build",
        "--release",
        "--package",
        "dpa-host",
    ]))?;
    println!("These are figures of the software device on this machine, and not of a card.\n");
    println!("| Work | Ours | Peer | Ratio | Spread | Target |\n|---|---|---|---|---|---|");
    let mut met = true;
    for mode in ["event", "poll"] {
        let round_trip = || Ok(1e9 / ping_pong(&["--mode", mode], "round_trips_per_sec")?);
        met &= row(
            &format!("Round trip of 8 B, {mode} mode, against `ucp_am_lat`"),
            "ns",
            4.0,
            rounds,
            round_trip,
            ucx_round_trip,
        )?;
    }
    for mode in ["event", "poll"] {
        let instructions = |kernel| {
            move || ping_pong(&["--mode", mode, "--kernel", kernel], "instructions_per_round_trip")
        };
        met &= row(
            &format!("Rust kernel against C, {mode} mode"),
            "instructions",
            1.1,
            1,
            instructions("rust"),
            instructions("c"),
        )?;
    }
    let appends = cargo().args(["bench", "--quiet", "--package", "rdmo", "--bench", "append"]);
    println!();
    met &= crate::run(appends.env("UCX_TLS", "tcp").env("UCX_NET_DEVICES", "lo")).is_ok();
    ensure!(met, "a target was missed");
    Ok(())
}
