//! Compares appends of 64 B records by RDMO with plain RDMA, which needs a fetch-add to reserve
//! space and then a put.
//!
//! Both use the transport that `UCX_TLS` names, and a target whose UCX runs on its own thread.
#![allow(unsafe_code, reason = "the address and the key are those of a worker in this process")]

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use dpa_ucx::{Config, EndpointOptions, Sleeper, Transfer, Worker};
use rdmo::{Endpoint, Options, Target};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const RECORD: [u8; 64] = [0x33; 64];
const RUNS: usize = 5;
/// How many appends are timed one by one, and how many in a stream.
const SINGLES: usize = 2000;
const PLAIN_STREAM: usize = 20_000;
const RDMO_STREAM: usize = 1_000_000;
/// How many fetch-adds the pipelined baseline keeps in flight.
const DEPTH: usize = 64;

#[derive(Clone, Copy)]
struct Figures {
    /// The time of one append and its flush.
    latency_us: f64,
    /// The rate of a stream of appends.
    per_second: f64,
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

/// Times `append`, which appends that many records and returns once they are visible at the target.
fn measure(stream: usize, mut append: impl FnMut(usize) -> Result<()>) -> Result<Figures> {
    let singles = (0..SINGLES).map(|_| seconds(|| append(1))).collect::<Result<_>>()?;
    Ok(Figures {
        latency_us: median(singles) * 1e6,
        per_second: stream as f64 / seconds(|| append(stream))?,
    })
}

fn with_rdmo() -> Result<Figures> {
    let options = Options::default();
    let capacity = (SINGLES + RDMO_STREAM) * RECORD.len();
    let target = Target::new(&doca::urom::Service::open(&doca::Device::first()?)?, &options)?;
    let queue = target.queue(capacity)?;
    let endpoint = Endpoint::new(&options)?;
    let _admission = target.admit(endpoint.address())?;
    let mut initiator = endpoint.connect(target.worker_address())?;
    let remote = queue.remote();
    let figures = measure(RDMO_STREAM, |count| {
        (0..count).try_for_each(|_| initiator.append(&remote, &RECORD))?;
        Ok(initiator.flush()?)
    })?;
    assert!(queue.read_from(0)? == vec![RECORD[0]; capacity]);
    Ok(figures)
}

fn finish(ucx: &mut Worker, transfer: &Transfer) -> Result<Vec<u8>> {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(10) {
        match ucx.outcome(transfer) {
            Some(outcome) => return Ok(outcome?),
            None => drop(ucx.progress(&mut |_| {})),
        }
    }
    Err("the target does not answer".into())
}

fn with_plain_rdma(depth: usize) -> Result<Figures> {
    let config = Config { devices: Some("lo".into()), remote_memory: true, ..Config::default() };
    let mut target = Worker::new(&config)?;
    let mut ucx = Worker::new(&config)?;
    let should_stop = AtomicBool::new(false);
    let memory = target.alloc_registered(8 + (SINGLES + PLAIN_STREAM) * RECORD.len())?;
    // SAFETY: the address is that of a live worker in this process.
    let peer = unsafe {
        ucx.create_endpoint(
            &target.address(false)?,
            EndpointOptions { err_handling: false, reply_ep: false },
        )
    }?;
    // SAFETY: the key and the range are those of the target's memory.
    let key = unsafe { ucx.unpack_bounded_key(peer, memory.packed_key(), memory.range()) }?;
    let mut sleeper = Sleeper::new(&[&target])?;
    let figures = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !should_stop.load(Relaxed) {
                sleeper.pause(target.progress(&mut |_| {}), || {
                    target.arm().then_some(Duration::from_millis(10))
                });
            }
        });
        let figures = measure(PLAIN_STREAM, |count| {
            let mut fetch_adds = VecDeque::new();
            for done in 0..count {
                while fetch_adds.len() < depth.min(count - done) {
                    fetch_adds.push_back(ucx.fetch_add(
                        key,
                        memory.address(),
                        RECORD.len() as u64,
                    )?);
                }
                let offset = finish(&mut ucx, &fetch_adds.pop_front().ok_or("no claim")?)?;
                let offset = u64::from_ne_bytes(offset[..].try_into()?);
                ucx.put(key, memory.address() + 8 + offset, RECORD.into())
                    .map(|put| ucx.abandon(put))?;
            }
            let flush = ucx.flush(peer)?;
            finish(&mut ucx, &flush).map(drop)
        });
        drop(ucx);
        should_stop.store(true, Relaxed);
        figures
    })?;
    assert!(memory.words()[1..].iter().all(|word| word.load(Relaxed).to_ne_bytes() == RECORD[..8]));
    Ok(figures)
}

fn main() -> Result<()> {
    let runs = (0..RUNS)
        .map(|_| Ok([with_rdmo()?, with_plain_rdma(1)?, with_plain_rdma(DEPTH)?]))
        .collect::<Result<Vec<_>>>()?;
    let [rdmo, plain, pipelined] = [0, 1, 2].map(|method| Figures {
        latency_us: median(runs.iter().map(|run| run[method].latency_us).collect()),
        per_second: median(runs.iter().map(|run| run[method].per_second).collect()),
    });
    let transport = std::env::var("UCX_TLS").unwrap_or("any transport".into());
    println!(
        "64 B appends over {transport}, UCX {}, medians of {RUNS} alternating runs",
        dpa_ucx::version()?
    );
    println!("  {:<34}{:>12}{:>16}", "", "appends/s", "latency");
    for (name, figures) in [("RDMO, pipelined", rdmo), ("fetch-add, then put", plain)] {
        println!("  {name:<34}{:>12.0}{:>13.1} us", figures.per_second, figures.latency_us);
    }
    println!(
        "  {:<34}{:>12.0}",
        format!("fetch-add, then put, {DEPTH} in flight"),
        pipelined.per_second
    );
    let speedups = [plain, pipelined].map(|baseline| rdmo.per_second / baseline.per_second);
    println!("  RDMO's rate is {:.0} and {:.0} times theirs", speedups[0], speedups[1]);
    let slowdown =
        median(runs.iter().map(|[rdmo, plain, _]| rdmo.latency_us / plain.latency_us).collect());
    println!("  One RDMO append takes {slowdown:.2} times as long as a fetch-add and a put");
    if speedups.iter().any(|&speedup| speedup < 5.0) {
        Err("the target of 5 times the rate was missed".into())
    } else if slowdown > 1.5 {
        Err("the target of 1.5 times the latency was missed".into())
    } else {
        Ok(())
    }
}
