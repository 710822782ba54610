//! What a long-running kernel needs: wake-ups from the host, its own state, rings and an allocator.

use dpa_test_kernels::ARENA;
use dpa_test_kernels::services::*;

use crate::rig::{self, EchoServer};
use crate::support::{PATIENCE, assert_has};

#[test]
fn the_host_wakes_a_thread_that_keeps_a_state_of_any_type() {
    let dpa = rig::rdma_dpa();
    let (thread, done) = (dpa.thread(KEEP_DIARY, ()).unwrap(), dpa.event_for_host().unwrap());
    assert_has(thread.wake().unwrap_err(), &["has not been run"]);
    let notification = thread.notification().unwrap();
    thread.run(&thread.lend(&done)).unwrap();
    for count in 0..2 {
        thread.wake().unwrap();
        assert_eq!(done.wait_gt(count, PATIENCE).unwrap(), count + 1);
    }
    notification.notify().unwrap();
    assert_eq!(done.wait_gt(2, PATIENCE).unwrap(), 121);
}

#[test]
fn a_ring_takes_its_buffers_back_in_any_order() {
    let server = EchoServer::new(2, 1);
    let [(slow, _), (fast, _)] = [(); 2].map(|()| server.connect().unwrap());
    for round in 0..5 {
        // The replies to these wait for a receive, and so hold three of the four buffers.
        (0..3).for_each(|number| slow.send(10 * round + number));
        assert!((100..111).all(|number| fast.echo(number) == number));
        assert!((0..3).all(|number| slow.receive() == 10 * round + number));
    }
    assert_eq!(server.failures.get().unwrap(), 0);
}

#[test]
fn threads_share_an_arena_and_reuse_what_they_free() {
    let dpa = rig::dpa();
    assert_has(dpa.give_arena(ARENA, 8).unwrap_err(), &["at least"]);
    dpa.give_arena(ARENA, 64 << 10).unwrap();
    assert_has(dpa.give_arena(ARENA, 4096).unwrap_err(), &["has an arena already"]);
    let (out, launch) = (dpa.alloc(4).unwrap(), dpa.launch(CHURN_COLLECTIONS, 4));
    for _ in 0..rig::amount(10, 2) {
        launch.start((launch.lend(&out), 100)).unwrap().wait(PATIENCE).unwrap();
        assert_eq!(out.to_vec().unwrap(), [4 * 328_350; 4]);
    }
    assert_eq!([64 << 10, 65 << 10].map(|bytes| dpa.rpc(TRY_ALLOCATE, (bytes,)).unwrap()), [1, 0]);
}
