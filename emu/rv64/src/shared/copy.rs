//! Every copy to or from memory that other threads may be using at the same time.
//!
//! `ptr::copy` on such memory is a data race: the compiler may assume that the bytes do not change,
//! and read them twice or not at all. Rust has no atomic `memcpy` yet, so this module has two
//! substitutes.
//!
//! - An aligned copy of 1, 2, 4 or 8 bytes is one relaxed atomic access, and is never torn.
//! - Any other copy calls the C library's `memmove` or `memset` through a pointer that the compiler cannot
//!   see through. It must then allow for a function that makes relaxed atomic accesses to each byte, which is
//!   all that the machine code of those two does. Such a copy may be torn at any byte.
//!
//! No copy orders other accesses. Racing accesses of different sizes, which guest code makes too, are
//! outside Rust's memory model; x86-64 and AArch64 define them.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

static MEMMOVE: unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void =
    libc::memmove;
static MEMSET: unsafe extern "C" fn(*mut c_void, c_int, usize) -> *mut c_void = libc::memset;

/// Hides a function's identity from the optimiser. Unlike `black_box`, a volatile read guarantees that.
#[inline(always)]
fn opaque<F: Copy>(function: &F) -> F {
    // SAFETY: a reference is valid for a read.
    unsafe { ptr::read_volatile(function) }
}

/// Copies `$len` bytes. If one atomic of that size fits at `$shared`, `$small` does it, with `$atomic` as the type.
macro_rules! copy {
    ($from:ident, $to:ident, $len:ident, $shared:expr, |$atomic:ident| $small:expr) => {
        if $len > 8 || !$len.is_power_of_two() || $shared & ($len - 1) != 0 {
            if $len != 0 {
                opaque(&MEMMOVE)($to.cast(), $from.cast(), $len);
            }
        } else if $len == 8 {
            type $atomic = AtomicU64;
            $small
        } else if $len == 4 {
            type $atomic = AtomicU32;
            $small
        } else if $len == 2 {
            type $atomic = AtomicU16;
            $small
        } else {
            type $atomic = AtomicU8;
            $small
        }
    };
}

/// Copies from shared memory to shared memory. The two may overlap.
///
/// # Safety
/// Both must hold `len` bytes that are only accessed atomically or through this module, and `to` must be writable.
#[inline]
pub(super) unsafe fn between(from: *mut u8, to: *mut u8, len: usize) {
    // SAFETY: the caller guarantees the ranges, and the macro has checked the alignment of both.
    unsafe {
        copy!(from, to, len, from.addr() | to.addr(), |Atomic| {
            Atomic::from_ptr(to.cast()).store(Atomic::from_ptr(from.cast()).load(Relaxed), Relaxed)
        })
    }
}

/// Copies from shared memory to the caller's own.
///
/// # Safety
/// `from` must be as in [`between`]. `to` must have room for `len` bytes that no other thread uses.
#[inline]
pub(super) unsafe fn read(from: *mut u8, to: *mut u8, len: usize) {
    // SAFETY: the caller guarantees the ranges, and the macro has checked the alignment of `from`.
    unsafe {
        copy!(from, to, len, from.addr(), |Atomic| {
            ptr::write_unaligned(to.cast(), Atomic::from_ptr(from.cast()).load(Relaxed))
        })
    }
}

/// Copies from the caller's own memory to shared memory.
///
/// # Safety
/// `from` must hold `len` bytes that no other thread writes. `to` must be as in [`between`].
#[inline]
pub(super) unsafe fn write(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller guarantees the ranges, and the macro has checked the alignment of `to`.
    unsafe {
        copy!(from, to, len, to.addr(), |Atomic| {
            Atomic::from_ptr(to.cast()).store(ptr::read_unaligned(from.cast()), Relaxed)
        })
    }
}

/// Sets `len` bytes of shared memory.
///
/// # Safety
/// `to` must be as in [`between`].
#[inline]
pub(super) unsafe fn fill(to: *mut u8, byte: u8, len: usize) {
    // SAFETY: the caller guarantees the range, and the array is long enough for `write`.
    unsafe {
        if len <= 8 {
            write([byte; 8].as_ptr(), to, len);
        } else {
            opaque(&MEMSET)(to.cast(), byte.into(), len);
        }
    }
}
