//! The result.

use std::fmt;
use std::time::Duration;

use doca::Dpa;
use dpa_kernels::ping_pong::CYCLES_PER_SECOND;
use dpa_kernels::ping_pong::histogram::{BUCKETS, middle};

use super::options::{Language, Mode, Options};
use super::setup::Pair;
use crate::program::device_name;

/// Round-trip times in nanoseconds, from the device's cycle counter.
#[derive(Clone, Copy, Debug, serde::Serialize)]
struct Times {
    min: f64,
    p50: f64,
    p99: f64,
    max: f64,
}

/// What `--format json` prints. A figure that was not measured is null.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Report {
    pub(super) device: Option<String>,
    rdma_device: Option<String>,
    emulated: bool,
    kernel: Language,
    mode: Mode,
    iterations: u64,
    size: u64,
    pairs: u64,
    pub(super) ping_received: u64,
    pub(super) pong_received: u64,
    pub(super) errors: u64,
    /// Why the run failed.
    pub error: Option<String>,
    round_trips_per_sec: Option<f64>,
    instructions_per_round_trip: Option<f64>,
    round_trip_ns: Option<Times>,
}

/// The time, in cycles, below which `share` of the samples in the histogram `counts` lie.
fn quantile(counts: &[u64], share: f64) -> u64 {
    let rank = (counts.iter().sum::<u64>() as f64 * share).ceil() as u64;
    let mut below = 0;
    middle(
        counts
            .iter()
            .take_while(|&count| {
                below += count;
                below < rank
            })
            .count(),
    )
}

impl Report {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            device: options.device.clone(),
            rdma_device: options.rdma_device.clone(),
            emulated: doca::emu::is_emulated(),
            kernel: options.kernel,
            mode: options.mode,
            iterations: options.iterations,
            size: options.size,
            pairs: options.pairs,
            ping_received: 0,
            pong_received: 0,
            errors: 0,
            error: None,
            round_trips_per_sec: None,
            instructions_per_round_trip: None,
            round_trip_ns: None,
        }
    }

    pub(super) fn add_timing(
        &mut self,
        dpa: &Dpa,
        pairs: &[Pair],
        elapsed: Duration,
    ) -> doca::Result<()> {
        let mut counts = vec![0; BUCKETS];
        let (mut min, mut max) = (u64::MAX, 0);
        for ping in pairs.iter().flat_map(Pair::sides).filter(|side| side.is_ping()) {
            let progress = ping.thread.local()?;
            (min, max) = (min.min(progress.min), max.max(progress.max));
            counts.iter_mut().zip(ping.times.to_vec()?).for_each(|(sum, count)| *sum += count);
        }
        let nanoseconds = |cycles: u64| {
            (cycles.max(min).min(max) as f64 * 1e10 / CYCLES_PER_SECOND as f64).round() / 10.0
        };
        let [min, p50, p99, max] =
            [min, quantile(&counts, 0.5), quantile(&counts, 0.99), max].map(nanoseconds);
        let round_trips = self.ping_received as f64;
        // Only ping measures round trips, so a process with only pong has no samples.
        self.round_trip_ns =
            counts.iter().any(|&count| count > 0).then_some(Times { min, p50, p99, max });
        self.round_trips_per_sec = Some(round_trips / elapsed.as_secs_f64());
        self.instructions_per_round_trip =
            doca::emu::instructions(dpa).map(|count| count as f64 / round_trips);
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, pairs, size, ping_received, pong_received, .. } = self;
        let rdma =
            self.rdma_device.as_ref().map(|name| format!(", RDMA on {name}")).unwrap_or_default();
        writeln!(
            f,
            "device      {}{rdma}",
            device_name(self.device.as_deref().unwrap_or_default())
        )?;
        let mode = format!("{:?}", self.mode).to_lowercase();
        let plural = if *pairs == 1 { "" } else { "s" };
        writeln!(f, "kernel      {kernel:?}, {mode} mode, {pairs} pair{plural}")?;
        writeln!(
            f,
            "verified    sequence and every byte of {pong_received} pings and {ping_received} pongs of {size} B"
        )?;
        write!(
            f,
            "rate        {:.0} round trips a second",
            self.round_trips_per_sec.unwrap_or_default()
        )?;
        if let Some(instructions) = self.instructions_per_round_trip {
            write!(f, ", {instructions:.0} instructions each")?;
        }
        let Some(Times { min, p50, p99, max }) = self.round_trip_ns else { return Ok(()) };
        let [min, p50, p99, max] = [min, p50, p99, max].map(|nanoseconds| nanoseconds / 1000.0);
        write!(
            f,
            "\nround trip  min {min:.2} us, p50 {p50:.2} us, p99 {p99:.2} us, max {max:.2} us"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_the_bucket_that_holds_its_rank() {
        let mut counts = vec![0; BUCKETS];
        (counts[3], counts[10], counts[20]) = (50, 49, 1);
        assert_eq!([0.5, 0.51, 0.99, 1.0].map(|share| quantile(&counts, share)), [3, 10, 10, 20]);
    }
}
