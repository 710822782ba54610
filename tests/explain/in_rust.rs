//! Wrong programs in Rust. The explanation is in the error too.

use std::time::Duration;

use doca::{Access, Error, Lend, Result};

use dpa_test_kernels::mistakes::*;
use dpa_test_kernels::rdma::{POST_RECEIVE, POST_SEND, Port};

use crate::cases::{FOUND, assert_names, marked};
use crate::peers::Peers;
use crate::rig::{self, Side, dpa};
use crate::support::{PATIENCE, PING_PONG, alone, assert_has, free_port, in_own_process, program};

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

/// Runs `body` in strict mode, first as the corrected twin and then wrongly. Returns what that has printed.
fn reports_of(body: impl Fn(u64)) -> String {
    if let Ok(is_right) = std::env::var("TEST_IS_RIGHT") {
        body(is_right.parse().unwrap());
        std::process::exit(0);
    }
    let run = |is_right| {
        alone(std::thread::current().name().unwrap())
            .env("DPA_EMU_CHECK", "strict")
            .env("TEST_IS_RIGHT", is_right)
    };
    assert_eq!(run("1").ok().stderr, "");
    run("0").exits(FOUND).stderr
}

#[test]
fn threads_that_share_a_word_or_a_table_need_a_lock() {
    let report = reports_of(|locks| {
        let dpa = dpa();
        let (total, table) = (dpa.alloc::<u64>(1).unwrap(), dpa.hash_table(4).unwrap());
        dpa.launch(ADD_TO_TOTAL, 2)
            .start((total.handle().at(0), locks))
            .unwrap()
            .wait(PATIENCE)
            .unwrap();
        dpa.launch(INSERT_RANK, 2).start((table.handle(), locks)).unwrap().wait(PATIENCE).unwrap();
    });
    assert_has(&report, &["data race: its 8-byte load", "data race: it uses hash table 0"]);
    assert_names(&report, &[lines_of("add_to_total"), lines_of("insert_rank")].concat());
}

#[test]
fn a_read_owns_its_destination_until_its_completion_is_taken() {
    let report = reports_of(|waits| {
        let dpa = dpa();
        let ((side, _peer), memory) = (Side::pair(&dpa), rig::host(dpa.device(), &[5u64]));
        let to = dpa.alloc::<u64>(1).unwrap().register(Access::LOCAL).unwrap();
        let from = rig::as_remote(dpa.device(), &memory);
        dpa.rpc(READ_BACK, (side.port, to.handle(), from.handle(), waits)).unwrap();
    });
    assert_has(&report, &["it reads the buffer", "take its completion first"]);
    assert_names(&report, &lines_of("read_back"));
}

#[test]
fn the_29th_context_draws_a_caution() {
    let done = in_own_process(&[("DPA_EMU_CHECK", "strict")], || {
        let contexts = Vec::from_iter((0..28).map(|_| dpa()));
        eprintln!("started {}", contexts.len());
        dpa();
    });
    assert!(
        done.stderr.starts_with("started 28\ndpa-emu: caution: more than 28"),
        "{}",
        done.stderr
    );
}
