//! A running job's device calls, counters and window, and when those take the lock.

use dpa_linker::DeviceCall as Call;
use dpa_rv64::{CachedLine, Counter, Env, EnvEvents, Exit, Flow, RecordedAccess, Registers};
use parking_lot::MutexGuard;

use super::arguments::Arguments;
use super::calls::{Calls, Served, host_memory};
use crate::base::observe::{self, Event};
use crate::base::prelude::*;
use crate::device::{Guard, State, lock_state, run_pending};
use crate::dpa::{Failure, JobContext, Program, Stop, window};

/// The cycle counter follows the host's clock, at a BlueField-3's 1.8 GHz.
pub const CYCLES_PER_10_NS: u64 = 18;

pub struct KernelEnv<'a> {
    calls: Calls<'a>,
    worker: usize,
    /// The lock, if the worker keeps it for this turn.
    held: Option<&'a mut Guard>,
}

type Handler<'a> = fn(&mut KernelEnv<'a>, Call, &mut Registers) -> Flow;

impl<'a> KernelEnv<'a> {
    /// By the number of the call. Each call of a message's path has its own copy of `make`, with the
    /// choices compiled away.
    const HANDLERS: [Handler<'a>; Call::ALL.len()] = {
        let mut handlers = [Self::make_any as Handler<'a>; _];
        macro_rules! with_own_copies {
            ($($hot:ident)*) => {
                $(handlers[Call::$hot as usize] = Self::make_known::<{ Call::$hot as usize }>;)*
            };
        }
        with_own_copies!(DeviceSet GetCompletion Acknowledge Receive Send Arm Reschedule EventAdd EventWait);
        handlers
    };

    #[inline]
    pub fn new(
        context: &'a mut JobContext,
        program: &'a Program,
        worker: usize,
        held: Option<&'a mut Guard>,
    ) -> Self {
        Self { calls: Calls { context, program, stop: Stop::Yielded }, worker, held }
    }

    /// Why the turn has ended, when the hart has returned `exit`.
    #[inline(always)]
    pub fn stop(self, exit: Exit) -> Stop {
        match exit {
            Exit::Returned => Stop::Returned,
            Exit::OutOfFuel => Stop::Preempted,
            Exit::Paused => self.calls.stop,
            Exit::Trap(trap) => self.calls.context.fail(Failure::Trap(trap)),
        }
    }

    /// Runs `call` under the lock, unless the job has been cancelled and must change nothing more.
    #[inline(always)]
    fn locked<T>(
        &mut self,
        call: impl FnOnce(&mut Calls<'a>, &mut State) -> Result<T>,
    ) -> Result<T> {
        match &mut self.held {
            Some(state) if !state.core.dpa.scheduler.is_cancelled(self.worker) => {
                let result = call(&mut self.calls, state);
                run_pending(state);
                result
            }
            _ => self.with_own_lock(call),
        }
    }

    #[inline(never)]
    fn with_own_lock<T>(
        &mut self,
        call: impl FnOnce(&mut Calls<'a>, &mut State) -> Result<T>,
    ) -> Result<T> {
        let state = self.held.is_none().then(lock_state);
        let state = state.filter(|state| !state.core.dpa.scheduler.is_cancelled(self.worker));
        let mut state = state.ok_or_else(|| BadState.because("the job was cancelled"))?;
        let result = call(&mut self.calls, &mut state);
        run_pending(&mut state);
        result
    }

    #[inline(always)]
    fn serve(&mut self, call: Call, args: &mut Arguments<'_>) -> Served {
        if let Call::Log | Call::Printf | Call::Trace | Call::TraceFlush = call {
            // Output can block, and can run the program's own code.
            if self.calls.context.window.has_pins() {
                let _lock = self.held.is_none().then(lock_state);
                self.calls.context.window.unpin();
            }
            return match &mut self.held {
                Some(state) => MutexGuard::unlocked(state, || self.calls.print(call, args)),
                None => self.calls.print(call, args),
            };
        }
        match self.calls.serve_without_lock(call, args) {
            Some(served) => served,
            None => self.locked(
                #[inline(always)]
                |calls, state| calls.serve(state, call, args),
            ),
        }
    }

    #[inline(always)]
    fn make(&mut self, call: Call, registers: &mut Registers) -> Flow {
        let stack = registers.sp();
        let mut args =
            Arguments { registers: registers.arguments(), stack, program: self.calls.program };
        let served = self.serve(call, &mut args);
        self.calls.context.arguments_read = (Registers::ARGUMENTS - args.registers.len()) as u8;
        self.calls.context.update_known_results(call, registers);
        match served {
            Ok(result) => {
                // A poll that finds nothing ends the turn. Only this one says so with a 1.
                registers.arguments()[0] = result.unwrap_or((call == Call::IsConsumerEmpty).into());
                if result.is_some() { Flow::Continue } else { Flow::Pause }
            }
            Err(error) => self.refuse(call.symbol(), error),
        }
    }

    /// With the lock held, which is the usual case, none of `make` has to allow for taking it.
    #[inline]
    fn make_known<const CALL: usize>(&mut self, _: Call, registers: &mut Registers) -> Flow {
        let call = const { &Call::ALL[CALL] };
        match &self.held {
            Some(state) if !state.core.dpa.scheduler.is_cancelled(self.worker) => {
                self.make(*call, registers)
            }
            _ => self.make_any(*call, registers),
        }
    }

    #[inline(never)]
    fn make_any(&mut self, call: Call, registers: &mut Registers) -> Flow {
        self.make(call, registers)
    }

    #[cold]
    fn refuse_unknown(&mut self, number: u16) -> Flow {
        let error = NotSupported.because("only a later dpa-rs has it");
        self.refuse(&format!("device call {number}"), error)
    }

    #[cold]
    fn refuse(&mut self, call: &str, error: Error) -> Flow {
        self.calls.stop = self.calls.context.fail(Failure::Other(format!("{call}: {error}")));
        Flow::Pause
    }

    /// The place of the line at the window address `at`, and whether others may have been evicted
    /// for it. A store gives the address of its instruction.
    #[inline(always)]
    fn fetch_line(&mut self, at: u64, store_site: Option<u32>) -> Option<(usize, bool)> {
        if !window::contains(at) {
            return None;
        }
        if let Some(place) = self.calls.context.window.fetch(at, store_site) {
            return Some((place, false));
        }
        Some((self.prepare_and_fetch(at, store_site)?, true))
    }

    #[cold]
    fn prepare_and_fetch(&mut self, at: u64, store_site: Option<u32>) -> Option<usize> {
        let prepared = self.locked(|Calls { context, .. }, state| {
            context.window.prepare(
                host_memory(&state.core, context.base)?,
                at,
                store_site.is_some(),
            )
        });
        prepared.ok().and_then(|()| self.calls.context.window.fetch(at, store_site))
    }

    /// The cached bytes of host memory at the window address `at`. A store gives the address of its instruction.
    fn through_window(
        &mut self,
        at: u64,
        size: usize,
        store_site: Option<u32>,
    ) -> Option<&mut [u8]> {
        let (place, _) = self.fetch_line(at, store_site)?;
        self.calls.context.window.bytes(place, at, size)
    }
}

impl Env for KernelEnv<'_> {
    #[inline(always)]
    fn call(&mut self, number: u16, site: u64, registers: &mut Registers) -> Flow {
        self.calls.context.site = site as u32;
        match Self::HANDLERS.get(usize::from(number)) {
            Some(handler) => handler(self, Call::ALL[usize::from(number)], registers),
            None => self.refuse_unknown(number),
        }
    }

    fn counter(&mut self, counter: Counter) -> u64 {
        let (nanoseconds, reads) = (clock::nanoseconds(), &mut self.calls.context.clock_reads);
        if reads.count == 0 {
            reads.first = nanoseconds;
        }
        (reads.count, reads.last) = (reads.count + 1, nanoseconds);
        match counter {
            Counter::Cycle => nanoseconds * CYCLES_PER_10_NS / 10,
            Counter::Time => nanoseconds / 1000,
        }
    }

    fn load(&mut self, address: u64, size: usize) -> Option<u64> {
        let mut value = [0; 8];
        value[..size].copy_from_slice(self.through_window(address, size, None)?);
        Some(u64::from_le_bytes(value))
    }

    fn store(&mut self, address: u64, size: usize, value: u64, site: u64) -> Option<()> {
        let cached = self.through_window(address, size, Some(site as u32))?;
        cached.copy_from_slice(&value.to_le_bytes()[..size]);
        Some(())
    }

    #[inline(always)]
    fn cached_line(&mut self, address: u64, store_site: Option<u64>) -> Option<CachedLine<'_>> {
        let (place, has_evicted) = self.fetch_line(address, store_site.map(|site| site as u32))?;
        self.calls.context.window.lend(place, has_evicted)
    }

    fn count_accesses(&mut self, accesses: &[RecordedAccess], counters: &mut [u64]) {
        let Calls { context, program, .. } = &mut self.calls;
        if let (Some(profiling), Some(job)) = (&program.profiling, &mut context.profile) {
            profiling.count_accesses(job, accesses, counters);
        }
    }

    fn take_events(&mut self) -> EnvEvents {
        self.calls.context.window.take_events()
    }

    fn device_fence(&mut self, input: bool, output: bool) {
        if output && self.calls.context.window.is_dirty() {
            let written = self.locked(|Calls { context, .. }, state| {
                let written = context.window.write_back(host_memory(&state.core, context.base)?);
                written
                    .inspect_err(|error| finding!("a write-back to host memory is lost: {error}"))
            });
            written.unwrap_or_else(|_| self.calls.context.window.discard());
        }
        if input {
            self.calls.context.window.invalidate();
            observe::emit(|| Event::WindowInvalidated(self.calls.context.base.raw()));
        }
    }
}
