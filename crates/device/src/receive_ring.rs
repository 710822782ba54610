//! Keeps receives posted, and knows which buffer each completion has filled.

use crate::{CompletionKind, DeviceCopy, Element, Heap, Local, RdmaExt, RdmaHandle, Region};

/// `N` receive buffers of an RDMA context, each either posted or handed out as a [`Received`].
///
/// `N` is a power of two, and at most the context's `receive_depth`. The ring must post every receive
/// of its context, and be given the completions of no other context. It also
/// [acknowledges](RdmaExt::acknowledge_receives) the receives. Keep it in a thread's
/// [state](macro@crate::thread).
///
/// The ring reuses the slots of the receive queue in order. So if a peer falls silent in the middle of
/// a long message, `N` messages later nothing can be reposted until that peer is disconnected.
///
/// ```
/// use dpa_device::prelude::*;
///
/// #[derive(Clone, Copy, DeviceCopy)]
/// #[repr(C)]
/// pub struct Sink {
///     pub completion: CompletionHandle,
///     pub rdma: RdmaHandle,
///     pub buffers: Region<u64>,
///     pub total: EventHandle,
/// }
///
/// /// The host wakes it once, so that it posts its receives.
/// #[thread(init = |sink| ReceiveRing::new(sink.rdma, sink.buffers))]
/// pub fn add_up(sink: &Sink, ring: &mut ReceiveRing<u64, 8>) -> Next {
///     while let Some(element) = sink.completion.poll() {
///         if let Some(received) = ring.complete(&element) {
///             if received.is_ok() {
///                 sink.total.add(ring.buffer(&received).as_slice().get(0));
///             }
///             ring.repost(received);
///         }
///     }
///     Next::on(sink.completion)
/// }
/// ```
#[derive(Debug)]
pub struct ReceiveRing<T: DeviceCopy, const N: usize, P: Local = Heap> {
    rdma: RdmaHandle,
    buffers: Region<T, P>,
    /// The buffer that is posted in each slot of the receive queue, counted modulo `N`.
    slots: [u16; N],
    next_slot: usize,
    /// The buffers that wait for the next slot, which a message that is still arriving may hold.
    waiting: [u16; N],
    waiting_len: usize,
}

const VACANT: u16 = u16::MAX;

/// Stands for a buffer whose receive has completed, with a message or with an error.
///
/// The buffer is the kernel's until this goes to [`ReceiveRing::repost`], so it can be sent on with
/// no copy, with this as the cookie of a [`SendTracker`](crate::SendTracker). It takes 4 bytes.
#[derive(Debug)]
#[must_use = "the ring loses the buffer unless it is reposted"]
pub struct Received {
    index: u16,
    is_ok: bool,
}

impl<T: DeviceCopy, const N: usize, P: Local> ReceiveRing<T, N, P> {
    /// Cuts `buffers` into `N` equal parts, and posts them all. Panics if a part would be empty.
    #[track_caller]
    #[inline(always)]
    pub fn new(rdma: RdmaHandle, buffers: Region<T, P>) -> Self {
        const {
            assert!(
                N.is_power_of_two() && N < VACANT as usize,
                "the `N` of a `ReceiveRing<T, N>` must be a power of two, up to 32,768"
            )
        };
        assert!(buffers.len() >= N, "{} elements make no {N} buffers", buffers.len());
        let waiting = core::array::from_fn(|place| (N - 1 - place) as u16);
        let mut ring =
            Self { rdma, buffers, slots: [VACANT; N], next_slot: 0, waiting, waiting_len: N };
        ring.post_waiting();
        ring
    }

    /// Hands out the buffer of a receive's completion, failed or not. Returns `None` for the
    /// completion of a send queue.
    #[track_caller]
    #[inline(always)]
    pub fn complete(&mut self, element: &Element) -> Option<Received> {
        let kind = element.kind();
        if !kind.is_receive() {
            return None;
        }
        let index = core::mem::replace(&mut self.slots[element.work_index() as usize % N], VACANT);
        assert!(index != VACANT, "a receive has completed that this ring did not post");
        self.rdma.acknowledge_receives(1);
        self.post_waiting();
        Some(Received { index, is_ok: !kind.is_error() })
    }

    /// The whole buffer. Past the end of the message, it holds bytes of earlier messages.
    pub fn buffer(&self, received: &Received) -> Region<T, P> {
        self.buffer_at(received.index)
    }

    /// The bytes of the buffer that the message of `element` has filled, which are none after an
    /// error or a write. **DOCA 3.0 lacks this**, as it lacks [`Element::received_len`].
    #[inline]
    pub fn message(&self, received: &Received, element: &Element) -> Region<u8, P> {
        let is_send =
            matches!(element.kind(), CompletionKind::RECEIVED | CompletionKind::RECEIVED_IMMEDIATE);
        self.buffer(received).bytes().slice(..if is_send { element.received_len() } else { 0 })
    }

    /// Posts a buffer again. Buffers may come back in any order.
    #[inline(always)]
    pub fn repost(&mut self, received: Received) {
        self.waiting[self.waiting_len] = received.index;
        self.waiting_len += 1;
        self.post_waiting();
    }

    fn buffer_at(&self, index: u16) -> Region<T, P> {
        let (index, each) = (usize::from(index), self.buffers.len() / N);
        self.buffers.slice(index * each..(index + 1) * each)
    }

    /// It and its callers are inlined, so that reports name the kernel's line as the place of a post.
    #[inline(always)]
    fn post_waiting(&mut self) {
        while self.waiting_len > 0 && self.slots[self.next_slot] == VACANT {
            self.waiting_len -= 1;
            let index = self.waiting[self.waiting_len];
            self.slots[self.next_slot] = index;
            self.next_slot = (self.next_slot + 1) % N;
            // The kernel's stores to the buffer must not be written back over the next message.
            crate::intrinsics::memory_writeback();
            self.rdma.receive(self.buffer_at(index));
        }
    }
}

impl Received {
    /// Whether the receive succeeded. If not, the buffer holds nothing of use.
    pub fn is_ok(&self) -> bool {
        self.is_ok
    }

    /// Which of the ring's buffers it is, from 0.
    pub fn index(&self) -> usize {
        self.index.into()
    }
}
