//! One operation, as a DOCA task.

use std::ptr;

use doca_sys::{self as sys, doca_buf, doca_data, doca_task};

use super::completion::{Completion, Received};
use super::context::RdmaContext;
use crate::progress::RawPtr;
use crate::resource::{KeepAlive, Resource};
use crate::{Buf, DeviceCopy, Error, Lend, Mmap, Place, RemoteEvent, Result};

/// A range of an mmap.
#[derive(Clone)]
pub(super) struct Span<M = Resource<sys::doca_mmap>> {
    mmap: M,
    address: u64,
    len: usize,
}

type Borrowed<'a> = Span<&'a Resource<sys::doca_mmap>>;

impl Span {
    /// `len` bytes from element `start` on.
    pub fn of<T: DeviceCopy, P: Place>(
        mmap: &Mmap<T, P>,
        start: usize,
        len: usize,
    ) -> Result<Self> {
        Span::within(mmap, start, len).map(|Span { mmap, address, len }| Self {
            mmap: mmap.clone(),
            address,
            len,
        })
    }

    fn borrow(&self) -> Borrowed<'_> {
        Span { mmap: &self.mmap, address: self.address, len: self.len }
    }
}

impl<'a> Borrowed<'a> {
    #[inline]
    fn within<T: DeviceCopy, P: Place>(
        mmap: &'a Mmap<T, P>,
        start: usize,
        len: usize,
    ) -> Result<Self> {
        let size = mmap.len() * size_of::<T>();
        let offset = start.saturating_mul(size_of::<T>());
        if offset > size || len > size - offset {
            return Err(Error::Invalid(format!(
                "{len} bytes at element {start} lie outside a region of {size} bytes"
            )));
        }
        Ok(Self { mmap: &mmap.resource, address: mmap.handle().address() + offset as u64, len })
    }
}

pub(super) enum Verb {
    Receive,
    Send(Option<u32>),
    Write(Span, Option<u32>),
    Read(Span),
    FetchAdd(Span, u64),
    CompareSwap(Span, u64, u64),
    EventGet(RemoteEvent),
    EventSet(RemoteEvent, u64),
    EventAdd(RemoteEvent, u64),
}

impl Verb {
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
    /// Each is released under its mmap's lock, since DOCA counts them there.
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
}

impl Task {
    /// Gets a `doca_buf` for `span`, whose data is all of the span if `is_data`, and empty otherwise.
    /// Returns null for an empty span.
    fn buf(
        &mut self,
        context: &RdmaContext,
        span: Borrowed<'_>,
        is_data: bool,
    ) -> Result<*mut doca_buf> {
        if span.len == 0 {
            return Ok(ptr::null_mut());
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
        self.bufs[usize::from(self.bufs[0].is_some())] = Some((span.mmap.keep(), RawPtr(buf)));
        Ok(buf)
    }

    pub fn submit(
        context: &RdmaContext,
        submission: &Submission,
        verb: &Verb,
        buf: Option<&Buf>,
    ) -> Result<Self> {
        let mut submitted = Self { raw: RawPtr(ptr::null_mut()), bufs: [None, None] };
        let rdma = &context.rdma;
        let to = submission.connection;
        let data = doca_data { u64_: submission.key as u64 };
        let local = match (verb, buf) {
            (Verb::Receive, Some(buf)) => Span::within(&buf.mmap, 0, buf.capacity())?,
            (_, Some(buf)) => Span::within(&buf.mmap, 0, buf.len)?,
            (Verb::Receive | Verb::Send(_), None) => Span::within(&context.words, 0, 0)?,
            (_, None) => Span::within(&context.words, submission.word, 8)?,
        };
        let is_source = matches!(verb, Verb::Send(_) | Verb::Write(..) | Verb::EventSet(..));
        let local = submitted.buf(context, local, is_source)?;
        let remote = match verb {
            Verb::Write(span, _) => submitted.buf(context, span.borrow(), false)?,
            Verb::Read(span) | Verb::FetchAdd(span, _) | Verb::CompareSwap(span, ..) => {
                submitted.buf(context, span.borrow(), true)?
            }
            _ => ptr::null_mut(),
        };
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
        let submit = || unsafe { sys::doca_task_submit(submitted.raw.0) };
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
        match verb {
            Verb::Receive | Verb::Send(_) | Verb::Write(..) | Verb::Read(_) => {}
            Verb::FetchAdd(..)
            | Verb::CompareSwap(..)
            | Verb::EventGet(_)
            | Verb::EventSet(..)
            | Verb::EventAdd(..) => context.words.read(word, &mut value)?,
        }
        Ok(received.map_or(Completion::Sent { value: value[0] }, Completion::Received))
    }
}
