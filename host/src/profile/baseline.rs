//! Compares two profiles, entry by entry.

use std::collections::BTreeSet;

use dpa_profile::{Event, Profile};
use serde::Serialize;

/// An entry's instructions a call, in each profile in which it has run.
#[derive(Serialize)]
pub struct Change {
    pub name: String,
    pub before: Option<f64>,
    pub after: Option<f64>,
    pub growth_percent: Option<f64>,
}

pub fn compare(baseline: &Profile, profile: &Profile) -> Vec<Change> {
    let change = |name: &String| {
        let [before, after] = [baseline, profile].map(|profile| {
            let entry = profile.entries.get(name)?;
            Some(entry.total()[Event::Instructions] as f64 / entry.calls as f64)
        });
        let growth =
            before.zip(after).map(|(before, after)| 100.0 * (after - before) / before.max(1.0));
        Change { name: name.clone(), before, after, growth_percent: growth }
    };
    BTreeSet::from_iter(baseline.entries.keys().chain(profile.entries.keys()))
        .into_iter()
        .map(change)
        .collect()
}

/// Fails if an entry has grown by more than `limit` percent, or cannot be compared. A new entry passes.
pub fn check(changes: &[Change], limit: f64, is_partial: bool) -> Result<(), String> {
    let fault = |Change { name, after, growth_percent, .. }: &Change| match (after, growth_percent)
    {
        (None, _) => Some(format!("`{name}` has not run")),
        (_, Some(growth)) if *growth > limit => Some(format!("`{name}` has grown by {growth:.2}%")),
        _ => None,
    };
    match Vec::from_iter(changes.iter().filter_map(fault)) {
        _ if is_partial => Err("a profile of a program that did not exit cannot be checked".into()),
        _ if changes.iter().all(|it| it.before.is_none()) => {
            Err("the baseline has no entries".into())
        }
        faults if faults.is_empty() => Ok(()),
        faults => Err(format!(
            "against the baseline, with at most {limit}% of growth: {}",
            faults.join(", ")
        )),
    }
}
