//! DPA threads, and what wakes them.

use doca::{Access, DeviceCopy, Lend, Mmap};
use dpa_test_kernels::features::*;

use crate::rig::{dpa, host};
use crate::support::{PATIENCE, eventually};

#[test]
fn a_thread_runs_once_for_each_notification_and_keeps_its_storage() {
    let dpa = dpa();
    let seen = dpa.event_for_host().unwrap();
    let thread = dpa.thread_on(1, COUNT_WAKES, Woken::zeroed()).unwrap();
    let notification = thread.notification().unwrap();
    thread.run(&thread.lend(&seen)).unwrap();
    assert_eq!(thread.local().unwrap().wakes, 0, "to run it is not to enter it");
    for wakes in 1..=3 {
        dpa.rpc(NOTIFY, (dpa.handle(), notification.handle())).unwrap();
        assert_eq!(seen.wait_gt(wakes - 1, PATIENCE).unwrap(), wakes);
    }
    // It has finished.
    dpa.rpc(NOTIFY, (dpa.handle(), notification.handle())).unwrap();
    dpa.rpc(ADD, (0, 0)).unwrap();
    assert_eq!(thread.local().unwrap().wakes, 3);
}

#[test]
fn the_threads_of_a_group_have_ranks() {
    let dpa = dpa();
    let threads = dpa.thread_group(COUNT_WAKES, &[Woken::zeroed(); 5]).unwrap();
    for (rank, thread) in (0..).zip(&threads) {
        let seen = dpa.event_for_host().unwrap();
        let notification = thread.notification().unwrap();
        thread.run(&thread.lend(&seen)).unwrap();
        dpa.rpc(NOTIFY, (dpa.handle(), thread.lend(&notification))).unwrap();
        seen.wait_gt(0, PATIENCE).unwrap();
        let woken = thread.local().unwrap();
        assert_eq!((woken.rank, woken.threads), (rank, 5));
    }
}

#[test]
fn a_stop_pre_empts_a_thread_that_never_rests() {
    let dpa = dpa();
    let (laps, thread) = (dpa.alloc::<u64>(1).unwrap(), dpa.thread(SPIN, ()).unwrap());
    let notification = thread.notification().unwrap();
    thread.run(&thread.lend(&laps).at(0)).unwrap();
    dpa.rpc(NOTIFY, (dpa.handle(), notification.handle())).unwrap();
    eventually("a lap", || (laps.to_vec().unwrap()[0] > 0).then_some(()));
    assert_eq!(dpa.rpc(ADD, (1, 1)).unwrap(), 2, "it starves nobody");
    thread.stop().unwrap();
    let stopped_at = laps.to_vec().unwrap();
    dpa.rpc(ADD, (0, 0)).unwrap();
    assert_eq!(laps.to_vec().unwrap(), stopped_at);
}

#[test]
fn asynchronous_waits_hold_back_the_copies_behind_them() {
    let dpa = dpa();
    let (gate, done) = (dpa.event_for_kernels().unwrap(), dpa.event_for_host().unwrap());
    let from = host(dpa.device(), &[1, 2, 3]);
    let through = dpa.alloc(3).unwrap().register(Access::LOCAL).unwrap();
    let to = Mmap::host(dpa.device(), 3, Access::LOCAL).unwrap();
    let thread = dpa.thread(COPIER, 0).unwrap();
    let (completion, notification) =
        (thread.completion(8).unwrap(), thread.notification().unwrap());
    let copier = Copier {
        context: thread.lend(&dpa),
        completion: thread.lend(&completion),
        queue: thread.lend(&completion.async_ops(8, 10).unwrap()),
        gate: thread.lend(&gate),
        done: thread.lend(&done),
        from: thread.lend(&from),
        through: thread.lend(&through),
        to: thread.lend(&to),
    };
    thread.run(&copier).unwrap();
    dpa.rpc(NOTIFY, (dpa.handle(), notification.handle())).unwrap();
    assert_eq!(through.to_vec().unwrap(), [0; 3]);
    gate.set(1).unwrap();
    assert_eq!(done.wait_gt(19, PATIENCE).unwrap(), 20);
    assert_eq!((through.to_vec().unwrap(), to.to_vec().unwrap()), (vec![1, 2, 3], vec![0; 3]));
    gate.set(5).unwrap();
    assert_eq!(done.wait_gt(39, PATIENCE).unwrap(), 40);
    assert_eq!(to.to_vec().unwrap(), [1, 2, 3]);
}
