//! Message queues to and from the CPU of the same side.
#![allow(unsafe_code, reason = "messages are passed to C by address")]

use core::mem::MaybeUninit;

use crate::intrinsics::memory_writeback;
use crate::{
    CompletionExt, ConsumerHandle, DeviceCopy, Local, ProducerHandle, Region, assert_queue_message,
    sys,
};

const COPY_UNIT: usize = 128;
const LONGEST_COPY: usize = 8192;
/// Only a failure gives a completion.
const FLAGS: u32 = sys::FLUSH | sys::OPTIMIZE_REPORTS;

/// The shortest length from `len` on that [`copy_and_send`](ProducerExt::copy_and_send) takes, if there is one.
///
/// ```
/// assert_eq!([100, 129, 8193].map(dpa_device::copy_len), [Some(100), Some(256), None]);
/// ```
pub const fn copy_len(len: usize) -> Option<usize> {
    if len <= COPY_UNIT {
        Some(len)
    } else if len <= LONGEST_COPY {
        Some(len.next_multiple_of(COPY_UNIT))
    } else {
        None
    }
}

#[doc(hidden)]
pub fn post_receives(consumer: u64, count: u32) {
    sys::doca_dpa_dev_comch_consumer_ack(consumer, count);
}

/// What a thread can do with a queue of messages from the CPU. To sleep on it, return
/// [`Next::on_message`](crate::Next::on_message).
pub trait ConsumerExt<T: DeviceCopy> {
    /// Takes the next message, if there is one. That also acknowledges it, and gives the CPU its credit back.
    #[doc(alias("doca_dpa_dev_comch_consumer_get_completion", "doca_dpa_dev_comch_consumer_ack"))]
    fn receive(self) -> Option<T>;
}

impl<T: DeviceCopy> ConsumerExt<T> for ConsumerHandle<T> {
    #[inline]
    fn receive(self) -> Option<T> {
        assert_queue_message::<T>();
        let (mut element, mut len) = (MaybeUninit::uninit(), 0);
        // SAFETY: each pointer is good for one write. The data has `len` bytes until it is acknowledged,
        // and any bytes are a `T`.
        let message = unsafe {
            if sys::doca_dpa_dev_comch_consumer_get_completion(
                self.raw_completion(),
                element.as_mut_ptr(),
            ) == 0
            {
                return None;
            }
            let data = sys::doca_dpa_dev_comch_consumer_get_completion_imm(
                element.assume_init(),
                &mut len,
            );
            assert!(len as usize >= size_of::<T>(), "a message is shorter than its type");
            data.cast::<T>().read_unaligned()
        };
        sys::doca_dpa_dev_comch_consumer_completion_ack(self.raw_completion(), 1);
        post_receives(self.raw(), 1);
        Some(message)
    }
}

/// Why a message was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendError {
    /// The CPU has as many messages as the queue holds. Try again when it has taken one.
    Full,
    /// An earlier copy has failed, so the queue carries no more. The messages since that copy are lost.
    Failed,
}

/// What a kernel can do with a queue of messages to the CPU. Each send first checks that it has a credit.
pub trait ProducerExt<T: DeviceCopy>: Copy {
    /// Checks that the next send will be taken.
    #[doc(alias = "doca_dpa_dev_comch_producer_is_consumer_empty")]
    fn check_room(self) -> Result<(), SendError>;

    /// Spins until the next send will be taken. The CPU must be receiving, or the watchdog ends the kernel.
    #[inline]
    fn wait_for_room(self) -> Result<(), SendError> {
        loop {
            match self.check_room() {
                Err(SendError::Full) => {}
                outcome => return outcome,
            }
        }
    }

    /// Sends a message, which is copied during the call.
    #[doc(alias = "doca_dpa_dev_comch_producer_post_send_imm_only")]
    fn send(self, message: &T) -> Result<(), SendError>;

    /// Copies `from` to the start of `to` by DMA, and then sends a message. When the CPU has the message, the
    /// copy is complete. Until then, leave both regions alone.
    ///
    /// # Panics
    /// If `to` is shorter, or if the number of bytes is not one that [`copy_len`] gives. Owners report that
    /// a card drops any other copy, with no error.
    #[doc(alias = "doca_dpa_dev_comch_producer_dma_copy")]
    fn copy_and_send<U: DeviceCopy>(
        self,
        to: Region<U, impl Local>,
        from: Region<U, impl Local>,
        message: &T,
    ) -> Result<(), SendError>;
}

impl<T: DeviceCopy> ProducerExt<T> for ProducerHandle<T> {
    #[inline]
    fn check_room(self) -> Result<(), SendError> {
        assert_queue_message::<T>();
        if self.completion().poll().is_some() {
            // A failed queue flushes this send, whose completion tells the next call of the failure.
            // SAFETY: no byte is read.
            unsafe {
                sys::doca_dpa_dev_comch_producer_post_send_imm_only(
                    self.raw(),
                    self.consumer_id(),
                    core::ptr::dangling(),
                    0,
                    FLAGS,
                )
            };
            return Err(SendError::Failed);
        }
        let is_empty =
            sys::doca_dpa_dev_comch_producer_is_consumer_empty(self.raw(), self.consumer_id()) != 0;
        if is_empty { Err(SendError::Full) } else { Ok(()) }
    }

    #[inline]
    fn send(self, message: &T) -> Result<(), SendError> {
        self.check_room()?;
        // The CPU may read the heap as soon as it has the message.
        memory_writeback();
        let (data, len) = (core::ptr::from_ref(message).cast(), size_of::<T>() as u32);
        // SAFETY: the message has that many bytes, and is read during the call.
        unsafe {
            sys::doca_dpa_dev_comch_producer_post_send_imm_only(
                self.raw(),
                self.consumer_id(),
                data,
                len,
                FLAGS,
            )
        };
        Ok(())
    }

    #[inline]
    #[track_caller]
    fn copy_and_send<U: DeviceCopy>(
        self,
        to: Region<U, impl Local>,
        from: Region<U, impl Local>,
        message: &T,
    ) -> Result<(), SendError> {
        let to = to.slice(..from.len()).bytes();
        assert!(
            copy_len(to.len()) == Some(to.len()),
            "a copy has at most 128 bytes, or a multiple of 128 up to 8192"
        );
        self.check_room()?;
        memory_writeback();
        let (data, len) = (core::ptr::from_ref(message).cast(), size_of::<T>() as u32);
        // SAFETY: the message has that many bytes, and is read during the call.
        unsafe {
            sys::doca_dpa_dev_comch_producer_dma_copy(
                self.raw(),
                self.consumer_id(),
                to.mmap().raw(),
                to.address(),
                from.mmap().raw(),
                from.address(),
                to.len(),
                data,
                len,
                FLAGS,
            )
        };
        Ok(())
    }
}
