//! The table of results: each measurement beside its baseline, which the table calls the peer.

use std::fmt;

use anyhow::Result;

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

pub struct Row {
    pub work: String,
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

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(limit) => write!(f, "at most {limit}"),
            Self::AtLeast(limit) => write!(f, "at least {limit}"),
        }
    }
}

impl Row {
    pub fn ratio(&self) -> f64 {
        median(self.ratios.iter().copied())
    }

    pub fn is_met(&self) -> bool {
        match self.target {
            Target::AtMost(limit) => self.ratio() <= limit,
            Target::AtLeast(limit) => self.ratio() >= limit,
        }
    }

    fn verdict(&self) -> String {
        format!("{}: {}", self.target, if self.is_met() { "met" } else { "MISSED" })
    }
}

fn format_figure(figure: f64, unit: &str) -> String {
    format!("{figure:.*} {unit}", if figure < 100.0 && figure.fract() != 0.0 { 2 } else { 0 })
}

impl Table {
    pub fn new(rounds: u32) -> Self {
        println!("| Work | Ours | Peer | Ratio | Spread | Target |\n|---|---|---|---|---|---|");
        Self { rounds, rows: Vec::new() }
    }

    /// Measures the two sides in turn.
    pub fn compare(
        &mut self,
        work: &str,
        unit: &str,
        target: Target,
        ours: impl Fn() -> Result<f64>,
        peer: impl Fn() -> Result<f64>,
    ) -> Result<()> {
        let pairs = (0..self.rounds).map(|_| Ok((ours()?, peer()?))).collect::<Result<Vec<_>>>()?;
        self.add(work, unit, target, &pairs);
        Ok(())
    }

    /// Prints the median of each side, and the median and the range of the rounds' own ratios.
    pub fn add(&mut self, work: &str, unit: &str, target: Target, pairs: &[(f64, f64)]) {
        let mut ratios: Vec<_> = pairs.iter().map(|(ours, peer)| ours / peer).collect();
        ratios.sort_by(f64::total_cmp);
        let (low, high) = (ratios[0], ratios[ratios.len() - 1]);
        let row = Row { work: work.into(), ratios, target };
        let ours = format_figure(median(pairs.iter().map(|&(ours, _)| ours)), unit);
        let peer = format_figure(median(pairs.iter().map(|&(_, peer)| peer)), unit);
        println!(
            "| {work} | {ours} | {peer} | {:.2} | {low:.2} to {high:.2} | {} |",
            row.ratio(),
            row.verdict()
        );
        self.rows.push(row);
    }

    /// A figure that has a limit of its own, and no peer. It is left out of the chart unless it fails.
    pub fn limit(&mut self, work: &str, unit: &str, maximum: f64, figure: f64) {
        let row = Row { work: work.into(), ratios: vec![figure], target: Target::AtMost(maximum) };
        println!("| {work} | {} | | | | {} |", format_figure(figure, unit), row.verdict());
        if !row.is_met() {
            self.rows.push(row);
        }
    }
}
