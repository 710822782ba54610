//! Copies to and from memory that a device or a peer may use at the same moment.
//!
//! Rust has no bulk copy that may race. The other party is outside the program, as a DMA engine is,
//! so what matters is that the compiler reads and writes each byte once, and assumes nothing of it.

use std::hint::black_box;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use crate::DeviceCopy;

/// Up to this many bytes are copied by volatile accesses, an element at a time.
const SMALL: usize = 64;

/// Copies `count` elements.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`], but that a device may read or write either range.
pub(crate) unsafe fn shared_copy<T: DeviceCopy>(from: *const T, to: *mut T, count: usize) {
    if size_of::<T>() > 0 && count * size_of::<T>() <= SMALL {
        for index in 0..count {
            // SAFETY: the caller vouches for both ranges, and any bits are a `T`.
            unsafe { to.add(index).write_volatile(from.add(index).read_volatile()) };
        }
        return;
    }
    // Behind opaque pointers and between fences, the copy is neither merged, moved nor repeated.
    compiler_fence(SeqCst);
    // SAFETY: as above.
    unsafe { std::ptr::copy_nonoverlapping(black_box(from), black_box(to), count) };
    compiler_fence(SeqCst);
}
