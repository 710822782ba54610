//! The host feeds a DPA thread through a ring in its own memory. `docs/kernels.md` is its guide.

use std::time::Duration;

use anyhow::{Result, ensure};
use doca::{Access, Device, Dpa, Mmap};
use kernels::ring::{CONSUME, Digest, Ring};

const CAPACITY: u64 = 1024;
/// It divides the capacity, so no batch wraps around.
const BATCH: u64 = 128;
const ITEMS: u64 = 400 * BATCH;
const LIMIT: Duration = Duration::from_secs(30);

fn main() -> Result<()> {
    let device = Device::first_with_dpa()?;
    let dpa = Dpa::new(&device, kernels::APP)?;
    let items = Mmap::host(&device, CAPACITY as usize, Access::LOCAL)?;
    let (produced, consumed) = (dpa.event_for_kernels()?, dpa.event_for_host()?);
    let thread = dpa.thread(CONSUME, Digest::default())?;
    thread.run(&Ring {
        items: thread.lend(&items),
        produced: thread.lend(&produced),
        consumed: thread.lend(&consumed),
    })?;

    let mut expected = Digest::default();
    for first in (0..ITEMS).step_by(BATCH as usize) {
        consumed.wait_until(|count| first + BATCH - count <= CAPACITY, LIMIT)?;
        let batch = [(); BATCH as usize].map(|()| fastrand::u64(..));
        batch.iter().for_each(|&item| expected.add(item));
        items.write((first % CAPACITY) as usize, &batch)?;
        produced.set(first + BATCH)?;
        thread.wake()?;
    }
    consumed.wait_gt(ITEMS - 1, LIMIT)?;
    ensure!(thread.local()? == expected, "the thread has read other items");
    println!("the thread read {ITEMS} items, as the host wrote them");
    Ok(())
}
