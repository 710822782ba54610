//! Heavy use, at a usual size and at ten times that: launches, allocations, and spins on memory.

use std::time::{Duration, Instant};

use anyhow::Result;
use dpa_test_kernels::compute::CHURN;
use dpa_test_kernels::load::{MEET_AT_BARRIER, TAKE_TICKET_LOCK};

use crate::run::{figure, on_cores, part};
use crate::scale::{dpa, peak_mib};
use crate::table::{Table, Target, median};

const TIMEOUT: Duration = Duration::from_secs(100);

fn microseconds_each(start: Instant, count: u64) -> f64 {
    start.elapsed().as_secs_f64() * 1e6 / count as f64
}

/// Launches of 128 threads that all wait for one event. Gives the time of each, and the peak of memory.
pub fn launches(count: u64) -> Result<[f64; 2]> {
    let dpa = dpa()?;
    let gate = dpa.event_for_kernels()?;
    let launch = |_| dpa.launch(CHURN, 128).after(&gate, 1).start((1,));
    let all = (0..count).map(launch).collect::<Result<Vec<_>, _>>()?;
    let start = Instant::now();
    gate.set(1)?;
    all.into_iter().try_for_each(|launch| launch.wait(TIMEOUT))?;
    Ok([microseconds_each(start, count), peak_mib()?])
}

/// Rounds of allocating and freeing 64 bytes. Gives the time of each, and the peak of memory.
pub fn allocations(rounds: u64) -> Result<[f64; 2]> {
    let (dpa, start) = (dpa()?, Instant::now());
    (0..rounds).try_for_each(|_| dpa.alloc::<u64>(8).map(drop))?;
    Ok([microseconds_each(start, rounds), peak_mib()?])
}

/// The microseconds of a round of a spin barrier.
pub fn barrier(threads: u64, rounds: u64) -> Result<f64> {
    let (dpa, start) = (dpa()?, Instant::now());
    dpa.launch(MEET_AT_BARRIER, threads as u32).start((threads, rounds))?.wait(TIMEOUT)?;
    Ok(microseconds_each(start, rounds))
}

/// The microseconds in which a ticket lock passes from one thread to the next.
pub fn ticket_lock(threads: u64) -> Result<f64> {
    const ROUNDS: u64 = 2000;
    let (dpa, start) = (dpa()?, Instant::now());
    dpa.launch(TAKE_TICKET_LOCK, threads as u32).start((ROUNDS,))?.wait(TIMEOUT)?;
    Ok(microseconds_each(start, threads * ROUNDS))
}

pub fn rows(table: &mut Table) -> Result<()> {
    let measure =
        |name: &'static str, number: u64| move || figure(on_cores("0,1", &part(name, &[number])));
    for (work, unit, name, usual) in [
        ("A launch of 128 threads among 5,000 that wait, against 500", "us", "launch-time", 500),
        ("Peak memory with those launches", "MiB", "launch-memory", 500),
        (
            "Allocating and freeing 64 bytes 10 million times, against 1 million",
            "us",
            "heap-time",
            1_000_000,
        ),
        ("Peak memory of those rounds", "MiB", "heap-memory", 1_000_000),
        ("A turn of a ticket lock among 120 threads, against 12", "us", "ticket-lock", 12),
    ] {
        table.compare(
            work,
            unit,
            Target::AtMost(2.0),
            measure(name, 10 * usual),
            measure(name, usual),
        )?;
    }
    for (threads, rounds) in [(12, 1000), (128, 100), (128, 1000)] {
        let times = (0..5).map(|_| figure(on_cores("0,1", &part("barrier", &[threads, rounds]))));
        let work = format!("A round of a spin barrier of {threads} threads, of {rounds} rounds");
        table.limit(&work, "us", 1000.0, median(times.collect::<Result<Vec<_>>>()?));
    }
    Ok(())
}
