//! A job: one run of an entry, from its first instruction until it returns or reschedules.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use dpa_linker::layout::STACK_SIZE;
use dpa_rv64::{Hart, Protection, Registers, SpinDetector, Trap, Verdict};

use super::context::Process;
use super::profiling::JobProfile;
use super::window::Window;
use super::*;
use crate::base::AnyCell;

/// Each stack has an unmapped guard of its own size below it. The MiB below the heap counts as the heap's.
pub const STACKS: Range<u64> = 0x9000_0000..HEAP.start - (1 << 20);

/// Who started a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    Thread(Id<Thread>),
    Launch(Id<PendingLaunch>),
    Rpc(Id<Rpc>),
}

impl Default for JobKind {
    fn default() -> Self {
        Self::Rpc(Id::NULL)
    }
}

/// A job's place among the threads of its launch or group.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rank {
    pub index: u32,
    pub count: u32,
}

impl Rank {
    pub const ALONE: Self = Self { index: 0, count: 1 };
}

#[derive(Debug)]
pub enum Failure {
    Trap(Trap),
    Other(String),
}

/// Why a job's turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Returned,
    Preempted,
    /// A seed or a debugger has cut the turn short.
    Interrupted,
    /// The job polled a queue, an event or memory, and may be waiting for a change.
    Polled,
    Yielded,
    /// The job blocks on the sync event in [`JobContext::awaited`].
    Wait,
    Rescheduled,
    Retriggered,
    Finished,
    /// [`JobContext::failure`] has the cause.
    Failed,
}

impl Stop {
    /// Whether the job has come to its proper end.
    pub fn ends_job(self) -> bool {
        matches!(self, Self::Returned | Self::Rescheduled | Self::Retriggered | Self::Finished)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Start {
    pub kind: JobKind,
    pub entry: usize,
    pub rank: Rank,
    pub local_storage: u64,
}

/// How often a job has read the clock, and the first and the last time that it has seen, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct ClockReads {
    pub count: u64,
    pub first: u64,
    pub last: u64,
}

/// What the device's functions know of a job.
#[derive(Default)]
pub struct JobContext {
    pub base: Id<Dpa>,
    pub start: Start,
    /// The context whose queues the job may use, or null until it selects one.
    pub device: Id<Dpa>,
    /// The last element that the job took, so that reading one takes no lock.
    pub element: Option<(u64, Element)>,
    pub window: Window,
    /// The job's last error message, which explains a fatal error that follows.
    pub last_error: String,
    pub running_time: Duration,
    pub clock_reads: ClockReads,
    /// How many of the job's last turns were whole slices.
    pub slices: u32,
    /// The thread id in GDB and in traces: above 1, and the same for each run of a DPA thread.
    pub number: u64,
    /// What the job blocks on after [`Stop::Wait`].
    pub awaited: Option<(Id<Event>, Condition)>,
    pub failure: Option<Failure>,
    /// The entry's first argument.
    pub argument: u64,
    /// Where the job last called the device, and how many registers that call read.
    pub site: u32,
    pub arguments_read: u8,
    /// The handle that the job last polled, and the scheduler's count of progress then.
    pub polled: u64,
    pub polled_at: u64,
    /// The address that the job was spinning on at the end of its last turn.
    pub spins_on: Option<u64>,
    /// Whether it has spun in this run, and so is likely to again.
    pub has_spun: bool,
    /// What `debug` keeps for this run.
    pub debug: AnyCell,
    pub profile: Option<Box<JobProfile>>,
}

impl JobContext {
    #[cold]
    pub fn fail(&mut self, failure: Failure) -> Stop {
        self.failure = Some(failure);
        Stop::Failed
    }
}

pub struct Job {
    pub hart: Hart,
    pub context: JobContext,
    pub program: Arc<Program>,
    pub stack: Range<u64>,
    pub spin: SpinDetector,
}

/// The stacks of a context. Only a job has one, so a sleeping thread costs next to nothing.
#[derive(Default)]
pub(super) struct Stacks {
    made: u64,
    #[allow(clippy::vec_box, reason = "jobs move between queues by pointer")]
    idle: Vec<Box<Job>>,
}

impl Stacks {
    #[cold]
    fn make(&mut self, program: &Arc<Program>, base: Id<Dpa>) -> Option<Box<Job>> {
        let top = STACKS.start + (self.made + 1) * 2 * STACK_SIZE;
        let stack = (top < STACKS.end).then_some(top - STACK_SIZE..top)?;
        self.made += 1;
        program.memory.map(stack.start, STACK_SIZE, Protection::ReadWrite).fill(FRESH_BYTE);
        let context = JobContext { base, ..JobContext::default() };
        Some(Box::new(Job {
            hart: Hart::default(),
            context,
            program: program.clone(),
            stack,
            spin: SpinDetector::default(),
        }))
    }
}

impl Job {
    /// Shows the next instruction to the job's spin detector, and notes a verdict.
    pub fn watch_for_spin(&mut self) -> Verdict {
        let Self { hart, context, program, stack, spin } = self;
        let verdict = spin.observe(hart, &program.code, &program.memory, stack);
        match verdict {
            Verdict::Spins(address) => {
                (context.spins_on, context.has_spun, context.polled) = (Some(address), true, 0)
            }
            Verdict::Works => context.spins_on = None,
            Verdict::Undecided => {}
        }
        verdict
    }

    pub(super) fn identity(&self) -> (Id<Dpa>, JobKind) {
        (self.context.base, self.context.start.kind)
    }

    #[inline(always)]
    fn enter(&mut self, sp: u64, in_registers: &[u64]) {
        let Self { hart, program, stack, context, .. } = self;
        let entry = program.entries[context.start.entry];
        let entered = hart.enter(&program.code, entry, stack.start..sp);
        entered.expect("entries are checked when the image is loaded");
        for (register, value) in hart.registers.arguments().iter_mut().zip(in_registers) {
            *register = *value;
        }
        context.set_known_results(&mut hart.registers);
        if program.profiling.is_some() {
            self.start_profile();
        }
    }

    /// Lays packed arguments out as the RISC-V calling convention does.
    fn enter_with_stack(&mut self, mut packed: &[u64]) {
        let (mut sp, mut slots) = (self.stack.end, Vec::new());
        let mut push = |words: &[u64]| {
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            sp -= (bytes.len() as u64).next_multiple_of(16);
            let room = self.program.memory.bytes(sp, bytes.len() as u64, Protection::ReadWrite);
            room.expect("an image's arguments fit in a stack").write(&bytes);
            sp
        };
        let entry = &self.program.image.manifest().entries[self.context.start.entry];
        for parameter in &entry.parameters {
            let (words, rest) = packed.split_at(parameter.packed_words());
            // What is larger than two registers goes by reference.
            match words.len() {
                ..=2 => slots.extend(words),
                _ => slots.push(push(words)),
            }
            packed = rest;
        }
        let sp = push(slots.get(Registers::ARGUMENTS..).unwrap_or_default());
        self.enter(sp, &slots);
    }
}

impl Accelerator {
    /// Queues a run of an entry of `dpa`. Nothing runs on a context that has faulted.
    #[inline(always)]
    pub(super) fn start_job(&mut self, dpa: Id<Dpa>, start: Start, arguments: &[u64]) {
        let Some(base) = self.dpas.find(dpa).map(|found| found.base.unwrap_or(dpa)) else { return };
        let found = self.dpas.process_of(base);
        let Some(process @ Process { fault: None, .. }) = found else { return };
        let stacks = &mut process.stacks;
        let found = match stacks.idle.pop() {
            None => stacks.make(&process.program, base),
            idle => idle,
        };
        let Some(mut job) = found else {
            let why = format!("more than {} kernels and threads were active at once", stacks.made);
            return self.end_context(base, why);
        };
        let context = &mut job.context;
        (context.element, context.running_time) = (None, Duration::ZERO);
        // Field by field, since a copy of what was just written that way would stall the processor.
        (context.start.kind, context.start.entry) = (start.kind, start.entry);
        (context.start.rank, context.start.local_storage) = (start.rank, start.local_storage);
        context.device = if process.extensions == 0 { base } else { Id::NULL };
        (context.slices, context.clock_reads.count) = (0, 0);
        context.last_error.clear();
        (context.argument, context.polled_at) = (arguments.first().copied().unwrap_or(0), 0);
        self.scheduler.count_progress();
        context.number = match start.kind {
            JobKind::Thread(id) => 2 + id.index() as u64,
            _ => 2 + (1 << 24) + self.scheduler.progress() % (1 << 30),
        };
        match arguments.len() {
            ..=2 => job.enter(job.stack.end, arguments),
            _ => job.enter_with_stack(arguments),
        }
        self.scheduler.make_ready(job);
    }

    /// Keeps a job and its stack for reuse.
    #[inline(always)]
    pub(super) fn recycle(&mut self, mut job: Box<Job>) {
        if !job.context.debug.is_empty() {
            (job.context.debug, job.context.failure) = Default::default();
        }
        if job.context.has_spun {
            (job.context.has_spun, job.context.spins_on) = (false, None);
        }
        job.context.window.reset();
        // The context may have been stopped, and even started again, while the job ran.
        if let Some(process) = self.dpas.process_of(job.context.base)
            && Arc::ptr_eq(&process.program, &job.program)
        {
            process.stacks.idle.push(job);
        }
    }
}
