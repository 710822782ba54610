//! The time that a job would have taken on a card, while its instructions are checked here.
//!
//! A job that computes is charged one cycle for each instruction, and the rest of its turn is left out
//! of the device's clock. A job that waits would wait just as long on a card, with an execution unit of
//! its own, so it is charged all the time since its last turn. While another job computes, that job sets
//! the pace, and the turns of those that wait are left out too.

use std::time::{Duration, Instant};

use dpa_rv64::{Access, Observation, Ordering};

use super::idioms::Idioms;
use super::step::Step;
use crate::base::clock;
use crate::dpa::{Job, Stop};
use crate::exec::CYCLES_PER_10_NS;

/// A job counts as waiting for so many instructions after a sign of that.
const LONGEST_WAIT_LOOP: u64 = 256;

/// How many words one loop may test.
const MOST_SPINS: usize = 4;

/// A load that a job repeats until the word changes.
#[derive(Clone, Copy, Default)]
struct Spin {
    site: u64,
    address: u64,
    /// How often in a row it has come round with nothing done.
    rounds: u32,
    /// The job's count of stores when the load last ran, and its registers if that was a repetition.
    stores: u64,
    registers: Option<[u64; 32]>,
}

impl Spin {
    #[inline(always)]
    fn is_repeated(&self, address: u64, stores: u64) -> bool {
        self.address == address && stores - self.stores <= 1
    }
}

#[derive(Default)]
pub(super) struct Activity {
    spins: Vec<Spin>,
    /// Counts the job's stores. One outside the stack counts as two.
    stores: u64,
    last_pc: u64,
    /// The job's count of instructions at its last sign of waiting.
    waited_at: Option<u64>,
    /// The device's time at the end of its last turn.
    last_turn: Option<Instant>,
    /// How many turns of computing all jobs had taken by then.
    computing_turns_seen: u64,
}

impl Activity {
    /// Follows a step. Returns how often in a row its load has come round with nothing done.
    #[inline]
    pub fn observe(&mut self, idioms: &mut Idioms, job: &Job, step: &Step) -> u32 {
        self.stores += u64::from(step.stores_to_stack);
        let rounds = match step.access {
            Some(access) if access.access == Access::Store => {
                self.stores += 2;
                0
            }
            Some(access) if idioms.at(&job.program, step.pc).is_spin => {
                self.come_round(job, step.pc, access.address)
            }
            _ => 0,
        };
        let jumps_to_itself = std::mem::replace(&mut self.last_pc, step.pc) == step.pc;
        if rounds > 0 || jumps_to_itself || step.ordering == Some(Ordering::Clock) {
            self.waited_at = Some(job.hart.retired());
        }
        rounds
    }

    /// Whether a load that could spin may have come round with nothing done. Only [`observe`](Self::observe) can tell.
    #[inline(always)]
    pub fn may_be_idle(&self, load: &Observation) -> bool {
        self.spins
            .iter()
            .any(|spin| spin.site == load.site && spin.is_repeated(load.address, self.stores))
    }

    /// Follows an access of compiled code. If it `could_spin`, it must not be one that [may be idle](Self::may_be_idle).
    #[inline(always)]
    pub fn observe_compiled(&mut self, seen: &Observation, is_on_stack: bool, could_spin: bool) {
        if seen.access == Access::Store {
            self.stores += if is_on_stack { 1 } else { 2 };
        } else if could_spin {
            self.repetition(seen.site, seen.address);
        }
    }

    /// The record of the load at `site`, if that repeats itself with at most one store between.
    /// Otherwise it starts the record anew.
    fn repetition(&mut self, site: u64, address: u64) -> Option<&mut Spin> {
        let place = self.spins.iter().position(|spin| spin.site == site).unwrap_or_else(|| {
            self.spins.truncate(MOST_SPINS - 1);
            self.spins.insert(0, Spin { site, ..Spin::default() });
            0
        });
        let spin = &mut self.spins[place];
        if spin.is_repeated(address, self.stores) {
            return Some(spin);
        }
        (spin.address, spin.stores, spin.registers, spin.rounds) = (address, self.stores, None, 0);
        None
    }

    /// A wait may change one variable, a counter. A loop that changes more is computing.
    fn come_round(&mut self, job: &Job, site: u64, address: u64) -> u32 {
        let (stores, registers) = (self.stores, job.hart.registers.all());
        let Some(spin) = self.repetition(site, address) else { return 0 };
        let changes =
            |old: &[u64; 32]| old.iter().zip(registers).filter(|(old, new)| old != new).count();
        let is_idle = spin.registers.as_ref().is_some_and(|old| changes(old) <= 1);
        spin.rounds = if is_idle { spin.rounds.saturating_add(1) } else { 0 };
        (spin.stores, spin.registers) = (stores, registers.first_chunk().copied());
        spin.rounds
    }

    /// Notes that compiled code has run since the last step.
    pub fn forget_last_step(&mut self) {
        self.last_pc = 0;
    }

    /// Ends a turn of `instructions` that began at `began`. Returns what the job is to be charged, and
    /// whether it was waiting. `computing_turns` counts the turns of all jobs that were not.
    pub fn end_turn(
        &mut self,
        job: &Job,
        stop: Stop,
        instructions: u64,
        began: Instant,
        computing_turns: &mut u64,
    ) -> (Duration, bool) {
        let is_short_poll =
            matches!(stop, Stop::Polled | Stop::Yielded) && instructions < LONGEST_WAIT_LOOP;
        let is_waiting = is_short_poll
            || self.waited_at.is_some_and(|at| job.hart.retired() - at < LONGEST_WAIT_LOOP);
        let on_card = Duration::from_nanos(instructions * 10 / CYCLES_PER_10_NS);
        if !is_waiting && (instructions >= LONGEST_WAIT_LOOP || stop == Stop::Interrupted) {
            clock::leave_out((clock::now() - began).saturating_sub(on_card));
            *computing_turns += 1;
        } else if is_waiting && self.computing_turns_seen != *computing_turns {
            clock::leave_out(clock::now() - began);
        }
        self.computing_turns_seen = *computing_turns;
        let now = clock::now();
        let since = std::mem::replace(&mut self.last_turn, (stop != Stop::Wait).then_some(now));
        (if is_waiting { now - since.unwrap_or(began) } else { on_card }, is_waiting)
    }
}
