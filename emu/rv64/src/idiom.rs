//! Recognises the idioms by which threads synchronise, from the code around one instruction.
//!
//! RISC-V has the same load and store for a flag as for data. What differs is their surroundings: a
//! fence next to them, or a branch on the value that was loaded.

use crate::decode::amo;
use crate::op::{Kind, Op, SP, bit};
use crate::{Access, Code, Hart};

/// The bits of a fence's sets that stand for reads and for writes of memory.
const READS: i32 = 2;
const WRITES: i32 = 1;
/// The sets of the fences that compilers emit after an acquire load and before a release store.
const ACQUIRE: i32 = READS << 4 | READS | WRITES;
const RELEASE: i32 = (READS | WRITES) << 4 | WRITES;
const FRAME_POINTER: u8 = 8;
/// How many instructions may lie between an access and its fence or its branch. Unoptimised code has several.
const NEAR: usize = 12;
/// The longest loop that counts as a wait.
const LONGEST_LOOP: usize = 64;
/// The most instructions that a block of assembly is searched for the end of its use of `sp`.
const LONGEST_BORROWING: usize = 1024;

/// What an instruction does to the order of memory accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Ordering {
    /// A fence, with what it orders: earlier loads before later accesses, earlier accesses before
    /// later stores, earlier stores before later stores, and device input and output.
    Fence { acquires: bool, releases: bool, writes_back: bool, input: bool, output: bool },
    /// An atomic instruction, with its `aq` and `rl` bits. LR does not store, and SC does not load.
    Atomic { acquires: bool, releases: bool, loads: bool, stores: bool },
    /// A read of the cycle counter or of the time.
    Clock,
}

/// What the code around a load, a store or a read of the clock says of its purpose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Idiom {
    /// It has the fence of an acquire load or of a release store, as a compiler emits those.
    pub is_atomic: bool,
    /// A fence comes just before a store, or next to a load whose value decides a branch.
    pub is_fenced: bool,
    /// The value decides a branch at once.
    pub decides_branch: bool,
    /// That branch is in a short loop that reads the same address again.
    pub is_spin: bool,
}

impl Op {
    /// Whether it may change memory that another thread sees.
    fn may_write_shared(&self) -> bool {
        self.access().is_some() && !self.is_load() && !matches!(self.rs1, SP | FRAME_POINTER)
    }

    fn calls_out(&self) -> bool {
        self.is_call() || self.kind == Kind::HostCall
    }
}

/// A path through the code that follows a load.
#[derive(Clone, Copy)]
struct Path {
    index: usize,
    length: usize,
    /// The registers that depend on the loaded value.
    dependent: u64,
    has_branched: bool,
    has_fence: bool,
    has_stored: bool,
    /// The stack slot that unoptimised code has last spilled such a register to.
    spill: Option<(u8, i32)>,
    /// The registers that have been computed from others, as a pointer into an array is.
    stepped: u64,
    /// Those that have been set anew: to a constant, or to a loaded pointer plus a constant.
    reloaded: u64,
}

impl Path {
    /// Follows the values through `op`. Returns whether it uses one that depends on the load.
    fn follow(&mut self, op: Op) -> bool {
        let (destination, slot) = (op.destination(), Some((op.rs1, op.imm)));
        let is_dependent = match op.access() {
            None => op.sources() & self.dependent != 0,
            Some((Access::Load, _)) => self.spill == slot,
            Some(_) if !op.may_write_shared() && bit(op.rs2) & self.dependent != 0 => {
                self.spill = slot;
                false
            }
            Some(_) => false,
        };
        let is_offset = op.kind == Kind::Addi && op.sources() & self.reloaded != 0;
        let is_reloaded = op.is_load() || op.sources() == 0 || is_offset;
        let set =
            |mask: u64, is_in: bool| mask & !destination | if is_in { destination } else { 0 };
        self.dependent = set(self.dependent, is_dependent);
        (self.reloaded, self.stepped) =
            (set(self.reloaded, is_reloaded), set(self.stepped, !is_reloaded));
        is_dependent
    }
}

impl Code {
    /// The idiom of the instruction at `address`.
    pub fn idiom(&self, address: u64) -> Idiom {
        let Some(index) = self.index_of(address) else { return Idiom::default() };
        match self.slots[index].op.access() {
            Some((Access::Store, _)) => self.store_idiom(index),
            Some((Access::Atomic, _)) => Idiom { is_atomic: true, ..self.load_idiom(index) },
            _ => self.load_idiom(index),
        }
    }

    /// The fence that orders stores, if one comes just before the instruction at `index`.
    fn fence_before(&self, index: usize) -> Option<Op> {
        let before = self.slots[..index].iter().rev().map(|slot| slot.op).take(NEAR);
        let mut straight = before.take_while(|op| {
            !op.may_write_shared()
                && !op.calls_out()
                && !matches!(op.kind, Kind::Return | Kind::Jal)
        });
        straight.find(|op| op.kind == Kind::Fence && op.imm >> 4 & WRITES != 0)
    }

    fn store_idiom(&self, index: usize) -> Idiom {
        let fence = self.fence_before(index);
        let is_atomic = fence.is_some_and(|fence| fence.imm == RELEASE);
        Idiom { is_atomic, is_fenced: fence.is_some(), ..Idiom::default() }
    }

    fn load_idiom(&self, load: usize) -> Idiom {
        let op = self.slots[load].op;
        let after = self.slots[load + 1..].iter().map(|slot| slot.op).take(NEAR);
        let mut straight = after.take_while(|op| op.access().is_none() && !op.jumps_directly());
        let fence = straight.find(|op| op.kind == Kind::Fence);
        let is_atomic = fence.is_some_and(|fence| fence.imm == ACQUIRE);
        let mut idiom = Idiom { is_atomic, ..Idiom::default() };
        let base = if op.access().is_some() { bit(op.rs1) } else { 0 };
        let mut paths = vec![Path {
            index: load + 1,
            length: 1,
            dependent: bit(op.rd),
            has_branched: false,
            has_fence: false,
            has_stored: false,
            spill: None,
            stepped: 0,
            reloaded: 0,
        }];
        let mut seen = std::collections::BTreeSet::new();
        while let Some(mut path) = paths.pop() {
            if path.index == load {
                idiom.is_spin |= path.has_branched && path.stepped & base == 0;
                continue;
            }
            let limit = if path.has_branched { LONGEST_LOOP } else { NEAR };
            if path.length > limit || !seen.insert((path.index, path.has_branched)) {
                continue;
            }
            let op = self.slots[path.index].op;
            path.has_branched |= path.follow(op) && op.is_branch();
            path.has_fence |= op.kind == Kind::Fence && op.imm >> 4 & READS != 0;
            path.has_stored |= op.may_write_shared();
            idiom.decides_branch |= path.has_branched;
            let is_near = path.length <= 2 * NEAR && !path.has_stored;
            idiom.is_fenced |= path.has_branched && path.has_fence && is_near;
            let go_to = |index| Path { index, length: path.length + 1, ..path };
            if op.is_branch() || op.kind == Kind::Jal {
                paths.push(go_to(path.index.wrapping_add_signed(op.imm as isize)));
            }
            if !matches!(op.kind, Kind::Jal | Kind::Jalr | Kind::Return | Kind::BadTarget) {
                paths.push(go_to(path.index + 1));
            }
        }
        // As in Dekker's algorithm: a store, a full fence, and a test of the other side's flag.
        let follows_fence = self.fence_before(load).is_some_and(|fence| fence.imm & READS != 0);
        idiom.is_fenced |= idiom.decides_branch && follows_fence;
        idiom
    }

    /// Whether the value that the instruction at `index` gives `sp` is replaced before any memory
    /// access or call. Assembly may borrow `sp` as an ordinary register in this way.
    #[cold]
    pub(crate) fn only_borrows_sp(&self, index: usize) -> bool {
        let after = self.slots[index + 1..].iter().map(|slot| slot.op).take(LONGEST_BORROWING);
        let is_end = |op: &Op| {
            let leaves = op.calls_out() || matches!(op.kind, Kind::Jal | Kind::Jalr | Kind::Return);
            leaves || op.access().is_some() || op.destination() == bit(SP)
        };
        let end = after.into_iter().find(is_end);
        end.is_some_and(|op| op.destination() == bit(SP) && !(op.is_load() && op.rs1 == SP))
    }
}

impl Hart {
    /// What the next instruction does to the order of memory accesses, if anything.
    #[inline]
    pub fn ordering(&self, code: &Code) -> Option<Ordering> {
        let op = code.slots[self.next].op;
        Some(match op.kind {
            Kind::Fence => {
                let (before, after) = (op.imm >> 4, op.imm & 15);
                Ordering::Fence {
                    acquires: before & READS != 0 && after & (READS | WRITES) != 0,
                    releases: before & (READS | WRITES) != 0 && after & WRITES != 0,
                    writes_back: before & after & WRITES != 0,
                    input: before & 8 != 0,
                    output: before & 4 != 0,
                }
            }
            Kind::AtomicW | Kind::AtomicD => {
                let bits = code.atomic_bits.get(&self.next).copied().unwrap_or(0);
                Ordering::Atomic {
                    acquires: bits & 2 != 0,
                    releases: bits & 1 != 0,
                    loads: op.imm != amo::STORE_CONDITIONAL,
                    stores: op.imm != amo::LOAD_RESERVED,
                }
            }
            Kind::Cycle | Kind::Time => Ordering::Clock,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOAD: u32 = 0x0005_3583; // ld a1, 0(a0)
    const STORE: u32 = 0x00b5_3023; // sd a1, 0(a0)
    const STEP: u32 = 0x0085_0513; // addi a0, a0, 8
    const BACK_ONE: u32 = 0xfe05_8ee3; // beqz a1, -4
    const BACK_TWO: u32 = 0xfe05_8ce3; // beqz a1, -8
    const SKIP_ONE: u32 = 0x0005_8463; // beqz a1, 8
    const RETURN: u32 = 0x8067;

    fn fence(sets: i32) -> u32 {
        (sets as u32) << 20 | 15
    }

    fn code(words: &[u32]) -> Code {
        Code::new(0, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))
    }

    #[test]
    fn a_flag_is_told_from_data() {
        let plain = Idiom::default();
        let decides = Idiom { decides_branch: true, ..plain };
        for (words, at, expected) in [
            (&[LOAD, STORE, RETURN][..], 0, plain),
            (&[LOAD, fence(0x33), RETURN], 0, plain),
            (&[LOAD, fence(ACQUIRE), RETURN], 0, Idiom { is_atomic: true, ..plain }),
            (&[LOAD, BACK_ONE, RETURN], 0, Idiom { is_spin: true, ..decides }),
            (&[LOAD, STEP, BACK_TWO, RETURN], 0, decides),
            // sd a1, 0(sp); li a1, 0; ld a1, 0(sp)
            (&[LOAD, 0x00b1_3023, 0x0000_0593, 0x0001_3583, SKIP_ONE, RETURN], 0, decides),
            (&[LOAD, SKIP_ONE, fence(0x33), RETURN], 0, Idiom { is_fenced: true, ..decides }),
            (&[fence(0x11), STORE, STORE], 4, Idiom { is_fenced: true, ..plain }),
            (&[fence(0x11), STORE, STORE], 8, plain),
            (&[fence(RELEASE), STORE], 4, Idiom { is_fenced: true, is_atomic: true, ..plain }),
        ] {
            assert_eq!(code(words).idiom(at), expected, "{words:x?}");
        }
    }

    #[test]
    fn sp_is_borrowed_only_if_no_memory_is_touched() {
        let (take, give_back) = (0x0005_0113, 0x0002_8113); // mv sp, a0; mv sp, t0
        assert!(code(&[take, STEP, give_back, RETURN]).only_borrows_sp(0));
        assert!(!code(&[take, STORE, give_back, RETURN]).only_borrows_sp(0));
        assert!(!code(&[take, RETURN, give_back]).only_borrows_sp(0));
    }
}
