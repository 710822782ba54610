//! RDMA that kernels post.

use doca::{Access, ConnectionId, Lend, Location, RemoteEvent, SyncEvent};
use dpa_test_kernels::in_c::C_WITH_BUFFERS;
use dpa_test_kernels::rdma::*;

use crate::rig::{Side, as_remote, host, options, rdma_dpa};
use crate::support::PATIENCE;

#[test]
fn a_send_waits_for_a_receive_and_carries_its_immediate() {
    let dpa = rdma_dpa();
    let ((a, b), from) = (Side::pair(&dpa), host(dpa.device(), &[1, 2, 3]));
    let to = dpa.alloc(4).unwrap().register(Access::LOCAL).unwrap();
    dpa.rpc(POST_SEND, (a.port, from.handle(), 0)).unwrap();
    dpa.rpc(POST_SEND, (a.port, from.handle().slice(2..), 0xabcd)).unwrap();
    assert_eq!((a.ready(), b.ready()), (vec![], vec![]));
    dpa.rpc(POST_RECEIVE, (b.port, to.handle().slice(..3))).unwrap();
    dpa.rpc(POST_RECEIVE, (b.port, to.handle().slice(3..))).unwrap();
    let second = Seen { kind: 3, immediate: 0xabcd, work_index: 1, connection: 0 };
    assert_eq!(b.take(2), [Seen { kind: 2, ..Seen::default() }, second]);
    assert_eq!((a.kinds(2), to.to_vec().unwrap()), (vec![0, 0], vec![1, 2, 3, 3]));
}

#[test]
fn writes_and_reads_reach_a_peers_memory() {
    let dpa = rdma_dpa();
    let (a, b) = Side::pair(&dpa);
    let (ours, theirs) = (host(dpa.device(), &[1, 2, 0]), host(dpa.device(), &[0, 0, 9]));
    let (imported, inbox) = (as_remote(dpa.device(), &theirs), dpa.alloc(1).unwrap());
    let inbox = inbox.register(Access::LOCAL).unwrap();
    let (local, remote) = (ours.handle(), imported.handle());
    dpa.rpc(POST_RECEIVE, (b.port, inbox.handle())).unwrap();
    dpa.rpc(POST_WRITE, (a.port, remote.slice(..1), local.slice(..1), 0)).unwrap();
    dpa.rpc(POST_WRITE, (a.port, remote.slice(1..2), local.slice(1..2), 6)).unwrap();
    dpa.rpc(POST_READ, (a.port, local.slice(2..), remote.slice(2..))).unwrap();
    assert_eq!(a.kinds(3), [0; 3]);
    assert_eq!(b.take(1), [Seen { kind: 1, immediate: 6, ..Seen::default() }]);
    assert_eq!([ours.to_vec().unwrap(), theirs.to_vec().unwrap()], [[1, 2, 9]; 2]);
}

#[test]
fn a_signal_follows_the_work_before_it() {
    let dpa = rdma_dpa();
    let ((a, _b), word) = (Side::pair(&dpa), host(dpa.device(), &[0]));
    let event = SyncEvent::new(Location::Net, Location::Cpu(dpa.device())).unwrap();
    let remote = RemoteEvent::import_for(&dpa, &event.export().unwrap()).unwrap();
    let target = as_remote(dpa.device(), &word);
    dpa.rpc(POST_ADDS, (a.port, target.handle(), 10, remote.handle())).unwrap();
    assert_eq!(event.wait_gt(10, PATIENCE).unwrap(), 15);
    assert_eq!(word.to_vec().unwrap(), [55]);
}

#[test]
fn one_receive_queue_serves_several_connections() {
    let dpa = rdma_dpa();
    let server = Side::new(&dpa, options().connections(3), 4);
    let to = dpa.alloc(1).unwrap().register(Access::LOCAL).unwrap();
    let clients = [(); 3].map(|()| Side::new(&dpa, options(), 4));
    let numbers = clients.each_ref().map(|client| server.rdma.connect(&client.rdma).unwrap().0);
    assert_eq!(numbers[0], ConnectionId::from_raw(0));
    assert!(server.rdma.endpoint().is_err(), "it has room for three");
    for index in [2, 0, 1] {
        let from = host(dpa.device(), &[index as u64 + 10]);
        dpa.rpc(POST_RECEIVE, (server.port, to.handle())).unwrap();
        dpa.rpc(POST_SEND, (clients[index].port, from.handle(), 0)).unwrap();
        assert_eq!(server.take(1)[0].connection, numbers[index].raw());
        assert_eq!(to.to_vec().unwrap(), [index as u64 + 10]);
    }
}

#[test]
fn every_verb_also_takes_buffer_handles() {
    let dpa = rdma_dpa();
    let side = Side::new(&dpa, options(), 16);
    let endpoint = side.rdma.endpoint().unwrap();
    let itself = endpoint.descriptor().to_vec();
    endpoint.connect(&itself).unwrap();
    let (ours, theirs) = (host(dpa.device(), &[7, 0, 0, 0, 0]), host(dpa.device(), &[0, 0, 1, 9]));
    let local = ours.buf_array(&dpa, 1).unwrap();
    let remote = as_remote(dpa.device(), &theirs).buf_array(&dpa, 1).unwrap();
    assert_eq!(dpa.rpc(C_WITH_BUFFERS, (side.port, local.handle(), remote.handle())).unwrap(), 8);
    assert_eq!(side.kinds(4), [2, 3, 1, 0]);
    assert_eq!(ours.to_vec().unwrap(), [7, 7, 7, 0, 9]);
    assert_eq!(theirs.to_vec().unwrap(), [7, 7, 6, 9]);
}

#[test]
fn a_message_that_is_too_long_fails_on_both_sides() {
    let dpa = rdma_dpa();
    let ((a, b), from) = (Side::pair(&dpa), host(dpa.device(), &[1, 2]));
    let to = dpa.alloc(2).unwrap().register(Access::LOCAL).unwrap();
    dpa.rpc(POST_RECEIVE, (b.port, to.handle().slice(..1))).unwrap();
    dpa.rpc(POST_SEND, (a.port, from.handle(), 0)).unwrap();
    assert_eq!((a.kinds(1), b.kinds(1)), (vec![13], vec![14]));
    assert_eq!(to.to_vec().unwrap()[1], 0);
}
