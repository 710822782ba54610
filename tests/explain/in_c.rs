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

/// Strict mode says the same of compiled code as of code that it steps through.
#[track_caller]
fn check_engines_agree(case: &str) {
    for program in [wrong, twin] {
        let report =
            |engine| strictly(program(case)).env("DPA_EMU_ENGINE", engine).start().end().stderr;
        let [compiled, stepped] = ["eager", "interp"].map(report);
        assert_eq!(compiled.lines().next(), stepped.lines().next());
    }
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
    check_engines_agree(case);
    check(case, &report, words);
}

/// Its twin draws nothing under any schedule, and it is found under each.
fn race(case: &str, words: &[&str]) {
    assert_eq!(wrong(case).ok().stderr, "");
    check(case, &strictly(wrong(case)).exits(FOUND).stderr, words);
    for seed in 0..10 {
        let seeded = |run| strictly(run).env("DPA_EMU_SEED", seed.to_string());
        assert_has(seeded(wrong(case)).exits(FOUND).stderr, &["data race"]);
        assert_eq!(seeded(twin(case)).ok().stderr, "");
    }
}

/// It fails no run.
fn caution(case: &str, words: &[&str]) {
    assert_eq!(wrong(case).ok().stderr, "");
    let report = strictly(wrong(case)).ok().stderr;
    assert_eq!(report.matches("dpa-emu: ").count(), 1, "{report}");
    assert_has(&report, &["dpa-emu: caution: "]);
    check_engines_agree(case);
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
    stall never_run: "was started but never run", "waits in completion 1";
    stall not_acknowledged: "was never acknowledged";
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
    finding result_not_written_back: "the host copies bytes that thread 0", "has not written back";
    finding source_reused_later: "it changes the buffer", "take its completion first";
    finding unsignaled_source_reused: "it changes the buffer";
    finding message_overwritten: "it changes the buffer";
    finding overlapping_sources: "it changes the buffer";
    finding slot_not_freed: "finds its queue full: that holds 4";

    race race_in_heap: "rank 1 of 2", "rank 0 of 2", "data race: its 4-byte load";
    race race_on_static: "data race: its 4-byte store";
    race race_on_queue: "data race: it uses RDMA context 1", "not thread-safe";
    race flag_without_release: "data race: its 4-byte load";
    race barrier_without_acquire: "data race: its 4-byte load";

    caution notified_from_launch: "from a launched kernel";
    caution notified_without_fence: "that no fence has followed", "One owner";
    caution armed_before_draining: "since it last armed";
    caution shared_event: "it updates sync event 1, as does rank 0";
    caution later_launch: "it spins on a word that", "That launch is later";
    caution same_unit: "execution unit 0, which thread";
    caution unset_retry_count: "the RNR retry count is unset";
    caution source_not_written_back: "gives the NIC bytes", "has not written back";
    caution load_reserved: "LR/SC";
    caution invalidated_store: "it invalidates its window";
    caution returned_without_write_back: "whether it writes back when such an entry returns";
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
    for case in ["compute", "compute_between_polls", "poll_until_deadline", "slow_host_thread"] {
        assert_eq!(twin(case).ok().stderr, "");
        assert_eq!(strictly(twin(case)).env("DPA_EMU_SEED", "1").ok().stderr, "");
    }
}

#[test]
#[ignore = "needs clang"]
fn what_owners_do_on_a_card_draws_nothing() {
    let idioms = ["ring_with_fences", "flag_cleared_at_once", "count_for_host", "slow_write_back"];
    for case in idioms.into_iter().chain(["borrow_stack_pointer"]) {
        assert_eq!(twin(case).env("DPA_EMU_ENGINE", "eager").ok().stderr, "");
        assert_eq!(strictly(twin(case)).ok().stderr, "");
        for seed in 0..5 {
            assert_eq!(strictly(twin(case)).env("DPA_EMU_SEED", seed.to_string()).ok().stderr, "");
        }
    }
}

#[test]
#[ignore = "needs clang"]
fn the_watchdog_goes_by_each_threads_own_time() {
    for check in ["default", "strict"] {
        let limited = |run: Run| run.env("DPA_EMU_CHECK", check).env("DPA_EMU_WATCHDOG", "0.6");
        let report = limited(wrong("spin_together")).start().end().stderr;
        assert_has(&report, &["of 32", "the watchdog ended it"]);
        assert_names(&report, &lines_of("spin_together"));
    }
    assert_eq!(strictly(twin("spin_together")).ok().stderr, "");
}

#[test]
#[ignore = "needs clang"]
fn the_cost_of_checking_counts_against_no_limit() {
    let run =
        strictly(twin("long_rpc")).env("DPA_EMU_RPC_TIMEOUT", "0.4").env("DPA_EMU_WATCHDOG", "0.1");
    assert_eq!(run.ok().stderr, "");
    let run = strictly(twin("wait_for_computation")).env("DPA_EMU_WATCHDOG", "0.3");
    assert_eq!(run.ok().stderr, "");
}

#[test]
#[ignore = "needs clang"]
fn the_watchdog_leaves_out_the_time_that_a_kernel_is_blocked() {
    assert_eq!(twin("timed_and_blocked").env("DPA_EMU_WATCHDOG", "0.7").ok().stderr, "");
}

#[test]
#[ignore = "needs clang"]
fn time_stands_still_while_the_process_is_stopped() {
    let running = strictly(twin("slow_rpc"))
        .env("DPA_EMU_RPC_TIMEOUT", "2.5")
        .env("DPA_EMU_WATCHDOG", "2.5")
        .start();
    running.until_it_says("waiting");
    running.signal("STOP");
    std::thread::sleep(std::time::Duration::from_secs(3));
    running.signal("CONT");
    assert!(!running.ok().stderr.contains("dpa-emu"));
}
