//! Points out the lines that do what is known to be costly on a card.

use std::collections::BTreeMap;

use dpa_profile::{Call, Counts, Event, Line, Profile};
use serde::Serialize;

use super::summary::own_line;

#[derive(Serialize)]
pub struct Hint {
    pub kind: &'static str,
    #[serde(flatten)]
    pub line: Line,
    pub count: u64,
    /// What is counted, and what to do about it.
    pub advice: &'static str,
}

struct Rule {
    kind: &'static str,
    count: fn(&[Call], &Counts) -> u64,
    /// A line must do it at least so often in each call of an entry, on average, to be in a loop.
    least_per_call: u64,
    advice: &'static str,
}

/// Whether a function is one of the compiler's routines for floating point, such as `__adddf3` or `__fixsfsi`.
fn is_soft_float(call: &Call) -> bool {
    let name = call.function.rsplit("::").next().unwrap_or_default();
    let operations = [
        "add",
        "sub",
        "mul",
        "div",
        "neg",
        "cmp",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
        "unord",
        "powi",
        "extend",
        "trunc",
        "fix",
        "fixuns",
        "floatsi",
        "floatdi",
        "floatti",
        "floatunsi",
        "floatundi",
        "floatunti",
    ];
    let operates_on_float =
        |rest: &str| ["sf", "df", "tf", "hf"].iter().any(|mode| rest.starts_with(mode));
    call.function.starts_with("compiler_builtins::float")
        || name.strip_prefix("__").is_some_and(|name| {
            operations.iter().filter_map(|it| name.strip_prefix(it)).any(operates_on_float)
        })
}

const RULES: [Rule; 5] = [
    Rule {
        kind: "soft_float",
        count: |stack, counts| {
            if stack.iter().any(is_soft_float) { counts[Event::Instructions] } else { 0 }
        },
        least_per_call: 0,
        advice: "instructions of soft float. The DPA has no floating-point unit: use integers or fixed point",
    },
    Rule {
        kind: "division",
        count: |stack, counts| {
            if stack.iter().any(is_soft_float) { 0 } else { counts[Event::Divides] }
        },
        least_per_call: 8,
        advice: "divisions in a loop, of about 70 cycles each. Divide by a constant or a power of two, or keep a counter",
    },
    Rule {
        kind: "polling_host_memory",
        count: |_, counts| counts[Event::WindowRefetches],
        least_per_call: 2,
        advice: "fetches that poll host memory, of about 1 us each. Have the host wake the thread, or send it a message",
    },
    Rule {
        kind: "window_switch",
        count: |_, counts| counts[Event::WindowSwitches],
        least_per_call: 2,
        advice: "switches between windows, of up to 1.7 us each. Copy in batches, or put the data in one mmap",
    },
    Rule {
        kind: "logging",
        count: |_, counts| counts[Event::Logs],
        least_per_call: 0,
        advice: "calls that log, which one owner's figures suggest can add 1 ms to a launch. Keep logging off the data path",
    },
];

pub fn find(profile: &Profile) -> Vec<Hint> {
    let mut hints = Vec::new();
    for Rule { kind, count, least_per_call, advice } in RULES {
        let mut lines = BTreeMap::<&Line, u64>::new();
        for entry in profile.entries.values() {
            let mut of_entry = BTreeMap::<&Line, u64>::new();
            for (stack, line, counts) in entry.lines() {
                let sum = of_entry.entry(own_line(stack, line)).or_default();
                *sum = sum.saturating_add(count(stack, counts));
            }
            let least = least_per_call.saturating_mul(entry.calls).max(1);
            for (line, count) in of_entry.into_iter().filter(|&(_, count)| count >= least) {
                let sum = lines.entry(line).or_default();
                *sum = sum.saturating_add(count);
            }
        }
        let start = hints.len();
        hints.extend(lines.into_iter().map(|(line, count)| Hint {
            kind,
            line: line.clone(),
            count,
            advice,
        }));
        hints[start..].sort_by_key(|hint| std::cmp::Reverse(hint.count));
    }
    hints
}
