//! Times operations: first one at a time for latency, then many at once for bandwidth.

use std::collections::VecDeque;
use std::fmt;
use std::time::Instant;

use super::requester::Requester;
use crate::program::{Failure, ProgressLine};

/// The time from posting an operation until the requester sees its completion.
#[derive(Clone, Copy, Debug, serde::Serialize)]
struct Latency {
    min: f64,
    p50: f64,
    average: f64,
    p99: f64,
    max: f64,
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Measured {
    size: usize,
    iterations: u64,
    latency_us: Latency,
    mib_per_sec: f64,
    operations_per_sec: f64,
}

pub fn run(requester: &mut Requester<'_>, iterations: u64) -> Result<Measured, Failure> {
    let plan = requester.plan;
    let mut line = ProgressLine::default();
    let mut shown = Instant::now();
    let count = plan.total() / 2;
    let mut show = |done, now: Instant| {
        if (now - shown).as_millis() > 100 {
            line.show(done, plan.total(), "operations");
            shown = now;
        }
    };
    let mut times = Vec::with_capacity(count as usize);
    for done in 0..count {
        let start = Instant::now();
        let operation = requester.post();
        let end = requester.complete(operation)?;
        times.push((end - start).as_secs_f32());
        show(done, end);
    }

    let window = (plan.window() as u64).min(count);
    let start = Instant::now();
    let mut in_flight: VecDeque<_> = (0..window).map(|_| requester.post()).collect();
    let mut end = start;
    let mut done = 0;
    while let Some(operation) = in_flight.pop_front() {
        end = requester.complete(operation)?;
        if done + window < count {
            in_flight.push_back(requester.post());
        }
        done += 1;
        show(count + done, end);
    }

    times.sort_unstable_by(f32::total_cmp);
    let microseconds = |seconds: f64| (seconds * 1e9).round() / 1e3;
    let quantile = |share: f64| {
        microseconds(times[((count as f64 * share).ceil() as usize).max(1) - 1].into())
    };
    let average = microseconds(times.iter().copied().map(f64::from).sum::<f64>() / count as f64);
    let size = plan.payload.len();
    let operations_per_sec = count as f64 / (end - start).as_secs_f64();
    Ok(Measured {
        size,
        iterations,
        latency_us: Latency {
            min: quantile(0.0),
            p50: quantile(0.5),
            average,
            p99: quantile(0.99),
            max: quantile(1.0),
        },
        mib_per_sec: operations_per_sec * size as f64 / f64::from(1 << 20),
        operations_per_sec,
    })
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Latency { min, p50, average, p99, max } = self.latency_us;
        let columns = [
            ("#bytes", self.size.to_string()),
            ("#iterations", self.iterations.to_string()),
            ("t_min[us]", format!("{min:.2}")),
            ("t_typical[us]", format!("{p50:.2}")),
            ("t_avg[us]", format!("{average:.2}")),
            ("99%[us]", format!("{p99:.2}")),
            ("t_max[us]", format!("{max:.2}")),
            ("BW[MiB/s]", format!("{:.2}", self.mib_per_sec)),
            ("MsgRate[Mpps]", format!("{:.6}", self.operations_per_sec / 1e6)),
        ];
        let (heads, values): (Vec<_>, Vec<_>) = columns
            .iter()
            .map(|(head, value)| {
                let width = head.len().max(value.len());
                (format!("{head:>width$}"), format!("{value:>width$}"))
            })
            .unzip();
        write!(f, "{}\n{}", heads.join("  "), values.join("  "))
    }
}
