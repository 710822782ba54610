//! What `cargo dpa profile` prints and writes.

use crate::kernels::{host, marked, named, profile_command, profiling, summary};
use crate::support::{PING_PONG, assert_has, program};

#[test]
#[ignore = "needs clang"]
fn the_text_has_entries_inlined_functions_source_and_its_caveat() {
    let line = format!("kernels.c:{}", marked("mix"));
    let text = profiling("", "hash 1000").ok().stdout;
    assert_has(
        &text,
        &[
            "estimated cycles",
            "mix (inlined)",
            &line,
            "return (into ^ from)",
            "not checked on a card",
        ],
    );
    assert!(!text.contains("costly"), "{text}");
    assert_eq!(summary("hash 1000")["lines"][0]["line"], marked("mix"));
}

#[test]
#[ignore = "needs clang"]
fn each_costly_habit_is_pointed_out_at_its_line() {
    let hints = |words| {
        let hints = summary(words)["hints"].as_array().unwrap().clone();
        Vec::from_iter(hints.iter().map(|hint| {
            (hint["kind"].as_str().unwrap().to_owned(), hint["line"].as_u64().unwrap())
        }))
    };
    let expected =
        |kinds: &[&str]| Vec::from_iter(kinds.iter().map(|&kind| (kind.to_owned(), marked(kind))));
    assert_eq!(
        hints("costly 100"),
        expected(&["soft_float", "division", "window_switch", "logging"])
    );
    assert_eq!(hints("poll_host 100"), expected(&["polling_host_memory"]));
    assert_eq!(hints("arithmetic 2"), []);
}

#[test]
#[ignore = "needs clang"]
fn coverage_and_the_flame_graph_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    profiling("--lcov lcov.info", "branchy 7").in_folder(&folder).ok();
    let [always, never, other] = ["always", "never", "mix"].map(marked);
    let lines =
        [format!("\nDA:{always},7\n"), format!("\nDA:{never},0\n"), format!("\nDA:{other},0\n")];
    assert_has(
        read("lcov.info"),
        &["c/kernels.c\n", &lines[0], &lines[1], &lines[2], "end_of_record"],
    );
    profiling("--flamegraph graph.svg", "calls 10").in_folder(&folder).ok();
    assert_has(
        read("graph.svg"),
        &["<svg", "calls (168 instructions", "tail (50 instructions", "leaf (20 instructions"],
    );
}

#[test]
#[ignore = "needs clang"]
fn a_baseline_fails_an_entry_that_has_grown_too_much() {
    let folder = tempfile::tempdir().unwrap();
    profiling("--output before", "arithmetic 100").in_folder(&folder).ok();
    let against = |flags: &str, words| {
        profiling(&format!("--baseline before {flags}"), words).in_folder(&folder)
    };
    assert_has(against("--max-growth 0", "arithmetic 100 3").ok().stdout, &["602.0", "+0.00%"]);
    assert_has(against("", "arithmetic 110").ok().stdout, &["662.0", "+9.97%"]);
    against("--max-growth 10%", "arithmetic 110").ok();
    let failed = against("--max-growth 9.9 --format json", "arithmetic 110").exits(1);
    assert_has(&failed.stderr, &["`arithmetic` has grown by 9.97%"]);
    assert_eq!(named(&failed.json(), "baseline", "arithmetic")["before"], 602.0);
    assert_has(against("--max-growth 5", "hash 1").exits(1).stderr, &["`arithmetic` has not run"]);
    assert_has(
        against("--max-growth 5 -o ./before", "hash 1").exits(1).stderr,
        &["would replace the baseline"],
    );
    against("--max-growth=-1", "hash 1").exits(2);
}

#[test]
#[ignore = "needs clang and valgrind"]
fn callgrind_annotate_reads_the_file() {
    let folder = tempfile::tempdir().unwrap();
    program(host()).words("calls 1000").env("DPA_EMU_PROFILE", "out").in_folder(&folder).ok();
    for (flags, tail) in [("", "3,000"), ("--inclusive=yes", "5,000")] {
        let done = program("callgrind_annotate")
            .words("out --show=Ir --auto=no")
            .words(flags)
            .in_folder(&folder)
            .ok();
        let count =
            |name| done.stdout.lines().find(|line| line.contains(name))?.split_whitespace().next();
        assert_eq!(
            (count("PROGRAM TOTALS"), count(":tail"), &*done.stderr),
            (Some("16,008"), Some(tail), "")
        );
    }
}

#[test]
fn a_commands_processes_are_summed_and_its_failure_is_passed_on() {
    let script =
        |script| profile_command().words("--format json -- sh -c").arg(script).arg(PING_PONG);
    let done = script(r#""$0" && "$0" && exit 3"#).exits(1);
    assert_eq!(named(&done.json(), "entries", "thread_kernel")["calls"], 400);
    assert_has(done.stderr, &["sh has failed", "3"]);
    assert_has(script("true").exits(1).stderr, &["no DPA context"]);
    assert_has(profile_command().words("-- ./no-such").exits(1).stderr, &["cannot run ./no-such"]);
    profile_command().exits(2);
}
