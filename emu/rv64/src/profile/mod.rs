//! Counts how often each instruction runs, in each calling context.
//!
//! Straight-line code counts nothing. A run counts the jumps that it takes and the places where it
//! enters and leaves a function, and [`Profile::contexts`] derives the rest. The interpreter and
//! compiled code update the same counters.

mod dependences;
mod layout;
mod recorder;
mod tree;

use std::ops::Range;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::dependences::Dependence;
pub(crate) use self::layout::{Layout, is_recorded};
pub(crate) use self::recorder::Recorder;
use self::recorder::Shard;
#[cfg(feature = "jit")]
pub(crate) use self::recorder::{CALL, OTHER_JUMP, RETURN, SPARE_ACCESSES};
use self::tree::Tree;
use crate::op::{Kind, Op};
use crate::{Access, CachedLine, Code};

/// How many harts can run at once without waiting for each other.
const SHARDS: usize = 300;

/// The counters that an [`Env`](crate::Env) has for each fence, and each access that is not relative
/// to `sp`. The last ones are the sums of its [`EnvEvents`].
pub type EnvCounters = [u64; 12];

/// Counts of events that only an [`Env`](crate::Env) knows of, such as the misses of its cache.
pub type EnvEvents = [u32; 3];

#[inline(always)]
fn line_of(address: u64) -> u64 {
    address / CachedLine::LEN as u64
}

/// A load, a store or an atomic that has been made.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct RecordedAccess {
    /// The address of its first byte.
    pub address: u64,
    pub(crate) counters: usize,
}

impl RecordedAccess {
    /// Where one of its instruction's [`EnvCounters`] is among all the counters.
    #[inline(always)]
    pub fn counter(&self, number: usize) -> usize {
        self.counters + number * layout::STRIDE
    }
}

/// What an instruction does, as far as its cost depends on that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A conditional branch.
    Branch,
    /// An unconditional jump, a call or a return.
    Jump,
    /// A multiplication.
    Multiply,
    /// A division or a remainder.
    Divide,
    /// A load or a store that is relative to `sp`. It is not recorded.
    StackAccess(Access),
    /// Any other access.
    Access(Access),
    /// A fence.
    Fence,
    /// The host call with this number.
    HostCall(u16),
    /// Anything else.
    Other,
}

impl Class {
    fn of(op: Op) -> Self {
        use Kind::*;
        match (op.kind, op.access()) {
            (_, Some((access, _))) if is_recorded(op) => Self::Access(access),
            (_, Some((access, _))) => Self::StackAccess(access),
            _ if op.is_branch() => Self::Branch,
            _ if op.jumps() => Self::Jump,
            (Mul | Mulh | Mulhsu | Mulhu | Mulw, _) => Self::Multiply,
            (Div | Divu | Rem | Remu | Divw | Divuw | Remw | Remuw, _) => Self::Divide,
            (Fence, _) => Self::Fence,
            (HostCall, _) => Self::HostCall(op.imm as u16),
            _ => Self::Other,
        }
    }
}

/// The counts of one instruction in one calling context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionCounts {
    /// The instruction's address.
    pub address: u64,
    /// What it does.
    pub class: Class,
    /// Whether a pipeline may stall because of it.
    pub dependence: Option<Dependence>,
    /// How often it has retired.
    pub executed: u64,
    /// How often it has jumped.
    pub taken: u64,
    /// What the `Env` has counted.
    pub env: EnvCounters,
}

/// A function, as reached by one chain of calls. A recursive call stays in the context of the outer one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallingContext {
    /// The caller's index among the contexts, which is lower, and the address of its call or jump.
    pub caller: Option<(usize, u64)>,
    /// What [`Hart::start_profile`](crate::Hart::start_profile) was given.
    pub label: u32,
    /// The address of the function.
    pub function: u64,
    /// How often it was entered.
    pub calls: u64,
    /// The instructions that have run, in the order of their addresses.
    pub instructions: Vec<InstructionCounts>,
}

/// The counts of all the harts that run one program. See [`Code::with_profile`].
pub struct Profile {
    pub(crate) layout: Layout,
    pub(crate) filtered_lines: Range<u64>,
    dependences: Vec<Option<Dependence>>,
    tree: Mutex<Tree>,
    /// A hart has one of these to itself while it runs.
    shards: Box<[Mutex<Shard>]>,
}

impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a profile of {} functions", self.layout.functions.len())
    }
}

impl Profile {
    /// An empty profile of `code`, whose functions begin and end at the addresses in `boundaries`.
    ///
    /// The `Env` is not shown an access within `filtered` that is to the same [line](CachedLine::LEN) as
    /// the last one in that range by its base register. Those are most accesses, and would hit in any cache.
    pub fn new(
        code: &Code,
        boundaries: impl IntoIterator<Item = u64>,
        filtered: Range<u32>,
    ) -> Self {
        let layout = Layout::new(code, boundaries);
        Self {
            dependences: dependences::find(&layout.ops),
            layout,
            filtered_lines: line_of(filtered.start.into())..line_of(filtered.end.into()),
            tree: Mutex::default(),
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
        }
    }

    /// The address of each instruction, whether or not it has run.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        let all = std::iter::zip(&self.layout.ops, &self.layout.addresses);
        all.filter(|(op, _)| !matches!(op.kind, Kind::BadTarget | Kind::Illegal)).map(|(_, &at)| at)
    }

    /// The counts so far. Returns `None` if a hart's run does not end within `limit`.
    pub fn contexts(&self, limit: Duration) -> Option<Vec<CallingContext>> {
        let mut sums = Vec::new();
        for shard in &self.shards {
            let cells = &shard.try_lock_for(limit)?.cells;
            sums.resize(sums.len().max(cells.len()), 0u64);
            std::iter::zip(&mut sums, cells).for_each(|(sum, &cell)| *sum = sum.wrapping_add(cell));
        }
        let (nodes, cell_count) = self.tree.lock().snapshot();
        sums.resize(cell_count, 0);
        let context = |node: &tree::Node| CallingContext {
            caller: node.caller.map(|(parent, site)| (parent, self.layout.addresses[site])),
            label: node.label,
            function: self.layout.addresses[self.layout.functions[node.function].slots.start],
            calls: sums[node.cells + layout::CALLS],
            instructions: self.instructions(node.function, &sums[node.cells..]),
        };
        Some(nodes.iter().map(context).collect())
    }

    /// Derives the counts of a function's instructions from the cells of one of its contexts.
    fn instructions(&self, function: usize, cells: &[u64]) -> Vec<InstructionCounts> {
        let layout = &self.layout;
        let slots = layout.functions[function].slots.clone();
        let taken = |index: usize| match layout.ops[index].jumps() {
            true => cells[layout.taken_cell(index)],
            false => 0,
        };
        let mut arrivals =
            Vec::from_iter(slots.clone().map(|index| cells[layout.arrivals_cell(index)]));
        for index in slots.clone().filter(|&index| layout::has_fixed_edge(layout.ops[index])) {
            let target = index.wrapping_add_signed(layout.ops[index].imm as isize);
            if let Some(arrivals) = arrivals.get_mut(target.wrapping_sub(slots.start)) {
                *arrivals = arrivals.wrapping_add(taken(index));
            }
        }
        let (mut falling_through, mut all) = (0u64, Vec::new());
        for (index, arrivals) in slots.zip(arrivals) {
            let (op, executed) = (layout.ops[index], falling_through.wrapping_add(arrivals));
            falling_through = executed.wrapping_sub(taken(index));
            if executed != 0 {
                let env = layout::has_env_counters(op)
                    .then(|| std::array::from_fn(|it| cells[layout.env_cell(index, it)]));
                all.push(InstructionCounts {
                    address: layout.addresses[index],
                    class: Class::of(op),
                    dependence: self.dependences[index],
                    executed,
                    taken: taken(index),
                    env: env.unwrap_or_default(),
                });
            }
        }
        all
    }
}
