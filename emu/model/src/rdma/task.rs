//! Turns the host's RDMA tasks into work, and its outcome into their results.

use super::connection::Origin;
use super::{Local, Op, Report, Verb, Work};
use crate::ErrorKind::{Again, ConnectionAborted, ConnectionReset, Full, InvalidValue, IoFailed};
use crate::mmap::Segment;
use crate::{Buf, Connection, Error, Id, Rdma, RemoteEvent, Result, State, Task, TaskKind};

/// What a receive got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arrival {
    /// A message.
    #[default]
    Send = 0,
    /// A message with an immediate.
    SendImmediate = 1,
    /// Only the immediate of a write.
    WriteImmediate = 2,
}

/// The inputs and results of an RDMA task. Each kind uses some of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Operands {
    /// Where it goes, or where a message came from.
    pub connection: Id<Connection>,
    /// What is read.
    pub source: Id<Buf>,
    /// What is written.
    pub destination: Id<Buf>,
    /// Where the value from before an update goes.
    pub result: Id<Buf>,
    /// The peer's event.
    pub event: Id<RemoteEvent>,
    /// The number that travels with the data.
    pub immediate: u32,
    /// What is added, or swapped in.
    pub value: u64,
    /// What is compared with.
    pub expected: u64,
    /// How many bytes arrived.
    pub len: u32,
    /// How they did.
    pub arrival: Arrival,
}

/// A card tells a task only whether the connection has ended or the work has failed.
pub(super) fn status(error: Error) -> Error {
    if matches!(error.kind(), ConnectionReset | ConnectionAborted) {
        error
    } else {
        IoFailed.because(error)
    }
}

impl State {
    /// The data of a peer's buffer, or the room after that.
    fn remote_segment(&self, id: Id<Buf>, part: fn(&Buf) -> Segment) -> Result<Segment> {
        match self.buf_segments(id, part, 1)? {
            Local::Segment(segment) => Ok(segment),
            _ => Err(InvalidValue.because("a peer's buffer cannot be a list")),
        }
    }

    fn aim(&self, verb: Verb, remote: Segment, len: u64) -> Result<Op> {
        require!(
            InvalidValue,
            len <= remote.len,
            "{len} bytes do not fit in the {} that the peer's buffer has",
            remote.len
        )?;
        let key = if len == 0 { Default::default() } else { self.mmaps.remote_key(remote.mmap)? };
        Ok(Op { key, address: remote.address, ..Op::new(verb, len) })
    }

    /// Room for a value. With no buffer, the value is not wanted.
    fn room_for_word(&self, id: Id<Buf>) -> Result<Local> {
        let room = self.buf_segments(id, Buf::room, 1)?;
        InvalidValue
            .unless(id == Id::NULL || room.len() >= 8, "the buffer has no room for 8 bytes")
            .map(|()| room)
    }

    fn plan(&self, rdma: &Rdma, kind: TaskKind, it: &Operands) -> Result<(Op, Local)> {
        use TaskKind::*;
        let source = || self.buf_segments(it.source, Buf::window, rdma.settings.send_list);
        let event = |verb| {
            Ok::<_, Error>(Op { key: self.remote_events.get(it.event)?.key, ..Op::new(verb, 0) })
        };
        let (mut op, local) = match kind {
            Send | SendImmediate => {
                source().map(|local| (Op::new(Verb::Send, local.len()), local))?
            }
            Write | WriteImmediate => {
                let local = source()?;
                (
                    self.aim(
                        Verb::Write,
                        self.remote_segment(it.destination, Buf::room)?,
                        local.len(),
                    )?,
                    local,
                )
            }
            Read => {
                let local =
                    self.buf_segments(it.destination, Buf::room, rdma.settings.send_list)?;
                let remote = self.remote_segment(it.source, Buf::window)?;
                (self.aim(Verb::Read, remote, remote.len.min(local.len()))?, local)
            }
            FetchAdd | CompareSwap => {
                let verb = if kind == FetchAdd {
                    Verb::FetchAdd(it.value)
                } else {
                    Verb::CompareSwap(it.expected, it.value)
                };
                (
                    self.aim(verb, self.remote_segment(it.destination, Buf::rest)?, 8)?,
                    self.room_for_word(it.result)?,
                )
            }
            EventGet => (event(Verb::EventGet)?, self.room_for_word(it.destination)?),
            Receive | Command => {
                return Err(InvalidValue.because("that is no task of a send queue"));
            }
            EventAdd => (event(Verb::EventAdd(it.value))?, self.room_for_word(it.result)?),
            EventSet => {
                let (local, mut value) = (source()?, Vec::new());
                InvalidValue
                    .unless(local.len() >= 8, "the buffer has less than the 8 bytes of a value")?;
                self.mmaps.append((&local, rdma.function), (0, 8), &mut value)?;
                (event(Verb::EventSet(crate::bytes::Reader(&value).u64()?))?, Local::NONE)
            }
        };
        op.check_len()?;
        op.immediate = matches!(kind, SendImmediate | WriteImmediate).then_some(it.immediate);
        Ok((op, local))
    }

    /// The outer error refuses the task for now. The inner one says that it makes no sense.
    pub(crate) fn rdma_submit(
        &mut self,
        id: Id<Rdma>,
        task: Id<Task>,
        flush: bool,
    ) -> Result<Result<()>> {
        let (rdma, &Task { kind, operands, .. }) = (self.rdmas.get(id)?, self.tasks.get(task)?);
        if kind == TaskKind::Receive {
            return match self.buf_segments(
                operands.destination,
                Buf::room,
                rdma.settings.receive_list,
            ) {
                Ok(room) => self.post_receive(id, room, Some(task), 0).map(Ok),
                Err(error) => Ok(Err(error)),
            };
        }
        let connection = operands.connection;
        require!(
            InvalidValue,
            self.connections.get(connection)?.rdma == id,
            "{connection} is not one of {id}"
        )?;
        match self.plan(rdma, kind, &operands) {
            Ok((op, local)) => {
                match self.post_work(connection, Work::new(op, local, Report::Task(task)), flush) {
                    Err(error) if error.kind() == Full => Err(Again.because(error)),
                    posted => posted.map(Ok),
                }
            }
            Err(error) => Ok(Err(error)),
        }
    }

    pub(super) fn work_done(&mut self, id: Id<Task>, op: &Op, outcome: Result<()>) {
        if let (Ok(task), Ok(())) = (self.tasks.get_mut(id), &outcome) {
            let (filled, len) = match op.verb {
                Verb::Write | Verb::Read => (task.operands.destination, op.len),
                Verb::EventGet => (task.operands.destination, 8),
                _ => (task.operands.result, op.answer_len()),
            };
            task.operands.len = len as u32;
            self.buf_grow(filled, len);
        }
        self.task_finish(id, outcome.map_err(status));
    }

    pub(super) fn receive_done(&mut self, id: Id<Task>, from: Id<Connection>, op: &Op) {
        let Ok(Task { operands, .. }) = self.tasks.get_mut(id) else { return };
        operands.connection = match self.connections.get(from).map(|connection| connection.origin) {
            Ok(Origin::Shadow(seen)) => seen,
            _ => from,
        };
        (operands.immediate, operands.len) = (op.immediate.unwrap_or(0), op.len as u32);
        operands.arrival = match (op.verb, op.immediate) {
            (Verb::Write, _) => Arrival::WriteImmediate,
            (_, Some(_)) => Arrival::SendImmediate,
            (_, None) => Arrival::Send,
        };
        if matches!(op.verb, Verb::Send) {
            let filled = operands.destination;
            self.buf_grow(filled, op.len);
        }
        self.task_finish(id, Ok(()));
    }
}
