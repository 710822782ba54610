//! The instructions that only compute a register: no memory access, jump or trap.

use super::{Cpu, Ip, Next, Step, single};
use crate::op::{Kind, Op};

/// The low 32 bits of `value`, sign-extended, as every `W` instruction leaves its result.
#[inline(always)]
pub(super) fn word(value: u64) -> u64 {
    value as i32 as u64
}

#[inline(always)]
fn unsigned_word(value: u64) -> u64 {
    value as u32 as u64
}

fn divide(a: u64, b: u64) -> u64 {
    if b == 0 { u64::MAX } else { (a as i64).wrapping_div(b as i64) as u64 }
}

fn remainder(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { (a as i64).wrapping_rem(b as i64) as u64 }
}

/// Defines each instruction by its result. `b` is the second register, and `imm` the immediate.
macro_rules! arithmetic {
    ($($name:ident($a:ident $(, $second:tt)?) = $result:expr;)*) => {
        $(
            pub(super) struct $name;

            impl Step for $name {
                #[inline(always)]
                fn step<'a>(cpu: &mut Cpu<'a, '_, '_>, op: Ip<'a>) -> Next<'a> {
                    let $a = cpu.get(op.rs1);
                    $(let $second = arithmetic!(@operand $second, cpu, op);)?
                    cpu.set(op.rd, $result)
                }
            }
        )*

        pub(super) fn handler(kind: Kind) -> Option<super::Handler> {
            match kind {
                $(Kind::$name => Some(single::<$name>),)*
                _ => None,
            }
        }

        /// The result of `op` for these source registers, or `None` if `op` is not arithmetic.
        pub(crate) fn compute(op: &Op, first: u64, second: u64) -> Option<u64> {
            match op.kind {
                $(Kind::$name => {
                    let $a = first;
                    $(let $second = arithmetic!(@given $second, second, op);)?
                    Some($result)
                })*
                _ => None,
            }
        }
    };
    (@given b, $second:ident, $op:ident) => { $second };
    (@given imm, $second:ident, $op:ident) => { $op.imm as u64 };
    (@operand b, $cpu:ident, $op:ident) => { $cpu.get($op.rs2) };
    (@operand imm, $cpu:ident, $op:ident) => { $op.imm as u64 };
}

arithmetic! {
    Addi(a, imm) = a.wrapping_add(imm);
    Slti(a, imm) = ((a as i64) < imm as i64).into();
    Sltiu(a, imm) = (a < imm).into();
    Xori(a, imm) = a ^ imm;
    Ori(a, imm) = a | imm;
    Andi(a, imm) = a & imm;
    Slli(a, imm) = a << (imm & 63);
    Srli(a, imm) = a >> (imm & 63);
    Srai(a, imm) = (a as i64 >> (imm & 63)) as u64;
    Addiw(a, imm) = word(a.wrapping_add(imm));
    Slliw(a, imm) = word(a << (imm & 31));
    Srliw(a, imm) = word(unsigned_word(a) >> (imm & 31));
    Sraiw(a, imm) = (a as i32 >> (imm & 31)) as u64;

    Add(a, b) = a.wrapping_add(b);
    Sub(a, b) = a.wrapping_sub(b);
    Sll(a, b) = a << (b & 63);
    Slt(a, b) = ((a as i64) < b as i64).into();
    Sltu(a, b) = (a < b).into();
    Xor(a, b) = a ^ b;
    Srl(a, b) = a >> (b & 63);
    Sra(a, b) = (a as i64 >> (b & 63)) as u64;
    Or(a, b) = a | b;
    And(a, b) = a & b;
    Addw(a, b) = word(a.wrapping_add(b));
    Subw(a, b) = word(a.wrapping_sub(b));
    Sllw(a, b) = word(a << (b & 31));
    Srlw(a, b) = word(unsigned_word(a) >> (b & 31));
    Sraw(a, b) = (a as i32 >> (b & 31)) as u64;

    Mul(a, b) = a.wrapping_mul(b);
    Mulh(a, b) = ((a as i64 as i128 * b as i64 as i128) >> 64) as u64;
    Mulhsu(a, b) = ((a as i64 as i128 * b as i128) >> 64) as u64;
    Mulhu(a, b) = ((a as u128 * b as u128) >> 64) as u64;
    Div(a, b) = divide(a, b);
    Divu(a, b) = a.checked_div(b).unwrap_or(u64::MAX);
    Rem(a, b) = remainder(a, b);
    Remu(a, b) = a.checked_rem(b).unwrap_or(a);
    Mulw(a, b) = word(a.wrapping_mul(b));
    Divw(a, b) = word(divide(word(a), word(b)));
    Divuw(a, b) = (a as u32).checked_div(b as u32).unwrap_or(!0) as i32 as u64;
    Remw(a, b) = word(remainder(word(a), word(b)));
    Remuw(a, b) = word((a as u32).checked_rem(b as u32).map_or(a, u64::from));

    AddUw(a, b) = b.wrapping_add(unsigned_word(a));
    Sh1add(a, b) = b.wrapping_add(a << 1);
    Sh2add(a, b) = b.wrapping_add(a << 2);
    Sh3add(a, b) = b.wrapping_add(a << 3);
    Sh1addUw(a, b) = b.wrapping_add(unsigned_word(a) << 1);
    Sh2addUw(a, b) = b.wrapping_add(unsigned_word(a) << 2);
    Sh3addUw(a, b) = b.wrapping_add(unsigned_word(a) << 3);
    SlliUw(a, imm) = unsigned_word(a) << (imm & 63);

    Andn(a, b) = a & !b;
    Orn(a, b) = a | !b;
    Xnor(a, b) = !(a ^ b);
    Clz(a) = a.leading_zeros().into();
    Clzw(a) = (a as u32).leading_zeros().into();
    Ctz(a) = a.trailing_zeros().into();
    Ctzw(a) = (a as u32).trailing_zeros().into();
    Cpop(a) = a.count_ones().into();
    Cpopw(a) = (a as u32).count_ones().into();
    Max(a, b) = (a as i64).max(b as i64) as u64;
    Maxu(a, b) = a.max(b);
    Min(a, b) = (a as i64).min(b as i64) as u64;
    Minu(a, b) = a.min(b);
    SextB(a) = a as i8 as u64;
    SextH(a) = a as i16 as u64;
    ZextH(a) = a as u16 as u64;
    Rol(a, b) = a.rotate_left(b as u32);
    Rolw(a, b) = (a as i32).rotate_left(b as u32) as u64;
    Ror(a, b) = a.rotate_right(b as u32);
    Rorw(a, b) = (a as i32).rotate_right(b as u32) as u64;
    Rori(a, imm) = a.rotate_right(imm as u32);
    Roriw(a, imm) = (a as i32).rotate_right(imm as u32) as u64;
    OrcB(a) = u64::from_le_bytes(a.to_le_bytes().map(|b| b.min(1) * 0xff));
    Rev8(a) = a.swap_bytes();

    Bclr(a, b) = a & !(1 << (b & 63));
    Bclri(a, imm) = a & !(1 << (imm & 63));
    Bext(a, b) = a >> (b & 63) & 1;
    Bexti(a, imm) = a >> (imm & 63) & 1;
    Binv(a, b) = a ^ 1 << (b & 63);
    Binvi(a, imm) = a ^ 1 << (imm & 63);
    Bset(a, b) = a | 1 << (b & 63);
    Bseti(a, imm) = a | 1 << (imm & 63);
}
