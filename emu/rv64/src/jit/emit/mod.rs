//! Translates a region to machine code, in one pass over its blocks.
//!
//! The code of the cases that seldom happen, such as side exits, is put after all the blocks.

mod access;
mod arithmetic;
mod atomic;
mod counting;
mod jumps;
mod registers;

use std::mem::offset_of;

use self::registers::{HART_BIAS, field};
use super::allocate::{self, Allocation, Expected};
use super::assembler::Width::Double;
use super::assembler::{
    ARGUMENTS, Alu, Assembler, CALLEE, Condition, FUEL, HART, Label, MEMORY, Operand, T0, T1,
};
use super::helpers::{self, Helper};
use super::loops::{self, Loop};
use super::region::{Location, Region};
use super::{Mode, Status};
use crate::op::{Kind, Op, RegisterSet};
use crate::{Code, Hart, interpret};

/// What a region is compiled for.
pub(super) struct Target<'a> {
    pub code: &'a Code,
    pub mode: Mode,
    /// The address of the table of entry points, which has one for each half-word of the code.
    pub entry_table: usize,
    /// Whether the instruction at an index has accessed memory through the `Env`.
    pub is_external: &'a dyn Fn(usize) -> bool,
}

pub(super) struct Output {
    pub code: Vec<u8>,
    /// The index of each instruction that has an entry point, and the offset of that in `code`.
    pub entries: Vec<(usize, usize)>,
}

/// The emitter's state at one point in a block.
#[derive(Clone, Copy)]
struct State {
    location: Location,
    /// The number of instructions that have run, and have not been subtracted from the fuel yet.
    uncharged: i64,
    allocation: Allocation,
    /// The guest registers that are newer in their host registers than in the hart.
    dirty: RegisterSet,
}

/// What a jump to a block needs to know.
struct BlockStart {
    label: Label,
    expected: Expected,
    /// The first jump to the block chooses this, and so needs no instruction to meet it.
    uncharged: Option<i64>,
    /// The blocks that have a back edge to this one.
    latches: Vec<usize>,
}

type Deferred<'a> = Box<dyn FnOnce(&mut Emitter<'a>) + 'a>;

struct Emitter<'a> {
    asm: Assembler,
    target: &'a Target<'a>,
    code: &'a Code,
    region: &'a Region,
    starts: Vec<BlockStart>,
    /// The number of the current block.
    block: usize,
    /// The block whose code comes next, so that a jump to it can be left out.
    following: Option<usize>,
    /// The code so far runs on into what comes next.
    falls_through: bool,
    state: State,
    /// The code that goes after the blocks, each piece with its label, block and state.
    deferred: Vec<(Label, usize, State, Deferred<'a>)>,
    /// For each allocation, the code that stores its registers and returns.
    exits: Vec<(Allocation, Label)>,
    /// The indices of the block's later accesses that an earlier bounds check already covers.
    checked: Vec<usize>,
    /// Whether the block has made room for the accesses that a profile records.
    has_made_room: bool,
}

/// The code of a `Trampoline`.
pub(super) fn trampoline() -> Option<Vec<u8>> {
    let mut asm = Assembler::default();
    asm.enter();
    asm.alu(Alu::Add, Double, HART, ARGUMENTS[0], HART_BIAS);
    for (register, argument) in [MEMORY, FUEL, T0].into_iter().zip(&ARGUMENTS[1..]) {
        asm.mov(register, *argument);
    }
    registers::load(&mut asm, &Allocation::FIXED, RegisterSet::MAX);
    asm.jump_to(T0);
    asm.finish()
}

pub(super) fn region(target: &Target<'_>, region: &Region) -> Option<Output> {
    let (mut asm, loops) = (Assembler::default(), loops::find(region));
    let leaving = (0..region.blocks.len()).filter(|&block| region.blocks[block].end.leaves());
    let mut entries = Vec::from_iter(leaving.flat_map(|block| region.successors(block)));
    entries.extend(&region.roots);
    let expected = allocate::allocate(target.code, region, &loops, &entries);
    let start = |expected| BlockStart {
        label: asm.label(),
        expected,
        uncharged: None,
        latches: Vec::new(),
    };
    let mut starts = Vec::from_iter(expected.into_iter().map(start));
    for Loop { head, latches, .. } in loops {
        // A run that is out of fuel resumes here.
        entries.push(head);
        starts[head].latches = latches;
    }
    entries.iter().for_each(|&block| starts[block].uncharged = Some(0));
    let mut emitter = Emitter {
        asm,
        target,
        code: target.code,
        region,
        starts,
        block: 0,
        following: None,
        falls_through: false,
        state: State::expecting(Location::at(0), Expected::AT_ENTRY, 0),
        deferred: Vec::new(),
        exits: Vec::new(),
        checked: Vec::new(),
        has_made_room: false,
    };
    let mut labels = Vec::new();
    for (number, block) in region.blocks.iter().enumerate() {
        (emitter.block, emitter.following) = (number, Some(number));
        if entries.contains(&number) && block.can_be_entry() {
            labels.push((block.start.index, emitter.entry_point()));
        }
        emitter.block();
    }
    emitter.finish();
    let offset = |(index, label)| (index, emitter.asm.offset_of(label));
    Some(Output { entries: labels.into_iter().map(offset).collect(), code: emitter.asm.finish()? })
}

impl State {
    fn expecting(
        location: Location,
        Expected { allocation, dirty }: Expected,
        uncharged: i64,
    ) -> Self {
        Self { location, uncharged, allocation, dirty }
    }
}

impl<'a> Emitter<'a> {
    /// Returns the label of code that `emit` makes after the blocks, in the present state.
    fn defer(&mut self, emit: impl FnOnce(&mut Self) + 'a) -> Label {
        let label = self.asm.label();
        self.deferred.push((label, self.block, self.state, Box::new(emit)));
        label
    }

    fn finish(&mut self) {
        self.following = None;
        while let Some((label, block, state, emit)) = self.deferred.pop() {
            self.asm.bind(label);
            (self.block, self.state) = (block, state);
            emit(self);
        }
        for (allocation, label) in std::mem::take(&mut self.exits) {
            self.asm.bind(label);
            registers::store(&mut self.asm, &allocation, RegisterSet::MAX);
            self.asm.store(field(offset_of!(Hart, jit.fuel)), 8, FUEL);
            self.asm.leave();
        }
    }

    /// Emits the code by which other regions, and the dispatcher, reach the current block.
    fn entry_point(&mut self) -> Label {
        let start = self.region.blocks[self.block].start;
        self.state = State::expecting(start, Expected::AT_ENTRY, 0);
        let emit = |this: &mut Self| {
            let out_of_fuel = this.exit_later(Status::Dispatch);
            this.asm.branch(Condition::LessOrEqual, FUEL, 0, out_of_fuel);
            this.enter_block(this.block);
        };
        if self.falls_through {
            return self.defer(emit);
        }
        let label = self.asm.label();
        self.asm.bind(label);
        emit(self);
        label
    }

    fn block(&mut self) {
        let (block, start) = (&self.region.blocks[self.block], &mut self.starts[self.block]);
        if !start.latches.is_empty() {
            self.asm.align_loop();
        }
        self.asm.bind(start.label);
        self.state =
            State::expecting(block.start, start.expected, *start.uncharged.get_or_insert(0));
        (self.following, self.falls_through) = (Some(self.block + 1), false);
        self.checked.clear();
        self.has_made_room = false;
        while self.state.location.index < block.last {
            self.instruction(self.code.op(self.state.location.index), block.last);
            self.state.location.index += 1;
            self.state.uncharged += 1;
        }
        self.end(block.end);
    }

    /// Emits an instruction that does not jump. The block's straight-line code ends at the index `last`.
    fn instruction(&mut self, op: Op, last: usize) {
        match op.kind {
            Kind::Fence if interpret::is_device_fence(op.imm) => self.interpret(op),
            Kind::Fence => self.asm.fence(interpret::is_full_fence(op.imm)),
            Kind::AtomicW | Kind::AtomicD => self.atomic(op),
            Kind::Time => self.interpret(op),
            Kind::Cycle => {
                self.call_or_exit(helpers::read_cycles, [op.rd.into(), 0], op.destination());
            }
            _ if op.access().is_some() => return self.access(op, last),
            _ => return self.arithmetic(op),
        }
        // Earlier bounds checks no longer count: another thread may have freed memory, and said so.
        self.checked.clear();
    }

    /// Emits a call of the interpreter for the current instruction, which is `op`.
    fn interpret(&mut self, op: Op) {
        let index = self.state.location.index as i64;
        self.call_or_exit(helpers::interpret_one, [index, 0], op.destination());
    }

    /// Emits a call of a helper that may read any guest register and change those in `changed`, and a
    /// side exit if it returns 0.
    fn call_or_exit(&mut self, helper: Helper, arguments: [i64; 2], changed: RegisterSet) {
        self.store_registers(RegisterSet::MAX);
        self.call(helper as usize as i64, arguments.map(Operand::Imm), changed);
        let refused = self.exit_later(Status::SideExit);
        self.asm.branch(Condition::Equal, T0, 0, refused);
    }

    /// Emits a call of a [`Helper`], whose result is left in `T0`. Either the helper or its first
    /// argument may be `T0`. The guest registers in `changed` are loaded again afterwards.
    fn call(&mut self, helper: impl Into<Operand>, arguments: [Operand; 2], changed: RegisterSet) {
        let clobbered = registers::clobbered_by_calls(&self.state.allocation);
        self.store_registers(clobbered);
        self.asm.mov(ARGUMENTS[1], arguments[0]);
        self.asm.mov(ARGUMENTS[2], arguments[1]);
        self.asm.mov(CALLEE, helper);
        self.asm.alu(Alu::Add, Double, ARGUMENTS[0], HART, -HART_BIAS);
        self.asm.call();
        registers::load(&mut self.asm, &self.state.allocation, clobbered | changed);
    }

    /// Subtracts from the fuel, so that `uncharged` instructions are left to subtract.
    fn charge_fuel(&mut self, uncharged: i64) {
        let due = std::mem::replace(&mut self.state.uncharged, uncharged) - uncharged;
        if due != 0 {
            self.asm.alu(Alu::Sub, Double, FUEL, FUEL, due);
        }
    }

    /// The label of an exit from compiled code in the present state.
    fn exit_later(&mut self, status: Status) -> Label {
        self.defer(move |this| this.exit(status))
    }

    /// Returns from compiled code, with the hart as the interpreter would have it at this point.
    fn exit(&mut self, status: Status) {
        self.leave_inlined();
        self.charge_fuel(0);
        self.asm.mov(T0, status.pack(self.state.location.index) as i64);
        let allocation = self.state.allocation;
        let known = self.exits.iter().find(|(other, _)| *other == allocation).copied();
        let (_, label) = known.unwrap_or_else(|| {
            self.exits.push((allocation, self.asm.label()));
            self.exits[self.exits.len() - 1]
        });
        self.asm.jump(label);
    }

    /// An operand for any constant, which takes `T1` if it is large.
    fn constant(&mut self, value: u64) -> Operand {
        if i32::try_from(value as i64).is_ok() {
            return Operand::Imm(value as i64);
        }
        self.asm.mov(T1, value as i64);
        T1.into()
    }
}
