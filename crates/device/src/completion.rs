//! Polling completion queues.
#![allow(unsafe_code, reason = "C writes the element through a pointer")]

use core::mem::MaybeUninit;

use crate::{CompletionHandle, ConnectionId, Syndrome, sys};

/// The opcode of a completion, or the kind of its error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias("ibv_wc_opcode", "doca_dpa_dev_completion_type_t"))]
pub struct CompletionKind(u32);

impl CompletionKind {
    /// Work that this side posted is done.
    pub const SENT: Self = Self(0);
    /// A write with an immediate arrived.
    pub const RECEIVED_WRITE_IMMEDIATE: Self = Self(1);
    /// A send arrived.
    pub const RECEIVED: Self = Self(2);
    /// A send with an immediate arrived.
    pub const RECEIVED_IMMEDIATE: Self = Self(3);
    /// Work that this side posted failed.
    pub const SEND_ERROR: Self = Self(13);
    /// A receive failed.
    pub const RECEIVE_ERROR: Self = Self(14);

    /// Wraps DOCA's `doca_dpa_dev_completion_type_t`.
    pub const fn from_raw(raw: u32) -> Self {
        Self(raw)
    }

    /// DOCA's `doca_dpa_dev_completion_type_t`.
    pub const fn raw(self) -> u32 {
        self.0
    }

    /// Whether the completion ends a receive, failed or not.
    pub const fn is_receive(self) -> bool {
        matches!(
            self,
            Self::RECEIVED
                | Self::RECEIVED_IMMEDIATE
                | Self::RECEIVED_WRITE_IMMEDIATE
                | Self::RECEIVE_ERROR
        )
    }

    /// Whether the completion reports a failure.
    pub const fn is_error(self) -> bool {
        matches!(self, Self::SEND_ERROR | Self::RECEIVE_ERROR)
    }
}

/// A completion queue entry (CQE). Dropping it acknowledges it.
///
/// A queue frees its oldest slot first, so drop elements in the order in which they were taken.
#[derive(Debug)]
#[doc(alias("Cqe", "ibv_wc", "doca_dpa_dev_completion_element_t", "doca_dpa_dev_completion_ack"))]
pub struct Element {
    queue: CompletionHandle,
    raw: u64,
}

impl Element {
    /// The completion's opcode, or the kind of its error.
    #[inline]
    #[doc(alias = "doca_dpa_dev_get_completion_type")]
    pub fn kind(&self) -> CompletionKind {
        CompletionKind(sys::doca_dpa_dev_get_completion_type(self.raw))
    }

    /// The immediate data that came with the message.
    #[inline]
    #[doc(alias("imm_data", "doca_dpa_dev_get_completion_immediate"))]
    pub fn immediate(&self) -> u32 {
        sys::doca_dpa_dev_get_completion_immediate(self.raw)
    }

    /// For an asynchronous copy or wait, the user data that its queue was created with.
    #[inline]
    #[doc(alias = "doca_dpa_dev_get_completion_user_data")]
    pub fn user_data(&self) -> u32 {
        sys::doca_dpa_dev_get_completion_user_data(self.raw)
    }

    /// For RDMA, the connection that the completion belongs to.
    #[inline]
    pub fn connection(&self) -> ConnectionId {
        ConnectionId::from_raw(self.user_data())
    }

    /// For RDMA, the index of the work request in its queue.
    #[inline]
    #[doc(alias("wr_id", "doca_dpa_dev_rdma_completion_get_wr_index"))]
    pub fn work_index(&self) -> u32 {
        sys::doca_dpa_dev_rdma_completion_get_wr_index(self.raw)
    }

    /// For a receive that succeeded, how many bytes the peer sent or wrote. Trust this, and never a
    /// length inside the message.
    ///
    /// **DOCA 3.0 lacks this call.** A build against it fails, with a message, if a kernel uses it.
    #[inline]
    #[doc(alias("byte_len", "doca_dpa_dev_completion_element_get_received_bytes"))]
    pub fn received_len(&self) -> usize {
        sys::doca_dpa_dev_completion_element_get_received_bytes(self.raw) as usize
    }

    /// Why the work failed, if it did. **DOCA 3.0 lacks this call.**
    #[inline]
    #[doc(alias("status", "doca_dpa_dev_completion_element_get_error_syndrome"))]
    pub fn syndrome(&self) -> Option<Syndrome> {
        let read = || sys::doca_dpa_dev_completion_element_get_error_syndrome(self.raw);
        self.kind().is_error().then(read).map(Syndrome::from_raw)
    }

    /// The NIC's own detail of a failure, which is 0 on the software device. **DOCA 3.0 lacks this call.**
    #[inline]
    #[doc(alias("vendor_err", "doca_dpa_dev_completion_element_get_vendor_error_syndrome"))]
    pub fn vendor_syndrome(&self) -> Option<u32> {
        let read = || sys::doca_dpa_dev_completion_element_get_vendor_error_syndrome(self.raw);
        self.kind().is_error().then(read)
    }
}

impl Drop for Element {
    #[inline]
    fn drop(&mut self) {
        sys::doca_dpa_dev_completion_ack(self.queue.raw(), 1);
    }
}

/// What a kernel can do with a completion queue. To sleep on it, return [`Next::on`].
///
/// **Not thread-safe.** One thread at a time may use a queue and its elements, so share one only under a
/// [`SpinLock`](crate::SpinLock).
///
/// [`Next::on`]: crate::Next::on
pub trait CompletionExt {
    /// Takes the next completion, if there is one.
    #[doc(alias("ibv_poll_cq", "doca_dpa_dev_get_completion"))]
    fn poll(self) -> Option<Element>;
}

impl CompletionExt for CompletionHandle {
    #[inline]
    fn poll(self) -> Option<Element> {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the pointer is good for one write, which is made if the result is not zero.
        unsafe {
            let found = sys::doca_dpa_dev_get_completion(self.raw(), raw.as_mut_ptr()) != 0;
            found.then(|| Element { queue: self, raw: raw.assume_init() })
        }
    }
}
