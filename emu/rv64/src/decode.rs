//! Decodes 32-bit instructions.

use crate::op::{Kind, Kind::*, Op, field, gather, sign_extend};

const CUSTOM_0: u32 = 0x0b;

/// The instruction that makes a hart call [`Env::call`](crate::Env::call) with `number`.
///
/// The encoding is in the `custom-0` opcode space. Unlike `ecall`, it leaves all eight argument
/// registers free for arguments.
pub const fn host_call(number: u16) -> u32 {
    (number as u32) << 16 | CUSTOM_0
}

pub(crate) fn decode(word: u32) -> Op {
    let (rd, rs1, rs2) = (field(word, 11, 7), field(word, 19, 15), field(word, 24, 20));
    match kind_and_immediate(word) {
        Some((kind, imm)) => Op::new(kind, rd, rs1, rs2, imm),
        None => Op::illegal(word),
    }
}

fn kind_and_immediate(word: u32) -> Option<(Kind, i32)> {
    let funct3 = field(word, 14, 12);
    let by_funct3 = |kinds: &[Kind]| kinds.get(funct3 as usize).copied().filter(|&k| k != Illegal);
    let i_imm = word as i32 >> 20;
    let u_imm = (word & 0xffff_f000) as i32;
    Some(match word & 0x7f {
        0x37 => (Lui, u_imm),
        0x17 => (Auipc, u_imm),
        0x6f => {
            let offset = gather(word, &[(31, 31, 20), (30, 21, 1), (20, 20, 11), (19, 12, 12)]);
            (Jal, sign_extend(offset, 21))
        }
        0x67 => (by_funct3(&[Jalr])?, i_imm),
        0x63 => {
            let kind = by_funct3(&[Beq, Bne, Illegal, Illegal, Blt, Bge, Bltu, Bgeu])?;
            let offset = gather(word, &[(31, 31, 12), (30, 25, 5), (11, 8, 1), (7, 7, 11)]);
            (kind, sign_extend(offset, 13))
        }
        0x03 => (by_funct3(&[Lb, Lh, Lw, Ld, Lbu, Lhu, Lwu])?, i_imm),
        0x23 => (by_funct3(&[Sb, Sh, Sw, Sd])?, i_imm & !31 | field(word, 11, 7) as i32),
        0x13 => match by_funct3(&[Addi, Illegal, Slti, Sltiu, Xori, Illegal, Ori, Andi]) {
            Some(kind) => (kind, i_imm),
            None => (shift(word)?, i_imm & 63),
        },
        0x1b if funct3 == 0 => (Addiw, i_imm),
        0x1b => (shift_word(word)?, i_imm & 63),
        0x33 => (register(word)?, 0),
        0x3b => (register_word(word)?, 0),
        0x2f => (by_funct3(&[Illegal, Illegal, AtomicW, AtomicD])?, atomic(word)?),
        0x0f if funct3 == 0 => (Fence, i_imm & 0xff),
        // Code cannot be written, so `fence.i` has nothing to order.
        0x0f if funct3 == 1 => (Fence, 0),
        0x73 => (system(word)?, 0),
        CUSTOM_0 if word & 0xffff == CUSTOM_0 => (HostCall, (word >> 16) as i32),
        _ => return None,
    })
}

fn shift(word: u32) -> Option<Kind> {
    Some(match (field(word, 14, 12), field(word, 31, 26), field(word, 25, 20)) {
        (1, 0x00, _) => Slli,
        (1, 0x0a, _) => Bseti,
        (1, 0x12, _) => Bclri,
        (1, 0x1a, _) => Binvi,
        (1, 0x18, 0) => Clz,
        (1, 0x18, 1) => Ctz,
        (1, 0x18, 2) => Cpop,
        (1, 0x18, 4) => SextB,
        (1, 0x18, 5) => SextH,
        (5, 0x00, _) => Srli,
        (5, 0x10, _) => Srai,
        (5, 0x12, _) => Bexti,
        (5, 0x18, _) => Rori,
        (5, 0x0a, 0x07) => OrcB,
        (5, 0x1a, 0x38) => Rev8,
        _ => return None,
    })
}

fn shift_word(word: u32) -> Option<Kind> {
    Some(match (field(word, 14, 12), field(word, 31, 25), field(word, 24, 20)) {
        (1, 0x00, _) => Slliw,
        (1, 0x04 | 0x05, _) => SlliUw,
        (1, 0x30, 0) => Clzw,
        (1, 0x30, 1) => Ctzw,
        (1, 0x30, 2) => Cpopw,
        (5, 0x00, _) => Srliw,
        (5, 0x20, _) => Sraiw,
        (5, 0x30, _) => Roriw,
        _ => return None,
    })
}

fn register(word: u32) -> Option<Kind> {
    let funct3 = field(word, 14, 12) as usize;
    Some(match (field(word, 31, 25), funct3) {
        (0x00, _) => [Add, Sll, Slt, Sltu, Xor, Srl, Or, And][funct3],
        (0x01, _) => [Mul, Mulh, Mulhsu, Mulhu, Div, Divu, Rem, Remu][funct3],
        (0x05, 4..) => [Min, Minu, Max, Maxu][funct3 - 4],
        (0x10, 2) => Sh1add,
        (0x10, 4) => Sh2add,
        (0x10, 6) => Sh3add,
        (0x14, 1) => Bset,
        (0x20, 0) => Sub,
        (0x20, 4..) => [Xnor, Sra, Orn, Andn][funct3 - 4],
        (0x24, 1) => Bclr,
        (0x24, 5) => Bext,
        (0x30, 1) => Rol,
        (0x30, 5) => Ror,
        (0x34, 1) => Binv,
        _ => return None,
    })
}

fn register_word(word: u32) -> Option<Kind> {
    let funct3 = field(word, 14, 12) as usize;
    Some(match (field(word, 31, 25), funct3) {
        (0x00, 0) => Addw,
        (0x00, 1) => Sllw,
        (0x00, 5) => Srlw,
        (0x01, 0) => Mulw,
        (0x01, 4..) => [Divw, Divuw, Remw, Remuw][funct3 - 4],
        (0x04, 0) => AddUw,
        (0x04, 4) if field(word, 24, 20) == 0 => ZextH,
        (0x10, 2) => Sh1addUw,
        (0x10, 4) => Sh2addUw,
        (0x10, 6) => Sh3addUw,
        (0x20, 0) => Subw,
        (0x20, 5) => Sraw,
        (0x30, 1) => Rolw,
        (0x30, 5) => Rorw,
        _ => return None,
    })
}

/// The `funct5` values of the A extension.
pub(crate) mod amo {
    pub const ADD: i32 = 0x00;
    pub const SWAP: i32 = 0x01;
    pub const LOAD_RESERVED: i32 = 0x02;
    pub const STORE_CONDITIONAL: i32 = 0x03;
    pub const XOR: i32 = 0x04;
    pub const OR: i32 = 0x08;
    pub const AND: i32 = 0x0c;
    pub const MIN: i32 = 0x10;
    pub const MAX: i32 = 0x14;
    pub const MINU: i32 = 0x18;
    pub const MAXU: i32 = 0x1c;
}

fn atomic(word: u32) -> Option<i32> {
    use amo::*;
    let funct5 = field(word, 31, 27) as i32;
    let known = match funct5 {
        LOAD_RESERVED => field(word, 24, 20) == 0,
        ADD | SWAP | STORE_CONDITIONAL | XOR | OR | AND | MIN | MAX | MINU | MAXU => true,
        _ => false,
    };
    known.then_some(funct5)
}

fn system(word: u32) -> Option<Kind> {
    // The counters are read-only: only a set or clear of no bits may name one.
    let only_reads = field(word, 13, 13) == 1 && field(word, 19, 15) == 0;
    Some(match (word, word >> 20) {
        (0x0000_0073, _) => Ecall,
        (0x0010_0073, _) => Ebreak,
        (_, 0xc00) if only_reads => Cycle,
        (_, 0xc01) if only_reads => Time,
        (_, 0xc02) if only_reads => Instret,
        _ => return None,
    })
}
