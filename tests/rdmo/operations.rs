//! What the safe API does and refuses.

use rdmo::{Endpoint, Error, MAX_DATA, Piece, Queue, Reason, RemoteQueue};

use crate::rig::{join, options, refusal, service, shared_target, target};
use crate::support::{PATIENCE, assert_has};

#[test]
#[ignore = "needs UCX"]
fn payloads_of_one_byte_to_sixteen_mebibytes_arrive_whole() {
    let target = target();
    let (queue, region) =
        (target.queue(2 * MAX_DATA).unwrap(), target.region(MAX_DATA + 3).unwrap());
    let (_admission, mut initiator) = join(&target);
    let bytes: Vec<u8> = (0..=MAX_DATA).map(|index| (index % 251) as u8).collect();
    for len in [1, 7, 8191, 65_535, 65_536, 1_000_003, MAX_DATA] {
        let (offset, data) = (queue.filled().unwrap(), &bytes[len % 2..][..len]);
        initiator.append(&queue.remote(), data).unwrap();
        initiator.scatter(&[region.remote().piece(3, data)]).unwrap();
        initiator.flush().unwrap();
        assert!(
            queue.read_from(offset).unwrap() == data && region.read(3, len).unwrap() == data,
            "{len}"
        );
    }
    for data in [&[][..], &bytes] {
        assert_has(initiator.append(&queue.remote(), data).unwrap_err(), &["1 to 16777216 bytes"]);
    }
    assert!(matches!(
        initiator.scatter(&[region.remote().piece(0, &bytes)]),
        Err(Error::Invalid(_))
    ));
    initiator.scatter(&[]).and_then(|()| initiator.close()).unwrap();
}

#[test]
#[ignore = "needs UCX"]
fn a_refused_request_changes_nothing_and_halts_only_its_initiator() {
    let target = target();
    let (queue, other) = (target.queue(16).unwrap(), target.region(64).unwrap());
    let ((_a, mut initiator), (_b, mut bystander)) = (join(&target), join(&target));
    let (good, place) = (queue.remote(), other.remote());
    initiator.append(&good, b"0123456789").unwrap();
    let appends = [
        (good, Reason::QueueFull),
        (RemoteQueue { tail_key: 1, ..good }, Reason::UnknownKey),
        (RemoteQueue { data_key: 1, ..good }, Reason::UnknownKey),
        (RemoteQueue { tail: good.tail - 8, ..good }, Reason::OutOfRange),
        (RemoteQueue { tail: good.tail + 24, ..good }, Reason::OutOfRange),
        (RemoteQueue { tail: u64::MAX - 7, ..good }, Reason::OutOfRange),
        (RemoteQueue { tail: good.tail + 1, ..good }, Reason::BadTail),
        (RemoteQueue { data_key: place.key, ..good }, Reason::BadTail),
        (place.into(), Reason::BadTail),
    ];
    for (bad, reason) in appends {
        let number = initiator.requests();
        initiator.append(&bad, b"7 bytes").and_then(|()| initiator.append(&good, b"x")).unwrap();
        assert_eq!(refusal(&mut initiator), (number, reason), "{bad:?}");
        bystander.flush().unwrap();
    }
    let fine = place.piece(0, b"fine");
    for (bad, reason) in [
        (place.piece(61, b"over"), Reason::OutOfRange),
        (Piece { address: u64::MAX - 1, ..fine }, Reason::OutOfRange),
        (Piece { key: 1, ..fine }, Reason::UnknownKey),
    ] {
        initiator.scatter(&[fine, bad]).unwrap();
        assert_eq!(refusal(&mut initiator).1, reason);
    }
    initiator.append(&good, b"abcdef").and_then(|()| initiator.flush()).unwrap();
    assert_eq!(queue.read_from(0).unwrap(), b"0123456789abcdef");
    assert_eq!(other.read(0, 64).unwrap(), [0; 64]);
}

#[test]
#[ignore = "needs UCX"]
fn a_reader_never_sees_a_tail_beyond_the_bytes_that_have_landed() {
    const SIZE: usize = 100_001;
    let target = target();
    let queue = target.queue(400 * SIZE).unwrap();
    std::thread::scope(|scope| {
        for byte in 1..=2 {
            let ((admission, mut initiator), remote) = (join(&target), queue.remote());
            scope.spawn(move || {
                (0..200).try_for_each(|_| initiator.append(&remote, &[byte; SIZE])).unwrap();
                // Its drop flushes.
                drop((initiator, admission));
            });
        }
        let mut seen = 0;
        while seen < 400 * SIZE {
            seen = queue.wait_beyond(seen, PATIENCE).unwrap();
            assert_eq!(seen % SIZE, 0);
            assert_ne!(queue.region().read(8 + seen - 1, 1).unwrap(), [0]);
        }
    });
    assert!(
        queue
            .read_from(0)
            .unwrap()
            .chunks(SIZE)
            .all(|record| record[0] != 0 && record[1..] == record[..SIZE - 1])
    );
}

#[test]
#[ignore = "needs UCX"]
fn a_tail_may_live_apart_and_is_the_targets_again_after_a_flush() {
    let target = target();
    let (words, data) = (target.region(8).unwrap(), target.region(8).unwrap());
    let (_admission, mut initiator) = join(&target);
    let queue = RemoteQueue { data_key: data.remote().key, ..words.remote().into() };
    for (offset, record) in [(4, b"5678"), (0, b"1234")] {
        words.write(0, &(data.remote().address + offset).to_ne_bytes()).unwrap();
        initiator.append(&queue, record).and_then(|()| initiator.flush()).unwrap();
        assert_eq!(words.read(0, 8).unwrap(), (data.remote().address + offset + 4).to_ne_bytes());
    }
    assert_eq!(data.read(0, 8).unwrap(), b"12345678");
}

#[test]
#[ignore = "needs UCX"]
fn a_teardown_under_load_keeps_whole_records_and_tells_the_initiator() {
    let target = target();
    let (queue, spare) = (target.queue(64 << 20).unwrap(), target.queue(64 << 20).unwrap());
    let ((admission, mut initiator), (_other, mut other)) = (join(&target), join(&target));
    let (remote, doomed) = (queue.remote(), spare.remote());
    let flood = |initiator: &mut rdmo::Initiator, to| loop {
        initiator.append(to, &[1; 24]).and_then(|()| initiator.flush())?;
    };
    std::thread::scope(|scope| {
        let dismissed = scope.spawn(|| -> rdmo::Result<()> { flood(&mut initiator, &remote) });
        let refused = scope.spawn(|| -> rdmo::Result<()> { flood(&mut other, &doomed) });
        queue.wait_beyond(240, PATIENCE).and(spare.wait_beyond(240, PATIENCE)).unwrap();
        admission.close().and(Queue::close(spare)).unwrap();
        let filled = queue.filled().unwrap();
        assert!(matches!(dismissed.join().unwrap(), Err(Error::Lost(_))));
        assert!(matches!(
            refused.join().unwrap(),
            Err(Error::Refused { reason: Reason::UnknownKey, .. })
        ));
        assert_eq!(queue.read_from(0).unwrap(), vec![1; filled]);
    });
}

#[test]
#[ignore = "needs UCX"]
fn targets_share_a_worker_and_each_is_reached_only_by_those_that_it_admitted() {
    let service = service();
    let (first, second) =
        (shared_target(&service, 1).unwrap(), shared_target(&service, 2).unwrap());
    assert_has(shared_target(&service, 2).err().unwrap(), &["another target", "that id"]);
    let queue = second.queue(8).unwrap();

    let (trespasser, stranger) =
        (Endpoint::new(&options()).unwrap(), Endpoint::new(&options()).unwrap());
    let admission = first.admit(trespasser.address()).unwrap();
    let [mut trespasser, mut stranger] =
        [trespasser, stranger].map(|it| it.connect(second.worker_address()).unwrap());
    trespasser.append(&queue.remote(), b"no").and(stranger.append(&queue.remote(), b"no")).unwrap();
    assert_eq!(refusal(&mut trespasser), (0, Reason::NotAdmitted));
    assert_has(stranger.flush().unwrap_err(), &["no target has admitted"]);
    let (own, mut initiator) = join(&first);
    initiator.append(&queue.remote(), b"no").unwrap();
    assert_eq!(refusal(&mut initiator).1, Reason::UnknownKey);

    // The worker outlives the target that started it, and that one's id is free again.
    drop((own, admission, first));
    let (_admission, mut initiator) = join(&second);
    initiator.append(&queue.remote(), b"yes").and_then(|()| initiator.flush()).unwrap();
    assert_eq!(queue.read_from(0).unwrap(), b"yes");
    shared_target(&service, 1).unwrap();
}

#[test]
#[ignore = "needs UCX"]
fn nothing_lands_once_an_initiator_is_dismissed() {
    let target = target();
    let queue = target.queue(64 << 20).unwrap();
    for _ in 0..20 {
        let ((admission, mut initiator), remote) = (join(&target), queue.remote());
        let flood = std::thread::spawn(move || while initiator.append(&remote, &[1; 8]).is_ok() {});
        queue.wait_beyond(0, PATIENCE).unwrap();
        admission.close().and(queue.clear()).unwrap();
        flood.join().unwrap();
        let (_admission, mut next) = join(&target);
        next.append(&remote, b"alone").and_then(|()| next.flush()).unwrap();
        assert_eq!(queue.filled().unwrap(), 5);
        queue.clear().unwrap();
    }
}
