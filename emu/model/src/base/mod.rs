//! What every layer builds on: handles, errors, settings, the lock's protocol and the observer.

#[macro_use]
mod error;
#[macro_use]
pub mod report;

mod any_cell;
pub mod checksum;
pub mod clock;
pub mod inject;
pub mod lock;
pub mod observe;
pub mod os;
pub mod prelude;
mod settings;
mod stall_report;
mod table;
mod users;

pub use any_cell::AnyCell;
pub use error::{Error, ErrorKind, Result};
pub use os::Identity;
pub use settings::{Settings, Side, WATCHDOG_WARNING, full_pci_address, settings};
pub use stall_report::{Cause, StallReport};
pub(crate) use table::objects;
pub use table::{Id, Object, Table, name_of_handle};
pub use users::{Use, Users};

/// The most entries of any queue.
pub const MAX_QUEUE: u32 = 1 << 22;

/// DOCA rounds the size of a queue up to a power of two.
pub fn queue_size(wanted: u32) -> Result<u32> {
    if (1..=MAX_QUEUE).contains(&wanted) {
        return Ok(wanted.next_power_of_two());
    }
    let why = format!("a queue of {wanted} entries was asked for: it may have 1 to {MAX_QUEUE}");
    Err(ErrorKind::InvalidValue.because(why))
}

/// Property tests try the same cases in every run.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases: 4000, rng_seed, ..Default::default() }
}
