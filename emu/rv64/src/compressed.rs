//! Decodes 16-bit instructions into the operations that they abbreviate.

use crate::op::{Kind::*, Op, field, gather, sign_extend};

pub(crate) fn decode(half: u16) -> Op {
    expand(half.into()).unwrap_or(Op::illegal(half.into()))
}

fn expand(word: u32) -> Option<Op> {
    const SP: u32 = crate::op::SP as u32;
    let (rd, rs2) = (field(word, 11, 7), field(word, 6, 2));
    // The three-bit register fields, named for their positions: bits 9 to 7, and bits 4 to 2.
    let (rs1_short, rs2_short) = (8 + field(word, 9, 7), 8 + field(word, 4, 2));
    let imm = |pieces: &[_]| gather(word, pieces);
    let shift = imm(&[(12, 12, 5), (6, 2, 0)]);
    let imm6 = sign_extend(shift, 6);
    let word_offset = imm(&[(12, 10, 3), (6, 6, 2), (5, 5, 6)]);
    let double_offset = imm(&[(12, 10, 3), (6, 5, 6)]);
    let non_zero = |value: i32| (value != 0).then_some(value);

    Some(match (word & 3, field(word, 15, 13)) {
        (0, 0) => {
            let offset = imm(&[(12, 11, 4), (10, 7, 6), (6, 6, 2), (5, 5, 3)]);
            Op::new(Addi, rs2_short, SP, 0, non_zero(offset)?)
        }
        (0, 2) => Op::new(Lw, rs2_short, rs1_short, 0, word_offset),
        (0, 3) => Op::new(Ld, rs2_short, rs1_short, 0, double_offset),
        (0, 6) => Op::new(Sw, 0, rs1_short, rs2_short, word_offset),
        (0, 7) => Op::new(Sd, 0, rs1_short, rs2_short, double_offset),
        (1, 0) => Op::new(Addi, rd, rd, 0, imm6),
        (1, 1) if rd != 0 => Op::new(Addiw, rd, rd, 0, imm6),
        (1, 2) => Op::new(Addi, rd, 0, 0, imm6),
        (1, 3) if rd == SP => {
            let step = imm(&[(12, 12, 9), (6, 6, 4), (5, 5, 6), (4, 3, 7), (2, 2, 5)]);
            Op::new(Addi, SP, SP, 0, non_zero(sign_extend(step, 10))?)
        }
        (1, 3) => Op::new(Lui, rd, 0, 0, non_zero(imm6)? << 12),
        (1, 4) => match field(word, 11, 10) {
            0 => Op::new(Srli, rs1_short, rs1_short, 0, shift),
            1 => Op::new(Srai, rs1_short, rs1_short, 0, shift),
            2 => Op::new(Andi, rs1_short, rs1_short, 0, imm6),
            _ => {
                let which = imm(&[(12, 12, 2), (6, 5, 0)]) as usize;
                Op::new(
                    *[Sub, Xor, Or, And, Subw, Addw].get(which)?,
                    rs1_short,
                    rs1_short,
                    rs2_short,
                    0,
                )
            }
        },
        (1, 5) => {
            let upper = imm(&[(12, 12, 11), (11, 11, 4), (10, 9, 8), (8, 8, 10)]);
            let lower = imm(&[(7, 7, 6), (6, 6, 7), (5, 3, 1), (2, 2, 5)]);
            Op::new(Jal, 0, 0, 0, sign_extend(upper | lower, 12))
        }
        (1, funct3 @ 6..) => {
            let offset = imm(&[(12, 12, 8), (11, 10, 3), (6, 5, 6), (4, 3, 1), (2, 2, 5)]);
            Op::new(if funct3 == 6 { Beq } else { Bne }, 0, rs1_short, 0, sign_extend(offset, 9))
        }
        (2, 0) => Op::new(Slli, rd, rd, 0, shift),
        (2, 2) if rd != 0 => Op::new(Lw, rd, SP, 0, imm(&[(12, 12, 5), (6, 4, 2), (3, 2, 6)])),
        (2, 3) if rd != 0 => Op::new(Ld, rd, SP, 0, imm(&[(12, 12, 5), (6, 5, 3), (4, 2, 6)])),
        (2, 4) => match (field(word, 12, 12), rd, rs2) {
            (0, 0, 0) => return None,
            (1, 0, 0) => Op::new(Ebreak, 0, 0, 0, 0),
            (link, _, 0) => Op::new(Jalr, link, rd, 0, 0),
            (0, _, _) => Op::new(Add, rd, 0, rs2, 0),
            _ => Op::new(Add, rd, rd, rs2, 0),
        },
        (2, 6) => Op::new(Sw, 0, SP, rs2, imm(&[(12, 9, 2), (8, 7, 6)])),
        (2, 7) => Op::new(Sd, 0, SP, rs2, imm(&[(12, 10, 3), (9, 7, 6)])),
        _ => return None,
    })
}
