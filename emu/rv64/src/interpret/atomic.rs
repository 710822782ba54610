//! The A extension. Store-conditional is a compare-and-swap: see [`Hart`].

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::arithmetic::word;
use crate::decode::amo;
use crate::hart::Reservation;
use crate::op::{Kind, Op};
use crate::{Access, Hart, Memory, Protection, Trap};

/// Executes an instruction of the A extension, and returns the value for `rd`.
pub(super) fn execute(hart: &mut Hart, memory: &Memory, op: &Op) -> Result<u64, Trap> {
    let address = hart.registers.0[op.rs1 as usize];
    let operand = hart.registers.0[op.rs2 as usize];
    let size = if op.kind == Kind::AtomicW { 4 } else { 8 };
    let trap = Trap::Memory { access: Access::Atomic, address, size };
    let is_load_reserved = op.imm == amo::LOAD_RESERVED;
    let protection = if is_load_reserved { Protection::Read } else { Protection::ReadWrite };
    let reserved = match op.imm {
        amo::STORE_CONDITIONAL => std::mem::replace(&mut hart.reservation, Reservation::NONE),
        _ => Reservation::NONE,
    };

    // Sign extension keeps both the signed and the unsigned order, so one rule serves both widths.
    let operand = if size == 4 { word(operand) } else { operand };
    let change = |old: u64| match op.imm {
        amo::LOAD_RESERVED => None,
        // Store-conditional is a compare-and-swap against the value that was loaded.
        amo::STORE_CONDITIONAL => {
            (reserved == Reservation { address, value: old }).then_some(operand)
        }
        amo::ADD => Some(old.wrapping_add(operand)),
        amo::XOR => Some(old ^ operand),
        amo::OR => Some(old | operand),
        amo::AND => Some(old & operand),
        amo::MIN => Some((old as i64).min(operand as i64) as u64),
        amo::MAX => Some((old as i64).max(operand as i64) as u64),
        amo::MINU => Some(old.min(operand)),
        amo::MAXU => Some(old.max(operand)),
        amo::SWAP => Some(operand),
        other => unreachable!("the decoder accepts no atomic {other:#x}"),
    };
    let outcome = if size == 4 {
        let cell = memory.view().cell::<AtomicU32>(address, protection).ok_or(trap)?;
        let widen = |old: u32| word(old.into());
        let narrowed = |old| change(widen(old)).map(|new| new as u32);
        cell.fetch_update(SeqCst, SeqCst, narrowed).map(widen).map_err(widen)
    } else {
        let cell = memory.view().cell::<AtomicU64>(address, protection).ok_or(trap)?;
        cell.fetch_update(SeqCst, SeqCst, change)
    };

    let (Ok(old) | Err(old)) = outcome;
    if is_load_reserved {
        hart.reservation = Reservation { address, value: old };
    }
    Ok(if op.imm == amo::STORE_CONDITIONAL { outcome.is_err().into() } else { old })
}
