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

/// What a thread is given.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Endpoint {
    /// The context that its queues belong to.
    pub context: ContextHandle,
    /// Where its messages are announced.
    pub completion: CompletionHandle,
    /// Its RDMA context.
    pub rdma: RdmaHandle,
    /// Set to 1 when it is finished, for whatever reason.
    pub done: EventHandle,
    /// Where messages arrive.
    pub inbox: Region<u64>,
    /// Where it writes its own.
    pub outbox: Region<u64>,
    /// For ping, a count for each bucket of round-trip times.
    pub histogram: DevSlice<u64>,
    /// For ping, the cycle at which the round trip began.
    pub began: DevPtr<u64>,
    /// How many messages it is to receive.
    pub iterations: u64,
    /// The bytes of each.
    pub size: u64,
    /// How many polls and words it may get through before it sleeps. With 0, it does not poll.
    pub budget: u64,
    /// Added to the sequence numbers that it sends, so that no two threads send alike.
    pub own_salt: u64,
    /// The same for those that it receives.
    pub peer_salt: u64,
    /// Its connection.
    pub connection: ConnectionId,
    /// 1 for ping, and 0 for pong.
    pub is_ping: u32,
}

/// A thread's local storage, which the host reads.
#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Progress {
    /// The messages that it has received and found right.
    pub received: u64,
    /// 0, or why it gave up: [`BAD_COMPLETION`] or [`BAD_PAYLOAD`].
    pub failure: u64,
    /// The word of the message that was wrong.
    pub word: u64,
    /// What that word should have been.
    pub expected: u64,
    /// What it was, or the type of the wrong completion.
    pub found: u64,
    /// The shortest round trip, in cycles.
    pub min: u64,
    /// The longest.
    pub max: u64,
}

impl Progress {
    /// Before the first message.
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
    /// The same as [`trigger_one_side_rpc`], in C.
    #[rpc]
    pub fn c_trigger_one_side_rpc(side: Endpoint) -> u64;
}
