//! Static analysis of the call graph: which functions an entry can reach, and its worst-case stack
//! use.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Code;
use crate::op::{Kind, Op, SP};

/// How reliable a stack estimate is, from best to worst. A variant's address is that of the
/// function that causes the uncertainty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The estimate is an upper bound.
    Bound,
    /// The function calls through a pointer, which is assumed to reach the deepest function whose
    /// address is taken.
    Indirect(u64),
    /// The function is recursive, directly or indirectly. The estimate counts it once.
    Recursive(u64),
    /// The size of the function's frame is known only at run time. The estimate omits that part.
    Dynamic(u64),
}

/// The worst-case stack use of a function and its callees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackUse {
    /// The sum of the frames of `chain`.
    pub bytes: u64,
    /// The addresses of the functions of the deepest chain of calls, outermost first.
    pub chain: Vec<u64>,
    /// How reliable `bytes` is.
    pub certainty: Certainty,
}

/// How an entry reaches a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The function is the entry, or a chain of direct calls leads to it.
    Direct,
    /// The entry reaches a call through a pointer, which is assumed to reach any function whose
    /// address is taken.
    ThroughPointer,
}

#[derive(Default)]
struct Function {
    frame: u64,
    is_dynamic: bool,
    calls_pointer: bool,
    calls: Vec<Call>,
}

#[derive(Clone, Copy)]
struct Call {
    callee: u64,
    /// Whether the caller's frame has been released by then.
    is_tail: bool,
}

struct Analysis {
    functions: BTreeMap<u64, Function>,
    /// The functions whose address is used as a value.
    address_taken: Vec<u64>,
    known: BTreeMap<u64, StackUse>,
    /// The current chain of calls: each function, and whether it was reached through a pointer.
    path: Vec<(u64, bool)>,
}

impl Code {
    /// The stack use of each of `entries`. `functions` lists every function's address range, and
    /// `words` is every word of constant or static data, which may include function pointers.
    pub fn stack_use(
        &self,
        functions: &[Range<u64>],
        words: impl Iterator<Item = u64>,
        entries: &[u64],
    ) -> Vec<StackUse> {
        let mut analysis = self.analyse(functions, words);
        let each = |&entry| {
            // An estimate that a cycle cut short is valid only for the path that found the cycle.
            analysis.known.retain(|_, found| found.certainty == Certainty::Bound);
            analysis.follow(entry, false)
        };
        entries.iter().map(each).collect()
    }

    /// The address of every function that each of `entries` can reach, itself included.
    /// The arguments are those of [`stack_use`](Self::stack_use).
    pub fn reachable(
        &self,
        functions: &[Range<u64>],
        words: impl Iterator<Item = u64>,
        entries: &[u64],
    ) -> Vec<BTreeMap<u64, Reach>> {
        let analysis = self.analyse(functions, words);
        let each = |&entry| {
            let mut reached = BTreeMap::new();
            if analysis.mark(vec![entry], Reach::Direct, &mut reached) {
                analysis.mark(analysis.address_taken.clone(), Reach::ThroughPointer, &mut reached);
            }
            reached
        };
        entries.iter().map(each).collect()
    }

    fn analyse(&self, functions: &[Range<u64>], words: impl Iterator<Item = u64>) -> Analysis {
        let mut address_taken: Vec<_> = words.collect();
        let functions: BTreeMap<_, _> = functions
            .iter()
            .map(|range| (range.start, self.scan(range, &mut address_taken)))
            .collect();
        address_taken.retain(|address| functions.contains_key(address));
        address_taken.sort_unstable();
        address_taken.dedup();
        Analysis { functions, address_taken, known: BTreeMap::new(), path: Vec::new() }
    }

    /// Scans one function in address order, and adds the constants that it builds to `constants`.
    fn scan(&self, range: &Range<u64>, constants: &mut Vec<u64>) -> Function {
        let mut function = Function::default();
        // The registers that hold a known constant.
        let mut values = [None::<u64>; 33];
        let Some(first) = self.index_of(range.start) else { return function };
        let mut since_release = u32::MAX;
        for (index, &address) in self.addresses.iter().enumerate().skip(first) {
            let op = self.slots[index].op;
            if !range.contains(&address) || op.kind == Kind::BadTarget {
                break;
            }
            let sum = values[op.rs1 as usize].map(|base| base.wrapping_add_signed(op.imm.into()));
            let change = stack_change(op, values[op.rs2 as usize]);
            function.is_dynamic |= change.is_none();
            function.frame += change.unwrap_or(0).min(0).unsigned_abs();
            since_release = if change > Some(0) { 0 } else { since_release.saturating_add(1) };
            // A jump through a register while the frame is still allocated is assumed to be a
            // `switch`.
            let is_released = function.frame == 0 || since_release < 4;
            match (op.kind, sum) {
                _ if op.jumps_directly() => {
                    let target = self.addresses[index.wrapping_add_signed(op.imm as isize)];
                    if op.kind == Kind::Call || !range.contains(&target) {
                        function.calls.push(Call {
                            callee: target,
                            is_tail: op.kind == Kind::Jal && is_released,
                        });
                    }
                }
                (Kind::CallRegister | Kind::Jalr, Some(target)) => function
                    .calls
                    .push(Call { callee: target, is_tail: op.kind == Kind::Jalr && is_released }),
                (Kind::CallRegister, None) => function.calls_pointer = true,
                (Kind::Jalr, None) => function.calls_pointer |= is_released,
                (Kind::Addi, Some(constant)) => constants.push(constant),
                _ => {}
            }
            if !op.is_branch() && !matches!(op.access(), Some((crate::Access::Store, _))) {
                values[op.rd as usize] = match op.kind {
                    Kind::Lui => Some(op.imm as u64),
                    Kind::Auipc => Some(address.wrapping_add_signed(op.imm.into())),
                    Kind::Addi | Kind::Addiw if op.rs1 == 0 => Some(op.imm as u64),
                    Kind::Addi | Kind::Addiw => sum,
                    _ => None,
                };
            }
        }
        function
    }
}

/// What `op` adds to the stack pointer, if that can be known.
fn stack_change(op: Op, operand: Option<u64>) -> Option<i64> {
    match op.kind {
        Kind::AddiSp if op.rs1 == SP => Some(op.imm.into()),
        Kind::SubSp if op.rs1 == SP => operand.map(|bytes| (bytes as i64).wrapping_neg()),
        Kind::AddSp if op.rs1 == SP => operand.map(|bytes| bytes as i64),
        // Restoring `sp` from the frame pointer never makes the stack deeper.
        Kind::AddiSp if op.rs1 == 8 => Some(0),
        Kind::AddiSp | Kind::AddSp | Kind::SubSp => None,
        _ => Some(0),
    }
}

impl Analysis {
    /// Adds `pending` and all that they call directly to `reached`. Returns whether any calls through a pointer.
    fn mark(&self, mut pending: Vec<u64>, how: Reach, reached: &mut BTreeMap<u64, Reach>) -> bool {
        let mut calls_pointer = false;
        while let Some(address) = pending.pop() {
            if let Some(function) = self.functions.get(&address)
                && !reached.contains_key(&address)
            {
                reached.insert(address, how);
                calls_pointer |= function.calls_pointer;
                pending.extend(function.calls.iter().map(|call| call.callee));
            }
        }
        calls_pointer
    }

    fn follow(&mut self, address: u64, by_pointer: bool) -> StackUse {
        let mut deepest = StackUse { bytes: 0, chain: Vec::new(), certainty: Certainty::Bound };
        if let Some(at) = self.path.iter().position(|&(caller, _)| caller == address) {
            let is_certain =
                !by_pointer && self.path[at + 1..].iter().all(|&(_, guessed)| !guessed);
            let certainty = if is_certain {
                Certainty::Recursive(address)
            } else {
                Certainty::Indirect(address)
            };
            return StackUse { certainty, ..deepest };
        }
        if let Some(known) = self.known.get(&address) {
            return known.clone();
        }
        let Some(function) = self.functions.get(&address) else { return deepest };
        let mut certainty = match function {
            Function { is_dynamic: true, .. } => Certainty::Dynamic(address),
            Function { calls_pointer: true, .. } => Certainty::Indirect(address),
            _ => Certainty::Bound,
        };
        let guesses = self.address_taken.iter().filter(|_| function.calls_pointer);
        let callees: Vec<_> = (function.calls.iter().map(|&call| (call, false)))
            .chain(guesses.map(|&callee| (Call { callee, is_tail: false }, true)))
            .collect();
        let frame = function.frame;
        deepest.bytes = frame;
        self.path.push((address, by_pointer));
        for (Call { callee, is_tail }, is_guess) in callees {
            let mut found = self.follow(callee, is_guess);
            if !is_guess {
                certainty = certainty.max(found.certainty);
            }
            found.bytes += if is_tail { 0 } else { frame };
            if found.bytes > deepest.bytes {
                deepest = found;
            }
        }
        self.path.pop();
        deepest.chain.insert(0, address);
        deepest.certainty = certainty;
        self.known.insert(address, deepest.clone());
        deepest
    }
}
