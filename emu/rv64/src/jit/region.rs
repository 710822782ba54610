//! Selects a region: the basic blocks that are compiled together. As a rule that is one function,
//! with its small callees inlined.

use std::collections::{BTreeMap, VecDeque};

use super::Mode;
use super::listing::Marks;
use crate::Code;
use crate::op::{Kind, Op, RA};

/// No new block is begun once a region has this many instructions.
const MAX_REGION_LEN: usize = 2000;
pub(super) const MAX_BLOCK_LEN: usize = 200;

/// An instruction's index, and if it is inlined, the index of the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Location {
    pub index: usize,
    pub caller: Option<usize>,
}

impl Location {
    pub fn at(index: usize) -> Self {
        Self { index, caller: None }
    }

    /// Sorts by address, with an inlined function just after its call.
    fn sort_key(self) -> (usize, Option<usize>) {
        self.caller.map_or((self.index, None), |caller| (caller, Some(self.index)))
    }
}

/// A block's terminator.
#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    /// The instruction is left to the interpreter, which may then come to this location.
    SideExit(Option<Location>),
    /// No instruction: the block was split at a jump's target, or because of its length.
    FallThrough(Location),
    /// A direct jump, or a call of an inlined function.
    Jump(Location),
    Branch {
        taken: Location,
        not_taken: Location,
    },
    /// A call of any other known function, and where that returns to.
    Call(usize, Option<Location>),
    /// A call or a jump to the stub at this index. After a jump, the stub's return is next.
    HostCall(usize, Location),
    /// The return of an inlined function.
    Return(Location),
    /// Any other jump through a register, and where it returns to if it is a call.
    Indirect(Option<Location>),
}

impl End {
    /// Where execution goes next within the function.
    pub fn successors(self) -> impl Iterator<Item = Location> {
        let pair = match self {
            Self::Branch { taken, not_taken } => [Some(not_taken), Some(taken)],
            Self::FallThrough(to) | Self::Jump(to) | Self::HostCall(_, to) | Self::Return(to) => {
                [Some(to), None]
            }
            Self::SideExit(to) | Self::Call(_, to) | Self::Indirect(to) => [to, None],
        };
        pair.into_iter().flatten()
    }

    /// Whether execution leaves the region here, and comes back to the successor through an entry point.
    pub fn leaves(self) -> bool {
        matches!(self, Self::SideExit(_) | Self::Call(..) | Self::Indirect(_))
    }
}

pub(super) struct Block {
    pub start: Location,
    /// The index of the instruction that `end` describes. All before it are straight-line code.
    pub last: usize,
    pub end: End,
}

impl Block {
    pub fn ops(&self, code: &Code) -> impl Iterator<Item = Op> {
        let has_terminator = !matches!(self.end, End::FallThrough(_) | End::SideExit(_));
        (self.start.index..self.last + usize::from(has_terminator)).map(|index| code.op(index))
    }

    /// Whether other code could begin to run here, and would get anywhere.
    pub fn can_be_entry(&self) -> bool {
        let is_only_exit = self.last == self.start.index && matches!(self.end, End::SideExit(_));
        self.start.caller.is_none() && !is_only_exit
    }
}

pub(super) struct Region {
    /// In the order of their addresses.
    pub blocks: Vec<Block>,
    /// The numbers of the blocks that the search began at, the function's start first.
    pub roots: Vec<usize>,
}

pub(super) struct Search<'a> {
    pub code: &'a Code,
    pub marks: &'a [Marks],
    pub mode: Mode,
    /// Whether compiled code for the instruction at an index exists already. The region stops there.
    pub is_compiled: &'a dyn Fn(usize) -> bool,
}

impl Search<'_> {
    /// Whether compiled code leaves `op` to the interpreter, whatever its operands are.
    fn is_interpreted(&self, op: Op) -> bool {
        use Kind::*;
        let synchronises = matches!(op.kind, AtomicW | AtomicD | Fence | Cycle | Time);
        let jumps_to_itself = op.jumps_directly() && op.imm == 0;
        matches!(op.kind, HostCall | Instret | Ecall | Ebreak | Illegal | BadTarget)
            || self.mode == Mode::Observed && (synchronises || jumps_to_itself)
    }

    pub fn block(&self, start: Location) -> Block {
        let (code, caller) = (self.code, start.caller);
        let here = |index| Location { index, caller };
        let mut last = start.index;
        while !self.is_interpreted(code.op(last)) && !code.op(last).jumps() {
            last += 1;
            if self.marks[last].is_jump_target || last - start.index == MAX_BLOCK_LEN {
                return Block { start, last, end: End::FallThrough(here(last)) };
            }
        }
        let (op, may_inline) = (code.op(last), self.mode == Mode::Plain);
        // What follows a call that never returns is another function.
        let continues = (op.is_call() || !op.jumps()) && op.kind != Kind::BadTarget;
        let following = (continues && !self.marks[last + 1].begins_function && caller.is_none())
            .then(|| here(last + 1));
        let end = match (code.target(last, start.index), caller) {
            _ if self.is_interpreted(op) => End::SideExit(following),
            (Some(stub), _) if may_inline && !op.is_branch() && code.is_stub(stub) => {
                End::HostCall(stub, here(if op.is_call() { last } else { stub } + 1))
            }
            (Some(taken), _) if op.is_branch() => {
                End::Branch { taken: here(taken), not_taken: here(last + 1) }
            }
            // Only the interpreter can find the call site of a host call that is not inlined.
            (Some(target), _) if code.op(target).kind == Kind::HostCall && !op.is_call() => {
                End::SideExit(None)
            }
            (Some(callee), None) if may_inline && op.is_call() && code.is_small_leaf(callee) => {
                End::Jump(Location { index: callee, caller: Some(last) })
            }
            (Some(callee), _) if op.is_call() => End::Call(callee, following),
            (Some(target), _) => End::Jump(here(target)),
            (None, Some(caller)) if op.kind == Kind::Return && (op.rs1, op.imm) == (RA, 0) => {
                End::Return(Location::at(caller + 1))
            }
            (None, _) => End::Indirect(following),
        };
        Block { start, last, end }
    }

    /// The region that holds the instruction at `start`.
    pub fn region(&self, start: usize) -> Region {
        // Loops are told from each other better when they are reached from the function's start.
        let mut before = (0..start).rev().take(MAX_REGION_LEN / 2);
        let function = match self.marks[start].begins_function {
            true => None,
            false => before.find(|&index| self.marks[index].begins_function),
        };
        let function = function.filter(|&index| !(self.is_compiled)(index));
        // A run that resumes in the middle of a block has mostly been compiled already, from other roots.
        let Marks { is_jump_target, begins_function } = self.marks[start];
        let is_resumption = function.is_none() && !is_jump_target && !begins_function;
        let max_len = if is_resumption { MAX_BLOCK_LEN } else { MAX_REGION_LEN };
        let roots = Vec::from_iter(function.into_iter().chain([start]).map(Location::at));
        let (mut pending, mut blocks, mut len) =
            (VecDeque::from(roots.clone()), BTreeMap::new(), 0);
        while let Some(location) = pending.pop_front().filter(|_| len < max_len) {
            // A lone return costs less than a jump to its compiled code.
            let is_own =
                location.caller.is_some() || self.code.op(location.index).kind == Kind::Return;
            let is_compiled = !is_own && (self.is_compiled)(location.index);
            if !is_compiled && !blocks.contains_key(&location.sort_key()) {
                let block = self.block(location);
                len += block.last - location.index + 1;
                pending.extend(block.end.successors());
                blocks.insert(location.sort_key(), block);
            }
        }
        let mut region = Region { blocks: blocks.into_values().collect(), roots: Vec::new() };
        region.roots = roots.into_iter().filter_map(|root| region.block_at(root)).collect();
        region
    }
}

impl Region {
    /// The number of the block that begins at `location`, if the region has one.
    pub fn block_at(&self, location: Location) -> Option<usize> {
        self.blocks.binary_search_by_key(&location.sort_key(), |it| it.start.sort_key()).ok()
    }

    /// The numbers of the blocks that may follow the block `number`.
    pub fn successors(&self, number: usize) -> impl Iterator<Item = usize> {
        self.blocks[number].end.successors().filter_map(|location| self.block_at(location))
    }
}
