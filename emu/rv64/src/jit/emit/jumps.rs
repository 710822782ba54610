//! Emits the terminators of blocks: branches, calls and returns.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};

use super::{Emitter, TRUSTED};
use crate::Hart;
use crate::hart::{EXIT_ADDRESS, NO_TAIL_CALL, SHADOW_STACK_DEPTH};
use crate::jit::region::{Edge, End};
use crate::jit::{Status, helpers};
use crate::op::{Kind, Op};

impl Emitter<'_, '_> {
    pub(super) fn end(&mut self, end: End) {
        let listing = &self.shared.listing;
        let index = self.state.location.index;
        let op = &listing.ops[index];
        match end {
            End::SideExit => self.exit_region(Status::SideExit),
            End::FallThrough(edge) => self.follow(edge),
            End::Jump(edge) => {
                self.link(op);
                self.follow(edge);
            }
            End::Branch { taken, not_taken } => self.branch(op, taken, not_taken),
            End::Call(callee) => {
                self.link(op);
                self.sync_hart();
                self.push_call(index);
                self.jump_out_of_region(callee);
            }
            End::HostCall(stub, edge) => self.host_call(op, stub, edge),
            End::Return(edge) => {
                let found = self.get(op.rs1);
                let expected = self.constant(listing.addresses[edge.to.index]);
                let is_intact = self.f.ins().icmp(IntCC::Equal, found, expected);
                self.guard(is_intact, |emitter| emitter.exit_region(Status::SideExit));
                self.state.executed += 1;
                self.follow(edge);
            }
            End::Indirect => self.indirect(op),
        }
    }

    /// Writes the link register of the jump `op` and counts it, without emitting the jump itself.
    fn link(&mut self, op: &Op) {
        let following = self.constant(self.shared.listing.addresses[self.state.location.index + 1]);
        self.set(op, following);
        self.state.executed += 1;
    }

    fn follow(&mut self, edge: Edge) {
        self.store_registers(self.region.live_after(edge));
        self.state.location = edge.to;
        self.state.dirty = 0;
        let Some(block) = edge.block else {
            self.sync_hart();
            return self.jump_out_of_region(edge.to.index);
        };
        if edge.is_back_edge {
            self.check_fuel();
        } else {
            self.charge_fuel();
        }
        self.load_registers(self.region.blocks[block].loop_registers);
        self.f.ins().jump(self.blocks[block], &[]);
    }

    fn branch(&mut self, op: &Op, taken: Edge, not_taken: Edge) {
        let condition = match op.kind {
            Kind::Beq => IntCC::Equal,
            Kind::Bne => IntCC::NotEqual,
            Kind::Blt => IntCC::SignedLessThan,
            Kind::Bge => IntCC::SignedGreaterThanOrEqual,
            Kind::Bltu => IntCC::UnsignedLessThan,
            Kind::Bgeu => IntCC::UnsignedGreaterThanOrEqual,
            kind => unreachable!("{kind:?} is not a branch"),
        };
        self.state.executed += 1;
        self.charge_fuel();
        self.store_registers(self.region.live_after(taken) & self.region.live_after(not_taken));
        let (a, b) = (self.get(op.rs1), self.get(op.rs2));
        let is_taken = self.f.ins().icmp(condition, a, b);
        let state = self.state;
        let not_taken_block = self.f.create_block();
        let taken_block = self.f.create_block();
        self.f.ins().brif(is_taken, taken_block, &[], not_taken_block, &[]);
        for (block, edge) in [(not_taken_block, not_taken), (taken_block, taken)] {
            self.f.seal_block(block);
            self.f.switch_to_block(block);
            self.state = state;
            self.follow(edge);
        }
    }

    fn host_call(&mut self, op: &Op, stub: usize, edge: Edge) {
        let listing = &self.shared.listing;
        let index = self.state.location.index;
        let is_call = matches!(op.kind, Kind::Call | Kind::CallRegister);
        self.link(op);
        let continues =
            self.call(helpers::host_call, [listing.ops[stub].imm as u64, listing.addresses[index]]);
        self.guard(continues, |emitter| {
            emitter.sync_hart();
            if is_call {
                emitter.push_call(index);
            }
            let tail_call = emitter.constant(if is_call { NO_TAIL_CALL } else { index as u32 });
            emitter.f.ins().istore32(
                TRUSTED,
                tail_call,
                emitter.hart,
                offset_of!(Hart, tail_call) as i32,
            );
            emitter.state.location.index = stub + 1;
            emitter.state.executed += 1;
            emitter.exit_region(Status::Paused);
        });
        self.state.executed += 1 + i64::from(is_call);
        self.follow(edge);
    }

    /// Emits an indirect jump. It chains to a compiled target, and leaves any other to the
    /// interpreter.
    fn indirect(&mut self, op: &Op) {
        let shared = self.shared;
        let index = self.state.location.index;
        let base = self.get(op.rs1);
        let offset =
            self.add(base, i64::from(op.imm).wrapping_sub_unsigned(shared.listing.addresses[0]));
        let one = self.constant(1);
        let half = self.f.ins().ushr(offset, one);
        let len = self.constant(shared.entries.len() as u64);
        let is_inside = self.f.ins().icmp(IntCC::UnsignedLessThan, half, len);
        self.guard(is_inside, |emitter| {
            let target = emitter.add(base, op.imm.into());
            let exit_address = emitter.constant(EXIT_ADDRESS);
            let is_done = emitter.f.ins().icmp(IntCC::Equal, target, exit_address);
            emitter.guard(is_done, |emitter| emitter.exit_region(Status::SideExit));
            emitter.state.executed += 1;
            emitter.exit_region(Status::Returned);
        });
        let table = self.constant(shared.entries.as_ptr().expose_provenance() as u64);
        let three = self.constant(3);
        let offset = self.f.ins().ishl(half, three);
        let entry = self.f.ins().iadd(table, offset);
        let code = self.f.ins().load(I64, TRUSTED, entry, 0);
        self.guard(code, |emitter| emitter.exit_region(Status::SideExit));
        self.link(op);
        self.sync_hart();
        match op.kind {
            Kind::CallRegister => self.push_call(index),
            Kind::Return => self.pop_call(),
            _ => {}
        }
        self.chain(code);
    }

    /// Emits a jump to an instruction outside the region. The hart must be up to date.
    fn jump_out_of_region(&mut self, index: usize) {
        self.state.location.index = index;
        let Some(entry) = self.shared.entry(index) else {
            return self.exit_region(Status::Dispatch);
        };
        let entry = self.constant(entry.as_ptr().expose_provenance() as u64);
        let code = self.f.ins().load(I64, TRUSTED, entry, 0);
        self.guard(code, |emitter| emitter.exit_region(Status::Dispatch));
        self.chain(code);
    }

    /// Emits a tail call to another region.
    fn chain(&mut self, code: Value) {
        let fuel = self.charge_fuel();
        self.f.ins().return_call_indirect(self.next_region, code, &[self.hart, self.memory, fuel]);
    }

    pub(super) fn push_call(&mut self, index: usize) {
        let depth = self.field(offset_of!(Hart, depth));
        let mask = self.constant(SHADOW_STACK_DEPTH as u64 - 1);
        let two = self.constant(2);
        let slot = self.f.ins().band(depth, mask);
        let offset = self.f.ins().ishl(slot, two);
        let address = self.f.ins().iadd(self.hart, offset);
        let index = self.constant(index as u64);
        self.f.ins().istore32(TRUSTED, index, address, offset_of!(Hart, shadow_stack) as i32);
        let depth = self.add(depth, 1);
        self.set_field(offset_of!(Hart, depth), depth);
    }

    fn pop_call(&mut self) {
        let depth = self.field(offset_of!(Hart, depth));
        let one = self.constant(1);
        let depth = self.f.ins().umax(depth, one);
        let depth = self.add(depth, -1);
        self.set_field(offset_of!(Hart, depth), depth);
    }
}
