//! Wrong programs in C, through the SDK, each with its corrected twin.

use crate::cases::*;
use crate::support::{Run, assert_has};

fn strictly(run: Run) -> Run {
    run.env("DPA_EMU_CHECK", "strict")
}

/// These have no line: the mistake is something that the host has left out.
const LINELESS: [&str; 2] = ["not_triggered", "leak"];

#[track_caller]
fn check(case: &str, report: &str, words: &[&str]) {
    assert_has(report, words);
    let lines = lines_of(case);
    assert_eq!(lines.is_empty(), LINELESS.contains(&case));
    assert_names(report, &lines);
    assert_eq!(twin(case).ok().stderr, "");
    assert_eq!(strictly(twin(case)).ok().stderr, "");
}

fn fault(case: &str, words: &[&str]) {
    let report = wrong(case).exits(CALL_FAILED).stderr;
    assert_has(&report, &["dpa-emu: fault: "]);
    assert_has(strictly(wrong(case)).exits(FOUND).stderr, words);
    check(case, &report, words);
}

fn error_completion(case: &str, words: &[&str]) {
    check(case, &wrong(case).ok().stderr, words);
}

/// By default it hangs as on a card, after one report.
fn stall(case: &str, words: &[&str]) {
    wrong(case).start().until_it_says("dpa-emu: stall: ");
    let report = strictly(wrong(case)).exits(FOUND).stderr;
    assert_eq!(report.matches("dpa-emu: stall: ").count(), 1, "{report}");
    assert_has(report.lines().next().unwrap(), &words[..1]);
    check(case, &report, words);
}

fn finding(case: &str, words: &[&str]) {
    assert!(!wrong(case).ok().stderr.contains("dpa-emu: strict"));
    let report = strictly(wrong(case)).exits(FOUND).stderr;
    assert_has(&report, &["the run fails, for the 1 report above"]);
    check(case, &report, words);
}

macro_rules! cases {
    ($($kind:ident $case:ident: $($words:literal),+;)*) => {$(
        #[test]
        #[ignore = "needs clang"]
        fn $case() {
            $kind(stringify!($case), &[$($words),+]);
        }
    )*};
}

cases! {
    fault overrun: "the RPC `overrun` faulted in sum", "0 bytes past the end of the 20-byte allocation";
    fault use_after_free: "the 4-byte allocation", "has been freed";
    fault null_pointer: "through a null pointer";
    fault host_pointer: "may be a host pointer";
    fault misaligned: "the 4-byte load", "is misaligned";
    fault write_constant: "code or constants, which are read-only";
    fault write_code: "code or constants, which are read-only";
    fault stack_overflow: "faulted in with_table", "stack overflow: it needs";
    fault stale_handle: "sync event 3 has been destroyed: the handle is stale";
    fault wrong_handle: "wrong kind of handle: RDMA context, not completion";
    fault forbidden_call: "rank 0 of 1 of the kernel `forbidden_call`", "only a DPA thread may call this";
    fault no_device_set: "must call doca_dpa_dev_device_set";
    fault dead_context: "null pointer";
    fault polled_dead_context: "null pointer";
    fault send_queue_full: "the send queue of RDMA context 0 is full: it holds 4";
    fault receive_queue_full: "the receive queue of RDMA context 0 is full: it holds 4";
    fault completion_overflow: "completion 0 overflowed", "of its 4 elements 0 had been taken";
    fault too_many_acknowledged: "2 elements of completion 1 were acknowledged, but only 1 had been taken";

    error_completion short_receive: "a message of 8 bytes met a receive of 4";
    error_completion send_outside_mmap: "65 bytes at", "are outside mmap 0";

    stall not_rearmed: "without re-arming completion 1", "thread 0 (`forgetful_receiver`) is asleep",
        "completion 1 holds 1 of 4 elements, 0 of them taken, and is not armed",
        "the host waits for sync event 0 to be above 0, and it is 0";
    stall not_flushed: "on RDMA context 0 was never flushed", "1 of 4 posts, 1 not flushed", "the host polls sync event 0";
    stall no_receive: "RDMA context 1 has no receive posted", "polls completion 0, which is empty";
    stall not_triggered: "thread 0 (`signal_when_woken`) was run but never triggered";
    stall cycle: "a cycle of waits", "rank 0 of 2", "rank 1 of 2";
    stall cycle_with_host: "a cycle of waits", "the host waits for sync event 0";
    stall empty_polls: "nothing is on its way", "polls sync event 1, which is 0";

    finding unwritten_branch: "bytes that were never written decide a branch";
    finding unwritten_counter: "never written go into a value that is stored";
    finding unwritten_argument: "never written are passed to the device";
    finding past_the_message: "never written are returned to the host";
    finding unwritten_message: "carries 8 bytes that were never written";
    finding no_write_back: "wrote to host memory", "no write-back";
    finding late_write_back: "it updates a sync event", "no write-back";
    finding no_invalidation: "reads host memory with no invalidation";
    finding changed_in_flight: "it changes the buffer", "in flight";
    finding freed_with_work: "the 64-byte allocation", "is freed while the receive posted";
    finding leak: "ends without destroying these: open device (1), mmap (1)";
}

#[test]
#[ignore = "needs clang"]
fn watchdog() {
    let report = wrong("watchdog").env("DPA_EMU_WATCHDOG", "0.1").exits(CALL_FAILED).stderr;
    check("watchdog", &report, &["the watchdog ended it after 100ms"]);
}

#[test]
#[ignore = "needs clang"]
fn the_watchdog_only_warns_unless_the_mode_is_strict() {
    let patient = || wrong("watchdog").env("DPA_EMU_RPC_TIMEOUT", "100");
    let (lenient, strict) = (patient().start(), strictly(patient()).start());
    assert!(!lenient.until_it_says("it has run for 12s without a break").contains("fault"));
    assert_has(strict.exits(FOUND).stderr, &["the watchdog ended it after 12s"]);
}

#[test]
#[ignore = "needs clang"]
fn injected_failures_reach_the_kernel_as_error_completions() {
    for (case, plan, words) in [
        ("lost_connection", "disconnect:1", "DPA_EMU_FAULT has broken the connection"),
        ("failed_send", "error:1", "DPA_EMU_FAULT injected this failure"),
    ] {
        check(case, &twin(case).env("DPA_EMU_FAULT", plan).ok().stderr, &[words]);
    }
}

#[test]
#[ignore = "needs clang"]
fn a_wait_that_work_or_another_host_thread_will_end_is_no_stall() {
    for case in ["compute", "compute_between_polls", "slow_host_thread"] {
        assert_eq!(twin(case).ok().stderr, "");
        assert_eq!(strictly(twin(case)).env("DPA_EMU_SEED", "1").ok().stderr, "");
    }
}
