//! Turns counts into a range of a card's cycles. No estimate has been checked on a card.

use crate::{Cost, Costs, Counts, Cycles};

/// The hardware threads of one of the DPA's cores.
pub const THREADS_PER_CORE: u32 = 16;
/// NVIDIA's compiler makes other code than the one whose instructions are counted.
const COMPILER_MARGIN: f64 = 0.1;
/// The readings of the pipeline differ by more than this only for the shortest loops and for chains of
/// loads. Such a range would say too little, so only its middle is kept.
const WIDEST_PIPELINE: f64 = 2.8;

/// The time that a card may take for some counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// For a thread that has its core to itself.
    pub cycles: Cycles,
    /// Whether the most extreme readings of the pipeline lie outside the range.
    pub is_narrowed: bool,
    /// How much of that time the thread keeps others off the core.
    core_busy: Cycles,
}

impl Cost {
    /// The cycles of `counts` under each alternative.
    fn of(&self, counts: &Counts) -> impl Iterator<Item = f64> {
        let count: f64 = self.events.iter().map(|&event| counts[event] as f64).sum();
        self.cycles.iter().map(move |cycles| cycles * count)
    }
}

fn span(alternatives: impl Iterator<Item = f64>) -> Cycles {
    let widen = |all: Cycles, one: f64| Cycles { low: all.low.min(one), high: all.high.max(one) };
    alternatives.fold(Cycles { low: f64::MAX, high: 0.0 }, widen)
}

impl Costs {
    /// Estimates the time of `counts`, without the time for which threads sleep or are blocked.
    pub fn estimate(&self, counts: &Counts) -> Estimate {
        let mut readings = vec![0.0; self.pipeline[0].cycles.len()];
        for cost in &self.pipeline {
            std::iter::zip(&mut readings, cost.of(counts)).for_each(|(sum, more)| *sum += more);
        }
        let Cycles { low, high } = span(readings.into_iter());
        let (low, high) = (low * (1.0 - COMPILER_MARGIN), high * (1.0 + COMPILER_MARGIN));
        let is_narrowed = high > WIDEST_PIPELINE * low;
        let excess = if is_narrowed { (high / low / WIDEST_PIPELINE).sqrt() } else { 1.0 };
        let mut cycles = Cycles { low: low * excess, high: high / excess };
        for more in self.others.iter().map(|cost| span(cost.of(counts))) {
            cycles = Cycles { low: cycles.low + more.low, high: cycles.high + more.high };
        }
        Estimate { cycles, is_narrowed, core_busy: span(self.core_issue.of(counts)) }
    }
}

/// Mean value analysis of a closed queue: each thread takes `alone`, of which `busy` is at the one core.
fn time_among(threads: u32, alone: f64, busy: f64) -> f64 {
    let (busy, mut queue, mut time) = (busy.min(alone), 0.0, alone);
    for count in (1..=threads).filter(|_| alone > 0.0) {
        let at_core = busy * (1.0 + queue);
        time = at_core + alone - busy;
        queue = f64::from(count) * at_core / time;
    }
    time
}

impl Estimate {
    /// The cycles that each of so many threads sees, if they all do the same at once on one core.
    pub fn sharing_a_core(&self, threads: u32) -> Cycles {
        let threads = threads.min(THREADS_PER_CORE);
        Cycles {
            low: time_among(threads, self.cycles.low, self.core_busy.low),
            high: time_among(threads, self.cycles.high, self.core_busy.high),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Packet hashing (gespel/Masterarbeit aacaf44) and row encoding (fardatalab/postgres-dbcomm 76830b3).
    #[test]
    fn sharing_a_core_follows_both_published_curves() {
        let hashing =
            [(1, 919), (2, 942), (3, 972), (4, 1010), (6, 1131), (8, 1320), (12, 1785), (16, 2339)];
        let encoding = [(1, 2671), (2, 2836), (4, 3363), (8, 5342), (16, 9754)];
        for (curve, tolerance) in [(&hashing[..], 0.04), (&encoding[..], 0.08)] {
            let (alone, full) = (f64::from(curve[0].1), f64::from(curve[curve.len() - 1].1));
            for &(threads, cycles) in curve {
                let error = time_among(threads, alone, full / 16.0) / f64::from(cycles) - 1.0;
                assert!(error.abs() < tolerance, "{threads} threads: {error}");
            }
        }
    }
}
