//! The kernels. This crate is built for the DPA, and for the host, where each entry is a constant.
#![no_std]

mod shared;

use dpa_device::prelude::*;
pub use shared::*;

dpa_device::app!();

/// Multiplies each word, with the threads taking turns. The host knows it as `SCALE`.
#[kernel]
pub fn scale(job: Job) {
    for index in (rank() as usize..job.words.len()).step_by(num_threads() as usize) {
        let word = job.words.get(index);
        job.words.set(index, word.wrapping_mul(job.factor));
    }
}

/// What the thread works with. Handles are plain numbers that the host fills in.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Till {
    pub context: ContextHandle,
    pub completion: CompletionHandle,
    pub rdma: RdmaHandle,
    /// The number that came, and the total that goes.
    pub words: Region<u64>,
}

/// A thread sleeps until a message has come, so something else must post the first receive.
#[rpc]
pub fn open(till: Till) {
    till.context.select();
    till.rdma.receive(till.words.slice(..1));
}

/// `total` is its local storage, which lasts from one wake-up to the next.
#[thread]
pub fn add_up(till: &Till, total: &mut u64) -> Next {
    till.context.select();
    while let Some(element) = till.completion.poll() {
        if element.kind().is_error() {
            return Next::finish();
        }
        *total += till.words.as_slice().get(0);
        till.words.as_slice().set(1, *total);
        till.rdma.receive(till.words.slice(..1));
        let answer = Work::send(till.words.slice(1..)).unreported();
        till.rdma.connection(element.connection()).post(answer);
    }
    Next::on(till.completion)
}
