//! `DPA_EMU_TRACE`

use std::collections::HashMap;

use serde_json::Value;

use crate::support::{PING_PONG, Run, assert_has, program};

fn trace_of(run: Run) -> (Value, u64) {
    let folder = tempfile::tempdir().unwrap();
    let running = run.env("DPA_EMU_TRACE", folder.path().join("trace %p.json")).start();
    let path = folder.path().join(format!("trace {}.json", running.id()));
    running.ok();
    (
        serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap(),
        path.metadata().unwrap().len(),
    )
}

fn events<'a>(trace: &'a Value, phase: &'a str) -> impl Iterator<Item = &'a Value> {
    trace["traceEvents"].as_array().unwrap().iter().filter(move |event| event["ph"] == phase)
}

#[test]
fn each_thread_has_a_track_and_each_message_an_arrow() {
    let (trace, _) = trace_of(program(PING_PONG).words("--iterations 10"));
    let names = events(&trace, "M").map(|event| event["args"]["name"].as_str().unwrap());
    assert_eq!(names.filter(|name| name.contains("`thread_kernel`")).count(), 2);
    let starts: HashMap<_, _> =
        events(&trace, "s").map(|event| (event["id"].as_u64(), event)).collect();
    assert_eq!((starts.len(), events(&trace, "f").count()), (20, 20));
    for end in events(&trace, "f") {
        let start = starts[&end["id"].as_u64()];
        assert!(start["tid"] != end["tid"] && start["ts"].as_f64() < end["ts"].as_f64());
    }
    for send in events(&trace, "X").filter(|event| event["name"] == "send") {
        assert_has(&send["args"]["line"], &["ping_pong/kernel.rs:"]);
    }
}

#[test]
fn a_long_run_keeps_only_its_end() {
    let (trace, bytes) = trace_of(program(PING_PONG).words("--iterations 30000"));
    assert!(bytes < 25_000_000 && trace["otherData"]["slices_dropped"].as_u64() > Some(0));
}

#[test]
fn a_seed_fixes_the_order_of_the_threads_and_another_changes_it() {
    let order = |seed| {
        let (trace, _) = trace_of(
            program(PING_PONG).words("--iterations 5 --pairs 2").env("DPA_EMU_SEED", seed),
        );
        events(&trace, "X")
            .map(|event| format!("{} {}", event["tid"], event["name"]))
            .collect::<Vec<_>>()
    };
    assert!(order("7") == order("7") && order("7") != order("8"));
}

#[test]
fn a_setting_that_makes_no_sense_is_named() {
    for (name, value) in [
        ("DPA_EMU_TRACE", "/no/such/folder/t.json"),
        ("DPA_EMU_SEED", "-1"),
        ("DPA_EMU_CHECK", "yes"),
        ("DPA_EMU_STALL", "0"),
        ("DPA_EMU_GDB", "70000"),
    ] {
        assert_has(program(PING_PONG).env(name, value).exits(1).stderr, &[name, value]);
    }
}
