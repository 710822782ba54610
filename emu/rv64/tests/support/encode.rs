//! Puts fields into instructions.

pub fn with(word: u32, low: u32, width: u32, value: u32) -> u32 {
    let mask = ((1 << width) - 1) << low;
    word & !mask | value << low & mask
}

/// Spreads `value` over an instruction. `places` names the bit of `value` for each bit from `top`.
pub fn scatter(word: u32, top: u32, places: &[u32], value: i32) -> u32 {
    let bits = places.iter().zip((0..=top).rev());
    bits.fold(word, |word, (place, at)| with(word, at, 1, (value >> place) as u32))
}

pub fn addi(rd: u32, rs1: u32, imm: i32) -> u32 {
    (imm as u32) << 20 | rs1 << 15 | rd << 7 | 0x13
}

pub fn store_offset(word: u32, offset: u32) -> u32 {
    with(with(word, 25, 7, offset >> 5), 7, 5, offset)
}

pub fn jal(word: u32, offset: i32) -> u32 {
    let places = [20, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 11, 19, 18, 17, 16, 15, 14, 13, 12];
    scatter(word, 31, &places, offset)
}

pub fn branch(word: u32, offset: i32) -> u32 {
    let word = scatter(word, 31, &[12, 10, 9, 8, 7, 6, 5], offset);
    scatter(word, 11, &[4, 3, 2, 1, 11], offset)
}
