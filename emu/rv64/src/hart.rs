//! One thread of execution, and what it exchanges with its embedder.

use crate::op::{Kind, RA, SP};
use crate::{Code, Memory};

/// The return address of the outermost function. Not zero, so that a null call is a trap.
pub(crate) const OUTERMOST: u64 = !0xff;
pub(crate) const NO_TAIL_CALL: u32 = u32::MAX;
/// Frames are at least 16 bytes, so this holds every call of an 8 KiB stack.
pub(crate) const CALLS_KEPT: usize = 512;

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

/// Whether a hart goes on after a host call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Go on with the next instruction.
    Continue,
    /// Leave with [`Exit::Paused`]. The next run goes on after the call.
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

/// What lies beyond the instruction set.
pub trait Env {
    /// Serves a [`host_call`](crate::host_call). `site` is the address of the jump that led to it.
    ///
    /// It may read any register, and change only the arguments.
    fn call(&mut self, number: u16, site: u64, registers: &mut Registers) -> Flow;

    /// Reads a counter.
    fn counter(&mut self, counter: Counter) -> u64;

    /// Serves an aligned load that [`Memory`] refused. `None` makes it a trap.
    fn load(&mut self, _address: u64, _size: usize) -> Option<u64> {
        None
    }

    /// The same for a store, by the instruction at `site`.
    fn store(&mut self, _address: u64, _size: usize, _value: u64, _site: u64) -> Option<()> {
        None
    }

    /// Hears of a fence that orders device input, device output or both.
    fn device_fence(&mut self, _input: bool, _output: bool) {}
}

/// Why [`Hart::run`] came back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The outermost function returned.
    Returned,
    /// [`Env::call`] asked for it.
    Paused,
    /// The fuel is spent. The next run goes on from here.
    OutOfFuel,
    /// The instruction at [`Hart::pc`] cannot be carried out.
    Trap(Trap),
}

/// What an instruction did to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It read.
    Load,
    /// It wrote.
    Store,
    /// It did both at once.
    Atomic,
}

/// What an instruction does beyond its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It uses memory.
    Memory {
        /// How.
        access: Access,
        /// Its first byte.
        address: u64,
        /// Its width in bytes.
        size: u8,
        /// The register that a store takes its bytes from.
        value: u64,
    },
    /// It is the host call with this number.
    Call(u16),
}

/// An instruction that cannot be carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    /// The address is unmapped, protected or not a multiple of the size.
    Memory {
        /// What was tried.
        access: Access,
        /// Its first byte.
        address: u64,
        /// Its width in bytes.
        size: u8,
    },
    /// The stack pointer would have got this value, which is below the stack.
    StackOverflow(u64),
    /// No instruction begins at this target.
    BadJump(u64),
    /// These bits are no instruction.
    Illegal(u32),
    /// `ecall`
    Ecall,
    /// `ebreak`
    Ebreak,
}

/// The state of one thread of execution.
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
    /// While compiled code runs: the fuel that it has left, and what its helpers need.
    #[cfg(feature = "jit")]
    pub(crate) compiled: (i64, usize),
    /// The address and value of the last load-reserved.
    pub(crate) reservation: Option<(u64, u64)>,
    /// Calls in progress, kept here so that a backtrace survives a damaged stack.
    pub(crate) calls: [u32; CALLS_KEPT],
    pub(crate) depth: usize,
    /// The two ends of the last plain jump, and the one that led to the last host call, if one did.
    pub(crate) last_jump: [u32; 2],
    pub(crate) tail_call: u32,
}

impl Default for Hart {
    fn default() -> Self {
        Self {
            registers: Registers([0; 256]),
            next: 0,
            stack_limit: 0,
            retired: 0,
            #[cfg(feature = "jit")]
            compiled: (0, 0),
            reservation: None,
            calls: [0; CALLS_KEPT],
            depth: 0,
            last_jump: [u32::MAX; 2],
            tail_call: NO_TAIL_CALL,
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
        self.registers.0[RA as usize] = OUTERMOST;
        self.registers.0[SP as usize] = stack.end;
        self.stack_limit = stack.start;
        self.reservation = None;
        (self.depth, self.tail_call, self.last_jump) = (0, NO_TAIL_CALL, [u32::MAX; 2]);
        Ok(())
    }

    /// Runs about `fuel` instructions: it may go on until the next loop or call. After a trap or
    /// [`Exit::OutOfFuel`], a register that is about to be overwritten may be stale.
    ///
    /// `code` must be the one given to [`enter`](Self::enter).
    #[inline(always)]
    pub fn run(&mut self, code: &Code, memory: &Memory, env: &mut dyn Env, fuel: u64) -> Exit {
        let exit = match () {
            #[cfg(feature = "jit")]
            () if let Some(jit) = &code.jit => jit.run(self, code, memory, env, fuel),
            () => crate::interpret::run(self, code, memory, env, fuel),
        };
        if !matches!(exit, Exit::Paused) {
            self.tail_call = NO_TAIL_CALL;
        }
        exit
    }

    /// Runs one instruction. Returns why it cannot go on, if it cannot.
    pub fn step(&mut self, code: &Code, memory: &Memory, env: &mut dyn Env) -> Option<Exit> {
        self.tail_call = NO_TAIL_CALL;
        crate::interpret::step(self, code, memory, env)
    }

    /// Makes the instruction at `address` the next.
    pub fn jump(&mut self, code: &Code, address: u64) -> Result<(), Trap> {
        self.next = code.index_of(address).ok_or(Trap::BadJump(address))?;
        Ok(())
    }

    /// What the next instruction will do beyond its registers.
    pub fn effect(&self, code: &Code) -> Option<Effect> {
        let op = code.slots[self.next].op;
        let base = self.registers.0[op.rs1 as usize];
        let Some((access, size)) = op.access() else {
            return (op.kind == Kind::HostCall).then_some(Effect::Call(op.imm as u16));
        };
        let offset = if access == Access::Atomic { 0 } else { op.imm };
        let (address, value) =
            (base.wrapping_add_signed(offset.into()), self.registers.0[op.rs2 as usize]);
        Some(Effect::Memory { access, address, size, value })
    }

    /// The address of the next instruction, or of the one that trapped.
    pub fn pc(&self, code: &Code) -> u64 {
        code.addresses[self.next]
    }

    /// The number of instructions completed since this hart was made.
    #[inline]
    pub fn retired(&self) -> u64 {
        self.retired
    }

    /// The addresses of the calls in progress, innermost first.
    pub fn callers<'a>(&'a self, code: &'a Code) -> impl Iterator<Item = u64> + 'a {
        let depths = (0..self.depth).rev().take(CALLS_KEPT);
        let calls = depths.map(|depth| self.calls[depth % CALLS_KEPT]);
        let tail_call = Some(self.tail_call).filter(|&index| index != NO_TAIL_CALL);
        tail_call.into_iter().chain(calls).map(|index| code.addresses[index as usize])
    }

    /// The address of the jump or call that has led to the host call at `index`.
    pub(crate) fn find_site(&mut self, code: &Code, index: usize) -> u64 {
        let [from, to] = std::mem::replace(&mut self.last_jump, [u32::MAX; 2]);
        let jump = (to as usize == index).then_some(from);
        self.tail_call = jump.unwrap_or(NO_TAIL_CALL);
        let call = self.depth.checked_sub(1).map(|depth| self.calls[depth % CALLS_KEPT]);
        code.addresses[jump.or(call).map_or(index, |site| site as usize)]
    }

    #[inline(always)]
    pub(crate) fn push_call(&mut self, index: usize) {
        self.calls[self.depth % CALLS_KEPT] = index as u32;
        self.depth += 1;
    }

    #[inline(always)]
    pub(crate) fn pop_call(&mut self) {
        self.depth = self.depth.saturating_sub(1);
    }
}
