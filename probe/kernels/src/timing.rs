//! Times what the profiler's table of costs needs. Each entry gives cycles.

use dpa_device::intrinsics::{CYCLES_PER_SECOND, cycles};
use dpa_device::prelude::*;

use crate::rdma::Port;

/// How often [`TIME_BLOCK`] repeats its block in each round.
#[shared]
pub const REPEATS: u32 = 64;

/// Nothing: the loop alone.
#[shared]
pub const BLOCK_EMPTY: u32 = 0;
/// An addition that nothing waits for.
#[shared]
pub const BLOCK_INDEPENDENT: u32 = 1;
/// A branch that is taken.
#[shared]
pub const BLOCK_TAKEN: u32 = 2;
/// An addition that uses the previous one.
#[shared]
pub const BLOCK_CHAIN: u32 = 3;
/// Two additions, each of which uses the one two before it.
#[shared]
pub const BLOCK_TWO_CHAINS: u32 = 4;
/// A load from L1 that nothing waits for.
#[shared]
pub const BLOCK_LOAD: u32 = 5;
/// A load from L1 whose address is the previous one's result.
#[shared]
pub const BLOCK_LOAD_CHAIN: u32 = 6;
/// A multiplication that nothing waits for.
#[shared]
pub const BLOCK_MULTIPLY: u32 = 7;
/// A multiplication that uses the previous one.
#[shared]
pub const BLOCK_MULTIPLY_CHAIN: u32 = 8;
/// A division of a large number by a small one.
#[shared]
pub const BLOCK_DIVIDE: u32 = 9;
/// An atomic addition.
#[shared]
pub const BLOCK_ATOMIC: u32 = 10;

/// A fence and a write-back, in turn.
#[shared]
pub const STEP_FENCES: u32 = 0;
/// An invalidation, and a load from the first window.
#[shared]
pub const STEP_FETCH: u32 = 1;
/// A store to the first window, and a write-back.
#[shared]
pub const STEP_WRITE_BACK: u32 = 2;
/// A load from each window.
#[shared]
pub const STEP_SWITCH: u32 = 3;
/// A message in the log.
#[shared]
pub const STEP_LOG: u32 = 4;

/// Nothing: the loop alone.
#[shared]
pub const STEP_NOTHING: u32 = 5;

/// A poll of an empty completion queue.
#[shared]
pub const CALL_POLL: u32 = 0;
/// A send.
#[shared]
pub const CALL_POST: u32 = 1;
/// Nothing: the loop alone.
#[shared]
pub const CALL_NOTHING: u32 = 2;

/// Posts `count` Comch copies back to back, and stores their cycles. It gives up after a second.
#[kernel]
pub fn time_copies(
    queue: ProducerHandle<u64>,
    to: Region<u8, Host>,
    from: Region<u8, Host>,
    count: u64,
    out: DevSlice<u64>,
) {
    let (start, mut posted) = (cycles(), 0);
    while posted < count && cycles() - start < CYCLES_PER_SECOND {
        posted += u64::from(queue.copy_and_send(to, from, &1).is_ok());
    }
    out.set(0, cycles() - start);
}

c_entries! {
    /// Runs one of the `BLOCK_` constants. `word` is for its loads.
    #[rpc]
    pub fn time_block(block: u32, rounds: u32, word: DevSlice<u64>) -> u64;
    /// Each rank runs [`BLOCK_INDEPENDENT`], and stores its cycles.
    #[kernel]
    pub fn time_block_together(rounds: u32, out: DevSlice<u64>);
    /// Follows a chain of pointers for `warm_up` steps, and then times `steps` more.
    #[rpc]
    pub fn time_chase(start: u64, warm_up: u64, steps: u64) -> u64;
    /// Stores to each line of `memory` once, and then times doing so again.
    #[rpc]
    pub fn time_stores(memory: DevSlice<u64>) -> u64;
    /// Runs one of the `STEP_` constants.
    #[rpc]
    pub fn time_step(step: u32, rounds: u32, first: Region<u64, Host>, second: Region<u64, Host>) -> u64;
    /// Runs one of the `CALL_` constants.
    #[rpc]
    pub fn time_calls(port: Port, call: u32, rounds: u32) -> u64;
}
