//! The instructions that jump, touch memory or reach the embedder.

use std::sync::atomic::Ordering::{AcqRel, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use super::{Cpu, Handler, Ip, Next, Step, atomic, single};
use crate::hart::{EXIT_ADDRESS, NO_TAIL_CALL};
use crate::memory::Cell;
use crate::op::Kind;
use crate::{Access, Counter, Exit, Flow, Protection, Trap};

/// The bits of a fence's predecessor set for device input and device output.
const INPUT_BEFORE: i32 = 0x80;
const OUTPUT_BEFORE: i32 = 0x40;
/// Writes in a fence's predecessor set and reads in its successor set, which needs a full fence.
const WRITE_THEN_READ: i32 = 0x12;

/// Whether a fence with these sets orders device input or output.
pub(crate) fn is_device_fence(sets: i32) -> bool {
    sets & (INPUT_BEFORE | OUTPUT_BEFORE) != 0
}

/// Whether a fence with these sets needs more than acquire-release ordering.
pub(crate) fn is_full_fence(sets: i32) -> bool {
    sets & WRITE_THEN_READ == WRITE_THEN_READ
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
                _ => single::<SlowPath>,
            }
        }

        /// Executes one instruction that is not arithmetic, without dispatching the next.
        pub(super) fn step_one<'a>(cpu: &mut Cpu<'a, '_, '_>, op: Ip<'a>) -> Next<'a> {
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
    Jalr => cpu.jump_indirect(op, |cpu, target| cpu.link(op, target, false));
    CallRegister => cpu.jump_indirect(op, |cpu, target| cpu.link(op, target, true));
    Return => cpu.jump_indirect(op, |cpu, target| {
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

    AddiSp => cpu.set_sp(op, cpu.effective_address(op));
    AddSp => cpu.set_sp(op, cpu.get(op.rs1).wrapping_add(cpu.get(op.rs2)));
    SubSp => cpu.set_sp(op, cpu.get(op.rs1).wrapping_sub(cpu.get(op.rs2)));

    Fence => {
        if is_device_fence(op.imm) {
            cpu.run.env.device_fence(op.imm & INPUT_BEFORE != 0, op.imm & OUTPUT_BEFORE != 0);
        }
        if is_full_fence(op.imm) { fence(SeqCst) } else { fence(AcqRel) }
        Next::FallThrough
    };
    Cycle => {
        let value = cpu.run.env.counter(Counter::Cycle);
        cpu.set(op.rd, value)
    };
    HostCall => {
        let site = cpu.hart.find_site(cpu.run.code, op.index(cpu.run.code));
        match cpu.run.env.call(op.imm as u16, site, &mut cpu.hart.registers) {
            Flow::Continue => Next::FallThrough,
            Flow::Pause => cpu.exit(op.next_slot(), Exit::Paused),
        }
    };
}

steps! { |cpu, op|
    // A call to a stub, which is a function of only a host call and a return. Both jumps are
    // skipped.
    CallOfStub => {
        let stub = op.target();
        cpu.set(op.rd, cpu.address(op.next_slot()));
        let site = cpu.address(op);
        if cpu.run.env.call(stub.imm as u16, site, &mut cpu.hart.registers) == Flow::Continue {
            cpu.count(2);
            return Next::FallThrough;
        }
        cpu.hart.push_call(op.index(cpu.run.code));
        cpu.hart.tail_call = NO_TAIL_CALL;
        cpu.count_jump(op, stub);
        cpu.exit(stub.next_slot(), Exit::Paused)
    };
}

steps! { |_cpu, _op| SlowPath => Next::Slow; }

impl<'a> Cpu<'a, '_, '_> {
    #[inline(always)]
    fn address(&self, op: Ip<'a>) -> u64 {
        self.run.code.addresses.get(op.index(self.run.code)).copied().unwrap_or_default()
    }

    #[inline(always)]
    fn effective_address(&self, op: Ip<'a>) -> u64 {
        self.get(op.rs1).wrapping_add(op.imm as u64)
    }

    #[inline(always)]
    fn link(&mut self, op: Ip<'a>, target: Ip<'a>, is_call: bool) -> Next<'a> {
        self.set(op.rd, self.address(op.next_slot()));
        if is_call {
            self.hart.push_call(op.index(self.run.code));
        } else {
            self.hart.last_jump = [op, target].map(|slot| slot.index(self.run.code) as u32);
        }
        Next::Jump(target)
    }

    #[inline(always)]
    fn jump_indirect(
        &mut self,
        op: Ip<'a>,
        jump: impl FnOnce(&mut Self, Ip<'a>) -> Next<'a>,
    ) -> Next<'a> {
        let code = self.run.code;
        code.index_of(self.effective_address(op) & !1)
            .map_or(Next::Slow, |index| jump(self, Ip::at(code, index)))
    }

    #[inline(always)]
    fn branch(&self, op: Ip<'a>, taken: fn(u64, u64) -> bool) -> Next<'a> {
        if taken(self.get(op.rs1), self.get(op.rs2)) {
            Next::Jump(op.target())
        } else {
            Next::FallThrough
        }
    }

    #[inline(always)]
    fn load<C: Cell>(&mut self, op: Ip<'a>, extend: fn(u64) -> u64) -> Next<'a> {
        match self.memory.cell::<C>(self.effective_address(op), Protection::Read) {
            Some(cell) => self.set(op.rd, extend(cell.get())),
            None => Next::Slow,
        }
    }

    #[inline(always)]
    fn store<C: Cell>(&self, op: Ip<'a>) -> Next<'a> {
        let cell = self.memory.cell::<C>(self.effective_address(op), Protection::ReadWrite);
        cell.map(|cell| cell.set(self.get(op.rs2))).map_or(Next::Slow, |()| Next::FallThrough)
    }

    #[inline(always)]
    fn set_sp(&mut self, op: Ip<'a>, sp: u64) -> Next<'a> {
        // Signed, so that a frame larger than the address space is caught too.
        if self.hart.stack_limit != 0 && (sp as i64) < self.hart.stack_limit as i64 {
            return Next::Slow;
        }
        self.set(op.rd, sp)
    }

    /// Sets `sp` to a value that is below the stack, which is allowed only if nothing uses it.
    fn set_sp_below_stack(&mut self, op: Ip<'a>) -> Next<'a> {
        let (first, second) = (self.get(op.rs1), self.get(op.rs2));
        let sp = match op.kind {
            Kind::AddiSp => self.effective_address(op),
            Kind::AddSp => first.wrapping_add(second),
            _ => first.wrapping_sub(second),
        };
        match self.run.code.only_borrows_sp(op.index(self.run.code)) {
            true => self.set(op.rd, sp),
            false => self.trap(op, Trap::StackOverflow(sp)),
        }
    }

    /// Passes an access that `Memory` has refused to the `Env`, and returns the value for `rd`.
    fn env_access(&mut self, op: Ip<'a>, access: Access, size: u8) -> Result<u64, Trap> {
        let (address, value) = (self.effective_address(op), self.get(op.rs2));
        #[cfg(feature = "jit")]
        if let Some(jit) = self.run.code.jit.as_ref().filter(|_| (address as i64) < 0) {
            jit.note_external_access(op.index(self.run.code));
        }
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

/// Executes rare instructions, and those whose handler has returned `Next::Slow`.
pub(super) fn slow_path<'a>(cpu: &mut Cpu<'a, '_, '_>, op: Ip<'a>) -> Next<'a> {
    let outcome = match op.kind {
        Kind::AtomicW | Kind::AtomicD => atomic::execute(cpu.hart, cpu.run.memory, &op),
        _ if let Some((access, size)) = op.access() => cpu.env_access(op, access, size),
        Kind::Time => Ok(cpu.run.env.counter(Counter::Time)),
        Kind::Instret => Ok(cpu.hart.retired + cpu.executed(op)),
        Kind::Jalr | Kind::CallRegister | Kind::Return => match cpu.effective_address(op) & !1 {
            EXIT_ADDRESS => {
                cpu.count(1);
                return cpu.exit(op, Exit::Returned);
            }
            address => Err(Trap::BadJump(address)),
        },
        Kind::AddiSp | Kind::AddSp | Kind::SubSp => return cpu.set_sp_below_stack(op),
        Kind::BadTarget => Err(Trap::BadJump(cpu.address(op))),
        Kind::Ecall => Err(Trap::Ecall),
        Kind::Ebreak => Err(Trap::Ebreak),
        _ => Err(Trap::Illegal(op.imm as u32)),
    };
    match outcome {
        Ok(value) => cpu.set(op.rd, value),
        Err(trap) => cpu.trap(op, trap),
    }
}
