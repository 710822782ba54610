//! A key-value server, with a thread for each connection.

use dpa_device::prelude::*;

/// A request, or its answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, DeviceCopy)]
#[repr(C)]
pub struct Packet {
    /// One of the constants of this type.
    pub kind: u32,
    /// The key.
    pub key: u32,
    /// The value to store, or the one that was found.
    pub value: u64,
}

impl Packet {
    /// Asks for the key's value.
    pub const GET: u32 = 1;
    /// Replaces it.
    pub const PUT: u32 = 2;
    /// Forgets it.
    pub const REMOVE: u32 = 3;
    /// Answers with the value that the key had before the request.
    pub const FOUND: u32 = 4;
    /// Answers that it had none.
    pub const ABSENT: u32 = 5;
}

/// What one thread works with.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Lane {
    /// The context that the rest belongs to.
    pub context: ContextHandle,
    /// What all threads share, under [`TABLE_LOCK`].
    pub table: HashTableHandle,
    /// Wakes the thread.
    pub completion: CompletionHandle,
    /// Has one connection.
    pub rdma: RdmaHandle,
    /// The request, and then the answer.
    pub packets: Region<Packet>,
    /// Counts this thread's answers.
    pub answered: EventHandle,
}

/// No DOCA object is thread-safe, so the threads take turns at the table.
pub static TABLE_LOCK: SpinLock = SpinLock::new();

/// Makes room for the first request.
#[rpc]
pub fn open(lane: Lane) {
    lane.context.select();
    lane.rdma.receive(lane.packets.slice(..1));
}

/// Answers a request. The client sends the next only when it has the answer.
#[thread]
pub fn serve(lane: &Lane) -> Next {
    lane.context.select();
    while let Some(element) = lane.completion.poll() {
        // The client has gone.
        if element.kind() != CompletionKind::RECEIVED {
            return Next::finish();
        }
        let Packet { kind, key, value } = lane.packets.as_slice().get(0);
        let guard = TABLE_LOCK.lock();
        let before = lane.table.get(key);
        match kind {
            Packet::PUT => lane.table.insert(key, value),
            Packet::REMOVE => lane.table.remove(key),
            _ => {}
        }
        drop(guard);
        let kind = if before.is_some() { Packet::FOUND } else { Packet::ABSENT };
        lane.packets.as_slice().set(1, Packet { kind, key, value: before.unwrap_or(0) });
        lane.rdma.receive(lane.packets.slice(..1));
        let answer = Work::send(lane.packets.slice(1..)).unreported();
        lane.rdma.connection(element.connection()).post(answer);
        lane.answered.add(1);
    }
    Next::on(lane.completion)
}
