//! Transparent huge pages.
#![allow(unsafe_code, reason = "a system call")]

/// The size of a huge page, where ordinary ones have 4 KiB.
pub const HUGE_PAGE: usize = 2 << 20;

/// Asks the system to back a range with huge pages when it is first touched. The system may decline.
pub fn prefer_huge_pages(start: *mut u8, len: usize) {
    // SAFETY: this advice changes no memory and no mapping, and the system checks the range.
    unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
}
