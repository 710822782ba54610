//! Bytes that other threads may be using.
#![allow(unsafe_code, reason = "copies to and from guest memory")]

mod copy;

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

/// A view of bytes that other threads may read and write at any time, so they are only ever copied.
#[doc(alias = "VolatileSlice")]
///
/// A copy that races with a writer gets some mix of old and new bytes, as a DMA engine would.
/// A copy of 1, 2, 4 or 8 bytes that is aligned to its size is never torn.
#[derive(Clone, Copy, Debug)]
pub struct Shared<'a>(&'a [AtomicU8]);

impl<'a> Shared<'a> {
    /// No bytes.
    pub const EMPTY: Self = Self(&[]);

    /// Views `len` bytes at `start`.
    ///
    /// # Safety
    /// The bytes must stay mapped for `'a`, and be writable if the view is written to. Other code
    /// that accesses them at the same time as the view must do so atomically.
    #[inline]
    pub unsafe fn from_raw(start: *mut u8, len: usize) -> Self {
        if len == 0 {
            return Self::EMPTY;
        }
        // SAFETY: the caller guarantees the range, and `AtomicU8` has the layout of `u8`.
        Self(unsafe { std::slice::from_raw_parts(start.cast(), len) })
    }

    /// The number of bytes.
    #[inline]
    pub fn len(self) -> usize {
        self.0.len()
    }

    /// Whether there are no bytes.
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The `len` bytes at `offset`, if they are all inside.
    #[inline]
    pub fn part(self, offset: usize, len: usize) -> Option<Self> {
        self.0.get(offset..offset.checked_add(len)?).map(Self)
    }

    /// The address of the first byte, for a system call that reads or fills the view.
    #[inline]
    pub fn as_ptr(self) -> *mut u8 {
        self.0.as_ptr().cast::<u8>().cast_mut()
    }

    /// Copies `source` over the first bytes. The two may overlap.
    ///
    /// # Panics
    /// If `source` is longer than the view.
    #[inline]
    pub fn copy_from(self, source: Shared<'_>) {
        assert!(source.len() <= self.len());
        // Most small messages are one word, and a call would cost more than the copy.
        if let (Some(from), Some(to)) = (source.word(), self.part(0, 8).and_then(Self::word)) {
            return to.store(from.load(Relaxed), Relaxed);
        }
        // SAFETY: both views hold that many bytes, and `copy` allows for other threads that use them.
        unsafe { copy::between(source.as_ptr(), self.as_ptr(), source.len()) }
    }

    /// Fills `target` from the view's first bytes.
    ///
    /// # Panics
    /// If `target` is longer than the view.
    pub fn read(self, target: &mut [u8]) {
        assert!(target.len() <= self.len());
        // SAFETY: the view holds that many bytes, `copy` allows for its writers, and `target` is exclusive.
        unsafe { copy::read(self.as_ptr(), target.as_mut_ptr(), target.len()) }
    }

    /// Copies `source` over the first bytes of the view.
    ///
    /// # Panics
    /// If `source` is longer than the view.
    pub fn write(self, source: &[u8]) {
        assert!(source.len() <= self.len());
        // SAFETY: the view holds that many bytes, `copy` allows for its users, and `source` cannot change.
        unsafe { copy::write(source.as_ptr(), self.as_ptr(), source.len()) }
    }

    /// Sets every byte.
    pub fn fill(self, byte: u8) {
        // SAFETY: the range is the view's own, and `copy` allows for other threads that use it.
        unsafe { copy::fill(self.as_ptr(), byte, self.len()) }
    }

    /// A copy of the bytes.
    pub fn to_vec(self) -> Vec<u8> {
        let mut copy = Vec::new();
        self.append_to(&mut copy);
        copy
    }

    /// Appends the bytes to `target`.
    #[inline]
    pub fn append_to(self, target: &mut Vec<u8>) {
        target.reserve(self.len());
        // SAFETY: the room has been reserved, and is filled before it is counted. `copy` allows for
        // the view's writers.
        unsafe {
            copy::read(self.as_ptr(), target.as_mut_ptr().add(target.len()), self.len());
            target.set_len(target.len() + self.len());
        }
    }

    /// The view as one atomic word, if it is 8 bytes long and aligned.
    #[inline(always)]
    pub fn word(self) -> Option<&'a AtomicU64> {
        self.words().map(|[word]| word)
    }

    /// The view as `N` atomic words, if it is that long and aligned.
    #[inline(always)]
    pub fn words<const N: usize>(self) -> Option<&'a [AtomicU64; N]> {
        let words = self.as_ptr().cast::<[AtomicU64; N]>();
        // SAFETY: size and alignment are checked, and the bytes live for `'a`.
        (self.len() == 8 * N && words.is_aligned()).then(|| unsafe { &*words })
    }
}
