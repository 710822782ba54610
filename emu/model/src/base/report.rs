//! Messages on standard error, and the exit status of a run in strict mode.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{os, settings};

/// Prints a formatted warning, unless this place in the code has printed too many of late.
macro_rules! warn {
    ($($text:tt)+) => {{
        use $crate::base::report::RateLimit;
        static LIMIT: parking_lot::Mutex<RateLimit> = parking_lot::Mutex::new(RateLimit::new());
        $crate::base::report::warn(&LIMIT, format_args!($($text)+))
    }};
}

/// Reports a formatted [`finding`].
macro_rules! finding {
    ($($text:tt)+) => { $crate::base::report::finding(format_args!($($text)+)) };
}

/// The exit status of a run that strict mode fails: `EX_SOFTWARE`.
const FAILED: i32 = 70;
/// Past this many different reports of one grade, more would only bury the first.
const MOST_SHOWN: usize = 100;

static MISTAKES: AtomicUsize = AtomicUsize::new(0);

/// How sure it is that a card would misbehave. Reports of one grade never hide those of the other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Grade {
    Finding,
    Caution,
}

#[inline]
pub fn is_strict() -> bool {
    settings().is_ok_and(|settings| settings.is_strict)
}

/// Tells the user something that no return value can.
#[cold]
pub fn print(severity: &str, text: impl Display) {
    // With standard error closed, there is nobody left to tell.
    let _ = std::io::stderr().write_all(format!("dpa-emu: {severity}: {text}\n").as_bytes());
}

/// Lets a burst of warnings through, and then one in each interval.
pub struct RateLimit {
    shown: u32,
    last_shown: Option<Instant>,
    suppressed: u64,
}

impl RateLimit {
    const BURST: u32 = 8;
    const INTERVAL: Duration = Duration::from_secs(10);

    pub const fn new() -> Self {
        Self { shown: 0, last_shown: None, suppressed: 0 }
    }

    /// If a warning may be shown at `now`, returns the note to append to it.
    fn admit(&mut self, now: Instant) -> Option<String> {
        let is_recent = self.last_shown.is_some_and(|last| now - last < Self::INTERVAL);
        if self.shown >= Self::BURST && is_recent {
            self.suppressed += 1;
            return None;
        }
        (self.shown, self.last_shown) = (self.shown.saturating_add(1), Some(now));
        Some(match std::mem::take(&mut self.suppressed) {
            0 if self.shown == Self::BURST => {
                format!(" (more of this kind are shown once in {:?})", Self::INTERVAL)
            }
            0 => String::new(),
            count => format!(" ({count} more of this kind were not shown)"),
        })
    }
}

#[cold]
pub fn warn(limit: &Mutex<RateLimit>, text: impl Display) {
    let note = limit.lock().admit(Instant::now());
    if let Some(note) = note {
        print("warning", format_args!("{text}{note}"));
    }
}

/// Prints a warning that the caller has not printed before.
#[cold]
pub fn warn_once(text: impl Display) {
    print("warning", text);
}

/// In strict mode, prints why a call of the host's has failed. That does not fail the run.
#[cold]
pub fn explain_refusal(function: &str, why: &str) {
    if is_strict() && !os::is_forked_child() {
        warn!("{function} has failed: {why}");
    }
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
    if is_new(Grade::Finding, &text) {
        mistake(if is_strict() { "strict" } else { "warning" }, &text);
    }
}

/// Reports, once, a hazard known only from one card owner's report. It does not fail the run.
#[cold]
pub fn caution(text: String) {
    if is_new(Grade::Caution, &text) {
        print("caution", text);
    }
}

fn is_new(grade: Grade, text: &str) -> bool {
    static SHOWN: Mutex<[BTreeSet<String>; 2]> = Mutex::new([const { BTreeSet::new() }; 2]);
    let shown = &mut SHOWN.lock()[grade as usize];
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_cautions_hides_no_finding() {
        let shown = (0..1000).filter(|number| is_new(Grade::Caution, &number.to_string()));
        assert_eq!(shown.count(), MOST_SHOWN);
        assert!(is_new(Grade::Finding, "0") && !is_new(Grade::Finding, "0"));
    }

    #[test]
    fn a_flood_of_warnings_is_cut_to_a_burst_and_a_count() {
        let (mut limit, start) = (RateLimit::new(), Instant::now());
        let shown: Vec<_> = (0..1000).filter_map(|_| limit.admit(start)).collect();
        assert_eq!(shown.len(), 8);
        assert!(shown[..7].iter().all(String::is_empty) && shown[7].contains("once in 10s"));
        let later = start + RateLimit::INTERVAL;
        assert_eq!(limit.admit(later).unwrap(), " (992 more of this kind were not shown)");
        assert_eq!(limit.admit(later), None);
    }
}
