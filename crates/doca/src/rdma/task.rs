//! One operation, as a DOCA task.

use std::mem::{self, Discriminant, ManuallyDrop};
use std::ptr;

use doca_sys::{self as sys, doca_buf, doca_data, doca_task};

use super::callbacks::TaskEnded;
use super::completion::Completion;
use super::context::RdmaContext;
use crate::buf::{Buffers, Purpose, Span};
use crate::progress::RawPtr;
use crate::{Error, Lend, MmapRange, RemoteEvent, Result, SgList};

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

/// An operation's task, and the `doca_buf`s that it has borrowed. Once submitted, it must be [ended](Self::end).
pub(super) struct Task {
    raw: RawPtr<doca_task>,
    connection: RawPtr<sys::doca_rdma_connection>,
    /// The head of its local list, or null.
    local: RawPtr<doca_buf>,
    /// The rest of that list.
    chained: Vec<RawPtr<doca_buf>>,
    remote: RawPtr<doca_buf>,
}

/// All that a send, a write or a read with no immediate has been allocated with.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Arguments {
    verb: Discriminant<Verb>,
    /// The addresses of its connection, its local buffer and its remote one.
    objects: [usize; 3],
    key: usize,
}

/// A task that has succeeded. An operation with the same arguments submits it again, as DOCA allows.
/// Until then it is not in flight, so the objects that it names may be destroyed.
pub(super) struct SpareTask {
    raw: RawPtr<doca_task>,
    arguments: Arguments,
}

impl Drop for SpareTask {
    fn drop(&mut self) {
        // SAFETY: the task is ours, and not in flight. Its context is alive, and its driver's lock is held.
        unsafe { sys::doca_task_free(self.raw.0) };
    }
}

/// Where an operation goes, and what identifies it.
pub(super) struct Submission {
    pub connection: *mut sys::doca_rdma_connection,
    /// The operation's key, which becomes the task's user data.
    pub key: usize,
    /// A later task follows at once, so this one needs no doorbell and no completion of its own.
    pub is_deferred: bool,
}

/// The memory of an operation.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub context: &'a RdmaContext,
    pub verb: &'a Verb,
    pub buffers: &'a Buffers,
    /// The operation's index in [`RdmaContext::words`].
    pub word: usize,
}

#[inline(never)]
fn visit_list(
    list: &SgList,
    verb: &Verb,
    purpose: Purpose,
    visit: &mut dyn FnMut(Span<'_>, Purpose) -> Result<()>,
) -> Result<()> {
    list.spans(matches!(verb, Verb::Receive)).try_for_each(|span| visit(span, purpose))
}

impl<'a> Operands<'a> {
    /// Visits each local span that has any bytes.
    #[inline(always)]
    fn try_for_each_local(
        self,
        mut visit: impl FnMut(Span<'_>, Purpose) -> Result<()>,
    ) -> Result<()> {
        let purpose = match (self.verb, self.buffers) {
            (Verb::Send(_) | Verb::Write(..) | Verb::EventSet(..), _) => Purpose::Source,
            (Verb::Receive, _) => Purpose::BoundedDestination,
            (_, Buffers::List(list)) if list.spans(false).nth(1).is_some() => {
                Purpose::BoundedDestination
            }
            _ => Purpose::Destination,
        };
        let span = match self.buffers {
            _ if self.verb.has_word() => {
                let words = &self.context.words;
                Span {
                    mmap: &words.resource,
                    address: words.handle().slice(self.word..).address(),
                    len: 8,
                }
            }
            Buffers::One(buf) => buf.span_for(matches!(self.verb, Verb::Receive)),
            Buffers::List(list) => return visit_list(list, self.verb, purpose, &mut visit),
            Buffers::None => return Ok(()),
        };
        if span.len > 0 { visit(span, purpose) } else { Ok(()) }
    }

    /// The peer's span, if there is one that has any bytes.
    #[inline(always)]
    fn remote(self) -> Option<(Span<'a>, Purpose)> {
        let (range, purpose) = match self.verb {
            Verb::Write(range, _) => (range, Purpose::Destination),
            Verb::Read(range) => (range, Purpose::Source),
            Verb::FetchAdd(range, _) | Verb::CompareSwap(range, ..) => (range, Purpose::Source),
            _ => return None,
        };
        (!range.is_empty()).then(|| (range.span(), purpose))
    }
}

impl Task {
    pub const NONE: Self = Self {
        raw: RawPtr(ptr::null_mut()),
        connection: RawPtr(ptr::null_mut()),
        local: RawPtr(ptr::null_mut()),
        chained: Vec::new(),
        remote: RawPtr(ptr::null_mut()),
    };

    /// It must hold nothing, and holds nothing after a failure.
    #[inline(always)]
    pub fn submit(
        &mut self,
        operands: Operands<'_>,
        submission: &Submission,
        spare: Option<SpareTask>,
    ) -> Result<()> {
        self.connection.0 = submission.connection;
        let submitted = self.borrow_bufs(operands).and_then(
            #[inline(always)]
            |()| {
                let wanted = self.arguments(operands.verb, submission.key);
                match spare.filter(|spare| Some(spare.arguments) == wanted) {
                    Some(spare) => self.raw.0 = ManuallyDrop::new(spare).raw.0,
                    None => self.allocate(operands, submission.key)?,
                }
                self.submit_allocated(operands.context, submission.is_deferred)
            },
        );
        if submitted.is_err() {
            self.release_after_failure(operands);
        }
        submitted
    }

    /// `None` for a verb whose task has more arguments than that.
    #[inline(always)]
    fn arguments(&self, verb: &Verb, key: usize) -> Option<Arguments> {
        let objects = [self.connection.0.addr(), self.local.0.addr(), self.remote.0.addr()];
        matches!(verb, Verb::Send(None) | Verb::Write(_, None) | Verb::Read(_)).then(|| Arguments {
            verb: mem::discriminant(verb),
            objects,
            key,
        })
    }

    #[inline(always)]
    fn borrow_bufs(&mut self, operands: Operands<'_>) -> Result<()> {
        operands.try_for_each_local(
            #[inline(always)]
            |span, purpose| {
                let (head, buf) = (self.local.0, span.borrow(purpose, operands.word)?);
                if head.is_null() {
                    self.local.0 = buf;
                    return Ok(());
                }
                // SAFETY: both buffers are this task's alone.
                let chain = || unsafe { sys::doca_buf_chain_list(head, buf) };
                let chained = span.mmap.label().call_unlocked("doca_buf_chain_list", chain);
                chained
                    .map(|()| self.chained.push(RawPtr(buf)))
                    .inspect_err(|_| span.give_back(buf, purpose, operands.word))
            },
        )?;
        if let Some((span, purpose)) = operands.remote() {
            self.remote.0 = span.borrow(purpose, operands.word)?;
        }
        Ok(())
    }

    #[cold]
    fn release_after_failure(&mut self, operands: Operands<'_>) {
        self.release(operands);
    }

    /// Frees the task, which must not be in flight, and gives its `doca_buf`s back.
    #[inline(always)]
    fn release(&mut self, operands: Operands<'_>) {
        if !self.raw.0.is_null() {
            // SAFETY: the task is ours, and not in flight.
            unsafe { sys::doca_task_free(self.raw.0) };
        }
        if let Some((span, purpose)) = operands.remote().filter(|_| !self.remote.0.is_null()) {
            span.give_back(self.remote.0, purpose, operands.word);
        }
        let (mut next, mut rest) = (self.local.0, self.chained.iter());
        let released = operands.try_for_each_local(
            #[inline(always)]
            |span, purpose| {
                let buf = mem::replace(&mut next, rest.next().map_or(ptr::null_mut(), |it| it.0));
                if !next.is_null() {
                    // SAFETY: `buf` heads a list of this task's, in which `next` follows it.
                    let unchain = || unsafe { sys::doca_buf_unchain_list(buf, next) };
                    span.mmap.label().call_unlocked("doca_buf_unchain_list", unchain)?;
                }
                if !buf.is_null() {
                    span.give_back(buf, purpose, operands.word);
                }
                Ok(())
            },
        );
        if let Err(error) = released {
            log::error!("{error}");
        }
        (self.raw.0, self.local.0, self.remote.0) = Default::default();
        self.chained.clear();
    }

    #[inline(never)]
    fn allocate(&mut self, operands: Operands<'_>, key: usize) -> Result<()> {
        let Operands { context, verb, word, .. } = operands;
        let (rdma, to) = (&context.rdma, self.connection.0);
        let (local, remote) = (self.local.0, self.remote.0);
        let data = doca_data { u64_: key as u64 };
        macro_rules! task {
            ($as_task:ident, $allocate:ident($($argument:expr),*)) => {{
                let mut task = ptr::null_mut();
                // SAFETY: the driver's lock is held, and the operation keeps all that it names alive.
                let allocate = || unsafe { sys::$allocate(rdma.raw(), $($argument,)* data, &mut task) };
                rdma.label().call_unlocked(stringify!($allocate), allocate)?;
                // SAFETY: the task has just been allocated.
                self.raw.0 = unsafe { sys::$as_task(task) };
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
                context.words.write(word, &[*value])?;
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
        Ok(())
    }

    #[inline(always)]
    fn submit_allocated(&self, context: &RdmaContext, is_deferred: bool) -> Result<()> {
        // SAFETY: the task is ours, and the driver's lock is held.
        let submit = || unsafe {
            match is_deferred {
                true => sys::doca_task_submit_ex(
                    self.raw.0,
                    sys::DOCA_TASK_SUBMIT_FLAG_OPTIMIZE_REPORTS,
                ),
                false => sys::doca_task_submit(self.raw.0),
            }
        };
        context.rdma.label().call_unlocked("doca_task_submit", submit)
    }

    /// Releases a task whose callback has run, and returns its outcome. One that can be submitted
    /// again goes to `spare`.
    #[inline(always)]
    pub fn end(
        &mut self,
        operands: Operands<'_>,
        ended: &TaskEnded,
        spare: Option<&mut Option<SpareTask>>,
    ) -> std::result::Result<Completion, Box<Error>> {
        let Operands { context, verb, word, .. } = operands;
        if ended.has_failed {
            // SAFETY: the task is ours until it is released.
            let status = || unsafe { sys::doca_task_get_status(self.raw.0) };
            if let Err(error) = context.rdma.label().call_unlocked(verb.name(), status) {
                self.release_after_failure(operands);
                return Err(error.into());
            }
        } else if let Some((spare, arguments)) = spare.zip(self.arguments(verb, ended.key)) {
            *spare = Some(SpareTask { raw: RawPtr(mem::take(&mut self.raw.0)), arguments });
        }
        self.release(operands);
        let mut value = [0];
        if verb.has_word() {
            context.words.read(word, &mut value)?;
        }
        Ok(ended.received.map_or(Completion::Sent { value: value[0] }, Completion::Received))
    }
}
