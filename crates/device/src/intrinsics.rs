//! The DPA's counters and fences.
//!
//! Open tools get the instructions inline. Under NVIDIA's compiler these call wrappers in the
//! generated C file, since only that compiler knows what a card needs for them.
#![allow(unsafe_code, reason = "inline assembly")]

macro_rules! intrinsic {
    ($(#[$doc:meta])* $name:ident = $wrapper:ident, $instruction:literal $(, $value:ident: $type:ty)?) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $name() $(-> $type)? {
            #[cfg(not(target_os = "none"))]
            return crate::testing::serve(stringify!($name), |_fake| { $(let $value: $type = _fake.$name(); $value)? });
            #[cfg(all(target_os = "none", dpa_c_intrinsics))]
            {
                unsafe extern "C" {
                    safe fn $wrapper() $(-> $type)?;
                }
                $wrapper()
            }
            #[cfg(all(target_os = "none", not(dpa_c_intrinsics)))]
            {
                $(let $value: $type;)?
                // SAFETY: the instruction changes nothing but its output.
                unsafe { core::arch::asm!($instruction, $(out(reg) $value,)? options(nostack)) };
                $($value)?
            }
        }
    };
}

/// Makes this thread's heap stores visible to other threads, to the NIC and to the host.
///
/// The write-back alone would not do: on DPAs other than the BlueField-3's it is no instruction.
#[inline(always)]
pub(crate) fn publish_stores() {
    memory_fence();
    memory_writeback();
}

/// The rate of [`cycles`]: the clock of a BlueField-3's DPA.
pub const CYCLES_PER_SECOND: u64 = 1_800_000_000;

intrinsic! {
    /// The cycle counter. On a card, each execution unit has its own.
    cycles = dpa_rs_cycles, "rdcycle {}", value: u64
}
intrinsic! {
    /// The time counter, in microseconds.
    time = dpa_rs_time, "rdtime {}", value: u64
}
intrinsic! {
    /// The count of retired instructions.
    instructions = dpa_rs_instructions, "rdinstret {}", value: u64
}
intrinsic! {
    /// Makes this thread's writes to the heap visible to the NIC and to the host's copies.
    memory_writeback = dpa_rs_memory_writeback, "fence w, w"
}
intrinsic! {
    /// Orders all of this thread's accesses to the heap.
    memory_fence = dpa_rs_memory_fence, "fence rw, rw"
}
intrinsic! {
    /// Makes this thread's writes through a [`Window`](crate::Window) reach the host.
    window_writeback = dpa_rs_window_writeback, "fence o, o"
}
intrinsic! {
    /// Invalidates what this thread has cached through a [`Window`](crate::Window).
    window_invalidate = dpa_rs_window_invalidate, "fence i, i"
}
intrinsic! {
    /// Orders every access of this thread, in every memory space.
    system_fence = dpa_rs_system_fence, "fence iorw, iorw"
}
