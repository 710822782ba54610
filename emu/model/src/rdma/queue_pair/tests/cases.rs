//! Single cases, and the seeded runs of the model.

use std::time::{Duration, Instant};

use super::model::{self, Coverage, Mode};
use super::rig::{MEMORY, Rig, SEND_QUEUE, peer_lost};
use crate::base::ErrorKind::{self, ConnectionAborted, InvalidValue, IoFailed, TooBig};
use crate::rdma::queue_pair::{QpState, QueuePair};
use crate::rdma::{Op, Opcode};

const A: usize = 0;
const B: usize = 1;

fn post_send(rig: &mut Rig, data: &[u8]) {
    let offset = 1024 + 64 * u64::from(rig.ends[A].qp.next_sequence());
    rig.write(offset, data);
    rig.post(A, Op::new(Opcode::Send, data.len() as u64), rig.segment(offset, data.len() as u64));
}

/// The kind of error of each send completion.
fn outcomes(rig: &Rig) -> Vec<Option<ErrorKind>> {
    let sent = rig.ends[A].context.sent.iter();
    sent.map(|(_, outcome)| outcome.as_ref().err().map(|error| error.kind())).collect()
}

#[test]
fn nothing_is_sent_before_a_flush() {
    let mut rig = Rig::new(64, true);
    post_send(&mut rig, b"ping");
    assert!(!rig.dispatch(A));
    rig.ends[A].qp.ring_doorbell();
    assert!(rig.dispatch(A));
}

#[test]
fn a_send_is_cut_at_the_mtu_and_completes_with_its_ack() {
    let mut rig = Rig::new(4, true);
    rig.post_receive(B, rig.segment(0, 16));
    post_send(&mut rig, b"0123456789");
    rig.ends[A].qp.ring_doorbell();
    while rig.dispatch(A) {}
    assert_eq!(rig.ends[A].wire.len(), 3);
    while rig.deliver(B) {}
    assert_eq!(rig.read(rig.segment(0, 10)), b"0123456789");
    assert_eq!(outcomes(&rig), []);
    assert!(rig.acknowledge(B) && rig.deliver(A));
    assert_eq!(outcomes(&rig), [None]);
}

#[test]
fn a_reply_carries_the_ack() {
    let mut rig = Rig::new(64, true);
    rig.post_receive(A, rig.segment(0, 8));
    rig.post_receive(B, rig.segment(8, 8));
    post_send(&mut rig, b"ping");
    rig.ends[A].qp.ring_doorbell();
    assert!(rig.dispatch(A) && rig.deliver(B));
    rig.post(B, Op::new(Opcode::Send, 4), rig.segment(8, 4));
    rig.ends[B].qp.ring_doorbell();
    assert!(rig.dispatch(B) && !rig.acknowledge(B) && rig.deliver(A));
    assert_eq!(outcomes(&rig), [None]);
}

#[test]
fn a_message_waits_for_a_receive_and_holds_back_what_follows() {
    let mut rig = Rig::new(64, true);
    post_send(&mut rig, b"ping");
    rig.post(A, rig.op(Opcode::FetchAdd(5), 0, 8), rig.segment(8, 8));
    rig.settle();
    assert_eq!((outcomes(&rig), rig.read(rig.segment(0, 1))), (vec![], vec![0]));
    rig.post_receive(B, rig.segment(16, 8));
    rig.settle();
    assert_eq!((outcomes(&rig), rig.read(rig.segment(0, 1))), (vec![None, None], vec![5]));
}

#[test]
fn without_rnr_retries_a_message_with_no_receive_fails() {
    let mut rig = Rig::new(64, false);
    post_send(&mut rig, b"ping");
    rig.settle();
    assert_eq!(outcomes(&rig), [Some(IoFailed)]);
}

#[test]
fn a_snapshot_is_what_is_sent_again() {
    let mut rig = Rig::new(64, true);
    post_send(&mut rig, b"old");
    rig.settle();
    rig.snapshot(A);
    rig.write(1024, b"new");
    rig.post_receive(B, rig.segment(0, 8));
    rig.settle();
    assert_eq!(rig.read(rig.segment(0, 3)), b"old");
}

#[test]
fn a_message_that_is_too_long_fails_both_ends_and_all_that_follows() {
    let mut rig = Rig::new(64, true);
    rig.post_receive(B, rig.segment(0, 2));
    rig.post_receive(B, rig.segment(8, 8));
    post_send(&mut rig, b"long");
    post_send(&mut rig, b"x");
    rig.settle();
    assert_eq!(outcomes(&rig), [Some(IoFailed); 2]);
    let received = &rig.ends[B].context.received;
    assert!(matches!(&received[..], [(_, 0, Err(error))] if error.kind() == TooBig));
    assert_eq!(rig.read(rig.segment(0, 16)), [0; 16]);
}

#[test]
fn a_bad_local_buffer_fails_after_the_earlier_work_has_completed() {
    let mut rig = Rig::new(64, true);
    rig.post(A, rig.op(Opcode::Write, 0, 8), rig.segment(8, 8));
    rig.post(A, rig.op(Opcode::Write, 0, 8), rig.segment(MEMORY, 8));
    rig.settle();
    assert_eq!(outcomes(&rig), [None, Some(InvalidValue)]);
}

#[test]
fn closing_fails_unsubmitted_work_and_a_receive_that_is_half_filled() {
    let mut rig = Rig::new(2, true);
    rig.post_receive(B, rig.segment(0, 8));
    post_send(&mut rig, b"ping");
    rig.ends[A].qp.ring_doorbell();
    post_send(&mut rig, b"unflushed");
    assert!(rig.dispatch(A) && rig.deliver(B));
    rig.close(A, &peer_lost());
    rig.close(B, &peer_lost());
    assert_eq!(outcomes(&rig), [Some(ConnectionAborted); 2]);
    assert!(matches!(&rig.ends[B].context.received[..], [(_, _, Err(_))]));
}

#[test]
fn an_ack_for_work_that_was_never_sent_closes_the_connection() {
    let mut rig = Rig::new(64, true);
    post_send(&mut rig, b"ping");
    rig.ends[B].wire.push_back([&[0; 8][..], &1u32.to_le_bytes(), &[2]].concat());
    assert!(rig.deliver(A));
    assert_eq!(outcomes(&rig), [Some(ConnectionAborted)]);
}

#[test]
fn the_send_queue_has_room_again_after_a_completion() {
    let mut rig = Rig::new(64, true);
    (0..SEND_QUEUE).for_each(|_| post_send(&mut rig, b"x"));
    assert!(rig.ends[A].qp.is_full());
    rig.post_receive(B, rig.segment(0, 8));
    rig.settle();
    assert_eq!((outcomes(&rig), rig.ends[A].qp.is_full()), (vec![None], false));
}

#[test]
fn a_handshake_times_out_at_its_deadline() {
    let (mut qp, now) = (QueuePair::new(QpState::Init, 1, true), Instant::now());
    let deadline = now + Duration::from_secs(1);
    qp.set_state(QpState::Connecting, Some(deadline));
    assert_eq!((qp.has_timed_out(now), qp.has_timed_out(deadline)), (false, true));
    qp.set_state(QpState::Ready, None);
    assert!(!qp.has_timed_out(deadline));
}

fn seeded_runs(mode: Mode) -> Vec<Coverage> {
    let run = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let choices = Vec::from_iter((0..rng.usize(..1400)).map(|_| rng.u8(..)));
        let outcome = std::panic::catch_unwind(|| model::run(&choices, mode));
        outcome.unwrap_or_else(|_| panic!("the seed is {seed}"))
    };
    (0..2000).map(run).collect()
}

#[test]
fn random_runs_keep_the_promises_of_a_reliable_connection() {
    let runs = seeded_runs(Mode::Stepwise);
    let count = |has: fn(&Coverage) -> bool| runs.iter().filter(|run| has(run)).count();
    assert!(count(|run| run.succeeded >= 20 && run.failed == 0) > 100);
    assert!(count(|run| run.met_no_receive && run.failed == 0) > 100);
    assert!(count(|run| run.met_full_queue) > 100);
    assert!(count(|run| run.met_full_wire) > 100);
    assert!(count(|run| run.lost_peer && run.succeeded > 0 && run.failed > 0) > 100);
}

#[test]
fn with_damaged_frames_each_work_request_still_completes_once() {
    assert!(seeded_runs(Mode::Corrupting).iter().filter(|run| run.failed > 0).count() > 500);
}

#[test]
fn the_fast_path_gives_what_the_general_one_does() {
    let (general, fast) = (seeded_runs(Mode::Loopback), seeded_runs(Mode::FastPath));
    assert!(fast.iter().map(|run| run.went_directly).sum::<usize>() > 5000);
    for (seed, (general, fast)) in general.iter().zip(&fast).enumerate() {
        assert_eq!(general.history.1, fast.history.1, "the seed is {seed}");
        assert!(general.history.0 == fast.history.0, "the seed is {seed}");
    }
}

#[test]
fn lending_gives_what_sending_does() {
    let (sent, lent) = (seeded_runs(Mode::Loopback), seeded_runs(Mode::Lending));
    assert!(lent.iter().filter(|run| run.refused_to_read).count() > 50);
    for (seed, (sent, lent)) in sent.iter().zip(&lent).enumerate() {
        assert_eq!(sent.history.1, lent.history.1, "the seed is {seed}");
        assert!(sent.history.0 == lent.history.0, "the seed is {seed}");
    }
}

#[test]
fn a_lent_buffer_is_read_in_place_until_its_work_has_failed() {
    for has_failed in [false, true] {
        let mut rig = Rig::new(16, true);
        rig.lend(1000, usize::MAX);
        rig.post(0, rig.op(Opcode::Write, 2000, 1000), rig.segment(0, 1000));
        rig.ends[0].qp.ring_doorbell();
        assert!(rig.dispatch(0) && !rig.dispatch(0));
        if has_failed {
            rig.close(0, &peer_lost());
        }
        rig.write(0, &[7; 1000]);
        rig.settle();
        assert_eq!(rig.read(rig.segment(2000, 1000)), [if has_failed { 0 } else { 7 }; 1000]);
    }
}
