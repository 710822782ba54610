//! The entries of `c/`.

use dpa_device::prelude::*;

use crate::features::Mixed;
use crate::rdma::Port;

#[shared]
pub const BELOW_ZERO: i64 = -5;

c_entries! {
    #[rpc]
    pub fn c_many(a: u32, b: i32, mixed: Mixed, real: f64, c: u64, d: u64, e: u64, pair: DevSlice<i64>, port: Port, last: u32) -> u64;
    #[rpc]
    pub fn c_library() -> u64;
    #[rpc]
    pub fn c_fixed_point(which: u32, x: i32) -> u64;
    #[rpc]
    pub fn c_with_buffers(port: Port, local: BufArrayHandle<u64, Host>, remote: BufArrayHandle<u64, Remote>) -> u64;
    #[rpc]
    pub fn c_unflushed_write(port: Port, to: Region<u64, Remote>, from: Region<u64, Host>) -> u64;
    #[rpc]
    pub fn c_store_to_host(memory: Region<u64, Host>, writes_back: u32) -> u64;
    #[kernel]
    pub fn c_read_twice(memory: Region<u64, Host>, step: EventHandle, out: DevSlice<u64>);
    #[rpc]
    pub fn c_mistake(which: u32, port: Port) -> u64;
}
