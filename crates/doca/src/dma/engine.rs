//! The context of a [`Dma`](super::Dma): it cuts copies into tasks, and recovers from one that fails.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use doca_sys::{self as sys, doca_buf, doca_dma_task_memcpy as Task};
use slab::Slab;

use crate::buf::{Buffers, Purpose, Span};
use crate::error::ensure;
use crate::progress::{
    Context, Ended, Engine, FromCompletion, Outcome, RawPtr, Shared, Slots, check_backlog,
    create_progress_engine, end_task, submit_task, take_ended,
};
use crate::resource::{Label, Resource};
use crate::{Buf, Code, Device, Error, MmapRange, Result};

const TASKS: usize = 64;

/// What one task copies.
pub(super) struct Piece {
    /// The key of its operation.
    operation: usize,
    from: MmapRange,
    to: MmapRange,
}

/// A copy that the program has asked for.
struct Operation {
    slot: usize,
    buffers: Buffers,
    pieces_left: usize,
    outcome: Result<()>,
}

pub(super) struct DmaEngine {
    pub dma: Resource<sys::doca_dma>,
    context: Context,
    slots: Slots<()>,
    longest_task: usize,
    operations: Slab<Operation>,
    backlog: VecDeque<Piece>,
    /// Each with the `doca_buf`s of its source and its destination.
    in_flight: Slab<(Piece, [RawPtr<doca_buf>; 2])>,
    /// A task has failed since the context was last started, so later failures may be mere flushes.
    has_failed: bool,
    is_closing: bool,
}

impl FromCompletion<DmaEngine> for Buf {
    fn from_completion(_: &Shared<DmaEngine>, (): (), buffers: Buffers) -> Self {
        buffers.into_one()
    }
}

impl FromCompletion<DmaEngine> for Vec<Buf> {
    fn from_completion(_: &Shared<DmaEngine>, (): (), buffers: Buffers) -> Self {
        buffers.into_list().into_bufs()
    }
}

unsafe extern "C" fn on_copied(task: *mut Task, _: sys::doca_data, _: sys::doca_data) {
    // SAFETY: this is the task's callback.
    unsafe { end_task(sys::doca_dma_task_memcpy_as_task(task), "a DMA copy", Vec::new()) }
}

impl Piece {
    fn give_back(&self, [from, to]: [RawPtr<doca_buf>; 2], key: usize) {
        self.from.span().give_back(from.0, Purpose::Source, key);
        self.to.span().give_back(to.0, Purpose::Destination, key);
    }
}

impl DmaEngine {
    pub fn start(device: &Device) -> Result<Self> {
        let (label, device) = (Label::new_group("a DMA context"), &device.resource);
        let pe = create_progress_engine(&label, Arc::new(()))?;
        let dma = create!(label, doca_dma_create(device.raw()), doca_dma_destroy, [device, pe])?;
        let longest: u64 = get!(
            device,
            doca_dma_cap_task_memcpy_get_max_buf_size(sys::doca_dev_as_devinfo(device.raw()))
        )?;
        call!(
            dma,
            doca_dma_task_memcpy_set_conf(
                dma.raw(),
                Some(on_copied),
                Some(on_copied),
                TASKS as u32
            )
        )?;
        let context = Context::connect(pe, &dma, sys::doca_dma_as_ctx)?;
        context.start()?;
        let (operations, backlog, in_flight) = Default::default();
        let (slots, longest_task) = (Slots::new(0), longest.max(1) as usize);
        Ok(Self {
            dma,
            context,
            slots,
            longest_task,
            operations,
            backlog,
            in_flight,
            has_failed: false,
            is_closing: false,
        })
    }

    /// Cuts the next operation into pieces that each have one source and one destination.
    pub fn cut<'a>(
        &self,
        from: impl Iterator<Item = Span<'a>>,
        to: impl Iterator<Item = Span<'a>>,
    ) -> Result<Vec<Piece>> {
        check_backlog(self.operations.len())?;
        let (from, mut to) = (Vec::from_iter(from), VecDeque::from_iter(to));
        let (len, room): (usize, usize) =
            (from.iter().map(|it| it.len).sum(), to.iter().map(|it| it.len).sum());
        ensure(len <= room, format_args!("{len} bytes do not fit in a destination of {room}"))?;
        let (operation, mut pieces) = (self.operations.vacant_key(), Vec::new());
        for mut source in from {
            while let Some(target) = to.front_mut().filter(|_| source.len > 0) {
                let len = source.len.min(target.len).min(self.longest_task);
                pieces.push(Piece {
                    operation,
                    from: source.take_front(len),
                    to: target.take_front(len),
                });
                to.pop_front_if(|target| target.len == 0);
            }
        }
        Ok(pieces)
    }

    /// Starts the operation that has just been [cut](Self::cut), and returns its slot.
    pub fn post(&mut self, pieces: Result<Vec<Piece>>, buffers: Buffers) -> usize {
        let slot = self.slots.reserve();
        match pieces {
            Ok(pieces) if !pieces.is_empty() => {
                self.operations.insert(Operation {
                    slot,
                    buffers,
                    pieces_left: pieces.len(),
                    outcome: Ok(()),
                });
                self.backlog.extend(pieces);
                self.submit_backlog();
            }
            nothing_to_do => {
                _ = self.slots.complete(slot, Outcome::new(nothing_to_do.map(drop), buffers))
            }
        }
        slot
    }

    fn end_piece(&mut self, piece: Piece, outcome: Result<()>) {
        let key = piece.operation;
        // The operation holds the same memory, so none is freed here, under the driver's lock.
        drop(piece);
        let operation = &mut self.operations[key];
        operation.pieces_left -= 1;
        if operation.outcome.is_ok() {
            operation.outcome = outcome;
        }
        if operation.pieces_left == 0 {
            let Operation { slot, buffers, outcome, .. } = self.operations.remove(key);
            self.slots.complete(slot, Outcome::new(outcome, buffers));
        }
    }

    fn submit(&self, piece: &Piece, key: usize) -> Result<[RawPtr<doca_buf>; 2]> {
        let from = piece.from.span().borrow(Purpose::Source, key)?;
        let to = piece.to.span().borrow(Purpose::Destination, key);
        let to = to.inspect_err(|_| piece.from.span().give_back(from, Purpose::Source, key))?;
        let (dma, no_data) = (&self.dma, sys::doca_data { u64_: 0 });
        let submitted = get!(dma, doca_dma_task_memcpy_alloc_init(dma.raw(), from, to, no_data))
            .and_then(|task| {
                // SAFETY: the task is new, and its callback ends it.
                unsafe {
                    submit_task(dma.label(), sys::doca_dma_task_memcpy_as_task(task), key as u64)
                }
            });
        submitted
            .inspect_err(|_| piece.give_back([from, to].map(RawPtr), key))
            .map(|()| [from, to].map(RawPtr))
    }

    fn submit_backlog(&mut self) {
        while self.in_flight.len() < TASKS
            && let Some(piece) = self.backlog.pop_front()
        {
            if self.operations[piece.operation].outcome.is_err() {
                self.end_piece(piece, Ok(()));
                continue;
            }
            let restarted =
                if self.has_failed && self.context.is_idle() { self.restart() } else { Ok(()) };
            match restarted.map(|()| self.submit(&piece, self.in_flight.vacant_key())) {
                Ok(Ok(bufs)) => _ = self.in_flight.insert((piece, bufs)),
                Ok(Err(_))
                    if self.context.has_stopped()
                        && (self.has_failed || !self.in_flight.is_empty()) =>
                {
                    return self.backlog.push_front(piece);
                }
                Ok(Err(error)) | Err(error) => self.end_piece(piece, Err(error)),
            }
        }
    }

    fn restart(&mut self) -> Result<()> {
        self.context.start().map(|()| self.has_failed = false)
    }
}

impl Engine for DmaEngine {
    type Completion = ();

    const DRAIN_LIMIT: Duration = Duration::from_secs(5);
    const DRAIN_TIMEOUT_MESSAGE: &str = "the DMA context has not stopped";

    fn context(&self) -> &Context {
        &self.context
    }

    fn slots(&self) -> &Slots<()> {
        &self.slots
    }

    fn slots_mut(&mut self) -> &mut Slots<()> {
        &mut self.slots
    }

    fn progress(&mut self) -> bool {
        let has_progressed = self.context.progress();
        for Ended { key, status, .. } in take_ended() {
            let (piece, bufs) = self.in_flight.remove(key as usize);
            piece.give_back(bufs, key as usize);
            let is_flushed =
                |error: &Error| self.has_failed && error.code() != Some(Code::IO_FAILED);
            if status.as_ref().is_err_and(is_flushed)
                && !self.is_closing
                && self.context.has_stopped()
            {
                self.backlog.push_back(piece);
            } else {
                self.has_failed |= status.is_err();
                self.end_piece(piece, status);
            }
        }
        self.submit_backlog();
        has_progressed
    }

    fn before_stop(&mut self) {
        self.is_closing = true;
        while let Some(piece) = self.backlog.pop_front() {
            self.end_piece(piece, Err(Error::closed_here()));
        }
    }

    fn has_background_work(&self) -> bool {
        !self.backlog.is_empty()
    }

    fn has_operations(&self) -> bool {
        !self.operations.is_empty()
    }

    fn close(self) -> Result<()> {
        drop(self.dma);
        self.context.close()
    }
}
