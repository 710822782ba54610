//! The ends of blocks.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};

use super::{Emitter, TRUSTED};
use crate::Hart;
use crate::hart::{CALLS_KEPT, NO_TAIL_CALL, OUTERMOST};
use crate::jit::region::{Edge, End};
use crate::jit::{Status, helpers};
use crate::op::{Kind, Op};

impl Emitter<'_, '_> {
    pub(super) fn end(&mut self, end: End) {
        let (listing, index) = (&self.shared.listing, self.at.place.index);
        let op = &listing.ops[index];
        match end {
            End::Refuse => self.leave(Status::Refused),
            End::Go(edge) => self.follow(edge),
            End::Jump(edge) => {
                self.link(op);
                self.follow(edge);
            }
            End::Branch { taken, not_taken } => self.branch(op, taken, not_taken),
            End::Call(callee) => {
                self.link(op);
                self.settle_hart();
                self.push_call(index);
                self.go_outside(callee);
            }
            End::HostCall(stub, edge) => self.host_call(op, stub, edge),
            End::Return(edge) => {
                let (found, expected) =
                    (self.get(op.rs1), self.constant(listing.addresses[edge.to.index]));
                let is_intact = self.f.ins().icmp(IntCC::Equal, found, expected);
                self.unless(is_intact, |it| it.leave(Status::Refused));
                self.at.executed += 1;
                self.follow(edge);
            }
            End::Indirect => self.indirect(op),
        }
    }

    /// Executes the jump `op`, except for going anywhere.
    fn link(&mut self, op: &Op) {
        let following = self.constant(self.shared.listing.addresses[self.at.place.index + 1]);
        self.set(op, following);
        self.at.executed += 1;
    }

    fn follow(&mut self, edge: Edge) {
        self.flush(self.region.live_after(edge));
        (self.at.place, self.at.dirty) = (edge.to, 0);
        let Some(block) = edge.block else {
            self.settle_hart();
            return self.go_outside(edge.to.index);
        };
        if edge.goes_back {
            self.check_fuel();
        } else {
            self.charge();
        }
        self.hold(self.region.blocks[block].carried);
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
        self.at.executed += 1;
        self.charge();
        self.flush(self.region.live_after(taken) & self.region.live_after(not_taken));
        let (a, b) = (self.get(op.rs1), self.get(op.rs2));
        let (holds, at) = (self.f.ins().icmp(condition, a, b), self.at);
        let ways = [not_taken, taken].map(|edge| (self.f.create_block(), edge));
        self.f.ins().brif(holds, ways[1].0, &[], ways[0].0, &[]);
        for (block, edge) in ways {
            self.f.seal_block(block);
            self.f.switch_to_block(block);
            self.at = at;
            self.follow(edge);
        }
    }

    fn host_call(&mut self, op: &Op, stub: usize, edge: Edge) {
        let (listing, index) = (&self.shared.listing, self.at.place.index);
        let is_call = matches!(op.kind, Kind::Call | Kind::CallRegister);
        self.link(op);
        let goes_on =
            self.call(helpers::host_call, [listing.ops[stub].imm as u64, listing.addresses[index]]);
        self.unless(goes_on, |it| {
            it.settle_hart();
            if is_call {
                it.push_call(index);
            }
            let tail_call = it.constant(if is_call { NO_TAIL_CALL } else { index as u32 });
            it.f.ins().istore32(TRUSTED, tail_call, it.hart, offset_of!(Hart, tail_call) as i32);
            (it.at.place.index, it.at.executed) = (stub + 1, it.at.executed + 1);
            it.leave(Status::Paused);
        });
        self.at.executed += 1 + i64::from(is_call);
        self.follow(edge);
    }

    /// Only a target that is compiled is jumped to from here. The interpreter checks any other.
    fn indirect(&mut self, op: &Op) {
        let (shared, index, base) = (self.shared, self.at.place.index, self.get(op.rs1));
        let (offset, one) = (
            self.add(base, i64::from(op.imm).wrapping_sub_unsigned(shared.listing.addresses[0])),
            self.constant(1),
        );
        let (half, len) =
            (self.f.ins().ushr(offset, one), self.constant(shared.entries.len() as u64));
        let is_inside = self.f.ins().icmp(IntCC::UnsignedLessThan, half, len);
        self.unless(is_inside, |it| {
            let (target, outermost) = (it.add(base, op.imm.into()), it.constant(OUTERMOST));
            let is_done = it.f.ins().icmp(IntCC::Equal, target, outermost);
            it.unless(is_done, |it| it.leave(Status::Refused));
            it.at.executed += 1;
            it.leave(Status::Returned);
        });
        let (table, three) =
            (self.constant(shared.entries.as_ptr().expose_provenance() as u64), self.constant(3));
        let offset = self.f.ins().ishl(half, three);
        let entry = self.f.ins().iadd(table, offset);
        let code = self.f.ins().load(I64, TRUSTED, entry, 0);
        self.unless(code, |it| it.leave(Status::Refused));
        self.link(op);
        self.settle_hart();
        match op.kind {
            Kind::CallRegister => self.push_call(index),
            Kind::Return => self.pop_call(),
            _ => {}
        }
        self.chain(code);
    }

    /// Goes to an instruction outside the region, with the hart up to date.
    fn go_outside(&mut self, index: usize) {
        self.at.place.index = index;
        let Some(entry) = self.shared.entry(index) else { return self.leave(Status::Arrived) };
        let entry = self.constant(entry.as_ptr().expose_provenance() as u64);
        let code = self.f.ins().load(I64, TRUSTED, entry, 0);
        self.unless(code, |it| it.leave(Status::Arrived));
        self.chain(code);
    }

    fn chain(&mut self, code: Value) {
        let fuel = self.charge();
        self.f.ins().return_call_indirect(self.next_region, code, &[self.hart, self.memory, fuel]);
    }

    pub(super) fn push_call(&mut self, index: usize) {
        let (depth, mask, two) = (
            self.field(offset_of!(Hart, depth)),
            self.constant(CALLS_KEPT as u64 - 1),
            self.constant(2),
        );
        let slot = self.f.ins().band(depth, mask);
        let offset = self.f.ins().ishl(slot, two);
        let (address, index) = (self.f.ins().iadd(self.hart, offset), self.constant(index as u64));
        self.f.ins().istore32(TRUSTED, index, address, offset_of!(Hart, calls) as i32);
        let depth = self.add(depth, 1);
        self.set_field(offset_of!(Hart, depth), depth);
    }

    fn pop_call(&mut self) {
        let (depth, one) = (self.field(offset_of!(Hart, depth)), self.constant(1));
        let depth = self.f.ins().umax(depth, one);
        let depth = self.add(depth, -1);
        self.set_field(offset_of!(Hart, depth), depth);
    }
}
