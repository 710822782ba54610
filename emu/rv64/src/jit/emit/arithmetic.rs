//! The instructions that only compute a register.

use std::mem::offset_of;

use super::Emitter;
use super::registers::field;
use crate::Hart;
use crate::jit::assembler::Width::{self, Double, Word};
use crate::jit::assembler::{Alu, Assembler, Condition, Operand, Reg, T0, T1, Unary};
use crate::jit::{Mode, Status};
use crate::op::{DISCARD, Kind, Op, SP};

impl Emitter<'_> {
    pub(super) fn arithmetic(&mut self, op: Op) {
        use Kind::*;
        if op.rd == DISCARD {
            return;
        }
        let (a, imm, to) = (self.operand(op.rs1), i64::from(op.imm), self.destination(op.rd));
        let b = if op.has_one_source_register() { imm.into() } else { self.operand(op.rs2) };
        let result = match op.kind {
            Lui => return self.assign(op.rd, imm, T0),
            Auipc => {
                let address = self.code.addresses[self.state.location.index];
                return self.assign(op.rd, imm.wrapping_add_unsigned(address), T0);
            }
            Add | Addi if a == Operand::Imm(0) => return self.assign(op.rd, b, T0),
            Add | Addi if b == Operand::Imm(0) => return self.assign(op.rd, a, T0),
            AddiSp | AddSp => return self.set_sp(Alu::Add, a, b),
            SubSp => return self.set_sp(Alu::Sub, a, b),

            Addiw if imm == 0 => self.extend(to, a, 4, true),
            Andi if imm == 0xff => self.extend(to, a, 1, false),
            AddUw if b == Operand::Imm(0) => self.extend(to, a, 4, false),
            SextB => self.extend(to, a, 1, true),
            SextH => self.extend(to, a, 2, true),
            ZextH => self.extend(to, a, 2, false),
            _ if let Some((alu, width)) = as_alu(op.kind) => {
                let result = self.binary(alu, width, to, a, b);
                self.sign_extend_result(width, to, result)
            }
            Rol | Rolw => {
                let width = if op.kind == Rol { Double } else { Word };
                self.asm.mov(T1, 0);
                self.asm.alu(Alu::Sub, Double, T1, T1, b);
                let result = self.binary(Alu::RotateRight, width, to, a, T1.into());
                self.sign_extend_result(width, to, result)
            }
            Slt | Slti | Sltu | Sltiu => {
                let condition =
                    if matches!(op.kind, Slt | Slti) { Condition::Less } else { Condition::Below };
                let a = self.in_register(a, T0);
                self.asm.set_if(condition, to, a, b);
                to
            }
            Max => self.choose(Condition::Less, to, a, b),
            Maxu => self.choose(Condition::Below, to, a, b),
            Min => self.choose(Condition::GreaterOrEqual, to, a, b),
            Minu => self.choose(Condition::AboveOrEqual, to, a, b),

            Sh1add | Sh2add | Sh3add => self.add_scaled(to, a, 1 + op.kind as u8 - Sh1add as u8, b),
            AddUw | Sh1addUw | Sh2addUw | Sh3addUw => {
                let shift = if op.kind == AddUw { 0 } else { 1 + op.kind as u8 - Sh1addUw as u8 };
                let low = self.extend(T0, a, 4, false);
                self.add_scaled(to, low.into(), shift, b)
            }
            SlliUw => {
                let low = self.extend(to, a, 4, false);
                self.binary(Alu::ShiftLeft, Double, to, low.into(), b)
            }
            Andn | Orn | Xnor => {
                let inverse = self.binary(Alu::Xor, Double, T1, b, Operand::Imm(-1));
                self.binary(combining(op.kind), Double, to, a, inverse.into())
            }
            Bext | Bexti => {
                let shifted = self.binary(Alu::ShiftRight, Double, to, a, b);
                self.binary(Alu::And, Double, to, shifted.into(), Operand::Imm(1))
            }
            Bclr | Bclri | Binv | Binvi | Bset | Bseti => {
                let mask = self.bit_mask(b, matches!(op.kind, Bclr | Bclri));
                self.binary(combining(op.kind), Double, to, a, mask)
            }

            Mulh | Mulhu => {
                self.asm.mov(T0, a);
                self.asm.mov(T1, b);
                self.asm.multiply_high(op.kind == Mulh);
                T0
            }
            Div | Divu | Rem | Remu | Divw | Divuw | Remw | Remuw => return self.divide(op, a, b),
            _ => match as_unary(op.kind).filter(|&(unary, _)| Assembler::supports(unary)) {
                Some((unary, width)) => {
                    let a = self.in_register(a, T0);
                    self.asm.unary(unary, width, to, a);
                    to
                }
                // The interpreter needs an `Env`, which an observed run does not have.
                None if self.target.mode == Mode::Observed => return self.exit(Status::SideExit),
                None => return self.interpret(op),
            },
        };
        self.write(op.rd, result);
    }

    /// Computes `a op b`, and returns the register of the result: `to` if that can be, or else `T0`.
    fn binary(&mut self, op: Alu, width: Width, to: Reg, mut a: Operand, mut b: Operand) -> Reg {
        match op {
            Alu::Add | Alu::And | Alu::Or | Alu::Xor | Alu::Mul if b == to.into() => {
                (a, b) = (b, a)
            }
            Alu::ShiftLeft | Alu::ShiftRight | Alu::ShiftRightSigned | Alu::RotateRight
                if !matches!(b, Operand::Imm(_)) =>
            {
                self.asm.mov(T1, b);
                b = T1.into();
            }
            _ => {}
        }
        let to = if b == to.into() && a != b { T0 } else { to };
        let a = self.in_register(a, to);
        self.asm.alu(op, width, to, a, b);
        to
    }

    fn extend(&mut self, to: Reg, from: Operand, size: u8, is_signed: bool) -> Reg {
        // Both hosts are little-endian, so the low bytes of a register in the hart come first.
        let from =
            if let Operand::Imm(_) = from { self.in_register(from, to).into() } else { from };
        self.asm.extend(to, from, size, is_signed);
        to
    }

    /// Sign-extends the result of a `W` instruction.
    pub(super) fn sign_extend_result(&mut self, width: Width, to: Reg, result: Reg) -> Reg {
        if width == Word { self.extend(to, result.into(), 4, true) } else { result }
    }

    /// `b` if the condition holds of `a` and `b`, and else `a`. For equal values either will do.
    fn choose(&mut self, condition: Condition, to: Reg, a: Operand, b: Operand) -> Reg {
        let (a, b) = if b == to.into() { (b, a) } else { (a, b) };
        let b = self.in_register(b, T1);
        self.asm.mov(to, a);
        self.asm.replace_if(condition, to, b);
        to
    }

    fn add_scaled(&mut self, to: Reg, index: Operand, shift: u8, base: Operand) -> Reg {
        let (index, base) = (self.in_register(index, T0), self.in_register(base, T1));
        self.asm.add_scaled(to, base, index, shift);
        to
    }

    /// A value with only the bit `number` set, or only that one clear. It may take `T1`.
    fn bit_mask(&mut self, number: Operand, is_inverse: bool) -> Operand {
        let flipped = if is_inverse { u64::MAX } else { 0 };
        if let Operand::Imm(number) = number {
            return self.constant(1 << (number & 63) ^ flipped);
        }
        let bit = self.binary(Alu::ShiftLeft, Double, T0, Operand::Imm(1), number);
        self.binary(Alu::Xor, Double, T1, bit.into(), Operand::Imm(flipped as i64)).into()
    }

    /// Leaves a divisor of 0 or -1 to the interpreter: the host can trap on those, while RISC-V defines a result.
    fn divide(&mut self, op: Op, a: Operand, b: Operand) {
        use Kind::*;
        let width = if matches!(op.kind, Div | Divu | Rem | Remu) { Double } else { Word };
        self.extend(T1, b, if width == Word { 4 } else { 8 }, true);
        self.asm.alu(Alu::Add, Double, T0, T1, 1);
        let special = self.exit_later(Status::SideExit);
        self.asm.branch(Condition::Below, T0, 2, special);
        self.asm.mov(T0, a);
        let is_signed = matches!(op.kind, Div | Rem | Divw | Remw);
        self.asm.divide(width, is_signed, matches!(op.kind, Rem | Remu | Remw | Remuw));
        let result = self.sign_extend_result(width, T0, T0);
        self.write(op.rd, result);
    }

    fn set_sp(&mut self, op: Alu, a: Operand, b: Operand) {
        let sp = self.binary(op, Double, T0, a, b);
        let overflow = self.exit_later(Status::SideExit);
        self.asm.branch(Condition::Less, sp, field(offset_of!(Hart, stack_limit)), overflow);
        self.write(SP, sp);
    }
}

/// The host's instruction for a guest's that has one.
fn as_alu(kind: Kind) -> Option<(Alu, Width)> {
    use Kind::*;
    Some(match kind {
        Add | Addi => (Alu::Add, Double),
        Sub => (Alu::Sub, Double),
        And | Andi => (Alu::And, Double),
        Or | Ori => (Alu::Or, Double),
        Xor | Xori => (Alu::Xor, Double),
        Mul => (Alu::Mul, Double),
        Sll | Slli => (Alu::ShiftLeft, Double),
        Srl | Srli => (Alu::ShiftRight, Double),
        Sra | Srai => (Alu::ShiftRightSigned, Double),
        Ror | Rori => (Alu::RotateRight, Double),
        Addw | Addiw => (Alu::Add, Word),
        Subw => (Alu::Sub, Word),
        Mulw => (Alu::Mul, Word),
        Sllw | Slliw => (Alu::ShiftLeft, Word),
        Srlw | Srliw => (Alu::ShiftRight, Word),
        Sraw | Sraiw => (Alu::ShiftRightSigned, Word),
        Rorw | Roriw => (Alu::RotateRight, Word),
        _ => return None,
    })
}

fn as_unary(kind: Kind) -> Option<(Unary, Width)> {
    Some(match kind {
        Kind::Clz => (Unary::LeadingZeros, Double),
        Kind::Clzw => (Unary::LeadingZeros, Word),
        Kind::Ctz => (Unary::TrailingZeros, Double),
        Kind::Ctzw => (Unary::TrailingZeros, Word),
        Kind::Cpop => (Unary::CountOnes, Double),
        Kind::Cpopw => (Unary::CountOnes, Word),
        Kind::Rev8 => (Unary::SwapBytes, Double),
        _ => return None,
    })
}

/// How an instruction combines its first operand with an inverse or a mask.
fn combining(kind: Kind) -> Alu {
    match kind {
        Kind::Andn | Kind::Bclr | Kind::Bclri => Alu::And,
        Kind::Orn | Kind::Bset | Kind::Bseti => Alu::Or,
        _ => Alu::Xor,
    }
}
