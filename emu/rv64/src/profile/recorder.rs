//! A hart's side of a profile: its calling context, and the counters that it has borrowed for a run.

use super::layout::{CALLS, ENV_COUNTERS, has_fixed_edge};
use super::tree::Callee;
use super::{EnvEvents, Profile, RecordedAccess, line_of};
use crate::hart::SHADOW_STACK_DEPTH;
use crate::op::Kind;
use crate::{Env, Exit, Hart};

/// The `Env` is shown the accesses once there are so many.
const BATCH: usize = 256;
/// So many more fit, and compiled code needs only one check in each block.
pub const SPARE_ACCESSES: usize = 256;
const KNOWN_CALLS: usize = 4096;
const ACCESS_SIZE: usize = size_of::<RecordedAccess>();
/// The site of an entry's call, which has no caller.
const NO_SITE: u32 = u32::MAX;

/// The kinds of jump.
pub const CALL: u8 = 0;
pub const RETURN: u8 = 1;
pub const OTHER_JUMP: u8 = 2;

/// A call whose context is known, so that the tree need not be locked.
#[derive(Clone, Copy)]
struct KnownCall {
    /// The caller's first cell or the entry's label, the site, and the function.
    key: [u32; 3],
    callee: Callee,
}

/// Counters that one hart at a time adds to. The profile is the sum of all shards.
#[derive(Default)]
pub struct Shard {
    pub cells: Vec<u64>,
    accesses: Vec<RecordedAccess>,
    /// A direct-mapped cache.
    known_calls: Vec<KnownCall>,
}

#[derive(Clone, Copy, Default)]
pub struct Context {
    /// The place of its first cell.
    pub cells: usize,
    function: usize,
}

/// Compiled code uses the public fields, which hold only during a run.
#[derive(Default)]
pub struct Recorder {
    /// Its function is always that of the next instruction.
    pub context: Context,
    /// The address of the context's first cell.
    pub cells_address: usize,
    /// The addresses of the next access to record, and of the end of the batch.
    pub next_access: usize,
    pub batch_end: usize,
    /// For each base register, the last filtered line that it has accessed.
    pub last_lines: [u64; 32],
    shard: Shard,
    /// A ring, like the hart's shadow stack.
    callers: Vec<Context>,
    depth: usize,
    label: u32,
    has_started: bool,
}

impl std::fmt::Debug for Recorder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a recorder at depth {}", self.depth)
    }
}

impl Hart {
    /// Makes the next run count as a new call of an entry, in the contexts of `label`. With a
    /// [`Profile`], call this after each [`enter`](Self::enter).
    pub fn start_profile(&mut self, label: u32) {
        (self.recorder.label, self.recorder.has_started) = (label, false);
    }

    /// Calls `run` with a shard of the profile, and counts where that starts and stops.
    #[inline(never)]
    pub(crate) fn record(
        &mut self,
        profile: &Profile,
        env: &mut dyn Env,
        run: impl FnOnce(&mut Self, &mut dyn Env) -> Option<Exit>,
    ) -> Option<Exit> {
        let free = profile.shards.iter().find_map(|shard| shard.try_lock());
        let mut shard = free.unwrap_or_else(|| profile.shards[0].lock());
        std::mem::swap(&mut *shard, &mut self.recorder.shard);
        self.recorder.begin(profile, self.next);
        let exit = run(self, env);
        self.recorder.end(profile, self.next, exit);
        self.recorder.flush_accesses(env);
        std::mem::swap(&mut *shard, &mut self.recorder.shard);
        exit
    }
}

impl Recorder {
    fn begin(&mut self, profile: &Profile, next: usize) {
        if self.shard.accesses.is_empty() {
            self.shard.accesses = vec![RecordedAccess::default(); BATCH + SPARE_ACCESSES];
            let vacant = KnownCall { key: [u32::MAX; 3], callee: Callee::default() };
            self.shard.known_calls = vec![vacant; KNOWN_CALLS];
        }
        self.empty_batch();
        if std::mem::replace(&mut self.has_started, true) {
            self.select(profile, self.context);
        } else {
            self.callers.resize(SHADOW_STACK_DEPTH, Context::default());
            (self.depth, self.last_lines) = (0, [u64::MAX; _]);
            self.call(profile, [self.label, NO_SITE, profile.layout.function_of(next) as u32]);
        }
        self.arrive(profile, next);
    }

    fn end(&mut self, profile: &Profile, next: usize, exit: Option<Exit>) {
        self.fall_to(profile, next);
        match exit {
            // The outermost return has retired, and has no target.
            Some(Exit::Returned) => self.add(profile.layout.taken_cell(next), 1),
            _ => self.add(profile.layout.arrivals_cell(next), 1u64.wrapping_neg()),
        }
    }

    #[inline(always)]
    fn add(&mut self, cell: usize, amount: u64) {
        let cell = &mut self.shard.cells[self.context.cells + cell];
        *cell = cell.wrapping_add(amount);
        self.expose_cells();
    }

    #[inline(always)]
    fn expose_cells(&mut self) {
        let first = self.shard.cells.as_mut_ptr().wrapping_add(self.context.cells);
        self.cells_address = first.expose_provenance();
    }

    /// Moves to a context, and makes sure that the shard has its cells.
    #[inline(always)]
    fn select(&mut self, profile: &Profile, context: Context) {
        let end = context.cells + profile.layout.functions[context.function].cell_count;
        if self.shard.cells.len() < end {
            self.grow(end);
        }
        self.context = context;
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.shard.cells.resize(len, 0);
    }

    /// Moves to the context of a [`KnownCall::key`].
    #[inline(always)]
    fn call(&mut self, profile: &Profile, key: [u32; 3]) {
        let mixed = key[0].wrapping_mul(31).wrapping_add(key[1]).wrapping_add(key[2] << 16);
        let place = (mixed.wrapping_mul(0x9e37_79b9) >> (32 - KNOWN_CALLS.ilog2())) as usize;
        let callee = match self.shard.known_calls[place] {
            known if known.key == key => known.callee,
            _ => self.look_up(profile, key, place),
        };
        self.select(profile, Context { cells: callee.cells as usize, function: key[2] as usize });
        self.add(CALLS, (!callee.is_recursive).into());
    }

    #[cold]
    fn look_up(&mut self, profile: &Profile, key: [u32; 3], place: usize) -> Callee {
        let ([caller, site, function], mut tree) = (key, profile.tree.lock());
        let callee = match site {
            NO_SITE => {
                let cells = tree.root(&profile.layout, caller, function as usize);
                Callee { cells: cells as u32, is_recursive: false }
            }
            _ => tree.callee(&profile.layout, caller as usize, site as usize, function as usize),
        };
        self.shard.known_calls[place] = KnownCall { key, callee };
        callee
    }

    #[inline(always)]
    fn descend(&mut self, profile: &Profile, site: usize, to: usize) {
        let key = [self.context.cells, site, profile.layout.function_of(to)];
        self.call(profile, key.map(|part| part as u32));
    }

    #[inline(always)]
    fn is_elsewhere(&self, profile: &Profile, index: usize) -> bool {
        profile.layout.function_of(index) != self.context.function
    }

    /// Counts an arrival at `to`. If that is in another function, the current one's last instruction leads there.
    #[inline(always)]
    fn arrive(&mut self, profile: &Profile, to: usize) {
        if self.is_elsewhere(profile, to) {
            let last = profile.layout.functions[self.context.function].slots.end - 1;
            self.descend(profile, last, to);
        }
        self.add(profile.layout.arrivals_cell(to), 1);
    }

    /// Goes on at `to` with no jump, which may be past the end of the function.
    #[inline(always)]
    pub fn fall_to(&mut self, profile: &Profile, to: usize) {
        if self.is_elsewhere(profile, to) {
            self.arrive(profile, to);
        }
    }

    /// Counts a jump that has been taken.
    #[inline(always)]
    pub fn jump(&mut self, profile: &Profile, from: usize, to: usize) {
        match profile.layout.ops[from] {
            op if op.is_call() => self.jump_as::<CALL>(profile, from, to),
            op if op.kind == Kind::Return => self.jump_as::<RETURN>(profile, from, to),
            _ => self.jump_as::<OTHER_JUMP>(profile, from, to),
        }
    }

    /// As [`jump`](Self::jump), for one whose kind is known.
    #[inline(always)]
    pub fn jump_as<const KIND: u8>(&mut self, profile: &Profile, from: usize, to: usize) {
        self.add(profile.layout.taken_cell(from), 1);
        if KIND == CALL {
            self.callers[self.depth % SHADOW_STACK_DEPTH] = self.context;
            self.depth += 1;
            self.descend(profile, from, to);
            return self.add(profile.layout.arrivals_cell(to), 1);
        } else if KIND == RETURN && self.depth > 0 {
            self.depth -= 1;
            self.select(profile, self.callers[self.depth % SHADOW_STACK_DEPTH]);
        } else if self.is_elsewhere(profile, to) {
            self.descend(profile, from, to);
        } else if has_fixed_edge(profile.layout.ops[from]) {
            return;
        }
        self.arrive(profile, to);
    }

    fn empty_batch(&mut self) {
        self.next_access = self.shard.accesses.as_mut_ptr().expose_provenance();
        self.batch_end = self.next_access + BATCH * ACCESS_SIZE;
    }

    #[inline(always)]
    fn batch_len(&self) -> usize {
        (self.next_access + BATCH * ACCESS_SIZE - self.batch_end) / ACCESS_SIZE
    }

    /// Shows the batch of accesses to the `Env`.
    #[inline(never)]
    pub fn flush_accesses(&mut self, env: &mut dyn Env) {
        if let len @ 1.. = self.batch_len() {
            env.count_accesses(&self.shard.accesses[..len], &mut self.shard.cells);
            self.empty_batch();
            self.expose_cells();
        }
    }

    /// Counts a jump with a fixed edge, to the same function.
    #[inline(always)]
    pub fn count_taken(&mut self, profile: &Profile, index: usize) {
        self.add(profile.layout.taken_cell(index), 1);
    }

    /// Whether an access by the register `base` is one that the `Env` is not shown.
    #[inline(always)]
    pub fn is_filtered(&self, base: u8, address: u64) -> bool {
        self.last_lines[usize::from(base % 32)] == line_of(address)
    }

    /// Records an access of the instruction at `index`, which is not filtered.
    #[inline(always)]
    pub fn access(
        &mut self,
        profile: &Profile,
        env: &mut dyn Env,
        index: usize,
        base: u8,
        address: u64,
    ) {
        if profile.filtered_lines.contains(&line_of(address)) {
            self.last_lines[usize::from(base % 32)] = line_of(address);
        }
        if self.next_access >= self.batch_end {
            self.flush_accesses(env);
        }
        let (place, counters) =
            (self.batch_len(), self.context.cells + profile.layout.env_cell(index, 0));
        self.shard.accesses[place] = RecordedAccess { address, counters };
        self.next_access += ACCESS_SIZE;
    }

    /// Adds the `Env`'s events to the counters of the instruction at `index`.
    #[inline(never)]
    pub fn count_events(&mut self, profile: &Profile, index: usize, events: EnvEvents) {
        for (counter, count) in (ENV_COUNTERS - events.len()..).zip(events) {
            self.add(profile.layout.env_cell(index, counter), count.into());
        }
    }
}
