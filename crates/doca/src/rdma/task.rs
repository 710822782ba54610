//! One operation, as a DOCA task.

use std::ptr;

use doca_sys::{self as sys, doca_buf, doca_data, doca_task};

use super::completion::{Completion, Received};
use super::context::RdmaContext;
use crate::buf::{Buffers, Span};
use crate::progress::RawPtr;
use crate::resource::KeepAlive;
use crate::{Lend, MmapRange, RemoteEvent, Result};

/// Each range is of the peer's memory.
#[derive(Debug)]
pub(super) enum Verb {
    Receive,
    Send(Option<u32>),
    Write(MmapRange, Option<u32>),
    Read(MmapRange),
    FetchAdd(MmapRange, u64),
    CompareSwap(MmapRange, u64, u64),
    EventGet(RemoteEvent),
    EventSet(RemoteEvent, u64),
    EventAdd(RemoteEvent, u64),
}

impl Verb {
    /// Whether its local memory is one of [`RdmaContext::words`].
    fn has_word(&self) -> bool {
        !matches!(self, Self::Receive | Self::Send(_) | Self::Write(..) | Self::Read(_))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Receive => "a receive",
            Self::Send(_) => "a send",
            Self::Write(..) => "a write",
            Self::Read(_) => "a read",
            Self::FetchAdd(..) => "a fetch-add",
            Self::CompareSwap(..) => "a compare-swap",
            Self::EventGet(_) => "a sync event's get",
            Self::EventSet(..) => "a sync event's set",
            Self::EventAdd(..) => "a sync event's add",
        }
    }
}

/// A task and its `doca_buf`s. It must not be dropped while it is in flight.
pub(super) struct Task {
    raw: RawPtr<doca_task>,
    /// The heads of its local list and of its remote one. Each is released under the lock of the
    /// host's mmaps, since DOCA counts them there.
    bufs: [Option<(KeepAlive, RawPtr<doca_buf>)>; 2],
}

impl Drop for Task {
    fn drop(&mut self) {
        if !self.raw.0.is_null() {
            // SAFETY: the task is ours, and not in flight.
            unsafe { sys::doca_task_free(self.raw.0) };
        }
        for (mmap, buf) in self.bufs.iter().flatten() {
            if let Err(error) = call!(mmap, doca_buf_dec_refcount(buf.0, ptr::null_mut())) {
                log::error!("{error}");
            }
        }
    }
}

/// Where an operation goes, and what identifies it.
pub(super) struct Submission {
    pub connection: *mut sys::doca_rdma_connection,
    /// The operation's key, which becomes the task's user data.
    pub key: usize,
    /// The operation's index in [`RdmaContext::words`].
    pub word: usize,
    /// A later task follows at once, so this one needs no doorbell and no completion of its own.
    pub is_deferred: bool,
}

const LOCAL: usize = 0;
const REMOTE: usize = 1;

impl Task {
    /// Appends a `doca_buf` for `span` to the list `side`, unless the span is empty. Its data is all
    /// of the span if `is_data`, and empty otherwise.
    #[inline]
    fn append(
        &mut self,
        side: usize,
        context: &RdmaContext,
        span: Span<'_>,
        is_data: bool,
    ) -> Result<()> {
        if span.len == 0 {
            return Ok(());
        }
        let start = ptr::with_exposed_provenance_mut(span.address as usize);
        let inventory = context.inventory.raw();
        let data_len = if is_data { span.len } else { 0 };
        let buf = get!(
            span.mmap,
            doca_buf_inventory_buf_get_by_args(
                inventory,
                span.mmap.raw(),
                start,
                span.len,
                start,
                data_len
            )
        )?;
        let Some((_, head)) = &self.bufs[side] else {
            self.bufs[side] = Some((span.mmap.keep(), RawPtr(buf)));
            return Ok(());
        };
        // Releasing the head releases the whole list.
        call!(span.mmap, doca_buf_chain_list(head.0, buf)).or_else(|error| {
            call!(span.mmap, doca_buf_dec_refcount(buf, ptr::null_mut())).and(Err(error))
        })
    }

    pub fn submit(
        context: &RdmaContext,
        submission: &Submission,
        verb: &Verb,
        buffers: &Buffers,
    ) -> Result<Self> {
        let mut submitted = Self { raw: RawPtr(ptr::null_mut()), bufs: [None, None] };
        let rdma = &context.rdma;
        let to = submission.connection;
        let data = doca_data { u64_: submission.key as u64 };
        let is_source = matches!(verb, Verb::Send(_) | Verb::Write(..) | Verb::EventSet(..));
        if verb.has_word() {
            let address = context.words.handle().slice(submission.word..).address();
            let word = Span { mmap: &context.words.resource, address, len: 8 };
            submitted.append(LOCAL, context, word, is_source)?;
        }
        buffers.try_for_each_span(matches!(verb, Verb::Receive), |span| {
            submitted.append(LOCAL, context, span, is_source)
        })?;
        match verb {
            Verb::Write(range, _) => submitted.append(REMOTE, context, range.span(), false)?,
            Verb::Read(range) | Verb::FetchAdd(range, _) | Verb::CompareSwap(range, ..) => {
                submitted.append(REMOTE, context, range.span(), true)?
            }
            _ => {}
        }
        let head =
            |side: usize| submitted.bufs[side].as_ref().map_or(ptr::null_mut(), |(_, buf)| buf.0);
        let (local, remote) = (head(LOCAL), head(REMOTE));
        macro_rules! task {
            ($as_task:ident, $allocate:ident($($argument:expr),*)) => {{
                let mut task = ptr::null_mut();
                // SAFETY: the driver's lock is held, and the operation keeps all that it names alive.
                let allocate = || unsafe { sys::$allocate(rdma.raw(), $($argument,)* data, &mut task) };
                rdma.label().call_unlocked(stringify!($allocate), allocate)?;
                // SAFETY: the task has just been allocated.
                submitted.raw.0 = unsafe { sys::$as_task(task) };
            }};
        }
        match verb {
            Verb::Receive => {
                task!(doca_rdma_task_receive_as_task, doca_rdma_task_receive_allocate_init(local))
            }
            Verb::Send(None) => {
                task!(doca_rdma_task_send_as_task, doca_rdma_task_send_allocate_init(to, local))
            }
            Verb::Send(Some(immediate)) => {
                task!(
                    doca_rdma_task_send_imm_as_task,
                    doca_rdma_task_send_imm_allocate_init(to, local, *immediate)
                )
            }
            Verb::Write(_, None) => {
                task!(
                    doca_rdma_task_write_as_task,
                    doca_rdma_task_write_allocate_init(to, local, remote)
                )
            }
            Verb::Write(_, Some(immediate)) => {
                task!(
                    doca_rdma_task_write_imm_as_task,
                    doca_rdma_task_write_imm_allocate_init(to, local, remote, *immediate)
                )
            }
            Verb::Read(_) => {
                task!(
                    doca_rdma_task_read_as_task,
                    doca_rdma_task_read_allocate_init(to, remote, local)
                )
            }
            Verb::FetchAdd(_, value) => {
                task!(
                    doca_rdma_task_atomic_fetch_add_as_task,
                    doca_rdma_task_atomic_fetch_add_allocate_init(to, remote, local, *value)
                )
            }
            Verb::CompareSwap(_, expected, value) => {
                task!(
                    doca_rdma_task_atomic_cmp_swp_as_task,
                    doca_rdma_task_atomic_cmp_swp_allocate_init(
                        to, remote, local, *expected, *value
                    )
                )
            }
            Verb::EventGet(event) => {
                task!(
                    doca_rdma_task_remote_net_sync_event_get_as_task,
                    doca_rdma_task_remote_net_sync_event_get_allocate_init(
                        to,
                        event.resource.raw(),
                        local
                    )
                )
            }
            Verb::EventSet(event, value) => {
                context.words.write(submission.word, &[*value])?;
                task!(
                    doca_rdma_task_remote_net_sync_event_notify_set_as_task,
                    doca_rdma_task_remote_net_sync_event_notify_set_allocate_init(
                        to,
                        event.resource.raw(),
                        local
                    )
                );
            }
            Verb::EventAdd(event, value) => {
                task!(
                    doca_rdma_task_remote_net_sync_event_notify_add_as_task,
                    doca_rdma_task_remote_net_sync_event_notify_add_allocate_init(
                        to,
                        event.resource.raw(),
                        local,
                        *value
                    )
                )
            }
        }
        // SAFETY: the task is ours, and the driver's lock is held.
        let submit = || unsafe {
            match submission.is_deferred {
                true => sys::doca_task_submit_ex(
                    submitted.raw.0,
                    sys::DOCA_TASK_SUBMIT_FLAG_OPTIMIZE_REPORTS,
                ),
                false => sys::doca_task_submit(submitted.raw.0),
            }
        };
        rdma.label().call_unlocked("doca_task_submit", submit)?;
        Ok(submitted)
    }

    /// Frees a task whose callback has run, and returns its outcome.
    pub fn result(
        self,
        context: &RdmaContext,
        verb: &Verb,
        word: usize,
        received: Option<Received>,
    ) -> Result<Completion> {
        // SAFETY: the task is ours until it is dropped.
        let status = || unsafe { sys::doca_task_get_status(self.raw.0) };
        context.rdma.label().call_unlocked(verb.name(), status)?;
        let mut value = [0];
        if verb.has_word() {
            context.words.read(word, &mut value)?;
        }
        Ok(received.map_or(Completion::Sent { value: value[0] }, Completion::Received))
    }
}
