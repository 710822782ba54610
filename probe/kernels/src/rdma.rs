//! Experiments with RDMA and completion queues.

use dpa_device::prelude::*;

/// One end of a connection.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Port {
    /// The DPA context of the other handles.
    pub context: ContextHandle,
    /// Its RDMA context.
    pub rdma: RdmaHandle,
    /// The completion queue of that.
    pub completion: CompletionHandle,
    /// All sends are from here, and all receives into here.
    pub buffer: Region<u64>,
    /// The connection.
    pub connection: ConnectionId,
    /// Padding.
    pub reserved: u32,
}

/// A completion element.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Taken {
    /// Its `doca_dpa_dev_completion_type_t`.
    pub kind: u32,
    /// For a receive, the index of its work request.
    pub work_index: u32,
    /// For a send with immediate data, that data.
    pub immediate: u32,
}

/// The argument of [`ARM_THEN_DRAIN`].
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Drain {
    /// The context of the queue.
    pub context: ContextHandle,
    /// The queue that wakes the thread.
    pub completion: CompletionHandle,
    /// The count of elements that it has taken.
    pub taken: EventHandle,
}

c_entries! {
    /// Posts `count` receives of `bytes`.
    #[rpc]
    pub fn post_receives(port: Port, count: u32, bytes: u32) -> u64;
    /// Posts and flushes `count` sends of `bytes`.
    #[rpc]
    pub fn post_sends(port: Port, count: u32, bytes: u32) -> u64;
    /// Takes and acknowledges as many elements as there are and `out` holds. Returns how many.
    #[rpc]
    pub fn take_elements(port: Port, out: DevSlice<Taken>) -> u64;
    /// Takes an element, acknowledges it, and then reads its type. Returns 0 if there is none.
    #[rpc]
    pub fn read_after_acknowledging(port: Port) -> u64;
    /// Acknowledges an element that it has not taken.
    #[rpc]
    pub fn acknowledge_untaken(port: Port) -> u64;
    /// Adds 1 to a peer's sync event.
    #[rpc]
    pub fn signal_peer(port: Port, event: RemoteEventHandle) -> u64;
    /// Posts a send of the word 1, changes that to 2, and only then flushes, by a second send.
    #[rpc]
    pub fn change_before_flush(port: Port) -> u64;
    /// Stores `value` and sends it, with no write-back between.
    #[rpc]
    pub fn store_and_send(port: Port, value: u64) -> u64;
    /// Arms its queue, then takes all its elements, and reschedules.
    #[thread]
    pub fn arm_then_drain(drain: &Drain);
}
