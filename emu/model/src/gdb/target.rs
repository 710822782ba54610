//! The device as GDB sees it: each job is a thread.

use std::sync::Arc;

use dpa_linker::Image;
use dpa_rv64::{Protection, Shared};
use gdbstub::common::{Signal, Tid};
use gdbstub::stub::MultiThreadStopReason as Reason;
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::multithread::*;
use gdbstub::target::ext::breakpoints::{
    Breakpoints, BreakpointsOps, SwBreakpoint, SwBreakpointOps,
};
use gdbstub::target::ext::exec_file::ExecFileOps;
use gdbstub::target::ext::host_io::HostIoOps;
use gdbstub::target::ext::thread_extra_info::{ThreadExtraInfo, ThreadExtraInfoOps};
use gdbstub::target::{Target, TargetError, TargetResult};
use gdbstub_arch::riscv::Riscv64;
use gdbstub_arch::riscv::reg::RiscvCoreRegs;

use super::files::copy_part;
use crate::dpa::Program;
use crate::exec::{Debugger, Halt, Job};
use crate::state::take_turn;

/// GDB needs a thread even when no kernel runs. No job has this number.
const DEVICE: Tid = Tid::MIN;

type Outcome<T = ()> = Result<T, &'static str>;

pub(super) struct Device {
    pub image: Arc<Image>,
    /// The thread that GDB last named in a request to go on.
    named: Option<u64>,
}

fn thread(number: u64) -> Tid {
    Tid::new(number as usize).unwrap_or(DEVICE)
}

pub(super) fn reason(halt: Halt) -> Reason<u64> {
    let (tid, signal) = match halt {
        Halt::Breakpoint(number) => return Reason::SwBreak(thread(number)),
        Halt::Stepped(number) => (thread(number), Signal::SIGTRAP),
        Halt::Fault(number) => (thread(number), Signal::SIGSEGV),
        Halt::NoJob => (DEVICE, Signal::SIGTRAP),
    };
    Reason::SignalWithThread { tid, signal }
}

pub(super) fn interruption(job: Option<u64>) -> Reason<u64> {
    Reason::SignalWithThread { tid: job.map_or(DEVICE, thread), signal: Signal::SIGINT }
}

fn with_job<T>(tid: Tid, call: impl FnOnce(&mut Job) -> T) -> Option<T> {
    take_turn().jobs_mut().find(|job| thread(job.number()) == tid).map(call)
}

fn with_debugger<T>(call: impl FnOnce(&mut Debugger) -> T) -> Outcome<T> {
    take_turn().debugger.as_mut().map(call).ok_or("there is no debugger")
}

impl Device {
    pub fn new(image: Arc<Image>) -> Self {
        Self { image, named: None }
    }

    /// Gives `call` bytes of the thread's context, or else of the first context.
    fn with_bytes<T>(
        tid: Tid,
        (address, len): (u64, usize),
        protection: Protection,
        call: impl FnOnce(&Program, Shared<'_>) -> T,
    ) -> Option<T> {
        let program = with_job(tid, |job| job.program().clone()).or_else(|| {
            let state = take_turn();
            state.dpas.iter().find_map(|(id, _)| Some(state.process(id).ok()?.program.clone()))
        })?;
        program.memory.bytes(address, len as u64, protection).map(|bytes| call(&program, bytes))
    }
}

impl Target for Device {
    type Arch = Riscv64;
    type Error = &'static str;

    fn base_ops(&mut self) -> BaseOps<'_, Riscv64, &'static str> {
        BaseOps::MultiThread(self)
    }

    fn support_breakpoints(&mut self) -> Option<BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_exec_file(&mut self) -> Option<ExecFileOps<'_, Self>> {
        Some(self)
    }

    fn support_host_io(&mut self) -> Option<HostIoOps<'_, Self>> {
        Some(self)
    }
}

impl MultiThreadBase for Device {
    fn read_registers(
        &mut self,
        registers: &mut RiscvCoreRegs<u64>,
        tid: Tid,
    ) -> TargetResult<(), Self> {
        *registers = RiscvCoreRegs::default();
        with_job(tid, |job| (registers.x, registers.pc) = job.registers());
        Ok(())
    }

    fn write_registers(
        &mut self,
        registers: &RiscvCoreRegs<u64>,
        tid: Tid,
    ) -> TargetResult<(), Self> {
        with_job(tid, |job| job.set_registers(&registers.x, registers.pc))
            .flatten()
            .ok_or(TargetError::NonFatal)
    }

    fn read_addrs(&mut self, address: u64, data: &mut [u8], tid: Tid) -> TargetResult<usize, Self> {
        // GDB reads ahead, past the end of an allocation.
        let lens: Vec<_> =
            std::iter::successors(Some(data.len()), |len| (*len > 1).then_some(len / 2)).collect();
        let read = |&len: &usize| {
            Self::with_bytes(tid, (address, len), Protection::Read, |_, bytes| {
                bytes.read(&mut data[..len])
            })
            .is_some()
        };
        lens.into_iter().find(read).ok_or(TargetError::NonFatal)
    }

    fn write_addrs(&mut self, address: u64, data: &[u8], tid: Tid) -> TargetResult<(), Self> {
        let write = |program: &Program, bytes: Shared<'_>| {
            program.note_written(address, data.len() as u64);
            bytes.write(data);
        };
        Self::with_bytes(tid, (address, data.len()), Protection::ReadWrite, write)
            .ok_or(TargetError::NonFatal)
    }

    fn list_active_threads(&mut self, each: &mut dyn FnMut(Tid)) -> Outcome {
        let jobs: Vec<_> = take_turn().jobs_mut().map(|job| thread(job.number())).collect();
        [DEVICE].into_iter().chain(jobs).for_each(each);
        Ok(())
    }

    fn support_resume(&mut self) -> Option<MultiThreadResumeOps<'_, Self>> {
        Some(self)
    }

    fn support_thread_extra_info(&mut self) -> Option<ThreadExtraInfoOps<'_, Self>> {
        Some(self)
    }
}

impl ThreadExtraInfo for Device {
    fn thread_extra_info(&self, tid: Tid, buffer: &mut [u8]) -> Outcome<usize> {
        let name = with_job(tid, |job| job.name()).unwrap_or("the device".into());
        Ok(copy_part(name.as_bytes(), 0, buffer.len(), buffer))
    }
}

impl MultiThreadResume for Device {
    fn resume(&mut self) -> Outcome {
        let mut state = take_turn();
        let stepping = state.debugger.as_ref().and_then(|debugger| debugger.stepping);
        // What has no instructions has stepped at once.
        let is_void =
            stepping.is_some_and(|number| state.jobs_mut().all(|job| job.number() != number));
        state.set_halt(is_void.then_some(Halt::NoJob));
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> Outcome {
        self.named = None;
        with_debugger(|debugger| debugger.stepping = None)
    }

    fn set_resume_action_continue(&mut self, tid: Tid, _: Option<Signal>) -> Outcome {
        self.named = Some(tid.get() as u64);
        Ok(())
    }

    fn support_single_step(&mut self) -> Option<MultiThreadSingleStepOps<'_, Self>> {
        Some(self)
    }

    fn support_scheduler_locking(&mut self) -> Option<MultiThreadSchedulerLockingOps<'_, Self>> {
        Some(self)
    }
}

impl MultiThreadSingleStep for Device {
    fn set_resume_action_step(&mut self, tid: Tid, _: Option<Signal>) -> Outcome {
        with_debugger(|debugger| debugger.stepping = Some(tid.get() as u64))
    }
}

impl MultiThreadSchedulerLocking for Device {
    /// The thread goes first. Were it to run alone, one that waits for another would wait for ever.
    fn set_resume_action_scheduler_lock(&mut self) -> Outcome {
        with_debugger(|debugger| debugger.favoured = self.named.or(debugger.favoured))
    }
}

impl Breakpoints for Device {
    fn support_sw_breakpoint(&mut self) -> Option<SwBreakpointOps<'_, Self>> {
        Some(self)
    }
}

impl SwBreakpoint for Device {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        with_debugger(|debugger| debugger.breakpoints.insert(address))
            .map(|_| true)
            .map_err(TargetError::Fatal)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        with_debugger(|debugger| debugger.breakpoints.remove(&address)).map_err(TargetError::Fatal)
    }
}
