//! Compiles hot code with Cranelift.
//!
//! Compiled code does only what succeeds. At anything else, such as an access that its check
//! refuses, it leaves the hart just before that instruction, and the interpreter takes over. So every
//! trap is the interpreter's own.
#![allow(unsafe_code, reason = "running machine code that was made here")]

mod arithmetic;
mod emit;
mod helpers;
mod machine;
mod region;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex};

use self::helpers::Frame;
use self::machine::{Machine, Text};
use self::region::{Listing, Region};
use crate::{Code, Env, Exit, Hart, Memory, interpret};

/// The interpreter looks for compiled code this often, and each look warms the place where it is.
const SAMPLE: u64 = 1024;
/// The same just after compiled code has left, when more of it is likely to be near.
const SHORT_SAMPLE: u64 = 32;
/// A run that begins at a place counts as this many instructions there.
const HEAT_OF_A_START: u32 = 64;
/// Compiling costs as much as interpreting a few hundred thousand instructions.
const HOT: u32 = 1 << 17;
/// At a page or two each, this bounds the memory for machine code.
const MOST_REGIONS: usize = 1 << 14;

/// Why compiled code has come back. The hart is at the next instruction to run.
#[derive(Clone, Copy)]
enum Status {
    /// There is no compiled code there, or no fuel.
    Arrived = 0,
    /// That instruction is for the interpreter.
    Refused = 1,
    /// A host call has asked for it.
    Paused = 2,
    Returned = 3,
}

/// What the compiling thread shares with the harts.
struct Shared {
    listing: Listing,
    /// For each half-word, the machine code that begins there, or 0.
    entries: Box<[AtomicUsize]>,
    texts: Mutex<Vec<Text>>,
    /// One region is compiled at a time, since it may cover the next hot place too.
    is_busy: AtomicBool,
}

pub(crate) struct Jit {
    shared: Arc<Shared>,
    heat: Box<[AtomicU32]>,
    /// The entries again, by instruction, which spares each turn two look-ups.
    known: Box<[AtomicUsize]>,
    is_eager: bool,
}

impl std::fmt::Debug for Jit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} compiled regions", self.compiled())
    }
}

impl Shared {
    /// Where the system forbids new machine code, or there is too much of it, it stays busy for good.
    fn compile(&self, start: usize) -> Option<()> {
        let machine = Machine::get()?;
        self.texts.lock().ok().filter(|texts| texts.len() < MOST_REGIONS).map(drop)?;
        let region = Region::find(&self.listing, start);
        let outcome = region.map_or(Some(()), |region| {
            let text = machine.compile(|builder| emit::region(builder, machine, self, &region))?;
            let address = text.address();
            self.texts.lock().ok()?.push(text);
            self.entry(start).map(|entry| entry.store(address, Release))
        });
        self.is_busy.store(false, Release);
        outcome
    }

    #[inline(always)]
    fn entry(&self, index: usize) -> Option<&AtomicUsize> {
        self.entries.get(*self.listing.halves.get(index)? as usize)
    }
}

impl Jit {
    pub fn new(code: &Code, is_eager: bool) -> Self {
        let listing = Listing::of(code);
        let entries = (0..listing.len_in_halves).map(|_| AtomicUsize::new(0)).collect();
        let shared = Arc::new(Shared {
            listing,
            entries,
            texts: Mutex::default(),
            is_busy: AtomicBool::new(false),
        });
        Self {
            shared,
            known: code.slots.iter().map(|_| AtomicUsize::new(0)).collect(),
            heat: code.slots.iter().map(|_| AtomicU32::new(0)).collect(),
            is_eager,
        }
    }

    pub fn compiled(&self) -> usize {
        self.shared.texts.lock().map_or(0, |texts| texts.len())
    }

    /// Counts interpreted work at `index`, and has it compiled once that is worth it.
    #[inline]
    fn warm(&self, index: usize, work: u32) {
        // Counts that are lost to a race only delay the compiler.
        let heat = self.heat[index].load(Relaxed);
        if heat < HOT && !self.is_eager {
            self.heat[index].store(heat + work, Relaxed);
        } else if heat != u32::MAX && !self.shared.is_busy.load(Relaxed) {
            self.begin_compiling(index);
        }
    }

    #[cold]
    fn begin_compiling(&self, index: usize) {
        if self.shared.is_busy.swap(true, Acquire) {
            return;
        }
        self.heat[index].store(u32::MAX, Relaxed);
        let shared = self.shared.clone();
        if self.is_eager {
            shared.compile(index).expect("the eager engine must be able to compile");
        } else {
            // Without a thread, all stays with the interpreter.
            std::thread::Builder::new()
                .name("rv64-compiler".into())
                .spawn(move || shared.compile(index))
                .ok();
        }
    }

    #[inline(always)]
    fn code_at(&self, index: usize) -> usize {
        let known = self.known[index].load(Acquire);
        if known != 0 {
            return known;
        }
        let found = self.shared.entry(index).map_or(0, |entry| entry.load(Acquire));
        if found != 0 {
            self.known[index].store(found, Release);
        }
        found
    }

    #[inline(always)]
    pub fn run(
        &self,
        hart: &mut Hart,
        code: &Code,
        memory: &Memory,
        env: &mut dyn Env,
        fuel: u64,
    ) -> Exit {
        let fuel = fuel.clamp(1, i64::MAX as u64);
        let (end, mut frame) =
            (hart.retired.saturating_add(fuel), Frame { code, memory, env, panic: None });
        let status = match self.code_at(hart.next) {
            0 => None,
            entry => Some(enter(entry, hart, &mut frame, fuel as i64)),
        };
        match status {
            // The usual way through a short turn.
            Some(Status::Paused) => Exit::Paused,
            _ => self.go_on(hart, &mut frame, end, status),
        }
    }

    /// Runs until the hart's count is `end`, after compiled code has left with `status`, if any has run.
    #[inline(never)]
    fn go_on(
        &self,
        hart: &mut Hart,
        frame: &mut Frame<'_>,
        end: u64,
        mut status: Option<Status>,
    ) -> Exit {
        let interpret = |hart: &mut Hart, frame: &mut Frame<'_>, fuel| {
            interpret::run(hart, frame.code, frame.memory, frame.env, fuel)
        };
        let mut work = HEAT_OF_A_START;
        loop {
            let exit = match status {
                Some(Status::Paused) => Exit::Paused,
                Some(Status::Returned) => Exit::Returned,
                // Up to the next jump that is taken, whose target is a fair place for a region.
                Some(Status::Refused) => interpret(hart, frame, 1),
                Some(Status::Arrived) | None => Exit::OutOfFuel,
            };
            if exit != Exit::OutOfFuel || hart.retired >= end {
                return exit;
            }
            let sample = if self.is_eager {
                1
            } else if status.is_some() {
                SHORT_SAMPLE
            } else {
                SAMPLE
            };
            if self.code_at(hart.next) == 0 {
                self.warm(hart.next, work);
            }
            let left = end - hart.retired;
            (work, status) = match self.code_at(hart.next) {
                0 => match interpret(hart, frame, sample.min(left)) {
                    Exit::OutOfFuel => (sample as u32, None),
                    exit => return exit,
                },
                entry => (SAMPLE as u32, Some(enter(entry, hart, frame, left as i64))),
            };
        }
    }
}

/// Runs the machine code at `entry`, which one of a `Jit`'s regions for `frame.code` begins with.
#[inline(always)]
fn enter(entry: usize, hart: &mut Hart, frame: &mut Frame<'_>, fuel: i64) -> Status {
    let trampoline = Machine::get().expect("it has compiled the entry").trampoline;
    let memory = frame.memory.view().start();
    hart.compiled.1 = std::ptr::from_mut(frame).expose_provenance();
    // SAFETY: the code was made for this `Code`, and lives as long. It touches the hart, and guest
    // memory only where the tables allow. Its helpers find the frame, which outlives the call.
    let status = unsafe { trampoline(hart, memory, fuel, entry) };
    hart.retired += (fuel - hart.compiled.0) as u64;
    if let Some(panic) = frame.panic.take() {
        std::panic::resume_unwind(panic);
    }
    match status {
        0 => Status::Arrived,
        1 => Status::Refused,
        2 => Status::Paused,
        3 => Status::Returned,
        _ => unreachable!("compiled code has returned the unknown status {status}"),
    }
}
