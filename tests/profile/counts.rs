//! Counts are exact, and the same however the kernels are run.

use dpa_profile::{Event, Profile};
use serde_json::Value;

use crate::kernels::{host, named, profile_command, profiling, summary};
use crate::support::{PING_PONG, assert_has, program};

/// Enough for the default engine to compile the loops, and for several time slices.
const N: u64 = 40_000;

/// Checks every count that is no model's, under each engine and in strict mode.
fn check(entry: &str, expected: &[(&str, u64)]) -> Value {
    let settings = [
        ("ENGINE", "interp"),
        ("ENGINE", "eager"),
        ("CHECK", "strict"),
        ("SEED", "1"),
        ("ENGINE", "jit"),
    ];
    let summaries = settings.map(|(name, value)| {
        let run = profiling("--format json", &format!("{entry} {N}"));
        let done = run.env(&format!("DPA_EMU_{name}"), value).ok();
        // The program prints the device's own counter.
        assert_eq!(done.stderr.lines().last(), Some(&*expected[0].1.to_string()), "{value}");
        done.json()
    });
    assert!(summaries.iter().all(|other| *other == summaries[0]), "{summaries:#?}");
    let counts = &named(&summaries[0], "entries", entry)["counts"];
    for event in Event::ALL.iter().take_while(|&&event| event != Event::PreviousWaits) {
        let count = expected.iter().find(|(key, _)| *key == event.key()).map_or(0, |found| found.1);
        assert_eq!(counts[event.key()].as_u64().unwrap_or(0), count, "{event:?}");
    }
    summaries[0].clone()
}

#[test]
#[ignore = "needs clang"]
fn arithmetic_and_branches() {
    let taken = N / 2 + N - 1;
    let expected = [
        ("instructions", 6 * N + 2),
        ("taken_branches", taken),
        ("jumps", 1),
        ("multiplies", N),
        ("divides", N),
    ];
    check("arithmetic", &expected);
}

#[test]
#[ignore = "needs clang"]
fn loads_and_stores_by_kind_of_memory() {
    let expected = [
        ("instructions", 13 * N + 8),
        ("taken_branches", N - 1),
        ("jumps", 1),
        ("stack_loads", 2 * N),
        ("stack_stores", N),
        ("heap_loads", N),
        ("heap_stores", 2 * N),
        ("static_loads", N),
        ("static_stores", N),
        ("constant_loads", N),
        ("atomics", N),
        ("fences", N),
    ];
    check("memory", &expected);
}

#[test]
#[ignore = "needs clang"]
fn direct_indirect_tail_and_device_calls() {
    let expected = [
        ("instructions", 16 * N + 8),
        ("taken_branches", N - 1),
        ("jumps", 7 * N + 1),
        ("stack_loads", 2),
        ("stack_stores", 2),
        ("device_calls", N),
    ];
    let summary = check("calls", &expected);
    for (name, own, with_callees) in
        [("leaf", 4, 4), ("tail", 3, 5), ("doca_dpa_dev_thread_rank", 2, 2)]
    {
        let row = named(&summary, "functions", name);
        assert_eq!(
            (&row["instructions"], &row["instructions_with_callees"]),
            (&(own * N).into(), &(with_callees * N).into())
        );
    }
}

#[test]
#[ignore = "needs clang"]
fn lines_of_a_window() {
    let expected = [
        ("instructions", 8 * N + 12),
        ("taken_branches", N - 1),
        ("jumps", 3),
        ("stack_loads", 2),
        ("stack_stores", 2),
        ("device_calls", 1),
        ("window_loads", 3 * N),
        ("window_stores", N),
        ("window_fetches", 3 * N),
        ("window_refetches", 3 * N - 3),
        ("window_write_backs", N),
        ("fences", 2 * N),
    ];
    check("window", &expected);
}

#[test]
#[ignore = "needs clang"]
fn a_profiles_size_does_not_follow_the_length_of_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let lines = |words: &str| {
        let file = folder.path().join("profile");
        program(host()).words(words).env("DPA_EMU_PROFILE", &file).ok();
        std::fs::read_to_string(file).unwrap().lines().count()
    };
    assert_eq!(lines("nested 5"), lines("nested 25"));
    assert_eq!(lines("calls 2"), lines("calls 1000 500"));
    assert_eq!(named(&summary("calls 10 500"), "entries", "calls")["calls"], 500);
}

#[test]
fn threads_in_rust_and_in_c_are_counted_by_their_own_lines() {
    let folder = tempfile::tempdir().unwrap();
    for (kernel, entry, source) in
        [("rust", "thread_kernel", "ping_pong/"), ("c", "c_thread_kernel", "ping_pong.c")]
    {
        let run = program(PING_PONG)
            .words("--iterations 2000 --pairs 3 --format json --kernel")
            .arg(kernel);
        let running = run.env("DPA_EMU_PROFILE", folder.path().join("a profile %p")).start();
        let file = folder.path().join(format!("a profile {}", running.id()));
        let reported = running.ok().json()["instructions_per_round_trip"].as_f64().unwrap();
        let total = Profile::read(&file).unwrap().total()[Event::Instructions];
        assert!((total as f64 / 6000.0 - reported).abs() < 1.0, "{total} and {reported}");

        let summary = profile_command().arg(&file).words("--format json").ok().json();
        let row = named(&summary, "entries", entry);
        assert_eq!(
            (&row["calls"], &row["threads"], &row["shared_core"]["threads"]),
            (&12000.into(), &6.into(), &6.into())
        );
        let lines = summary["lines"].as_array().unwrap();
        let counts =
            Vec::from_iter(lines.iter().map(|line| line["instructions"].as_u64().unwrap()));
        assert!(counts.iter().rev().is_sorted() && counts.iter().sum::<u64>() == total);
        assert!(counts.len() > 15 && counts[0] < total / 3, "{counts:?}");
        lines.iter().take(10).for_each(|line| assert_has(&line["file"], &[source]));
    }
}
