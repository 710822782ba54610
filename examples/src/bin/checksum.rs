//! 128 DPA threads sum 32 MiB of the host's memory through an external pointer.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doca::{Access, Device, Dpa, Mmap};
use kernels::checksum::{CHECKSUM, Checksum};

const THREADS: u32 = 128;
/// Not a multiple of the threads, so that their shares differ.
const WORDS: usize = (4 << 20) + 3;

fn main() -> Result<()> {
    let device = Device::first_with_dpa()?;
    let words: Vec<u64> = std::iter::repeat_with(|| fastrand::u64(..)).take(WORDS).collect();
    let memory = Mmap::host(&device, WORDS, Access::LOCAL)?;
    memory.write(0, &words)?;

    let dpa = Dpa::new(&device, kernels::APP)?;
    let parts = dpa.alloc::<Checksum>(THREADS as usize)?;
    let start = Instant::now();
    let launch = dpa.launch(CHECKSUM, THREADS);
    launch.start((launch.lend(&memory), launch.lend(&parts)))?.wait(Duration::from_secs(60))?;
    let time = start.elapsed();
    let found = parts.to_vec()?.into_iter().fold(Checksum::default(), Checksum::then);

    let (mut sum, mut weighted) = (0u64, 0u64);
    for word in words {
        sum = sum.wrapping_add(word);
        weighted = weighted.wrapping_add(sum);
    }
    ensure!(
        (found.sum, found.weighted) == (sum, weighted),
        "the DPA has {found:x?}, and the host {sum:x} and {weighted:x}"
    );
    println!(
        "{THREADS} threads summed {WORDS} words in {time:.1?}: {sum:016x}{weighted:016x}, as the host does"
    );
    Ok(())
}
