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
    /// Sets the key's value.
    pub const PUT: u32 = 2;
    /// Removes the key.
    pub const REMOVE: u32 = 3;
    /// Answers with the value that the key had before the request.
    pub const FOUND: u32 = 4;
    /// Answers that the key had no value.
    pub const ABSENT: u32 = 5;
}

/// The argument of the thread that serves one connection.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Session {
    /// The DPA context that the other handles belong to.
    pub context: ContextHandle,
    /// The hash table that all threads share, under [`TABLE_LOCK`].
    pub table: HashTableHandle,
    /// The completion queue that wakes the thread.
    pub completion: CompletionHandle,
    /// The RDMA context, which has one connection.
    pub rdma: RdmaHandle,
    /// Two packets: the receive buffer for the request, and the send buffer for the answer.
    pub packets: Region<Packet>,
    /// Counts this thread's answers.
    pub answered: EventHandle,
}

/// Guards the hash table, since no DOCA object is thread-safe.
pub static TABLE_LOCK: SpinLock = SpinLock::new();

/// Posts the receive for the first request.
#[rpc]
pub fn open(session: Session) {
    session.context.select();
    session.rdma.receive(session.packets.slice(..1));
}

/// Answers a request. The client sends the next only when it has the answer.
#[thread]
pub fn serve(session: &Session) -> Next {
    session.context.select();
    while let Some(element) = session.completion.poll() {
        // The client has gone.
        if element.kind() != CompletionKind::RECEIVED {
            return Next::finish();
        }
        let Packet { kind, key, value } = session.packets.as_slice().get(0);
        let guard = TABLE_LOCK.lock();
        let before = session.table.get(key);
        match kind {
            Packet::PUT => session.table.insert(key, value),
            Packet::REMOVE => session.table.remove(key),
            _ => {}
        }
        drop(guard);
        let kind = if before.is_some() { Packet::FOUND } else { Packet::ABSENT };
        session.packets.as_slice().set(1, Packet { kind, key, value: before.unwrap_or(0) });
        session.rdma.receive(session.packets.slice(..1));
        let answer = Work::send(session.packets.slice(1..)).unreported();
        session.rdma.connection(element.connection()).post(answer);
        session.answered.add(1);
    }
    Next::on(session.completion)
}
