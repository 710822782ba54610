//! The software device lets no program pass that might fail on a card.

use doca::{Access, Code, Device, Dpa, Lend, Mmap};
use dpa_test_kernels::in_c::*;
use dpa_test_kernels::rdma::*;

use crate::rig::{Side, as_remote, dpa, host, options};
use crate::support::{PATIENCE, assert_has, in_own_process};

#[test]
fn work_waits_for_a_flush() {
    let dpa = dpa();
    let ((a, _b), from) = (Side::pair(&dpa), host(dpa.device(), &[5]));
    let target = host(dpa.device(), &[0, 0]);
    let to = as_remote(dpa.device(), &target);
    dpa.rpc(C_UNFLUSHED_WRITE, (a.port, to.handle().slice(..1), from.handle())).unwrap();
    assert_eq!(target.to_vec().unwrap(), [0, 0]);
    dpa.rpc(POST_WRITE, (a.port, to.handle().slice(1..), from.handle(), 0)).unwrap();
    assert_eq!((a.kinds(2), target.to_vec().unwrap()), (vec![0, 0], vec![5, 5]));
}

#[test]
fn a_send_that_must_wait_carries_its_data_as_of_the_flush() {
    let dpa = dpa();
    let ((a, b), from) = (Side::pair(&dpa), host(dpa.device(), &[5]));
    let to = dpa.alloc(1).unwrap().register(Access::LOCAL).unwrap();
    dpa.rpc(POST_SEND, (a.port, from.handle(), 0)).unwrap();
    from.write(0, &[6]).unwrap();
    dpa.rpc(POST_RECEIVE, (b.port, to.handle())).unwrap();
    assert_eq!(to.to_vec().unwrap(), [5]);
}

#[test]
fn a_write_without_permission_fails_and_so_does_all_later_work() {
    let dpa = dpa();
    let ((a, _b), from) = (Side::pair(&dpa), host(dpa.device(), &[5]));
    let target = Mmap::host(dpa.device(), 1, Access::REMOTE_READ).unwrap();
    let to = as_remote(dpa.device(), &target);
    dpa.rpc(POST_WRITE, (a.port, to.handle(), from.handle(), 0)).unwrap();
    dpa.rpc(POST_READ, (a.port, from.handle(), to.handle())).unwrap();
    assert_eq!(a.kinds(2), [13, 13]);
    assert_eq!((target.to_vec().unwrap(), from.to_vec().unwrap()), (vec![0], vec![5]));
}

#[test]
fn a_completion_queue_that_overflows_ends_its_context() {
    let dpa = dpa();
    let (a, b) = (Side::new(&dpa, options(), 2), Side::new(&dpa, options(), 2));
    a.rdma.connect(&b.rdma).unwrap();
    let memory = host(dpa.device(), &[5]);
    let remote = as_remote(dpa.device(), &memory);
    let read = || dpa.rpc(POST_READ, (a.port, memory.handle(), remote.handle()));
    read().and(read()).unwrap();
    assert_has(read().unwrap_err(), &["overflowed"]);
}

#[test]
fn a_store_reaches_the_host_only_with_a_write_back() {
    let done = in_own_process(&[], || {
        let dpa = dpa();
        let memory = host(dpa.device(), &[0]);
        for (writes_back, expected) in [(0, 0), (1, 42)] {
            dpa.rpc(C_STORE_TO_HOST, (memory.handle(), writes_back)).unwrap();
            assert_eq!(memory.to_vec().unwrap(), [expected]);
        }
    });
    assert_eq!(done.stderr.matches("no write-back").count(), 1, "{}", done.stderr);
}

#[test]
fn a_load_sees_the_hosts_store_only_after_an_invalidation() {
    let dpa = dpa();
    let (memory, step) = (host(dpa.device(), &[1]), dpa.event_for_host().unwrap());
    let (out, launch) = (dpa.alloc(3).unwrap(), dpa.launch(C_READ_TWICE, 1));
    let launched = launch.start((memory.handle(), step.handle(), out.handle())).unwrap();
    step.wait_gt(0, PATIENCE).unwrap();
    memory.write(0, &[2]).and_then(|()| step.set(2)).unwrap();
    launched.wait(PATIENCE).unwrap();
    assert_eq!(out.to_vec().unwrap(), [1, 1, 2]);
}

#[test]
fn a_base_context_needs_a_physical_function() {
    let error = Dpa::new(&Device::open("emu2").unwrap(), dpa_test_kernels::APP).unwrap_err();
    assert_eq!(error.code(), Some(Code::DRIVER));
    assert_has(error, &["doca_dpa_start", "scalable function"]);
}

#[test]
fn the_loader_and_the_engine_agree_on_how_a_call_is_encoded() {
    for (number, call) in (0..).zip(dpa_linker::DeviceCall::ALL) {
        assert_eq!(call.instruction(), dpa_rv64::host_call(number));
    }
}
