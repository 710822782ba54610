//! Kernels' accesses that need more than a bounds check: windows and atomics.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use doca::{Access, Lend, Mmap};
use dpa_test_kernels::speed::{ATOMICS, COPY_IN_HEAP, COPY_THROUGH_WINDOW, update_atomically};

use crate::run::{figure, part};
use crate::scale::dpa;
use crate::table::{Table, Target};

/// Each copy is of 1 MiB, four times what a window's cache holds.
const WORDS: usize = 1 << 17;
const COPIES: u64 = 300;
const ATOMIC_ROUNDS: u64 = 10_000_000;

#[derive(Clone, Copy)]
pub enum Route {
    InHeap,
    FromHost,
    ToHost,
}

/// The nanoseconds of copying one word.
pub fn copy_time(route: Route) -> Result<f64> {
    let (dpa, words) = (dpa()?, Vec::from_iter(1..=WORDS as u64));
    let (source, target) = (dpa.alloc::<u64>(WORDS)?, dpa.alloc::<u64>(WORDS)?);
    let host = Mmap::<u64, _>::host(dpa.device(), WORDS, Access::LOCAL)?;
    match route {
        Route::FromHost => host.write(0, &words)?,
        Route::InHeap | Route::ToHost => source.write(0, &words)?,
    }
    let start = Instant::now();
    match route {
        Route::InHeap => dpa.rpc(COPY_IN_HEAP, (target.handle(), source.handle(), COPIES))?,
        Route::FromHost => {
            dpa.rpc(COPY_THROUGH_WINDOW, (target.handle(), host.handle(), 0, COPIES))?
        }
        Route::ToHost => {
            dpa.rpc(COPY_THROUGH_WINDOW, (source.handle(), host.handle(), 1, COPIES))?
        }
    };
    let time = start.elapsed().as_secs_f64() * 1e9 / (COPIES * WORDS as u64) as f64;
    let copied = if let Route::ToHost = route { host.to_vec()? } else { target.to_vec()? };
    ensure!(copied == words, "the copy is wrong");
    Ok(time)
}

/// The nanoseconds of a round of four atomics in a kernel, and the same on the host.
fn atomic_times() -> Result<(f64, f64)> {
    let each = |start: Instant| start.elapsed().as_secs_f64() * 1e9 / ATOMIC_ROUNDS as f64;
    let (dpa, start) = (dpa()?, Instant::now());
    let digest = dpa.rpc(ATOMICS, (ATOMIC_ROUNDS,))?;
    let (ours, start) = (each(start), Instant::now());
    let expected = update_atomically(black_box(&Default::default()), ATOMIC_ROUNDS);
    ensure!(digest == expected, "the atomics have given other results");
    Ok((ours, each(start)))
}

pub fn rows(table: &mut Table) -> Result<()> {
    for (way, name) in [("from", "copy-from-host"), ("to", "copy-to-host")] {
        let work = format!("Copying a word {way} the host through a window, against the heap");
        let (ours, peer) = (|| figure(part(name, &[])), || figure(part("copy-in-heap", &[])));
        table.compare(&work, "ns", Target::AtMost(4.0), ours, peer)?;
    }
    let pairs = (0..table.rounds).map(|_| atomic_times()).collect::<Result<Vec<_>>>()?;
    table.add(
        "Four atomics, against the same loop run natively",
        "ns",
        Target::AtMost(2.0),
        &pairs,
    );
    Ok(())
}
