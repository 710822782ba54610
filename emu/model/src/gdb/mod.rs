//! `DPA_EMU_GDB`: a server for GDB's remote protocol, on the loopback interface.

mod files;
mod target;

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use dpa_linker::Image;
use gdbstub::conn::ConnectionExt;
use gdbstub::stub::run_blocking::{BlockingEventLoop, Event, WaitForStopReasonError};
use gdbstub::stub::{DisconnectReason, GdbStub, MultiThreadStopReason};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use self::target::Device;
use crate::ErrorKind::BadConfig;
use crate::error::report;
use crate::exec::{Debugger, Halt};
use crate::state::{CHANGED, take_turn};
use crate::{Result, State, os};

/// How long the kernels wait for GDB to come. It may still come later.
const PATIENCE: Timespec = Timespec { tv_sec: 300, tv_nsec: 0 };
/// How often a running device is checked for GDB's Ctrl-C.
const LOOK: Duration = Duration::from_millis(20);

impl State {
    /// Holds every kernel back until GDB has connected and lets them go.
    pub(crate) fn serve_gdb(&mut self, port: u16, image: Arc<Image>) -> Result<()> {
        let refuse = |error| {
            BadConfig.because(format!("DPA_EMU_GDB: cannot listen on port {port}: {error}"))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(refuse)?;
        let address = listener.local_addr().map_err(refuse)?;
        self.debugger = Some(Debugger::new(image.clone()));
        os::spawn("dpa-emu-gdb".into(), move || serve(&listener, &image))?;
        self.set_halt(Some(Halt::NoJob));
        report(
            "gdb",
            format_args!("the kernels wait for: gdb-multiarch -ex 'target remote {address}'"),
        );
        Ok(())
    }
}

fn serve(listener: &TcpListener, image: &Arc<Image>) {
    if poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&PATIENCE)) != Ok(1) {
        report(
            "gdb",
            format_args!("nobody has come in {} s, so the kernels go on", PATIENCE.tv_sec),
        );
        take_turn().set_halt(None);
    }
    for stream in listener.incoming().map_while(io::Result::ok) {
        attach(image, true);
        let outcome = GdbStub::new(stream).run_blocking::<Session>(&mut Device::new(image.clone()));
        match outcome {
            Ok(DisconnectReason::Kill) => {
                let mut state = take_turn();
                let contexts: Vec<_> = state.dpas.iter().map(|(id, _)| id).collect();
                contexts
                    .into_iter()
                    .for_each(|id| state.end_context(id, "GDB has killed the kernels".into()));
            }
            Ok(_) => {}
            Err(error) => report("gdb", format_args!("the session has ended: {error}")),
        }
        attach(image, false);
    }
}

/// Begins or ends a session, with no breakpoints. It begins with the device stopped.
fn attach(image: &Arc<Image>, is_attached: bool) {
    let mut state = take_turn();
    let overflow = state.debugger.take().and_then(|debugger| debugger.overflow);
    state.debugger = Some(Debugger { is_attached, overflow, ..Debugger::new(image.clone()) });
    state.set_halt(is_attached.then_some(Halt::NoJob));
}

struct Session;

impl BlockingEventLoop for Session {
    type Target = Device;
    type Connection = TcpStream;
    type StopReason = MultiThreadStopReason<u64>;

    fn wait_for_stop_reason(
        _: &mut Device,
        stream: &mut TcpStream,
    ) -> std::result::Result<Event<Self::StopReason>, WaitForStopReasonError<&'static str, io::Error>>
    {
        loop {
            let mut state = take_turn();
            if !state.is_halted() {
                CHANGED.wait_for(&mut state, LOOK);
            }
            if let Some(halt) = state.debugger.as_ref().and_then(|debugger| debugger.halt) {
                return Ok(Event::TargetStopped(target::reason(halt)));
            }
            drop(state);
            if poll(&mut [PollFd::new(stream, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
            {
                stream.set_nonblocking(false).map_err(WaitForStopReasonError::Connection)?;
                return stream
                    .read()
                    .map(Event::IncomingData)
                    .map_err(WaitForStopReasonError::Connection);
            }
        }
    }

    fn on_interrupt(_: &mut Device) -> std::result::Result<Option<Self::StopReason>, &'static str> {
        let mut state = take_turn();
        state.set_halt(Some(Halt::NoJob));
        Ok(Some(target::interruption(state.jobs_mut().next().map(|job| job.number()))))
    }
}
