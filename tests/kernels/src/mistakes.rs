//! Kernels that go wrong. A comment with an arrow marks a line that a report must name.
#![allow(unsafe_code, reason = "these are wrong on purpose")]

use core::hint::black_box;

use dpa_device::prelude::*;

#[inline(never)]
fn peek_inner(address: u64) -> u64 {
    // SAFETY: there is none. The test chooses the address.
    unsafe { DevPtr::<u64>::from_raw(address) }.read() // <- peek
}

#[rpc]
pub fn peek(address: u64) -> u64 {
    peek_inner(address) + 1 // <- peek
}

#[thread]
pub fn peek_when_woken(address: &u64) -> Next {
    black_box(peek_inner(*address));
    Next::finish()
}

#[inline(never)]
fn descend(depth: u64) -> u64 {
    let frame = black_box([depth; 32]);
    if depth == 0 { 0 } else { descend(depth - 1) + black_box(&frame)[0] }
}

#[rpc]
pub fn recurse(depth: u64) -> u64 {
    descend(depth) + 1
}

#[rpc]
pub fn use_a_float_instruction() {
    // SAFETY: it is `fadd.d`, which the DPA lacks, so it traps.
    #[cfg(target_os = "none")]
    unsafe {
        core::arch::asm!(".4byte 0x02007053");
    }
}

#[inline(never)]
fn insist(value: u32) -> u64 {
    assert!(value < 10, "{value} is too large"); // <- panic
    value.into()
}

#[kernel]
pub fn panic_at(rank_that_panics: u32) {
    black_box(insist(if rank() == rank_that_panics { 99 } else { 0 })); // <- panic
}

#[rpc]
pub fn poll_without_select(completion: CompletionHandle) -> u64 {
    completion.poll().is_some().into()
}

#[rpc]
pub fn never_return() {
    loop {
        black_box(());
    }
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Counter {
    pub completion: CompletionHandle,
    pub count: EventHandle,
    pub rearms: u64,
}

#[thread] // <- not_rearmed
pub fn count_messages(counter: &Counter) -> Next {
    while counter.completion.poll().is_some() {
        counter.count.add(1);
    }
    if counter.rearms == 0 { Next::on_notification() } else { Next::on(counter.completion) }
}

/// Reads through an external pointer after it has taken one for another mmap.
#[rpc]
pub fn use_earlier_pointer(first: Region<u64, Host>, second: Region<u64, Host>) -> u64 {
    #[cfg(target_os = "none")]
    unsafe extern "C" {
        fn doca_dpa_dev_mmap_get_external_ptr(mmap: u32, address: u64) -> *const u64;
    }
    #[cfg(not(target_os = "none"))]
    return first.address() + second.address();
    // SAFETY: there is none on a card, where a thread has one window.
    #[cfg(target_os = "none")]
    unsafe {
        let earlier = doca_dpa_dev_mmap_get_external_ptr(first.mmap().raw(), first.address());
        doca_dpa_dev_mmap_get_external_ptr(second.mmap().raw(), second.address());
        dpa_device::intrinsics::window_invalidate();
        earlier.read_volatile()
    }
}

static TOTAL_LOCK: SpinLock = SpinLock::new();

#[kernel]
pub fn add_to_total(total: DevPtr<u64>, locks: u64) {
    let _guard = (locks != 0).then(|| TOTAL_LOCK.lock());
    total.write(total.read() + 1); // <- add_to_total
}

#[kernel]
pub fn insert_rank(table: HashTableHandle, locks: u64) {
    let _guard = (locks != 0).then(|| TOTAL_LOCK.lock());
    table.insert(rank(), 1); // <- insert_rank
}

/// Reads the peer's word, and returns it, perhaps before it has come.
#[rpc]
pub fn read_back(
    port: crate::rdma::Port,
    to: Region<u64>,
    from: Region<u64, Remote>,
    waits: u64,
) -> u64 {
    port.open().post(Work::read(to, from)); // <- read_back
    while waits != 0 && port.completion.poll().is_none() {}
    to.as_slice().get(0) // <- read_back
}
