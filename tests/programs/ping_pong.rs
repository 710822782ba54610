//! `dpa-ping-pong`: its command line, and how it fails.

use std::process::Stdio;

use crate::support::{PING_PONG, Run, assert_has, eventually, program};

fn ping_pong(words: &str) -> Run {
    program(PING_PONG).words(words)
}

#[test]
fn the_default_run_says_what_it_verified_and_that_it_is_emulated() {
    let done = ping_pong("").ok();
    assert_has(done.stdout, &["emu0 (emulated)", "100 pings and 100 pongs of 8 B", "p50", "p99"]);
    assert_eq!(done.stderr, "");
    assert_has(ping_pong("--version").ok().stdout, &["emulated"]);
    assert_has(ping_pong("--list-devices").ok().stdout, &["emu0 (emulated)", "scalable function"]);
}

#[test]
fn nvidias_flags_work_as_they_are_typed_there() {
    let report = ping_pong("-pf_dev emu1 -rdma_dev emu2 -g 1 -l 20 --format json").ok().json();
    assert_eq!([&report["device"], &report["rdma_device"]], ["emu1", "emu2"]);
    assert_eq!(report["emulated"], true);
    assert!(report["instructions_per_round_trip"].as_f64().unwrap() > 10.0);
    assert!(report["round_trips_per_sec"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_wrong_command_line_exits_with_2_and_names_the_flag() {
    let wrong = "--iterations=0 --size=0 --size=1048577 --pairs=65 --kernel=go --timeout=0 \
                 --timeout=nan --json=x --dpa-resources=x --nonsense";
    for word in wrong.split_whitespace() {
        let done = ping_pong(word).exits(2);
        assert_has(done.stderr, &[word.split('=').next().unwrap()]);
        assert_eq!(done.stdout, "");
    }
}

#[test]
fn a_card_in_a_build_without_doca_is_explained() {
    let parts = ["`mlx5_0`", "without NVIDIA's DOCA", "emu0, emu1, emu2", "cargo xtask build-dpa"];
    assert_has(ping_pong("--device mlx5_0").exits(1).stderr, &parts);
    assert_has(ping_pong("-g 9").exits(1).stderr, &["no GID 9"]);
    assert_has(ping_pong("").env("DPA_EMU_SIDE", "moon").exits(1).stderr, &["DPA_EMU_SIDE"]);
}

#[test]
fn each_check_can_fail() {
    let mishaps = [
        ("corrupt:5", "pong of pair 0 got a corrupted payload: byte 12 of message 2"),
        ("drop:6", "Message 2 to ping of pair 0 has not arrived"),
        ("error:3", "ping of pair 0 got an error completion"),
        ("bad-pointer:1", "thread_kernel`) faulted in"),
    ];
    for (mishap, message) in mishaps {
        for kind in ["rust --mode event", "rust --mode poll", "c --mode event", "c --mode poll"] {
            let timeout = if mishap.starts_with("drop") { 1 } else { 60 };
            let run =
                ping_pong(&format!("--size 13 --timeout {timeout} --format json --kernel {kind}"));
            let done = run.env("DPA_EMU_FAULT", mishap).exits(1);
            assert_has(&done.stderr, &["error: ", message]);
            assert!(done.json()["errors"].as_u64().unwrap() > 0);
        }
    }
}

#[test]
fn poll_mode_rests_before_the_watchdog_would_end_it() {
    let run = ping_pong("--mode poll --timeout 3").env("DPA_EMU_FAULT", "drop:1");
    assert_has(run.env("DPA_EMU_WATCHDOG", "2").exits(1).stderr, &["has not arrived"]);
}

#[test]
fn memory_does_not_grow_with_the_iterations() {
    let peak = |iterations| {
        // The compiler takes its memory once, but a short run may end before it has.
        let run = ping_pong(&format!("--iterations {iterations}")).env("DPA_EMU_ENGINE", "interp");
        let running = run.start();
        // The field goes when the process ends.
        let mut peak = 0;
        eventually("its end", || {
            running.status("VmHWM").map(|now| peak = now).is_none().then_some(())
        });
        running.ok();
        peak
    };
    let (short, long) = (peak(100_000), peak(1_000_000));
    assert!(short > 0 && long < short + 1024, "{short} kB, and then {long} kB");
}

#[test]
fn ctrl_c_tears_down_and_says_how_far_it_got() {
    let running = ping_pong("--iterations 1000000000000").start();
    eventually("the device's thread", || (running.status("Threads")? > 1).then_some(()));
    running.signal("INT");
    assert_has(running.exits(130).stderr, &["interrupted after"]);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = ping_pong("").command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn too_little_address_space_is_explained() {
    let limited = program("sh").arg("-c").arg("ulimit -v 1000000; exec \"$0\"").arg(PING_PONG);
    assert_has(limited.exits(1).stderr, &["ulimit -v"]);
}
