//! The device's functions that post work: RDMA, copies and waits.

use dpa_linker::DeviceCall as Call;

use super::arguments::Arguments;
use super::calls::Calls;
use crate::ErrorKind::InvalidValue;
use crate::dpa::{Operation, read_buf};
use crate::mmap::Segment;
use crate::rdma::{Local, Op, Report, Verb, Work};
use crate::{Condition, Id, Result, State};

const FLUSH: u64 = 1;
const OPTIMIZE_REPORTS: u64 = 2;
/// An asynchronous wait compares single bytes on a card.
const LARGEST_WAITED_FOR: u64 = 254;

/// An mmap's handle, an address and a length.
type Buffer = [u64; 3];

#[inline(always)]
fn segment(state: &State, [handle, address, len]: Buffer) -> Result<Segment> {
    // Where there are no bytes, there need be no mmap.
    let mmap = if len == 0 { Id::NULL } else { state.mmaps.by_handle(handle as u32)? };
    Ok(Segment { mmap, address, len })
}

impl Calls<'_> {
    /// Reads a buffer's handle, or else an mmap's handle and an address, which give no length.
    #[inline(always)]
    pub fn buffer(&self, is_buf: bool, arguments: &mut Arguments<'_>) -> Result<Buffer> {
        match arguments.next()? {
            // DOCA takes a null buffer for an empty one.
            0 if is_buf => Ok([0; 3]),
            handle if is_buf => read_buf(&self.program.memory, handle),
            handle => Ok([handle, arguments.next()?, 0]),
        }
    }

    /// Reads `N` buffers, and then their common length if they are no buffer handles.
    #[inline(always)]
    fn buffers<const N: usize>(
        &self,
        are_bufs: bool,
        arguments: &mut Arguments<'_>,
    ) -> Result<[Buffer; N]> {
        let mut buffers = [[0; 3]; N];
        for buffer in &mut buffers {
            *buffer = self.buffer(are_bufs, arguments)?;
        }
        if !are_bufs {
            let len = arguments.next()?;
            buffers.iter_mut().for_each(|buffer| buffer[2] = len);
        }
        Ok(buffers)
    }

    #[inline(always)]
    pub fn post(&self, state: &mut State, call: Call, arguments: &mut Arguments<'_>) -> Result<()> {
        let id = arguments.id()?;
        self.check_selected(state.running_rdma(id)?.dpa.unwrap_or(Id::NULL))?;
        match call {
            Call::Receive | Call::BufReceive => {
                let [to] = self.buffers(call == Call::BufReceive, arguments)?;
                state.post_receive(id, Local::Segment(segment(state, to)?), None, self.context.site)
            }
            Call::ReceiveAcknowledge => state.acknowledge_receives(id, arguments.next()? as u32),
            _ => {
                let connection = state.connection_by_number(id, arguments.next()? as u32)?;
                let (work, flush) = self.work(state, call, arguments)?;
                let site = self.context.site;
                if let (
                    Call::Send | Call::SendImmediate | Call::BufSend | Call::BufSendImmediate,
                    true,
                ) = (call, flush)
                    && let Local::Segment(source) = work.local
                    && state
                        .send_directly(connection, source, (&work.op, work.report, site))
                        .is_some()
                {
                    return Ok(());
                }
                state.post_work(connection, Work { site, ..work }, flush)
            }
        }
    }

    #[inline(always)]
    fn work(
        &self,
        state: &State,
        call: Call,
        arguments: &mut Arguments<'_>,
    ) -> Result<(Work, bool)> {
        use Call::*;
        let bufs = matches!(
            call,
            BufSend | BufSendImmediate | BufWrite | BufWriteImmediate | BufRead | BufFetchAdd
        );
        let (verb, remote, local) = match call {
            Send | BufSend | SendImmediate | BufSendImmediate => {
                (Verb::Send, None, self.buffers::<1>(bufs, arguments)?[0])
            }
            Write | BufWrite | WriteImmediate | BufWriteImmediate | Read | BufRead => {
                let [mut to, from] = self.buffers(bufs, arguments)?;
                require!(
                    InvalidValue,
                    from[2] <= to[2],
                    "{} bytes do not fit in a buffer of {}",
                    from[2],
                    to[2]
                )?;
                to[2] = from[2];
                if matches!(call, Read | BufRead) {
                    (Verb::Read, Some(from), to)
                } else {
                    (Verb::Write, Some(to), from)
                }
            }
            FetchAdd | BufFetchAdd => {
                let [handle, address, _] = self.buffer(bufs, arguments)?;
                (Verb::FetchAdd(arguments.next()?), Some([handle, address, 8]), [0; 3])
            }
            SignalSet | SignalAdd => {
                let (key, value) =
                    (state.remote_events.get(arguments.id()?)?.key, arguments.next()?);
                let verb =
                    if call == SignalSet { Verb::EventSet(value) } else { Verb::EventAdd(value) };
                return Ok((
                    Work::new(Op { key, ..Op::new(verb, 0) }, Local::NONE, Report::Failure),
                    true,
                ));
            }
            other => unreachable!("{other:?} posts nothing to a send queue"),
        };
        let mut op = Op::new(verb, local[2]);
        if let Some(remote) = remote.filter(|remote| remote[2] > 0) {
            (op.key, op.address, op.len) =
                (state.mmaps.remote_key(segment(state, remote)?.mmap)?, remote[1], remote[2]);
        }
        if matches!(call, SendImmediate | BufSendImmediate | WriteImmediate | BufWriteImmediate) {
            op.immediate = Some(arguments.next()? as u32);
        }
        let flags = arguments.next()?;
        let report = if flags & OPTIMIZE_REPORTS == 0 { Report::Always } else { Report::Failure };
        Ok((Work::new(op, Local::Segment(segment(state, local)?), report), flags & FLUSH != 0))
    }

    pub fn post_operation(
        &self,
        state: &mut State,
        call: Call,
        arguments: &mut Arguments<'_>,
    ) -> Result<()> {
        let id = arguments.id()?;
        self.check_selected(state.async_ops.started(id)?.owner)?;
        if let Call::Copy | Call::BufCopy = call {
            self.only_in_thread()?;
            let [to, from] = self.buffers(call == Call::BufCopy, arguments)?;
            let (to, from, flags) = (segment(state, to)?, segment(state, from)?, arguments.next()?);
            let copy = Operation::Copy { to, from, reported: flags & OPTIMIZE_REPORTS == 0 };
            return state.async_ops_post(id, (copy, self.context.site), flags & FLUSH != 0);
        }
        let (event, operand) = (arguments.id()?, arguments.next()?);
        let value = state.event_of(event, self.context.base)?.value;
        let mut condition = Condition::Different(operand, u64::MAX);
        if call == Call::PostWaitGreater {
            require!(
                InvalidValue,
                operand.max(value) <= LARGEST_WAITED_FOR,
                "the threshold is {operand} and the event is {value}: neither may be above {LARGEST_WAITED_FOR}"
            )?;
            condition = Condition::Greater(operand, u64::MAX);
        }
        state.async_ops_post(id, (Operation::Wait(event, condition), self.context.site), true)
    }
}
