//! The instructions that jump, touch memory or reach the embedder.

use std::sync::atomic::Ordering::{AcqRel, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use super::{Cpu, Handler, Ip, Next, Step, atomic, single};
use crate::hart::{NO_TAIL_CALL, OUTERMOST};
use crate::memory::Cell;
use crate::op::Kind;
use crate::{Access, Counter, Exit, Flow, Protection, Trap};

/// The bits of a fence's sets that say that it orders device input and output.
const INPUT_BEFORE: i32 = 0x80;
const OUTPUT_BEFORE: i32 = 0x40;
const WRITE_THEN_READ: i32 = 0x12;

/// Whether a fence with these sets is no more than an acquire and a release.
#[cfg(feature = "jit")]
pub(crate) fn is_light_fence(sets: i32) -> bool {
    sets & (INPUT_BEFORE | OUTPUT_BEFORE) == 0 && sets & WRITE_THEN_READ != WRITE_THEN_READ
}

macro_rules! steps {
    (|$cpu:ident, $op:ident| $($name:ident => $body:expr;)*) => {$(
        pub(super) struct $name;

        impl Step for $name {
            #[inline(always)]
            fn step<'a>($cpu: &mut Cpu<'a, '_, '_>, $op: Ip<'a>) -> Next<'a> {
                $body
            }
        }
    )*};
}

macro_rules! kinds {
    (|$cpu:ident, $op:ident| $($name:ident => $body:expr;)*) => {
        steps!(|$cpu, $op| $($name => $body;)*);

        pub(super) fn handler(kind: Kind) -> Handler {
            match kind {
                $(Kind::$name => single::<$name>,)*
                _ => single::<Rare>,
            }
        }

        /// Carries out one instruction that does more than compute, and goes no further.
        pub(super) fn alone<'a>(cpu: &mut Cpu<'a, '_, '_>, op: Ip<'a>) -> Next<'a> {
            match op.kind {
                $(Kind::$name => $name::step(cpu, op),)*
                _ => Next::Slow,
            }
        }
    };
}

kinds! { |cpu, op|
    Lui => cpu.set(op.rd, op.imm as u64);
    Auipc => cpu.set(op.rd, cpu.address(op).wrapping_add(op.imm as u64));

    Jal => cpu.link(op, op.target(), false);
    Call => cpu.link(op, op.target(), true);
    Jalr => cpu.through_register(op, |cpu, target| cpu.link(op, target, false));
    CallRegister => cpu.through_register(op, |cpu, target| cpu.link(op, target, true));
    Return => cpu.through_register(op, |cpu, target| {
        cpu.hart.pop_call();
        Next::Jump(target)
    });
    Beq => cpu.branch(op, |a, b| a == b);
    Bne => cpu.branch(op, |a, b| a != b);
    Blt => cpu.branch(op, |a, b| (a as i64) < b as i64);
    Bge => cpu.branch(op, |a, b| a as i64 >= b as i64);
    Bltu => cpu.branch(op, |a, b| a < b);
    Bgeu => cpu.branch(op, |a, b| a >= b);

    Lb => cpu.load::<AtomicU8>(op, |value| value as i8 as u64);
    Lh => cpu.load::<AtomicU16>(op, |value| value as i16 as u64);
    Lw => cpu.load::<AtomicU32>(op, |value| value as i32 as u64);
    Ld => cpu.load::<AtomicU64>(op, |value| value);
    Lbu => cpu.load::<AtomicU8>(op, |value| value);
    Lhu => cpu.load::<AtomicU16>(op, |value| value);
    Lwu => cpu.load::<AtomicU32>(op, |value| value);
    Sb => cpu.store::<AtomicU8>(op);
    Sh => cpu.store::<AtomicU16>(op);
    Sw => cpu.store::<AtomicU32>(op);
    Sd => cpu.store::<AtomicU64>(op);

    AddiSp => cpu.move_stack(op, cpu.effective(op));
    AddSp => cpu.move_stack(op, cpu.get(op.rs1).wrapping_add(cpu.get(op.rs2)));
    SubSp => cpu.move_stack(op, cpu.get(op.rs1).wrapping_sub(cpu.get(op.rs2)));

    Fence => {
        if op.imm & (INPUT_BEFORE | OUTPUT_BEFORE) != 0 {
            cpu.run.env.device_fence(op.imm & INPUT_BEFORE != 0, op.imm & OUTPUT_BEFORE != 0);
        }
        if op.imm & WRITE_THEN_READ == WRITE_THEN_READ { fence(SeqCst) } else { fence(AcqRel) }
        Next::Following
    };
    Cycle => {
        let value = cpu.run.env.counter(Counter::Cycle);
        cpu.set(op.rd, value)
    };
    HostCall => {
        let site = cpu.hart.find_site(cpu.run.code, op.index(cpu.run.code));
        match cpu.run.env.call(op.imm as u16, site, &mut cpu.hart.registers) {
            Flow::Continue => Next::Following,
            Flow::Pause => cpu.leave(op.following(), Exit::Paused),
        }
    };
}

steps! { |cpu, op|
    // A call of a function that is only a host call and a return, without the two jumps.
    CallOfStub => {
        let stub = op.target();
        cpu.set(op.rd, cpu.address(op.following()));
        let site = cpu.address(op);
        if cpu.run.env.call(stub.imm as u16, site, &mut cpu.hart.registers) == Flow::Continue {
            cpu.count(2);
            return Next::Following;
        }
        cpu.hart.push_call(op.index(cpu.run.code));
        cpu.hart.tail_call = NO_TAIL_CALL;
        cpu.move_on(op, stub);
        cpu.leave(stub.following(), Exit::Paused)
    };
}

steps! { |_cpu, _op| Rare => Next::Slow; }

impl<'a> Cpu<'a, '_, '_> {
    #[inline(always)]
    fn address(&self, op: Ip<'a>) -> u64 {
        self.run.code.addresses.get(op.index(self.run.code)).copied().unwrap_or_default()
    }

    #[inline(always)]
    fn effective(&self, op: Ip<'a>) -> u64 {
        self.get(op.rs1).wrapping_add(op.imm as u64)
    }

    #[inline(always)]
    fn link(&mut self, op: Ip<'a>, target: Ip<'a>, is_call: bool) -> Next<'a> {
        self.set(op.rd, self.address(op.following()));
        if is_call {
            self.hart.push_call(op.index(self.run.code));
        } else {
            self.hart.last_jump = [op, target].map(|it| it.index(self.run.code) as u32);
        }
        Next::Jump(target)
    }

    #[inline(always)]
    fn through_register(
        &mut self,
        op: Ip<'a>,
        jump: impl FnOnce(&mut Self, Ip<'a>) -> Next<'a>,
    ) -> Next<'a> {
        let code = self.run.code;
        code.index_of(self.effective(op) & !1)
            .map_or(Next::Slow, |index| jump(self, Ip::at(code, index)))
    }

    #[inline(always)]
    fn branch(&self, op: Ip<'a>, taken: fn(u64, u64) -> bool) -> Next<'a> {
        if taken(self.get(op.rs1), self.get(op.rs2)) {
            Next::Jump(op.target())
        } else {
            Next::Following
        }
    }

    #[inline(always)]
    fn load<C: Cell>(&mut self, op: Ip<'a>, extend: fn(u64) -> u64) -> Next<'a> {
        match self.memory.cell::<C>(self.effective(op), Protection::Read) {
            Some(cell) => self.set(op.rd, extend(cell.get())),
            None => Next::Slow,
        }
    }

    #[inline(always)]
    fn store<C: Cell>(&self, op: Ip<'a>) -> Next<'a> {
        let cell = self.memory.cell::<C>(self.effective(op), Protection::ReadWrite);
        cell.map(|cell| cell.set(self.get(op.rs2))).map_or(Next::Slow, |()| Next::Following)
    }

    #[inline(always)]
    fn move_stack(&mut self, op: Ip<'a>, sp: u64) -> Next<'a> {
        // Signed, so that a frame larger than the address space is caught too.
        if self.hart.stack_limit != 0 && (sp as i64) < self.hart.stack_limit as i64 {
            return self.trap(op, Trap::StackOverflow(sp));
        }
        self.set(op.rd, sp)
    }

    /// A load or store that `Memory` has refused. Returns what it leaves in `rd`.
    fn outside(&mut self, op: Ip<'a>, access: Access, size: u8) -> Result<u64, Trap> {
        let (address, value) = (self.effective(op), self.get(op.rs2));
        let outcome = match access {
            _ if !address.is_multiple_of(size.into()) => None,
            Access::Load => self.run.env.load(address, size.into()),
            Access::Atomic => None,
            // A store has no `rd`: those bits are part of its offset.
            Access::Store => {
                let site = self.address(op);
                self.run.env.store(address, size.into(), value, site).map(|()| self.get(op.rd))
            }
        };
        outcome.map(|value| op.extend(value, size)).ok_or(Trap::Memory { access, address, size })
    }
}

/// Carries out what is seldom met, and what a handler has found that it cannot do.
pub(super) fn rare<'a>(cpu: &mut Cpu<'a, '_, '_>, op: Ip<'a>) -> Next<'a> {
    let outcome = match op.kind {
        Kind::AtomicW | Kind::AtomicD => atomic::execute(cpu.hart, cpu.run.memory, &op),
        _ if let Some((access, size)) = op.access() => cpu.outside(op, access, size),
        Kind::Time => Ok(cpu.run.env.counter(Counter::Time)),
        Kind::Instret => Ok(cpu.hart.retired + cpu.executed(op)),
        Kind::Jalr | Kind::CallRegister | Kind::Return => match cpu.effective(op) & !1 {
            OUTERMOST => {
                cpu.count(1);
                return cpu.leave(op, Exit::Returned);
            }
            address => Err(Trap::BadJump(address)),
        },
        Kind::Nowhere => Err(Trap::BadJump(cpu.address(op))),
        Kind::Ecall => Err(Trap::Ecall),
        Kind::Ebreak => Err(Trap::Ebreak),
        _ => Err(Trap::Illegal(op.imm as u32)),
    };
    match outcome {
        Ok(value) => cpu.set(op.rd, value),
        Err(trap) => cpu.trap(op, trap),
    }
}
