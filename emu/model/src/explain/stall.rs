//! Notices that the host waits while nothing moves.

use std::collections::HashSet;
use std::time::Duration;

use super::verdict::pass_judgement;
use super::waits::Waits;
use super::{Awaited, blame, is_strict};
use crate::dpa::HEAP;
use crate::state::{Guard, take_turn};
use crate::{Result, State, os, settings};

const LONGEST_TICK: Duration = Duration::from_millis(250);
/// A loop that only polls may count its turns. One that changes more than that is computing.
const VALUES_OF_A_COMPUTATION: usize = 2;
const MOST_VALUES_KEPT: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Stall {
    pub(super) waits: Waits,
    /// The report of the stall that the device is in.
    report: Option<String>,
    is_watched: bool,
}

struct Monitor {
    limit: Duration,
    /// The limit, in ticks.
    period: u64,
    progress: u64,
    /// The ticks since anything moved, and those in a row in which that looked like a stall.
    quiet: u64,
    suspect: u64,
    /// What the polling jobs' variables have held since then.
    values: HashSet<(u64, usize, u64)>,
}

impl State {
    /// Makes sure that the monitor runs.
    pub(crate) fn watch_for_stalls(&mut self) -> Result<()> {
        self.stall.waits.main_uses_device |= os::thread_id() as u32 == std::process::id();
        if !self.stall.is_watched {
            let limit = settings()?.stall;
            let tick = (limit / 8).clamp(Duration::from_millis(1), LONGEST_TICK);
            let period = limit.div_duration_f64(tick).ceil() as u64;
            let mut monitor = Monitor {
                limit,
                period,
                progress: 0,
                quiet: 0,
                suspect: 0,
                values: HashSet::new(),
            };
            os::spawn("dpa-emu-stall".into(), move || {
                loop {
                    std::thread::sleep(tick);
                    monitor.look(&mut take_turn());
                }
            })?;
            self.stall.is_watched = true;
        }
        Ok(())
    }

    /// The report of the stall that the device is in, if it is in one.
    pub fn stall_report(&self) -> Option<&str> {
        self.stall.report.as_deref()
    }
}

impl Monitor {
    fn look(&mut self, state: &mut Guard) {
        let before = std::mem::replace(&mut self.progress, state.scheduler.progress);
        let has_moved = before != self.progress || state.is_halted();
        state.stall.waits.age(has_moved, self.period.max(8));
        if has_moved {
            self.values.clear();
        }
        if has_moved || self.is_computing(state) {
            (self.quiet, self.suspect, state.stall.report) = (0, 0, None);
            return;
        }
        self.quiet += 1;
        if self.quiet == 4 {
            // The program may be killed in a hang that is no stall.
            state.save_trace();
        }
        let waits = state.stall.waits.long(self.period).filter(|wait| state.is_real(wait));
        let awaited: Vec<_> = waits.map(|wait| wait.awaited).collect();
        let is_stuck = self.quiet >= self.period
            && !awaited.is_empty()
            && state.scheduler.only_polls()
            && !state.peer_may_help(awaited.iter().any(|it| matches!(it, Awaited::Heap(..))))
            && {
                // A thread that waits for the lock would seem blocked for good.
                let roll = state.roll();
                !Guard::unlocked(state, || roll.has_helper())
                    && state.scheduler.progress == self.progress
            };
        self.suspect = if is_stuck { self.suspect + 1 } else { 0 };
        // The first look may have caught a thread between two things.
        if self.suspect == 2 && state.stall.report.is_none() {
            self.report(state, &awaited);
        } else if self.suspect > 2 + self.period {
            // It has not even seen that its contexts have ended.
            pass_judgement();
        }
    }

    fn is_computing(&mut self, state: &State) -> bool {
        if self.values.len() > MOST_VALUES_KEPT {
            self.values.clear();
        }
        let is_first_look = self.values.is_empty();
        let news = state.scheduler.jobs().map(|job| {
            let values = job.reachable_words().into_iter().enumerate();
            let news =
                values.filter(|&(place, value)| self.values.insert((job.number(), place, value)));
            // A pointer that moves on through the heap is no count.
            news.map(|(_, value)| if HEAP.contains(&value) { VALUES_OF_A_COMPUTATION } else { 1 })
                .sum::<usize>()
        });
        news.max() >= Some(VALUES_OF_A_COMPUTATION) && !is_first_look
    }

    fn report(&self, state: &mut State, awaited: &[Awaited]) {
        let contexts: Vec<_> = state.dpas.iter().map(|(id, _)| id).collect();
        // A fault has been explained already, and is reason enough.
        if !contexts.is_empty() && contexts.iter().all(|&id| state.check_alive(id).is_err()) {
            return;
        }
        let report = format!("nothing has moved for {:?}. {}", self.limit, state.picture(awaited));
        blame("stall", &report);
        if is_strict() {
            contexts.into_iter().for_each(|id| drop(state.end_quietly(id, &report)));
        }
        state.stall.report = Some(report);
    }
}
