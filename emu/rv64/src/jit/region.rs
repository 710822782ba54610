//! Selects a region: the basic blocks that are compiled as one function, with small callees
//! inlined.

use std::collections::HashMap;

use crate::op::{DISCARD, Kind, Op, RA};
use crate::{Access, Code};

/// No new block is begun once a region has this many instructions.
const MAX_REGION_LEN: usize = 600;
const MAX_BLOCK_LEN: usize = 200;
/// A callee is inlined if it has at most this many instructions, and makes only host calls.
const MAX_INLINED_LEN: usize = 96;

/// A copy of a `Code`'s instructions, for the compiling thread.
pub(super) struct Listing {
    pub ops: Vec<Op>,
    pub addresses: Vec<u64>,
    /// Each instruction's offset in half-words, or `u32::MAX` for a `BadTarget`.
    pub halves: Vec<u32>,
    pub len_in_halves: usize,
}

impl Listing {
    pub fn of(code: &Code) -> Self {
        let mut ops: Vec<_> = code.slots.iter().map(|slot| slot.op).collect();
        let addresses = code.addresses.clone();
        let half = |(op, address): (&Op, &u64)| match op.kind {
            Kind::BadTarget => u32::MAX,
            _ => ((address - addresses[0]) / 2) as u32,
        };
        let halves: Vec<_> = ops.iter().zip(&addresses).map(half).collect();
        let len_in_halves =
            halves.iter().rfind(|&&half| half != u32::MAX).map_or(0, |&last| last as usize + 1);
        for (index, op) in ops.iter_mut().enumerate().filter(|(_, op)| op.jumps_directly()) {
            op.imm += index as i32;
        }
        Self { ops, addresses, halves, len_in_halves }
    }

    /// Whether the function at `index` is only a host call and a return.
    fn is_stub(&self, index: usize) -> bool {
        matches!(self.ops[index..], [call, ret, ..] if call.begins_stub(&ret))
    }

    /// The target of the jump at `index`, if the jump is direct or follows an `auipc` that fixes
    /// it.
    fn target(&self, index: usize, block_start: usize) -> Option<usize> {
        let op = self.ops[index];
        if op.jumps_directly() {
            return Some(op.imm as usize);
        }
        let before = self.ops[block_start..index]
            .last()
            .filter(|previous| previous.kind == Kind::Auipc && previous.rd == op.rs1)?;
        let address = self.addresses[index - 1]
            .wrapping_add_signed(i64::from(before.imm) + i64::from(op.imm));
        let half = u32::try_from(address.checked_sub(self.addresses[0])? / 2).ok()?;
        self.halves
            .binary_search(&half)
            .ok()
            .filter(|_| half != u32::MAX && op.kind != Kind::Return)
    }

    fn is_small_leaf(&self, start: usize) -> bool {
        let (mut seen, mut pending) = (Vec::new(), vec![start]);
        while let Some(index) = pending.pop() {
            if seen.contains(&index) {
                continue;
            }
            seen.push(index);
            let op = self.ops[index];
            match op.kind {
                _ if seen.len() > MAX_INLINED_LEN => return false,
                Kind::Return | Kind::BadTarget | Kind::Illegal | Kind::Ebreak => {}
                Kind::Call | Kind::CallRegister => match self.target(index, 0) {
                    Some(callee) if self.is_stub(callee) => pending.push(index + 1),
                    _ => return false,
                },
                Kind::Jal | Kind::Jalr => match self.target(index, 0) {
                    Some(target) => pending.push(target),
                    None => return false,
                },
                _ if op.is_branch() => pending.extend([index + 1, op.imm as usize]),
                _ => pending.push(index + 1),
            }
        }
        true
    }
}

/// An instruction's index, and if it is inlined, the index of the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Location {
    pub index: usize,
    pub caller: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub to: Location,
    /// The target's block, or `None` if it lies outside the region.
    pub block: Option<usize>,
    /// Every loop has a back edge, so fuel is checked there.
    pub is_back_edge: bool,
}

/// A block's terminator. With `SideExit` and `FallThrough`, no instruction is executed for it.
#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    /// The instruction is left to the interpreter.
    SideExit,
    /// The block was split because of its length.
    FallThrough(Edge),
    /// A direct jump, or a call of an inlined function.
    Jump(Edge),
    Branch {
        taken: Edge,
        not_taken: Edge,
    },
    /// A call of any other known function.
    Call(usize),
    /// A call or a jump to the stub at this index. After a jump, the stub's return is next.
    HostCall(usize, Edge),
    /// The return of an inlined function.
    Return(Edge),
    /// Any other jump through a register.
    Indirect,
}

/// A set of registers, with a bit for each.
pub(super) type RegisterSet = u64;
pub(super) const ALL: RegisterSet = 0xffff_fffe;

pub(super) struct Block {
    pub start: Location,
    /// The index of the instruction that `end` describes. All before it are straight-line code.
    pub last: usize,
    pub end: End,
    /// The registers that are live at the start of the block.
    pub live: RegisterSet,
    /// The live registers that the block's innermost loop reads. They are passed to the block in
    /// variables. Passing all live registers would not fit in the host's registers.
    pub loop_registers: RegisterSet,
}

pub(super) struct Region {
    pub blocks: Vec<Block>,
}

impl Block {
    fn ops<'a>(&self, listing: &'a Listing) -> &'a [Op] {
        &listing.ops[self.start.index
            ..self.last + usize::from(!matches!(self.end, End::FallThrough(_) | End::SideExit))]
    }

    /// Whether this block is in the loop whose back edge goes from the block `tail` to `head`.
    fn is_in_loop(&self, head: Location, tail: &Self) -> bool {
        let index = if self.start.caller == head.caller {
            Some(self.last)
        } else {
            self.start.caller.filter(|_| head.caller.is_none())
        };
        index.is_some_and(|index| (head.index..=tail.last).contains(&index))
    }
}

impl End {
    fn edges(self) -> impl Iterator<Item = Edge> {
        match self {
            Self::FallThrough(edge)
            | Self::Jump(edge)
            | Self::HostCall(_, edge)
            | Self::Return(edge) => [Some(edge), None],
            Self::Branch { taken, not_taken } => [Some(taken), Some(not_taken)],
            Self::SideExit | Self::Call(_) | Self::Indirect => [None, None],
        }
        .into_iter()
        .flatten()
    }
}

/// The registers that `op` reads, and those that it writes.
fn uses(op: &Op) -> (RegisterSet, RegisterSet) {
    let [rd, rs1, rs2] = [op.rd, op.rs1, op.rs2].map(|register| (1 << register) & ALL);
    match op.kind {
        Kind::Lui | Kind::Auipc | Kind::Jal | Kind::Call | Kind::Cycle | Kind::Time => (0, rd),
        Kind::Fence => (0, 0),
        Kind::Jalr | Kind::CallRegister | Kind::Return => (rs1, rd),
        _ if op.is_branch() || matches!(op.access(), Some((Access::Store, _))) => (rs1 | rs2, 0),
        _ if op.has_one_source_register() || matches!(op.access(), Some((Access::Load, _))) => {
            (rs1, rd)
        }
        _ => (rs1 | rs2, rd),
    }
}

/// The register that `op` writes.
pub(super) fn written(op: &Op) -> Option<u8> {
    (uses(op).1 != 0 && op.rd != DISCARD).then_some(op.rd)
}

struct Search<'a> {
    listing: &'a Listing,
    locations: Vec<Location>,
    numbers: HashMap<Location, usize>,
    size: usize,
}

impl Search<'_> {
    fn edge(&mut self, to: Location, is_back_edge: bool) -> Edge {
        if self.size < MAX_REGION_LEN && !self.numbers.contains_key(&to) {
            self.numbers.insert(to, self.locations.len());
            self.locations.push(to);
        }
        Edge { to, block: self.numbers.get(&to).copied(), is_back_edge }
    }

    fn block(&mut self, start: Location) -> Block {
        use Kind::*;
        let listing = self.listing;
        let caller = start.caller;
        let ends = |op: &Op| {
            op.jumps_directly()
                || matches!(
                    op.kind,
                    Jalr | CallRegister
                        | Return
                        | HostCall
                        | Instret
                        | Ecall
                        | Ebreak
                        | Illegal
                        | BadTarget
                )
        };
        let len = listing.ops[start.index..]
            .iter()
            .take(MAX_BLOCK_LEN)
            .take_while(|op| !ends(op))
            .count();
        let last = start.index + len;
        let here = |index| Location { index, caller };
        self.size += len + 1;
        let op = listing.ops[last];
        let target = matches!(op.kind, Jal | Call | Jalr | CallRegister)
            .then(|| listing.target(last, start.index))
            .flatten();
        let is_call = matches!(op.kind, Call | CallRegister);
        let end = match (target, caller) {
            _ if !ends(&op) => End::FallThrough(self.edge(here(last), false)),
            _ if op.is_branch() => End::Branch {
                not_taken: self.edge(here(last + 1), false),
                taken: self.edge(here(op.imm as usize), op.imm as usize <= last),
            },
            (Some(stub), _) if listing.is_stub(stub) => {
                End::HostCall(stub, self.edge(here(if is_call { last } else { stub } + 1), false))
            }
            // Only the interpreter can find the call site of a host call that is not in a stub.
            (Some(target), _) if listing.ops[target].kind == HostCall => End::SideExit,
            (Some(callee), None) if is_call && listing.is_small_leaf(callee) => {
                End::Jump(self.edge(Location { index: callee, caller: Some(last) }, false))
            }
            (Some(callee), _) if is_call => End::Call(callee),
            (Some(target), _) => End::Jump(self.edge(here(target), target <= last)),
            (_, Some(caller)) if op.kind == Return && (op.rs1, op.imm) == (RA, 0) => {
                End::Return(self.edge(Location { index: caller + 1, caller: None }, false))
            }
            _ if matches!(op.kind, Jalr | CallRegister | Return) => End::Indirect,
            _ => End::SideExit,
        };
        Block { start, last, end, live: 0, loop_registers: 0 }
    }
}

impl Region {
    /// Returns `None` if the region would take a side exit before its first instruction.
    pub fn find(listing: &Listing, start: usize) -> Option<Self> {
        let mut search =
            Search { listing, locations: Vec::new(), numbers: HashMap::new(), size: 0 };
        search.edge(Location { index: start, caller: None }, false);
        let mut region = Self { blocks: Vec::new() };
        while let Some(&location) = search.locations.get(region.blocks.len()) {
            region.blocks.push(search.block(location));
        }
        while region.propagate_liveness(listing) {}
        region.choose_loop_registers(listing);
        let first = &region.blocks[0];
        (first.last > start || !matches!(first.end, End::SideExit)).then_some(region)
    }

    /// The registers that are live after `edge`.
    pub fn live_after(&self, edge: Edge) -> RegisterSet {
        edge.block.map_or(ALL, |block| self.blocks[block].live)
    }

    fn choose_loop_registers(&mut self, listing: &Listing) {
        let back_edges = self.blocks.iter().flat_map(|tail| {
            tail.end.edges().filter(|edge| edge.is_back_edge).map(move |edge| (edge.to, tail))
        });
        let mut loops: Vec<_> = back_edges.collect();
        loops.sort_by_key(|(head, tail)| (head.caller.is_none(), tail.last - head.index));
        let innermost = |block: &Block| {
            loops.iter().find(|(head, tail)| block.is_in_loop(*head, tail)).map(|(head, _)| *head)
        };
        let heads: Vec<_> = self.blocks.iter().map(innermost).collect();
        let mut reads = HashMap::<_, RegisterSet>::new();
        for (block, head) in self.blocks.iter().zip(&heads) {
            *reads.entry(head).or_default() |=
                block.ops(listing).iter().fold(0, |all, op| all | uses(op).0);
        }
        // Loading costs less than keeping a value across a call.
        for (_, head) in self
            .blocks
            .iter()
            .zip(&heads)
            .filter(|(block, head)| head.is_none() || matches!(block.end, End::HostCall(..)))
        {
            reads.insert(head, 0);
        }
        for (block, head) in self.blocks.iter_mut().zip(&heads) {
            block.loop_registers = block.live & reads[head];
        }
    }

    /// Makes one backward pass of liveness analysis, and returns whether it has changed anything.
    fn propagate_liveness(&mut self, listing: &Listing) -> bool {
        let mut has_changed = false;
        for number in (0..self.blocks.len()).rev() {
            let end = self.blocks[number].end;
            let mut live = match end {
                End::FallThrough(_) | End::Jump(_) | End::Branch { .. } => {
                    end.edges().fold(0, |all, edge| all | self.live_after(edge))
                }
                _ => ALL,
            };
            for (reads, writes) in self.blocks[number].ops(listing).iter().rev().map(uses) {
                live = live & !writes | reads;
            }
            has_changed |= std::mem::replace(&mut self.blocks[number].live, live) != live;
        }
        has_changed
    }
}
