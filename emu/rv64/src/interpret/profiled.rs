//! The handlers of the instructions that a profile must know of.

use super::{Cpu, Handler, Ip, Next, Run, Slot, Step};
use crate::memory::View;
use crate::op::{Kind, Op};
use crate::profile::{Layout, is_recorded};
use crate::{Access, Code, Hart, Profile};

/// Gives those instructions their handler, and splits the fused pairs that end in one.
pub(crate) fn instrument(slots: &mut [Slot], layout: &Layout) {
    for (index, slot) in slots.iter_mut().enumerate() {
        if layout.is_instrumented(index) {
            slot.handler = quick_handler(slot.op, index, layout).unwrap_or(handler);
        } else if layout.is_instrumented(index + 1) {
            *slot = Slot::new(slot.op);
        }
    }
}

/// A handler for one kind of instruction, if that is common and stays in its function.
fn quick_handler(op: Op, index: usize, layout: &Layout) -> Option<Handler> {
    use super::control::*;

    macro_rules! choose {
        ($handler:ident: $($kind:ident)*) => {
            match op.kind {
                $(Kind::$kind => Some($handler::<$kind> as Handler),)*
                _ => None,
            }
        };
    }
    match () {
        () if layout.ends_function(index) => None,
        () if layout.is_local_jump(index) => choose!(local_jump: Jal Beq Bne Blt Bge Bltu Bgeu),
        () => choose!(access: Lb Lh Lw Ld Lbu Lhu Lwu Sb Sh Sw Sd),
    }
}

#[inline(always)]
fn profile_of(code: &Code) -> &Profile {
    code.profile.as_deref().expect("it has a profile")
}

fn local_jump<'a, S: Step>(hart: &mut Hart, op: Ip<'a>, memory: View<'a>, run: &mut Run<'a, '_>) {
    let (code, mut cpu) = (run.code, Cpu { hart, memory, run });
    let next = S::step(&mut cpu, op);
    if let Next::Jump(_) = next {
        cpu.hart.recorder.count_taken(profile_of(code), op.index(code));
    }
    cpu.continue_with(op, next);
}

fn access<'a, S: Step>(hart: &mut Hart, op: Ip<'a>, memory: View<'a>, run: &mut Run<'a, '_>) {
    let (code, mut cpu) = (run.code, Cpu { hart, memory, run });
    let address = cpu.get(op.rs1).wrapping_add(op.imm as u64);
    let Next::FallThrough = S::step(&mut cpu, op) else { return handler(hart, op, memory, run) };
    if !cpu.hart.recorder.is_filtered(op.rs1, address) {
        cpu.hart.recorder.access(profile_of(code), cpu.run.env, op.index(code), op.rs1, address);
    }
    cpu.dispatch(op.next_slot());
}

fn handler<'a>(hart: &mut Hart, op: Ip<'a>, memory: View<'a>, run: &mut Run<'a, '_>) {
    let next = execute_apart(hart, op, memory, run);
    Cpu { hart, memory, run }.continue_with(op, next);
}

/// With values on its stack, the handler could not make a tail call.
#[inline(never)]
fn execute_apart<'a>(
    hart: &mut Hart,
    op: Ip<'a>,
    memory: View<'a>,
    run: &mut Run<'a, '_>,
) -> Next<'a> {
    Cpu { hart, memory, run }.execute_and_count(op)
}

impl<'a> Cpu<'a, '_, '_> {
    #[inline(always)]
    pub(super) fn execute_and_count(&mut self, op: Ip<'a>) -> Next<'a> {
        let code = self.run.code;
        let (profile, index) = (profile_of(code), op.index(code));
        let is_atomic = matches!(op.access(), Some((Access::Atomic, _)));
        let address = self.get(op.rs1).wrapping_add(if is_atomic { 0 } else { op.imm as u64 });
        let next = self.execute(op);
        let (recorder, env) = (&mut self.hart.recorder, &mut *self.run.env);
        match next {
            Next::Jump(target) => recorder.jump(profile, index, target.index(code)),
            Next::FallThrough => {
                if is_recorded(*op) && !recorder.is_filtered(op.rs1, address) {
                    recorder.access(profile, env, index, op.rs1, address);
                }
                if op.kind == Kind::Fence || is_recorded(*op) && (address as i64) < 0 {
                    recorder.count_events(profile, index, env.take_events());
                }
                recorder.fall_to(profile, index + 1);
            }
            Next::Slow | Next::Exited => {}
        }
        next
    }
}
