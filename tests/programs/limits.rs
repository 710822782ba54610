//! The programs when the system gives them too little, and words in any letter case.

use crate::support::{PING_PONG, RDMA, RDMO, assert_has, program};

#[test]
#[ignore = "needs UCX"]
fn too_few_descriptors_give_an_error() {
    for limit in (8..64).step_by(4) {
        let script = format!(r#"ulimit -n {limit}; "$0" --timeout 2; test $? -le 1"#);
        let said = program("sh").arg("-c").arg(script).arg(RDMO).ok().stderr;
        assert!(!said.contains("panicked"), "{said}");
        if limit == 16 {
            assert_has(said, &["ulimit -n"]);
        }
    }
}

#[test]
#[ignore = "needs UCX"]
fn too_few_threads_give_an_error() {
    for run in [program(PING_PONG), program(RDMA).arg("send"), program(RDMO)] {
        // No thread can have such a stack. A limit on processes would not bind root.
        let said = run.env("RUST_MIN_STACK", (1u64 << 60).to_string()).exits(1).stderr;
        assert!(said.contains("error: ") && !said.contains("panicked"), "{said}");
    }
}

#[test]
fn words_are_taken_in_any_letter_case() {
    let run = program(PING_PONG).words("--kernel C --mode POLL --format JSON -l WARNING");
    let run = run
        .env("DPA_EMU_CHECK", "Strict")
        .env("DPA_EMU_ENGINE", "INTERP")
        .env("DPA_EMU_SIDE", "Host");
    assert_eq!(run.ok().json()["errors"], 0);
    program(RDMA).words("SEND").ok();
}
