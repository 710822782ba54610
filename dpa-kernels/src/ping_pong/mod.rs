//! Two threads that answer each other's messages, with the host out of the data path.
//!
//! Ping sends message `n`, and pong answers with its own message `n`. Only one message is ever on
//! its way, so when one arrives, the receiver's last send is done and its buffer may be changed.

pub mod histogram;
mod kernel;
mod payload;

pub use dpa_device::intrinsics::CYCLES_PER_SECOND;
use dpa_device::prelude::*;
pub use kernel::*;

/// The argument of a ping or pong thread.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Endpoint {
    /// The DPA context that the thread's queues belong to.
    pub context: ContextHandle,
    /// The completion queue of the thread's receives.
    pub completion: CompletionHandle,
    /// The thread's RDMA context.
    pub rdma: RdmaHandle,
    /// Set to 1 when the thread finishes, with success or not.
    pub done: EventHandle,
    /// The receive buffer.
    pub inbox: Region<u64>,
    /// The send buffer.
    pub outbox: Region<u64>,
    /// For ping, a count for each bucket of round-trip times.
    pub histogram: DevSlice<u64>,
    /// For ping, the cycle at which the round trip began.
    pub began: DevPtr<u64>,
    /// How many messages the thread is to receive.
    pub iterations: u64,
    /// The size of each message, in bytes.
    pub size: u64,
    /// How many polls plus received words the thread may process before it reschedules. With 0, it
    /// handles one completion for each wake-up.
    pub budget: u64,
    /// Added to the sequence numbers that the thread sends, so that no two threads send equal
    /// messages.
    pub own_salt: u64,
    /// The peer's `own_salt`, with which received messages are checked.
    pub peer_salt: u64,
    /// The connection to the peer.
    pub connection: ConnectionId,
    /// 1 for ping, and 0 for pong.
    pub is_ping: u32,
}

/// A thread's local storage, which the host reads.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Progress {
    /// How many messages the thread has received and verified.
    pub received: u64,
    /// 0, or why the thread gave up: [`BAD_COMPLETION`] or [`BAD_PAYLOAD`].
    pub failure: u64,
    /// The index of the wrong word in the message.
    pub word: u64,
    /// The value that the wrong word should have had.
    pub expected: u64,
    /// The value of the wrong word, or the type of the wrong completion.
    pub found: u64,
    /// The shortest round trip, in cycles.
    pub min: u64,
    /// The longest round trip, in cycles.
    pub max: u64,
}

impl Progress {
    /// The state before the first message.
    pub const START: Self =
        Self { received: 0, failure: 0, word: 0, expected: 0, found: 0, min: u64::MAX, max: 0 };
}

/// A completion was an error, or no receive.
#[shared]
pub const BAD_COMPLETION: u64 = 1;
/// A message did not hold what it should.
#[shared]
pub const BAD_PAYLOAD: u64 = 2;

c_entries! {
    /// [`thread_kernel`], in C.
    #[thread]
    pub fn c_thread_kernel(endpoint: &Endpoint, progress: &mut Progress);

    /// [`trigger_first_iteration_rpc`], in C.
    #[rpc]
    pub fn c_trigger_first_iteration_rpc(ping: Endpoint, pong: Endpoint) -> u64;
    /// [`trigger_one_side_rpc`], in C.
    #[rpc]
    pub fn c_trigger_one_side_rpc(side: Endpoint) -> u64;
}
