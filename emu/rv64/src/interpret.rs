//! The interpreter.

use std::sync::atomic::Ordering::{AcqRel, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use crate::decode::amo;
use crate::hart::OUTERMOST;
use crate::memory::Cell;
use crate::op::{Kind, Op};
use crate::{Access, Code, Counter, Env, Exit, Flow, Hart, Memory, Protection, Trap};

/// The low 32 bits of `value`, sign-extended, as every `W` instruction leaves its result.
#[inline(always)]
fn word(value: u64) -> u64 {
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

pub(crate) fn run(
    hart: &mut Hart,
    code: &Code,
    memory: &Memory,
    env: &mut dyn Env,
    fuel: u64,
) -> Exit {
    let ops = code.ops.as_slice();
    let mut at = hart.next;
    // Between jumps, `at` itself counts instructions: `origin + at` is the number retired.
    let mut origin = hart.retired.wrapping_sub(at as u64);
    let last = hart.retired.saturating_add(fuel);

    let exit = 'run: loop {
        let op = &ops[at];
        let imm = op.imm as i64 as u64;

        macro_rules! x {
            ($register:ident) => {
                hart.registers.0[op.$register as usize]
            };
        }
        macro_rules! binary {
            (|$a:ident, $b:ident| $result:expr) => {{
                let ($a, $b) = (x!(rs1), x!(rs2));
                x!(rd) = $result;
            }};
        }
        macro_rules! unary {
            (|$a:ident| $result:expr) => {{
                let $a = x!(rs1);
                x!(rd) = $result;
            }};
        }
        macro_rules! check {
            ($result:expr) => {
                match $result {
                    Ok(value) => value,
                    Err(trap) => break 'run Exit::Trap(trap),
                }
            };
        }
        macro_rules! jump {
            ($target:expr) => {{
                let retired = origin.wrapping_add(at as u64 + 1);
                at = $target;
                origin = retired.wrapping_sub(at as u64);
                if retired >= last {
                    break 'run Exit::OutOfFuel;
                }
                continue 'run;
            }};
        }
        macro_rules! branch {
            ($type:ty, $compare:tt) => {
                if (x!(rs1) as $type) $compare (x!(rs2) as $type) {
                    jump!(op.imm as usize)
                }
            };
        }
        macro_rules! register_target {
            () => {{
                let address = x!(rs1).wrapping_add(imm) & !1;
                match code.index_of(address) {
                    Some(index) => index,
                    None if address == OUTERMOST => {
                        origin = origin.wrapping_add(1);
                        break 'run Exit::Returned;
                    }
                    None => break 'run Exit::Trap(Trap::BadJump(address)),
                }
            }};
        }
        macro_rules! load {
            ($cell:ty, $extend:ty) => {{
                let address = x!(rs1).wrapping_add(imm);
                let value = match memory.cell::<$cell>(address, Protection::Read) {
                    Some(cell) => cell.get(),
                    None => check!(load_outside(env, address, size_of::<$cell>())),
                };
                x!(rd) = value as $extend as u64;
            }};
        }
        macro_rules! store {
            ($cell:ty) => {{
                let address = x!(rs1).wrapping_add(imm);
                match memory.cell::<$cell>(address, Protection::ReadWrite) {
                    Some(cell) => cell.set(x!(rs2)),
                    None => check!(store_outside(env, address, size_of::<$cell>(), x!(rs2))),
                }
            }};
        }
        macro_rules! move_stack {
            ($to:expr) => {{
                let sp = $to;
                // Signed, so that a frame larger than the address space is caught too.
                if hart.stack_limit != 0 && (sp as i64) < hart.stack_limit as i64 {
                    break 'run Exit::Trap(Trap::StackOverflow(sp));
                }
                x!(rd) = sp;
            }};
        }

        match op.kind {
            Kind::Lui => x!(rd) = imm,
            Kind::Auipc => x!(rd) = code.addresses[at].wrapping_add(imm),
            Kind::Jal => {
                x!(rd) = code.addresses[at + 1];
                jump!(op.imm as usize)
            }
            Kind::Call => {
                x!(rd) = code.addresses[at + 1];
                hart.push_call(at);
                jump!(op.imm as usize)
            }
            Kind::Jalr => {
                let target = register_target!();
                x!(rd) = code.addresses[at + 1];
                jump!(target)
            }
            Kind::CallRegister => {
                let target = register_target!();
                x!(rd) = code.addresses[at + 1];
                hart.push_call(at);
                jump!(target)
            }
            Kind::Return => {
                let target = register_target!();
                hart.pop_call();
                jump!(target)
            }
            Kind::Beq => branch!(u64, ==),
            Kind::Bne => branch!(u64, !=),
            Kind::Blt => branch!(i64, <),
            Kind::Bge => branch!(i64, >=),
            Kind::Bltu => branch!(u64, <),
            Kind::Bgeu => branch!(u64, >=),

            Kind::Lb => load!(AtomicU8, i8),
            Kind::Lh => load!(AtomicU16, i16),
            Kind::Lw => load!(AtomicU32, i32),
            Kind::Ld => load!(AtomicU64, i64),
            Kind::Lbu => load!(AtomicU8, u8),
            Kind::Lhu => load!(AtomicU16, u16),
            Kind::Lwu => load!(AtomicU32, u32),
            Kind::Sb => store!(AtomicU8),
            Kind::Sh => store!(AtomicU16),
            Kind::Sw => store!(AtomicU32),
            Kind::Sd => store!(AtomicU64),
            Kind::AtomicW | Kind::AtomicD => x!(rd) = check!(atomic(hart, memory, op)),

            Kind::AddiSp => move_stack!(x!(rs1).wrapping_add(imm)),
            Kind::AddSp => move_stack!(x!(rs1).wrapping_add(x!(rs2))),
            Kind::SubSp => move_stack!(x!(rs1).wrapping_sub(x!(rs2))),

            Kind::Addi => unary!(|a| a.wrapping_add(imm)),
            Kind::Slti => unary!(|a| ((a as i64) < imm as i64).into()),
            Kind::Sltiu => unary!(|a| (a < imm).into()),
            Kind::Xori => unary!(|a| a ^ imm),
            Kind::Ori => unary!(|a| a | imm),
            Kind::Andi => unary!(|a| a & imm),
            Kind::Slli => unary!(|a| a << (imm & 63)),
            Kind::Srli => unary!(|a| a >> (imm & 63)),
            Kind::Srai => unary!(|a| (a as i64 >> (imm & 63)) as u64),
            Kind::Addiw => unary!(|a| word(a.wrapping_add(imm))),
            Kind::Slliw => unary!(|a| word(a << (imm & 31))),
            Kind::Srliw => unary!(|a| word(unsigned_word(a) >> (imm & 31))),
            Kind::Sraiw => unary!(|a| (a as i32 >> (imm & 31)) as u64),

            Kind::Add => binary!(|a, b| a.wrapping_add(b)),
            Kind::Sub => binary!(|a, b| a.wrapping_sub(b)),
            Kind::Sll => binary!(|a, b| a << (b & 63)),
            Kind::Slt => binary!(|a, b| ((a as i64) < b as i64).into()),
            Kind::Sltu => binary!(|a, b| (a < b).into()),
            Kind::Xor => binary!(|a, b| a ^ b),
            Kind::Srl => binary!(|a, b| a >> (b & 63)),
            Kind::Sra => binary!(|a, b| (a as i64 >> (b & 63)) as u64),
            Kind::Or => binary!(|a, b| a | b),
            Kind::And => binary!(|a, b| a & b),
            Kind::Addw => binary!(|a, b| word(a.wrapping_add(b))),
            Kind::Subw => binary!(|a, b| word(a.wrapping_sub(b))),
            Kind::Sllw => binary!(|a, b| word(a << (b & 31))),
            Kind::Srlw => binary!(|a, b| word(unsigned_word(a) >> (b & 31))),
            Kind::Sraw => binary!(|a, b| (a as i32 >> (b & 31)) as u64),

            Kind::Mul => binary!(|a, b| a.wrapping_mul(b)),
            Kind::Mulh => binary!(|a, b| ((a as i64 as i128 * b as i64 as i128) >> 64) as u64),
            Kind::Mulhsu => binary!(|a, b| ((a as i64 as i128 * b as i128) >> 64) as u64),
            Kind::Mulhu => binary!(|a, b| ((a as u128 * b as u128) >> 64) as u64),
            Kind::Div => binary!(|a, b| divide(a, b)),
            Kind::Divu => binary!(|a, b| a.checked_div(b).unwrap_or(u64::MAX)),
            Kind::Rem => binary!(|a, b| remainder(a, b)),
            Kind::Remu => binary!(|a, b| a.checked_rem(b).unwrap_or(a)),
            Kind::Mulw => binary!(|a, b| word(a.wrapping_mul(b))),
            Kind::Divw => binary!(|a, b| word(divide(word(a), word(b)))),
            Kind::Divuw => {
                binary!(|a, b| (a as u32).checked_div(b as u32).unwrap_or(!0) as i32 as u64)
            }
            Kind::Remw => binary!(|a, b| word(remainder(word(a), word(b)))),
            Kind::Remuw => {
                binary!(|a, b| word((a as u32).checked_rem(b as u32).map_or(a, u64::from)))
            }

            Kind::AddUw => binary!(|a, b| b.wrapping_add(unsigned_word(a))),
            Kind::Sh1add => binary!(|a, b| b.wrapping_add(a << 1)),
            Kind::Sh2add => binary!(|a, b| b.wrapping_add(a << 2)),
            Kind::Sh3add => binary!(|a, b| b.wrapping_add(a << 3)),
            Kind::Sh1addUw => binary!(|a, b| b.wrapping_add(unsigned_word(a) << 1)),
            Kind::Sh2addUw => binary!(|a, b| b.wrapping_add(unsigned_word(a) << 2)),
            Kind::Sh3addUw => binary!(|a, b| b.wrapping_add(unsigned_word(a) << 3)),
            Kind::SlliUw => unary!(|a| unsigned_word(a) << (imm & 63)),

            Kind::Andn => binary!(|a, b| a & !b),
            Kind::Orn => binary!(|a, b| a | !b),
            Kind::Xnor => binary!(|a, b| !(a ^ b)),
            Kind::Clz => unary!(|a| a.leading_zeros().into()),
            Kind::Clzw => unary!(|a| (a as u32).leading_zeros().into()),
            Kind::Ctz => unary!(|a| a.trailing_zeros().into()),
            Kind::Ctzw => unary!(|a| (a as u32).trailing_zeros().into()),
            Kind::Cpop => unary!(|a| a.count_ones().into()),
            Kind::Cpopw => unary!(|a| (a as u32).count_ones().into()),
            Kind::Max => binary!(|a, b| (a as i64).max(b as i64) as u64),
            Kind::Maxu => binary!(|a, b| a.max(b)),
            Kind::Min => binary!(|a, b| (a as i64).min(b as i64) as u64),
            Kind::Minu => binary!(|a, b| a.min(b)),
            Kind::SextB => unary!(|a| a as i8 as u64),
            Kind::SextH => unary!(|a| a as i16 as u64),
            Kind::ZextH => unary!(|a| a as u16 as u64),
            Kind::Rol => binary!(|a, b| a.rotate_left(b as u32)),
            Kind::Rolw => binary!(|a, b| (a as i32).rotate_left(b as u32) as u64),
            Kind::Ror => binary!(|a, b| a.rotate_right(b as u32)),
            Kind::Rorw => binary!(|a, b| (a as i32).rotate_right(b as u32) as u64),
            Kind::Rori => unary!(|a| a.rotate_right(imm as u32)),
            Kind::Roriw => unary!(|a| (a as i32).rotate_right(imm as u32) as u64),
            Kind::OrcB => unary!(|a| u64::from_le_bytes(a.to_le_bytes().map(|b| b.min(1) * 0xff))),
            Kind::Rev8 => unary!(|a| a.swap_bytes()),

            Kind::Bclr => binary!(|a, b| a & !(1 << (b & 63))),
            Kind::Bclri => unary!(|a| a & !(1 << (imm & 63))),
            Kind::Bext => binary!(|a, b| a >> (b & 63) & 1),
            Kind::Bexti => unary!(|a| a >> (imm & 63) & 1),
            Kind::Binv => binary!(|a, b| a ^ 1 << (b & 63)),
            Kind::Binvi => unary!(|a| a ^ 1 << (imm & 63)),
            Kind::Bset => binary!(|a, b| a | 1 << (b & 63)),
            Kind::Bseti => unary!(|a| a | 1 << (imm & 63)),

            Kind::Fence => order(env, op.imm),
            Kind::Cycle => x!(rd) = env.counter(Counter::Cycle),
            Kind::Time => x!(rd) = env.counter(Counter::Time),
            Kind::Instret => x!(rd) = origin.wrapping_add(at as u64),
            Kind::HostCall => {
                if env.call(op.imm as u16, &mut hart.registers) == Flow::Pause {
                    at += 1;
                    break Exit::Paused;
                }
            }
            Kind::Ecall => break Exit::Trap(Trap::Ecall),
            Kind::Ebreak => break Exit::Trap(Trap::Ebreak),
            Kind::Illegal => break Exit::Trap(Trap::Illegal(op.imm as u32)),
            Kind::Nowhere => break Exit::Trap(Trap::BadJump(code.addresses[at])),
        }
        at += 1;
    };
    hart.next = at;
    hart.retired = origin.wrapping_add(at as u64);
    exit
}

#[cold]
fn load_outside(env: &mut dyn Env, address: u64, size: usize) -> Result<u64, Trap> {
    let value = address.is_multiple_of(size as u64).then(|| env.load(address, size));
    value.flatten().ok_or(Trap::Memory { access: Access::Load, address, size: size as u8 })
}

#[cold]
fn store_outside(env: &mut dyn Env, address: u64, size: usize, value: u64) -> Result<(), Trap> {
    let done = address.is_multiple_of(size as u64).then(|| env.store(address, size, value));
    done.flatten().ok_or(Trap::Memory { access: Access::Store, address, size: size as u8 })
}

#[inline(always)]
fn order(env: &mut dyn Env, sets: i32) {
    const INPUT_BEFORE: i32 = 0x80;
    const OUTPUT_BEFORE: i32 = 0x40;
    const WRITE_THEN_READ: i32 = 0x12;
    if sets & (INPUT_BEFORE | OUTPUT_BEFORE) != 0 {
        env.device_fence(sets & INPUT_BEFORE != 0, sets & OUTPUT_BEFORE != 0);
    }
    if sets & WRITE_THEN_READ == WRITE_THEN_READ { fence(SeqCst) } else { fence(AcqRel) }
}

/// Carries out an instruction of the A extension, and returns what it leaves in `rd`.
#[inline(never)]
fn atomic(hart: &mut Hart, memory: &Memory, op: &Op) -> Result<u64, Trap> {
    let address = hart.registers.0[op.rs1 as usize];
    let operand = hart.registers.0[op.rs2 as usize];
    let size = if op.kind == Kind::AtomicW { 4 } else { 8 };
    let trap = Trap::Memory { access: Access::Atomic, address, size };
    let loads = op.imm == amo::LOAD_RESERVED;
    let protection = if loads { Protection::Read } else { Protection::ReadWrite };
    let reserved = match op.imm {
        amo::STORE_CONDITIONAL => hart.reservation.take(),
        _ => None,
    };

    // Sign extension keeps both the signed and the unsigned order, so one rule serves both widths.
    let operand = if size == 4 { word(operand) } else { operand };
    let change = |old: u64| match op.imm {
        amo::LOAD_RESERVED => None,
        // Store-conditional is a compare-and-swap against the value that was loaded.
        amo::STORE_CONDITIONAL => (reserved == Some((address, old))).then_some(operand),
        amo::ADD => Some(old.wrapping_add(operand)),
        amo::XOR => Some(old ^ operand),
        amo::OR => Some(old | operand),
        amo::AND => Some(old & operand),
        amo::MIN => Some((old as i64).min(operand as i64) as u64),
        amo::MAX => Some((old as i64).max(operand as i64) as u64),
        amo::MINU => Some(old.min(operand)),
        amo::MAXU => Some(old.max(operand)),
        _ => Some(operand),
    };
    let outcome = if size == 4 {
        let cell = memory.cell::<AtomicU32>(address, protection).ok_or(trap)?;
        let widen = |old: u32| word(old.into());
        let narrowed = |old| change(widen(old)).map(|new| new as u32);
        cell.fetch_update(SeqCst, SeqCst, narrowed).map(widen).map_err(widen)
    } else {
        let cell = memory.cell::<AtomicU64>(address, protection).ok_or(trap)?;
        cell.fetch_update(SeqCst, SeqCst, change)
    };

    let (Ok(old) | Err(old)) = outcome;
    if loads {
        hart.reservation = Some((address, old));
    }
    Ok(if op.imm == amo::STORE_CONDITIONAL { outcome.is_err().into() } else { old })
}
