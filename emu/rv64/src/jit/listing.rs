//! What the compiler needs to know of the whole program: where jumps lead, and where functions begin.

use crate::Code;
use crate::op::{Kind, Op};

/// A callee is inlined if it has at most this many instructions, and makes only host calls.
const MAX_INLINED_LEN: usize = 96;

/// What leads to an instruction, other than the one before it.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub is_jump_target: bool,
    pub begins_function: bool,
}

impl Marks {
    /// The marks of each instruction.
    pub fn of_all(code: &Code) -> Box<[Self]> {
        let mut all = vec![Self::default(); code.slots.len()];
        for index in 0..all.len() {
            if let Some(target) = code.target(index, 0) {
                all[target].begins_function |= code.op(index).is_call();
                all[target].is_jump_target = true;
            }
        }
        // What nothing is known to reach is a function that is called through a pointer, or a case of a switch.
        for (index, marks) in all.iter_mut().enumerate().skip(1) {
            let is_after_jump =
                matches!(code.op(index - 1).kind, Kind::Return | Kind::Jal | Kind::Jalr);
            marks.begins_function |= is_after_jump && !marks.is_jump_target;
        }
        // A profile must see a run that falls into the next function.
        for function in code.profile.iter().flat_map(|profile| &profile.layout.functions) {
            all[function.slots.start].is_jump_target = true;
        }
        all.into()
    }
}

impl Code {
    #[inline]
    pub(super) fn op(&self, index: usize) -> Op {
        self.slots[index].op
    }

    /// Whether the function at `index` is only a host call and a return.
    pub(super) fn is_stub(&self, index: usize) -> bool {
        matches!(&self.slots[index..], [call, ret, ..] if call.op.begins_stub(&ret.op))
    }

    /// The target of the instruction at `index`, if that is a direct jump, or one that follows an
    /// `auipc` which fixes it and is not before `block_start`.
    pub(super) fn target(&self, index: usize, block_start: usize) -> Option<usize> {
        let op = self.op(index);
        if op.jumps_directly() {
            return Some(index.wrapping_add_signed(op.imm as isize));
        }
        if !matches!(op.kind, Kind::Jalr | Kind::CallRegister) || index == block_start {
            return None;
        }
        let before =
            Some(self.op(index - 1)).filter(|it| it.kind == Kind::Auipc && it.rd == op.rs1)?;
        let offset = i64::from(before.imm) + i64::from(op.imm);
        self.index_of(self.addresses[index - 1].wrapping_add_signed(offset))
    }

    pub(super) fn is_small_leaf(&self, start: usize) -> bool {
        let (mut seen, mut pending) = (Vec::new(), vec![start]);
        while let Some(index) = pending.pop() {
            if seen.contains(&index) {
                continue;
            }
            seen.push(index);
            let op = self.op(index);
            match (op.kind, self.target(index, 0)) {
                _ if seen.len() > MAX_INLINED_LEN => return false,
                (Kind::Return | Kind::BadTarget | Kind::Illegal | Kind::Ebreak, _) => {}
                (Kind::Call | Kind::CallRegister, Some(callee)) if self.is_stub(callee) => {
                    pending.push(index + 1);
                }
                (Kind::Call | Kind::CallRegister, _) | (Kind::Jalr, None) => return false,
                (_, Some(target)) if op.is_branch() => pending.extend([index + 1, target]),
                (_, target) => pending.push(target.unwrap_or(index + 1)),
            }
        }
        true
    }
}
