//! Decides which job runs next, on which host thread, and what becomes of it after its turn.
//!
//! Worker 0 runs every job that has just been woken, so threads that wake each other stay on one
//! core and never contend for the lock. The others only help with jobs that outlast a time slice.

use std::sync::Arc;

use parking_lot::Condvar;

use super::*;

/// Worker 0 gives a busy job a slice after this many ready ones, so that neither kind starves.
const READY_STREAK: u32 = 256;
/// After this many empty polls, and one of each job, worker 0 sleeps until something changes.
const POLLS_BEFORE_SLEEP: usize = 4096;

#[derive(Default)]
struct Worker {
    wake: Arc<Condvar>,
    asleep: bool,
    /// The base context and the kind of the job that the worker is running.
    running: Option<(Id<Dpa>, JobKind)>,
    /// The running job is to be dropped.
    cancelled: bool,
}

#[derive(Default)]
pub struct Scheduler {
    /// Jobs that were woken, or that yielded.
    ready: VecDeque<Box<Job>>,
    /// Jobs that used up a slice.
    busy: VecDeque<Box<Job>>,
    workers: Vec<Worker>,
    /// The turns in a row that ended in an empty poll while nothing changed.
    idle_turns: usize,
    /// Grows whenever anything happens that is more than an empty poll.
    progress: u64,
    most_workers: usize,
    /// Starts the host thread of the worker with this number.
    spawn_worker: Option<fn(usize) -> Result<()>>,
    /// How many ready jobs worker 0 has run since its last busy one.
    streak: u32,
    /// How many workers are running a job that has been cancelled.
    cancelled: usize,
}

impl Scheduler {
    /// Makes sure that there is a worker.
    pub fn start(&mut self, most_workers: usize, spawn: fn(usize) -> Result<()>) -> Result<()> {
        (self.most_workers, self.spawn_worker) = (most_workers, Some(spawn));
        if self.workers.is_empty() { self.add_worker() } else { Ok(()) }
    }

    fn add_worker(&mut self) -> Result<()> {
        self.spawn_worker.map_or(Ok(()), |spawn| spawn(self.workers.len()))?;
        self.workers.push(Worker::default());
        Ok(())
    }

    #[inline(always)]
    pub fn progress(&self) -> u64 {
        self.progress
    }

    /// Something has happened, though nothing that a polling job could be waiting for.
    #[inline(always)]
    pub fn count_progress(&mut self) {
        self.progress += 1;
    }

    #[inline(always)]
    fn wake(worker: &mut Worker) {
        if std::mem::take(&mut worker.asleep) {
            worker.wake.notify_one();
        }
    }

    #[inline(always)]
    pub fn make_ready(&mut self, job: Box<Job>) {
        self.ready.push_back(job);
        self.wake_first_worker();
    }

    #[inline(always)]
    pub fn wake_first_worker(&mut self) {
        if let [first, ..] = &mut self.workers[..] {
            Self::wake(first);
        }
    }

    /// Something has changed that a polling job may be waiting for.
    #[inline(always)]
    pub fn note_progress(&mut self) {
        (self.idle_turns, self.progress) = (0, self.progress + 1);
        if !self.ready.is_empty() {
            self.wake_first_worker();
        }
    }

    #[inline(always)]
    pub fn next(&mut self, worker: usize) -> Option<Box<Job>> {
        let is_ready_due = self.busy.is_empty() || self.streak < READY_STREAK;
        let from_ready = worker == 0 && !self.ready.is_empty() && is_ready_due;
        let job = if from_ready { self.ready.pop_front() } else { self.busy.pop_front() }?;
        if worker == 0 {
            self.streak = if from_ready { self.streak.saturating_add(1) } else { 0 };
        }
        self.workers[worker].running = Some(job.identity());
        if !self.busy.is_empty() {
            self.wake_another_worker();
        }
        Some(job)
    }

    /// Gives the one worker of an instrumented run the job at this place among the ready ones.
    pub fn take_ready(&mut self, place: usize) -> Option<Box<Job>> {
        let job = self.ready.remove(place)?;
        self.workers[0].running = Some(job.identity());
        Some(job)
    }

    /// Makes the busy jobs ready too, and gives them all, for a seed or a debugger to choose from.
    pub fn all_ready(&mut self) -> &mut VecDeque<Box<Job>> {
        self.ready.append(&mut self.busy);
        &mut self.ready
    }

    #[inline(always)]
    pub fn ready_len(&self) -> usize {
        self.ready.len()
    }

    /// Whether the job that a worker is running must change nothing more.
    #[inline(always)]
    pub fn is_cancelled(&self, worker: usize) -> bool {
        self.is_cancelling() && self.workers[worker].cancelled
    }

    /// Notes that a worker has left its job. Returns that job's base context, unless it was cancelled.
    #[inline(always)]
    pub fn leave_job(&mut self, worker: usize) -> Option<Id<Dpa>> {
        let Worker { running, cancelled, .. } = &mut self.workers[worker];
        let (base, _) = running.take()?;
        if std::mem::take(cancelled) {
            self.cancelled -= 1;
            return None;
        }
        Some(base)
    }

    /// Counts a turn that has ended. Queues the job if it can go on, and otherwise gives it back.
    #[inline(always)]
    fn requeue(&mut self, mut job: Box<Job>, stop: Stop) -> Option<Box<Job>> {
        match stop {
            Stop::Polled => self.idle_turns += 1,
            Stop::Interrupted => {}
            Stop::Yielded => self.idle_turns = 0,
            _ => (self.idle_turns, self.progress) = (0, self.progress + 1),
        }
        match stop {
            Stop::Preempted => self.busy.push_back(job),
            Stop::Interrupted => self.ready.push_front(job),
            Stop::Polled | Stop::Yielded => {
                job.context.polled_at = self.progress;
                self.make_ready(job);
            }
            _ => return Some(job),
        }
        None
    }

    /// Whether the jobs have only polled for so long that worker 0 should sleep. Resets the count.
    #[inline(always)]
    pub fn take_idleness(&mut self) -> bool {
        let is_idle =
            self.busy.is_empty() && self.idle_turns > POLLS_BEFORE_SLEEP + self.ready.len();
        if is_idle {
            self.idle_turns = 0;
        }
        is_idle
    }

    /// Notes whether a worker sleeps, and gives the condition variable to sleep on.
    pub fn set_asleep(&mut self, worker: usize, is_asleep: bool) -> Arc<Condvar> {
        self.workers[worker].asleep = is_asleep;
        self.workers[worker].wake.clone()
    }

    pub fn ready_jobs_mut(&mut self) -> impl Iterator<Item = &mut Box<Job>> {
        self.ready.iter_mut()
    }

    /// The jobs that could run.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.ready.iter().chain(&self.busy).map(|job| &**job)
    }

    /// Whether each job that could run has polled since the last progress.
    pub fn only_polls(&self) -> bool {
        self.workers.iter().all(|worker| worker.running.is_none())
            && self.jobs().all(|job| job.context.polled_at == self.progress)
    }

    pub fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.busy.is_empty()
    }

    fn wake_another_worker(&mut self) {
        if let Some(worker) = self.workers.iter_mut().find(|worker| worker.asleep) {
            Self::wake(worker);
        } else if self.workers.len() < self.most_workers && self.add_worker().is_err() {
            // The workers that there are will get through it all.
            self.most_workers = self.workers.len();
        }
    }

    /// Whether a job that was cancelled is still executing.
    #[inline(always)]
    pub fn is_cancelling(&self) -> bool {
        self.cancelled > 0
    }
}

impl Accelerator {
    /// Ends the context of a job that has done something wrong.
    #[cold]
    pub fn fault(&mut self, job: Box<Job>, why: &str) {
        self.end_context(job.context.base, job.report(" faulted", why));
    }

    /// Counts the instructions `retired` in a turn. Gives the job back, unless it was cancelled meanwhile.
    #[inline(always)]
    pub fn leave_job(&mut self, worker: usize, job: Box<Job>, retired: u64) -> Option<Box<Job>> {
        if let Some(process) = self.dpas.process_of(job.context.base) {
            process.instructions += retired;
        }
        if self.scheduler.leave_job(worker).is_some() {
            return Some(job);
        }
        self.recycle(job);
        CHANGED.notify_all();
        None
    }

    /// Queues, blocks or ends a job that has not faulted, as `stop` says.
    #[inline(always)]
    pub fn end_turn(&mut self, job: Box<Job>, stop: Stop) {
        let Some(mut job) = self.scheduler.requeue(job, stop) else { return };
        if stop != Stop::Wait {
            return self.end_job(job, stop);
        }
        // The time that it is blocked must not count as running.
        job.context.clock_reads.count = 0;
        let (id, condition) = job.context.awaited.expect("a job that waits leaves the event");
        match self.events.started(id) {
            Ok(event) if condition.holds(event.value) => self.scheduler.make_ready(job),
            Ok(event) => event.waiters.push((condition, Waiter::Job(job))),
            Err(error) => self.fault(job, &error.to_string()),
        }
    }

    #[inline(always)]
    fn end_job(&mut self, mut job: Box<Job>, stop: Stop) {
        if let Some(site) = job.context.window.dirty_store() {
            let (name, at) = (job.name(), self.at_line(job.context.base, site));
            finding!("{name} wrote to host memory{at} with no write-back, so the writes are lost");
        }
        let (kind, site) = (job.context.start.kind, job.context.site);
        let result = job.hart.registers.arguments()[0];
        if let (JobKind::Thread(_), Stop::Returned) = (kind, stop) {
            let (name, at) = (job.name(), job.place());
            finding!(
                "{name} returned at {at} without rescheduling or finishing, so it is finished"
            );
        }
        self.recycle(job);
        match (kind, stop) {
            (JobKind::Thread(id), Stop::Rescheduled) => self.reschedule(id, false, site),
            (JobKind::Thread(id), Stop::Retriggered) => self.reschedule(id, true, site),
            (JobKind::Thread(id), _) => self.finish(id, site),
            (JobKind::Launch(id), _) => self.launch_thread_returned(id),
            (JobKind::Rpc(id), _) => self.rpc_returned(id, result),
        }
    }

    /// Every job that is between two turns.
    pub fn jobs_mut(&mut self) -> impl Iterator<Item = &mut Job> {
        let waiters = self.events.values_mut().flat_map(|event| &mut event.waiters);
        let blocked = waiters.filter_map(|(_, waiter)| match waiter {
            Waiter::Job(job) => Some(job),
            _ => None,
        });
        let Scheduler { ready, busy, .. } = &mut self.scheduler;
        ready.iter_mut().chain(busy).chain(blocked).map(|job| &mut **job)
    }

    /// Drops each job whose base context and kind `doomed` picks, wherever it is.
    pub(super) fn cancel(&mut self, doomed: impl Fn(Id<Dpa>, JobKind) -> bool) {
        let is_doomed = |(base, kind)| doomed(base, kind);
        let mut dropped = Vec::new();
        for queue in [&mut self.scheduler.ready, &mut self.scheduler.busy] {
            for job in std::mem::take(queue) {
                if is_doomed(job.identity()) { dropped.push(job) } else { queue.push_back(job) }
            }
        }
        for event in self.events.values_mut() {
            let picks =
                |waiter: &Waiter| matches!(waiter, Waiter::Job(job) if is_doomed(job.identity()));
            for (_, waiter) in event.waiters.extract_if(.., |(_, waiter)| picks(waiter)) {
                if let Waiter::Job(job) = waiter {
                    dropped.push(job)
                }
            }
        }
        dropped.into_iter().for_each(|job| self.recycle(job));
        for worker in self.scheduler.workers.iter_mut().filter(|worker| !worker.cancelled) {
            worker.cancelled = worker.running.is_some_and(is_doomed);
            self.scheduler.cancelled += usize::from(worker.cancelled);
        }
    }
}
