//! What a peer may not do, inside a process and between two.

use doca::{
    Access, Buf, Connection, Device, Host, Meeting, Mmap, Offer, Rdma, RdmaOptions, Remote,
    RemoteEvent,
};

use crate::support::{PATIENCE, Running, alone, assert_has};

const SECRET: usize = 36;
const ADDRESS: usize = 52;
const LEN: usize = 60;
const TARGET: &str = "TEST_TARGET_AT";

/// Adds to a field of a descriptor, and mends its checksum.
fn forged(descriptor: &[u8], field: usize, change: i64) -> Vec<u8> {
    let mut bytes = descriptor[..descriptor.len() - 4].to_vec();
    let word = bytes[field..].first_chunk_mut().unwrap();
    *word = u64::from_le_bytes(*word).wrapping_add_signed(change).to_le_bytes();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

type Attempt = fn(&Connection, Buf, &Mmap<u64, Remote>) -> doca::Error;
const WRITE: Attempt =
    |on, buf, to| on.write(buf, to, to.len() - 2).wait(PATIENCE).unwrap_err().error;
const READ: Attempt = |on, buf, from| {
    let failed = on.read(buf, from, from.len() - 2).wait(PATIENCE).unwrap_err();
    assert_eq!(*failed.buf.unwrap(), [0xEE; 16]);
    failed.error
};
const ADD: Attempt =
    |on, _, to| on.fetch_add(to, to.len() - 1, 1).wait(PATIENCE).unwrap_err().error;
const SEND: Attempt = |on, buf, _| on.send(buf).wait(PATIENCE).unwrap_err().error;

/// What the memory allows, what the context allows, the forgery, the attempt, and the reason.
type Case = (Access, Access, (usize, i64), Attempt, &'static str);

fn cases() -> Vec<Case> {
    let (all, honest) = (Access::all(), (LEN, 0));
    let mut cases =
        vec![(all, all, honest, SEND, "receive"), (all, all, (ADDRESS, -4), ADD, "multiple of 8")];
    for (attempt, needs) in
        [(WRITE, Access::REMOTE_WRITE), (READ, Access::REMOTE_READ), (ADD, Access::REMOTE_ATOMIC)]
    {
        cases.extend([
            (all - needs, all, honest, attempt, "permission"),
            (all, all - needs, honest, attempt, "permission"),
            (all, all, (SECRET, 1), attempt, "key is wrong"),
            (all, all, (LEN, 8), attempt, "outside"),
            (all, all, (ADDRESS, -4096), attempt, "outside"),
        ]);
    }
    cases
}

fn be_target(address: &str) {
    let (device, mut meeting) = (Device::first().unwrap(), Meeting::guest(address).unwrap());
    for (memory, context, ..) in cases() {
        let rdma = Rdma::new(&device, RdmaOptions::default().access(context)).unwrap();
        let memory = Mmap::<u64, Host>::host(&device, 4, memory).unwrap();
        let _short = rdma.receive(Buf::new(&device, 15).unwrap());
        let mut peer = rdma.meet(&mut meeting, &Offer::default(), PATIENCE).unwrap();
        peer.channel.swap(&memory.export().unwrap(), PATIENCE).unwrap();
        assert_eq!(memory.to_vec().unwrap(), [0; 4]);
    }
}

fn be_initiator(mut meeting: Meeting) {
    let device = Device::first().unwrap();
    for (_, _, (field, change), attempt, why) in cases() {
        let rdma = Rdma::new(&device, RdmaOptions::default()).unwrap();
        let mut peer = rdma.meet(&mut meeting, &Offer::default(), PATIENCE).unwrap();
        let descriptor = forged(&peer.channel.receive(PATIENCE).unwrap(), field, change);
        let remote = Mmap::import(&device, &descriptor).unwrap();
        assert_has(
            attempt(&peer.connection, Buf::copy_of(&device, &[0xEE; 16]).unwrap(), &remote),
            &[why],
        );
        peer.channel.send(b"", PATIENCE).unwrap();
    }
}

#[test]
fn a_forbidden_operation_fails_and_changes_no_byte() {
    let meeting = Meeting::host("127.0.0.1:0").unwrap();
    let address = meeting.address().unwrap().to_string();
    std::thread::scope(|scope| {
        scope.spawn(|| be_target(&address));
        be_initiator(meeting);
    });
}

/// Runs the named test again in another process, which finds `meeting` in [`TARGET`].
fn again(name: &str, meeting: &Meeting) -> Running {
    alone(&format!("access::{name}")).env(TARGET, meeting.address().unwrap().to_string()).start()
}

#[test]
#[ignore = "needs UCX"]
fn nor_does_it_between_processes() {
    if let Ok(address) = std::env::var(TARGET) {
        return be_target(&address);
    }
    let meeting = Meeting::host("127.0.0.1:0").unwrap();
    let target = again("nor_does_it_between_processes", &meeting);
    be_initiator(meeting);
    target.ok();
}

#[test]
fn a_bad_descriptor_is_refused_with_what_is_wrong() {
    let device = Device::first().unwrap();
    let endpoint = Rdma::new(&device, RdmaOptions::default()).unwrap().endpoint().unwrap();
    let memory = Mmap::<u8, Host>::host(&device, 8, Access::all()).unwrap();
    let (good, memory) = (endpoint.descriptor(), memory.export().unwrap());
    let mut damaged = good.to_vec();
    damaged[40] ^= 1;
    for (bytes, why) in [
        (&[][..], "is empty"),
        (&good[..50], "cut short"),
        (&damaged, "damaged"),
        (&memory, "wrong kind"),
    ] {
        assert_has(endpoint.connect(bytes).unwrap_err(), &[why]);
    }
    assert_has(
        RemoteEvent::import(&device, &memory).unwrap_err(),
        &["names memory, not a sync event"],
    );
    assert_has(
        Mmap::<u8, Remote>::import(&device, &forged(&memory, LEN, -9)).unwrap_err(),
        &["wraps"],
    );
}

#[test]
#[ignore = "needs UCX"]
fn peers_lose_no_update_and_a_killed_one_returns_every_buffer() {
    let device = Device::first().unwrap();
    let rdma = Rdma::new(&device, RdmaOptions::default().connections(3)).unwrap();
    if let Ok(address) = std::env::var(TARGET) {
        let mut peer =
            rdma.meet(&mut Meeting::guest(address).unwrap(), &Offer::default(), PATIENCE).unwrap();
        let words = peer.memory(0).unwrap();
        peer.channel.receive(PATIENCE).unwrap();
        let adds: Vec<_> = (0..3000).map(|_| peer.connection.fetch_add(&words, 0, 1)).collect();
        adds.into_iter().for_each(|mut add| _ = add.wait(PATIENCE).unwrap());
        // It is killed while it waits here.
        peer.channel.swap(b"", PATIENCE).unwrap();
        return;
    }
    let mut meeting = Meeting::host("127.0.0.1:0").unwrap();
    let others = [(); 3]
        .map(|()| again("peers_lose_no_update_and_a_killed_one_returns_every_buffer", &meeting));
    let words = Mmap::<u64, Host>::host(&device, 1, Access::REMOTE_ATOMIC).unwrap();
    let offer = Offer::default().memory(&words).unwrap();
    let mut peers = [(); 3].map(|()| rdma.meet(&mut meeting, &offer, PATIENCE).unwrap());
    peers.iter_mut().for_each(|peer| peer.channel.send(b"", PATIENCE).unwrap());
    peers.iter_mut().for_each(|peer| drop(peer.channel.receive(PATIENCE).unwrap()));
    assert_eq!(words.to_vec().unwrap(), [9000]);

    let buf = || Buf::new(&device, 100_000).unwrap();
    let sends: Vec<_> = (0..300).map(|number| peers[number % 3].connection.send(buf())).collect();
    let mut receive = rdma.receive(buf());
    others.iter().for_each(|other| other.signal("KILL"));
    for failed in sends
        .into_iter()
        .map(|mut it| it.wait(PATIENCE).unwrap_err())
        .chain(receive.wait(PATIENCE).err())
    {
        assert!(
            failed.buf.is_some() && failed.error.code() == Some(doca::Code::CONNECTION_ABORTED),
            "{failed}"
        );
    }
}
