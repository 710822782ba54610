//! Each feature of the DPA other than RDMA, used rightly.

use dpa_device::intrinsics;
use dpa_device::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(C)]
pub struct Mixed {
    pub wide: i64,
    pub half: f32,
    pub bytes: [[u8; 2]; 2],
}

#[rpc]
pub fn add(a: u64, b: u8) -> u64 {
    a.wrapping_add(b.into())
}

#[rpc]
pub fn echo(small: i8, real: f32, mixed: Mixed, short: u16, out: DevSlice<Mixed>) {
    out.set(0, mixed);
    out.set(
        1,
        Mixed { wide: i64::from(small) * i64::from(short), half: real / 2.0, bytes: [[0; 2]; 2] },
    );
}

/// Has the name of one of the host's functions.
#[rpc]
pub fn write() -> u64 {
    static CALLS: core::sync::atomic::AtomicU64 = core::sync::atomic::AtomicU64::new(40);
    CALLS.fetch_add(1, core::sync::atomic::Ordering::Relaxed)
}

#[rpc]
pub fn chatter(number: u32) {
    dpa_device::warn!("number {number} is {:>5}", "odd");
    dpa_device::debug!("nobody wants this");
    dpa_device::log::trace([1, 2, 3, 4, number.into()]);
    dpa_device::log::flush_traces();
}

#[rpc]
pub fn counters(out: DevSlice<u64>) {
    let read = || [intrinsics::cycles(), intrinsics::time(), intrinsics::instructions()];
    let before = read();
    while intrinsics::time() < before[1] + 2000 {
        intrinsics::memory_fence();
        intrinsics::system_fence();
    }
    for (index, after) in read().into_iter().enumerate() {
        out.set(index, after - before[index]);
    }
}

#[kernel]
pub fn ranks(out: DevSlice<u32>, base: u32) {
    out.set(rank() as usize, base + 1000 * num_threads() + rank());
}

/// Each thread waits for all the others, so they must run at once.
#[kernel]
pub fn barrier(arrived: DevPtr<u64>, words: DevSlice<u64>) {
    arrived.fetch_add(1);
    while arrived.fetch_add(0) < num_threads().into() {
        dpa_device::yield_now();
    }
    for _ in 0..1000 {
        words.at(0).fetch_add(1);
        let _guard = SpinLock::at(words.at(1)).lock();
        words.set(2, words.get(2) + 1);
    }
}

#[kernel]
pub fn relay_event(from: EventHandle, to: EventHandle) {
    while from.get() == 0 {}
    to.set(from.get() + 1);
}

#[rpc]
pub fn notify(context: ContextHandle, notification: NotificationHandle) {
    context.select();
    notification.notify();
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Woken {
    pub wakes: u32,
    pub rank: u32,
    pub threads: u32,
}

#[thread]
pub fn count_wakes(seen: &EventHandle, local: &mut Woken) -> Next {
    *local = Woken { wakes: local.wakes + 1, rank: rank(), threads: num_threads() };
    seen.add(1);
    if local.wakes < 3 { Next::on_notification() } else { Next::finish() }
}

#[thread]
pub fn spin(laps: &DevPtr<u64>) -> Next {
    loop {
        laps.fetch_add(1);
    }
}

#[rpc]
pub fn use_table(table: HashTableHandle, keys: u32) -> u64 {
    (0..keys).for_each(|key| table.insert(key * 7, key.into()));
    table.insert(0, 100);
    table.remove(7);
    (0..keys * 7).filter_map(|key| table.get(key)).sum()
}

#[rpc]
pub fn double_in_place(memory: Region<u32, Host>) -> u64 {
    let mut window = memory.window();
    let sum = window.iter().map(u64::from).sum();
    for index in 0..window.len() {
        window.set(index, window.get(index) * 2);
    }
    sum
}

/// Holds two windows at once, and changes between them at each access.
#[rpc]
pub fn add_across_windows(to: Region<u64, Host>, from: Region<u64, Host>) {
    let (mut to, from) = (to.window(), from.window());
    for (index, word) in from.iter().enumerate() {
        to.set(index, to.get(index) + word);
    }
}

/// Stores 1 in `word` when the host has set `gate`.
#[rpc]
pub fn store_after(gate: EventHandle, word: DevPtr<u64>, done: EventHandle) {
    gate.wait_gt(0);
    word.write(1);
    done.set(1);
}

/// Writes to the second line of the window, and then waits for an answer in the first.
#[kernel]
pub fn converse(memory: Region<u64, Host>, answer: EventHandle) {
    let mut window = memory.window();
    window.set(8, 1);
    while window.get(0) == 0 {
        window.sync();
    }
    answer.set(window.get(0));
}

#[rpc]
pub fn sum_of_buffer(buffers: BufArrayHandle<u32>, index: u32) -> u64 {
    buffers.get(index as usize).as_slice().iter().map(u64::from).sum()
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
#[repr(C)]
pub struct Copier {
    pub context: ContextHandle,
    pub completion: CompletionHandle,
    pub queue: AsyncOpsHandle,
    pub gate: EventHandle,
    pub done: EventHandle,
    pub from: Region<u32, Host>,
    pub through: Region<u32>,
    pub to: Region<u32, Host>,
}

/// On a notification, posts two waits and two copies. Adds each completion's user data to `done`.
#[thread]
pub fn copier(it: &Copier, posted: &mut u32) -> Next {
    it.context.select();
    if core::mem::replace(posted, 1) == 0 {
        it.queue.wait_ne(it.gate, 0);
        it.queue.copy(it.through, it.from);
        it.queue.wait_gt(it.gate, 4);
        it.queue.copy(it.to, it.through);
    }
    while let Some(element) = it.completion.poll() {
        assert_eq!(element.kind(), CompletionKind::SENT);
        it.done.add(element.user_data().into());
    }
    Next::on(it.completion)
}
