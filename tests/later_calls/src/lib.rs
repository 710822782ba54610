//! Kernels that use the calls that DOCA 3.0 lacks.
#![no_std]
#![allow(missing_docs, reason = "each entry is explained by its test")]

use dpa_device::prelude::*;

dpa_device::app!();

#[rpc]
pub fn receive(rdma: RdmaHandle, to: Region<u8>) {
    rdma.receive(to);
}

#[rpc]
pub fn send(rdma: RdmaHandle, connection: ConnectionId, from: Region<u8>) {
    rdma.connection(connection).post(Work::send(from));
}

#[rpc]
pub fn write(rdma: RdmaHandle, connection: ConnectionId, to: Region<u8, Remote>, from: Region<u8>) {
    rdma.connection(connection).post(Work::write(to, from));
}

/// Takes a completion, and stores its length, its syndrome, its vendor syndrome and its connection.
#[rpc]
pub fn take(completion: CompletionHandle, out: DevSlice<u32>) -> u64 {
    let Some(element) = completion.poll() else { return 0 };
    let len = if element.kind() == CompletionKind::RECEIVED { element.received_len() } else { 0 };
    let syndrome = element.syndrome().map_or(0, Syndrome::raw);
    let vendor = element.vendor_syndrome().unwrap_or(u32::MAX);
    out.copy_from_slice(&[len as u32, syndrome, vendor, element.connection().raw()]);
    1
}

/// Runs five times for one wake-up, and adds 1 to the event as each run's locals are dropped.
#[thread]
pub fn run_five_times(runs: &EventHandle, count: &mut u64) -> Next {
    struct AddOnDrop(EventHandle);
    impl Drop for AddOnDrop {
        fn drop(&mut self) {
            self.0.add(1);
        }
    }
    let _guard = AddOnDrop(*runs);
    *count += 1;
    if *count < 5 { Next::retrigger() } else { Next::on_notification() }
}

/// The code of the guides is compiled, and run if it has a `main`.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/kernels.md")]
#[doc = include_str!("../../../docs/memory.md")]
#[doc = include_str!("../../../docs/pci.md")]
#[doc = include_str!("../../../docs/servers.md")]
#[doc = include_str!("../../../docs/testing.md")]
struct Guides;
