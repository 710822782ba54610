//! Turns the host's RDMA tasks into work requests, and completions into the tasks' results.

use super::post::RAISE_SEND_DEPTH;
use super::resources::Outputs;
use super::{Op, Opcode, Qpn, Rdma, RdmaLibrary, Signaling, Work};
use crate::base::prelude::*;
use crate::device::{Core, SubmitError};
use crate::host::{Arrival, Operands, Task, TaskKind};
use crate::memory::{Buf, Permissions, Segment, SgList};

/// The operation of a task, and its local memory.
type Plan = (Op, SgList);

/// A card tells a task only whether the connection has ended or the work has failed.
pub(super) fn status(error: Error) -> Error {
    let has_ended = matches!(error.kind(), ConnectionReset | ConnectionAborted);
    if has_ended { error } else { IoFailed.because(error) }
}

/// A `part` of a peer's buffer.
#[inline(always)]
fn remote_segment(core: &Core, id: Id<Buf>, part: fn(&Buf) -> Segment) -> Result<Segment> {
    match core.bufs.segments(id, part, 1)? {
        SgList::One(segment) => Ok(segment),
        SgList::Many(_) => Err(InvalidValue.because("a peer's buffer cannot be a list")),
    }
}

/// An operation on the first `len` bytes of a peer's segment.
#[inline(always)]
fn remote_op(core: &Core, opcode: Opcode, remote: Segment, len: u64) -> Result<Op> {
    let room = remote.len;
    let why = format_args!("{len} bytes do not fit in the {room} that the peer's buffer has");
    InvalidValue.unless(len <= room, why)?;
    let key = if len == 0 { Default::default() } else { core.mmaps.remote_key(remote.mmap)? };
    Ok(Op { key, address: remote.address, ..Op::new(opcode, len) })
}

/// Room for the result of an atomic. With no buffer, the result is not wanted.
fn room_for_word(core: &Core, id: Id<Buf>) -> Result<SgList> {
    let room = core.bufs.segments(id, Buf::tailroom, 1)?;
    let fits = id == Id::NULL || room.len() >= 8;
    InvalidValue.unless(fits, "the buffer has no room for 8 bytes").map(|()| room)
}

impl RdmaLibrary {
    fn plan(&self, core: &Core, rdma: &Rdma, kind: TaskKind, operands: Operands) -> Result<Plan> {
        use TaskKind::*;
        let Operands { source, destination, result, value, expected, .. } = operands;
        let source_data = || core.bufs.segments(source, Buf::data, rdma.settings.send_list);
        let event = |opcode| {
            self.remote_event_key(operands.event).map(|key| Op { key, ..Op::new(opcode, 0) })
        };
        let atomic = |opcode| {
            remote_op(core, opcode, remote_segment(core, destination, Buf::data_and_tailroom)?, 8)
        };
        let (mut op, local) = match kind {
            Send | SendImmediate => {
                source_data().map(|local| (Op::new(Opcode::Send, local.len()), local))?
            }
            Write | WriteImmediate => {
                let local = source_data()?;
                let remote = remote_segment(core, destination, Buf::tailroom)?;
                (remote_op(core, Opcode::Write, remote, local.len())?, local)
            }
            Read => {
                let local =
                    core.bufs.segments(destination, Buf::tailroom, rdma.settings.send_list)?;
                let remote = remote_segment(core, source, Buf::data)?;
                (remote_op(core, Opcode::Read, remote, remote.len.min(local.len()))?, local)
            }
            FetchAdd => (atomic(Opcode::FetchAdd(value))?, room_for_word(core, result)?),
            CompareSwap => {
                (atomic(Opcode::CompareSwap(expected, value))?, room_for_word(core, result)?)
            }
            EventGet => (event(Opcode::EventGet)?, room_for_word(core, destination)?),
            EventAdd => (event(Opcode::EventAdd(value))?, room_for_word(core, result)?),
            EventSet => {
                let (local, mut value) = (source_data()?, [0; 8]);
                let why = "the buffer has less than the 8 bytes of a value";
                InvalidValue.unless(local.len() >= 8, why)?;
                let memory = core.mmaps.access(rdma.function);
                memory.for_each_piece(&local, Permissions::LOCAL_READ, 0, 8, |at, piece| {
                    piece
                        .to_vec()
                        .map(|bytes| value[at as usize..][..bytes.len()].copy_from_slice(&bytes))
                })?;
                (event(Opcode::EventSet(u64::from_le_bytes(value)))?, SgList::EMPTY)
            }
            Receive | Command => {
                return Err(InvalidValue.because("that is no task of a send queue"));
            }
        };
        op.check_len()?;
        op.immediate = matches!(kind, SendImmediate | WriteImmediate).then_some(operands.immediate);
        Ok((op, local))
    }

    pub(super) fn submit_task(
        &mut self,
        core: &mut Core,
        id: Id<Rdma>,
        task: Id<Task>,
        flush: bool,
    ) -> std::result::Result<(), SubmitError> {
        let (rdma, &mut Task { kind, operands, .. }) = (self.rdmas.get(id)?, core.host.task(task)?);
        if kind == TaskKind::Receive {
            let most = rdma.settings.receive_list;
            let room = core.bufs.segments(operands.destination, Buf::tailroom, most);
            let buffer = room.map_err(SubmitError::Malformed)?;
            return Ok(self.post_receive(core, id, buffer, Some(task), 0)?);
        }
        let connection = operands.connection;
        let owner = self.connections.get(connection)?.attrs.rdma;
        require!(InvalidValue, owner == id, "{connection} is not one of {id}")?;
        let (op, local) = self.plan(core, rdma, kind, operands).map_err(SubmitError::Malformed)?;
        let work = Work::new(op, local, Signaling::Task(task), 0);
        let has_room =
            if observe::is_on() { self.check_slot(core, id, connection) } else { Ok(()) };
        match has_room.and_then(|()| self.post_send(core, connection, work, flush)) {
            Err(error) if error.kind() == Full => {
                observe::emit(|| observe::Event::SubmitRefused(error.to_string()));
                Err(Again.because(error).into())
            }
            posted => Ok(posted?),
        }
    }

    /// In strict mode a task keeps its slot in the send queue until its callback runs, as on a card.
    #[cold]
    fn check_slot(&self, core: &Core, id: Id<Rdma>, connection: Qpn) -> Result<()> {
        let rdma = self.rdmas.get(id)?;
        let depth = rdma.settings.send_queue as usize;
        let may_be_full =
            core.host.find_context(rdma.context).is_some_and(|it| it.in_flight >= depth);
        if !may_be_full || !report::is_strict() {
            return Ok(());
        }
        let is_own =
            |task: &&Task| task.kind != TaskKind::Receive && task.operands.connection == connection;
        let unreported = core.host.unreported_tasks(rdma.context).filter(is_own).count();
        require!(
            Full,
            self.connections.get(connection)?.qp.queue().len() + unreported < depth,
            "the send queue of {id} is full: it holds {depth}, each until doca_pe_progress has reported it. {RAISE_SEND_DEPTH}"
        )
    }
}

pub(super) fn complete_send(out: &mut Outputs<'_>, id: Id<Task>, op: &Op, outcome: Result<()>) {
    if let (Ok(Task { operands, .. }), Ok(())) = (out.host.task(id), &outcome) {
        let (filled, len) = match op.opcode {
            Opcode::Send | Opcode::EventSet(_) => (Id::NULL, 0),
            Opcode::Write | Opcode::Read => (operands.destination, op.len),
            Opcode::EventGet => (operands.destination, 8),
            Opcode::FetchAdd(_) | Opcode::CompareSwap(..) | Opcode::EventAdd(_) => {
                (operands.result, 8)
            }
        };
        operands.len = len as u32;
        out.bufs.append_data(filled, len);
    }
    out.host.complete_task(id, outcome.map_err(status));
}

pub(super) fn complete_receive(out: &mut Outputs<'_>, id: Id<Task>, from: Qpn, op: &Op) {
    let Ok(Task { operands, .. }) = out.host.task(id) else { return };
    (operands.connection, operands.immediate, operands.len) =
        (from, op.immediate.unwrap_or(0), op.len as u32);
    operands.arrival = match (op.opcode, op.immediate) {
        (Opcode::Write, _) => Arrival::WriteImmediate,
        (_, Some(_)) => Arrival::SendImmediate,
        (_, None) => Arrival::Send,
    };
    if matches!(op.opcode, Opcode::Send) {
        out.bufs.append_data(operands.destination, op.len);
    }
    out.host.complete_task(id, Ok(()));
}
