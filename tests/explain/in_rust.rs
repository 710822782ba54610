//! Wrong programs in Rust. The explanation is in the error too.

use std::time::Duration;

use doca::{Access, Error, Lend, Result};

use dpa_test_kernels::mistakes::*;
use dpa_test_kernels::rdma::{POST_RECEIVE, POST_SEND, Port};

use crate::cases::{assert_names, marked};
use crate::peers::Peers;
use crate::rig::{self, Side, dpa};
use crate::support::{PATIENCE, PING_PONG, assert_has, free_port, in_own_process, program};

const QUICK: [(&str, &str); 1] = [("DPA_EMU_STALL", "0.2")];

fn lines_of(case: &str) -> Vec<String> {
    let lines =
        marked("tests/kernels/src/mistakes.rs", include_str!("../kernels/src/mistakes.rs"), case);
    assert!(!lines.is_empty());
    lines
}

/// Waits again and again, until a wait has ended in a stall.
fn until_stalled<T>(mut wait: impl FnMut(Duration) -> Result<T>) -> Error {
    let errors = std::iter::repeat_with(|| wait(Duration::from_millis(500)).err().unwrap());
    errors.take(100).find(|error| matches!(error, Error::Timeout { stall: Some(_), .. })).unwrap()
}

#[test]
fn an_overrun_has_a_backtrace_through_inlined_calls() {
    let dpa = dpa();
    let words = dpa.upload(&[5u64]).unwrap();
    assert_eq!(dpa.rpc(PEEK, (words.handle().address(),)).unwrap(), 6);
    let error = dpa.rpc(PEEK, (words.handle().address() + 8,)).unwrap_err();
    assert_has(
        &error,
        &["faulted in dpa_test_kernels::mistakes::peek_inner at", &lines_of("peek")[0]],
    );
    let Error::Fault { report, .. } = error else { panic!("{error}") };
    assert_names(&report, &lines_of("peek"));
}

#[test]
fn a_panic_is_laid_at_the_line_that_asserted() {
    dpa().launch(PANIC_AT, 2).start((2,)).unwrap().wait(PATIENCE).unwrap();
    let error = dpa().launch(PANIC_AT, 2).start((1,)).unwrap().wait(PATIENCE).unwrap_err();
    assert_has(&error, &["::insist at", &lines_of("panic")[0], "99 is too large"]);
    let Error::Fault { report, .. } = error else { panic!("{error}") };
    assert_names(&report, &lines_of("panic"));
}

#[test]
fn a_timeout_gives_the_cause_of_the_stall() {
    let done = in_own_process(&QUICK, || {
        for rearms in [1, 0] {
            let dpa = dpa();
            let (sender, thread) =
                (Side::new(&dpa, rig::options(), 4), dpa.thread(COUNT_MESSAGES, ()).unwrap());
            let (completion, count) =
                (thread.completion(4).unwrap(), dpa.event_for_host().unwrap());
            let (rdma, memory) =
                (completion.rdma(rig::options()).unwrap(), rig::host(dpa.device(), &[1u64]));
            let inbox = dpa.alloc::<u64>(1).unwrap().register(Access::all()).unwrap();
            rdma.connect(&sender.rdma).unwrap();
            thread
                .run(&Counter { completion: completion.handle(), count: count.handle(), rearms })
                .unwrap();
            let send = || {
                dpa.rpc(
                    POST_RECEIVE,
                    (Port { rdma: rdma.handle(), ..sender.port }, inbox.handle()),
                )
                .unwrap();
                dpa.rpc(POST_SEND, (sender.port, memory.handle(), 0)).unwrap();
            };
            send();
            count.wait_gt(0, PATIENCE).unwrap();
            send();
            if rearms == 1 {
                assert_eq!(count.wait_gt(1, PATIENCE).unwrap(), 2);
                continue;
            }
            let error = until_stalled(|limit| count.wait_gt(1, limit));
            assert_has(&error, &["(`count_messages`) rescheduled at", "without re-arming"]);
            assert_names(&error.to_string(), &lines_of("not_rearmed"));
        }
    });
    assert_eq!(done.stderr.matches("dpa-emu: stall: ").count(), 1);
}

#[test]
fn a_send_of_the_hosts_that_finds_no_receive_is_explained() {
    in_own_process(&QUICK, || {
        let it = Peers::new(rig::device(), rig::options());
        let mut sent = it.to_far.send(it.buf(b"anyone?"));
        let error = until_stalled(|limit| sent.wait(limit).map_err(Error::from));
        assert_has(
            error,
            &["the send posted by the host on RDMA context", "has no receive posted"],
        );
        it.far.receive(it.buf(&[0; 8])).wait(PATIENCE).unwrap();
        sent.wait(PATIENCE).unwrap();
    });
}

#[test]
fn a_host_that_reads_its_results_slowly_is_not_stalled() {
    let done = in_own_process(&QUICK, || {
        let results = dpa().upload(&[7u64; 80]).unwrap();
        for (index, mut word) in [[0]; 80].into_iter().enumerate() {
            results.read(index, &mut word).unwrap();
            assert_eq!(word, [7]);
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    assert_eq!(done.stderr, "");
}

#[test]
fn a_host_that_waits_for_a_dead_kernels_message_gets_an_error() {
    let (dpa, host) = (dpa(), doca::Rdma::new(&rig::device(), rig::options()).unwrap());
    let side = Side::new(&dpa, rig::options(), 4);
    let (ours, theirs) = (host.endpoint().unwrap(), side.rdma.endpoint().unwrap());
    let _connection = ours.connect(theirs.descriptor()).unwrap();
    theirs.connect(ours.descriptor()).unwrap();
    let mut message = host.receive(doca::Buf::new(host.device(), 8).unwrap());
    dpa.rpc(PEEK, (0,)).unwrap_err();
    assert_has(
        message.wait(PATIENCE).unwrap_err(),
        &["the peer's DPA has stopped", "null pointer"],
    );
}

#[test]
fn a_wait_for_a_peer_that_is_silent_is_no_stall() {
    let address = format!("127.0.0.1:{}", free_port());
    let side = |role| {
        let run = program(PING_PONG)
            .env("DPA_EMU_STALL", "0.1")
            .words("--iterations 1000000000 --timeout 2");
        run.arg(role).arg(&address).start()
    };
    let (listener, caller) = (side("--listen"), side("--connect"));
    crate::support::eventually("the run to begin", || {
        (caller.status("Threads") > Some(4)).then_some(())
    });
    std::thread::sleep(Duration::from_millis(300));
    listener.signal("STOP");
    let done = caller.end();
    assert!(!done.status.success() && !done.stderr.contains("dpa-emu: stall"), "{}", done.stderr);
}
