//! RPCs and launches: their arguments, and what they can call.

use std::time::Duration;

use doca::{Dpa, Error, Lend};
use dpa_test_kernels::features::*;
use dpa_test_kernels::in_c::*;

use crate::rig::{Side, device, dpa, options, rdma_dpa};
use crate::support::{PATIENCE, assert_has};

const MIXED: Mixed = Mixed { wide: -1 << 40, half: 1.5, bytes: [[1, 2], [3, 4]] };

#[test]
fn an_rpc_takes_arguments_of_any_shape() {
    let dpa = dpa();
    assert_eq!(dpa.rpc(ADD, (u64::MAX, 3)).unwrap(), 2);
    let out = dpa.alloc(2).unwrap();
    dpa.rpc(ECHO, (-3, 5.0, MIXED, 60_000, out.handle())).unwrap();
    let second = Mixed { wide: -180_000, half: 2.5, bytes: [[0; 2]; 2] };
    assert_eq!(out.to_vec().unwrap(), [MIXED, second]);
}

#[test]
fn a_c_rpc_takes_arguments_in_registers_on_the_stack_and_by_reference() {
    let dpa = rdma_dpa();
    let (out, side) = (dpa.alloc(9).unwrap(), Side::new(&dpa, options(), 1));
    let arguments = (u32::MAX, -2, MIXED, 4.0, 1, 20, 300, out.handle(), side.port, 77);
    assert_eq!(dpa.rpc(C_MANY, arguments).unwrap(), 9);
    let rdma = side.port.rdma.raw() as i64;
    assert_eq!(out.to_vec().unwrap(), [u32::MAX.into(), -2, MIXED.wide, 6, 4, 321, rdma, 77, -5]);
}

#[test]
fn each_context_has_its_own_statics() {
    let (first, second) = (dpa(), dpa());
    assert_eq!([&first, &first, &second].map(|dpa| dpa.rpc(WRITE, ()).unwrap()), [40, 41, 40]);
}

#[test]
fn c_has_a_small_library_and_fixed_point_intrinsics() {
    let dpa = dpa();
    assert_eq!(dpa.rpc(C_LIBRARY, ()).unwrap(), 0, "the check on this line failed");
    for (which, x, expected) in [(0, 4.0, 0.25), (1, 10.0, 10f64.log2()), (2, 2.5, 2.5f64.exp2())] {
        let result = dpa.rpc(C_FIXED_POINT, (which, (x * 65536.0) as i32)).unwrap() as i32;
        assert!((f64::from(result) / 65536.0 - expected).abs() < 0.01, "{which}: {result}");
    }
}

#[test]
fn the_counters_advance() {
    let dpa = dpa();
    let out = dpa.alloc(3).unwrap();
    dpa.rpc(COUNTERS, (out.handle(),)).unwrap();
    let [cycles, microseconds, instructions] = out.to_vec().unwrap()[..] else { unreachable!() };
    assert!(microseconds >= 2000 && cycles > microseconds && instructions > 0);
}

#[test]
fn messages_and_traces_reach_the_log_file() {
    let folder = tempfile::tempdir().unwrap();
    let dpa = Dpa::with_log_file(&device(), dpa_test_kernels::APP, &folder.path().join("log"));
    dpa.unwrap().rpc(CHATTER, (0x51,)).unwrap();
    // A card adds to the file's name.
    let files = std::fs::read_dir(folder.path()).unwrap();
    let text: String =
        files.map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap()).collect();
    assert_has(&text, &["0x51"]);
    assert!(!text.contains("nobody wants this"));
    assert_eq!(
        std::fs::read_dir(folder.path()).unwrap().count(),
        2,
        "traces have a file of their own"
    );
}

#[test]
fn each_thread_of_a_launch_knows_its_rank() {
    let dpa = dpa();
    let threads = dpa.limits().unwrap().threads_per_launch.min(128);
    let (out, launch) = (dpa.alloc(threads as usize).unwrap(), dpa.launch(RANKS, threads));
    launch.start((launch.lend(&out), 5)).unwrap().wait(PATIENCE).unwrap();
    let expected: Vec<_> = (0..threads).map(|rank| 5 + 1000 * threads + rank).collect();
    assert_eq!(out.to_vec().unwrap(), expected);
}

#[test]
fn a_launch_waits_for_one_event_and_updates_another() {
    let dpa = dpa();
    let (gate, done) = (dpa.event_for_kernels().unwrap(), dpa.event_for_host().unwrap());
    let out = dpa.alloc(1).unwrap();
    let launch = dpa.launch(RANKS, 1).after(&gate, 4).then_add(&done, 3);
    let launched = launch.start((launch.lend(&out), 0)).unwrap();
    gate.set(3).unwrap();
    assert!(matches!(launched.wait(Duration::from_millis(20)), Err(Error::Timeout { .. })));
    assert_eq!(out.to_vec().unwrap(), [0]);
    assert_eq!(gate.add(1).unwrap(), 3);
    launched.wait(PATIENCE).unwrap();
    assert_eq!((done.get().unwrap(), out.to_vec().unwrap()), (3, vec![1000]));
    let again = dpa.launch(RANKS, 1).then_set(&done, 50);
    again.start((again.lend(&out), 1)).unwrap().wait(PATIENCE).unwrap();
    assert_eq!(done.get().unwrap(), 50);
}

#[test]
fn launched_threads_run_at_once_and_their_atomics_lose_nothing() {
    let dpa = dpa();
    let (arrived, words) = (dpa.alloc(1).unwrap(), dpa.alloc(3).unwrap());
    let launch = dpa.launch(BARRIER, 16);
    let arguments = (launch.lend(&arrived).at(0), launch.lend(&words));
    launch.start(arguments).unwrap().wait(PATIENCE).unwrap();
    assert_eq!(words.to_vec().unwrap(), [16_000, 0, 16_000]);
}

#[test]
fn a_kernel_that_polls_an_event_sees_the_hosts_update() {
    let dpa = dpa();
    let (from, to) = (dpa.event_for_kernels().unwrap(), dpa.event_for_host().unwrap());
    let launch = dpa.launch(RELAY_EVENT, 1);
    let _launched = launch.start((launch.lend(&from), launch.lend(&to))).unwrap();
    from.set(u64::MAX - 1).unwrap();
    assert_eq!(to.wait_gt(u64::MAX - 1, PATIENCE).unwrap(), u64::MAX);
}

#[test]
fn a_hash_table_keeps_replaces_and_removes() {
    let dpa = dpa();
    let table = dpa.hash_table(16).unwrap();
    assert_eq!(dpa.rpc(USE_TABLE, (table.handle(), 10)).unwrap(), 100 + (2..10).sum::<u64>());
}

#[test]
fn an_entry_of_another_image_is_refused() {
    let other = Dpa::new(&device(), dpa_kernels::APP).unwrap();
    assert_has(other.rpc(ADD, (1, 2)).unwrap_err(), &["`add`", "dpa_test_kernels", "dpa_kernels"]);
}
