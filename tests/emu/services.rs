//! What the software device does for a server whose clients die, and what it tells of kernels.

use std::time::Duration;

use doca::{Buf, ErrorKind, Lend, Meeting, Offer, Rdma};
use dpa_test_kernels::layouts::INDEX_AND_SLICE;
use dpa_test_kernels::services::{COMPLAIN, TRY_ALLOCATE};

use crate::rig::{self, EchoClient, EchoServer};
use crate::support::{PATIENCE, Running, alone, assert_has, in_own_process};

/// Starts another process as a client of `meeting`, or in that process is the client. It sends
/// `message`, says so, and waits for its end.
fn client_process(meeting: &Meeting, message: &[u8]) -> Running {
    if let Ok(address) = std::env::var("DPA_TEST_SERVER") {
        let rdma = Rdma::new(&rig::device(), rig::options()).unwrap();
        let peer =
            rdma.meet(&mut Meeting::guest(address).unwrap(), &Offer::default(), PATIENCE).unwrap();
        loop {
            peer.connection
                .send(Buf::copy_of(rdma.device(), message).unwrap())
                .wait(PATIENCE)
                .unwrap();
            println!("sent it");
            let mut reply = rdma.receive(Buf::new(rdma.device(), 8).unwrap());
            assert_eq!(*reply.wait(PATIENCE).unwrap().buf, message[..8]);
        }
    }
    let this = alone(std::thread::current().name().unwrap());
    this.env("DPA_TEST_SERVER", meeting.address().unwrap().to_string()).start()
}

#[test]
#[ignore = "needs UCX"]
fn when_the_only_client_dies_new_receives_wait_for_the_next() {
    let done = in_own_process(&[("DPA_EMU_CHECK", "strict")], || {
        let mut meeting = Meeting::host("127.0.0.1:0").unwrap();
        let mut client = client_process(&meeting, &[1; 8]);
        let server = EchoServer::new(1, 1);
        for round in 1..=4 {
            let peer = server.rdma.meet(&mut meeting, &Offer::default(), PATIENCE).unwrap();
            client.until_it_says("sent it");
            drop(client);
            peer.channel.wait_closed(PATIENCE).unwrap();
            server.failures.wait_gt(3 * round - 1, PATIENCE).unwrap();
            server.rdma.disconnect(peer.connection).unwrap();
            client = client_process(&meeting, &[]);
        }
        drop(client);
        assert_eq!(server.connect().unwrap().0.echo(5), 5);
        assert!(server.failures.get().unwrap() <= 4 * 5);
    });
    let warnings = done.stderr.lines().filter(|line| line.contains("the receive posted"));
    assert!((1..=10).contains(&warnings.count()), "{}", done.stderr);
    assert_has(&done.stderr, &["more of this kind are shown once in"]);
}

#[test]
#[ignore = "needs UCX"]
fn a_ring_finds_the_buffer_of_a_long_message_that_short_ones_overtake() {
    const WORDS: usize = 1 << 17;
    let mut meeting = Meeting::host("127.0.0.1:0").unwrap();
    let client = client_process(&meeting, &vec![0xab; 8 * WORDS]);
    let server = EchoServer::new(2, WORDS);
    let _peer = server.rdma.meet(&mut meeting, &Offer::default(), PATIENCE).unwrap();
    let (quick, _): (EchoClient, _) = server.connect().unwrap();
    client.until_it_says("sent it");
    for number in 0..3000 {
        assert_eq!(quick.echo(number), number);
    }
    assert_eq!(server.failures.get().unwrap(), 0);
}

#[test]
fn a_host_is_told_once_that_its_only_peer_has_gone() {
    for (connections, is_cancelled, is_told) in
        [(1, false, true), (1, true, true), (2, false, false), (2, true, false)]
    {
        let new = |connections| {
            Rdma::new(&rig::device(), rig::options().connections(connections)).unwrap()
        };
        let (server, client) = (new(connections), new(1));
        let receive = || server.receive(Buf::new(server.device(), 8).unwrap());
        let ends = client.connect_local(&server).unwrap();
        drop(is_cancelled.then(receive));
        drop(ends);
        if is_told {
            assert_eq!(receive().wait(PATIENCE).unwrap_err().kind(), ErrorKind::Closed);
        }
        let mut arrival = receive();
        assert_eq!(arrival.wait(Duration::ZERO).unwrap_err().kind(), ErrorKind::Timeout);
        let (next, _other_end) = client.connect_local(&server).unwrap();
        next.notify(3).wait(PATIENCE).unwrap();
        assert_eq!(arrival.wait(PATIENCE).unwrap().immediate, Some(3));
    }
}

#[test]
fn any_drop_order_is_clean_in_strict_mode_with_work_posted() {
    let done = in_own_process(&[("DPA_EMU_CHECK", "strict")], || {
        for seed in 0..100 {
            let server = EchoServer::new(1, 1);
            let (client, _) = server.connect().unwrap();
            // The reply stays posted, since the client has no receive.
            client.send(1);
            let EchoServer { thread, completion, rdma, buffers, failures, dpa } = server;
            let mut all: [Box<dyn std::any::Any>; _] = [
                Box::new(thread),
                Box::new(completion),
                Box::new(rdma),
                Box::new(buffers),
                Box::new(failures),
                Box::new(dpa),
                Box::new(client),
            ];
            fastrand::Rng::with_seed(seed).shuffle(&mut all);
            drop(all);
            assert_eq!(doca::emu::live_objects(), Some(0), "seed {seed}");
        }
    });
    assert!(!done.stderr.contains("dpa-emu: strict"), "{}", done.stderr);
}

#[test]
fn an_error_of_a_kernel_is_seen_with_no_logger_and_a_logger_can_silence_it() {
    let complain = || _ = rig::dpa().rpc(COMPLAIN, (7,)).unwrap();
    let body = || {
        if std::env::var("RUST_LOG").is_ok() {
            env_logger::init();
        }
        complain();
    };
    assert_eq!(in_own_process(&[], body).stderr, "[DPA][ERROR] complaint number 7\n");
    assert_eq!(in_own_process(&[("RUST_LOG", "off")], body).stderr, "");
}

#[test]
fn a_panic_gives_the_index_and_the_length() {
    let fault = |index, end| {
        let dpa = rig::dpa();
        dpa.rpc(INDEX_AND_SLICE, (dpa.alloc(5).unwrap().handle(), index, end)).unwrap_err()
    };
    assert_has(fault(7, 4), &["layouts.rs", "the len is 3 but the index is 7"]);
    assert_has(fault(0, 6), &["layouts.rs", "the len is 5 but the range is 1..6"]);
    assert_has(
        rig::dpa().rpc(TRY_ALLOCATE, (1,)).unwrap_err(),
        &["before the host has called `Dpa::give_arena`"],
    );
}
