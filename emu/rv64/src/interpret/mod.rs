//! The interpreter.
//!
//! Each instruction has a handler that ends by jumping to the next one's, which a processor predicts
//! far better than one shared jump. Common pairs share a handler, to halve the jumps.
#![allow(unsafe_code, reason = "stepping through the instructions without bounds checks")]

mod arithmetic;
mod atomic;
mod control;

use std::marker::PhantomData;

pub(crate) use arithmetic::compute;
#[cfg(feature = "jit")]
pub(crate) use control::is_light_fence;

use crate::memory::View;
use crate::op::{Kind, Op};
use crate::{Code, Env, Exit, Hart, Memory, Trap};

/// Handlers come back to the loop in `run` this often, in case the compiler has left them as calls.
const CHAIN: u64 = 1024;
const SLOT: u64 = size_of::<Slot>() as u64;

/// The parts of `Cpu`, apart, so that each stays in a register from handler to handler.
type Handler = for<'a, 'b> fn(&mut Hart, Ip<'a>, View<'a>, &mut Run<'a, 'b>);

/// An instruction, and the code that carries it out.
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

/// Points at one of the slots of a `Code`.
#[derive(Clone, Copy)]
struct Ip<'a>(*const Slot, PhantomData<&'a Slot>);

impl<'a> Ip<'a> {
    #[inline(always)]
    fn at(code: &'a Code, index: usize) -> Self {
        assert!(index < code.slots.len());
        Self(code.slots.as_ptr().wrapping_add(index), PhantomData)
    }

    /// Only for an instruction that can be passed. A dead end cannot, and the last slot is one.
    #[inline(always)]
    fn following(self) -> Self {
        Self(self.0.wrapping_add(1), PhantomData)
    }

    /// Only for a direct jump, whose distance `Code` has resolved to one of its slots.
    #[inline(always)]
    fn target(self) -> Self {
        Self(self.0.wrapping_offset(self.imm as isize), PhantomData)
    }

    #[inline(always)]
    fn slot(self) -> &'a Slot {
        // SAFETY: each way to make an `Ip` keeps it inside the slots, which live for `'a`.
        unsafe { &*self.0 }
    }

    #[inline(always)]
    fn index(self, code: &Code) -> usize {
        (self.0.addr() - code.slots.as_ptr().addr()) / SLOT as usize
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

/// What one call of `run` keeps out of the way.
struct Run<'a, 'b> {
    code: &'a Code,
    memory: &'a Memory,
    env: &'b mut dyn Env,
    /// Between jumps, the position counts: `origin + position` is `SLOT` times the number executed.
    origin: u64,
    /// A jump comes back to the loop once that sum has reached this.
    last: u64,
    /// Where the handlers left off.
    at: Ip<'a>,
    exit: Option<Exit>,
}

impl<'a, 'b> Run<'a, 'b> {
    #[inline(always)]
    fn new(hart: &Hart, code: &'a Code, memory: &'a Memory, env: &'b mut dyn Env) -> Self {
        let at = Ip::at(code, hart.next);
        Self { code, memory, env, origin: at.position().wrapping_neg(), last: 0, at, exit: None }
    }

    /// The instructions of this run so far.
    #[inline(always)]
    fn executed(&self) -> u64 {
        self.origin.wrapping_add(self.at.position()) / SLOT
    }
}

struct Cpu<'a, 'b, 'c> {
    hart: &'c mut Hart,
    memory: View<'a>,
    run: &'c mut Run<'a, 'b>,
}

/// What follows an instruction.
enum Next<'a> {
    Following,
    Jump(Ip<'a>),
    /// It has done nothing yet, and needs code that would slow the handler down.
    Slow,
    /// `Cpu::leave` has been called.
    Left,
}

/// The meaning of one kind of instruction.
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
        Next::Following
    }

    /// The instructions of this run before `op`.
    #[inline(always)]
    fn executed(&self, op: Ip<'a>) -> u64 {
        self.run.origin.wrapping_add(op.position()) / SLOT
    }

    /// Counts instructions that the position does not show.
    #[inline(always)]
    fn count(&mut self, instructions: u64) {
        self.run.origin = self.run.origin.wrapping_add(instructions * SLOT);
    }

    /// Keeps the count as execution goes from just after `op` to `target`.
    #[inline(always)]
    fn move_on(&mut self, op: Ip<'a>, target: Ip<'a>) -> u64 {
        let done = self.run.origin.wrapping_add(op.position() + SLOT);
        self.run.origin = done.wrapping_sub(target.position());
        done
    }

    #[inline(always)]
    fn leave(&mut self, at: Ip<'a>, exit: Exit) -> Next<'a> {
        (self.run.at, self.run.exit) = (at, Some(exit));
        Next::Left
    }

    #[inline(always)]
    fn trap(&mut self, op: Ip<'a>, trap: Trap) -> Next<'a> {
        self.leave(op, Exit::Trap(trap))
    }

    #[inline(always)]
    fn go(self, to: Ip<'a>) {
        if cfg!(tail_calls) {
            return (to.slot().handler)(self.hart, to, self.memory, self.run);
        }
        self.run.at = to;
    }

    #[inline(always)]
    fn proceed(mut self, op: Ip<'a>, next: Next<'a>) {
        match next {
            Next::Following => self.go(op.following()),
            Next::Jump(target) if self.move_on(op, target) < self.run.last => self.go(target),
            Next::Jump(target) => self.run.at = target,
            Next::Slow => slow(self.hart, op, self.memory, self.run),
            Next::Left => {}
        }
    }
}

fn single<'a, S: Step>(hart: &mut Hart, op: Ip<'a>, memory: View<'a>, run: &mut Run<'a, '_>) {
    let mut cpu = Cpu { hart, memory, run };
    let next = S::step(&mut cpu, op);
    cpu.proceed(op, next);
}

fn pair<'a, A: Step, B: Step>(
    hart: &mut Hart,
    op: Ip<'a>,
    memory: View<'a>,
    run: &mut Run<'a, '_>,
) {
    let mut cpu = Cpu { hart, memory, run };
    match A::step(&mut cpu, op) {
        Next::Following => {
            let next = B::step(&mut cpu, op.following());
            cpu.proceed(op.following(), next);
        }
        next => cpu.proceed(op, next),
    }
}

#[inline(never)]
fn slow<'a>(hart: &mut Hart, op: Ip<'a>, memory: View<'a>, run: &mut Run<'a, '_>) {
    let mut cpu = Cpu { hart, memory, run };
    // Back to the loop: with values on its stack, this function could not end in a jump.
    if let Next::Following = control::rare(&mut cpu, op) {
        cpu.run.at = op.following();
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
        let (op, kinds) = (slots[index - 1].op, (slots[index - 1].op.kind, slots[index].op.kind));
        let callee =
            slots.get((index - 1).wrapping_add_signed(op.imm as isize)..).unwrap_or_default();
        let is_stub = matches!(callee, [call, back, ..] if call.op.begins_stub(&back.op));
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
        run.last = fuel.min(executed + CHAIN) * SLOT;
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

pub(crate) fn step(
    hart: &mut Hart,
    code: &Code,
    memory: &Memory,
    env: &mut dyn Env,
) -> Option<Exit> {
    let mut run = Run::new(hart, code, memory, env);
    let op = run.at;
    let mut cpu = Cpu { hart, memory: memory.view(), run: &mut run };
    let next = match compute(&op, cpu.get(op.rs1), cpu.get(op.rs2)) {
        Some(value) => cpu.set(op.rd, value),
        None => match control::alone(&mut cpu, op) {
            Next::Slow => control::rare(&mut cpu, op),
            next => next,
        },
    };
    match next {
        Next::Following => cpu.run.at = op.following(),
        Next::Jump(target) => {
            cpu.move_on(op, target);
            cpu.run.at = target;
        }
        Next::Slow | Next::Left => {}
    }
    hart.next = run.at.index(code);
    hart.retired += run.executed();
    run.exit
}
