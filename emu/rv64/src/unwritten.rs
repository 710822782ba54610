//! Tracks uninitialised bytes through registers and memory, as Valgrind's Memcheck does, and
//! reports where a program depends on them.
//!
//! Merely copying them is not reported, since programs copy a struct's padding all the time.

use std::ops::Range;

use rangemap::RangeMap;

use crate::decode::amo;
use crate::interpret::compute;
use crate::op::{Kind, Op};
use crate::{Access, Code, Effect, Hart};

/// Where a value's unknown bits come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Origin {
    address: u64,
    /// The load that first read them.
    read_at: u64,
    /// Whether the bits have been through arithmetic, and so are not just a copy.
    is_computed: bool,
}

/// Shadow memory: the set of uninitialised bytes. A copy of such bytes keeps their origin.
#[doc(alias = "uninitialized", alias = "shadow")]
#[derive(Debug, Default)]
pub struct Unwritten {
    ranges: RangeMap<u64, Option<Origin>>,
    /// Ranges that searches have found to be initialised, the latest first. A search costs more than
    /// all the other checks of an access.
    written: [Range<u64>; 8],
}

impl Unwritten {
    /// Marks these bytes as uninitialised.
    pub fn add(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.insert(range, None);
        }
    }

    fn insert(&mut self, range: Range<u64>, origin: Option<Origin>) {
        self.ranges.insert(range, origin);
        self.written = Default::default();
    }

    /// Marks these bytes as initialised.
    #[inline]
    pub fn remove(&mut self, range: Range<u64>) {
        if !range.is_empty() && !self.is_known_as_written(&range) {
            self.remove_after_search(range);
        }
    }

    fn remove_after_search(&mut self, range: Range<u64>) {
        self.ranges.remove(range);
    }

    /// Whether all the bytes of `range`, which must not be empty, are initialised.
    #[inline(always)]
    pub fn is_written(&mut self, range: Range<u64>) -> bool {
        self.is_known_as_written(&range) || self.search(range)
    }

    #[inline(always)]
    fn is_known_as_written(&self, range: &Range<u64>) -> bool {
        self.written.iter().any(|known| known.start <= range.start && range.end <= known.end)
    }

    #[inline(never)]
    fn search(&mut self, range: Range<u64>) -> bool {
        let found = self.written_around(range.start);
        let is_written = found.start <= range.start && range.end <= found.end;
        if is_written {
            self.written.rotate_right(1);
            self.written[0] = found;
        }
        is_written
    }

    /// Whether `range` is not empty, and all its bytes are uninitialised.
    pub fn covers(&self, range: Range<u64>) -> bool {
        !range.is_empty()
            && !self.is_known_as_written(&range)
            && self.ranges.gaps(&range).next().is_none()
    }

    /// The longest range of initialised bytes that holds `address`. It is empty if that byte is uninitialised.
    fn written_around(&self, address: u64) -> Range<u64> {
        let before = self.ranges.overlapping(0..address.saturating_add(1)).next_back();
        let after = self.ranges.overlapping(address..u64::MAX).next();
        before.map_or(0, |(range, _)| range.end)..after.map_or(u64::MAX, |(range, _)| range.start)
    }

    fn load(&mut self, range: Range<u64>, read_at: u64) -> Unknown {
        let mut unknown = Unknown::default();
        if range.is_empty() || self.is_written(range.clone()) {
            return unknown;
        }
        for (part, origin) in self.ranges.overlapping(&range) {
            let (start, end) = (part.start.max(range.start), part.end.min(range.end));
            unknown.bits |= u64::MAX >> (64 - 8 * (end - start)) << (8 * (start - range.start));
            unknown.origin =
                origin.unwrap_or(Origin { address: start, read_at, is_computed: false });
        }
        unknown
    }

    /// A byte with one known bit counts as written, or bit-fields could not be filled.
    fn store(&mut self, range: Range<u64>, value: Unknown) {
        self.remove(range.clone());
        for (address, bits) in range.zip(value.bits.to_le_bytes()) {
            if bits == u8::MAX {
                self.insert(address..address + 1, Some(value.origin));
            }
        }
    }
}

/// A use of uninitialised bytes that affects the program's behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    /// What the bytes are used for, as a verb phrase such as "decide a branch".
    pub what: &'static str,
    /// The address that the bytes were first read from.
    pub address: u64,
    /// The address of the instruction that first read them.
    pub read_at: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Unknown {
    bits: u64,
    origin: Origin,
}

impl Unknown {
    fn used(self, what: &'static str) -> Option<Use> {
        let Origin { address, read_at, .. } = self.origin;
        (self.bits != 0).then_some(Use { what, address, read_at })
    }
}

/// Shadow registers: the bits of a hart's registers that come from uninitialised bytes.
#[derive(Debug)]
pub struct Taint {
    registers: [Unknown; 33],
    /// A bit for each of `x1` to `x31` that has any unknown bits.
    tainted: u32,
}

impl Default for Taint {
    fn default() -> Self {
        Self { registers: [Unknown::default(); 33], tainted: 0 }
    }
}

impl Taint {
    /// Whether no register has bits that come from uninitialised bytes.
    #[inline]
    pub fn is_clean(&self) -> bool {
        self.tainted == 0
    }

    fn set(&mut self, register: u8, value: Unknown) {
        let bit = 1u32.unbounded_shl(register.into()) & !1;
        self.registers[usize::from(register)] = value;
        self.tainted = if value.bits == 0 { self.tainted & !bit } else { self.tainted | bit };
    }

    /// Clears the taint of all argument registers. Returns a use if any of the first `count` was
    /// tainted.
    #[inline]
    pub fn use_arguments(&mut self, count: usize, what: &'static str) -> Option<Use> {
        if self.is_clean() {
            return None;
        }
        let found = self.registers[10..18][..count].iter().find_map(|argument| argument.used(what));
        (10..18).for_each(|register| self.set(register, Unknown::default()));
        found
    }

    /// Propagates taint through the instruction that `hart` is about to run, and returns any use
    /// that it makes of tainted bits. Stores into `stack` may be spills, and are not reported.
    #[inline]
    pub fn follow(
        &mut self,
        hart: &Hart,
        code: &Code,
        stack: &Range<u64>,
        memory: &mut Unwritten,
    ) -> Option<Use> {
        let is_harmless = self.is_clean() && code.slots[hart.next].op.access().is_none();
        if is_harmless { None } else { self.propagate(hart, code, stack, memory) }
    }

    fn propagate(
        &mut self,
        hart: &Hart,
        code: &Code,
        stack: &Range<u64>,
        memory: &mut Unwritten,
    ) -> Option<Use> {
        let op = code.slots[hart.next].op;
        let (a, b) = (self.registers[op.rs1 as usize], self.registers[op.rs2 as usize]);
        let values = [op.rs1, op.rs2].map(|register| hart.registers.0[register as usize]);
        if let Some(Effect::Memory { access, address, size, .. }) = hart.effect(code) {
            let range = address..address.saturating_add(size.into());
            let is_spill = stack.contains(&address);
            let found = self.access(op, access, range, hart.pc(code), is_spill, memory);
            return a.used("make an address").or(found);
        }
        if op.is_branch() {
            // Known bits that differ settle a test of equality.
            let differ = (values[0] ^ values[1]) & !(a.bits | b.bits) != 0;
            let is_settled = differ && matches!(op.kind, Kind::Beq | Kind::Bne);
            return [a, b]
                .iter()
                .find_map(|operand| operand.used("decide a branch"))
                .filter(|_| !is_settled);
        }
        if op.kind != Kind::HostCall && op.kind != Kind::Fence {
            self.set(op.rd, result(op, values, a, b));
        }
        let jumps = matches!(op.kind, Kind::Jalr | Kind::CallRegister | Kind::Return);
        a.used("make the target of a jump").filter(|_| jumps)
    }

    fn access(
        &mut self,
        op: Op,
        access: Access,
        range: Range<u64>,
        pc: u64,
        is_spill: bool,
        memory: &mut Unwritten,
    ) -> Option<Use> {
        let size = (range.end - range.start) as u8;
        match access {
            _ if size == 0 => None,
            Access::Load => {
                let loaded = memory.load(range, pc);
                self.set(op.rd, Unknown { bits: op.extend(loaded.bits, size), ..loaded });
                None
            }
            Access::Store => {
                let whole = u64::MAX >> (64 - 8 * size);
                let mut value = self.registers[op.rs2 as usize];
                value.bits &= whole;
                let is_outside = range.start > u32::MAX.into();
                let found = match value.origin.is_computed {
                    true if !is_spill => value.used("go into a value that is stored"),
                    // Less than a word may be padding.
                    _ if is_outside && value.bits == u64::MAX => {
                        value.used("are given to the host")
                    }
                    _ => None,
                };
                // Report only the first use. Treating the bytes as initialised avoids repeats.
                memory.store(
                    range,
                    if found.is_some() || is_outside { Unknown::default() } else { value },
                );
                found
            }
            Access::Atomic => {
                let old = memory.load(range.clone(), pc);
                memory.remove(range);
                let only_swaps = op.imm == amo::SWAP;
                self.set(op.rd, if only_swaps { old } else { Unknown::default() });
                old.used("are updated by an atomic").filter(|_| !only_swaps)
            }
        }
    }
}

/// The unknown bits of what `op` computes from `values`.
fn result(op: Op, values: [u64; 2], a: Unknown, b: Unknown) -> Unknown {
    use Kind::*;
    let (b, second) = if op.has_one_source_register() {
        (Unknown::default(), op.imm as u64)
    } else {
        (b, values[1])
    };
    let either = a.bits | b.bits;
    if either == 0 || compute(&op, 0, 0).is_none() {
        return Unknown::default();
    }
    let apply_op = |bits| compute(&op, bits, second).unwrap_or(bits);
    // A carry goes only upwards.
    let upwards = either | either.wrapping_neg();
    let is_move = b.bits == 0 && second == 0 || a.bits == 0 && values[0] == 0;
    let (bits, computes) = match op.kind {
        And | Andi => (either & (values[0] | a.bits) & (second | b.bits), false),
        Andn => (either & (values[0] | a.bits) & (!second | b.bits), false),
        Or | Ori => (either & (!values[0] | a.bits) & (!second | b.bits), false),
        Xor | Xori | Xnor | Orn | Binvi => (either, false),
        Bclri | Bseti => (a.bits & !(1 << (second & 63)), false),
        Slli | Srli | Srai | Slliw | Srliw | Sraiw | SlliUw | Rori | Roriw | Bexti | SextB
        | SextH | ZextH | Rev8 | OrcB | Sll | Srl | Sra | Sllw | Srlw | Sraw | Rol | Ror | Bext
            if b.bits == 0 =>
        {
            (apply_op(a.bits), false)
        }
        Add | Addi if is_move => (either, false),
        Addw | Addiw if is_move => (either as i32 as u64, false),
        AddUw if b.bits == 0 && second == 0 => (apply_op(a.bits), false),
        Add | Addi | Sub | Mul => (upwards, true),
        Addw | Addiw | Subw | Mulw => (upwards as i32 as u64, true),
        Slt | Slti | Sltu | Sltiu => (1, true),
        Divw | Divuw | Remw | Remuw | Clzw | Ctzw | Cpopw if either as u32 == 0 => (0, true),
        _ => (u64::MAX, true),
    };
    let origin = if a.bits != 0 { a.origin } else { b.origin };
    Unknown { bits, origin: Origin { is_computed: origin.is_computed || computes, ..origin } }
}
