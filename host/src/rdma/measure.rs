//! Times operations: first one at a time for latency, then many at once for bandwidth.

use std::collections::VecDeque;
use std::fmt;
use std::time::Instant;

use super::requester::Requester;
use crate::program::{Failure, ProgressLine};

/// From the start of an operation until the requester knows that it has ended.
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
    let (plan, mut line, mut shown) = (requester.plan, ProgressLine::default(), Instant::now());
    let count = plan.total() / 2;
    let mut show = |done, now: Instant| {
        if (now - shown).as_millis() > 100 {
            line.show(done, plan.total(), "operations");
            shown = now;
        }
    };
    let mut times = Vec::with_capacity(count as usize);
    for done in 0..count {
        let (start, flight) = (Instant::now(), requester.begin());
        let end = requester.end(flight)?;
        times.push((end - start).as_secs_f32());
        show(done, end);
    }

    let (start, window) = (Instant::now(), (plan.window() as u64).min(count));
    let mut flights: VecDeque<_> = (0..window).map(|_| requester.begin()).collect();
    let (mut end, mut done) = (start, 0);
    while let Some(flight) = flights.pop_front() {
        end = requester.end(flight)?;
        if done + window < count {
            flights.push_back(requester.begin());
        }
        done += 1;
        show(count + done, end);
    }

    times.sort_unstable_by(f32::total_cmp);
    let microseconds = |seconds: f64| (seconds * 1e9).round() / 1e3;
    let at = |share: f64| {
        microseconds(times[((count as f64 * share).ceil() as usize).max(1) - 1].into())
    };
    let average = microseconds(times.iter().copied().map(f64::from).sum::<f64>() / count as f64);
    let (size, operations_per_sec) =
        (plan.payload.len(), count as f64 / (end - start).as_secs_f64());
    Ok(Measured {
        size,
        iterations,
        latency_us: Latency { min: at(0.0), p50: at(0.5), average, p99: at(0.99), max: at(1.0) },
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
