//! The decoded form of an instruction.

use crate::Access;

/// Stands in for `x0` as a destination, so that no instruction has to test for it.
pub(crate) const DISCARD: u8 = 32;
pub(crate) const RA: u8 = 1;
pub(crate) const SP: u8 = 2;

/// A set of registers, with a bit for each.
pub(crate) type RegisterSet = u64;

/// The set of one register, or for `x0` the empty set.
pub(crate) fn bit(register: u8) -> RegisterSet {
    if register == 0 || register == DISCARD { 0 } else { 1 << register }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(8))]
pub(crate) struct Op {
    pub kind: Kind,
    pub rd: u8,
    pub rs1: u8,
    pub rs2: u8,
    /// For a direct jump the decoder stores the offset in bytes, and `Code` converts it to slots.
    pub imm: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub(crate) enum Kind {
    Lui, Auipc, Jal, Jalr,
    Beq, Bne, Blt, Bge, Bltu, Bgeu,
    Lb, Lh, Lw, Ld, Lbu, Lhu, Lwu, Sb, Sh, Sw, Sd,
    Addi, Slti, Sltiu, Xori, Ori, Andi, Slli, Srli, Srai, Addiw, Slliw, Srliw, Sraiw,
    Add, Sub, Sll, Slt, Sltu, Xor, Srl, Sra, Or, And, Addw, Subw, Sllw, Srlw, Sraw,
    Mul, Mulh, Mulhsu, Mulhu, Div, Divu, Rem, Remu, Mulw, Divw, Divuw, Remw, Remuw,
    AddUw, Sh1add, Sh2add, Sh3add, Sh1addUw, Sh2addUw, Sh3addUw, SlliUw,
    Andn, Orn, Xnor, Clz, Clzw, Ctz, Ctzw, Cpop, Cpopw, Max, Maxu, Min, Minu,
    SextB, SextH, ZextH, Rol, Rolw, Ror, Rorw, Rori, Roriw, OrcB, Rev8,
    Bclr, Bclri, Bext, Bexti, Binv, Binvi, Bset, Bseti,
    /// `imm` holds the instruction's `funct5`.
    AtomicW, AtomicD,
    /// `imm` holds the predecessor and successor sets.
    Fence,
    Cycle, Time, Instret,
    Ecall, Ebreak,
    /// Forms of `Jal` and `Jalr` that update the shadow stack.
    Call, CallRegister, Return,
    /// Forms of `Addi`, `Add` and `Sub` that check the stack pointer they write.
    AddiSp, AddSp, SubSp,
    /// `imm` holds the call's number.
    HostCall,
    /// `imm` holds the instruction's bits.
    Illegal,
    /// A pseudo-instruction that traps. It stands for a target at which no instruction begins.
    BadTarget,
}

impl Op {
    pub fn new(kind: Kind, rd: u32, rs1: u32, rs2: u32, imm: i32) -> Self {
        let (rd, rs1, rs2) = (rd as u8, rs1 as u8, rs2 as u8);
        let kind = match (kind, rd, rs1) {
            (Kind::Jal, RA, _) => Kind::Call,
            (Kind::Jalr, RA, _) => Kind::CallRegister,
            (Kind::Jalr, 0, RA) => Kind::Return,
            (Kind::Addi, SP, _) => Kind::AddiSp,
            (Kind::Add, SP, _) => Kind::AddSp,
            (Kind::Sub, SP, _) => Kind::SubSp,
            _ => kind,
        };
        let rd = if rd == 0 { DISCARD } else { rd };
        Self { kind, rd, rs1, rs2, imm }
    }

    pub fn illegal(bits: u32) -> Self {
        Self::new(Kind::Illegal, 0, 0, 0, bits as i32)
    }

    /// The kind and the size of the instruction's memory access, if it makes one.
    pub fn access(&self) -> Option<(Access, u8)> {
        use Kind::*;
        Some(match self.kind {
            Lb | Lbu => (Access::Load, 1),
            Lh | Lhu => (Access::Load, 2),
            Lw | Lwu => (Access::Load, 4),
            Ld => (Access::Load, 8),
            Sb => (Access::Store, 1),
            Sh => (Access::Store, 2),
            Sw => (Access::Store, 4),
            Sd => (Access::Store, 8),
            AtomicW => (Access::Atomic, 4),
            AtomicD => (Access::Atomic, 8),
            _ => return None,
        })
    }

    /// Extends the `size` bytes that a load has read to a whole register.
    pub fn extend(&self, value: u64, size: u8) -> u64 {
        let unused = 64 - 8 * size;
        match self.kind {
            Kind::Lb | Kind::Lh | Kind::Lw => ((value << unused) as i64 >> unused) as u64,
            _ => value,
        }
    }

    /// Whether the instruction is arithmetic with one source register, and perhaps an immediate.
    pub fn has_one_source_register(&self) -> bool {
        use Kind::*;
        matches!(
            self.kind,
            Addi | Slti
                | Sltiu
                | Xori
                | Ori
                | Andi
                | Slli
                | Srli
                | Srai
                | Addiw
                | Slliw
                | Srliw
                | Sraiw
                | SlliUw
                | Rori
                | Roriw
                | Bclri
                | Bexti
                | Binvi
                | Bseti
                | Clz
                | Clzw
                | Ctz
                | Ctzw
                | Cpop
                | Cpopw
                | SextB
                | SextH
                | ZextH
                | OrcB
                | Rev8
                | AddiSp
        )
    }

    /// Whether this instruction and `next` are a stub: a host call and a return.
    pub fn begins_stub(&self, next: &Self) -> bool {
        (self.kind, next.kind, next.imm) == (Kind::HostCall, Kind::Return, 0)
    }

    /// The registers that it reads.
    pub fn sources(&self) -> RegisterSet {
        use Kind::*;
        match self.kind {
            Lui | Auipc | Cycle | Time | Instret | Jal | Call | Fence => 0,
            Jalr | CallRegister | Return => bit(self.rs1),
            _ if self.has_one_source_register() || self.is_load() => bit(self.rs1),
            _ => bit(self.rs1) | bit(self.rs2),
        }
    }

    /// The register that it writes.
    pub fn destination(&self) -> RegisterSet {
        let is_store = matches!(self.access(), Some((Access::Store, _)));
        if is_store || self.is_branch() || self.kind == Kind::Fence { 0 } else { bit(self.rd) }
    }

    pub fn is_load(&self) -> bool {
        matches!(self.access(), Some((Access::Load, _)))
    }

    pub fn is_call(&self) -> bool {
        matches!(self.kind, Kind::Call | Kind::CallRegister)
    }

    pub fn jumps(&self) -> bool {
        self.jumps_directly() || matches!(self.kind, Kind::Jalr | Kind::CallRegister | Kind::Return)
    }

    pub fn is_branch(&self) -> bool {
        use Kind::*;
        matches!(self.kind, Beq | Bne | Blt | Bge | Bltu | Bgeu)
    }

    pub fn jumps_directly(&self) -> bool {
        matches!(self.kind, Kind::Jal | Kind::Call) || self.is_branch()
    }
}

/// Bits `high..=low` of `word`.
pub(crate) fn field(word: u32, high: u32, low: u32) -> u32 {
    (word >> low) & ((1 << (high - low + 1)) - 1)
}

/// Collects an immediate whose pieces `(high, low, position)` are scattered over `word`.
pub(crate) fn gather(word: u32, pieces: &[(u32, u32, u32)]) -> i32 {
    let bits = pieces.iter().map(|&(high, low, position)| field(word, high, low) << position);
    bits.sum::<u32>() as i32
}

pub(crate) fn sign_extend(value: i32, bits: u32) -> i32 {
    value << (32 - bits) >> (32 - bits)
}
