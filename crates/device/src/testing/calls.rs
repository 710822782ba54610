//! The fake device's objects, and its version of each of DOCA's device functions.
#![allow(clippy::too_many_arguments, reason = "DOCA's own signatures")]

use core::time::Duration;
use std::collections::{BTreeMap, VecDeque};
use std::string::String;
use std::vec::Vec;

use super::SentMessage;
use crate::{
    CompletionKind, ConnectionId, DevAtomicExt, DevPtr, DevSlice, DevSliceCopyExt, Syndrome, sys,
};

/// Objects of one kind. A handle is an index, counted from 1.
#[derive(Default)]
pub(super) struct Table<T>(Vec<T>);

impl<T: Default> Table<T> {
    pub fn add(&mut self) -> u64 {
        self.0.push(T::default());
        self.0.len() as u64
    }

    pub fn get(&mut self, handle: u64) -> &mut T {
        let found = self.0.get_mut((handle as usize).wrapping_sub(1));
        found.unwrap_or_else(|| panic!("the handle {handle:#x} is not from this `FakeDevice`"))
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Completed {
    pub kind: u32,
    pub user_data: u32,
    pub immediate: u32,
    pub work_index: u32,
    pub len: u32,
    pub syndrome: u32,
}

impl Completed {
    pub fn failed(kind: CompletionKind, syndrome: Syndrome) -> Self {
        Self { kind: kind.raw(), syndrome: syndrome.raw(), ..Self::default() }
    }
}

#[derive(Default)]
pub(super) struct Queue {
    /// The handles of the elements that have not been polled.
    elements: VecDeque<u64>,
    pub is_armed: bool,
}

#[derive(Default)]
pub(super) struct Rdma {
    pub completion: u64,
    pub receives: VecDeque<DevSlice<u8>>,
    completed_receives: u32,
    /// How many work requests each connection has been given.
    post_counts: BTreeMap<u32, u32>,
}

#[derive(Clone, Copy)]
enum Operation {
    Send { from: DevSlice<u8>, immediate: Option<u32> },
    Copy { to: DevSlice<u8>, from: DevSlice<u8>, immediate: Option<u32> },
    FetchAdd(DevPtr<u64>, u64),
    EventSet(u64, u64),
    EventAdd(u64, u64),
    WaitGreater(u64, u64),
    WaitDifferent(u64, u64),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WorkQueue {
    /// The RDMA context and the id.
    Connection((u64, u32)),
    AsyncOps(u64),
}

pub(super) struct Posted {
    pub queue: WorkQueue,
    completion: u64,
    user_data: u32,
    work_index: u32,
    is_signaled: bool,
    operation: Operation,
}

#[derive(Default)]
pub(crate) struct Fake {
    pub(super) queues: Table<Queue>,
    pub(super) elements: Table<Completed>,
    pub(super) rdmas: Table<Rdma>,
    /// The completion queue and the user data of each.
    pub(super) async_ops: Table<(u64, u32)>,
    pub(super) message_queues: Table<super::comch::MessageQueue>,
    pub(super) events: Table<u64>,
    pub(super) notifications: Table<u64>,
    pub(super) tables: Table<BTreeMap<u32, u64>>,
    /// The end of each allocation, by its start.
    pub(super) memory: BTreeMap<u64, u64>,
    pub(super) posted: Vec<Posted>,
    pub(super) lines: Vec<String>,
    pub(super) rank: u32,
    pub(super) num_threads: u32,
    pub(super) now: Duration,
}

impl Fake {
    /// Bytes of the fake's own memory. Any other address may be stale, read-only or a peer's.
    pub(super) fn bytes(&self, address: u64, len: usize) -> DevSlice<u8> {
        let end = self.memory.range(..=address).next_back().map_or(0, |(_, &end)| end);
        let is_own = address.checked_add(len as u64).is_some_and(|last| last <= end);
        assert!(is_own || len == 0, "{address:#x} is not in the memory of this `FakeDevice`");
        // SAFETY: the range is inside memory that is never freed.
        unsafe { DevSlice::from_raw(address, len) }
    }

    fn copy(&self, to: u64, from: u64, len: usize, immediate: Option<u32>) -> Operation {
        Operation::Copy { to: self.bytes(to, len), from: self.bytes(from, len), immediate }
    }

    fn push(&mut self, completion: u64, completed: Completed) {
        let element = self.elements.add();
        *self.elements.get(element) = completed;
        let queue = self.queues.get(completion);
        queue.elements.push_back(element);
        queue.is_armed = false;
    }

    pub(super) fn complete(&mut self, work: &Posted, completed: Completed) {
        let Posted { completion, user_data, work_index, .. } = *work;
        self.push(completion, Completed { user_data, work_index, ..completed });
    }

    /// Ends the oldest receive as `fill` says, which is given its buffer.
    pub(super) fn complete_receive(
        &mut self,
        rdma: u64,
        from: u32,
        fill: impl FnOnce(DevSlice<u8>) -> Completed,
    ) {
        let rdma = self.rdmas.get(rdma);
        let buffer = rdma.receives.pop_front().expect("a message needs a posted receive");
        let (completion, work_index) = (rdma.completion, rdma.completed_receives);
        rdma.completed_receives += 1;
        self.push(completion, Completed { user_data: from, work_index, ..fill(buffer) });
    }

    pub(super) fn complete_work(&mut self) -> Vec<SentMessage> {
        let mut sent = Vec::new();
        for work in core::mem::take(&mut self.posted) {
            // A queue's work is done in order, so a wait holds back what comes after it.
            let is_held_back = self.posted.iter().any(|earlier| earlier.queue == work.queue);
            if is_held_back || !self.carry_out(&work, &mut sent) {
                self.posted.push(work);
            } else if work.is_signaled {
                self.complete(&work, Completed::default());
            }
        }
        sent
    }

    /// Returns whether the work is done.
    fn carry_out(&mut self, work: &Posted, sent: &mut Vec<SentMessage>) -> bool {
        let connection = ConnectionId::from_raw(work.user_data);
        match work.operation {
            Operation::Send { from, immediate } => {
                let mut bytes = std::vec![0; from.len()];
                from.copy_to_slice(&mut bytes);
                sent.push(SentMessage { connection, bytes, immediate });
            }
            Operation::Copy { to, from, immediate } => {
                to.copy_from(from);
                sent.extend(immediate.map(|_| SentMessage {
                    connection,
                    bytes: Vec::new(),
                    immediate,
                }));
            }
            Operation::FetchAdd(word, value) => _ = word.fetch_add(value),
            Operation::EventSet(event, value) => {
                self.doca_dpa_dev_sync_event_update_set(event, value)
            }
            Operation::EventAdd(event, value) => {
                self.doca_dpa_dev_sync_event_update_add(event, value)
            }
            Operation::WaitGreater(event, value) => return *self.events.get(event) > value,
            Operation::WaitDifferent(event, value) => return *self.events.get(event) != value,
        }
        true
    }

    fn post(&mut self, handle: u64, connection: u32, flags: u32, operation: Operation) {
        let rdma = self.rdmas.get(handle);
        let count = rdma.post_counts.entry(connection).or_default();
        self.posted.push(Posted {
            queue: WorkQueue::Connection((handle, connection)),
            completion: rdma.completion,
            user_data: connection,
            work_index: core::mem::replace(count, *count + 1),
            is_signaled: flags & sys::OPTIMIZE_REPORTS == 0,
            operation,
        });
    }

    fn post_async(&mut self, queue: u64, operation: Operation) {
        let (completion, user_data) = *self.async_ops.get(queue);
        self.posted.push(Posted {
            queue: WorkQueue::AsyncOps(queue),
            completion,
            user_data,
            work_index: 0,
            is_signaled: true,
            operation,
        });
    }

    pub fn log(&mut self, line: &str) {
        std::println!("[DPA] {line}");
        self.lines.push(line.into());
    }

    pub fn cycles(&self) -> u64 {
        (self.now.as_nanos() * u128::from(crate::intrinsics::CYCLES_PER_SECOND) / 1_000_000_000)
            as u64
    }

    pub fn time(&self) -> u64 {
        self.now.as_micros() as u64
    }

    /// The fake runs no RISC-V code, so it counts one instruction for each cycle.
    pub fn instructions(&self) -> u64 {
        self.cycles()
    }
}

/// Defines the device functions, each with `$fake` for `self`.
macro_rules! device_functions {
    ($fake:ident; $($name:ident($($argument:tt: $type:ty),*) $(-> $output:ty)? $body:block)*) => {
        impl Fake {
            $(pub fn $name(&mut self, $($argument: $type),*) $(-> $output)? {
                #[allow(unused_variables, reason = "some functions have nothing to do on the host")]
                let $fake = self;
                $body
            })*
        }
    };
}

device_functions! { fake;
    doca_dpa_dev_device_set(_: u64) {}
    doca_dpa_dev_thread_rank() -> u32 { fake.rank }
    doca_dpa_dev_num_threads() -> u32 { fake.num_threads }
    doca_dpa_dev_thread_get_local_storage() -> u64 { unreachable!("a test passes the storage") }
    doca_dpa_dev_yield() {}
    doca_dpa_dev_thread_reschedule() {}
    doca_dpa_dev_thread_retrigger() {}
    doca_dpa_dev_thread_finish() {}
    doca_dpa_dev_thread_notify(notification: u64) { *fake.notifications.get(notification) += 1 }
    doca_dpa_dev_trace(a: u64, b: u64, c: u64, d: u64, e: u64) {
        fake.log(&std::format!("{a:#x} {b:#x} {c:#x} {d:#x} {e:#x}"))
    }
    doca_dpa_dev_trace_flush() {}

    doca_dpa_dev_hash_table_add(table: u64, key: u32, value: u64) {
        fake.tables.get(table).insert(key, value);
    }
    doca_dpa_dev_hash_table_remove(table: u64, key: u32) { fake.tables.get(table).remove(&key); }

    doca_dpa_dev_get_completion_type(element: u64) -> u32 { fake.elements.get(element).kind }
    doca_dpa_dev_get_completion_user_data(element: u64) -> u32 {
        fake.elements.get(element).user_data
    }
    doca_dpa_dev_get_completion_immediate(element: u64) -> u32 {
        fake.elements.get(element).immediate
    }
    doca_dpa_dev_rdma_completion_get_wr_index(element: u64) -> u32 {
        fake.elements.get(element).work_index
    }
    doca_dpa_dev_completion_element_get_received_bytes(element: u64) -> u32 {
        fake.elements.get(element).len
    }
    doca_dpa_dev_completion_element_get_error_syndrome(element: u64) -> u32 {
        fake.elements.get(element).syndrome
    }
    doca_dpa_dev_completion_element_get_vendor_error_syndrome(_: u64) -> u32 { 0 }
    doca_dpa_dev_completion_ack(_: u64, _: u64) {}
    doca_dpa_dev_completion_request_notification(queue: u64) {
        fake.queues.get(queue).is_armed = true
    }

    doca_dpa_dev_sync_event_update_add(event: u64, value: u64) {
        let event = fake.events.get(event);
        *event = event.wrapping_add(value);
    }
    doca_dpa_dev_sync_event_update_set(event: u64, value: u64) { *fake.events.get(event) = value }
    doca_dpa_dev_sync_event_wait_gt(event: u64, value: u64, mask: u64) {
        assert!(*fake.events.get(event) & mask > value, "the wait for an event would never end")
    }
    doca_dpa_dev_sync_event_post_wait_gt(queue: u64, event: u64, value: u64) {
        fake.post_async(queue, Operation::WaitGreater(event, value))
    }
    doca_dpa_dev_sync_event_post_wait_ne(queue: u64, event: u64, value: u64) {
        fake.post_async(queue, Operation::WaitDifferent(event, value))
    }

    doca_dpa_dev_mmap_get_external_ptr(_: u32, address: u64) -> u64 {
        fake.bytes(address, 1).address()
    }
    doca_dpa_dev_post_memcpy(queue: u64, _: u32, to: u64, _: u32, from: u64, len: usize, _: u32) {
        fake.post_async(queue, fake.copy(to, from, len, None))
    }

    doca_dpa_dev_rdma_post_receive(rdma: u64, _: u32, address: u64, len: usize) {
        let buffer = fake.bytes(address, len);
        fake.rdmas.get(rdma).receives.push_back(buffer)
    }
    doca_dpa_dev_rdma_receive_ack(_: u64, _: u32) {}
    doca_dpa_dev_rdma_post_send(rdma: u64, id: u32, _: u32, from: u64, len: usize, flags: u32) {
        fake.post(rdma, id, flags, Operation::Send { from: fake.bytes(from, len), immediate: None })
    }
    doca_dpa_dev_rdma_post_send_imm(
        rdma: u64, id: u32, _: u32, from: u64, len: usize, immediate: u32, flags: u32
    ) {
        let send = Operation::Send { from: fake.bytes(from, len), immediate: Some(immediate) };
        fake.post(rdma, id, flags, send)
    }
    doca_dpa_dev_rdma_post_read(
        rdma: u64, id: u32, _: u32, to: u64, _: u32, from: u64, len: usize, flags: u32
    ) {
        fake.post(rdma, id, flags, fake.copy(to, from, len, None))
    }
    doca_dpa_dev_rdma_post_write(
        rdma: u64, id: u32, _: u32, to: u64, _: u32, from: u64, len: usize, flags: u32
    ) {
        fake.post(rdma, id, flags, fake.copy(to, from, len, None))
    }
    doca_dpa_dev_rdma_post_write_imm(
        rdma: u64, id: u32, _: u32, to: u64, _: u32, from: u64, len: usize, immediate: u32, flags: u32
    ) {
        fake.post(rdma, id, flags, fake.copy(to, from, len, Some(immediate)))
    }
    doca_dpa_dev_rdma_post_atomic_fetch_add(
        rdma: u64, id: u32, _: u32, address: u64, value: u64, flags: u32
    ) {
        // SAFETY: the bytes are the fake's own, and a kernel passes the address of an aligned word.
        let word = unsafe { DevPtr::from_raw(fake.bytes(address, 8).address()) };
        fake.post(rdma, id, flags, Operation::FetchAdd(word, value))
    }
    doca_dpa_dev_rdma_signal_set(rdma: u64, id: u32, event: u64, value: u64) {
        fake.post(rdma, id, sys::OPTIMIZE_REPORTS, Operation::EventSet(event, value))
    }
    doca_dpa_dev_rdma_signal_add(rdma: u64, id: u32, event: u64, value: u64) {
        fake.post(rdma, id, sys::OPTIMIZE_REPORTS, Operation::EventAdd(event, value))
    }
}

/// Writes `value`, if there is one, and returns 1 or 0 as DOCA does.
///
/// # Safety
/// `result` must be good for one write.
unsafe fn write_found(result: *mut u64, value: Option<u64>) -> i32 {
    // SAFETY: the caller vouches for it.
    value.map_or(0, |value| unsafe {
        result.write(value);
        1
    })
}

// In each of these, `result` must be good for one write.
impl Fake {
    pub unsafe fn doca_dpa_dev_hash_table_find(
        &mut self,
        table: u64,
        key: u32,
        result: *mut u64,
    ) -> i32 {
        // SAFETY: the caller vouches for the pointer.
        unsafe { write_found(result, self.tables.get(table).get(&key).copied()) }
    }

    pub unsafe fn doca_dpa_dev_get_completion(&mut self, queue: u64, result: *mut u64) -> i32 {
        // SAFETY: the caller vouches for the pointer.
        unsafe { write_found(result, self.queues.get(queue).elements.pop_front()) }
    }

    pub unsafe fn doca_dpa_dev_sync_event_get(&mut self, event: u64, result: *mut u64) {
        // SAFETY: the caller vouches for the pointer.
        unsafe { result.write(*self.events.get(event)) }
    }
}
