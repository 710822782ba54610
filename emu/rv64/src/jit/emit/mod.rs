//! Turns a region into Cranelift's instructions.
//!
//! A block loads the registers that its loop does not carry. It stores those that it has changed, and that are still of use,
//! as it ends, so an exit has only that block's own to store.

mod access;
mod jumps;

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, SigRef, Value};
use cranelift_frontend::{FunctionBuilder, Variable};

use super::helpers::{self, Helper};
use super::machine::{Machine, region_signature};
use super::region::{Block, Place, Region, Set, written};
use super::{Shared, Status, arithmetic};
use crate::op::{Kind, Op};
use crate::{Hart, interpret};

const TRUSTED: MemFlagsData = MemFlagsData::trusted();

/// Where a block has got to.
#[derive(Clone, Copy)]
struct Point {
    place: Place,
    /// The instructions since the block began, which the fuel does not show yet.
    executed: i64,
    /// The registers whose values the hart lacks.
    dirty: Set,
    /// Those whose variables have their values.
    held: Set,
}

struct Emitter<'a, 'b> {
    f: &'a mut FunctionBuilder<'b>,
    shared: &'a Shared,
    region: &'a Region,
    blocks: Vec<ir::Block>,
    registers: [Variable; 32],
    fuel: Variable,
    hart: Value,
    /// The start of the memory's reservation.
    memory: Value,
    helper: SigRef,
    next_region: SigRef,
    /// Ends the region with the index, the fuel and the status that it is given.
    exit: ir::Block,
    at: Point,
    /// The accesses further on in the block that a check has covered.
    checked: Vec<usize>,
}

fn members(set: Set) -> impl Iterator<Item = u8> {
    (1..32).filter(move |register| set >> register & 1 != 0)
}

fn offset_of_register(register: u8) -> i32 {
    (offset_of!(Hart, registers) + 8 * usize::from(register)) as i32
}

pub(super) fn region(
    f: &mut FunctionBuilder<'_>,
    machine: &Machine,
    shared: &Shared,
    region: &Region,
) {
    let &[hart, memory, fuel] = f.block_params(f.current_block().expect("the entry")) else {
        unreachable!()
    };
    let mut emitter = Emitter {
        blocks: region.blocks.iter().map(|_| f.create_block()).collect(),
        registers: std::array::from_fn(|_| f.declare_var(I64)),
        fuel: f.declare_var(I64),
        helper: f.import_signature(machine.helper_signature()),
        next_region: f.import_signature(region_signature()),
        exit: f.create_block(),
        at: Point { place: region.blocks[0].start, executed: 0, dirty: 0, held: 0 },
        checked: Vec::new(),
        f,
        shared,
        region,
        hart,
        memory,
    };
    emitter.f.def_var(emitter.fuel, fuel);
    emitter.check_fuel();
    emitter.hold(region.blocks[0].carried);
    emitter.f.ins().jump(emitter.blocks[0], &[]);
    region.blocks.iter().enumerate().for_each(|(number, block)| emitter.block(number, block));
    emitter.exit_block();
}

impl Emitter<'_, '_> {
    fn constant(&mut self, value: impl Into<i128>) -> Value {
        self.f.ins().iconst(I64, value.into() as i64)
    }

    fn add(&mut self, value: Value, constant: i64) -> Value {
        let constant = self.constant(constant);
        self.f.ins().iadd(value, constant)
    }

    fn get(&mut self, register: u8) -> Value {
        if register == 0 {
            return self.constant(0);
        }
        self.hold(1 << register);
        self.f.use_var(self.registers[usize::from(register)])
    }

    /// Gives `op` its result.
    fn set(&mut self, op: &Op, value: Value) {
        if let Some(register) = written(op) {
            self.f.def_var(self.registers[usize::from(register)], value);
            self.at.dirty |= 1 << register;
            self.at.held |= 1 << register;
        }
    }

    fn field(&mut self, offset: usize) -> Value {
        self.f.ins().load(I64, TRUSTED, self.hart, offset as i32)
    }

    fn set_field(&mut self, offset: usize, value: Value) {
        self.f.ins().store(TRUSTED, value, self.hart, offset as i32);
    }

    /// Brings the hart up to date in these registers.
    fn flush(&mut self, set: Set) {
        for register in members(self.at.dirty & set) {
            let value = self.get(register);
            self.f.ins().store(TRUSTED, value, self.hart, offset_of_register(register));
        }
        self.at.dirty &= !set;
    }

    /// Loads those of these registers that are not in their variables.
    fn hold(&mut self, set: Set) {
        for register in members(set & !self.at.held) {
            self.at.held |= 1 << register;
            let value = self.f.ins().load(I64, TRUSTED, self.hart, offset_of_register(register));
            self.f.def_var(self.registers[usize::from(register)], value);
        }
    }

    /// Takes what the block has executed off the fuel, and returns what is left.
    fn charge(&mut self) -> Value {
        let (fuel, executed) = (self.f.use_var(self.fuel), std::mem::take(&mut self.at.executed));
        let fuel = self.add(fuel, -executed);
        self.f.def_var(self.fuel, fuel);
        fuel
    }

    /// Goes on if `condition` holds. Otherwise it does what `leave` says, out of the way.
    fn unless(&mut self, condition: Value, leave: impl FnOnce(&mut Self)) {
        self.unless_all(&[condition], leave);
    }

    fn unless_all(&mut self, conditions: &[Value], leave: impl FnOnce(&mut Self)) {
        let (failed, at) = (self.f.create_block(), self.at);
        self.f.set_cold_block(failed);
        let mut passed = failed;
        for (index, &condition) in conditions.iter().enumerate() {
            if index > 0 {
                self.f.switch_to_block(passed);
            }
            passed = self.f.create_block();
            self.f.ins().brif(condition, passed, &[], failed, &[]);
            self.f.seal_block(passed);
        }
        self.f.seal_block(failed);
        self.f.switch_to_block(failed);
        leave(self);
        self.at = at;
        self.f.switch_to_block(passed);
    }

    /// Ends the region, with the hart as the interpreter would have it at this point.
    fn leave(&mut self, status: Status) {
        self.settle_hart();
        let values =
            [self.constant(self.at.place.index as u64), self.charge(), self.constant(status as u8)];
        self.f.ins().jump(self.exit, &values.map(Into::into));
    }

    /// Stores the registers, and records the call of a function that was copied in.
    fn settle_hart(&mut self) {
        self.flush(Set::MAX);
        if let Some(caller) = self.at.place.caller.take() {
            self.push_call(caller);
        }
    }

    fn exit_block(&mut self) {
        self.f.switch_to_block(self.exit);
        self.f.set_cold_block(self.exit);
        let [index, fuel, status] = [(); 3].map(|()| self.f.append_block_param(self.exit, I64));
        self.set_field(offset_of!(Hart, next), index);
        self.set_field(offset_of!(Hart, compiled.0), fuel);
        self.f.ins().return_(&[status]);
    }

    fn check_fuel(&mut self) {
        let (fuel, zero) = (self.charge(), self.constant(0));
        let has_fuel = self.f.ins().icmp(IntCC::SignedGreaterThan, fuel, zero);
        self.unless(has_fuel, |it| it.leave(Status::Arrived));
    }

    /// Calls a helper, with the hart's registers up to date, and returns whether it may go on.
    fn call(&mut self, helper: Helper, arguments: [u64; 2]) -> Value {
        self.flush(Set::MAX);
        let [address, first, second] =
            [helper as usize as u64, arguments[0], arguments[1]].map(|it| self.constant(it));
        self.at.held = 0;
        let call = self.f.ins().call_indirect(self.helper, address, &[self.hart, first, second]);
        self.f.inst_results(call)[0]
    }

    fn block(&mut self, number: usize, block: &Block) {
        self.f.switch_to_block(self.blocks[number]);
        self.at = Point { place: block.start, executed: 0, dirty: 0, held: block.carried };
        self.checked.clear();
        while self.at.place.index < block.last {
            self.instruction(block.last);
            self.at.place.index += 1;
            self.at.executed += 1;
        }
        self.end(block.end);
    }

    /// One that goes straight on, in a block that does so up to the index `last`.
    fn instruction(&mut self, last: usize) {
        let (listing, index) = (&self.shared.listing, self.at.place.index);
        let op = &listing.ops[index];
        let value = match op.kind {
            Kind::Lui => self.constant(op.imm),
            Kind::Auipc => {
                self.constant(listing.addresses[index].wrapping_add_signed(op.imm.into()))
            }
            Kind::AtomicW | Kind::AtomicD | Kind::Fence | Kind::Cycle | Kind::Time => {
                let is_done = match op.kind {
                    Kind::Fence if interpret::is_light_fence(op.imm) => {
                        self.call(helpers::light_fence, [0, 0])
                    }
                    Kind::Cycle => self.call(helpers::read_cycles, [op.rd.into(), 0]),
                    _ => self.call(helpers::interpret_one, [index as u64, 0]),
                };
                self.unless(is_done, |it| it.leave(Status::Refused));
                // Another thread may free memory, and tell this one so through an atomic.
                return self.checked.clear();
            }
            _ if op.access().is_some() => return self.access(op, last),
            kind => {
                let a = self.get(op.rs1);
                let b =
                    if op.computes_from_one() { self.constant(op.imm) } else { self.get(op.rs2) };
                arithmetic::compute(self.f, kind, a, b)
            }
        };
        if matches!(op.kind, Kind::AddiSp | Kind::AddSp | Kind::SubSp) {
            let limit = self.field(offset_of!(Hart, stack_limit));
            let fits = self.f.ins().icmp(IntCC::SignedGreaterThanOrEqual, value, limit);
            self.unless(fits, |it| it.leave(Status::Refused));
        }
        self.set(op, value);
    }
}
