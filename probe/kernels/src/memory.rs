//! Experiments with arguments, the heap, the stack and windows.

use dpa_device::prelude::*;

/// An argument of 1 KiB.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Kilobyte {
    /// Any values.
    pub words: [u64; 128],
}

/// An entry in Rust.
#[rpc]
pub fn add_in_rust(a: u64, b: u64) -> u64 {
    a.wrapping_add(b)
}

/// Copies `from` by DMA, and then sends 1. Returns whether that was posted.
#[rpc]
pub fn copy_and_tell(
    queue: ProducerHandle<u64>,
    to: Region<u8, Host>,
    from: Region<u8, Host>,
) -> u64 {
    queue.copy_and_send(to, from, &1).is_ok().into()
}

c_entries! {
    /// Returns 42. It is defined in a file that another includes.
    #[rpc]
    pub fn in_included_file() -> u64;
    /// Sums its argument.
    #[rpc]
    pub fn sum_argument(argument: Kilobyte) -> u64;
    /// Loads eight bytes.
    #[rpc]
    pub fn load_word(address: u64) -> u64;
    /// Stores `value`, and does not write it back.
    #[rpc]
    pub fn store_word(word: DevSlice<u64>, value: u64) -> u64;
    /// Sets `sp` far below the stack and back, and stores through it meanwhile if asked to.
    #[rpc]
    pub fn lower_sp(stores: u32) -> u64;
    /// Increments a word by LR/SC. Returns 0 if the store succeeds.
    #[rpc]
    pub fn increment_reserved(word: DevSlice<u64>) -> u64;
    /// If asked to, rank 1 stores the same value between rank 0's LR and SC. The result of that goes to
    /// word 24 of 32, or all ones if rank 1 has not run meanwhile.
    #[kernel]
    pub fn store_between_lr_and_sc(words: DevSlice<u64>, stores: u32);
    /// Loads the first word of host memory.
    #[rpc]
    pub fn load_from_host(memory: Region<u64, Host>) -> u64;
    /// Takes a pointer into each, and then returns the sum of their first words.
    #[rpc]
    pub fn load_from_two_windows(first: Region<u64, Host>, second: Region<u64, Host>) -> u64;
    /// Stores 7, invalidates the window, and then writes back.
    #[rpc]
    pub fn invalidate_over_store(memory: Region<u64, Host>) -> u64;
    /// Each rank sums its share of `memory`.
    #[kernel]
    pub fn sum_host_memory(memory: Region<u64, Host>, sums: DevSlice<u64>);
}
