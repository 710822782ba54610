//! `cargo dpa inspect`

use serde_json::Value;

use crate::cases::{CALL_FAILED, built, wrong};
use crate::support::{CARGO_DPA, PING_PONG, Run, assert_has, program, root};

fn inspect(file: impl AsRef<std::ffi::OsStr>) -> Run {
    program(CARGO_DPA).words("dpa inspect").arg(file)
}

fn entry<'a>(summary: &'a Value, name: &str) -> &'a Value {
    summary["images"][0]["entries"]
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["name"] == name)
        .unwrap()
}

#[test]
fn it_reads_an_image_alone_or_in_a_program() {
    let alone = inspect(root().join("dpa-kernels/image/kernels.dpa")).ok().stdout;
    assert_has(&alone, &["thread_kernel", "bytes of code", "with line numbers", "stack (of 8192)"]);
    assert_eq!(inspect(PING_PONG).ok().stdout, alone);
    assert_has(
        inspect(root().join("README.md")).exits(1).stderr,
        &["README.md", "no dpa-rs image"],
    );
    assert_has(inspect("absent").exits(1).stderr, &["absent", "No such file"]);
}

#[test]
fn recursion_has_no_bound() {
    let summary =
        inspect(root().join("tests/kernels/image/kernels.dpa")).words("--format json").ok().json();
    assert_has(&entry(&summary, "recurse")["stack_caveat"], &["no bound", "descend is recursive"]);
    assert!(entry(&summary, "peek")["stack_caveat"].is_null());
}

#[test]
#[ignore = "needs clang"]
fn it_foresees_the_overflow_that_a_run_meets() {
    inspect(built(false)).ok();
    assert_has(inspect(built(true)).exits(1).stdout, &["TOO MUCH: stack_overflow > with_table"]);
    let summary = inspect(built(true)).words("--format json").exits(1).json();
    let foreseen = format!("it needs {} bytes", entry(&summary, "stack_overflow")["stack_bytes"]);
    assert_has(wrong("stack_overflow").exits(CALL_FAILED).stderr, &[&foreseen]);
}
