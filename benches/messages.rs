//! Messages, against UCX's own benchmark.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use dpacc_build::Tool;
use serde_json::Value;

use crate::run::{Server, free_port, on_cores, timed};
use crate::table::Target::{AtLeast, AtMost};
use crate::table::{Table, median};

const PING_PONG: &str = env!("CARGO_BIN_EXE_dpa-ping-pong");
const RDMA: &str = env!("CARGO_BIN_EXE_dpa-rdma");
pub const SHARED_MEMORY: &str = "posix,cma";
/// The columns of `ucx_perftest`'s last line: the overall latency in microseconds, and MiB a second.
pub const LATENCY: usize = 3;
pub const BANDWIDTH: usize = 5;
/// What one round of a row of writes moves.
const BYTES_WRITTEN: u64 = 20_000 << 16;

/// Runs one of our programs, and returns the number at `pointer` in its JSON report.
fn reported(tool: Tool, pointer: &str) -> Result<f64> {
    let report: Value = serde_json::from_str(&tool.args(["--format", "json"]).read()?)?;
    report
        .pointer(pointer)
        .and_then(Value::as_f64)
        .with_context(|| format!("{report} has no {pointer}"))
}

fn ping_pong(iterations: u64) -> Tool {
    Tool::new(PING_PONG).args(["--iterations", &iterations.to_string()])
}

/// Runs a test of `ucx_perftest` on loopback, and returns the figure in `column`.
pub fn ucx(transport: &str, test: &str, size: u64, iterations: u64, column: usize) -> Result<f64> {
    let port = free_port()?;
    let perftest =
        |core| Tool::new("ucx_perftest").env("UCX_TLS", transport).args(["-p", &port, "-c", core]);
    let _server = Server::start(perftest("0"))?;
    let start = Instant::now();
    let warm_up = iterations.min(20_000) / 20;
    let test = format!("127.0.0.1 -t {test} -s {size} -n {iterations} -w {warm_up} -f -v");
    let table = loop {
        match perftest("1").args(test.split(' ')).read() {
            // The server may not be listening yet.
            Err(_) if start.elapsed() < Duration::from_secs(5) => {
                std::thread::sleep(Duration::from_millis(20))
            }
            outcome => break outcome?,
        }
    };
    let figure =
        table.lines().last().and_then(|row| row.split(',').nth(column)?.trim().parse().ok());
    figure.with_context(|| format!("cannot read {table}"))
}

pub fn in_one_process(table: &mut Table) -> Result<()> {
    for mode in ["event", "poll"] {
        let ours = || {
            Ok(1e9 / reported(ping_pong(3_000_000).args(["--mode", mode]), "/round_trips_per_sec")?)
        };
        let peer = || Ok(2e3 * ucx(SHARED_MEMORY, "ucp_am_lat", 8, 1_000_000, LATENCY)?);
        let work = format!("Round trip of 8 B, {mode} mode, against `ucp_am_lat`");
        table.add_best(&work, "ns", AtMost(1.0), &table.measure(ours, peer)?);
    }
    for mode in ["event", "poll"] {
        let count = |kernel| {
            reported(
                ping_pong(100_000).args(["--mode", mode, "--kernel", kernel]),
                "/instructions_per_round_trip",
            )
        };
        table.add(
            &format!("Rust kernel against C, {mode} mode"),
            "instructions",
            AtMost(1.0),
            &[(count("rust")?, count("c")?)],
        );
    }
    let whole_run = |engine| {
        let times = (0..21)
            .map(|_| Ok(timed(Tool::new(PING_PONG).env("DPA_EMU_ENGINE", engine))?.milliseconds));
        Ok(median(times.collect::<Result<Vec<_>>>()?))
    };
    table.compare(
        "The default run, against the interpreter alone",
        "ms",
        AtMost(1.1),
        || whole_run("jit"),
        || whole_run("interp"),
    )
}

pub fn strict_row(table: &mut Table) -> Result<()> {
    let in_mode = |mode, iterations| {
        move || {
            Ok(1e9
                / reported(
                    ping_pong(iterations).env("DPA_EMU_CHECK", mode),
                    "/round_trips_per_sec",
                )?)
        }
    };
    let work = "Round trip of 8 B, strict mode against the default";
    table.compare(
        work,
        "ns",
        AtMost(8.0),
        in_mode("strict", 200_000),
        in_mode("default", 2_000_000),
    )
}

/// Half a round trip between DPA threads of two processes, in nanoseconds.
fn send_time(transport: &str, iterations: u64) -> Result<f64> {
    let address = format!("127.0.0.1:{}", free_port()?);
    let side = |core, role| {
        on_cores(core, &ping_pong(iterations)).env("UCX_TLS", transport).arg(role).arg(&address)
    };
    let _server = Server::start(side("0", "--listen"))?;
    Ok(0.5e9 / reported(side("1", "--connect"), "/round_trips_per_sec")?)
}

fn write_bandwidth(transport: &str, size: u64, iterations: u64) -> Result<f64> {
    let flags =
        format!("write --size {size} --iterations {iterations} -cm -lp {} --role", free_port()?);
    let side = |core, role| {
        on_cores(core, &Tool::new(RDMA)).env("UCX_TLS", transport).args(flags.split(' ')).arg(role)
    };
    let _server = Server::start(side("0", "responder"))?;
    reported(side("1", "requester").args(["-sa", "127.0.0.1"]), "/measured/mib_per_sec")
}

/// Adds the row of writes of `size` bytes, which the row calls `name`.
fn write_row(table: &mut Table, transport: &str, name: &str, size: u64, least: f64) -> Result<()> {
    let count = BYTES_WRITTEN / size;
    table.compare(
        &format!("Write of {name}, against `ucp_am_bw`"),
        "MiB/s",
        AtLeast(least),
        || write_bandwidth(transport, size, count),
        || ucx(transport, "ucp_am_bw", size, count, BANDWIDTH),
    )
}

pub fn between_processes(table: &mut Table) -> Result<()> {
    let sends = |table: &Table, transport, count| {
        let peer = || Ok(1e3 * ucx(transport, "ucp_am_lat", 8, count, LATENCY)?);
        table.measure(|| send_time(transport, count), peer)
    };
    let work = "Send of 8 B over shared memory, against `ucp_am_lat`";
    table.add_best(work, "ns", AtMost(2.0), &sends(table, SHARED_MEMORY, 1_000_000)?);
    for (name, size) in [("64 KiB", 64 << 10), ("256 KiB", 256 << 10), ("4 MiB", 4 << 20)] {
        write_row(table, SHARED_MEMORY, &format!("{name} over shared memory"), size, 0.9)?;
    }
    let work = "Send of 8 B over TCP, against `ucp_am_lat`";
    table.add(work, "ns", AtMost(1.3), &sends(table, "tcp", 20_000)?);
    write_row(table, "tcp", "64 KiB over TCP", 64 << 10, 0.8)
}

/// What the profiler costs the ping-pong, as a whole process.
pub fn profile_row(table: &mut Table) -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let with = |file: &std::path::Path| {
        Ok(timed(ping_pong(500_000).env("DPA_EMU_PROFILE", file))?.milliseconds)
    };
    let work = "500,000 round trips, profiled against plain";
    table.compare(work, "ms", AtMost(5.0), || with(file.path()), || with("".as_ref()))
}
