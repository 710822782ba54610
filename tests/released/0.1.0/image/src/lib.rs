//! The sources of the frozen image. Only the host's handles are still compiled from them.
#![no_std]

use dpa_device::prelude::*;

dpa_device::app!();

/// Large enough that C passes it by reference.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Terms {
    pub first: u64,
    pub second: u64,
    pub third: u64,
}

/// Adds arguments of several sizes to a static that starts at 1000.
#[rpc]
pub fn accumulate(small: i8, medium: u32, terms: Terms) -> u64 {
    use core::sync::atomic::{AtomicU64, Ordering};
    static TOTAL: AtomicU64 = AtomicU64::new(1000);
    let sum = terms.first + terms.second * terms.third + u64::from(medium);
    let sum = sum.wrapping_add_signed(small.into());
    TOTAL.fetch_add(sum, Ordering::Relaxed) + sum
}

/// Each thread writes one element. Panics if there are more threads than elements.
#[kernel]
pub fn ranks(out: DevSlice<u32>, base: u32) {
    out.set(rank() as usize, base + 100 * num_threads() + rank());
}

/// Doubles host memory through a window, and returns the sum from before.
#[rpc]
pub fn double(memory: Region<u32, Host>) -> u64 {
    let mut window = memory.window();
    let sum = window.iter().map(u64::from).sum();
    for index in 0..window.len() {
        window.set(index, window.get(index) * 2);
    }
    sum
}

/// The argument of the thread `copy`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Copier {
    pub context: ContextHandle,
    pub completion: CompletionHandle,
    pub queue: AsyncOpsHandle,
    pub done: EventHandle,
    pub from: Region<u32, Host>,
    pub to: Region<u32>,
}

/// Posts a copy when it first wakes, and adds the user data of its completion to `done`.
#[thread]
pub fn copy(copier: &Copier, posted: &mut u32) -> Next {
    copier.context.select();
    if core::mem::replace(posted, 1) == 0 {
        copier.queue.copy(copier.to, copier.from);
    }
    while let Some(element) = copier.completion.poll() {
        assert!(element.kind() == CompletionKind::SENT);
        copier.done.add(element.user_data().into());
    }
    Next::on(copier.completion)
}

c_entries! {
    #[rpc]
    pub fn c_combine(negative: i32, real: f64, terms: Terms) -> u64;
    #[kernel]
    pub fn c_squares(out: DevSlice<u64>);
    #[rpc]
    pub fn c_notify(notification: NotificationHandle) -> u64;
}
