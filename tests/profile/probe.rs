//! `cargo dpa probe`, on the software device.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::kernels::profile_command;
use crate::support::{CARGO_DPA, Run, assert_has, program, root};

fn probe(folder: &tempfile::TempDir, flags: &str) -> Run {
    program(CARGO_DPA).words("dpa probe").words(flags).in_folder(folder)
}

fn ids<'a>(file: &'a Value, outcome: &str) -> Vec<&'a str> {
    let rows =
        file["experiments"].as_array().unwrap().iter().filter(|row| row["outcome"] == outcome);
    rows.map(|row| row["id"].as_str().unwrap()).collect()
}

#[test]
fn the_software_device_is_as_the_probe_assumes_and_the_manual_lists_each_experiment() {
    let folder = tempfile::tempdir().unwrap();
    let run = probe(&folder, "--device emu0 --disruptive").env("DPA_EMU_RPC_TIMEOUT", "3");
    assert_has(
        run.ok().stdout,
        &["emu0 (emulated)", "assumed: DOCA_ERROR_AGAIN", "0 differ, 0 failed"],
    );
    let text = std::fs::read_to_string(folder.path().join("dpa-probe.json")).unwrap();
    let file: Value = serde_json::from_str(&text).unwrap();
    let about_the_build = ["dpacc-help", "cmake-objects", "largest-image", "syndromes"];
    assert!(ids(&file, "not_asked").iter().all(|id| about_the_build.contains(id)), "{text}");
    let host_name = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let words = BTreeSet::from_iter(text.split(['"', ' ', ',']));
    assert!(
        !words.contains(host_name.trim())
            && !["127.0.", "b1:00", "emu0", "/tmp"].iter().any(|it| text.contains(it))
    );

    let costs = BTreeSet::from_iter(dpa_profile::Costs::public(false).all().map(|cost| cost.name));
    assert_eq!(
        BTreeSet::from_iter(file["timings"].as_object().unwrap().keys().map(|name| &**name)),
        costs
    );
    let report = profile_command()
        .arg("--costs")
        .env("DPA_EMU_TIMING", folder.path().join("dpa-probe.json"));
    assert_has(report.exits(1).stderr, &["from the software device"]);

    let pages = ["bluefield", "debugging", "pci", "probe", "software-device"];
    let manual = pages
        .map(|page| std::fs::read_to_string(root().join(format!("docs/{page}.md"))).unwrap())
        .concat();
    let unlisted =
        ids(&file, "agrees").into_iter().filter(|id| !manual.contains(&format!("`{id}`")));
    assert_eq!(Vec::from_iter(unlisted), [""; 0]);
}

#[test]
fn a_device_that_behaves_otherwise_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let run = probe(&folder, "--only send-4k,fresh-heap,two-windows --format json")
        .env("DPA_EMU_FAULT", "corrupt:1");
    let done = run.exits(1);
    let file = done.json();
    let outcomes = ["differs", "agrees", "not_asked"].map(|outcome| ids(&file, outcome));
    assert_eq!(outcomes, [["send-4k"], ["fresh-heap"], ["two-windows"]]);
    assert_has(done.stderr, &["not as dpa-rs assumes: send-4k"]);

    let hangs = probe(&folder, "--only rpc-timeout --disruptive --timeout 1");
    assert_has(hangs.exits(1).stdout, &["DIFFERS", "seen: no answer in 1 s"]);
}

#[test]
fn it_runs_as_on_a_dpu_with_an_extended_context() {
    let folder = tempfile::tempdir().unwrap();
    let flags = "--rdma-device emu2 --gid-index 1 --only send-4k,arm-before-draining,full-send-queue,time-calls";
    assert_has(probe(&folder, flags).env("DPA_EMU_SIDE", "dpu").ok().stdout, &["4 agree"]);
}

#[test]
fn bad_input_is_refused_before_any_experiment_and_keeps_the_last_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("dpa-probe.json"), "earlier").unwrap();
    assert_has(probe(&folder, "--device mlx5_9").exits(1).stderr, &["mlx5_9", "emu0"]);
    assert_has(probe(&folder, "--output /no/such/file").exits(1).stderr, &["/no/such/file"]);
    assert_has(probe(&folder, "--only nothing").exits(2).stderr, &["fresh-heap"]);
    assert_has(
        probe(&folder, "--pci-helper --timeout 1").exits(1).stderr,
        &["no probe on the DPU"],
    );
    assert_eq!(std::fs::read(folder.path().join("dpa-probe.json")).unwrap(), b"earlier");
}
