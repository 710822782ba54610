//! The interpreter, which uses threaded dispatch.
//!
//! Each instruction's handler ends in a tail call to the next one's, which a processor predicts far
//! better than one shared jump. Common pairs are fused into one handler, to halve the jumps.
#![allow(unsafe_code, reason = "stepping through the instructions without bounds checks")]

mod arithmetic;
mod atomic;
mod control;
mod profiled;

use std::marker::PhantomData;

pub(crate) use arithmetic::compute;
#[cfg(feature = "jit")]
pub(crate) use control::{is_device_fence, is_full_fence};
pub(crate) use profiled::instrument;

use crate::memory::View;
use crate::op::{Kind, Op};
use crate::{Code, Env, Exit, Hart, Memory, Trap};

/// Handlers return to the loop in `run` after this many instructions. That bounds the stack if the
/// compiler has not turned their tail calls into jumps.
const MAX_CHAIN: u64 = 1024;
const SLOT_SIZE: u64 = size_of::<Slot>() as u64;

/// Takes the fields of `Cpu` as separate arguments, so that each stays in a host register from
/// handler to handler.
type Handler = for<'a, 'b> fn(&mut Hart, Ip<'a>, View<'a>, &mut Run<'a, 'b>);

/// An instruction and its handler.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub op: Op,
    handler: Handler,
}

impl Slot {
    pub fn new(op: Op) -> Self {
        Self {
            op,
            handler: arithmetic::handler(op.kind).unwrap_or_else(|| control::handler(op.kind)),
        }
    }
}

/// The instruction pointer. It points at one of the slots of a `Code`.
#[derive(Clone, Copy)]
struct Ip<'a>(*const Slot, PhantomData<&'a Slot>);

impl<'a> Ip<'a> {
    #[inline(always)]
    fn at(code: &'a Code, index: usize) -> Self {
        assert!(index < code.slots.len());
        Self(code.slots.as_ptr().wrapping_add(index), PhantomData)
    }

    /// Only for an instruction that can fall through. A `BadTarget` cannot, and the last slot is
    /// one.
    #[inline(always)]
    fn next_slot(self) -> Self {
        Self(self.0.wrapping_add(1), PhantomData)
    }

    /// Only for a direct jump, whose distance `Code` has resolved to one of its slots.
    #[inline(always)]
    fn target(self) -> Self {
        Self(self.0.wrapping_offset(self.imm as isize), PhantomData)
    }

    #[inline(always)]
    fn slot(self) -> &'a Slot {
        // SAFETY: every constructor keeps an `Ip` inside the slots, which live for `'a`.
        unsafe { &*self.0 }
    }

    #[inline(always)]
    fn index(self, code: &Code) -> usize {
        (self.0.addr() - code.slots.as_ptr().addr()) / SLOT_SIZE as usize
    }

    #[inline(always)]
    fn position(self) -> u64 {
        self.0.addr() as u64
    }
}

impl std::ops::Deref for Ip<'_> {
    type Target = Op;

    #[inline(always)]
    fn deref(&self) -> &Op {
        &self.slot().op
    }
}

/// The state of one call of `run` that does not need to be in host registers.
struct Run<'a, 'b> {
    code: &'a Code,
    memory: &'a Memory,
    env: &'b mut dyn Env,
    /// Straight-line code needs no counter: `count_base + position` is `SLOT_SIZE` times the number
    /// of instructions executed. Each jump adjusts this base.
    count_base: u64,
    /// A jump returns to the loop in `run` once `count_base + position` has reached this.
    count_limit: u64,
    /// Where the handlers left off.
    at: Ip<'a>,
    exit: Option<Exit>,
}

impl<'a, 'b> Run<'a, 'b> {
    #[inline(always)]
    fn new(hart: &Hart, code: &'a Code, memory: &'a Memory, env: &'b mut dyn Env) -> Self {
        let at = Ip::at(code, hart.next);
        Self {
            code,
            memory,
            env,
            count_base: at.position().wrapping_neg(),
            count_limit: 0,
            at,
            exit: None,
        }
    }

    /// The number of instructions that this run has executed.
    #[inline(always)]
    fn executed(&self) -> u64 {
        self.count_base.wrapping_add(self.at.position()) / SLOT_SIZE
    }
}

struct Cpu<'a, 'b, 'c> {
    hart: &'c mut Hart,
    memory: View<'a>,
    run: &'c mut Run<'a, 'b>,
}

/// Where execution goes after an instruction.
enum Next<'a> {
    FallThrough,
    Jump(Ip<'a>),
    /// The instruction has had no effect yet, and needs the slow path.
    Slow,
    /// The run ends: `Cpu::exit` has been called.
    Exited,
}

/// The semantics of one kind of instruction.
trait Step {
    fn step<'a>(cpu: &mut Cpu<'a, '_, '_>, op: Ip<'a>) -> Next<'a>;
}

impl<'a> Cpu<'a, '_, '_> {
    #[inline(always)]
    fn get(&self, register: u8) -> u64 {
        self.hart.registers.0[register as usize]
    }

    #[inline(always)]
    fn set(&mut self, register: u8, value: u64) -> Next<'a> {
        self.hart.registers.0[register as usize] = value;
        Next::FallThrough
    }

    /// The number of instructions that this run has executed before `op`.
    #[inline(always)]
    fn executed(&self, op: Ip<'a>) -> u64 {
        self.run.count_base.wrapping_add(op.position()) / SLOT_SIZE
    }

    /// Counts instructions that the position does not show.
    #[inline(always)]
    fn count(&mut self, instructions: u64) {
        self.run.count_base = self.run.count_base.wrapping_add(instructions * SLOT_SIZE);
    }

    /// Adjusts the count for a jump from `op` to `target`, and returns the count in units of
    /// `SLOT_SIZE`.
    #[inline(always)]
    fn count_jump(&mut self, op: Ip<'a>, target: Ip<'a>) -> u64 {
        let done = self.run.count_base.wrapping_add(op.position() + SLOT_SIZE);
        self.run.count_base = done.wrapping_sub(target.position());
        done
    }

    #[inline(always)]
    fn exit(&mut self, at: Ip<'a>, exit: Exit) -> Next<'a> {
        (self.run.at, self.run.exit) = (at, Some(exit));
        Next::Exited
    }

    #[inline(always)]
    fn trap(&mut self, op: Ip<'a>, trap: Trap) -> Next<'a> {
        self.exit(op, Exit::Trap(trap))
    }

    /// Executes any one instruction, without dispatching the next.
    #[inline(always)]
    fn execute(&mut self, op: Ip<'a>) -> Next<'a> {
        match compute(&op, self.get(op.rs1), self.get(op.rs2)) {
            Some(value) => self.set(op.rd, value),
            None => match control::step_one(self, op) {
                Next::Slow => control::slow_path(self, op),
                next => next,
            },
        }
    }

    #[inline(always)]
    fn dispatch(self, to: Ip<'a>) {
        if cfg!(tail_calls) {
            return (to.slot().handler)(self.hart, to, self.memory, self.run);
        }
        self.run.at = to;
    }

    #[inline(always)]
    fn continue_with(mut self, op: Ip<'a>, next: Next<'a>) {
        match next {
            Next::FallThrough => self.dispatch(op.next_slot()),
            Next::Jump(target) if self.count_jump(op, target) < self.run.count_limit => {
                self.dispatch(target)
            }
            Next::Jump(target) => self.run.at = target,
            Next::Slow => slow(self.hart, op, self.memory, self.run),
            Next::Exited => {}
        }
    }
}

fn single<'a, S: Step>(hart: &mut Hart, op: Ip<'a>, memory: View<'a>, run: &mut Run<'a, '_>) {
    let mut cpu = Cpu { hart, memory, run };
    let next = S::step(&mut cpu, op);
    cpu.continue_with(op, next);
}

fn pair<'a, A: Step, B: Step>(
    hart: &mut Hart,
    op: Ip<'a>,
    memory: View<'a>,
    run: &mut Run<'a, '_>,
) {
    let mut cpu = Cpu { hart, memory, run };
    match A::step(&mut cpu, op) {
        Next::FallThrough => {
            let next = B::step(&mut cpu, op.next_slot());
            cpu.continue_with(op.next_slot(), next);
        }
        next => cpu.continue_with(op, next),
    }
}

#[inline(never)]
fn slow<'a>(hart: &mut Hart, op: Ip<'a>, memory: View<'a>, run: &mut Run<'a, '_>) {
    let mut cpu = Cpu { hart, memory, run };
    // Return to the loop: with values on its stack, this function could not make a tail call.
    if let Next::FallThrough = control::slow_path(&mut cpu, op) {
        cpu.run.at = op.next_slot();
    }
}

/// Gives common sequences one handler. The later slots keep their own, for jumps that land there.
pub(crate) fn fuse(slots: &mut [Slot]) {
    use arithmetic::*;
    use control::*;

    macro_rules! pairs {
        ($kinds:expr, [$($first:ident)*], $seconds:tt) => {
            match $kinds.0 {
                $(Kind::$first => pairs!(@second $kinds, $first, $seconds),)*
                _ => None,
            }
        };
        (@second $kinds:expr, $first:ident, [$($second:ident)*]) => {
            match $kinds.1 {
                $(Kind::$second => Some(pair::<$first, $second> as Handler),)*
                _ => None,
            }
        };
    }

    for index in 1..slots.len() {
        let op = slots[index - 1].op;
        let kinds = (op.kind, slots[index].op.kind);
        let callee =
            slots.get((index - 1).wrapping_add_signed(op.imm as isize)..).unwrap_or_default();
        let is_stub = matches!(callee, [call, ret, ..] if call.op.begins_stub(&ret.op));
        let fused = match op.kind {
            Kind::Call if is_stub => Some(single::<CallOfStub> as Handler),
            _ => pairs!(
                kinds,
                [Ld Sd Lw Lbu Addi Add Sub Slli Srli Andi And Xor Mul AddiSp Beq Bne Bltu],
                [Ld Sd Lw Addi Add Sub Slli Srli Andi And Xor Mul Beq Bne Bltu Bgeu]
            ),
        };
        slots[index - 1].handler = fused.unwrap_or(slots[index - 1].handler);
    }
}

pub(crate) fn run(
    hart: &mut Hart,
    code: &Code,
    memory: &Memory,
    env: &mut dyn Env,
    fuel: u64,
) -> Exit {
    let mut run = Run::new(hart, code, memory, env);
    let mut executed = 0;
    let exit = loop {
        run.count_limit = fuel.min(executed + MAX_CHAIN) * SLOT_SIZE;
        (run.at.slot().handler)(hart, run.at, memory.view(), &mut run);
        executed = run.executed();
        if let Some(exit) = run.exit.or((executed >= fuel).then_some(Exit::OutOfFuel)) {
            break exit;
        }
    };
    hart.next = run.at.index(code);
    hart.retired += executed;
    exit
}

/// `IS_PROFILED` says whether `code` has a profile.
pub(crate) fn step<const IS_PROFILED: bool>(
    hart: &mut Hart,
    code: &Code,
    memory: &Memory,
    env: &mut dyn Env,
) -> Option<Exit> {
    let mut run = Run::new(hart, code, memory, env);
    let op = run.at;
    let mut cpu = Cpu { hart, memory: memory.view(), run: &mut run };
    let next = if IS_PROFILED { cpu.execute_and_count(op) } else { cpu.execute(op) };
    match next {
        Next::FallThrough => cpu.run.at = op.next_slot(),
        Next::Jump(target) => {
            cpu.count_jump(op, target);
            cpu.run.at = target;
        }
        Next::Slow | Next::Exited => {}
    }
    hart.next = run.at.index(code);
    hart.retired += run.executed();
    run.exit
}
