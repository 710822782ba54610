//! Decides which job runs next, and on which host thread.
//!
//! Worker 0 runs every job that has just been woken, so threads that wake each other stay on one
//! core and never contend for the lock. The others only help with jobs that outlast a time slice.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Condvar;

use super::{Job, Origin, worker};
use crate::event::Waiter;
use crate::{Dpa, Id, Result, State, os, settings};

/// Worker 0 gives a busy job a slice after this many ready ones, so that neither kind starves.
const READY_STREAK: u32 = 256;

#[derive(Default)]
pub(super) struct Worker {
    pub wake: Arc<Condvar>,
    pub asleep: bool,
    /// Whose job it is running.
    pub running: Option<(Id<Dpa>, Origin)>,
    /// That job is to be dropped.
    pub cancelled: bool,
}

#[derive(Default)]
pub(crate) struct Scheduler {
    /// Jobs that were woken, or that gave way.
    pub(super) ready: VecDeque<Box<Job>>,
    /// Jobs that used up a slice.
    pub(super) busy: VecDeque<Box<Job>>,
    pub(super) workers: Vec<Worker>,
    /// The turns in a row that ended in an empty poll while nothing changed.
    pub(super) idle_turns: usize,
    /// Grows whenever anything happens that is more than an empty poll.
    pub progress: u64,
    most_workers: usize,
    streak: u32,
}

impl Scheduler {
    /// Makes sure that there is a worker.
    pub fn start(&mut self) -> Result<()> {
        self.most_workers = if settings()?.is_watched() { 1 } else { settings()?.workers };
        if self.workers.is_empty() { self.add_worker() } else { Ok(()) }
    }

    fn add_worker(&mut self) -> Result<()> {
        let (index, watchdog) = (self.workers.len(), settings()?.watchdog);
        os::spawn(format!("dpa-emu-{index}"), move || worker::serve(index, watchdog))?;
        self.workers.push(Worker::default());
        Ok(())
    }

    #[inline(always)]
    fn rouse(worker: &mut Worker) {
        if std::mem::take(&mut worker.asleep) {
            worker.wake.notify_one();
        }
    }

    #[inline(always)]
    pub fn make_ready(&mut self, job: Box<Job>) {
        self.ready.push_back(job);
        self.rouse_first();
    }

    #[inline(always)]
    pub(super) fn rouse_first(&mut self) {
        if let [first, ..] = &mut self.workers[..] {
            Self::rouse(first);
        }
    }

    /// Something has changed that a polling job may be waiting for.
    #[inline(always)]
    pub fn note_progress(&mut self) {
        (self.idle_turns, self.progress) = (0, self.progress + 1);
        if !self.ready.is_empty() {
            self.rouse_first();
        }
    }

    #[inline(always)]
    pub(super) fn next(&mut self, worker: usize) -> Option<Box<Job>> {
        let from_ready = worker == 0
            && !self.ready.is_empty()
            && (self.busy.is_empty() || self.streak < READY_STREAK);
        let job = if from_ready { self.ready.pop_front() } else { self.busy.pop_front() }?;
        if worker == 0 {
            self.streak = if from_ready { self.streak.saturating_add(1) } else { 0 };
        }
        self.workers[worker].running = Some(job.identity());
        if !self.busy.is_empty() {
            self.call_for_help();
        }
        Some(job)
    }

    /// Gives the one worker of a watched device the job at this place among the ready ones.
    pub(super) fn take_ready(&mut self, place: usize) -> Option<Box<Job>> {
        let job = self.ready.remove(place)?;
        self.workers[0].running = Some(job.identity());
        Some(job)
    }

    /// The jobs that could run.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.ready.iter().chain(&self.busy).map(|job| &**job)
    }

    /// Whether each job that could run has looked for news since there last was any.
    pub fn only_polls(&self) -> bool {
        self.workers.iter().all(|worker| worker.running.is_none())
            && self.jobs().all(|job| job.context.polled_at == self.progress)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.busy.is_empty()
    }

    fn call_for_help(&mut self) {
        if let Some(worker) = self.workers.iter_mut().find(|worker| worker.asleep) {
            Self::rouse(worker);
        } else if self.workers.len() < self.most_workers && self.add_worker().is_err() {
            // The workers that there are will get through it all.
            self.most_workers = self.workers.len();
        }
    }

    /// Whether a job that was cancelled is still executing.
    #[inline(always)]
    pub fn is_cancelling(&self) -> bool {
        self.workers.iter().any(|worker| worker.cancelled)
    }
}

impl State {
    /// Drops each job whose base context and origin `doomed` picks, wherever it is.
    pub(crate) fn cancel(&mut self, doomed: impl Fn(Id<Dpa>, Origin) -> bool) {
        let is_doomed = |(base, origin)| doomed(base, origin);
        let mut dropped = Vec::new();
        for queue in [&mut self.scheduler.ready, &mut self.scheduler.busy] {
            let (gone, kept): (VecDeque<_>, _) =
                queue.drain(..).partition(|job| is_doomed(job.identity()));
            dropped.extend(gone);
            *queue = kept;
        }
        for event in self.events.values_mut() {
            let gone = event.waiters.extract_if(
                ..,
                |(_, it)| matches!(it, Waiter::Job(job) if is_doomed(job.identity())),
            );
            dropped.extend(
                gone.filter_map(|(_, it)| if let Waiter::Job(job) = it { Some(job) } else { None }),
            );
        }
        dropped.into_iter().for_each(|job| self.recycle(job));
        for worker in &mut self.scheduler.workers {
            worker.cancelled |= worker.running.is_some_and(is_doomed);
        }
    }
}
