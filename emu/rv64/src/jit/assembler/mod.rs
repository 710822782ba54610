//! An assembler for the host's processor, with the few instructions that the compiler needs.
//!
//! Each processor's module has the same constants and methods. Their rules are those of the stricter
//! one, x86-64:
//!
//! - A result of [`Width::Word`] is zero-extended.
//! - An immediate fits 32 bits with sign extension, except in `mov`.
//! - The destination of `alu` may be its second operand only if it is its first too.
//! - A shift by a register takes its amount in `T1`.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub(super) use aarch64::*;
#[cfg(target_arch = "x86_64")]
pub(super) use x86_64::*;

#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
compile_error!("the feature `jit` needs x86-64 or aarch64: build with --no-default-features");

/// A register of the host, by its number in instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reg(u8);

/// The memory at `base + (index << shift) + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mem {
    base: Reg,
    index: Option<(Reg, u8)>,
    offset: i32,
}

impl Mem {
    pub fn at(base: Reg, offset: i32) -> Self {
        Self { base, index: None, offset }
    }

    pub fn indexed(base: Reg, index: Reg, shift: u8, offset: i32) -> Self {
        Self { base, index: Some((index, shift)), offset }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Reg(Reg),
    Imm(i64),
    /// Eight bytes of memory.
    Mem(Mem),
}

impl From<Reg> for Operand {
    fn from(register: Reg) -> Self {
        Self::Reg(register)
    }
}

impl From<i64> for Operand {
    fn from(value: i64) -> Self {
        Self::Imm(value)
    }
}

impl From<Mem> for Operand {
    fn from(memory: Mem) -> Self {
        Self::Mem(memory)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Width {
    /// 32 bits.
    Word,
    /// 64 bits.
    Double,
}

/// An operation on two operands. Shifts take their amount modulo the width, as in RISC-V.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Alu {
    Add,
    Sub,
    And,
    Or,
    Xor,
    Mul,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    RotateRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unary {
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    SwapBytes,
}

/// A comparison. `Below` and `AboveOrEqual` are unsigned, and the rest signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Condition {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    GreaterOrEqual,
    Below,
    AboveOrEqual,
}

/// A place in the code, which jumps may name before it is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Label(usize);

#[derive(Default)]
pub(super) struct Assembler {
    code: Vec<u8>,
    /// The offset of each label that has been bound.
    labels: Vec<Option<usize>>,
    /// The offset of each jump's last four bytes, which `finish` points at the label.
    jumps: Vec<(usize, Label)>,
}

impl Assembler {
    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = Some(self.offset());
    }

    pub fn offset_of(&self, label: Label) -> usize {
        self.labels[label.0].expect("every label that is used has been bound")
    }

    fn offset(&self) -> usize {
        self.code.len()
    }

    fn push_word(&mut self, word: u32) {
        self.code.extend_from_slice(&word.to_le_bytes());
    }

    fn push_jump(&mut self, word: u32, target: Label) {
        self.jumps.push((self.offset(), target));
        self.push_word(word);
    }

    /// Returns the machine code, or `None` if a jump cannot reach its target.
    pub fn finish(mut self) -> Option<Vec<u8>> {
        for (at, label) in std::mem::take(&mut self.jumps) {
            let target = self.offset_of(label);
            let bytes = self.code[at..].first_chunk_mut().expect("the jump has been pushed");
            let distance = i32::try_from(target as i64 - at as i64).ok()?;
            *bytes = with_distance(u32::from_le_bytes(*bytes), distance)?.to_le_bytes();
        }
        Some(self.code)
    }
}
