//! A region: the blocks that are compiled as one function, with small callees copied in.

use std::collections::HashMap;

use crate::op::{DISCARD, Kind, Op, RA};
use crate::{Access, Code};

/// No new block is begun once a region has this many instructions.
const LARGEST_REGION: usize = 600;
const LONGEST_BLOCK: usize = 200;
/// A callee is copied in if it has at most this many instructions, and calls nothing but the host.
const LARGEST_CALLEE: usize = 96;

/// A copy of a `Code`'s instructions, for the compiling thread.
pub(super) struct Listing {
    pub ops: Vec<Op>,
    pub addresses: Vec<u64>,
    /// The half-word at which each begins. A dead end has none that is in range.
    pub halves: Vec<u32>,
    pub len_in_halves: usize,
}

impl Listing {
    pub fn of(code: &Code) -> Self {
        let (mut ops, addresses): (Vec<_>, _) =
            (code.slots.iter().map(|slot| slot.op).collect(), code.addresses.clone());
        let half = |(op, address): (&Op, &u64)| match op.kind {
            Kind::Nowhere => u32::MAX,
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
        matches!(self.ops[index..], [call, back, ..] if call.begins_stub(&back))
    }

    /// The target of the jump at `index`, if it is direct or the `auipc` before it makes it so.
    fn target(&self, index: usize, block_start: usize) -> Option<usize> {
        let op = self.ops[index];
        if op.jumps_directly() {
            return Some(op.imm as usize);
        }
        let before = self.ops[block_start..index]
            .last()
            .filter(|it| it.kind == Kind::Auipc && it.rd == op.rs1)?;
        let address = self.addresses[index - 1]
            .wrapping_add_signed(i64::from(before.imm) + i64::from(op.imm));
        let half = u32::try_from(address.checked_sub(self.addresses[0])? / 2).ok()?;
        self.halves
            .binary_search(&half)
            .ok()
            .filter(|_| half != u32::MAX && op.kind != Kind::Return)
    }

    fn is_small_leaf(&self, start: usize) -> bool {
        let (mut seen, mut open) = (Vec::new(), vec![start]);
        while let Some(index) = open.pop() {
            if seen.contains(&index) {
                continue;
            }
            seen.push(index);
            let op = self.ops[index];
            match op.kind {
                _ if seen.len() > LARGEST_CALLEE => return false,
                Kind::Return | Kind::Nowhere | Kind::Illegal | Kind::Ebreak => {}
                Kind::Call | Kind::CallRegister => match self.target(index, 0) {
                    Some(callee) if self.is_stub(callee) => open.push(index + 1),
                    _ => return false,
                },
                Kind::Jal | Kind::Jalr => match self.target(index, 0) {
                    Some(target) => open.push(target),
                    None => return false,
                },
                _ if op.is_branch() => open.extend([index + 1, op.imm as usize]),
                _ => open.push(index + 1),
            }
        }
        true
    }
}

/// An instruction, and the call through which it was copied in, if it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub index: usize,
    pub caller: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub to: Place,
    /// Its block, unless it lies outside the region.
    pub block: Option<usize>,
    /// Every loop has such an edge, so that is where fuel is checked.
    pub goes_back: bool,
}

/// What a block's last instruction does. With `Refuse` and `Go` there may be none.
#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    /// It is left to the interpreter.
    Refuse,
    /// The block was only cut short.
    Go(Edge),
    /// A direct jump, or a call of a function that is copied in.
    Jump(Edge),
    Branch {
        taken: Edge,
        not_taken: Edge,
    },
    /// A call of any other known function.
    Call(usize),
    /// A call or a jump to the stub at this index. After a jump, the stub's return is next.
    HostCall(usize, Edge),
    /// The return of a function that was copied in.
    Return(Edge),
    /// Any other jump through a register.
    Indirect,
}

/// A set of registers, with a bit for each.
pub(super) type Set = u64;
pub(super) const ALL: Set = 0xffff_fffe;

pub(super) struct Block {
    pub start: Place,
    /// The index of the instruction that `end` describes. All before it go straight on.
    pub last: usize,
    pub end: End,
    /// The registers whose values at its start the program may use.
    pub live: Set,
    /// Those of them that its innermost loop reads, which come to it in variables. More would not
    /// fit in the host's registers.
    pub carried: Set,
}

pub(super) struct Region {
    pub blocks: Vec<Block>,
}

impl Block {
    fn ops<'a>(&self, listing: &'a Listing) -> &'a [Op] {
        &listing.ops[self.start.index
            ..self.last + usize::from(!matches!(self.end, End::Go(_) | End::Refuse))]
    }

    /// Whether it lies between a jump back, which ends the block `tail`, and that jump's target.
    fn is_in_loop(&self, head: Place, tail: &Self) -> bool {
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
            Self::Go(edge) | Self::Jump(edge) | Self::HostCall(_, edge) | Self::Return(edge) => {
                [Some(edge), None]
            }
            Self::Branch { taken, not_taken } => [Some(taken), Some(not_taken)],
            Self::Refuse | Self::Call(_) | Self::Indirect => [None, None],
        }
        .into_iter()
        .flatten()
    }
}

/// The registers that `op` reads, and those that it writes.
fn uses(op: &Op) -> (Set, Set) {
    let [rd, rs1, rs2] = [op.rd, op.rs1, op.rs2].map(|register| (1 << register) & ALL);
    match op.kind {
        Kind::Lui | Kind::Auipc | Kind::Jal | Kind::Call | Kind::Cycle | Kind::Time => (0, rd),
        Kind::Fence => (0, 0),
        Kind::Jalr | Kind::CallRegister | Kind::Return => (rs1, rd),
        _ if op.is_branch() || matches!(op.access(), Some((Access::Store, _))) => (rs1 | rs2, 0),
        _ if op.computes_from_one() || matches!(op.access(), Some((Access::Load, _))) => (rs1, rd),
        _ => (rs1 | rs2, rd),
    }
}

/// The register that `op` writes.
pub(super) fn written(op: &Op) -> Option<u8> {
    (uses(op).1 != 0 && op.rd != DISCARD).then_some(op.rd)
}

struct Search<'a> {
    listing: &'a Listing,
    places: Vec<Place>,
    numbers: HashMap<Place, usize>,
    size: usize,
}

impl Search<'_> {
    fn edge(&mut self, to: Place, goes_back: bool) -> Edge {
        if self.size < LARGEST_REGION && !self.numbers.contains_key(&to) {
            self.numbers.insert(to, self.places.len());
            self.places.push(to);
        }
        Edge { to, block: self.numbers.get(&to).copied(), goes_back }
    }

    fn block(&mut self, start: Place) -> Block {
        use Kind::*;
        let (listing, caller) = (self.listing, start.caller);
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
                        | Nowhere
                )
        };
        let len = listing.ops[start.index..]
            .iter()
            .take(LONGEST_BLOCK)
            .take_while(|op| !ends(op))
            .count();
        let (last, here) = (start.index + len, |index| Place { index, caller });
        self.size += len + 1;
        let op = listing.ops[last];
        let target = matches!(op.kind, Jal | Call | Jalr | CallRegister)
            .then(|| listing.target(last, start.index))
            .flatten();
        let is_call = matches!(op.kind, Call | CallRegister);
        let end = match (target, caller) {
            _ if !ends(&op) => End::Go(self.edge(here(last), false)),
            _ if op.is_branch() => End::Branch {
                not_taken: self.edge(here(last + 1), false),
                taken: self.edge(here(op.imm as usize), op.imm as usize <= last),
            },
            (Some(stub), _) if listing.is_stub(stub) => {
                End::HostCall(stub, self.edge(here(if is_call { last } else { stub } + 1), false))
            }
            // Only the interpreter can tell where a host call that is no stub was called from.
            (Some(target), _) if listing.ops[target].kind == HostCall => End::Refuse,
            (Some(callee), None) if is_call && listing.is_small_leaf(callee) => {
                End::Jump(self.edge(Place { index: callee, caller: Some(last) }, false))
            }
            (Some(callee), _) if is_call => End::Call(callee),
            (Some(target), _) => End::Jump(self.edge(here(target), target <= last)),
            (_, Some(caller)) if op.kind == Return && (op.rs1, op.imm) == (RA, 0) => {
                End::Return(self.edge(Place { index: caller + 1, caller: None }, false))
            }
            _ if matches!(op.kind, Jalr | CallRegister | Return) => End::Indirect,
            _ => End::Refuse,
        };
        Block { start, last, end, live: 0, carried: 0 }
    }
}

impl Region {
    /// There is none if it could not run its first instruction.
    pub fn find(listing: &Listing, start: usize) -> Option<Self> {
        let mut search = Search { listing, places: Vec::new(), numbers: HashMap::new(), size: 0 };
        search.edge(Place { index: start, caller: None }, false);
        let mut region = Self { blocks: Vec::new() };
        while let Some(&place) = search.places.get(region.blocks.len()) {
            region.blocks.push(search.block(place));
        }
        while region.spread_liveness(listing) {}
        region.choose_carried(listing);
        let first = &region.blocks[0];
        (first.last > start || !matches!(first.end, End::Refuse)).then_some(region)
    }

    /// The registers that the program may use after `edge`.
    pub fn live_after(&self, edge: Edge) -> Set {
        edge.block.map_or(ALL, |block| self.blocks[block].live)
    }

    fn choose_carried(&mut self, listing: &Listing) {
        let back = self.blocks.iter().flat_map(|tail| {
            tail.end.edges().filter(|it| it.goes_back).map(move |it| (it.to, tail))
        });
        let mut loops: Vec<_> = back.collect();
        loops.sort_by_key(|(head, tail)| (head.caller.is_none(), tail.last - head.index));
        let innermost = |block: &Block| {
            loops.iter().find(|(head, tail)| block.is_in_loop(*head, tail)).map(|it| it.0)
        };
        let heads: Vec<_> = self.blocks.iter().map(innermost).collect();
        let mut reads = HashMap::<_, Set>::new();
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
        self.blocks
            .iter_mut()
            .zip(&heads)
            .for_each(|(block, head)| block.carried = block.live & reads[head]);
    }

    /// Makes one pass over the blocks, and says whether it has changed anything.
    fn spread_liveness(&mut self, listing: &Listing) -> bool {
        let mut has_changed = false;
        for number in (0..self.blocks.len()).rev() {
            let end = self.blocks[number].end;
            let mut live = match end {
                End::Go(_) | End::Jump(_) | End::Branch { .. } => {
                    end.edges().fold(0, |all, it| all | self.live_after(it))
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
