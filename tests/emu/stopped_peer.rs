//! A peer that is stopped or killed at any instruction holds up no other peer.

use std::time::Duration;

use doca::{Access, Buf, Meeting, Mmap, Offer, Peer, Rdma, Remote};
use rustix::process::{Pid, Signal, kill_process};

use crate::rig;
use crate::support::{PATIENCE, alone};

const SIZE: usize = 256 << 10;
const NAME: &str = "stopped_peer::a_client_that_is_stopped_while_it_posts_holds_up_no_other";

/// Writes to the server's memory without a pause, until the server has left.
fn write_on(address: &str) {
    let rdma = Rdma::new(&rig::device(), rig::options()).unwrap();
    let mut meeting = Meeting::guest(address).unwrap();
    let mut server = rdma.meet(&mut meeting, &Offer::default(), PATIENCE).unwrap();
    let memory: Mmap<u8, Remote> = server.memory(0).unwrap();
    let mut data = Buf::new(rdma.device(), SIZE).unwrap();
    while !server.has_left() {
        // A frame of a write takes long to copy, so that a signal often comes in the middle.
        data = server.connection.write(data, &memory, 0).wait(PATIENCE).unwrap();
        if let Ok(ping) = server.channel.receive(Duration::ZERO) {
            server.channel.send(&ping, PATIENCE).unwrap();
        }
    }
}

#[test]
fn a_client_that_is_stopped_while_it_posts_holds_up_no_other() {
    if let Ok(address) = std::env::var("TEST_SERVER") {
        return write_on(&address);
    }
    let rdma = Rdma::new(&rig::device(), rig::options().connections(2)).unwrap();
    let memory = Mmap::<u8, _>::host(rdma.device(), SIZE, Access::REMOTE_WRITE).unwrap();
    let mut meeting = Meeting::host("127.0.0.1:0").unwrap();
    let (address, offer) = (meeting.address().unwrap(), Offer::default().memory(&memory).unwrap());
    let [(stopped, peer), (other, mut witness)]: [(_, Peer); 2] = [(); 2].map(|()| {
        let client = alone(NAME).env("TEST_SERVER", address.to_string()).start();
        (client, rdma.meet(&mut meeting, &offer, PATIENCE).unwrap())
    });
    let process = Pid::from_raw(stopped.id() as i32).unwrap();
    for _ in 0..1000 {
        std::thread::sleep(Duration::from_micros(200));
        kill_process(process, Signal::STOP).unwrap();
        // The second answer comes only after a whole write.
        let answers = [(); 2].map(|()| witness.channel.swap(b"ping", PATIENCE / 6));
        kill_process(process, Signal::CONT).unwrap();
        assert_eq!(answers.map(Result::unwrap), [b"ping"; 2]);
    }
    drop((peer.channel, witness.channel));
    stopped.ok();
    other.ok();
}
