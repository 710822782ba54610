//! What the software device says of mistakes with message queues and DMA.

use std::time::Duration;

use doca::comch::{FromDpa, ToDpa};
use doca::dma::Dma;
use doca::{Access, Buf, Dpa, ErrorKind, Mmap};
use dpa_test_kernels::comch::*;

use crate::sides::*;
use crate::support::{PATIENCE, assert_has, eventually};

/// Exchanges messages with `c_echo`, until that goes wrong.
fn echo() {
    let which = std::env::var("MISTAKE").unwrap().parse().unwrap();
    let dpa = Dpa::new(&device(), dpa_test_kernels::APP).unwrap();
    let (thread, memory) =
        (dpa.thread(C_ECHO, ()).unwrap(), Mmap::host(&device(), 512, Access::LOCAL).unwrap());
    let (to_dpa, from_dpa) = (ToDpa::new(&thread, 2).unwrap(), FromDpa::new(&dpa, 2).unwrap());
    let queues = Queues { from_cpu: thread.lend(&to_dpa), to_cpu: thread.lend(&from_dpa) };
    thread.run(&QueueMistake { queues, memory: thread.lend(&memory), which }).unwrap();
    for number in 0..10 {
        let (_send, mut answer) = (to_dpa.send(&[number; 4]), from_dpa.receive());
        let outcome =
            eventually("an answer or a report", || match answer.wait(Duration::from_secs(1)) {
                Err(failed)
                    if failed.kind() == ErrorKind::Timeout
                        && !failed.to_string().contains("Likely cause") =>
                {
                    None
                }
                outcome => Some(outcome),
            });
        match outcome {
            Ok(words) => assert_eq!(words, [number; 4]),
            Err(failed) => return println!("the wait has ended: {failed}"),
        }
    }
}

fn with_mistake(card: &Card, which: u64) -> crate::support::Run {
    card.part("host").env("MISTAKE", which.to_string()).env("DPA_EMU_STALL", "0.2")
}

#[test]
fn a_correct_kernel_draws_no_report_in_any_mode() {
    let card = Card::new(&[("host", echo)]);
    for seed in ["", "1", "2", "3"] {
        let done = passed(
            with_mistake(&card, NO_MISTAKE)
                .env("DPA_EMU_CHECK", "strict")
                .env("DPA_EMU_SEED", seed)
                .start(),
        );
        assert!(
            !done.stdout.contains("has ended") && !done.stderr.contains("dpa-emu: "),
            "{}{}",
            done.stdout,
            done.stderr
        );
    }
}

#[test]
fn each_stall_and_fault_is_named_with_its_cause() {
    let card = Card::new(&[("host", echo)]);
    let cases: [(u64, &[&str]); 6] = [
        (
            POSTS_NO_RECEIVE,
            &[
                "Likely cause: the host's send on producer",
                "has no receive posted",
                "doca_dpa_dev_comch_consumer_ack",
            ],
        ),
        (NEVER_ARMS, &["`c_echo`) rescheduled at", "comch.c:", "without re-arming completion"]),
        (NEVER_FLUSHES, &["Likely cause: the send posted at", "comch.c:", "was never flushed"]),
        (COPIES_200_BYTES, &["the DPA stopped", "comch.c:", "silently drops a copy of 200 bytes"]),
        (POLLS_WRONG_KIND, &["the DPA stopped", "each have calls of their own"]),
        (POSTS_TOO_MANY, &["the DPA stopped", "holds 2 receives and has 1, so 3 more do not fit"]),
    ];
    for (which, words) in cases {
        assert_has(passed(with_mistake(&card, which).start()).stdout, words);
    }
}

#[test]
fn a_connected_host_hides_a_stall_only_from_a_thread_that_waits_for_it() {
    fn dpu() {
        let (server, dpa) = (serve(), Dpa::new(&device(), dpa_test_kernels::APP).unwrap());
        let queue = FromDpa::<u64>::new(&dpa, 1).unwrap();
        let client = std::thread::scope(|scope| {
            let client = scope.spawn(|| server.accept().wait(PATIENCE).unwrap());
            let timeout = queue.receive().wait(Duration::from_secs(1)).unwrap_err();
            assert!(!timeout.to_string().contains("nothing has moved"), "{timeout}");
            println!("no report so far");
            client.join().unwrap()
        });
        echo();
        client.send(&()).wait(PATIENCE).unwrap();
    }
    let card = Card::new(&[("dpu", dpu), ("host", || connect().receive().wait(PATIENCE).unwrap())]);
    let dpu =
        card.part("dpu").env("MISTAKE", NEVER_ARMS.to_string()).env("DPA_EMU_STALL", "0.2").start();
    dpu.until_it_says("no report so far");
    passed(card.part("host").start());
    assert_has(passed(dpu).stdout, &["without re-arming completion"]);
}

#[test]
fn strict_mode_sees_a_spent_arming_and_data_that_has_died() {
    let card = Card::new(&[("host", echo)]);
    let strictly = |which| with_mistake(&card, which).env("DPA_EMU_CHECK", "strict");
    assert_has(strictly(ARMS_FIRST).ok().stderr, &["caution", "since it last armed that queue"]);
    assert_has(
        strictly(READS_AFTER_ACK).exits(70).stderr,
        &["bytes that were never written", "comch.c:"],
    );
}

#[test]
fn a_producer_that_is_refused_for_long_says_why() {
    fn dpu() {
        let client = accept();
        let consumer = client.consumer(1, 8).unwrap();
        let _held = consumer.receive().wait(PATIENCE).unwrap();
        await_death();
    }
    fn host() {
        let server = connect();
        let producer = server.producer(server.peer_consumer().wait(PATIENCE).unwrap()).unwrap();
        let [_, mut second] =
            [(); 2].map(|()| producer.send(Buf::for_producer(&device(), 8).unwrap()));
        second.wait(PATIENCE).unwrap_err();
    }
    let card = Card::new(&[("dpu", dpu), ("host", host)]);
    let (dpu, host) =
        (serving(card.part("dpu")), card.part("host").env("DPA_EMU_STALL", "0.2").start());
    assert_has(host.until_it_says("has been refused for 200ms"), &["has no receive posted"]);
    drop(dpu);
    passed(host);
}

#[test]
fn a_trace_shows_copies_and_messages() {
    fn host() {
        echo();
        let buf = || Buf::new(&device(), 77).unwrap();
        Dma::new(&device()).unwrap().copy(buf(), buf()).wait(PATIENCE).unwrap();
    }
    let (card, file) = (Card::new(&[("host", host)]), tempfile::NamedTempFile::new().unwrap());
    passed(with_mistake(&card, NO_MISTAKE).env("DPA_EMU_TRACE", file.path()).start());
    let trace: serde_json::Value = serde_json::from_reader(file).unwrap();
    let count = |name: &str, bytes: u64| {
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["name"] == name && it["args"]["bytes"] == bytes)
            .count()
    };
    let counts = [
        count("Comch send", 32),
        count("receive", 32),
        count("copy", 256),
        count("Comch receive", 32),
        count("DMA copy", 77),
    ];
    assert_eq!(counts, [10, 10, 10, 10, 1]);
}
