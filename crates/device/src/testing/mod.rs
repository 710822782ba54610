//! Unit tests of a kernel's logic, as plain host code.
//!
//! While a [`FakeDevice`] exists, it serves the device calls of its thread. So a test can call an
//! entry as a function, look at its state, and use `println!` and a debugger.
//!
//! ```
//! use dpa_device::prelude::*;
//! use dpa_device::testing::FakeDevice;
//!
//! #[derive(Clone, Copy, DeviceCopy)]
//! #[repr(C)]
//! pub struct Echo {
//!     pub completion: CompletionHandle,
//!     pub rdma: RdmaHandle,
//!     pub word: Region<u64>,
//! }
//!
//! #[thread]
//! pub fn double(echo: &Echo) -> Next {
//!     while let Some(element) = echo.completion.poll() {
//!         echo.word.as_slice().set(0, 2 * echo.word.as_slice().get(0));
//!         echo.rdma.connection(element.connection()).post(Work::send(echo.word).unreported());
//!     }
//!     Next::on(echo.completion)
//! }
//!
//! let device = FakeDevice::new();
//! let completion = device.completion();
//! let echo = Echo { completion, rdma: device.rdma(completion), word: device.region(&[0]) };
//! echo.rdma.receive(echo.word);
//!
//! device.deliver(echo.rdma, ConnectionId::from_raw(3), &[21u64]);
//! assert!(!double(&echo).is_finish() && device.is_armed(completion));
//! assert_eq!(device.complete_work()[0].value::<u64>(), 42);
//! ```
//!
//! Its memory is for its own thread: a copy of a slice that another thread uses meanwhile is a data
//! race, as it is between DPA threads. The fake has no caches, queue limits or peers. The software device checks those, in tests that run
//! the compiled image.
#![allow(unsafe_code, reason = "the fake's memory is reached by address")]

mod calls;
mod comch;

use core::cell::RefCell;
use core::marker::PhantomData;
use core::time::Duration;
use std::string::String;
use std::vec::Vec;

use calls::Completed;
pub(crate) use calls::Fake;

use crate::{
    AsyncOpsHandle, CompletionHandle, CompletionKind, ConnectionId, ContextHandle, DevSlice,
    DeviceCopy, EventHandle, HashTableHandle, Heap, MmapHandle, NotificationHandle, Place,
    RdmaHandle, Region, RemoteEventHandle, Syndrome,
};

std::thread_local!(static FAKE: RefCell<Option<Fake>> = const { RefCell::new(None) });

/// Runs the device function `name` on this thread's fake device.
pub(crate) fn serve<R>(name: &str, call: impl FnOnce(&mut Fake) -> R) -> R {
    FAKE.with_borrow_mut(|fake| match fake {
        Some(fake) => call(fake),
        None => panic!(
            "{name} exists only on the DPA: run the kernel through its handle, or make a `FakeDevice` in a unit test"
        ),
    })
}

/// A stand-in for the DPA, for the thread that made it. Its memory is never freed.
///
/// Its handles work with the ordinary calls, so a test reads an event with `get`.
#[derive(Debug)]
pub struct FakeDevice(PhantomData<*const ()>);

/// A send, or a write with an immediate, that a kernel has posted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SentMessage {
    /// The connection that it was posted to.
    pub connection: ConnectionId,
    /// What its buffer held when it completed. It is empty for a write.
    pub bytes: Vec<u8>,
    /// Its immediate data, if it has any.
    pub immediate: Option<u32>,
}

impl SentMessage {
    /// The bytes as one `T`. Panics if their number is not its size.
    #[track_caller]
    pub fn value<T: DeviceCopy>(&self) -> T {
        value_of(&self.bytes)
    }
}

#[track_caller]
fn value_of<T: DeviceCopy>(bytes: &[u8]) -> T {
    assert_eq!(bytes.len(), size_of::<T>(), "the message is not of the value's size");
    // SAFETY: there are that many bytes, and any bits are a `T`.
    unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
}

impl Default for FakeDevice {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for FakeDevice {
    fn drop(&mut self) {
        FAKE.take();
    }
}

impl FakeDevice {
    /// Makes this thread's device. Panics if it has one.
    pub fn new() -> Self {
        FAKE.with_borrow_mut(|fake| {
            assert!(fake.is_none(), "a thread has one `FakeDevice` at a time");
            *fake = Some(Fake { num_threads: 1, ..Fake::default() });
        });
        Self(PhantomData)
    }

    fn with<R>(&self, call: impl FnOnce(&mut Fake) -> R) -> R {
        serve("a `FakeDevice`", call)
    }

    /// The DPA context.
    pub fn context(&self) -> ContextHandle {
        ContextHandle::from_raw(1)
    }

    /// A new completion queue, which is not armed.
    pub fn completion(&self) -> CompletionHandle {
        CompletionHandle::from_raw(self.with(|fake| fake.queues.add()))
    }

    /// A new RDMA context. It has a connection for every id.
    pub fn rdma(&self, completion: CompletionHandle) -> RdmaHandle {
        RdmaHandle::from_raw(self.with(|fake| {
            let handle = fake.rdmas.add();
            fake.rdmas.get(handle).completion = completion.raw();
            handle
        }))
    }

    /// A new queue of asynchronous operations. They run in [`complete_work`](Self::complete_work).
    pub fn async_ops(&self, completion: CompletionHandle, user_data: u32) -> AsyncOpsHandle {
        AsyncOpsHandle::from_raw(self.with(|fake| {
            let handle = fake.async_ops.add();
            *fake.async_ops.get(handle) = (completion.raw(), user_data);
            handle
        }))
    }

    /// A new sync event, which is 0.
    pub fn event(&self) -> EventHandle {
        EventHandle::from_raw(self.with(|fake| fake.events.add()))
    }

    /// `event`, as if it were a peer's.
    pub fn as_remote(&self, event: EventHandle) -> RemoteEventHandle {
        RemoteEventHandle::from_raw(event.raw())
    }

    /// A new notification.
    pub fn notification(&self) -> NotificationHandle {
        NotificationHandle::from_raw(self.with(|fake| fake.notifications.add()))
    }

    /// A new hash table.
    pub fn hash_table(&self) -> HashTableHandle {
        HashTableHandle::from_raw(self.with(|fake| fake.tables.add()))
    }

    /// Registered memory of the heap, the host or a peer, which starts as a copy of `data`.
    pub fn region<T: DeviceCopy, P: Place>(&self, data: &[T]) -> Region<T, P> {
        crate::assert_device_copy::<T>();
        let address = data.to_vec().leak().as_mut_ptr().expose_provenance() as u64;
        self.with(|fake| fake.memory.insert(address, address + size_of_val(data) as u64));
        // SAFETY: the memory is aligned for `T`, and is never freed.
        unsafe { Region::from_raw(MmapHandle::from_raw(1), address, data.len()) }
    }

    /// Memory of the heap, which starts as a copy of `data`.
    pub fn slice<T: DeviceCopy>(&self, data: &[T]) -> DevSlice<T> {
        self.region::<T, Heap>(data).as_slice()
    }

    /// A copy of a region, wherever it lies.
    pub fn read<T: DeviceCopy>(&self, region: Region<T, impl Place>) -> Vec<T> {
        let mut data = std::vec![T::zeroed(); region.len()];
        crate::DevSliceCopyExt::copy_to_slice(self.as_slice(region), &mut data);
        data
    }

    /// Copies `data` over the start of a region, as the host or a peer would.
    pub fn write<T: DeviceCopy>(&self, region: Region<T, impl Place>, data: &[T]) {
        crate::DevSliceCopyExt::copy_from_slice(self.as_slice(region).slice(..data.len()), data);
    }

    /// Delivers a peer's send to the oldest receive, which fails if it is too short. Panics if no
    /// receive is posted.
    pub fn deliver<T: DeviceCopy>(&self, rdma: RdmaHandle, from: ConnectionId, message: &[T]) {
        self.deliver_with(rdma, from, message, None);
    }

    /// As [`deliver`](Self::deliver), with immediate data.
    pub fn deliver_immediate<T: DeviceCopy>(
        &self,
        rdma: RdmaHandle,
        from: ConnectionId,
        message: &[T],
        immediate: u32,
    ) {
        self.deliver_with(rdma, from, message, Some(immediate));
    }

    fn deliver_with<T: DeviceCopy>(
        &self,
        rdma: RdmaHandle,
        from: ConnectionId,
        message: &[T],
        immediate: Option<u32>,
    ) {
        let bytes = self.read(self.region::<T, Heap>(message).bytes());
        self.with(|fake| {
            fake.complete_receive(rdma.raw(), from.raw(), |buffer| {
                if bytes.len() > buffer.len() {
                    return Completed::failed(
                        CompletionKind::RECEIVE_ERROR,
                        Syndrome::LOCAL_LENGTH,
                    );
                }
                crate::DevSliceCopyExt::copy_from_slice(buffer.slice(..bytes.len()), &bytes);
                let kind = immediate
                    .map_or(CompletionKind::RECEIVED, |_| CompletionKind::RECEIVED_IMMEDIATE);
                Completed {
                    kind: kind.raw(),
                    immediate: immediate.unwrap_or(0),
                    len: bytes.len() as u32,
                    ..Completed::default()
                }
            })
        });
    }

    /// How many receives are posted.
    pub fn posted_receives(&self, rdma: RdmaHandle) -> usize {
        self.with(|fake| fake.rdmas.get(rdma.raw()).receives.len())
    }

    /// Carries out all the work that kernels have posted, and gives it its completions. Returns the
    /// messages among it, in order. A wait for an event stays posted until it is over.
    pub fn complete_work(&self) -> Vec<SentMessage> {
        self.with(Fake::complete_work)
    }

    /// Fails the work that is posted to a connection. The oldest work
    /// request gets `syndrome`, and the others are flushed.
    pub fn fail_work(&self, connection: crate::Connection, syndrome: Syndrome) {
        self.with(|fake| {
            let is_lost = |work: &mut calls::Posted| {
                work.queue == calls::WorkQueue::Connection(connection.key())
            };
            let lost = Vec::from_iter(fake.posted.extract_if(.., is_lost));
            for (place, work) in lost.iter().enumerate() {
                let syndrome = if place == 0 { syndrome } else { Syndrome::FLUSHED };
                fake.complete(work, Completed::failed(CompletionKind::SEND_ERROR, syndrome));
            }
        });
    }

    /// Fails every posted receive, as the software device does when the last peer is lost.
    pub fn fail_receives(&self, rdma: RdmaHandle) {
        for _ in 0..self.posted_receives(rdma) {
            let flushed = |_| Completed::failed(CompletionKind::RECEIVE_ERROR, Syndrome::FLUSHED);
            self.with(|fake| fake.complete_receive(rdma.raw(), 0, flushed));
        }
    }

    /// Whether a kernel has armed the queue since its last completion.
    pub fn is_armed(&self, completion: CompletionHandle) -> bool {
        self.with(|fake| fake.queues.get(completion.raw()).is_armed)
    }

    /// How often a kernel has notified.
    pub fn notify_count(&self, notification: NotificationHandle) -> u64 {
        self.with(|fake| *fake.notifications.get(notification.raw()))
    }

    /// Sets what [`rank`](crate::rank) and [`num_threads`](crate::num_threads) return, which at first
    /// is 0 and 1.
    pub fn set_rank(&self, rank: u32, num_threads: u32) {
        self.with(|fake| (fake.rank, fake.num_threads) = (rank, num_threads));
    }

    /// Moves the counters of time and cycles on. Nothing else does.
    pub fn advance(&self, time: Duration) {
        self.with(|fake| fake.now += time);
    }

    /// The messages that kernels have logged since the last call. They are printed too.
    pub fn take_log(&self) -> Vec<String> {
        self.with(|fake| core::mem::take(&mut fake.lines))
    }

    fn as_slice<T: DeviceCopy>(&self, region: Region<T, impl Place>) -> DevSlice<T> {
        let bytes = self.with(|fake| fake.bytes(region.address(), region.bytes().len()));
        // SAFETY: the bytes are the fake's own.
        unsafe { DevSlice::from_raw(bytes.address(), region.len()) }
    }
}
