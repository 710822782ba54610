//! Compiles hot code with Cranelift.
//!
//! Compiled code handles only the cases that succeed. For anything else, such as an access that
//! fails its bounds check, it takes a side exit just before that instruction, and the interpreter
//! takes over. So every trap is raised by the interpreter.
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
use self::machine::{ExecutableCode, Machine};
use self::region::{Listing, Region};
use crate::{Code, Env, Exit, Hart, Memory, interpret};

/// The interpreter checks for compiled code after this many instructions. Each check is also a
/// profiling sample, which adds to the hotness of the current instruction.
const SAMPLE_INTERVAL: u64 = 1024;
/// The sampling interval just after compiled code has exited, when more compiled code is likely to
/// be near.
const SHORT_SAMPLE_INTERVAL: u64 = 32;
/// Starting a run adds this much hotness to its first instruction.
const RUN_START_WEIGHT: u32 = 64;
/// Compiling costs as much as interpreting a few hundred thousand instructions.
const HOT_THRESHOLD: u32 = 1 << 17;
/// At a page or two each, this bounds the memory for machine code.
const MAX_REGIONS: usize = 1 << 14;

/// Why compiled code has returned. The hart is at the next instruction to run.
#[derive(Clone, Copy)]
enum Status {
    /// The next instruction has no compiled code, or the fuel has run out.
    Dispatch = 0,
    /// The next instruction must be interpreted.
    SideExit = 1,
    /// A host call has returned `Flow::Pause`.
    Paused = 2,
    /// The outermost function has returned.
    Returned = 3,
}

/// What the compiling thread shares with the harts.
struct Shared {
    listing: Listing,
    /// For each half-word, the machine code that begins there, or 0.
    entries: Box<[AtomicUsize]>,
    regions: Mutex<Vec<ExecutableCode>>,
    /// One region is compiled at a time, since it may cover the next hot instruction too.
    is_compiling: AtomicBool,
}

pub(crate) struct Jit {
    shared: Arc<Shared>,
    hotness: Box<[AtomicU32]>,
    /// A cache of `Shared::entries` by instruction index, which saves two look-ups in each run.
    entry_cache: Box<[AtomicUsize]>,
    is_eager: bool,
}

impl std::fmt::Debug for Jit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} compiled regions", self.compiled())
    }
}

impl Shared {
    /// Compiles the region at `start`. If the system forbids executable memory, or there are too
    /// many regions, `is_compiling` stays set, which turns the compiler off for good.
    fn compile(&self, start: usize) -> Option<()> {
        let machine = Machine::get()?;
        self.regions.lock().ok().filter(|regions| regions.len() < MAX_REGIONS).map(drop)?;
        let region = Region::find(&self.listing, start);
        let outcome = region.map_or(Some(()), |region| {
            let text = machine.compile(|builder| emit::region(builder, machine, self, &region))?;
            let address = text.address();
            self.regions.lock().ok()?.push(text);
            self.entry(start).map(|entry| entry.store(address, Release))
        });
        self.is_compiling.store(false, Release);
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
            regions: Mutex::default(),
            is_compiling: AtomicBool::new(false),
        });
        Self {
            shared,
            entry_cache: code.slots.iter().map(|_| AtomicUsize::new(0)).collect(),
            hotness: code.slots.iter().map(|_| AtomicU32::new(0)).collect(),
            is_eager,
        }
    }

    pub fn compiled(&self) -> usize {
        self.shared.regions.lock().map_or(0, |regions| regions.len())
    }

    /// Adds `work` to the hotness of the instruction at `index`, and starts to compile once it is
    /// hot.
    #[inline]
    fn profile(&self, index: usize, work: u32) {
        // Counts that are lost to a race only delay the compiler.
        let hotness = self.hotness[index].load(Relaxed);
        if hotness < HOT_THRESHOLD && !self.is_eager {
            self.hotness[index].store(hotness + work, Relaxed);
        } else if hotness != u32::MAX && !self.shared.is_compiling.load(Relaxed) {
            self.begin_compiling(index);
        }
    }

    #[cold]
    fn begin_compiling(&self, index: usize) {
        if self.shared.is_compiling.swap(true, Acquire) {
            return;
        }
        self.hotness[index].store(u32::MAX, Relaxed);
        let shared = self.shared.clone();
        if self.is_eager {
            shared.compile(index).expect("the eager engine must be able to compile");
        } else {
            // If no thread can be started, the interpreter keeps running everything.
            std::thread::Builder::new()
                .name("rv64-compiler".into())
                .spawn(move || shared.compile(index))
                .ok();
        }
    }

    #[inline(always)]
    fn code_at(&self, index: usize) -> usize {
        let cached = self.entry_cache[index].load(Acquire);
        if cached != 0 {
            return cached;
        }
        let found = self.shared.entry(index).map_or(0, |entry| entry.load(Acquire));
        if found != 0 {
            self.entry_cache[index].store(found, Release);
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
        let end = hart.retired.saturating_add(fuel);
        let mut frame = Frame { code, memory, env, panic: None };
        let status = match self.code_at(hart.next) {
            0 => None,
            entry => Some(enter(entry, hart, &mut frame, fuel as i64)),
        };
        match status {
            // The fast path: a short run that ends in a host call.
            Some(Status::Paused) => Exit::Paused,
            _ => self.run_loop(hart, &mut frame, end, status),
        }
    }

    /// Alternates between compiled code and the interpreter until `hart.retired` reaches `end`.
    /// `status` is how compiled code last exited, if any has run.
    #[inline(never)]
    fn run_loop(
        &self,
        hart: &mut Hart,
        frame: &mut Frame<'_>,
        end: u64,
        mut status: Option<Status>,
    ) -> Exit {
        let interpret = |hart: &mut Hart, frame: &mut Frame<'_>, fuel| {
            interpret::run(hart, frame.code, frame.memory, frame.env, fuel)
        };
        let mut work = RUN_START_WEIGHT;
        loop {
            let exit = match status {
                Some(Status::Paused) => Exit::Paused,
                Some(Status::Returned) => Exit::Returned,
                // Interpret up to the next taken jump, whose target is a good start for a region.
                Some(Status::SideExit) => interpret(hart, frame, 1),
                Some(Status::Dispatch) | None => Exit::OutOfFuel,
            };
            if exit != Exit::OutOfFuel || hart.retired >= end {
                return exit;
            }
            let sample = if self.is_eager {
                1
            } else if status.is_some() {
                SHORT_SAMPLE_INTERVAL
            } else {
                SAMPLE_INTERVAL
            };
            if self.code_at(hart.next) == 0 {
                self.profile(hart.next, work);
            }
            let left = end - hart.retired;
            (work, status) = match self.code_at(hart.next) {
                0 => match interpret(hart, frame, sample.min(left)) {
                    Exit::OutOfFuel => (sample as u32, None),
                    exit => return exit,
                },
                entry => (SAMPLE_INTERVAL as u32, Some(enter(entry, hart, frame, left as i64))),
            };
        }
    }
}

/// Runs the machine code at `entry`, which must be the start of a region compiled for `frame.code`.
#[inline(always)]
fn enter(entry: usize, hart: &mut Hart, frame: &mut Frame<'_>, fuel: i64) -> Status {
    let trampoline = Machine::get().expect("it has compiled the entry").trampoline;
    let memory = frame.memory.view().start();
    hart.jit.frame = std::ptr::from_mut(frame).expose_provenance();
    // SAFETY: the code was made for this `Code`, and lives as long. It touches the hart, and guest
    // memory only where the tables allow. Its helpers find the frame, which outlives the call.
    let status = unsafe { trampoline(hart, memory, fuel, entry) };
    hart.retired += (fuel - hart.jit.fuel) as u64;
    if let Some(panic) = frame.panic.take() {
        std::panic::resume_unwind(panic);
    }
    match status {
        0 => Status::Dispatch,
        1 => Status::SideExit,
        2 => Status::Paused,
        3 => Status::Returned,
        _ => unreachable!("compiled code has returned the unknown status {status}"),
    }
}
