//! A job: one run of an entry, from its first instruction until it returns or reschedules.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use dpa_linker::layout::STACK_SIZE;
use dpa_rv64::{Hart, Protection, Registers, Taint};

use super::calls::{Failure, Stop};
use super::window::Window;
use crate::dpa::{DIRT, Element, HEAP, Process, Program, Rpc, Running};
use crate::{Condition, Dpa, Event, Id, State, Thread};

/// Each stack has an unmapped twin below it. What lies just below the heap counts as the heap's.
pub(super) const STACKS: Range<u64> = 0x9000_0000..HEAP.start - (1 << 20);

/// Who started a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Thread(Id<Thread>),
    Launch(Id<Running>),
    Rpc(Id<Rpc>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Start {
    pub origin: Origin,
    pub entry: usize,
    /// Its rank, and the number of ranks.
    pub place: (u32, u32),
    pub local_storage: u64,
}

/// What the device's functions know of a job.
pub(super) struct Context {
    pub base: Id<Dpa>,
    pub start: Start,
    /// The context whose queues it may use, or null until it selects one.
    pub device: Id<Dpa>,
    /// The last element that it took, so that reading one takes no lock.
    pub element: Option<(u64, Element)>,
    pub window: Window,
    /// Its last error message, which explains a fatal error that follows.
    pub last_error: String,
    pub running_time: Duration,
    /// How many of its last turns were whole slices.
    pub slices: u32,
    pub number: u64,
    /// What goes with the `Stop` of its last turn.
    pub awaited: (Id<Event>, Condition),
    pub failure: Option<Failure>,
    /// Its first argument.
    pub argument: u64,
    /// Where it last called the device, and how many registers that call read.
    pub site: u32,
    pub arguments_read: u8,
    /// The handle at which it last looked in vain, and the scheduler's count of progress then.
    pub polled: u64,
    pub polled_at: u64,
    /// What only a watched device keeps.
    pub watch: Option<Box<Watch>>,
}

#[derive(Default)]
pub(super) struct Watch {
    pub taint: Option<Taint>,
    /// The instructions since its last empty poll.
    pub since_poll: u64,
    /// A debugger has stopped at its fault, which takes effect in its next turn.
    pub was_examined: bool,
    /// The handle of the mmap for which it last took an external pointer.
    pub window_mmap: Option<u32>,
}

impl Context {
    #[cold]
    pub fn fail(&mut self, failure: Failure) -> Stop {
        self.failure = Some(failure);
        Stop::Failed
    }

    pub fn watch(&mut self) -> &mut Watch {
        self.watch.get_or_insert_default()
    }
}

pub(crate) struct Job {
    pub(super) hart: Hart,
    pub(super) context: Context,
    pub(super) program: Arc<Program>,
    pub(super) stack: Range<u64>,
}

/// The stacks of a context. Only a job has one, so a sleeping thread costs next to nothing.
#[derive(Default)]
pub(crate) struct Stacks {
    made: u64,
    #[allow(clippy::vec_box, reason = "jobs move between queues by pointer")]
    idle: Vec<Box<Job>>,
}

impl Stacks {
    #[cold]
    fn make(&mut self, program: &Arc<Program>, base: Id<Dpa>, start: Start) -> Option<Box<Job>> {
        let top = Some(STACKS.start + (self.made + 1) * 2 * STACK_SIZE)
            .filter(|&top| top < STACKS.end)?;
        self.made += 1;
        program.memory.map(top - STACK_SIZE, STACK_SIZE, Protection::ReadWrite).fill(DIRT);
        let context = Context {
            base,
            start,
            device: Id::NULL,
            element: None,
            window: Window::default(),
            last_error: String::new(),
            running_time: Duration::ZERO,
            slices: 0,
            number: 0,
            awaited: (Id::NULL, Condition::Equal(0, 0)),
            failure: None,
            argument: 0,
            site: 0,
            arguments_read: 0,
            polled: 0,
            polled_at: 0,
            watch: None,
        };
        Some(Box::new(Job {
            hart: Hart::default(),
            context,
            program: program.clone(),
            stack: top - STACK_SIZE..top,
        }))
    }
}

impl Job {
    pub(super) fn identity(&self) -> (Id<Dpa>, Origin) {
        (self.context.base, self.context.start.origin)
    }

    #[inline(always)]
    fn enter(&mut self, sp: u64, in_registers: &[u64]) {
        let Self { hart, program, stack, context } = self;
        let entered =
            hart.enter(&program.code, program.entries[context.start.entry], stack.start..sp);
        entered.expect("entries are checked when the image is loaded");
        hart.registers
            .arguments()
            .iter_mut()
            .zip(in_registers)
            .for_each(|(register, value)| *register = *value);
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
        for parameter in &self.program.image.manifest().entries[self.context.start.entry].parameters
        {
            let (words, rest) = packed.split_at(parameter.packed_words());
            // What is larger than two registers goes by reference.
            if words.len() > 2 {
                slots.push(push(words))
            } else {
                slots.extend(words)
            }
            packed = rest;
        }
        let sp = push(slots.get(Registers::ARGUMENTS..).unwrap_or_default());
        self.enter(sp, &slots);
    }
}

impl State {
    /// Queues a run of an entry of `dpa`. Nothing runs on a context that has faulted.
    #[inline(always)]
    pub(crate) fn start_job(&mut self, dpa: Id<Dpa>, start: Start, arguments: &[u64]) {
        let Some(base) = self.dpas.find(dpa).map(|it| it.base.unwrap_or(dpa)) else { return };
        let Some(process @ Process { fault: None, .. }) = self.dpas.process_of(base) else {
            return;
        };
        let stacks = &mut process.stacks;
        let found = match stacks.idle.pop() {
            None => stacks.make(&process.program, base, start),
            idle => idle,
        };
        let Some(mut job) = found else {
            let most = stacks.made;
            return self.end_context(
                base,
                format!("more than {most} kernels and threads were active at once"),
            );
        };
        let context = &mut job.context;
        (context.element, context.running_time) = (None, Duration::ZERO);
        // Field by field, since a copy of what was just written so would stall the processor.
        (context.start.origin, context.start.entry) = (start.origin, start.entry);
        (context.start.place, context.start.local_storage) = (start.place, start.local_storage);
        context.device = if process.extensions == 0 { base } else { Id::NULL };
        context.slices = 0;
        context.last_error.clear();
        (context.argument, context.polled_at) = (arguments.first().copied().unwrap_or(0), 0);
        self.scheduler.progress += 1;
        job.choose_number(self.scheduler.progress);
        if arguments.len() <= 2 {
            job.enter(job.stack.end, arguments)
        } else {
            job.enter_with_stack(arguments)
        }
        self.scheduler.make_ready(job);
    }

    /// Keeps a job's stack for the next.
    #[inline(always)]
    pub(super) fn recycle(&mut self, mut job: Box<Job>) {
        if job.context.watch.is_some() {
            (job.context.watch, job.context.failure) = (None, None);
            self.keep_cached_lines(&mut job.context);
        }
        job.context.window.discard();
        // The context may have been stopped, and even started again, while the job ran.
        if let Some(process) = self.dpas.process_of(job.context.base)
            && Arc::ptr_eq(&process.program, &job.program)
        {
            process.stacks.idle.push(job);
        }
    }
}
