//! `dpa-rdma`, in one process and between two.

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::{RDMA, Run, assert_has, free_port, program};

const OPERATIONS: [&str; 8] =
    ["send", "send-imm", "write", "write-imm", "read", "fetch-add", "cmp-swap", "sync-event"];

/// The requester and the responder, which meet by files in `folder` or else by the manager.
pub fn sides(words: &str, folder: Option<&TempDir>) -> [Run; 2] {
    let port = free_port();
    let flags = match folder {
        Some(_) => ["-ld a -re b -m m".into(), "-ld b -re a -m m".into()],
        None => [format!("-cm -lp {port} -sa 127.0.0.1"), format!("-cm -lp {port}")],
    };
    [("requester", &flags[0]), ("responder", &flags[1])].map(|(role, flags)| {
        let run = program(RDMA).words(&format!("{words} --role {role} {flags} --format json"));
        match folder {
            Some(folder) => run.in_folder(folder),
            None => run,
        }
    })
}

pub fn both(sides: [Run; 2]) -> [Value; 2] {
    sides.map(Run::start).map(|side| side.ok().json())
}

fn assert_did(operation: &str, connections: usize, [requester, responder]: [&Value; 2]) {
    let texts = |count| json!(vec!["Hi DOCA RDMA!"; count]);
    match operation {
        "send" | "send-imm" => assert_eq!(responder["received"], texts(connections)),
        "write" | "write-imm" => assert_eq!(responder["received"], texts(1)),
        "read" => assert_eq!(requester["received"], texts(connections)),
        "sync-event" => assert_eq!(
            (&requester["event_read"], &responder["value"]),
            (&json!(0xD0CB), &json!(u64::MAX))
        ),
        _ => assert_eq!(responder["value"], connections),
    }
    assert_eq!(responder["immediate"], json!(operation.ends_with("imm").then_some(0xABCD)));
}

#[test]
fn every_operation_runs_in_one_process_without_ucx() {
    for operation in OPERATIONS {
        let manager = format!("-cm -lp {} -sat gid", free_port());
        for (flags, connections) in [("", 1), ("-nc 8", 8), ("-tt DC -nc 2", 2), (&manager, 1)] {
            let run = program(RDMA).env("DPA_UCX_LIBRARY", "absent.so");
            let report = run.words(&format!("{operation} --format json {flags}")).ok().json();
            assert_did(operation, connections, [&report; 2]);
            assert_eq!((&report["route"], &report["emulated"]), (&json!("process"), &json!(true)));
        }
    }
}

#[test]
fn the_text_shows_the_data_or_a_table() {
    assert_has(
        program(RDMA).words("write-imm -w héllo\x1b").ok().stdout,
        &["(emulated)", "\"héllo\\u{1b}\"", "0xABCD"],
    );
    assert_has(
        program(RDMA).words("read --size 13 --iterations 7").ok().stdout,
        &["#bytes", "t_typical[us]", "BW[MiB/s]", " 13 "],
    );
}

#[test]
fn wrong_flags_are_usage_errors() {
    for (words, why) in [
        ("send -nc 9", "1..=8"),
        ("send -cm -tt dc", "DC connects by files"),
        ("fetch-add --size 16", "--size of 8"),
        ("send --size 2000000000", "1073741824"),
        ("send -sa 127.0.0.1", "--use-rdma-cm"),
        ("send -cm -sa ::1 -sat ip4", "--server-addr-type"),
        ("send --role requester -ld a -re a", "different paths"),
        (&format!("send -s {}", "x".repeat(256)), "255 bytes"),
    ] {
        assert_has(program(RDMA).words(words).exits(2).stderr, &[why]);
    }
}

fn every_operation(transports: &str, route: &[&str]) {
    for operation in OPERATIONS {
        let folder = tempdir().unwrap();
        for (way, flags, connections) in
            [(Some(&folder), "", 1), (None, "-nc 8", 8), (Some(&folder), "-tt dc -nc 8", 8)]
        {
            let sides = sides(&format!("{operation} {flags}"), way)
                .map(|side| side.env("UCX_TLS", transports));
            let [requester, responder] = both(sides);
            assert_did(operation, connections, [&requester, &responder]);
            assert!(route.contains(&requester["route"].as_str().unwrap()), "{requester}");
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
#[ignore = "needs UCX"]
fn every_operation_runs_over_shared_memory() {
    every_operation("all", &["sysv", "posix"]);
}

#[test]
#[ignore = "needs UCX"]
fn every_operation_runs_over_tcp() {
    every_operation("tcp", &["tcp"]);
}

#[test]
#[ignore = "needs UCX"]
fn sizes_run_from_nothing_to_64_mib() {
    let mut runs = vec![("fetch-add", 8, 200), ("cmp-swap", 8, 200), ("sync-event", 8, 200)];
    for operation in ["send", "write", "write-imm", "read"] {
        runs.extend(
            [(0, 20), (1, 20), (70_001, 20), (64 << 20, 1)]
                .map(|(size, count)| (operation, size, count)),
        );
    }
    for (operation, size, iterations) in runs {
        for transports in ["all", "tcp"] {
            let words = format!(
                "{operation} --size {size} --iterations {iterations} -nc {}",
                if size > 1 << 20 { 1 } else { 8 }
            );
            let [requester, _] = both(
                sides(&words, Some(&tempdir().unwrap()))
                    .map(|side| side.env("UCX_TLS", transports)),
            );
            assert_eq!(requester["measured"]["size"], size);
        }
    }
}

#[test]
#[ignore = "needs UCX"]
fn sides_whose_settings_differ_both_say_so() {
    let [requester, responder] = sides("write --iterations 5", None);
    for side in [requester.words("--size 8"), responder].map(Run::start) {
        assert_has(side.exits(1).stderr, &["differ", "--size 8", "--size 65536"]);
    }
}
