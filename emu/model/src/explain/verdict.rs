//! Findings, and the end that they put to a run in strict mode.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::error::report;
use crate::{State, os, settings};

/// The exit status of a run that strict mode fails: `EX_SOFTWARE`.
const FAILED: i32 = 70;
/// Past this many different findings, more would only bury the first.
const MOST_SHOWN: usize = 100;

static COUNT: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn is_strict() -> bool {
    settings().is_ok_and(|settings| settings.is_strict)
}

/// Reports a mistake of the program's, with the seed that would show it again.
#[cold]
pub(crate) fn blame(severity: &str, text: &str) {
    COUNT.fetch_add(1, Relaxed);
    match settings().ok().and_then(|settings| settings.seed) {
        Some(seed) => {
            report(severity, format_args!("{text}\n    DPA_EMU_SEED={seed} replays this run"))
        }
        None => report(severity, text),
    }
}

/// Reports a mistake that the program survives, unless it has been reported already.
#[cold]
pub(crate) fn finding(text: impl Display) {
    let text = text.to_string();
    if is_new(&text) {
        blame(if is_strict() { "strict" } else { "warning" }, &text);
    }
}

/// Reports, once, what rests on one owner's word. It does not fail the run.
#[cold]
pub(crate) fn caution(text: String) {
    if is_new(&text) {
        report("caution", text);
    }
}

fn is_new(text: &str) -> bool {
    static SHOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut shown = SHOWN.lock();
    shown.len() < MOST_SHOWN && shown.insert(text.into())
}

/// Ends the process if strict mode has found anything.
pub(super) fn pass_judgement() {
    let count = COUNT.load(Relaxed);
    if count > 0 && is_strict() {
        let reports = if count == 1 { "report" } else { "reports" };
        report("strict", format_args!("the run fails, for the {count} {reports} above"));
        os::exit_now(FAILED);
    }
}

impl State {
    /// What the device does when the program has run all its own clean-up.
    pub(crate) fn last_words(&mut self) {
        self.save_trace();
        let leaks = self.census().into_iter().filter(|&(_, count)| count > 0);
        let leaks: Vec<_> = leaks.map(|(kind, count)| format!("{kind} ({count})")).collect();
        if is_strict() && !leaks.is_empty() {
            finding(format_args!(
                "the program ends without destroying these: {}",
                leaks.join(", ")
            ));
        }
        pass_judgement();
    }
}
