//! How costs grow with the number of threads and other objects.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use doca::{Access, Device, Dpa, Lend, RdmaOptions};
use dpa_test_kernels::compute::CHURN;
use dpa_test_kernels::mistakes::{COUNT_MESSAGES, Counter, PEEK_WHEN_WOKEN};
use dpa_test_kernels::rdma::{FLOOD, Port};

use crate::run::{figure, on_cores, part};
use crate::table::{Table, Target};

const TIMEOUT: Duration = Duration::from_secs(100);
const MAX_THREADS: u64 = 16_384;

pub fn dpa() -> Result<Dpa> {
    Ok(Dpa::new(&Device::first_with_dpa()?, dpa_test_kernels::APP)?)
}

/// The millions of steps a second that 128 threads make.
pub fn busy_work() -> Result<f64> {
    const STEPS: u64 = 12_000_000;
    let dpa = dpa()?;
    let start = Instant::now();
    dpa.launch(CHURN, 128).start((STEPS,))?.wait(TIMEOUT)?;
    Ok((128 * STEPS) as f64 / start.elapsed().as_secs_f64() / 1e6)
}

/// Adds running threads, each with a completion that could wake it. They are never torn down.
fn add_idle_threads(dpa: &Dpa, count: u64) -> Result<()> {
    (0..count).try_for_each(|_| {
        let thread = dpa.thread(PEEK_WHEN_WOKEN, ())?;
        let completion = thread.completion(64)?;
        thread.run(&0)?;
        std::mem::forget((thread, completion));
        Ok(())
    })
}

/// The nanoseconds of a message that wakes a thread, among so many idle threads and allocations.
pub fn message_time(threads: u64, allocations: u64) -> Result<f64> {
    const MESSAGES: u64 = 1_000_000;
    let dpa = dpa()?;
    add_idle_threads(&dpa, threads)?;
    let _kept = (0..allocations)
        .map(|_| dpa.alloc::<u64>(8)?.register(Access::all()))
        .collect::<Result<Vec<_>, _>>()?;
    let thread = dpa.thread(COUNT_MESSAGES, ())?;
    let count = dpa.event_for_host()?;
    let sent = dpa.completion(4)?;
    let received = thread.completion(4)?;
    let message = dpa.alloc::<u64>(1)?.register(Access::all())?;
    let from = sent.rdma(RdmaOptions::default())?;
    let to = received.rdma(RdmaOptions::default())?;
    let (connection, _) = from.connect(&to)?;
    thread.run(&Counter { completion: received.handle(), count: count.handle(), rearms: 1 })?;
    let port = Port {
        context: dpa.handle(),
        rdma: from.handle(),
        completion: sent.handle(),
        connection,
        reserved: 0,
    };
    let start = Instant::now();
    dpa.launch(FLOOD, 1)
        .start((port, to.handle(), message.handle(), count.handle(), MESSAGES))?
        .wait(TIMEOUT)?;
    Ok(start.elapsed().as_secs_f64() * 1e9 / MESSAGES as f64)
}

pub struct IdleCost {
    /// The peak resident memory of the process.
    pub peak_mib: f64,
    /// The share of one core that the process uses.
    pub cpu_percent: f64,
}

/// Measures a process with as many idle threads as a DPA context can have.
pub fn idle_cost() -> Result<IdleCost> {
    let processor_time = || -> Result<f64> {
        let seconds = |thread: std::io::Result<std::fs::DirEntry>| {
            let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
            Ok(figures.split(' ').next().context("no figures")?.parse::<f64>()? / 1e9)
        };
        std::fs::read_dir("/proc/self/task")?.map(seconds).sum()
    };
    let dpa = dpa()?;
    add_idle_threads(&dpa, MAX_THREADS)?;
    std::thread::sleep(Duration::from_millis(100));
    let before = processor_time()?;
    let start = Instant::now();
    std::thread::sleep(Duration::from_secs(2));
    let share = (processor_time()? - before) / start.elapsed().as_secs_f64();
    Ok(IdleCost { peak_mib: peak_mib()?, cpu_percent: 100.0 * share })
}

/// The most resident memory that this process has had.
pub fn peak_mib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse::<f64>().ok()
    });
    Ok(peak.context("no peak of memory")? / 1024.0)
}

pub fn rows(table: &mut Table) -> Result<()> {
    let busy = |cores| move || figure(on_cores(cores, &part("busy", &[])));
    table.compare(
        "128 busy threads on 2 cores, against 1",
        "M steps/s",
        Target::AtLeast(1.8),
        busy("0,1"),
        busy("0"),
    )?;
    let message = |threads, allocations| move || figure(part("message", &[threads, allocations]));
    for (what, many) in
        [("idle threads", message(10_000, 10)), ("allocations", message(10, 10_000))]
    {
        table.compare(
            &format!("A message among 10,000 {what}, against 10"),
            "ns",
            Target::AtMost(1.1),
            many,
            message(10, 10),
        )?;
    }
    table.limit("Memory with 16,384 idle threads", "MiB", 256.0, figure(part("idle-memory", &[]))?);
    table.limit("Share of a core that they use", "%", 1.0, figure(part("idle-cpu", &[]))?);
    crate::teardown::rows(table)
}
