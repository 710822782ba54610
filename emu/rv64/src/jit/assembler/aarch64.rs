//! Encodes instructions for ARMv8.0, with the AAPCS64 calling convention.

use super::Width::{Double, Word};
use super::{Alu, Assembler, Condition, Label, Mem, Operand, Reg, Unary, Width};

/// The first scratch register, and a function's result.
pub const T0: Reg = Reg(0);
/// The second scratch register.
pub const T1: Reg = Reg(1);
pub const HART: Reg = Reg(26);
pub const MEMORY: Reg = Reg(27);
pub const FUEL: Reg = Reg(28);
pub const ARGUMENTS: [Reg; 4] = [Reg(0), Reg(1), Reg(2), Reg(3)];
/// Where `call` takes the function's address from.
pub const CALLEE: Reg = STATUS;
/// The registers that hold the guest's. Calls keep the first `PRESERVED`.
#[rustfmt::skip]
pub const MAPPED: [Reg; 20] = [
    Reg(19), Reg(20), Reg(21), Reg(22), Reg(23), Reg(24), Reg(25),
    Reg(2), Reg(3), Reg(4), Reg(5), Reg(6), Reg(7), Reg(8), Reg(9), Reg(10), Reg(11), Reg(12), Reg(13), Reg(14),
];
pub const PRESERVED: usize = 7;

/// The assembler's own scratch registers: for an exclusive store's status, an address, and an operand.
const STATUS: Reg = Reg(15);
const ADDRESS: Reg = Reg(16);
const OPERAND: Reg = Reg(17);
/// The zero register, or in an address the stack pointer.
const ZERO: Reg = Reg(31);
/// The registers from this one to x30 are saved in pairs.
const FIRST_SAVED: u32 = 19;

const ADD: u32 = 0x0b00_0000;
const SUB: u32 = 0x4b00_0000;
const ADD_IMMEDIATE: u32 = 0x1100_0000;
const SUB_IMMEDIATE: u32 = 0x5100_0000;
const SETS_FLAGS: u32 = 1 << 29;
const BRANCH: u32 = 0x1400_0000;
const SBFM: u32 = 0x1300_0000;
const UBFM: u32 = 0x5300_0000;

/// The branch `word`, for a target that lies `distance` past it.
pub(super) fn with_distance(word: u32, distance: i32) -> Option<u32> {
    let (bits, shift) = if word == BRANCH { (26, 0) } else { (19, 5) };
    let field = (distance / 4) as u32 & ((1 << bits) - 1);
    (distance.unsigned_abs() / 4 < 1 << (bits - 1)).then_some(word | field << shift)
}

impl Condition {
    fn code(self) -> u32 {
        match self {
            Self::Equal => 0,
            Self::NotEqual => 1,
            Self::AboveOrEqual => 2,
            Self::Below => 3,
            Self::GreaterOrEqual => 10,
            Self::Less => 11,
            Self::LessOrEqual => 13,
        }
    }
}

impl Assembler {
    /// Emits an instruction with a destination and a source. Its top bit is the width.
    fn encode(&mut self, opcode: u32, width: Width, to: Reg, from: Reg) {
        let registers = u32::from(from.0) << 5 | u32::from(to.0);
        self.push_word(u32::from(width == Double) << 31 | opcode | registers);
    }

    fn encode_three(&mut self, opcode: u32, width: Width, to: Reg, a: Reg, b: Reg) {
        self.encode(opcode | u32::from(b.0) << 16, width, to, a);
    }

    /// Emits one of the bit-field moves, or `extr`, which has the same layout.
    fn bit_field(&mut self, opcode: u32, width: Width, to: Reg, from: Reg, fields: [u32; 2]) {
        let wide = u32::from(width == Double) << 22;
        self.encode(opcode | wide | fields[0] << 16 | fields[1] << 10, width, to, from);
    }

    fn in_register(&mut self, operand: Operand) -> Reg {
        match operand {
            Operand::Reg(register) => register,
            Operand::Imm(0) => ZERO,
            _ => {
                self.mov(OPERAND, operand);
                OPERAND
            }
        }
    }

    /// Emits `a + b`, or `a - b` if it `subtracts`.
    fn add(&mut self, subtracts: bool, flags: u32, width: Width, to: Reg, a: Reg, b: Operand) {
        if let Operand::Imm(value @ -4095..4096) = b {
            let opcode = if subtracts == (value < 0) { ADD_IMMEDIATE } else { SUB_IMMEDIATE };
            return self.encode(opcode | flags | (value.unsigned_abs() as u32) << 10, width, to, a);
        }
        let b = self.in_register(b);
        self.encode_three(if subtracts { SUB } else { ADD } | flags, width, to, a, b);
    }

    /// Emits a load or a store. `kind` is 0 to store, 1 to load, and 2 to load with sign extension.
    fn transfer(&mut self, kind: u32, size: u8, value: Reg, memory: Mem) {
        let Mem { mut base, index, mut offset } = memory;
        let opcode = size.ilog2() << 30 | 0x3800_0000 | kind << 22;
        let is_scaled =
            offset % i32::from(size) == 0 && (0..4096).contains(&(offset / i32::from(size)));
        if !is_scaled && !(-256..256).contains(&offset) {
            self.mov(ADDRESS, i64::from(offset));
            self.add_scaled(ADDRESS, base, ADDRESS, 0);
            (base, offset) = (ADDRESS, 0);
        }
        if let Some((index, shift)) = index {
            if offset == 0 && (shift == 0 || 1 << shift == size) {
                let scaled = u32::from(shift > 0) << 12;
                return self.encode_three(opcode | 0x0020_6800 | scaled, Word, value, base, index);
            }
            self.add_scaled(ADDRESS, base, index, shift);
            base = ADDRESS;
        }
        let mode = match is_scaled {
            true => 1 << 24 | (offset as u32 / u32::from(size)) << 10,
            false => (offset as u32 & 0x1ff) << 12,
        };
        self.encode(opcode | mode, Word, value, base);
    }

    pub fn mov(&mut self, to: Reg, from: impl Into<Operand>) {
        const MOVN: u32 = 0x9280_0000;
        const MOVZ: u32 = 0xd280_0000;
        const MOVK: u32 = 0xf280_0000;
        match from.into() {
            Operand::Reg(from) if from == to => {}
            Operand::Reg(from) => self.alu(Alu::Or, Double, to, ZERO, from),
            Operand::Mem(from) => self.transfer(1, 8, to, from),
            Operand::Imm(value) => {
                // The first instruction fills the other quarters with the sign.
                let (first, fill) = if value < 0 { (MOVN, 0xffff) } else { (MOVZ, 0) };
                let quarter = |place: u32| (value >> (16 * place)) as u32 & 0xffff;
                let lowest = (0..4).find(|&place| quarter(place) != fill).unwrap_or(0);
                let mut emit = |opcode: u32, place: u32, bits: u32| {
                    self.push_word(opcode | place << 21 | bits << 5 | u32::from(to.0));
                };
                emit(first, lowest, quarter(lowest) ^ fill);
                for place in (lowest + 1..4).filter(|&place| quarter(place) != fill) {
                    emit(MOVK, place, quarter(place));
                }
            }
        }
    }

    /// Extends the low `size` bytes of a register, or so many bytes of memory.
    pub fn extend(&mut self, to: Reg, from: impl Into<Operand>, size: u8, is_signed: bool) {
        match from.into() {
            Operand::Mem(from) => {
                self.transfer(1 + u32::from(is_signed && size < 8), size, to, from)
            }
            from => {
                let (opcode, from) = (if is_signed { SBFM } else { UBFM }, self.in_register(from));
                self.bit_field(opcode, Double, to, from, [0, 8 * u32::from(size) - 1]);
            }
        }
    }

    pub fn store(&mut self, to: Mem, size: u8, from: Reg) {
        self.transfer(0, size, from, to);
    }

    pub fn alu(&mut self, op: Alu, width: Width, to: Reg, a: Reg, b: impl Into<Operand>) {
        let (b, top) = (b.into(), if width == Double { 63 } else { 31 });
        let amount = if let Operand::Imm(amount) = b { Some(amount as u32 & top) } else { None };
        let opcode = match (op, amount) {
            (Alu::Add | Alu::Sub, _) => return self.add(op == Alu::Sub, 0, width, to, a, b),
            (Alu::ShiftLeft, Some(by)) => {
                return self.bit_field(UBFM, width, to, a, [by.wrapping_neg() & top, top - by]);
            }
            (Alu::ShiftRight, Some(by)) => return self.bit_field(UBFM, width, to, a, [by, top]),
            (Alu::ShiftRightSigned, Some(by)) => {
                return self.bit_field(SBFM, width, to, a, [by, top]);
            }
            // extr
            (Alu::RotateRight, Some(by)) => {
                return self.bit_field(0x1380_0000, width, to, a, [a.0.into(), by]);
            }
            (Alu::And, _) => 0x0a00_0000,
            (Alu::Or, _) => 0x2a00_0000,
            (Alu::Xor, _) => 0x4a00_0000,
            (Alu::Mul, _) => 0x1b00_7c00,
            (Alu::ShiftLeft, None) => 0x1ac0_2000,
            (Alu::ShiftRight, None) => 0x1ac0_2400,
            (Alu::ShiftRightSigned, None) => 0x1ac0_2800,
            (Alu::RotateRight, None) => 0x1ac0_2c00,
        };
        let b = self.in_register(b);
        self.encode_three(opcode, width, to, a, b);
    }

    /// `to = base + (index << shift)`, for a shift of at most 3.
    pub fn add_scaled(&mut self, to: Reg, base: Reg, index: Reg, shift: u8) {
        self.encode_three(ADD | u32::from(shift) << 10, Double, to, base, index);
    }

    /// Whether the processor has the instruction.
    pub fn supports(op: Unary) -> bool {
        op != Unary::CountOnes
    }

    pub fn unary(&mut self, op: Unary, width: Width, to: Reg, from: Reg) {
        const RBIT: u32 = 0x5ac0_0000;
        const CLZ: u32 = 0x5ac0_1000;
        match op {
            Unary::LeadingZeros => self.encode(CLZ, width, to, from),
            Unary::TrailingZeros => {
                self.encode(RBIT, width, to, from);
                self.encode(CLZ, width, to, to);
            }
            Unary::SwapBytes => {
                self.encode(0x5ac0_0800 | u32::from(width == Double) << 10, width, to, from);
            }
            Unary::CountOnes => unreachable!("it is not supported"),
        }
    }

    /// `T0` = the high half of `T0 * T1`.
    pub fn multiply_high(&mut self, is_signed: bool) {
        self.encode_three(if is_signed { 0x1b40_7c00 } else { 0x1bc0_7c00 }, Double, T0, T0, T1);
    }

    /// `T0 = T0 / T1`, or the remainder. `T1` must be neither 0 nor, if it is signed, -1.
    pub fn divide(&mut self, width: Width, is_signed: bool, wants_remainder: bool) {
        let quotient = if wants_remainder { OPERAND } else { T0 };
        self.encode_three(0x1ac0_0800 | u32::from(is_signed) << 10, width, quotient, T0, T1);
        if wants_remainder {
            // msub
            self.encode_three(0x1b00_8000 | u32::from(T0.0) << 10, width, T0, quotient, T1);
        }
    }

    fn compare(&mut self, width: Width, a: Reg, b: Operand) {
        self.add(true, SETS_FLAGS, width, ZERO, a, b);
    }

    /// `to` = 1 if the condition holds of `a` and `b`, and else 0.
    pub fn set_if(&mut self, condition: Condition, to: Reg, a: Reg, b: impl Into<Operand>) {
        self.compare(Double, a, b.into());
        // csinc, with the opposite condition
        self.encode_three(0x1a80_0400 | (condition.code() ^ 1) << 12, Double, to, ZERO, ZERO);
    }

    /// `to = other`, if the condition holds of `to` and `other`.
    pub fn replace_if(&mut self, condition: Condition, to: Reg, other: Reg) {
        self.compare(Double, to, other.into());
        // csel
        self.encode_three(0x1a80_0000 | condition.code() << 12, Double, to, other, to);
    }

    fn jump_on_flags(&mut self, condition: Condition, target: Label) {
        self.push_jump(0x5400_0000 | condition.code(), target);
    }

    pub fn branch(&mut self, condition: Condition, a: Reg, b: impl Into<Operand>, target: Label) {
        self.compare(Double, a, b.into());
        self.jump_on_flags(condition, target);
    }

    /// Subtracts, and branches if a signed condition holds of the result and 0.
    pub fn subtract_and_branch(&mut self, from: Reg, amount: i64, when: Condition, target: Label) {
        self.add(true, SETS_FLAGS, Double, from, from, amount.into());
        self.jump_on_flags(when, target);
    }

    /// Branches unless `address` is a multiple of `size`, which is 2, 4 or 8.
    pub fn branch_if_misaligned(&mut self, address: Reg, size: u8, target: Label) {
        // tst, with a mask of low bits
        self.bit_field(0x7200_0000, Double, ZERO, address, [0, size.ilog2() - 1]);
        self.jump_on_flags(Condition::NotEqual, target);
    }

    pub fn jump(&mut self, target: Label) {
        self.push_jump(BRANCH, target);
    }

    pub fn jump_to(&mut self, address: Reg) {
        self.push_word(0xd61f_0000 | u32::from(address.0) << 5);
    }

    pub fn call(&mut self) {
        self.push_word(0xd63f_0000 | u32::from(CALLEE.0) << 5);
    }

    /// Pads the code, so that a loop begins at the start of a fetch block.
    pub fn align_loop(&mut self) {
        while !self.offset().is_multiple_of(16) {
            self.push_word(0xd503_201f);
        }
    }

    /// Pushes or pops the register `first` and the next, by `opcode`, which has the offset from `sp`.
    fn transfer_pair(&mut self, opcode: u32, first: u32) {
        self.push_word(opcode | (first + 1) << 10 | u32::from(ZERO.0) << 5 | first);
    }

    /// A function's prologue, which leaves the stack aligned for calls.
    pub fn enter(&mut self) {
        (FIRST_SAVED..30).step_by(2).for_each(|first| self.transfer_pair(0xa9bf_0000, first));
    }

    /// The epilogue that matches `enter`, and the return.
    pub fn leave(&mut self) {
        (FIRST_SAVED..30).step_by(2).rev().for_each(|first| self.transfer_pair(0xa8c1_0000, first));
        self.push_word(0xd65f_03c0);
    }

    /// An acquire-release fence, or a sequentially consistent one. `dmb ish` is both.
    pub fn fence(&mut self, _is_full: bool) {
        self.push_word(0xd503_3bbf);
    }

    /// Emits an acquiring, releasing or exclusive access to the memory at `T1`.
    fn ordered(&mut self, opcode: u32, width: Width, value: Reg) {
        self.encode(opcode | u32::from(width == Double) << 30, Word, value, T1);
    }

    /// Begins a loop by `ldaxr`, which loads the value at `T1` into `ADDRESS`.
    fn load_exclusive(&mut self, width: Width) -> Label {
        let again = self.label();
        self.bind(again);
        self.ordered(0x885f_fc00, width, ADDRESS);
        again
    }

    /// Ends that loop by `stlxr` and `cbnz`, and leaves the old value in `T0`.
    fn store_exclusive(&mut self, width: Width, new: Reg, again: Label) {
        self.ordered(0x8800_fc00 | u32::from(STATUS.0) << 16, width, new);
        self.push_jump(0x3500_0000 | u32::from(STATUS.0), again);
        self.mov(T0, ADDRESS);
    }

    /// `T0` = the value at `T1`. This and the next three are sequentially consistent.
    pub fn atomic_load(&mut self, width: Width) {
        self.ordered(0x88df_fc00, width, T0);
    }

    /// Adds `T0` to the value at `T1`, and leaves the old value in `T0`.
    pub fn atomic_add(&mut self, width: Width) {
        let again = self.load_exclusive(width);
        self.alu(Alu::Add, width, OPERAND, ADDRESS, T0);
        self.store_exclusive(width, OPERAND, again);
    }

    /// Swaps `T0` with the value at `T1`.
    pub fn atomic_swap(&mut self, width: Width) {
        let again = self.load_exclusive(width);
        self.store_exclusive(width, T0, again);
    }

    /// Stores `new` at `T1` if `T0` is there. Otherwise it branches, with what is there in `T0`.
    pub fn compare_exchange(&mut self, width: Width, new: Reg, failed: Label) {
        let again = self.load_exclusive(width);
        self.compare(width, ADDRESS, T0.into());
        self.mov(T0, ADDRESS);
        self.jump_on_flags(Condition::NotEqual, failed);
        self.store_exclusive(width, new, again);
    }
}
