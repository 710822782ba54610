//! The device as GDB sees it: each job is a thread, and the only file is the image's executable.

use std::convert::Infallible;
use std::sync::Arc;

use dpa_linker::Image;
use dpa_rv64::Protection;
use gdbstub::common::{Pid, Signal, Tid};
use gdbstub::target::ext::base::{BaseOps, multithread::*};
use gdbstub::target::ext::{breakpoints::*, exec_file::*, host_io::*, thread_extra_info::*};
use gdbstub::target::{Target, TargetError::NonFatal, TargetResult};
use gdbstub_arch::riscv::{Riscv64, reg::RiscvCoreRegs};

use crate::base::observe::{self, Event, Extent};
use crate::debug::debugger::{Debugger, Halt};
use crate::debug::{split, tools};
use crate::device::lock_state;
use crate::dpa::{Accelerator, Job, Program};

/// GDB needs a thread even when no kernel runs. No job has this number.
pub(super) const DEVICE: Tid = Tid::MIN;
/// GDB fetches the executable by this name, so that nobody has to find it. No other file can be had.
const FILE_NAME: &[u8] = b"/dpa-kernels.elf";

pub(super) type Always<T = ()> = Result<T, Infallible>;
type Reply<T = ()> = TargetResult<T, Device>;
type FileReply<T> = HostIoResult<T, Device>;

/// Writes the methods by which `gdbstub` learns that [`Device`] implements an extension.
macro_rules! extensions {
    ($($method:ident -> $ops:ident),*) => {$(
        fn $method(&mut self) -> Option<$ops<'_, Self>> {
            Some(self)
        }
    )*};
}

pub(super) struct Device {
    pub image: Arc<Image>,
    /// The thread that GDB last named in a request to go on.
    pub named: Option<u64>,
}

pub(super) fn thread(number: u64) -> Tid {
    Tid::new(number as usize).unwrap_or(DEVICE)
}

fn with_job<T>(tid: Tid, call: impl FnOnce(&mut Job) -> T) -> Option<T> {
    lock_state().core.dpa.jobs_mut().find(|job| thread(job.context.number) == tid).map(call)
}

fn with_debugger<T>(call: impl FnOnce(&mut Debugger) -> T) -> T {
    call(&mut tools(&mut lock_state()).debugger)
}

/// The program of the thread's context, or else of the first context, and the raw handle of its heap.
fn program_of(dpa: &mut Accelerator, tid: Tid) -> Option<(&Program, u64)> {
    let job = dpa.jobs_mut().find(|job| thread(job.context.number) == tid);
    let own = job.map(|job| job.context.base);
    let id = own.into_iter().chain(dpa.dpa_ids()).find(|&id| dpa.program(id).is_ok())?;
    Some((dpa.program(id).ok()?, dpa.base_of(id).ok()?.raw()))
}

/// Copies at most `len` bytes from `offset` on, and says how many there were.
fn copy_part(bytes: &[u8], offset: u64, len: usize, buffer: &mut [u8]) -> usize {
    let rest = bytes.get(usize::try_from(offset).unwrap_or(usize::MAX)..).unwrap_or_default();
    let len = len.min(rest.len()).min(buffer.len());
    buffer[..len].copy_from_slice(&rest[..len]);
    len
}

impl Target for Device {
    type Arch = Riscv64;
    type Error = Infallible;

    extensions!(support_breakpoints -> BreakpointsOps);
    extensions!(support_exec_file -> ExecFileOps, support_host_io -> HostIoOps);

    fn base_ops(&mut self) -> BaseOps<'_, Riscv64, Infallible> {
        BaseOps::MultiThread(self)
    }
}

impl MultiThreadBase for Device {
    extensions!(support_resume -> MultiThreadResumeOps);
    extensions!(support_thread_extra_info -> ThreadExtraInfoOps);

    fn read_registers(&mut self, registers: &mut RiscvCoreRegs<u64>, tid: Tid) -> Reply {
        *registers = RiscvCoreRegs::default();
        with_job(tid, |job| {
            registers.x.copy_from_slice(&job.hart.registers.all()[..32]);
            registers.pc = job.hart.pc(&job.program.code);
        });
        Ok(())
    }

    fn write_registers(&mut self, registers: &RiscvCoreRegs<u64>, tid: Tid) -> Reply {
        let set = |job: &mut Job| {
            // Nothing changes if no instruction is at the new `pc`.
            job.hart.jump(&job.program.code, registers.pc).map_err(|_| NonFatal)?;
            job.hart.registers.set_all(&registers.x);
            Ok(())
        };
        with_job(tid, set).ok_or(NonFatal)?
    }

    fn read_addrs(&mut self, address: u64, data: &mut [u8], tid: Tid) -> Reply<usize> {
        let mut state = lock_state();
        let (program, _) = program_of(&mut state.core.dpa, tid).ok_or(NonFatal)?;
        // GDB reads ahead, past the end of an allocation.
        for len in std::iter::successors(Some(data.len()), |len| (*len > 1).then_some(len / 2)) {
            if let Some(bytes) = program.memory.bytes(address, len as u64, Protection::Read) {
                bytes.read(&mut data[..len]);
                return Ok(len);
            }
        }
        Err(NonFatal)
    }

    fn write_addrs(&mut self, address: u64, data: &[u8], tid: Tid) -> Reply {
        let mut state = lock_state();
        let (program, heap) = program_of(&mut state.core.dpa, tid).ok_or(NonFatal)?;
        let len = data.len() as u64;
        program.memory.bytes(address, len, Protection::ReadWrite).ok_or(NonFatal)?.write(data);
        observe::emit(|| Event::Written(Extent::new(heap, address, len)));
        Ok(())
    }

    fn list_active_threads(&mut self, each: &mut dyn FnMut(Tid)) -> Always {
        let mut threads = vec![DEVICE];
        threads.extend(lock_state().core.dpa.jobs_mut().map(|job| thread(job.context.number)));
        threads.into_iter().for_each(each);
        Ok(())
    }
}

impl ThreadExtraInfo for Device {
    fn thread_extra_info(&self, tid: Tid, buffer: &mut [u8]) -> Always<usize> {
        let name = with_job(tid, |job| job.name()).unwrap_or("the device".into());
        Ok(copy_part(name.as_bytes(), 0, buffer.len(), buffer))
    }
}

impl MultiThreadResume for Device {
    extensions!(support_single_step -> MultiThreadSingleStepOps);
    extensions!(support_scheduler_locking -> MultiThreadSchedulerLockingOps);

    fn resume(&mut self) -> Always {
        let mut state = lock_state();
        let (tools, core) = split(&mut state);
        // A step of a thread that is no job ends at once.
        let is_no_job = |number| core.dpa.jobs_mut().all(|job| job.context.number != number);
        let ends_at_once = tools.debugger.stepping.is_some_and(is_no_job);
        tools.debugger.set_halt(ends_at_once.then_some(Halt::NoJob));
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> Always {
        self.named = None;
        with_debugger(|debugger| debugger.stepping = None);
        Ok(())
    }

    fn set_resume_action_continue(&mut self, tid: Tid, _: Option<Signal>) -> Always {
        self.named = Some(tid.get() as u64);
        Ok(())
    }
}

impl MultiThreadSingleStep for Device {
    fn set_resume_action_step(&mut self, tid: Tid, _: Option<Signal>) -> Always {
        with_debugger(|debugger| debugger.stepping = Some(tid.get() as u64));
        Ok(())
    }
}

impl MultiThreadSchedulerLocking for Device {
    /// The thread goes first. Were it to run alone, one that waits for another would wait for ever.
    fn set_resume_action_scheduler_lock(&mut self) -> Always {
        with_debugger(|debugger| debugger.favoured = self.named.or(debugger.favoured));
        Ok(())
    }
}

impl Breakpoints for Device {
    extensions!(support_sw_breakpoint -> SwBreakpointOps, support_hw_watchpoint -> HwWatchpointOps);
}

impl HwWatchpoint for Device {
    fn add_hw_watchpoint(&mut self, address: u64, len: u64, kind: WatchKind) -> Reply<bool> {
        with_debugger(|debugger| {
            debugger.watchpoints.push((address..address.saturating_add(len), kind))
        });
        Ok(true)
    }

    fn remove_hw_watchpoint(&mut self, address: u64, len: u64, kind: WatchKind) -> Reply<bool> {
        let unwanted = (address..address.saturating_add(len), kind);
        with_debugger(|debugger| {
            let place = debugger.watchpoints.iter().position(|known| *known == unwanted);
            Ok(place.map(|place| debugger.watchpoints.remove(place)).is_some())
        })
    }
}

impl SwBreakpoint for Device {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> Reply<bool> {
        with_debugger(|debugger| debugger.breakpoints.insert(address));
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> Reply<bool> {
        Ok(with_debugger(|debugger| debugger.breakpoints.remove(&address)))
    }
}

impl ExecFile for Device {
    fn get_exec_file(&self, _: Option<Pid>, at: u64, len: usize, out: &mut [u8]) -> Reply<usize> {
        Ok(copy_part(FILE_NAME, at, len, out))
    }
}

impl HostIo for Device {
    extensions!(support_open -> HostIoOpenOps, support_close -> HostIoCloseOps);
    extensions!(support_pread -> HostIoPreadOps);
}

impl HostIoOpen for Device {
    fn open(&mut self, name: &[u8], _: HostIoOpenFlags, _: HostIoOpenMode) -> FileReply<u32> {
        if name == FILE_NAME { Ok(0) } else { Err(HostIoError::Errno(HostIoErrno::ENOENT)) }
    }
}

impl HostIoClose for Device {
    fn close(&mut self, _: u32) -> FileReply<()> {
        Ok(())
    }
}

impl HostIoPread for Device {
    fn pread(&mut self, _: u32, len: usize, at: u64, out: &mut [u8]) -> FileReply<usize> {
        Ok(copy_part(self.image.elf(), at, len, out))
    }
}
