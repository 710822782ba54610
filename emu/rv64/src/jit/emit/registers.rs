//! Reads and writes guest registers, which are in host registers or in the hart.

use std::mem::offset_of;

use super::Emitter;
use crate::Hart;
use crate::jit::allocate::{Allocation, Expected};
use crate::jit::assembler::{Assembler, HART, MAPPED, Mem, Operand, PRESERVED, Reg, T0};
use crate::op::{DISCARD, RegisterSet};

/// `HART` points this far into the hart, at the middle of the registers, so that a signed byte reaches all.
pub(super) const HART_BIAS: i64 = offset_of!(Hart, registers) as i64 + 128;

/// The field at this offset in the hart.
pub(super) fn field(offset: usize) -> Mem {
    Mem::at(HART, (offset as i64 - HART_BIAS) as i32)
}

/// A guest register's place in the hart.
pub(super) fn home(guest: u8) -> Mem {
    field(offset_of!(Hart, registers) + 8 * usize::from(guest))
}

fn pairs(allocation: &Allocation, set: RegisterSet) -> impl Iterator<Item = (u8, Reg)> {
    allocation.0.into_iter().zip(MAPPED).filter(move |(guest, _)| set >> guest & 1 != 0)
}

/// Loads those of the guest registers in `set` that have host registers.
pub(super) fn load(asm: &mut Assembler, allocation: &Allocation, set: RegisterSet) {
    pairs(allocation, set).for_each(|(guest, host)| asm.mov(host, home(guest)));
}

/// The opposite of [`load`].
pub(super) fn store(asm: &mut Assembler, allocation: &Allocation, set: RegisterSet) {
    pairs(allocation, set).for_each(|(guest, host)| asm.store(home(guest), 8, host));
}

pub(super) fn clobbered_by_calls(allocation: &Allocation) -> RegisterSet {
    allocation.0[PRESERVED..].iter().fold(0, |all, guest| all | 1 << guest)
}

impl Emitter<'_> {
    pub(super) fn operand(&self, guest: u8) -> Operand {
        match self.state.allocation.host(guest) {
            Some(host) => host.into(),
            None if guest == 0 => Operand::Imm(0),
            None => home(guest).into(),
        }
    }

    /// A host register with the value of `operand`: its own, or else `scratch`.
    pub(super) fn in_register(&mut self, operand: Operand, scratch: Reg) -> Reg {
        if let Operand::Reg(register) = operand {
            return register;
        }
        self.asm.mov(scratch, operand);
        scratch
    }

    pub(super) fn read(&mut self, guest: u8, scratch: Reg) -> Reg {
        self.in_register(self.operand(guest), scratch)
    }

    /// Where to compute a new value for `guest`, before [`write`](Self::write).
    pub(super) fn destination(&self, guest: u8) -> Reg {
        self.state.allocation.host(guest).unwrap_or(T0)
    }

    pub(super) fn write(&mut self, guest: u8, value: Reg) {
        if let Some(host) = self.state.allocation.host(guest) {
            self.asm.mov(host, value);
            self.state.dirty |= 1 << guest;
        } else if guest != DISCARD {
            self.asm.store(home(guest), 8, value);
        }
    }

    /// Sets a guest register to `value`. This may take `scratch`.
    pub(super) fn assign(&mut self, guest: u8, value: impl Into<Operand>, scratch: Reg) {
        if guest != DISCARD {
            let to = self.state.allocation.host(guest).unwrap_or(scratch);
            let value = self.in_register(value.into(), to);
            self.write(guest, value);
        }
    }

    /// Stores the dirty registers in `set` to the hart.
    pub(super) fn store_registers(&mut self, set: RegisterSet) {
        store(&mut self.asm, &self.state.allocation, self.state.dirty & set);
        self.state.dirty &= !set;
    }

    /// Whether the registers are as `expected` already.
    pub(super) fn has_registers(&self, Expected { allocation, dirty }: Expected) -> bool {
        self.state.allocation == allocation
            && pairs(&allocation, self.state.dirty & !dirty).count() == 0
    }

    /// Stores and loads registers, so that they are as `expected`. It keeps `T0` and `T1`.
    pub(super) fn arrange_registers(&mut self, Expected { allocation, dirty }: Expected) {
        let kept = self.state.allocation.shared_with(&allocation);
        self.store_registers(!(kept & dirty));
        load(&mut self.asm, &allocation, !kept);
        self.state.allocation = allocation;
    }
}
