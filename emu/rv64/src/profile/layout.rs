//! Where each instruction's counters lie among the cells of a calling context.
//!
//! The cells that a loop updates are kept together, so that they take few of the host's cache lines:
//!
//! 1. the context's count of calls;
//! 2. for each jump, how often it was taken;
//! 3. the [`EnvCounters`] of accesses and fences, interleaved in groups;
//! 4. for each instruction, the arrivals that the other counts do not imply, less the runs that have
//!    stopped before it.

use std::ops::Range;

use super::EnvCounters;
use crate::op::{Kind, Op, SP};
use crate::{Access, Code};

pub const CALLS: usize = 0;
/// So many instructions form a group, and this is the distance between two counters of one of them.
pub const STRIDE: usize = 8;
pub const ENV_COUNTERS: usize = size_of::<EnvCounters>() / size_of::<u64>();

/// Whether the `Env` is shown each access of this instruction.
pub fn is_recorded(op: Op) -> bool {
    op.access().is_some_and(|(access, _)| op.rs1 != SP || access == Access::Atomic)
}

pub fn has_env_counters(op: Op) -> bool {
    is_recorded(op) || op.kind == Kind::Fence
}

/// Whether the count of a jump implies the arrivals at its target, if that is in the same function.
pub fn has_fixed_edge(op: Op) -> bool {
    op.is_branch() || op.kind == Kind::Jal
}

pub struct Function {
    /// The indices of its instructions.
    pub slots: Range<usize>,
    /// How many cells each of its contexts has.
    pub cell_count: usize,
}

#[derive(Clone, Copy)]
struct Place {
    function: u32,
    arrivals: u32,
    /// Its count as a jump, or its first counter for the `Env`.
    own: u32,
}

pub struct Layout {
    pub ops: Vec<Op>,
    pub addresses: Vec<u64>,
    /// Together they hold every instruction.
    pub functions: Vec<Function>,
    places: Vec<Place>,
}

impl Layout {
    pub fn new(code: &Code, boundaries: impl IntoIterator<Item = u64>) -> Self {
        let ops = Vec::from_iter(code.slots.iter().map(|slot| slot.op));
        let starts = boundaries.into_iter().filter_map(|address| code.index_of(address));
        let starts = std::collections::BTreeSet::from_iter(starts.chain([0, ops.len()]));
        let (mut functions, mut places) = (Vec::new(), Vec::new());
        for (&start, &end) in starts.iter().zip(starts.iter().skip(1)) {
            let count = |has: fn(Op) -> bool| ops[start..end].iter().filter(|&&op| has(op)).count();
            let first_env = CALLS + 1 + count(|op| op.jumps());
            let env_cell =
                |rank: usize| first_env + rank / STRIDE * STRIDE * ENV_COUNTERS + rank % STRIDE;
            let first_arrivals = env_cell(count(has_env_counters).next_multiple_of(STRIDE));
            let (mut jump_cells, mut env_cells) = (CALLS + 1.., (0..).map(env_cell));
            for (arrivals, &op) in (first_arrivals..).zip(&ops[start..end]) {
                let own = match op {
                    op if op.jumps() => jump_cells.next(),
                    op if has_env_counters(op) => env_cells.next(),
                    _ => None,
                };
                let (function, own) = (functions.len() as u32, own.unwrap_or(arrivals) as u32);
                places.push(Place { function, arrivals: arrivals as u32, own });
            }
            let cell_count = first_arrivals + end - start;
            functions.push(Function { slots: start..end, cell_count });
        }
        Self { ops, addresses: code.addresses.clone(), functions, places }
    }

    /// The number of the function that holds the instruction at `index`.
    #[inline(always)]
    pub fn function_of(&self, index: usize) -> usize {
        self.places[index].function as usize
    }

    /// Here and below, a cell's place in a context of the instruction's function.
    #[inline(always)]
    pub fn arrivals_cell(&self, index: usize) -> usize {
        self.places[index].arrivals as usize
    }

    /// For a jump.
    #[inline(always)]
    pub fn taken_cell(&self, index: usize) -> usize {
        self.places[index].own as usize
    }

    /// For an instruction that [`has_env_counters`].
    #[inline(always)]
    pub fn env_cell(&self, index: usize, counter: usize) -> usize {
        self.places[index].own as usize + counter * STRIDE
    }

    pub fn ends_function(&self, index: usize) -> bool {
        self.functions[self.function_of(index)].slots.end == index + 1
    }

    /// Whether a run must tell its recorder of the instruction at `index`.
    pub fn is_instrumented(&self, index: usize) -> bool {
        self.ends_function(index) || self.ops[index].jumps() || has_env_counters(self.ops[index])
    }

    /// Whether the instruction at `index` is a jump with a fixed edge, to its own function.
    pub fn is_local_jump(&self, index: usize) -> bool {
        let op = self.ops[index];
        has_fixed_edge(op)
            && self.function_of(index.wrapping_add_signed(op.imm as isize))
                == self.function_of(index)
    }
}
