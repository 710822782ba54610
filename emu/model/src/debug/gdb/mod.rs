//! `DPA_EMU_GDB`: a server for GDB's remote protocol, on the loopback interface.

mod target;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use dpa_linker::Image;
use gdbstub::common::Signal;
use gdbstub::conn::ConnectionExt;
use gdbstub::stub::run_blocking::{BlockingEventLoop, Event, WaitForStopReasonError};
use gdbstub::stub::{DisconnectReason, GdbStub, MultiThreadStopReason};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use self::target::{Always, DEVICE, Device, thread};
use super::debugger::{Debugger, Halt};
use super::{split, tools};
use crate::base::{self, ErrorKind::BadConfig, lock::CHANGED, os, report};
use crate::device::{lock_state, run_pending};

/// How long the kernels wait for GDB to come. It may still come later.
const ATTACH_TIMEOUT: Timespec = Timespec { tv_sec: 300, tv_nsec: 0 };
/// How often a running device is checked for GDB's Ctrl-C.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

type StopReason = MultiThreadStopReason<u64>;
type WaitResult = Result<Event<StopReason>, WaitForStopReasonError<Infallible, io::Error>>;

/// Holds every kernel back until GDB has connected and lets them go.
pub(super) fn listen(debugger: &mut Debugger, port: u16, image: Arc<Image>) -> base::Result<()> {
    let refuse = |error| error!(BadConfig, "DPA_EMU_GDB: cannot listen on port {port}: {error}");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(refuse)?;
    let address = listener.local_addr().map_err(refuse)?;
    let served = image.clone();
    os::spawn("dpa-emu-gdb".into(), move || serve(&listener, &served))?;
    debugger.image = Some(image);
    debugger.set_halt(Some(Halt::NoJob));
    let command = format!("gdb-multiarch -ex 'target remote {address}'");
    report::print("gdb", format_args!("the kernels wait for: {command}"));
    Ok(())
}

fn serve(listener: &TcpListener, image: &Arc<Image>) {
    if poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&ATTACH_TIMEOUT)) != Ok(1) {
        let seconds = ATTACH_TIMEOUT.tv_sec;
        report::print("gdb", format_args!("nobody has come in {seconds} s, so the kernels go on"));
        tools(&mut lock_state()).debugger.set_halt(None);
    }
    for stream in listener.incoming().map_while(io::Result::ok) {
        set_attached(true);
        let mut device = Device { image: image.clone(), named: None };
        match GdbStub::new(stream).run_blocking::<Device>(&mut device) {
            Ok(DisconnectReason::Kill) => {
                let mut state = lock_state();
                for id in state.core.dpa.dpa_ids() {
                    state.core.dpa.end_context(id, "GDB has killed the kernels".into());
                }
                run_pending(&mut state);
            }
            Ok(_) => {}
            Err(error) => report::print("gdb", format_args!("the session has ended: {error}")),
        }
        set_attached(false);
    }
}

/// Begins or ends a session, with no breakpoints. It begins with the device stopped.
fn set_attached(is_attached: bool) {
    let mut state = lock_state();
    let (tools, core) = split(&mut state);
    let Debugger { image, overflow, .. } = std::mem::take(&mut tools.debugger);
    tools.debugger = Debugger { image, overflow, is_attached, ..Debugger::default() };
    tools.debugger.set_halt(is_attached.then_some(Halt::NoJob));
    core.dpa.debugger_takes_overflow = is_attached;
}

fn stop_reason(halt: Halt) -> StopReason {
    let (tid, signal) = match halt {
        Halt::Breakpoint(number) => return StopReason::SwBreak(thread(number)),
        Halt::Watchpoint(number, kind, addr) => {
            return StopReason::Watch { tid: thread(number), kind, addr };
        }
        Halt::Stepped(number) => (thread(number), Signal::SIGTRAP),
        Halt::Fault(number) => (thread(number), Signal::SIGSEGV),
        Halt::NoJob => (DEVICE, Signal::SIGTRAP),
    };
    StopReason::SignalWithThread { tid, signal }
}

impl BlockingEventLoop for Device {
    type Target = Self;
    type Connection = TcpStream;
    type StopReason = StopReason;

    fn wait_for_stop_reason(_: &mut Self, stream: &mut TcpStream) -> WaitResult {
        loop {
            let mut state = lock_state();
            if tools(&mut state).debugger.halt.is_none() {
                CHANGED.wait_for(&mut state, POLL_INTERVAL);
            }
            if let Some(halt) = tools(&mut state).debugger.halt {
                return Ok(Event::TargetStopped(stop_reason(halt)));
            }
            drop(state);
            let ready = poll(&mut [PollFd::new(stream, PollFlags::IN)], Some(&Timespec::default()));
            if ready == Ok(1) {
                let byte = stream.set_nonblocking(false).and_then(|()| stream.read());
                return byte.map(Event::IncomingData).map_err(WaitForStopReasonError::Connection);
            }
        }
    }

    fn on_interrupt(_: &mut Self) -> Always<Option<StopReason>> {
        let mut state = lock_state();
        tools(&mut state).debugger.set_halt(Some(Halt::NoJob));
        let tid = state.core.dpa.jobs_mut().next().map_or(DEVICE, |job| thread(job.context.number));
        Ok(Some(StopReason::SignalWithThread { tid, signal: Signal::SIGINT }))
    }
}
