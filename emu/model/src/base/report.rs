//! Messages on standard error, and the exit status of a run in strict mode.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{os, settings};

/// Prints a formatted warning.
macro_rules! warn {
    ($($text:tt)+) => { $crate::base::report::warn(format_args!($($text)+)) };
}

/// Reports a formatted [`finding`].
macro_rules! finding {
    ($($text:tt)+) => { $crate::base::report::finding(format_args!($($text)+)) };
}

/// The exit status of a run that strict mode fails: `EX_SOFTWARE`.
const FAILED: i32 = 70;
/// Past this many different findings, more would only bury the first.
const MOST_SHOWN: usize = 100;

static MISTAKES: AtomicUsize = AtomicUsize::new(0);

pub fn is_strict() -> bool {
    settings().is_ok_and(|settings| settings.is_strict)
}

/// Tells the user something that no return value can.
#[cold]
pub fn print(severity: &str, text: impl Display) {
    // With standard error closed, there is nobody left to tell.
    let _ = std::io::stderr().write_all(format!("dpa-emu: {severity}: {text}\n").as_bytes());
}

pub fn warn(text: impl Display) {
    print("warning", text);
}

/// Reports a mistake of the program's, with the seed that would show it again. It fails a strict run.
#[cold]
pub fn mistake(severity: &str, text: &str) {
    MISTAKES.fetch_add(1, Relaxed);
    let seed = settings().ok().and_then(|settings| settings.seed);
    let replay = seed.map(|seed| format!("\n    DPA_EMU_SEED={seed} replays this run"));
    print(severity, format_args!("{text}{}", replay.unwrap_or_default()));
}

/// Reports a mistake that the program survives, unless it has been reported already.
#[cold]
pub fn finding(text: impl Display) {
    let text = text.to_string();
    if is_new(&text) {
        mistake(if is_strict() { "strict" } else { "warning" }, &text);
    }
}

/// Reports, once, a hazard known only from one card owner's report. It does not fail the run.
#[cold]
pub fn caution(text: String) {
    if is_new(&text) {
        print("caution", text);
    }
}

fn is_new(text: &str) -> bool {
    static SHOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut shown = SHOWN.lock();
    shown.len() < MOST_SHOWN && shown.insert(text.into())
}

/// Ends the process if strict mode has reported a mistake.
pub fn exit_if_findings() {
    let count = MISTAKES.load(Relaxed);
    if count > 0 && is_strict() {
        let reports = if count == 1 { "report" } else { "reports" };
        print("strict", format_args!("the run fails, for the {count} {reports} above"));
        os::exit_now(FAILED);
    }
}
