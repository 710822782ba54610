//! The table of results: each measurement beside its baseline, which the table calls the peer.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;

/// A row takes at least this long for each of its rounds.
const TIME_OF_A_ROUND: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

pub struct Row {
    pub work: String,
    /// What is held against the target.
    pub ratio: f64,
    /// The ratio of each round, sorted.
    pub ratios: Vec<f64>,
    pub target: Target,
}

pub struct Table {
    pub rounds: u32,
    pub rows: Vec<Row>,
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.into_iter().collect();
    figures.sort_by(f64::total_cmp);
    (figures[(figures.len() - 1) / 2] + figures[figures.len() / 2]) / 2.0
}

fn sorted_ratios(pairs: &[(f64, f64)]) -> Vec<f64> {
    let mut ratios = Vec::from_iter(pairs.iter().map(|(ours, peer)| ours / peer));
    ratios.sort_by(f64::total_cmp);
    ratios
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(limit) => write!(f, "at most {limit}"),
            Self::AtLeast(limit) => write!(f, "at least {limit}"),
        }
    }
}

impl Row {
    pub fn is_met(&self) -> bool {
        match self.target {
            Target::AtMost(limit) => self.ratio <= limit,
            Target::AtLeast(limit) => self.ratio >= limit,
        }
    }

    fn verdict(&self) -> String {
        format!("{}: {}", self.target, if self.is_met() { "met" } else { "MISSED" })
    }
}

fn format_figure(figure: f64, unit: &str) -> String {
    format!("{figure:.*} {unit}", if figure < 100.0 && figure.fract() != 0.0 { 2 } else { 0 })
}

fn print_row(work: &str, figures: [f64; 2], unit: &str, ratio: f64, ratios: &[f64], verdict: &str) {
    let [ours, peer] = figures.map(|figure| format_figure(figure, unit));
    let (low, high) = (ratios[0], ratios[ratios.len() - 1]);
    println!("| {work} | {ours} | {peer} | {ratio:.2} | {low:.2} to {high:.2} | {verdict} |");
}

impl Table {
    pub fn new(rounds: u32) -> Self {
        println!("| Work | Ours | Peer | Ratio | Spread | Target |\n|---|---|---|---|---|---|");
        Self { rounds, rows: Vec::new() }
    }

    /// Measures the two sides in turn.
    pub fn measure(
        &self,
        ours: impl Fn() -> Result<f64>,
        peer: impl Fn() -> Result<f64>,
    ) -> Result<Vec<(f64, f64)>> {
        // A short pair is repeated, since one disturbance from another program could decide it.
        let (start, mut pairs) = (Instant::now(), Vec::new());
        while pairs.len() < self.rounds as usize || start.elapsed() < TIME_OF_A_ROUND * self.rounds
        {
            pairs.push((ours()?, peer()?));
        }
        Ok(pairs)
    }

    /// Measures the two sides, and [adds](Self::add) their row.
    pub fn compare(
        &mut self,
        work: &str,
        unit: &str,
        target: Target,
        ours: impl Fn() -> Result<f64>,
        peer: impl Fn() -> Result<f64>,
    ) -> Result<()> {
        self.add(work, unit, target, &self.measure(ours, peer)?);
        Ok(())
    }

    /// Prints the median of each side, and the median and the range of the rounds' own ratios.
    pub fn add(&mut self, work: &str, unit: &str, target: Target, pairs: &[(f64, f64)]) {
        let ratios = sorted_ratios(pairs);
        let row = Row { work: work.into(), ratio: median(ratios.iter().copied()), ratios, target };
        let (ours, peer): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        self.print(row, [median(ours), median(peer)], unit);
    }

    /// As [`add`](Self::add), but compares each side's shortest time. That is for a peer whose time
    /// depends on luck, such as which two cores it gets.
    pub fn add_best(&mut self, work: &str, unit: &str, target: Target, pairs: &[(f64, f64)]) {
        let shorter = |a: (f64, f64), b: &(f64, f64)| (a.0.min(b.0), a.1.min(b.1));
        let (ours, peer) = pairs.iter().fold(pairs[0], shorter);
        let row =
            Row { work: work.into(), ratio: ours / peer, ratios: sorted_ratios(pairs), target };
        self.print(row, [ours, peer], unit);
    }

    /// As [`add`](Self::add), for a row that has no target. It is left out of the chart.
    pub fn show(&self, work: &str, unit: &str, pairs: &[(f64, f64)]) {
        let ratios = sorted_ratios(pairs);
        let (ours, peer): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        print_row(
            work,
            [median(ours), median(peer)],
            unit,
            median(ratios.iter().copied()),
            &ratios,
            "none",
        );
    }

    fn print(&mut self, row: Row, figures: [f64; 2], unit: &str) {
        print_row(&row.work, figures, unit, row.ratio, &row.ratios, &row.verdict());
        self.rows.push(row);
    }

    /// A figure that has a limit of its own, and no peer. It is left out of the chart unless it fails.
    pub fn limit(&mut self, work: &str, unit: &str, maximum: f64, figure: f64) {
        let row = Row {
            work: work.into(),
            ratio: figure,
            ratios: vec![figure],
            target: Target::AtMost(maximum),
        };
        println!("| {work} | {} | | | | {} |", format_figure(figure, unit), row.verdict());
        if !row.is_met() {
            self.rows.push(row);
        }
    }
}
