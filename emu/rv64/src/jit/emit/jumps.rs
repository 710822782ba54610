//! Emits the terminators of blocks: branches, calls and returns.

use std::mem::offset_of;

use super::Emitter;
use super::registers::{HART_BIAS, field, home};
use crate::hart::{EXIT_ADDRESS, NO_TAIL_CALL, SHADOW_STACK_DEPTH};
use crate::jit::allocate::Expected;
use crate::jit::assembler::Width::{Double, Word};
use crate::jit::assembler::{Alu, Condition, FUEL, HART, Mem, Operand, Reg, T0, T1};
use crate::jit::helpers::{self, Helper, HostCalls};
use crate::jit::region::{End, Location};
use crate::jit::{Mode, Status};
use crate::op::{Kind, Op, RegisterSet};
use crate::{Hart, KnownResult, Registers};

/// The first argument and the result of a call.
const A0: u8 = 10;

impl Emitter<'_> {
    pub(super) fn end(&mut self, end: End) {
        let index = self.state.location.index;
        let op = self.code.op(index);
        match end {
            End::SideExit(_) => self.exit(Status::SideExit),
            End::FallThrough(to) => {
                self.count_fall(to.index);
                self.follow(to);
            }
            End::Jump(to) => {
                self.link(op, T0);
                self.count_jump(index, to.index);
                self.follow(to);
            }
            End::Branch { taken, not_taken } => self.branch(op, taken, not_taken),
            End::Call(callee, _) => {
                self.link(op, T0);
                self.count_jump(index, callee);
                self.leave_inlined();
                self.push_call(index);
                self.jump_out_of_region(callee);
            }
            End::HostCall(stub, to) => self.host_call(op, stub, to),
            End::Return(to) => {
                let (found, changed) = (self.read(op.rs1, T0), self.exit_later(Status::SideExit));
                let expected = self.constant(self.code.addresses[to.index]);
                self.asm.branch(Condition::NotEqual, found, expected, changed);
                self.state.uncharged += 1;
                self.count_jump(index, to.index);
                self.follow(to);
            }
            End::Indirect(_) => self.indirect(op),
        }
    }

    /// Writes the link register of the jump `op` and counts it, without emitting the jump itself.
    fn link(&mut self, op: Op, scratch: Reg) {
        let following = self.code.addresses[self.state.location.index + 1];
        self.assign(op.rd, following as i64, scratch);
        self.state.uncharged += 1;
    }

    fn is_back_edge(&self, to: usize) -> bool {
        self.starts[to].latches.contains(&self.block)
    }

    /// Goes on at `to`, in this region if it has that block. A back edge checks the fuel.
    fn follow(&mut self, to: Location) {
        self.state.location = to;
        let Some(block) = self.region.block_at(to) else {
            self.leave_inlined();
            return self.jump_out_of_region(to.index);
        };
        if self.is_back_edge(block) {
            let due = std::mem::take(&mut self.state.uncharged);
            let out_of_fuel = self.exit_later(Status::Dispatch);
            self.asm.subtract_and_branch(FUEL, due, Condition::LessOrEqual, out_of_fuel);
        }
        self.enter_block(block);
    }

    /// Makes the state what `block` expects, and goes there.
    pub(super) fn enter_block(&mut self, block: usize) {
        self.charge_fuel_for(block);
        self.arrange_registers(self.starts[block].expected);
        self.falls_through = self.following == Some(block);
        if !self.falls_through {
            self.asm.jump(self.starts[block].label);
        }
    }

    fn charge_fuel_for(&mut self, block: usize) {
        let uncharged = *self.starts[block].uncharged.get_or_insert(self.state.uncharged);
        self.charge_fuel(uncharged);
    }

    fn branch(&mut self, op: Op, taken: Location, not_taken: Location) {
        let (condition, opposite) = match op.kind {
            Kind::Beq => (Condition::Equal, Condition::NotEqual),
            Kind::Bne => (Condition::NotEqual, Condition::Equal),
            Kind::Blt => (Condition::Less, Condition::GreaterOrEqual),
            Kind::Bge => (Condition::GreaterOrEqual, Condition::Less),
            Kind::Bltu => (Condition::Below, Condition::AboveOrEqual),
            Kind::Bgeu => (Condition::AboveOrEqual, Condition::Below),
            kind => unreachable!("{kind:?} is not a branch"),
        };
        self.state.uncharged += 1;
        if self.is_profiled() {
            return self.counted_branch(op, opposite, taken, not_taken);
        }
        let direct = self.region.block_at(taken);
        let label = match direct.filter(|&block| self.has_registers(self.starts[block].expected)) {
            Some(block) if self.is_back_edge(block) => {
                // The exit comes before the branch, which has been counted already.
                let due = std::mem::replace(&mut self.state.uncharged, -1);
                let out_of_fuel = self.exit_later(Status::Dispatch);
                self.asm.subtract_and_branch(FUEL, due, Condition::Less, out_of_fuel);
                self.state.uncharged = 0;
                self.starts[block].label
            }
            Some(block) => {
                self.charge_fuel_for(block);
                self.starts[block].label
            }
            None => self.defer(move |this| this.follow(taken)),
        };
        let a = self.read(op.rs1, T0);
        self.asm.branch(condition, a, self.operand(op.rs2), label);
        self.follow(not_taken);
    }

    /// A branch that skips its own count and jump if it is not taken.
    fn counted_branch(
        &mut self,
        op: Op,
        opposite: Condition,
        taken: Location,
        not_taken: Location,
    ) {
        let (a, is_not_taken) = (self.read(op.rs1, T0), self.asm.label());
        self.asm.branch(opposite, a, self.operand(op.rs2), is_not_taken);
        let (state, following) = (self.state, self.following.take());
        self.count_jump(state.location.index, taken.index);
        self.follow(taken);
        (self.state, self.following) = (state, following);
        self.asm.bind(is_not_taken);
        self.count_fall(not_taken.index);
        self.follow(not_taken);
    }

    fn host_call(&mut self, op: Op, stub: usize, to: Location) {
        self.link(op, T0);
        self.count_jump(self.state.location.index, stub);
        let number = self.code.op(stub).imm as u16;
        let Some(place) = self.code.known_calls.iter().position(|&known| known == number) else {
            return self.call_env(op, stub, to);
        };
        let [mask, expected, result] = KnownResult::slots(place).map(|slot| home(slot as u8));
        let is_unknown = self.defer(move |this| this.call_env(op, stub, to));
        let argument = self.read(A0, T0);
        self.asm.alu(Alu::And, Double, T0, argument, mask);
        self.asm.branch(Condition::NotEqual, T0, expected, is_unknown);
        self.assign(A0, result, T0);
        self.state.uncharged += 1;
        self.leave_stub(op, stub, to);
    }

    /// Goes on after the host call at `stub`. After a call, the stub's return is skipped.
    fn leave_stub(&mut self, op: Op, stub: usize, to: Location) {
        self.count_fall(stub + 1);
        if op.is_call() {
            self.state.uncharged += 1;
            self.count_jump(stub + 1, to.index);
        }
        self.follow(to);
    }

    fn call_env(&mut self, op: Op, stub: usize, to: Location) {
        let index = self.state.location.index;
        self.store_registers(RegisterSet::MAX);
        let number = self.code.op(stub).imm;
        let offset = number * size_of::<Helper>() as i32;
        let helper = if (offset as usize) < size_of::<HostCalls>() {
            self.asm.mov(T0, field(offset_of!(Hart, jit.host_calls)));
            self.asm.mov(T0, Mem::at(T0, offset));
            T0.into()
        } else {
            Operand::Imm(helpers::host_call as Helper as usize as i64)
        };
        let arguments = [number.into(), self.code.addresses[index] as i64];
        self.call(helper, arguments.map(Operand::Imm), Registers::ARGUMENT_SET);
        self.state.uncharged += 1;
        let paused = self.defer(move |this| {
            this.leave_inlined();
            if op.is_call() {
                this.push_call(index);
            }
            this.asm.mov(T0, i64::from(if op.is_call() { NO_TAIL_CALL } else { index as u32 }));
            this.asm.store(field(offset_of!(Hart, tail_call)), 4, T0);
            this.state.location.index = stub + 1;
            this.exit(Status::Paused);
        });
        self.asm.branch(Condition::Equal, T0, 0, paused);
        self.leave_stub(op, stub, to);
    }

    /// Emits an indirect jump. It chains to a compiled target, and leaves any other to the interpreter.
    fn indirect(&mut self, op: Op) {
        let index = self.state.location.index;
        let not_compiled = self.exit_later(Status::SideExit);
        let outside = match self.target.mode {
            Mode::Observed => not_compiled,
            Mode::Plain => self.defer(move |this| {
                let base = this.read(op.rs1, T0);
                this.asm.alu(Alu::Add, Double, T0, base, i64::from(op.imm));
                this.asm.branch(Condition::NotEqual, T0, EXIT_ADDRESS as i64, not_compiled);
                this.state.uncharged += 1;
                this.exit(Status::Returned);
            }),
        };
        let base = self.read(op.rs1, T0);
        let to_offset = self.constant((op.imm as u64).wrapping_sub(self.code.addresses[0]));
        self.asm.alu(Alu::Add, Double, T0, base, to_offset);
        self.asm.alu(Alu::ShiftRight, Double, T0, T0, 1);
        self.asm.branch(Condition::AboveOrEqual, T0, self.code.len_in_halves() as i64, outside);
        self.asm.mov(T1, self.target.entry_table as i64);
        self.asm.mov(T0, Mem::indexed(T1, T0, 3, 0));
        self.asm.branch(Condition::Equal, T0, 0, not_compiled);
        self.count_indirect_jump(op);
        self.link(op, T1);
        if self.state.location.caller.is_some() || op.is_call() {
            let saved = field(offset_of!(Hart, jit.saved));
            self.asm.store(saved, 8, T0);
            self.leave_inlined();
            if op.is_call() {
                self.push_call(index);
            }
            self.asm.mov(T0, saved);
        }
        if op.kind == Kind::Return {
            self.pop_call();
        }
        self.chain();
    }

    /// Emits a jump to an instruction outside the region. No inlined call may be in progress.
    fn jump_out_of_region(&mut self, index: usize) {
        self.state.location.index = index;
        let Some(half) = self.code.half_of(index) else { return self.exit(Status::Dispatch) };
        let not_compiled = self.exit_later(Status::Dispatch);
        self.asm.mov(T0, (self.target.entry_table + half * size_of::<usize>()) as i64);
        self.asm.mov(T0, Mem::at(T0, 0));
        self.asm.branch(Condition::Equal, T0, 0, not_compiled);
        self.chain();
    }

    /// Emits a jump to the entry point in `T0`.
    fn chain(&mut self) {
        self.charge_fuel(0);
        self.arrange_registers(Expected::AT_ENTRY);
        self.asm.jump_to(T0);
    }

    /// Inside an inlined function, pushes its call on the shadow stack.
    pub(super) fn leave_inlined(&mut self) {
        if let Some(caller) = self.state.location.caller.take() {
            self.push_call(caller);
        }
    }

    fn push_call(&mut self, index: usize) {
        let depth = field(offset_of!(Hart, depth));
        self.asm.mov(T0, depth);
        self.asm.alu(Alu::Add, Double, T1, T0, 1);
        self.asm.store(depth, 8, T1);
        self.asm.alu(Alu::And, Word, T0, T0, SHADOW_STACK_DEPTH as i64 - 1);
        self.asm.mov(T1, index as i64);
        let stack = offset_of!(Hart, shadow_stack) as i64 - HART_BIAS;
        self.asm.store(Mem::indexed(HART, T0, 2, stack as i32), 4, T1);
    }

    /// Takes the innermost call off the shadow stack, if there is one. It keeps `T0`.
    fn pop_call(&mut self) {
        let (depth, done) = (field(offset_of!(Hart, depth)), self.asm.label());
        self.asm.mov(T1, depth);
        self.asm.subtract_and_branch(T1, 1, Condition::Less, done);
        self.asm.store(depth, 8, T1);
        self.asm.bind(done);
    }
}
