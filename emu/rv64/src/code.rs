//! A program's instructions, decoded once.

use std::sync::Arc;

use crate::interpret::{self, Slot};
use crate::op::{Kind, Op};
use crate::{KnownResult, Profile, compressed, decode};

/// Marks a half-word at which no instruction begins.
const NO_START: u32 = u32::MAX;

/// The execution engine. All engines give the same results, traps and instruction counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// The interpreter, which is the reference for the other engines.
    Interpreter,
    /// Starts in the interpreter, and compiles the code that runs often.
    #[cfg(feature = "jit")]
    Jit,
    /// Compiles all code when it is first reached. This is for testing the compiler.
    #[cfg(feature = "jit")]
    Eager,
}

impl Engine {
    /// The engines of this build with their names, the fastest first.
    pub const ALL: &[(&str, Self)] = &[
        #[cfg(feature = "jit")]
        ("jit", Self::Jit),
        #[cfg(feature = "jit")]
        ("eager", Self::Eager),
        ("interp", Self::Interpreter),
    ];
}

/// Decoded instructions, in address order, with direct jumps resolved.
#[derive(Debug)]
pub struct Code {
    base: u64,
    /// The last slot is always a `BadTarget`, so that execution cannot run off the end.
    pub(crate) slots: Vec<Slot>,
    /// The address of each of `slots`.
    pub(crate) addresses: Vec<u64>,
    /// For each half-word, the index of the instruction that begins there.
    starts: Vec<u32>,
    /// The `aq` and `rl` bits of each atomic instruction, by its index. Execution ignores them.
    pub(crate) atomic_bits: std::collections::BTreeMap<usize, u8>,
    /// The numbers of the host calls that may have a [`KnownResult`].
    #[cfg_attr(
        not(feature = "jit"),
        allow(dead_code, reason = "the interpreter makes every call")
    )]
    pub(crate) known_calls: Vec<u16>,
    pub(crate) profile: Option<Arc<Profile>>,
    #[cfg(feature = "jit")]
    pub(crate) jit: Option<crate::jit::Jit>,
}

impl Code {
    /// Decodes `bytes`, which are loaded at `base`. An invalid instruction traps when it is
    /// reached.
    ///
    /// # Panics
    /// If there are 1 GiB of bytes or more.
    pub fn new(base: u64, bytes: &[u8]) -> Self {
        assert!(bytes.len() < 1 << 30, "too much code");
        let halves: Vec<u16> = bytes.as_chunks().0.iter().map(|&b| u16::from_le_bytes(b)).collect();
        let starts = vec![NO_START; halves.len()];
        let mut code = Self {
            base,
            slots: Vec::new(),
            addresses: Vec::new(),
            starts,
            atomic_bits: Default::default(),
            known_calls: Vec::new(),
            profile: None,
            #[cfg(feature = "jit")]
            jit: None,
        };
        let address = |half: usize| base.wrapping_add(2 * half as u64);

        let mut at = 0;
        while let Some(&first) = halves.get(at) {
            let (op, length) = match halves.get(at + 1) {
                Some(&second) if first & 3 == 3 => {
                    (decode::decode(u32::from(second) << 16 | u32::from(first)), 2)
                }
                _ => (compressed::decode(first), 1),
            };
            if matches!(op.kind, Kind::AtomicW | Kind::AtomicD) {
                code.atomic_bits.insert(code.slots.len(), (halves[at + 1] >> 9) as u8 & 3);
            }
            code.starts[at] = code.push(op, address(at));
            at += length;
        }
        code.push_bad_target(address(at));
        code.resolve_jumps();
        interpret::fuse(&mut code.slots);
        code
    }

    /// Selects the engine that runs this code. The default is the interpreter.
    #[must_use]
    pub fn with_engine(self, engine: Engine) -> Self {
        match engine {
            Engine::Interpreter => self,
            #[cfg(feature = "jit")]
            _ => Self { jit: Some(crate::jit::Jit::new(&self, engine == Engine::Eager)), ..self },
        }
    }

    /// Names the host calls that may have a [`KnownResult`]. An engine may use that result or make the
    /// call, so the two must agree.
    #[must_use]
    pub fn with_known_results(self, calls: [u16; KnownResult::PLACES]) -> Self {
        Self { known_calls: calls.into(), ..self }
    }

    /// Has every run of this code counted in `profile`, under any engine.
    ///
    /// # Panics
    /// If the profile was made for other instructions, or some of this code has been compiled.
    #[must_use]
    pub fn with_profile(mut self, profile: Arc<Profile>) -> Self {
        let is_same = self.slots.iter().map(|slot| &slot.op).eq(&profile.layout.ops);
        assert!(is_same, "the profile is of this code");
        assert!(self.profile.is_none() && self.compiled() == 0, "the code is new");
        interpret::instrument(&mut self.slots, &profile.layout);
        Self { profile: Some(profile), ..self }
    }

    /// Whether [`Hart::run_observed`](crate::Hart::run_observed) can run any of it.
    #[inline]
    pub fn has_compiler(&self) -> bool {
        #[cfg(feature = "jit")]
        return self.jit.is_some() && self.profile.is_none();
        #[cfg(not(feature = "jit"))]
        false
    }

    /// The number of regions that the JIT has compiled so far.
    pub fn compiled(&self) -> usize {
        #[cfg(feature = "jit")]
        return self.jit.as_ref().map_or(0, |jit| jit.compiled());
        #[cfg(not(feature = "jit"))]
        0
    }

    fn push(&mut self, op: Op, address: u64) -> u32 {
        self.slots.push(Slot::new(op));
        self.addresses.push(address);
        self.slots.len() as u32 - 1
    }

    fn push_bad_target(&mut self, address: u64) -> u32 {
        self.push(Op::new(Kind::BadTarget, 0, 0, 0, 0), address)
    }

    fn resolve_jumps(&mut self) {
        for index in 0..self.slots.len() {
            let op = self.slots[index].op;
            if op.jumps_directly() {
                let target = self.addresses[index].wrapping_add_signed(op.imm.into());
                let found =
                    self.index_of(target).unwrap_or_else(|| self.push_bad_target(target) as usize);
                self.slots[index].op.imm = found as i32 - index as i32;
            }
        }
    }

    #[inline(always)]
    pub(crate) fn index_of(&self, address: u64) -> Option<usize> {
        // An odd offset rotates into a number that is far out of range.
        let half = usize::try_from(address.wrapping_sub(self.base).rotate_right(1)).ok()?;
        self.starts.get(half).filter(|&&index| index != NO_START).map(|&index| index as usize)
    }

    #[cfg(feature = "jit")]
    pub(crate) fn len_in_halves(&self) -> usize {
        self.starts.len()
    }

    /// The offset in half-words of the instruction at `index`. A `BadTarget` has none, or one at
    /// which no instruction begins.
    #[cfg(feature = "jit")]
    #[inline(always)]
    pub(crate) fn half_of(&self, index: usize) -> Option<usize> {
        let half = self.addresses[index].wrapping_sub(self.base) as usize / 2;
        (half < self.starts.len()).then_some(half)
    }

    /// Whether an instruction begins at `address`.
    pub fn contains(&self, address: u64) -> bool {
        self.index_of(address).is_some()
    }
}
