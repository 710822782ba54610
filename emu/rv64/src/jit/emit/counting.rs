//! The code that updates a profile. Without one, these methods emit nothing.
//!
//! Jumps within a function and accesses are counted inline. Anything that may change the calling
//! context is left to the `Recorder`, as in the interpreter.

use std::mem::offset_of;
use std::ops::Range;

use super::Emitter;
use super::registers::field;
use crate::jit::Status;
use crate::jit::assembler::Width::Double;
use crate::jit::assembler::{Alu, Condition, Mem, Operand, T0, T1};
use crate::jit::helpers::{self, Helper};
use crate::jit::region::MAX_BLOCK_LEN;
use crate::op::{Kind, Op};
use crate::profile::{CALL, Layout, OTHER_JUMP, RETURN, SPARE_ACCESSES, is_recorded};
use crate::{CachedLine, Hart, RecordedAccess};

/// The helpers that count `op`, given its target's index and given its address.
fn jump_helpers(op: Op) -> [Helper; 2] {
    fn of<const KIND: u8>() -> [Helper; 2] {
        [helpers::count_jump::<KIND>, helpers::count_indirect_jump::<KIND>]
    }
    match op.kind {
        _ if op.is_call() => of::<CALL>(),
        Kind::Return => of::<RETURN>(),
        _ => of::<OTHER_JUMP>(),
    }
}

impl<'a> Emitter<'a> {
    fn layout(&self) -> Option<&'a Layout> {
        self.code.profile.as_ref().map(|profile| &profile.layout)
    }

    pub(super) fn is_profiled(&self) -> bool {
        self.layout().is_some()
    }

    /// Such a helper fails only by a panic, which `enter` resumes.
    fn call_recorder(&mut self, helper: Helper, arguments: [Operand; 2]) {
        self.call(helper as usize as i64, arguments, 0);
        let has_panicked = self.exit_later(Status::SideExit);
        self.asm.branch(Condition::Equal, T0, 0, has_panicked);
    }

    /// Counts a jump whose target is known.
    pub(super) fn count_jump(&mut self, from: usize, to: usize) {
        let Some(layout) = self.layout() else { return };
        if !layout.is_local_jump(from) {
            let arguments = [to, from].map(|index| Operand::Imm(index as i64));
            return self.call_recorder(jump_helpers(self.code.op(from))[0], arguments);
        }
        let offset = layout.taken_cell(from) * size_of::<u64>();
        let taken =
            Mem::at(T0, offset.try_into().expect("a function's cells take less than 2 GiB"));
        self.asm.mov(T0, field(offset_of!(Hart, recorder.cells_address)));
        self.asm.mov(T1, taken);
        self.asm.alu(Alu::Add, Double, T1, T1, 1);
        self.asm.store(taken, 8, T1);
    }

    /// Counts the current instruction, which jumps through a register. It keeps `T0`.
    pub(super) fn count_indirect_jump(&mut self, op: Op) {
        if self.is_profiled() {
            self.keeping_t0(|this| {
                this.address(op);
                let from = Operand::Imm(this.state.location.index as i64);
                this.call_recorder(jump_helpers(op)[1], [T0.into(), from]);
            });
        }
    }

    /// Counts a run that comes to `to` from the instruction before it.
    pub(super) fn count_fall(&mut self, to: usize) {
        if self.layout().is_some_and(|it| it.function_of(to - 1) != it.function_of(to)) {
            self.call_recorder(helpers::count_fall, [Operand::Imm(to as i64), Operand::Imm(0)]);
        }
    }

    fn keeping_t0(&mut self, emit: impl FnOnce(&mut Self)) {
        let saved = field(offset_of!(Hart, jit.saved));
        self.asm.store(saved, 8, T0);
        emit(self);
        self.asm.mov(T0, saved);
    }

    /// Makes sure that the batch has room for the accesses of the rest of the block. This may end the
    /// loan of the `Env`'s lines, so it comes before the look-up in the TLB.
    pub(super) fn make_room_for_access(&mut self, op: Op) {
        const { assert!(MAX_BLOCK_LEN <= SPARE_ACCESSES) };
        if !self.is_profiled()
            || !is_recorded(op)
            || std::mem::replace(&mut self.has_made_room, true)
        {
            return;
        }
        let has_room = self.asm.label();
        let is_full = self.defer(move |this| {
            this.call_recorder(helpers::flush_accesses, [Operand::Imm(0); 2]);
            this.asm.jump(has_room);
        });
        self.asm.mov(T0, field(offset_of!(Hart, recorder.next_access)));
        self.asm.branch(
            Condition::AboveOrEqual,
            T0,
            field(offset_of!(Hart, recorder.batch_end)),
            is_full,
        );
        self.asm.bind(has_room);
    }

    /// Records the current instruction's access at `offset` from its base register, once that cannot fail.
    pub(super) fn record_access(&mut self, op: Op, offset: i32) {
        let Some(profile) = self.code.profile.as_ref().filter(|_| is_recorded(op)) else { return };
        let (layout, Range { start, end }) = (&profile.layout, profile.filtered_lines.clone());
        let last_line =
            field(offset_of!(Hart, recorder.last_lines) + size_of::<u64>() * usize::from(op.rs1));
        let [is_outside, done] = [(); 2].map(|()| self.asm.label());
        let base = self.read(op.rs1, T1);
        self.asm.alu(Alu::Add, Double, T1, base, i64::from(offset));
        self.asm.alu(Alu::ShiftRight, Double, T1, T1, i64::from(CachedLine::LEN.ilog2()));
        self.asm.branch(Condition::Equal, T1, last_line, done);
        self.asm.alu(Alu::Add, Double, T0, T1, -(start as i64));
        self.asm.branch(Condition::AboveOrEqual, T0, end.saturating_sub(start) as i64, is_outside);
        self.asm.store(last_line, 8, T1);
        self.asm.bind(is_outside);
        let next_access = field(offset_of!(Hart, recorder.next_access));
        self.asm.mov(T0, next_access);
        let base = self.read(op.rs1, T1);
        self.asm.alu(Alu::Add, Double, T1, base, i64::from(offset));
        self.asm.store(Mem::at(T0, offset_of!(RecordedAccess, address) as i32), 8, T1);
        self.asm.mov(T1, field(offset_of!(Hart, recorder.context.cells)));
        self.asm.alu(
            Alu::Add,
            Double,
            T1,
            T1,
            layout.env_cell(self.state.location.index, 0) as i64,
        );
        self.asm.store(Mem::at(T0, offset_of!(RecordedAccess, counters) as i32), 8, T1);
        self.asm.alu(Alu::Add, Double, T0, T0, size_of::<RecordedAccess>() as i64);
        self.asm.store(next_access, 8, T0);
        self.asm.bind(done);
    }

    /// As [`record_access`](Self::record_access), for a load or a store whose host address is in `T0`.
    pub(super) fn record_translated_access(&mut self, op: Op) {
        if self.is_profiled() {
            self.keeping_t0(|this| this.record_access(op, op.imm));
        }
    }
}
