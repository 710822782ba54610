//! A profile's summary and the table of costs, for people.

use dpa_profile::{CYCLES_PER_MICROSECOND, Costs, Line};
use serde_json::json;

use super::baseline::Change;
use super::summary::{EntryRow, Range, Spent, Summary};
use crate::program::Format;

const PARTIAL: &str =
    "This profile is partial: its program is still running, or ended without exiting.";

/// Aligns the columns: those of `numbers` to the right, and the others to the left.
fn table<const N: usize>(
    heads: [&str; N],
    numbers: std::ops::Range<usize>,
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows = Vec::from_iter([heads.map(String::from)].into_iter().chain(rows));
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            if numbers.contains(&column) {
                format!("{cell:>width$}")
            } else {
                format!("{cell:width$}")
            }
        });
        Vec::from_iter(cells).join("  ").trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}

/// Two or three digits, since an estimate has no more.
fn rounded(number: f64) -> String {
    let units = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (size, unit) = units.into_iter().find(|&(size, _)| number >= size).unwrap_or((1.0, ""));
    let digits = match number / size {
        ..1.0 => 2,
        ..10.0 => 1,
        _ => 0,
    };
    format!("{:.digits$}{unit}", number / size)
}

fn range(Range { low, high }: Range, divisor: f64) -> String {
    format!("{} to {}", rounded(low as f64 / divisor), rounded(high as f64 / divisor))
}

fn cycles(spent: &Spent) -> String {
    range(spent.estimated_cycles, 1.0) + if spent.is_estimate_narrowed { "*" } else { "" }
}

fn time_of_a_call(Range { low, high }: Range, calls: u64) -> String {
    let microsecond = CYCLES_PER_MICROSECOND * calls as f64;
    let units = [(1e6, "s"), (1e3, "ms")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| low as f64 >= size * microsecond).unwrap_or((1.0, "us"));
    format!("{} {unit}", range(Range { low, high }, size * microsecond))
}

fn entry(row: &EntryRow) -> [String; 6] {
    let shared = row.shared_core.as_ref().map(|shared| {
        format!(
            "{} for each of {}",
            time_of_a_call(shared.estimated_cycles, row.calls),
            shared.threads
        )
    });
    [
        row.name.clone(),
        row.calls.to_string(),
        row.spent.instructions.to_string(),
        cycles(&row.spent),
        time_of_a_call(row.spent.estimated_cycles, row.calls),
        shared.unwrap_or_default(),
    ]
}

/// The text of a line. Rust's paths are relative to the workspace, which is here or above.
fn source_of(Line { file, line }: &Line) -> Option<String> {
    let here = std::env::current_dir().ok()?;
    let path = here.ancestors().map(|folder| folder.join(&**file)).find(|path| path.is_file())?;
    let bytes = std::fs::read(path).ok()?;
    let text =
        String::from_utf8_lossy(&bytes).lines().nth(line.checked_sub(1)? as usize)?.trim().into();
    Some(text)
}

fn change(Change { name, before, after, growth_percent }: &Change) -> [String; 4] {
    let [before, after] =
        [before, after].map(|count| count.map_or("not run".into(), |it| format!("{it:.1}")));
    [name.clone(), before, after, growth_percent.map(|it| format!("{it:+.2}%")).unwrap_or_default()]
}

pub fn summary(summary: &Summary, top: usize) -> String {
    if summary.entries.is_empty() {
        return if summary.is_partial { PARTIAL } else { "No kernel has run." }.into();
    }
    let share =
        |count: u64| format!("{:.1}%", 100.0 * count as f64 / summary.instructions.max(1) as f64);
    let functions =
        summary.functions.iter().filter(|row| row.spent.instructions > 0).take(top).map(|row| {
            let name = format!("{}{}", row.name, if row.inlined { " (inlined)" } else { "" });
            let count = row.spent.instructions;
            [count.to_string(), share(count), share(row.instructions_with_callees), name]
        });
    let lines = summary.lines.iter().take(top).map(|row| {
        let (count, cycles) = (row.spent.instructions, cycles(&row.spent));
        [
            count.to_string(),
            share(count),
            cycles,
            row.line.to_string(),
            source_of(&row.line).unwrap_or_default(),
        ]
    });
    let heads =
        ["entry", "calls", "instructions", "estimated cycles", "a call, alone", "sharing a core"];
    let mut parts = vec![
        table(heads, 1..5, summary.entries.iter().map(entry)),
        table(["instructions", "share", "with callees", "function"], 0..3, functions),
        table(["instructions", "share", "estimated cycles", "line", ""], 0..3, lines),
    ];
    let of_each_kind =
        summary.hints.chunk_by(|a, b| a.kind == b.kind).flat_map(|hints| hints.iter().take(top));
    let hints = Vec::from_iter(
        of_each_kind.map(|it| format!("costly: {}: {} {}", it.line, it.count, it.advice)),
    );
    parts.extend((!hints.is_empty()).then(|| hints.join("\n")));
    parts.extend(summary.baseline.iter().map(|changes| {
        table(
            ["instructions a call", "baseline", "now", "change"],
            1..4,
            changes.iter().map(change),
        )
    }));
    let mut notes = format!(
        "Instructions are exact. {}\n`cargo dpa profile --costs` names each source.",
        summary.estimate
    );
    let shown = summary.entries.iter().map(|row| &row.spent);
    if shown
        .chain(summary.lines.iter().take(top).map(|row| &row.spent))
        .any(|it| it.is_estimate_narrowed)
    {
        notes += "\n* The public figures also allow times somewhat outside this range.";
    }
    parts.push(notes);
    parts.extend(summary.is_partial.then(|| PARTIAL.into()));
    parts.join("\n\n")
}

pub fn costs(costs: &Costs, format: Format) -> String {
    if format == Format::Json {
        let rows = costs
            .all()
            .map(|it| json!({"name": it.name, "cycles": it.cycles, "source": it.source}));
        return json!({"costs": Vec::from_iter(rows)}).to_string();
    }
    let rows = costs.all().map(|cost| {
        let separator = if cost.cycles.len() == 2 { " to " } else { ", " };
        let cycles = Vec::from_iter(cost.cycles.iter().map(f64::to_string));
        [cost.name.into(), cycles.join(separator), cost.source.into()]
    });
    table(["cost", "cycles", "source"], 1..2, rows)
        + "\n\nThree figures are those of three readings of the pipeline. We have checked none on a card."
}
