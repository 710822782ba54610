//! Connections end, their slots are used again, and each side can learn that the other has left.

use std::net::SocketAddr;
use std::time::Duration;

use doca::{Buf, ErrorKind, Meeting, Offer, Rdma};

use crate::rig::{self, EchoClient, EchoServer};
use crate::support::{PATIENCE, assert_has, eventually, free_port};

const MOMENT: Duration = Duration::from_millis(10);

fn meetings() -> (Meeting, Meeting) {
    let host = Meeting::host("127.0.0.1:0").unwrap();
    let guest = Meeting::guest(host.address().unwrap()).unwrap();
    (host, guest)
}

#[test]
fn two_slots_serve_any_number_of_clients_in_turn() {
    let server = EchoServer::new(2, 1);
    let (resident, _) = server.connect().unwrap();
    for number in 0..50 {
        let (visitor, id) = server.connect().unwrap();
        assert_eq!(server.connect().err().unwrap().kind(), ErrorKind::Full);
        assert_eq!((visitor.echo(number), resident.echo(!number)), (number, !number));
        server.rdma.disconnect(id).unwrap();
        assert_has(server.rdma.disconnect(id).unwrap_err(), &["has no connection"]);
        assert_eq!(server.rdma.connection_count(), 1);
    }
}

#[test]
fn no_attempt_that_fails_uses_up_a_slot() {
    let (server, (mut host, mut guest)) = (EchoServer::new(1, 1), meetings());
    let offer = Offer::default();
    for _ in 0..3 {
        drop(server.rdma.endpoint().unwrap());
        let refused = server.rdma.endpoint().unwrap().connect(b"no descriptor").unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::BadMessage);
        assert_eq!(
            server.rdma.meet(&mut host, &offer, MOMENT).unwrap_err().kind(),
            ErrorKind::Timeout
        );
    }
    let rdma = Rdma::new(server.dpa.device(), rig::options()).unwrap();
    std::thread::scope(|scope| {
        // This client leaves when the server has connected to its descriptor.
        scope.spawn(|| {
            let endpoint = rdma.endpoint().unwrap();
            let mut channel = guest.open(PATIENCE).unwrap();
            channel.swap(endpoint.descriptor(), PATIENCE).unwrap();
            channel.receive(PATIENCE).unwrap();
        });
        assert_eq!(
            server.rdma.meet(&mut host, &offer, PATIENCE).unwrap_err().kind(),
            ErrorKind::PeerLost
        );
    });
    let (client, _) = server.connect().unwrap();
    assert_eq!(client.echo(7), 7);
    assert_eq!(server.rdma.meet(&mut host, &offer, PATIENCE).unwrap_err().kind(), ErrorKind::Full);
}

#[test]
fn a_meeting_that_times_out_fails_no_receive() {
    let rdma = Rdma::new(&rig::device(), rig::options()).unwrap();
    let posted = rdma.receive(Buf::new(rdma.device(), 8).unwrap());
    rdma.meet(&mut meetings().0, &Offer::default(), MOMENT).unwrap_err();
    rdma.endpoint().unwrap().close().unwrap();
    assert!(!posted.is_done());
}

#[test]
fn the_channel_tells_that_a_peer_has_left() {
    let (server, (mut host, mut guest)) = (EchoServer::new(1, 1), meetings());
    let (rdma, offer) = (Rdma::new(server.dpa.device(), rig::options()).unwrap(), Offer::default());
    let (mut peer, theirs) = std::thread::scope(|scope| {
        let client =
            scope.spawn(|| pollster::block_on(rdma.meet_async(&mut guest, &offer, PATIENCE)));
        let channel = host.open(PATIENCE).unwrap();
        (server.rdma.meet_on(channel, &offer, PATIENCE).unwrap(), client.join().unwrap().unwrap())
    });
    let (mut channel, client) =
        (theirs.channel, EchoClient { rdma, connection: theirs.connection });
    assert_eq!(client.echo(1), 1);
    channel.send(b"goodbye", PATIENCE).unwrap();
    // An unread message is not the end.
    assert_eq!(peer.channel.wait_closed(MOMENT).unwrap_err().kind(), ErrorKind::Timeout);
    assert!(!peer.has_left());
    channel.close().unwrap();
    pollster::block_on(peer.channel.wait_closed_async(Duration::MAX)).unwrap();
    assert!(peer.has_left());
    assert_eq!(peer.channel.receive(PATIENCE).unwrap(), b"goodbye");
    assert_eq!(peer.channel.receive(PATIENCE).unwrap_err().kind(), ErrorKind::PeerLost);
}

#[test]
fn the_connection_manager_tells_that_a_peer_has_left() {
    let [server, client] = [(); 2].map(|()| Rdma::new(&rig::device(), rig::options()).unwrap());
    let port = free_port();
    let listener = server.listen(port).unwrap();
    let ours = client.connect(SocketAddr::from(([127, 0, 0, 1], port))).wait(PATIENCE).unwrap();
    let theirs = pollster::block_on(listener.accept().without_timeout()).unwrap();
    assert_eq!(theirs.closed().wait(MOMENT).unwrap_err().kind(), ErrorKind::Timeout);
    let (closed, mut closed_here) = (theirs.closed(), ours.closed());
    ours.close().unwrap();
    closed_here.wait(Duration::ZERO).unwrap();
    eventually("the end", || closed.is_done().then_some(()));
    theirs.closed().wait(Duration::ZERO).unwrap();
    assert!(theirs.as_raw().is_null());
    assert_eq!(theirs.notify(1).wait(PATIENCE).unwrap_err().kind(), ErrorKind::Closed);
    listener.close().unwrap();
}

#[test]
fn a_full_server_tells_its_client_so() {
    let (server, (mut host, mut guest)) = (EchoServer::new(1, 1), meetings());
    let (rdma, offer) = (Rdma::new(server.dpa.device(), rig::options()).unwrap(), Offer::default());
    let _resident = server.connect().unwrap();
    std::thread::scope(|scope| {
        let client = scope.spawn(|| rdma.meet(&mut guest, &offer, PATIENCE).unwrap_err());
        let ours = server.rdma.meet_on(host.open(PATIENCE).unwrap(), &offer, PATIENCE).unwrap_err();
        let theirs = client.join().unwrap();
        assert_eq!((ours.kind(), theirs.kind()), (ErrorKind::Full, ErrorKind::Full), "{theirs}");
    });
}
