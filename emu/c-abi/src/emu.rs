//! `dpa_emu.h`: what only the software device can tell or do.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::{Connection, Dpa, Engine, Id, LogLevel, with};

use crate::argument::{Bytes, Maybe, Out, plain};
use crate::error::c_string;

plain!(c::dpa_emu_log_callback_t);

export! {
    /// The release of DOCA whose ABI the library has.
    fn doca_version_runtime() -> &'static CStr {
        Ok(c::DOCA_VERSION_STRING)
    }

    /// The instructions that a context's kernels have executed.
    fn dpa_emu_instructions(dpa: Id<Dpa>, count: Out<u64>) {
        count.set(with(|state| state.dpa_instructions(dpa))?)
    }

    /// The objects that the program has made and not destroyed.
    fn dpa_emu_live_objects(count: Out<usize>) {
        count.set(with(|state| Ok(state.live_objects()))? + crate::dev::live_lists())
    }

    /// The report of the stall that the device is in, cut to fit.
    fn dpa_emu_stall_report(text: Bytes<c_char>, size: u32) {
        with(|state| {
            let report = state.stall_report().unwrap_or_default();
            text.set_text(size, &report[..report.floor_char_boundary(size.saturating_sub(1) as usize)])
        })
    }

    /// Tells the stall detector that the calling thread only serves other threads.
    fn dpa_emu_mark_service_thread() {
        dpa_emu::mark_service_thread();
        Ok(())
    }

    /// Tells the stall detector that the calling thread sleeps until an engine has an event, or no longer does.
    fn dpa_emu_set_waiting(pe: Maybe<Id<Engine>>) {
        with(|state| state.set_waiting(pe.0))
    }

    /// The nanoseconds for which GDB has stopped the device.
    fn dpa_emu_time_stopped() -> u64 {
        Ok(dpa_emu::time_stopped().as_nanos() as u64)
    }

    /// Gives kernels' messages to a function, on the device's threads, in place of standard output.
    fn dpa_emu_set_log_callback(dpa: Id<Dpa>, callback: c::dpa_emu_log_callback_t) {
        let callback = callback.ok_or_else(|| InvalidValue.because("`callback` is null"))?;
        // SAFETY: the caller vouches for the function, and the text outlives the call.
        let sink = move |level: LogLevel, text: &str| unsafe { callback(level.0, c_string(text).as_ptr()) };
        with(|state| state.dpa_output_to_set_up(dpa).map(|output| output.set_sink(Arc::new(sink))))
    }

    /// Lets other machines connect by the interface that has this address.
    fn dpa_emu_open_to(address: String) {
        dpa_emu::open_to(&address)
    }

    /// Replaces the plan of DPA_EMU_FAULT, and starts its counts again.
    fn dpa_emu_inject(plan: String) {
        dpa_emu::settings()?;
        dpa_emu::inject::arm(&plan).map_err(|why| InvalidValue.because(why))
    }

    /// Fails, with the reason, if a connection could not be made or can do no more work.
    fn dpa_emu_connection_status(connection: Id<Connection>) {
        with(|state| state.connection(connection)?.failure().cloned().map_or(Ok(()), Err))
    }

    /// What carries a connection: "process", or UCX's name for its transport.
    fn dpa_emu_connection_route(connection: Id<Connection>, name: Bytes<c_char>, size: u32) {
        with(|state| name.set_text(size, state.connection_route(connection)?))
    }
}
