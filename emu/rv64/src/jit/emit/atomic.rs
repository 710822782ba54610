//! The A extension, by the host's atomic instructions. `interpret/atomic.rs` is the reference.

use std::mem::offset_of;

use super::Emitter;
use super::access::Span;
use super::registers::{field, home};
use crate::Hart;
use crate::decode::amo;
use crate::hart::Reservation;
use crate::jit::assembler::Width::{self, Double, Word};
use crate::jit::assembler::{Alu, Condition, MAPPED, MEMORY, Mem, Reg, T0, T1};
use crate::op::{Kind, Op};

fn reserved_address() -> Mem {
    field(offset_of!(Hart, reservation.address))
}

fn reserved_value() -> Mem {
    field(offset_of!(Hart, reservation.value))
}

impl Emitter<'_> {
    pub(super) fn atomic(&mut self, op: Op) {
        let (width, size) = if op.kind == Kind::AtomicW { (Word, 4) } else { (Double, 8) };
        self.make_room_for_access(op);
        self.check(op.rs1, &Span::new(0, size, op.imm != amo::LOAD_RESERVED));
        self.record_access(op, 0);
        let address = self.read(op.rs1, T1);
        match op.imm {
            amo::LOAD_RESERVED => self.asm.store(reserved_address(), 8, address),
            amo::STORE_CONDITIONAL => return self.store_conditional(op, width, address),
            _ => {}
        }
        self.asm.add_scaled(T1, MEMORY, address, 0);
        match op.imm {
            amo::LOAD_RESERVED => self.asm.atomic_load(width),
            amo::ADD => {
                self.asm.mov(T0, self.operand(op.rs2));
                self.asm.atomic_add(width);
            }
            amo::SWAP => {
                self.asm.mov(T0, self.operand(op.rs2));
                self.asm.atomic_swap(width);
            }
            _ => self.update_in_loop(op, width, size),
        }
        let old = self.sign_extend_result(width, T0, T0);
        if op.imm == amo::LOAD_RESERVED {
            self.asm.store(reserved_value(), 8, old);
        }
        self.write(op.rd, old);
    }

    /// Runs `emit` with a third scratch register, and the guest register `source` up to date in the hart.
    fn with_third_register(&mut self, source: u8, emit: impl FnOnce(&mut Self, Reg)) {
        let (guest, host) = (self.state.allocation.0[MAPPED.len() - 1], MAPPED[MAPPED.len() - 1]);
        self.store_registers(1 << guest | 1 << source);
        emit(self, host);
        self.asm.mov(host, home(guest));
    }

    /// Updates the value at `T1` by compare-and-swap, and leaves the old one in `T0`.
    fn update_in_loop(&mut self, op: Op, width: Width, size: u8) {
        self.with_third_register(op.rs2, |this, new| {
            let again = this.asm.label();
            this.asm.atomic_load(width);
            this.asm.bind(again);
            // Sign extension keeps both the signed and the unsigned order.
            let old = this.sign_extend_result(width, T0, T0);
            this.asm.extend(new, home(op.rs2), size, true);
            match op.imm {
                amo::XOR => this.asm.alu(Alu::Xor, Double, new, new, old),
                amo::OR => this.asm.alu(Alu::Or, Double, new, new, old),
                amo::AND => this.asm.alu(Alu::And, Double, new, new, old),
                amo::MIN => this.asm.replace_if(Condition::GreaterOrEqual, new, old),
                amo::MAX => this.asm.replace_if(Condition::Less, new, old),
                amo::MINU => this.asm.replace_if(Condition::AboveOrEqual, new, old),
                amo::MAXU => this.asm.replace_if(Condition::Below, new, old),
                other => unreachable!("the decoder accepts no atomic {other:#x}"),
            }
            this.asm.compare_exchange(width, new, again);
        });
    }

    fn store_conditional(&mut self, op: Op, width: Width, address: Reg) {
        let [failed, done] = [(); 2].map(|()| self.asm.label());
        self.asm.mov(T1, address);
        self.with_third_register(op.rs2, |this, new| {
            this.asm.branch(Condition::NotEqual, T1, reserved_address(), failed);
            this.asm.mov(T0, reserved_value());
            if width == Word {
                // The reserved value may be that of a wider load.
                this.asm.extend(new, T0, 4, true);
                this.asm.branch(Condition::NotEqual, new, T0, failed);
            }
            this.asm.add_scaled(T1, MEMORY, T1, 0);
            this.asm.mov(new, home(op.rs2));
            this.asm.compare_exchange(width, new, failed);
            this.asm.mov(T0, 0);
            this.asm.jump(done);
            this.asm.bind(failed);
            this.asm.mov(T0, 1);
            this.asm.bind(done);
        });
        self.asm.mov(T1, Reservation::NONE.address as i64);
        self.asm.store(reserved_address(), 8, T1);
        self.write(op.rd, T0);
    }
}
