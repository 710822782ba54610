//! Profiles of DPA kernels: what is counted, the file that holds it, and estimates of a card's time.
//!
//! The software device writes a [`Profile`], and `cargo dpa profile` reads it.
//!
//! ```
//! use dpa_profile::{Costs, Counts, Event};
//!
//! let counts = Counts::from([(Event::Instructions, 1000), (Event::Divides, 10)]);
//! let cycles = Costs::public(false).estimate(&counts).cycles;
//! assert!(1000.0 < cycles.low && cycles.high < 3.0 * cycles.low);
//! ```
#![forbid(unsafe_code)]

mod costs;
mod estimate;
mod event;
mod profile;
mod read;
mod timing;
mod write;

pub use costs::{CYCLES_PER_MICROSECOND, Cost, Costs, Cycles, PIPELINE_COSTS};
pub use estimate::{Estimate, THREADS_PER_CORE};
pub use event::{Counts, Event};
pub use profile::{Call, Context, Entry, Line, Profile};
pub use timing::{PROBE_FORMAT, PROBE_VERSION, Timings};

/// Why a profile or a timing file cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
