//! A global allocator for kernels, on memory that the host gives.

/// Lets the crate's kernels use `alloc`: `Vec`, `Box`, `BTreeMap` and the rest. It needs the feature
/// `alloc`.
///
/// It defines the global allocator and the constant `ARENA`. Before a kernel allocates, the host
/// calls `dpa.give_arena(ARENA, bytes)`. All threads share the arena, under a
/// [`SpinLock`](crate::SpinLock). An allocation that does not fit panics, unless it comes from a call
/// such as `try_reserve`.
///
/// Let a thread that allocates return `Next::finish()` before the host drops it. Otherwise its state is
/// never freed, and if it is stopped in the middle of an allocation, the lock is never released.
///
/// ```
/// extern crate alloc;
///
/// dpa_device::arena!();
///
/// #[dpa_device::rpc]
/// pub fn sum_of_squares(count: u64) -> u64 {
///     let squares: alloc::vec::Vec<u64> = (0..count).map(|number| number * number).collect();
///     squares.iter().sum()
/// }
/// # fn main() { assert_eq!(sum_of_squares(4), 14); }
/// ```
#[macro_export]
macro_rules! arena {
    () => {
        mod __dpa_rs_arena {
            #[cfg(target_os = "none")]
            #[global_allocator]
            static ALLOCATOR: $crate::__private::Allocator = $crate::__private::Allocator;

            /// The entry that `Dpa::give_arena` takes.
            #[$crate::rpc]
            pub fn dpa_rs_arena(_memory: $crate::DevSlice<u8>) {
                #[cfg(target_os = "none")]
                $crate::__private::give_arena(_memory);
            }
        }

        #[cfg(not(target_os = "none"))]
        pub use __dpa_rs_arena::DPA_RS_ARENA as ARENA;
    };
}

#[cfg(target_os = "none")]
#[allow(unsafe_code, reason = "an allocator hands out raw memory")]
pub mod allocator {
    use core::alloc::{GlobalAlloc, Layout};
    use core::cell::UnsafeCell;
    use core::ptr::NonNull;

    use linked_list_allocator::Heap;

    use crate::{DevSlice, SpinLock};

    struct Arena {
        lock: SpinLock,
        heap: UnsafeCell<Heap>,
    }

    // SAFETY: the heap is used only under the lock.
    unsafe impl Sync for Arena {}

    fn with_heap<R>(call: impl FnOnce(&mut Heap) -> R) -> R {
        static ARENA: Arena = Arena { lock: SpinLock::new(), heap: UnsafeCell::new(Heap::empty()) };
        let _guard = ARENA.lock.lock();
        // SAFETY: the lock is held.
        call(unsafe { &mut *ARENA.heap.get() })
    }

    /// Hands the allocator its memory, once.
    pub fn give_arena(memory: DevSlice<u8>) {
        with_heap(|heap| {
            assert!(heap.size() == 0, "the context has an arena already");
            // SAFETY: the host gives this memory to nothing else, and frees it with the context.
            unsafe { heap.init(memory.address() as *mut u8, memory.len()) }
        });
    }

    /// Allocates from the arena.
    pub struct Allocator;

    // SAFETY: the heap hands out each byte of the arena once. A panic on the DPA does not unwind.
    unsafe impl GlobalAlloc for Allocator {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            with_heap(|heap| {
                assert!(
                    heap.size() > 0,
                    "a kernel allocates before the host has called `Dpa::give_arena`"
                );
                heap.allocate_first_fit(layout).map_or(core::ptr::null_mut(), NonNull::as_ptr)
            })
        }

        unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
            // SAFETY: the caller got `start` from `alloc`, with this layout.
            with_heap(|heap| unsafe { heap.deallocate(NonNull::new_unchecked(start), layout) });
        }
    }
}
