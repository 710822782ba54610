//! Register allocation: which guest registers are in host registers, in each block.
//!
//! Between regions, and outside loops, the allocation is fixed, so that a call or a return moves
//! nothing. A loop that makes no calls exchanges some of those registers for the ones that it uses
//! most. The other guest registers are in the `Hart`.

use super::assembler::{MAPPED, Reg};
use super::loops::Loop;
use super::region::{End, Region};
use crate::Code;
use crate::op::RegisterSet;

/// Each level of nesting makes a use count so many times more.
const LOOP_WEIGHT: u64 = 8;
const DEEPEST_WEIGHTED: u32 = 12;

/// The guest register that each of [`MAPPED`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Allocation(pub [u8; MAPPED.len()]);

impl Allocation {
    /// The registers that compilers use most. `sp`, `s0` and `s1` come first, in registers that calls keep.
    pub const FIXED: Self = {
        let order = [2, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 5, 6, 7, 1, 28];
        Self(*order.first_chunk().expect("no host has more"))
    };

    #[inline]
    pub fn host(&self, guest: u8) -> Option<Reg> {
        self.0.iter().position(|&held| held == guest).map(|place| MAPPED[place])
    }

    /// The guest registers that are in the same host registers in `other`.
    pub fn shared_with(&self, other: &Self) -> RegisterSet {
        self.0.iter().zip(other.0).filter(|&(&a, b)| a == b).fold(0, |all, (a, _)| all | 1 << a)
    }

    /// Replaces the least used registers by those that are used more.
    fn favouring(mut self, uses: &[u64; 32]) -> Self {
        let used = |guest: u8| uses[usize::from(guest)];
        while let Some(best) = (1..32).filter(|it| !self.0.contains(it)).max_by_key(|&it| used(it))
            && let Some(worst) = self.0.iter_mut().rev().min_by_key(|it| used(**it))
            && used(*worst) < used(best)
        {
            *worst = best;
        }
        self
    }
}

/// How a block expects the registers at its start.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    pub allocation: Allocation,
    /// The guest registers that may be newer in their host registers than in the `Hart`.
    pub dirty: RegisterSet,
}

impl Expected {
    /// At an entry point.
    pub const AT_ENTRY: Self = Self { allocation: Allocation::FIXED, dirty: RegisterSet::MAX };
}

/// What each block expects. `entries` are the blocks that calls and returns lead to.
pub(super) fn allocate(
    code: &Code,
    region: &Region,
    loops: &[Loop],
    entries: &[usize],
) -> Vec<Expected> {
    let blocks = &region.blocks;
    let mut expected = vec![Expected { allocation: Allocation::FIXED, dirty: 0 }; blocks.len()];
    let mut depths = vec![0u32; blocks.len()];
    loops.iter().flat_map(|found| &found.blocks).for_each(|&block| depths[block] += 1);
    let makes_call = |&block: &usize| {
        blocks[block].end.leaves() || matches!(blocks[block].end, End::HostCall(..))
    };
    for found in loops.iter().filter(|found| !found.blocks.iter().any(makes_call)) {
        let mut uses = [0; 32];
        for &block in &found.blocks {
            let weight = LOOP_WEIGHT.pow(depths[block].min(DEEPEST_WEIGHTED));
            for set in blocks[block].ops(code).flat_map(|op| [op.sources(), op.destination()]) {
                members(set).for_each(|guest| uses[usize::from(guest)] += weight);
            }
        }
        let allocation = expected[found.head].allocation.favouring(&uses);
        found.blocks.iter().for_each(|&block| expected[block].allocation = allocation);
    }

    entries.iter().for_each(|&block| expected[block].dirty = RegisterSet::MAX);
    let written = Vec::from_iter(
        blocks.iter().map(|block| block.ops(code).fold(0, |all, op| all | op.destination())),
    );
    let mut pending = Vec::from_iter((0..blocks.len()).rev());
    while let Some(from) = pending.pop() {
        // A host call leaves every register in the hart.
        let Expected { allocation, dirty } = expected[from];
        for to in region.successors(from).filter(|_| !makes_call(&from)) {
            let passed = (dirty | written[from]) & allocation.shared_with(&expected[to].allocation);
            if passed & !expected[to].dirty != 0 {
                expected[to].dirty |= passed;
                pending.push(to);
            }
        }
    }
    expected
}

fn members(mut set: RegisterSet) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as u8);
        set &= set.wrapping_sub(1);
        lowest
    })
}
