//! Benchmarks of the software device against baselines such as qemu and UCX. `cargo xtask bench`
//! runs this.
//!
//! Each measurement is a process of its own, often this program again with `--part`.

mod api;
mod c_api;
mod chart;
mod compute;
#[path = "../emu/rv64/tests/support/elf.rs"]
mod elf;
mod load;
mod memory;
mod messages;
mod pci;
mod run;
mod scale;
mod table;
mod teardown;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Parser;

use crate::memory::Route;
use crate::table::Table;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 7)]
    rounds: u32,
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Make one measurement, and print its figure
    #[arg(long, num_args = 1..)]
    part: Vec<String>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
    groups: Vec<String>,
}

type Group = fn(&mut Table) -> Result<()>;

const GROUPS: [(&str, Group); 10] = [
    ("compute", compute::rows),
    ("memory", memory::rows),
    ("strict", |table| messages::strict_row(table).and_then(|()| compute::strict_rows(table))),
    ("profile", |table| messages::profile_row(table).and_then(|()| compute::profile_rows(table))),
    ("ping-pong", messages::in_one_process),
    ("wire", messages::between_processes),
    ("pci", pci::rows),
    ("api", api::rows),
    ("scale", scale::rows),
    ("load", load::rows),
];

fn part(name: &str, numbers: &[u64]) -> Result<String> {
    Ok(match (name, numbers) {
        ("compute", &[which, rounds]) => compute::on_the_device(which, rounds)?.to_string(),
        ("copy-in-heap", []) => memory::copy_time(Route::InHeap)?.to_string(),
        ("copy-from-host", []) => memory::copy_time(Route::FromHost)?.to_string(),
        ("copy-to-host", []) => memory::copy_time(Route::ToHost)?.to_string(),
        ("safe-time", []) => api::safe_write_cost()?.nanoseconds.to_string(),
        ("safe-allocations", []) => api::safe_write_cost()?.allocations.to_string(),
        ("c", []) => c_api::write_time(api::OPERATIONS)?.to_string(),
        ("pci-host", []) => pci::host()?.to_string(),
        ("dma-read", []) => pci::copy_rate(false)?.to_string(),
        ("dma-write", []) => pci::copy_rate(true)?.to_string(),
        ("comch", []) => pci::round_trip_time()?.to_string(),
        ("busy", []) => scale::busy_work()?.to_string(),
        ("message", &[threads, allocations]) => {
            scale::message_time(threads, allocations)?.to_string()
        }
        ("idle-memory", []) => scale::idle_cost()?.peak_mib.to_string(),
        ("idle-cpu", []) => scale::idle_cost()?.cpu_percent.to_string(),
        ("teardown-connections", &[count]) => teardown::connections(count)?.to_string(),
        ("teardown-contexts", &[count]) => teardown::contexts(count)?.to_string(),
        ("teardown-threads", &[count]) => teardown::threads(count)?.to_string(),
        ("launch-time", &[count]) => load::launches(count)?[0].to_string(),
        ("launch-memory", &[count]) => load::launches(count)?[1].to_string(),
        ("heap-time", &[rounds]) => load::allocations(rounds)?[0].to_string(),
        ("heap-memory", &[rounds]) => load::allocations(rounds)?[1].to_string(),
        ("barrier", &[threads, rounds]) => load::barrier(threads, rounds)?.to_string(),
        ("ticket-lock", &[threads]) => load::ticket_lock(threads)?.to_string(),
        _ => bail!("there is no such part"),
    })
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let [name, numbers @ ..] = &options.part[..] {
        let numbers = numbers.iter().map(|number| number.parse()).collect::<Result<Vec<_>, _>>()?;
        println!("{}", part(name, &numbers)?);
        return Ok(());
    }
    for (tool, package) in
        [("ucx_perftest", "ucx-utils"), ("qemu-riscv64", "qemu-user"), ("taskset", "util-linux")]
    {
        ensure!(
            dpacc_build::tools::which(tool).is_some(),
            "{tool} is missing. To get it: sudo apt-get install {package}"
        );
    }
    println!("These are figures of the software device on this machine, and not of a card.\n");
    let mut table = Table::new(options.rounds);
    for (name, rows) in GROUPS {
        if options.groups.is_empty() || options.groups.iter().any(|wanted| wanted == name) {
            rows(&mut table)?;
        }
    }
    if let Some(file) = options.chart {
        std::fs::write(file, chart::draw(&table.rows))?;
    }
    ensure!(table.rows.iter().all(|row| row.is_met()), "a target was missed");
    Ok(())
}
