//! A hart (hardware thread), and its interface to the embedder.

use crate::op::{Kind, RA, SP};
use crate::profile::Recorder;
use crate::{Code, EnvEvents, KnownResult, Memory, Profile, RecordedAccess};

/// The return address of the outermost function. Not zero, so that a null call is a trap.
pub(crate) const EXIT_ADDRESS: u64 = !0xff;
pub(crate) const NO_TAIL_CALL: u32 = u32::MAX;
/// Frames are at least 16 bytes, so the shadow stack holds every call of an 8 KiB stack.
pub(crate) const SHADOW_STACK_DEPTH: usize = 512;

/// The integer registers.
#[derive(Debug)]
#[repr(transparent)]
pub struct Registers(
    // A slot for every `u8`, so that indexing needs no check.
    pub(crate) [u64; 256],
);

impl Registers {
    /// The number of argument registers.
    pub const ARGUMENTS: usize = 8;
    const A0: usize = 10;
    #[cfg(feature = "jit")]
    pub(crate) const ARGUMENT_SET: crate::op::RegisterSet =
        ((1 << Self::ARGUMENTS) - 1) << Self::A0;

    /// Registers `a0` to `a7`.
    #[inline]
    pub fn arguments(&mut self) -> &mut [u64] {
        &mut self.0[Self::A0..Self::A0 + Self::ARGUMENTS]
    }

    /// The stack pointer.
    #[inline]
    pub fn sp(&self) -> u64 {
        self.0[SP as usize]
    }

    /// Registers `x0` to `x31`.
    pub fn all(&self) -> &[u64] {
        &self.0[..32]
    }

    /// Sets `x1` to `x31`, as a debugger may.
    pub fn set_all(&mut self, values: &[u64; 32]) {
        self.0[1..32].copy_from_slice(&values[1..]);
    }
}

/// Whether a hart continues after a host call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Continue with the next instruction.
    Continue,
    /// Return [`Exit::Paused`]. The next run resumes after the call.
    Pause,
}

/// A counter that a program may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// `rdcycle`
    Cycle,
    /// `rdtime`
    Time,
}

/// The embedder's callbacks: host calls, counters and memory-mapped I/O.
pub trait Env {
    /// Serves a [`host_call`](crate::host_call). `site` is the address of the jump that led to it.
    ///
    /// The callback may read any register, and change only the argument registers.
    fn call(&mut self, number: u16, site: u64, registers: &mut Registers) -> Flow;

    /// Reads a counter.
    fn counter(&mut self, counter: Counter) -> u64;

    /// Handles an aligned load outside [`Memory`]'s mappings. Returning `None` makes the load trap.
    fn load(&mut self, _address: u64, _size: usize) -> Option<u64> {
        None
    }

    /// Handles an aligned store that [`Memory`] refused, by the instruction at `site`. Returning
    /// `None` makes the store trap.
    fn store(&mut self, _address: u64, _size: usize, _value: u64, _site: u64) -> Option<()> {
        None
    }

    /// Lends compiled code the line that holds `address`, whose top bit is set, in place of calls of
    /// [`load`](Self::load) and [`store`](Self::store). A store gives the address of its instruction.
    ///
    /// The line is used for accesses of the same kind until another method is called, or the run
    /// ends. Returning `None` leaves the access to those methods.
    fn cached_line(&mut self, _address: u64, _store_site: Option<u64>) -> Option<CachedLine<'_>> {
        None
    }

    /// Called for a fence that orders device input, device output or both.
    fn device_fence(&mut self, _input: bool, _output: bool) {}

    /// With a [`Profile`](crate::Profile): adds to the [`EnvCounters`](crate::EnvCounters) of accesses
    /// that have been made, which come in batches and in order. No other counter may be changed.
    fn count_accesses(&mut self, _accesses: &[RecordedAccess], _counters: &mut [u64]) {}

    /// With a [`Profile`](crate::Profile): the events since the last call. It follows each fence, and
    /// each access to an address whose top bit is set that no [`CachedLine`] has served.
    fn take_events(&mut self) -> EnvEvents {
        EnvEvents::default()
    }
}

/// A line of memory outside [`Memory`] that an [`Env`] holds in a cache.
#[derive(Debug)]
pub struct CachedLine<'a> {
    /// All the lines of the cache.
    pub lines: &'a mut [[u8; CachedLine::LEN]],
    /// The one that was asked for.
    pub index: usize,
    /// Whether lines that were lent earlier have been dropped, moved or written back to make room.
    pub has_evicted: bool,
    /// What [`Env::take_events`] would return.
    pub events: EnvEvents,
}

impl CachedLine<'_> {
    /// The bytes of a line. Its address is a multiple of this.
    pub const LEN: usize = 64;
}

/// A load or a store that [`Hart::run_observed`] is about to make. It is aligned, and [`Memory`] permits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Observation {
    /// The kind of access.
    pub access: Access,
    /// The address of the first byte.
    pub address: u64,
    /// The width in bytes.
    pub size: u8,
    /// The address of the instruction.
    pub site: u64,
    /// The address of the innermost call in progress.
    pub caller: Option<u64>,
}

/// Why [`Hart::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The outermost function returned.
    Returned,
    /// [`Env::call`] returned [`Flow::Pause`].
    Paused,
    /// The instruction budget is used up. The next run resumes here.
    OutOfFuel,
    /// The instruction at [`Hart::pc`] has trapped.
    Trap(Trap),
}

/// The kind of a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A load.
    Load,
    /// A store.
    Store,
    /// An atomic memory operation, load-reserved or store-conditional.
    Atomic,
}

/// An instruction's side effect outside the registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A memory access.
    Memory {
        /// The kind of access.
        access: Access,
        /// The address of the first byte.
        address: u64,
        /// The width in bytes.
        size: u8,
        /// For a store, the value of the source register.
        value: u64,
    },
    /// The host call with this number.
    Call(u16),
}

/// An exception that stops a hart.
#[doc(alias = "exception", alias = "fault")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    /// The address is unmapped, protected or not a multiple of the size.
    Memory {
        /// The kind of access.
        access: Access,
        /// The address of the first byte.
        address: u64,
        /// The width in bytes.
        size: u8,
    },
    /// The stack pointer would have been set to this value, which is below the stack.
    StackOverflow(u64),
    /// No instruction begins at this target.
    BadJump(u64),
    /// An illegal instruction, with these bits.
    Illegal(u32),
    /// `ecall`
    Ecall,
    /// `ebreak`
    Ebreak,
}

/// The address and the value of a load-reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reservation {
    pub address: u64,
    pub value: u64,
}

impl Reservation {
    /// No aligned access has this address.
    pub const NONE: Self = Self { address: u64::MAX, value: 0 };
}

/// The state of one RISC-V hardware thread.
///
/// # Store-conditional
///
/// `sc` is a compare-and-swap against the value that `lr` loaded. RISC-V has it fail after any store by
/// another hart. Here it succeeds if the same value has been stored again, so it does not detect the ABA
/// case. The sequences that compilers emit cannot tell the difference; hand-written ones can.
#[derive(Debug)]
pub struct Hart {
    /// The integer registers.
    pub registers: Registers,
    /// The index in [`Code`] of the next instruction.
    pub(crate) next: usize,
    pub(crate) stack_limit: u64,
    pub(crate) retired: u64,
    #[cfg(feature = "jit")]
    pub(crate) jit: crate::jit::JitState,
    pub(crate) reservation: Reservation,
    /// The index of each call in progress. A shadow stack keeps backtraces correct when the real
    /// stack is corrupt.
    pub(crate) shadow_stack: [u32; SHADOW_STACK_DEPTH],
    pub(crate) depth: usize,
    /// The indices of the source and the target of the last jump that was not a call.
    pub(crate) last_jump: [u32; 2],
    /// The index of the jump that led to the last host call, or `NO_TAIL_CALL` if a call did.
    pub(crate) tail_call: u32,
    pub(crate) recorder: Recorder,
}

impl Default for Hart {
    fn default() -> Self {
        Self {
            registers: Registers([0; 256]),
            next: 0,
            stack_limit: 0,
            retired: 0,
            #[cfg(feature = "jit")]
            jit: Default::default(),
            reservation: Reservation::NONE,
            shadow_stack: [0; SHADOW_STACK_DEPTH],
            depth: 0,
            last_jump: [u32::MAX; 2],
            tail_call: NO_TAIL_CALL,
            recorder: Recorder::default(),
        }
    }
}

impl Hart {
    /// Prepares a call of the function at `address`, with the stack pointer at `stack.end`.
    #[inline(always)]
    pub fn enter(
        &mut self,
        code: &Code,
        address: u64,
        stack: std::ops::Range<u64>,
    ) -> Result<(), Trap> {
        self.next = code.index_of(address).ok_or(Trap::BadJump(address))?;
        self.registers.0[RA as usize] = EXIT_ADDRESS;
        self.registers.0[SP as usize] = stack.end;
        self.stack_limit = stack.start;
        self.reservation = Reservation::NONE;
        self.depth = 0;
        self.tail_call = NO_TAIL_CALL;
        self.last_jump = [u32::MAX; 2];
        for place in 0..KnownResult::PLACES {
            self.registers.set_known_result(place, KnownResult::None);
        }
        Ok(())
    }

    /// Runs about `fuel` instructions. The budget is checked only at loops and calls, so a run may
    /// exceed it.
    ///
    /// `code` must be the one given to [`enter`](Self::enter).
    #[inline(always)]
    pub fn run(&mut self, code: &Code, memory: &Memory, env: &mut dyn Env, fuel: u64) -> Exit {
        #[cfg(feature = "jit")]
        self.jit.prepare_for_any_env();
        self.run_engine(code, memory, env, fuel)
    }

    /// As [`run`](Self::run), with quicker host calls: compiled code calls a copy of [`Env::call`]
    /// that is specialised for each number, if that method is `#[inline]`.
    #[inline(always)]
    pub fn run_typed<E: Env>(
        &mut self,
        code: &Code,
        memory: &Memory,
        env: &mut E,
        fuel: u64,
    ) -> Exit {
        #[cfg(feature = "jit")]
        self.jit.prepare_for::<E>();
        self.run_engine(code, memory, env, fuel)
    }

    #[inline(always)]
    fn run_engine(&mut self, code: &Code, memory: &Memory, env: &mut dyn Env, fuel: u64) -> Exit {
        let exit = match &code.profile {
            None => self.run_unrecorded(code, memory, env, fuel),
            Some(profile) => self
                .record(profile, env, |hart, env| {
                    Some(hart.run_unrecorded(code, memory, env, fuel))
                })
                .expect("a run has an exit"),
        };
        if !matches!(exit, Exit::Paused) {
            self.tail_call = NO_TAIL_CALL;
        }
        exit
    }

    #[inline(always)]
    fn run_unrecorded(
        &mut self,
        code: &Code,
        memory: &Memory,
        env: &mut dyn Env,
        fuel: u64,
    ) -> Exit {
        #[cfg(feature = "jit")]
        if let Some(jit) = &code.jit {
            return jit.run(self, code, memory, env, fuel);
        }
        crate::interpret::run(self, code, memory, env, fuel)
    }

    /// Runs compiled code for about `fuel` instructions, and shows each load and store to `observer` first.
    ///
    /// It stops before an access for which that returns `false`, and before any instruction that needs
    /// an [`Env`], orders memory, jumps to itself, traps or ends the run. It may stop anywhere else, and
    /// runs nothing in the interpreter or with a profile. So the caller goes on with a [`step`](Self::step).
    #[inline]
    #[cfg_attr(not(feature = "jit"), allow(unused_variables, reason = "there is no compiled code"))]
    pub fn run_observed(
        &mut self,
        code: &Code,
        memory: &Memory,
        observer: &mut impl FnMut(Observation) -> bool,
        fuel: u64,
    ) {
        #[cfg(feature = "jit")]
        if let (Some(jit), None) = (&code.jit, &code.profile) {
            let before = self.retired;
            jit.run_observed(self, code, memory, observer, fuel);
            if self.retired != before {
                self.tail_call = NO_TAIL_CALL;
            }
        }
    }

    /// Runs one instruction. Returns `None` if the hart can continue, and otherwise why not.
    #[inline]
    pub fn step(&mut self, code: &Code, memory: &Memory, env: &mut dyn Env) -> Option<Exit> {
        self.tail_call = NO_TAIL_CALL;
        match &code.profile {
            None => crate::interpret::step::<false>(self, code, memory, env),
            Some(profile) => self.step_recorded(profile, code, memory, env),
        }
    }

    #[inline(never)]
    fn step_recorded(
        &mut self,
        profile: &Profile,
        code: &Code,
        memory: &Memory,
        env: &mut dyn Env,
    ) -> Option<Exit> {
        self.record(profile, env, |hart, env| {
            crate::interpret::step::<true>(hart, code, memory, env)
        })
    }

    /// Sets the program counter.
    pub fn jump(&mut self, code: &Code, address: u64) -> Result<(), Trap> {
        self.next = code.index_of(address).ok_or(Trap::BadJump(address))?;
        Ok(())
    }

    /// The memory access or host call that the next instruction will make, if any.
    #[inline(always)]
    pub fn effect(&self, code: &Code) -> Option<Effect> {
        let op = code.slots[self.next].op;
        let base = self.registers.0[op.rs1 as usize];
        let Some((access, size)) = op.access() else {
            return (op.kind == Kind::HostCall).then_some(Effect::Call(op.imm as u16));
        };
        let offset = if access == Access::Atomic { 0 } else { op.imm };
        let address = base.wrapping_add_signed(offset.into());
        let value = self.registers.0[op.rs2 as usize];
        Some(Effect::Memory { access, address, size, value })
    }

    /// The address of the next instruction, or of the one that trapped.
    #[inline]
    pub fn pc(&self, code: &Code) -> u64 {
        code.addresses[self.next]
    }

    /// The number of instructions retired since this hart was created.
    #[inline]
    pub fn retired(&self) -> u64 {
        self.retired
    }

    /// The addresses of the calls in progress, innermost first.
    #[inline]
    pub fn callers<'a>(&'a self, code: &'a Code) -> impl Iterator<Item = u64> + 'a {
        let depths = (0..self.depth).rev().take(SHADOW_STACK_DEPTH);
        let calls = depths.map(|depth| self.shadow_stack[depth % SHADOW_STACK_DEPTH]);
        // A host call that is about to run has not noted its tail call yet.
        let [from, to] = self.last_jump;
        let is_jumped_to =
            to as usize == self.next && code.slots[self.next].op.kind == Kind::HostCall;
        let tail_call = Some(if is_jumped_to { from } else { self.tail_call })
            .filter(|&index| index != NO_TAIL_CALL);
        tail_call.into_iter().chain(calls).map(|index| code.addresses[index as usize])
    }

    /// The address of the jump or call that has led to the host call at `index`.
    pub(crate) fn find_site(&mut self, code: &Code, index: usize) -> u64 {
        let [from, to] = std::mem::replace(&mut self.last_jump, [u32::MAX; 2]);
        let jump = (to as usize == index).then_some(from);
        self.tail_call = jump.unwrap_or(NO_TAIL_CALL);
        code.addresses[jump.or(self.innermost_call()).map_or(index, |site| site as usize)]
    }

    /// The index of the innermost call in progress.
    #[inline(always)]
    pub(crate) fn innermost_call(&self) -> Option<u32> {
        self.depth.checked_sub(1).map(|depth| self.shadow_stack[depth % SHADOW_STACK_DEPTH])
    }

    #[inline(always)]
    pub(crate) fn push_call(&mut self, index: usize) {
        self.shadow_stack[self.depth % SHADOW_STACK_DEPTH] = index as u32;
        self.depth += 1;
    }

    #[inline(always)]
    pub(crate) fn pop_call(&mut self) {
        self.depth = self.depth.saturating_sub(1);
    }
}
