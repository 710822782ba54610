//! The device as a whole: the one lock, and the table of operations through which it drives any library.

mod contexts;
mod library;
mod state;
mod waits;

pub use contexts::{progress, start_context, stop_context};
pub use library::{Libraries, Library, LibraryId, Reported, Start, SubmitError};
pub use state::{
    Core, Guard, State, has_pending, lock_state, run_pending, try_lock_at_exit, with_library,
};
pub use waits::{Awaited, Wait, WaitKind, Waits};
