//! What a profile counts.

use std::ops::{AddAssign, Index, IndexMut};

macro_rules! events {
    ($($variant:ident = $short:literal, $key:literal: $meaning:literal;)*) => {
        /// Something that is counted for each line. These are the file's columns, in order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Event {
            $(#[doc = $meaning] $variant,)*
        }

        impl Event {
            /// Every event.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in a profile.
            pub fn name(self) -> &'static str {
                [$($short),*][self as usize]
            }

            /// Its key in JSON.
            pub fn key(self) -> &'static str {
                [$($key),*][self as usize]
            }

            /// What it counts.
            pub fn meaning(self) -> &'static str {
                [$($meaning),*][self as usize]
            }
        }
    };
}

events! {
    Instructions = "Ir", "instructions": "Instructions";
    TakenBranches = "Taken", "taken_branches": "Conditional branches that were taken";
    Jumps = "Jump", "jumps": "Jumps, calls and returns";
    Multiplies = "Mul", "multiplies": "Multiplications";
    Divides = "Div", "divides": "Divisions and remainders";
    StackLoads = "LdStack", "stack_loads": "Loads from the stack";
    HeapLoads = "LdHeap", "heap_loads": "Loads from the heap";
    StaticLoads = "LdStatic", "static_loads": "Loads from statics";
    ConstantLoads = "LdConst", "constant_loads": "Loads from constants";
    WindowLoads = "LdWindow", "window_loads": "Loads through a window";
    StackStores = "StStack", "stack_stores": "Stores to the stack";
    HeapStores = "StHeap", "heap_stores": "Stores to the heap";
    StaticStores = "StStatic", "static_stores": "Stores to statics";
    WindowStores = "StWindow", "window_stores": "Stores through a window";
    Atomics = "Atomic", "atomics": "Atomic instructions";
    WindowFetches = "WinFetch", "window_fetches": "Lines fetched through a window";
    WindowRefetches = "WinRefetch", "window_refetches": "Fetches of a line that was among the last 32 in the same call";
    WindowWriteBacks = "WinWriteBack", "window_write_backs": "Lines written back through a window";
    WindowSwitches = "WinSwitch", "window_switches": "Accesses to another mmap than the last";
    Fences = "Fence", "fences": "Fences, write-backs and invalidations";
    DeviceCalls = "Call", "device_calls": "Device calls of all kinds";
    Posts = "Post", "posts": "Device calls that post work, notify or update a sync event";
    ComchCopies = "Copy", "comch_copies": "Device calls that post a Comch copy";
    Logs = "Log", "logs": "Device calls that log or print";
    PreviousWaits = "Wait1", "waits_for_previous": "Uses of the previous instruction's result";
    SecondWaits = "Wait2", "waits_for_second": "Uses of the result of the instruction before that";
    LoadWaits = "WaitLd", "waits_for_load": "Loads whose result is used within three instructions";
    MultiplyWaits = "WaitMul", "waits_for_multiply": "Multiplications whose result is used within three instructions";
    FirstLoads = "LdFirst", "first_loads": "Loads of a line that no kernel has used yet (modelled)";
    L2Loads = "LdL2", "l2_loads": "Loads that L2 serves (modelled)";
    L3Loads = "LdL3", "l3_loads": "Loads that L3 serves (modelled)";
    DdrLoads = "LdDdr", "ddr_loads": "Loads that miss every cache (modelled)";
    L2Stores = "StL2", "l2_stores": "Stores to a line in L2 (modelled)";
    L3Stores = "StL3", "l3_stores": "Stores to a line in L3, or to a new one (modelled)";
    DdrStores = "StDdr", "ddr_stores": "Stores that miss every cache (modelled)";
}

/// A count of each [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts([u64; Event::ALL.len()]);

impl Default for Counts {
    fn default() -> Self {
        Self([0; _])
    }
}

impl<const N: usize> From<[(Event, u64); N]> for Counts {
    fn from(pairs: [(Event, u64); N]) -> Self {
        let mut counts = Self::default();
        pairs.into_iter().for_each(|(event, count)| counts[event] = count);
        counts
    }
}

impl Index<Event> for Counts {
    type Output = u64;

    fn index(&self, event: Event) -> &u64 {
        &self.0[event as usize]
    }
}

impl IndexMut<Event> for Counts {
    fn index_mut(&mut self, event: Event) -> &mut u64 {
        &mut self.0[event as usize]
    }
}

impl AddAssign<&Self> for Counts {
    fn add_assign(&mut self, other: &Self) {
        std::iter::zip(&mut self.0, other.0)
            .for_each(|(sum, more)| *sum = sum.saturating_add(more));
    }
}

impl<'a> std::iter::Sum<&'a Self> for Counts {
    fn sum<I: Iterator<Item = &'a Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|counts| sum += counts);
        sum
    }
}

/// The columns of a line of a profile, without the zeros at its end.
impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let last = self.0.iter().rposition(|&count| count != 0).unwrap_or(0);
        write!(f, "{}", self.0[0])?;
        self.0[1..=last].iter().try_for_each(|count| write!(f, " {count}"))
    }
}
