//! Appends 64 B records with RDMO, and as plain RDMA must: a fetch-add for the place, then a put.
//!
//! Both use the transport that `UCX_TLS` names, and a target whose UCX runs on its own thread.
#![allow(unsafe_code, reason = "the address and the key are those of a worker in this process")]

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use dpa_ucx::{Config, Manner, Sleeper, Transfer, Worker};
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

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

/// `append` appends that many records, and returns once they have landed. This gives the microseconds
/// of a single one, and the records a second in a stream.
fn measure(stream: usize, mut append: impl FnMut(usize) -> Result<()>) -> Result<(f64, f64)> {
    let singles = (0..SINGLES).map(|_| seconds(|| append(1))).collect::<Result<_>>()?;
    Ok((median(singles) * 1e6, stream as f64 / seconds(|| append(stream))?))
}

fn with_rdmo() -> Result<(f64, f64)> {
    let (options, all) = (Options::default(), (SINGLES + RDMO_STREAM) * RECORD.len());
    let target = Target::new(&doca::urom::Service::open(&doca::Device::first()?)?, &options)?;
    let (queue, endpoint) = (target.queue(all)?, Endpoint::new(&options)?);
    let _admission = target.admit(endpoint.address())?;
    let (mut initiator, remote) = (endpoint.connect(target.worker_address())?, queue.remote());
    let figures = measure(RDMO_STREAM, |count| {
        (0..count).try_for_each(|_| initiator.append(&remote, &RECORD))?;
        Ok(initiator.flush()?)
    })?;
    assert!(queue.read_from(0)? == vec![RECORD[0]; all]);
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

fn with_plain_rdma(depth: usize) -> Result<(f64, f64)> {
    let config = Config { devices: Some("lo".into()), remote_memory: true, ..Config::default() };
    let (mut target, mut ucx, stops) =
        (Worker::new(&config)?, Worker::new(&config)?, AtomicBool::new(false));
    let memory = target.expose(8 + (SINGLES + PLAIN_STREAM) * RECORD.len())?;
    // SAFETY: see above.
    let peer =
        unsafe { ucx.connect(&target.address(false)?, Manner { watched: false, signed: false }) }?;
    // SAFETY: see above.
    let key = unsafe { ucx.unpack_bounded_key(peer, memory.packed_key(), memory.range()) }?;
    let mut sleeper = Sleeper::new(&[&target])?;
    let figures = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !stops.load(Relaxed) {
                sleeper.pause(target.progress(&mut |_| {}), || {
                    target.arm().then_some(Duration::from_millis(10))
                });
            }
        });
        let figures = measure(PLAIN_STREAM, |count| {
            let mut claims = VecDeque::new();
            for done in 0..count {
                while claims.len() < depth.min(count - done) {
                    claims.push_back(ucx.fetch_add(key, memory.address(), RECORD.len() as u64)?);
                }
                let place = finish(&mut ucx, &claims.pop_front().ok_or("no claim")?)?;
                let place = u64::from_ne_bytes(place[..].try_into()?);
                ucx.put(key, memory.address() + 8 + place, RECORD.into())
                    .map(|put| ucx.abandon(put))?;
            }
            let flush = ucx.flush(peer)?;
            finish(&mut ucx, &flush).map(drop)
        });
        drop(ucx);
        stops.store(true, Relaxed);
        figures
    })?;
    assert!(memory.words()[1..].iter().all(|word| word.load(Relaxed).to_ne_bytes() == RECORD[..8]));
    Ok(figures)
}

fn main() -> Result<()> {
    let runs = (0..RUNS)
        .map(|_| Ok([with_rdmo()?, with_plain_rdma(1)?, with_plain_rdma(DEPTH)?]))
        .collect::<Result<Vec<_>>>()?;
    let [ours, plain, piped] = [0, 1, 2].map(|way| {
        let (singles, rates) = runs.iter().map(|run| run[way]).unzip();
        (median(singles), median(rates))
    });
    let transport = std::env::var("UCX_TLS").unwrap_or("any transport".into());
    println!(
        "64 B appends over {transport}, UCX {}, medians of {RUNS} alternating runs",
        dpa_ucx::version()?
    );
    println!("  {:<34}{:>12}{:>16}", "", "a second", "one, landed");
    println!("  {:<34}{:>12.0}{:>13.1} us", "RDMO, pipelined", ours.1, ours.0);
    println!("  {:<34}{:>12.0}{:>13.1} us", "fetch-add, then put", plain.1, plain.0);
    println!("  {:<34}{:>12.0}", format!("the same, with {DEPTH} in flight"), piped.1);
    println!("  RDMO's rate is {:.0} and {:.0} times theirs", ours.1 / plain.1, ours.1 / piped.1);
    if ours.1 < 5.0 * plain.1.max(piped.1) {
        Err("the target of 5 times was missed".into())
    } else {
        Ok(())
    }
}
