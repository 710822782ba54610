//! The device's functions that post work: RDMA, copies and waits.

use dpa_linker::DeviceCall as Call;

use super::arguments::Arguments;
use super::calls::Calls;
use crate::base::prelude::*;
use crate::device::{Core, State};
use crate::dpa::{Condition, KernelBuffer, Operation};
use crate::memory::{Segment, SgList};
use crate::rdma::{Op, Opcode, RdmaLibrary, Signaling, Work};

pub(super) const FLUSH: u64 = 1;
pub(super) const OPTIMIZE_REPORTS: u64 = 2;
/// An asynchronous wait compares single bytes on a card.
const LARGEST_WAITED_FOR: u64 = 254;

#[inline(always)]
pub(super) fn segment(core: &Core, buffer: KernelBuffer) -> Result<Segment> {
    let KernelBuffer { mmap_handle, address, len } = buffer;
    // Where there are no bytes, there need be no mmap.
    let mmap = if len == 0 { Id::NULL } else { core.mmaps.by_handle(mmap_handle)? };
    Ok(Segment { mmap, address, len })
}

impl Calls<'_> {
    /// Reads a buffer's handle, or else an mmap's handle and an address, which give no length.
    #[inline(always)]
    pub fn buffer(&self, is_buf: bool, args: &mut Arguments<'_>) -> Result<KernelBuffer> {
        match args.next()? {
            // DOCA takes a null buffer for an empty one.
            0 if is_buf => Ok(KernelBuffer::default()),
            handle if is_buf => KernelBuffer::read(&self.program.memory, handle),
            mmap => Ok(KernelBuffer { mmap_handle: mmap as u32, address: args.next()?, len: 0 }),
        }
    }

    /// Reads `N` buffers, and then their common length if they are no buffer handles.
    #[inline(always)]
    pub fn buffers<const N: usize>(
        &self,
        are_bufs: bool,
        args: &mut Arguments<'_>,
    ) -> Result<[KernelBuffer; N]> {
        let mut buffers = [KernelBuffer::default(); N];
        for buffer in &mut buffers {
            *buffer = self.buffer(are_bufs, args)?;
        }
        if !are_bufs {
            let len = args.next()?;
            buffers.iter_mut().for_each(|buffer| buffer.len = len);
        }
        Ok(buffers)
    }

    #[inline(always)]
    pub fn post_rdma(&self, state: &mut State, call: Call, args: &mut Arguments<'_>) -> Result<()> {
        let ((rdma, core), id) = (state.library::<RdmaLibrary>(), args.id()?);
        self.check_selected(rdma.dpa_of(id)?)?;
        match call {
            Call::Receive | Call::BufReceive => {
                let [to] = self.buffers(call == Call::BufReceive, args)?;
                let buffer = SgList::One(segment(core, to)?);
                rdma.post_receive(core, id, buffer, None, self.context.site)
            }
            Call::ReceiveAcknowledge => rdma.acknowledge_receives(id, args.next()? as u32),
            _ => {
                let connection = rdma.connection_by_number(id, args.next()? as u32)?;
                let (work, flush) = self.work(rdma, core, call, args)?;
                rdma.post_send(core, connection, work, flush)
            }
        }
    }

    /// Reads a work request, and whether it is to be flushed.
    #[inline(always)]
    fn work(
        &self,
        rdma: &RdmaLibrary,
        core: &Core,
        call: Call,
        args: &mut Arguments<'_>,
    ) -> Result<(Work, bool)> {
        use Call::*;
        let site = self.context.site;
        let bufs = matches!(
            call,
            BufSend | BufSendImmediate | BufWrite | BufWriteImmediate | BufRead | BufFetchAdd
        );
        let (opcode, remote, local) = match call {
            Send | BufSend | SendImmediate | BufSendImmediate => {
                (Opcode::Send, None, self.buffers::<1>(bufs, args)?[0])
            }
            Write | BufWrite | WriteImmediate | BufWriteImmediate | Read | BufRead => {
                let [mut to, from] = self.buffers(bufs, args)?;
                let (len, room) = (from.len, to.len);
                let fits = len <= room;
                require!(InvalidValue, fits, "{len} bytes do not fit in a buffer of {room}")?;
                to.len = len;
                match call {
                    Read | BufRead => (Opcode::Read, Some(from), to),
                    _ => (Opcode::Write, Some(to), from),
                }
            }
            FetchAdd | BufFetchAdd => {
                let word = KernelBuffer { len: 8, ..self.buffer(bufs, args)? };
                (Opcode::FetchAdd(args.next()?), Some(word), KernelBuffer::default())
            }
            SignalSet | SignalAdd => {
                let (key, value) = (rdma.remote_event_key(args.id()?)?, args.next()?);
                let opcode = if call == SignalSet {
                    Opcode::EventSet(value)
                } else {
                    Opcode::EventAdd(value)
                };
                let op = Op { key, ..Op::new(opcode, 0) };
                return Ok((Work::new(op, SgList::EMPTY, Signaling::OnError, site), true));
            }
            other => unreachable!("{other:?} posts nothing to a send queue"),
        };
        let mut op = Op::new(opcode, local.len);
        if let Some(remote) = remote.filter(|remote| remote.len > 0) {
            op.key = core.mmaps.remote_key(segment(core, remote)?.mmap)?;
            (op.address, op.len) = (remote.address, remote.len);
        }
        if matches!(call, SendImmediate | BufSendImmediate | WriteImmediate | BufWriteImmediate) {
            op.immediate = Some(args.next()? as u32);
        }
        let flags = args.next()?;
        let signal =
            if flags & OPTIMIZE_REPORTS == 0 { Signaling::Always } else { Signaling::OnError };
        Ok((Work::new(op, SgList::One(segment(core, local)?), signal, site), flags & FLUSH != 0))
    }

    /// Posts a copy or a wait to a queue of asynchronous operations.
    pub fn post_async(&self, core: &mut Core, call: Call, args: &mut Arguments<'_>) -> Result<()> {
        let (id, site) = (args.id()?, self.context.site);
        self.check_selected(core.dpa.async_ops_owner(id)?)?;
        if let Call::Copy | Call::BufCopy = call {
            self.only_in_thread()?;
            let [to, from] = self.buffers(call == Call::BufCopy, args)?;
            let (to, from, flags) = (segment(core, to)?, segment(core, from)?, args.next()?);
            let copy = Operation::Copy { to, from, is_signaled: flags & OPTIMIZE_REPORTS == 0 };
            return core.dpa.async_ops_post(id, copy, site, flags & FLUSH != 0);
        }
        let (event, operand) = (args.id()?, args.next()?);
        let value = core.dpa.event_of(event, self.context.base)?.value();
        let mut condition = Condition::Different(operand, u64::MAX);
        if call == Call::PostWaitGreater {
            require!(
                InvalidValue,
                operand.max(value) <= LARGEST_WAITED_FOR,
                "the threshold is {operand} and the event is {value}: neither may be above {LARGEST_WAITED_FOR}"
            )?;
            condition = Condition::Greater(operand, u64::MAX);
        }
        core.dpa.async_ops_post(id, Operation::Wait(event, condition), site, true)
    }
}
