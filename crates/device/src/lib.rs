//! The safe API for kernels that run on the DPA.
//!
//! A kernel crate is `no_std`, calls [`app!`] once, and marks its entries with [`macro@thread`],
//! [`macro@rpc`] or [`macro@kernel`]. The same crate is compiled for the host, where each entry
//! becomes a typed handle: a constant with the function's name in upper case.
//!
//! ```
//! use dpa_device::prelude::*;
//!
//! #[derive(Clone, Copy, DeviceCopy)]
//! #[repr(C)]
//! pub struct Counter {
//!     pub completion: CompletionHandle,
//!     pub seen: EventHandle,
//! }
//!
//! /// Counts completions. The host knows it as `COUNT`.
//! #[thread]
//! pub fn count(arg: &Counter) -> Next {
//!     while let Some(_element) = arg.completion.poll() {
//!         arg.seen.add(1);
//!     }
//!     Next::on(arg.completion)
//! }
//! ```
//!
//! Handles and addresses are plain numbers, good for as long as the host keeps their objects.
//! Memory that anyone else may write is read and written by copy, never through a reference.
//!
//! # Threads
//!
//! **No DOCA object is thread-safe.** Give each thread its own completion queue, RDMA context, hash
//! table and sync event, or share them under a [`SpinLock`]. Each entry writes its heap
//! stores back before it returns or sleeps, so the host's copies then see them.
//!
//! # What is trusted
//!
//! Kernels and their arguments are trusted, as a device driver is. Handles and addresses are
//! [`DeviceCopy`](trait@DeviceCopy), so safe code can make one from any bytes, or keep one after the
//! host has freed its object. Using such a value is undefined on a card, and usually a fault on the
//! software device. Never take a handle or an address from a peer's message.
//!
//! On the host, an access to a device address panics. A unit test gets memory and handles from
//! `testing::FakeDevice`. An address that was forged from bytes to point into the
//! host's memory cannot be told from that, and is not caught.
#![no_std]

#[cfg(not(target_os = "none"))]
extern crate std;

#[cfg(feature = "alloc")]
mod arena;
mod async_ops;
mod comch;
mod completion;
mod event;
mod hash_table;
pub mod intrinsics;
pub mod log;
mod memory;
#[cfg(target_os = "none")]
mod panic;
mod rdma;
mod receive_ring;
mod send_tracker;
mod spin_lock;
mod state;
mod syndrome;
mod sys;
#[cfg(not(target_os = "none"))]
pub mod testing;
mod threads;
mod window;

pub use async_ops::AsyncOpsExt;
pub use comch::{ConsumerExt, ProducerExt, SendError, copy_len};
pub use completion::{CompletionExt, CompletionKind, Element};
pub use dpa_types::*;
pub use event::EventExt;
pub use hash_table::HashTableExt;
pub use memory::{BufArrayExt, DevAtomicExt, DevPtrExt, DevSliceCopyExt, DevSliceExt};
pub use rdma::{Connection, RdmaExt, Work};
pub use receive_ring::{ReceiveRing, Received};
pub use send_tracker::{SendTracker, Sent};
pub use spin_lock::{SpinGuard, SpinLock};
pub use syndrome::Syndrome;
pub use threads::{ContextExt, Next, NotificationExt, num_threads, rank, yield_now};
pub use window::{Window, WindowExt};

/// Makes a struct [`DeviceCopy`](trait@DeviceCopy), and declares it for C kernels in
/// `dpa_shared.h`. The struct must be `#[repr(C)]`, with `packed` or `align` if you like.
///
/// It must have no padding, also at its end, and the error says where to add a field. A generic
/// struct is checked for that where it is used, and C sees it as an array of integers.
///
/// ```
/// use dpa_device::DeviceCopy;
///
/// /// One cache line, whatever `T` is.
/// #[derive(Clone, Copy, DeviceCopy)]
/// #[repr(C, align(64))]
/// struct Line<T, const N: usize>([T; N]);
///
/// #[derive(Clone, Copy, DeviceCopy)]
/// #[repr(C, packed)]
/// struct Header {
///     kind: u8,
///     len: u32,
/// }
/// assert_eq!((size_of::<Line<u32, 16>>(), size_of::<Header>()), (64, 5));
/// ```
///
/// ```compile_fail,E0080
/// #[derive(Clone, Copy, dpa_device::DeviceCopy)]
/// #[repr(C)]
/// struct Padded(u8, u64);
/// ```
pub use dpa_macros::DeviceCopy;
/// Declares entries that are written in C, so that the host gets typed handles for them.
///
/// Their prototypes go into `dpa_shared.h`, so a definition that differs does not compile. A C
/// thread takes its argument's address as a `uint64_t`.
///
/// ```
/// dpa_device::c_entries! {
///     /// `__dpa_rpc__ uint64_t add(uint64_t a, uint32_t b)`
///     #[rpc]
///     pub fn add(a: u64, b: u32) -> u64;
/// }
/// ```
pub use dpa_macros::c_entries;
/// Marks a function that the host launches on many threads at once.
///
/// ```
/// use dpa_device::prelude::*;
///
/// #[kernel]
/// pub fn fill(out: DevSlice<u32>, base: u32) {
///     out.set(rank() as usize, base + rank());
/// }
/// ```
pub use dpa_macros::kernel;
/// Marks a function that the host calls and waits for. It returns a `u64` or nothing.
///
/// ```
/// #[dpa_device::rpc]
/// pub fn add(a: u64, b: u8) -> u64 {
///     a + u64::from(b)
/// }
/// ```
pub use dpa_macros::rpc;
/// Gives an integer constant to C kernels too, as a macro in `dpa_shared.h`.
pub use dpa_macros::shared;
/// Marks the function that a DPA thread enters each time that it is woken.
///
/// It takes its argument by `&` and, if it has any, its local storage by `&mut`. It returns
/// [`Next`]. Only local storage, statics and the heap last from one wake-up to the next.
///
/// The host gives local storage its first value and can read it, so it must be
/// [`DeviceCopy`](trait@DeviceCopy). With `#[thread(init = FUNCTION)]` the second parameter is instead
/// the thread's own state, of any type: `bool`s, enums, `heapless` collections, a [`ReceiveRing`].
/// The function makes the state from the argument, on the DPA, at the first wake-up. The host passes
/// `()` to `Dpa::thread`, and never sees the state. It is dropped if the thread finishes.
///
/// ```
/// use dpa_device::prelude::*;
///
/// #[derive(Default)]
/// pub enum Phase {
///     #[default]
///     Idle,
///     Busy { wake_ups: u32 },
/// }
///
/// #[thread(init = |_| Phase::default())]
/// pub fn step(done: &EventHandle, phase: &mut Phase) -> Next {
///     match phase {
///         Phase::Idle => *phase = Phase::Busy { wake_ups: 1 },
///         Phase::Busy { wake_ups: 2 } => done.set(1),
///         Phase::Busy { wake_ups } => *wake_ups += 1,
///     }
///     Next::on_notification()
/// }
/// ```
///
/// The function runs on the thread's 8 KiB stack, so keep large buffers in the heap.
pub use dpa_macros::thread;

/// Everything that a kernel usually needs.
pub mod prelude {
    pub use crate::{
        AsyncOpsExt as _, BufArrayExt as _, CompletionExt as _, ConsumerExt as _, ContextExt as _,
        DevAtomicExt as _, DevPtrExt as _, DevSliceCopyExt as _, DevSliceExt as _, EventExt as _,
        HashTableExt as _, NotificationExt as _, ProducerExt as _, RdmaExt as _, WindowExt as _,
    };
    pub use crate::{
        AsyncOpsHandle, BufArrayHandle, CompletionHandle, CompletionKind, ConnectionId,
        ConsumerHandle, ContextHandle, DevPtr, DevSlice, DeviceCopy, EventHandle, HashTableHandle,
        Heap, Host, Next, NotificationHandle, ProducerHandle, RdmaHandle, ReceiveRing, Received,
        Region, Remote, RemoteEventHandle, SendTracker, SpinLock, Syndrome, Work, c_entries,
        kernel, num_threads, rank, rpc, shared, thread,
    };
}

/// Defines `APP`, by which the host names this crate's image. It also adds the RPC `dpa_rs_wake`,
/// through which the host wakes threads.
///
/// Write `app!(comch)` if threads receive from message queues. That adds the RPC `dpa_rs_post_receives`,
/// through which the host gives each queue its first receives.
#[macro_export]
macro_rules! app {
    () => {
        $crate::app!(@with);
    };
    (comch) => {
        #[$crate::__private::once_in_an_image]
        mod __dpa_rs_comch {
            #[$crate::rpc]
            pub(super) fn dpa_rs_post_receives(context: $crate::ContextHandle, consumer: u64, count: u32) {
                $crate::ContextExt::select(context);
                $crate::__private::post_receives(consumer, count);
            }
        }

        $crate::app!(@with .with_receives_entry(&__dpa_rs_comch::DPA_RS_POST_RECEIVES));
    };
    (@with $($more:tt)*) => {
        #[cfg(not(target_os = "none"))]
        $crate::__private::relay_kernel_errors!();

        #[$crate::__private::once_in_an_image]
        mod __dpa_rs {
            #[$crate::rpc]
            pub(super) fn dpa_rs_wake(
                context: $crate::ContextHandle,
                thread: $crate::NotificationHandle,
            ) {
                $crate::ContextExt::select(context);
                $crate::NotificationExt::notify(thread);
            }
        }

        /// The image that holds this crate's entries.
        #[cfg(not(target_os = "none"))]
        pub const APP: $crate::App = {
            unsafe extern "C" {
                #[link_name = ::core::concat!(::core::env!("CARGO_CRATE_NAME"), "_app")]
                static RAW: *mut ::core::ffi::c_void;
            }
            // SAFETY: `dpacc-build` gives the image this name, and it is set before `main`.
            let app = unsafe { $crate::App::from_raw(::core::env!("CARGO_CRATE_NAME"), || RAW) };
            app.with_wake_entry(&__dpa_rs::DPA_RS_WAKE)$($more)*
        };
    };
}

#[doc(hidden)]
pub mod __private {
    pub use dpa_macros::{once_in_an_image, relay_kernel_errors};
    pub use dpa_types::{assert_device_copy, meta, raw};

    #[cfg(all(feature = "alloc", target_os = "none"))]
    pub use crate::arena::allocator::{Allocator, give_arena};
    pub use crate::comch::post_receives;
    pub use crate::state::{state_size, with_state};
    pub use crate::threads::{leave, local};
}
