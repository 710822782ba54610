//! A profile's sums by entry, function and line. This is also the layout of `--format json`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use dpa_profile::{Call, Costs, Counts, Cycles, Entry, Event, Line, Profile, THREADS_PER_CORE};
use serde::Serialize;

use super::Options;
use super::baseline::Change;
use super::hints::{self, Hint};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Order {
    /// Its exact count of instructions
    Instructions,
    /// The middle of its estimated cycles
    Cycles,
}

/// Whole cycles.
#[derive(Clone, Copy, Serialize)]
pub struct Range {
    pub low: u64,
    pub high: u64,
}

impl From<Cycles> for Range {
    fn from(Cycles { low, high }: Cycles) -> Self {
        Self { low: low as u64, high: high.ceil() as u64 }
    }
}

/// What an entry, a function or a line has cost.
#[derive(Serialize)]
pub struct Spent {
    pub instructions: u64,
    /// For threads that each have a core to themselves.
    pub estimated_cycles: Range,
    pub is_estimate_narrowed: bool,
    /// Every event that has occurred.
    pub counts: BTreeMap<&'static str, u64>,
}

impl Spent {
    fn new(counts: &Counts, costs: &Costs) -> Self {
        let estimate = costs.estimate(counts);
        let all = Event::ALL.iter().map(|&event| (event.key(), counts[event]));
        Self {
            instructions: counts[Event::Instructions],
            estimated_cycles: estimate.cycles.into(),
            is_estimate_narrowed: estimate.is_narrowed,
            counts: all.filter(|&(_, count)| count > 0).collect(),
        }
    }

    fn rank(&self, order: Order) -> std::cmp::Reverse<u128> {
        std::cmp::Reverse(match order {
            Order::Instructions => self.instructions.into(),
            Order::Cycles => {
                u128::from(self.estimated_cycles.low) * u128::from(self.estimated_cycles.high)
            }
        })
    }
}

#[derive(Serialize)]
pub struct SharedCore {
    pub threads: u32,
    pub estimated_cycles: Range,
}

#[derive(Serialize)]
pub struct EntryRow {
    pub name: String,
    pub calls: u64,
    pub threads: u32,
    #[serde(flatten)]
    pub spent: Spent,
    pub shared_core: Option<SharedCore>,
}

#[derive(Serialize)]
pub struct FunctionRow {
    pub name: Arc<str>,
    /// Whether all of its calls were.
    pub inlined: bool,
    #[serde(flatten)]
    pub spent: Spent,
    pub instructions_with_callees: u64,
}

#[derive(Serialize)]
pub struct LineRow {
    #[serde(flatten)]
    pub line: Line,
    #[serde(flatten)]
    pub spent: Spent,
}

#[derive(Serialize)]
pub struct Summary {
    pub instructions: u64,
    pub is_partial: bool,
    /// What the estimates rest on.
    pub estimate: &'static str,
    pub entries: Vec<EntryRow>,
    pub functions: Vec<FunctionRow>,
    pub lines: Vec<LineRow>,
    pub hints: Vec<Hint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Vec<Change>>,
}

/// The innermost line of the program's own that `line` of the innermost frame of `stack` has run for.
pub fn own_line<'a>(stack: &'a [Call], line: &'a Line) -> &'a Line {
    match stack.iter().rposition(|call| !call.is_library) {
        Some(own) => stack.get(own + 1).map_or(line, |callee| &callee.site),
        None => line,
    }
}

fn entry_row(name: &str, entry: &Entry, costs: &Costs, threads_per_core: Option<u32>) -> EntryRow {
    let (counts, threads) =
        (entry.total(), threads_per_core.unwrap_or(entry.threads).min(THREADS_PER_CORE));
    let estimate = costs.estimate(&counts);
    let shared =
        || SharedCore { threads, estimated_cycles: estimate.sharing_a_core(threads).into() };
    EntryRow {
        name: name.into(),
        calls: entry.calls,
        threads: entry.threads,
        spent: Spent::new(&counts, costs),
        shared_core: (threads > 1).then(shared),
    }
}

fn function_rows(profile: &Profile, costs: &Costs) -> Vec<FunctionRow> {
    #[derive(Default)]
    struct Sums {
        own: Counts,
        with_callees: Counts,
        is_called: bool,
    }
    let mut functions = BTreeMap::<&Arc<str>, Sums>::new();
    for (stack, context) in profile.entries.values().flat_map(|entry| &entry.contexts) {
        let (own, call) = (context.lines.values().sum(), &stack[stack.len() - 1]);
        let sums = functions.entry(&call.function).or_default();
        sums.own += &own;
        sums.is_called |= !call.is_inlined;
        for name in BTreeSet::from_iter(stack.iter().map(|call| &call.function)) {
            functions.entry(name).or_default().with_callees += &own;
        }
    }
    let row = |(name, sums): (&Arc<str>, Sums)| FunctionRow {
        name: name.clone(),
        inlined: !sums.is_called,
        spent: Spent::new(&sums.own, costs),
        instructions_with_callees: sums.with_callees[Event::Instructions],
    };
    functions.into_iter().map(row).collect()
}

impl Summary {
    pub fn new(profile: &Profile, costs: &Costs, is_measured: bool, options: &Options) -> Self {
        let mut lines = BTreeMap::<&Line, Counts>::new();
        for (stack, line, counts) in profile.entries.values().flat_map(Entry::lines) {
            *lines.entry(own_line(stack, line)).or_default() += counts;
        }
        let entry =
            |(name, entry): (&String, _)| entry_row(name, entry, costs, options.threads_per_core);
        let line = |(line, counts): (&Line, _)| LineRow {
            line: line.clone(),
            spent: Spent::new(&counts, costs),
        };
        let mut summary = Self {
            instructions: profile.total()[Event::Instructions],
            is_partial: profile.is_partial,
            estimate: match is_measured {
                true => {
                    "Cycles are an estimate, from the costs that the probe measured on your card and a model that we have not checked on a card."
                }
                false => {
                    "Cycles are an estimate from card owners' public figures, which we have not checked on a card."
                }
            },
            entries: profile.entries.iter().map(entry).collect(),
            functions: function_rows(profile, costs),
            lines: lines.into_iter().map(line).collect(),
            hints: hints::find(profile),
            baseline: None,
        };
        summary.entries.sort_by_key(|row| row.spent.rank(options.sort));
        summary.functions.sort_by_key(|row| row.spent.rank(options.sort));
        summary.lines.sort_by_key(|row| row.spent.rank(options.sort));
        summary
    }
}
