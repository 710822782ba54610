//! Compiles code to the host's instructions, a function at a time.
//!
//! Compiled code handles only the cases that succeed. For anything else, such as an access that
//! fails its bounds check, it takes a side exit just before that instruction, and the interpreter
//! takes over. So every trap is raised by the interpreter.
//!
//! A RISC-V compiler has optimised the code already, so this one only allocates registers. It is
//! quick enough to run on the thread that needs its output, and small enough to build in seconds.
#![allow(unsafe_code, reason = "running machine code that was made here")]

mod allocate;
mod assembler;
mod cache;
mod emit;
mod executable;
mod helpers;
mod listing;
mod loops;
mod region;
mod tlb;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use self::cache::CodeCache;
use self::helpers::{Frame, Helper, HostCalls};
use crate::memory::TABLE_SIZE;
use crate::{Code, Env, Exit, Hart, Memory, Observation, interpret};

/// `run` compiles nothing until so many instructions have been interpreted, so that a short program pays nothing.
const WARM_UP: u64 = 1 << 17;
/// Starting a run counts as so many instructions.
const RUN_START_WEIGHT: u64 = 64;
/// After the warm-up, code is compiled when it has been reached this often.
const PATIENCE: u8 = 8;

/// Takes the hart, the host's address of the guest's address 0, the fuel and an entry point. Returns a
/// packed `Status`.
type Trampoline = unsafe extern "C" fn(*mut Hart, *mut u8, i64, usize) -> u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    /// For [`Hart::run`].
    Plain,
    /// For [`Hart::run_observed`].
    Observed,
}

/// Why compiled code has returned.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    /// The next instruction has no compiled code, or the fuel has run out.
    Dispatch,
    /// The next instruction must be interpreted.
    SideExit,
    /// A host call has returned `Flow::Pause`.
    Paused,
    /// The outermost function has returned.
    Returned,
}

impl Status {
    /// One word, with the index of the next instruction.
    fn pack(self, next: usize) -> u64 {
        (next as u64) << 2 | self as u64
    }

    #[inline(always)]
    fn unpack(packed: u64) -> (Self, usize) {
        let all = [Self::Dispatch, Self::SideExit, Self::Paused, Self::Returned];
        (all[packed as usize & 3], packed as usize >> 2)
    }
}

/// What compiled code shares with its caller, through the hart.
#[derive(Debug, Default)]
pub(crate) struct JitState {
    /// The fuel that was left when compiled code returned.
    fuel: i64,
    /// The address of the `Frame` that the helpers need.
    frame: usize,
    host_calls: Option<&'static HostCalls>,
    /// The helper that serves a miss of the TLB.
    cache_line: Option<Helper>,
    /// The helper that shows an access to the observer.
    observe: Option<Helper>,
    /// Holds a scratch register for a few instructions.
    saved: u64,
    /// The address of the store that asks for a line. Looking that up would be a chain of three loads.
    access_site: u64,
    tlb: tlb::Tlb,
}

impl JitState {
    /// Prepares for a run with any `Env`.
    #[inline(always)]
    pub fn prepare_for_any_env(&mut self) {
        self.host_calls = Some(&helpers::ANY_HOST_CALLS);
        self.cache_line = Some(helpers::cache_line);
    }

    /// Prepares for a run whose `Env` must be an `E`, since the helpers cast it to that type.
    #[inline(always)]
    pub fn prepare_for<E: Env>(&mut self) {
        self.host_calls = Some(const { &helpers::host_calls_of::<E>() });
        self.cache_line = Some(helpers::cache_line_of::<E>);
    }
}

pub(crate) struct Jit {
    /// Each is made when it is first needed.
    plain: OnceLock<Option<CodeCache>>,
    observed: OnceLock<Option<CodeCache>>,
    /// How much of the warm-up is left.
    warm_up: AtomicU64,
    patience: u8,
    /// For each instruction, whether it has accessed an address with the top bit set.
    is_external: Box<[AtomicBool]>,
}

impl std::fmt::Debug for Jit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} compiled regions", self.compiled())
    }
}

impl Jit {
    pub fn new(code: &Code, is_eager: bool) -> Self {
        Self {
            plain: OnceLock::new(),
            observed: OnceLock::new(),
            warm_up: AtomicU64::new(if is_eager { 0 } else { WARM_UP }),
            patience: if is_eager { 0 } else { PATIENCE },
            is_external: code.slots.iter().map(|_| AtomicBool::new(false)).collect(),
        }
    }

    pub fn compiled(&self) -> usize {
        [&self.plain, &self.observed]
            .into_iter()
            .flat_map(OnceLock::get)
            .flatten()
            .map(CodeCache::len)
            .sum()
    }

    /// Has the instruction at `index` compiled with a look-up in the TLB from now on.
    #[inline]
    pub fn note_external_access(&self, index: usize) {
        if !self.is_external[index].load(Relaxed) {
            self.is_external[index].store(true, Relaxed);
            self.plain.get().into_iter().flatten().for_each(|cache| cache.invalidate(index));
        }
    }

    /// The hart's [`JitState`] must have been prepared for `env`.
    #[inline(always)]
    pub fn run(
        &self,
        hart: &mut Hart,
        code: &Code,
        memory: &Memory,
        env: &mut dyn Env,
        fuel: u64,
    ) -> Exit {
        let fuel = fuel.clamp(1, i64::MAX as u64 / 2);
        let end = hart.retired.saturating_add(fuel);
        let mut frame = Frame { code, memory, env, panic: None };
        let mut status = Status::Dispatch;
        if let Some(Some(cache)) = self.plain.get()
            && let Some(entry) = cache.entry(code, hart.next)
        {
            status = enter(cache, entry, hart, &mut frame, fuel);
        }
        match status {
            // The fast path: a short run that ends in a host call.
            Status::Paused => Exit::Paused,
            _ => self.run_loop(hart, &mut frame, end, status),
        }
    }

    /// Alternates between compiled code and the interpreter until `hart.retired` reaches `end`.
    /// `status` is how compiled code last exited.
    #[inline(never)]
    fn run_loop(
        &self,
        hart: &mut Hart,
        frame: &mut Frame<'_, dyn Env + '_>,
        end: u64,
        mut status: Status,
    ) -> Exit {
        let Frame { code, memory, .. } = *frame;
        if let warm_up @ 1.. = self.warm_up.load(Relaxed) {
            let before = hart.retired;
            let exit = interpret::run(hart, code, memory, frame.env, warm_up.min(end - before));
            // A count that is lost to a race only delays the compiler.
            let work = hart.retired - before + RUN_START_WEIGHT;
            self.warm_up.fetch_min(warm_up.saturating_sub(work), Relaxed);
            if exit != Exit::OutOfFuel || hart.retired >= end {
                return exit;
            }
        }
        let Some(cache) = self.plain.get_or_init(|| CodeCache::new(code, Mode::Plain)) else {
            return interpret::run(hart, code, memory, frame.env, end - hart.retired);
        };
        let is_external = &|index: usize| self.is_external[index].load(Relaxed);
        loop {
            let entry = match status {
                Status::Paused => return Exit::Paused,
                Status::Returned => return Exit::Returned,
                Status::SideExit => None,
                Status::Dispatch if hart.retired >= end => return Exit::OutOfFuel,
                Status::Dispatch => cache
                    .entry(code, hart.next)
                    .or_else(|| cache.miss(code, hart.next, self.patience, is_external)),
            };
            status = match entry {
                Some(entry) => enter(cache, entry, hart, frame, end - hart.retired),
                // Interpret up to the next taken jump, whose target is a good place for an entry point.
                None => match interpret::run(hart, code, memory, frame.env, 1) {
                    Exit::OutOfFuel => Status::Dispatch,
                    exit => return exit,
                },
            };
        }
    }

    /// See [`Hart::run_observed`].
    #[inline]
    pub fn run_observed<O: FnMut(Observation) -> bool>(
        &self,
        hart: &mut Hart,
        code: &Code,
        memory: &Memory,
        observer: &mut O,
        fuel: u64,
    ) {
        let Some(cache) = self.observed.get_or_init(|| CodeCache::new(code, Mode::Observed)) else {
            return;
        };
        let end = hart.retired.saturating_add(fuel.min(i64::MAX as u64 / 2));
        let mut frame = Frame { code, memory, env: observer, panic: None };
        hart.jit.observe = Some(helpers::observe::<O>);
        while hart.retired < end
            && let Some(entry) = cache
                .entry(code, hart.next)
                .or_else(|| cache.miss(code, hart.next, self.patience, &|_| false))
            && enter(cache, entry, hart, &mut frame, end - hart.retired) == Status::Dispatch
        {
        }
    }
}

/// Runs the machine code at `entry`. `cache` must be that of `frame.code`, in the mode that suits `E`.
#[inline(always)]
fn enter<E: ?Sized>(
    cache: &CodeCache,
    entry: usize,
    hart: &mut Hart,
    frame: &mut Frame<'_, E>,
    fuel: u64,
) -> Status {
    let memory = frame.memory.view().start().wrapping_add(2 * TABLE_SIZE);
    hart.jit.frame = std::ptr::from_mut(frame).expose_provenance();
    // SAFETY: the code was made for this `Code`, and lives as long. It touches the hart, guest memory
    // where the tables allow, and the lines in the TLB. Its helpers find the frame, which outlives the call.
    let packed = unsafe { (cache.trampoline)(hart, memory, fuel as i64, entry) };
    hart.jit.tlb.flush();
    let status;
    (status, hart.next) = Status::unpack(packed);
    hart.retired += (fuel as i64 - hart.jit.fuel) as u64;
    if let Some(panic) = frame.panic.take() {
        std::panic::resume_unwind(panic);
    }
    status
}
