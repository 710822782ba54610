//! The examples of 0.1.0 still pass. Each checks its results against the host's.

#[path = "../../support.rs"]
mod support;

use support::run;

#[test]
fn checksum() {
    let output = run(env!("CARGO_BIN_EXE_checksum-0-1"));
    assert!(output.contains("as the host does"), "{output}");
}

#[test]
#[ignore = "needs UCX"]
fn kv() {
    let output = run(env!("CARGO_BIN_EXE_kv-0-1"));
    assert!(output.contains("each answer was right"), "{output}");
    assert!(output.contains("answered 10000 requests"), "{output}");
}

#[test]
#[ignore = "needs UCX"]
fn all_reduce() {
    let output = run(env!("CARGO_BIN_EXE_all-reduce-0-1"));
    assert_eq!(output.matches("as the host has them").count(), 4, "{output}");
}
