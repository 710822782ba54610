use std::time::Duration;

use doca::{Device, Dpa, Result};
use kernels::{APP, Job, SCALE};

/// Multiplies each of `words` by `factor`, on 16 threads of the DPA.
pub fn scale(device: &Device, words: &[u64], factor: u64) -> Result<Vec<u64>> {
    let dpa = Dpa::new(device, APP)?;
    let buffer = dpa.upload(words)?;
    let launch = dpa.launch(SCALE, 16);
    // What is lent stays allocated until the kernel ends, even if the wait fails.
    let words = launch.lend(&buffer);
    let launched = launch.start((Job { words, factor },))?;
    launched.wait(Duration::from_secs(10))?;
    buffer.to_vec()
}
