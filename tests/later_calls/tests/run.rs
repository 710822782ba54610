//! Received lengths, syndromes and `retrigger`.

use std::time::Duration;

use doca::{Access, Completion, ConnectionId, Device, Dpa, DpaRdma, Lend, Mmap, RdmaOptions};
use dpa_device::Syndrome;
use dpa_test_later_calls::*;

struct Pair {
    dpa: Dpa,
    queues: [Completion; 2],
    rdmas: [DpaRdma; 2],
    /// The first context's id of the connection. The second context's id is 1.
    id: ConnectionId,
    memory: Mmap<u8>,
}

impl Pair {
    fn new() -> Self {
        let dpa = Dpa::new(&Device::first_with_dpa().unwrap(), APP).unwrap();
        let queues = [(); 2].map(|()| dpa.completion(8).unwrap());
        let rdmas = queues
            .each_ref()
            .map(|queue| queue.rdma(RdmaOptions::default().connections(2)).unwrap());
        drop(rdmas[1].endpoint().unwrap());
        let (id, _) = rdmas[0].connect(&rdmas[1]).unwrap();
        let memory = dpa.alloc(64).unwrap().register(Access::REMOTE_READ).unwrap();
        Self { dpa, queues, rdmas, id, memory }
    }

    fn receive(&self, len: usize) {
        let to = self.rdmas[1].lend(&self.memory).slice(32..32 + len);
        self.dpa.rpc(RECEIVE, (self.rdmas[1].handle(), to)).unwrap();
    }

    fn send(&self, len: usize) {
        let from = self.rdmas[0].lend(&self.memory).slice(..len);
        self.dpa.rpc(SEND, (self.rdmas[0].handle(), self.id, from)).unwrap();
    }

    fn take(&self, side: usize) -> Vec<u32> {
        let out = self.dpa.alloc(4).unwrap();
        let poll = || self.dpa.rpc(TAKE, (self.queues[side].handle(), out.handle())).unwrap();
        assert!((0..10_000).any(|_| poll() == 1), "no completion came");
        out.to_vec().unwrap()
    }

    fn syndrome(&self, side: usize) -> Syndrome {
        Syndrome::from_raw(self.take(side)[1])
    }
}

#[test]
fn a_receive_gives_the_length_that_was_sent_and_no_syndrome() {
    let pair = Pair::new();
    for len in [0, 5, 16] {
        pair.receive(16);
        pair.send(len);
        assert_eq!(pair.take(1), [len as u32, 0, u32::MAX, 1]);
        assert_eq!(pair.take(0), [0, 0, u32::MAX, 0]);
    }
}

#[test]
fn a_message_that_is_too_long_fails_both_sides_and_flushes_later_work() {
    let pair = Pair::new();
    pair.receive(4);
    pair.send(5);
    pair.send(1);
    assert_eq!(pair.take(1), [0, Syndrome::LOCAL_LENGTH.raw(), 0, 1]);
    assert_eq!(
        [pair.syndrome(0), pair.syndrome(0)],
        [Syndrome::REMOTE_INVALID_REQUEST, Syndrome::FLUSHED]
    );
}

#[test]
fn a_write_without_permission_is_a_remote_access_error() {
    let pair = Pair::new();
    let remote = Mmap::import(pair.dpa.device(), &pair.memory.export().unwrap()).unwrap();
    let arguments = (pair.rdmas[0].handle(), pair.id, remote.handle(), pair.memory.handle());
    pair.dpa.rpc(WRITE, arguments).unwrap();
    assert_eq!(format!("{:?}", pair.syndrome(0)), "REMOTE_ACCESS");
}

#[test]
fn a_disconnect_flushes_the_work_in_flight() {
    let pair = Pair::new();
    pair.send(1);
    pair.rdmas[0].disconnect(pair.id).unwrap();
    assert_eq!(pair.syndrome(0), Syndrome::FLUSHED);
}

#[test]
fn a_thread_that_retriggers_runs_again_after_its_locals_are_dropped() {
    let dpa = Dpa::new(&Device::first_with_dpa().unwrap(), APP).unwrap();
    let (thread, runs) = (dpa.thread(RUN_FIVE_TIMES, 0).unwrap(), dpa.event_for_host().unwrap());
    thread.run(&thread.lend(&runs)).unwrap();
    thread.wake().unwrap();
    assert_eq!(runs.wait_gt(4, Duration::from_secs(60)).unwrap(), 5);
    assert_eq!(thread.local().unwrap(), 5);
}
