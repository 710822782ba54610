//! Encodes instructions for x86-64, with the System V calling convention.

use super::Width::{Double, Word};
use super::{Alu, Assembler, Condition, Label, Mem, Operand, Reg, Unary, Width};

const RAX: Reg = Reg(0);
const RCX: Reg = Reg(1);
const RDX: Reg = Reg(2);
const RBX: Reg = Reg(3);
const RSP: Reg = Reg(4);
const RBP: Reg = Reg(5);
const RSI: Reg = Reg(6);
const RDI: Reg = Reg(7);

/// The first scratch register, and a function's result.
pub const T0: Reg = RAX;
/// The second scratch register.
pub const T1: Reg = RCX;
pub const HART: Reg = RBX;
pub const MEMORY: Reg = Reg(14);
pub const FUEL: Reg = Reg(15);
pub const ARGUMENTS: [Reg; 4] = [RDI, RSI, RDX, RCX];
/// Where `call` takes the function's address from.
pub const CALLEE: Reg = RAX;
/// The registers that hold the guest's. Calls keep the first `PRESERVED`.
pub const MAPPED: [Reg; 10] =
    [RBP, Reg(12), Reg(13), RSI, RDI, RDX, Reg(8), Reg(9), Reg(10), Reg(11)];
pub const PRESERVED: usize = 3;

const CALLEE_SAVED: [Reg; 6] = [RBX, RBP, Reg(12), Reg(13), Reg(14), Reg(15)];
const LOCK: u8 = 0xf0;
/// In the group of arithmetic opcodes, the number of `cmp`.
const COMPARE: u8 = 7;

/// The last four bytes of a jump, for a target that lies `distance` past their start.
pub(super) fn with_distance(_: u32, distance: i32) -> Option<u32> {
    Some((distance - 4) as u32)
}

impl Condition {
    fn code(self) -> u8 {
        match self {
            Self::Below => 2,
            Self::AboveOrEqual => 3,
            Self::Equal => 4,
            Self::NotEqual => 5,
            Self::Less => 12,
            Self::GreaterOrEqual => 13,
            Self::LessOrEqual => 14,
        }
    }
}

fn immediate(value: i64) -> i32 {
    i32::try_from(value).expect("an immediate fits 32 bits")
}

impl Assembler {
    /// Emits a REX prefix if it is needed or `forced`, the opcode, and the ModRM byte with all that follows it.
    fn encode_with(&mut self, width: Width, forced: bool, opcode: &[u8], reg: u8, other: Operand) {
        let (base, index) = match other {
            Operand::Reg(register) => (register.0, 0),
            Operand::Mem(Mem { base, index, .. }) => (base.0, index.map_or(0, |(it, _)| it.0)),
            Operand::Imm(_) => unreachable!("ModRM has no immediate"),
        };
        let rex = u8::from(width == Double) << 3 | reg >> 3 << 2 | index >> 3 << 1 | base >> 3;
        if rex != 0 || forced {
            self.code.push(0x40 | rex);
        }
        self.code.extend_from_slice(opcode);
        let (reg, base) = ((reg & 7) << 3, base & 7);
        let Operand::Mem(Mem { index, offset, .. }) = other else {
            return self.code.push(0xc0 | reg | base);
        };
        // With no displacement, the number of rbp means an address relative to rip.
        let (mode, len) = match offset {
            0 if base != RBP.0 => (0, 0),
            -128..128 => (0x40, 1),
            _ => (0x80, 4),
        };
        // The number of rsp calls for a SIB byte, and means "no index" in one.
        match index.or((base == RSP.0).then_some((RSP, 0))) {
            Some((index, shift)) => {
                self.code.extend([mode | reg | RSP.0, shift << 6 | (index.0 & 7) << 3 | base]);
            }
            None => self.code.push(mode | reg | base),
        }
        self.code.extend_from_slice(&offset.to_le_bytes()[..len]);
    }

    fn encode(&mut self, width: Width, opcode: &[u8], reg: u8, other: impl Into<Operand>) {
        self.encode_with(width, false, opcode, reg, other.into());
    }

    /// Emits an opcode that has its register in its low bits.
    fn encode_short(&mut self, width: Width, escape: &[u8], opcode: u8, register: Reg) {
        let rex = u8::from(width == Double) << 3 | register.0 >> 3;
        self.code.extend((rex != 0).then_some(0x40 | rex));
        self.code.extend_from_slice(escape);
        self.code.push(opcode | register.0 & 7);
    }

    /// Emits the instruction with this `number` in the group of `add`, `or`, `and`, `sub`, `xor` and `cmp`.
    fn arithmetic(&mut self, number: u8, width: Width, to: Reg, from: Operand) {
        match from {
            Operand::Imm(value @ -128..128) => {
                self.encode(width, &[0x83], number, to);
                self.code.push(value as u8);
            }
            Operand::Imm(value) => {
                self.encode(width, &[0x81], number, to);
                self.push_word(immediate(value) as u32);
            }
            _ => self.encode(width, &[number << 3 | 3], to.0, from),
        }
    }

    pub fn mov(&mut self, to: Reg, from: impl Into<Operand>) {
        match from.into() {
            Operand::Reg(from) if from == to => {}
            Operand::Imm(value) if u32::try_from(value).is_ok() => {
                self.encode_short(Word, &[], 0xb8, to);
                self.push_word(value as u32);
            }
            Operand::Imm(value) if i32::try_from(value).is_ok() => {
                self.encode(Double, &[0xc7], 0, to);
                self.push_word(value as u32);
            }
            Operand::Imm(value) => {
                self.encode_short(Double, &[], 0xb8, to);
                self.code.extend_from_slice(&value.to_le_bytes());
            }
            from => self.encode(Double, &[0x8b], to.0, from),
        }
    }

    /// Extends the low `size` bytes of a register, or so many bytes of memory.
    pub fn extend(&mut self, to: Reg, from: impl Into<Operand>, size: u8, is_signed: bool) {
        let (width, opcode): (_, &[u8]) = match (size, is_signed) {
            (1, true) => (Double, &[0x0f, 0xbe]),
            (2, true) => (Double, &[0x0f, 0xbf]),
            (4, true) => (Double, &[0x63]),
            (1, false) => (Word, &[0x0f, 0xb6]),
            (2, false) => (Word, &[0x0f, 0xb7]),
            (4, false) => (Word, &[0x8b]),
            _ => (Double, &[0x8b]),
        };
        // Without a prefix, the numbers of four byte registers mean ah, ch, dh and bh.
        self.encode_with(width, size == 1, opcode, to.0, from.into());
    }

    pub fn store(&mut self, to: Mem, size: u8, from: Reg) {
        self.code.extend((size == 2).then_some(0x66));
        let (width, opcode) = (if size == 8 { Double } else { Word }, 0x88 | u8::from(size > 1));
        self.encode_with(width, size == 1, &[opcode], from.0, to.into());
    }

    pub fn alu(&mut self, op: Alu, width: Width, to: Reg, a: Reg, b: impl Into<Operand>) {
        let b = b.into();
        match (op, b) {
            (Alu::Add, Operand::Imm(b)) if to != a => {
                return self.encode(width, &[0x8d], to.0, Mem::at(a, immediate(b)));
            }
            (Alu::Add, Operand::Reg(b)) if to != a => {
                return self.encode(width, &[0x8d], to.0, Mem::indexed(a, b, 0, 0));
            }
            _ => self.mov(to, a),
        }
        match op {
            Alu::Add => self.arithmetic(0, width, to, b),
            Alu::Or => self.arithmetic(1, width, to, b),
            Alu::And => self.arithmetic(4, width, to, b),
            Alu::Sub => self.arithmetic(5, width, to, b),
            Alu::Xor => self.arithmetic(6, width, to, b),
            Alu::Mul if let Operand::Imm(b) = b => {
                self.encode(width, &[0x69], to.0, to);
                self.push_word(immediate(b) as u32);
            }
            Alu::Mul => self.encode(width, &[0x0f, 0xaf], to.0, b),
            Alu::RotateRight => self.shift(1, width, to, b),
            Alu::ShiftLeft => self.shift(4, width, to, b),
            Alu::ShiftRight => self.shift(5, width, to, b),
            Alu::ShiftRightSigned => self.shift(7, width, to, b),
        }
    }

    fn shift(&mut self, number: u8, width: Width, to: Reg, amount: Operand) {
        if let Operand::Imm(amount) = amount {
            self.encode(width, &[0xc1], number, to);
            return self.code.push(amount as u8 & 63);
        }
        assert_eq!(amount, T1.into());
        self.encode(width, &[0xd3], number, to);
    }

    /// `to = base + (index << shift)`, for a shift of at most 3.
    pub fn add_scaled(&mut self, to: Reg, base: Reg, index: Reg, shift: u8) {
        self.encode(Double, &[0x8d], to.0, Mem::indexed(base, index, shift, 0));
    }

    /// Whether the processor has the instruction.
    pub fn supports(op: Unary) -> bool {
        match op {
            Unary::LeadingZeros => is_x86_feature_detected!("lzcnt"),
            Unary::TrailingZeros => is_x86_feature_detected!("bmi1"),
            Unary::CountOnes => is_x86_feature_detected!("popcnt"),
            Unary::SwapBytes => true,
        }
    }

    pub fn unary(&mut self, op: Unary, width: Width, to: Reg, from: Reg) {
        let opcode = match op {
            Unary::LeadingZeros => 0xbd,
            Unary::TrailingZeros => 0xbc,
            Unary::CountOnes => 0xb8,
            Unary::SwapBytes => {
                self.mov(to, from);
                return self.encode_short(width, &[0x0f], 0xc8, to);
            }
        };
        self.code.push(0xf3);
        self.encode(width, &[0x0f, opcode], to.0, from);
    }

    /// Runs `emit`, which may overwrite rdx. Compiled code has the stack's red zone to itself.
    fn borrowing_rdx(&mut self, emit: impl FnOnce(&mut Self)) {
        let saved = Mem::at(RSP, -8);
        self.store(saved, 8, RDX);
        emit(self);
        self.mov(RDX, saved);
    }

    /// `T0` = the high half of `T0 * T1`.
    pub fn multiply_high(&mut self, is_signed: bool) {
        self.borrowing_rdx(|asm| {
            asm.encode(Double, &[0xf7], 4 + u8::from(is_signed), T1);
            asm.mov(T0, RDX);
        });
    }

    /// `T0 = T0 / T1`, or the remainder. `T1` must be neither 0 nor, if it is signed, -1.
    pub fn divide(&mut self, width: Width, is_signed: bool, wants_remainder: bool) {
        self.borrowing_rdx(|asm| {
            match is_signed {
                // cdq or cqo
                true => asm.encode_short(width, &[], 0x99, RAX),
                false => asm.mov(RDX, 0),
            }
            asm.encode(width, &[0xf7], 6 + u8::from(is_signed), T1);
            asm.mov(T0, if wants_remainder { RDX } else { RAX });
        });
    }

    fn compare(&mut self, a: Reg, b: Operand) {
        match b {
            Operand::Imm(0) => self.encode(Double, &[0x85], a.0, a),
            _ => self.arithmetic(COMPARE, Double, a, b),
        }
    }

    /// `to` = 1 if the condition holds of `a` and `b`, and else 0.
    pub fn set_if(&mut self, condition: Condition, to: Reg, a: Reg, b: impl Into<Operand>) {
        self.compare(a, b.into());
        self.encode_with(Word, true, &[0x0f, 0x90 | condition.code()], 0, to.into());
        self.extend(to, to, 1, false);
    }

    /// `to = other`, if the condition holds of `to` and `other`.
    pub fn replace_if(&mut self, condition: Condition, to: Reg, other: Reg) {
        self.compare(to, other.into());
        self.encode(Double, &[0x0f, 0x40 | condition.code()], to.0, other);
    }

    fn jump_on_flags(&mut self, condition: Condition, target: Label) {
        self.code.extend([0x0f, 0x80 | condition.code()]);
        self.push_jump(0, target);
    }

    pub fn branch(&mut self, condition: Condition, a: Reg, b: impl Into<Operand>, target: Label) {
        self.compare(a, b.into());
        self.jump_on_flags(condition, target);
    }

    /// Subtracts, and branches if a signed condition holds of the result and 0.
    pub fn subtract_and_branch(&mut self, from: Reg, amount: i64, when: Condition, target: Label) {
        self.arithmetic(5, Double, from, amount.into());
        self.jump_on_flags(when, target);
    }

    /// Branches unless `address` is a multiple of `size`, which is 2, 4 or 8.
    pub fn branch_if_misaligned(&mut self, address: Reg, size: u8, target: Label) {
        self.encode_with(Word, true, &[0xf6], 0, address.into());
        self.code.push(size - 1);
        self.jump_on_flags(Condition::NotEqual, target);
    }

    pub fn jump(&mut self, target: Label) {
        self.code.push(0xe9);
        self.push_jump(0, target);
    }

    pub fn jump_to(&mut self, address: Reg) {
        self.encode(Word, &[0xff], 4, address);
    }

    pub fn call(&mut self) {
        self.encode(Word, &[0xff], 2, CALLEE);
    }

    /// Pads the code, so that a loop begins at the start of a fetch block.
    pub fn align_loop(&mut self) {
        let mut missing = self.offset().next_multiple_of(16) - self.offset();
        while missing > 0 {
            // A nop may have several operand-size prefixes.
            let len = missing.min(4);
            self.code.extend_from_slice(&[0x66, 0x66, 0x66, 0x90][4 - len..]);
            missing -= len;
        }
    }

    /// A function's prologue, which leaves the stack aligned for calls.
    pub fn enter(&mut self) {
        for register in CALLEE_SAVED.into_iter().chain([RCX]) {
            self.encode_short(Word, &[], 0x50, register);
        }
    }

    /// The epilogue that matches `enter`, and the return.
    pub fn leave(&mut self) {
        for register in CALLEE_SAVED.into_iter().chain([RCX]).rev() {
            self.encode_short(Word, &[], 0x58, register);
        }
        self.code.push(0xc3);
    }

    /// An acquire-release fence, or if it `is_full`, a sequentially consistent one.
    pub fn fence(&mut self, is_full: bool) {
        if is_full {
            // `lock or` costs less than `mfence`.
            self.code.push(LOCK);
            self.encode(Word, &[0x83], 1, Mem::at(RSP, -8));
            self.code.push(0);
        }
    }

    /// `T0` = the value at `T1`. This and the next three are sequentially consistent.
    pub fn atomic_load(&mut self, width: Width) {
        self.encode(width, &[0x8b], T0.0, Mem::at(T1, 0));
    }

    /// Adds `T0` to the value at `T1`, and leaves the old value in `T0`.
    pub fn atomic_add(&mut self, width: Width) {
        self.code.push(LOCK);
        self.encode(width, &[0x0f, 0xc1], T0.0, Mem::at(T1, 0));
    }

    /// Swaps `T0` with the value at `T1`.
    pub fn atomic_swap(&mut self, width: Width) {
        self.encode(width, &[0x87], T0.0, Mem::at(T1, 0));
    }

    /// Stores `new` at `T1` if `T0` is there. Otherwise it branches, with what is there in `T0`.
    pub fn compare_exchange(&mut self, width: Width, new: Reg, failed: Label) {
        self.code.push(LOCK);
        self.encode(width, &[0x0f, 0xb1], new.0, Mem::at(T1, 0));
        self.jump_on_flags(Condition::NotEqual, failed);
    }
}
