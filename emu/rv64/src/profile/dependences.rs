//! Finds the instructions whose results are used so soon that an in-order pipeline would stall.

use super::Class;
use crate::Access;
use crate::op::{Kind, Op, RegisterSet};

/// A slow result counts as awaited if one of so many later instructions uses it.
const SLOW_RESULT_DISTANCE: usize = 3;

/// Why an in-order pipeline may stall. Each stall is marked on one instruction only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    /// It uses the result of the arithmetic instruction just before it.
    OnPrevious,
    /// It uses the result of the arithmetic instruction two before it.
    OnSecondPrevious,
    /// It is a load or a multiplication whose result is used within three instructions.
    ResultAwaited,
}

fn is_slow(op: Op) -> bool {
    matches!(
        Class::of(op),
        Class::Multiply | Class::Access(Access::Load) | Class::StackAccess(Access::Load)
    )
}

/// The instructions that are likely to follow the one at `index`: a branch is taken if it leads back.
fn likely_path(ops: &[Op], index: usize) -> impl Iterator<Item = Op> {
    let next = move |&index: &usize| match ops[index] {
        op if op.kind == Kind::Jal || op.is_branch() && op.imm <= 0 => {
            Some(index.wrapping_add_signed(op.imm as isize))
        }
        op if op.kind == Kind::BadTarget || op.jumps() && !op.is_branch() => None,
        _ => Some(index + 1),
    };
    std::iter::successors(Some(index), next).skip(1).map(|index| ops[index])
}

pub fn find(ops: &[Op]) -> Vec<Option<Dependence>> {
    // The results of the last two instructions that a use would still wait for.
    let mut pending: [RegisterSet; 2] = [0; 2];
    let dependence = |(index, &op): (usize, &Op)| {
        let on_arithmetic = match pending.map(|result| result & op.sources() != 0) {
            [true, _] => Some(Dependence::OnPrevious),
            [_, true] => Some(Dependence::OnSecondPrevious),
            _ => None,
        };
        let own = if Class::of(op) == Class::Other { op.destination() } else { 0 };
        // Older results arrive during a stall.
        let keeps_older = on_arithmetic.is_none() && Class::of(op) != Class::Jump;
        pending = [own, if keeps_older { pending[0] } else { 0 }];
        let mut later = likely_path(ops, index).take(SLOW_RESULT_DISTANCE);
        match is_slow(op) && later.any(|user| user.sources() & op.destination() != 0) {
            true => Some(Dependence::ResultAwaited),
            false => on_arithmetic,
        }
    };
    ops.iter().enumerate().map(dependence).collect()
}
