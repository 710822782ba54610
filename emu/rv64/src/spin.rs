//! Tells whether a hart is in a loop that only a change of memory can end.
//!
//! It watches two rounds of the loop. They make a spin if they access the same addresses, compare the
//! same values at each branch, change no shared memory, and change at most one variable, a counter.

use std::ops::Range;

use crate::op::Kind;
use crate::{Access, Code, Effect, Hart, Memory, Protection};

/// The most instructions of one round, and of the way to the first load.
const LONGEST_ROUND: u32 = 512;

/// What the instructions so far have shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Run the next instruction, and ask again.
    Undecided,
    /// The hart spins, and is about to read this address again.
    Spins(u64),
    /// The hart does something else.
    Works,
}

#[derive(Clone, Copy, Debug, Default)]
struct Round {
    length: u32,
    /// A hash of its addresses, and of the operands of its branches.
    hash: u64,
}

/// Watches a hart, an instruction at a time. After a verdict it begins anew.
#[derive(Debug, Default)]
pub struct SpinDetector {
    /// The index of the first load of shared memory, with which each round begins.
    anchor: Option<usize>,
    round: Round,
    first_round: Option<Round>,
    /// The registers at the end of the first round.
    registers: [u64; 32],
    /// The address, the size and the old value of what the last instruction may have written.
    written: Option<(u64, u8, u64)>,
    /// How many stores of the second round have changed the stack.
    stack_changes: u32,
}

fn read(memory: &Memory, address: u64, size: u8) -> Option<u64> {
    let mut value = [0; 8];
    memory.bytes(address, size.into(), Protection::Read)?.read(&mut value[..size.into()]);
    Some(u64::from_le_bytes(value))
}

impl SpinDetector {
    /// Looks at the instruction that `hart` is about to run. Only the hart itself uses `stack`.
    pub fn observe(
        &mut self,
        hart: &Hart,
        code: &Code,
        memory: &Memory,
        stack: &Range<u64>,
    ) -> Verdict {
        let verdict = self.follow(hart, code, memory, stack).unwrap_or(Verdict::Works);
        if verdict != Verdict::Undecided {
            self.reset();
        }
        verdict
    }

    /// Forgets what it has seen.
    pub fn reset(&mut self) {
        (self.anchor, self.first_round, self.written) = (None, None, None);
        (self.round, self.stack_changes) = (Round::default(), 0);
    }

    fn mix(&mut self, value: u64) {
        self.round.hash =
            (self.round.hash.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    /// `None` stands for [`Verdict::Works`].
    fn follow(
        &mut self,
        hart: &Hart,
        code: &Code,
        memory: &Memory,
        stack: &Range<u64>,
    ) -> Option<Verdict> {
        if let Some((address, size, old)) = self.written.take()
            && read(memory, address, size) != Some(old)
        {
            stack.contains(&address).then_some(())?;
            self.stack_changes += u32::from(self.first_round.is_some());
        }
        let op = code.slots[hart.next].op;
        if self.round.length == LONGEST_ROUND
            || matches!(op.kind, Kind::Cycle | Kind::Time | Kind::Instret)
        {
            return None;
        }
        match hart.effect(code) {
            Some(Effect::Call(_)) => return None,
            Some(Effect::Memory { access, address, size, .. }) => {
                let reads_shared = access != Access::Store && !stack.contains(&address);
                if self.anchor == Some(hart.next) {
                    let round = std::mem::take(&mut self.round);
                    if let Some(first) = self.first_round.replace(round) {
                        let changes = self
                            .registers
                            .iter()
                            .zip(hart.registers.all())
                            .filter(|(old, new)| old != new)
                            .count();
                        let is_idle =
                            first.hash == round.hash && changes <= 1 && self.stack_changes <= 1;
                        return is_idle.then_some(Verdict::Spins(address));
                    }
                    self.registers.copy_from_slice(hart.registers.all());
                } else if self.anchor.is_none() && reads_shared {
                    (self.anchor, self.round) = (Some(hart.next), Round::default());
                }
                if access != Access::Load {
                    self.written = Some((address, size, read(memory, address, size)?));
                }
                self.mix(address);
            }
            None if op.is_branch() => {
                [op.rs1, op.rs2]
                    .into_iter()
                    .for_each(|source| self.mix(hart.registers.0[usize::from(source)]));
            }
            None => {}
        }
        self.round.length += 1;
        Some(Verdict::Undecided)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Counter, Env, Flow, Registers};

    const LOAD: u32 = 0x0005_3583; // ld a1, 0(a0)
    const SWAP: u32 = 0x08c5_35af; // amoswap.d a1, a2, (a0)
    const ADD: u32 = 0x00c5_35af; // amoadd.d a1, a2, (a0)
    const STEP: u32 = 0x0085_0513; // addi a0, a0, 8
    const COUNT: u32 = 0x0016_8693; // addi a3, a3, 1
    const GIVE_UP: u32 = 0x0006_8463; // beqz a3, 8
    /// `bnez a1` to 1, 2 and 3 instructions before.
    const BACK: [u32; 3] = [0xfe05_9ee3, 0xfe05_9ce3, 0xfe05_9ae3];
    const FLAG: u64 = 0x1000;

    struct NoEnv;

    impl Env for NoEnv {
        fn call(&mut self, _: u16, _: u64, _: &mut Registers) -> Flow {
            unreachable!("the loops make no calls")
        }

        fn counter(&mut self, _: Counter) -> u64 {
            unreachable!("the loops read no clock")
        }
    }

    fn verdict(words: &[u32]) -> Verdict {
        let code = Code::new(0, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())));
        let (memory, mut hart, mut detector) =
            (Memory::new().unwrap(), Hart::default(), SpinDetector::default());
        memory.map(FLAG, 64, Protection::ReadWrite).write(&[1u64.to_le_bytes(); 8].concat());
        hart.enter(&code, 0, 0..0).unwrap();
        hart.registers.arguments()[..3].copy_from_slice(&[FLAG, 0, 1]);
        loop {
            match detector.observe(&hart, &code, &memory, &(0..0)) {
                Verdict::Undecided => assert_eq!(hart.step(&code, &memory, &mut NoEnv), None),
                verdict => return verdict,
            }
        }
    }

    #[test]
    fn a_loop_spins_only_if_nothing_but_memory_can_end_it() {
        for words in [&[LOAD, BACK[0]][..], &[SWAP, BACK[0]], &[LOAD, COUNT, BACK[1]]] {
            assert_eq!(verdict(words), Verdict::Spins(FLAG), "{words:x?}");
        }
        for words in [&[ADD, BACK[0]][..], &[LOAD, STEP, BACK[1]], &[LOAD, COUNT, GIVE_UP, BACK[2]]]
        {
            assert_eq!(verdict(words), Verdict::Works, "{words:x?}");
        }
    }
}
