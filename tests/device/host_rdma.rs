//! RDMA that the host drives: its operations, and how they are waited for.

use std::time::Duration;

use doca::{Access, Error, Location, RemoteEvent, SyncEvent};

use crate::peers::Peers;
use crate::rig;
use crate::support::{PATIENCE, assert_has, eventually};

const MOMENT: Duration = Duration::from_millis(20);

fn peers() -> Peers {
    Peers::new(rig::device(), rig::options())
}

#[test]
fn a_message_brings_its_bytes_its_immediate_and_its_connection() {
    let it = peers();
    let sent = [
        it.to_far.send(it.buf(b"one")),
        it.to_far.send_imm(it.buf(b"four"), 4),
        it.to_far.send(it.buf(b"")),
    ];
    let mut notified = it.to_far.notify(9);
    for (bytes, immediate) in [(&b"one"[..], None), (b"four", Some(4)), (b"", None), (b"", Some(9))]
    {
        let message = it.far.receive(it.buf(&[0; 8])).wait(PATIENCE).unwrap();
        assert_eq!((&*message.buf, message.immediate, message.written), (bytes, immediate, None));
        assert_eq!((message.from, message.buf.capacity()), (it.to_near.id(), 8));
    }
    assert_eq!(sent.map(|mut sent| sent.wait(PATIENCE).unwrap().len()), [3, 4, 0]);
    notified.wait(PATIENCE).unwrap();
    assert_has(notified.wait(PATIENCE).unwrap_err(), &["taken before"]);
}

#[test]
fn one_sided_operations_need_no_call_at_the_target() {
    let it = peers();
    let (memory, remote) = it.region::<u64>(3, Access::all());
    it.to_far.write(it.buf(&7u64.to_ne_bytes()), &remote, 1).wait(PATIENCE).unwrap();
    assert_eq!(it.to_far.fetch_add(&remote, 1, 3).wait(PATIENCE).unwrap(), 7);
    assert_eq!(it.to_far.compare_swap(&remote, 1, 9, 1).wait(PATIENCE).unwrap(), 10);
    assert_eq!(it.to_far.compare_swap(&remote, 2, 0, 5).wait(PATIENCE).unwrap(), 0);
    assert_eq!(
        *it.to_far.read(it.buf(&[0; 8]), &remote, 2).wait(PATIENCE).unwrap(),
        5u64.to_ne_bytes()
    );
    assert_eq!(memory.to_vec().unwrap(), [0, 10, 5]);

    let event = SyncEvent::new(Location::Net, Location::Cpu(&it.device)).unwrap();
    let remote = RemoteEvent::import(&it.device, &event.export().unwrap()).unwrap();
    it.to_far.event_set(&remote, 40).wait(PATIENCE).unwrap();
    assert_eq!(it.to_far.event_add(&remote, 2).wait(PATIENCE).unwrap(), 40);
    assert_eq!(
        (it.to_far.event_get(&remote).wait(PATIENCE).unwrap(), event.get().unwrap()),
        (42, 42)
    );
}

#[test]
fn a_write_with_an_immediate_ends_a_receive() {
    let it = peers();
    let (memory, remote) = it.region::<u8>(4, Access::REMOTE_WRITE);
    let mut written = it.to_far.write_imm(it.buf(b"ab"), &remote, 1, 77);
    let message = it.far.receive(it.buf(b"")).wait(PATIENCE).unwrap();
    assert_eq!((message.immediate, message.written), (Some(77), Some(2)));
    assert_eq!(memory.to_vec().unwrap(), b"\0ab\0");
    written.wait(PATIENCE).unwrap();
}

#[test]
fn a_range_outside_the_region_is_refused_and_the_connection_lives() {
    let it = peers();
    let (memory, remote) = it.region::<u8>(4, Access::all());
    for start in [3, 5, usize::MAX] {
        let failed = it.to_far.write(it.buf(b"ab"), &remote, start).wait(PATIENCE).unwrap_err();
        assert_has(&failed, &["outside a region of 4 bytes"]);
        assert_eq!(*failed.buf.unwrap(), *b"ab");
    }
    it.to_far.write(it.buf(b"ab"), &remote, 2).wait(PATIENCE).unwrap();
    assert_eq!(memory.to_vec().unwrap(), b"\0\0ab");
}

#[test]
fn a_full_queue_pushes_back_and_loses_nothing() {
    let it = Peers::new(rig::device(), rig::options().send_depth(4).backlog(96));
    let sent: Vec<_> = (0..100).map(|number| it.to_far.send(it.buf(&[number]))).collect();
    let failed = it.to_far.send(it.buf(b"x")).wait(PATIENCE).unwrap_err();
    assert!(matches!(failed.error, Error::Full { held: 100, .. }), "{failed}");
    let mut buf = failed.buf.unwrap();
    // Nobody waits for the sends, and they go all the same.
    for number in 0..100 {
        buf = it.far.receive(buf).wait(PATIENCE).unwrap().buf;
        assert_eq!(*buf, [number]);
    }
    sent.into_iter().for_each(|mut sent| drop(sent.wait(PATIENCE).unwrap()));
}

#[test]
fn a_wait_times_out_and_can_be_repeated_blocking_or_as_a_future() {
    let it = peers();
    let mut arrival = it.far.receive(it.buf(b"_")).within(MOMENT);
    for failed in [arrival.wait(MOMENT).unwrap_err(), pollster::block_on(&mut arrival).unwrap_err()]
    {
        assert!(matches!(failed.error, Error::Timeout { .. }) && failed.buf.is_none(), "{failed}");
    }
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| pollster::block_on(arrival.within(PATIENCE)).unwrap());
        std::thread::sleep(MOMENT);
        pollster::block_on(it.to_far.send(it.buf(b"!"))).unwrap();
        assert_eq!(*waiter.join().unwrap().buf, *b"!");
    });
}

#[test]
fn the_message_of_a_dropped_receive_goes_to_the_next() {
    let it = peers();
    drop(it.far.receive(it.buf(b"_")));
    it.to_far.send(it.buf(b"1")).wait(PATIENCE).unwrap();
    let ended = it.far.receive(it.buf(b"_"));
    eventually("the receive", || ended.is_done().then_some(()));
    drop(ended);
    it.to_far.send(it.buf(b"2")).wait(PATIENCE).unwrap();
    let next = || it.far.receive(it.buf(b"_")).wait(PATIENCE).unwrap().buf[0];
    assert_eq!([next(), next()], *b"12");
}

#[test]
fn threads_share_a_connection() {
    let it = peers();
    let (memory, remote) = it.region::<u64>(1, Access::REMOTE_ATOMIC);
    let add = || (0..500).map(|_| it.to_far.fetch_add(&remote, 0, 1)).collect::<Vec<_>>();
    let mut seen: Vec<_> = std::thread::scope(|scope| {
        let wait =
            || add().into_iter().map(|mut it| it.wait(PATIENCE).unwrap()).collect::<Vec<_>>();
        [(); 4].map(|()| scope.spawn(wait)).into_iter().flat_map(|it| it.join().unwrap()).collect()
    });
    seen.sort_unstable();
    assert_eq!((seen, memory.to_vec().unwrap()), ((0..2000).collect(), vec![2000]));
}

#[test]
fn a_disconnect_fails_what_is_pending_and_returns_every_buffer() {
    let it = Peers::new(rig::device(), rig::options().send_depth(2));
    let sent: Vec<_> = (0..5).map(|number| it.to_far.send(it.buf(&[number]))).collect();
    it.to_far.disconnect().unwrap();
    let back: Vec<_> =
        sent.into_iter().map(|mut it| it.wait(PATIENCE).unwrap_err().buf.unwrap()[0]).collect();
    assert_eq!(back, [0, 1, 2, 3, 4]);
    assert_has(it.to_far.notify(1).wait(PATIENCE).unwrap_err(), &["closed"]);
}
