//! The DPA's ends of Comch message queues.
#![allow(unsafe_code, reason = "each handle is plain data")]

use core::marker::PhantomData;

use crate::{CType, CompletionHandle, DeviceCopy};

/// The most bytes of a message between the CPU and the DPA.
pub const LONGEST_QUEUE_MESSAGE: usize = 32;

/// Stops the build if a `T` does not fit in a message queue.
#[doc(hidden)]
#[inline(always)]
pub const fn assert_queue_message<T: DeviceCopy>() {
    crate::assert_device_copy::<T>();
    const {
        assert!(size_of::<T>() <= LONGEST_QUEUE_MESSAGE, "a message queue carries at most 32 bytes")
    };
}

/// The end of a message queue at which a DPA thread receives `T`s from the CPU. Not thread-safe.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[doc(alias("doca_dpa_dev_comch_consumer_t", "doca_dpa_dev_comch_consumer_completion_t"))]
pub struct ConsumerHandle<T: DeviceCopy> {
    consumer: u64,
    completion: u64,
    message: PhantomData<T>,
}

/// The end of a message queue at which a kernel sends `T`s to the CPU. Not thread-safe.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[doc(alias = "doca_dpa_dev_comch_producer_t")]
pub struct ProducerHandle<T: DeviceCopy> {
    producer: u64,
    completion: CompletionHandle,
    consumer_id: u32,
    reserved: u32,
    message: PhantomData<T>,
}

impl<T: DeviceCopy> ConsumerHandle<T> {
    /// Wraps DOCA's handles of a consumer and of its consumer completion.
    pub const fn from_raw(consumer: u64, completion: u64) -> Self {
        Self { consumer, completion, message: PhantomData }
    }

    /// DOCA's handle of the consumer.
    pub const fn raw(self) -> u64 {
        self.consumer
    }

    /// DOCA's handle of its consumer completion.
    pub const fn raw_completion(self) -> u64 {
        self.completion
    }
}

impl<T: DeviceCopy> ProducerHandle<T> {
    /// Wraps DOCA's handle of a producer, with the queue that it reports to and the id of its consumer.
    pub const fn from_raw(producer: u64, completion: CompletionHandle, consumer_id: u32) -> Self {
        Self { producer, completion, consumer_id, reserved: 0, message: PhantomData }
    }

    /// DOCA's handle of the producer.
    pub const fn raw(self) -> u64 {
        self.producer
    }

    /// The queue that it reports to.
    pub const fn completion(self) -> CompletionHandle {
        self.completion
    }

    /// The id of the consumer that it sends to.
    pub const fn consumer_id(self) -> u32 {
        self.consumer_id
    }
}

// SAFETY: each is integers with no padding, laid out as that C struct.
unsafe impl<T: DeviceCopy> DeviceCopy for ConsumerHandle<T> {
    const C_TYPE: CType = CType::named("struct dpa_comch_consumer");
}

// SAFETY: as above.
unsafe impl<T: DeviceCopy> DeviceCopy for ProducerHandle<T> {
    const C_TYPE: CType = CType::named("struct dpa_comch_producer");
}
