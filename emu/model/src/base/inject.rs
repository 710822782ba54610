//! Failures on demand, so that a program's error paths can be tested.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Something that can be made to go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A host call fails. Calls that tear down never do.
    Call,
    /// A send arrives with its last byte changed.
    Corrupt,
    /// A send is reported done, and never arrives.
    Drop,
    /// A send gives an error completion.
    Error,
    /// A thread is told a wrong address for its local storage.
    BadPointer,
    /// A post finds its connection broken, and so does the peer.
    Disconnect,
}

const NAMES: [&str; 6] = ["call", "corrupt", "drop", "error", "bad-pointer", "disconnect"];

/// For each fault, how many more opportunities pass until it is injected, or zero.
static COUNTDOWNS: [AtomicU64; NAMES.len()] = [const { AtomicU64::new(0) }; NAMES.len()];
static IS_PLANNED: AtomicBool = AtomicBool::new(false);

/// Replaces the plan with a list such as `call:3,drop:10`: each is injected once, at its Nth opportunity.
pub fn arm(plan: &str) -> Result<(), String> {
    let mut counts = [0; NAMES.len()];
    for item in plan.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let (name, count) = item.split_once(':').unwrap_or((item, "1"));
        let fault = NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
        let (Some(fault), Ok(count @ 1..)) = (fault, count.parse()) else {
            let kinds = NAMES.join(", ");
            return Err(format!("each item must be KIND:N, with N from 1 and KIND one of {kinds}"));
        };
        counts[fault] = count;
    }
    COUNTDOWNS.iter().zip(counts).for_each(|(countdown, count)| countdown.store(count, Relaxed));
    IS_PLANNED.store(counts.iter().any(|&count| count > 0), Relaxed);
    Ok(())
}

/// Whether any fault is planned.
#[inline(always)]
pub(crate) fn is_planned() -> bool {
    IS_PLANNED.load(Relaxed)
}

impl Fault {
    /// Counts one opportunity, and says whether this is the planned one.
    #[inline(always)]
    pub fn should_inject(self) -> bool {
        let countdown = &COUNTDOWNS[self as usize];
        is_planned()
            && countdown.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1)
    }

    #[doc(hidden)]
    #[deprecated = "renamed to `should_inject`"]
    pub fn strikes(self) -> bool {
        self.should_inject()
    }
}

#[doc(hidden)]
#[deprecated = "renamed to `Fault`"]
pub use Fault as Mishap;
