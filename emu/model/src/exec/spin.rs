//! Gives the turn of a job that spins on memory to the others, one of which it is waiting for.
//!
//! On a card each thread has an execution unit to spin on. Here they share a few cores.

use dpa_rv64::Verdict;

use super::KernelEnv;
use crate::device::Guard;
use crate::dpa::{Job, Stop};

/// A place where jobs only compute is checked ever more rarely, up to this many doublings.
const LONGEST_BACKOFF: u8 = 9;

#[derive(Clone, Copy, Default)]
struct Backoff {
    pc: u64,
    exponent: u8,
    skips_left: u16,
}

/// Remembers where checks have found work, since a check runs slowly.
pub struct SpinChecks([Backoff; 64]);

/// Steps a job until it is known whether it spins. Gives [`Stop::Polled`] if so, and [`Stop::Preempted`] if it can go on.
pub fn check(job: &mut Job, worker: usize, mut held: Option<&mut Guard>) -> Stop {
    job.spin.reset();
    loop {
        match job.watch_for_spin() {
            Verdict::Spins(_) => return Stop::Polled,
            Verdict::Works => return Stop::Preempted,
            Verdict::Undecided => {}
        }
        let Job { hart, context, program, .. } = job;
        let mut env = KernelEnv::new(context, program, worker, held.as_deref_mut());
        if let Some(exit) = hart.step(&program.code, &program.memory, &mut env) {
            let stop = env.stop(exit);
            job.context.spins_on = None;
            return stop;
        }
    }
}

impl SpinChecks {
    pub fn new() -> Self {
        Self([Backoff::default(); _])
    }

    /// As [`check`], unless the job is where checks have lately found work.
    pub fn check_if_due(&mut self, job: &mut Job, worker: usize, held: Option<&mut Guard>) -> Stop {
        let pc = job.hart.pc(&job.program.code);
        let backoff = &mut self.0[pc as usize / 2 % self.0.len()];
        if backoff.pc != pc {
            *backoff = Backoff { pc, ..Backoff::default() };
        } else if backoff.skips_left > 0 {
            backoff.skips_left -= 1;
            return Stop::Preempted;
        }
        let stop = check(job, worker, held);
        backoff.exponent =
            if stop == Stop::Polled { 0 } else { LONGEST_BACKOFF.min(backoff.exponent + 1) };
        backoff.skips_left = (1 << backoff.exponent) / 4;
        stop
    }
}
