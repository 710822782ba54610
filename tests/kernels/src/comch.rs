//! Kernels that use message queues, and memory over PCI.

use dpa_device::prelude::*;

pub type Words = [u64; 4];

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Queues {
    pub from_cpu: ConsumerHandle<Words>,
    pub to_cpu: ProducerHandle<Words>,
}

/// Answers each message with its words reversed, and panics at one that begins with `u64::MAX`.
#[thread]
pub fn reverse(queues: &Queues) -> Next {
    while let Some(mut words) = queues.from_cpu.receive() {
        assert!(words[0] != u64::MAX, "it was told to");
        words.reverse();
        queues.to_cpu.wait_for_room().and_then(|()| queues.to_cpu.send(&words)).unwrap();
    }
    Next::on_message(queues.from_cpu)
}

/// Returns 0 if the copy was posted, 1 if the queue is full, and 2 if it has failed.
#[rpc]
pub fn copy_and_tell(
    queue: ProducerHandle<u64>,
    to: Region<u8, Host>,
    from: Region<u8, Host>,
    message: u64,
) -> u64 {
    queue
        .copy_and_send(to, from, &message)
        .err()
        .map_or(0, |error| 1 + u64::from(error == dpa_device::SendError::Failed))
}

/// Adds 1 to each word through a window, and returns the sum from before.
#[rpc]
pub fn increment(memory: Region<u64, Host>) -> u64 {
    let mut window = memory.window();
    let sum = window.iter().fold(0, u64::wrapping_add);
    (0..window.len()).for_each(|index| window.set(index, window.get(index) + 1));
    sum
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct QueueMistake {
    pub queues: Queues,
    pub memory: Region<u8, Host>,
    pub which: u64,
}

#[shared]
pub const NO_MISTAKE: u64 = 0;
#[shared]
pub const POSTS_NO_RECEIVE: u64 = 1;
#[shared]
pub const ARMS_FIRST: u64 = 2;
#[shared]
pub const COPIES_200_BYTES: u64 = 3;
#[shared]
pub const READS_AFTER_ACK: u64 = 4;
#[shared]
pub const NEVER_FLUSHES: u64 = 5;
#[shared]
pub const POLLS_WRONG_KIND: u64 = 6;
#[shared]
pub const POSTS_TOO_MANY: u64 = 7;
#[shared]
pub const NEVER_ARMS: u64 = 8;

c_entries! {
    #[thread]
    pub fn c_echo(arg: &QueueMistake);
}
