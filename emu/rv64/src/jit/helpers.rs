//! The runtime helpers that compiled code calls. Each returns non-zero if execution may continue.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Access, Code, Counter, Env, Flow, Hart, Memory, Observation, Profile, interpret};

/// What the helpers need while compiled code runs. `E` is the `Env`, or an observer.
pub(super) struct Frame<'a, E: ?Sized> {
    pub code: &'a Code,
    pub memory: &'a Memory,
    pub env: &'a mut E,
    /// A helper's panic. It cannot unwind through compiled code, so `enter` resumes it.
    pub panic: Option<Box<dyn Any + Send>>,
}

pub(super) type Helper = unsafe extern "C" fn(&mut Hart, u64, u64) -> u64;

/// What is known of a load or a store when it is compiled.
#[derive(Clone, Copy)]
pub(super) struct AccessSite {
    pub index: u32,
    pub size: u8,
    pub is_store: bool,
    pub tlb_entry: u8,
    /// Whether a profile has counters for it.
    pub is_recorded: bool,
}

impl AccessSite {
    pub fn pack(self) -> u64 {
        let small = [self.size, self.is_store.into(), self.tlb_entry, self.is_recorded.into()];
        u64::from(u32::from_le_bytes(small)) << 32 | u64::from(self.index)
    }

    #[inline(always)]
    fn unpack(packed: u64) -> Self {
        let [.., size, is_store, tlb_entry, is_recorded] = packed.to_le_bytes();
        Self {
            index: packed as u32,
            size,
            is_store: is_store != 0,
            tlb_entry,
            is_recorded: is_recorded != 0,
        }
    }
}

/// # Safety
/// The hart must be in compiled code that `enter` has called with a `Frame<E>`.
#[inline(always)]
unsafe fn with_frame<E: ?Sized>(
    hart: &mut Hart,
    help: impl FnOnce(&mut Hart, &mut Frame<'_, E>) -> bool,
) -> u64 {
    // SAFETY: `enter` has stored the address of its frame in the hart, and does not use the frame
    // while compiled code runs.
    let frame =
        unsafe { &mut *std::ptr::with_exposed_provenance_mut::<Frame<'_, E>>(hart.jit.frame) };
    let outcome = catch_unwind(AssertUnwindSafe(|| help(hart, frame)));
    outcome.map_err(|panic| frame.panic = Some(panic)).unwrap_or(false).into()
}

/// # Safety
/// The hart must be in compiled code that `enter` has called with an `Env`.
pub(super) unsafe extern "C" fn host_call(hart: &mut Hart, number: u64, site: u64) -> u64 {
    hart.jit.tlb.flush();
    // SAFETY: the caller guarantees what `with_frame` requires.
    unsafe {
        with_frame::<dyn Env>(hart, |hart, frame| {
            frame.env.call(number as u16, site, &mut hart.registers) == Flow::Continue
        })
    }
}

/// A helper for each of the first host calls.
pub(super) type HostCalls = [Helper; 64];

/// For an `Env` whose type is not known.
pub(super) static ANY_HOST_CALLS: HostCalls = [host_call; _];

/// Helpers for an `Env` of the type `E`. Each has a copy of `E::call` that is compiled for one number.
pub(super) const fn host_calls_of<E: Env>() -> HostCalls {
    macro_rules! table {
        ($($eight:literal)*) => {
            [$(
                known_host_call::<E, { 8 * $eight }>, known_host_call::<E, { 8 * $eight + 1 }>,
                known_host_call::<E, { 8 * $eight + 2 }>, known_host_call::<E, { 8 * $eight + 3 }>,
                known_host_call::<E, { 8 * $eight + 4 }>, known_host_call::<E, { 8 * $eight + 5 }>,
                known_host_call::<E, { 8 * $eight + 6 }>, known_host_call::<E, { 8 * $eight + 7 }>,
            )*]
        };
    }
    table!(0 1 2 3 4 5 6 7)
}

/// # Safety
/// The hart must be in compiled code that `enter` has called with an `Env` of the type `E`.
unsafe extern "C" fn known_host_call<E: Env, const NUMBER: u16>(
    hart: &mut Hart,
    _: u64,
    site: u64,
) -> u64 {
    hart.jit.tlb.flush();
    // SAFETY: the caller guarantees what `with_frame` requires, and the type behind `frame.env`.
    unsafe {
        with_frame::<dyn Env>(
            hart,
            #[inline(always)]
            |hart, frame| {
                let env = &mut *std::ptr::from_mut(frame.env).cast::<E>();
                env.call(NUMBER, site, &mut hart.registers) == Flow::Continue
            },
        )
    }
}

/// # Safety
/// The hart must be in compiled code that `enter` has called with an `Env`.
pub(super) unsafe extern "C" fn read_cycles(hart: &mut Hart, register: u64, _: u64) -> u64 {
    hart.jit.tlb.flush();
    // SAFETY: the caller guarantees what `with_frame` requires.
    unsafe {
        with_frame::<dyn Env>(hart, |hart, frame| {
            hart.registers.0[usize::from(register as u8)] = frame.env.counter(Counter::Cycle);
            true
        })
    }
}

/// Interprets the instruction at `index`, which must not jump. One that would trap changes nothing.
///
/// # Safety
/// The hart must be in compiled code that `enter` has called with an `Env`.
pub(super) unsafe extern "C" fn interpret_one(hart: &mut Hart, index: u64, _: u64) -> u64 {
    hart.jit.tlb.flush();
    // SAFETY: the caller guarantees what `with_frame` requires.
    unsafe {
        with_frame::<dyn Env>(hart, |hart, frame| {
            // Compiled code counts this instruction itself.
            let retired = hart.retired;
            hart.next = index as usize;
            let exit = match frame.code.profile {
                None => interpret::step::<false>(hart, frame.code, frame.memory, frame.env),
                Some(_) => interpret::step::<true>(hart, frame.code, frame.memory, frame.env),
            };
            hart.retired = retired;
            exit.is_none()
        })
    }
}

/// Puts the `Env`'s line of `address` in the TLB.
///
/// # Safety
/// The hart must be in compiled code that `enter` has called with an `Env`.
pub(super) unsafe extern "C" fn cache_line(hart: &mut Hart, address: u64, site: u64) -> u64 {
    // SAFETY: the caller guarantees what `with_frame` requires.
    unsafe {
        with_frame::<dyn Env>(hart, |hart, frame| {
            borrow_line(hart, frame.code, frame.env, address, site)
        })
    }
}

/// As [`cache_line`], with a copy of `E::cached_line` if that is `#[inline]`.
///
/// # Safety
/// The hart must be in compiled code that `enter` has called with an `Env` of the type `E`.
pub(super) unsafe extern "C" fn cache_line_of<E: Env>(
    hart: &mut Hart,
    address: u64,
    site: u64,
) -> u64 {
    // SAFETY: the caller guarantees what `with_frame` requires, and the type behind `frame.env`.
    unsafe {
        with_frame::<dyn Env>(
            hart,
            #[inline(always)]
            |hart, frame| {
                let env = &mut *std::ptr::from_mut(frame.env).cast::<E>();
                borrow_line(hart, frame.code, env, address, site)
            },
        )
    }
}

/// If this fails, compiled code exits before it uses the TLB again, and `enter` flushes that.
#[inline(always)]
fn borrow_line<E: Env + ?Sized>(
    hart: &mut Hart,
    code: &Code,
    env: &mut E,
    address: u64,
    site: u64,
) -> bool {
    let AccessSite { index, size, is_store, tlb_entry, is_recorded } = AccessSite::unpack(site);
    if address & (u64::from(size) - 1) != 0 {
        return false;
    }
    let store_site = is_store.then_some(hart.jit.access_site);
    let Some(cached) = env.cached_line(address, store_site) else { return false };
    if is_recorded && let Some(profile) = &code.profile {
        hart.recorder.count_events(profile, index as usize, cached.events);
    }
    hart.jit.tlb.insert(tlb_entry, address, cached);
    true
}

/// Shows an access to the observer.
///
/// # Safety
/// The hart must be in compiled code that `enter` has called with an `O`.
pub(super) unsafe extern "C" fn observe<O: FnMut(Observation) -> bool>(
    hart: &mut Hart,
    address: u64,
    site: u64,
) -> u64 {
    let AccessSite { index, size, is_store, .. } = AccessSite::unpack(site);
    let access = if is_store { Access::Store } else { Access::Load };
    // SAFETY: the caller guarantees what `with_frame` requires.
    unsafe {
        with_frame::<O>(
            hart,
            #[inline(always)]
            |hart, frame| {
                let address_of = |index: u32| frame.code.addresses[index as usize];
                let (site, caller) = (address_of(index), hart.innermost_call().map(address_of));
                (frame.env)(Observation { access, address, size, site, caller })
            },
        )
    }
}

/// # Safety
/// The hart must be in compiled code that `enter` has called with an `Env`.
#[inline(always)]
unsafe fn with_profile(hart: &mut Hart, count: impl FnOnce(&mut Hart, &Code, &Profile)) -> u64 {
    // SAFETY: the caller guarantees what `with_frame` requires.
    unsafe {
        with_frame::<dyn Env>(
            hart,
            #[inline(always)]
            |hart, frame| {
                count(hart, frame.code, frame.code.profile.as_ref().expect("it has a profile"));
                true
            },
        )
    }
}

/// Counts a jump from one index to another.
///
/// # Safety
/// The hart must be in compiled code that `enter` has called with an `Env`.
pub(super) unsafe extern "C" fn count_jump<const KIND: u8>(
    hart: &mut Hart,
    to: u64,
    from: u64,
) -> u64 {
    // SAFETY: the caller guarantees what `with_profile` requires.
    unsafe {
        with_profile(
            hart,
            #[inline(always)]
            |hart, _, profile| hart.recorder.jump_as::<KIND>(profile, from as usize, to as usize),
        )
    }
}

/// Counts a jump from an index to an address that has compiled code.
///
/// # Safety
/// The hart must be in compiled code that `enter` has called with an `Env`.
pub(super) unsafe extern "C" fn count_indirect_jump<const KIND: u8>(
    hart: &mut Hart,
    address: u64,
    from: u64,
) -> u64 {
    // SAFETY: the caller guarantees what `with_profile` requires.
    unsafe {
        with_profile(
            hart,
            #[inline(always)]
            |hart, code, profile| {
                let to = code.index_of(address & !1).expect("an instruction begins there");
                hart.recorder.jump_as::<KIND>(profile, from as usize, to);
            },
        )
    }
}

/// Counts a run that falls into the next function, at the index `to`.
///
/// # Safety
/// The hart must be in compiled code that `enter` has called with an `Env`.
pub(super) unsafe extern "C" fn count_fall(hart: &mut Hart, to: u64, _: u64) -> u64 {
    // SAFETY: the caller guarantees what `with_profile` requires.
    unsafe { with_profile(hart, |hart, _, profile| hart.recorder.fall_to(profile, to as usize)) }
}

/// Makes room for more recorded accesses.
///
/// # Safety
/// The hart must be in compiled code that `enter` has called with an `Env`.
pub(super) unsafe extern "C" fn flush_accesses(hart: &mut Hart, _: u64, _: u64) -> u64 {
    hart.jit.tlb.flush();
    // SAFETY: the caller guarantees what `with_frame` requires.
    unsafe {
        with_frame::<dyn Env>(hart, |hart, frame| {
            hart.recorder.flush_accesses(frame.env);
            true
        })
    }
}
