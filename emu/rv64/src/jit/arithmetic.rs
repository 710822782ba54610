//! Translates the arithmetic instructions to Cranelift IR.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Type, Value};
use cranelift_frontend::FunctionBuilder;

use crate::op::Kind::{self, *};

/// The result of an instruction of this kind. `b` is its second register or its immediate.
pub(super) fn compute(f: &mut FunctionBuilder<'_>, kind: Kind, a: Value, b: Value) -> Value {
    if let Some(full_width) = full_width_kind(kind) {
        let (a, b) = (f.ins().ireduce(I32, a), f.ins().ireduce(I32, b));
        let word = compute(f, full_width, a, b);
        return f.ins().sextend(I64, word);
    }
    let width = f.func.dfg.value_type(a);
    match kind {
        Add | Addi | AddSp | AddiSp => f.ins().iadd(a, b),
        Sub | SubSp => f.ins().isub(a, b),
        Slt | Slti | Sltu | Sltiu => {
            let condition = if matches!(kind, Slt | Slti) {
                IntCC::SignedLessThan
            } else {
                IntCC::UnsignedLessThan
            };
            let is_less = f.ins().icmp(condition, a, b);
            f.ins().uextend(I64, is_less)
        }
        Xor | Xori => f.ins().bxor(a, b),
        Or | Ori => f.ins().bor(a, b),
        And | Andi => f.ins().band(a, b),
        Andn | Orn | Xnor => {
            let inverse = f.ins().bnot(b);
            let kind = match kind {
                Andn => And,
                Orn => Or,
                _ => Xor,
            };
            compute(f, kind, a, inverse)
        }
        // Cranelift takes an amount modulo the width, as RISC-V does.
        Sll | Slli => f.ins().ishl(a, b),
        Srl | Srli => f.ins().ushr(a, b),
        Sra | Srai => f.ins().sshr(a, b),
        Rol => f.ins().rotl(a, b),
        Ror | Rori => f.ins().rotr(a, b),
        Mul => f.ins().imul(a, b),
        Mulh => f.ins().smulhi(a, b),
        Mulhu => f.ins().umulhi(a, b),
        Mulhsu => {
            let high = f.ins().umulhi(a, b);
            let top = constant(f, I64, 63);
            let sign = f.ins().sshr(a, top);
            let excess = f.ins().band(sign, b);
            f.ins().isub(high, excess)
        }
        Div | Divu | Rem | Remu => divide(f, kind, width, a, b),
        AddUw | Sh1addUw | Sh2addUw | Sh3addUw | SlliUw => {
            let low = extend(f, I32, a, false);
            let kind = match kind {
                AddUw => Add,
                Sh1addUw => Sh1add,
                Sh2addUw => Sh2add,
                Sh3addUw => Sh3add,
                _ => Sll,
            };
            compute(f, kind, low, b)
        }
        Sh1add | Sh2add | Sh3add => {
            let amount = constant(f, I64, 1 + kind as i64 - Sh1add as i64);
            let scaled = f.ins().ishl(a, amount);
            f.ins().iadd(b, scaled)
        }
        Clz => f.ins().clz(a),
        Ctz => f.ins().ctz(a),
        Cpop => f.ins().popcnt(a),
        Max => f.ins().smax(a, b),
        Maxu => f.ins().umax(a, b),
        Min => f.ins().smin(a, b),
        Minu => f.ins().umin(a, b),
        SextB => extend(f, I8, a, true),
        SextH => extend(f, I16, a, true),
        ZextH => extend(f, I16, a, false),
        Rev8 => f.ins().bswap(a),
        OrcB => {
            // Adding 0x7f carries into the top bit of each byte that has any other bit.
            let [low, seven, fill] =
                [0x7f7f_7f7f_7f7f_7f7f, 7, 0xff].map(|value| constant(f, I64, value));
            let rest = f.ins().band(a, low);
            let carried = f.ins().iadd(rest, low);
            let any = f.ins().bor(carried, a);
            let tops = compute(f, Andn, any, low);
            let ones = f.ins().ushr(tops, seven);
            f.ins().imul(ones, fill)
        }
        Bext | Bexti => {
            let shifted = f.ins().ushr(a, b);
            let one = constant(f, I64, 1);
            f.ins().band(shifted, one)
        }
        Bclr | Bclri | Binv | Binvi | Bset | Bseti => {
            let one = constant(f, I64, 1);
            let bit = f.ins().ishl(one, b);
            let kind = match kind {
                Bclr | Bclri => Andn,
                Binv | Binvi => Xor,
                _ => Or,
            };
            compute(f, kind, a, bit)
        }
        _ => unreachable!("{kind:?} does more than compute"),
    }
}

/// The instruction that a `W` instruction applies to the low halves of its operands.
fn full_width_kind(kind: Kind) -> Option<Kind> {
    Some(match kind {
        Addw | Addiw => Add,
        Subw => Sub,
        Sllw | Slliw => Sll,
        Srlw | Srliw => Srl,
        Sraw | Sraiw => Sra,
        Mulw => Mul,
        Divw => Div,
        Divuw => Divu,
        Remw => Rem,
        Remuw => Remu,
        Clzw => Clz,
        Ctzw => Ctz,
        Cpopw => Cpop,
        Rolw => Rol,
        Rorw | Roriw => Ror,
        _ => return None,
    })
}

fn constant(f: &mut FunctionBuilder<'_>, width: Type, value: i64) -> Value {
    f.ins().iconst(width, if width == I32 { (value as u32).into() } else { value })
}

fn extend(f: &mut FunctionBuilder<'_>, width: Type, value: Value, is_signed: bool) -> Value {
    let low = f.ins().ireduce(width, value);
    if is_signed { f.ins().sextend(I64, low) } else { f.ins().uextend(I64, low) }
}

/// Avoids dividing by 0 or -1, on which the host can trap while RISC-V defines a result.
fn divide(f: &mut FunctionBuilder<'_>, kind: Kind, width: Type, a: Value, b: Value) -> Value {
    let [zero, one, minus_one] = [0, 1, -1].map(|value| constant(f, width, value));
    let is_zero = f.ins().icmp(IntCC::Equal, b, zero);
    let is_minus_one = f.ins().icmp(IntCC::Equal, b, minus_one);
    let mut divisor = f.ins().select(is_zero, one, b);
    if matches!(kind, Div | Rem) {
        divisor = f.ins().select(is_minus_one, one, divisor);
    }
    let (result, by_zero) = match kind {
        Div => {
            let (quotient, negated) = (f.ins().sdiv(a, divisor), f.ins().ineg(a));
            (f.ins().select(is_minus_one, negated, quotient), minus_one)
        }
        Divu => (f.ins().udiv(a, divisor), minus_one),
        Rem => (f.ins().srem(a, divisor), a),
        Remu => (f.ins().urem(a, divisor), a),
        _ => unreachable!("{kind:?} is not a division"),
    };
    f.ins().select(is_zero, by_zero, result)
}
