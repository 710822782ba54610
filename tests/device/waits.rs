//! The async forms of waits, and the kinds of errors.

use std::error::Error as _;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use doca::{Access, Buf, Code, Device, ErrorKind, Meeting, Mmap, Offer, Rdma};
use dpa_test_kernels::features::RANKS;
use pollster::block_on;

use crate::peers::Peers;
use crate::rig;
use crate::support::PATIENCE;

const MOMENT: Duration = Duration::from_millis(10);

/// Checks that `future` yields without blocking, and that it can move between threads. Then runs
/// `cause` on this same thread, and awaits the result.
fn awaits<T>(future: impl Future<Output = T> + Send, cause: impl FnOnce()) -> T {
    let mut future = pin!(future);
    assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    cause();
    block_on(future)
}

#[test]
fn events_and_launches_can_be_awaited() {
    let dpa = rig::dpa();
    let (gate, out) = (dpa.event_for_kernels().unwrap(), dpa.alloc(2).unwrap());
    assert_eq!(block_on(gate.wait_gt_async(0, MOMENT)).unwrap_err().kind(), ErrorKind::Timeout);
    assert_eq!(awaits(gate.wait_gt_async(0, Duration::MAX), || gate.set(1).unwrap()).unwrap(), 1);

    let launch = dpa.launch(RANKS, 2).after(&gate, 2);
    let launched = launch.start((launch.lend(&out), 5)).unwrap();
    assert_eq!(block_on(launched.wait_async(MOMENT)).unwrap_err().kind(), ErrorKind::Timeout);
    awaits(launched.wait_async(Duration::MAX), || gate.set(2).unwrap()).unwrap();
    assert_ne!(out.to_vec().unwrap(), [0, 0]);
}

#[test]
fn a_meeting_and_its_channel_can_be_awaited() {
    let mut host = Meeting::host("127.0.0.1:0").unwrap();
    let mut guest = Meeting::guest(host.address().unwrap()).unwrap();
    assert_eq!(block_on(host.open_async(MOMENT)).unwrap_err().kind(), ErrorKind::Timeout);
    // Each side's attempt is cut short once, and neither loses the other.
    let mut ours =
        awaits(host.open_async(Duration::MAX), || drop(guest.open(MOMENT).unwrap_err())).unwrap();
    let mut theirs = block_on(guest.open_async(PATIENCE)).unwrap();
    let message =
        awaits(ours.receive_async(Duration::MAX), || theirs.send(b"late", PATIENCE).unwrap());
    assert_eq!(message.unwrap(), b"late");

    let rdma = Rdma::new(&rig::device(), rig::options()).unwrap();
    let met = awaits(rdma.meet_on_async(ours, &Offer::default(), Duration::MAX), || drop(theirs));
    assert_eq!(met.unwrap_err().kind(), ErrorKind::PeerLost);
}

#[test]
fn a_send_that_is_repeated_after_a_timeout_arrives_once() {
    let mut host = Meeting::host("127.0.0.1:0").unwrap();
    let mut guest = Meeting::guest(host.address().unwrap()).unwrap();
    guest.open(MOMENT).unwrap_err();
    let (mut ours, mut theirs) = (host.open(PATIENCE).unwrap(), guest.open(PATIENCE).unwrap());
    let message = |number: usize| vec![number as u8; 60_001];
    let last =
        (0..10_000).find(|&number| ours.send(&message(number), Duration::ZERO).is_err()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (last..=last + 1).for_each(|number| ours.send(&message(number), PATIENCE).unwrap())
        });
        assert!((0..=last + 1).all(|number| theirs.receive(PATIENCE).unwrap() == message(number)));
    });
}

#[test]
fn an_error_has_a_kind_and_a_source() {
    let it = Peers::new(rig::device(), rig::options());
    let heap = rig::dpa().alloc::<u8>(1 << 40).unwrap_err();
    assert_eq!(heap.source().unwrap().downcast_ref(), heap.code().as_ref() as Option<&Code>);
    let host = Mmap::<u8, _>::host(&it.device, 1 << 62, Access::LOCAL).unwrap_err();
    let too_many = Mmap::<u64, _>::host(&it.device, usize::MAX, Access::LOCAL).unwrap_err();
    assert_eq!([heap, host, too_many].map(|error| error.kind()), [ErrorKind::OutOfMemory; 3]);

    let descriptor = Mmap::<u8, _>::import(&it.device, b"damaged").unwrap_err();
    let short = it.buf(b"abc").value::<u64>().unwrap_err();
    assert_eq!([descriptor.kind(), short.kind()], [ErrorKind::BadMessage; 2]);
    assert_eq!(
        Buf::new(&it.device, 1).unwrap().set_len(2).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    assert_eq!(Device::open("no such").unwrap_err().kind(), ErrorKind::NoDevice);

    it.to_far.disconnect().unwrap();
    assert_eq!(it.to_far.notify(1).wait(PATIENCE).unwrap_err().kind(), ErrorKind::Closed);

    let first = Meeting::host("127.0.0.1:0").unwrap();
    let taken = Meeting::host(first.address().unwrap()).unwrap_err();
    let cause: &std::io::Error = taken.source().unwrap().downcast_ref().unwrap();
    assert_eq!((taken.kind(), cause.kind()), (ErrorKind::Io, std::io::ErrorKind::AddrInUse));
}
