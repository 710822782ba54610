//! Experiments with threads, launches and sync events.

use dpa_device::prelude::*;

/// The argument of the threads here.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Task {
    /// What the thread tells the host by.
    pub report: EventHandle,
    /// What the host holds the thread up by.
    pub gate: EventHandle,
    /// Memory that it shares with other kernels.
    pub words: DevSlice<u64>,
}

/// The argument of [`READ_ACKNOWLEDGED_MESSAGE`].
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Inbox {
    /// The queue that wakes the thread.
    pub queue: ConsumerHandle<u64>,
    /// What the thread tells the host by.
    pub report: EventHandle,
}

c_entries! {
    /// Acknowledges a message, and then sets `report` to 1 more than its first byte.
    #[thread]
    pub fn read_acknowledged_message(inbox: &Inbox);
    /// Adds 1 to `report`, waits for `gate` to be above 0, and reschedules.
    #[thread]
    pub fn count_wake_ups(task: &Task);
    /// Adds 1 to `report`, and returns.
    #[thread]
    pub fn count_and_return(task: &Task);
    /// Sets `report` to 1 more than the first word, with no fence before the load.
    #[thread]
    pub fn report_word(task: &Task);
    /// Counts itself in the first word, spins for up to a second until that is 2, and sets `report` to 1
    /// more than what it saw.
    #[thread]
    pub fn await_partner(task: &Task);
    /// Stores `value`, and notifies with no fence between. It then spins for a millisecond.
    #[rpc]
    pub fn store_and_notify(word: DevSlice<u64>, value: u64, thread: NotificationHandle) -> u64;
    /// Notifies from a launch.
    #[kernel]
    pub fn notify_in_launch(thread: NotificationHandle);
    /// Each rank adds 1, `count` times.
    #[kernel]
    pub fn add_to_event(event: EventHandle, count: u64);
    /// Polls `event` for up to a second until it is not 0, and stores its value.
    #[kernel]
    pub fn await_event(event: EventHandle, seen: DevSlice<u64>);
    /// Spins for so long.
    #[rpc]
    pub fn spin(microseconds: u64) -> u64;
}
