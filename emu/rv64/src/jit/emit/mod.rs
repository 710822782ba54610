//! Translates a region to Cranelift IR.
//!
//! Guest registers live in the `Hart`. A block receives its `loop_registers` in Cranelift
//! variables, and loads other registers on first use. When it ends it stores the live registers
//! that it has changed, so a side exit has to store only the current block's.

mod access;
mod jumps;

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, SigRef, Value};
use cranelift_frontend::{FunctionBuilder, Variable};

use super::helpers::{self, Helper};
use super::machine::{Machine, region_signature};
use super::region::{Block, Location, Region, RegisterSet, written};
use super::{Shared, Status, arithmetic};
use crate::op::{Kind, Op};
use crate::{Hart, interpret};

const TRUSTED: MemFlagsData = MemFlagsData::trusted();

/// The emitter's state at one point in a block.
#[derive(Clone, Copy)]
struct EmitState {
    location: Location,
    /// The number of instructions that have not been charged to the fuel yet.
    executed: i64,
    /// The registers that have been changed and not yet stored to the hart.
    dirty: RegisterSet,
    /// The registers whose Cranelift variables hold their current values.
    loaded: RegisterSet,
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
    /// The shared exit block. Its parameters are the next instruction's index, the fuel and the
    /// status.
    exit: ir::Block,
    state: EmitState,
    /// The indices of the block's later accesses that an earlier bounds check already covers.
    checked: Vec<usize>,
}

fn members(set: RegisterSet) -> impl Iterator<Item = u8> {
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
        state: EmitState { location: region.blocks[0].start, executed: 0, dirty: 0, loaded: 0 },
        checked: Vec::new(),
        f,
        shared,
        region,
        hart,
        memory,
    };
    emitter.f.def_var(emitter.fuel, fuel);
    emitter.check_fuel();
    emitter.load_registers(region.blocks[0].loop_registers);
    emitter.f.ins().jump(emitter.blocks[0], &[]);
    for (number, block) in region.blocks.iter().enumerate() {
        emitter.block(number, block);
    }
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
        self.load_registers(1 << register);
        self.f.use_var(self.registers[usize::from(register)])
    }

    /// Writes `value` to the destination register of `op`.
    fn set(&mut self, op: &Op, value: Value) {
        if let Some(register) = written(op) {
            self.f.def_var(self.registers[usize::from(register)], value);
            self.state.dirty |= 1 << register;
            self.state.loaded |= 1 << register;
        }
    }

    fn field(&mut self, offset: usize) -> Value {
        self.f.ins().load(I64, TRUSTED, self.hart, offset as i32)
    }

    fn set_field(&mut self, offset: usize, value: Value) {
        self.f.ins().store(TRUSTED, value, self.hart, offset as i32);
    }

    /// Stores the dirty registers in `set` to the hart.
    fn store_registers(&mut self, set: RegisterSet) {
        for register in members(self.state.dirty & set) {
            let value = self.get(register);
            self.f.ins().store(TRUSTED, value, self.hart, offset_of_register(register));
        }
        self.state.dirty &= !set;
    }

    /// Loads the registers in `set` that are not in their variables yet.
    fn load_registers(&mut self, set: RegisterSet) {
        for register in members(set & !self.state.loaded) {
            self.state.loaded |= 1 << register;
            let value = self.f.ins().load(I64, TRUSTED, self.hart, offset_of_register(register));
            self.f.def_var(self.registers[usize::from(register)], value);
        }
    }

    /// Subtracts the instructions executed so far from the fuel, and returns what is left.
    fn charge_fuel(&mut self) -> Value {
        let fuel = self.f.use_var(self.fuel);
        let executed = std::mem::take(&mut self.state.executed);
        let fuel = self.add(fuel, -executed);
        self.f.def_var(self.fuel, fuel);
        fuel
    }

    /// Continues if `condition` holds. Otherwise it branches to a cold block, which `on_failure`
    /// emits.
    fn guard(&mut self, condition: Value, on_failure: impl FnOnce(&mut Self)) {
        self.guard_all(&[condition], on_failure);
    }

    fn guard_all(&mut self, conditions: &[Value], on_failure: impl FnOnce(&mut Self)) {
        let failed = self.f.create_block();
        let state = self.state;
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
        on_failure(self);
        self.state = state;
        self.f.switch_to_block(passed);
    }

    /// Ends the region, with the hart as the interpreter would have it at this point.
    fn exit_region(&mut self, status: Status) {
        self.sync_hart();
        let values = [
            self.constant(self.state.location.index as u64),
            self.charge_fuel(),
            self.constant(status as u8),
        ];
        self.f.ins().jump(self.exit, &values.map(Into::into));
    }

    /// Stores all dirty registers. Inside an inlined function, it also pushes the call on the
    /// shadow stack.
    fn sync_hart(&mut self) {
        self.store_registers(RegisterSet::MAX);
        if let Some(caller) = self.state.location.caller.take() {
            self.push_call(caller);
        }
    }

    fn exit_block(&mut self) {
        self.f.switch_to_block(self.exit);
        self.f.set_cold_block(self.exit);
        let [index, fuel, status] = [(); 3].map(|()| self.f.append_block_param(self.exit, I64));
        self.set_field(offset_of!(Hart, next), index);
        self.set_field(offset_of!(Hart, jit.fuel), fuel);
        self.f.ins().return_(&[status]);
    }

    fn check_fuel(&mut self) {
        let fuel = self.charge_fuel();
        let zero = self.constant(0);
        let has_fuel = self.f.ins().icmp(IntCC::SignedGreaterThan, fuel, zero);
        self.guard(has_fuel, |emitter| emitter.exit_region(Status::Dispatch));
    }

    /// Stores the dirty registers and calls a helper. The result is non-zero if execution may
    /// continue.
    fn call(&mut self, helper: Helper, arguments: [u64; 2]) -> Value {
        self.store_registers(RegisterSet::MAX);
        let [address, first, second] =
            [helper as usize as u64, arguments[0], arguments[1]].map(|value| self.constant(value));
        self.state.loaded = 0;
        let call = self.f.ins().call_indirect(self.helper, address, &[self.hart, first, second]);
        self.f.inst_results(call)[0]
    }

    fn block(&mut self, number: usize, block: &Block) {
        self.f.switch_to_block(self.blocks[number]);
        self.state = EmitState {
            location: block.start,
            executed: 0,
            dirty: 0,
            loaded: block.loop_registers,
        };
        self.checked.clear();
        while self.state.location.index < block.last {
            self.instruction(block.last);
            self.state.location.index += 1;
            self.state.executed += 1;
        }
        self.end(block.end);
    }

    /// Emits an instruction that does not jump. The block's straight-line code ends at the index `last`.
    fn instruction(&mut self, last: usize) {
        let listing = &self.shared.listing;
        let index = self.state.location.index;
        let op = &listing.ops[index];
        let value = match op.kind {
            Kind::Lui => self.constant(op.imm),
            Kind::Auipc => {
                self.constant(listing.addresses[index].wrapping_add_signed(op.imm.into()))
            }
            Kind::Fence if !interpret::is_device_fence(op.imm) => {
                // These helpers use no guest register, so none is stored or loaded again.
                let helper = match interpret::is_full_fence(op.imm) {
                    true => helpers::full_fence,
                    false => helpers::light_fence,
                };
                let address = self.constant(helper as usize as u64);
                self.f.ins().call_indirect(self.helper, address, &[self.hart, address, address]);
                return self.checked.clear();
            }
            Kind::AtomicW | Kind::AtomicD | Kind::Fence | Kind::Cycle | Kind::Time => {
                let is_done = match op.kind {
                    Kind::Cycle => self.call(helpers::read_cycles, [op.rd.into(), 0]),
                    _ => self.call(helpers::interpret_one, [index as u64, 0]),
                };
                self.guard(is_done, |emitter| emitter.exit_region(Status::SideExit));
                // Earlier bounds checks no longer count: another thread may have freed memory, and
                // signalled that through an atomic.
                return self.checked.clear();
            }
            _ if op.access().is_some() => return self.access(op, last),
            kind => {
                let a = self.get(op.rs1);
                let b = if op.has_one_source_register() {
                    self.constant(op.imm)
                } else {
                    self.get(op.rs2)
                };
                arithmetic::compute(self.f, kind, a, b)
            }
        };
        if matches!(op.kind, Kind::AddiSp | Kind::AddSp | Kind::SubSp) {
            let limit = self.field(offset_of!(Hart, stack_limit));
            let fits = self.f.ins().icmp(IntCC::SignedGreaterThanOrEqual, value, limit);
            self.guard(fits, |emitter| emitter.exit_region(Status::SideExit));
        }
        self.set(op, value);
    }
}
