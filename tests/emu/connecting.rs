//! The ways in which hosts connect, on loopback.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use doca::{
    Access, Address, Buf, Code, Device, Host, Location, Meeting, Mmap, Offer, Rdma, RdmaOptions,
    SyncEvent, Transport,
};

use crate::peers::Peers;
use crate::support::{PATIENCE, assert_has, free_port, in_own_process};

fn rdma(options: RdmaOptions) -> Rdma {
    Rdma::new(&Device::first().unwrap(), options).unwrap()
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

#[test]
fn the_manager_takes_calls_by_each_kind_of_address_up_to_its_limit() {
    let (server, port) = (rdma(RdmaOptions::default().connections(3)), free_port());
    let client = rdma(RdmaOptions::default().connections(4));
    let refused = client.connect(loopback(port)).wait(PATIENCE).unwrap_err();
    assert_eq!(refused.error.code(), Some(Code::CONNECTION_ABORTED), "{refused}");
    let listener = server.listen(port).unwrap();
    let gid = Address::Gid(Ipv4Addr::LOCALHOST.to_ipv6_mapped(), port);
    let addresses =
        [loopback(port).into(), SocketAddr::from((Ipv6Addr::LOCALHOST, port)).into(), gid];
    let pairs = addresses.map(|to| {
        (client.connect(to).wait(PATIENCE).unwrap(), listener.accept().wait(PATIENCE).unwrap())
    });
    assert_has(
        client.connect(loopback(port)).wait(PATIENCE).unwrap_err(),
        &["all of its 3 connections"],
    );
    for (ours, theirs) in &pairs {
        let mut arrival = server.receive(Buf::new(server.device(), 0).unwrap());
        ours.notify(1).wait(PATIENCE).unwrap();
        assert_eq!(arrival.wait(PATIENCE).unwrap().from, theirs.id());
    }
}

#[test]
fn many_dc_initiators_reach_one_descriptor_and_rc_does_not() {
    let dc = RdmaOptions::default().transport(Transport::Dc);
    let target = rdma(dc);
    let (door, device) = (target.endpoint().unwrap(), target.device());
    let memory = Mmap::<u64, Host>::host(device, 1, Access::REMOTE_ATOMIC).unwrap();
    let remote = Mmap::import(device, &memory.export().unwrap()).unwrap();
    let connect = |options| rdma(options).endpoint().unwrap().connect(door.descriptor()).unwrap();
    let all = [dc; 3].map(connect);
    assert_eq!(
        all.each_ref().map(|it| it.fetch_add(&remote, 0, 1).wait(PATIENCE).unwrap()),
        [0, 1, 2]
    );
    assert_has(
        connect(RdmaOptions::default()).notify(0).wait(PATIENCE).unwrap_err(),
        &["RC", "DC"],
    );
}

#[test]
fn one_call_connects_and_swaps_offers_past_junk_and_silence() {
    let mut host = Meeting::host(loopback(0)).unwrap();
    let address = host.address().unwrap();
    let _silent: Vec<_> = (0..70).map(|_| TcpStream::connect(address).unwrap()).collect();
    TcpStream::connect(address).unwrap().write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    assert_has(host.open(Duration::from_millis(50)).unwrap_err(), &["no peer"]);
    let side = |meeting: &mut Meeting, ours: u64| {
        let rdma = rdma(RdmaOptions::default());
        let memory = Mmap::<u64, Host>::host(rdma.device(), 1, Access::all()).unwrap();
        let event = SyncEvent::new(Location::Net, Location::Cpu(rdma.device())).unwrap();
        let offer = Offer::default().memory(&memory).unwrap().event(&event).unwrap();
        let mut peer = rdma.meet(meeting, &offer, PATIENCE).unwrap();
        assert_has(peer.event(1).unwrap_err(), &["offered 1 sync events"]);
        peer.connection.fetch_add(&peer.memory(0).unwrap(), 0, ours).wait(PATIENCE).unwrap();
        peer.connection.event_set(&peer.event(0).unwrap(), 1).wait(PATIENCE).unwrap();
        event.wait_gt(0, PATIENCE).unwrap();
        peer.channel.swap(b"", PATIENCE).unwrap();
        memory.to_vec().unwrap()[0]
    };
    std::thread::scope(|scope| {
        let guest = scope.spawn(|| side(&mut Meeting::guest(address).unwrap(), 2));
        assert_eq!((side(&mut host, 1), guest.join().unwrap()), (2, 1));
    });
}

#[test]
fn a_peer_that_closes_ends_the_receives() {
    let Peers { device, far, to_far, .. } =
        Peers::new(Device::first().unwrap(), RdmaOptions::default());
    drop(to_far);
    let failed = far.receive(Buf::new(&device, 1).unwrap()).wait(PATIENCE).unwrap_err();
    assert!(
        failed.error.code() == Some(Code::CONNECTION_RESET) && failed.buf.is_some(),
        "{failed}"
    );
}

#[test]
fn nothing_is_left_after_a_drop_with_work_in_flight() {
    in_own_process(&[], || {
        let it = Peers::new(Device::first().unwrap(), RdmaOptions::default());
        let (memory, remote) = it.region::<u8>(1, Access::all());
        let listener = it.near.listen(free_port()).unwrap();
        let pending = (
            it.near.receive(it.buf(b"_")),
            it.to_far.send(it.buf(b"_")),
            it.to_far.read(it.buf(b"_"), &remote, 0),
            listener.accept(),
        );
        drop((it, listener, remote, memory));
        assert_ne!(doca::emu::live_objects(), Some(0));
        drop(pending);
        assert_eq!(doca::emu::live_objects(), Some(0));
    });
}

#[test]
fn limits_are_refused_at_once() {
    let new = |options| Rdma::new(&Device::first().unwrap(), options).unwrap_err();
    assert_has(new(RdmaOptions::default().connections(u16::MAX)), &["at most 1048576 operations"]);
    assert_eq!(new(RdmaOptions::default().send_depth(0)).code(), Some(Code::INVALID_VALUE));
    let full = rdma(RdmaOptions::default());
    let _only = full.endpoint().unwrap();
    assert_eq!(full.endpoint().unwrap_err().code(), Some(Code::FULL));
}

#[test]
fn an_idle_wait_sleeps() {
    in_own_process(&[], || {
        let it = Peers::new(Device::first().unwrap(), RdmaOptions::default());
        // Every thread's count of the times that it has left a processor.
        let switches = || -> u64 {
            let threads = std::fs::read_dir("/proc/self/task").unwrap();
            let all: String = threads
                .map(|it| std::fs::read_to_string(it.unwrap().path().join("status")).unwrap())
                .collect();
            all.lines()
                .filter_map(|line| {
                    line.strip_prefix("voluntary_ctxt_switches:")?.trim().parse::<u64>().ok()
                })
                .sum()
        };
        let (arrival, before) = (it.far.receive(it.buf(b"_")), switches());
        pollster::block_on(arrival.within(Duration::from_millis(500))).unwrap_err();
        let sleeps = switches() - before;
        assert!((1..20).contains(&sleeps), "{sleeps}");
    });
}
