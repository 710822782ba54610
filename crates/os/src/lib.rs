//! Operating-system helpers that the crates of dpa-rs share.

mod event_fd;
mod huge_pages;
mod library;
mod signals;

pub use event_fd::EventFd;
pub use huge_pages::{HUGE_PAGE, prefer_huge_pages};
pub use library::own_library;
pub use signals::{spawn_without_signals, with_signals_blocked};
