//! Initiators that send the reference's messages, sound and unsound.

use rdmo::Reason;
use rdmo_wire::{Operation, Piece};

use crate::raw::{Raw, append};
use crate::rig::{TRANSPORTS, join, service, shared_target, target};
use crate::support::{PATIENCE, in_own_process};

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
#[ignore = "needs UCX"]
fn pipelined_rounds_of_two_appends_and_a_fenced_flush_lose_nothing() {
    for (transports, _) in TRANSPORTS {
        in_own_process(&[("UCX_TLS", transports)], || {
            let target = target();
            let (queue, mut raw) =
                (target.queue(1601 + (48 << 20)).unwrap(), Raw::join(&target, false));
            for id in 0..100 {
                raw.ask(0, append(&queue.remote(), &words(&[2 * id])));
                raw.ask(0, append(&queue.remote(), &words(&[2 * id + 1])));
                raw.ask(0, Operation::Flush { id });
            }
            // UCX sends these by rendezvous, and the next must not overtake them.
            let large = vec![7; 48 << 20];
            large.chunks(16 << 20).for_each(|record| raw.ask(0, append(&queue.remote(), record)));
            raw.ask(0, append(&queue.remote(), &[8]));
            raw.ask(0, Operation::Flush { id: 100 });
            raw.until(|it| it.flushed.len() == 101);
            assert!(raw.flushed.iter().copied().eq(0..=100) && raw.notices.is_empty());
            assert!(
                queue.read_from(0).unwrap()
                    == [words(&Vec::from_iter(0..200)), large, vec![8]].concat()
            );
        });
    }
}

#[test]
#[ignore = "needs UCX"]
fn after_a_bad_message_a_marked_initiator_gets_the_reason_and_a_plain_one_no_success() {
    let target = target();
    let (queue, (_admission, mut bystander)) = (target.queue(8).unwrap(), join(&target));
    let (remote, mut entry) = (queue.remote(), Vec::new());
    Piece { address: remote.tail + 8, key: remote.data_key, data: b"x" }.write(&mut entry);
    let appending = |target, key| words(&[target, 1, remote.tail, remote.tail_key, key]);
    let (good, huge) = (appending(0, remote.data_key), vec![1; 18 << 20]);
    let cases: [(Vec<u8>, &[u8], Reason); 11] = [
        (vec![0; 3], &[], Reason::Malformed),
        (good[..39].into(), b"x", Reason::Malformed),
        (words(&[0, 9, 0]), &[], Reason::Malformed),
        (words(&[0, 2 << 32, 0]), &[], Reason::Malformed),
        (words(&[0, 2, 2]), &entry, Reason::ScatterCount),
        (words(&[0, 2, 0]), &entry, Reason::ScatterCount),
        (words(&[0, 2, 1]), &entry[..24], Reason::ScatterCount),
        (appending(0, 1), b"x", Reason::UnknownKey),
        (appending(1, remote.data_key), b"x", Reason::NotAdmitted),
        (good.clone(), b"nine long", Reason::QueueFull),
        (good.clone(), &huge, Reason::TooLarge),
    ];
    let before = queue.region().read(0, 16).unwrap();
    for (header, payload, reason) in cases {
        let mut both = [Raw::join(&target, false), Raw::join(&target, true)];
        for raw in &mut both {
            raw.ask(0, Operation::Flush { id: 1 });
            raw.send(&header, payload);
            raw.send(&good, b"x");
            raw.ask(0, Operation::Flush { id: 2 });
            raw.until(|it| !it.ucx.is_sending() && it.flushed.len() + it.notices.len() > 0);
        }
        let [mut plain, mut marked] = both;
        marked.until(|it| {
            it.notices.iter().any(|notice| notice.refusal == Some(reason) && notice.done == 1)
        });
        // A reply to the second flush would have come long before these.
        (0..20).try_for_each(|_| bystander.flush().map(|()| plain.progress())).unwrap();
        assert_eq!((&plain.flushed[..], plain.notices.len()), (&[1][..], 0), "{reason}");
        assert_eq!(queue.region().read(0, 16).unwrap(), before, "{reason}");
    }
}

#[test]
#[ignore = "needs UCX"]
fn a_record_shows_without_a_flush_and_one_initiator_may_serve_two_targets() {
    let service = service();
    let targets = [0, 1].map(|id| shared_target(&service, id).unwrap());
    let (queues, mut raw) =
        (targets.each_ref().map(|it| it.queue(100).unwrap()), Raw::join(&targets[0], false));
    let _second = targets[1].admit(&raw.address).unwrap();
    for number in 0..200 {
        raw.ask(number % 2, append(&queues[number as usize % 2].remote(), &[number as u8]));
    }
    raw.until(|it| !it.ucx.is_sending());
    for (first, queue) in (0..).zip(&queues) {
        queue.wait_beyond(99, PATIENCE).unwrap();
        assert!(queue.read_from(0).unwrap().into_iter().eq((first..200).step_by(2)));
    }
    raw.admission.unwrap().close().unwrap();
}

#[test]
#[ignore = "needs UCX"]
fn what_was_sent_before_the_admission_is_not_covered_by_a_flush() {
    let target = target();
    let (queue, (_admission, mut bystander)) = (target.queue(8).unwrap(), join(&target));
    let mut raw = Raw::connect(&target, false, false);
    raw.ask(0, append(&queue.remote(), b"early"));
    raw.until(|it| !it.ucx.is_sending());
    (0..20).try_for_each(|_| bystander.flush().map(|()| raw.progress())).unwrap();
    let _late = target.admit(&raw.address).unwrap();
    raw.ask(0, Operation::Flush { id: 1 });
    (0..20).try_for_each(|_| bystander.flush().map(|()| raw.progress())).unwrap();
    assert_eq!((raw.flushed.len(), queue.filled().unwrap()), (0, 0));
}
