//! The runtime helpers that compiled code calls. Each returns non-zero if execution may continue.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Code, Counter, Env, Flow, Hart, Memory, interpret};

pub(super) struct Frame<'a> {
    pub code: &'a Code,
    pub memory: &'a Memory,
    pub env: &'a mut dyn Env,
    /// A helper's panic. It cannot unwind through compiled code, so `enter` resumes it.
    pub panic: Option<Box<dyn Any + Send>>,
}

pub(super) type Helper = unsafe extern "C" fn(&mut Hart, u64, u64) -> u64;

/// # Safety
/// The hart must be in compiled code that `enter` has called.
#[inline(always)]
unsafe fn with_frame(hart: &mut Hart, help: impl FnOnce(&mut Hart, &mut Frame<'_>) -> bool) -> u64 {
    // SAFETY: `enter` has stored the address of its frame in the hart, and does not use the frame
    // while compiled code runs.
    let frame = unsafe { &mut *std::ptr::with_exposed_provenance_mut::<Frame<'_>>(hart.jit.frame) };
    let outcome = catch_unwind(AssertUnwindSafe(|| help(hart, frame)));
    outcome.map_err(|panic| frame.panic = Some(panic)).unwrap_or(false).into()
}

/// # Safety
/// The hart must be in compiled code that `enter` has called.
pub(super) unsafe extern "C" fn host_call(hart: &mut Hart, number: u64, site: u64) -> u64 {
    // SAFETY: the caller guarantees what `with_frame` requires.
    unsafe {
        with_frame(hart, |hart, frame| {
            frame.env.call(number as u16, site, &mut hart.registers) == Flow::Continue
        })
    }
}

/// # Safety
/// The hart must be in compiled code that `enter` has called.
pub(super) unsafe extern "C" fn read_cycles(hart: &mut Hart, register: u64, _: u64) -> u64 {
    let read = |hart: &mut Hart, frame: &mut Frame<'_>| {
        hart.registers.0[usize::from(register as u8)] = frame.env.counter(Counter::Cycle);
        true
    };
    // SAFETY: the caller guarantees what `with_frame` requires.
    unsafe { with_frame(hart, read) }
}

/// An acquire-release fence, for a guest fence that orders neither I/O nor a load after a store.
pub(super) extern "C" fn light_fence(_: &mut Hart, _: u64, _: u64) -> u64 {
    std::sync::atomic::fence(std::sync::atomic::Ordering::AcqRel);
    1
}

/// A sequentially consistent fence, for a guest fence that orders a load after a store, and no I/O.
pub(super) extern "C" fn full_fence(_: &mut Hart, _: u64, _: u64) -> u64 {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    1
}

/// Interprets the instruction at `index`, which must not jump. One that would trap changes nothing.
///
/// # Safety
/// The hart must be in compiled code that `enter` has called.
pub(super) unsafe extern "C" fn interpret_one(hart: &mut Hart, index: u64, _: u64) -> u64 {
    let step = |hart: &mut Hart, frame: &mut Frame<'_>| {
        // Compiled code counts this instruction itself.
        let retired = hart.retired;
        hart.next = index as usize;
        let exit = interpret::step(hart, frame.code, frame.memory, frame.env);
        hart.retired = retired;
        exit.is_none()
    };
    // SAFETY: the caller guarantees what `with_frame` requires.
    unsafe { with_frame(hart, step) }
}
