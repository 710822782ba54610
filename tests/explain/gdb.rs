//! `DPA_EMU_GDB`, with a real GDB.

use crate::cases::{CALL_FAILED, assert_names, lines_of, wrong};
use crate::support::{PING_PONG, Run, Running, assert_has, program, root};

/// Runs `commands` against `run`, and returns what GDB has printed.
fn debug(run: Run, commands: &[&str]) -> (String, Running) {
    let running = run.env("DPA_EMU_GDB", "0").start();
    let target = running.until_it_says("-ex '");
    let target = target.trim_end_matches('\'');
    assert!(target.starts_with("target remote 127.0.0.1:"));
    let gdb = program("gdb-multiarch").in_folder(root()).words("-nx -batch");
    let gdb = [target].iter().chain(commands).fold(gdb, |gdb, command| gdb.arg("-ex").arg(command));
    (gdb.ok().stdout, running)
}

fn line_of(code: &str) -> usize {
    let source = include_str!("../../dpa-kernels/src/ping_pong/kernel.rs");
    source.lines().position(|line| line.contains(code)).unwrap() + 1
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn it_breaks_steps_and_prints_while_every_limit_stands_still() {
    let run = program(PING_PONG)
        .words("--timeout 1")
        .env("DPA_EMU_STALL", "0.2")
        .env("DPA_EMU_RPC_TIMEOUT", "1");
    let commands = [
        "break thread_kernel",
        "continue",
        "next",
        "step",
        "info threads",
        "shell sleep 2",
        "delete",
        &format!("break kernel.rs:{}", line_of("progress.received = sequence + 1")),
        "continue",
        "continue 4",
        "print endpoint.iterations",
        "print sequence",
        "next",
        "print progress.received",
        "backtrace",
        "detach",
    ];
    let (shown, running) = debug(run, &commands);
    assert_has(
        &shown,
        &[
            "Breakpoint 1",
            "ping_pong/kernel.rs:",
            "(`thread_kernel`)",
            "::thread_kernel (",
            "$1 = 100",
            "$2 = 2",
            "$3 = 3",
        ],
    );
    assert!(!running.ok().stderr.contains("stall"));
}

#[test]
#[ignore = "needs gdb-multiarch and clang"]
fn it_stops_at_the_watchdog_and_at_an_overflow_too() {
    for case in ["watchdog", "completion_overflow"] {
        let (shown, running) = debug(
            wrong(case).env("DPA_EMU_WATCHDOG", "0.1"),
            &["continue", "info threads", "detach"],
        );
        assert_has(&shown, &["SIGSEGV", &format!("the RPC `{case}`")]);
        assert_has(running.exits(CALL_FAILED).stderr, &["dpa-emu: fault: "]);
    }
}

#[test]
#[ignore = "needs gdb-multiarch and clang"]
fn it_stops_at_a_fault_before_the_context_ends() {
    let (shown, running) =
        debug(wrong("overrun"), &["continue", "backtrace", "print constant", "detach"]);
    assert_has(&shown, &["SIGSEGV", "in overrun", "$1 = 7"]);
    assert_names(&shown, &lines_of("overrun"));
    assert_has(running.exits(CALL_FAILED).stderr, &["dpa-emu: fault: "]);
}

#[test]
#[ignore = "needs gdb-multiarch and clang"]
fn a_watchpoint_stops_at_each_threads_store() {
    let watch = "watch -location ((unsigned *)rig->words)[1]";
    let commands =
        ["break race_in_heap", "continue", watch, "delete 1", "continue", "continue", "detach"];
    let (shown, running) = debug(wrong("race_in_heap"), &commands);
    assert_has(
        &shown,
        &["Hardware watchpoint 2", "Old value = 0\nNew value = 1", "Old value = 1\nNew value = 2"],
    );
    running.ok();
}
