//! What the safe API adds to an operation.
#![allow(unsafe_code, reason = "an allocator that counts")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doca::{Access, Buf, Device, Mmap, Rdma, RdmaOptions};

use crate::run::{figure, part};
use crate::table::{Table, Target};

pub const OPERATIONS: u64 = 1_000_000;
pub const IN_FLIGHT: usize = 16;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: each call is passed on to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: `System.alloc` has the contract that the caller upholds.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: `start` came from `System.alloc` with this layout.
        unsafe { System.dealloc(start, layout) }
    }
}

pub struct WriteCost {
    /// The time of one write, with the wait for its completion.
    pub nanoseconds: f64,
    /// The heap allocations of all [`OPERATIONS`] writes.
    pub allocations: u64,
}

/// Measures RDMA writes of 8 B through the safe API.
pub fn safe_write_cost() -> Result<WriteCost> {
    let device = Device::first_with_dpa()?;
    let options = RdmaOptions::default().access(Access::all());
    let (requester, responder) = (Rdma::new(&device, options)?, Rdma::new(&device, options)?);
    let (connection, _other_end) = requester.connect_local(&responder)?;
    let memory = Mmap::<u64, _>::host(&device, 1, Access::all())?;
    let remote = Mmap::<u64, _>::import(&device, &memory.export()?)?;
    let bufs = Buf::copy_of(&device, &7u64.to_ne_bytes().repeat(IN_FLIGHT))?.into_chunks(8);
    let mut in_flight = VecDeque::from_iter(bufs.map(|buf| connection.write(buf, &remote, 0)));
    let mut write = |_| {
        let buf =
            in_flight.pop_front().context("none is in flight")?.wait(Duration::from_secs(10))?;
        in_flight.push_back(connection.write(buf, &remote, 0));
        anyhow::Ok(())
    };
    (0..1000).try_for_each(&mut write)?;
    let before = ALLOCATIONS.get();
    let start = Instant::now();
    (0..OPERATIONS).try_for_each(&mut write)?;
    let cost = WriteCost {
        nanoseconds: start.elapsed().as_secs_f64() * 1e9 / OPERATIONS as f64,
        allocations: ALLOCATIONS.get() - before,
    };
    ensure!(memory.to_vec()? == [7], "the write has not landed");
    Ok(cost)
}

pub fn rows(table: &mut Table) -> Result<()> {
    let work = "Write of 8 B by the safe API with 16 in flight, against the C ABI";
    table.compare(
        work,
        "ns",
        Target::AtMost(1.1),
        || figure(part("safe-time", &[])),
        || figure(part("c", &[])),
    )?;
    table.limit(
        "Allocations in a million of them",
        "",
        0.0,
        figure(part("safe-allocations", &[]))?,
    );
    Ok(())
}
